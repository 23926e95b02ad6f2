"""The schedule of saturation. Its budgets count work, not seconds, so that results repeat."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from egxla.hlo.module import Instruction
from egxla.rewrite.database import Database
from egxla.rewrite.egraph import EGraph
from egxla.rewrite.engine import Engine
from egxla.rewrite.rule import ALLOWED_TAGS, Fuse, Rewrite, Rule


class Budget(NamedTuple):
    """How far saturation may go."""

    steps: int  # of the simplifying rules, in all
    growing_rounds: int
    growth: int  # e-nodes for each instruction, beyond a small allowance


BUDGETS = (Budget(0, 0, 0), Budget(40, 0, 3), Budget(80, 3, 4), Budget(200, 5, 16))
"""The budget at each effort."""

_ALLOWANCE = 1000


def saturate(instructions: Sequence[Instruction], rules: Sequence[Rule], numerics: str, budget: Budget) -> EGraph:
    """Find what `instructions`, given operands first, are equal to, and how each way to compute them may be fused."""
    rewrites = [rule for rule in rules if isinstance(rule, Rewrite)]
    exact = [rule for rule in rewrites if not rule.grows and not rule.inexact]
    inexact = [rule for rule in rewrites if not rule.grows and rule.inexact]
    growing = [rule for rule in rewrites if rule.grows]
    most_nodes = budget.growth * (len(instructions) + _ALLOWANCE)
    with tempfile.TemporaryDirectory(prefix="egxla") as folder:
        engine = Engine(Database(Path(folder)), instructions, ALLOWED_TAGS[numerics])
        rounds = budget.growing_rounds
        for _ in range(budget.steps):
            if engine.size > most_nodes:
                break
            # An inexact rule runs only once every constant has been found. It never fires at a constant, so it
            # cannot merge two that differ, such as 0.0 and -0.0, which congruence would carry on to inf and -inf.
            if engine.step("exact", exact) or engine.step("inexact", inexact):
                continue
            if not rounds or not engine.step("growing", growing):
                break
            rounds -= 1
        engine.step("fusion", [rule for rule in rules if isinstance(rule, Fuse)])
        return engine.result()

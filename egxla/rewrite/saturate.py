"""The schedule of saturation. Its budgets count work, not seconds, so that results repeat."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from egxla.hlo.module import Instruction
from egxla.rewrite.database import Database
from egxla.rewrite.egraph import EGraph
from egxla.rewrite.engine import Engine
from egxla.rewrite.folding import NAME as FOLD
from egxla.rewrite.rule import ALLOWED_TAGS, Fuse, Rewrite, Rule
from egxla.rewrite.store import Store


class Budget(NamedTuple):
    """How far saturation may go."""

    steps: int  # of the simplifying rules, in all
    growing_rounds: int
    growth: int  # e-nodes for each instruction, beyond a small allowance


BUDGETS = (Budget(0, 0, 0), Budget(40, 0, 3), Budget(100, 4, 4), Budget(250, 6, 16))
"""The budget at each effort."""

_ALLOWANCE = 1000
_MOST_FIRINGS = 24  # A rule that still finds work after firing in so many steps is taken never to end.


def saturate(instructions: Sequence[Instruction], rules: Sequence[Rule], numerics: str, budget: Budget) -> EGraph:
    """Find what `instructions`, given operands first, are equal to, and how each way to compute them may be fused."""
    most_nodes = budget.growth * (len(instructions) + _ALLOWANCE)
    with tempfile.TemporaryDirectory(prefix="egxla") as folder:
        store = Store(Database(Path(folder)), instructions)
        engine = Engine(store, ALLOWED_TAGS[numerics], most_matches=4 * most_nodes)
        _rewrite(store, engine, [rule for rule in rules if isinstance(rule, Rewrite)], budget, most_nodes)
        engine.step("fusion", [rule for rule in rules if isinstance(rule, Fuse)])
        return store.read(dict(engine.activity))


def _rewrite(store: Store, engine: Engine, rules: Sequence[Rewrite], budget: Budget, most_nodes: int) -> None:
    exact = [rule for rule in rules if not rule.grows and not rule.inexact]
    inexact = [rule for rule in rules if not rule.grows and rule.inexact]
    growing = [rule for rule in rules if rule.grows]
    rounds, limit, firings = 0, most_nodes, Counter[str]()
    for _ in range(budget.steps):
        # An inexact rule runs only once every constant has been found. It never fires at a constant, so it cannot
        # merge two that differ, such as 0.0 and -0.0, which congruence would carry on to inf and -inf.
        fired = engine.step("exact", exact) or engine.step("inexact", inexact)
        if not fired and rounds < budget.growing_rounds and limit == most_nodes:
            fired, rounds = engine.step("growing", growing), rounds + 1
            for name in {rule.name for rule in growing if rule.grows == rounds}:
                engine.retire(name)
        if not fired:
            return
        del fired[FOLD]
        firings.update(fired.keys())
        for name in [name for name in fired if firings[name] > _MOST_FIRINGS]:
            engine.stop(name)
        if fired and (size := store.size) > limit:  # The busiest rule stops, and the others get a little more room.
            engine.stop(fired.most_common(1)[0][0])
            limit = size + most_nodes // 4
            if size > 3 * most_nodes:
                return

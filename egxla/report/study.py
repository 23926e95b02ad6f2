"""One run of the optimizer, with all that it found on the way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from egxla.compiler import Optimized, optimize_with
from egxla.hlo.module import Module
from egxla.optimizer import Solved
from egxla.options import Options
from egxla.rewrite.egraph import Activity
from egxla.rewrite.rule import Rule


class Effort(NamedTuple):
    """What one rule did, over all computations. Extraction applies the sharing rules, and counts nothing of them."""

    rule: Rule
    used: bool
    activity: Activity | None


@dataclass(frozen=True)
class Study:
    options: Options
    optimized: Optimized
    computations: Sequence[Solved]

    @staticmethod
    def of(module: Module, options: Options) -> Study:
        computations: list[Solved] = []
        return Study(options, optimize_with(module, options, computations.append), computations)

    def activity(self, name: str) -> Activity | None:
        """How far a rule got in all computations together, or None if the engine never ran it."""
        each = [solved.egraph.activity[name] for solved in self.computations if name in solved.egraph.activity]
        if not each:
            return None
        counts = ("matches", "mismatched", "refused", "gated", "fired", "seconds")
        texts = ("stopped", "mismatch", "refusal")
        totals: dict[str, Any] = {field: sum(getattr(activity, field) for activity in each) for field in counts}
        return Activity(**totals, **{field: max(getattr(activity, field) for activity in each) for field in texts})

    @property
    def efforts(self) -> list[Effort]:
        """The rules that are behind the result or that matched anywhere, by name."""
        rules = {rule.name: rule for rule in self.options.rules}
        efforts = (Effort(rules[name], name in self.optimized.rules, self.activity(name)) for name in sorted(rules))
        return [effort for effort in efforts if effort.used or (effort.activity and effort.activity.matches)]

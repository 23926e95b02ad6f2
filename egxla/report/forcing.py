"""The price of the best program that is made to use what a rule found."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from egxla.hlo.module import Instruction
from egxla.optimizer import Solved
from egxla.rewrite.egraph import Derivation, Member

_MOST_TRIALS = 12  # Each fuses the whole computation anew.


class Forced(NamedTuple):
    """A computation's time with one rewrite forced on it, and as it was chosen. `place` is where, if it has a name."""

    seconds: float
    chosen_seconds: float
    place: Instruction | None

    @property
    def added(self) -> float:
        return self.seconds - self.chosen_seconds


def forced_programs(solved: Solved, rule: str) -> Iterator[Forced]:
    """A program for each kind of node that `rule` made, if one can use it. Models repeat, so one place will do."""
    egraph, best = solved.egraph, solved.best
    users = _users(solved)
    kinds: dict[tuple[int, int], tuple[Member, Derivation]] = {}
    for eclass in users:  # those nearest to the program first
        for found in egraph.derivations.get(eclass, ()):
            if found.rule == rule and found.target and found.target != best.program.get(eclass):
                kind = found.source.head if found.source else -1, found.target.head
                kinds.setdefault(kind, ((eclass, found.target), found))
    for (eclass, target), derivation in list(kinds.values())[:_MOST_TRIALS]:
        above = [(eclass, target)]
        while user := users[above[-1][0]]:
            above.append(user)
        # The lightest way to compute one of its operands may be by way of the class itself.
        for swaps in above, [*derivation.made, *above]:
            trial = solved.search.forced(best, swaps)
            if trial.program.get(eclass) == target:
                yield Forced(trial.seconds, best.seconds, egraph.origins.get(eclass))
                break


def _users(solved: Solved) -> dict[int, Member | None]:
    """For each class that a program could need, a node that needs it and is nearer to the chosen program."""
    users: dict[int, Member | None] = dict.fromkeys(solved.best.program)
    frontier = list(users)
    for eclass in frontier:
        for node in solved.egraph.classes[eclass]:
            for operand in node.operands:
                if operand not in users:
                    users[operand] = eclass, node
                    frontier.append(operand)
    return users

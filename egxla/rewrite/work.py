"""The budget for what a rule computes at one match, so that no expression can hang the compiler or fill memory."""

from __future__ import annotations

from typing import Any

import numpy as np

from egxla.errors import RuleError

MOST_WORK = 250_000
"""About how many elements of lists a rule may read or make at one match."""


class Overwork(RuleError):
    """A rule has used up its work. A large constant can cause that, so the rule is stopped and compiling goes on."""


class Work:
    """What is left of the budget at one match."""

    def __init__(self) -> None:
        self._left = MOST_WORK

    def spend(self, units: int) -> None:
        self._left -= max(units, 0)
        if self._left < 0:
            raise Overwork(f"it takes over {MOST_WORK} steps at one match")

    def read(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        """Pay for looking at all of `values`, however they nest, and return them."""
        pending: list[Any] = [values]
        while pending:
            match value := pending.pop():
                case tuple() | list():
                    self.spend(len(value))
                    pending += value
                case int():
                    self.spend((value.bit_length() // 64) ** 2)
                case str() | bytes():
                    self.spend(len(value))
                case np.ndarray():
                    self.spend(value.size)
                case _:
                    self.spend(getattr(value, "tree_size", 0))
        return values

"""Watch a rule's guards run, to learn how far an example got and which numbers they care about.

Much of a guard lies in its helpers, the user's among them, so its own text tells little. Python's profiling hook sees
every value that they return, and that is enough: each conjunct that holds leaves one more `True`.
"""

from __future__ import annotations

import functools
import sys
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any

_MOST_REPEATS = 8
_DEEPEST = 12


class Trail:
    """The truth values and `numbers` that some code returned, and the `literals` that are written in it."""

    def __init__(self) -> None:
        self._depth = 0
        self._truths = Counter[tuple[int, CodeType, int, bool]]()
        self.numbers: dict[float, None] = {}
        self.literals: dict[float, None] = {}

    @property
    def progress(self) -> list[int]:
        """How many tests held at each depth of calls. As lists compare, a whole guard outweighs any part of one."""
        held = [0] * _DEEPEST
        for (depth, _, _, truth), count in self._truths.items():
            if truth and depth < _DEEPEST:
                held[depth] += count
        return held

    @property
    def marks(self) -> list[Hashable]:
        """Two runs that went different ways differ in some of these."""
        return [(truth, min(count, _MOST_REPEATS)) for truth, count in self._truths.items()]

    @contextmanager
    def watching(self) -> Iterator[None]:
        if sys.getprofile() is not None:  # A profiler of the user's could not be put back. Search blind instead.
            yield
            return
        sys.setprofile(self._event)
        try:
            yield
        finally:
            sys.setprofile(None)

    def _event(self, frame: FrameType, event: str, value: Any) -> None:
        if event == "call":
            self._depth += 1
            self.literals |= _literals(frame.f_code)
        elif event == "return":
            self._depth -= 1
            if value is True or value is False:
                self._truths[self._depth, frame.f_code, frame.f_lasti, value] += 1
            elif type(value) in (int, float) and value == value:
                self.numbers[value] = None


@functools.cache
def _literals(code: CodeType) -> dict[float, None]:
    return dict.fromkeys(value for value in code.co_consts if type(value) in (int, float))

"""Watch a rule's guards run, to learn how far an example got and which numbers they care about.

Guards are closures over helpers, the user's among them, so there is no text to take apart. Python's profiling hook
sees every value that they return, and that is enough: each conjunct that holds leaves one more `True`.
"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

_MOST_REPEATS = 8


class Trail:
    """The truth values and numbers that some code returned."""

    def __init__(self) -> None:
        self._depth = 0
        self._truths = Counter[Hashable]()
        self.numbers: dict[float, None] = {}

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
        elif event == "return":
            self._depth -= 1
            if value is True or value is False:
                self._truths[self._depth, frame.f_code, frame.f_lasti, value] += 1
            elif type(value) in (int, float) and value == value:
                self.numbers[value] = None

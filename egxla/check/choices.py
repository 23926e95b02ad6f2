"""Every decision behind an example, kept under a name so that one can change while the others stay.

Guards ask for coincidences: no padding anywhere, two dots with the same dimension numbers. Independent draws almost
never give those, so each example first settles, for each kind of decision, whether it is plain, repeated or free.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

Item = TypeVar("Item")


class Key(NamedTuple):
    """A decision: at which part of the pattern, of what kind, and for which dimension or operand."""

    place: str
    kind: str
    position: int = 0


Tape = Mapping[Key, float]
"""Decisions that have been made. Any tape can be replayed: what it lacks is drawn, and the rest is made to fit."""


class _Mood(enum.Enum):
    PLAIN = enum.auto()  # always the first option
    UNIFORM = enum.auto()  # the same everywhere
    ECHO = enum.auto()  # the same as at the same position of another op
    FREE = enum.auto()


_CLIMATES = tuple(
    tuple(mood for mood, weight in zip(_Mood, weights, strict=True) for _ in range(weight))
    for weights in ((1, 1, 1, 9), (4, 1, 2, 4), (9, 1, 1, 2), (2, 0, 9, 1))
)
_SIZES = (1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 4, 4, 4, 5, 6, 0, 0, 260)  # the last outgrows 8-bit types and bf16
_STRUCTURAL = frozenset({"rank", "size", "type", "seed", "value"})  # with these plain, little is left to test


Chooser = Callable[[Sequence[Any]], Any]
"""Takes one of some options: `Random.choice`, a draw from Hypothesis, or `plainest`."""


def plainest(options: Sequence[Item]) -> Item:
    return options[0]


class Recorder:
    """Replays a tape, and asks `choose` for what it lacks."""

    def __init__(self, tape: Tape, choose: Chooser = plainest) -> None:
        self._given, self._choose = tape, choose
        self._climate = choose(_CLIMATES)
        self._moods: dict[str, _Mood] = {}
        self._latest: dict[str | tuple[str, int], float] = {}
        self.tape: dict[Key, float] = {}
        self.plain: dict[Key, float] = {}

    def decide(self, key: Key, options: Sequence[float]) -> float:
        value = self.tape.get(key, self._given.get(key))
        if value is None:
            value = self._draw(key, options)
        self.tape[key] = self._latest[key.kind] = self._latest[key[1:]] = value
        self.plain[key] = options[0]
        return value

    def _draw(self, key: Key, options: Sequence[float]) -> float:
        if key.kind not in self._moods:
            self._moods[key.kind] = self._choose(self._climate)
        match self._moods[key.kind]:
            case _Mood.PLAIN if key.kind not in _STRUCTURAL:
                return options[0]
            case _Mood.UNIFORM if key.kind in self._latest:
                return self._latest[key.kind]
            case _Mood.ECHO if key[1:] in self._latest:
                return self._latest[key[1:]]
        chosen: float = self._choose(options)
        return chosen


@dataclass(frozen=True)
class Choices:
    """The decisions at one place. Options come simplest first, and a repeated one is likelier."""

    recorder: Recorder
    place: str

    def number(self, kind: str, options: Sequence[float], at: int = 0) -> float:
        """Usually one of `options`. The search may put any other number in its place."""
        return self.recorder.decide(Key(self.place, kind, at), options)

    def integer(self, kind: str, options: Sequence[int], at: int = 0, *, low: int = 0, high: int = 1024) -> int:
        value = self.number(kind, options, at)
        fitted = int(min(max(value, low), high)) if value == value else low
        self.recorder.tape[Key(self.place, kind, at)] = fitted
        return fitted

    def pick(self, kind: str, items: Sequence[Item], at: int = 0) -> Item:
        if not items:
            raise IndexError(f"there is no {kind} to pick")
        return items[self.integer(kind, range(len(items)), at, high=len(items) - 1)]

    def flag(self, kind: str, at: int = 0, *, one_in: int = 2) -> bool:
        return bool(self.integer(kind, (0,) * (one_in - 1) + (1,), at, high=1))

    def size(self, at: int = 0) -> int:
        return self.integer("size", _SIZES, at)

    def dims(self) -> tuple[int, ...]:
        rank = self.integer("rank", (0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4), high=6)
        return tuple(map(self.size, range(rank)))

    def shuffled(self, kind: str, items: Sequence[Item]) -> tuple[Item, ...]:
        left = list(items)
        return tuple(left.pop(self.pick(kind, range(len(left)), at)) for at in range(len(left)))

    def subset(self, kind: str, items: Sequence[Item], count: int) -> tuple[Item, ...]:
        """So many of `items`, in their order."""
        left = list(range(len(items)))
        taken = [left.pop(self.pick(kind, range(len(left)), at)) for at in range(count)]
        return tuple(items[position] for position in sorted(taken))

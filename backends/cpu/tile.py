"""The part of a kernel's axes that is in hand at one time, and how arrays lie across it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..kernel.index import Axis, Index


@dataclass(frozen=True)
class Tile:
    """`windows` has the length of each axis of which only a part is in hand. The others are whole."""

    windows: Mapping[Axis, int]

    def narrowed(self, chunks: Iterable[tuple[Axis, int]]) -> Tile:
        return Tile({**self.windows, **dict(chunks)})

    def length(self, axis: Axis) -> int:
        return self.windows.get(axis, axis.extent)

    def volume(self, axes: Iterable[Axis]) -> int:
        return math.prod(map(self.length, axes))

    def long(self, axes: Iterable[Axis]) -> tuple[Axis, ...]:
        """Those of `axes` that need a loop."""
        return tuple(axis for axis in axes if self.length(axis) > 1)

    def ordered(self, axes: Iterable[Axis], offset: Index) -> tuple[Axis, ...]:
        """The long ones of `axes`, from the largest stride in `offset` to the smallest."""
        return tuple(sorted(self.long(sorted(axes)), key=lambda axis: -abs(offset.stride(axis) or math.inf)))

    def stride(self, offset: Index, group: Sequence[Axis]) -> int | None:
        """The one stride with which `offset` walks a group of axes, if there is one."""
        stride = offset.stride(group[-1]) if group else 0
        if stride is None:
            return None
        even = all(offset.stride(axis) == stride * self.volume(group[n + 1 :]) for n, axis in enumerate(group))
        return stride if even else None

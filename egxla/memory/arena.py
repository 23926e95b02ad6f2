"""Packing buffers into one arena, so that two share bytes only if they are never live together."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_MOST_TO_REPACK = 4096
"""Packing the largest first takes quadratic time, so it is tried on no more buffers than this."""

_TOLERATED_WASTE = 0.02


class LiveRange(NamedTuple):
    """A buffer of `size` bytes, not zero, that is in use from time `first` to `last`, both included."""

    size: int
    first: int
    last: int


def pack(ranges: Sequence[LiveRange]) -> tuple[list[int], int]:
    """An offset for each buffer, and the size of the arena."""
    offsets, size, peak = _in_order_of_time(ranges)
    if size > peak * (1 + _TOLERATED_WASTE) and len(ranges) <= _MOST_TO_REPACK and size < 2**48:
        return min((offsets, size), _largest_first(ranges), key=lambda packing: packing[1])
    return offsets, size


def _in_order_of_time(ranges: Sequence[LiveRange]) -> tuple[list[int], int, int]:
    """Act as an allocator would. Also returns the most bytes that are live at once, which no packing can beat."""
    events = [(first, False, -size, number) for number, (size, first, _) in enumerate(ranges)]
    events += [(last, True, -size, number) for number, (size, _, last) in enumerate(ranges)]
    heap, offsets = _Heap(), [0] * len(ranges)
    live = peak = 0
    for _, dies, _, number in sorted(events):
        size = ranges[number].size
        if dies:
            heap.free(offsets[number], size)
            live -= size
        else:
            offsets[number] = heap.allocate(size)
            live += size
            peak = max(peak, live)
    return offsets, heap.size, peak


def _largest_first(ranges: Sequence[LiveRange]) -> tuple[list[int], int]:
    """Put each buffer in the tightest gap between the larger ones that are live with it."""
    order = sorted(range(len(ranges)), key=lambda number: -ranges[number].size)
    sizes, firsts, lasts = np.array([ranges[number] for number in order], np.int64).T.copy()
    starts, ends = np.zeros_like(sizes), np.zeros_like(sizes)
    offsets = [0] * len(ranges)
    for placed, number in enumerate(order):
        size, first, last = ranges[number]
        (rivals,) = ((firsts[:placed] <= last) & (lasts[:placed] >= first)).nonzero()
        rivals = rivals[starts[rivals].argsort()]
        floors = np.maximum.accumulate(np.concatenate(([0], ends[rivals])))
        gaps = starts[rivals] - floors[:-1]
        (fitting,) = (gaps >= size).nonzero()
        offsets[number] = offset = int(floors[fitting[gaps[fitting].argmin()] if len(fitting) else -1])
        starts[placed], ends[placed] = offset, offset + size
    return offsets, int(ends.max())


class _Heap:
    """A best-fit allocator that grows when no gap fits. Adjacent gaps are always merged."""

    def __init__(self) -> None:
        self.size = 0
        self._gaps: list[tuple[int, int]] = []  # (size, start), sorted
        self._end_of: dict[int, int] = {}
        self._start_of: dict[int, int] = {}

    def allocate(self, size: int) -> int:
        best = bisect_left(self._gaps, (size, 0))
        start = self._gaps[best][1] if best < len(self._gaps) else self._start_of.get(self.size, self.size)
        end = self._claim(start)
        if start + size < end:
            self._release(start + size, end)
        self.size = max(self.size, start + size)
        return start

    def free(self, start: int, size: int) -> None:
        end = self._claim(start + size)
        if start in self._start_of:
            start = self._start_of[start]
            self._claim(start)
        self._release(start, end)

    def _claim(self, start: int) -> int:
        """Remove the gap that begins at `start`, if there is one, and return where it ends."""
        end = self._end_of.pop(start, start)
        if end > start:
            del self._start_of[end], self._gaps[bisect_left(self._gaps, (end - start, start))]
        return end

    def _release(self, start: int, end: int) -> None:
        self._end_of[start], self._start_of[end] = end, start
        insort(self._gaps, (end - start, start))

"""The plans that the GPU offers for a kernel: a few shapes of tile, less those that overflow a block."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from egxla.target import Axes, Device, Kernel, Plan

from .tiling import Tiling

# Each list ends with its most frugal entry.
_PRODUCTS = ((128, 128, 32), (128, 64, 32), (64, 128, 32), (64, 64, 64), (32, 32, 64), (16, 64, 32), (16, 16, 16))
"""The rows, columns and depth of a tile of a matrix product."""
_HELD = (4096, 1024, 256)
"""The elements in a block that holds its inner axes whole."""
_LOOPED = ((1, 4096), (8, 512), (32, 128), (128, 32), (256, 1))
"""The points in a tile, and the depth, of a block that loops over its inner axes."""

_STAGES = 3
_THREAD_REGISTERS = 255
_BOOKKEEPING_REGISTERS = 32  # an allowance for addresses, masks and counters
_MOST_BUFFERS = 500  # A launch takes 4 KiB of arguments.


def plans(kernel: Kernel, device: Device) -> list[Plan]:
    """The plans that fit. A lone op has nowhere else to go, so it gets one even if that may spill registers."""
    tiling = Tiling(kernel)
    drafts = list(dict.fromkeys(_products(kernel, tiling) if kernel.contractions else _loops(kernel, tiling)))
    footprint = _Footprint(kernel)
    fitting = [plan for draft in drafts if (plan := footprint.fit(draft, tiling.lengths(draft), device))]
    if kernel.ops <= 1:
        return fitting or [replace(drafts[-1], threads=256)]
    return fitting if len(kernel.reads) + len(kernel.writes) <= _MOST_BUFFERS else []


def _products(kernel: Kernel, tiling: Tiling) -> Iterator[Plan]:
    """Tiles of the last contraction's result. Any earlier one feeds it, or has the same shape."""
    last = kernel.contractions[-1]
    row_axes, column_axes = ([a for a in kernel.parallel if a in side.free] for side in (last.lhs, last.rhs))
    for rows, columns, depth in _PRODUCTS:
        lengths = _spread(rows, row_axes, tiling) | _spread(columns, column_axes, tiling)
        yield Plan(tuple((axis, lengths.get(axis, 1)) for axis in kernel.parallel), depth=depth)


def _loops(kernel: Kernel, tiling: Tiling) -> Iterator[Plan]:
    """Tiles of a kernel without contractions, which first try to hold whole rows."""
    inner = [step.axes & tiling.inner for step in kernel.work] + [a.axes & tiling.inner for a in kernel.accesses]
    row = max((_volume(axes - kernel.serial, tiling.whole) for axes in set(inner)), default=1)
    shapes = [(max(elements // row, 1), 0) for elements in _HELD]
    shapes += [(points, depth) for points, depth in _LOOPED if depth < row]
    for points, depth in shapes:
        yield Plan(tuple(_spread(points, kernel.parallel, tiling).items()), depth=depth)


def _spread(points: int, axes: Sequence[int], tiling: Tiling) -> dict[int, int]:
    """Lengths for `axes` whose product is at most `points`.

    The two axes that accesses most run along grow first, and in turn, so that both sides of a transpose coalesce.
    """
    lengths = dict.fromkeys(axes, 1)
    favoured = [axis for axis in tiling.in_order if axis in lengths][:2]
    shares = [(axis, min(32, 1 << points.bit_length() // 2)) for axis in favoured]
    for axis, most in shares + [(axis, points) for axis in (*favoured, *reversed(axes))]:
        growth = max(min(points, min(most, tiling.whole[axis]) // lengths[axis]), 1)
        lengths[axis] *= growth
        points //= growth
    return lengths


def _volume(axes: Iterable[int], lengths: Sequence[int]) -> int:
    return math.prod([lengths[axis] for axis in axes])


class _Footprint:
    """An estimate of what one block keeps in registers and shared memory.

    A `Kernel` does not say how long values live. This takes every load to be in flight at once, beside two values of
    the largest size, and both factors of every contraction to be staged in shared memory.
    """

    def __init__(self, kernel: Kernel) -> None:
        self._loaded: Counter[Axes] = Counter()  # registers for each point of these axes
        for access in kernel.accesses:
            if not access.writes:
                self._loaded[access.axes] += -(-access.dtype.bytes // 4)
        values = {(step.axes, step.dtype) for step in kernel.work} | {(a.axes, a.dtype) for a in kernel.accesses}
        values |= {(c.axes, c.dtype) for c in kernel.contractions}
        self._values = {(axes, -(-dtype.bytes // 4)) for axes, dtype in values}
        self._staged = [
            (c.batch | side.free | c.depth, c.dtype.bytes) for c in kernel.contractions for side in (c.lhs, c.rhs)
        ]

    def fit(self, draft: Plan, lengths: Sequence[int], device: Device) -> Plan | None:
        """`draft` with the fewest threads and the most stages that let it fit, if any do."""
        staged = sum(_volume(axes, lengths) * size for axes, size in self._staged)
        stages = min(_STAGES, int(device["shared_bytes"]) // staged) if staged else 1
        if not stages:
            return None
        largest = max((_volume(axes, lengths) * words for axes, words in self._values), default=1)
        live = 2 * largest + sum(_volume(axes, lengths) * words for axes, words in self._loaded.items())
        # A product wants many elements a thread, to reuse its factors. Others want many threads, to hide latency.
        threads = min(max(largest // (64 if staged else 8), 128 if staged else 32), 256)
        while threads <= 1024:
            if live / threads + _BOOKKEEPING_REGISTERS <= min(_THREAD_REGISTERS, device["registers"] / threads):
                return Plan(draft.tile, threads, draft.depth, stages=stages)
            threads *= 2
        return None

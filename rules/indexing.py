"""Helpers for the ops that read or write at computed indices."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from egxla.hlo.attributes import Range
from egxla.hlo.tensor import Tensor

from .dimensions import Dims, others
from .facts import elements


def known_window(x: Tensor, sizes: Sequence[int], starts: Sequence[Tensor | None]) -> tuple[Range, ...] | None:
    """Where in `x` a window lies, if each start clamps to one place whatever its value. None stands for a 0."""
    ranges = []
    for whole, size, start in zip(x.dims, sizes, starts, strict=True):
        low, high = (int(min(max(n, 0), whole - size)) for n in ((start.low, start.high) if start else (0, 0)))
        if low != high:
            return None
        ranges.append(Range(low, low + size))
    return tuple(ranges)


def progression(indices: Tensor, size: int) -> Range | None:
    """The range within 0..size that some indices count through, in row-major order, if they are known to."""
    if indices.size < 2 or indices.low < 0 or indices.high >= size:
        return None
    if indices.op == "iota":
        return Range(0, indices.size) if indices.high == indices.size - 1 else None
    if indices.literal is None or indices.splat is not None:
        return None
    steps = {int(b - a) for a, b in itertools.pairwise(elements(indices))}
    return Range(int(indices.low), int(indices.high) + 1, *steps) if len(steps) == 1 and min(steps) > 0 else None


def window_sizes(scatter: Tensor, update: Tensor) -> Dims:
    """The size of a scatter's windows along each dimension of its operand: what a gather calls `slice_sizes`."""
    assert scatter.attrs is not None
    kept = others(scatter, scatter.attrs.inserted_window_dims, scatter.attrs.input_batching_dims)
    sizes = {dim: update.dims[n] for dim, n in zip(kept, scatter.attrs.update_window_dims, strict=True)}
    return tuple(sizes.get(dim, 1) for dim in range(scatter.rank))


def operand_order(windows: Tensor, window_dims: Dims, dropped: Dims, dim: int) -> Dims:
    """The transpose that orders a gather's result, or a scatter's update, as the operand that is indexed at `dim`."""
    before = dim - sum(other < dim for other in dropped)
    return (*window_dims[:before], *others(windows, window_dims), *window_dims[before:])

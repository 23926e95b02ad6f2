"""Helpers for parts of an array: the ranges of slices, and the edges of pads and windows."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from egxla.hlo.attributes import Padding, Range, WindowDim
from egxla.hlo.tensor import Tensor

from .dimensions import Dims

Ranges = tuple[Range, ...]


def along(x: Tensor, dim: int, start: int, limit: int, stride: int = 1) -> Ranges:
    """The slice that takes a range of one dimension of `x`, and all of the others."""
    return ranges_at(x, [dim], [Range(start, limit, stride)])


def ranges_at(x: Tensor, dims: Sequence[int], ranges: Sequence[Range]) -> Ranges:
    """The slice that takes `ranges` of the `dims` of `x`, and all of the others."""
    given = dict(zip(dims, ranges, strict=True))
    return tuple(given.get(dim, Range(0, size)) for dim, size in enumerate(x.dims))


def ranges_by_index(x: Tensor, indices: Sequence[int], ranges: Ranges) -> Ranges:
    """The slice of a dot's operand, whose dimensions have `indices`, that `ranges` of the result depend on."""
    return tuple(ranges[i] if i < len(ranges) else Range(0, size) for i, size in zip(indices, x.dims, strict=True))


def narrowed(x: Tensor, part: Tensor) -> Dims:
    """The dimensions in which a part of `x` is not the whole."""
    return tuple(dim for dim in range(x.rank) if part.dims[dim] != x.dims[dim])


def from_other_end(x: Tensor, dims: Sequence[int], ranges: Ranges) -> Ranges:
    """The ranges, none of them empty, as seen from the other end of `dims`."""
    return tuple(
        Range(size - 1 - range(*r)[-1], size - r.start, r.stride) if dim in dims else r
        for dim, (size, r) in enumerate(zip(x.dims, ranges, strict=True))
    )


def resized(x: Tensor, dim: int, *sizes: int) -> Dims:
    """The sizes of `x`, with others in place of one."""
    return (*x.dims[:dim], *sizes, *x.dims[dim + 1 :])


def can_concatenate(dim: int, *xs: Tensor) -> bool:
    return len({(x.rank, x.dims[:dim], x.dims[dim + 1 :]) for x in xs}) == 1


def overlaps(xs: Sequence[Tensor], dim: int, ranges: Ranges) -> tuple[tuple[Tensor, Ranges], ...]:
    """Each operand of a concatenation that a slice reaches, with the part of it that the slice takes."""
    found, (start, limit, stride) = [], ranges[dim]
    for x in xs:
        taken = range(start if start >= 0 else start % stride, min(limit, x.dims[dim]), stride)
        if taken:
            found.append((x, (*ranges[:dim], Range(taken.start, taken.stop, stride), *ranges[dim + 1 :])))
        start, limit = start - x.dims[dim], limit - x.dims[dim]
    return tuple(found)


class PaddedRange(NamedTuple):
    taken: Range
    padding: Padding


def slice_then_pad(size: int, padding: Padding, taken: Range) -> PaddedRange:
    """What it comes to, along a dimension of `size`, to pad and then to slice."""
    places, spacing = range(*taken), padding.interior + 1
    hits = _common(places, range(padding.low, padding.low + size * spacing, spacing))
    if not hits:
        return PaddedRange(Range(0, 0), Padding(len(places), 0))
    first, last = ((place - padding.low) // spacing for place in (hits[0], hits[-1]))
    before, after = places.index(hits[0]), len(places) - 1 - places.index(hits[-1])
    return PaddedRange(
        Range(first, last + 1, hits.step // spacing), Padding(before, after, hits.step // places.step - 1)
    )


def _common(a: range, b: range) -> range:
    """The numbers in both of two rising ranges."""
    stop = min(a.stop, b.stop)
    candidates = a[len(range(a.start, b.start, a.step)) :][: b.step]
    return range(next((n for n in candidates if n in b), stop), stop, math.lcm(a.step, b.step))


def padded_dims(padding: Sequence[Padding]) -> Dims:
    return tuple(dim for dim, edges in enumerate(padding) if any(edges))


def only_grows(padding: Sequence[Padding]) -> bool:
    """Whether a pad cuts nothing off."""
    return all(p.low >= 0 and p.high >= 0 for p in padding)


def padded_window(window: Sequence[WindowDim], padding: Sequence[Padding]) -> tuple[WindowDim, ...]:
    """The window, which does not yet spread its operand, that also does the work of a pad before it."""
    return tuple(
        w._replace(low=w.low + p.low, high=w.high + p.high, lhs_dilate=p.interior + 1)
        for w, p in zip(window, padding, strict=True)
    )


def window_along(window: Sequence[WindowDim], dims: Sequence[int]) -> tuple[WindowDim, ...]:
    """The window that does nothing outside `dims`."""
    return tuple(w if dim in dims else WindowDim(1) for dim, w in enumerate(window))


class WindowedRange(NamedTuple):
    taken: Range
    window: WindowDim


def slice_then_window(size: int, w: WindowDim, taken: Range) -> WindowedRange:
    """What it comes to, along a dimension of `size`, to slide a window and then to take some of its places."""
    covered = Range(taken.start * w.stride, range(*taken)[-1] * w.stride + (w.size - 1) * w.rhs_dilate + 1)
    part, edges = slice_then_pad(size, Padding(w.low, w.high, w.lhs_dilate - 1), covered)
    stride = w.stride * min(taken.stride, taken.limit)
    return WindowedRange(part, w._replace(stride=stride, low=edges.low, high=edges.high, lhs_dilate=edges.interior + 1))


def interleave(firsts: Sequence[int], seconds: Sequence[int]) -> Dims:
    return tuple(itertools.chain.from_iterable(zip(firsts, seconds, strict=True)))

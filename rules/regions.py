"""Helpers for parts of an array: the ranges of slices, and the edges of pads and windows."""

from __future__ import annotations

from collections.abc import Sequence

from egxla.hlo.attributes import Range
from egxla.hlo.tensor import Tensor

Ranges = tuple[Range, ...]


def along(x: Tensor, dim: int, start: int, limit: int, stride: int = 1) -> Ranges:
    """The slice that takes a range of one dimension of `x`, and all of the others."""
    return tuple(Range(start, limit, stride) if n == dim else Range(0, size) for n, size in enumerate(x.dims))


def ranges_at(x: Tensor, places: Sequence[int], ranges: Ranges) -> Ranges:
    """The slice of `x` whose dimension n has `ranges[places[n]]`, or is whole if there is no such place."""
    return tuple(
        ranges[at] if 0 <= at < len(ranges) else Range(0, size) for at, size in zip(places, x.dims, strict=True)
    )


def pieces(xs: Sequence[Tensor], dim: int) -> tuple[tuple[Tensor, int, int], ...]:
    """Each operand of a concatenation, with where it starts and ends there."""
    starts = [sum(x.dims[dim] for x in xs[:n]) for n in range(len(xs))]
    return tuple((x, start, start + x.dims[dim]) for x, start in zip(xs, starts, strict=True))


def can_concatenate(dim: int, *xs: Tensor) -> bool:
    return len({(x.rank, x.dims[:dim], x.dims[dim + 1 :]) for x in xs}) == 1

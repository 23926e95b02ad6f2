"""The ops that move elements to places known beforehand. Most give views."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from egxla.hlo.attributes import Padding, Range, WindowDim
from egxla.hlo.shape import Array, Shape
from egxla.reference.conversion import convert


def place(x: Array, dimensions: Sequence[int], rank: int) -> Array:
    """Make dimension `i` of `x` dimension `dimensions[i]` among `rank`. The others have size 1."""
    padded = x.reshape(x.shape + (1,) * (rank - x.ndim))
    return np.moveaxis(padded, range(x.ndim), dimensions)


def broadcast(x: Array, dimensions: Sequence[int], shape: Shape) -> Array:
    return np.broadcast_to(place(x, dimensions, shape.rank), shape.dims)


def iota(dimension: int, shape: Shape) -> Array:
    return broadcast(convert(np.arange(shape.dims[dimension]), shape.dtype), [dimension], shape)


def strided_slice(x: Array, ranges: Sequence[Range]) -> Array:
    return x[tuple(slice(*bounds) for bounds in ranges)] if ranges else x


def pad(x: Array, value: Array, padding: Sequence[Padding]) -> Array:
    dims, kept, landed = [], [], []
    for size, (low, high, interior) in zip(x.shape, padding, strict=True):
        step = interior + 1
        dims.append(max(low + size + max(size - 1, 0) * interior + high, 0))  # A window may cut off more than all.
        # Element i lands at low + i * step. Negative edges cut off those that land outside.
        first = max(0, -(low // step))
        count = max(0, min(size, -((low - dims[-1]) // step)) - first)
        kept.append(slice(first, first + count))
        landed.append(slice(low + first * step, low + (first + count) * step, step))
    padded = np.full(dims, value, x.dtype)
    padded[tuple(landed)] = x[tuple(kept)]
    return padded


def windows(x: Array, fill: Array, window: Sequence[WindowDim]) -> Array:
    """A view indexed by a position within the window, then by the window. Padding and holes hold `fill`."""
    padded = pad(x, fill, [Padding(dim.low, dim.high, dim.lhs_dilate - 1) for dim in window])
    counts = [
        max(0, (size - (dim.size - 1) * dim.rhs_dilate - 1) // dim.stride + 1)
        for dim, size in zip(window, padded.shape, strict=True)
    ]
    within = [dim.rhs_dilate * stride for dim, stride in zip(window, padded.strides, strict=True)]
    between = [dim.stride * stride for dim, stride in zip(window, padded.strides, strict=True)]
    return np.ndarray([*(dim.size for dim in window), *counts], x.dtype, padded, strides=[*within, *between])


def as_stored(x: Array, shape: Shape) -> Array:
    """`x` transposed so that its row-major order is the order in which `shape`'s layout stores it."""
    return x.transpose(_major_to_minor(shape))


def bitcast(stored: Array, shape: Shape) -> Array:
    """The logical values that the bytes of `stored`, in row-major order, have under `shape`'s layout."""
    order = _major_to_minor(shape)
    flat = np.ravel(stored).view(shape.dtype.numpy)
    return place(flat.reshape([shape.dims[d] for d in order]), order, shape.rank)


def _major_to_minor(shape: Shape) -> Sequence[int]:
    return range(shape.rank) if shape.layout is None else shape.layout[::-1]

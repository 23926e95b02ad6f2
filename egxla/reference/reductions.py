"""The ops that fold many elements into one with a computation."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from egxla.hlo.attributes import WindowDim
from egxla.hlo.shape import Array
from egxla.reference.indexing import scatter_flat
from egxla.reference.movement import windows
from egxla.reference.value import Lanewise


def reduce(operands: Sequence[Array], dimensions: Sequence[int], combine: Lanewise) -> Sequence[Array]:
    """Combine neighbours as a balanced tree, which keeps their order and loses few digits. The init goes in once."""
    inputs, inits = _halves(operands)
    dims = inputs[0].shape
    kept = [size for d, size in enumerate(dims) if d not in dimensions]
    length = math.prod(dims[d] for d in dimensions)
    rows = [np.moveaxis(x, sorted(dimensions), range(len(dimensions))).reshape(length, *kept) for x in inputs]
    odd_ones: list[list[Array]] = []
    while length:
        if length % 2:
            odd_ones.append([x[-1, ...] for x in rows])
        length //= 2
        rows = list(combine(*(x[0 : 2 * length : 2] for x in rows), *(x[1 : 2 * length : 2] for x in rows)))
    totals: Sequence[Array] = [np.broadcast_to(init, kept) for init in inits]
    for subtree in reversed(odd_ones):
        totals = combine(*totals, *subtree)
    return totals


def reduce_window(operands: Sequence[Array], window: Sequence[WindowDim], combine: Lanewise) -> Sequence[Array]:
    inputs, inits = _halves(operands)
    views = [windows(x, init, window) for x, init in zip(inputs, inits, strict=True)]
    totals: Sequence[Array] = [np.broadcast_to(init, views[0].shape[len(window) :]) for init in inits]
    for position in np.ndindex(*(dim.size for dim in window)):
        totals = combine(*totals, *(view[(*position, ...)] for view in views))
    return totals


def select_and_scatter(
    operands: Sequence[Array], window: Sequence[WindowDim], select: Lanewise, combine: Lanewise
) -> Array:
    """Each window keeps its choice while `select(choice, next)` holds. Padding is never chosen."""
    x, source, init = operands
    values = windows(x, init, window)
    places = windows(np.arange(x.size).reshape(x.shape), np.array(-1), window)
    best, chosen = np.zeros(source.shape, x.dtype), np.full(source.shape, -1)
    for position in np.ndindex(*(dim.size for dim in window)):
        value, place = values[(*position, ...)], places[(*position, ...)]
        (keep,) = select(best, value)
        replace = (place >= 0) & ((chosen < 0) | ~keep)
        best, chosen = np.where(replace, value, best), np.where(replace, place, chosen)
    return scatter_flat([np.broadcast_to(init, x.shape)], chosen, [source], combine)[0]


def _halves(operands: Sequence[Array]) -> tuple[Sequence[Array], Sequence[Array]]:
    return operands[: len(operands) // 2], operands[len(operands) // 2 :]

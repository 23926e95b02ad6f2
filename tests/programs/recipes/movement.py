"""Ops that move elements to places known beforehand."""

import math
from dataclasses import replace

from egxla.hlo.attributes import Padding, Range
from egxla.hlo.shape import Shape


def has_dimensions(shape):
    return shape.rank > 0


def broadcast(draft):
    x = draft.pick(lambda shape: shape.rank < 4)
    rank = min(4, x.array.rank + draft.rng.randint(1, 2))
    kept = sorted(draft.rng.sample(range(rank), x.array.rank))
    dims = tuple(x.array.dims[kept.index(d)] if d in kept else draft.size() for d in range(rank))
    return draft.emit("broadcast", x, shape=Shape(x.array.dtype, dims), dimensions=kept)


def reshape(draft, x=None):
    """Merge a run of dimensions, which may be empty, and split the product anew."""
    x = x or draft.pick()
    dims = x.array.dims
    start, stop = sorted(draft.rng.randint(0, len(dims)) for _ in range(2))
    merged = math.prod(dims[start:stop])
    factor = draft.rng.choice([n for n in range(1, 131) if merged % n == 0])
    middle = [merged] if draft.chance(2) or len(dims) > 3 else draft.shuffled([factor, merged // factor])
    return draft.reshape(x, [*dims[:start], *middle, *dims[stop:]])


def transpose(draft, x=None):
    x = x or draft.pick(lambda shape: shape.rank > 1)
    return draft.emit("transpose", x, dimensions=draft.shuffled(range(x.array.rank)))


def reverse(draft, x=None):
    x = x or draft.pick(has_dimensions)
    return draft.emit("reverse", x, dimensions=draft.subset(range(x.array.rank)))


def slice_(draft, x=None):
    x = x or draft.pick(has_dimensions)
    ranges = []
    for size in x.array.dims:
        start = draft.rng.randint(0, size // 2)
        limit = start if draft.chance(30) else draft.rng.randint(min(start + 1, size), size)
        ranges.append(Range(0, size) if draft.chance(3) else Range(start, limit, draft.rng.choice((1, 1, 1, 2, 3))))
    return draft.emit("slice", x, slice=ranges)


def pad(draft, x=None):
    x = x or draft.pick(has_dimensions)
    padding = []
    for size in x.array.dims:
        low, high = (draft.rng.randint(-min(size // 2, 2), 3) for _ in range(2))
        padding.append(Padding(0, 0) if draft.chance(3) else Padding(low, high, draft.rng.choice((0, 0, 0, 1, 2))))
    value = draft.scalar(0, x.array.dtype) if draft.chance(2) else draft.like(Shape(x.array.dtype))
    return draft.emit("pad", x, value, padding=padding)


def concatenate(draft, x=None):
    x = x or draft.pick(has_dimensions)
    dims, d = x.array.dims, draft.rng.randrange(x.array.rank)
    sizes = [dims[d] if draft.chance(2) else draft.size() for _ in range(draft.rng.choice((0, 1, 1, 1, 2, 3)))]
    others = [draft.like(Shape(x.array.dtype, (*dims[:d], size, *dims[d + 1 :]))) for size in sizes]
    return draft.emit("concatenate", *draft.shuffled([x, *others]), dimensions=[d])


def bitcast(draft):
    x = draft.pick(has_dimensions)
    source, target = (tuple(draft.shuffled(range(x.array.rank))) for _ in range(2))
    stored = draft.emit("copy", x, shape=replace(x.array, layout=source))
    seen = draft.emit("bitcast", stored, shape=Shape(x.array.dtype, tuple(draft.shuffled(x.array.dims)), target))
    return draft.emit("copy", seen, shape=replace(seen.array, layout=None))


WEIGHTS = {broadcast: 4, reshape: 5, transpose: 5, reverse: 2, slice_: 4, pad: 3, concatenate: 3, bitcast: 1}

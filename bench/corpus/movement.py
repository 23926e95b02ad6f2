"""Motifs of the ops that make or move elements."""

from __future__ import annotations

from itertools import pairwise

from egxla.hlo.builder import build
from egxla.hlo.module import Instruction

from .motif import Motifs
from .sketch import Sketch, broadcast, concatenate, cut, iota, pad, reshape, resized, reverse, splat, transpose

MOTIFS = Motifs()


def _split(sketch: Sketch, x: Instruction) -> Instruction:
    axis, factor = sketch.axis(x), sketch.rng.choice((1, 2, 4))
    return reshape(x, resized(x, axis, factor, x.array.dims[axis] // factor))


def _inverse(order: list[int]) -> list[int]:
    return [order.index(axis) for axis in range(len(order))]


def _moved(sketch: Sketch, x: Instruction) -> Instruction:
    """`x` under any one move."""
    moves = [transpose(x, sketch.order(x)), reverse(x, sketch.axes(x)), sketch.part(x), _split(sketch, x)]
    return sketch.rng.choice(moves)


@MOTIFS.on("broadcast")
def broadcast_of_broadcast(sketch: Sketch, x: Instruction) -> Instruction:
    dims = x.array.dims
    inner = broadcast(sketch.like(x, dims[-1:]), dims[1:], [len(dims) - 2])
    return sketch.combine(x, broadcast(inner, dims, range(1, len(dims))))


@MOTIFS.on("broadcast")
def broadcast_that_adds_nothing(sketch: Sketch, x: Instruction) -> Instruction:
    dims = x.array.dims
    if sketch.coin():
        return broadcast(x, dims, range(len(dims)))
    return reshape(broadcast(x, (1, *dims), range(1, len(dims) + 1)), dims)


@MOTIFS.on("broadcast")
def work_on_broadcasts(sketch: Sketch, x: Instruction) -> Instruction:
    kept = sketch.axes(x)
    other = sketch.rng.choice([splat(3, x), sketch.spread(x, kept)])
    return sketch.combine(x, sketch.work(sketch.combine(sketch.spread(x, kept), other)))


@MOTIFS.on("broadcast")
def move_of_broadcast(sketch: Sketch, x: Instruction) -> Instruction:
    moved = _moved(sketch, sketch.spread(x, () if sketch.coin() else None))
    return sketch.combine(moved, sketch.like(moved)) if sketch.coin() else moved


@MOTIFS.on("broadcast")
def broadcast_and_take_one(sketch: Sketch, x: Instruction) -> Instruction:
    dims = x.array.dims
    return reshape(cut(broadcast(x, (4, *dims), range(1, len(dims) + 1)), 0, 2, 3), dims)


@MOTIFS.on("reshape")
def reshapes_in_a_row(sketch: Sketch, x: Instruction) -> Instruction:
    return reshape(reshape(_split(sketch, x), [x.array.size]), x.array.dims if sketch.coin() else x.array.dims[::-1])


@MOTIFS.on("reshape")
def work_between_reshapes(sketch: Sketch, x: Instruction) -> Instruction:
    flat = [reshape(operand, [x.array.size]) for operand in (x, sketch.spread(x) if sketch.coin() else sketch.like(x))]
    return reshape(sketch.work(sketch.combine(*flat)), x.array.dims)


@MOTIFS.on("reshape", ranks=[2])
def transposes_around_a_reshape(sketch: Sketch, x: Instruction) -> Instruction:
    rows, columns = x.array.dims
    return reshape(transpose(reshape(transpose(x, [1, 0]), [columns, 4, rows // 4]), [1, 2, 0]), [rows, columns])


@MOTIFS.on("transpose")
def transposes_in_a_row(sketch: Sketch, x: Instruction) -> Instruction:
    order = sketch.order(x)
    return transpose(transpose(x, order), _inverse(order) if sketch.coin() else sketch.order(x))


@MOTIFS.on("transpose")
def transpose_that_moves_nothing(sketch: Sketch, x: Instruction) -> Instruction:
    rank = x.array.rank
    if sketch.coin():
        return transpose(x, range(rank))
    return reshape(transpose(reshape(x, [1, *x.array.dims]), [*range(1, rank + 1), 0]), x.array.dims)


@MOTIFS.on("transpose")
def work_between_transposes(sketch: Sketch, x: Instruction) -> Instruction:
    order = sketch.order(x)
    turned = transpose(x, order)
    made = sketch.work(turned) if sketch.coin() else sketch.combine(turned, transpose(sketch.like(x), order))
    return transpose(made, _inverse(order))


@MOTIFS.on("slice")
def slice_of_everything(sketch: Sketch, x: Instruction) -> Instruction:
    return cut(x, 0, 0, x.array.dims[0])


@MOTIFS.on("slice")
def slice_of_move(sketch: Sketch, x: Instruction) -> Instruction:
    return sketch.part(_moved(sketch, x))


@MOTIFS.on("slice")
def strided_slices(sketch: Sketch, x: Instruction) -> Instruction:
    axis = sketch.axis(x)
    size = x.array.dims[axis]
    return cut(cut(x, axis, sketch.rng.randrange(2), size, 2), axis, 0, size // 2, sketch.rng.randint(1, 2))


@MOTIFS.on("slice")
def slice_of_work(sketch: Sketch, x: Instruction) -> Instruction:
    return sketch.part(sketch.work(sketch.combine(x, sketch.like(x))))


@MOTIFS.on("slice")
def empty_slice_joined(sketch: Sketch, x: Instruction) -> Instruction:
    axis = sketch.axis(x)
    return concatenate(axis, x, sketch.work(cut(sketch.like(x), axis, 4, 4)))


@MOTIFS.on("pad")
def pad_that_adds_nothing(sketch: Sketch, x: Instruction) -> Instruction:
    return pad(x, sketch.axis(x), sketch.rng.choice((0, 0, -4)), sketch.rng.choice((0, 0, -4)))


@MOTIFS.on("pad")
def pads_in_a_row(sketch: Sketch, x: Instruction) -> Instruction:
    axis = sketch.axis(x)
    inner = pad(x, axis, 4, 8)
    return pad(inner, axis, -4, -8) if sketch.coin() else pad(inner, sketch.axis(x), 8, 0, value=sketch.coin())


@MOTIFS.on("pad")
def slice_of_pad(sketch: Sketch, x: Instruction) -> Instruction:
    """It takes the operand, a part of that, only padding, or some of each."""
    axis = sketch.axis(x)
    size = x.array.dims[axis]
    start, limit = sketch.rng.choice([(16, 16 + size), (20, 16 + size), (0, 16), (8, 16 + size)])
    return cut(pad(x, axis, 16, 8), axis, start, limit)


@MOTIFS.on("pad")
def slice_of_interior_pad(sketch: Sketch, x: Instruction) -> Instruction:
    axis = sketch.axis(x)
    return cut(pad(x, axis, 0, 1, interior=1), axis, sketch.rng.randrange(2), 2 * x.array.dims[axis], 2)


@MOTIFS.on("pad")
def pad_of_broadcast(sketch: Sketch, x: Instruction) -> Instruction:
    padded = pad(splat(0, x) if sketch.coin() else sketch.spread(x), sketch.axis(x), 4, 4)
    return sketch.combine(padded, sketch.like(padded))


@MOTIFS.on("concatenate")
def concatenate_of_neighbours(sketch: Sketch, x: Instruction) -> Instruction:
    axis, count = sketch.axis(x), sketch.rng.choice((1, 2, 4))
    cuts = range(0, x.array.dims[axis] + 1, x.array.dims[axis] // count)
    pieces = [cut(x, axis, start, limit) for start, limit in pairwise(cuts)]
    return concatenate(axis, *pieces, *([sketch.like(x)] if sketch.rng.random() < 0.3 else []))


@MOTIFS.on("concatenate")
def slice_of_concatenate(sketch: Sketch, x: Instruction) -> Instruction:
    axis = sketch.axis(x)
    size = x.array.dims[axis]
    joined = concatenate(axis, sketch.work(sketch.like(x)), x, sketch.like(x))
    return cut(joined, axis, *sketch.rng.choice([(size, 2 * size), (size + 4, 2 * size), (size, 3 * size)]))


@MOTIFS.on("concatenate")
def concatenates_nested(sketch: Sketch, x: Instruction) -> Instruction:
    axis = sketch.axis(x)
    return concatenate(axis, concatenate(axis, x, sketch.like(x)), sketch.like(x))


@MOTIFS.on("concatenate")
def concatenate_with_splat(sketch: Sketch, x: Instruction) -> Instruction:
    filler = splat(sketch.rng.randrange(2), x)
    return concatenate(sketch.axis(x), *sketch.rng.choice([(x, filler), (filler, x), (filler, filler)]))


@MOTIFS.on("concatenate")
def concatenate_of_copies(sketch: Sketch, x: Instruction) -> Instruction:
    return concatenate(0, *[reshape(x, [1, *x.array.dims])] * sketch.rng.randint(2, 4))


@MOTIFS.on("reverse")
def reverses_in_a_row(sketch: Sketch, x: Instruction) -> Instruction:
    axes = sketch.axes(x)
    return reverse(reverse(x, axes), axes if sketch.coin() else sketch.axes(x))


@MOTIFS.on("reverse")
def reverse_that_moves_nothing(sketch: Sketch, x: Instruction) -> Instruction:
    return reshape(reverse(reshape(x, [*x.array.dims, 1]), [x.array.rank]), x.array.dims)


@MOTIFS.on("reverse")
def work_between_reverses(sketch: Sketch, x: Instruction) -> Instruction:
    axes = sketch.axes(x)
    other = splat(3, x) if sketch.coin() else reverse(sketch.like(x), axes)
    return reverse(sketch.combine(reverse(x, axes), other), axes)


@MOTIFS.on("iota")
def move_of_iota(sketch: Sketch, x: Instruction) -> Instruction:
    moved = _moved(sketch, iota(x, sketch.axis(x), x.array.dtype))
    return sketch.combine(moved, sketch.like(moved))


@MOTIFS.on("iota")
def broadcast_of_iota(sketch: Sketch, x: Instruction) -> Instruction:
    axis = sketch.axis(x)
    line = iota(reshape(x, [x.array.dims[axis], x.array.size // x.array.dims[axis]]), 0, x.array.dtype)
    return sketch.combine(x, broadcast(reshape(cut(line, 1, 0, 1), [x.array.dims[axis]]), x.array.dims, [axis]))


@MOTIFS.on("iota")
def iota_of_one_element(sketch: Sketch, x: Instruction) -> Instruction:
    x = reshape(x, [1, *x.array.dims])
    return sketch.combine(x, iota(x, 0, x.array.dtype))


@MOTIFS.on("iota")
def mask_by_iota(sketch: Sketch, x: Instruction) -> Instruction:
    """The bound is at either end, so that the mask is all one value, or in the middle."""
    axis = sketch.axis(x)
    places, size = iota(x, axis), x.array.dims[axis]
    bound = splat(sketch.rng.choice((0, size // 2, size)), places)
    mask = build("compare", places, bound, direction=sketch.rng.choice(("LT", "GE")))
    return build("select", mask, x, sketch.like(x))

"""Motifs of reductions and windows."""

from __future__ import annotations

from egxla.hlo.attributes import WindowDim
from egxla.hlo.builder import build
from egxla.hlo.module import Instruction

from .motif import Motifs
from .sketch import (
    Sketch,
    concatenate,
    cut,
    neutral,
    pad,
    reduce,
    reducer,
    reshape,
    resized,
    reverse,
    scalar,
    splat,
    transpose,
)

MOTIFS = Motifs()


def _op(sketch: Sketch) -> str:
    return sketch.rng.choice(("add", "add", "maximum", "minimum"))


def _pool(x: Instruction, axis: int, dim: WindowDim, op: str) -> Instruction:
    window = [dim if d == axis else WindowDim(1) for d in range(x.array.rank)]
    return build("reduce-window", x, scalar(neutral(op, x), x), window=window, to_apply=reducer(op, x))


@MOTIFS.on("reduce", ranks=[2, 3, 3])
def reduces_in_a_row(sketch: Sketch, x: Instruction) -> Instruction:
    op = _op(sketch)
    x = reduce(x, [sketch.axis(x)], op)
    return reduce(x, [sketch.axis(x)], op)


@MOTIFS.on("reduce")
def reduce_of_few_elements(sketch: Sketch, x: Instruction) -> Instruction:
    """No dimension, a dimension of one, or an empty one."""
    column = reshape(x, [*x.array.dims, 1])
    operand = sketch.rng.choice([x, column, column, cut(column, x.array.rank, 0, 0)])
    return reduce(operand, range(x.array.rank, operand.array.rank), _op(sketch))


@MOTIFS.on("reduce")
def reduce_of_reordering(sketch: Sketch, x: Instruction) -> Instruction:
    axes = sketch.axes(x)
    return reduce(transpose(x, sketch.order(x)) if sketch.coin() else reverse(x, axes), axes, _op(sketch))


@MOTIFS.on("reduce")
def reduce_of_reshape(sketch: Sketch, x: Instruction) -> Instruction:
    axis = sketch.axis(x)
    if sketch.coin():
        return reduce(reshape(x, resized(x, axis, 4, x.array.dims[axis] // 4)), [axis, axis + 1], _op(sketch))
    return reduce(reshape(x, [x.array.size // x.array.dims[-1], x.array.dims[-1]]), [0], _op(sketch))


@MOTIFS.on("reduce")
def reduce_of_broadcast(sketch: Sketch, x: Instruction) -> Instruction:
    return reduce(sketch.spread(x, () if sketch.coin() else None), sketch.axes(x), _op(sketch))


@MOTIFS.on("reduce")
def reduce_of_concatenate(sketch: Sketch, x: Instruction) -> Instruction:
    axis = sketch.axis(x)
    return reduce(concatenate(axis, x, sketch.like(x)), [axis], _op(sketch))


@MOTIFS.on("reduce")
def reduce_of_neutral_pad(sketch: Sketch, x: Instruction) -> Instruction:
    axis, op = sketch.axis(x), _op(sketch)
    return reduce(pad(x, axis, 16, 16, value=neutral(op, x)), [axis], op)


@MOTIFS.on("reduce")
def sum_of_scaled(sketch: Sketch, x: Instruction) -> Instruction:
    scale = sketch.rng.choice([splat(3, x), sketch.spread(x, ()), sketch.spread(x, [0])])
    return reduce(build("multiply", x, scale), [x.array.rank - 1])


@MOTIFS.on("reduce")
def sum_of_sums(sketch: Sketch, x: Instruction) -> Instruction:
    axes = sketch.axes(x)
    return build("add", reduce(x, axes), reduce(sketch.like(x), axes))


@MOTIFS.on("reduce")
def slice_of_reduce(sketch: Sketch, x: Instruction) -> Instruction:
    return sketch.part(reduce(x, sketch.axes(x), _op(sketch)))


@MOTIFS.on("window")
def window_of_one(sketch: Sketch, x: Instruction) -> Instruction:
    dim = sketch.rng.choice([WindowDim(1), WindowDim(1, stride=2), WindowDim(1, low=4, high=4)])
    return _pool(x, sketch.axis(x), dim, _op(sketch))


@MOTIFS.on("window")
def window_of_everything(sketch: Sketch, x: Instruction) -> Instruction:
    axis = sketch.axis(x)
    return _pool(x, axis, WindowDim(x.array.dims[axis]), _op(sketch))


@MOTIFS.on("window")
def window_of_neutral_pad(sketch: Sketch, x: Instruction) -> Instruction:
    axis, op = sketch.axis(x), _op(sketch)
    return _pool(pad(x, axis, 1, 1, value=neutral(op, x)), axis, WindowDim(3, sketch.rng.randint(1, 2)), op)


@MOTIFS.on("window")
def windows_that_tile(sketch: Sketch, x: Instruction) -> Instruction:
    axis, op = sketch.axis(x), _op(sketch)
    x = _pool(x, axis, WindowDim(2, 2), op)
    return _pool(x, axis, WindowDim(2, 2), op) if sketch.coin() else reduce(x, [axis], op)


@MOTIFS.on("window")
def slice_of_running_total(sketch: Sketch, x: Instruction) -> Instruction:
    axis = sketch.axis(x)
    size = x.array.dims[axis]
    totals = _pool(x, axis, WindowDim(size, low=size - 1), _op(sketch))
    return cut(totals, axis, size - 1, size) if sketch.coin() else sketch.part(totals)

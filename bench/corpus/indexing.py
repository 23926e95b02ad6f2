"""Motifs of dynamic slices, gathers and scatters."""

from __future__ import annotations

from collections.abc import Sequence

from egxla.hlo.builder import build
from egxla.hlo.module import Instruction
from egxla.hlo.shape import DType, Shape

from .motif import Motifs
from .sketch import Sketch, literal, pad, reducer, reshape, resized, splat, transpose

MOTIFS = Motifs()


def _unknown(sketch: Sketch, x: Instruction) -> list[Instruction]:
    return [sketch.parameter(Shape(DType.s32)) for _ in x.array.dims]


def _known(sketch: Sketch, x: Instruction) -> list[Instruction]:
    """Some are out of range, and so clamped."""
    return [literal(sketch.rng.choice((0, 0, 4, -1, size))) for size in x.array.dims]


def _half(sketch: Sketch, x: Instruction) -> list[int]:
    axis = sketch.axis(x)
    return resized(x, axis, x.array.dims[axis] // 2)


def _read(x: Instruction, starts: Sequence[Instruction], sizes: Sequence[int]) -> Instruction:
    return build("dynamic-slice", x, *starts, dynamic_slice_sizes=sizes)


def _write(x: Instruction, update: Instruction, starts: Sequence[Instruction]) -> Instruction:
    return build("dynamic-update-slice", x, update, *starts)


def _indices(sketch: Sketch, count: int) -> Instruction:
    return sketch.parameter(Shape(DType.s32, (count, 1)))


def _in_order(count: int) -> Instruction:
    return build("iota", shape=Shape(DType.s32, (count, 1)), iota_dimension=0)


def _gather_rows(x: Instruction, indices: Instruction) -> Instruction:
    return build(
        "gather",
        x,
        indices,
        offset_dims=range(1, x.array.rank),
        collapsed_slice_dims=[0],
        start_index_map=[0],
        index_vector_dim=1,
        slice_sizes=resized(x, 0, 1),
    )


def _scatter_rows(x: Instruction, indices: Instruction, updates: Instruction, op: str | None) -> Instruction:
    return build(
        "scatter",
        x,
        indices,
        updates,
        update_window_dims=range(1, x.array.rank),
        inserted_window_dims=[0],
        scatter_dims_to_operand_dims=[0],
        index_vector_dim=1,
        to_apply=reducer(op, x),
    )


@MOTIFS.on("dynamic")
def read_at_constants(sketch: Sketch, x: Instruction) -> Instruction:
    return _read(x, _known(sketch, x), _half(sketch, x))


@MOTIFS.on("dynamic")
def read_or_write_everything(sketch: Sketch, x: Instruction) -> Instruction:
    starts = _unknown(sketch, x)
    return _read(x, starts, x.array.dims) if sketch.coin() else _write(sketch.work(sketch.like(x)), x, starts)


@MOTIFS.on("dynamic")
def read_of_move(sketch: Sketch, x: Instruction) -> Instruction:
    moves = [
        sketch.spread(x),
        splat(2, x),
        transpose(x, sketch.order(x)),
        _read(x, _unknown(sketch, x), _half(sketch, x)),
    ]
    moved = sketch.rng.choice(moves)
    return _read(moved, _unknown(sketch, x), _half(sketch, moved))


@MOTIFS.on("dynamic")
def read_what_was_written(sketch: Sketch, x: Instruction) -> Instruction:
    starts, sizes = _unknown(sketch, x), _half(sketch, x)
    return _read(_write(x, sketch.like(x, sizes), starts), starts, sizes)


@MOTIFS.on("dynamic")
def write_what_was_read(sketch: Sketch, x: Instruction) -> Instruction:
    starts = _unknown(sketch, x)
    return _write(x, _read(x, starts, _half(sketch, x)), starts)


@MOTIFS.on("dynamic")
def write_twice(sketch: Sketch, x: Instruction) -> Instruction:
    starts, sizes = _unknown(sketch, x), _half(sketch, x)
    return _write(_write(x, sketch.like(x, sizes), starts), sketch.like(x, sizes), starts)


@MOTIFS.on("dynamic")
def write_into_splat(sketch: Sketch, x: Instruction) -> Instruction:
    starts = _known(sketch, x) if sketch.coin() else _unknown(sketch, x)
    return _write(splat(0, pad(x, sketch.axis(x), 8, 8)), x, starts)


@MOTIFS.on("dynamic")
def write_at_constants(sketch: Sketch, x: Instruction) -> Instruction:
    sizes = _half(sketch, x) if sketch.rng.random() < 0.7 else resized(x, 0, 0)
    return _write(x, sketch.like(x, sizes), _known(sketch, x))


@MOTIFS.on("gather")
def gather_in_order(sketch: Sketch, x: Instruction) -> Instruction:
    rows = x.array.dims[0] // sketch.rng.randint(1, 2)
    return _gather_rows(x, _in_order(rows) if sketch.coin() else literal([[row] for row in range(rows)]))


@MOTIFS.on("gather")
def gather_one_row(sketch: Sketch, x: Instruction) -> Instruction:
    return _gather_rows(x, sketch.rng.choice([_indices(sketch, 1), literal([[3]]), splat(3, _in_order(32))]))


@MOTIFS.on("gather")
def gather_from_equal_rows(sketch: Sketch, x: Instruction) -> Instruction:
    sources = [splat(2, x), sketch.spread(x, range(1, x.array.rank)), sketch.like(x, resized(x, 0, 1))]
    return sketch.combine(x, _gather_rows(sketch.rng.choice(sources), _indices(sketch, x.array.dims[0])))


@MOTIFS.on("gather")
def gather_of_move(sketch: Sketch, x: Instruction) -> Instruction:
    moves = [pad(x, 1, 4, 4), reshape(x, resized(x, 1, 2, x.array.dims[1] // 2)), sketch.work(x)]
    return _gather_rows(sketch.rng.choice([*moves, _gather_rows(x, _indices(sketch, 64))]), _indices(sketch, 32))


@MOTIFS.on("scatter")
def scatter_one_window(sketch: Sketch, x: Instruction) -> Instruction:
    return build(
        "scatter",
        x,
        literal([sketch.rng.choice((0, 4))]) if sketch.coin() else sketch.parameter(Shape(DType.s32, (1,))),
        sketch.like(x, resized(x, 0, x.array.dims[0] // sketch.rng.randint(1, 2))),
        update_window_dims=range(x.array.rank),
        inserted_window_dims=[],
        scatter_dims_to_operand_dims=[0],
        index_vector_dim=0,
        to_apply=reducer(sketch.rng.choice((None, "add")), x),
    )


@MOTIFS.on("scatter")
def scatter_in_order(sketch: Sketch, x: Instruction) -> Instruction:
    return _scatter_rows(x, _in_order(x.array.dims[0]), sketch.like(x), sketch.rng.choice((None, "add")))


@MOTIFS.on("scatter")
def scatter_nothing(sketch: Sketch, x: Instruction) -> Instruction:
    updates = splat(0, x) if sketch.coin() else sketch.like(x, resized(x, 0, 0))
    return _scatter_rows(x, _indices(sketch, updates.array.dims[0]), updates, "add")


@MOTIFS.on("scatter")
def add_scatters_into_zeros(sketch: Sketch, x: Instruction) -> Instruction:
    zeros = splat(0, x)
    first, second = (
        _scatter_rows(zeros, _indices(sketch, 16), sketch.like(x, resized(x, 0, 16)), "add") for _ in range(2)
    )
    return build("add", x if sketch.coin() else first, second)

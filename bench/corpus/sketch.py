"""A program under construction, and short ways to write the ops that motifs are made of."""

from __future__ import annotations

import math
import random
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from egxla.hlo.attributes import Padding, Range
from egxla.hlo.builder import build, constant, parameter
from egxla.hlo.module import Computation, Instruction
from egxla.hlo.shape import DType, Shape


class Sketch:
    """The parameters so far, and the source of every choice."""

    def __init__(self) -> None:
        self.rng = random.Random(0)
        self.parameters: list[Instruction] = []

    def parameter(self, shape: Shape) -> Instruction:
        self.parameters.append(parameter(len(self.parameters), shape))
        return self.parameters[-1]

    def like(self, x: Instruction, dims: Iterable[int] | None = None) -> Instruction:
        """A new parameter of the type of `x`, and of its dimensions unless others are given."""
        return self.parameter(Shape(x.array.dtype, tuple(x.array.dims if dims is None else dims)))

    def coin(self) -> bool:
        return self.rng.random() < 0.5

    def axis(self, x: Instruction) -> int:
        return self.rng.randrange(x.array.rank)

    def axes(self, x: Instruction) -> list[int]:
        """Some of the dimensions, but neither none nor all."""
        return sorted(self.rng.sample(range(x.array.rank), self.rng.randint(1, max(1, x.array.rank - 1))))

    def order(self, x: Instruction) -> list[int]:
        """A permutation that moves something."""
        order = list(range(x.array.rank))
        while len(order) > 1 and order == sorted(order):
            self.rng.shuffle(order)
        return order

    def work(self, x: Instruction) -> Instruction:
        """An elementwise op of one operand."""
        ops = ("exponential", "tanh", "negate", "abs") if x.array.dtype.is_float else ("not", "negate", "popcnt")
        return build(self.rng.choice(ops), x)

    def combine(self, x: Instruction, y: Instruction) -> Instruction:
        """An elementwise op of two operands."""
        return build(self.rng.choice(("add", "multiply", "subtract", "maximum")), x, y)

    def part(self, x: Instruction, axis: int | None = None) -> Instruction:
        """A slice of a quarter or a half, along one dimension."""
        axis = self.axis(x) if axis is None else axis
        quarter = max(1, x.array.dims[axis] // 4)
        start = min(quarter * self.rng.randrange(3), x.array.dims[axis] - 1)
        return cut(x, axis, start, min(start + quarter * self.rng.randint(1, 2), x.array.dims[axis]))

    def spread(self, x: Instruction, kept: Sequence[int] | None = None) -> Instruction:
        """A broadcast, to the shape of `x`, of a new parameter that has the dimensions `kept`."""
        kept = self.axes(x) if kept is None else kept
        return broadcast(self.like(x, [x.array.dims[axis] for axis in kept]), x.array.dims, kept)


def literal(values: ArrayLike, dtype: DType = DType.s32) -> Instruction:
    return constant(np.asarray(values).astype(dtype.numpy))


def scalar(value: float, like: Instruction) -> Instruction:
    return literal(value, like.array.dtype)


def splat(value: float, like: Instruction) -> Instruction:
    return broadcast(scalar(value, like), like.array.dims, ())


def iota(like: Instruction, axis: int, dtype: DType = DType.s32) -> Instruction:
    return build("iota", shape=Shape(dtype, like.array.dims), iota_dimension=axis)


def convert(x: Instruction, dtype: DType) -> Instruction:
    return build("convert", x, shape=Shape(dtype))


def broadcast(x: Instruction, dims: Iterable[int], kept: Iterable[int]) -> Instruction:
    return build("broadcast", x, shape=Shape(x.array.dtype, tuple(dims)), dimensions=tuple(kept))


def reshape(x: Instruction, dims: Iterable[int]) -> Instruction:
    return build("reshape", x, shape=Shape(x.array.dtype, tuple(dims)))


def transpose(x: Instruction, order: Sequence[int]) -> Instruction:
    return build("transpose", x, dimensions=order)


def reverse(x: Instruction, axes: Sequence[int]) -> Instruction:
    return build("reverse", x, dimensions=axes)


def concatenate(axis: int, *pieces: Instruction) -> Instruction:
    return build("concatenate", *pieces, dimensions=[axis])


def cut(x: Instruction, axis: int, start: int, limit: int, stride: int = 1) -> Instruction:
    ranges = [Range(start, limit, stride) if d == axis else Range(0, size) for d, size in enumerate(x.array.dims)]
    return build("slice", x, slice=ranges)


def pad(x: Instruction, axis: int, low: int, high: int, interior: int = 0, value: float = 0) -> Instruction:
    padding = [Padding(low, high, interior) if d == axis else Padding(0, 0) for d in range(x.array.rank)]
    return build("pad", x, scalar(value, x), padding=padding)


def resized(x: Instruction, axis: int, *sizes: int) -> list[int]:
    """The dimensions of `x`, with `sizes` in place of one."""
    return [*x.array.dims[:axis], *sizes, *x.array.dims[axis + 1 :]]


def reducer(op: str | None, like: Instruction) -> Computation:
    """With no op, it keeps the newer value."""
    old, new = (parameter(number, Shape(like.array.dtype)) for number in range(2))
    return Computation("reducer", (old, new), build(op, old, new) if op else new)


def neutral(op: str, like: Instruction) -> float:
    """The identity of "add", "maximum" or "minimum"."""
    if op == "add":
        return 0
    dtype = like.array.dtype
    low, high = (-math.inf, math.inf) if dtype.is_float else (np.iinfo(dtype.numpy).min, np.iinfo(dtype.numpy).max)
    return low if op == "maximum" else high


def reduce(x: Instruction, axes: Iterable[int], op: str = "add") -> Instruction:
    return build("reduce", x, scalar(neutral(op, x), x), dimensions=tuple(axes), to_apply=reducer(op, x))

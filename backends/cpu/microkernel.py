"""The register-blocked matrix product behind every dot, convolution and attention, and the block transpose."""

from __future__ import annotations

import itertools
from typing import NamedTuple

from .ir import I1, PTR, Function, Reg, Type, Unit, constant, vector
from .jit import Target

READS_IN_PLACE = 16
"""With this few rows, an element of the wide operand is used too seldom to be worth packing."""

_MOST_ROWS = 12  # More would read from too many places at once.
_STREAMS = 16  # How many rows of a large operand are read side by side; prefetchers follow few more.


class Multiplication(NamedTuple):
    """C[m, n] = A[m, k] B[k, n], with strides in elements. The rows of B and of C are consecutive."""

    scalar: str
    m: int
    n: int
    k: int
    a_row: int
    a_depth: int
    b_depth: int
    c_row: int
    streams_b: bool  # B comes from main memory, rather than from scratch


def block_shape(m: int, n: int, lanes: int, registers: int) -> tuple[int, int]:
    """The rows, and the vectors in each row, of the block of C that stays in registers."""

    def steps(total: int, size: int) -> list[tuple[int, int]]:
        return [(size, total // size), (total % size, int(total % size > 0))]

    def time(shape: tuple[int, int]) -> float:
        # A step takes its multiply-adds, its loads or the latency of one multiply-add, and loads never come free.
        blocks = itertools.product(steps(m, shape[0]), steps(-(-n // lanes), shape[1]))
        return sum(i * j * (max(r * v, r + v, 8) + (r + 2 * v) / 8) for (r, i), (v, j) in blocks)

    most_rows = {vectors: min(_MOST_ROWS, (registers - vectors - 1) // vectors) for vectors in (4, 3, 2, 1)}
    return min(((rows, vectors) for vectors, most in most_rows.items() for rows in range(most, 0, -1)), key=time)


def multiplier(unit: Unit, target: Target, shape: Multiplication) -> str:
    """The name of a function (A, B, C, whether to add to C) that multiplies matrices of this shape."""
    name = "multiply_" + "_".join(str(field).replace("-", "m") for field in shape)
    if name in unit.functions:
        return name
    f = unit.function(name, [PTR, PTR, PTR, I1], local=True)
    a, b, c, adds = f.parameters
    lanes = target.vector_bytes // (4 if shape.scalar == "float" else 8)
    rows, vectors = block_shape(shape.m, shape.n, lanes, target.registers)

    def at(pointer: Reg, step: Reg | int, stride: int) -> Reg:
        return f.offset(
            pointer, shape.scalar, step * stride if isinstance(step, int) else f.binary("mul", step, stride)
        )

    if shape.streams_b and shape.n > vectors * lanes:
        for k, depth in f.pieces(shape.k, _STREAMS):
            later = f.binary("or", adds, f.compare("ne", k, 0) if isinstance(k, Reg) else int(k > 0))
            for n, width in f.pieces(shape.n, vectors * lanes):
                for m, height in f.pieces(shape.m, rows):
                    corners = at(at(a, m, shape.a_row), k, shape.a_depth), at(at(b, k, shape.b_depth), n, 1)
                    block = shape._replace(m=height, n=width, k=depth)
                    _block(f, block, lanes, *corners, at(at(c, m, shape.c_row), n, 1), later)
        return name
    for m, height in f.pieces(shape.m, rows):
        for n, width in f.pieces(shape.n, vectors * lanes):
            corners = at(a, m, shape.a_row), at(b, n, 1)
            _block(f, shape._replace(m=height, n=width), lanes, *corners, at(at(c, m, shape.c_row), n, 1), adds)
    return name


def _block(f: Function, shape: Multiplication, lanes: int, a: Reg, b: Reg, c: Reg, adds: Reg) -> None:
    """A product so small that all of C is in registers: each step adds a column of A times a row of B."""
    scalar, type = shape.scalar, Type(shape.scalar, lanes)
    columns = range(0, shape.n, lanes)
    masks = {n: vector("i1", [n + i < shape.n for i in range(lanes)]) for n in columns if n + lanes > shape.n}
    sums = {(m, n): f.variable(constant(type, 0)) for m in range(shape.m) for n in columns}
    places = {(m, n): f.offset(c, scalar, m * shape.c_row + n) for m, n in sums}
    with f.when(adds):
        for (m, n), total in sums.items():
            total.set(f.load(type, places[m, n], masks.get(n)))
    with f.loop(0, shape.k) as k:
        a_column = f.offset(a, scalar, f.binary("mul", k, shape.a_depth))
        b_row = f.offset(b, scalar, f.binary("mul", k, shape.b_depth))
        row = {n: f.load(type, f.offset(b_row, scalar, n), masks.get(n)) for n in columns}
        for m in range(shape.m):
            factor = f.splat(f.load(Type(scalar), f.offset(a_column, scalar, m * shape.a_row)), lanes)
            for n in columns:
                sums[m, n].set(f.intrinsic("fmuladd", factor, row[n], sums[m, n].get()))
    for (m, n), total in sums.items():
        f.store(total.get(), places[m, n], masks.get(n))


def transpose_block(f: Function, size: int, source: Reg, source_row: int, target: Reg, target_row: int) -> None:
    """Transpose a square of 4-byte elements. Interleaving the two halves of its rows log2(size) times does that."""
    type, half = Type("float", size), size // 2
    rows = [f.load(type, f.offset(source, "float", row * source_row)) for row in range(size)]
    low = [lane for n in range(half) for lane in (n, n + size)]
    for _ in range(size.bit_length() - 1):
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [f.shuffle(a, b, [lane + shift for lane in low]) for a, b in pairs for shift in (0, half)]
    for row, value in enumerate(rows):
        f.store(value, f.offset(target, "float", row * target_row))

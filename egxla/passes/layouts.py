"""Make every array row-major. A layout changes no value, except through a `bitcast`, which is spelled out first."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from egxla.hlo.builder import build
from egxla.hlo.module import Instruction, Module
from egxla.hlo.rebuild import Operands, rewrite_module, with_operands
from egxla.hlo.shape import AnyShape, Shape, TupleShape, leaves


def drop_layouts(module: Module) -> Module:
    """Leave no layout, `bitcast` or `copy`."""
    return rewrite_module(module, _drop_layout)


def _drop_layout(instruction: Instruction, operands: Operands) -> Instruction:
    if instruction.op == "copy":
        return operands[0]
    if instruction.op == "bitcast":
        return _decode_bitcast(instruction, operands[0])
    if any(leaf.layout is not None for leaf in leaves(instruction.shape)):
        return replace(instruction, shape=_row_major(instruction.shape), operands=operands)
    return with_operands(instruction, operands)


def _decode_bitcast(bitcast: Instruction, x: Instruction) -> Instruction:
    """A bitcast keeps the order in memory: transpose into that order, reshape, and transpose out of it."""
    step = partial(build, name=bitcast.name, location=bitcast.location)
    source, target = bitcast.operands[0].array, bitcast.array
    if source.layout is not None:
        x = step("transpose", x, dimensions=_major_to_minor(source))
    if source.dtype is not target.dtype:
        x = step("bitcast-convert", x, shape=Shape(target.dtype))
    order = _major_to_minor(target)
    x = step("reshape", x, shape=Shape(target.dtype, tuple(target.dims[dim] for dim in order)))
    if target.layout is not None:
        x = step("transpose", x, dimensions=[order.index(dim) for dim in range(target.rank)])
    return x


def _major_to_minor(shape: Shape) -> tuple[int, ...]:
    return tuple(range(shape.rank)) if shape.layout is None else shape.layout[::-1]


def _row_major(shape: AnyShape) -> AnyShape:
    if isinstance(shape, TupleShape):
        return TupleShape(tuple(map(_row_major, shape.elements)))
    return Shape(shape.dtype, shape.dims)

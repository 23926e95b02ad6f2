"""Make instructions whose shapes are inferred, and so are right."""

from __future__ import annotations

from typing import Any

import numpy as np

from egxla.hlo.attributes import Literal
from egxla.hlo.module import Instruction, Location
from egxla.hlo.ops import find_op, infer_shape
from egxla.hlo.shape import AnyShape, Array


def build(
    op: str,
    *operands: Instruction,
    shape: AnyShape | None = None,
    name: str = "",
    location: Location | None = None,
    **attrs: Any,
) -> Instruction:
    """Apply `op` to `operands`. Of `shape`, only the parts that the op declares are read, and the layout."""
    attributes = find_op(op).make_attrs(**attrs)
    inferred = infer_shape(op, [operand.shape for operand in operands], attributes, shape)
    return Instruction(op, shape if shape == inferred else inferred, operands, attributes, name, location)


def parameter(number: int, shape: AnyShape, name: str = "", location: Location | None = None) -> Instruction:
    """The argument of a computation at position `number`."""
    return build("parameter", shape=shape, name=name, location=location, number=number)


def constant(value: Literal | Array | np.generic, name: str = "", location: Location | None = None) -> Instruction:
    """A constant that holds a copy of `value`."""
    literal = value if isinstance(value, Literal) else Literal.of(value)
    return build("constant", name=name, location=location, literal=literal)

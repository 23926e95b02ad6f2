"""get-tuple-element(tuple(x0, x1, ...), index=i) = xi"""

from __future__ import annotations

from egxla.hlo.builder import build
from egxla.hlo.module import Instruction, Module
from egxla.hlo.rebuild import Operands, rewrite_module, with_operands


def forward_tuple_elements(module: Module) -> Module:
    """Leave no `get-tuple-element` of a `tuple`."""
    return rewrite_module(module, forward)


def forward(instruction: Instruction, operands: Operands) -> Instruction:
    """The rewrite itself, for passes that make tuples only to see them vanish."""
    if instruction.op == "get-tuple-element" and operands[0].op == "tuple":
        index: int = instruction.attrs.index
        return operands[0].operands[index]
    return with_operands(instruction, operands)


def element(value: Instruction, index: int) -> Instruction:
    """One element of a tuple-shaped value, already forwarded."""
    if value.op == "tuple":
        return value.operands[index]
    name = value.name and f"{value.name}.{index}"
    return build("get-tuple-element", value, index=index, name=name, location=value.location)

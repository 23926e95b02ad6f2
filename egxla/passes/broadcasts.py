"""Spell out the broadcasts that `select` and `clamp` imply, so that an elementwise op's operands all have its size."""

from __future__ import annotations

from egxla.hlo.builder import build
from egxla.hlo.module import Instruction, Module
from egxla.hlo.rebuild import Operands, rewrite_module, with_operands


def broadcast_scalars(module: Module) -> Module:
    """Leave no scalar predicate or bound on an array."""
    return rewrite_module(module, _broadcast_operands)


def _broadcast_operands(instruction: Instruction, operands: Operands) -> Instruction:
    if instruction.op in ("select", "clamp"):
        operands = tuple(_broadcast_for(instruction, operand) for operand in operands)
    return with_operands(instruction, operands)


def _broadcast_for(user: Instruction, x: Instruction) -> Instruction:
    if x.array.dims == user.array.dims:
        return x
    return build("broadcast", x, shape=user.shape, dimensions=(), name=x.name, location=user.location)

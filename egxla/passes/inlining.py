"""Replace each `call` and `fusion` by its computation, so that rules match across them and fuse afresh."""

from __future__ import annotations

from egxla.hlo.module import Instruction, Module
from egxla.hlo.rebuild import Operands, inline, rewrite_module, with_operands


def inline_calls(module: Module) -> Module:
    """Leave no `call` or `fusion` in any computation."""
    return rewrite_module(module, _inline_call)


def _inline_call(instruction: Instruction, operands: Operands) -> Instruction:
    if instruction.op in ("call", "fusion"):
        (callee,) = instruction.called()
        return inline(callee, operands)
    return with_operands(instruction, operands)

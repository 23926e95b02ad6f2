"""The values of small instructions that depend on constants alone, as the reference computes them."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from egxla import reference
from egxla.hlo.module import Instruction, post_order
from egxla.hlo.ops import OPS
from egxla.hlo.shape import Array, Shape

LARGEST = 2**12
"""No op is evaluated that takes or gives an array of more elements, so that compiling stays quick."""


class Constants:
    """Evaluates on demand, and each instruction once. `given` holds values that are known from elsewhere."""

    def __init__(self, given: Mapping[Instruction, Array | None] | None = None) -> None:
        self._values = dict(given or {})

    def __getitem__(self, value: Instruction) -> Array | None:
        """The elements of `value`, or None if they are not known."""
        values = self._values
        for instruction in post_order([value], lambda i: i.operands if i not in values and _is_cheap(i) else ()):
            if instruction not in values:
                values[instruction] = self._evaluate(instruction)
        return values[value]

    def _evaluate(self, instruction: Instruction) -> Array | None:
        if instruction.op != "constant" and not _is_cheap(instruction):
            return None
        operands = [known for operand in instruction.operands if (known := self._values[operand]) is not None]
        if len(operands) < len(instruction.operands):
            return None
        return np.asarray(reference.apply(instruction.op, operands, instruction.attrs, instruction.shape))


def _is_cheap(instruction: Instruction) -> bool:
    """The ops that take tuples include barriers and loops. A reducer that calls anything might hold a loop too."""
    if instruction.op == "parameter" or OPS[instruction.op].takes_tuples:
        return False
    if any(any(step.called()) for callee in instruction.called() for step in callee.instructions):
        return False
    return all(isinstance(i.shape, Shape) and i.shape.size <= LARGEST for i in (instruction, *instruction.operands))

"""What the optimizer, buffer assignment and the back ends agree on about a fused computation."""

from __future__ import annotations

from collections import Counter

from egxla.hlo.module import Computation, Instruction

UPDATES = frozenset({"dynamic-update-slice", "scatter"})
"""The ops that change a part of their first operand and leave the rest."""


def updated_parameters(fused: Computation) -> dict[int, int]:
    """Map each output that the kernel updates in place to the parameter whose buffer it takes over.

    The kernel writes only the changed part of such an output. So the output's buffer must hold the parameter's
    values when the kernel starts, and no other operand may lie in that buffer.
    """
    uses = Counter(operand for instruction in fused.instructions for operand in instruction.operands)
    updated = {}
    for output, result in enumerate(fused.results):
        update, position = picked(result)
        if update.op in UPDATES and uses[result] <= 1:
            target = update.operands[position]
            if target.op == "parameter" and uses[target] == 1:
                updated[output] = target.attrs.number
    return updated


def picked(value: Instruction) -> tuple[Instruction, int]:
    """The op that computes a value in a fusion, and which of its results the value is."""
    return (value.operands[0], value.attrs.index) if value.op == "get-tuple-element" else (value, 0)

"""What the optimizer, buffer assignment and the back ends agree on about a fused computation."""

from __future__ import annotations

from collections import Counter

from egxla.hlo.module import Computation

UPDATES = frozenset({"dynamic-update-slice", "scatter"})
"""The ops that change a part of their first operand and leave the rest."""


def updated_parameters(fused: Computation) -> dict[int, int]:
    """Map each output that the kernel updates in place to the parameter whose buffer it takes over.

    The kernel writes only the changed part of such an output. So the output's buffer must hold the parameter's
    values when the kernel starts, and no other operand may lie in that buffer.
    """
    if not any(result.op in UPDATES for result in fused.results):
        return {}
    uses = Counter(operand for instruction in fused.instructions for operand in instruction.operands)
    return {
        output: result.operands[0].attrs.number
        for output, result in enumerate(fused.results)
        if result.op in UPDATES
        and uses[result] <= 1
        and result.operands[0].op == "parameter"
        and uses[result.operands[0]] == 1
    }

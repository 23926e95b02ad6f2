"""Replace control flow whose course is known by the straight code that it would run."""

from __future__ import annotations

from egxla.hlo.module import Instruction, Module
from egxla.hlo.shape import DType
from egxla.passes.constants import Constants
from egxla.passes.control import applied, rewrite_control
from egxla.passes.trip_count import trip_count


def inline_known_branches(module: Module) -> Module:
    """Leave no conditional that has one branch, or a selector that folds to a constant."""
    constants = Constants()

    def straighten(conditional: Instruction) -> Instruction:
        taken = _branch_taken(conditional, constants)
        if taken is None:
            return conditional
        return applied(conditional.attrs.branch_computations[taken], conditional.operands[1 + taken].operands)

    return rewrite_control(module, ["conditional"], straighten)


def inline_short_loops(module: Module) -> Module:
    """Leave no loop that is known to run once, or not at all."""
    constants = Constants()

    def straighten(loop: Instruction) -> Instruction:
        (start,) = loop.operands
        match trip_count(loop, constants):
            case 0:
                return start
            case 1:
                return applied(loop.attrs.body, start.operands)
        return loop

    return rewrite_control(module, ["while"], straighten)


def _branch_taken(conditional: Instruction, constants: Constants) -> int | None:
    """True picks the first branch and false the second. An index out of range picks the last."""
    selector, last = conditional.operands[0], len(conditional.attrs.branch_computations) - 1
    known = constants[selector]
    if known is None:
        return None if last else 0
    index = int(not known) if selector.array.dtype is DType.pred else int(known)
    return index if 0 <= index < last else last

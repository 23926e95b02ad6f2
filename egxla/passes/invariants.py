"""Let rules see through what a loop or a conditional merely passes along.

After a loop, a carry that never changes is its initial value. Within a condition, body or branch, an element that is
always one constant is that constant. The carries and operands that this leaves unread are for another pass to remove.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial

from egxla.hlo.builder import constant
from egxla.hlo.module import Computation, Instruction, Module
from egxla.passes.constants import Constants
from egxla.passes.control import (
    CONTROL,
    applied,
    copies,
    elements,
    pack,
    reads,
    rebuilt,
    restate,
    rewrite_control,
    unchanged_carries,
)
from egxla.passes.numbering import ValueNumbers


def propagate_invariants(module: Module) -> Module:
    """Forward invariant carries to the users of their loops, and sink constants into loops and branches."""
    constants, numbers = Constants(), ValueNumbers()

    def propagate(instruction: Instruction) -> Instruction:
        if instruction.op == "while":
            return _through_loop(instruction, constants, numbers)
        return _into_branches(instruction, constants)

    return rewrite_control(module, CONTROL, propagate)


def _through_loop(loop: Instruction, constants: Constants, numbers: ValueNumbers) -> Instruction:
    (start,), body = loop.operands, loop.attrs.body
    # A value in the body can have the number of one outside only if both are made of the same constants.
    reset = {carry for carry, first in enumerate(start.operands) if numbers[first] == numbers[body.results[carry]]}
    invariant = unchanged_carries(body) | reset
    sink = partial(_sink, operand=start, known=_constant_elements(start, invariant, constants))
    loop = rebuilt(loop, start, condition=sink(loop.attrs.condition), body=sink(body))
    return pack((start.operands[carry] if carry in invariant else x for carry, x in enumerate(elements(loop))), loop)


def _into_branches(conditional: Instruction, constants: Constants) -> Instruction:
    branches = [
        _sink(branch, operand, _constant_elements(operand, reads(branch).values(), constants))
        for branch, operand in zip(conditional.attrs.branch_computations, conditional.operands[1:], strict=True)
    ]
    return rebuilt(conditional, *conditional.operands, branch_computations=branches)


def _constant_elements(operand: Instruction, among: Iterable[int], constants: Constants) -> dict[int, Instruction]:
    return {index: free for index in among if (free := _free_form(operand.operands[index], constants))}


def _free_form(value: Instruction, constants: Constants) -> Instruction | None:
    """`value` as a constant or an iota, perhaps broadcast or reshaped: a form that costs nothing to repeat."""
    source = value
    while source.op in ("broadcast", "reshape"):
        (source,) = source.operands
    if source.op in ("constant", "iota"):
        return value
    known = constants[source]
    return None if known is None else copies([value], {source: constant(known, source.name, source.location)})[0]


def _sink(computation: Computation, operand: Instruction, known: Mapping[int, Instruction]) -> Computation:
    if known.keys().isdisjoint(reads(computation).values()):
        return computation
    own = dict(zip(known, copies(list(known.values()), {}), strict=True))
    return restate(computation, operand, lambda xs: applied(computation, [own.get(i, x) for i, x in enumerate(xs)]))

"""Remove from each loop the carries that nobody needs. Tuples must be flat already.

A carry is needed if the condition reads it, if it changes and is read after the loop, or if a needed carry is
computed from it. One that never changes can be read, after the loop, from the loop's operand instead.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from egxla.hlo.builder import build, parameter
from egxla.hlo.module import Computation, Instruction, Module, post_order
from egxla.hlo.rebuild import Operands, inline, map_computations, rewrite_computation, with_operands
from egxla.hlo.shape import TupleShape
from egxla.passes.forwarding import element, forward


def remove_dead_carries(module: Module) -> Module:
    """Repeat until nothing changes, since a dead carry may be all that needed a carry of an earlier or inner loop."""
    while (pruned := map_computations(module, _prune_loops)) is not module:
        module = pruned
    return module


def _prune_loops(computation: Computation) -> Computation:
    if not any(instruction.op == "while" for instruction in computation.instructions):
        return computation
    reads = _reads(computation.instructions)

    def prune(instruction: Instruction, operands: Operands) -> Instruction:
        if instruction.op != "while":
            return forward(instruction, operands)
        return _keep(with_operands(instruction, operands), _needed(instruction, reads[instruction]))

    return rewrite_computation(computation, prune)


def _reads(instructions: Iterable[Instruction]) -> defaultdict[Instruction, set[int]]:
    """Which elements of each tuple the instructions read."""
    reads = defaultdict(set)
    for instruction in instructions:
        if instruction.op == "get-tuple-element":
            reads[instruction.operands[0]].add(instruction.attrs.index)
    return reads


def _needed(loop: Instruction, read_after: set[int]) -> list[int]:
    condition, body = loop.attrs.condition, loop.attrs.body

    def carry_read_by(instruction: Instruction) -> int | None:
        reads_state = instruction.op == "get-tuple-element" and instruction.operands == body.parameters
        return instruction.attrs.index if reads_state else None

    def sources(instruction: Instruction) -> Operands:
        """To read a carry is to need what the iteration before made of it."""
        carry = carry_read_by(instruction)
        return instruction.operands if carry is None else (body.results[carry],)

    needed = _reads(condition.instructions)[condition.parameters[0]]
    needed |= {carry for carry in read_after if carry_read_by(body.results[carry]) != carry}
    live = post_order([body.results[carry] for carry in needed], sources)
    return sorted(needed | _reads(live)[body.parameters[0]])


def _keep(loop: Instruction, kept: Sequence[int]) -> Instruction:
    """A tuple that stands for `loop`, around a loop with only the carries `kept`."""
    (start,) = loop.operands
    if len(kept) == len(start.operands):
        return loop
    condition, body = _narrow_parameter(loop.attrs.condition, kept), _narrow_parameter(loop.attrs.body, kept)
    body = replace(body, root=_narrow(body.root, kept))
    start_kept = _narrow(start, kept)
    narrow = build("while", start_kept, condition=condition, body=body, name=loop.name, location=loop.location)
    return _widen(narrow, kept, others=start)


def _narrow_parameter(computation: Computation, kept: Sequence[int]) -> Computation:
    """Reads of the other carries still reach the old parameter, but only dead results depend on them."""
    (old,) = computation.parameters
    assert isinstance(old.shape, TupleShape)
    new = parameter(0, TupleShape(tuple(old.shape.elements[carry] for carry in kept)), old.name, old.location)
    root = inline(computation, [_widen(new, kept, others=old)])
    return rewrite_computation(Computation(computation.name, (new,), root), forward)


def _narrow(wide: Instruction, kept: Sequence[int]) -> Instruction:
    return build("tuple", *(wide.operands[carry] for carry in kept), name=wide.name, location=wide.location)


def _widen(narrow: Instruction, kept: Sequence[int], others: Instruction) -> Instruction:
    """The tuple `others`, with the elements of `narrow` in the places `kept`."""
    assert isinstance(others.shape, TupleShape)
    elements = [element(others, carry) for carry in range(len(others.shape.elements))]
    for index, carry in enumerate(kept):
        elements[carry] = element(narrow, index)
    return build("tuple", *elements)

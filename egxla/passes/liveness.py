"""Which carries of a computation's loops, and which operands and results of its conditionals, its root needs.

Need is traced element by element into nested loops and branches, so a carry that only goes round through an inner
loop is not needed. A callee may be shared, so everything in it is traced once for each frame that runs it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from egxla.hlo.module import Computation, Instruction, post_order
from egxla.passes.control import CONTROL


@dataclass(frozen=True)
class Needs:
    """Of one loop or conditional: the elements needed of each tuple operand, by its position, and of the result."""

    operands: defaultdict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    results: set[int] = field(default_factory=set)


class _Frame(NamedTuple):
    """A run of what `caller` calls on its operand at `position`. The computation under analysis has no frame."""

    outer: _Frame | None
    caller: Instruction
    position: int


class _Value(NamedTuple):
    frame: _Frame | None
    instruction: Instruction


class _Argument(NamedTuple):
    """An element of the tuple that a frame takes. In a loop that is a carry."""

    frame: _Frame
    element: int


def needs(computation: Computation) -> defaultdict[Instruction, Needs]:
    """The needs of each loop and conditional in `computation`."""
    found = defaultdict[Instruction, Needs](Needs)
    root: _Value | _Argument = _Value(None, computation.root)
    for node in post_order([root], _sources):
        match node:
            case _Argument(_Frame(None, caller, position), index):
                found[caller].operands[position].add(index)
            case _Value(None, Instruction(op="get-tuple-element", operands=[source]) as read) if source.op in CONTROL:
                found[source].results.add(read.attrs.index)
    return found


def _sources(node: _Value | _Argument) -> Iterator[_Value | _Argument]:
    """What must be known to know `node`."""
    if isinstance(node, _Argument):
        outer, caller, position = node.frame
        yield _Value(outer, caller.operands[position].operands[node.element])
        if caller.op == "while":
            yield _Value(node.frame, caller.attrs.body.results[node.element])
        return
    frame, instruction = node
    match instruction.op, instruction.operands:
        case "while", _:
            yield _Value(_Frame(frame, instruction, 0), instruction.attrs.condition.root)
        case "conditional", [selector, *_]:
            yield _Value(frame, selector)
        case "get-tuple-element", [source]:
            yield _Value(frame, source)
            yield from _behind_element(frame, source, instruction.attrs.index)
        case _, operands:
            yield from (_Value(frame, operand) for operand in operands)


def _behind_element(frame: _Frame | None, source: Instruction, index: int) -> Iterator[_Value | _Argument]:
    match source.op:
        case "parameter" if frame:
            yield _Argument(frame, index)
        case "while":
            yield _Argument(_Frame(frame, source, 0), index)
        case "conditional":
            for position, branch in enumerate(source.attrs.branch_computations, start=1):
                yield _Value(_Frame(frame, source, position), branch.results[index])

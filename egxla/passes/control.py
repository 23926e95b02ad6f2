"""What the passes over loops and conditionals share. They all need flat tuples, and leave them flat.

A condition, body or branch then takes one tuple, and sees its elements only through `get-tuple-element`: its *reads*.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from egxla.hlo.builder import build, parameter
from egxla.hlo.module import Computation, Instruction, Module, post_order
from egxla.hlo.rebuild import Operands, map_computations, rewrite_computation, with_operands
from egxla.hlo.shape import TupleShape
from egxla.passes.forwarding import element, forward

CONTROL = ("while", "conditional")


def rewrite_control(module: Module, ops: Container[str], rewrite: Callable[[Instruction], Instruction]) -> Module:
    """Apply `rewrite` to each instruction of `ops`, inner ones first. It may give a `tuple` of what stands for it."""

    def step(old: Instruction, operands: Operands) -> Instruction:
        if old.op in ops:
            return rewrite(with_operands(old, operands))
        new = forward(old, operands)
        is_same_element = new.op == old.op == "get-tuple-element" and new.attrs == old.attrs
        return old if is_same_element and new.operands == old.operands else new

    def visit(computation: Computation) -> Computation:
        has_any = any(instruction.op in ops for instruction in computation.instructions)
        return rewrite_computation(computation, step) if has_any else computation

    return map_computations(module, visit)


def elements(value: Instruction) -> list[Instruction]:
    assert isinstance(value.shape, TupleShape)
    return [element(value, index) for index in range(len(value.shape.elements))]


def pack(values: Iterable[Instruction], like: Instruction) -> Instruction:
    return build("tuple", *values, name=like.name, location=like.location)


def reads(computation: Computation) -> dict[Instruction, int]:
    """Each read, with the index of its element."""
    return {i: i.attrs.index for i in computation.instructions[1:] if i.operands == computation.parameters}


def unchanged_carries(body: Computation) -> set[int]:
    """The carries that a body hands on as it got them."""
    indices = reads(body)
    return {carry for carry, result in enumerate(body.results) if indices.get(result) == carry}


def copies(values: Sequence[Instruction], given: Mapping[Instruction, Instruction]) -> list[Instruction]:
    """Copies of `values` and of all that they need, down to the instructions whose replacements are `given`."""
    new = dict(given)
    for old in post_order(values, lambda i: () if i in given else i.operands):
        if old not in given:
            new[old] = replace(old, operands=tuple([new[operand] for operand in old.operands]))
    return [new[value] for value in values]


def bind(computation: Computation, arguments: Sequence[Instruction]) -> dict[Instruction, Instruction]:
    """What each read gives when the tuple holds `arguments`."""
    return {read: arguments[index] for read, index in reads(computation).items()}


def applied(computation: Computation, arguments: Sequence[Instruction]) -> Instruction:
    """The root of a copy of `computation` whose tuple holds `arguments`."""
    return copies([computation.root], bind(computation, arguments))[0]


def restate(
    computation: Computation, operand: Instruction, root: Callable[[list[Instruction]], Instruction]
) -> Computation:
    """A successor to `computation`, to be called on the tuple `operand`. `root` builds it from the elements."""
    (old,) = computation.parameters
    new = parameter(0, operand.shape, old.name, old.location)
    return Computation(computation.name, (new,), root(elements(new)))


def rebuilt(old: Instruction, *operands: Instruction, **callees: Computation | Sequence[Computation]) -> Instruction:
    """A loop or conditional in the place of `old`, which is `old` itself if nothing differs."""
    attrs: dict[str, Any] = {
        name: callee if isinstance(callee, Computation) else tuple(callee) for name, callee in callees.items()
    }
    if operands == old.operands and attrs == dict(old.attrs):
        return old
    return build(old.op, *operands, name=old.name, location=old.location, **attrs)

"""Tracing arrays back to the module's arguments, through tuples, calls, loops and branches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from egxla.hlo.module import Instruction, Module, post_order


class Part(NamedTuple):
    """One array of an instruction's value: the tuple indices in `path` lead to it."""

    instruction: Instruction
    path: tuple[int, ...] = ()


Through = Callable[[Instruction], Iterable[Instruction]]
"""The operands through which a trace goes on from an instruction that computes or moves elements."""


class Origins:
    """Where a module's arrays come from. The callers of one computation are not told apart."""

    def __init__(self, module: Module) -> None:
        self._arguments = set(module.entry.parameters)
        self._passed: dict[Instruction, list[Instruction]] = defaultdict(list)
        for computation in module.computations:
            for instruction in computation.instructions:
                for parameter, value in _bindings(instruction):
                    self._passed[parameter].append(value)

    def of(self, arrays: Iterable[Instruction], through: Through) -> list[Part]:
        """The parts of the entry's parameters that reach any of `arrays`."""
        reached = post_order(map(Part, arrays), lambda part: self._sources(part, through))
        return [part for part in reached if part.instruction in self._arguments]

    def _sources(self, part: Part, through: Through) -> list[Part]:
        instruction, path = part
        operands = instruction.operands
        match instruction.op:
            case "tuple":
                return [Part(operands[path[0]], path[1:])]
            case "get-tuple-element":
                return [Part(operands[0], (instruction.attrs.index, *path))]
            case "parameter":
                return [Part(value, path) for value in self._passed[instruction]]
            case "copy" | "opt-barrier":
                return [Part(operands[0], path)]
            case "while":
                return [Part(instruction.attrs.body.parameters[0], path)]
            case "call" | "fusion" | "conditional":
                return [Part(callee.root, path) for callee in instruction.called()]
            case _:
                return [Part(operand) for operand in through(instruction)]


def _bindings(instruction: Instruction) -> Iterator[tuple[Instruction, Instruction]]:
    """Each parameter that `instruction` gives a value, with that value."""
    for position, callee in enumerate(instruction.called()):
        match instruction.op:
            case "call" | "fusion":
                yield from zip(callee.parameters, instruction.operands, strict=True)
            case "conditional":
                yield callee.parameters[0], instruction.operands[1 + position]
            case "while":
                yield callee.parameters[0], instruction.operands[0]
                yield callee.parameters[0], instruction.attrs.body.root

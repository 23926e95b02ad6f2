"""Value analysis: which array each instruction of an optimized module stands for.

Tuples, bitcasts and barriers only rename arrays, and so do the carries that a loop leaves alone. What remains are
the steps that do work. A computation is traced anew for each caller, since each gives it other buffers.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from egxla.errors import UnsupportedError
from egxla.hlo.attributes import Literal
from egxla.hlo.fusion import updated_parameters
from egxla.hlo.module import Computation, Instruction, Module
from egxla.hlo.shape import AnyShape, Shape, leaves
from egxla.memory.steps import Conditional, Kernel, Loop, Region, Step, Value

Tree: TypeAlias = "Value | tuple[Tree, ...]"


@dataclass(frozen=True)
class Dataflow:
    """A module's entry as a region, and the values that it is given."""

    entry: Region
    parameters: tuple[Value, ...]  # the leaves of the entry's parameters
    constants: dict[bytes, Value]


def trace(module: Module) -> Dataflow:
    """The values and steps of a module in which all arithmetic is inside fusions."""
    tracer = _Tracer()
    arguments = tuple(_fresh(parameter.shape) for parameter in module.entry.parameters)
    return Dataflow(tracer.region(module.entry, arguments), _flatten(arguments), tracer.constants)


def nest(shape: AnyShape, items: Iterator[Any]) -> Any:
    """Draw an item for each array in `shape`, and nest them as it does."""
    return next(items) if isinstance(shape, Shape) else tuple([nest(element, items) for element in shape.elements])


class _Tracer:
    def __init__(self) -> None:
        self.constants: dict[bytes, Value] = {}
        self._changing: dict[Computation, list[int]] = {}

    def region(self, computation: Computation, arguments: Sequence[Tree]) -> Region:
        trees: dict[Instruction, Any] = dict(zip(computation.parameters, arguments, strict=True))
        steps: list[Step] = []
        for instruction in computation.instructions[len(arguments) :]:
            operands = tuple([trees[operand] for operand in instruction.operands])
            match instruction.op:
                case "fusion":
                    tree = _fresh(instruction.shape)
                    updates = updated_parameters(instruction.attrs.calls)
                    steps.append(Kernel(operands, _flatten(tree), updates, fusion=instruction))
                case "tuple":
                    tree = operands
                case "get-tuple-element":
                    tree = operands[0][instruction.attrs.index]
                case "bitcast" | "opt-barrier":
                    tree = operands[0]
                case "constant":
                    tree = self._constant(instruction.attrs.literal)
                case "while":
                    tree = self._loop(instruction, operands[0], steps)
                case "conditional":
                    tree = self._conditional(instruction, operands[0], operands[1:], steps)
                case op:
                    raise UnsupportedError(f"{instruction.place}: cannot run {op} outside a fusion")
            trees[instruction] = tree
        results = _flatten(trees[computation.root])
        return Region(_needed(steps, results), results)

    def _constant(self, literal: Literal) -> Value:
        return self.constants.setdefault(literal.data, Value(len(literal.data)))

    def _loop(self, instruction: Instruction, initial: Tree, steps: list[Step]) -> Tree:
        changing = self._changing_carries(instruction.attrs.body)
        values = list(_flatten(initial))
        starts = [values[number] for number in changing]
        for number in changing:
            values[number] = Value(values[number].size)
        carries = tuple(values[number] for number in changing)
        state: Tree = nest(instruction.shape, iter(values))
        condition = self.region(instruction.attrs.condition, [state])
        body = self.region(instruction.attrs.body, [state])
        body = Region(body.steps, tuple(body.results[number] for number in changing), dict(enumerate(carries)))
        inputs = (*starts, *_captured([condition, body], carries))
        steps.append(Loop(inputs, carries, {number: number for number in range(len(carries))}, (condition, body)))
        return state

    def _changing_carries(self, body: Computation) -> list[int]:
        """The positions of the carries that `body` does not hand on as they came."""
        if body not in self._changing:
            state = _fresh(body.parameters[0].shape)
            pairs = zip(_flatten(state), self.region(body, [state]).results, strict=True)
            self._changing[body] = [number for number, (old, new) in enumerate(pairs) if old is not new]
        return self._changing[body]

    def _conditional(self, instruction: Instruction, selector: Value, trees: Sequence[Tree], steps: list[Step]) -> Tree:
        computations = instruction.attrs.branch_computations
        branches = [self.region(computation, [tree]) for computation, tree in zip(computations, trees, strict=True)]
        # What every branch hands on from outside is no output of the step.
        values = list(branches[0].results)
        outside = set(_flatten(tuple(trees)))
        differing = [
            number
            for number, value in enumerate(values)
            if value not in outside or any(branch.results[number] is not value for branch in branches)
        ]
        for number in differing:
            values[number] = Value(values[number].size)
        branches = [Region(branch.steps, tuple(branch.results[number] for number in differing)) for branch in branches]
        inputs = tuple(dict.fromkeys([selector, *_captured(branches)]))

        # An output that some branch hands on or updates in place is best kept in the buffer that it came in.
        unclaimed = {value: number for number, value in enumerate(inputs)}
        updates: dict[int, int] = {}
        for branch in branches:
            for output, origin in enumerate(branch.origins()):
                if output not in updates and origin in unclaimed:
                    updates[output] = unclaimed.pop(origin)
        replaces = {output: inputs[number] for output, number in updates.items()}
        regions = tuple(replace(branch, replaces=replaces) for branch in branches)
        steps.append(Conditional(inputs, tuple(values[number] for number in differing), updates, regions))
        tree: Tree = nest(instruction.shape, iter(values))
        return tree


def _fresh(shape: AnyShape) -> Tree:
    return Value(shape.bytes) if isinstance(shape, Shape) else nest(shape, (Value(x.bytes) for x in leaves(shape)))


def _flatten(tree: Tree) -> tuple[Value, ...]:
    return (tree,) if isinstance(tree, Value) else tuple([value for element in tree for value in _flatten(element)])


def _needed(steps: Sequence[Step], results: Sequence[Value]) -> tuple[Step, ...]:
    """`steps` less those that only fill elements of a tuple which nobody takes out."""
    live = set(results)
    needed = []
    for step in reversed(steps):
        if not live.isdisjoint(step.outputs):
            live.update(step.inputs)
            needed.append(step)
    return tuple(reversed(needed))


def _captured(regions: Sequence[Region], own: Iterable[Value] = ()) -> list[Value]:
    """The values that `regions` use and do not define, apart from their step's `own`."""
    steps = [step for region in regions for step in region.steps]
    defined = {value for step in steps for value in step.outputs}.union(own)
    used = [value for step in steps for value in step.inputs] + [value for r in regions for value in r.results]
    return [value for value in dict.fromkeys(used) if value not in defined]

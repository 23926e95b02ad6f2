"""The form in which memory is planned: steps that read and write arrays, with no tuples and no aliases left."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from egxla.hlo.module import Instruction


@dataclass(slots=True, eq=False)
class Value:
    """One array of `size` bytes, however many instructions name it. Values compare by identity."""

    size: int


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """Reads `inputs` and defines `outputs`.

    `updates` maps an output to the input whose buffer it takes over, both by position. The `regions` run inside the
    step; whatever they use from outside is among its inputs.
    """

    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    updates: Mapping[int, int] = field(default_factory=dict)
    regions: tuple[Region, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Kernel(Step):
    """A `fusion`."""

    fusion: Instruction = field(kw_only=True)


class Copy(Step):
    """Its one output has the bytes of its one input."""

    __slots__ = ()


class Loop(Step):
    """A `while`, whose regions are the condition and the body.

    The outputs are the carries that change, and stand in both regions for their current values. Each updates the
    input that it starts as. A carry that never changes is no carry here, just an input.
    """

    __slots__ = ()


class Conditional(Step):
    """A `conditional`, with a region for each branch and the selector as its first input.

    Every branch leaves its results in the outputs, so its `updates` are an opportunity and not a need.
    """

    __slots__ = ()


@dataclass(frozen=True, slots=True, eq=False)
class Region:
    """One use of a computation: steps, each after those that it reads from, and the values that they come to.

    `replaces` maps a result, by position, to the value from outside in whose buffer it is to be left. Those are the
    only outside values that a region may overwrite.
    """

    steps: tuple[Step, ...]
    results: tuple[Value, ...]
    replaces: Mapping[int, Value] = field(default_factory=dict)

    def origins(self) -> list[Value]:
        """For each result, the value that began the chain of updates in place which ends in it."""
        origin: dict[Value, Value] = {}
        for step in self.steps:
            for output, number in step.updates.items():
                old = step.inputs[number]
                origin[step.outputs[output]] = origin.get(old, old)
        return [origin.get(result, result) for result in self.results]

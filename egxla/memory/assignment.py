"""Buffer assignment: a module's steps in order, and a slice of an allocation for each of their values."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from egxla.hlo.module import Module
from egxla.memory.arena import LiveRange, pack
from egxla.memory.buffers import Buffer, Slice, Space, aligned
from egxla.memory.copies import Buffers, insert_copies
from egxla.memory.dataflow import trace
from egxla.memory.schedule import schedule
from egxla.memory.steps import Region, Value


@dataclass(frozen=True)
class Assignment:
    """A module as it will run. The results of `entry` lie side by side in the output allocation."""

    entry: Region
    slices: Mapping[Value, Slice]
    constants: bytes
    output_bytes: int
    arena_bytes: int


def assign_buffers(module: Module) -> Assignment:
    """Plan the memory of an optimized module."""
    flow = trace(module)
    buffers = {value: Buffer(value.size) for value in (*flow.parameters, *flow.constants.values())}
    outputs = [Buffer(value.size) for value in flow.entry.results]
    entry = insert_copies(schedule(flow.entry), outputs, buffers)

    slices = {buffers[v]: Slice(Space.PARAMETER, 0, v.size, number) for number, v in enumerate(flow.parameters)}
    slices |= _side_by_side(Space.CONSTANT, [buffers[value] for value in flow.constants.values()])
    slices |= _side_by_side(Space.OUTPUT, outputs)
    ranges = {b: live for b, live in _live_ranges(entry, buffers).items() if b.size and b not in slices}
    offsets, arena_bytes = pack(list(ranges.values()))
    slices |= {buffer: Slice(Space.ARENA, offset, buffer.size) for buffer, offset in zip(ranges, offsets, strict=True)}

    empty = Slice(Space.ARENA, 0, 0)
    return Assignment(
        entry,
        {value: slices.get(buffer, empty) for value, buffer in buffers.items()},
        constants=b"".join(data.ljust(aligned(len(data)), b"\0") for data in flow.constants),
        output_bytes=sum(aligned(buffer.size) for buffer in outputs),
        arena_bytes=arena_bytes,
    )


def _side_by_side(space: Space, buffers: Sequence[Buffer]) -> dict[Buffer, Slice]:
    offsets = itertools.accumulate((aligned(buffer.size) for buffer in buffers), initial=0)
    return {buffer: Slice(space, offset, buffer.size) for buffer, offset in zip(buffers, offsets, strict=False)}


def _live_ranges(entry: Region, buffers: Buffers) -> dict[Buffer, LiveRange]:
    first: dict[Buffer, int] = {}
    last: dict[Buffer, int] = {}
    for time, values in enumerate(_moments(entry)):
        for value in values:
            buffer = buffers[value]
            first.setdefault(buffer, time)
            last[buffer] = time
    return {buffer: LiveRange(aligned(buffer.size), time, last[buffer]) for buffer, time in first.items()}


def _moments(region: Region) -> Iterator[tuple[Value, ...]]:
    """The values in use at each moment. Those of a loop or a conditional are, from before its regions to after."""
    for step in region.steps:
        yield step.inputs + step.outputs
        if step.regions:
            for inner in step.regions:
                yield from _moments(inner)
            yield step.inputs + step.outputs
    yield region.results

"""Alias analysis and copy insertion: which values share a buffer, and the copies that make that safe.

An update in place extends a *chain* of values that follow each other in one buffer. If the old value is not the
step's to overwrite, a copy of it starts a new chain. A chain that ends in a result lies in the result's buffer from
its start, if that is vacant by then. The other results are copied there at the end of the region.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from egxla.memory.buffers import Buffer
from egxla.memory.steps import Conditional, Copy, Loop, Region, Step, Value

Buffers = dict[Value, Buffer]


@dataclass(slots=True, eq=False)
class _Chain:
    """The positions of the first and last steps that touch a chain, and its buffer once that is settled."""

    first: int
    last: int
    buffer: Buffer | None = None


def insert_copies(region: Region, targets: Sequence[Buffer], buffers: Buffers) -> Region:
    """Make a scheduled region leave its results in `targets`, or with no targets wherever they fall.

    `buffers` holds the buffer of each value from outside, and gains those of the values inside.
    """
    owned = [value for result, value in region.replaces.items() if buffers[value] is targets[result]]
    chains = {value: _Chain(-1, -1, buffers[value]) for value in owned}
    steps = _form_chains(region, chains)

    busy_until = {buffers[value]: chains[value].last for value in owned}
    for result, target in zip(region.results, targets, strict=False):
        chain = chains.get(result)
        if chain and not chain.buffer and chain.first > busy_until.get(target, -1):
            chain.buffer = target
    for value, chain in chains.items():
        buffers[value] = chain.buffer = chain.buffer or Buffer(value.size)

    steps = [_descend(step, buffers) if step.regions else step for step in steps]
    if not targets:
        return Region(tuple(steps), region.results)
    steps += _parallel_copy(dict(zip(targets, region.results, strict=True)), buffers)
    return Region(tuple(steps), tuple(_value_in(target, buffers) for target in targets))


def _form_chains(region: Region, chains: dict[Value, _Chain]) -> list[Step]:
    """Add each value that the region defines to `chains`, and return its steps with copies before updates."""
    last_use = {value: position for position, step in enumerate(region.steps) for value in step.inputs}
    last_use.update(dict.fromkeys(region.results, len(region.steps)))
    for value, chain in chains.items():
        chain.last = last_use.get(value, -1)

    steps: list[Step] = []
    for position, step in enumerate(region.steps):
        if step.updates:
            inputs, uses = list(step.inputs), Counter(step.inputs)
            for output, number in step.updates.items():
                old = inputs[number]
                if old in chains and last_use[old] == position and uses[old] == 1:
                    chains[step.outputs[output]] = chains[old]
                elif not isinstance(step, Conditional):
                    uses[old] -= 1
                    inputs[number] = copy = Value(old.size)
                    chains[step.outputs[output]] = chains[copy] = _Chain(position, position)
                    steps.append(Copy((old,), (copy,)))
            step = replace(step, inputs=tuple(inputs))
        for value in step.outputs:
            if value not in chains:
                chains[value] = _Chain(position, position)
            chains[value].last = last_use.get(value, position)
        steps.append(step)
    return steps


def _descend(step: Step, buffers: Buffers) -> Step:
    """Insert the copies inside a loop or a conditional."""
    targets = [buffers[value] for value in step.outputs]
    if isinstance(step, Loop):
        condition, body = step.regions
        return replace(step, regions=(insert_copies(condition, [], buffers), insert_copies(body, targets, buffers)))
    return replace(step, regions=tuple(insert_copies(branch, targets, buffers) for branch in step.regions))


def _parallel_copy(wanted: dict[Buffer, Value], buffers: Buffers) -> list[Step]:
    """Copies that put each value in its buffer as if all at once, though some values lie in buffers to be filled."""
    moves = {target: value for target, value in wanted.items() if buffers[value] is not target}
    unread = Counter(buffers[value] for value in moves.values())
    copies: list[Step] = []

    def drain(target: Buffer) -> None:
        """Fill `target` if nothing is left to read there, then likewise the buffer that it was filled from."""
        while target in moves and not unread[target]:
            value = moves.pop(target)
            copies.append(Copy((value,), (_value_in(target, buffers),)))
            target = buffers[value]
            unread[target] -= 1

    for target in wanted:
        drain(target)
    for target in wanted:
        if target in moves:  # Only cycles remain. Setting one value aside opens a cycle.
            value, spare = moves[target], _value_in(Buffer(target.size), buffers)
            copies.append(Copy((value,), (spare,)))
            moves[target] = spare
            unread[buffers[value]] -= 1
            drain(buffers[value])
    return copies


def _value_in(buffer: Buffer, buffers: Buffers) -> Value:
    value = Value(buffer.size)
    buffers[value] = buffer
    return value

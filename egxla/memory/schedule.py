"""A list scheduler that keeps little memory live, and lets updates happen in place.

Of the steps whose inputs are ready it takes, in this order of preference:

1. one that frees as much as it allocates, the latest first, since its inputs are still in cache;
2. the first in depth-first order, which computes a value just before it is needed;
3. one that overwrites a value which others have yet to read, and so will cost a copy.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from heapq import heappop, heappush

from egxla.hlo.module import post_order
from egxla.memory.steps import Region, Step, Value


def schedule(region: Region) -> Region:
    """`region` with its steps, and those of the regions inside them, in the order to run."""
    steps = [region.steps[number] for number in _Scheduler(region).run()]
    nested = [replace(step, regions=tuple(map(schedule, step.regions))) if step.regions else step for step in steps]
    return replace(region, steps=tuple(nested))


class _Scheduler:
    """Orders one region's steps, which it knows by their numbers."""

    def __init__(self, region: Region) -> None:
        self.region, self.steps = region, region.steps
        self.results = set(region.results)
        self.producer = {value: number for number, step in enumerate(self.steps) for value in step.outputs}
        self.needs = [[self.producer[v] for v in step.inputs if v in self.producer] for step in self.steps]
        # The steps yet to read each value that dies in this region. A dict serves as an ordered set.
        self.readers: dict[Value, dict[int, None]] = {
            value: {} for value in (*self.producer, *region.replaces.values()) if value not in self.results
        }
        for number, step in enumerate(self.steps):
            for value in step.inputs:
                if value in self.readers:
                    self.readers[value][number] = None

    def run(self) -> list[int]:
        overwritten = self._overwritten()
        # A step waits for those that it needs, and if it can for the readers of what it overwrites.
        waits = [list(needs) for needs in self.needs]
        for value, number in overwritten.items():
            waits[number] += [reader for reader in self.readers[value] if reader != number]
        users, waiters = _reversed(self.needs), _reversed(waits)
        missing, waiting = list(map(len, self.needs)), list(map(len, waits))
        position = self._depth_first_positions()
        # When all must wait, the cheapest copy in the earliest cycle of waits breaks the deadlock.
        cycle = _components(waits, waiters) if waiting != missing else []
        copied = [0] * len(self.steps)
        for value, number in overwritten.items():
            copied[number] += value.size

        freeing: list[int] = []
        ready: list[tuple[int, int]] = []
        held: list[tuple[int, int, int]] = []

        def offer(number: int) -> None:
            if waiting[number]:
                heappush(held, (cycle[number], copied[number], number))
            elif self._frees(self.steps[number]):
                freeing.append(number)
            else:
                heappush(ready, (position[number], number))

        for number in reversed(range(len(self.steps))):
            if not missing[number]:
                offer(number)
        order: dict[int, None] = {}
        while len(order) < len(self.steps):
            number = freeing.pop() if freeing else heappop(ready)[-1] if ready else heappop(held)[-1]
            if number in order:  # A step is offered again whenever its case improves.
                continue
            order[number] = None
            improved = self._retire(number)
            for waiter in waiters[number]:
                waiting[waiter] -= 1
                if not waiting[waiter]:
                    improved.append(waiter)
            for user in users[number]:
                missing[user] -= 1
                if not missing[user]:
                    improved.append(user)
            for other in dict.fromkeys(improved):
                if not missing[other] and other not in order:
                    offer(other)
        return list(order)

    def _retire(self, number: int) -> list[int]:
        """Note that a step has run, and return the steps that are now the last to read one of its inputs."""
        last: list[int] = []
        for value in self.steps[number].inputs:
            readers = self.readers.get(value)
            if readers and number in readers:
                del readers[number]
                if len(readers) == 1:
                    last += readers
        return last

    def _frees(self, step: Step) -> bool:
        """Whether `step` allocates no more than its share of the inputs that die. Results have a place already."""
        balance = 0.0
        for value in step.inputs:
            if value in self.readers:
                balance += value.size / len(self.readers[value])
        for value in step.outputs:
            if value not in self.results:
                balance -= value.size
        return balance >= 0

    def _overwritten(self) -> dict[Value, int]:
        """For each value whose buffer a step could take over, that step. Of several, only the last one can."""
        overwritten = {}
        origins = self.region.origins() if self.region.replaces else []
        for result, old in self.region.replaces.items():
            first = self.producer.get(origins[result])
            if first is not None and old in self.readers and first not in self.readers[old]:
                overwritten[old] = first
        for number, step in enumerate(self.steps):
            for operand in step.updates.values():
                if step.inputs[operand] in self.readers:
                    overwritten[step.inputs[operand]] = number
        return overwritten

    def _depth_first_positions(self) -> dict[int, int]:
        """Each step's place in a walk that finishes shallow results first, and of operands the deepest first.

        So a backward pass yields each gradient as it goes, and nothing sits in memory while a long chain runs.
        """
        depth: list[int] = []
        for needs in self.needs:
            depth.append(1 + max([depth[need] for need in needs], default=0))
        by_depth = depth.__getitem__
        roots = sorted([self.producer[value] for value in self.region.results if value in self.producer], key=by_depth)
        walk = post_order(roots, lambda number: sorted(self.needs[number], key=by_depth, reverse=True))
        return {number: position for position, number in enumerate(walk)}


def _reversed(edges: Sequence[Sequence[int]]) -> list[list[int]]:
    backward: list[list[int]] = [[] for _ in edges]
    for source, targets in enumerate(edges):
        for target in targets:
            backward[target].append(source)
    return backward


def _components(waits: Sequence[Sequence[int]], waiters: Sequence[Sequence[int]]) -> list[int]:
    """Number the strongly connected components so that none waits for a later one (Kosaraju's algorithm)."""
    component = [-1] * len(waits)
    for rank, root in enumerate(reversed(post_order(range(len(waits)), waiters.__getitem__))):
        stack = [root]
        while stack:
            node = stack.pop()
            if component[node] < 0:
                component[node] = rank
                stack += waits[node]
    return component

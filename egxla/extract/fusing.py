"""Choose what to fuse: compute a value inside the kernels that read it, greedily by the time saved."""

from __future__ import annotations

import heapq
from typing import NamedTuple

from egxla.extract.graph import Node
from egxla.extract.partition import Partition
from egxla.extract.pricing import Group

_TIE = 1e-13
"""Seconds that count as none. A fusion that saves nothing, such as a reshape's, may lead to one that does."""


class _Move(NamedTuple):
    saved: float
    changes: dict[Group, Group]


def _best_move(partition: Partition, node: Node) -> _Move | None:
    """Fuse the kernel of `node` into all its readers, so that it goes away, or else into those that gain by it."""
    producer = partition.writer[node]
    readers = {reader: None for result in producer.results for reader in partition.readers[result]}
    fused = {}
    for reader in readers:
        if group := partition.pricer.group(reader.results, reader.members | producer.members):
            fused[reader] = group
    some = {old: new for old, new in fused.items() if new.seconds < old.seconds + _TIE}
    moves = [_Move(sum(old.seconds - new.seconds for old, new in some.items()), some)]
    if len(fused) == len(readers) and partition.pinned.isdisjoint(producer.results):
        moves.append(_Move(producer.seconds + sum(old.seconds - new.seconds for old, new in fused.items()), fused))
    return max((move for move in moves if move.changes and move.saved > -_TIE), key=lambda m: m.saved, default=None)


def fuse_producers(partition: Partition) -> None:
    """A move is priced again only when its turn comes, so each fusion costs a few pricings, not its neighbours' too."""
    stale: set[Node] = set()

    def apply(move: _Move) -> None:
        stale.update(node for new in move.changes.values() for node in (*new.inputs, *new.results))
        partition.replace(move.changes, move.changes.values())

    # What reads nothing, such as a splat, can have very many readers. It goes first, before they change.
    for node in partition.nodes:
        if not node.operands and node in partition.writer and (move := _best_move(partition, node)):
            apply(move)
    stale.update(partition.writer)
    while stale:
        queue = []
        for node in sorted(stale, key=lambda node: node.number):
            if node in partition.writer and (move := _best_move(partition, node)):
                queue.append((-move.saved, node.number, node))
        stale.clear()
        heapq.heapify(queue)
        while queue:
            _, _, node = heapq.heappop(queue)
            if node not in partition.writer or (move := _best_move(partition, node)) is None:
                continue
            if node in stale and queue and move.saved < -queue[0][0]:
                stale.remove(node)
                heapq.heappush(queue, (-move.saved, node.number, node))
            else:
                apply(move)

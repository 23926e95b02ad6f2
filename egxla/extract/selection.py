"""Choose one e-node for each e-class that the program needs, counting shared work once."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence

from egxla.hlo.module import post_order
from egxla.rewrite.egraph import ENode

Choice = dict[int, ENode]
"""An e-node for each of some e-classes, with no cycle among them."""

Weight = Callable[[ENode], int]

_HEAVIEST = 2**4096  # Tree weights double at each diamond. They are exact up to here, which is thousands of diamonds.
_PASSES = 3


def lightest_trees(classes: Sequence[Sequence[ENode]], weight: Weight) -> Choice:
    """The lightest way to compute each class, if nothing were shared. A class that cannot be computed is left out.

    This is Dijkstra's algorithm: a node is offered once its operands are settled, so no cycle can form.
    """
    users: dict[int, list[tuple[int, ENode]]] = defaultdict(list)
    waiting: dict[ENode, int] = {}
    offers: list[tuple[int, int, ENode]] = []
    for eclass, nodes in enumerate(classes):
        for node in nodes:
            operands = set(node.operands)
            waiting[node] = len(operands)
            for operand in operands:
                users[operand].append((eclass, node))
            if not operands:
                offers.append((weight(node), eclass, node))
    heapq.heapify(offers)
    choice: Choice = {}
    totals: dict[int, int] = {}
    while offers:
        total, eclass, node = heapq.heappop(offers)
        if eclass in choice:
            continue
        choice[eclass], totals[eclass] = node, min(total, _HEAVIEST)
        for user_class, user in users[eclass]:
            waiting[user] -= 1
            if not waiting[user] and user_class not in choice:
                heapq.heappush(offers, (weight(user) + sum(totals[x] for x in user.operands), user_class, user))
    return choice


def needed(choice: Mapping[int, ENode], roots: Iterable[int]) -> list[int]:
    """The classes that `roots` need under `choice`, operands first."""
    return post_order(roots, lambda eclass: choice[eclass].operands)


def makes_cycle(choice: Mapping[int, ENode], eclass: int, node: ENode, settled: Container[int] = ()) -> bool:
    """Whether `node` needs `eclass`. The search stops at `settled` classes, which are known not to."""
    return eclass in post_order(node.operands, lambda c: () if c in settled else choice[c].operands)


def lighten(choice: Choice, classes: Sequence[Sequence[ENode]], root: int, weight: Weight) -> None:
    """Change `choice`, a class at a time, wherever that lightens the whole graph.

    Counting the references to each class tells exactly what a change would add and what it would free.
    """
    references = Counter({root: 1})
    settled: set[int] = set()  # the classes that this pass is done with, and all that they need

    def refer(node: ENode, step: int) -> int:
        """Add or drop the references of `node`. Return the weight of it and of all that only it needs."""
        total, pending = 0, [node]
        while pending:
            current = pending.pop()
            total += weight(current)
            for operand in current.operands:
                references[operand] += step
                if references[operand] == (step > 0):
                    pending.append(choice[operand])
        return total

    def swap(eclass: int, node: ENode) -> int:
        """Choose `node`, and return the change in weight. Adding first keeps what both need from being walked."""
        old, choice[eclass] = choice[eclass], node
        return refer(node, 1) - refer(old, -1)

    refer(choice[root], 1)
    for _ in range(_PASSES):
        changed = False
        settled.clear()
        for eclass in needed(choice, [root]):
            if eclass in settled or not references[eclass]:
                continue
            for node in classes[eclass]:
                old = choice[eclass]
                if (
                    node != old
                    and all(x in choice for x in node.operands)
                    and not makes_cycle(choice, eclass, node, settled)
                ):
                    if swap(eclass, node) < 0:
                        changed = True
                    else:
                        swap(eclass, old)
            settled.update(post_order([eclass], lambda c: () if c in settled else choice[c].operands))
        if not changed:
            break

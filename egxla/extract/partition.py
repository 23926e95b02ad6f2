"""A graph's nodes, divided among kernels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from egxla.extract.graph import Node
from egxla.extract.pricing import Group, Pricer


class Partition:
    """Which kernel writes each node that reaches memory, and which kernels read it. A node may be computed in many.

    It begins with a kernel for each op. The last of `nodes` is the root.
    """

    def __init__(self, nodes: Sequence[Node], pricer: Pricer) -> None:
        self.nodes, self.pricer = nodes, pricer
        self.writer: dict[Node, Group] = {}
        self.readers: dict[Node, dict[Group, None]] = {node: {} for node in nodes}
        self.pinned = {nodes[-1], *(x for node in nodes if not node.is_computed for x in node.operands)}
        self.sharing_rules: set[str] = set()
        used = {*self.pinned, *(x for node in nodes for x in node.operands)}
        applications: dict[Hashable, list[Node]] = defaultdict(list)
        for node in nodes:
            if node.is_computed and (node in used or node.updated):  # A scatter must update all its arrays.
                applications[node.application].append(node)
        for results in applications.values():
            group = pricer.group(tuple(results), frozenset(results))
            assert group, "the search offers only ops that have a plan"
            self._add(group)

    @property
    def groups(self) -> list[Group]:
        return list(dict.fromkeys(self.writer.values()))

    def _add(self, group: Group) -> None:
        self.writer.update(dict.fromkeys(group.results, group))
        for node in group.inputs:
            self.readers[node][group] = None

    def replace(self, old: Iterable[Group], new: Iterable[Group]) -> None:
        """Exchange some kernels for others, and drop those whose results nobody needs any more."""
        leaving = list(old)
        for group in leaving:
            for result in group.results:
                del self.writer[result]
        for group in new:
            self._add(group)
        while leaving:
            group = leaving.pop()
            for node in dict.fromkeys(group.inputs):
                del self.readers[node][group]
                unused = self.writer.get(node)
                if unused and not any(self.readers[result] or result in self.pinned for result in unused.results):
                    leaving.append(unused)
                    for result in unused.results:
                        del self.writer[result]

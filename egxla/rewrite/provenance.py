"""Which rewrites lead from a computation to the program that was chosen for it.

Within one e-class, each derivation is a link between the node that a rule matched and the one that it made. A class
that matters has an anchor, such as the node that the program uses. Each other node of it that plays a part, as an
instruction of the input or in a link already taken, is joined to the anchor by the fewest links. The classes that
those links matched then matter in turn. egglog keeps no record of congruence, so this is close to a proof but is none.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from egxla.hlo.tensor import Tensor
from egxla.rewrite.egraph import Derivation, EGraph, ENode, Member
from egxla.rewrite.folding import NAME as FOLD


def rules_behind(egraph: EGraph, program: Mapping[int, ENode]) -> set[str]:
    """The rewrites that make the input equal to `program`, which has a node for each class that it needs."""
    return _Proof(egraph).rules(program.items())


def rules_merging_constants(egraph: EGraph) -> set[str] | None:
    """The rewrites that put different constants in one class, or None if no class has two."""
    constants = [found for eclass in range(len(egraph.classes)) if len(found := _constants(egraph, eclass)) > 1]
    clashes = [member for found in constants for member in found if _has_elements(egraph, member[1])]
    return _Proof(egraph).rules(clashes) if clashes else None


def _constants(egraph: EGraph, eclass: int) -> list[Member]:
    return [(eclass, node) for node in egraph.classes[eclass] if egraph.heads[node.head].op == "constant"]


def _has_elements(egraph: EGraph, constant: ENode) -> bool:
    return bool(Tensor(egraph.heads[constant.head].shape).size)


class _Class:
    """The links in one e-class, as seen from its anchor."""

    def __init__(self, anchor: ENode, derivations: Sequence[Derivation]) -> None:
        self._links: dict[ENode | None, dict[ENode | None, list[Derivation]]] = defaultdict(dict)
        for derivation in derivations:
            self._links[derivation.source].setdefault(derivation.target, []).append(derivation)
            self._links[derivation.target].setdefault(derivation.source, []).append(derivation)
        # None stands for any older value that the class was found to equal. It is the way of last resort.
        self._toward: dict[ENode | None, ENode | None] = {}
        reached = {anchor, None}
        for start in anchor, None:
            frontier = [start]
            for node in frontier:
                for neighbour in self._links[node]:
                    if neighbour not in reached:
                        reached.add(neighbour)
                        self._toward[neighbour] = node
                        frontier.append(neighbour)

    def path(self, node: ENode | None) -> list[Derivation]:
        """The links that join `node` to the anchor, but for those already given. Parallel links all count."""
        links: list[Derivation] = []
        while node in self._toward:
            node, before = self._toward.pop(node), node
            links += self._links[before][node]
        return links


class _Proof:
    def __init__(self, egraph: EGraph) -> None:
        self._egraph = egraph
        self._classes: dict[int, _Class] = {}
        self._waiting: dict[int, list[ENode]] = defaultdict(list)  # nodes with a part, in classes that have none yet
        for eclass, node in egraph.inputs.values():
            self._waiting[eclass].append(node)

    def rules(self, anchors: Iterable[Member]) -> set[str]:
        taken: set[Derivation] = set()
        pending = list(anchors)
        for eclass, node in pending:
            for derivation in self._join(eclass, node):
                if derivation not in taken:
                    taken.add(derivation)
                    pending += self._needs(derivation)
        return {derivation.rule for derivation in taken if not self._spells_a_splat(derivation)}

    def _join(self, eclass: int, node: ENode) -> list[Derivation]:
        if eclass not in self._classes:
            self._classes[eclass] = _Class(node, self._egraph.derivations.get(eclass, ()))
        nodes = [node, *self._waiting.pop(eclass, ())]
        return [link for node in nodes for link in self._classes[eclass].path(node)]

    def _needs(self, derivation: Derivation) -> list[Member]:
        """The nodes that it matched, the constants that it may have read, and the values that it met twice."""
        needs = list(derivation.matched)
        for operand, uses in Counter(x for _, node in derivation.matched for x in node.operands).items():
            needs += _constants(self._egraph, operand)
            if uses > 1 and self._waiting.get(operand):
                needs.append((operand, self._waiting[operand][0]))
        for eclass, node in derivation.made:
            if eclass in self._classes:
                needs.append((eclass, node))
            else:
                self._waiting[eclass].append(node)
        return needs

    def _spells_a_splat(self, derivation: Derivation) -> bool:
        """Whether it only folds the broadcast of a scalar, which is how the result writes a splat anyway."""
        if derivation.rule != FOLD or derivation.source is None:
            return False
        head = self._egraph.heads[derivation.source.head]
        return head.op == "broadcast" and not head.attrs.dimensions

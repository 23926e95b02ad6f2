"""What an e-graph lacks, of all that a pattern asks for."""

from __future__ import annotations

from collections.abc import Sequence

from egxla.hlo.ops import OPS
from egxla.rewrite.egraph import EGraph
from egxla.rewrite.pattern import Match, Pattern, Rest, Splat, parts


def smallest_absent(patterns: Sequence[Match], egraphs: Sequence[EGraph]) -> Splat | Match | None:
    """The first part of the patterns that is nowhere, though each of its operands is. Variables are not compared."""
    places = [_Places(egraph) for egraph in egraphs]
    for part in (part for pattern in patterns for part in parts(pattern)):
        if isinstance(part, Splat | Match) and not any(found.of(part) for found in places):
            return part
    return None


def has_op(op: str, egraphs: Sequence[EGraph]) -> bool:
    return any(egraph.heads[node.head].op == op for egraph in egraphs for nodes in egraph.classes for node in nodes)


class _Places:
    """The classes of one e-graph that have the ops of a pattern."""

    def __init__(self, egraph: EGraph) -> None:
        self._egraph = egraph
        self._found: dict[Pattern, set[int]] = {}

    def of(self, pattern: Splat | Match) -> set[int]:
        if pattern not in self._found:
            op = pattern.op if isinstance(pattern, Match) else "constant"
            self._found[pattern] = {
                eclass
                for eclass, nodes in enumerate(self._egraph.classes)
                for node in nodes
                if self._egraph.heads[node.head].op == op and self._fits(pattern, node.operands)
            }
        return self._found[pattern]

    def _fits(self, pattern: Splat | Match, operands: Sequence[int]) -> bool:
        if isinstance(pattern, Splat):
            return True
        spare = len(operands) - len(pattern.operands) + 1
        wanted = [part for part in pattern.operands for _ in range(spare if isinstance(part, Rest) else 1)]
        orders = [wanted, wanted[::-1]] if "commutative" in OPS[pattern.op].groups else [wanted]
        return len(wanted) == len(operands) and any(
            all(not isinstance(p, Splat | Match) or x in self.of(p) for p, x in zip(order, operands, strict=True))
            for order in orders
        )

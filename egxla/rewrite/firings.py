"""The record that rules leave in egglog of each time that they fire, and the derivations that it tells of."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from egxla.rewrite.egraph import Derivation, ENode, Member
from egxla.rewrite.schema import Spelled

Row = tuple[int, ...]


@dataclass(frozen=True)
class Firing:
    """What an egglog rule matches and makes. Each of `unions` is a class, and the new node that joins it, if any.

    Each time that the rule fires, it adds a row with its `classes` and then its `heads`.
    """

    rule: str
    matched: tuple[Spelled, ...]
    made: tuple[Spelled, ...]
    unions: tuple[tuple[str, Spelled | None], ...]

    @cached_property
    def classes(self) -> list[str]:
        named = {x for node in (*self.matched, *self.made) for x in (node.eclass, *node.operands)}
        return sorted(named | {root for root, _ in self.unions})

    @cached_property
    def heads(self) -> list[str]:
        return sorted({node.head for node in (*self.matched, *self.made)})

    def derivation(self, row: Row, union: int) -> Derivation:
        value = dict(zip(self.classes + self.heads, row, strict=True))

        def member(node: Spelled) -> Member:
            return value[node.eclass], ENode(value[node.head], tuple([value[x] for x in node.operands]))

        root, new = self.unions[union]
        source = next((member(node)[1] for node in self.matched if node.eclass == root), None)
        target = member(new)[1] if new else None
        return Derivation(self.rule, source, target, tuple(map(member, self.matched)), tuple(map(member, self.made)))


class Derivations(Mapping[int, Sequence[Derivation]]):
    """The derivations in each e-class. There are many and few are ever read, so they are made when asked for."""

    def __init__(self, tables: Iterable[tuple[Firing, Sequence[Row]]]) -> None:
        records: dict[int, list[tuple[Firing, Row, int]]] = defaultdict(list)
        for firing, rows in tables:
            for union, (root, _) in enumerate(firing.unions):
                column = firing.classes.index(root)
                for row in rows:
                    records[row[column]].append((firing, row, union))
        self._records = dict(records)

    def __getitem__(self, eclass: int) -> Sequence[Derivation]:
        return [firing.derivation(row, union) for firing, row, union in self._records[eclass]]

    def __iter__(self) -> Iterator[int]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)

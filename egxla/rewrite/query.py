"""A pattern as an egglog query, for ops of definite arity.

egglog matches the structure. All that depends on attributes, shapes or constants is decided in Python, once for
each distinct `key`: the heads of the matched ops and the facts of the matched classes. Models repeat themselves,
so there are far fewer keys than matches.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from egxla.hlo.attributes import Attributes
from egxla.hlo.tensor import Tensor
from egxla.rewrite.expression import MATCHED, Bindings, Expression
from egxla.rewrite.pattern import Match, Pattern, Rest, Splat, Variable
from egxla.rewrite.schema import KNOWN, Constructor, Interned
from egxla.rewrite.template import Matched

Arities = tuple[int, ...]
"""The number of operands of each op in a pattern, from the top down and from left to right."""


def arities(patterns: Sequence[Pattern], present: Mapping[str, Collection[int]]) -> Iterator[Arities]:
    """The ways in which `patterns` could match, given the arities with which each op is `present` in the graph."""

    def of(pattern: Match) -> Iterator[Arities]:
        fixed = sum(not isinstance(operand, Rest) for operand in pattern.operands)
        for count in present.get(pattern.op, ()):
            if count == fixed or (count > fixed and fixed < len(pattern.operands)):
                yield from ((count, *below) for below in arities(pattern.operands, present))

    for counts in itertools.product(*(of(pattern) for pattern in patterns if isinstance(pattern, Match))):
        yield tuple(itertools.chain(*counts))


class Query:
    """The egglog facts that match some patterns, and the way from a key to their bindings."""

    def __init__(self, patterns: Sequence[Match], counts: Arities) -> None:
        self.atoms: list[str] = []
        self.key: list[str] = []  # the i64 variables of the query
        self.roots: list[tuple[str, str]] = []  # the class and the head of each pattern's top op
        self.operands: list[tuple[str, str]] = []  # the last top op's operands: the name in the pattern, and the class
        self._counts = iter(counts)
        self._classes: dict[str, int] = {}  # where each class's fact stands in the key
        self._names: dict[str, str | list[str]] = {}  # the class, or classes, of each variable in the pattern
        self._parts: list[tuple[Splat | Match, str, int]] = []  # with its class, and where its head stands in the key
        for pattern in patterns:
            (root,) = self._operand(pattern, 0)
            self.atoms += [f"(!= {root} {other})" for other, _ in self.roots]
            self.roots.append((root, self.key[self._parts[-1][2]]))

    def __str__(self) -> str:
        return " ".join(self.atoms)

    @property
    def roots_are_unknown(self) -> str:
        """The facts that no matched class is known to be constant."""
        return " ".join(f"(< {self.key[self._classes[root]]} {KNOWN})" for root, _ in self.roots)

    @property
    def tests_values(self) -> bool:
        """Whether a match also depends on attributes or on splats."""
        return any(isinstance(part, Splat) or part.attributes or part.other_attributes for part, _, _ in self._parts)

    def root_tensors(self, key: Sequence[int], interned: Interned) -> list[Tensor]:
        return [interned.tensor(key[self._classes[root]]) for root, _ in self.roots]

    def _fresh_key(self) -> str:
        self.key.append(f"k{len(self.key)}")
        return self.key[-1]

    def _fresh_class(self) -> str:
        name = f"c{len(self._classes)}"
        self._classes[name] = len(self.key)
        self.atoms.append(f"(= {self._fresh_key()} (fact {name}))")
        return name

    def _operand(self, pattern: Pattern, spare: int) -> list[str]:
        """The classes of one operand of a pattern. `*xs` takes `spare` of them."""
        if isinstance(pattern, Rest | Variable):
            if pattern.name not in self._names:
                is_rest = isinstance(pattern, Rest)
                self._names[pattern.name] = (
                    [self._fresh_class() for _ in range(spare)] if is_rest else self._fresh_class()
                )
            classes = self._names[pattern.name]
            return classes if isinstance(classes, list) else [classes]
        name = self._fresh_class()
        if isinstance(pattern, Splat):
            self.atoms.append(f"(>= {self.key[-1]} {KNOWN})")
            self._parts.append((pattern, name, -1))
        else:
            self._match(pattern, name)
        if pattern.alias:
            self._names[pattern.alias] = name
        return [name]

    def _match(self, pattern: Match, name: str) -> None:
        count = next(self._counts)
        position, head = len(self.key), self._fresh_key()
        operands = [
            (operand.name if isinstance(operand, Variable | Rest) else operand.alias or "", operand_class)
            for operand in pattern.operands
            for operand_class in self._operand(operand, count - len(pattern.operands) + 1)
        ]
        if len(operands) == count:
            self.atoms.append(
                f"(= {name} ({Constructor(pattern.op, count)} {head} {' '.join(c for _, c in operands)}))"
            )
        else:  # `*xs` appears twice, under ops of unlike arity
            self.atoms.append(f"(= {head} -1) (< {head} -1)")
        self._parts.append((pattern, name, position))
        self.operands = operands

    def bind(self, key: Sequence[int], interned: Interned, lets: Mapping[str, Expression]) -> Bindings | None:
        """The values of the pattern's variables, or None if an attribute or a splat is not as the pattern asks."""
        heads = {name: interned.heads.values[key[at]] for part, name, at in self._parts if isinstance(part, Match)}
        tensors = {}
        for name, at in self._classes.items():
            known, head = interned.tensor(key[at]), heads.get(name)
            tensors[name] = Matched(
                known.shape, known.literal, head and head.op, head and head.attrs, known.bounds, name
            )
        bindings = Bindings({"root": tensors[self.roots[0][0]]}, lets)
        bindings[MATCHED] = tuple(tensors.values())
        for variable, classes in self._names.items():
            bindings[variable] = tensors[classes] if isinstance(classes, str) else tuple(tensors[c] for c in classes)

        found: list[tuple[str | Expression, Any]] = []
        for part, name, _ in self._parts:
            if isinstance(part, Splat):
                if tensors[name].splat is None:
                    return None
                found.append((part.value, tensors[name].splat))
                continue
            attrs, listed = heads[name].attrs, dict(part.attributes)
            found += [(wanted, attrs[attribute]) for attribute, wanted in listed.items()]
            if part.other_attributes:
                others = Attributes(**{attribute: attrs[attribute] for attribute in attrs if attribute not in listed})
                if bindings.setdefault(part.other_attributes, others) != others:
                    return None
        bindings.update((wanted, value) for wanted, value in found if isinstance(wanted, str))
        return (
            bindings if all(isinstance(wanted, str) or wanted(bindings) == value for wanted, value in found) else None
        )

"""The three kinds of rule: what is equal, what may be fused, and which kernels may merge."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from egxla.errors import OptionError, RuleError, suggestion
from egxla.hlo.shape import leaves
from egxla.hlo.tensor import Tensor
from egxla.rewrite.expression import MATCHED, Bindings, Expression
from egxla.rewrite.pattern import Match
from egxla.rewrite.template import Template, Term

ALLOWED_TAGS = {
    "strict": frozenset[str](),
    "default": frozenset({"signed-zero", "rounding", "reassociate"}),
    "fast": frozenset({"signed-zero", "rounding", "reassociate", "real", "precision"}),
}
"""The ways in which each numerics mode lets a rule be inexact."""


@dataclass(frozen=True, eq=False)
class Rule:
    """What all rules have. One entry of a rule file gives a rule for each choice of ops under its `for`."""

    name: str
    file: str  # as `disable` matches it: "algebra/arithmetic.yaml", or the path that the user gave
    line: int
    lets: Mapping[str, Expression]
    guards: tuple[Expression, ...]

    def holds(self, bindings: Bindings) -> bool:
        return all(guard(bindings) for guard in self.guards)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Report whatever goes wrong in the block, in the rule's expressions or their helpers, as this rule's."""
        try:
            yield
        except Exception as error:
            cause = error if isinstance(error, RuleError) else f"{type(error).__name__}: {error}"
            raise RuleError(f"{self.file}:{self.line}: rule {self.name!r}: {cause}") from error


@dataclass(frozen=True, eq=False)
class Rewrite(Rule):
    """Where all of `patterns` match, at different values, each equals the template at its position."""

    patterns: tuple[Match, ...]
    templates: tuple[Template, ...]
    inexact: frozenset[str]
    grows: int | None  # if it grows the graph, the most rounds that it takes part in

    def results(self, bindings: Bindings, roots: Sequence[Tensor]) -> list[Term]:
        """What the values that the patterns matched are equal to."""
        results = []
        for template, root in zip(self.templates, roots, strict=True):
            results.append(template(bindings, root.shape))
            if results[-1].shape != root.shape:
                raise RuleError(f"it changes a shape: {root.shape} would become {results[-1].shape}")
        return results


@dataclass(frozen=True, eq=False)
class Fuse(Rule):
    """The op at the top of `pattern` may be computed in a kernel's contexts, and its operands in others."""

    pattern: Match
    starts: tuple[str, ...]
    into: tuple[str, ...]
    operands: Mapping[str, str]

    @property
    def patterns(self) -> tuple[Match, ...]:
        return (self.pattern,)


@dataclass(frozen=True, eq=False)
class Share(Rule):
    """A kernel whose context is in `first` may merge with one whose context is in `second`."""

    first: tuple[str, ...]
    second: tuple[str, ...]

    def allows(self, first: str, a: Tensor, second: str, b: Tensor) -> bool:
        """Whether two kernels, given by their contexts and results, may merge."""
        with self.blamed():
            return first in self.first and second in self.second and self.holds(Bindings({"a": a, "b": b}, self.lets))


def touches_floats(bindings: Bindings) -> bool:
    """Whether a match involves a float, and so is one that a rule's tags gate."""
    return any(leaf.dtype.is_float for x in bindings[MATCHED] for leaf in leaves(x.shape))


def without(rules: Sequence[Rule], globs: Sequence[str]) -> list[Rule]:
    """The rules that no glob names, by rule or by file. A glob that names nothing is a mistake."""

    def names(rule: Rule) -> tuple[str, ...]:
        return rule.name, rule.file, rule.file.rpartition(".")[0]

    known = dict.fromkeys(name for rule in rules for name in names(rule))
    disabled: set[str] = set()
    for glob in globs:
        if not (matches := fnmatch.filter(known, glob)):
            raise OptionError(f"disable: {glob!r} matches no rule or rule file{suggestion(glob, known)}")
        disabled.update(matches)
    return [rule for rule in rules if disabled.isdisjoint(names(rule))]

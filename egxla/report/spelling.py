"""A rule as egglog sees it. The engine writes a rule's second half only once it has an answer, so that is a sketch."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Sequence
from contextlib import suppress

from egxla.errors import RuleError
from egxla.hlo.ops import OPS
from egxla.rewrite.expression import Written
from egxla.rewrite.pattern import Match, Rest, op_named
from egxla.rewrite.query import Query
from egxla.rewrite.rule import Fuse, Rewrite, Rule, Share
from egxla.rewrite.schema import Constructor


def as_egglog(rule: Rule) -> str:
    """For one order of its operands, and with two operands for each `*xs` that may have any number."""
    if isinstance(rule, Share):
        return "; Extraction applies a sharing rule, so it has no form in egglog."
    if not isinstance(rule, Rewrite | Fuse):
        return rule.text
    query = Query(rule.patterns, tuple(count for pattern in rule.patterns for count in _arities(pattern)))
    facts, key = query.atoms.copy(), " ".join(query.key)
    names = "; ".join(f"{name} is {' '.join(c) if isinstance(c, list) else c}" for name, c in query.names.items())
    if isinstance(rule, Fuse):
        top, values = query.nodes[-1], ""
        actions = [f"(Fuses-{len(top.operands)} {' '.join(['contexts', top.head, *top.operands])})"]
    else:
        facts.append(query.roots_are_unknown)
        speller = _Speller(rule, query)
        results = [
            speller.spell(t.node) if isinstance(t, Written) else speller.node("constant") for t in rule.templates
        ]
        actions = [*speller.actions, *(f"(union {root} {x})" for root, x in zip(query.roots, results, strict=True))]
        values = "".join(f" v{n}" for n in range(2 * len(speller.actions)))
    return "\n".join(
        [
            f"; c is an e-class, and k a head or a fact. {names}".rstrip(),
            _rule(facts, [f"(Ask {key})"]),
            "; Python answers each distinct row once: it checks attributes, guards and numerics, and infers shapes.",
            _rule([*facts, f"(Answer {key}{values or ' contexts' * isinstance(rule, Fuse)})"], actions),
        ]
    )


def _rule(facts: Sequence[str], actions: Sequence[str]) -> str:
    between = "\n       "
    return f"(rule ({between.join(facts)})\n      ({between.join(actions)}))"


def _arities(pattern: Match) -> list[int]:
    op, fixed = OPS[pattern.op], sum(not isinstance(operand, Rest) for operand in pattern.operands)
    count = fixed if fixed == len(pattern.operands) else fixed + 2 if op.arity is None else op.arity
    return [count, *itertools.chain(*(_arities(x) for x in pattern.operands if isinstance(x, Match)))]


class _Speller:
    """Spells templates from their syntax. What depends on the match, such as a choice or a list, stays as <text>."""

    def __init__(self, rule: Rewrite, query: Query) -> None:
        self.actions: list[str] = []
        self._rule = rule
        self._known = {"root": query.roots[0]} | {
            name: " ".join(classes) if isinstance(classes, list) else classes for name, classes in query.names.items()
        }

    def node(self, op: str, operands: Sequence[str] = ()) -> str:
        at, text = 2 * len(self.actions), " ".join(operands)
        constructor = str(Constructor(op, len(text.split()))) if "<" not in text else f"{Constructor(op, 0)}"[:-1] + "n"
        self.actions.append(f"(let n{at} ({constructor} {f'v{at} {text}'.rstrip()})) (set (fact n{at}) v{at + 1})")
        return f"n{at}"

    def spell(self, node: ast.expr) -> str:
        match node:
            case ast.Name(id=name) | ast.Starred(value=ast.Name(id=name)) if name in self._known:
                return self._known[name]
            case ast.Name(id=name) if isinstance(let := self._rule.lets.get(name), Written):
                self._known[name] = self.spell(let.node)
                return self._known[name]
            case ast.Call(func=ast.Name(id="splat")):
                return self.node("constant")
            case ast.Call(func=ast.Name(id=name), args=arguments):
                with suppress(RuleError):  # It is a helper.
                    op = op_named(name, self._rule.chosen).name
                    return self.node(op, [self.spell(argument) for argument in arguments])
        return f"<{ast.unparse(node)}>"

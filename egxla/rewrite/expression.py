"""The expressions in guards and attributes: a small, pure part of Python, read with `ast` and never `eval`.

An expression can call nothing but the helpers that it was given, so a rule file alone runs no code of its own.
"""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from egxla.errors import RuleError, suggestion
from egxla.hlo.shape import DType

Helpers = Mapping[str, Callable[..., Any]]
Expression = Callable[["Bindings"], Any]

MATCHED = "all that matched"
"""The key, which no rule can spell, under which `Bindings` hold every matched value, named or not."""

CONSTANTS: dict[str, Any] = {"inf": math.inf, "nan": math.nan, **{dtype.name: dtype for dtype in DType}}
BUILTINS: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in (abs, all, any, len, max, min, sum)},
    "enumerate": lambda items: tuple(enumerate(items)),
    "prod": math.prod,
    "range": lambda *bounds: tuple(range(*bounds)),
    "reversed": lambda items: tuple(reversed(items)),
    "sorted": lambda items: tuple(sorted(items)),
    "zip": lambda *lists: tuple(zip(*lists, strict=True)),
}
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}


class Bindings(dict[str, Any]):
    """The values of a rule's variables. One that `let` defines is computed when first read, so after any guard."""

    def __init__(self, values: Mapping[str, Any], lets: Mapping[str, Expression]) -> None:
        super().__init__(values)
        self.lets = lets

    def __missing__(self, name: str) -> Any:
        self[name] = self.lets[name](self)
        return self[name]


@dataclass(frozen=True)
class Scope:
    """The names that an expression may use."""

    helpers: Helpers
    variables: set[str] = field(default_factory=set)

    def compile(self, node: ast.expr) -> Expression:
        """Check an expression, and return the function that evaluates it. Lists are tuples."""
        match node:
            case ast.Constant(value=value):
                return lambda _: value
            case ast.Name(id=name) if name in self.variables:
                return operator.itemgetter(name)
            case ast.Name(id=name) if name in CONSTANTS:
                return lambda _: CONSTANTS[name]
            case ast.Name(id=name):
                raise RuleError(f"unbound variable {name!r}{suggestion(name, self.variables)}")
            case ast.Tuple(elts=items) | ast.List(elts=items):
                return self._sequence(items)
            case ast.Attribute(value=owner, attr=name) if not name.startswith("_"):
                return self._apply(lambda value: _member(value, name), owner)
            case ast.Subscript(value=owner, slice=key):
                return self._apply(operator.getitem, owner, key)
            case ast.Slice(lower=lower, upper=upper, step=step):
                return self._apply(slice, *(part or ast.Constant(None) for part in (lower, upper, step)))
            case ast.UnaryOp(op=op, operand=a) if type(op) in _OPERATORS:
                return self._apply(_OPERATORS[type(op)], a)
            case ast.BinOp(op=op, left=a, right=b) if type(op) in _OPERATORS:
                return self._apply(_OPERATORS[type(op)], a, b)
            case ast.Compare(left=left, ops=ops, comparators=rest):
                links = zip(ops, [left, *rest], rest, strict=False)
                tests = [self._apply(_OPERATORS[type(op)], a, b) for op, a, b in links]
                return lambda bindings: all(test(bindings) for test in tests)
            case ast.BoolOp(op=op, values=values):
                tests, join = [self.compile(value) for value in values], all if isinstance(op, ast.And) else any
                return lambda bindings: join(test(bindings) for test in tests)
            case ast.IfExp(test=test, body=body, orelse=orelse):
                condition, then, otherwise = map(self.compile, (test, body, orelse))
                return lambda bindings: (then if condition(bindings) else otherwise)(bindings)
            case ast.ListComp(elt=item, generators=[loop]) | ast.GeneratorExp(elt=item, generators=[loop]):
                inner, each = self.loop(loop)
                element = inner.compile(item)
                return lambda bindings: tuple(map(element, each(bindings)))
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                functions = {**BUILTINS, **self.helpers}
                if name not in functions:
                    raise RuleError(f"unknown helper {name!r}{suggestion(name, functions)}")
                function, sequence = functions[name], self._sequence(arguments)
                return lambda bindings: function(*sequence(bindings))
        raise RuleError(f"{ast.unparse(node)!r} is not something that a rule can compute")

    def loop(self, loop: ast.comprehension) -> tuple[Scope, Callable[[Bindings], Iterator[Bindings]]]:
        """The scope inside a comprehension, and the function that gives the bindings of each of its turns."""
        unpacks = isinstance(loop.target, ast.Tuple)
        names = [ast.unparse(name) for name in getattr(loop.target, "elts", [loop.target])]
        inner = Scope(self.helpers, self.variables | set(names))
        items, tests = self.compile(loop.iter), [inner.compile(test) for test in loop.ifs]

        def each(bindings: Bindings) -> Iterator[Bindings]:
            for item in items(bindings):
                turn = Bindings(bindings | dict(zip(names, item if unpacks else [item], strict=True)), bindings.lets)
                if all(test(turn) for test in tests):
                    yield turn

        return inner, each

    def _apply(self, function: Callable[..., Any], *nodes: ast.expr) -> Expression:
        arguments = [self.compile(node) for node in nodes]
        return lambda bindings: function(*[argument(bindings) for argument in arguments])

    def _sequence(self, nodes: list[ast.expr]) -> Expression:
        parts = [
            self.compile(node.value) if isinstance(node, ast.Starred) else self._apply(lambda item: (item,), node)
            for node in nodes
        ]
        return lambda bindings: tuple([item for part in parts for item in part(bindings)])


def _member(value: Any, name: str) -> Any:
    """A field of a value. A matched op's attributes count as fields of its tensor."""
    attrs = getattr(value, "attrs", None)
    member = attrs[name] if attrs and name in attrs else getattr(value, name)
    if callable(member):
        raise TypeError(f"{name!r} is a method, and a rule may call only helpers")
    return member


def parse_expression(text: str) -> ast.expr:
    """Python's syntax tree for `text`, which may run over several lines."""
    try:
        return ast.parse(f"({text}\n)", mode="eval").body
    except (SyntaxError, ValueError, RecursionError) as error:
        raise RuleError(f"cannot read {text.strip()!r}: {getattr(error, 'msg', error)}") from None

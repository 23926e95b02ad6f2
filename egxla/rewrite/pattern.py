"""Patterns: the left side of a rule."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from egxla.errors import RuleError, ShapeError, suggestion
from egxla.hlo.ops import OPS, Op
from egxla.rewrite.expression import CONSTANTS, Expression, Scope, parse_expression

_KEYWORD_OP = re.compile(r"(^\s*|[(,\[]\s*|:=\s*)(and|or|not)\(")


@dataclass(frozen=True)
class Variable:
    """Any value. A name that appears twice stands for the same value."""

    name: str


@dataclass(frozen=True)
class Rest:
    """`*xs`: any number of operands."""

    name: str


@dataclass(frozen=True)
class Splat:
    """A constant whose elements are all `value`: a variable to bind, or an expression to equal."""

    value: str | Expression
    alias: str | None = None


@dataclass(frozen=True)
class Match:
    """An op over patterns. Each attribute that it lists is a variable to bind, or an expression to equal."""

    op: str
    operands: tuple[Pattern, ...]
    attributes: tuple[tuple[str, str | Expression], ...] = ()
    other_attributes: str | None = None  # **name
    alias: str | None = None  # (name := op(...))


Pattern = Variable | Rest | Splat | Match
SomePattern = TypeVar("SomePattern", bound=Pattern)


def parse_term(text: str) -> ast.expr:
    """The syntax tree of a pattern or a result, in which `and`, `or` and `not` name ops."""
    while _KEYWORD_OP.search(text):
        text = _KEYWORD_OP.sub(r"\1\2_(", text)
    return parse_expression(text)


def op_named(name: str, chosen: Mapping[str, str]) -> Op:
    """The op that a rule calls `name`. `chosen` gives the op of each variable under `for`."""
    opcode = chosen.get(name, name.rstrip("_").replace("_", "-"))
    if opcode not in OPS:
        raise RuleError(f"unknown op {name!r}{suggestion(name, [op.replace('-', '_') for op in OPS] + [*chosen])}")
    return OPS[opcode]


def check_call(op: Op, call: ast.Call, also: tuple[str, ...] = ()) -> None:
    """Check the number of operands, and that each keyword is an attribute of `op` or one of `also`."""
    count = sum(not isinstance(argument, ast.Starred) for argument in call.args)
    too_few = count == len(call.args) and count < op.fewest_operands
    if too_few or (op.arity is not None and count > op.arity):
        raise RuleError(f"{op.name} takes {'at least ' * (op.arity is None)}{op.fewest_operands} operands, not {count}")
    for keyword in call.keywords:
        if keyword.arg is not None and keyword.arg not in also:
            try:
                op.attribute(keyword.arg)
            except ShapeError as error:
                raise RuleError(str(error)) from None


def compile_pattern(node: ast.expr, scope: Scope, chosen: Mapping[str, str]) -> Pattern:
    """Read a pattern, adding the variables that it binds to `scope`."""

    def bind(name: str) -> str:
        scope.variables.add(name)
        return name

    def variable_or_expression(value: ast.expr) -> str | Expression:
        is_new = isinstance(value, ast.Name) and value.id not in scope.variables and value.id not in CONSTANTS
        return bind(ast.unparse(value)) if is_new else scope.compile(value)

    match node:
        case ast.Name(id=name):
            return Variable(bind(name))
        case ast.Starred(value=ast.Name(id=name)):
            return Rest(bind(name))
        case ast.NamedExpr(target=ast.Name(id=name), value=ast.Call() as call):
            named = compile_pattern(call, scope, chosen)
            assert isinstance(named, Splat | Match)
            return replace(named, alias=bind(name))
        case ast.Call(func=ast.Name(id="splat"), args=[value], keywords=[]):
            return Splat(variable_or_expression(value))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=keywords):
            op = op_named(name, chosen)
            check_call(op, node)
            operands = tuple(compile_pattern(argument, scope, chosen) for argument in arguments)
            if sum(isinstance(operand, Rest) for operand in operands) > 1:
                raise RuleError(f"{op.name} has two starred operands, so it is not clear where the first ends")
            listed = tuple((k.arg, variable_or_expression(k.value)) for k in keywords if k.arg is not None)
            others = [bind(ast.unparse(k.value)) for k in keywords if k.arg is None]
            return Match(op.name, operands, listed, *others[:1])
    raise RuleError(f"{ast.unparse(node)!r} is not a pattern: write a variable, splat(...) or an op")


def operand_orders(pattern: SomePattern) -> Iterator[SomePattern]:
    """The pattern with the operands of its commutative ops in each order."""
    if not isinstance(pattern, Match):
        yield pattern
        return
    for operands in itertools.product(*map(operand_orders, pattern.operands)):
        yield replace(pattern, operands=operands)
        if "commutative" in OPS[pattern.op].groups and operands != operands[::-1]:
            yield replace(pattern, operands=operands[::-1])

"""Patterns: the left side of a rule."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from egxla.errors import RuleError, ShapeError, suggestion
from egxla.hlo.ops import OPS, Op
from egxla.rewrite.expression import CONSTANTS, Expression, Scope, Written, parse_expression

_KEYWORD_OP = re.compile(r"(?:^|(?<=[(,\[])|(?<=:=)|(?<=\belse ))(\s*)(and|or|not)\(")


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
    return parse_expression(_KEYWORD_OP.sub(r"\1\2_(", text))


def op_named(name: str, chosen: Mapping[str, str], others: Iterable[str] = ("splat",)) -> Op:
    """The op that a rule calls `name`. `chosen` gives the op of each variable under `for`."""
    opcode = chosen.get(name, name.rstrip("_").replace("_", "-"))
    if opcode not in OPS:
        known = [*(op.replace("-", "_") for op in OPS), *chosen, *others]
        longer = [op for op in known if len(name) > 2 and op.startswith(name)]  # exp, mul, max
        hint = f" (did you mean {min(longer, key=len)!r}?)" if longer else suggestion(name, known)
        raise RuleError(f"unknown op {name!r}{hint}")
    return OPS[opcode]


def check_call(op: Op, call: ast.Call, also: tuple[str, ...] = ()) -> None:
    """Check the number of operands, and that each keyword is a valid attribute of `op` or one of `also`."""
    count = sum(not isinstance(argument, ast.Starred) for argument in call.args)
    too_few = count == len(call.args) and count < op.fewest_operands
    if too_few or (op.arity is not None and count > op.arity):
        wanted = f"{'at least ' * (op.arity is None)}{op.fewest_operands} operand{'s' * (op.fewest_operands != 1)}"
        hint = "; attributes go by name" * (not too_few and bool(op.attributes))
        raise RuleError(f"{op.name} takes {wanted}, not {count}{hint}")
    names = [keyword.arg for keyword in call.keywords]
    for keyword in call.keywords:
        if keyword.arg is not None and names.count(keyword.arg) > 1:
            raise RuleError(f"{op.name} is given {keyword.arg!r} twice")
        if keyword.arg is not None and keyword.arg not in also:
            _check_attribute(op, keyword.arg, keyword.value)


def _check_attribute(op: Op, name: str, node: ast.expr) -> None:
    try:
        syntax = op.attribute(name).syntax
    except ShapeError as error:
        raise RuleError(str(error)) from None

    def accepts(value: object) -> bool:
        try:
            syntax.normalize(value)
        except (TypeError, ValueError):
            return False
        return True

    if isinstance(node, ast.Constant) and not accepts(node.value):
        raise RuleError(f"{op.name}'s {name} must be {syntax.expected}, not {node.value!r}")
    if isinstance(node, ast.Name) and node.id.isupper() and accepts(node.id) and not accepts("any word"):
        raise RuleError(f'{name}={node.id} names a variable; for the value, write {name}="{node.id}"')


def not_a_term(node: ast.expr, what: str) -> RuleError:
    match node:
        case ast.Constant(value=int() | float()) | ast.UnaryOp(operand=ast.Constant()):
            advice = f"for a constant, write splat({ast.unparse(node)})"
        case ast.Call(func=ast.Name(id="splat")):
            advice = "splat takes one value" + " and nothing else" * (what == "pattern")
        case _:
            advice = "write a variable, splat(...) or an op"
    return RuleError(f"{ast.unparse(node)!r} is not a {what}: {advice}")


def compile_pattern(node: ast.expr, scope: Scope, chosen: Mapping[str, str]) -> Pattern:
    """Read a pattern, adding the variables that it binds to `scope`."""

    def bind(name: str, peers: Iterable[str]) -> str:
        """A name may repeat only as the same kind of variable, so among `peers`."""
        if name == "root":
            raise RuleError("'root' always names the whole match, so a pattern cannot bind it")
        if name in scope.variables and name not in peers:
            raise RuleError(f"{name!r} already stands for something else")
        scope.variables.add(name)
        return name

    def variable_or_expression(value: ast.expr) -> str | Expression:
        if isinstance(value, ast.Name) and value.id not in scope.variables and value.id not in CONSTANTS:
            return bind(value.id, ())
        return Written(value, scope.compile(value))

    match node:
        case ast.Name(id=name):
            scope.tensors.setdefault(bind(name, scope.tensors), ())
            return Variable(name)
        case ast.Starred(value=ast.Name(id=name)):
            scope.lists.add(bind(name, scope.lists))
            return Rest(name)
        case ast.NamedExpr(target=ast.Name(id=name), value=ast.Call() as call):
            named = compile_pattern(call, scope, chosen)
            assert isinstance(named, Splat | Match)
            scope.tensors[bind(name, scope.tensors)] = attribute_names(named)
            return replace(named, alias=name)
        case ast.Call(func=ast.Name(id="splat"), args=[value], keywords=[]):
            return Splat(variable_or_expression(value))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=keywords) if name != "splat":
            op = op_named(name, chosen)
            check_call(op, node)
            operands = tuple(compile_pattern(argument, scope, chosen) for argument in arguments)
            if sum(isinstance(operand, Rest) for operand in operands) > 1:
                raise RuleError(f"{op.name} has two starred operands, so it is not clear where the first ends")
            listed = tuple((k.arg, variable_or_expression(k.value)) for k in keywords if k.arg is not None)
            others = [ast.unparse(k.value) for k in keywords if k.arg is None]
            if len(others) > 1 or not all(map(str.isidentifier, others)):
                raise RuleError(f"{op.name}'s other attributes go in one variable, as in **attrs")
            values = scope.variables - {*scope.tensors, *scope.lists}
            return Match(op.name, operands, listed, bind(others[0], values) if others else None)
    raise not_a_term(node, "pattern")


def attribute_names(pattern: Splat | Match) -> tuple[str, ...]:
    return tuple(a.name for a in OPS[pattern.op].attributes) if isinstance(pattern, Match) else ()


def parts(pattern: Pattern) -> Iterator[Pattern]:
    """The pattern and all those in it, operands first."""
    for operand in pattern.operands if isinstance(pattern, Match) else ():
        yield from parts(operand)
    yield pattern


def name_of(pattern: Pattern) -> str:
    """The variable that stands for what `pattern` matches, or "" if there is none."""
    return pattern.name if isinstance(pattern, Variable | Rest) else pattern.alias or ""


def outline(pattern: Pattern) -> str:
    """The pattern as text, without its attributes."""
    match pattern:
        case Match(op=op, operands=operands):
            return f"{op.replace('-', '_')}({', '.join(map(outline, operands))})"
        case Splat(value=value):
            return f"splat({value})"
    return "*" * isinstance(pattern, Rest) + pattern.name


def operand_orders(pattern: SomePattern) -> Iterator[SomePattern]:
    """The pattern with the operands of its commutative ops in each order."""
    if not isinstance(pattern, Match):
        yield pattern
        return
    for operands in itertools.product(*map(operand_orders, pattern.operands)):
        yield replace(pattern, operands=operands)
        if "commutative" in OPS[pattern.op].groups and operands != operands[::-1]:
            yield replace(pattern, operands=operands[::-1])


def are_connected(variables: Sequence[set[str]]) -> bool:
    """Whether shared variables lead from any part of a query to any other, given the variables of each part."""
    joined, apart = set[str]().union(*variables[:1]), list(variables[1:])
    while touching := [names for names in apart if names & joined]:
        joined.update(*touching)
        apart = [names for names in apart if names not in touching]
    return not apart

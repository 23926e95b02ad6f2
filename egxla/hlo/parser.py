"""From HLO text to a verified module: resolve the statements' names, read their attributes, and check each one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from egxla.errors import ParseError, ShapeError, suggestion
from egxla.hlo import syntax
from egxla.hlo.attributes import Attributes
from egxla.hlo.grammar import Block, Source, Statement, read_source
from egxla.hlo.literal_text import read_literal
from egxla.hlo.module import Computation, Instruction, Module, post_order
from egxla.hlo.ops import OPS
from egxla.hlo.shape import Shape, TupleShape
from egxla.hlo.verifier import Verifier

_PRED_BRANCHES = ("true_computation", "false_computation")
_CALLING = {*_PRED_BRANCHES} | {
    attribute.name
    for op in OPS.values()
    for attribute in op.attributes
    if attribute.syntax in (syntax.COMPUTATION, syntax.COMPUTATIONS)
}
"""The attributes that name computations."""

_NOT_SUPPORTED = ("algorithm", "result_accuracy", "sparsity")
"""Attributes of our ops that would change their results, and so cannot be ignored."""


def parse(text: str, file: str = "<string>") -> Module:
    """The module that `text` holds. A ParseError or ShapeError names `file`, the line and the cause."""
    return _Linker(read_source(text, file)).link()


class _Linker:
    """Builds each computation after its callees, and each instruction after its operands, whatever their order.

    So a name that is defined, but not yet built when it is needed, lies on a cycle.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._computations: dict[str, Computation] = {}
        self._attributes: dict[tuple[object, ...], Attributes] = {}
        self._verifier = Verifier()

    def link(self) -> Module:
        for block in post_order(self._source.blocks.values(), self._callees):
            self._computations[block.name] = self._computation(block)
        return Module(self._source.name, self._computations[self._source.entry.name])

    def _callees(self, block: Block) -> Iterator[Block]:
        for statement in block.statements.values():
            for key in statement.attributes:
                if key in _CALLING:
                    names = _names(statement.attributes[key])
                    yield from (self._source.blocks[name] for name in names if name in self._source.blocks)

    def _computation(self, block: Block) -> Computation:
        built: dict[str, Instruction] = {}
        for statement in _operands_first(block):
            try:
                operands = _operands(statement, built)
                attrs = self._read_attributes(statement)
            except (ParseError, ShapeError) as error:
                raise type(error)(f"{statement.place}: {error}") from None
            instruction = Instruction(
                statement.op, statement.shape, operands, attrs, statement.name, statement.location
            )
            self._verifier.check_instruction(instruction)
            built[statement.name] = instruction
        computation = Computation(block.name, _parameters(built), built[block.root.name])
        _check_signature(block, computation)
        return computation

    def _read_attributes(self, statement: Statement) -> Attributes:
        """Models repeat their layers, so most attribute texts have been read before."""
        key = (statement.op, statement.shape if statement.op == "constant" else None, *statement.attributes.items())
        attrs = self._attributes.get(key)
        if attrs is None:
            texts = dict(statement.attributes)
            if statement.op == "conditional" and "branch_computations" not in texts and texts.keys() & _PRED_BRANCHES:
                if not texts.keys() >= {*_PRED_BRANCHES}:
                    raise ParseError(f"conditional needs both {' and '.join(_PRED_BRANCHES)}")
                texts["branch_computations"] = "{" + ",".join(map(texts.pop, _PRED_BRANCHES)) + "}"
            values = {name: self._read_attribute(statement, name, text) for name, text in texts.items()}
            attrs = self._attributes[key] = OPS[statement.op].make_attrs(**values)
        return attrs

    def _read_attribute(self, statement: Statement, name: str, text: str) -> Any:
        if name in _NOT_SUPPORTED:
            raise ParseError(f"the attribute {name!r} is not supported")
        kind = OPS[statement.op].attribute(name).syntax
        if kind is syntax.LITERAL:
            if not isinstance(statement.shape, Shape):
                raise ParseError("a constant tuple is not supported; make a tuple of constants")
            return read_literal(text, statement.shape)
        if kind is syntax.COMPUTATION:
            return self._callee(text.removeprefix("%"))
        if kind is syntax.COMPUTATIONS:
            return [self._callee(callee) for callee in _names(text)]
        try:
            return kind.normalize(kind.read(text))
        except (TypeError, ValueError):
            raise ParseError(f"{name} must be {kind.expected}, not {text[:80]!r}") from None

    def _callee(self, name: str) -> Computation:
        if name not in self._source.blocks:
            raise ParseError(f"unknown computation {name[:80]!r}{suggestion(name, self._source.blocks)}")
        if name not in self._computations:
            raise ParseError(f"the computation {name!r} calls itself, directly or through others")
        return self._computations[name]


def _names(text: str) -> list[str]:
    return [name.strip().removeprefix("%") for name in text.strip("{}").split(",")]


def _operands_first(block: Block) -> list[Statement]:
    def definitions(statement: Statement) -> list[Statement]:
        try:
            return [block.statements[name] for name in statement.operands]
        except KeyError as error:
            (name,) = error.args
            others = block.statements.keys() - {statement.name}
            raise ParseError(f"{statement.place}: unknown operand {name!r}{suggestion(name, others)}") from None

    return post_order(block.statements.values(), definitions)


def _operands(statement: Statement, built: dict[str, Instruction]) -> tuple[Instruction, ...]:
    try:
        operands = tuple([built[name] for name in statement.operands])
    except KeyError as error:
        raise ParseError(f"it depends on itself, in a cycle through {error.args[0]!r}") from None
    for index, shape in statement.operand_shapes.items():
        if operands[index].shape != shape:
            raise ShapeError(f"the operand {operands[index].name!r} is {operands[index].shape}, not {shape}")
    return operands


def _parameters(built: dict[str, Instruction]) -> tuple[Instruction, ...]:
    parameters = sorted((i for i in built.values() if i.op == "parameter"), key=lambda i: i.attrs.number)
    for expected, parameter in enumerate(parameters):
        number = parameter.attrs.number
        if number < expected:
            raise ParseError(f"{parameter.place}: parameter {number} is already {parameters[number].name!r}")
        if number > expected:
            raise ParseError(f"{parameter.place}: there is a parameter {number}, but no parameter {expected}")
    return tuple(parameters)


def _check_signature(block: Block, computation: Computation) -> None:
    takes, gives = TupleShape(tuple(p.shape for p in computation.parameters)), computation.root.shape
    if block.signature not in (None, (takes, gives)):
        raise ShapeError(f"{block.location}: the signature of {block.name!r} must be {takes} -> {gives}")

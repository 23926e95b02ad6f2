"""HLO's grammar: text in, statements out. Names are not yet resolved, nor shapes checked; the parser does both.

Both of XLA's forms are read: the short one, and the long one with `%` names, signatures and operand shapes.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from egxla.errors import ParseError, ShapeError
from egxla.hlo.module import Location
from egxla.hlo.ops import find_op
from egxla.hlo.scanner import NAME, Scanner
from egxla.hlo.shape import AnyShape, TupleShape

_MODULE = re.compile(r"\s*HloModule\s+%?([\w.-]+)")
_SOURCE_TABLE = re.compile(r"\s*(?:FileNames|FunctionNames|FileLocations|StackFrames)(?![\w.-]|\s*[({])")
_ROW_NUMBER = re.compile(r"\s*\d+")
_COMPUTATION = re.compile(rf"\s*(ENTRY\s+)?{NAME}(?=\s*[({{])")
_PARAMETER = re.compile(rf"\s*{NAME}\s*:")
_INSTRUCTION = re.compile(rf"\s*(ROOT\s+)?{NAME}\s*=")
_OPCODE = re.compile(r"\s*([\w-]+)\s*\(")
_OPERAND = re.compile(rf"\s*{NAME}")
_BARE_OPERANDS = re.compile(rf"\s*(?:{NAME}\s*(?:,\s*{NAME}\s*)*+)?\)")
_ATTRIBUTE = re.compile(r"\s*,\s*([\w-]+)\s*=")

_INLINE_ATTRIBUTE = {"parameter": "number", "constant": "literal"}
"""The ops that have an attribute between their parentheses."""

_ANNOTATIONS = frozenset(
    {
        "control-predecessors",
        "frontend_attributes",
        "is_composite",
        "metadata",
        "origin",
        "output_to_operand_aliasing",
        "parameter_replication",
        "sharding",
        "statistics",
    }
)
"""Attributes that have no bearing on values."""


@dataclass(slots=True, eq=False)
class Statement:
    """The text of one instruction. `operand_shapes` holds, by position, those that the text repeats."""

    name: str
    location: Location
    shape: AnyShape
    op: str
    operands: list[str] = field(default_factory=list)
    operand_shapes: dict[int, AnyShape] = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)

    @property
    def place(self) -> str:
        return f"{self.location}: instruction {self.name!r}"


@dataclass(slots=True, eq=False)
class Block:
    """The text of one computation. A `signature` holds the parameters' shapes and the result's."""

    name: str
    location: Location
    signature: tuple[TupleShape, AnyShape] | None
    statements: dict[str, Statement]
    root: Statement


@dataclass(slots=True)
class Source:
    """The text of a module."""

    name: str
    blocks: dict[str, Block]
    entry: Block


def read_source(text: str, file: str) -> Source:
    """Read a module. As in XLA, the last computation is the default entry, and the last instruction the root."""
    scanner = Scanner(text, file)
    header = scanner.match(_MODULE)
    _read_attributes(scanner)
    while scanner.match(_SOURCE_TABLE):
        while scanner.match(_ROW_NUMBER):
            scanner.value()
    blocks: dict[str, Block] = {}
    entry = None
    while not (blocks and scanner.at_end()):
        is_entry, name = scanner.require(_COMPUTATION, "a computation" if header or blocks else "HloModule").groups()
        if name in blocks:
            scanner.fail(f"the computation {name!r} is already defined on line {blocks[name].location.line}")
        if is_entry and entry:
            scanner.fail(f"{name!r} is a second ENTRY, after {entry.name!r}")
        blocks[name] = _read_block(scanner, name)
        if is_entry:
            entry = blocks[name]
    entry = entry or blocks[name]
    return Source(header[1] if header else entry.name, blocks, entry)


def _read_block(scanner: Scanner, name: str) -> Block:
    location = scanner.location()
    signature = _read_signature(scanner) if scanner.accept("(") else None
    scanner.expect("{")
    statements: dict[str, Statement] = {}
    root = None
    while start := scanner.match(_INSTRUCTION):
        statement = _read_statement(scanner, start[2])
        if (first := statements.setdefault(statement.name, statement)) is not statement:
            raise ParseError(f"{statement.place}: the name is already defined on line {first.location.line}")
        if start[1] and root:
            raise ParseError(f"{statement.place}: this is a second ROOT, after {root.name!r}")
        if start[1]:
            root = statement
    if not scanner.accept("}"):
        scanner.fail_expecting("an instruction or '}'")
    if not statements:
        scanner.fail(f"the computation {name!r} has no instructions")
    _read_attributes(scanner)
    return Block(name, location, signature, statements, root or statement)


def _read_signature(scanner: Scanner) -> tuple[TupleShape, AnyShape]:
    parameters: list[AnyShape] = []
    while scanner.continues_list(first=not parameters):
        scanner.require(_PARAMETER, "a parameter, as in 'x: f32[2]'")
        parameters.append(scanner.shape())
    scanner.expect("->")
    return TupleShape(tuple(parameters)), scanner.shape()


def _read_statement(scanner: Scanner, name: str) -> Statement:
    statement = Statement(name, scanner.location(), scanner.shape(), scanner.require(_OPCODE, "an op and '('")[1])
    try:
        find_op(statement.op)  # Now, since an op that we lack may have a syntax that we lack.
    except ShapeError as error:
        raise ParseError(f"{statement.place}: {error}") from None
    inline = _INLINE_ATTRIBUTE.get(statement.op)
    if inline:
        statement.attributes[inline] = scanner.up_to(")")
    elif bare := scanner.match(_BARE_OPERANDS):
        statement.operands = _OPERAND.findall(bare[0])
    else:
        _read_operands(scanner, statement)
    for key, value in _read_attributes(scanner):
        if key in statement.attributes:
            raise ParseError(f"{statement.place}: the attribute {key!r} is given twice")
        if key not in _ANNOTATIONS and (key != "backend_config" or statement.op == "fusion"):
            statement.attributes[key] = value
    return statement


def _read_operands(scanner: Scanner, statement: Statement) -> None:
    while scanner.continues_list(first=not statement.operands):
        if scanner.sees_shape():
            statement.operand_shapes[len(statement.operands)] = scanner.shape()
        statement.operands.append(scanner.require(_OPERAND, "an operand's name")[1])


def _read_attributes(scanner: Scanner) -> list[tuple[str, str]]:
    attributes = []
    while key := scanner.match(_ATTRIBUTE):
        attributes.append((key[1], scanner.value()))
    return attributes

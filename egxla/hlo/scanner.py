"""A cursor over HLO text, which reads its small parts: punctuation, names, shapes and attribute values."""

from __future__ import annotations

import re
from typing import NoReturn

from egxla.errors import ParseError, suggestion
from egxla.hlo.module import Location
from egxla.hlo.shape import AnyShape, DType, Shape, TupleShape

NAME = r"%?([A-Za-z_][\w.-]*+)"
"""The pattern of a name, whose one group leaves out the optional `%`."""

_STRING = r'"(?:[^"\\]|\\.)*+"'
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_STRING_OR_BRACKET = re.compile(rf"{_STRING}|[(){{}}]", re.DOTALL)
_FLAT_VALUE = re.compile(rf'\s*(\{{[^(){{}}"]*+\}}|[\w%.+>?-]+|{_STRING})', re.DOTALL)
_ARRAY_SHAPE = re.compile(r"\s*(\w+)\[([^\[\]\n]*)\](?:\{([\d, ]*)(?::([^{}\n]*))?\})?")
_SIZES = re.compile(r" *(?:[0-9]{1,19} *(?:, *[0-9]{1,19} *)*)?")
_OTHER_TYPE = re.compile(r"c64|c128|token|opaque|[su][124]|f[468]e\d\w+")
_SPACE = re.compile(r"\s*")
_WORD = re.compile(r"\S{1,40}")

_MAX_TUPLE_DEPTH = 64  # Code may recurse over a shape, though never over a graph.


class Scanner:
    """The text, without its comments, and a position in it. Every method skips the space before what it reads."""

    def __init__(self, text: str, file: str) -> None:
        self._text = _STRING_OR_COMMENT.sub(_blank_comment, text.removeprefix("\ufeff"))
        self._file = file
        self._position = 0
        self._line, self._counted = 1, 0
        self._shapes: dict[str, Shape] = {}

    def location(self) -> Location:
        """The line of what was read last."""
        self._line += self._text.count("\n", self._counted, self._position)
        self._counted = self._position
        return Location(self._file, self._line)

    def fail(self, cause: str) -> NoReturn:
        raise ParseError(f"{self.location()}: {cause}")

    def fail_expecting(self, what: str) -> NoReturn:
        if self.at_end():
            self.fail(f"expected {what}, but the text ends")
        found = _WORD.findall(self._text, self._position, self._position + 40)[0]
        self.fail(f"expected {what}, but found {found!r}")

    def at_end(self) -> bool:
        self.match(_SPACE)
        return self._position == len(self._text)

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Read `pattern`, if it comes next. It must itself allow for leading space."""
        found = pattern.match(self._text, self._position)
        if found:
            self._position = found.end()
        return found

    def require(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        return self.match(pattern) or self.fail_expecting(what)

    def sees(self, symbol: str) -> bool:
        self.match(_SPACE)
        return self._text.startswith(symbol, self._position)

    def accept(self, symbol: str) -> bool:
        """Read `symbol`, if it comes next."""
        found = self.sees(symbol)
        self._position += len(symbol) * found
        return found

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            self.fail_expecting(repr(symbol))

    def continues_list(self, first: bool) -> bool:
        """Read up to the next item of a list in parentheses, or past the list's end."""
        if self.accept(")"):
            return False
        if not first and not self.accept(","):
            self.fail_expecting("',' or ')'")
        return True

    def value(self) -> str:
        """The text of a word, a string or a group in braces."""
        if found := self.match(_FLAT_VALUE):
            return found[1]
        if not self.accept("{"):
            self.fail_expecting("a value")
        return "{" + self.up_to("}") + "}"

    def up_to(self, closer: str) -> str:
        """The text inside a bracket that was just opened. The closing bracket is read too."""
        closers = [closer]
        for found in _STRING_OR_BRACKET.finditer(self._text, self._position):
            token = found[0]
            if token in "({":
                closers.append(")" if token == "(" else "}")
            elif token in ")}" and token != closers.pop():
                break
            elif not closers:
                inside = self._text[self._position : found.start()]
                self._position = found.end()
                return inside
        self.fail(f"a bracket here lacks its closing {closer!r}")

    def sees_shape(self) -> bool:
        return self.sees("(") or _ARRAY_SHAPE.match(self._text, self._position) is not None

    def shape(self, depth: int = 0) -> AnyShape:
        if found := self.match(_ARRAY_SHAPE):
            text = found[0]
            if text not in self._shapes:
                self._shapes[text] = self._array_shape(*found.groups())
            return self._shapes[text]
        if not self.accept("("):
            self.fail_expecting("a shape")
        if depth == _MAX_TUPLE_DEPTH:
            self.fail(f"tuples nested more than {_MAX_TUPLE_DEPTH} deep are not supported")
        elements: list[AnyShape] = []
        while self.continues_list(first=not elements):
            elements.append(self.shape(depth + 1))
        return TupleShape(tuple(elements))

    def _array_shape(self, dtype: str, sizes: str, order: str | None, details: str | None) -> Shape:
        if _OTHER_TYPE.fullmatch(dtype):
            self.fail(f"the element type {dtype!r} is not supported")
        if dtype not in DType.__members__:
            self.fail(f"unknown element type {dtype!r}{suggestion(dtype, DType.__members__)}")
        if "<=" in sizes or "?" in sizes:
            self.fail(f"the dynamic dimensions of {dtype}[{sizes}] are not supported")
        if details and not re.fullmatch(r"S\(\d+\)", details):  # A memory space moves no element; tiles do.
            self.fail(f"the layout {{{order}:{details}}} is not supported")
        dims = self._sizes(sizes)
        row_major = tuple(reversed(range(len(dims))))
        layout = row_major if order is None else self._sizes(order)
        if sorted(layout) != sorted(row_major):
            self.fail(f"the layout {{{order}}} must list each dimension of {dtype}[{sizes}] once")
        return Shape(DType[dtype], dims, None if layout == row_major else layout)

    def _sizes(self, text: str) -> tuple[int, ...]:
        if not _SIZES.fullmatch(text):
            self.fail(f"expected a list of sizes, but found {text[:40]!r}")
        return tuple(map(int, text.replace(",", " ").split()))


def _blank_comment(found: re.Match[str]) -> str:
    """Keep a string, and of a comment its line breaks, so that lines keep their numbers."""
    return found[0] if found[0].startswith('"') else " " + "\n" * found[0].count("\n")

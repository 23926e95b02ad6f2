"""The S-expressions of an egglog file. They are read here, so that only what has been checked reaches egglog."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from egxla.errors import RuleError

Form = str | tuple["Form", ...]

_TOKEN = re.compile(r';[^\r\n]*|"[^"\r\n]*"|[()"]|[^\s();"]+|\r\n?|\n')
_DEEPEST = 64


class Command(NamedTuple):
    """A form at the top of a file."""

    line: int
    text: str
    form: tuple[Form, ...]


def commands(file: str, source: str) -> Iterator[Command]:
    open_lists: list[list[Form]] = []
    line = first_line = start = 1
    for match in _TOKEN.finditer(source):
        token = match.group()
        if token[0] in ";\r\n":
            line += token[0] != ";"
        elif token == "(":
            if not open_lists:
                first_line, start = line, match.start()
            if len(open_lists) == _DEEPEST:
                raise RuleError(f"{file}:{line}: this is nested too deeply")
            open_lists.append([])
        elif token == '"' or not open_lists:
            raise RuleError(f"{file}:{line}: unexpected {token!r}")
        elif token != ")":
            open_lists[-1].append(token)
        elif len(open_lists) > 1:
            closed = tuple(open_lists.pop())
            open_lists[-1].append(closed)
        else:
            yield Command(first_line, "\n".join(source[start : match.end()].splitlines()), tuple(open_lists.pop()))
    if open_lists:
        raise RuleError(f"{file}:{first_line}: this '(' is never closed")


def write(form: Form) -> str:
    return form if isinstance(form, str) else f"({' '.join(map(write, form))})"


def atoms(form: Form) -> Iterator[str]:
    if isinstance(form, str):
        yield form
    else:
        for part in form:
            yield from atoms(part)

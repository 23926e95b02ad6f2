"""What a command shows. Text is only ever styled: it is never read as markup, wrapped or cut."""

from __future__ import annotations

import enum
import sys
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from egxla.errors import Error


class Status(enum.IntEnum):
    """The exit statuses."""

    OK = 0
    FAILED_CHECK = 1
    BAD_INPUT = 2
    BUG = 70
    INTERRUPTED = 130


def write(text: str) -> None:
    """Put `text` on stdout exactly as it is, in the encoding of HLO files."""
    if sys.stdout is None:
        raise Error("cannot write to stdout: it is closed")
    try:
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
        sys.stdout.buffer.flush()
    except OSError as error:
        raise Error(f"cannot write to stdout: {error.strerror}") from None


def show(text: str = "", style: str = "", *, label: str = "", stderr: bool = False) -> None:
    """Print a line. If it has a `label`, then that takes the style."""
    console = Console(stderr=stderr)
    with console.capture() as styled:
        console.print(Text(label or text, style), end="", soft_wrap=True)
    line = f"{styled.get()}{text if label else ''}\n"
    if not stderr:
        write(line)
    elif sys.stderr:
        sys.stderr.write(line)


def complain(message: str) -> None:
    show(message, "bold red", label="egxla: ", stderr=True)


def show_table(header: Sequence[str], rows: Sequence[Sequence[str]], align: str, *, stderr: bool = False) -> None:
    """Print columns, each aligned by its `<` or `>` in `align`. A row stays one line, for `grep` and `awk`."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in header, *rows:
        cells = (f"{cell:{side}{width}}" for cell, side, width in zip(row, align, widths, strict=True))
        show("  ".join(cells).rstrip(), "bold" if row is header else "", stderr=stderr)


def show_facts(facts: dict[str, str], *, stderr: bool = False) -> None:
    """Print each fact after its name."""
    width = max(map(len, facts)) + 2
    for name, fact in facts.items():
        show(fact, "bold", label=name.ljust(width), stderr=stderr)


def duration(seconds: float) -> str:
    for unit, size in ("s", 1.0), ("ms", 1e-3):
        if seconds >= size:
            return f"{seconds / size:.2f} {unit}"
    return f"{seconds * 1e6:.2f} us"


def size(count: int) -> str:
    for unit, bits in ("GiB", 30), ("MiB", 20), ("KiB", 10):
        if count >> bits:
            return f"{count / 2**bits:.1f} {unit}"
    return f"{count} B"

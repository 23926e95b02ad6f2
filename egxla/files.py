"""Reading modules from files."""

from __future__ import annotations

import os
from pathlib import Path

from egxla.errors import ParseError
from egxla.hlo.module import Module
from egxla.hlo.parser import parse


def load(path: str | os.PathLike[str]) -> Module:
    """The module in a file of HLO text."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ParseError(f"{path}: cannot read this file: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise ParseError(f"{path}: not HLO text: byte {error.start} is not UTF-8") from None
    return parse(text, str(path))

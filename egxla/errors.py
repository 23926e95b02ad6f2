"""Every failure that input can cause is one of these, and its message names the place."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class Error(Exception):
    """The base of all egxla errors."""


class ParseError(Error):
    """A file or text is not well-formed HLO."""


class ShapeError(Error):
    """An instruction's operands, attributes and shape do not fit together."""


class RuleError(Error):
    """A rule file is malformed, or one of its rules misbehaved when it fired."""


class OptionError(Error):
    """An option of the compiler, or a file that an option names, is wrong."""


class UnsupportedError(Error):
    """The module is valid, but the back end cannot run some part of it."""


class ArgumentError(Error):
    """An executable was called with the wrong arrays."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return " (did you mean 'x'?)" for the known word nearest to `word`, or "" if none is near."""
    nearest = difflib.get_close_matches(word, list(known), n=1)
    return f" (did you mean {nearest[0]!r}?)" if nearest else ""

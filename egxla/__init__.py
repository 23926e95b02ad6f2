"""A tensor compiler for HLO whose optimizations are rule files on an e-graph.

The names here, with `egxla.target` for plug-ins, are the public interface. All else may change.
"""

import importlib
from typing import TYPE_CHECKING

from egxla.errors import ArgumentError, Error, OptionError, ParseError, RuleError, ShapeError, UnsupportedError

if TYPE_CHECKING:
    from egxla.compiler import compile, optimize
    from egxla.files import load
    from egxla.hlo.module import Module
    from egxla.hlo.parser import parse
    from egxla.runtime.executable import Executable, Stats
else:
    _HOMES = {
        "compile": "compiler",
        "optimize": "compiler",
        "load": "files",
        "Module": "hlo.module",
        "parse": "hlo.parser",
        "Executable": "runtime.executable",
        "Stats": "runtime.executable",
    }

    def __getattr__(name):
        """Import the compiler at its first use. That takes over a second, which `egxla --help` should not."""
        if name not in _HOMES:
            raise AttributeError(f"module 'egxla' has no attribute {name!r}")
        return getattr(importlib.import_module(f"egxla.{_HOMES[name]}"), name)

    def __dir__():
        return sorted({*globals(), *__all__})


__all__ = [
    "ArgumentError",
    "Error",
    "Executable",
    "Module",
    "OptionError",
    "ParseError",
    "RuleError",
    "ShapeError",
    "Stats",
    "UnsupportedError",
    "compile",
    "load",
    "optimize",
    "parse",
]

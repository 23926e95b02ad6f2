"""A tensor compiler for HLO whose optimizations are rule files on an e-graph.

The names here, with `egxla.target` for plug-ins, are the public interface. All else may change.
"""

from egxla.compiler import compile, optimize
from egxla.errors import ArgumentError, Error, OptionError, ParseError, RuleError, ShapeError, UnsupportedError
from egxla.files import load
from egxla.hlo.module import Module
from egxla.hlo.parser import parse
from egxla.runtime.executable import Executable, Stats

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

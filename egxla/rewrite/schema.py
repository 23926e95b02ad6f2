"""How HLO is spelled in egglog.

An op with n operands is a constructor `(Op-n head T ...)`. Its head, which holds the attributes and the result's
shape, is interned as an i64: Python objects would be slow, and f64 would confuse 0.0 with -0.0. `(fact class)` is
interned too: the class's shape, with its bounds or its constant value if known. A constant's fact is KNOWN or more,
and a splat's is SPLAT or more.

Users write `.egg` files against the constructors and `fact`, as docs/rules.md describes them.
"""

from __future__ import annotations

from typing import NamedTuple

from egxla.hlo.tensor import Tensor
from egxla.rewrite.egraph import Head, Numbering

_BOUNDED, KNOWN, SPLAT = 1 << 32, 2 << 32, 3 << 32

PRELUDE = """
(sort T)
(constructor Id (i64) T)
(function fact (T) i64 :merge (max old new))
"""


class Constructor(NamedTuple):
    op: str
    arity: int

    def __str__(self) -> str:
        return f"{self.op.title().replace('-', '')}-{self.arity}"

    def declaration(self) -> str:
        return f"(constructor {self} (i64{' T' * self.arity}) T)"


class Spelled(NamedTuple):
    """An e-node, as the variables of an egglog rule that hold its class, its head and its operands."""

    eclass: str
    head: str
    operands: tuple[str, ...]


class Interned:
    """The heads and facts of one e-graph."""

    def __init__(self) -> None:
        self.heads = Numbering[Head]()
        self._facts = Numbering[Tensor]()

    def fact(self, tensor: Tensor) -> int:
        """The number of what is known of a value. Of two facts of one class, the larger says no less."""
        rank = _BOUNDED if tensor.bounds else 0
        if tensor.literal:
            rank = KNOWN if tensor.literal.shape.dims else SPLAT
        return rank + self._facts(Tensor(tensor.shape, tensor.literal, bounds=tensor.bounds))

    def tensor(self, fact: int) -> Tensor:
        return self._facts.values[fact % _BOUNDED]

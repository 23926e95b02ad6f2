"""How HLO is spelled in egglog.

An op with n operands is a constructor `(Op-n head T ...)`. Its head, which holds the attributes and the result's
shape, is interned as an i64: Python objects would be slow, and f64 would confuse 0.0 with -0.0. `(fact class)` is
interned too: the class's shape, or, once the class is known to be constant, KNOWN plus the head of that constant.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Generic, NamedTuple, TypeVar

from egxla.hlo.shape import AnyShape
from egxla.hlo.tensor import Tensor
from egxla.rewrite.egraph import Head

KNOWN = 2**32

PRELUDE = """
(sort T)
(constructor Id (i64) T)
(function fact (T) i64 :merge (max old new))
(relation Why (T i64 i64 i64))
"""

Value = TypeVar("Value", bound=Hashable)


class Constructor(NamedTuple):
    op: str
    arity: int

    def __str__(self) -> str:
        return f"{self.op.title().replace('-', '')}-{self.arity}"

    def declaration(self) -> str:
        return f"(constructor {self} (i64{' T' * self.arity}) T)"


class Numbering(Generic[Value]):
    """Numbers values in the order in which they are first seen."""

    def __init__(self) -> None:
        self.values: list[Value] = []
        self._numbers: dict[Value, int] = {}

    def __call__(self, value: Value) -> int:
        number = self._numbers.setdefault(value, len(self.values))
        if number == len(self.values):
            self.values.append(value)
        return number


class Interned:
    """The heads and facts of one e-graph."""

    def __init__(self) -> None:
        self.heads = Numbering[Head]()
        self._shapes = Numbering[AnyShape]()

    def head_and_fact(self, head: Head) -> tuple[int, int]:
        """The number of a head, and the fact that it gives its class."""
        number = self.heads(head)
        return number, KNOWN + number if head.op == "constant" else self._shapes(head.shape)

    def tensor(self, fact: int) -> Tensor:
        if fact < KNOWN:
            return Tensor(self._shapes.values[fact])
        head = self.heads.values[fact - KNOWN]
        return Tensor(head.shape, head.attrs.literal)

"""Index arithmetic: linear forms over a kernel's axes, simplified with the help of their ranges.

Keeping indices linear is what lets a back end see that an access is contiguous, so division and remainder are
removed wherever the ranges allow it. Both round down, and what they divide is never negative.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .block import Value


class Axis(NamedTuple):
    """A loop variable that runs over range(extent)."""

    number: int
    extent: int

    @property
    def high(self) -> int:
        return self.extent - 1

    @property
    def axes(self) -> frozenset[Axis]:
        return frozenset((self,))

    def __repr__(self) -> str:
        return f"i{self.number}"


@dataclass(frozen=True, slots=True)
class Division:
    """The quotient, or the remainder, of `dividend` by `divisor`."""

    dividend: Index
    divisor: int
    remainder: bool

    @property
    def high(self) -> int:
        return self.divisor - 1 if self.remainder else self.dividend.high // self.divisor

    @property
    def axes(self) -> frozenset[Axis]:
        return self.dividend.axes

    def __repr__(self) -> str:
        return f"(({self.dividend}) {'%' if self.remainder else '//'} {self.divisor})"


@dataclass(frozen=True, slots=True)
class Dynamic:
    """An integer that the kernel computes, known to lie in 0..high."""

    value: Value
    high: int

    @property
    def axes(self) -> frozenset[Axis]:
        return self.value.axes


Term = Axis | Division | Dynamic
"""Every term lies in 0..high."""


class Index:
    """`constant` plus a multiple of each term. It lies in low..high, and varies along `axes`."""

    __slots__ = ("_hash", "axes", "constant", "high", "low", "terms")

    def __init__(self, terms: Mapping[Term, int], constant: int = 0) -> None:
        self.terms = {term: factor for term, factor in terms.items() if factor}
        self.constant = self.low = self.high = constant
        self.axes: frozenset[Axis] = frozenset()
        for term, factor in self.terms.items():
            self.axes |= term.axes
            if factor > 0:
                self.high += factor * term.high
            else:
                self.low += factor * term.high
        self._hash = hash((frozenset(self.terms.items()), constant))

    @staticmethod
    def of(term: Term | int) -> Index:
        if isinstance(term, int):
            return Index({}, term)
        return Index({term: 1}) if term.high else ZERO

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Index) and self.constant == other.constant and self.terms == other.terms

    def __repr__(self) -> str:
        return " + ".join([*(f"{factor}*{term}" for term, factor in self.terms.items()), str(self.constant)])

    def __add__(self, other: Index | int) -> Index:
        if isinstance(other, int):
            return Index(self.terms, self.constant + other) if other else self
        return combine((self, other), (1, 1))

    def __sub__(self, other: Index | int) -> Index:
        return self + other * -1

    def __mul__(self, scale: int) -> Index:
        return self if scale == 1 else combine((self,), (scale,))

    def __floordiv__(self, divisor: int) -> Index:
        return self._divide(divisor)[0]

    def __mod__(self, divisor: int) -> Index:
        return self._divide(divisor)[1]

    def _divide(self, divisor: int) -> tuple[Index, Index]:
        if divisor == 1:
            return self, ZERO
        whole, rest = self._separate(divisor)
        if rest.high < divisor:
            return whole, rest
        # (g*a + b) // (g*c) = a // c, if 0 <= b < g.
        for common in sorted({math.gcd(divisor, factor) for factor in rest.terms.values()} - {1}, reverse=True):
            coarse, fine = rest._separate(common)
            if fine.high < common:
                quotient, remainder = coarse._divide(divisor // common)
                return whole + quotient, remainder * common + fine
        quotient, remainder = (Index.of(Division(rest, divisor, kind)) for kind in (False, True))
        match rest.single_term():
            case Division(inner, by, remainder=False):
                quotient = inner // (by * divisor)
            case Division(inner, by, remainder=True) if by % divisor == 0:
                remainder = inner % divisor
        return whole + quotient, remainder

    def _separate(self, divisor: int) -> tuple[Index, Index]:
        """Write this as `whole * divisor + rest`, where the least value of `rest` is in range(divisor)."""
        rest = Index({term: factor for term, factor in self.terms.items() if factor % divisor}, self.constant)
        shift = rest.low // divisor
        whole = Index({term: factor // divisor for term, factor in self.terms.items() if not factor % divisor}, shift)
        return whole, rest - shift * divisor

    def single_term(self) -> Term | None:
        """The term that this index is, if it is nothing more."""
        if self.constant == 0 and list(self.terms.values()) == [1]:
            return next(iter(self.terms))
        return None

    def stride(self, axis: Axis) -> int | None:
        """How much one step along `axis` adds, or None if that varies."""
        if any(not isinstance(term, Axis) and axis in term.axes for term in self.terms):
            return None
        return self.terms.get(axis, 0)

    def parts(self) -> Iterator[Index]:
        """This index, and every one that is divided inside it."""
        yield self
        for term in self.terms:
            if isinstance(term, Division):
                yield from term.dividend.parts()

    def values(self) -> list[Value]:
        """The computed values that this index depends on."""
        return [term.value for part in self.parts() for term in part.terms if isinstance(term, Dynamic)]

    def substitute(self, axes: Mapping[Axis, Index], value: Callable[[Value], Value]) -> Index:
        """Replace some axes by indices, and each computed value by its image."""

        def image(term: Term) -> Index:
            match term:
                case Division(dividend, divisor, remainder):
                    return dividend.substitute(axes, value)._divide(divisor)[remainder]
                case Dynamic(computed, high):
                    return Index.of(Dynamic(value(computed), high))
            return axes[term] if term in axes else Index.of(term)

        return combine([image(term) for term in self.terms], list(self.terms.values())) + self.constant


ZERO = Index({})
Point = tuple[Index, ...]
"""An index for each dimension of an array."""


def combine(indices: Sequence[Index], scales: Sequence[int]) -> Index:
    """The sum of `indices`, each times its scale."""
    terms: dict[Term, int] = {}
    constant = 0
    for index, scale in zip(indices, scales, strict=True):
        constant += index.constant * scale
        for term, factor in index.terms.items():
            terms[term] = terms.get(term, 0) + factor * scale
    total = Index(terms, constant)
    for term, factor in total.terms.items():
        if isinstance(term, Division) and term.remainder:  # c * (x // c) + x % c = x
            quotient, weight = term.dividend // term.divisor, factor * term.divisor
            if all(total.terms.get(other) == weight * times for other, times in quotient.terms.items()):
                return combine((total, quotient, Index.of(term), term.dividend), (1, -weight, -factor, factor))
    return total


def row_major_strides(dims: Sequence[int]) -> list[int]:
    return [math.prod(dims[position + 1 :]) for position in range(len(dims))]


def ravel(point: Point, dims: Sequence[int]) -> Index:
    """The row-major position of `point`."""
    return combine(point, row_major_strides(dims))


def unravel(position: Index, dims: Sequence[int]) -> Point:
    """The point at a row-major position."""
    point: list[Index] = []
    for size in reversed(dims[1:]):
        position, last = position._divide(size)
        point.append(last)
    return (position, *reversed(point)) if dims else ()

"""Dots in Einstein's notation, in which regrouping them takes no arithmetic on dimension numbers.

An index is an integer. The result of a matched dot has the indices 0, 1, ..., so that an index there is a dimension.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from egxla.hlo.tensor import Tensor

from .dimensions import Dims, inverse


class Einsum(NamedTuple):
    """The index of each dimension of a dot's operands and result."""

    lhs: Dims
    rhs: Dims
    result: Dims

    @property
    def summed(self) -> Dims:
        return tuple(index for index in self.lhs if index not in self.result)

    @property
    def attrs(self) -> dict[str, Dims]:
        """The dot's dimension numbers."""
        batch = [index for index in self.result if index in self.lhs and index in self.rhs]
        return {
            "lhs_batch_dims": positions(batch, self.lhs),
            "lhs_contracting_dims": positions(self.summed, self.lhs),
            "rhs_batch_dims": positions(batch, self.rhs),
            "rhs_contracting_dims": positions(self.summed, self.rhs),
        }

    @property
    def order(self) -> Dims:
        """The transpose that sorts the result's indices."""
        return inverse(self.result)


def einsum(lhs: Dims, rhs: Dims, kept: Dims) -> Einsum:
    """The dot that sums over each index that is in both operands and is not `kept`."""
    batch = [index for index in dict.fromkeys(kept) if index in lhs and index in rhs]
    return Einsum(lhs, rhs, (*batch, *(i for i in lhs if i not in rhs), *(i for i in rhs if i not in lhs)))


def einsum_of(dot: Tensor, lhs: Tensor, result: Dims | None = None) -> Einsum:
    """A matched dot. One that feeds another is given the indices of its `result`, and sums over new ones."""
    assert dot.attrs is not None
    attrs, count = dot.attrs, len(dot.attrs.lhs_contracting_dims)
    summed = range(dot.rank, dot.rank + count) if result is None else range(-count, 0)
    result = tuple(range(dot.rank)) if result is None else result
    batch, first_of_rhs = len(attrs.lhs_batch_dims), lhs.rank - count

    def operand(bound_dims: Dims, free: Dims) -> Dims:
        bound, rest = dict(zip(bound_dims, (*result[:batch], *summed), strict=True)), iter(free)
        return tuple(bound[dim] if dim in bound else next(rest) for dim in range(len(bound) + len(free)))

    return Einsum(
        operand(attrs.lhs_batch_dims + attrs.lhs_contracting_dims, result[batch:first_of_rhs]),
        operand(attrs.rhs_batch_dims + attrs.rhs_contracting_dims, result[first_of_rhs:]),
        result,
    )


def positions(items: Sequence[int], among: Sequence[int]) -> Dims:
    """Where each of `items` stands `among` others. One that is not there is left out."""
    return tuple(among.index(item) for item in items if item in among)


def without(items: Sequence[int], dropped: Sequence[int]) -> Dims:
    return tuple(item for item in items if item not in dropped)

"""Helpers for the dimension numbers of dots and convolutions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from egxla.hlo.attributes import DimLabels, WindowDim
from egxla.hlo.tensor import Tensor

from .dimensions import Dims, compose


def operands_exchanged(dot: Tensor, lhs: Tensor) -> Dims:
    """The transpose that takes a dot's result to that of the same dot with its operands exchanged."""
    assert dot.attrs is not None
    batch, first_of_rhs = len(dot.attrs.lhs_batch_dims), lhs.rank - len(dot.attrs.lhs_contracting_dims)
    return (*range(batch), *range(first_of_rhs, dot.rank), *range(batch, first_of_rhs))


def relabel(labels: DimLabels, part: str, moved_to: Sequence[int]) -> DimLabels:
    """The labels once each dimension d of the "input", "kernel" or "output" has moved to `moved_to[d]`."""
    moved: list[Any] = list(labels)
    first = 3 * ("input", "kernel", "output").index(part)  # Each has two single dimensions, then its spatial ones.
    one, other, spatial = moved[first : first + 3]
    moved[first : first + 3] = moved_to[one], moved_to[other], compose(moved_to, spatial)
    return DimLabels(*moved)


def reverse_window(window: Sequence[WindowDim], labels: DimLabels, dims: Sequence[int]) -> tuple[WindowDim, ...]:
    """The window that reads the kernel's `dims` from the other end."""
    pairs = zip(window, labels.kernel_spatial, strict=True)
    return tuple(w._replace(rhs_reversal=w.rhs_reversal != (dim in dims)) for w, dim in pairs)

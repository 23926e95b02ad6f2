"""Helpers for the dimension numbers of dots and convolutions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from egxla.hlo.attributes import DimLabels, WindowDim
from egxla.hlo.shape import DType
from egxla.hlo.tensor import Tensor

from .dimensions import Dims, compose, inverse
from .einsums import Einsum, einsum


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


def highest_precision(*products: Tensor) -> tuple[str, str]:
    """An `operand_precision` that gives no operand of any of the products less than it had."""
    asked = [word for product in products if product.attrs for word in product.attrs.operand_precision]
    word = max(asked, key=("default", "high", "highest").index, default="default")
    return word, word


def sums_in_own_type(x: Tensor) -> bool:
    """Whether a product of this type is only its multiplies and adds. One of narrow floats keeps its sum in f32."""
    return x.dtype.is_integer or (x.dtype.is_float and x.dtype.bytes >= 4)


def input_window(window: Sequence[WindowDim], labels: DimLabels) -> tuple[WindowDim, ...]:
    """A convolution's window with an entry for each dimension of its input, as a reduce-window's has."""
    spatial = dict(zip(labels.input_spatial, window, strict=True))
    return tuple(spatial.get(dim, WindowDim(1)) for dim in range(len(window) + 2))


def pointwise_einsum(labels: DimLabels) -> Einsum:
    """A 1x1 convolution as the dot of its input with its kernel's two dimensions of features."""
    summed = -1
    inputs = (labels.input_batch, labels.input_feature, *labels.input_spatial)
    indices = (labels.output_batch, summed, *labels.output_spatial)
    kernel = compose((summed, labels.output_feature), inverse((labels.kernel_input, labels.kernel_output)))
    return einsum(compose(indices, inverse(inputs)), kernel, kept=())


def dilated_window(window: Sequence[WindowDim], sizes: Sequence[int], gaps: Sequence[int]) -> tuple[WindowDim, ...]:
    """The window for a kernel of `sizes` that skips the `gaps` between its elements."""
    return tuple(
        w._replace(size=size, rhs_dilate=w.rhs_dilate * (gap + 1))
        for w, size, gap in zip(window, sizes, gaps, strict=True)
    )


def exchanged_window(window: Sequence[WindowDim], image: Sequence[int]) -> tuple[WindowDim, ...]:
    """The window that slides a reversed `image` over the reversed kernel, and so pairs the same elements."""

    def exchanged(w: WindowDim, size: int) -> WindowDim:
        longer_by = (size - 1) * w.lhs_dilate - (w.size - 1) * w.rhs_dilate
        return WindowDim(size, w.stride, w.low + longer_by, w.high + longer_by, w.rhs_dilate, w.lhs_dilate, True)

    return tuple(map(exchanged, window, image))


def exchanged_labels(n: DimLabels) -> DimLabels:
    """The labels once the kernel's output features are the batch, and the input's batch is the output features."""
    return DimLabels(
        *(n.kernel_output, n.kernel_input, n.kernel_spatial),
        *(n.input_feature, n.input_batch, n.input_spatial),
        *(n.output_feature, n.output_batch, n.output_spatial),
    )


def can_rescale(total: Tensor, operand: Tensor) -> bool:
    """Whether a scale may cross a sum. In f16 it may not: there it often stands where it does to avert an overflow."""
    return total.dtype == operand.dtype != DType.f16

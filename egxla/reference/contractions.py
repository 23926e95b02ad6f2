"""Dot and convolution. Operands are converted to the result's accumulator, and the sum is rounded once."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from egxla.hlo.attributes import Attributes, DimLabels, WindowDim
from egxla.hlo.shape import Array, Shape
from egxla.reference.conversion import accumulator, convert
from egxla.reference.movement import place, windows


def dot(lhs: Array, rhs: Array, attrs: Attributes, shape: Shape) -> Array:
    lhs, rhs = (convert(x, accumulator(shape.dtype)) for x in (lhs, rhs))
    rows = _matrices(lhs, attrs.lhs_batch_dims, attrs.lhs_contracting_dims)
    columns = _matrices(rhs, attrs.rhs_batch_dims, attrs.rhs_contracting_dims)
    return convert(rows @ columns.mT, shape.dtype).reshape(shape.dims)


def _matrices(x: Array, batch: Sequence[int], contracting: Sequence[int]) -> Array:
    """`x` as [batch, free, contracting]."""
    free = [d for d in range(x.ndim) if d not in batch and d not in contracting]
    sizes = [math.prod(x.shape[d] for d in group) for group in (batch, free, contracting)]
    return np.ascontiguousarray(x.transpose(*batch, *free, *contracting)).reshape(sizes)


def convolution(lhs: Array, rhs: Array, attrs: Attributes, shape: Shape) -> Array:
    """A sum, over the positions within the window, of one matrix product for each group."""
    labels: DimLabels = attrs.dim_labels
    window: Sequence[WindowDim] = attrs.window
    lhs, rhs = (convert(x, accumulator(shape.dtype)) for x in (lhs, rhs))
    output_order = (labels.output_batch, *labels.output_spatial, labels.output_feature)
    batch, *spatial, features = (shape.dims[d] for d in output_order)
    batch_groups, feature_groups = attrs.batch_group_count, attrs.feature_group_count
    groups, pixels, depth = batch_groups * feature_groups, batch * math.prod(spatial), rhs.shape[labels.kernel_input]

    image = lhs.transpose(labels.input_batch, *labels.input_spatial, labels.input_feature)
    patches = windows(image, np.zeros((), image.dtype), [WindowDim(1), *window, WindowDim(1)])
    kernel = rhs.transpose(*labels.kernel_spatial, labels.kernel_input, labels.kernel_output)
    kernel = np.flip(kernel, tuple(d for d, dim in enumerate(window) if dim.rhs_reversal))

    total = np.zeros((groups, pixels, features // groups), image.dtype)
    for position in np.ndindex(*(dim.size for dim in window)):
        patch = patches[(0, *position, 0)].reshape(batch_groups, pixels, feature_groups, depth)
        weights = kernel[position].reshape(depth, groups, features // groups)
        total += patch.swapaxes(1, 2).reshape(groups, pixels, depth) @ np.ascontiguousarray(weights.swapaxes(0, 1))
    output = total.swapaxes(0, 1).reshape(batch, *spatial, features)
    return place(convert(output, shape.dtype), output_order, shape.rank)

"""Shape rules of the ops that combine many elements into each result: reductions, windows and products."""

from __future__ import annotations

from collections.abc import Sequence

from egxla.errors import ShapeError
from egxla.hlo.attributes import DimLabels, WindowDim
from egxla.hlo.inference.checks import (
    Dims,
    braces,
    check_combiner,
    check_dimensions,
    check_one_per_dimension,
    check_same_dims,
    check_same_dtype,
    check_shape,
    check_signature,
    omit,
    one_or_tuple,
    pick,
)
from egxla.hlo.module import Computation
from egxla.hlo.shape import AnyShape, DType, Shape, leaves

Window = tuple[WindowDim, ...]


def reduce(*operands: Shape, dimensions: Dims, to_apply: Computation) -> AnyShape:
    arrays = _reduced_arrays(operands, to_apply)
    check_dimensions("dimensions", dimensions, arrays[0].rank)
    return one_or_tuple([Shape(x.dtype, omit(x.dims, dimensions)) for x in arrays])


def reduce_window(*operands: Shape, window: Window, to_apply: Computation) -> AnyShape:
    arrays = _reduced_arrays(operands, to_apply)
    check_one_per_dimension("the window", window, arrays[0])
    return one_or_tuple([Shape(x.dtype, _positions(x.dims, window)) for x in arrays])


def scan(
    *operands: Shape, dimensions: Dims, num_carries: int, is_reverse: bool, is_associative: bool, to_apply: Computation
) -> AnyShape:
    """`to_apply` takes a slice of each input and the carries, and gives a slice of each output and the carries."""
    if not 0 < num_carries < len(operands) or len(dimensions) != 1:
        raise ShapeError("needs at least one input, at least one carry, and exactly one dimension")
    inputs, carries, (dim,) = operands[:-num_carries], operands[-num_carries:], dimensions
    for x in inputs:
        check_dimensions("dimensions", dimensions, x.rank)
        if x.dims[dim] != inputs[0].dims[dim]:
            raise ShapeError(f"the inputs {inputs[0]} and {x} differ in the length of dimension {dim}")
    slices = list(leaves(to_apply.root.shape))[:-num_carries]
    arguments = [*(Shape(x.dtype, omit(x.dims, dimensions)) for x in inputs), *carries]
    check_signature("to_apply", to_apply, arguments, one_or_tuple([*slices, *carries]))
    if any(part.rank < dim for part in slices):
        raise ShapeError(f"an output of to_apply has too few dimensions to be stacked along dimension {dim}")
    outputs = [Shape(part.dtype, (*part.dims[:dim], inputs[0].dims[dim], *part.dims[dim:])) for part in slices]
    return one_or_tuple([*outputs, *carries])


def select_and_scatter(
    x: Shape, source: Shape, init: Shape, *, window: Window, select: Computation, scatter: Computation
) -> Shape:
    check_one_per_dimension("the window", window, x)
    if any(dim.lhs_dilate > 1 or dim.rhs_dilate > 1 for dim in window):
        raise ShapeError("its window cannot be dilated")
    check_shape("the source, with an element for each window,", source, Shape(x.dtype, _positions(x.dims, window)))
    check_shape("the init value", init, Shape(x.dtype))
    check_signature("select", select, [init, init], Shape(DType.pred))
    check_combiner("scatter", scatter, [x.dtype])
    return Shape(x.dtype, x.dims)


def dot(
    lhs: Shape,
    rhs: Shape,
    *,
    lhs_batch_dims: Dims,
    lhs_contracting_dims: Dims,
    rhs_batch_dims: Dims,
    rhs_contracting_dims: Dims,
    operand_precision: tuple[str, ...],
    dtype: DType,
) -> Shape:
    check_same_dtype(lhs, rhs)
    lhs_bound, rhs_bound = lhs_batch_dims + lhs_contracting_dims, rhs_batch_dims + rhs_contracting_dims
    check_dimensions("lhs_batch_dims and lhs_contracting_dims", lhs_bound, lhs.rank)
    check_dimensions("rhs_batch_dims and rhs_contracting_dims", rhs_bound, rhs.rank)
    for role, left, right in (
        ("batch", lhs_batch_dims, rhs_batch_dims),
        ("contracting", lhs_contracting_dims, rhs_contracting_dims),
    ):
        if pick(lhs, left) != pick(rhs, right):
            raise ShapeError(f"{role} dimensions {braces(left)} of {lhs} and {braces(right)} of {rhs} differ in size")
    return Shape(dtype, pick(lhs, lhs_batch_dims) + omit(lhs.dims, lhs_bound) + omit(rhs.dims, rhs_bound))


def convolution(
    x: Shape,
    kernel: Shape,
    *,
    window: Window,
    dim_labels: DimLabels,
    feature_group_count: int,
    batch_group_count: int,
    operand_precision: tuple[str, ...],
    dtype: DType,
) -> Shape:
    check_same_dtype(x, kernel)
    input_order = (dim_labels.input_batch, dim_labels.input_feature, *dim_labels.input_spatial)
    kernel_order = (dim_labels.kernel_input, dim_labels.kernel_output, *dim_labels.kernel_spatial)
    output_order = (dim_labels.output_batch, dim_labels.output_feature, *dim_labels.output_spatial)
    for order, shape in ((input_order, x), (kernel_order, kernel), (kernel_order, x), (output_order, x)):
        check_one_per_dimension("each part of dim_labels", order, shape)
        check_dimensions("each part of dim_labels", order, shape.rank)
    batch, features, *spatial = pick(x, input_order)
    inputs, outputs, *kernel_spatial = pick(kernel, kernel_order)
    if [dim.size for dim in window] != kernel_spatial:
        raise ShapeError(f"the window's size must be the kernel's spatial size {braces(kernel_spatial)}")

    if min(feature_group_count, batch_group_count) != 1:
        raise ShapeError("one of feature_group_count and batch_group_count must be 1, and the other positive")
    if features != inputs * feature_group_count:
        raise ShapeError(f"{x} has {features} features, but the kernel takes {feature_group_count} x {inputs}")
    if outputs % (groups := feature_group_count * batch_group_count):
        raise ShapeError(f"the kernel's {outputs} output features do not divide into {groups} groups")
    if batch % batch_group_count:
        raise ShapeError(f"a batch of {batch} does not divide into {batch_group_count} groups")

    sizes = (batch // batch_group_count, outputs, *_positions(spatial, window))
    return Shape(dtype, tuple(size for _, size in sorted(zip(output_order, sizes, strict=True))))


def _reduced_arrays(operands: Sequence[Shape], to_apply: Computation) -> Sequence[Shape]:
    count, odd = divmod(len(operands), 2)
    if odd:
        raise ShapeError(f"the operands must be n arrays and their n init values, but there are {len(operands)}")
    arrays = operands[:count]
    check_same_dims(*arrays)
    for x, init in zip(arrays, operands[count:], strict=True):
        check_shape(f"the init value of {x}", init, Shape(x.dtype))
    check_combiner("to_apply", to_apply, [x.dtype for x in arrays])
    return arrays


def _positions(sizes: Sequence[int], window: Window) -> Dims:
    """How many places the window takes along each dimension."""
    counts = []
    for size, dim in zip(sizes, window, strict=True):
        if min(dim.size, dim.stride, dim.lhs_dilate, dim.rhs_dilate) < 1:
            raise ShapeError("a window's sizes, strides and dilations must be positive")
        padded = dim.low + max((size - 1) * dim.lhs_dilate + 1, 0) + dim.high
        span = (dim.size - 1) * dim.rhs_dilate + 1
        counts.append(max((padded - span) // dim.stride + 1, 0))
    return tuple(counts)

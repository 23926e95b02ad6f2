"""Shape rules of the ops that read or write at indices known only at run time."""

from __future__ import annotations

from collections.abc import Sequence

from egxla.errors import ShapeError
from egxla.hlo.inference.checks import (
    Dims,
    braces,
    check_combiner,
    check_dimensions,
    check_one_per_dimension,
    check_same_dims,
    check_same_dtype,
    omit,
    one_or_tuple,
    pick,
)
from egxla.hlo.module import Computation
from egxla.hlo.shape import AnyShape, Shape


def dynamic_slice(x: Shape, *starts: Shape, dynamic_slice_sizes: Dims) -> Shape:
    _check_starts(x, starts)
    _check_fits("dynamic_slice_sizes", dynamic_slice_sizes, x)
    return Shape(x.dtype, dynamic_slice_sizes)


def dynamic_update_slice(x: Shape, update: Shape, *starts: Shape) -> Shape:
    _check_starts(x, starts)
    check_same_dtype(x, update)
    _check_fits("the update's size", update.dims, x)
    return Shape(x.dtype, x.dims)


def gather(
    x: Shape,
    indices: Shape,
    *,
    offset_dims: Dims,
    collapsed_slice_dims: Dims,
    start_index_map: Dims,
    operand_batching_dims: Dims,
    start_indices_batching_dims: Dims,
    index_vector_dim: int,
    slice_sizes: Dims,
    **_hints: bool,
) -> Shape:
    dropped = collapsed_slice_dims + operand_batching_dims
    check_dimensions("collapsed_slice_dims", collapsed_slice_dims, x.rank, ascending=True)
    check_dimensions("collapsed_slice_dims and operand_batching_dims", dropped, x.rank)
    check_dimensions("start_index_map and operand_batching_dims", start_index_map + operand_batching_dims, x.rank)
    batch = _index_batch(indices, index_vector_dim, start_index_map)
    _check_batching(x, operand_batching_dims, indices, start_indices_batching_dims, index_vector_dim)
    _check_fits("slice_sizes", slice_sizes, x)
    if any(slice_sizes[dim] > 1 for dim in dropped):
        raise ShapeError(f"slice_sizes {braces(slice_sizes)} must be 1 in the dropped dimensions {braces(dropped)}")
    result = Shape(x.dtype, _interleave("offset_dims", offset_dims, omit(slice_sizes, dropped), batch))
    if result.size and 0 in slice_sizes:
        raise ShapeError(f"the empty slices {braces(slice_sizes)} cannot fill {result}")
    return result


def scatter(
    *operands: Shape,
    update_window_dims: Dims,
    inserted_window_dims: Dims,
    scatter_dims_to_operand_dims: Dims,
    input_batching_dims: Dims,
    scatter_indices_batching_dims: Dims,
    index_vector_dim: int,
    to_apply: Computation,
    **_hints: bool,
) -> AnyShape:
    count, odd = divmod(len(operands), 2)
    if not odd:
        raise ShapeError(f"the operands must be n arrays, the indices and n updates, but there are {len(operands)}")
    arrays, indices, updates = operands[:count], operands[count], operands[count + 1 :]
    check_same_dims(*arrays)
    check_same_dims(*updates)
    for pair in zip(arrays, updates, strict=True):
        check_same_dtype(*pair)
    check_combiner("to_apply", to_apply, [array.dtype for array in arrays])

    x, update = arrays[0], updates[0]
    dropped, indexed = inserted_window_dims + input_batching_dims, scatter_dims_to_operand_dims + input_batching_dims
    check_dimensions("inserted_window_dims", inserted_window_dims, x.rank, ascending=True)
    check_dimensions("inserted_window_dims and input_batching_dims", dropped, x.rank)
    check_dimensions("scatter_dims_to_operand_dims and input_batching_dims", indexed, x.rank)
    check_dimensions("update_window_dims", update_window_dims, update.rank, ascending=True)
    batch = _index_batch(indices, index_vector_dim, scatter_dims_to_operand_dims)
    _check_batching(x, input_batching_dims, indices, scatter_indices_batching_dims, index_vector_dim)
    _check_fits("the update window", pick(update, update_window_dims), Shape(x.dtype, omit(x.dims, dropped)))
    if omit(update.dims, update_window_dims) != batch:
        raise ShapeError(f"outside its window, the update {update} must have the indices' sizes {braces(batch)}")
    return one_or_tuple([Shape(array.dtype, array.dims) for array in arrays])


def _check_starts(x: Shape, starts: Sequence[Shape]) -> None:
    if len(starts) != x.rank:
        raise ShapeError(f"there must be one start index for each dimension of {x}, but there are {len(starts)}")
    for start in starts:
        if start.dims or not start.dtype.is_integer:
            raise ShapeError(f"a start index must be an integer scalar, not {start}")
        check_same_dtype(starts[0], start)


def _check_fits(what: str, sizes: Dims, x: Shape) -> None:
    check_one_per_dimension(what, sizes, x)
    if not all(0 <= size <= bound for size, bound in zip(sizes, x.dims, strict=True)):
        raise ShapeError(f"{what} {braces(sizes)} must fit within {x}")


def _index_batch(indices: Shape, index_vector_dim: int, index_map: Dims) -> Dims:
    """The sizes of `indices` without the index vectors, which have one component for each entry of `index_map`."""
    if not indices.dtype.is_integer:
        raise ShapeError(f"the indices must be integers, not {indices}")
    if not 0 <= index_vector_dim <= indices.rank:
        raise ShapeError(f"index_vector_dim must be from 0 to {indices.rank}, not {index_vector_dim}")
    components = (*indices.dims, 1)[index_vector_dim]
    if components != len(index_map):
        raise ShapeError(f"the index vectors of {indices} have length {components}, but map to {braces(index_map)}")
    return omit(indices.dims, [index_vector_dim])


def _check_batching(x: Shape, x_dims: Dims, indices: Shape, indices_dims: Dims, index_vector_dim: int) -> None:
    check_dimensions("the indices' batching dimensions", indices_dims, indices.rank)
    if index_vector_dim in indices_dims:
        raise ShapeError(f"index_vector_dim {index_vector_dim} cannot also be a batching dimension")
    if pick(x, x_dims) != pick(indices, indices_dims):
        raise ShapeError(f"batching dimensions {braces(x_dims)} of {x} and {braces(indices_dims)} of {indices} differ")


def _interleave(what: str, window_dims: Dims, window: Dims, batch: Dims) -> Dims:
    """Put the sizes `window` at `window_dims`, and the sizes `batch` in the other places."""
    if len(window_dims) != len(window):
        raise ShapeError(f"{what} {braces(window_dims)} must have one entry for each of the sizes {braces(window)}")
    check_dimensions(what, window_dims, len(window) + len(batch), ascending=True)
    sizes = list(batch)
    for dim, size in zip(window_dims, window, strict=True):
        sizes.insert(dim, size)
    return tuple(sizes)

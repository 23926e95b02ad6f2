"""Reads and writes at computed indices, some of which are out of range."""

from typing import NamedTuple

from egxla.hlo.module import Instruction
from egxla.hlo.shape import DType, Shape

from .movement import has_dimensions
from .reductions import reducer, reducer_op

INDEX_TYPES = [DType.s32] * 6 + [DType.s64, DType.u32, DType.s16, DType.u8]


def window_sizes(draft, dims):
    return [size if draft.chance(2) else draft.rng.randint(min(1, size), size) for size in dims]


def starts(draft, dims):
    dtype = draft.rng.choice(INDEX_TYPES)
    return [draft.fresh(Shape(dtype), between=(-1, size)) for size in dims]


def dynamic_slice(draft, x=None):
    x = x or draft.pick(has_dimensions)
    sizes = window_sizes(draft, x.array.dims)
    return draft.emit("dynamic-slice", x, *starts(draft, x.array.dims), dynamic_slice_sizes=sizes)


def dynamic_update_slice(draft, x=None):
    """The update may be read from the very array that it overwrites."""
    x = x or draft.pick(has_dimensions)
    shape = Shape(x.array.dtype, tuple(window_sizes(draft, x.array.dims)))
    update = dynamic_slice(draft, x) if draft.chance(3) else draft.like(shape)
    return draft.emit("dynamic-update-slice", x, update, *starts(draft, x.array.dims))


class Windows(NamedTuple):
    """What gather and scatter both say, in gather's words. `dims` is the shape of all the windows together."""

    indices: Instruction
    index_vector_dim: int
    start_index_map: list
    collapsed_slice_dims: list
    operand_batching_dims: list
    start_indices_batching_dims: list
    offset_dims: list
    slice_sizes: list
    dims: tuple


def windows(draft, dims):
    first, *rest = draft.shuffled(range(len(dims)))
    batching = sorted(d for d in rest if draft.chance(4))
    indexed = [first, *(d for d in rest if d not in batching and draft.chance(3))]
    collapsed = sorted(d for d in indexed if not draft.chance(3))
    sizes = [1 if d in batching + collapsed else size for d, size in enumerate(window_sizes(draft, dims))]

    free = [(None, draft.size()) for _ in range(draft.rng.choice((0, 1, 1, 1, 2)))]
    batch = draft.shuffled(free + [(d, dims[d]) for d in batching])
    index_dims = [size for _, size in batch]
    vector_dim = len(batch) if draft.chance(2) else draft.rng.randint(0, len(batch))
    if len(indexed) > 1 or vector_dim < len(batch) or draft.chance(2):
        index_dims.insert(vector_dim, len(indexed))
    positions = {d: i + (i >= vector_dim) for i, (d, _) in enumerate(batch)}
    between = (-1, dims[first]) if draft.chance(2) else (0, min(dims[d] - sizes[d] for d in indexed))
    indices = draft.fresh(Shape(draft.rng.choice(INDEX_TYPES), tuple(index_dims)), between)

    window = [size for d, size in enumerate(sizes) if d not in batching + collapsed]
    offset_dims = sorted(draft.rng.sample(range(len(batch) + len(window)), len(window)))
    together = [size for _, size in batch]
    for d, size in zip(offset_dims, window, strict=True):
        together.insert(d, size)
    paired = [positions[d] for d in batching]
    return Windows(indices, vector_dim, indexed, collapsed, batching, paired, offset_dims, sizes, tuple(together))


def indexable(shape):
    return 0 < shape.rank < 4 and shape.size > 0


def gather(draft):
    x = draft.pick(indexable)
    attrs = windows(draft, x.array.dims)._asdict()
    indices, _ = attrs.pop("indices"), attrs.pop("dims")
    return draft.emit("gather", x, indices, **attrs)


def scatter(draft):
    inputs = [draft.pick(indexable)]
    if draft.chance(5):
        inputs.append(draft.like(inputs[0].array))
    dtype, chosen = inputs[0].array.dtype, windows(draft, inputs[0].array.dims)
    # Which of two overwrites comes last must not depend on whether one goes by elements or by windows.
    is_ordered = all(chosen.slice_sizes[d] == 1 for d in chosen.start_index_map) or all(
        d >= len(chosen.dims) - len(chosen.offset_dims) for d in chosen.offset_dims
    )
    ops = [None if is_ordered and draft.chance(3) else reducer_op(draft, dtype) for _ in inputs]
    result = draft.emit(
        "scatter",
        *inputs,
        chosen.indices,
        *(draft.like(Shape(dtype, chosen.dims)) for _ in inputs),
        update_window_dims=chosen.offset_dims,
        inserted_window_dims=chosen.collapsed_slice_dims,
        scatter_dims_to_operand_dims=chosen.start_index_map,
        input_batching_dims=chosen.operand_batching_dims,
        scatter_indices_batching_dims=chosen.start_indices_batching_dims,
        index_vector_dim=chosen.index_vector_dim,
        to_apply=reducer(dtype, *ops),
    )
    return draft.elements(result) if len(inputs) > 1 else result


WEIGHTS = {dynamic_slice: 2, dynamic_update_slice: 3, gather: 3, scatter: 3}

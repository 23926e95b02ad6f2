"""Recipes for the ops that read or write at computed indices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from egxla.check.choices import Choices
from egxla.check.draft import Recipe, Site
from egxla.check.recipes.movement import Dims, like_operand, resized
from egxla.check.recipes.reduction import array_count
from egxla.check.reducers import reducer, reducer_names
from egxla.hlo.inference.checks import omit
from egxla.hlo.shape import DType, Shape


def _index_type(choices: Choices) -> DType:
    return choices.pick("index type", (DType.s32, DType.s32, DType.s64, DType.s8, DType.u8, DType.u32, DType.u64))


def _room(choices: Choices, dim: int) -> int:
    return choices.integer("room", (0, 1, 1, 2, 3), dim)


def _starts(site: Site, first: int, rank: int) -> None:
    dtype = _index_type(site.choices)
    for n in site.stiffest_first(range(first, first + rank)):
        dtype = site.operand(n, dtype).dtype


def _rank(site: Site, first: int, wish: Shape) -> Dims:
    """The wished dimensions, in the rank that the number of start indices allows."""
    dims = like_operand(site, wish)
    return resized(dims, site.arity(first + len(dims)) - first, site.choices)


def _dynamic_slice(site: Site, wish: Shape) -> None:
    sizes = site.attribute("dynamic_slice_sizes", _rank(site, 1, wish))
    x = site.operand(0, wish.dtype, (size + _room(site.choices, dim) for dim, size in enumerate(sizes)))
    site.attribute("dynamic_slice_sizes", tuple(map(min, sizes, x.dims)))
    _starts(site, 1, x.rank)


def _part(choices: Choices, dims: Sequence[int]) -> Dims:
    return tuple(max(size - _room(choices, dim), min(size, 1)) for dim, size in enumerate(dims))


def _dynamic_update_slice(site: Site, wish: Shape) -> None:
    x = site.operand(0, wish.dtype, _rank(site, 2, wish))
    site.operand(1, x.dtype, _part(site.choices, x.dims), firm=True)
    _starts(site, 2, x.rank)


class _Indexing(NamedTuple):
    """What gather and scatter have in common, in the order of their attributes."""

    collapsed: Dims
    index_map: Dims
    operand_batching: Dims
    indices_batching: Dims
    index_vector_dim: int


def _indices(site: Site, n: int, names: Sequence[str], x: Shape, dropped: Dims, batch: Dims) -> Dims:
    """Make the indices, for windows that lack the `dropped` dimensions of `x`. Returns their sizes as a batch."""
    choices, batching = site.choices, dict[int, int]()
    for dim in dropped:
        free = [at for at, size in enumerate(batch) if size == x.dims[dim] and at not in batching.values()]
        if free and choices.flag("batching", dim, one_in=4):
            batching[dim] = choices.pick("batching with", free, dim)
    others = [dim for dim in range(x.rank) if dim not in batching]
    indexed = [dim for dim in others if (dim in dropped) != choices.flag("indexed", dim, one_in=3)]
    index_map = choices.shuffled("index order", indexed) if choices.flag("unsorted", one_in=4) else tuple(indexed)
    at = choices.pick("index vector", range(len(batch), -1, -1))
    collapsed = tuple(dim for dim in dropped if dim not in batching)
    drawn = _Indexing(collapsed, index_map, tuple(batching), tuple(d + (d >= at) for d in batching.values()), at)
    final = _Indexing._make(site.attribute(name, value) for name, value in zip(names, drawn, strict=True))

    at, length = final.index_vector_dim, len(final.index_map)
    is_implicit = length == 1 and at == len(batch) and choices.flag("implicit vector")
    dims = batch if is_implicit else (*batch[:at], length, *batch[at:])
    return omit(site.operand(n, _index_type(choices), dims).dims, [at])


_GATHER = ("collapsed_slice_dims", "start_index_map", "operand_batching_dims", "start_indices_batching_dims")
_SCATTER = (
    "inserted_window_dims",
    "scatter_dims_to_operand_dims",
    "input_batching_dims",
    "scatter_indices_batching_dims",
)


def _dropped(site: Site, names: Sequence[str], rank: int, count: int) -> Dims:
    collapsed, batching = site.demanded(names[0]), site.demanded(names[2])
    if collapsed is None:
        return site.choices.subset("dropped", range(rank), min(count, rank))
    return tuple(sorted(collapsed + (batching or ())))


def _gather(site: Site, wish: Shape) -> None:
    choices, known = site.choices, site.known(0)
    windows = max(wish.rank - choices.integer("batches", (1, 1, 1, 0, 0, 2)), 0)
    offset_dims = site.attribute("offset_dims", choices.subset("offsets", range(wish.rank)[::-1], windows)[::-1])
    count = known.rank - len(offset_dims) if known else choices.integer("collapsed", (1, 1, 1, 0, 0, 2), high=3)
    rank = len(offset_dims) + count
    dropped, window = _dropped(site, _GATHER, rank, count), (wish.dims[dim] for dim in offset_dims)
    depth = 0 if 0 in wish.dims and choices.flag("empty slices") else 1
    sizes = site.attribute("slice_sizes", tuple(depth if dim in dropped else next(window) for dim in range(rank)))
    rows = [dim in dropped and not choices.flag("one row", dim, one_in=4) for dim in range(rank)]
    x = site.operand(0, wish.dtype, (size + _room(choices, dim) + rows[dim] for dim, size in enumerate(sizes)))
    site.attribute("slice_sizes", tuple(map(min, sizes, x.dims)))
    batch = _indices(site, 1, (*_GATHER, "index_vector_dim"), x, dropped, omit(wish.dims, offset_dims))
    _promise(site, "indices_are_sorted", batch)


def _scatter(site: Site, wish: Shape) -> None:
    choices, count = site.choices, array_count(site, others=1)
    x = site.operand(0, wish.dtype, wish.dims)
    dropped = _dropped(site, _SCATTER, x.rank, choices.integer("collapsed", (0, 0, 1, 1, 1, 2)))
    batch = tuple(map(choices.size, range(choices.integer("batches", (0, 0, 1, 1, 1, 2), high=3))))
    batch = _indices(site, count, (*_SCATTER, "index_vector_dim"), x, dropped, batch)
    window = _part(choices, omit(x.dims, dropped))
    rank = len(batch) + len(window)
    window_dims = site.attribute("update_window_dims", choices.subset("offsets", range(rank)[::-1], len(window))[::-1])
    inside, outside = iter(window), iter(batch)
    updates = [next(inside if dim in window_dims else outside) for dim in range(rank)]
    for n in (*range(1, count), *range(count + 1, 2 * count + 1)):
        site.operand(n, x.dtype, x.dims if n < count else updates)
    name = choices.pick("combiner", ("replace", "add", *reducer_names(x.dtype)))
    site.attribute("to_apply", reducer(name, *[x.dtype] * count))
    _promise(site, "indices_are_sorted", batch)
    _promise(site, "unique_indices", batch)


def _promise(site: Site, name: str, batch: Dims) -> None:
    """A promise about the indices is made only where any values keep it: when there is at most one index vector."""
    site.attribute(name, max(batch, default=0) <= 1 and site.choices.flag(name))


RECIPES: dict[str, Recipe] = {
    "dynamic-slice": _dynamic_slice,
    "dynamic-update-slice": _dynamic_update_slice,
    "gather": _gather,
    "scatter": _scatter,
}

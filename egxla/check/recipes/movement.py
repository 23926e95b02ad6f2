"""Recipes for the ops that make or rearrange elements.

A slice and a pad name their decisions alike, so that one often undoes the other.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from egxla.check.choices import Choices
from egxla.check.draft import Recipe, Site, draw_constant
from egxla.hlo.attributes import Literal, Padding, Range
from egxla.hlo.shape import Shape

Dims = tuple[int, ...]


def resized(dims: Sequence[int], rank: int, choices: Choices) -> Dims:
    """`dims`, cut short or continued to a rank."""
    return (*dims[:rank], *map(choices.size, range(len(dims), rank)))


def with_sizes(dims: Sequence[int], positions: Sequence[int], sizes: Sequence[int]) -> Dims:
    changed = dict(zip(positions, sizes, strict=True))
    return tuple(changed.get(dim, size) for dim, size in enumerate(dims))


def like_operand(site: Site, wish: Shape) -> Dims:
    """The wished dimensions of an op that keeps its first operand's rank."""
    known = site.known(0)
    return known.dims if known and known.rank != wish.rank else wish.dims


def _constant(site: Site, wish: Shape) -> None:
    site.attribute("literal", Literal.of(draw_constant(site.choices, wish)))


def _iota(site: Site, wish: Shape) -> Shape:
    site.attribute("iota_dimension", site.choices.pick("dimension", range(wish.rank)))
    return wish


def _broadcast(site: Site, wish: Shape) -> Shape:
    choices, known = site.choices, site.known(0)
    rank = known.rank if known else max(wish.rank - choices.integer("new dimensions", (1, 1, 1, 0, 2, 2, 4)), 0)
    dims = resized(wish.dims, max(wish.rank, rank), choices)
    kept = choices.subset("dimensions", range(len(dims)), rank)
    kept = site.attribute("dimensions", choices.shuffled("order", kept) if choices.flag("unsorted", one_in=3) else kept)
    x = site.operand(0, wish.dtype, (dims[dim] for dim in kept))
    return Shape(x.dtype, with_sizes(dims, kept, x.dims))


def _regrouped(choices: Choices, dims: Dims) -> Dims:
    """As many elements in other dimensions: with some split, merged or reordered, and 1s dropped and added."""
    sizes: list[int] = []
    for dim, size in enumerate(dims):
        factors = [factor for factor in (2, 3) if size > factor and size % factor == 0]
        if factors and choices.flag("split", dim, one_in=3):
            sizes += [factor := choices.pick("factor", factors, dim), size // factor]
        elif sizes and choices.flag("merge", dim, one_in=3):
            sizes[-1] *= size
        elif size != 1 or not choices.flag("squeeze", dim):
            sizes.append(size)
    for at in range(choices.integer("ones", (0, 0, 0, 1, 1, 2), high=2)):
        sizes.insert(choices.pick("one", range(len(sizes) + 1), at), 1)
    return choices.shuffled("order", sizes) if choices.flag("reorder", one_in=5) else tuple(sizes)


def _reshape(site: Site, wish: Shape) -> Shape:
    x = site.operand(0, wish.dtype, _regrouped(site.choices, wish.dims))
    return Shape(x.dtype, wish.dims if math.prod(wish.dims) == x.size else _regrouped(site.choices, x.dims))


def _transpose(site: Site, wish: Shape) -> None:
    dims = like_operand(site, wish)
    order = site.attribute("dimensions", site.choices.shuffled("order", range(len(dims))))
    site.operand(0, wish.dtype, dims if site.loose else with_sizes(dims, order, dims))


def _reverse(site: Site, wish: Shape) -> None:
    x = site.operand(0, wish.dtype, wish.dims)
    dims = [dim for dim in range(x.rank) if site.choices.flag("reversed", dim)]
    site.attribute("dimensions", site.choices.shuffled("order", dims) if site.choices.flag("unsorted") else tuple(dims))


def _slice(site: Site, wish: Shape) -> None:
    choices, ranges, sizes = site.choices, [], []
    for dim, count in enumerate(like_operand(site, wish)):
        start, stride = choices.integer("before", (0, 0, 1, 1, 2, 3), dim), 1 + _gap(choices, dim)
        slack = choices.integer("slack", (0, 1), dim, high=stride - 1)
        ranges.append(Range(start, start + (count and (count - 1) * stride + 1 + slack), stride))
        sizes.append(ranges[-1].limit + choices.integer("after", (0, 0, 1, 1, 2, 3), dim))
    if demanded := site.demanded("slice"):
        sizes = [max(size, taken.limit) for size, taken in zip(sizes, demanded, strict=True)]
    x = site.operand(0, wish.dtype, sizes)
    fitted = []
    for (start, limit, stride), size in zip(ranges, x.dims, strict=True):
        excess = max(limit - size, 0)
        fitted.append(Range(max(start - excess, 0), limit - excess, stride))
    site.attribute("slice", fitted)


def _gap(choices: Choices, dim: int) -> int:
    return choices.integer("gap", (0, 0, 0, 0, 1, 1, 2), dim)


def _pad(site: Site, wish: Shape) -> None:
    choices, dims = site.choices, like_operand(site, wish)

    def edge(kind: str, dim: int) -> int:
        return choices.integer(kind, (0, 0, 0, 1, 1, 1, 2, 2, -1, -2), dim, low=-8)

    drawn = [Padding(edge("before", dim), edge("after", dim), _gap(choices, dim)) for dim in range(len(dims))]
    padding = site.attribute("padding", drawn)
    sizes = [max((n - p.low - p.high + p.interior) // (p.interior + 1), 0) for n, p in zip(dims, padding, strict=True)]
    as_wished = not site.loose or choices.flag("as wished")
    x = site.operand(0, wish.dtype, sizes if as_wished else dims)
    site.operand(1, x.dtype)
    if not site.loose:
        rows = zip(dims, x.dims, padding, strict=True)
        site.attribute("padding", [p._replace(high=n - p.low - k - max(k - 1, 0) * p.interior) for n, k, p in rows])


def _concatenate(site: Site, wish: Shape) -> None:
    choices = site.choices
    order = site.stiffest_first(range(site.arity(choices.integer("operands", (2, 2, 2, 1, 3, 3, 4), low=1, high=6))))
    shape = site.known(order[0]) or wish
    (dim,) = site.attribute("dimensions", (choices.pick("dimension", range(shape.rank)),))
    left = shape.dims[dim] if shape.rank != wish.rank else wish.dims[dim]
    for n in order:
        size = choices.size(n)
        if not site.loose:
            size = left if n == order[-1] else min(size, max(left - 1, 0))
        shape = site.operand(n, shape.dtype, with_sizes(shape.dims, [dim], [size]))
        left -= shape.dims[dim]


RECIPES: dict[str, Recipe] = {
    "constant": _constant,
    "iota": _iota,
    "broadcast": _broadcast,
    "reshape": _reshape,
    "bitcast": _reshape,
    "transpose": _transpose,
    "reverse": _reverse,
    "slice": _slice,
    "pad": _pad,
    "concatenate": _concatenate,
}

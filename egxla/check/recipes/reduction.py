"""Recipes for reductions, windows and products."""

from __future__ import annotations

from collections.abc import Sequence

from egxla.check.draft import TYPES, Recipe, Site
from egxla.check.recipes.movement import Dims, like_operand, resized, with_sizes
from egxla.check.reducers import IDENTITIES, reducer, reducer_names, running
from egxla.hlo.attributes import DimLabels, WindowDim
from egxla.hlo.inference.checks import omit, pick
from egxla.hlo.inference.reduction import reduce_window
from egxla.hlo.shape import DType, Shape


def array_count(site: Site, others: int = 0) -> int:
    """How many arrays a variadic op combines at once, each with a second operand."""
    return (site.arity(others + (4 if site.choices.flag("variadic", one_in=6) else 2)) - others) // 2


def _reduced(site: Site, count: int, dtype: DType, dims: Sequence[int]) -> Shape:
    name = site.choices.pick("reducer", reducer_names(dtype))
    site.favour(IDENTITIES.get(name, 0))
    x = site.operand(0, dtype, dims)
    for n in range(1, 2 * count):
        site.operand(n, x.dtype, x.dims if n < count else ())
    site.attribute("to_apply", reducer(name, *[x.dtype] * count))
    return x


def _reduce(site: Site, wish: Shape) -> None:
    choices, count = site.choices, array_count(site)
    summed = len(site.demanded("dimensions") or range(choices.integer("summed", (1, 1, 1, 1, 2, 2, 0, 3), high=3)))
    rank = known.rank if (known := site.known(0)) else wish.rank + summed
    dims = choices.subset("dimensions", range(rank)[::-1], min(summed, rank))
    dims = site.attribute("dimensions", dims if choices.flag("unsorted", one_in=4) else dims[::-1])
    kept = iter(resized(wish.dims, rank - len(dims), choices))
    _reduced(site, count, wish.dtype, [choices.size(dim) if dim in dims else next(kept) for dim in range(rank)])


def _scan(site: Site, wish: Shape) -> None:
    """A running total of one array."""
    site.arity(2)
    x = site.operand(0, wish.dtype, wish.dims)
    dims = site.attribute("dimensions", (site.choices.pick("dimension", range(x.rank)),))
    carry = site.operand(1, x.dtype, omit(x.dims, dims))
    site.attribute("num_carries", 1)
    for name in "is_reverse", "is_associative":
        site.attribute(name, site.choices.flag(name))
    site.attribute("to_apply", running(site.choices.pick("reducer", ("add", "maximum", "multiply")), carry))


def _window(site: Site, counts: Dims, sizes: Dims | None = None) -> tuple[Sequence[WindowDim], Dims]:
    """A window, and the sizes of an operand in which it takes `counts` places."""
    choices, drawn, spans = site.choices, [], []
    for dim in range(len(counts)):
        size = sizes[dim] if sizes else choices.integer("window", (1, 2, 2, 3, 3, 4), dim, low=1, high=16)
        low, high = (choices.integer(edge, (0, 0, 0, 1, 1, 2, -1), dim, low=-8) for edge in ("before", "after"))
        stride, spread, dilation = (
            choices.integer(kind, (1, 1, 1, 1, 2, 2, 3), dim, low=1) for kind in ("stride", "spread", "dilation")
        )
        match choices.integer("window form", (0, 0, 0, 0, 1, 2, 3), high=3):
            case 1 if not sizes:  # a running total
                size, low, high = max(counts[dim], 1), max(counts[dim] - 1, 0), 0
            case 2:  # tiles
                stride = size
            case 3:  # "same" padding
                low, high = (size - 1) // 2, size // 2
        is_reversed = site.pattern.op == "convolution" and choices.flag("reversed", dim, one_in=4)
        drawn.append(WindowDim(size, stride, low, high, spread, dilation, is_reversed))
    window = site.attribute("window", drawn)
    for dim, (w, count) in enumerate(zip(window, counts, strict=True)):
        slack = choices.integer("slack", (0, 1), dim, high=w.stride - 1)
        padded = (count - 1) * w.stride + (w.size - 1) * w.rhs_dilate + 1 + slack
        spans.append(max(-((w.low + w.high + 1 - padded) // w.lhs_dilate) + 1, 0))
    return window, tuple(spans)


def _reduce_window(site: Site, wish: Shape) -> None:
    count = array_count(site)
    _reduced(site, count, wish.dtype, _window(site, like_operand(site, wish))[1])


def _select_and_scatter(site: Site, wish: Shape) -> None:
    x = site.operand(0, wish.dtype, wish.dims)
    drawn, _ = _window(site, x.dims)  # The StableHLO specification gives this op no dilations.
    window = site.attribute("window", [w._replace(lhs_dilate=1, rhs_dilate=1) for w in drawn])
    site.attribute("select", reducer(site.choices.pick("selector", ("GE", "LE")), x.dtype))
    scatter = site.attribute("scatter", reducer(site.choices.pick("reducer", reducer_names(x.dtype)), x.dtype))
    site.any_operand(1, reduce_window(x, Shape(x.dtype), window=tuple(window), to_apply=scatter))
    site.operand(2, x.dtype)


def _factor_type(site: Site, wish: Shape) -> DType:
    """The type of a product's operands: mostly that of its result."""
    precisions = ((), (), (), ("highest", "highest"), ("default", "high"))
    site.attribute("operand_precision", site.choices.pick("precision", precisions))
    kin = [dtype for dtype in TYPES if dtype.kind is wish.dtype.kind]
    return site.choices.pick("factor type", kin) if site.choices.flag("mixed", one_in=3) else wish.dtype


def _dot(site: Site, wish: Shape) -> Shape:
    choices, dtype = site.choices, _factor_type(site, wish)

    def count(role: str, drawn: int) -> int:
        demanded = [dims for side in ("lhs", "rhs") if (dims := site.demanded(f"{side}_{role}_dims")) is not None]
        return len(demanded[0]) if demanded else drawn

    batches = count("batch", choices.integer("batches", (0, 0, 0, 1, 1, 2), high=wish.rank))
    sums = count("contracting", choices.integer("summed", (1, 1, 1, 1, 1, 2, 2, 0), high=3))
    batch, summed = resized(wish.dims, batches, choices), tuple(map(choices.size, range(8, 8 + sums)))
    free = wish.dims[batches:]
    order = site.stiffest_first((0, 1))
    share = (len(free) + 1) // 2 + choices.integer("lopsided", (0, 0, 0, 1, -1), low=-4)
    for n in order:
        side, known = ("lhs", "rhs")[n], site.known(n)
        frees = max(known.rank - batches - sums if known else min(share, len(free)), 0)
        places = choices.shuffled(f"{side} order", range(batches + sums + frees))
        batch_dims = site.attribute(f"{side}_batch_dims", places[:batches])
        rest = [dim for dim in places if dim not in batch_dims]
        summed_dims = site.attribute(f"{side}_contracting_dims", rest[:sums] if n else rest[frees:])
        own, free = (free[len(free) - frees :], free[: len(free) - frees]) if n else (free[:frees], free[frees:])
        free_dims = [dim for dim in sorted(rest) if dim not in summed_dims]
        sizes = (*batch, *summed, *resized(own, frees, choices))
        x = site.operand(n, dtype, with_sizes(places, (*batch_dims, *summed_dims, *free_dims), sizes))
        batch, summed, share = pick(x, batch_dims), pick(x, summed_dims), len(free)
        wish, dtype = (x if dtype is wish.dtype else wish), x.dtype
    return wish


def _convolution(site: Site, wish: Shape) -> Shape:
    choices, dtype, kernel = site.choices, _factor_type(site, wish), site.known(1)
    known = site.known(0) or kernel
    rank = known.rank if known else max(wish.rank, 2 + choices.flag("spatial")) if site.loose else wish.rank
    orders = [choices.shuffled(f"{part} order", range(rank)) for part in ("input", "kernel", "output")]
    labels = site.attribute("dim_labels", DimLabels._make(x for o in orders for x in (o[0], o[1], o[2:])))
    image_order = labels.input_batch, labels.input_feature, *labels.input_spatial
    kernel_order = labels.kernel_input, labels.kernel_output, *labels.kernel_spatial
    output_order = labels.output_batch, labels.output_feature, *labels.output_spatial
    batch, outputs, *counts = pick(Shape(dtype, resized(wish.dims, rank, choices)), output_order)

    groups = choices.integer("groups", (1, 1, 1, 1, 2, 2, 3), low=1, high=8)
    outputs *= groups if site.loose and outputs % groups else 1
    groups = 1 if outputs % groups else groups
    by_batch = groups > 1 and choices.flag("batch groups", one_in=3)
    batch_groups = site.attribute("batch_group_count", groups if by_batch else 1)
    feature_groups = site.attribute("feature_group_count", 1 if by_batch else groups)

    window, spans = _window(site, tuple(counts), pick(kernel, labels.kernel_spatial) if kernel else None)
    inputs = kernel.dims[labels.kernel_input] if kernel else choices.size(8)
    x = site.operand(
        0, dtype, with_sizes(range(rank), image_order, (batch * batch_groups, inputs * feature_groups, *spans))
    )
    inputs = x.dims[labels.input_feature] // feature_groups
    site.operand(1, x.dtype, with_sizes(range(rank), kernel_order, (inputs, outputs, *(w.size for w in window))))
    return x if dtype is wish.dtype else wish


RECIPES: dict[str, Recipe] = {
    "reduce": _reduce,
    "reduce-window": _reduce_window,
    "select-and-scatter": _select_and_scatter,
    "scan": _scan,
    "dot": _dot,
    "convolution": _convolution,
}

"""Recipes for the ops whose operands have the dimensions of their result."""

from __future__ import annotations

from collections.abc import Iterable

from egxla.check.draft import TYPES, Recipe, Site, draw_type
from egxla.hlo.ops import OPS
from egxla.hlo.shape import DType, Shape


def _alike(site: Site, positions: Iterable[int], shape: Shape) -> Shape:
    for n in site.stiffest_first(positions):
        shape = site.operand(n, shape.dtype, shape.dims)
    return shape


def alike(site: Site, wish: Shape) -> Shape:
    return _alike(site, range(site.arity(OPS[site.pattern.op].fewest_operands)), wish)


def _predicate(site: Site, wish: Shape) -> Shape:
    return alike(site, Shape(draw_type(site.choices), wish.dims))


def _compare(site: Site, wish: Shape) -> None:
    x = _predicate(site, wish)
    site.attribute("direction", site.choices.pick("direction", ("EQ", "NE", "LT", "LE", "GT", "GE")))
    site.attribute("type", "TOTALORDER" if x.dtype.is_float and site.choices.flag("total order", one_in=4) else None)


def _select(site: Site, wish: Shape) -> None:
    x = _alike(site, (1, 2), wish)
    site.operand(0, DType.pred, () if site.choices.flag("scalar", one_in=5) else x.dims)


def _clamp(site: Site, wish: Shape) -> None:
    x = site.operand(1, wish.dtype, wish.dims)
    for n in 0, 2:
        site.operand(n, x.dtype, () if site.choices.flag("scalar", n, one_in=3) else x.dims)


def _convert(site: Site, wish: Shape) -> Shape:
    return Shape(wish.dtype, _predicate(site, wish).dims)


def _bitcast_convert(site: Site, wish: Shape) -> Shape:
    source = site.choices.pick("source", [dtype for dtype in TYPES if dtype.bytes == wish.dtype.bytes])
    return Shape(wish.dtype, site.operand(0, source, wish.dims).dims)


RECIPES: dict[str, Recipe] = {
    "is-finite": _predicate,
    "compare": _compare,
    "select": _select,
    "clamp": _clamp,
    "convert": _convert,
    "bitcast-convert": _bitcast_convert,
}

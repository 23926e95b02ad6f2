"""Helpers for comparisons, and for what the ranges of tensors tell of their order."""

from __future__ import annotations

import math

from egxla.hlo.tensor import Tensor

_TRUE_WHEN = {"EQ": "=", "NE": "<>?", "LT": "<", "LE": "<=", "GT": ">", "GE": ">="}
"""The relations between two elements under which each direction holds. With a NaN they are unordered, "?"."""


def mirrored(direction: str) -> str:
    """The direction that says the same of the operands exchanged."""
    return {"LT": "GT", "LE": "GE", "GT": "LT", "GE": "LE"}.get(direction, direction)


def opposite(direction: str) -> str:
    """The direction that holds just where this one fails, in a total order."""
    return {"EQ": "NE", "NE": "EQ", "LT": "GE", "GE": "LT", "GT": "LE", "LE": "GT"}[direction]


def is_total(comparison: Tensor, x: Tensor) -> bool:
    """Whether a comparison of `x` orders every pair of values."""
    assert comparison.attrs is not None
    return not x.dtype.is_float or comparison.attrs.type == "TOTALORDER"


def least(x: Tensor) -> float:
    """A lower bound of the elements. It is NaN, which fails any test, if one of them may be."""
    return math.nan if _may_be_nan(x) else _extent(x)[0]


def greatest(x: Tensor) -> float:
    """An upper bound of the elements. It is NaN, which fails any test, if one of them may be."""
    return math.nan if _may_be_nan(x) else _extent(x)[1]


def outcomes(x: Tensor, direction: str, y: Tensor) -> tuple[bool, ...]:
    """The results that comparing an element of `x` with one of `y` may have."""
    (x_low, x_high), (y_low, y_high) = _extent(x), _extent(y)
    possible = {
        "<": x_low < y_high,
        ">": x_high > y_low,
        "=": x_low <= y_high and y_low <= x_high,
        "?": _may_be_nan(x) or _may_be_nan(y),
    }
    return tuple({relation in _TRUE_WHEN[direction] for relation in possible if possible[relation]})


def _extent(x: Tensor) -> tuple[float, float]:
    return (x.low, x.high) if x.splat is None else (x.splat, x.splat)


def _may_be_nan(x: Tensor) -> bool:
    return x.dtype.is_float and (x.splat is None or math.isnan(x.splat))

"""The ops that compute each element from the operands' elements at the same position."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from egxla.hlo.shape import Array
from egxla.reference.conversion import accumulator, convert, dtype_of, signed, unsigned

Function = Callable[..., Any]


def _rounded(function: Function) -> Function:
    """Compute narrow floats in f32. That has over twice their digits, so `+ - * /` and sqrt still round correctly."""

    def rounded(*operands: Array) -> Array:
        dtype = dtype_of(operands[0])
        wide = accumulator(dtype).numpy
        return np.asarray(function(*(x.astype(wide, copy=False) for x in operands))).astype(dtype.numpy, copy=False)

    return rounded


def _transcendental(function: Function) -> Function:
    """Compute in f64, so that narrower results do not depend on which SIMD routine NumPy picks."""

    def transcendental(*operands: Array) -> Array:
        return convert(np.asarray(function(*(x.astype(np.float64) for x in operands))), dtype_of(operands[0]))

    return transcendental


def _by_kind(*, floats: Function, integers: Function) -> Function:
    return lambda *operands: (floats if dtype_of(operands[0]).is_float else integers)(*operands)


def _round_half_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _logistic(x: Array) -> Array:
    small = np.exp(-np.abs(x))  # Cannot overflow, so the far negative tail keeps its digits.
    return np.asarray(np.where(x < 0, small, 1) / (1 + small))


def _float_maximum(a: Array, b: Array) -> Array:
    return np.where((a == b) & np.signbit(a), b, np.where(a == b, a, np.maximum(a, b)))


def _float_minimum(a: Array, b: Array) -> Array:
    return np.where((a == b) & np.signbit(a), a, np.where(a == b, b, np.minimum(a, b)))


def _integer_remainder(a: Array, b: Array) -> Array:
    return np.where(b == 0, a, np.fmod(a, np.where(b == -1, 1, b)))


def _integer_divide(a: Array, b: Array) -> Array:
    # NumPy floors; with the remainder taken off first, there is nothing to floor.
    return np.where(b == 0, ~np.zeros_like(a), (a - _integer_remainder(a, b)) // b)


def _integer_power(base: Array, exponent: Array) -> Array:
    # A negative power is a fraction, and truncates to 0, unless the base is 1 or -1.
    power = np.power(base, np.where(exponent < 0, exponent & 1, exponent))
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, power)


def _shift(shift: Function, view: Callable[[Array], Array]) -> Function:
    """The amount counts as unsigned. NumPy, like HLO, shifts every bit out when it is the width or more."""
    return lambda x, amount: shift(view(x), view(np.minimum(unsigned(amount), 8 * x.itemsize))).view(x.dtype)


def _count_leading_zeros(x: Array) -> Array:
    smeared = unsigned(x)
    for distance in (1, 2, 4, 8, 16, 32):
        smeared = smeared | smeared >> distance
    return np.asarray(np.bitwise_count(~smeared), x.dtype)


maximum = _by_kind(floats=_rounded(_float_maximum), integers=np.maximum)
minimum = _by_kind(floats=_rounded(_float_minimum), integers=np.minimum)

FUNCTIONS: dict[str, Function] = {
    "abs": _rounded(np.abs),
    "negate": _rounded(np.negative),
    "sign": _by_kind(floats=_rounded(lambda x: np.copysign(np.sign(x), x)), integers=np.sign),
    "floor": _rounded(np.floor),
    "ceil": _rounded(np.ceil),
    "round-nearest-even": _rounded(np.rint),
    "round-nearest-afz": _rounded(_round_half_away),
    "is-finite": np.isfinite,
    "sqrt": _rounded(np.sqrt),
    "rsqrt": _transcendental(lambda x: 1 / np.sqrt(x)),
    "exponential": _transcendental(np.exp),
    "exponential-minus-one": _transcendental(np.expm1),
    "log": _transcendental(np.log),
    "log-plus-one": _transcendental(np.log1p),
    "logistic": _transcendental(_logistic),
    "tanh": _transcendental(np.tanh),
    "erf": _transcendental(np.vectorize(math.erf, otypes=[np.float64])),
    "sine": _transcendental(np.sin),
    "cosine": _transcendental(np.cos),
    "add": _rounded(np.add),
    "subtract": _rounded(np.subtract),
    "multiply": _rounded(np.multiply),
    "divide": _by_kind(floats=_rounded(np.divide), integers=_integer_divide),
    "remainder": _by_kind(floats=_rounded(np.fmod), integers=_integer_remainder),
    "power": _by_kind(floats=_transcendental(np.power), integers=_integer_power),
    "maximum": maximum,
    "minimum": minimum,
    "clamp": lambda low, x, high: minimum(maximum(x, low), high),
    "select": np.where,
    "not": np.invert,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "popcnt": lambda x: np.bitwise_count(unsigned(x)).astype(x.dtype),
    "count-leading-zeros": _count_leading_zeros,
    "shift-left": _shift(np.left_shift, unsigned),
    "shift-right-logical": _shift(np.right_shift, unsigned),
    "shift-right-arithmetic": _shift(np.right_shift, signed),
}
"""The elementwise ops that their operands alone determine. Scalars broadcast."""

_DIRECTIONS: dict[str, Function] = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}


def compare(a: Array, b: Array, direction: str, total_order: bool) -> Array:
    if total_order and dtype_of(a).is_float:
        a, b = _total_order_key(a), _total_order_key(b)
    return np.asarray(_DIRECTIONS[direction](a, b))


def _total_order_key(x: Array) -> Array:
    """Integers that order as -NaN < -inf < ... < -0 < +0 < ... < inf < NaN."""
    bits = signed(x)
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)

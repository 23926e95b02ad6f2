"""Helpers that say what is known of a tensor or a reducer."""

from __future__ import annotations

import math

import ml_dtypes

from egxla.hlo.module import Computation
from egxla.hlo.shape import DType
from egxla.hlo.tensor import Tensor, type_bounds


def is_integer(x: Tensor) -> bool:
    return x.dtype.is_integer


def is_float(x: Tensor) -> bool:
    return x.dtype.is_float


def is_constant(x: Tensor) -> bool:
    return x.literal is not None


def is_splat(x: Tensor) -> bool:
    return x.splat is not None


def is_nonnegative(x: Tensor) -> bool:
    """Whether no element is negative, nor -0.0. One may be NaN."""
    return x.low >= 0


def elements(x: Tensor) -> tuple[float, ...]:
    """The elements of a constant, in row-major order."""
    assert x.value is not None, "elements() needs a constant"
    return tuple(x.value.ravel().tolist())


def lowest(dtype: DType) -> float:
    """The least value of a type, and so the identity of `maximum`."""
    return type_bounds(dtype).low


def highest(dtype: DType) -> float:
    """The greatest value of a type, and so the identity of `minimum`."""
    return type_bounds(dtype).high


def is_normal(value: float, dtype: DType) -> bool:
    """Whether a float type holds `value` at full precision: it is not zero, subnormal, too large or NaN."""
    info = ml_dtypes.finfo(dtype.numpy)  # type: ignore[no-untyped-call]
    return float(info.smallest_normal) <= abs(value) <= float(info.max)


def is_power_of_two(value: float) -> bool:
    return abs(math.frexp(value)[0]) == 0.5 and value == float(value)


def reducer_op(reducer: Computation) -> str | None:
    """The op that a reducer applies to its two parameters, if it does no more. "replace" keeps just the second."""
    if len(reducer.parameters) != 2:
        return None
    if reducer.root is reducer.parameters[1]:
        return "replace"
    return reducer.root.op if reducer.root.operands in (reducer.parameters, reducer.parameters[::-1]) else None


def is_identity_of(reducer: Computation, init: Tensor) -> bool:
    """Whether combining with `init` changes nothing, but perhaps the sign of a zero."""
    dtype = init.dtype
    ones = -1 if lowest(dtype) else highest(dtype)
    identities: dict[str, float] = {"add": 0, "or": 0, "xor": 0, "multiply": 1, "and": ones}
    identities |= {"maximum": lowest(dtype), "minimum": highest(dtype)}
    return init.splat is not None and init.splat == identities.get(reducer_op(reducer) or "")

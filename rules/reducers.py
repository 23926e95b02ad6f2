"""Helpers that make the computations that a reduce applies."""

from __future__ import annotations

import functools

from egxla.hlo.builder import build, parameter
from egxla.hlo.module import Computation
from egxla.hlo.shape import DType, Shape


def reducer(op: str, dtype: DType) -> Computation:
    """The computation that applies a binary op to two scalars."""
    return _reducer(op, dtype)


@functools.cache  # Computations compare by identity, so equal ones must be one object.
def _reducer(op: str, dtype: DType) -> Computation:
    x, y = (parameter(number, Shape(dtype), name) for number, name in enumerate("xy"))
    return Computation(f"{op}_{dtype.name}", (x, y), build(op, x, y))

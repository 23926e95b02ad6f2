"""Conversion between element types, where NumPy's casts are undefined or round twice."""

from __future__ import annotations

import numpy as np

from egxla.hlo.shape import Array, DType


def dtype_of(x: Array) -> DType:
    dtype = DType.of(x.dtype)
    assert dtype is not None, f"HLO has no element type for NumPy's {x.dtype}"
    return dtype


def accumulator(dtype: DType) -> DType:
    """The type in which arithmetic on `dtype` is done, before it is rounded."""
    return DType.f32 if dtype in (DType.f16, DType.bf16) else dtype


def signed(x: Array) -> Array:
    """The same bits as signed integers."""
    return x.view(f"i{x.itemsize}")


def unsigned(x: Array) -> Array:
    """The same bits as unsigned integers."""
    return x.view(f"u{x.itemsize}")


def convert(x: Array, to: DType) -> Array:
    """Integers wrap, floats round once to nearest even, and float to integer truncates and saturates."""
    source = dtype_of(x)
    if source.is_float and to.is_integer:
        return _saturate(x.astype(np.float64), to)
    if to is DType.bf16 and source.bytes >= 4 and source is not DType.f32:
        # ml_dtypes goes through f32. Rounding to odd on the way keeps that from making a false tie.
        x = _f32_rounded_to_odd(_f64_rounded_to_odd(x) if source.is_integer else x)
    return x.astype(to.numpy, copy=False)


def _saturate(x: Array, to: DType) -> Array:
    limits = np.iinfo(to.numpy)
    too_large = x >= float(limits.max + 1)  # A power of two, so exact, as the maximum itself may not be.
    in_range = np.where(np.isnan(x) | too_large, 0, np.maximum(x, float(limits.min)))
    return np.where(too_large, np.array(limits.max, to.numpy), in_range.astype(to.numpy))


def _f64_rounded_to_odd(integers: Array) -> Array:
    sticky = integers >> 11 << 11 | ((integers & 0x7FF) != 0).astype(integers.dtype) << 11
    wide = integers.astype(np.float64)
    return np.where(np.abs(wide) < 2.0**53, wide, sticky.astype(np.float64))


def _f32_rounded_to_odd(x: Array) -> Array:
    nearest = x.astype(np.float32)
    truncated = np.where(np.abs(nearest) > np.abs(x), np.nextafter(nearest, np.float32(0)), nearest)
    return np.asarray(unsigned(truncated) | (truncated != x)).view(np.float32)

"""The text of a constant. Every value reads back with the bits that it was written from, NaNs included."""

from __future__ import annotations

import math
import re

import numpy as np

from egxla.errors import ParseError
from egxla.hlo.attributes import Literal
from egxla.hlo.shape import Array, DType, Kind, Shape

_ELEMENT = re.compile(r"[^\s{},]+")
_NAN = re.compile(r"(-?)nan(?:\((0x[0-9a-fA-F]+)\))?")
_PREDS = {"false": False, "true": True, "0": False, "1": True}


def read_literal(text: str, shape: Shape) -> Literal:
    """The literal that `text`, such as `{{1, 2}, {3, 4}}`, gives. The caller adds an error's place."""
    words = _ELEMENT.findall(text)
    if "..." in words:
        raise ParseError("the constant's values are elided as {...}; print the module with print_large_constants")
    if len(words) != shape.size:
        raise ParseError(f"a constant of {shape} has {shape.size} elements, but {len(words)} are given")
    outline = "".join(_ELEMENT.sub("_", text).split())
    if words and outline != _nest(["_"] * len(words), shape.dims, ","):
        raise ParseError(f"the constant's braces and commas do not match {shape}")
    return Literal(Shape(shape.dtype, shape.dims), _read_elements(words, shape.dtype).tobytes())


def write_literal(literal: Literal) -> str:
    """The text that `read_literal`, and XLA, read as `literal`."""
    values, dtype = literal.array.ravel(), literal.shape.dtype
    words = _write_floats(values, dtype) if dtype.is_float else [str(value).lower() for value in values.tolist()]
    return _nest(words, literal.shape.dims, ", ")


def _nest(items: list[str], dims: tuple[int, ...], comma: str) -> str:
    for dim, size in reversed(list(enumerate(dims))):
        items = ["{" + comma.join(items[i * size : (i + 1) * size]) + "}" for i in range(math.prod(dims[:dim]))]
    return items[0]


def _read_elements(words: list[str], dtype: DType) -> Array:
    try:
        return _convert(words, dtype)
    except ValueError:
        # Convert all at once for speed, and one by one only to find the culprit.
        for word in words:
            try:
                _convert([word], dtype)
            except ValueError:
                raise ParseError(f"{word[:40]!r} is not a value of type {dtype}") from None
        raise


def _convert(words: list[str], dtype: DType) -> Array:
    try:
        if dtype.is_float:
            return _read_floats(words, dtype)
        return np.array([_PREDS[word] if dtype.kind is Kind.PRED else int(word) for word in words], dtype.numpy)
    except (KeyError, OverflowError) as error:
        raise ValueError(error) from None


def _read_floats(words: list[str], dtype: DType) -> Array:
    values = _round([math.nan if "(" in word else float(word) for word in words], dtype)
    for index in np.flatnonzero(~np.isfinite(values)):
        if words[index] not in ("inf", "-inf"):
            _bits(values)[index] = _nan_bits(words[index], dtype)
    return values


def _nan_bits(word: str, dtype: DType) -> int:
    found, width = _NAN.fullmatch(word), _mantissa_width(dtype)
    if not found:
        raise ValueError(f"{word} overflows")
    payload = int(found[2], 16) if found[2] else 1 << (width - 1)
    if not 0 < payload < 1 << width:
        raise ValueError(f"{word} has no NaN's payload")
    return int(_bits(_round([float(f"{found[1]}inf")], dtype))[0]) | payload


def _write_floats(values: Array, dtype: DType) -> list[str]:
    # XLA reads "-0" as the integer zero, and so loses the sign.
    words = ["-0.0" if word == "-0" else word for word in (str(value).removesuffix(".0") for value in values)]
    bits, width = _bits(values), _mantissa_width(dtype)
    # Readers round twice, through f64, which a few of the shortest forms do not survive. Nor do most NaNs.
    for index in np.flatnonzero(_bits(_round([float(word) for word in words], dtype)) != bits):
        if "nan" in words[index]:
            sign, payload = int(bits[index]) >> (8 * dtype.bytes - 1), int(bits[index]) & ((1 << width) - 1)
            words[index] = "-" * sign + ("nan" if payload == 1 << (width - 1) else f"nan({payload:#x})")
        else:
            words[index] = repr(float(values[index]))
    return words


def _round(values: list[float], dtype: DType) -> Array:
    with np.errstate(all="ignore"):
        return np.array(values, np.float64).astype(dtype.numpy)


def _bits(values: Array) -> Array:
    return values.view(f"u{values.itemsize}")


def _mantissa_width(dtype: DType) -> int:
    """An infinity's exponent is all ones and its mantissa all zeros."""
    infinity = int(_bits(_round([math.inf], dtype))[0])
    return (infinity & -infinity).bit_length() - 1

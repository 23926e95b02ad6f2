"""Element types, and the shapes of arrays and tuples."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]


class Kind(enum.Enum):
    """The family of an element type."""

    PRED = "pred"
    SIGNED = "signed"
    UNSIGNED = "unsigned"
    FLOAT = "float"


class DType(enum.Enum):
    """An element type, under its HLO name."""

    pred = (Kind.PRED, np.bool_)
    s8 = (Kind.SIGNED, np.int8)
    s16 = (Kind.SIGNED, np.int16)
    s32 = (Kind.SIGNED, np.int32)
    s64 = (Kind.SIGNED, np.int64)
    u8 = (Kind.UNSIGNED, np.uint8)
    u16 = (Kind.UNSIGNED, np.uint16)
    u32 = (Kind.UNSIGNED, np.uint32)
    u64 = (Kind.UNSIGNED, np.uint64)
    f16 = (Kind.FLOAT, np.float16)
    bf16 = (Kind.FLOAT, ml_dtypes.bfloat16)
    f32 = (Kind.FLOAT, np.float32)
    f64 = (Kind.FLOAT, np.float64)

    def __init__(self, kind: Kind, numpy: DTypeLike) -> None:
        self.kind = kind
        self.numpy: np.dtype[Any] = np.dtype(numpy)
        self.bytes: int = self.numpy.itemsize
        self.is_float = kind is Kind.FLOAT
        self.is_integer = kind in (Kind.SIGNED, Kind.UNSIGNED)

    __hash__ = object.__hash__  # Enum's own hashes the name in Python, and shapes are hashed all the time.

    def __repr__(self) -> str:
        return self.name

    __str__ = __repr__

    @staticmethod
    def of(numpy: np.dtype[Any]) -> DType | None:
        """The element type that NumPy's `numpy` stands for, if there is one."""
        return _FROM_NUMPY.get(numpy)


_FROM_NUMPY = {dtype.numpy: dtype for dtype in DType}


@dataclass(frozen=True, slots=True)
class Shape:
    """An array's element type and dimensions.

    `layout` lists the dimensions from minor to major, as the text declared them; None is row-major. A layout
    never changes logical values, so it takes no part in equality.
    """

    dtype: DType
    dims: tuple[int, ...] = ()
    layout: tuple[int, ...] | None = field(default=None, compare=False)

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.dims)

    @property
    def bytes(self) -> int:
        return self.size * self.dtype.bytes

    def __str__(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.dims))}]"


@dataclass(frozen=True, slots=True)
class TupleShape:
    """A tuple of arrays and other tuples."""

    elements: tuple[AnyShape, ...]

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.elements))})"


AnyShape = Shape | TupleShape


def leaves(shape: AnyShape) -> Iterator[Shape]:
    """The arrays in `shape`, from left to right."""
    if isinstance(shape, Shape):
        yield shape
    else:
        for element in shape.elements:
            yield from leaves(element)

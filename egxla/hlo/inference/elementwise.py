"""Shape rules of the ops whose every element depends on the operands' elements at the same index."""

from __future__ import annotations

from collections.abc import Callable

from egxla.errors import ShapeError
from egxla.hlo.inference.checks import check_same_dims, check_same_dtype
from egxla.hlo.shape import DType, Kind, Shape


def over(*kinds: Kind, gives: DType | None = None) -> Callable[..., Shape]:
    """The rule of an op whose operands have one shape, with an element type of these kinds."""

    def rule(x: Shape, *others: Shape) -> Shape:
        check_same_dtype(x, *others)
        check_same_dims(x, *others)
        if x.dtype.kind not in kinds:
            raise ShapeError(f"the element type must be {' or '.join(kind.value for kind in kinds)}, not {x.dtype}")
        return Shape(gives or x.dtype, x.dims)

    return rule


def compare(x: Shape, y: Shape, *, direction: str, type: str | None) -> Shape:
    check_same_dtype(x, y)
    check_same_dims(x, y)
    if type and not x.dtype.is_float:
        raise ShapeError(f"type={type} compares floats, not {x.dtype}")
    return Shape(DType.pred, x.dims)


def select(predicate: Shape, on_true: Shape, on_false: Shape) -> Shape:
    if predicate.dtype is not DType.pred:
        raise ShapeError(f"the predicate must be of type pred, not {predicate.dtype}")
    check_same_dtype(on_true, on_false)
    check_same_dims(on_true, on_false, *([predicate] if predicate.dims else []))
    return Shape(on_true.dtype, on_true.dims)


def clamp(low: Shape, x: Shape, high: Shape) -> Shape:
    check_same_dtype(x, low, high)
    check_same_dims(x, *(bound for bound in (low, high) if bound.dims))
    return Shape(x.dtype, x.dims)


def convert(x: Shape, *, dtype: DType) -> Shape:
    return Shape(dtype, x.dims)


def bitcast_convert(x: Shape, *, dtype: DType) -> Shape:
    if x.dtype.bytes != dtype.bytes:
        raise ShapeError(f"a bit cast between widths, from {x.dtype} to {dtype}, is not supported")
    if (x.dtype is DType.pred) != (dtype is DType.pred):
        raise ShapeError(f"a pred has no defined bits, so {x.dtype} cannot be cast to {dtype}; use convert")
    return Shape(dtype, x.dims)

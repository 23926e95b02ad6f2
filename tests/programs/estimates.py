"""A program run in f64, with a bound on each float that says whether a test can rely on it.

In an exact program the bound is the value computed on absolute values. While the type holds every whole number up
to it, no regrouping of sums can round. In a smooth program it is a running bound on the absolute error.
"""

import enum
from dataclasses import replace
from typing import NamedTuple

import ml_dtypes
import numpy as np

from egxla.hlo.ops import GROUPS
from egxla.hlo.shape import DType, Shape, leaves
from egxla.reference import Value, apply, flatten
from egxla.reference.conversion import accumulator
from egxla.reference.movement import as_stored

STEPS = {"floor", "ceil", "round-nearest-even", "round-nearest-afz", "sign", "remainder", "select-and-scatter"}
PRODUCTS = {"multiply", "dot", "convolution"}
SUMS = {"dot", "convolution", "reduce", "reduce-window", "scatter", "select-and-scatter"}


class Family(enum.Enum):
    EXACT = "exact"
    SMOOTH = "smooth"


class Unreliable(Exception):
    """Correct compilers could disagree on this value by more than a useful test allows."""


class Estimate(NamedTuple):
    """An integer's or pred's `bound` is its value, so that an op applied to bounds sees the true indices."""

    value: Value
    bound: Value


def given(family, array):
    """The estimate of an argument or a constant."""
    if not DType.of(array.dtype).is_float:
        return Estimate(array, array)
    value = array.astype(np.float64)
    bound = np.maximum(_size(value), 1) if family is Family.EXACT else np.zeros(value.shape)
    return Estimate(value, np.asarray(bound))


def estimate(family, instruction, operands):
    """The estimate of `instruction` from those of its operands. Raises `Unreliable` if there is no good one."""
    attrs = instruction.attrs
    match instruction.op:
        case "constant":
            return given(family, attrs.literal.array)
        case "tuple" | "get-tuple-element" | "copy" | "opt-barrier":
            return Estimate(*(_apply(instruction, [operand[i] for operand in operands]) for i in range(2)))
        case "call" | "fusion":
            return _run(family, *instruction.called(), operands)
        case "while":
            (state,) = operands
            while _run(family, attrs.condition, [state]).value:
                state = _run(family, attrs.body, [state])
            return state
        case "conditional":
            selector, count = operands[0].value, len(operands) - 1
            index = int(not selector) if selector.dtype == bool else int(selector)
            branch = index if 0 <= index < count else count - 1
            return _run(family, attrs.branch_computations[branch], [operands[1 + branch]])
    with np.errstate(all="ignore"):
        return _arithmetic(family, instruction, operands)


def _run(family, computation, arguments):
    known = dict(zip(computation.parameters, arguments, strict=True))
    for instruction in computation.instructions[len(arguments) :]:
        known[instruction] = estimate(family, instruction, [known[operand] for operand in instruction.operands])
    return known[computation.root]


def _arithmetic(family, instruction, operands):
    shapes = list(leaves(instruction.shape))
    decides = instruction.op in STEPS or not all(shape.dtype.is_float for shape in shapes)
    if family is Family.SMOOTH and decides and any(_is_float(x.value) and x.bound.any() for x in operands):
        raise Unreliable("a rounding error could flip a decision")
    values = [operand.value for operand in operands]
    if instruction.op == "bitcast-convert":
        values = [values[0].astype(instruction.operands[0].array.dtype.numpy)]
    value = _apply(instruction, values)
    if not any(shape.dtype.is_float for shape in shapes):
        return Estimate(value, value)

    rule, limit = (_magnitude, _largest_whole) if family is Family.EXACT else (_error, _largest_error)
    bounds = []
    for shape, array, bound in zip(shapes, flatten(value), rule(instruction, operands, value), strict=True):
        if shape.dtype.is_float and family is Family.EXACT:
            bound = np.maximum(bound, np.maximum(np.abs(array), 1))
        if shape.dtype.is_float and not np.all(bound <= limit(shape.dtype, array)):
            raise Unreliable("the bound is too large")
        bounds.append(np.asarray(bound) if shape.dtype.is_float else array)
    return Estimate(value, tuple(bounds) if isinstance(value, tuple) else bounds[0])


def _largest_whole(dtype, _):
    return 2.0 ** ml_dtypes.finfo(dtype.numpy).nmant


def _largest_error(dtype, array):
    largest = np.abs(array).max(initial=0.1)
    return max(1e-2, 16 * _epsilon(dtype)) * largest if largest < 1e4 else -1


def _magnitude(instruction, operands, value):
    bounds = [operand.bound for operand in operands]
    if instruction.op == "subtract":
        return [bounds[0] + bounds[1]]
    if instruction.op in GROUPS["elementwise"] and instruction.op not in ("add", "multiply", "negate", "convert"):
        return [np.abs(value)]
    return [np.abs(bound) for bound in flatten(_linear(instruction, operands, bounds))]


def _error(instruction, operands, value):
    op, values = instruction.op, [operand.value for operand in operands]
    sizes, bounds = [_size(x) for x in values], [operand.bound for operand in operands]
    if op in PRODUCTS:
        carried = [_apply(instruction, [sizes[0], bounds[1]]) + _apply(instruction, [bounds[0], sizes[1] + bounds[1]])]
    elif op in GROUPS["elementwise"]:
        carried = [sum(_sensitivity(instruction, values, i, bound, value) for i, bound in enumerate(bounds))]
    elif op == "iota":
        carried = [np.zeros(value.shape)]
    else:
        carried = flatten(_linear(instruction, operands, bounds))

    if op in SUMS:
        ones = [np.ones(x.shape) if _is_float(x) else x for x in values]
        terms, totals = (flatten(_linear(instruction, operands, arrays)) for arrays in (ones, sizes))
        rounded = [(1 + count / 2) * total for count, total in zip(terms, totals, strict=True)]
    elif op in GROUPS["elementwise"] or op == "iota":
        rounded = [np.abs(value) + (op in ("sine", "cosine", "log"))]  # Near their zeros, errors are absolute.
    else:
        return carried
    dtype = next(leaves(instruction.shape)).dtype
    unit = _epsilon(dtype) + (8 * _epsilon(accumulator(dtype)) if op in GROUPS["transcendental"] else 0)
    flushed = float(ml_dtypes.finfo(dtype.numpy).smallest_normal)
    return [error + unit * size + flushed for error, size in zip(carried, rounded, strict=True)]


def _sensitivity(instruction, values, i, bound, value):
    """How far an elementwise op's `value` moves when operand `i` is off by `bound`."""
    if not _is_float(bound):
        return np.zeros(value.shape)
    moved = [_apply(instruction, [*values[:i], values[i] + error, *values[i + 1 :]]) for error in (bound, -bound)]
    return np.maximum(*(np.abs(other - value) for other in moved))


def _linear(instruction, operands, arrays):
    """Move and sum `arrays` as `instruction` does its operands."""
    if instruction.op == "select-and-scatter":
        arrays = [operands[0].value, *arrays[1:]]
    return _apply(instruction, arrays)


def _apply(instruction, values):
    shape = instruction.shape
    if isinstance(shape, Shape) and shape.dtype.is_float:
        shape = replace(shape, dtype=DType.f64)
    if instruction.op == "bitcast":
        values = [as_stored(values[0], instruction.operands[0].array)]
    return apply(instruction.op, values, instruction.attrs, shape)


def _size(x):
    """An infinity is only ever the identity of a maximum or minimum, and adds nothing."""
    return np.where(np.isinf(x), 0, np.abs(x)) if _is_float(x) else x


def _is_float(x):
    return x.dtype == np.float64


def _epsilon(dtype):
    return float(ml_dtypes.finfo(dtype.numpy).eps)

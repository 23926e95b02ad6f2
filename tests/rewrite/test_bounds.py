"""The bounds that rules rely on hold for every element, by the reference."""

import itertools

import numpy as np
import pytest

from egxla import reference
from egxla.errors import ShapeError
from egxla.hlo.attributes import Attributes
from egxla.hlo.ops import GROUPS, OPS, infer_shape
from egxla.hlo.shape import DType, Shape
from egxla.hlo.tensor import Bounds, Tensor
from egxla.rewrite.bounds import bounds_of
from egxla.rewrite.egraph import Head

ENDS = {DType.s8: (-128, -9, -1, 0, 1, 3, 8, 127), DType.u8: (0, 1, 3, 8, 127, 128, 255)}


def accepts(op, dtype):
    try:
        infer_shape(op, [Shape(dtype)] * OPS[op].arity, Attributes())
    except ShapeError:
        return False
    return True


@pytest.mark.parametrize(
    ("op", "dtype"), [(op, dtype) for op in GROUPS["unary"] + GROUPS["binary"] for dtype in ENDS if accepts(op, dtype)]
)
def test_an_integer_op_stays_within_its_bounds(op, dtype):
    ranges = [Bounds(*ends) for ends in itertools.combinations_with_replacement(ENDS[dtype], 2)]
    for given in itertools.product(ranges, repeat=OPS[op].arity):
        arrays = np.meshgrid(*(np.arange(low, high + 1).astype(dtype.numpy) for low, high in given))
        shape = Shape(dtype, arrays[0].shape)
        found = bounds_of(Head(op, Attributes(), shape), [Tensor(shape, bounds=bounds) for bounds in given], False)
        if found:
            result = reference.apply(op, arrays, Attributes(), shape)
            assert found.low <= result.min() <= result.max() <= found.high, given

"""The op table and the builder."""

import numpy as np
import pytest

from egxla.errors import ShapeError
from egxla.hlo.attributes import Padding, Range, WindowDim
from egxla.hlo.builder import build, constant, parameter
from egxla.hlo.ops import GROUPS, OPS
from egxla.hlo.shape import DType, Shape

X = parameter(0, Shape(DType.bf16, (2, 3)))


def test_defaults_are_filled_in():
    assert dict(OPS["compare"].make_attrs(direction="LT")) == {"direction": "LT", "type": None}


def test_attributes_that_mean_the_same_are_equal():
    assert OPS["compare"].make_attrs(direction="LT", type="FLOAT") == OPS["compare"].make_attrs(direction="LT")
    assert OPS["dot"].make_attrs(operand_precision=["DEFAULT", "default"]) == OPS["dot"].make_attrs()
    assert repr(OPS["reverse"].make_attrs(dimensions=np.arange(2))) == "Attributes(dimensions=(0, 1))"


def test_plain_tuples_become_named_ones():
    assert OPS["slice"].make_attrs(slice=[(0, 2)]).slice == (Range(0, 2, 1),)
    assert OPS["pad"].make_attrs(padding=[[1, -1]]).padding == (Padding(1, -1, 0),)
    assert OPS["convolution"].make_attrs(window=[(3, 2)], dim_labels="b0f_0io->b0f").window == (WindowDim(3, 2),)


@pytest.mark.parametrize(
    ("attrs", "message"),
    [
        ({}, "needs the attribute 'dimensions'"),
        ({"dimension": [0]}, "did you mean 'dimensions'"),
        ({"dimensions": 1}, "must be a list of integers"),
        ({"dimensions": [0.5]}, "must be a list of integers"),
    ],
)
def test_wrong_attributes_are_refused(attrs, message):
    with pytest.raises(ShapeError, match=message):
        build("reverse", X, **attrs)


def test_only_the_declared_parts_of_a_shape_are_read():
    other = Shape(DType.f32, (6,))
    assert build("reshape", X, shape=other).shape == Shape(DType.bf16, (6,))
    assert build("convert", X, shape=other).shape == Shape(DType.f32, (2, 3))
    assert build("negate", X, shape=other).shape == X.shape


def test_a_declared_part_must_be_given():
    with pytest.raises(ShapeError, match="reshape: needs a shape"):
        build("reshape", X)


def test_a_dot_gives_its_operands_type_unless_told_otherwise():
    dims = {"lhs_contracting_dims": [1], "rhs_contracting_dims": [1]}
    assert build("dot", X, X, **dims).shape == Shape(DType.bf16, (2, 2))
    assert build("dot", X, X, shape=Shape(DType.f32), **dims).shape == Shape(DType.f32, (2, 2))


def test_a_constant_has_its_values_shape():
    assert constant(np.zeros((2, 0), np.int8)).shape == Shape(DType.s8, (2, 0))


def test_unary_and_binary_ops_need_nothing_but_operands():
    for group, arity in (("unary", 1), ("binary", 2)):
        for op in map(OPS.get, GROUPS[group]):
            assert (op.arity, op.attributes, op.declares) == (arity, (), frozenset())
            assert "elementwise" in op.groups

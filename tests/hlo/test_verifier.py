"""The mistakes that only code can make, since the parser refuses them in text."""

from dataclasses import replace

import pytest

from egxla.errors import ShapeError
from egxla.hlo.attributes import Attributes
from egxla.hlo.builder import build, parameter
from egxla.hlo.module import Computation, Instruction, Module
from egxla.hlo.shape import DType, Shape
from egxla.hlo.verifier import verify

X, Y = parameter(0, Shape(DType.f32), "x"), parameter(1, Shape(DType.f32), "y")
LESS = build("compare", X, Y, direction="LT", name="less")


@pytest.mark.parametrize(
    ("parameters", "root", "message"),
    [
        ((X,), LESS, "'y': 'main' uses it, but it is not among its parameters"),
        ((Y, X), LESS, "lists it as parameter 0"),
        ((X, Y), replace(LESS, shape=X.shape), r"'less': compare gives pred\[\]"),
        ((X, Y), replace(LESS, attrs=Attributes(direction="LT")), "complete, canonical"),
        ((X, Y), replace(LESS, attrs=Attributes(direction=["LT"], type=None)), "direction must be one of"),
        ((X,), Instruction("negat", X.shape, (X,)), "did you mean 'negate'"),
    ],
)
def test_a_broken_computation_is_refused(parameters, root, message):
    with pytest.raises(ShapeError, match=message):
        verify(Module("m", Computation("main", parameters, root)))


def test_callees_are_verified():
    callee = Computation("callee", (X,), Instruction("not", X.shape, (X,)))
    with pytest.raises(ShapeError, match="not: the element type"):
        verify(Module("m", Computation("main", (X,), build("call", X, to_apply=callee))))

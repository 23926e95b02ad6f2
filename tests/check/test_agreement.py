from math import inf, nan

import numpy as np
import pytest

from egxla.check import compare

pytestmark = pytest.mark.filterwarnings("error")


def f32(*values):
    return np.array(values, np.float32)


def test_floats_are_compared_in_norm():
    (agreement,) = compare(f32(1000, 0.1), f32(1000, 0))
    assert agreement.ok
    assert agreement.error == pytest.approx(1e-4)


def test_each_output_is_reported_with_its_worst_element():
    agreements = compare((f32(1), (f32(3, 5),)), (f32(1), (f32(3, 4),)))
    assert list(map(str, agreements)) == [
        "output 0: agrees, with relative error 0.0e+00",
        "output 1: relative error 2.0e-01 is over 2e-04; element [1] is 5.0, not 4.0",
    ]


@pytest.mark.parametrize(
    ("got", "want", "ok"),
    [
        (f32(nan, inf, -0.0), f32(nan, inf, 0.0), True),
        (f32(), f32(), True),
        (f32(nan), f32(1), False),
        (f32(1), f32(nan), False),
        (f32(-inf), f32(inf), False),
        (f32(inf, 1), f32(inf, 2), False),
        (f32(1e-30), f32(0), False),
        (np.array(1.001, np.float16), np.array(1, np.float16), True),
        (np.array([1e300 * (1 + 1e-14)]), np.array([1e300]), True),
        (np.array([2e-300]), np.array([1e-300]), False),
        (np.array([2**62 + 1]), np.array([2**62]), False),
        (np.array([True]), np.array([True]), True),
        (np.array([True]), np.array([False]), False),
        (f32(1), np.array([1.0]), False),
        (f32(1), f32(1, 1), False),
        ((f32(1),), (f32(1), f32(1)), False),
    ],
)
def test_verdicts(got, want, ok):
    assert all(agreement.ok for agreement in compare(got, want)) == ok

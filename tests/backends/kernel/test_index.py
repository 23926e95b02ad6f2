"""Simplified indices keep their values, their ranges hold, and they stay linear where they can."""

import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from egxla.backends.kernel.index import Axis, Index, ravel, unravel

AXES = Axis(0, 4), Axis(1, 6), Axis(2, 3)
POINTS = [dict(zip(AXES, point, strict=True)) for point in itertools.product(*(range(a.extent) for a in AXES))]
OPERATIONS = {
    "scale": lambda x, n, _: x * (n - 4),
    "shift": lambda x, n, _: x + (n - 7),
    "divide": lambda x, n, _: x // n,
    "remainder": lambda x, n, _: x % n,
    "add": lambda x, n, other: x + other * n,
}


def value(index, point):
    def of(term):
        if isinstance(term, Axis):
            return point[term]
        assert term.dividend.low >= 0
        return divmod(value(term.dividend, point), term.divisor)[term.remainder]

    return index.constant + sum(factor * of(term) for term, factor in index.terms.items())


@settings(max_examples=400)
@given(st.lists(st.tuples(st.sampled_from(list(OPERATIONS)), st.integers(1, 12), st.integers(0, 20)), max_size=8))
def test_an_index_has_the_value_that_integer_arithmetic_gives(steps):
    known = [(Index.of(axis), [point[axis] for point in POINTS]) for axis in AXES]
    for name, n, choice in steps:
        (x, xs), (other, others) = known[-1], known[choice % len(known)]
        operation = OPERATIONS[name]
        known.append((operation(x, n, other), [operation(a, n, b) for a, b in zip(xs, others, strict=True)]))
    index, expected = known[-1]
    assert [value(index, point) for point in POINTS] == expected
    assert index.low <= min(expected) and max(expected) <= index.high


def test_reshaping_there_and_back_leaves_no_division():
    position = ravel(tuple(map(Index.of, AXES)), [4, 6, 3])
    assert ravel(unravel(position, [9, 2, 4]), [9, 2, 4]) == position


def test_a_divided_axis_has_no_stride():
    i, j, _ = map(Index.of, AXES)
    index = i * 10 + j // 4
    assert [index.stride(axis) for axis in AXES] == [10, None, 0]

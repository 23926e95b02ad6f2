import numpy as np
import pytest

SUM = "x = s32[2,{n}] parameter(0)  init = s32[] constant(100)  ROOT r = s32[2] reduce(x, init), dimensions={{1}}"


@pytest.mark.parametrize("n", [0, 1, 2, 7, 12])
def test_the_init_counts_once(run, n):
    assert run(SUM.format(n=n) + ", to_apply=add", np.ones((2, n), np.int32)).tolist() == [100 + n] * 2


def test_a_reducer_may_use_arrays(run):
    by_reduce = """
    by_reduce {
      a = s32[] parameter(0)  b = s32[] parameter(1)
      vector = s32[1] reshape(b)
      ROOT r = s32[] reduce(vector, a), dimensions={0}, to_apply=add
    }"""
    x = np.arange(6, dtype=np.int32).reshape(2, 3)
    assert run(SUM.format(n=3) + ", to_apply=by_reduce", x, computations=by_reduce).tolist() == [103, 112]


def test_a_variadic_reduce_keeps_the_order(run):
    first_maximum = """
    first_maximum {
      a = s32[] parameter(0)  i = s32[] parameter(1)  b = s32[] parameter(2)  j = s32[] parameter(3)
      keep = pred[] compare(a, b), direction=GE
      value = s32[] select(keep, a, b)
      index = s32[] select(keep, i, j)
      ROOT r = (s32[], s32[]) tuple(value, index)
    }"""
    entry = """
        x = s32[7] constant({1, 2, 3, 8, 8, 4, 8})
        i = s32[7] iota(), iota_dimension=0
        zero = s32[] constant(0)
        ROOT r = (s32[], s32[]) reduce(x, i, zero, zero), dimensions={0}, to_apply=first_maximum
    """
    assert run(entry, computations=first_maximum) == (8, 3)


@pytest.mark.parametrize(
    ("window", "want"),
    [
        ("size=2 stride=2", [103, 112]),
        ("size=2 stride=2 pad=1_0", [201, 106]),
        ("size=2 rhs_dilate=2", [105, 110]),
        ("size=2 stride=3 lhs_dilate=2", [201, 204]),
        ("size=5", []),
    ],
)
def test_windows_are_padded_with_the_init(run, window, want):
    entry = f"""
        x = s32[4] constant({{1, 2, 4, 8}})
        init = s32[] constant(100)
        ROOT r = s32[{len(want)}] reduce-window(x, init), window={{{window}}}, to_apply=add
    """
    assert run(entry).tolist() == want


def test_select_and_scatter_takes_the_first_maximum_and_never_padding(run):
    entry = """
        x = s32[3] constant({-5, -1, -1})
        source = s32[4] constant({1, 10, 100, 1000})
        zero = s32[] constant(0)
        ROOT r = s32[3] select-and-scatter(x, source, zero), window={size=2 pad=1_1}, select=ge, scatter=add
    """
    assert run(entry).tolist() == [1, 110, 1000]

import tracemalloc

import numpy as np
import pytest

from egxla.hlo.builder import build, parameter
from egxla.hlo.module import Computation, Module
from egxla.hlo.shape import DType, Shape
from egxla.reference import evaluate


def test_a_loop_swaps_its_carries(run):
    fibonacci = """
    small {
      s = (s32[], s32[]) parameter(0)
      a = s32[] get-tuple-element(s), index=0
      limit = s32[] constant(50)
      ROOT r = pred[] compare(a, limit), direction=LT
    }
    step {
      s = (s32[], s32[]) parameter(0)
      a = s32[] get-tuple-element(s), index=0
      b = s32[] get-tuple-element(s), index=1
      c = s32[] call(a, b), to_apply=add
      ROOT r = (s32[], s32[]) tuple(b, c)
    }"""
    entry = "s = (s32[], s32[]) parameter(0)  ROOT r = (s32[], s32[]) while(s), condition=small, body=step"
    one = np.array(1, np.int32)
    assert run(entry, (one, one), computations=fibonacci) == (55, 89)


@pytest.mark.parametrize(
    ("selector", "want"),
    [
        ("pred[] constant(true)", 5),
        ("pred[] constant(false)", -5),
        ("s32[] constant(0)", 5),
        ("s32[] constant(-2)", -5),
        ("s32[] constant(2)", -5),
    ],
)
def test_false_and_indices_out_of_range_take_the_last_branch(run, selector, want):
    branches = """
    same { ROOT x = s32[] parameter(0) }
    opposite { x = s32[] parameter(0)  ROOT r = s32[] negate(x) }
    """
    entry = f"""
        which = {selector}
        x = s32[] constant(5)
        ROOT r = s32[] conditional(which, x, x), branch_computations={{same, opposite}}
    """
    assert run(entry, computations=branches) == want


def test_results_share_no_memory(run):
    x = np.zeros(3, np.int32)
    first, second = run("x = s32[3] parameter(0)  ROOT r = (s32[3], s32[3]) tuple(x, x)", x)
    first += 1
    assert x.tolist() == second.tolist() == [0, 0, 0]


def test_a_long_chain_needs_no_stack_and_little_memory():
    x = last = parameter(0, Shape(DType.f32, (10_000,)))
    for _ in range(2001):
        last = build("negate", last)
    tracemalloc.start()
    result = evaluate(Module("chain", Computation("main", (x,), last)), [np.ones(10_000, np.float32)])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (result == -1).all()
    assert peak < 100 * result.nbytes

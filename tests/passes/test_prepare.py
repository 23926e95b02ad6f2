"""What the optimizer may assume of a prepared module, and that preparing keeps its meaning."""

import itertools

import numpy as np
import pytest
from preparing import find, ops, prepare

from egxla.reference import evaluate


def test_calls_and_fusions_are_inlined_everywhere_with_their_names_and_places():
    module = prepare("""
        plus { a = f32[] parameter(0) b = f32[] parameter(1) ROOT sum = f32[] add(a, b) }
        reducer { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] call(a, b), to_apply=plus }
        fused {
          x = f32[3] parameter(0)
          zero = f32[] constant(0)
          total = f32[] reduce(x, zero), dimensions={0}, to_apply=reducer
          ROOT both = (f32[3], f32[]) tuple(x, total)
        }
        main {
          x = f32[3] parameter(0)
          both = (f32[3], f32[]) fusion(x), kind=kInput, calls=fused
          ROOT r = f32[] get-tuple-element(both), index=1
        }
    """)
    assert list(map(ops, module.computations)) == [["add"], ["constant", "reduce"]]
    assert [(c.root.name, c.root.location.line) for c in module.computations] == [("sum", 2), ("total", 7)]


@pytest.mark.parametrize("layout", list(itertools.permutations(range(3))))
def test_a_bitcast_keeps_the_order_in_memory(layout):
    module = prepare(f"""
        main {{
          x = s32[2,3,4] parameter(0)
          moved = s32[2,3,4]{{{",".join(map(str, layout))}}} copy(x)
          ROOT cast = u32[4,2,3]{{0,2,1}} bitcast(moved)
        }}
    """)
    x = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    np.testing.assert_equal(evaluate(module, [x]).transpose(1, 2, 0).ravel(), x.transpose(layout[::-1]).ravel())
    assert set(ops(module.entry)) == {"transpose", "bitcast-convert", "reshape"}
    assert all(i.shape.layout is None for i in module.entry.instructions)


def test_scalar_predicates_and_bounds_are_broadcast():
    module = prepare("""
        main {
          p = pred[] parameter(0)
          x = f32[3] parameter(1)
          one = f32[] constant(1)
          clamped = f32[3] clamp(one, x, x)
          ROOT r = f32[3] select(p, x, clamped)
        }
    """)
    assert ops(module.entry) == ["broadcast", "constant", "broadcast", "clamp", "select"]


def test_a_loop_over_an_array_carries_a_tuple():
    module = prepare("""
        small { i = s32[] parameter(0) five = s32[] constant(5) ROOT lt = pred[] compare(i, five), direction=LT }
        next { i = s32[] parameter(0) one = s32[] constant(1) ROOT j = s32[] add(i, one) }
        main { i = s32[] parameter(0) ROOT loop = s32[] while(i), condition=small, body=next }
    """)
    assert ops(module.entry) == ["tuple", "while", "get-tuple-element"]


def test_nested_tuples_are_flat_inside_and_nested_at_the_entry():
    state = "(s32[], ((), (f32[2], f32[2])))"
    module = prepare(f"""
        small {{
          s = {state} parameter(0)
          i = s32[] get-tuple-element(s), index=0
          three = s32[] constant(3)
          ROOT lt = pred[] compare(i, three), direction=LT
        }}
        swap {{
          s = ((), (f32[2], f32[2])) parameter(0)
          none = () get-tuple-element(s), index=0
          pair = (f32[2], f32[2]) get-tuple-element(s), index=1
          a = f32[2] get-tuple-element(pair), index=0
          b = f32[2] get-tuple-element(pair), index=1
          swapped = (f32[2], f32[2]) tuple(b, a)
          ROOT r = ((), (f32[2], f32[2])) tuple(none, swapped)
        }}
        same {{ ROOT s = ((), (f32[2], f32[2])) parameter(0) }}
        step {{
          s = {state} parameter(0)
          i = s32[] get-tuple-element(s), index=0
          rest = ((), (f32[2], f32[2])) get-tuple-element(s), index=1
          one = s32[] constant(1)
          j = s32[] add(i, one)
          chosen = ((), (f32[2], f32[2])) conditional(i, rest, rest), branch_computations={{swap, same}}
          next = {state} tuple(j, chosen)
          ROOT held = {state} opt-barrier(next)
        }}
        main {{
          s = {state} parameter(0)
          ROOT loop = {state} while(s), condition=small, body=step
        }}
    """)
    assert str(module.entry.root.shape) == str(module.entry.parameters[0].shape) == state
    assert [str(loop.shape) for loop in find(module, "while")] == ["(s32[], f32[2], f32[2])"]


LOOP = """
    small {
      s = (s32[], f32[1], f32[2], f32[3], f32[1]) parameter(0)
      i = s32[] get-tuple-element(s), index=0
      three = s32[] constant(3)
      ROOT lt = pred[] compare(i, three), direction=LT
    }
    step {
      s = (s32[], f32[1], f32[2], f32[3], f32[1]) parameter(0)
      i = s32[] get-tuple-element(s), index=0
      feeder = f32[1] get-tuple-element(s), index=1
      loner = f32[2] get-tuple-element(s), index=2
      fixed = f32[3] get-tuple-element(s), index=3
      one = s32[] constant(1)
      j = s32[] add(i, one)
      feeder2 = f32[1] add(feeder, feeder)
      loner2 = f32[2] add(loner, loner)
      ROOT next = (s32[], f32[1], f32[2], f32[3], f32[1]) tuple(j, feeder2, loner2, fixed, feeder)
    }
    main {
      start = (s32[], f32[1], f32[2], f32[3], f32[1]) parameter(0)
      first = (s32[], f32[1], f32[2], f32[3], f32[1]) while(start), condition=small, body=step
      second = (s32[], f32[1], f32[2], f32[3], f32[1]) while(first), condition=small, body=step
      ROOT r = %s
    }
"""


@pytest.mark.parametrize(
    ("result", "carried"),
    [
        ("s32[] get-tuple-element(first), index=0", ["(s32[])"]),
        ("f32[2] get-tuple-element(first), index=2", ["(s32[], f32[2])"]),
        ("f32[3] get-tuple-element(first), index=3", []),
        ("f32[1] get-tuple-element(first), index=4", ["(s32[], f32[1], f32[1])"]),
        ("f32[2] get-tuple-element(second), index=2", ["(s32[], f32[2])"] * 2),
    ],
    ids=["counter", "self-contained", "never changes", "fed by another", "after another loop"],
)
def test_loops_carry_only_what_is_needed(result, carried):
    assert [str(loop.shape) for loop in find(prepare(LOOP % result), "while")] == carried


def test_equal_reducers_become_one_and_unequal_ones_do_not():
    module = prepare("""
        first { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] maximum(a, b) }
        renamed { x = f32[] parameter(0) y = f32[] parameter(1) ROOT z = f32[] maximum(x, y) }
        left { ROOT a = f32[] parameter(0) b = f32[] parameter(1) }
        right { a = f32[] parameter(0) ROOT b = f32[] parameter(1) }
        main {
          x = f32[1] parameter(0)
          init = f32[] constant(7)
          a = f32[] reduce(x, init), dimensions={0}, to_apply=first
          b = f32[] reduce(x, init), dimensions={0}, to_apply=renamed
          c = f32[] reduce(x, init), dimensions={0}, to_apply=left
          d = f32[] reduce(x, init), dimensions={0}, to_apply=right
          ROOT all = (f32[], f32[], f32[], f32[]) tuple(a, b, c, d)
        }
    """)
    assert [reduce.attrs.to_apply.name for reduce in find(module, "reduce")] == ["first", "first", "left", "right"]

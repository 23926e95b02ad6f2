"""The passes over loops and conditionals. `prepare` checks that each result means what its input did."""

import pytest
from preparing import assert_tuples_are_flat, find, ops, prepare
from programs import Family, generate

from egxla.hlo.parser import parse
from egxla.passes import PREPARE, run_pipeline
from egxla.passes.trip_count import trip_count
from egxla.reference import evaluate

STATE = "(s32[], s32[], f32[4], f32[4], f32[4])"


def unpacked(state="s"):
    names = zip("inabw", STATE[1:-1].split(", "), strict=True)
    return "\n".join(f"{x} = {shape} get-tuple-element({state}), index={k}" for k, (x, shape) in enumerate(names))


def counting(name, body, results, test="limit = s32[] constant(3)"):
    """The condition and body of `for (; i < limit; i++) a, b, w = results`."""
    return f"""
        {name}_test {{
          s = {STATE} parameter(0) {unpacked()} {test}
          ROOT more = pred[] compare(i, limit), direction=LT
        }}
        {name}_body {{
          s = {STATE} parameter(0) {unpacked()} {body}
          one = s32[] constant(1)
          j = s32[] add(i, one)
          ROOT next = {STATE} tuple(j, n, {results})
        }}
    """


def loop(body, results, start="x, y, z", used="a", callees="", **test):
    """A module around one loop, whose `i` starts at 0, and whose `n` is a parameter."""
    return f"""
        plus {{ p = f32[] parameter(0) q = f32[] parameter(1) ROOT sum = f32[] add(p, q) }}
        {callees} {counting("outer", body, results, **test)}
        main {{
          count = s32[] parameter(0) x = f32[4] parameter(1) y = f32[4] parameter(2) z = f32[4] parameter(3)
          zero = s32[] constant(0)
          two = f32[] constant(2)
          twos = f32[4] broadcast(two), dimensions={{}}
          four = f32[] multiply(two, two)
          fours = f32[4] broadcast(four), dimensions={{}}
          start = {STATE} tuple(zero, count, {start})
          loop = {STATE} while(start), condition=outer_test, body=outer_body {unpacked("loop")}
          ROOT used = ({", ".join("f32[4]" for _ in used.split(","))}) tuple({used})
        }}
    """


def work(computation):
    return [op for op in ops(computation) if op not in ("get-tuple-element", "tuple", "constant")]


def only_loop(text):
    (found,) = find(prepare(text), "while")
    return found


def arrays_carried(found):
    return sum(shape.rank for shape in found.shape.elements)


def test_an_invariant_carry_is_its_initial_value_after_the_loop():
    module = prepare(loop("c = f32[4] add(a, w)", "c, b, w", used="a, w"))
    assert module.entry.results[1] is module.entry.parameters[3]


@pytest.mark.parametrize("splat", ["twos", "fours"])
def test_an_invariant_splat_moves_into_the_body(splat):
    found = only_loop(loop("c = f32[4] add(a, w)", "c, b, w", start=f"x, y, {splat}"))
    assert arrays_carried(found) == 1 and work(found.attrs.body) == ["add", "broadcast", "add"]


@pytest.mark.parametrize(("value", "carried"), [(2, 1), (3, 2)])
def test_a_carry_is_invariant_if_it_is_reset_to_the_constant_that_it_started_as(value, carried):
    body = f"c = f32[4] add(a, w) k = f32[] constant({value}) ks = f32[4] broadcast(k), dimensions={{}}"
    assert arrays_carried(only_loop(loop(body, "c, b, ks", start="x, y, twos"))) == carried


@pytest.mark.parametrize(
    ("start", "body", "carried"),
    [
        ("x, x, z", "c = f32[4] add(a, a) d = f32[4] add(b, b)", 1),
        ("x, x, z", "c = f32[4] add(a, b) d = f32[4] add(b, a)", 1),
        ("x, y, z", "c = f32[4] add(a, a) d = f32[4] add(b, b)", 2),
        ("x, x, z", "c = f32[4] add(a, a) d = f32[4] multiply(b, b)", 2),
        ("x, x, x", "c = f32[4] add(a, a) d = f32[4] add(b, w)", 3),
        ("x, x, z", "c = f32[4] opt-barrier(a) d = f32[4] opt-barrier(b)", 2),
    ],
    ids=["alike", "crosswise", "start apart", "step apart", "part in the second trip", "behind barriers"],
)
def test_carries_are_merged_if_they_start_and_stay_equal(start, body, carried):
    assert arrays_carried(only_loop(loop(body, "c, d, w", start=start, used="a, b"))) == carried


PRODUCT = "c = f32[4] dot(e, a), lhs_contracting_dims={1}, rhs_contracting_dims={0}"


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("e = f32[4] tanh(w) f = f32[4] multiply(e, b) c = f32[4] add(a, f)", ["add"]),
        (
            "k = f32[] constant(0) e = f32[] reduce(w, k), dimensions={0}, to_apply=plus "
            "f = f32[4] broadcast(e), dimensions={} c = f32[4] add(a, f)",
            ["broadcast", "add"],
        ),
        (
            f"m = f32[4,4] broadcast(w), dimensions={{0}} e = f32[4,4] negate(m) {PRODUCT}",
            ["broadcast", "negate", "dot"],
        ),
        (f"e = f32[4,4] iota(), iota_dimension=0 {PRODUCT}", ["iota", "dot"]),
        ("e = f32[4] reverse(w), dimensions={0} c = f32[4] add(a, e)", ["reverse", "add"]),
        ("e = f32[4] opt-barrier(w) f = f32[4] tanh(e) c = f32[4] add(a, f)", ["opt-barrier", "tanh", "add"]),
        ("k = f32[4] constant({1, 2, 3, 4}) e = f32[4] negate(k) c = f32[4] add(a, e)", ["negate", "add"]),
    ],
    ids=["elementwise", "reduce", "enlarged", "iota", "move", "behind a barrier", "foldable"],
)
def test_invariant_work_is_hoisted_unless_it_is_free(body, left):
    assert work(only_loop(loop(body, "c, b, w")).attrs.body) == ["add", *left]


def test_work_is_hoisted_from_a_condition():
    found = only_loop(loop("c = f32[4] add(a, a)", "c, b, w", test="limit = s32[] add(n, n)"))
    assert work(found.attrs.condition) == ["compare"]


def nest(inner, results, start="a, b, w", **keywords):
    """A loop in a loop. The outer one takes `a` and `b` from the inner one."""
    body = f"""
        zero = s32[] constant(0)
        start = {STATE} tuple(zero, n, {start})
        inner = {STATE} while(start), condition=inner_test, body=inner_body
        c = f32[4] get-tuple-element(inner), index=2
        d = f32[4] get-tuple-element(inner), index=3
        sum = f32[4] add(a, c)
    """
    return loop(body, "sum, d, w", callees=counting("inner", inner, results), **keywords)


def test_work_is_hoisted_out_of_a_whole_nest():
    assert "tanh" in ops(prepare(nest("e = f32[4] tanh(w) c = f32[4] add(a, e)", "c, b, w")).entry)


def test_a_carry_that_only_goes_round_through_an_inner_loop_is_dead():
    module = prepare(nest("c = f32[4] add(a, a) d = f32[4] tanh(b)", "c, d, w"))
    assert list(map(arrays_carried, find(module, "while"))) == [1, 1]


@pytest.mark.parametrize(("limit", "outermost"), [("constant(3)", 2), ("add(n, n)", 1)])
def test_an_invariant_loop_is_hoisted_only_if_it_is_sure_to_run(limit, outermost):
    module = prepare(nest("c = f32[4] add(a, a)", "c, b, w", start="w, w, w", test=f"limit = s32[] {limit}"))
    assert ops(module.entry).count("while") == outermost


@pytest.mark.parametrize(("limit", "left"), [(-1, []), (0, []), (1, ["tanh"]), (2, ["while"])])
def test_a_loop_that_runs_at_most_once_is_straight_code(limit, left):
    assert work(prepare(loop("c = f32[4] tanh(a)", "c, b, w", test=f"limit = s32[] constant({limit})")).entry) == left


def counter(dtype, first, test, stop, advance, step):
    return parse(f"""
        test {{
          s = ({dtype}[]) parameter(0) i = {dtype}[] get-tuple-element(s), index=0 stop = {dtype}[] constant({stop})
          ROOT more = pred[] {test}
        }}
        body {{
          s = ({dtype}[]) parameter(0) i = {dtype}[] get-tuple-element(s), index=0 step = {dtype}[] constant({step})
          j = {dtype}[] {advance}
          ROOT next = ({dtype}[]) tuple(j)
        }}
        main {{
          first = {dtype}[] constant({first})
          start = ({dtype}[]) tuple(first)
          ROOT loop = ({dtype}[]) while(start), condition=test, body=body
        }}
    """).entry.root


@pytest.mark.parametrize(
    ("dtype", "first", "direction", "stop", "step", "trips"),
    [
        ("s32", 0, "LT", 10, 3, 4),
        ("s32", 0, "LE", 9, 3, 4),
        ("s32", 9, "GE", 0, -1, 10),
        ("s32", 0, "NE", 12, 4, 3),
        ("s32", 0, "NE", 13, 4, None),
        ("s32", 5, "EQ", 5, 1, 1),
        ("s32", 5, "LT", 5, -1, 0),
        ("s32", 0, "LT", 5, 0, None),
        ("s32", 0, "LT", 5, -1, None),
        ("s8", 0, "LT", 127, 1, 127),
        ("s8", 0, "LE", 127, 1, None),
        ("s8", 120, "LT", 127, 10, None),
        ("s8", 127, "GT", 0, 1, 1),
        ("u8", 5, "GT", 0, 255, 5),
        ("u8", 5, "GE", 0, 255, None),
        ("f32", 0, "LT", 10, 1, None),
    ],
)
def test_trips_are_counted_unless_the_counter_wraps_around(dtype, first, direction, stop, step, trips):
    test = f"compare(i, stop), direction={direction}"
    assert trip_count(counter(dtype, first, test, stop, "add(i, step)", step)) == trips


@pytest.mark.parametrize(("advance", "step"), [("add(step, i)", 2), ("subtract(i, step)", -2)])
def test_trips_are_counted_however_the_loop_is_written(advance, step):
    assert trip_count(counter("s32", 0, "compare(stop, i), direction=GT", 10, advance, step)) == 5


def conditional(selector, second="y"):
    def branch(name, op):
        return f"""
            {name} {{
              s = (f32[4], f32[4]) parameter(0)
              a = f32[4] get-tuple-element(s), index=0
              b = f32[4] get-tuple-element(s), index=1
              c = f32[4] {op}
              d = f32[4] tanh(b)
              ROOT both = (f32[4], f32[4]) tuple(c, d)
            }}
        """

    return f"""
        {branch("first", "negate(a)")} {branch("last", "add(a, b)")}
        main {{
          n = s32[] parameter(0) x = f32[4] parameter(1) y = f32[4] parameter(2)
          one = s32[] constant(1)
          ones = f32[4] constant({{1, 1, 1, 1}})
          selector = {selector}
          both = (f32[4], f32[4]) tuple(x, {second})
          chosen = (f32[4], f32[4]) conditional(selector, both, both), branch_computations={{first, last}}
          ROOT r = f32[4] get-tuple-element(chosen), index=0
        }}
    """


@pytest.mark.parametrize(
    ("selector", "left"),
    [
        ("pred[] constant(true)", ["negate"]),
        ("pred[] compare(one, one), direction=LT", ["add"]),
        ("s32[] subtract(one, one)", ["negate"]),
        ("s32[] negate(one)", ["add"]),
        ("s32[] constant(7)", ["add"]),
        ("s32[] opt-barrier(one)", ["opt-barrier", "conditional"]),
    ],
)
def test_a_constant_selector_leaves_only_its_branch(selector, left):
    assert work(prepare(conditional(selector)).entry) == left


@pytest.mark.parametrize(("second", "taken"), [("y", [1, 2]), ("ones", [1, 1])])
def test_branches_take_and_give_only_what_is_needed_and_not_constant(second, taken):
    (found,) = find(prepare(conditional("s32[] negate(n)", second)), "conditional")
    assert [len(operand.operands) for operand in found.operands[1:]] == taken and str(found.shape) == "(f32[4])"


def test_a_long_body_needs_no_recursion():
    chain = " ".join(f"e{k + 1} = f32[4] negate(e{k})" for k in range(3000))
    found = only_loop(loop(f"e0 = f32[4] negate(w) {chain} c = f32[4] add(a, e3000)", "c, b, w"))
    assert work(found.attrs.body) == ["add", "add"]


def test_random_programs_give_each_pass_work_and_keep_their_meaning():
    busy = set()
    for seed in range(100):
        program = generate(Family.EXACT, seed, range(8))
        prepared, records = run_pipeline(program.module, PREPARE)
        assert_tuples_are_flat(prepared)
        program.check(evaluate(prepared, program.inputs), "strict")
        busy |= {record.name for record in records if record.changed}
    assert busy >= {step.name for step in PREPARE[-1].passes}

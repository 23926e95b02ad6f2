"""What each part of a rule matches and builds."""

import pytest
from rewriting import Saturated

import egxla

XY = "x = f32[2,3] parameter(0); y = f32[2,3] parameter(1);"
ZERO = "c = f32[] constant(0); zero = f32[2,3] broadcast(c), dimensions={};"


def rule(match, to, **keys):
    return "\n  ".join(["- rule: r", f"match: {match}", f"to: {to}", *(f"{k}: {v}" for k, v in keys.items())])


def test_a_commutative_op_matches_in_either_order_and_no_other_does():
    rules = rule("op(x, splat(0))", "x", **{"for": "{op: [add, subtract]}"})
    assert Saturated(rules, XY + ZERO + "z = f32[2,3] add(zero, x)").equals("x")
    assert Saturated(rules, XY + ZERO + "z = f32[2,3] subtract(x, zero)").equals("x")
    assert not Saturated(rules, XY + ZERO + "z = f32[2,3] subtract(zero, x)").equals("x")


@pytest.mark.parametrize(("operands", "fires"), [("n, n", True), ("n, y", False), ("y, n", False)])
def test_a_name_stands_for_one_value_in_every_order(operands, fires):
    program = XY + f"n = f32[2,3] negate(x); z = f32[2,3] maximum({operands})"
    assert Saturated(rule("maximum(m := negate(x), m)", "m"), program).equals("n") == fires


@pytest.mark.parametrize(("second", "fires"), [(0, True), (1, False)])
def test_a_repeated_attribute_must_be_equal(second, fires):
    program = XY + f"a = f32[2,3] reverse(x), dimensions={{0}}; b = f32[2,3] reverse(a), dimensions={{{second}}}"
    result = Saturated(rule("reverse(reverse(x, dimensions=d), dimensions=d)", "x"), program)
    assert (result.equals("x"), result.activity["r"].mismatched) == (fires, not fires)


def test_other_attributes_pass_through_unless_overridden():
    rules = rule("compare(x, y, direction='GT', **rest)", "compare(y, x, direction='LT', **rest)")
    result = Saturated(rules, XY + "z = pred[2,3] compare(x, y), direction=GT, type=TOTALORDER")
    assert result.equals("compare(y, x)")
    assert {(h.attrs.direction, h.attrs.type) for h in result.heads("compare")} == {
        ("GT", "TOTALORDER"),
        ("LT", "TOTALORDER"),
    }


def test_pythons_keywords_name_ops():
    program = "p = pred[2] parameter(0); q = pred[2] parameter(1); a = pred[2] and(p, q); z = pred[2] not(a)"
    assert Saturated(rule("not(and(p, q))", "or(not(p), not(q))"), program).equals("or_(not_(p), not_(q))")


def test_a_group_gives_a_rule_for_each_op():
    rules = rule("op(reshape(x))", "reshape(op(x), shape=root.shape)", **{"for": "{op: unary}"})
    result = Saturated(rules, XY + "r = f32[6] reshape(x); t = f32[6] tanh(r); z = pred[6] is-finite(t)")
    assert result.equals("reshape(is_finite(tanh(x)))")


def test_variadic_operands():
    rules = rule(
        "negate(concatenate(first, *rest, dimensions=d))",
        ">\n    concatenate(first, *[negate(x) for x in rest], dimensions=d)",
    )
    program = XY + "c = f32[6,3] concatenate(x, y, x), dimensions={0}; z = f32[6,3] negate(c)"
    assert Saturated(rules, program).equals("concatenate(x, negate(y), negate(x))")


def test_a_repeated_list_must_have_the_same_operands():
    rules = rule("maximum(c := concatenate(*xs), concatenate(*xs))", "c")
    program = XY + "w = f32[4,3] parameter(2); a = f32[4,3] concatenate(x, y), dimensions={0};"
    other = "b = f32[4,3] concatenate(w), dimensions={0}; z = f32[4,3] maximum(a, b)"
    assert not Saturated(rules, program + other).equals("a")
    assert Saturated(rules, program + "z = f32[4,3] maximum(a, a)").equals("a")


def test_several_patterns_share_what_a_let_builds():
    rules = """
    - rule: merge
      match: [tanh(x), negate(x)]
      let:
        both: concatenate(tanh(x), negate(x), dimensions=[0])
        rows: x.dims[0]
      to:
        - slice(both, slice=[(0, rows), (0, 3)])
        - slice(both, slice=[(rows, 2 * rows), (0, 3)])
    """
    result = Saturated(rules, XY + "a = f32[2,3] tanh(x); b = f32[2,3] negate(x); z = f32[2,3] add(a, b)")
    assert all(result.equals("slice(concatenate(a, b))", name) for name in "ab")


def test_a_let_is_computed_only_after_the_guards():
    rules = rule("negate(x)", "splat(depth)", let="{depth: 'x.dims[2]'}", when="x.rank > 2 and depth > 0")
    activity = Saturated(rules, XY + "z = f32[2,3] negate(x)").activity["r"]
    assert activity.refusal == (0, "`x.rank > 2` is false for x = f32[2,3]")


def test_a_splat_takes_the_shape_that_its_place_asks_for():
    rules = rule("negate(x)", "pad(multiply(splat(-1), x), splat(7), padding=[(0, 0), (0, 0)])")
    assert Saturated(rules, XY + "z = f32[2,3] negate(x)").equals("pad(multiply(-1, x), 7)")


def test_a_result_may_be_chosen_by_a_condition():
    rules = rule("reshape(reshape(x))", "x if x.dims == root.dims else reshape(x)")
    assert Saturated(rules, XY + "r = f32[6] reshape(x); z = f32[2,3] reshape(r)").equals("x")
    assert Saturated(rules, XY + "r = f32[6] reshape(x); z = f32[3,2] reshape(r)").equals("reshape(x)")


@pytest.mark.parametrize(("size", "fires"), [(8, True), (9, False)])
def test_guards_see_bounds(size, fires):
    rules = rule("remainder(i, splat(n))", "i", when="0 <= i.low and i.high < n")
    program = f"""i = s32[{size}] iota(), iota_dimension=0; c = s32[] constant(8)
        n = s32[{size}] broadcast(c), dimensions={{}}; z = s32[{size}] remainder(i, n)"""
    assert Saturated(rules, program).equals("i") == fires


def test_a_new_node_has_bounds():
    rules = rule("sqrt(x)", "abs(exponential(x))") + "\n- {rule: s, match: abs(x), when: x.low >= 0, to: x}"
    assert Saturated(rules, XY + "z = f32[2,3] sqrt(x)").equals("exponential(x)")


@pytest.mark.parametrize(
    ("tag", "modes"),
    [
        *((tag, ["default", "fast"]) for tag in ("signed-zero", "rounding", "reassociate")),
        *((tag, ["fast"]) for tag in ("real", "precision", "[rounding, real]")),
    ],
)
def test_tags_gate_floats_only(tag, modes):
    def fires(dtype, numerics):
        program = f"x = {dtype}[2] parameter(0); z = {dtype}[2] subtract(x, x)"
        return Saturated(rule("subtract(x, x)", "splat(0)", inexact=tag), program, numerics).equals("0")

    assert [mode for mode in ("strict", "default", "fast") if fires("f32", mode)] == modes
    assert fires("s32", "strict")


def test_a_helper_is_called_once_for_each_shape_and_not_for_each_place():
    seen = []
    program = XY + "a = f32[2,3] negate(x); b = f32[2,3] negate(y); z = f32[2,3] subtract(a, b)"
    result = Saturated(rule("negate(x)", "x", when="see(x.dims)"), program, see=seen.append)
    assert (seen, result.activity["r"].matches) == ([(2, 3)], 2)


@pytest.mark.parametrize(
    ("to", "message"),
    [
        ("transpose(x, dimensions=[1, 0])", r"it changes a shape: f32\[2,3\] would become f32\[3,2\]"),
        ("convert(x, dtype=f16)", r"it changes a shape: f32\[2,3\] would become f16\[2,3\]"),
        ("transpose(x, dimensions=[0])", "transpose: "),
        ("splat(1 / (x.rank - 2))", "ZeroDivisionError"),
        ("splat(x)", "a splat holds a number"),
        ("splat(0, dtype='f32')", ".*dtype= a type"),
        ("x.dims[0]", r"x.dims\[0\] is not a tensor, but of type int"),
    ],
)
def test_a_rule_that_goes_wrong_is_named_when_it_fires(to, message):
    with pytest.raises(egxla.RuleError, match=f"^mine.yaml:1: rule 'r': {message}"):
        Saturated(rule("negate(x)", to), XY + "z = f32[2,3] negate(x)")


def test_constants_fold_through_the_reference():
    program = "a = s32[2] constant({7, -7}); b = s32[2] constant({0, 2}); q = s32[2] divide(a, b); z = s32[2] add(q, a)"
    assert Saturated("", program).equals("[6, -10]")


def test_folding_has_a_size_budget_that_splats_are_free_of():
    assert Saturated("", "z = s32[4096] iota(), iota_dimension=0").heads("constant")
    assert not Saturated("", "z = s32[4097] iota(), iota_dimension=0").heads("constant")
    huge = "c = f32[] constant(3); b = f32[99999,99999] broadcast(c), dimensions={}; z = f32[99999,99999] negate(b)"
    assert Saturated("", huge).equals("-3")


def test_a_fusion_rule_marks_the_nodes_that_pass_its_guard():
    rules = """
    - rule: r
      fuse: pad(x, value)
      when: x.rank == 2
      starts: loop
      into: [loop, rows]
      operands: {x: same}
    """
    program = (
        XY
        + ZERO
        + """a = f32[3,3] pad(x, c), padding=1_0x0_0; r = f32[9] reshape(a)
        z = f32[10] pad(r, c), padding=1_0"""
    )
    egraph = Saturated(rules, program).egraph
    marks = {i.name: egraph.fusibility[node] for i, (_, node) in egraph.inputs.items() if node in egraph.fusibility}
    assert marks == {"a": [("r", ("loop",), ("loop", "rows"), ("same", "memory"))]}

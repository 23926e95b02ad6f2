"""The checker finds what is wrong with a rewrite from its pattern alone, and says so in a small counterexample."""

import pytest

import egxla
from egxla.check import Outcome


@pytest.mark.parametrize(
    "lines",
    [
        ("match: negate(subtract(x, y))", "to: subtract(x, y)"),
        ("match: divide(multiply(x, splat(2)), splat(2))", "when: is_integer(x)", "to: x"),
        ("match: compare(x, x, direction='EQ')", "to: splat(True)"),
        ("match: abs(x)", "when: is_integer(x) and x.low >= -1", "to: x"),
        ("match: divide(x, splat(c))", "when: is_integer(x) and c == 64", "to: shift_right_arithmetic(x, splat(6))"),
        ("match: reduce(x, init)", "when: x.size == root.size", "to: reshape(x)"),
        ("match: reduce(x, init, to_apply=f)", "when: x.size == 0", "to: splat(0)"),
        ("match: transpose(transpose(x, dimensions=p), dimensions=q)", "when: p == q and x.dims == root.dims", "to: x"),
        ("match: slice(pad(x, value))", "when: x.dims == root.dims", "to: x"),
        ("match: concatenate(x, *xs, dimensions=d)", "to: concatenate(*xs, x, dimensions=d)"),
        ("match: dot(a, b, **attrs)", "when: a.dims == b.dims", "to: dot(b, a, **attrs)"),
        ("match: convolution(x, reverse(w), **attrs)", "to: convolution(x, w, **attrs)"),
        ("match: dynamic_slice(dynamic_update_slice(x, u, *i), *j)", "when: u.dims == root.dims", "to: u"),
        ("match: gather(x, indices)", "when: is_constant(indices) and x.dims == root.dims", "to: x"),
        ("match: scatter(x, indices, u)", "when: is_splat(u) and u.splat == 0", "to: x", "inexact: [signed-zero]"),
        ("match: ['add(x, y)', 'subtract(x, y)']", "to: ['add(y, x)', 'subtract(y, x)']"),
        ("for: {op: [add, multiply, subtract]}", "match: op(x, y)", "to: op(y, x)"),
    ],
    ids=lambda lines: lines[0],
)
def test_a_wrong_result_fails(checked, lines):
    report = checked(*lines)
    assert report.outcome is Outcome.FAILED and "its two sides differ" in report.summary


@pytest.mark.parametrize(
    ("lines", "tag"),
    [
        (("match: add(x, splat(0))", "to: x"), "signed-zero"),
        (("match: divide(x, sqrt(y))", "to: multiply(x, rsqrt(y))"), "rounding"),
        (
            ("match: dot(add(a, b), c, **n)", "when: a.dtype == root.dtype", "to: add(dot(a, c, **n), dot(b, c, **n))"),
            "reassociate",
        ),
        (("match: subtract(x, x)", "to: splat(0)"), "real"),
        (("match: log(exponential(x))", "to: x"), "real"),
        (
            ("match: convert(y := convert(x))", "when: x.dtype == root.dtype == f32 and is_float(y)", "to: x"),
            "precision",
        ),
    ],
)
def test_the_tag_that_it_names_makes_an_inexact_rule_pass(checked, lines, tag):
    assert checked(*lines).details.endswith(f"inexact: [{tag}]")
    assert checked(*lines, f"inexact: [{tag}]").ok


@pytest.mark.parametrize(
    "lines",
    [
        ("match: multiply(x, splat(0))", "to: splat(0)", "inexact: [signed-zero]"),
        ("match: sqrt(x)", "to: multiply(sqrt(x), splat(1.001))", "inexact: [rounding]"),
        (
            "match: divide(x, splat(c))",
            "when: is_float(x) and c",
            "to: multiply(x, splat(1 / c))",
            "inexact: [rounding]",
        ),
        ("match: sqrt(multiply(x, x))", "to: x", "inexact: [real]"),
        ("match: sqrt(x)", "to: sqrt(negate(x))", "inexact: [real]"),
        (
            "match: add(x, y)",
            "when: x.dtype == f32",
            "to: convert(convert(add(x, y), dtype=bf16))",
            "inexact: [rounding]",
        ),
    ],
    ids=lambda lines: lines[0],
)
def test_a_tagged_rule_must_hold_within_its_tag(checked, lines):
    assert "can excuse" in checked(*lines).summary


def test_a_rounding_tag_says_nothing_of_overflow_even_beside_an_infinite_constant(checked):
    match = "match: dot(a, divide(b, broadcast(s, dimensions=())), **n)"
    to = "to: divide(dot(a, b, **n), broadcast(s, dimensions=()))"
    guard = "when: a.dtype == root.dtype == f32 and a.size > 1 and is_constant(a)"
    assert checked(match, guard, to, "inexact: [reassociate]").ok


def test_tags_excuse_only_floats(checked):
    report = checked("match: multiply(divide(x, y), y)", "to: x", "inexact: [real]")
    assert report.details.endswith("tags excuse only floats.")


def test_the_order_within_one_sum_is_free(checked):
    match = "match: reduce(reverse(x, dimensions=d), init, dimensions=d, to_apply=f)"
    assert checked(match, "to: reduce(x, init, dimensions=d, to_apply=f)").ok


def test_one_wrong_point_of_an_8_bit_type_is_found(checked):
    is_at = "and(compare(x, splat(113), direction='EQ'), compare(y, splat(117), direction='EQ'))"
    report = checked("match: xor(x, y)", "when: x.dtype == u8", f"to: select({is_at}, x, xor(x, y))")
    assert "x = 113" in report.details and "y = 117" in report.details


def test_a_counterexample_is_small_and_is_hlo(checked):
    report = checked("match: transpose(x)", "when: x.dims == root.dims", "to: x")
    before = egxla.parse(report.details[: report.details.index("HloModule after")])
    assert str(before.entry.root.shape) == "f32[2,2]"
    assert report.summary.endswith("mine.yaml:1: its two sides differ")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (("match: reshape(x)", "to: x"), "it changes a shape"),
        (("match: negate(x)", "when: x.dims[0] > 1", "to: negate(x)"), "IndexError"),
        (("match: divide(x, splat(c))", "when: is_float(x)", "to: divide(x, splat(c * (c / c)))"), "ZeroDivisionError"),
    ],
)
def test_a_rule_that_raises_fails(checked, lines, message):
    report = checked(*lines)
    assert report.outcome is Outcome.FAILED and message in report.summary and "HloModule before" in report.details


@pytest.mark.parametrize(
    ("lines", "why"),
    [
        (("match: sqrt(x)", "when: is_integer(x)", "to: x"), "its guards refused"),
        (("match: sqrt(not(x))", "to: x"), "none fitted its pattern"),
    ],
)
def test_a_rule_that_never_matches_fails(checked, lines, why, monkeypatch):
    monkeypatch.setattr("egxla.check.survey._PATIENCE", 100)
    report = checked(*lines, examples=10)
    assert report.outcome is Outcome.NEVER_MATCHED and why in report.summary


def test_the_search_climbs_through_guards_that_chance_would_not_pass(checked):
    guards = "x.rank == 3 and x.dtype == s16 and x.dims[0] == 5 and x.dims[1] == 37 and p == (2, 0, 1)"
    assert checked("match: transpose(x, dimensions=p)", f"when: {guards}", "to: transpose(x, dimensions=p)").ok


def test_a_seed_repeats(checked):
    lines = "match: negate(negate(x))", "to: x"
    first, again, other = (checked(*lines, "when: x.rank != 1", seed=seed) for seed in (1, 1, 2))
    assert first == again != other

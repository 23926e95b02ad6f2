"""Each way for a rule to end has its own explanation."""

import pytest
from rewriting import module

import egxla
from egxla.report.why_not import why_not

PROGRAM = module("""x = f32[64,512] parameter(0); t = f32[512,64] transpose(x), dimensions={1,0}
    c = f32[] constant(2); two = f32[512,64] broadcast(c), dimensions={}; m = f32[512,64] multiply(t, two)
    n = f32[512,64] negate(m); z = f32[512,64] negate(n)""")
TWICE = "match: negate(negate(x)); to: x"
COSTLY = "log(exponential(sine(cosine(tanh({})))))"


def rule(lines):
    return "\n  ".join(["- rule: r", *lines.split("; ")])


@pytest.mark.parametrize(
    ("lines", "keywords", "stage", "text"),
    [
        (TWICE, {}, "used", "behind the result"),
        (TWICE, {"disable": ["r"]}, "disabled", "'disable'"),
        (TWICE, {"effort": 0}, "disabled", "effort 0"),
        (f"{TWICE}; grows: true", {"effort": 1}, "not run", "at effort 1"),
        ("match: negate(tanh(x)); to: x", {}, "no match", "the program has no tanh"),
        ("for: {op: [sine, cosine]}; match: op(x); to: x", {}, "no match", "no sine or cosine"),
        ("match: negate(transpose(x)); to: root", {}, "no match", "the program has no negate(transpose(x))"),
        ("match: multiply(x, x); to: x", {}, "no match", "repeats a variable"),
        ("match: transpose(x, dimensions=[0, 1]); to: x", {}, "mismatch", "dimensions of transpose(x) it found (1, 0)"),
        ("match: multiply(x, splat(3)); to: x", {}, "mismatch", "found 2.0, not 3"),
        (f"{TWICE}; when: x.rank and x.size < 9", {}, "guard false", "`x.size < 9` is false for x = f32[512,64]"),
        (
            f"{TWICE}; inexact: [rounding, real]",
            {},
            "gated",
            "tagged real, which numerics 'default' forbids and 'fast'",
        ),
        (f"{TWICE}; inexact: rounding", {"numerics": "strict"}, "gated", "and 'default' allows"),
        (f"{TWICE}; when: sum(range(99999999))", {}, "stopped", "steps at one match"),
        (f"match: multiply(x, splat(2)); to: {COSTLY.format('x')}", {}, "dearer", "instruction 'm'"),
        ("fuse: parameter(); into: loop", {}, "not chosen", "no kernel"),
        ("share: scatter", {}, "no match", "no two kernels"),
    ],
)
def test_it_tells_how_far_a_rule_got(options, lines, keywords, stage, text):
    (finding,) = why_not(PROGRAM, options(rule(lines), **keywords), "r")
    assert finding.stage == stage and text in finding.text


def test_dearer_is_by_what_the_forced_program_costs(options):
    rules = rule(f"match: multiply(x, splat(2)); to: {COSTLY.format('x')}")
    (finding,) = why_not(PROGRAM, options(rules), "r")
    assert finding.forced.seconds > finding.forced.chosen_seconds > 0


def test_a_rule_is_priced_where_the_chosen_program_has_no_use_for_its_class(options):
    rules = rule(f"match: negate(m := multiply(x, y)); to: {COSTLY.format('m')}")
    rules += "\n- {rule: twice, match: negate(negate(x)), to: abs(x)}"
    assert why_not(PROGRAM, options(rules), "r")[0].stage == "dearer"


def test_a_sharing_rule_tells_of_its_guard(options):
    pair = module("x = f32[9] parameter(0); a = f32[9] abs(x); b = f32[9] negate(x); z = (f32[9], f32[9]) tuple(a, b)")
    (finding,) = why_not(pair, options(rule("share: loop; when: a.size > 9"), keep="fusion/loop"), "r")
    assert finding[:2] == ("guard false", "`a.size > 9` is false for a = f32[9]")


def test_a_rule_in_egglog_is_explained_too(options):
    (finding,) = why_not(PROGRAM, options('(rewrite (Tanh-1 h x) x :name "r")', "mine.egg"), "r")
    assert finding[:2] == ("no match", "the program has no tanh")


def test_an_unknown_rule_gets_a_suggestion(options):
    with pytest.raises(egxla.OptionError, match="did you mean 'fold-constants'"):
        why_not(PROGRAM, options(""), "fold-constant")

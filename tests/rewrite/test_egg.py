"""Rules written in egglog."""

import random
import re

import pytest
from rewriting import Saturated, load

import egxla

XY = "x = f32[2,3] parameter(0); y = f32[2,3] parameter(1);"
SIGNS = """
; A value is Positive if it is an exponential, or a sum of such.
(relation Positive (T))
(function depth (T) i64 :merge (min old new))
(rule ((= e (Exponential-1 h x))) ((Positive e) (set (depth e) 0)))
(rule ((= s (Add-2 h a b)) (Positive a) (Positive b) (= n (depth a)) (< n 5))
      ((Positive s) (set (depth s) (+ n 1))))
(rewrite (Abs-1 h x) x :when ((Positive x)) :name "abs-of-positive")
"""
SUM = XY + "a = f32[2,3] exponential(x); b = f32[2,3] {}(y); s = f32[2,3] add(a, b); z = f32[2,3] abs(s)"


def saturated(rules, program):
    return Saturated(rules, program, file="mine.egg")


def test_a_new_node_has_its_constructors_op_and_can_be_matched():
    rules = """
    (rewrite (Add-2 h x (Negate-1 g y)) (Subtract-2 h x y))
    (rule ((= d (Subtract-2 h x y))) ((let flipped (Subtract-2 h y x)) (union (Negate-1 h flipped) d)))
    """
    result = saturated(rules, XY + "n = f32[2,3] negate(y); z = f32[2,3] add(x, n)")
    assert result.equals("subtract(x, y)") and result.equals("negate(subtract(y, x))")
    assert result.activity["mine:1"].fired and result.activity["mine:2"].fired


def test_a_head_lends_its_attributes_and_shapes_are_inferred():
    rules = "(birewrite (Tanh-1 h (Transpose-1 t x)) (Transpose-1 t (Tanh-1 h x)))"
    assert saturated(rules, XY + "t = f32[3,2] transpose(x), dimensions={1,0}; z = f32[3,2] tanh(t)").equals(
        "transpose(tanh(x))"
    )
    assert saturated(rules, XY + "t = f32[2,3] tanh(x); z = f32[3,2] transpose(t), dimensions={1,0}").equals(
        "tanh(transpose(x))"
    )


def test_a_file_has_relations_and_functions_of_its_own():
    assert saturated(SIGNS, SUM.format("exponential")).equals("s")
    assert not saturated(SIGNS, SUM.format("tanh")).equals("s")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_it_loads_as_windows_saves_it(encoding):
    rules = load(SIGNS.replace("\n", "\r\n").encode(encoding), "mine.egg")
    assert [rule.name for rule in rules] == ["mine:5", "mine:6", "abs-of-positive"]


def test_a_change_of_shape_is_named():
    with pytest.raises(egxla.RuleError, match=r"^mine.egg:1: rule 'mine:1': it changes a shape"):
        saturated("(rewrite (Reshape-1 h x) x)", XY + "z = f32[6] reshape(x)")


def test_an_action_that_fails_names_the_file():
    rules = "(function f (T) i64 :no-merge) (rule ((= e (Abs-1 h x))) ((set (f e) 1) (set (f e) (/ 1 0))))"
    with pytest.raises(egxla.RuleError, match=r"^mine.egg: an action failed"):
        saturated(rules, XY + "z = f32[2,3] abs(x)")


@pytest.mark.parametrize(
    "rules",
    [
        '(rewrite (Abs-1 h x) (Negate-1 h (Negate-1 h (Abs-1 h (Negate-1 h x)))) :name "r")',
        '(relation N (i64)) (rule ((Abs-1 h x)) ((N 0)))\n(rule ((N n)) ((N (+ n 1))) :name "r")',
    ],
)
def test_an_endless_rule_is_stopped(rules):
    assert saturated(rules, XY + "z = f32[2,3] abs(x)").activity["r"].stopped


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *(
            (f"({command})", "may hold only")
            for command in ('include "f"', 'input R "f"', 'output "f" 1', "run 9", "pop")
        ),
        ('(rewrite (Abs-1 h x) x :when ((py-eval "1")))', "unknown name 'py-eval'"),
        ("(function f (T) i64 :merge (py-exec old))", "unknown name 'py-exec'"),
        ("(function f (T) i64 :merge other)", "only old, new"),
        ("(relation R (PyObject))", "unknown sort 'PyObject'"),
        ("(rule ((Feeds c n)) ((union c c)))", "unknown name 'Feeds'"),
        ("(rule ((= e (Abs-1 h x))) ((set (fact e) 0)))", "is not a let, a union, or a row"),
        ("(rule ((Abs-1 h x)) ((delete (Abs-1 h x))))", "is not a let, a union, or a row"),
        ("(rewrite (Abs-1 h x) x :ruleset load)", "is not of the form"),
        ("(rewrite (Negat-1 h x) x)", "unknown name 'Negat-1' (did you mean 'Negate-1'?)"),
        ("(rewrite (Add-1 h x) x)", "(did you mean 'Add-2'?)"),
        ("(rewrite (Add-2 x y) x)", "takes a head and then its operands"),
        ("(rewrite (Abs-1 h lhs) lhz)", "rule 'mine:2': unbound variable 'lhz' (did you mean 'lhs'?)"),
        ("(rewrite (Abs-1 h x) (Negate-1 7 x))", "must reuse the head"),
        ("(rewrite (Abs-1 h x) h)", "h is not a tensor"),
        ("(rule ((= a (Abs-1 h x)) (= b (Tanh-1 g y))) ((union a b)))", "must share variables"),
        ("(relation R (i64)) (rule ((Abs-1 h x)) ((R x)))", "i64"),
        ("(rewrite (Abs-1 h x) x", "never closed"),
        ("(" * 9999, "nested too deeply"),
    ],
    ids=lambda value: value[:40],
)
def test_all_else_is_refused_at_load_time(text, message):
    with pytest.raises(egxla.RuleError, match=rf"^mine.egg:2: .*{re.escape(message)}"):
        load(f"; a comment\n{text}", "mine.egg")


def test_only_our_errors_escape_from_a_mutated_file():
    tokens, rng = re.findall(r"[()]|[^\s()]+", SIGNS.split("\n", 2)[2]), random.Random(0)
    for _ in range(100):
        mutant = list(tokens)
        at = rng.choice([n for n, token in enumerate(tokens) if token not in "()"])
        mutant[at] = rng.choice([*(token for token in tokens if token not in "()"), "", "()", "(fact x)", "_", "true"])
        try:
            saturated(" ".join(mutant).replace("( rule", "\n(rule"), SUM.format("exponential"))
        except egxla.Error as error:
            assert str(error).startswith("mine.egg"), error

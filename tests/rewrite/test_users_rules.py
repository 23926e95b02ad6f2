"""A user's rules, through the public interface and beside the built-in ones."""

import logging

import numpy as np
import pytest
from optimizing import optimized
from rewriting import module

import egxla

# Over the reals. No built-in rule knows it.
PYTHAGORAS = """
- rule: my-pythagoras
  match: add(multiply(s := sine(x), s), multiply(c := cosine(x), c))
  to: splat(1)
"""
EGG = """(rewrite (Add-2 h (Multiply-2 m (Sine-1 s x) (Sine-1 s x)) (Multiply-2 m (Cosine-1 c x) (Cosine-1 c x)))
                 (Exponential-1 h (Subtract-2 h x x)) :name "my-pythagoras")"""
CIRCLE = module("""x = f32[999] parameter(0); s = f32[999] sine(x); c = f32[999] cosine(x)
    a = f32[999] multiply(s, s); b = f32[999] multiply(c, c); z = f32[999] add(a, b)""")


@pytest.fixture
def write(tmp_path):
    def written(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return written


@pytest.mark.parametrize(("name", "text"), [("mine.yaml", PYTHAGORAS), ("mine.egg", EGG)], ids=["yaml", "egg"])
def test_one_new_rule_changes_the_program_and_is_named(write, name, text):
    assert "sine" in optimized(CIRCLE).counts
    executable = egxla.compile(CIRCLE, rules=[write(name, text)])
    assert "sine" not in str(executable.module) and "my-pythagoras" in executable.stats.rules_used
    assert (executable(np.arange(999, dtype=np.float32)) == 1).all()


@pytest.mark.parametrize("glob", ["my-pythagoras", "my-*", "mine.yaml", "mine", "*/mine.yaml"])
def test_a_rule_is_disabled_by_its_name_or_its_file(write, glob):
    assert "my-pythagoras" not in optimized(CIRCLE, rules=[write("mine.yaml", PYTHAGORAS)], disable=[glob]).rules


def test_a_glob_that_disables_nothing_is_a_mistake():
    with pytest.raises(egxla.OptionError, match="did you mean 'fold-constants'"):
        optimized(CIRCLE, disable=["fold-constant"])


def test_a_built_in_name_is_taken(write):
    with pytest.raises(egxla.RuleError, match="taken by the built-in rule"):
        optimized(CIRCLE, rules=[write("mine.yaml", PYTHAGORAS.replace("my-pythagoras", "fold-constants"))])


def test_a_helper_exists_only_if_its_file_is_passed(write):
    rules = [write("mine.yaml", f"{PYTHAGORAS}  when: is_odd(x.size)")]
    helpers = [write("mine.py", "def is_odd(n):\n    return n % 2 == 1")]
    assert "my-pythagoras" in optimized(CIRCLE, rules=rules, helpers=helpers).rules
    with pytest.raises(egxla.RuleError, match="unknown helper 'is_odd'"):
        optimized(CIRCLE, rules=rules)


def test_fusion_is_only_what_the_rules_allow(write):
    rules = "- {rule: mine, for: {op: elementwise}, fuse: op(*xs), starts: loop, into: loop, operands: {xs: same}}"
    assert len(optimized(CIRCLE, disable=["fusion/*"]).kernels) == 5
    fused = optimized(CIRCLE, disable=["fusion/*"], rules=[write("mine.yaml", rules)])
    assert (len(fused.kernels), fused.rules) == (1, ("mine",))


def test_siblings_merge_only_where_a_rule_lets_them(write):
    pair = module(
        "x = f32[999] parameter(0); a = f32[999] abs(x); b = f32[999] negate(x); z = (f32[999], f32[999]) tuple(a, b)"
    )
    for least, kernels in (999, 1), (1000, 2):
        rules = write("mine.yaml", f"- {{rule: mine, share: loop, when: a.size >= {least}}}")
        assert len(optimized(pair, disable=["fusion/siblings"], rules=[rules]).kernels) == kernels


def test_a_rule_that_explodes_gets_one_warning_and_the_program_is_right(write, caplog):
    rules = write("mine.yaml", "- rule: regroup\n  match: xor(xor(a, b), c)\n  to: xor(a, xor(b, c))")
    terms = "".join(f"p{n} = s32[4] parameter({n}); s{n} = s32[4] xor(s{n - 1}, p{n});" for n in range(1, 20))
    with caplog.at_level(logging.WARNING, "egxla"):
        result = optimized(module(f"s0 = s32[4] parameter(0); {terms}"), rules=[rules])
    assert [message.partition(" was stopped: ")[0] for message in caplog.messages] == [f"{rules}:1: rule 'regroup'"]
    assert result.counts == {"xor": 19}

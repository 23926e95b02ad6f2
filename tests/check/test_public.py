"""What other people's tests import, and the command."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import find, given

import egxla
from egxla.check import arguments, assert_equivalent, assert_sound, check_equivalence, hostile_arrays, rule_examples
from egxla.cli.app import dispatch


def module(body, dtype="f32"):
    return egxla.parse(f"HloModule m\nENTRY main {{\nx = T[4] parameter(0)\n{body}\n}}".replace("T[", f"{dtype}["))


SAME = "ROOT y = T[4] copy(x)"
THERE_AND_BACK = "d = T[4] add(x, x)\nROOT y = T[4] subtract(d, x)"
HALVED = "c = T[4] constant({2, 2, 2, 2})\nd = T[4] add(x, x)\nROOT y = T[4] divide(d, c)"


def test_modules_agree_within_rounding_unless_asked_to_be_exact():
    assert_equivalent(module(SAME), module(THERE_AND_BACK))
    with pytest.raises(AssertionError, match="the second gives"):
        assert_equivalent(module(SAME), module(THERE_AND_BACK), exact=True)


def test_integer_modules_meet_their_types_limits():
    assert check_equivalence(module(SAME, "s32"), module(THERE_AND_BACK, "s32")).ok
    assert not check_equivalence(module(SAME, "s32"), module(HALVED, "s32")).ok


def test_modules_must_take_and_give_the_same_shapes():
    assert "f32[2,2]" in check_equivalence(module(SAME), module("ROOT y = T[2,2] reshape(x)")).summary
    with pytest.raises(egxla.OptionError, match="same arguments"):
        check_equivalence(module(SAME), module(SAME, "s32"))


@given(rule_examples("transpose-of-transpose"))
def test_a_rules_examples_are_modules(example):
    assert [x.op for x in example.before.entry.instructions].count("transpose") == 2
    assert example.after.entry.root.shape == example.before.entry.root.shape


@given(arguments(module(SAME)))
def test_arguments_fit_their_module(values):
    assert [(x.dtype, x.shape) for x in values] == [(np.float32, (4,))]


@pytest.mark.parametrize(
    "test", [np.isnan, np.isinf, lambda x: np.signbit(x) & (x == 0), lambda x: (x > 0) & (x < 6e-5)]
)
def test_hostile_arrays_are_hostile(test):
    find(hostile_arrays("f16", [8]), lambda x: test(x).any())


def test_assert_sound_raises_with_the_counterexample(rule_file):
    with pytest.raises(AssertionError, match=r"x = -0\.0"):
        assert_sound(rule_file("match: add(x, splat(0))", "to: x"))


def test_hypothesis_is_not_imported_until_it_is_needed():
    subprocess.run(
        [sys.executable, "-c", "import sys, egxla.check; assert 'hypothesis' not in sys.modules"], check=True
    )


@pytest.fixture
def command(capsys):
    return lambda *words: (dispatch(["check", *map(str, words)]), "".join(capsys.readouterr()))


def test_the_command_exits_with_1_for_a_failed_check(command, rule_file):
    assert command(rule_file("match: negate(negate(x))", "to: x"), "--examples", 10)[0] == 0
    status, text = command(rule_file("match: negate(x)", "to: x"))
    assert status == 1 and text.startswith("FAILED mine: ")


def test_the_command_takes_helpers(command, rule_file, tmp_path):
    (tmp_path / "mine.py").write_text("def is_long(x):\n    return x.size == 41\n")
    file = rule_file("match: reverse(reverse(x, dimensions=d), dimensions=d)", "when: is_long(x)", "to: x")
    assert command(file, "--helpers", tmp_path / "mine.py", "--examples", 10)[0] == 0


def test_jobs_give_what_one_process_does(command):
    words = "--rule", "times-*", "--examples", 10
    assert command(*words, "--jobs", 2) == command(*words)


def test_an_installed_file_is_checked_in_place(command):
    import egxla.rules

    status, text = command(f"{egxla.rules.__path__[0]}/algebra/iota.yaml", "--examples", 2)
    assert status == 0 and "ok iota-of-one" in text and "add-zero" not in text


def test_the_command_compares_two_modules(command, tmp_path):
    for name, body in {"a": SAME, "b": THERE_AND_BACK}.items():
        (tmp_path / f"{name}.hlo").write_text(str(module(body)))
    files = tmp_path / "a.hlo", tmp_path / "b.hlo"
    assert [command(*files)[0], command(*files, "--exact")[0], command(files[0])[0]] == [0, 1, 2]


@pytest.mark.parametrize(
    ("words", "message"), [(["--rule", "ad-zero"], "did you mean 'add-zero'"), (["missing.yaml"], "cannot read")]
)
def test_bad_input_exits_with_2(command, words, message):
    status, text = command(*words)
    assert status == 2 and message in text

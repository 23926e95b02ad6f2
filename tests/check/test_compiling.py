"""Fusion rules, sharing rules and raw egglog are checked by compiling with them."""

import egxla.compiler
from egxla.check import Outcome, check_rules

FUSION = "fuse: negate(x)", "starts: loop", "into: loop", "operands: {x: same}"


def test_a_fusion_rule_passes_once_a_kernel_has_come_of_it(checked):
    assert checked(*FUSION, examples=40).summary == "2 programs compiled with it"


def test_a_sharing_rule_does_too(checked):
    assert checked("share: loop", "when: a.size == b.size", examples=1).ok


def test_a_kernel_that_gives_another_result_fails(checked, monkeypatch):
    optimize = egxla.compiler.optimize_with

    def miscompile(module, options):
        return optimize(egxla.parse(str(module).replace("multiply(", "maximum(")), options)

    monkeypatch.setattr(egxla.compiler, "optimize_with", miscompile)
    monkeypatch.setattr("egxla.check.kernels.SHRINKING_STEPS", 2)
    report = checked(*FUSION)
    assert report.outcome is Outcome.FAILED and "after gives" in report.details


def test_a_fusion_guard_that_raises_fails(checked):
    assert "IndexError" in checked(*FUSION, "when: x.dims[0] > 1").summary


def test_a_sharing_rule_that_is_never_used_fails(checked, monkeypatch):
    monkeypatch.setattr("egxla.check.kernels._PATIENCE", 4)
    assert checked("share: loop", "when: a.size < 0", examples=1).outcome is Outcome.NEVER_MATCHED


def egg_report(folder, text):
    (folder / "mine.egg").write_text(text)
    (report,) = check_rules(folder / "mine.egg", examples=40)
    return report


def test_sound_egglog_passes_and_is_told_how_little_that_means(tmp_path):
    report = egg_report(tmp_path, "(rewrite (Negate-1 h (Negate-1 g x)) x)")
    assert report.ok and "not checked one by one" in report.details


def test_unsound_egglog_fails(tmp_path):
    assert egg_report(tmp_path, "(rewrite (Negate-1 h (Abs-1 g x)) x)").outcome is Outcome.FAILED


def test_egglog_that_changes_nothing_fails(tmp_path):
    assert egg_report(tmp_path, "(rewrite (Sqrt-1 h (Not-1 g x)) x)").outcome is Outcome.NEVER_MATCHED

"""Check a raw egglog file as far as that can be done without patterns: optimize random programs with it."""

from __future__ import annotations

import random
import re
from dataclasses import replace
from pathlib import Path

from egxla import compiler
from egxla.check.compiling import SHRINKING_STEPS, disagreement, undisturbed
from egxla.check.example import Example
from egxla.check.failure import Failure, shrink
from egxla.check.library import Library
from egxla.check.programs import program_like, random_pattern
from egxla.check.report import Outcome, Report, counted
from egxla.check.values import Style
from egxla.errors import RuleError, UnsupportedError
from egxla.hlo.ops import GROUPS, OPS
from egxla.reference import evaluate
from egxla.rewrite.rule import Egg

_LIMITS = (
    "Raw egglog has no patterns to draw examples from, so its rules were not checked one by one, nor to the bit.\n"
    "Only programs that the file made cheaper count. A rule written in YAML gets the full check."
)
_STYLES = (Style.SMALL, Style.MODERATE, Style.SPECIAL)


def check_egg_file(file: str, library: Library, count: int, seed: int) -> Report:
    words = set(re.findall(r"\b[A-Z][A-Za-z]*", Path(file).read_text(errors="replace")))
    named = [name for name, op in OPS.items() if op.fewest_operands and name.title().replace("-", "") in words]
    rng, trial, tried = random.Random(seed), _Trial(file, library), 0
    for _ in range(max(count // 2, 50)):
        if example := program_like([random_pattern(named or GROUPS["binary"], rng, rng.choice((1, 2, 2, 3)))], rng):
            tried += 1
            if failure := trial(example):
                details = f"{shrink(failure, trial, SHRINKING_STEPS).error}\n\n{_LIMITS}"
                return Report(file, Outcome.FAILED, "a program does not survive being optimized with it", details)
    summary = f"it changed {trial.changed} of {counted(tried, 'random program')} of the ops that it names"
    return Report(file, Outcome.PASSED if trial.changed else Outcome.NEVER_MATCHED, summary, _LIMITS)


class _Trial:
    """Optimizes programs with a file and without, and counts those that it `changed`."""

    def __init__(self, file: str, library: Library) -> None:
        self._with = undisturbed(Library.of([file], library.helpers))
        self._without = replace(self._with, rules=[rule for rule in self._with.rules if not isinstance(rule, Egg)])
        self.changed = 0

    def __call__(self, example: Example) -> Failure | None:
        module = example.before
        try:
            plain, optimized = (compiler.optimize_with(module, x).module for x in (self._without, self._with))
        except UnsupportedError:
            return None
        except RuleError as error:
            return Failure(example, error=f"{module}\nOptimizing it fails: {error}")
        if str(optimized) == str(plain):
            return None
        self.changed += 1
        found = disagreement(example, module, optimized, lambda *values: evaluate(optimized, values), _STYLES)
        return Failure(example, error=found) if found else None

"""Check fusion and sharing rules, which are no equations: compile programs that use them, and run those."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from egxla import compiler
from egxla.check.compiling import SHRINKING_STEPS, disagreement, undisturbed
from egxla.check.example import Example
from egxla.check.failure import Failure, shrink
from egxla.check.library import Library
from egxla.check.programs import is_worth_compiling, program_like, with_neighbours
from egxla.check.report import Outcome, Report, counted
from egxla.check.rewrites import raised
from egxla.check.search import Broken
from egxla.check.survey import Survey
from egxla.check.values import Style
from egxla.errors import RuleError, UnsupportedError
from egxla.options import Options
from egxla.rewrite.rule import Fuse, Rule, Share

_EXAMPLES_PER_PROGRAM = 20  # Compiling one takes as long as testing so many examples of a rewrite, or longer.
_PATIENCE = 60  # programs, before a rule is said never to be used

_KERNELS = {
    "loop": "multiply({x}, {own})",
    "prologue": "multiply({x}, {own})",
    "rows": "reduce({x}, {own})",
    "epilogue": "dot({x}, {own})",
    "scatter": "scatter({x}, {own}, {own}_updates)",
}
"""For each context, the pattern of a kernel that reads `x`."""


def check_fusion(variants: Sequence[Fuse], library: Library, count: int, seed: int) -> Report:
    survey = Survey(variants, max(count, _PATIENCE), seed)
    try:
        examples = list(survey)
    except Broken as broken:
        return raised(shrink(Failure(broken.example, error=str(broken.error)), lambda _: None))
    if not examples:
        return survey.never_matched()
    random.Random(seed).shuffle(examples)
    return _check(variants[0], filter(is_worth_compiling, examples), library, count, seed)


def check_sharing(rule: Share, library: Library, count: int, seed: int) -> Report:
    return _check(rule, _siblings(rule, random.Random(seed)), library, count, seed)


def _siblings(rule: Share, rng: random.Random) -> Iterator[Example]:
    """Programs of two kernels: the second reads what the first reads, or what it writes."""
    for _ in range(10 * _PATIENCE):
        first = _KERNELS[rng.choice(rule.first)].format(x="x", own="a")
        second = _KERNELS[rng.choice(rule.second)].format(x=rng.choice(("x", "first")), own="b")
        if example := program_like([f"first := {first}", second], rng):
            yield example


def _check(rule: Rule, examples: Iterator[Example], library: Library, count: int, seed: int) -> Report:
    wanted, used, tried = max(count // _EXAMPLES_PER_PROGRAM, 1), 0, 0
    options = undisturbed(library)
    # Where two rules allow the same, the first gets the credit.
    options = replace(options, rules=sorted(options.rules, key=lambda other: other.name != rule.name))
    for tried, example in enumerate(itertools.islice(examples, _PATIENCE + 4 * wanted), 1):
        trial = _Trial(rule, options, seed + tried)
        if failure := trial(example):
            details = str(shrink(failure, trial, SHRINKING_STEPS).error)
            summary = f"{rule.place}: a program does not survive being compiled with it"
            return Report(rule.name, Outcome.FAILED, summary, details)
        if (used := used + trial.used) == wanted:
            break
    if not used:
        summary = f"{rule.place}: no kernel came of it in {counted(tried, 'program')}"
        return Report(rule.name, Outcome.NEVER_MATCHED, summary, "The CPU has no plan for its kernels, or none pays.")
    return Report(rule.name, Outcome.PASSED, f"{counted(used, 'program')} compiled with it")


class _Trial:
    """Compiles an example, always in the same way. It then knows whether the rule was `used`."""

    def __init__(self, rule: Rule, options: Options, seed: int) -> None:
        self._rule, self._options, self._seed = rule, options, seed
        self.used = False

    def __call__(self, example: Example) -> Failure | None:
        module = with_neighbours(example, random.Random(self._seed))
        try:
            optimized = compiler.optimize_with(module, self._options)
            self.used = self._rule.name in optimized.rules
            executable = compiler.build_executable(optimized, self._options) if self.used else None
        except UnsupportedError:
            self.used, executable = False, None
        except Exception as error:  # Whatever a rule makes the compiler do is the finding.
            cause = error if isinstance(error, RuleError) else f"{type(error).__name__}: {error}"
            return Failure(example, error=f"{module}\nCompiling it fails: {cause}")
        # On small whole numbers, no order of summation can matter.
        found = executable and disagreement(example, module, executable.module, executable, [Style.SMALL] * 3)
        return Failure(example, error=found) if found else None

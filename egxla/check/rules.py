"""Check the rules in some files, each in the way that suits its kind."""

from __future__ import annotations

import functools
import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor

from egxla.check.eggs import check_egg_file
from egxla.check.kernels import check_fusion, check_sharing
from egxla.check.library import Library
from egxla.check.report import Outcome, Report
from egxla.check.rewrites import check_rewrite
from egxla.errors import OptionError, RuleError
from egxla.plugins import File
from egxla.rewrite.rule import Fuse, Rewrite, Share

EXAMPLES = 200


def check_rules(
    *files: File,
    rules: Sequence[str] = (),
    helpers: Sequence[File] = (),
    examples: int = EXAMPLES,
    seed: int = 0,
    jobs: int = 1,
) -> Iterator[Report]:
    """A report on each rule in `files`, or on each built-in one, as it is ready. `rules` narrows them by globs."""
    if examples < 1 or jobs < 1 or seed < 0:
        raise OptionError("examples and jobs must be positive, and the seed must not be negative")
    library = Library.of(files, helpers)
    names = [*library.names([rules] if isinstance(rules, str) else rules), *(() if rules else library.egg_files)]
    if not names:
        raise OptionError(f"there are no rules in {', '.join(library.files)}")
    if jobs == 1:
        return (_check(library, examples, seed, name) for name in names)
    return _in_parallel(functools.partial(_check_anew, library.files, library.helpers, examples, seed), names, jobs)


def assert_sound(
    *files: File, rules: Sequence[str] = (), helpers: Sequence[File] = (), examples: int = EXAMPLES, seed: int = 0
) -> None:
    """Raise an AssertionError, with the counterexamples, unless `check_rules` passes every rule."""
    __tracebackhide__ = True
    reports = check_rules(*files, rules=rules, helpers=helpers, examples=examples, seed=seed)
    if failed := [str(report) for report in reports if not report.ok]:
        raise AssertionError("\n\n".join(failed))


def _check(library: Library, examples: int, seed: int, name: str) -> Report:
    if name in library.egg_files:
        return check_egg_file(name, library, examples, seed)
    variants = library.variants[name]
    try:
        if isinstance(variants[0], Share):
            return check_sharing(variants[0], library, examples, seed)
        if isinstance(variants[0], Fuse):
            return check_fusion([rule for rule in variants if isinstance(rule, Fuse)], library, examples, seed)
        return check_rewrite([rule for rule in variants if isinstance(rule, Rewrite)], examples, seed)
    except RuleError as error:  # from an expression within a pattern, so there is no example to show
        return Report(name, Outcome.FAILED, str(error))


_library = functools.cache(Library)


def _check_anew(files: tuple[str, ...], helpers: tuple[str, ...], examples: int, seed: int, name: str) -> Report:
    """Rules hold closures and cannot be sent to another process, so each process loads them, once."""
    return _check(_library(files, helpers), examples, seed, name)


def _in_parallel(check: functools.partial[Report], names: Sequence[str], jobs: int) -> Iterator[Report]:
    with ProcessPoolExecutor(min(jobs, len(names)), multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(check, names)

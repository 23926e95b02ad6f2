"""`egxla check`: test rules from their patterns alone, or two modules for equivalence."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import egxla
from egxla.cli.terminal import Status, show
from egxla.errors import OptionError

if TYPE_CHECKING:
    from egxla.check import Report


def check(
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE...", help="Rule files or folders, or two modules. All built-in rules if left out."
        ),
    ] = None,
    rule: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Only the rules so named. Repeatable.")] = None,
    helpers: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Python functions for the rules. Repeatable.")
    ] = None,
    examples: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many to try: 200 for each rule, or 20 for modules.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The seed of the examples.")] = 0,
    jobs: Annotated[int, typer.Option("--jobs", "-j", min=1, metavar="N", help="Check so many rules at a time.")] = 1,
    exact: Annotated[bool, typer.Option("--exact", help="Hold two modules to the bit, on hostile inputs too.")] = False,
) -> None:
    """Test rules from their patterns alone, or two modules for equivalence."""
    from egxla.check import check_equivalence, check_rules, modules, rules
    from egxla.rewrite.loader import SUFFIXES

    files = files or []
    programs = [file for file in files if Path(file).suffix.lower() not in SUFFIXES and not Path(file).is_dir()]
    with _hypothesis_elsewhere():
        if not programs and not exact:
            count = examples or rules.EXAMPLES
            _show(check_rules(*files, rules=rule or (), helpers=helpers or (), examples=count, seed=seed, jobs=jobs))
        elif len(programs) != 2 or len(files) != 2:
            raise OptionError(f"give rule files ({', '.join(SUFFIXES)}) or exactly two modules; --exact is for modules")
        elif rule or helpers:
            raise OptionError("--rule and --helpers are for rule files, not modules")
        else:
            a, b = map(egxla.load, programs)
            _show([check_equivalence(a, b, exact=exact, examples=examples or modules.EXAMPLES, seed=seed)])


@contextmanager
def _hypothesis_elsewhere() -> Iterator[None]:
    """Keep Hypothesis, here and in any workers, from leaving its cache in the user's folder."""
    variable = "HYPOTHESIS_STORAGE_DIRECTORY"
    with tempfile.TemporaryDirectory(prefix="egxla") as folder:
        os.environ.setdefault(variable, folder)
        try:
            yield
        finally:
            if os.environ[variable] == folder:
                del os.environ[variable]


def _show(reports: Iterable[Report]) -> None:
    passed, failed = 0, []
    for report in reports:
        label = f"{report.outcome.value} "
        show(f"{report.name}: {report.summary}", "green" if report.ok else "bold red", label=label)
        if report.details:
            show(f"\n{report.details.rstrip()}\n")
        passed += report.ok
        failed += [] if report.ok else [report.name]
    if passed + len(failed) > 1:
        show(f"\n{passed} passed, {len(failed)} failed{': ' * bool(failed)}{', '.join(failed)}", "bold")
    if failed:
        raise typer.Exit(Status.FAILED_CHECK)

"""`egxla check`: test rules from their patterns alone."""

from __future__ import annotations

from typing import Annotated

import typer

from egxla.cli.terminal import Status, show


def check(
    files: Annotated[list[str] | None, typer.Argument(metavar="FILE...")] = None,
    rule: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Only the rules so named.")] = None,
    helpers: Annotated[list[str] | None, typer.Option(metavar="FILE", help="Python functions for the rules.")] = None,
    examples: Annotated[int, typer.Option(min=1, metavar="N", help="Examples for each rule.")] = 200,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The seed of the examples.")] = 0,
) -> None:
    """Test rules from their patterns alone."""
    import fnmatch
    import time
    from pathlib import Path

    import numpy as np

    from egxla import plugins, reference
    from egxla.check.failure import shrink
    from egxla.check.rewrites import test_example, test_rewrites
    from egxla.rewrite.rule import Rewrite

    paths = [Path(file).resolve() for file in files or ()]
    ((_, home),) = plugins._folders("rules")
    own = [path for path in paths if not path.is_relative_to(home)]
    named: dict[str, list[Rewrite]] = {}
    for found in plugins.find_rules(own, helpers or []):
        wanted = not paths or any((home / found.file).is_relative_to(path) for path in paths)
        wanted &= any(fnmatch.fnmatch(found.name, glob) for glob in rule or ["*"])
        if wanted and isinstance(found, Rewrite) and found.line:
            named.setdefault(found.name, []).append(found)
    failed = False
    for name, rules in named.items():
        start = time.process_time()
        tally = test_rewrites(rules, examples, seed)
        word = "FAILED" if tally.failure else "ok" if tally.examples else "NEVER MATCHED"
        failed |= word != "ok"
        show(f"{word} {name}: {tally.examples} examples of {tally.attempts} tries, {time.process_time() - start:.2f} s")
        if tally.failure:
            failure = shrink(tally.failure, lambda example: test_example(example, np.random.default_rng(0), 4))
            show(f"{failure.example.before}")
            if failure.error:
                show(failure.error)
                continue
            show(f"{failure.example.after}\ninputs {failure.arguments}\nbounds {failure.example.bounds}")
            for side in failure.example.before, failure.example.after:
                show(f"{side.name} gives {reference.evaluate(side, failure.arguments)}")
    if failed:
        raise typer.Exit(Status.FAILED_CHECK)

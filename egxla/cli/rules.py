"""`egxla rules`: list and search the rules, and show one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from egxla.cli.terminal import show, show_table, write
from egxla.errors import OptionError

if TYPE_CHECKING:
    from egxla.rewrite.rule import Rule


def rules(
    globs: Annotated[
        list[str] | None, typer.Argument(metavar="GLOB...", help="Rules, by name or file. One alone is shown in full.")
    ] = None,
    search: Annotated[
        list[str] | None,
        typer.Option("--search", "-s", metavar="TEXT", help="Only rules with this in their text or ops. Repeatable."),
    ] = None,
    files: Annotated[
        list[str] | None, typer.Option("--rules", metavar="PATH", help="Add a rule file or a folder. Repeatable.")
    ] = None,
    helpers: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Python functions for those rules. Repeatable.")
    ] = None,
    egglog: Annotated[bool, typer.Option("--egglog", help="Show the rules as egglog.")] = False,
    functions: Annotated[bool, typer.Option("--functions", help="List the helpers that rules may call.")] = False,
    schema: Annotated[bool, typer.Option("--schema", help="Print the JSON Schema of a rule file.")] = False,
) -> None:
    """List and search the rules, or show one."""
    from egxla.plugins import find_helpers, find_rules
    from egxla.report.catalog import helper_rows, mentions, variants_by_name
    from egxla.report.spelling import as_egglog
    from egxla.rewrite.loader import json_schema
    from egxla.rewrite.rule import named

    if schema:
        write(json_schema())
        return
    if functions:
        show_table(["helper", ""], helper_rows(find_helpers(helpers or []), search or []), "<<")
        return
    loaded = find_rules(files or [], helpers or [])
    groups = variants_by_name(named(loaded, globs, "rules") if globs else loaded)
    found = [variants[0] for variants in groups if all(mentions(variants, text) for text in search or ())]
    if not found:
        raise OptionError(f"no rule mentions {' and '.join(map(repr, search or ()))}")
    if egglog:
        write("\n".join(f"; {rule}\n{as_egglog(rule)}\n" for rule in found))
    elif globs and len(found) == 1:
        show(f"{';' if found[0].text.startswith('(') else '#'} {found[0].place}", "dim")
        write(f"{found[0].text}\n")
    else:
        _list(found)


def _list(found: Sequence[Rule]) -> None:
    from egxla.report.catalog import traits

    show_table(["rule", "file", ""], [[rule.name, rule.place, traits(rule)] for rule in found], "<<<")

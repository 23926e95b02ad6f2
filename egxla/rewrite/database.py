"""A thin layer over egglog's low-level bindings, which takes the fast road for each job.

Programs and rows go in through files, since parsing text from Python is up to a hundred times slower.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

_ALL_ROWS = 2**31


@functools.cache
def _bindings() -> Any:
    """Import egglog, which is slow, on one thread: with more its results vary, and a forked child hangs."""
    before = os.environ.pop("RAYON_NUM_THREADS", None)
    try:
        from egglog import bindings
    finally:
        if before is not None:
            os.environ["RAYON_NUM_THREADS"] = before
    return bindings


class Step(NamedTuple):
    """Whether an iteration changed anything, and the new matches and the time of each named rule."""

    changed: bool
    matches: dict[str, int]
    seconds: dict[str, float]


class Database:
    """One egglog e-graph, which may use `folder` for its files. It must stay on the thread that made it."""

    def __init__(self, folder: Path) -> None:
        self._egg = _bindings()
        self._graph = self._egg.EGraph()
        self._span = self._egg.RustSpan("egxla", 0, 0)
        self._file = folder / "exchange"
        self._pending: list[str] = []

    def declare(self, text: str) -> None:
        """Add to the egglog program."""
        self._pending.append(text)

    def _run(self, command: Any) -> Any:
        if self._pending:
            program = self._file.with_suffix(".egg")
            program.write_text("\n".join(self._pending))
            self._pending.clear()
            self._graph.run_program(self._egg.Include(self._span, str(program)))
        return self._graph.run_program(command)

    def insert(self, relation: str, rows: Iterable[Sequence[int]]) -> None:
        self._file.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
        self._run(self._egg.Input(self._span, relation, str(self._file)))

    def step(self, ruleset: str) -> Step:
        """Run one iteration."""
        (output,) = self._run(self._egg.RunSchedule(self._egg.Run(self._span, self._egg.RunConfig(ruleset))))
        report = output.report
        times = {name: time.total_seconds() for name, time in report.search_and_apply_time_per_rule.items()}
        return Step(
            report.updated, {name: count for name, count in report.num_matches_per_rule.items() if count}, times
        )

    def rows(self, relation: str) -> list[tuple[int, ...]]:
        """The rows of a relation over i64."""
        self._run(
            self._egg.PrintFunction(self._span, relation, _ALL_ROWS, str(self._file), self._egg.CSVPrintFunctionMode())
        )
        return [tuple(map(int, line.split(",")[1:-1])) for line in self._file.read_text().splitlines()]

    def size(self, tables: Iterable[str]) -> int:
        """The number of rows in some tables."""
        (output,) = self._run(self._egg.PrintSize(self._span, None))
        sizes = dict(output.sizes)
        return sum(sizes[table] for table in tables)

    def freeze(self, tables: Iterable[str]) -> dict[str, list[list[Any]]]:
        """The rows of some tables, with a constructor's e-class last. An i64 comes as an int, an e-class as a token."""
        functions = self._graph.freeze().functions
        to_int = functools.cache(self._graph.value_to_i64)
        frozen = {}
        for table in tables:
            function = functions[table]
            numbers = [column for column, sort in enumerate(function.input_sorts) if sort == "i64"]
            frozen[table] = rows = [[*row.inputs, row.output] for row in function.rows]
            for row in rows:
                for column in numbers:
                    row[column] = to_int(row[column])
        return frozen

"""Run passes in order, verifying between them and recording what each did."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from egxla.errors import OptionError, ShapeError
from egxla.hlo.module import Module
from egxla.hlo.verifier import verify


@dataclass(frozen=True, slots=True)
class Pass:
    """A named step. If `run` changes nothing, it returns the very module that it was given."""

    name: str
    run: Callable[[Module], Module]


@dataclass(frozen=True, slots=True)
class FixedPoint:
    """Passes that make work for each other, and so take turns until none of them changes anything."""

    passes: tuple[Pass, ...]


@dataclass(frozen=True, slots=True)
class PassRecord:
    """What one pass did. `seconds` leaves out verification, and the counts cover all computations."""

    name: str
    seconds: float
    changed: bool
    instructions_before: int
    instructions_after: int


def run_pipeline(
    module: Module, passes: Iterable[Pass | FixedPoint], dump_to: Path | None = None
) -> tuple[Module, list[PassRecord]]:
    """Run `passes` on a valid module. The folder `dump_to` gets the module after each, as `01-name.hlo` and so on.

    A pass that is repeated is recorded, and dumped, again only when it changes something.
    """
    records: list[PassRecord] = []

    def run(step: Pass, module: Module, is_repeat: bool = False) -> Module:
        start = time.perf_counter()
        result = step.run(module)
        seconds = time.perf_counter() - start
        if result is not module:
            _verify_after(step, result)
        elif is_repeat:
            return module
        records.append(PassRecord(step.name, seconds, result is not module, _size(module), _size(result)))
        if dump_to is not None:
            _dump(result, dump_to / f"{len(records):02}-{step.name}.hlo")
        return result

    for stage in passes:
        if isinstance(stage, Pass):
            module = run(stage, module)
            continue
        before = None
        while module is not before:
            before, is_repeat = module, before is not None
            for step in stage.passes:
                module = run(step, module, is_repeat)
    return module, records


def _verify_after(step: Pass, module: Module) -> None:
    try:
        verify(module)
    except ShapeError as error:
        raise ShapeError(f"the pass {step.name!r} made an invalid module: {error}") from None


def _dump(module: Module, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(module), encoding="utf-8")
    except OSError as error:
        raise OptionError(f"dump_to: cannot write {path}: {error.strerror}") from None


def _size(module: Module) -> int:
    return sum(len(computation.instructions) for computation in module.computations)

"""Compile a transformer block without and with optimization, check both against the reference, and compare them."""

from __future__ import annotations

import sys
import time
import timeit
from collections.abc import Sequence
from pathlib import Path

import egxla
from egxla import reference
from egxla.check import compare, random_arguments
from egxla.cli.terminal import duration, show, show_table, size

BLOCK = Path(__file__).with_name("transformer_block.hlo")
RUNS = 20


def measure(module: egxla.Module, effort: int, arguments: Sequence[reference.Value]) -> dict[str, str]:
    """One column of the table. A wrong answer ends the demo, since its speed would mean nothing."""
    start = time.perf_counter()
    executable = egxla.compile(module, effort=effort)
    compile_seconds = time.perf_counter() - start
    (agreement,) = compare(executable(*arguments), reference.evaluate(module, arguments))
    if not agreement.ok:
        sys.exit(f"at effort {effort}, {agreement}")
    return {
        "instructions": str(len(executable.module.entry.instructions)),
        "kernels": str(executable.stats.kernels),
        "scratch": size(executable.stats.temp_bytes),
        "rules used": str(len(executable.stats.rules_used)),
        "compile": duration(compile_seconds),
        "run": duration(min(timeit.repeat(lambda: executable(*arguments), number=1, repeat=RUNS))),
        "relative error": f"{agreement.error:.1e}",
    }


def main() -> None:
    module = egxla.load(BLOCK)
    arguments = random_arguments(module)
    show(f"A transformer block on this CPU, at effort 0 and at effort 2. Each time is the best of {RUNS} runs.\n")
    before, after = (measure(module, effort, arguments) for effort in (0, 2))
    show_table(["", "before", "after"], [[name, before[name], after[name]] for name in before], "<>>")
    show("\nBoth agree with the NumPy reference.", "green")
    show(f"To see the optimized HLO: .venv/bin/egxla opt bench/{BLOCK.name} --stats")


if __name__ == "__main__":
    main()

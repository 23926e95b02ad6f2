"""XLA's simplifier alone, from HLO text to HLO text.

jaxlib runs passes only as part of a whole compile, and without its other passes XLA fails, or aborts, when it comes to
generate code for a scatter or for mixed layouts. So it runs in other processes, and its result is read from a dump.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .workers import Failure, isolated_map

PASSES = "batched_gather_scatter_normalizer,simplification,algsimp"
"""The first is no simplification, but the others fail on a gather with batching dimensions without it."""

TIMEOUT = 300


class _Job(NamedTuple):
    text: str
    folder: Path


def simplify(texts: Sequence[str], jobs: int) -> list[str | Failure]:
    """What the simplifier makes of each module. Their calls must be inlined."""
    results: dict[_Job, str | Failure] = {}
    with tempfile.TemporaryDirectory() as folder:
        work = [_Job(text, Path(folder, str(number))) for number, text in enumerate(texts)]
        for job, failure in isolated_map(_compile, work, jobs, TIMEOUT):
            dump = next(job.folder.glob("*after_optimizations.txt"), None)
            results[job] = dump.read_text() if dump else failure or Failure("XLA dumped nothing")
            shutil.rmtree(job.folder, ignore_errors=True)
    return [results[job] for job in work]


def _compile(job: _Job) -> None:
    import jax
    from jaxlib import _hlo, _jax  # type: ignore[attr-defined]

    with open(os.devnull, "w") as nowhere:  # An abort prints pages of stack.
        os.dup2(nowhere.fileno(), 2)
    jax.config.update("jax_platforms", "cpu")
    options = _jax.CompileOptions()
    options.env_option_overrides = [
        ("xla_enable_hlo_passes_only", PASSES),
        ("xla_cpu_enable_fast_min_max", False),
        ("xla_backend_optimization_level", 0),
        ("xla_dump_to", str(job.folder)),
        ("xla_dump_hlo_as_text", True),
        ("xla_dump_large_constants", True),
    ]
    # jaxlib compiles only MLIR, so the parsed HLO is imported into that.
    program = _jax.mlir.hlo_to_stablehlo(_hlo.hlo_module_from_text(job.text).as_serialized_hlo_module_proto())
    device = jax.devices()[0]
    device.client.compile_and_load(program, [device], options)

"""XLA's simplifier alone, from HLO text to HLO text."""

from __future__ import annotations

import tempfile
from pathlib import Path

import jax
from jaxlib import _hlo, _jax

PASSES = "batched_gather_scatter_normalizer,simplification,algsimp"
"""The first is no simplification, but the others fail on a gather with batching dimensions without it."""


def simplify(text: str) -> str:
    """What the simplifier makes of a module whose calls are inlined.

    The result is read from a dump, and not from the executable: without its other passes, XLA cannot generate code
    for a scatter, and so gives no executable.
    """
    jax.config.update("jax_platforms", "cpu")
    device = jax.devices()[0]
    # jaxlib compiles only MLIR, so the parsed HLO is imported into that.
    program = _jax.mlir.hlo_to_stablehlo(_hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto())
    with tempfile.TemporaryDirectory() as folder:
        options = _jax.CompileOptions()
        options.env_option_overrides = [
            ("xla_enable_hlo_passes_only", PASSES),
            ("xla_cpu_enable_fast_min_max", False),
            ("xla_backend_optimization_level", 0),
            ("xla_dump_to", folder),
            ("xla_dump_hlo_as_text", True),
            ("xla_dump_large_constants", True),
        ]
        try:
            device.client.compile_and_load(program, [device], options)
        except jax.errors.JaxRuntimeError:
            if not _dumps(folder):
                raise
        return _dumps(folder)[0].read_text()


def _dumps(folder: str) -> list[Path]:
    return list(Path(folder).glob("*after_optimizations.txt"))

"""The CPU back end: from a program's fusions to linked native code, behind one native entry."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from egxla.hlo.module import Computation, Instruction
from egxla.runtime.thunks import Program, kernel_thunks
from egxla.target import Device, Kernel, Plan

from ..kernel.describe import describe
from ..kernel.lower import lower, lowers
from .emit import Emitted, emit_kernel
from .ir import Unit
from .jit import Target, assemble, host, link
from .launch import CpuLauncher, NativeKernel, available_threads
from .plans import plans

_TASKS_PER_THREAD = 4
"""A thread that is held up leaves tasks for the others, while each task stays long enough to reuse what it packs."""


class CpuBackend:
    """Compiles for this machine, or for `target`."""

    kind = "cpu"

    def __init__(self, threads: int | None = None, target: Target | None = None) -> None:
        self._threads = threads or available_threads()
        self._target = target or host()
        self.default_device = {64: "avx512", 32: "avx2"}.get(self._target.vector_bytes, "neon")

    def supports(self, instruction: Instruction) -> bool:
        return lowers(instruction)

    def describe(self, fused: Computation) -> Kernel | None:
        return describe(fused)

    def plans(self, kernel: Kernel, device: Device) -> Sequence[Plan]:
        return plans(kernel, device, self._threads)

    def load(self, program: Program, dump_to: Path | None = None) -> CpuLauncher:
        """Compile each distinct kernel once: equal fusions share their computation and their plan."""
        unit = Unit()
        names: dict[tuple[Computation, str], str] = {}
        emitted: dict[str, tuple[Emitted, Plan]] = {}
        fusions = {thunk.fusion: "" for thunk in kernel_thunks(program.thunks)}
        for fusion in fusions:
            fused, config = key = fusion.attrs.calls, fusion.attrs.backend_config
            fusions[fusion] = name = names.setdefault(key, f"kernel{len(names)}")
            if name not in emitted:
                plan = Plan.from_json(config)
                emitted[name] = emit_kernel(unit, name, lower(fused), plan, self._target), plan
        text = str(unit)
        if dump_to is not None:
            (dump_to / "kernels.ll").write_text(text)
        library = link([assemble(text, self._target)], list(emitted)) if emitted else None

        def native(name: str) -> NativeKernel:
            assert library is not None
            (tiles, scratch_bytes), plan = emitted[name]
            tasks = min(tiles, plan.threads * _TASKS_PER_THREAD if plan.threads > 1 else 1)
            return NativeKernel(library[name], tiles, tasks, scratch_bytes)

        return CpuLauncher(program, {fusion: native(name) for fusion, name in fusions.items()}, self._threads, library)

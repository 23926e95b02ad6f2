"""Compile a block program to a cubin by way of Triton. This needs no GPU."""

from __future__ import annotations

import hashlib
import linecache
import math
from dataclasses import dataclass
from typing import Any

from egxla.errors import UnsupportedError
from egxla.hlo.shape import DType
from egxla.target import Plan

from ..kernel.block import BlockProgram
from .printer import identifier, print_kernel
from .space import tile_counts

_WARP = 32


@dataclass(frozen=True)
class Cubin:
    """A compiled kernel, and what its launch needs."""

    name: str
    image: bytes
    ptx: str
    blocks: int
    threads: int
    shared_bytes: int  # Triton does not hold this to any device's limit.


def compile_kernel(program: BlockProgram, plan: Plan, name: str, sm: int) -> Cubin:
    """The kernel for compute capability `sm`, such as 90. Each buffer must be aligned to 16 bytes."""
    try:
        import triton
        from triton.backends.compiler import GPUTarget
        from triton.compiler import ASTSource
    except ImportError:
        raise UnsupportedError("compiling for a GPU needs Triton: pip install 'egxla[gpu]'") from None

    function = _define(print_kernel(program, plan, name), identifier(name))
    pointers = [_pointer_type(shape.dtype) for shape in (*program.inputs, *program.outputs)]
    # Without the alignment there are no 128-bit loads and no pipelining.
    aligned = {(n,): [["tt.divisibility", 16]] for n in range(len(pointers))}
    source = ASTSource(function, dict(zip(function.arg_names, pointers, strict=True)), constexprs={}, attrs=aligned)
    warps = -(-plan.threads // _WARP)
    # Every op rounds on its own and keeps subnormals, which is right under any numerics.
    options = {"num_warps": warps, "num_stages": plan.stages, "enable_fp_fusion": False, "enable_reflect_ftz": False}
    compiled = triton.compile(source, target=GPUTarget("cuda", sm, _WARP), options=options)
    blocks = math.prod(tile_counts(program, plan).values())
    return Cubin(
        compiled.name, compiled.asm["cubin"], compiled.asm["ptx"], blocks, warps * _WARP, compiled.metadata.shared
    )


def _define(source: str, name: str) -> Any:
    """The function `name` of a printed module. `triton.jit` reads a function's source, so `inspect` must find it."""
    filename = f"<egxla {hashlib.sha256(source.encode()).hexdigest()[:16]}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    namespace: dict[str, Any] = {"__name__": "egxla_kernel"}
    exec(compile(source, filename, "exec"), namespace)
    return namespace[name]


def _pointer_type(dtype: DType) -> str:
    if dtype is DType.pred:
        return "*i1"
    return "*" + dtype.name.replace("s", "i") if dtype.is_integer or dtype is DType.bf16 else f"*fp{8 * dtype.bytes}"

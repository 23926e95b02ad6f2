"""The CPU back end: block programs as explicit SIMD in LLVM IR, run by a native pool of threads."""

from .backend import CpuBackend

__all__ = ["CpuBackend"]

"""The GPU back end: it plans kernels and prints them as Triton. Only compiling them needs Triton installed."""

from .backend import GpuBackend

__all__ = ["GpuBackend"]

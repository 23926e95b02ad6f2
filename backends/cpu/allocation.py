"""Host memory for running programs."""

from __future__ import annotations

import sys

import numpy as np

from egxla.errors import Error
from egxla.hlo.shape import Array

_ALIGNMENT = 128
"""Two cache lines, since processors fetch them in pairs."""


class AllocationError(Error):
    """There is not enough memory to run a program."""

    def __init__(self, size: int, purpose: str) -> None:
        super().__init__(size, purpose)

    def __str__(self) -> str:
        return "out of memory: cannot allocate {:,} bytes for {}".format(*self.args)


def allocate(size: int, purpose: str) -> Array:
    """`size` aligned bytes, not initialized. NumPy's allocator asks for huge pages, which fault far less often."""
    try:
        memory = np.empty(size + _ALIGNMENT, np.uint8)
    except (MemoryError, ValueError):
        raise AllocationError(size, purpose) from None
    return np.ndarray(size, np.uint8, memory, -memory.ctypes.data % _ALIGNMENT)


class Slabs:
    """Allocations for the outputs of calls, each used again once the caller has dropped every view of it.

    Fresh pages fault, which can take longer than the kernels that fill them. Two slabs are remembered, since a
    caller usually still holds the last call's results while it makes the next.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._recent: list[tuple[Array, int]] = []

    def take(self) -> Array:
        """A slab that nothing else refers to."""
        # NumPy makes every view, and every view of a view, refer to the array that owns the memory.
        for slab, references_when_unused in self._recent:
            if sys.getrefcount(slab.base) == references_when_unused:
                return slab
        slab = allocate(self._size, "the outputs")
        self._recent = [(slab, sys.getrefcount(slab.base)), *self._recent[:1]]
        return slab

"""Make computations that differ only in names one object.

Attributes compare computations by identity, and front ends write a fresh `add` for every sum. Without this pass no
two reduces would be equal.
"""

from __future__ import annotations

from collections.abc import Hashable

from egxla.hlo.module import Computation, Module
from egxla.hlo.rebuild import map_computations


def share_computations(module: Module) -> Module:
    """Keep the first of each set of equal computations. Callees are shared first, so their callers can be too."""
    first: dict[Hashable, Computation] = {}
    return map_computations(module, lambda computation: first.setdefault(_structure(computation), computation))


def _structure(computation: Computation) -> Hashable:
    position = {instruction: index for index, instruction in enumerate(computation.instructions)}
    steps = tuple((i.op, i.shape, i.attrs, *[position[operand] for operand in i.operands]) for i in position)
    return steps, position[computation.root]

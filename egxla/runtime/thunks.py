"""Thunks: the steps of a compiled program, with every value at a known place in memory."""

from __future__ import annotations

import enum
from dataclasses import dataclass

from egxla.hlo.module import Instruction
from egxla.hlo.shape import AnyShape, Shape

ALIGNMENT = 64
"""Buffers in the arena, the constants and the outputs start at a multiple of this."""


class Space(enum.Enum):
    """The allocations that a program works in."""

    PARAMETER = "parameter"  # the caller's arrays, one allocation each; never written
    CONSTANT = "constant"  # the module's literals, in one allocation; never written
    OUTPUT = "output"  # one allocation for each call, which the caller keeps
    ARENA = "arena"  # scratch, one allocation


@dataclass(frozen=True, slots=True)
class Slice:
    """`size` bytes at `offset` in an allocation. `number` tells which parameter array, counting tuples' leaves."""

    space: Space
    offset: int
    size: int
    number: int = 0


@dataclass(frozen=True, slots=True)
class KernelThunk:
    """Launch a `fusion`'s kernel, with a slice for each of its operands and results."""

    fusion: Instruction
    inputs: tuple[Slice, ...]
    outputs: tuple[Slice, ...]


@dataclass(frozen=True, slots=True)
class CopyThunk:
    """Copy bytes between two slices that do not overlap."""

    source: Slice
    target: Slice


@dataclass(frozen=True, slots=True)
class WhileThunk:
    """Run `condition`; while the byte that it leaves in `predicate` is not zero, run `body` and start again."""

    condition: tuple[Thunk, ...]
    predicate: Slice
    body: tuple[Thunk, ...]


@dataclass(frozen=True, slots=True)
class ConditionalThunk:
    """Run one branch. A one-byte `selector` is a pred, and true picks the first of two branches. A four-byte one is
    an s32 branch number, and any out of range picks the last.
    """

    selector: Slice
    branches: tuple[tuple[Thunk, ...], ...]


Thunk = KernelThunk | CopyThunk | WhileThunk | ConditionalThunk


@dataclass(frozen=True)
class Program:
    """All that a back end needs to run a module."""

    thunks: tuple[Thunk, ...]
    parameters: tuple[Shape, ...]  # the leaves of the entry's parameters
    result: AnyShape
    outputs: tuple[Slice, ...]  # where each leaf of the result ends up; all in Space.OUTPUT, and disjoint
    constants: bytes
    output_bytes: int
    arena_bytes: int

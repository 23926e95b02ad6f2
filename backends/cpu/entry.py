"""The one native entry, which runs any program from its table of commands with no Python in between.

`i64 run(ptr frame, ptr arrays, i64 command)` starts at `command` and returns -1 when the program has ended. Now and
then a loop returns the command to go on from instead. That gives Python its chance to raise KeyboardInterrupt, with
no signal handler of ours.
"""

from __future__ import annotations

import ctypes
import enum
import functools
import os
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from egxla.errors import UnsupportedError

from .allocation import allocate
from .ir import I8, I32, I64, PTR, VOID, Function, Reg, Unit
from .jit import Target, assemble, host, link
from .native import Record, nanoseconds, repeat, ret, word
from .pool import POOL_BYTES, Job, call_kernel, define_pool


class Op(enum.IntEnum):
    """What a command does. Its operands are the pointers from its `SLOT` on."""

    CALL = 0  # run all of a kernel's tiles on this thread
    LAUNCH = 1  # run a kernel's tasks on the pool
    SKIP_IF = 2  # skip the next command if a pred is true
    SWITCH = 3  # skip as many commands as an s32 says, read as unsigned, but at most `COUNT`
    JUMP = 4  # go to command `COUNT`
    RETURN = 5


class Command(enum.IntEnum):
    """The words of a command."""

    OP = 0
    SLOT = 1
    COUNT = 2  # of a kernel, its tiles
    KERNEL = 3
    TASKS = 4


class Frame(enum.IntEnum):
    """The words of one call's state. It begins with a `Job`, whose scratch and threads are filled in."""

    POOL = len(Job)
    COMMANDS = enum.auto()
    SLOTS = enum.auto()  # for each slot two words: which of the call's arrays it lies in, and at what offset
    SLOT_COUNT = enum.auto()
    POINTERS = enum.auto()  # room for each slot's address


FRAME_WORDS = len(Job) + len(Frame)

# The entry is handed a tuple of NumPy arrays and finds their data itself: asking NumPy costs a microsecond each.
# Both offsets are compiled into every C extension, through PyTuple_GET_ITEM and PyArray_DATA.
_TUPLE_ITEMS, _ARRAY_DATA = tuple.__basicsize__, object.__basicsize__

_PAUSE_AFTER_NANOSECONDS = 100_000_000
_COARSE_CLOCK = 6 if sys.platform == "linux" else time.CLOCK_MONOTONIC
"""Linux's CLOCK_MONOTONIC_COARSE, which is cheap enough to read on each step of a loop."""


@dataclass(frozen=True)
class Entry:
    """The loaded entry, with the addresses of the pool and of a kernel that copies a byte for each tile."""

    run: Callable[[int, int, int], int]
    pool: int
    copy_kernel: int


@functools.cache
def load_entry() -> Entry:
    """Compile the entry, once for the process."""
    _check_object_layout()
    library = link([assemble(entry_text(host()), host())], ["run", "copy"])
    pool = allocate(POOL_BYTES, "the worker pool")
    pool.fill(0)
    # A child has none of the workers, so it starts with a new pool.
    os.register_at_fork(after_in_child=lambda: pool.fill(0))
    # Workers never exit, so their code and state must outlast even the interpreter's shutdown.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((library, pool)))
    signature = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)  # drops the GIL
    return Entry(signature(library["run"]), pool.ctypes.data, library["copy"])


def entry_text(target: Target) -> str:
    """The LLVM IR of the entry, the pool and the copying kernel."""
    unit = Unit()
    define_pool(unit, target)
    _define_run(unit)
    _define_copy(unit)
    return str(unit)


def _define_run(unit: Unit) -> None:
    f = unit.function("run", [PTR, PTR, I64], I64)
    frame, arrays, position = Record(f, f.parameters[0]), f.parameters[1], f.variable(f.parameters[2])
    _resolve_slots(f, frame, arrays)
    commands, pointers = Record(f, frame.get(Frame.COMMANDS, PTR)), Record(f, frame.get(Frame.POINTERS, PTR))
    deadline = f.binary("add", nanoseconds(f, _COARSE_CLOCK), _PAUSE_AFTER_NANOSECONDS)
    with repeat(f):
        command = Record(f, commands.at(f.binary("mul", position.get(), len(Command))))
        op, slot, count = command.get(Command.OP), command.get(Command.SLOT), command.get(Command.COUNT)
        following = f.binary("add", position.get(), 1)
        position.set(following)

        def case(wanted: Op) -> AbstractContextManager[None]:
            return f.when(f.compare("eq", op, wanted))

        with case(Op.CALL):
            kernel, scratch = command.get(Command.KERNEL, PTR), frame.get(Job.SCRATCH, PTR)
            call_kernel(f, kernel, pointers.at(slot), scratch, word(0), count)
        with case(Op.LAUNCH):
            frame.set(Job.KERNEL, command.get(Command.KERNEL))
            frame.set(Job.ARGUMENTS, pointers.at(slot))
            frame.set(Job.TILES, count)
            frame.set(Job.TASKS, command.get(Command.TASKS))
            f.call("launch", VOID, frame.get(Frame.POOL, PTR), frame.address)
        with case(Op.SKIP_IF), f.when(f.compare("ne", f.load(I8, pointers.get(slot, PTR)), 0)):
            position.set(f.binary("add", following, 1))
        with case(Op.SWITCH):
            selector = f.cast("zext", f.load(I32, pointers.get(slot, PTR)), "i64")
            position.set(f.binary("add", following, f.intrinsic("umin", selector, count)))
        with case(Op.JUMP):
            position.set(count)
            with f.when(f.compare("slt", count, following)), f.when(_is_past(f, deadline)):
                ret(f, count)
        with case(Op.RETURN):
            ret(f, word(-1))


def _is_past(f: Function, deadline: Reg) -> Reg:
    return f.compare("sgt", nanoseconds(f, _COARSE_CLOCK), deadline)


def _resolve_slots(f: Function, frame: Record, arrays: Reg) -> None:
    """Work out every operand's address up front, so that a launch only points into the list."""
    count, items = frame.get(Frame.SLOT_COUNT), Record(f, f.offset(arrays, "i8", _TUPLE_ITEMS))
    slots, pointers = Record(f, frame.get(Frame.SLOTS, PTR)), Record(f, frame.get(Frame.POINTERS, PTR))
    with f.when(f.compare("ne", count, 0)), f.loop(0, count) as number:
        slot = Record(f, slots.at(f.binary("mul", number, 2)))
        data = f.load(PTR, f.offset(items.get(slot.get(0), PTR), "i8", _ARRAY_DATA))
        pointers.set(number, f.offset(data, "i8", slot.get(1)))


def _define_copy(unit: Unit) -> None:
    f = unit.function("copy", [PTR, PTR, I64, I64])
    arguments, _, begin, end = f.parameters
    source, target = (f.offset(Record(f, arguments).get(number, PTR), "i8", begin) for number in range(2))
    f.call("memcpy", PTR, target, source, f.binary("sub", end, begin))


def _check_object_layout() -> None:
    arrays = (np.zeros(1),)
    item = ctypes.c_void_p.from_address(id(arrays) + _TUPLE_ITEMS).value
    if item != id(arrays[0]) or ctypes.c_void_p.from_address(item + _ARRAY_DATA).value != arrays[0].ctypes.data:
        raise UnsupportedError("the CPU back end needs CPython's layout of tuples and NumPy arrays")

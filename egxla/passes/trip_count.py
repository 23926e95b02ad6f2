"""How many times a loop runs, where constants decide it. Tuples must be flat."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from egxla.hlo.module import Computation, Instruction
from egxla.hlo.shape import Array, DType
from egxla.passes.constants import Constants
from egxla.passes.control import reads

_MIRRORED = {"LT": "GT", "LE": "GE", "GT": "LT", "GE": "LE", "EQ": "EQ", "NE": "NE"}


def trip_count(loop: Instruction, constants: Constants | None = None) -> int | None:
    """The trips of a `while` that stops within one, or that counts in even steps to a bound. Otherwise None."""
    constants = constants or Constants()
    start = [constants[first] for first in loop.operands[0].operands]
    match _holds(loop.attrs.condition, start):
        case None:
            return None
        case False:
            return 0
    after = _given(loop.attrs.body, start)
    if _holds(loop.attrs.condition, [after[result] for result in loop.attrs.body.results]) is False:
        return 1
    return _counted(loop, start, constants)


def _given(computation: Computation, carries: Sequence[Array | None]) -> Constants:
    return Constants({read: carries[carry] for read, carry in reads(computation).items()})


def _holds(condition: Computation, carries: Sequence[Array | None]) -> bool | None:
    verdict = _given(condition, carries)[condition.root]
    return None if verdict is None else bool(verdict)


def _counted(loop: Instruction, start: Sequence[Array | None], constants: Constants) -> int | None:
    """The trips of `for (i = first; i < stop; i += step)`, with any comparison, given that there is at least one."""
    test, carries = loop.attrs.condition.root, reads(loop.attrs.condition)
    if test.op != "compare" or not test.operands[0].array.dtype.is_integer:
        return None
    (counter, bound), direction = test.operands, test.attrs.direction
    if counter not in carries:
        counter, bound, direction = bound, counter, _MIRRORED[direction]
    if counter not in carries:
        return None
    first, stop = start[carries[counter]], constants[bound]
    step = _step(loop.attrs.body, carries[counter], constants)
    if first is None or stop is None or not step:
        return None
    return _steps_to(int(first), int(stop), step, direction, counter.array.dtype)


def _step(body: Computation, carry: int, constants: Constants) -> int | None:
    """What each iteration adds to `carry`. It is read as signed, since to add an unsigned maximum is to subtract 1."""
    advance, carries = body.results[carry], reads(body)
    orders = {"add": [advance.operands, advance.operands[::-1]], "subtract": [advance.operands]}
    for counter, amount in orders.get(advance.op, []):
        if carries.get(counter) == carry and (known := constants[amount]) is not None:
            step = int(known.astype(f"i{known.itemsize}"))
            return step if advance.op == "add" else -step
    return None


def _steps_to(first: int, stop: int, step: int, direction: str, dtype: DType) -> int | None:
    """None where the counter would wrap around before the test fails, as `i <= INT_MAX` does for ever."""
    if direction == "NE":
        trips, overshoot = divmod(stop - first, step)
        return trips if trips > 0 and not overshoot else None
    if direction not in (("LT", "LE") if step > 0 else ("GT", "GE")):
        return None
    distance = abs(stop - first) + (direction in ("LE", "GE"))
    trips, limits = -(-distance // abs(step)), np.iinfo(dtype.numpy)
    return trips if limits.min <= first + trips * step <= limits.max else None

"""How many times a loop runs, where it counts from one constant to another."""

from __future__ import annotations

from egxla.hlo.module import Instruction


def trip_count(loop: Instruction) -> int | None:
    """The trips of a `while` over a flat tuple, of the form `for (i = start; i < stop; i += step)` or its mirror."""
    test, body = loop.attrs.condition.root, loop.attrs.body
    if test.op != "compare" or test.attrs.direction in ("EQ", "NE"):
        return None
    carry, stop = _carry(test.operands[0]), _integer(test.operands[1])
    if carry is None or stop is None:
        return None
    start, advance = _integer(loop.operands[0].operands[carry]), body.root.operands[carry]
    if start is None or advance.op not in ("add", "subtract") or _carry(advance.operands[0]) != carry:
        return None
    sign = 1 if test.attrs.direction in ("LT", "LE") else -1
    step = (_integer(advance.operands[1]) or 0) * (sign if advance.op == "add" else -sign)
    distance = (stop - start) * sign + (test.attrs.direction in ("LE", "GE"))
    return max(0, -(-distance // step)) if step > 0 else None


def _carry(value: Instruction) -> int | None:
    return value.attrs.index if value.op == "get-tuple-element" and value.operands[0].op == "parameter" else None


def _integer(value: Instruction) -> int | None:
    return int(value.attrs.literal.array) if value.op == "constant" and value.array.dtype.is_integer else None

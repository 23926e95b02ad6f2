"""Merge the carries of a loop that start equal and stay equal, such as the two counters of JAX's `fori_loop`.

All reads go to the first of them, which leaves the others dead.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from egxla.hlo.module import Computation, Instruction, Module
from egxla.passes.control import applied, elements, pack, reads, rebuilt, restate, rewrite_control
from egxla.passes.numbering import ValueNumbers


def merge_equal_carries(module: Module) -> Module:
    """Leave no read of a carry that provably equals an earlier one."""
    numbers = ValueNumbers()
    return rewrite_control(module, ["while"], lambda loop: _merge(loop, numbers))


def _merge(loop: Instruction, numbers: ValueNumbers) -> Instruction:
    (start,), body = loop.operands, loop.attrs.body
    leaders = _equal_throughout(body, _leaders(numbers[first] for first in start.operands))

    def redirected(callee: Computation) -> Computation:
        if all(leaders[carry] == carry for carry in reads(callee).values()):
            return callee
        return restate(callee, start, lambda carries: applied(callee, [carries[leader] for leader in leaders]))

    results = elements(rebuilt(loop, start, condition=redirected(loop.attrs.condition), body=redirected(body)))
    return pack((results[leader] for leader in leaders), loop)


def _equal_throughout(body: Computation, leaders: Sequence[int]) -> Sequence[int]:
    """By induction: suppose that the carries which start equal are, and part those that an iteration then would."""
    while len(set(leaders)) < len(leaders):
        numbers = ValueNumbers({read: leaders[carry] for read, carry in reads(body).items()})
        refined = _leaders((leader, numbers[result]) for leader, result in zip(leaders, body.results, strict=True))
        if refined == leaders:
            break
        leaders = refined
    return leaders


def _leaders(keys: Iterable[Hashable]) -> list[int]:
    """For each key, the position of the first that equals it."""
    first: dict[Hashable, int] = {}
    return [first.setdefault(key, position) for position, key in enumerate(keys)]

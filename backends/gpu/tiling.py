"""What a plan means on a GPU: how much of each axis a block holds at a time.

One block runs each tile of the parallel axes. It holds each other axis, an inner one, whole or loops over it. Triton's
tensors have power-of-two sides, so every length is rounded up to one, and the excess is masked.
"""

from __future__ import annotations

import itertools

from egxla.target import Axes, Kernel, Plan

LEAST_DOT_DEPTH = 16
"""`tl.dot` accepts no less."""


def power_of_two(least: int) -> int:
    """The first power of two from `least` on."""
    return 1 << (least - 1).bit_length()


class Tiling:
    """The part that each axis of one kernel plays, from which the lengths under any plan follow."""

    def __init__(self, kernel: Kernel) -> None:
        self.whole = [power_of_two(extent) for extent in kernel.extents]
        self.inner = frozenset(range(len(kernel.extents))).difference(kernel.parallel)
        self._serial = kernel.serial

        traffic = [0] * len(kernel.extents)
        for access in kernel.accesses:
            if access.minor is not None:
                traffic[access.minor] += kernel.volume(access.axes)
        self.in_order = [axis for axis in sorted(range(len(traffic)), key=lambda a: -traffic[a]) if traffic[axis]]
        """The axes along which some access is consecutive, the busiest first."""

        def widest(axes: Axes) -> int:
            return max(axes, key=lambda axis: (min(self.whole[axis], 32), traffic[axis], axis))

        stored = {access.axes & self.inner for access in kernel.accesses if access.writes}
        reduced = {step.axes - end.axes for step, end in itertools.pairwise(kernel.work) if end.op == "reduce"}
        self._depths = {widest(contraction.depth) for contraction in kernel.contractions}
        # A nest of loops takes long steps along one of its axes, and walks the others point by point.
        self._stepped = self._depths | {widest(axes) for axes in stored | reduced if axes}
        # A loop around a store would redo, at each step, the products that the store needs.
        self._held = frozenset().union(*stored) if kernel.contractions else frozenset()

    def lengths(self, plan: Plan) -> list[int]:
        """The length of a block along each axis. A `depth` of 0 holds every inner axis whole."""
        lengths = list(self.whole)
        for axis, length in plan.tile:
            lengths[axis] = length
        if plan.depth:
            for axis in self.inner - self._held:
                lengths[axis] = min(lengths[axis], plan.depth) if axis in self._stepped else 1
        for axis in self._depths:
            lengths[axis] = max(lengths[axis], LEAST_DOT_DEPTH)
        for axis in self._serial:
            lengths[axis] = 1
        return lengths

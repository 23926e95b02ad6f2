"""An analytic estimate of a kernel's time on a GPU. It has not been calibrated on hardware.

The form is XLA:GPU's: a launch, plus the longer of computing and moving data, plus a little of the shorter. Both are
counted for one block, ragged edges and all. So what does not vary along a tiled axis is paid again by every tile.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterable

from egxla.hlo.ops import GROUPS
from egxla.hlo.shape import DType
from egxla.target import Access, Axes, Contraction, Device, Kernel, Plan

_CYCLES = dict.fromkeys(GROUPS["transcendental"], 20) | {
    "exponential": 10,
    "sqrt": 10,
    "rsqrt": 8,
    "divide": 10,
    "remainder": 30,
    "power": 60,
    "reduce": 160,  # five rounds of shuffles across a warp
}
"""Rough counts of FPU cycles for one element. Any other op takes one."""

_NARROW = (DType.f16, DType.bf16)


class GpuModel:
    """Prices launches, occupancy and waves, coalescing, re-reads, recomputation and tensor cores."""

    def seconds(self, kernel: Kernel, plan: Plan, device: Device) -> float:
        launch = _Launch(kernel, plan, device)
        return device["launch"] + _overlap(launch.computing(), _overlap(launch.moving(), launch.waiting()))


def _overlap(a: float, b: float) -> float:
    """The time of two things done at once. The shorter is never quite hidden, so more work always costs more."""
    return max(a, b) + 0.05 * min(a, b)


class _Launch:
    """One kernel, cut into blocks by a plan and spread over a device."""

    def __init__(self, kernel: Kernel, plan: Plan, device: Device) -> None:
        self.kernel, self.plan, self.device = kernel, plan, device
        self.lengths = plan.lengths(kernel)
        self.steps = self._steps()
        self.passes = self._passes()
        self._points: dict[Axes, int] = {}

        self.blocks = max(math.prod(plan.counts(kernel).values()), 1)
        self.per_core = math.ceil(self.blocks / device["cores"])  # on the busiest one
        staged = plan.stages * sum(self._staged_bytes(contraction) for contraction in kernel.contractions)
        room = min(device["threads"] // max(plan.threads, 64), device["shared_bytes"] // max(staged, 1))
        self.resident = min(max(room, 1), self.per_core)

    def _steps(self) -> dict[int, int]:
        """The number of steps along each axis that a block loops over. A product's stored axes are held whole."""
        kernel, depth = self.kernel, self.plan.depth
        held = set(kernel.parallel)
        if kernel.contractions:
            held.update(*[access.axes for access in kernel.accesses if access.writes])
        long = [axis for axis, extent in enumerate(kernel.extents) if 0 < depth < extent and axis not in held]
        return {axis: -(-kernel.extents[axis] // depth) for axis in long} | {
            a: kernel.extents[a] for a in kernel.serial
        }

    def _passes(self) -> dict[int, int]:
        """How many loops walk each such axis. Nothing is kept between them, so each computes its values afresh."""
        if not self.steps:
            return {}
        kernel = self.kernel
        loops = [step.axes - end.axes for step, end in itertools.pairwise(kernel.work) if end.op == "reduce"]
        loops += {access.axes for access in kernel.accesses if access.writes}
        loops += {contraction.depth for contraction in kernel.contractions}
        return {axis: max(sum(axis in axes for axes in loops), 1) for axis in self.steps}

    def _staged_bytes(self, c: Contraction) -> int:
        def held(axes: Iterable[int]) -> int:
            return math.prod([self.plan.depth if axis in self.steps else self.lengths[axis] for axis in axes])

        return (held(c.lhs.free) + held(c.rhs.free)) * max(held([axis]) for axis in c.depth) * c.dtype.bytes

    def points(self, axes: Axes) -> int:
        """How many elements one block computes of a value that varies along `axes`."""
        points = self._points.get(axes)
        if points is None:
            points = math.prod([self.lengths[axis] for axis in axes])
            if passes := [count for axis, count in self.passes.items() if axis in axes]:
                # It may lie inside the loops over the axes that it lacks.
                points *= max(passes) * math.prod([steps for axis, steps in self.steps.items() if axis not in axes])
            self._points[axes] = points
        return points

    def computing(self) -> float:
        """The time for which the busiest core computes."""
        device = self.device
        slowdown = {DType.f64: device["fpus"] / device["f64_fpus"]}
        cycles: Counter[Axes] = Counter()
        for op, dtype, axes in self.kernel.work:
            cycles[axes] += _CYCLES.get(op, 1) * (int(slowdown[dtype]) if dtype in slowdown else 1)
        rate = device["fpus"] * device["clock"]
        seconds = sum(count * self.points(axes) for axes, count in cycles.items()) / rate
        for c in self.kernel.contractions:
            products = self.points(c.axes | c.depth)
            if self._on_tensor_cores(c):
                seconds += 2 * products * device["cores"] / device["tensor_flops"]
            else:
                seconds += products * slowdown.get(c.dtype, 1) / rate
        # An FPU idles between one thread's dependent instructions, unless it has another thread to turn to.
        busy = min(self.resident * self.plan.threads / (2 * device["fpus"]), 1)
        return seconds * self.per_core / busy

    def _on_tensor_cores(self, c: Contraction) -> bool:
        """A contraction has the type of its sum, so its factors' type has to be told from what they read."""
        factors = [a.dtype for a in self.kernel.accesses if a.axes & c.depth and a.dtype.is_float and not a.writes]
        return c.dtype is DType.f32 and bool(factors) and all(dtype in _NARROW for dtype in factors)

    def moving(self) -> float:
        """The time of the traffic: each byte once from memory, again for other blocks from L2, and else from L1."""
        kernel, device = self.kernel, self.device
        touched = requested = wasted = 0.0
        for access, count in Counter(kernel.accesses).items():
            size, waste = count * access.dtype.bytes, self._waste(access)
            once = size * kernel.volume(access.axes)
            touched += once
            wasted += once * (waste - 1)
            requested += (once if access.writes else size * self.points(access.axes) * self.blocks) * waste
        again = max(requested - touched - wasted, 0)
        in_flight = requested * min(self.resident * device["cores"] / self.blocks, 1)
        # The blocks of a product walk its depth together, so they share their factors however large those are.
        cached = kernel.contractions or min(kernel.bytes, in_flight) <= device["l2_bytes"]
        distinct = min(kernel.bytes / touched, 1) if touched else 1
        from_memory = (touched + wasted) * distinct + (0 if cached else again)
        from_l2 = again if cached else 0
        from_l1 = (touched + wasted) * (1 - distinct)
        # A cache's bandwidth is the sum of every core's share, and a core draws on memory through its share of L2.
        filled = self.blocks / (self.per_core * device["cores"])
        l2, l1 = device["l2_speedup"] * filled, device["l1_speedup"] * filled
        return (from_memory / min(l2, 1) + from_l2 / l2 + from_l1 / l1) / device["bandwidth"]

    def _waste(self, access: Access) -> float:
        """The bytes that move for each one wanted: a run of consecutive addresses takes whole transactions."""
        minor, run = access.minor, 1
        if minor is not None and minor not in self.kernel.serial:
            run = self.plan.depth if minor in self.steps else self.lengths[minor]
            if run >= self.kernel.extents[minor]:
                return 1  # The next run most likely starts where this one ends.
        return max(self.device["transaction_bytes"] / (run * access.dtype.bytes), 1) if access.axes else 1

    def waiting(self) -> float:
        """The time for which the waves of blocks wait on loads: once for each step that no pipeline overlaps."""
        steps = math.prod(self.steps.values()) * max(self.passes.values(), default=1)
        waves = math.ceil(self.per_core / self.resident)
        return waves * math.ceil(steps / self.plan.stages) * self.device["latency"]

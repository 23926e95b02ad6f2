"""Turn a block program and its plan into stages: choose each nest's vector axis, and each held array's layout."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from egxla.hlo.module import post_order
from egxla.hlo.shape import DType
from egxla.target import Plan

from ..kernel.block import BlockProgram, Dot, Load, Reduce, Result, Scan, Store, Value
from ..kernel.index import ZERO, Axis, Index
from .homes import find_homes, weight
from .microkernel import READS_IN_PLACE
from .stages import Held, Nest, Product, Stage, Transposition, View

_CACHE_LINE = 64
_SMALLEST_TRANSPOSITION = 8
_LARGEST_RELAYOUT = 2**18  # elements


def next_power_of_two(n: int) -> int:
    return 1 << (n - 1).bit_length()


class Staging:
    """The `stages` of one tile, in order, and the `scratch_bytes` that they need."""

    def __init__(self, program: BlockProgram, plan: Plan, vector_bytes: int) -> None:
        self.tile = {program.axes[axis]: length for axis, length in plan.tile}
        self.stages: list[Stage] = []
        self.scratch_bytes = 0
        self._program, self._plan, self._lanes = program, plan, vector_bytes // 4
        self._windows = dict(self.tile)  # the axes of which only a part is in hand, and its length
        self._held: dict[Value, Held] = {}
        self._homes = find_homes(program, frozenset(self._long(program.axes)))
        self._staged: set[Value] = set()
        for store in program.stores:
            self._stage(store)

    def _length(self, axis: Axis) -> int:
        return self._windows.get(axis, axis.extent)

    def _volume(self, axes: Iterable[Axis]) -> int:
        return math.prod(map(self._length, axes))

    def _long(self, axes: Iterable[Axis]) -> tuple[Axis, ...]:
        return tuple(axis for axis in axes if self._length(axis) > 1)

    def _stage(self, value: Value) -> None:
        """Add the stage of a value that has a home, after those that it needs."""
        if value in self._staged:
            return
        members = self._homes[value]
        self._staged.update(members)
        for needed in self._inline([x for member in members for x in member.inputs]):
            if isinstance(needed, Result) or needed in self._homes:
                self._stage(needed.reduce if isinstance(needed, Result) else needed)
        if isinstance(value, Dot):
            self._held[value] = self._product(value)
        elif isinstance(value, Store | Reduce):
            self._nest(value.axes, members)
        else:
            self._held[value] = self._nest(value.axes, [value]).fills[0][1]

    def _inline(self, roots: Iterable[Value]) -> list[Value]:
        """What a nest must evaluate for `roots`, down to loads and to values that other stages hold."""
        return post_order(roots, lambda x: () if isinstance(x, Result) or x in self._homes else x.inputs)

    def _view(self, value: Value) -> View | None:
        return self._held.get(value) or (value if isinstance(value, Load) else None)

    def _memory_order(self, values: Iterable[Value]) -> Index:
        """The offset of the largest array among `values`, whose order a loop should follow."""
        views = [view for view in map(self._view, values) if view]
        return max(views, key=lambda view: self._volume(view.axes)).offset if views else ZERO

    def _ordered(self, axes: Iterable[Axis], offset: Index) -> tuple[Axis, ...]:
        """The long ones of `axes`, from the largest stride in `offset` to the smallest."""
        return tuple(sorted(self._long(sorted(axes)), key=lambda axis: -abs(offset.stride(axis) or math.inf)))

    def _allocate(self, dtype: DType, outer: Sequence[Axis], inner: Sequence[Axis]) -> Held:
        """Rows of `inner`, each aligned, and so spaced that they do not compete for one set of the cache."""
        strides: dict[Axis, int] = {}
        size = 1
        for axis in reversed(inner):
            strides[axis], size = size, size * self._length(axis)
        line = _CACHE_LINE // dtype.bytes
        if size > line // 2:
            size += -size % line
            size += line * (size % (8 * line) == 0)
        for axis in reversed(outer):
            strides[axis], size = size, size * self._length(axis)
        held = Held(dtype, self.scratch_bytes, Index(dict(strides.items())), frozenset(self._windows))
        self.scratch_bytes += (size + -size % line) * dtype.bytes
        return held

    def _nest(self, axes: frozenset[Axis], members: Sequence[Value], target: Held | None = None) -> Nest:
        """Add the nest of some stores, of some reductions, or of one value, which it puts in `target` if given."""
        stores = tuple(member for member in members if isinstance(member, Store))
        reduces = [member for member in members if isinstance(member, Reduce)]
        fills = [] if stores or reduces else list(members)
        values = self._inline(fills if target else [x for member in members for x in member.inputs])
        reads = {value: self._held[value] for value in values if value in self._held}
        order = self._memory_order(values)
        over = reduces[0].over if reduces else ()
        if reduces and (isinstance(reduces[0], Scan) or not reduces[0].inits):
            serial = over
        else:
            serial, over = stores[0].serial if stores else (), self._ordered(over, order)
        free = self._ordered(axes.difference(over, serial), stores[0].offset if stores else order)
        kept = (*[axis for axis in serial if axis not in over], *free)
        written = [store.offset for store in stores] + ([target.offset] if target else [])
        candidates = [axis for axis in (*kept, *over) if axis not in serial]
        vector = min([*candidates[::-1], None], key=lambda axis: self._price(axis, kept, over, values, written))

        lanes = 1
        if vector is not None:
            kept, over = (tuple(sorted(group, key=lambda axis: axis == vector)) for group in (kept, over))
            lanes = self._choose_lanes(vector, sum(map(weight, values)), len(reduces))
            for value in values:
                view = self._view(value)
                if view and self._worth_copying(view, vector, self._volume((*kept, *over))):
                    others = self._ordered(view.axes - {vector}, view.offset)
                    reads[value] = self._copy(value, value.axes, others, (vector,))

        def hold(value: Value) -> Held:
            steps = [axis for axis in over if axis in axes]  # A scan keeps every step.
            layout = (*kept[:-1], *steps, vector) if steps and vector else (*kept, *steps)
            return self._allocate(value.dtype, layout[:-1], layout[-1:])

        def hold_results(reduce: Reduce) -> tuple[Held, ...]:
            if not isinstance(reduce, Scan):
                return tuple(map(hold, reduce.operands))
            places = {result: hold(result) for result in dict.fromkeys(reduce.combiner.results)}
            return tuple(places[result] for result in reduce.combiner.results)

        sums = tuple((reduce, hold_results(reduce)) for reduce in reduces)
        for result in self._program.values:
            if isinstance(result, Result) and result.reduce in reduces:
                self._held[result] = dict(sums)[result.reduce][result.position]
        filled = tuple((value, target or hold(value)) for value in fills)
        nest = Nest(
            axes, kept, over, vector, lanes, tuple(dict.fromkeys([*values, *fills])), reads, stores, filled, sums
        )
        self.stages.append(nest)
        return nest

    def _price(
        self,
        vector: Axis | None,
        kept: Sequence[Axis],
        over: Sequence[Axis],
        values: Sequence[Value],
        written: Sequence[Index],
    ) -> float:
        """Roughly the instructions that a nest runs when vectorized along `vector`."""
        volume = self._volume((*kept, *over))
        each = 2.0 + sum(map(weight, values)) + len(written)
        if vector is None:
            return volume * (each + sum(self._view(value) is not None for value in values))
        length = self._length(vector)
        lanes = min(length, self._lanes)
        for view in filter(None, map(self._view, values)):
            if view.offset.stride(vector) in (0, 1, -1):
                each += 1
            elif self._worth_copying(view, vector, volume):
                each += 1 + lanes * (0.5 if self._along(view, vector) else 2) * self._volume(view.axes) / volume
            else:
                each += 2 * lanes
        each += sum(3 * lanes for offset in written if offset.stride(vector) != 1)
        across_lanes = 12 * self._volume(kept) if vector in over else 0
        return volume / length * math.ceil(length / self._lanes) * each + across_lanes

    def _choose_lanes(self, vector: Axis, ops: int, reductions: int) -> int:
        """A light reduction takes several registers at a time, so that it does not wait on its own accumulator."""
        length = self._length(vector)
        registers = 4 if reductions == 1 and ops < 6 else 2 if 0 < reductions <= 4 and ops < 16 else 1
        while registers > 1 and -length % (registers * self._lanes) > length // 8:
            registers //= 2
        return min(registers * self._lanes, next_power_of_two(length))

    def _along(self, view: View, across: Axis) -> Axis | None:
        """The axis along which `view` is consecutive, if blocks of it can be transposed to lie along `across`."""
        if (
            view.dtype.bytes != 4
            or (isinstance(view, Load) and view.mask)
            or view.offset.stride(across) in (None, 0, 1)
        ):
            return None
        fits = [axis for axis in sorted(view.axes) if self._length(axis) >= _SMALLEST_TRANSPOSITION]
        return next((axis for axis in fits if view.offset.stride(axis) == 1), None) if across in fits else None

    def _worth_copying(self, view: View, vector: Axis, uses: int) -> bool:
        """Whether a nest of `uses` points should read a copy of `view` that is consecutive along `vector`."""
        size = self._volume(view.axes)
        if view.offset.stride(vector) in (0, 1, -1) or size > _LARGEST_RELAYOUT:
            return False
        return 4 * size <= uses or self._along(view, vector) is not None

    def _copy(self, value: Value, axes: frozenset[Axis], outer: Sequence[Axis], inner: Sequence[Axis]) -> Held:
        """Add a stage that lays `value` out anew."""
        target, view = self._allocate(value.dtype, outer, inner), self._view(value)
        if view and inner and (along := self._along(view, inner[-1])):
            others = tuple(axis for axis in (*outer, *inner[:-1]) if axis != along)
            self.stages.append(Transposition(axes, view, target, others, along, inner[-1], dict(self._held)))
        else:
            self._nest(axes, [value], target)
        return target

    def _product(self, dot: Dot) -> Held:
        number = [value for value in self._program.values if isinstance(value, Dot)].index(dot)
        tall, wide = (dot.rhs, dot.lhs) if self._plan.swapped[number] else (dot.lhs, dot.rhs)
        tall_order, wide_order = (self._memory_order(self._inline([side])) for side in (tall, wide))
        rows = self._ordered(dot.axes - wide.axes, tall_order)
        columns = self._ordered(dot.axes - tall.axes, wide_order)
        batch = self._ordered(dot.axes & tall.axes & wide.axes, wide_order)
        along_depth = any(tall_order.stride(axis) == 1 for axis in dot.over)
        depth = self._ordered(dot.over, tall_order if along_depth else wide_order)
        result = self._allocate(dot.dtype, (*batch, *rows), columns)

        chunks = self._chunks(depth)
        stages, windows = self.stages, self._windows
        self.stages, self._windows = [], windows | dict(chunks)
        depth = self._long(depth)
        tall_view, wide_view = self._matrix(tall, rows, depth), self._matrix(wide, depth, columns)
        if not tall_view or not (isinstance(tall_view, Held) or self._stride(tall_view, depth) in range(128)):
            outer, inner = (rows, depth) if along_depth or not rows else (depth, rows)
            tall_view = self._copy(tall, tall.axes.union(dot.over), (*batch, *outer), inner)
        in_place = isinstance(wide_view, Held) or self._volume(rows) <= READS_IN_PLACE
        if not wide_view or not in_place or (columns and self._stride(wide_view, columns) != 1):
            wide_view = self._copy(wide, wide.axes.union(dot.over), (*batch, *depth), columns)
        packing, self.stages, self._windows = tuple(self.stages), stages, windows
        if not chunks:  # Then each is a stage like any other, which the next tile may find already done.
            self.stages += packing
            packing = ()
        groups = batch, rows, columns, depth
        self.stages.append(Product(dot.axes, tall_view, wide_view, result, *groups, chunks, packing, dict(self._held)))
        return result

    def _chunks(self, depth: Sequence[Axis]) -> tuple[tuple[Axis, int], ...]:
        """The axes to cut, and into what lengths, so that a chunk has no more points than the plan allows."""
        room = self._plan.depth or self._volume(depth)
        chunks = []
        for axis in reversed(depth):
            if axis.extent > room:
                length = math.ceil(axis.extent / math.ceil(axis.extent / max(room, 1)))
                chunks.append((axis, length + -length % self._lanes if length > 2 * self._lanes else length))
            room //= axis.extent
        return tuple(chunk for chunk in reversed(chunks) if chunk[1] < chunk[0].extent)

    def _matrix(self, value: Value, *groups: Sequence[Axis]) -> View | None:
        """The array that `value` already is, if it has one stride for each of the groups of axes."""
        view = self._view(value)
        if view is None or (isinstance(view, Load) and view.mask):
            return None
        return view if all(self._stride(view, group) is not None for group in groups) else None

    def _stride(self, view: View, group: Sequence[Axis]) -> int | None:
        stride = view.offset.stride(group[-1]) if group else 0
        if stride is None:
            return None
        even = all(view.offset.stride(axis) == stride * self._volume(group[n + 1 :]) for n, axis in enumerate(group))
        return stride if even else None

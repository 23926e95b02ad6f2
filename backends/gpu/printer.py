"""Print a block program as Triton.

Each store asks for its value, and each value for its inputs. A value is printed once, in the outermost loop that binds
all its axes. So a row that a block holds is computed once, and one that it loops over is computed again in each pass.
"""

from __future__ import annotations

import keyword
import re
from collections.abc import Sequence

from egxla.errors import UnsupportedError
from egxla.hlo.shape import DType
from egxla.target import Plan

from ..kernel.block import (
    Apply,
    BlockProgram,
    Constant,
    Dot,
    Load,
    Position,
    Reduce,
    Result,
    Scan,
    Store,
    Value,
    Within,
)
from ..kernel.index import Index
from .arithmetic import NARROW_FLOATS, elementwise, literal, type_name
from .combiners import combiner_function, padding
from .source import Function, tuple_of
from .space import Space
from .tensors import Dims, Layout, Tensor

_IMPORTS = "import triton\nimport triton.language as tl\nfrom triton.language.extra import libdevice"
_TRUE, _FALSE = Tensor("tl.full((), 1, tl.int1)"), Tensor("tl.full((), 0, tl.int1)")


def print_kernel(program: BlockProgram, plan: Plan, name: str) -> str:
    """A Python module that defines the kernel `identifier(name)`, which takes a pointer to each buffer."""
    printer = _Printer(program, plan, identifier(name))
    for store in program.stores:
        printer.store(store)
    return "\n\n\n".join([_IMPORTS, *map(str, printer.combiners), str(printer.f)]) + "\n"


def identifier(name: str) -> str:
    """`name`, changed as little as lets it name a function in the printed module."""
    name = re.sub(r"\W", "_", name, flags=re.ASCII)
    taken = keyword.iskeyword(name) or name in ("triton", "tl", "libdevice", "range", "float")
    return name if name.isidentifier() and not taken else f"kernel_{name}"


class _Printer:
    def __init__(self, program: BlockProgram, plan: Plan, name: str) -> None:
        inputs = [f"in{n}" for n in range(len(program.inputs))]
        self.f = Function(name, inputs + [f"out{n}" for n in range(len(program.outputs))])
        self.combiners: list[Function] = []
        self.layout = Layout(program, plan)
        self.space = Space(self.f, program, plan, self.layout)

    def store(self, store: Store) -> None:
        if store.combiner:
            raise UnsupportedError("the GPU back end cannot yet print a scatter, whose stores may collide")
        dims = self.layout.dims(store.over)
        with self.space.loops(store.over):
            value = self.value(store.value).within(dims)
            address, mask = self._address(store, dims)
            self.f.line(f"tl.store(out{store.buffer} + {address}, {value}{f', mask={mask}' if mask else ''})")

    def value(self, value: Value) -> Tensor:
        return self._results(value)[0]

    def _results(self, value: Value) -> list[Tensor]:
        with self.space.outermost(value.axes) as scope:
            if value not in scope.values:
                dims = self.layout.dims(value.axes)
                names = self._reduce(value) if isinstance(value, Reduce) else [self._compute(value, dims)]
                scope.values[value] = [Tensor(name, dims) for name in names]
            return scope.values[value]

    def _compute(self, value: Value, dims: Dims) -> str:
        match value:
            case Constant():
                return self.f.let("constant", literal(value.literal))
            case Apply():
                return self.f.let(value.op, elementwise(value, [self.value(x).within(dims) for x in value.operands]))
            case Position():
                return self.f.let("position", f"({self._index(value.index, dims)}).to({type_name(value.dtype)})")
            case Within(index=index, limit=limit):
                at = self.f.let("index", self._index(index, dims))
                tests = [f"({at} >= 0)"] * (index.low < 0) + [f"({at} < {limit})"] * (index.high >= limit)
                return self.f.let("within", " & ".join(tests) or _TRUE.text)
            case Load():
                address, mask = self._address(value, dims)
                masking = f", mask={mask}, other=0" if mask else ""
                return self.f.let("load", f"tl.load(in{value.buffer} + {address}{masking})")
            case Result():
                return self._results(value.reduce)[value.position].text
            case Dot():
                return self._dot(value)
        raise UnsupportedError(f"the GPU back end cannot yet print a {type(value).__name__}")

    def _index(self, index: Index, dims: Dims) -> str:
        return self.space.index(index, dims, self.value)

    def _address(self, access: Load | Store, dims: Dims) -> tuple[str, str]:
        """The offset of an access at every point of `dims`, and its mask, which is "" if it needs none."""
        offset = self._index(access.offset, dims)
        if self.layout.dims(access.offset.axes) != dims:
            offset = f"tl.broadcast_to({offset}, {self.layout.flat_shape(dims)})"
        elif " " in offset:
            offset = f"({offset})"  # One addition to the pointer, so that no partial sum leaves the buffer.
        masks = self.space.masks(access.axes) + ([self.value(access.mask)] if access.mask else [])
        return offset, _all(masks, dims)

    def _reduce(self, reduce: Reduce) -> list[str]:
        """Combine lane by lane in the loops, then across the lanes, and last with the inits."""
        if isinstance(reduce, Scan):
            raise UnsupportedError("the GPU back end cannot yet print a scan")
        if not reduce.inits:
            raise UnsupportedError("the GPU back end cannot yet print select-and-scatter, which reduces in order")
        f, layout = self.f, self.layout
        dims = layout.dims({*reduce.axes, *reduce.over})
        ragged = any(axis.extent % layout.lengths[axis] for axis in reduce.over)
        looped = self.space.looped(reduce.over)
        neutral = padding(reduce)
        flagged = neutral is None and bool(ragged or looped or reduce.mask)
        combine = combiner_function(reduce.combiner, f.fresh(f"{f.name}_combine"), flagged)
        self.combiners.append(combine)
        inits = [self.value(init) for init in reduce.inits]
        pad = self.value(neutral) if neutral else None

        totals = []
        if looped:
            totals = [f.let("total", layout.broadcast(x, dims)) for x in ([pad] if pad else [*inits, _FALSE])]
        with self.space.loops(reduce.over):
            terms = self._terms(reduce, dims, pad, flagged)
            if looped:
                f.line(f"{', '.join(totals)} = {combine.name}({', '.join(totals + terms)})")
        totals = totals or terms

        for position in reversed([n for n, axis in enumerate(dims) if axis in reduce.over]):
            operand = totals[0] if len(totals) == 1 else tuple_of(totals)
            totals = f.let_all("partial", len(totals), f"tl.reduce({operand}, {position}, {combine.name})")
        first = [init.within(layout.dims(reduce.axes)) for init in inits] + [_TRUE.text] * flagged
        return f.let_all("reduce", len(totals), f"{combine.name}({', '.join(first + totals)})")[: len(inits)]

    def _terms(self, reduce: Reduce, dims: Dims, pad: Tensor | None, flagged: bool) -> list[str]:
        """What a reduction combines here, at full length. Points to skip become `pad`, or else are flagged."""
        terms = [self.layout.broadcast(self.value(operand), dims) for operand in reduce.operands]
        mask = _all(self.space.masks(reduce.over) + ([self.value(reduce.mask)] if reduce.mask else []), dims)
        if flagged:
            return [*terms, self.f.let("has", f"tl.broadcast_to({mask or _TRUE.text}, {self.layout.flat_shape(dims)})")]
        return [self.f.let("padded", f"tl.where({mask}, {terms[0]}, {pad.within(dims)})")] if mask and pad else terms

    def _dot(self, dot: Dot) -> str:
        f, layout = self.f, self.layout
        batch = [dims] if (dims := layout.dims(dot.axes & dot.lhs.axes & dot.rhs.axes)) else []
        rows, columns = layout.dims(dot.axes - dot.rhs.axes), layout.dims(dot.axes - dot.lhs.axes)
        depth = layout.dims(dot.over)
        lhs, rhs = _narrowed(dot.lhs, dot.rhs)
        options = {DType.f32: ', input_precision="ieee"', DType.f64: ", out_dtype=tl.float64"}.get(lhs.dtype, "")

        total = f.let("dot", f"tl.zeros({layout.shape(*batch, rows, columns)}, {type_name(dot.dtype)})")
        with self.space.loops(dot.over):
            a = layout.grouped(self._factor(lhs, dot), [*batch, rows, depth])
            b = layout.grouped(self._factor(rhs, dot), [*batch, depth, columns])
            f.line(f"{total} = tl.dot({a}, {b}, {total}{options})")
        result = layout.ungrouped(total, [*batch, rows, columns]).text
        return total if result == total else f.let("dot", result)

    def _factor(self, side: Value, dot: Dot) -> Tensor:
        """One side of a dot, with zeros past the end of the depth. Both sides need them, since 0 * NaN is NaN."""
        tensor, masks = self.value(side), self.space.masks(dot.over)
        if not masks or (isinstance(side, Load) and side.axes.issuperset(dot.over)):
            return tensor
        dims = self.layout.dims({*side.axes, *dot.over})
        full = self.layout.broadcast(tensor, dims)
        return Tensor(self.f.let("padded", f"tl.where({_all(masks, dims)}, {full}, 0.0)"), dims)


def _all(masks: Sequence[Tensor], dims: Dims) -> str:
    return " & ".join(mask.within(dims) for mask in masks)


def _narrowed(lhs: Value, rhs: Value) -> tuple[Value, Value]:
    """The factors before they were widened, if both were one narrow float. Tensor cores multiply those exactly."""
    match lhs, rhs:
        case Apply(op="convert", operands=(a,), dtype=DType.f32), Apply(op="convert", operands=(b,)):
            if a.dtype is b.dtype and a.dtype in NARROW_FLOATS:
                return a, b
    return lhs, rhs

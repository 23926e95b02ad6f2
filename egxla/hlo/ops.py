"""The op table. Each op is declared here once; the parser, printer, verifier, builder and rules derive from it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Final

from egxla.errors import ShapeError, suggestion
from egxla.hlo import syntax
from egxla.hlo.attributes import Attributes
from egxla.hlo.inference import control, elementwise, indexing, movement, reduction
from egxla.hlo.shape import AnyShape, DType, Kind, Shape, leaves

REQUIRED: Final = ...
"""The default of an attribute that has none."""


@dataclass(frozen=True, slots=True)
class Attribute:
    """One attribute of an op, under its HLO name."""

    name: str
    syntax: syntax.Syntax
    default: Any = REQUIRED


@dataclass(frozen=True, slots=True)
class Op:
    """All that the compiler's core knows about an opcode.

    An `arity` of None allows any number of operands from `fewest_operands` on. `declares` holds "dims", "dtype" or
    both: the parts of the result's shape that do not follow from the operands and attributes.
    """

    name: str
    arity: int | None
    rule: Callable[..., AnyShape]
    attributes: tuple[Attribute, ...]
    groups: frozenset[str]
    declares: frozenset[str]
    fewest_operands: int
    takes_tuples: bool

    def attribute(self, name: str) -> Attribute:
        """The attribute called `name`."""
        for attribute in self.attributes:
            if attribute.name == name:
                return attribute
        raise ShapeError(f"{self.name} has no attribute {name!r}{suggestion(name, (a.name for a in self.attributes))}")

    def make_attrs(self, /, **given: Any) -> Attributes:
        """Every attribute of the op, in canonical form and with defaults filled in."""
        values = {attribute.name: attribute.default for attribute in self.attributes}
        for name, value in given.items():
            kind = self.attribute(name).syntax
            try:
                values[name] = kind.normalize(value)
            except (TypeError, ValueError):
                raise ShapeError(f"{self.name}'s {name} must be {kind.expected}, not {value!r}") from None
        for name, value in values.items():
            if value is REQUIRED:
                raise ShapeError(f"{self.name} needs the attribute {name!r}")
        return Attributes(**values)


def _op(
    name: str,
    operands: int,
    rule: Callable[..., AnyShape],
    *attributes: Attribute,
    groups: str = "",
    declares: str = "",
    or_more: bool = False,
    tuples: bool = False,
) -> Op:
    arity = None if or_more else operands
    return Op(name, arity, rule, attributes, frozenset(groups.split()), frozenset(declares.split()), operands, tuples)


def _unary(name: str, kinds: Sequence[Kind], groups: str = "", gives: DType | None = None) -> Op:
    return _op(name, 1, elementwise.over(*kinds, gives=gives), groups=f"elementwise unary {groups}")


def _binary(name: str, kinds: Sequence[Kind], groups: str = "") -> Op:
    return _op(name, 2, elementwise.over(*kinds), groups=f"elementwise binary {groups}")


def _dims(*names: str, default: Any = REQUIRED) -> list[Attribute]:
    return [Attribute(name, syntax.INTEGERS, default) for name in names]


def _calls(*names: str) -> list[Attribute]:
    return [Attribute(name, syntax.COMPUTATION) for name in names]


_FLOATS = (Kind.FLOAT,)
_INTEGERS = (Kind.SIGNED, Kind.UNSIGNED)
_SIGNED = (Kind.SIGNED, Kind.FLOAT)
_NUMBERS = (*_INTEGERS, Kind.FLOAT)
_BITS = (Kind.PRED, *_INTEGERS)
_ANY = tuple(Kind)

_DIMENSIONS = Attribute("dimensions", syntax.INTEGERS)
_TO_APPLY = Attribute("to_apply", syntax.COMPUTATION)
_WINDOW = Attribute("window", syntax.WINDOW, ())
_PRECISION = Attribute("operand_precision", syntax.PRECISION, ())
_INDEX_VECTOR_DIM = Attribute("index_vector_dim", syntax.INTEGER)
_SORTED = Attribute("indices_are_sorted", syntax.BOOLEAN, False)

_TABLE = (
    # Elementwise.
    _unary("abs", _SIGNED),
    _unary("negate", _NUMBERS),
    _unary("sign", _SIGNED),
    _unary("floor", _FLOATS),
    _unary("ceil", _FLOATS),
    _unary("round-nearest-even", _FLOATS),
    _unary("round-nearest-afz", _FLOATS),
    _unary("not", _BITS),
    _unary("popcnt", _INTEGERS),
    _unary("count-leading-zeros", _INTEGERS),
    _unary("is-finite", _FLOATS, gives=DType.pred),
    _unary("sqrt", _FLOATS, "transcendental"),
    _unary("rsqrt", _FLOATS, "transcendental"),
    _unary("exponential", _FLOATS, "transcendental"),
    _unary("exponential-minus-one", _FLOATS, "transcendental"),
    _unary("log", _FLOATS, "transcendental"),
    _unary("log-plus-one", _FLOATS, "transcendental"),
    _unary("logistic", _FLOATS, "transcendental"),
    _unary("tanh", _FLOATS, "transcendental"),
    _unary("erf", _FLOATS, "transcendental"),
    _unary("sine", _FLOATS, "transcendental"),
    _unary("cosine", _FLOATS, "transcendental"),
    _binary("add", _ANY, "commutative"),
    _binary("subtract", _NUMBERS),
    _binary("multiply", _ANY, "commutative"),
    _binary("divide", _NUMBERS),
    _binary("remainder", _NUMBERS),
    _binary("maximum", _ANY, "commutative"),
    _binary("minimum", _ANY, "commutative"),
    _binary("power", _NUMBERS, "transcendental"),
    _binary("and", _BITS, "commutative"),
    _binary("or", _BITS, "commutative"),
    _binary("xor", _BITS, "commutative"),
    _binary("shift-left", _INTEGERS),
    _binary("shift-right-arithmetic", _INTEGERS),
    _binary("shift-right-logical", _INTEGERS),
    _op(
        "compare",
        2,
        elementwise.compare,
        Attribute("direction", syntax.DIRECTION),
        Attribute("type", syntax.COMPARISON_TYPE, None),
        groups="elementwise",
    ),
    _op("select", 3, elementwise.select, groups="elementwise"),
    _op("clamp", 3, elementwise.clamp, groups="elementwise"),
    _op("convert", 1, elementwise.convert, groups="elementwise", declares="dtype"),
    _op("bitcast-convert", 1, elementwise.bitcast_convert, groups="elementwise", declares="dtype"),
    # Making and moving elements.
    _op("constant", 0, movement.constant, Attribute("literal", syntax.LITERAL)),
    _op("iota", 0, movement.iota, Attribute("iota_dimension", syntax.INTEGER), declares="dims dtype"),
    _op("broadcast", 1, movement.broadcast, _DIMENSIONS, groups="movement", declares="dims"),
    _op("reshape", 1, movement.reshape, groups="movement", declares="dims"),
    _op("transpose", 1, movement.transpose, _DIMENSIONS, groups="movement"),
    _op("reverse", 1, movement.reverse, _DIMENSIONS, groups="movement"),
    _op("slice", 1, movement.slice_, Attribute("slice", syntax.RANGES), groups="movement"),
    _op("bitcast", 1, movement.bitcast, declares="dims dtype"),
    _op("pad", 2, movement.pad, Attribute("padding", syntax.PADDING, ())),
    _op("concatenate", 1, movement.concatenate, _DIMENSIONS, or_more=True),
    # Indexing.
    _op("dynamic-slice", 1, indexing.dynamic_slice, *_dims("dynamic_slice_sizes"), or_more=True),
    _op("dynamic-update-slice", 2, indexing.dynamic_update_slice, or_more=True),
    _op(
        "gather",
        2,
        indexing.gather,
        *_dims("offset_dims", "collapsed_slice_dims", "start_index_map"),
        *_dims("operand_batching_dims", "start_indices_batching_dims", default=()),
        _INDEX_VECTOR_DIM,
        *_dims("slice_sizes"),
        _SORTED,
    ),
    _op(
        "scatter",
        3,
        indexing.scatter,
        *_dims("update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims"),
        *_dims("input_batching_dims", "scatter_indices_batching_dims", default=()),
        _INDEX_VECTOR_DIM,
        _SORTED,
        Attribute("unique_indices", syntax.BOOLEAN, False),
        _TO_APPLY,
        or_more=True,
    ),
    # Reductions and products.
    _op("reduce", 2, reduction.reduce, _DIMENSIONS, _TO_APPLY, or_more=True),
    _op("reduce-window", 2, reduction.reduce_window, _WINDOW, _TO_APPLY, or_more=True),
    _op(
        "scan",
        2,
        reduction.scan,
        _DIMENSIONS,
        Attribute("num_carries", syntax.INTEGER),
        Attribute("is_reverse", syntax.BOOLEAN, False),
        Attribute("is_associative", syntax.BOOLEAN, False),
        _TO_APPLY,
        or_more=True,
    ),
    _op("select-and-scatter", 3, reduction.select_and_scatter, _WINDOW, *_calls("select", "scatter")),
    _op(
        "dot",
        2,
        reduction.dot,
        *_dims("lhs_batch_dims", "lhs_contracting_dims", "rhs_batch_dims", "rhs_contracting_dims", default=()),
        _PRECISION,
        declares="dtype",
    ),
    _op(
        "convolution",
        2,
        reduction.convolution,
        _WINDOW,
        Attribute("dim_labels", syntax.DIM_LABELS),
        Attribute("feature_group_count", syntax.INTEGER, 1),
        Attribute("batch_group_count", syntax.INTEGER, 1),
        _PRECISION,
        declares="dtype",
    ),
    # Structure and control.
    _op(
        "parameter",
        0,
        control.parameter,
        Attribute("number", syntax.INTEGER),
        groups="structural",
        declares="dims dtype",
    ),
    _op("tuple", 0, control.tuple_, groups="structural", or_more=True, tuples=True),
    _op(
        "get-tuple-element",
        1,
        control.get_tuple_element,
        Attribute("index", syntax.INTEGER),
        groups="structural",
        tuples=True,
    ),
    _op("copy", 1, control.identity, tuples=True),
    _op("opt-barrier", 1, control.identity, tuples=True),
    _op("call", 0, control.call, _TO_APPLY, groups="control", or_more=True, tuples=True),
    _op("while", 1, control.while_, *_calls("condition", "body"), groups="control", tuples=True),
    _op(
        "conditional",
        2,
        control.conditional,
        Attribute("branch_computations", syntax.COMPUTATIONS),
        groups="control",
        or_more=True,
        tuples=True,
    ),
    _op(
        "fusion",
        0,
        control.fusion,
        Attribute("kind", syntax.FUSION_KIND),
        *_calls("calls"),
        Attribute("backend_config", syntax.STRING, ""),
        or_more=True,
        tuples=True,
    ),
)

OPS: dict[str, Op] = {op.name: op for op in _TABLE}

GROUPS: dict[str, tuple[str, ...]] = {
    group: tuple(op.name for op in _TABLE if group in op.groups)
    for group in sorted({group for op in _TABLE for group in op.groups})
}

_NOT_SUPPORTED = """
    acos acosh add-dependency after-all all-gather all-gather-done all-gather-start all-reduce all-reduce-done
    all-reduce-start all-to-all asin asinh async-done async-start async-update atan2 atanh batch-norm-grad
    batch-norm-inference batch-norm-training cbrt cholesky collective-broadcast collective-permute
    collective-permute-done collective-permute-start complex copy-done copy-start cosh custom-call domain
    dynamic-reshape fft get-dimension-size imag infeed map mulhi outfeed partition-id ragged-all-to-all ragged-dot real
    recv recv-done reduce-precision reduce-scatter replica-id rng rng-bit-generator rng-get-and-update-state scaled-dot
    send send-done set-dimension-size sinh sort stochastic-convert tan topk triangular-solve
"""
"""HLO's other opcodes, so that an error can tell them from misspellings."""

_MAX_RANK = 64  # NumPy's limit.


def find_op(name: str) -> Op:
    """The op called `name`, or an error that says why there is none."""
    if name in OPS:
        return OPS[name]
    if name in _NOT_SUPPORTED.split():
        raise ShapeError(f"the op {name!r} is not supported")
    raise ShapeError(f"unknown op {name!r}{suggestion(name, OPS)}")


def infer_shape(op: str, operands: Sequence[AnyShape], attrs: Attributes, declared: AnyShape | None = None) -> AnyShape:
    """The shape that `op` gives, taking from `declared` only what the op declares. The caller adds an error's place."""
    row = find_op(op)
    try:
        _check_operands(row, operands)
        shape = row.rule(*operands, **vars(attrs), **_declared_parts(row, operands, declared))
        for leaf in leaves(shape):
            _check_addressable(leaf)
    except ShapeError as error:
        raise ShapeError(f"{op}: {error}") from None
    return shape


def _check_operands(op: Op, operands: Sequence[AnyShape]) -> None:
    if len(operands) < op.fewest_operands or op.arity not in (None, len(operands)):
        count = f"at least {op.fewest_operands}" if op.arity is None else op.arity
        raise ShapeError(f"takes {count} operand{'s' * (op.fewest_operands != 1)}, not {len(operands)}")
    if not op.takes_tuples:
        for operand in operands:
            if not isinstance(operand, Shape):
                raise ShapeError(f"takes arrays, not the tuple {operand}")


def _declared_parts(op: Op, operands: Sequence[AnyShape], declared: AnyShape | None) -> dict[str, Any]:
    if not op.declares:
        return {}
    if declared is None and op.name in ("dot", "convolution"):
        declared = operands[0]
    if declared is None:
        raise ShapeError(f"needs a shape, since its {' and '.join(sorted(op.declares))} cannot be inferred")
    if op.name == "parameter":
        return {"shape": declared}
    if not isinstance(declared, Shape):
        raise ShapeError(f"gives an array, not the tuple {declared}")
    return {part: getattr(declared, part) for part in op.declares}


def _check_addressable(shape: Shape) -> None:
    """Generated code computes offsets, even those of an empty array's strides, in signed 64-bit integers."""
    if shape.rank > _MAX_RANK:
        raise ShapeError(f"a rank of {shape.rank} is not supported; the most is {_MAX_RANK}")
    if min(shape.dims, default=0) < 0:
        raise ShapeError(f"{shape} has a negative dimension")
    if math.prod(filter(None, shape.dims)) * shape.dtype.bytes >= 2**63:
        raise ShapeError(f"{shape} is too large to address")

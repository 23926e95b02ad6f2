"""Registers under Python's operators, so that the code that emits a formula reads as the formula."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .ir import I1, Function, Reg, Type, constant

_FLOAT_WIDTHS = {"float": 32, "double": 64}
_FLOATS = {width: scalar for scalar, width in _FLOAT_WIDTHS.items()}

_PREDICATES = {  # For floats, signed integers and unsigned integers. Only NE holds of a NaN.
    "EQ": ("oeq", "eq", "eq"),
    "NE": ("une", "ne", "ne"),
    "LT": ("olt", "slt", "ult"),
    "LE": ("ole", "sle", "ule"),
    "GT": ("ogt", "sgt", "ugt"),
    "GE": ("oge", "sge", "uge"),
}


@dataclass(frozen=True, slots=True, eq=False)
class Number:
    """A scalar or a vector of floats, integers or truth values. Each operation on it adds to `f`.

    LLVM's integers have no sign, so `signed` says how to compare, divide, shift and widen one. A Python number as an
    operand stands for a constant of the same type.
    """

    f: Function
    reg: Reg
    signed: bool = True

    @property
    def is_float(self) -> bool:
        return self.reg.type.is_float

    @property
    def width(self) -> int:
        """The bits in one lane."""
        scalar = self.reg.type.scalar
        return _FLOAT_WIDTHS.get(scalar) or int(scalar.removeprefix("i"))

    @property
    def sign_bit(self) -> int:
        """The signed integer of this width that has only its top bit set."""
        return -1 << (self.width - 1)

    def like(self, value: Number | float) -> Number:
        """`value`, as a constant of this type if it is a Python number."""
        return value if isinstance(value, Number) else self._with(constant(self.reg.type, value))

    def _with(self, reg: Reg) -> Number:
        return Number(self.f, reg, self.signed)

    def _binary(self, other: Number | float, integer: str, real: str = "") -> Number:
        return self._with(self.f.binary(real if self.is_float else integer, self.reg, self.like(other).reg))

    def __add__(self, other: Number | float) -> Number:
        return self._binary(other, "add", "fadd")

    def __sub__(self, other: Number | float) -> Number:
        return self._binary(other, "sub", "fsub")

    def __mul__(self, other: Number | float) -> Number:
        return self._binary(other, "mul", "fmul")

    def __truediv__(self, other: Number | float) -> Number:
        return self._binary(other, "sdiv" if self.signed else "udiv", "fdiv")

    def __mod__(self, other: Number | int) -> Number:
        return self._binary(other, "srem" if self.signed else "urem")

    def __and__(self, other: Number | int) -> Number:
        return self._binary(other, "and")

    def __or__(self, other: Number | int) -> Number:
        return self._binary(other, "or")

    def __xor__(self, other: Number | int) -> Number:
        return self._binary(other, "xor")

    def __lshift__(self, other: Number | int) -> Number:
        return self._binary(other, "shl")

    def __rshift__(self, other: Number | int) -> Number:
        return self._binary(other, "ashr" if self.signed else "lshr")

    def __invert__(self) -> Number:
        return self ^ -1

    def __neg__(self) -> Number:
        return self._with(self.f.emit(self.reg.type, f"fneg {self.reg}")) if self.is_float else self.like(0) - self

    def __abs__(self) -> Number:
        if self.is_float:
            return self.intrinsic("fabs")
        return self.intrinsic("smax", -self) if self.signed else self

    def compare(self, direction: str, other: Number | float) -> Number:
        """Compare by one of HLO's directions, "EQ" to "GE"."""
        predicate = _PREDICATES[direction][0 if self.is_float else 1 if self.signed else 2]
        return Number(self.f, self.f.compare(predicate, self.reg, self.like(other).reg), signed=False)

    def __lt__(self, other: Number | float) -> Number:
        return self.compare("LT", other)

    def __gt__(self, other: Number | float) -> Number:
        return self.compare("GT", other)

    def __ge__(self, other: Number | float) -> Number:
        return self.compare("GE", other)

    def equals(self, other: Number | float) -> Number:
        return self.compare("EQ", other)

    def is_nan(self) -> Number:
        return self.compare("NE", self)

    def __bool__(self) -> bool:
        raise TypeError("a register has no value until the code runs; use where()")

    def any(self) -> Reg:
        """Whether some lane is true, as a scalar."""
        type = self.reg.type
        return self.reg if type.lanes == 1 else self.f.call(f"llvm.vector.reduce.or.{type.suffix}", I1, self.reg)

    def intrinsic(self, name: str, *rest: Number | float) -> Number:
        """Call `llvm.<name>` with this as its first operand."""
        return self._with(self.f.intrinsic(name, self.reg, *(self.like(x).reg for x in rest)))

    def fma(self, factor: Number | float, addend: Number | float) -> Number:
        """`self * factor + addend`, rounded once."""
        return self.intrinsic("fma", factor, addend)

    def at_least(self, bound: Number | float) -> Number:
        """`bound` where that is greater. A NaN stays."""
        return where(self < bound, bound, self)

    def at_most(self, bound: Number | float) -> Number:
        """`bound` where that is less. A NaN stays."""
        return where(self > bound, bound, self)

    def polynomial(self, coefficients: Sequence[float]) -> Number:
        """The polynomial with these coefficients, from the constant term up, by Horner's rule."""
        total = self.like(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            total = total.fma(self, coefficient)
        return total

    def cast(self, op: str, scalar: str) -> Number:
        return self._with(self.f.cast(op, self.reg, scalar))

    def resize(self, width: int) -> Number:
        """The same kind of number in `width` bits: a float is rounded and an integer wraps."""
        if self.is_float:
            return self.cast("fptrunc" if width < self.width else "fpext", _FLOATS[width])
        return self.cast("trunc" if width < self.width else "sext" if self.signed else "zext", f"i{width}")

    def to_float(self, width: int) -> Number:
        """The nearest float of `width` bits."""
        return self.resize(width) if self.is_float else self.cast("sitofp" if self.signed else "uitofp", _FLOATS[width])

    def bits(self, *, signed: bool = True) -> Number:
        """The same bits, as an integer."""
        return Number(self.f, self.f.cast("bitcast", self.reg, f"i{self.width}"), signed)

    def as_float(self) -> Number:
        """The same bits, as a float."""
        return self.cast("bitcast", _FLOATS[self.width])


def where(condition: Number, a: Number | float, b: Number | float) -> Number:
    """`a` in the lanes where `condition` holds and `b` in the others. Poison in a lane not chosen does no harm."""
    model = a if isinstance(a, Number) else b
    assert isinstance(model, Number), "one of the two must give the type"
    return Number(model.f, model.f.select(condition.reg, model.like(a).reg, model.like(b).reg), model.signed)


def libm(name: str, *operands: Number) -> Number:
    """Call the C library's function `name`, or its `float` twin, on each lane in turn."""
    f, type = operands[0].f, operands[0].reg.type
    symbol, scalar = f"{name}f" if type.scalar == "float" else name, Type(type.scalar)
    if type.lanes == 1:
        return Number(f, f.call(symbol, scalar, *(x.reg for x in operands)))
    slots = [f.variable(x.reg) for x in operands]
    with f.loop(0, type.lanes) as lane:
        places = [f.offset(slot.address, type.scalar, lane) for slot in slots]
        f.store(f.call(symbol, scalar, *(f.load(scalar, place) for place in places)), places[0])
    return Number(f, slots[0].get())

"""Runs printed Triton on NumPy, one block after another, with every access checked against its buffer's bounds.

It has only what the printer uses. Where Triton differs from NumPy it follows Triton: integer division truncates, `-x`
is `0 - x`, `maximum` has to be told to keep NaN, and tensors of unequal rank or type do not combine.
"""

import math
from types import SimpleNamespace

import ml_dtypes
import numpy as np


class Tensor:
    __array_ufunc__ = None

    def __init__(self, array):
        self.array = np.asarray(array)
        assert all(size & (size - 1) == 0 for size in self.array.shape), "sides must be powers of two"

    def __getitem__(self, index):
        return Tensor(self.array[index])

    def to(self, dtype, bitcast=False):
        return Tensor(self.array.view(dtype) if bitcast else self.array.astype(dtype))

    def __neg__(self):
        return 0 - self

    def __invert__(self):
        return Tensor(~self.array)


def _arrays(*operands):
    """Python numbers take the type of the tensors beside them."""
    tensors = [x.array for x in operands if isinstance(x, Tensor)]
    (dtype,) = {x.dtype for x in tensors}
    assert len({x.ndim for x in tensors} - {0}) <= 1, "ranks differ"
    return [x.array if isinstance(x, Tensor) else np.array(x, dtype) for x in operands]


def _lifted(function):
    return lambda *operands: Tensor(function(*_arrays(*operands)))


def _divide(a, b):
    assert b.all(), "division by zero"
    assert a.dtype.kind == "u" or not ((a == np.iinfo(a.dtype).min) & (b == -1)).any(), "division overflows"
    return (a - np.fmod(a, b)) // b


_OPERATORS = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "floordiv": _divide}
_OPERATORS |= {"mod": lambda a, b: a - _divide(a, b) * b, "lshift": np.left_shift, "rshift": np.right_shift}
_OPERATORS |= {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor, "eq": np.equal, "ne": np.not_equal}
_OPERATORS |= {"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
for _name, _function in _OPERATORS.items():
    setattr(Tensor, f"__{_name}__", _lifted(_function))
    setattr(Tensor, f"__r{_name}__", _lifted(lambda b, a, function=_function: function(a, b)))


class Pointer:
    def __init__(self, buffer, writes, offsets=None):
        self.buffer, self.writes, self.offsets = buffer, writes, offsets

    def __add__(self, offsets):
        return Pointer(self.buffer, self.writes, offsets.array)

    def select(self, mask):
        mask = np.broadcast_to(True if mask is None else mask.array, self.offsets.shape)
        offsets = self.offsets[mask]
        assert ((offsets >= 0) & (offsets < self.buffer.size)).all(), "access out of bounds"
        return mask, offsets


def _load(pointer, mask=None, other=0):
    mask, offsets = pointer.select(mask)
    values = np.full(mask.shape, other, pointer.buffer.dtype)
    values[mask] = pointer.buffer[offsets]
    return Tensor(values)


def _store(pointer, value, mask=None):
    mask, offsets = pointer.select(mask)
    assert value.array.dtype == pointer.buffer.dtype
    pointer.buffer[offsets] = np.broadcast_to(value.array, mask.shape)[mask]
    np.add.at(pointer.writes, offsets, 1)


def _reduce(operands, axis, combine):
    single = isinstance(operands, Tensor)
    arrays = [np.moveaxis(x.array, axis, 0) for x in ([operands] if single else operands)]
    assert len({x.shape for x in arrays}) == 1
    while half := len(arrays[0]) // 2:
        combined = combine(*(Tensor(x[:half]) for x in arrays), *(Tensor(x[half:]) for x in arrays))
        arrays = [x.array for x in ([combined] if single else combined)]
    return Tensor(arrays[0][0]) if single else tuple(Tensor(x[0]) for x in arrays)


def _dot(a, b, total, input_precision="tf32", out_dtype=np.float32):
    a, b = _arrays(a, b)
    assert a.shape[-1] >= 16 and a.ndim in (2, 3)
    assert a.dtype != np.float32 or input_precision == "ieee"
    return total + Tensor(a.astype(out_dtype) @ b.astype(out_dtype))


def _extremum(function, sign):
    def extremum(a, b, propagate_nan=None):
        a, b = _arrays(a, b)
        assert a.dtype.kind != "f" or propagate_nan
        return Tensor(np.where(a == b, np.where(np.signbit(a) == sign, a, b), function(a, b)))

    return extremum


def _in_f64(function):
    return _lifted(lambda *xs: np.asarray(function(*(x.astype(np.float64) for x in xs))).astype(xs[0].dtype))


def _bit_count(count):
    return _lifted(lambda x: np.vectorize(count, [np.int32])(x.view(f"u{x.itemsize}").astype(object), 8 * x.itemsize))


_TYPES = [f"{family}{width}" for family in ("int", "uint") for width in (8, 16, 32, 64)]
_TL = {name: np.dtype(name) for name in (*_TYPES, "float16", "float32", "float64")} | {
    "int1": np.bool_,
    "bfloat16": ml_dtypes.bfloat16,
    "PropagateNan": SimpleNamespace(ALL=True),
    "arange": lambda start, end: Tensor(np.arange(start, end, dtype=np.int32)),
    "full": lambda shape, value, dtype: Tensor(np.full(shape, value, dtype)),
    "zeros": lambda shape, dtype: Tensor(np.zeros(shape, dtype)),
    "cast": Tensor.to,
    "broadcast_to": lambda x, shape: Tensor(np.broadcast_to(x.array, shape)),
    "reshape": lambda x, shape: Tensor(x.array.reshape(shape)),
    "permute": lambda x, order: Tensor(x.array.transpose(order)),
    "where": lambda mask, a, b: Tensor(np.where(mask.array, *_arrays(a, b))),
    "abs": _lifted(np.abs),
    "div_rn": _lifted(np.divide),
    "maximum": _extremum(np.maximum, False),
    "minimum": _extremum(np.minimum, True),
    "load": _load,
    "store": _store,
    "reduce": _reduce,
    "dot": _dot,
}
_MATH = ["ceil", "cos", "exp", "expm1", "floor", "fmod", "log", "log1p", "pow", "rint", "sin", "tanh"]
_LIBDEVICE = SimpleNamespace(
    **{name: _in_f64(getattr(np, name)) for name in _MATH},
    div_rn=_lifted(np.divide),
    sqrt_rn=_lifted(np.sqrt),
    rsqrt=_in_f64(lambda x: 1 / np.sqrt(x)),
    round=_in_f64(lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x)),
    erf=_in_f64(np.vectorize(math.erf)),
    popc=_bit_count(lambda x, width: x.bit_count()),
    clz=_bit_count(lambda x, width: width - x.bit_length()),
)


def launch(source, name, blocks, buffers):
    """Run the kernel on `buffers`, in place. Returns how many times each element of each was written."""
    tl = SimpleNamespace(**_TL)
    namespace = {"triton": SimpleNamespace(jit=lambda f: f), "tl": tl, "libdevice": _LIBDEVICE}
    namespace["range"] = lambda *bounds: (Tensor(np.int32(n)) for n in range(*bounds))
    exec(source[source.index("@triton.jit") :], namespace)
    pointers = [Pointer(buffer.reshape(-1), np.zeros(buffer.size, int)) for buffer in buffers]
    with np.errstate(all="ignore"):
        for block in range(blocks):
            tl.program_id = lambda axis, block=block: Tensor(np.int32(block))
            namespace[name](*pointers)
    return [pointer.writes for pointer in pointers]

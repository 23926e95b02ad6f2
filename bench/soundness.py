"""Look for inputs on which a rewritten module differs from the original by more than default numerics allow.

Doubt favours the rewrite: a difference is evidence only if neither rounding nor a regrouped sum could explain it.
"""

from __future__ import annotations

import itertools
import math

import numpy as np

from egxla import reference
from egxla.check import compare
from egxla.check.agreement import TOLERANCES
from egxla.hlo.module import Instruction, Module
from egxla.hlo.ops import GROUPS
from egxla.hlo.shape import Array, Shape, leaves

TRIALS = 4

_FINITE = (0.0, -0.0, 1.0, -1.0, 100.0, -100.0, 800.0, -800.0)
"""The large ones overflow an exponential, in f32 and in f64."""

_EXTREME = (*_FINITE, 1e30, -1e30, 1e-30, -1e-30, 1e200, 1e-200, math.inf, -math.inf, math.nan)
"""The squares of these overflow or vanish, in f32 and in f64. None is so near a limit that one rounding crosses it."""

_SUMS = frozenset({"dot", "convolution", "reduce", "reduce-window"})
_ROUNDS = _SUMS.union(["add", "subtract", "multiply", "divide"], GROUPS["transcendental"])
_KEEPS_NON_FINITE = frozenset({"add", "subtract", "multiply", "negate", "dot", "convolution", *GROUPS["movement"]})
_STEPS = frozenset({"floor", "ceil", "round-nearest-even", "round-nearest-afz", "sign", "remainder"})


def refutation(original: Module, rewritten: Module) -> str | None:
    """How the two modules were seen to differ, if they were."""
    instructions = original.entry.instructions
    rounding = [i for i in instructions if i.op in _ROUNDS and _gives_floats(i)]
    if _decides_by(rounding, original):
        return None
    # A regrouped sum is held only to finite inputs that do not overflow.
    specials = _FINITE if any(i.op in _SUMS for i in rounding) else _EXTREME
    loosest = max((TOLERANCES.get(leaf.dtype, 0.0) for i in rounding for leaf in leaves(i.shape)), default=0.0)
    tolerances = {dtype: max(tolerance, loosest) for dtype, tolerance in TOLERANCES.items()}
    for seed in range(TRIALS):
        rng = np.random.default_rng(seed)
        arguments = [_hostile(rng, parameter.array, specials) for parameter in original.entry.parameters]
        got, want = (reference.evaluate(module, arguments) for module in (rewritten, original))
        for agreement in compare(got, want, tolerances):
            if not agreement.ok:
                return str(agreement)
    return _changed_terms(original, rewritten) if specials is _FINITE else None


def _changed_terms(original: Module, rewritten: Module) -> str | None:
    """However a sum is regrouped, an infinity reaches the same results. If not, the rewrite took 0 * inf for 0."""
    summed: set[Instruction] = set()
    for instruction in original.entry.instructions:
        if not summed.isdisjoint(instruction.operands) and instruction.op not in _KEEPS_NON_FINITE:
            return None  # It might make inf finite but not NaN, and regrouping may turn one into the other.
        if instruction.op in _SUMS or not summed.isdisjoint(instruction.operands):
            summed.add(instruction)
    parameters = original.entry.parameters
    for seed, number in itertools.product(range(TRIALS), range(len(parameters))):
        rng = np.random.default_rng(seed)
        arguments = [_hostile(rng, parameter.array, (1.0,)) for parameter in parameters]
        if parameters[number].array.dtype.is_float and arguments[number].size:
            arguments[number].flat[rng.integers(arguments[number].size)] = math.inf
            got, want = (reference.flatten(reference.evaluate(m, arguments)) for m in (rewritten, original))
            if differ := sum(int((np.isfinite(a) != np.isfinite(b)).sum()) for a, b in zip(got, want, strict=True)):
                return f"with one infinity in argument {number}, {differ} elements are finite on one side only"
    return None


def _gives_floats(instruction: Instruction) -> bool:
    return any(leaf.dtype.is_float for leaf in leaves(instruction.shape))


def _decides_by(rounding: list[Instruction], module: Module) -> bool:
    """Whether a rounded value reaches an op that turns its last bit into a whole step."""
    rounded = set(rounding)
    for instruction in module.entry.instructions:
        if not rounded.isdisjoint(instruction.operands):
            if instruction.op in _STEPS or instruction.op == "convert" or not _gives_floats(instruction):
                return True
            rounded.add(instruction)
    return False


def _hostile(rng: np.random.Generator, shape: Shape, specials: tuple[float, ...]) -> Array:
    """Ordinary values, with special ones in a quarter of the places."""
    dtype = shape.dtype.numpy
    ordinary: Array
    special: Array
    if shape.dtype.is_float:
        ordinary, special = rng.standard_normal(shape.dims), rng.choice(specials, shape.dims)
    elif shape.dtype.is_integer:
        limits = np.iinfo(dtype)
        ordinary = rng.integers(-8, 40, shape.dims).astype(dtype)
        special = rng.choice(np.array([0, 1, limits.min, limits.min + 1, limits.max], dtype), shape.dims)
    else:
        ordinary = special = rng.integers(0, 2, shape.dims)
    with np.errstate(over="ignore"):
        return np.where(rng.random(shape.dims) < 0.25, special, ordinary).astype(dtype)

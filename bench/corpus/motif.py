"""A motif is a few ops with something to simplify in them. It says which arrays it can be applied to."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from egxla.hlo.module import Instruction
from egxla.hlo.shape import DType, Shape

from .sketch import Sketch

# A type that is listed twice is drawn twice as often.
FLOATS = (DType.f32,) * 6 + (DType.f64, DType.bf16)
SIGNED = (DType.s32,) * 4 + (DType.s64, DType.s8)
UNSIGNED = (DType.u32,) * 3 + (DType.u8,)
INTEGERS = SIGNED + UNSIGNED
NUMBERS = FLOATS * 2 + INTEGERS

_SIZES = {1: (16384, 65536), 2: (64, 128, 192, 256), 3: (16, 32, 48, 64), 4: (8, 16, 24, 32)}
_ELEMENTS = range(2**12, 2**20 + 1)
"""Enough that work shows in the cost, and few enough that the reference is quick."""

Apply = Callable[[Sketch, Instruction], Instruction]


@dataclass(frozen=True)
class Motif:
    topic: str
    name: str
    apply: Apply
    dtypes: Sequence[DType] = NUMBERS
    ranks: Sequence[int] = (2, 2, 3)

    def suits(self, shape: Shape) -> bool:
        """A motif may count on halving any dimension twice."""
        is_round = all(size >= 8 and size % 4 == 0 for size in shape.dims)
        return is_round and shape.size in _ELEMENTS and shape.dtype in self.dtypes and shape.rank in self.ranks

    def draw_shape(self, rng: random.Random) -> Shape:
        rank = rng.choice(self.ranks)
        return Shape(rng.choice(self.dtypes), tuple(rng.choices(_SIZES[rank], k=rank)))


class Motifs(list[Motif]):
    """The motifs of a file."""

    def on(
        self, topic: str, dtypes: Sequence[DType] = NUMBERS, ranks: Sequence[int] = Motif.ranks
    ) -> Callable[[Apply], Apply]:
        """A decorator that adds a function, under its own name."""

        def add(apply: Apply) -> Apply:
            self.append(Motif(topic, apply.__name__.replace("_", " "), apply, dtypes, ranks))
            return apply

        return add

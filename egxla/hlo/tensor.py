"""What a rule, and the helpers that it calls, can see of a value in the program."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from egxla.hlo.attributes import Attributes, Literal
from egxla.hlo.shape import AnyShape, Array, DType, Shape


@dataclass(frozen=True)
class Tensor:
    """A value's shape, its elements if they are known, and its op and attributes if a pattern spelled them out.

    A scalar `literal` stands for a splat: the same element everywhere.
    """

    shape: AnyShape
    literal: Literal | None = None
    op: str | None = None
    attrs: Attributes | None = None

    @property
    def array(self) -> Shape:
        """The shape, of a value that is no tuple. A variadic op answers for its first result."""
        shape = self.shape
        while not isinstance(shape, Shape):
            shape = shape.elements[0]
        return shape

    @property
    def dtype(self) -> DType:
        return self.array.dtype

    @property
    def dims(self) -> tuple[int, ...]:
        return self.array.dims

    @property
    def rank(self) -> int:
        return self.array.rank

    @property
    def size(self) -> int:
        return self.array.size

    @property
    def splat(self) -> Any:
        """The one value of all its elements, as a Python number, or None."""
        if self.literal is None or self.literal.shape.dims:
            return None
        return self.literal.array.item()

    @property
    def value(self) -> Array | None:
        """Its elements, read-only, or None if they are not known."""
        return None if self.literal is None else np.broadcast_to(self.literal.array, self.dims)

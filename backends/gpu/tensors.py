"""How the blocks of a block program lie in Triton tensors, whose dimensions have positions and not names."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from egxla.errors import UnsupportedError
from egxla.target import Plan

from ..kernel.block import BlockProgram, Dot
from ..kernel.describe import summarize
from ..kernel.index import Axis
from .source import tuple_of
from .tiling import Tiling, power_of_two

Dims = tuple[Axis, ...]


class Tensor(NamedTuple):
    """An expression that needs no parentheses, and the axis that each of its dimensions stands for."""

    text: str
    dims: Dims = ()

    def within(self, dims: Dims) -> str:
        """This, with a dimension of length 1 for each of `dims` that it lacks. A scalar needs none."""
        if self.dims in ((), dims):
            return self.text
        return f"{self.text}[{', '.join(':' if axis in self.dims else 'None' for axis in dims)}]"


class Layout:
    """The length of each axis in a block, and the one order in which all tensors have their dimensions.

    An axis of length 1 is a scalar, and takes no dimension.
    """

    def __init__(self, program: BlockProgram, plan: Plan) -> None:
        lengths = Tiling(summarize(program, ops=1)).lengths(plan)
        if any(length != power_of_two(length) for length in lengths):
            raise UnsupportedError(f"a GPU block's lengths must be powers of two, not {lengths}")
        self.lengths = dict(zip(program.axes, lengths, strict=True))
        # With the last dot's columns last, a plain matrix product needs no transposing.
        dots = [value for value in program.values if isinstance(value, Dot)]
        columns = dots[-1].rhs.axes - dots[-1].lhs.axes if dots else frozenset()
        order = sorted(program.axes, key=lambda axis: (axis in columns, axis not in program.parallel))
        self._order = [axis for axis in order if self.lengths[axis] > 1]

    def dims(self, axes: Iterable[Axis]) -> Dims:
        """The dimensions of a block that varies along `axes`."""
        return tuple(filter(set(axes).__contains__, self._order))

    def shape(self, *groups: Dims) -> str:
        """The shape with a dimension for each group of axes."""
        return tuple_of(math.prod(self.lengths[axis] for axis in group) for group in groups)

    def flat_shape(self, dims: Dims) -> str:
        """The shape with a dimension for each axis."""
        return tuple_of(self.lengths[axis] for axis in dims)

    def broadcast(self, tensor: Tensor, dims: Dims) -> str:
        """`tensor` at its full length along each of `dims`."""
        if tensor.dims == dims:
            return tensor.text
        return f"tl.broadcast_to({tensor.within(dims)}, {self.flat_shape(dims)})"

    def grouped(self, tensor: Tensor, groups: Sequence[Dims]) -> str:
        """`tensor` with one dimension for each group of axes, as `tl.dot` wants its matrices."""
        wanted = tuple(axis for group in groups for axis in group)
        text = _permute(self.broadcast(tensor, self.dims(wanted)), self.dims(wanted), wanted)
        return text if all(len(group) == 1 for group in groups) else f"tl.reshape({text}, {self.shape(*groups)})"

    def ungrouped(self, text: str, groups: Sequence[Dims]) -> Tensor:
        """The inverse of `grouped`."""
        given = tuple(axis for group in groups for axis in group)
        if any(len(group) != 1 for group in groups):
            text = f"tl.reshape({text}, {self.flat_shape(given)})"
        return Tensor(_permute(text, given, self.dims(given)), self.dims(given))


def _permute(text: str, given: Dims, wanted: Dims) -> str:
    return text if given == wanted else f"tl.permute({text}, {tuple_of(map(given.index, wanted))})"

"""Motifs of dots and convolutions."""

from __future__ import annotations

import numpy as np

from egxla.hlo.attributes import DimLabels, Padding, WindowDim
from egxla.hlo.builder import build
from egxla.hlo.module import Instruction
from egxla.hlo.shape import DType

from .motif import Motifs
from .sketch import Sketch, concatenate, cut, iota, literal, pad, reduce, reshape, reverse, scalar, splat, transpose

MOTIFS = Motifs()

_TYPES = (DType.f32,) * 5 + (DType.s32,)
_on_matrices = MOTIFS.on("dot", _TYPES, ranks=[2])
_on_images = MOTIFS.on("convolution", _TYPES, ranks=[4])

_NHWC = DimLabels(0, 3, (1, 2), 2, 3, (0, 1), 0, 3, (1, 2))
_SAME = WindowDim(3, low=1, high=1)


def _dot(x: Instruction, y: Instruction, left: int = 1, right: int = 0) -> Instruction:
    return build("dot", x, y, lhs_contracting_dims=[left], rhs_contracting_dims=[right])


def _weights(sketch: Sketch, x: Instruction, columns: int | None = None) -> Instruction:
    return sketch.like(x, [x.array.dims[1], columns or sketch.rng.choice((16, 64, 128))])


def _convolve(x: Instruction, kernel: Instruction, dim: WindowDim = _SAME) -> Instruction:
    return build("convolution", x, kernel, window=[dim, dim], dim_labels=_NHWC)


def _kernel(sketch: Sketch, x: Instruction, size: int = 3) -> Instruction:
    return sketch.like(x, [size, size, x.array.dims[3], sketch.rng.choice((16, 32))])


@_on_matrices
def dot_of_transposes(sketch: Sketch, x: Instruction) -> Instruction:
    return _dot(transpose(x, [1, 0]), transpose(sketch.like(x, [64, x.array.dims[0]]), [1, 0]))


@_on_matrices
def transpose_of_dot(sketch: Sketch, x: Instruction) -> Instruction:
    return transpose(_dot(x, _weights(sketch, x)), [1, 0])


@_on_matrices
def dot_that_sums_little(sketch: Sketch, x: Instruction) -> Instruction:
    """The contraction is over one element, or none."""
    thin = cut(x, 1, 0, sketch.rng.choice((0, 1, 1)))
    return _dot(thin, _weights(sketch, thin, 128))


@_on_matrices
def dot_with_no_free_dimension(sketch: Sketch, x: Instruction) -> Instruction:
    batch, summed = ([0], [1]) if sketch.coin() else ([0, 1], [])
    return build(
        "dot",
        x,
        sketch.like(x),
        lhs_batch_dims=batch,
        rhs_batch_dims=batch,
        lhs_contracting_dims=summed,
        rhs_contracting_dims=summed,
    )


@_on_matrices
def dot_with_a_vector(sketch: Sketch, x: Instruction) -> Instruction:
    return _dot(x, _weights(sketch, x, 1) if sketch.coin() else sketch.like(x, x.array.dims[1:]))


@_on_matrices
def dot_with_a_broadcast(sketch: Sketch, x: Instruction) -> Instruction:
    like = reshape(x, x.array.dims[::-1])
    return _dot(x, splat(sketch.rng.randrange(3), like) if sketch.coin() else sketch.spread(like))


@_on_matrices
def dot_with_the_identity(sketch: Sketch, x: Instruction) -> Instruction:
    square = _dot(x, x, 0, 0)
    diagonal = build("compare", iota(square, 0), iota(square, 1), direction="EQ")
    return _dot(x, build("select", diagonal, splat(1, square), splat(0, square)))


@_on_matrices
def dot_of_concatenate(sketch: Sketch, x: Instruction) -> Instruction:
    joined = concatenate(1, x, sketch.like(x))
    if sketch.coin():
        return _dot(joined, concatenate(0, _weights(sketch, x, 64), _weights(sketch, x, 64)))
    values = np.random.default_rng(sketch.rng.getrandbits(32)).integers(-3, 4, (joined.array.dims[1], 8))
    return _dot(joined, literal(values, x.array.dtype))


@_on_matrices
def dot_of_pads(sketch: Sketch, x: Instruction) -> Instruction:
    return _dot(pad(x, 1, 0, 32), pad(_weights(sketch, x), 0, 0, 32))


@_on_matrices
def dot_of_reverses(sketch: Sketch, x: Instruction) -> Instruction:
    return _dot(reverse(x, [1]), reverse(_weights(sketch, x), [0]))


@_on_matrices
def dot_of_scaled(sketch: Sketch, x: Instruction) -> Instruction:
    return _dot(build("multiply", x, splat(3, x) if sketch.coin() else sketch.spread(x, ())), _weights(sketch, x))


@_on_matrices
def part_or_sum_of_dot(sketch: Sketch, x: Instruction) -> Instruction:
    product = _dot(x, _weights(sketch, x))
    return sketch.part(product) if sketch.coin() else reduce(product, [sketch.axis(product)])


@_on_matrices
def dots_in_a_chain(sketch: Sketch, x: Instruction) -> Instruction:
    product = _dot(x, _weights(sketch, x, 256))
    return _dot(product, _weights(sketch, product, 16))


@_on_matrices
def sum_of_dots(sketch: Sketch, x: Instruction) -> Instruction:
    return build("add", _dot(x, _weights(sketch, x, 64)), _dot(x, _weights(sketch, x, 64)))


@_on_images
def convolution_of_one_pixel(sketch: Sketch, x: Instruction) -> Instruction:
    return _convolve(x, _kernel(sketch, x, 1), WindowDim(1, sketch.rng.choice((1, 1, 2))))


@_on_images
def convolution_of_the_whole_image(sketch: Sketch, x: Instruction) -> Instruction:
    return _convolve(cut(cut(x, 1, 0, 8), 2, 0, 8), _kernel(sketch, x, 8), WindowDim(8))


@_on_images
def convolution_of_pad(sketch: Sketch, x: Instruction) -> Instruction:
    edge = Padding(1, 1, interior=sketch.rng.choice((0, 0, 1)))
    padded = build("pad", x, scalar(0, x), padding=[Padding(0, 0), edge, edge, Padding(0, 0)])
    return _convolve(padded, _kernel(sketch, x), WindowDim(3))


@_on_images
def convolution_with_a_moved_kernel(sketch: Sketch, x: Instruction) -> Instruction:
    """The kernel is mirrored, or dilated by padding."""
    if sketch.coin():
        return _convolve(x, reverse(_kernel(sketch, x), [0, 1]))
    return _convolve(x, pad(pad(_kernel(sketch, x, 2), 0, 0, 0, interior=1), 1, 0, 0, interior=1))


@_on_images
def convolution_between_transposes(sketch: Sketch, x: Instruction) -> Instruction:
    x = transpose(x, [0, 2, 3, 1])
    return transpose(_convolve(x, _kernel(sketch, x)), [0, 3, 1, 2])


@_on_images
def convolution_with_a_large_kernel(sketch: Sketch, x: Instruction) -> Instruction:
    """The window lies mostly over padding, as in a gradient."""
    return _convolve(cut(cut(x, 1, 0, 2), 2, 0, 2), _kernel(sketch, x, 8), WindowDim(8, low=7, high=7))


@_on_images
def part_or_multiple_of_convolution(sketch: Sketch, x: Instruction) -> Instruction:
    product = _convolve(x, _kernel(sketch, x))
    return sketch.part(product) if sketch.coin() else build("multiply", product, sketch.spread(product, [3]))

"""Sums that the built-in rules must not regroup, because a type lacks the range or the digits for the new terms.

The checker cannot tell: it excuses an overflow, and its sums are short.
"""

import numpy as np
import pytest
from optimizing import optimized
from snippets import PLAIN

import egxla
from egxla.reference import evaluate


def assert_kept(body, values, reducer="add", dtype="f16"):
    """The optimized program agrees with the original, when each argument is a value broadcast to its shape."""
    module = egxla.parse(f"""HloModule m
    f {{
      a = {dtype}[] parameter(0)
      b = {dtype}[] parameter(1)
      ROOT c = {dtype}[] {reducer}(a, b)
    }}
    ENTRY main {{ {body} }}""")
    shapes = [parameter.array for parameter in module.entry.parameters]
    arguments = [np.broadcast_to(x, s.dims).astype(s.dtype.numpy) for x, s in zip(values, shapes, strict=True)]
    got, wanted = (evaluate(each, arguments).astype(float) for each in (optimized(module).module, module))
    assert np.isfinite(wanted).all()
    np.testing.assert_allclose(got, wanted, rtol=0.01)


SUM_OF_ROWS = f"""
    x = f16[1024,32] parameter(0)
    w = f16[32,32] parameter(1)
    y = f16[1024,32] dot(x, w), {PLAIN}
    zero = f16[] constant(0)
    total = f16[32] reduce(y, zero), dimensions={{0}}, to_apply=f"""
CHAIN = f"""
    q = f16[512,16] parameter(0)
    k = f16[16,512] parameter(1)
    v = f16[512,16] parameter(2)
    scores = f16[512,512] dot(q, k), {PLAIN}
    y = f16[512,16] dot(scores, v), {PLAIN}"""
CENTRED = f"""
    x = f16[256,512] parameter(0)
    mean = f16[512] parameter(1)
    w = f16[512,4] parameter(2)
    means = f16[256,512] broadcast(mean), dimensions={{1}}
    centred = f16[256,512] subtract(x, means)
    y = f16[256,4] dot(centred, w), {PLAIN}"""
TWO_PRODUCTS = f"""
    x = f16[64,64] parameter(0)
    a = f16[64,64] parameter(1)
    b = f16[64,64] parameter(2)
    xa = f16[64,64] dot(x, a), {PLAIN}
    xb = f16[64,64] dot(x, b), {PLAIN}
    y = f16[64,64] add(xa, xb)"""


@pytest.mark.parametrize(
    ("body", "values"),
    [
        (SUM_OF_ROWS, [128, 2**-9]),
        (CHAIN, [2**-8, 16, 16]),
        (CENTRED, [201, 200, 1]),
        (TWO_PRODUCTS, [2**-9, 4e4, 4e4]),
    ],
    ids=["sum-of-rows", "chain", "centred", "two-products"],
)
def test_dots_of_f16_do_not_come_to_overflow(body, values):
    assert_kept(body, values)


def test_centred_data_in_bf16_keeps_its_digits():
    x = 1000 + 4 * (np.arange(512) % 37 == 0)
    assert_kept(CENTRED.replace("f16", "bf16"), [x, 1000, 1], dtype="bf16")


@pytest.mark.parametrize(
    ("dtype", "reducer", "init", "rows"), [("f16", "add", 0, [200, -200]), ("f32", "multiply", 1, [4, 0.25])]
)
def test_terms_that_cancel_in_one_reduction_are_not_parted(dtype, reducer, init, rows):
    body = f"""
    x = {dtype}[2,512] parameter(0)
    init = {dtype}[] constant({init})
    columns = {dtype}[512] reduce(x, init), dimensions={{0}}, to_apply=f
    total = {dtype}[] reduce(columns, init), dimensions={{0}}, to_apply=f"""
    assert_kept(body, [np.reshape(rows, (2, 1))], reducer, dtype)


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_small_updates_of_narrow_floats_are_not_lost_in_a_large_addend(dtype):
    body = f"""
    x = {dtype}[4] parameter(0)
    at = s32[128,1] parameter(1)
    updates = {dtype}[128] parameter(2)
    zero = {dtype}[] constant(0)
    zeros = {dtype}[4] broadcast(zero), dimensions={{}}
    counts = {dtype}[4] scatter(zeros, at, updates), update_window_dims={{}}, inserted_window_dims={{0}},
        scatter_dims_to_operand_dims={{0}}, index_vector_dim=1, to_apply=f
    y = {dtype}[4] add(x, counts)"""
    assert_kept(body, [2048, 0, 1], dtype=dtype)

"""What lowering makes of a fusion: its axes, its rows, and the work that it shares."""

from snippets import attention, dense, module, softmax

from egxla.backends.kernel.describe import describe


def kernel(body):
    return describe(module(body).entry)


def rows(described):
    return [described.extents[axis] for axis in described.parallel]


def test_an_elementwise_kernel_has_one_long_axis_whatever_its_shape():
    assert kernel("x = f32[100,7,3] parameter(0)\n y = f32[100,7,3] negate(x)").extents == (2100,)


def test_an_axis_that_a_reshape_divides_is_split():
    merged_heads = kernel("""
    x = f32[12,256,64] parameter(0)
    t = f32[256,12,64] transpose(x), dimensions={1,0,2}
    y = f32[256,768] reshape(t)""")
    assert sorted(merged_heads.extents) == [12, 64, 256]
    assert all(merged_heads.extents[access.minor] == 64 for access in merged_heads.accesses)


def test_a_square_softmax_has_rows_and_computes_each_exponential_once():
    described = kernel("x = f32[64,64] parameter(0)" + softmax((64, 64)))
    assert described.parallel == (0,)
    assert [work.op for work in described.work].count("exponential") == 1


def test_the_rows_of_attention_are_its_heads_and_queries():
    described = kernel(attention(tokens=128, heads=4, width=32))
    assert rows(described) == [128, 4]
    assert len(described.contractions) == 2


def test_a_product_counts_its_flops_and_distinct_bytes():
    described = kernel(dense(8, 16, 32))
    assert described.flops == 2 * 8 * 16 * 32 + 2 * 8 * 32
    assert (described.reads, described.writes) == ((4 * 8 * 16, 4 * 16 * 32, 4 * 32), (4 * 8 * 32,))


def test_an_update_in_place_touches_only_the_update():
    described = kernel("""
    x = f32[1000,8] parameter(0)
    u = f32[2,8] parameter(1)
    i = s32[] parameter(2)
    y = f32[1000,8] dynamic-update-slice(x, u, i, i)""")
    assert (described.reads[0], described.writes) == (0, (64,))


def test_a_chain_of_stencils_is_no_kernel():
    lines, size = ["v0 = f32[40000] parameter(0)"], 40000
    for n in range(14):
        step, size = 2**n, size - 2**n
        lines += [
            f"a{n} = f32[{size}] slice(v{n}), slice={{[0:{size}]}}",
            f"b{n} = f32[{size}] slice(v{n}), slice={{[{step}:{size + step}]}}",
            f"v{n + 1} = f32[{size}] add(a{n}, b{n})",
        ]
    assert kernel("\n".join(lines)) is None


def test_a_wide_concatenate_reads_each_element_once():
    parts = [f"x{n} = f32[{100 + n}] parameter({n})" for n in range(20)]
    whole = f"y = f32[2190] concatenate({', '.join(f'x{n}' for n in range(20))}), dimensions={{0}}"
    described = kernel("\n".join([*parts, whole]))
    assert sum(described.volume(access.axes) for access in described.accesses if not access.writes) == 2190

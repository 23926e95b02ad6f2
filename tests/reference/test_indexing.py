import numpy as np
import pytest

APPEND_DIGIT = """
append {
  a = s32[] parameter(0)  b = s32[] parameter(1)  ten = s32[] constant(10)
  shifted = s32[] multiply(a, ten)
  ROOT r = s32[] add(shifted, b)
}"""


@pytest.mark.parametrize(("start", "read", "written"), [(-1, [0, 1], [7, 8, 2, 3]), (9, [2, 3], [0, 1, 7, 8])])
def test_dynamic_slices_clamp(run, start, read, written):
    entry = """
        i = s32[] parameter(0)
        x = s32[4] iota(), iota_dimension=0
        u = s32[2] constant({7, 8})
        read = s32[2] dynamic-slice(x, i), dynamic_slice_sizes={2}
        written = s32[4] dynamic-update-slice(x, u, i)
        ROOT r = (s32[2], s32[4]) tuple(read, written)
    """
    assert [x.tolist() for x in run(entry, np.array(start, np.int32))] == [read, written]


def test_gather_clamps_within_each_batch(run):
    entry = """
        x = s32[2,3] constant({{1, 2, 3}, {4, 5, 6}})
        i = u64[2] constant({18446744073709551615, 0})
        ROOT r = s32[2,2] gather(x, i), offset_dims={0}, collapsed_slice_dims={}, start_index_map={1},
          operand_batching_dims={0}, start_indices_batching_dims={0}, index_vector_dim=1, slice_sizes={1,2}
    """
    assert run(entry).tolist() == [[2, 4], [3, 5]]


def test_scatter_goes_in_order_and_drops_whole_windows(run):
    entry = """
        x = s32[4] constant({0, 0, 0, 0})
        i = s32[5] constant({1, 3, 0, -1, 1})
        u = s32[5,2] constant({{1, 2}, {9, 9}, {3, 4}, {9, 9}, {5, 6}})
        ROOT r = s32[4] scatter(x, i, u), update_window_dims={1}, inserted_window_dims={},
          scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=append
    """
    assert run(entry, computations=APPEND_DIGIT).tolist() == [3, 145, 26, 0]

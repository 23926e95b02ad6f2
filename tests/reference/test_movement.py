import numpy as np
import pytest

X = "x = s32[2,3] constant({{1, 2, 3}, {4, 5, 6}})  nine = s32[] constant(9)"


@pytest.mark.parametrize(
    ("root", "want"),
    [
        ("s32[2,2] iota(), iota_dimension=0", [[0, 0], [1, 1]]),
        ("s32[3,1,2] broadcast(x), dimensions={2,0}", [[[1, 4]], [[2, 5]], [[3, 6]]]),
        ("s32[1,2] slice(x), slice={[1:2], [0:3:2]}", [[4, 6]]),
        ("s32[2,3] reverse(x), dimensions={1}", [[3, 2, 1], [6, 5, 4]]),
        ("s32[2,5] pad(x, nine), padding=-1_1x-1_1_1", [[9, 5, 9, 6, 9], [9, 9, 9, 9, 9]]),
        ("s32[1,2] pad(x, nine), padding=0_-1x-4_3", [[9, 9]]),
        ("s32[1,2] pad(x, nine), padding=0_-1x3_-4", [[9, 9]]),
    ],
)
def test_moves(run, root, want):
    assert run(f"{X}  ROOT r = {root}").tolist() == want


def test_bitcast_keeps_the_stored_order(run):
    flat = run(f"{X}  c = s32[2,3]{{0,1}} copy(x)  ROOT r = s32[6] bitcast(c)")
    assert flat.tolist() == [1, 4, 2, 5, 3, 6]
    assert run(f"{X}  ROOT r = s32[3,2]{{0,1}} bitcast(x)").tolist() == [[1, 4], [2, 5], [3, 6]]


def test_a_nan_keeps_its_payload(run):
    entry = """
        x = u16[1] parameter(0)
        f = bf16[1] bitcast-convert(x)
        n = bf16[] reshape(f)
        p = bf16[2] pad(f, n), padding=1_0
        ROOT r = u16[2] bitcast-convert(p)
    """
    assert run(entry, np.array([0xFF81], np.uint16)).tolist() == [0xFF81, 0xFF81]

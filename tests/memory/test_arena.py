import itertools

from hypothesis import given
from hypothesis import strategies as st

from egxla.memory.arena import LiveRange, pack


def test_neighbouring_gaps_merge():
    assert pack([LiveRange(1, 0, 1), LiveRange(1, 0, 2), LiveRange(1, 0, 1), LiveRange(3, 3, 3)])[1] == 3


def test_the_tightest_gap_is_taken():
    gaps = [LiveRange(5, 0, 3), LiveRange(1, 1, 9), LiveRange(2, 2, 3), LiveRange(1, 3, 9)]
    assert pack([*gaps, LiveRange(2, 4, 9), LiveRange(5, 5, 9)]) == ([0, 5, 6, 8, 6, 0], 9)


def test_a_small_buffer_does_not_split_the_room_for_a_large_one():
    assert pack([LiveRange(8, 0, 1), LiveRange(1, 1, 2), LiveRange(10, 2, 3)])[1] == 11


@given(st.lists(st.tuples(st.integers(1, 20), st.integers(0, 20), st.integers(0, 6)), max_size=30))
def test_buffers_live_together_never_overlap(buffers):
    ranges = [LiveRange(size, first, first + length) for size, first, length in buffers]
    offsets, size = pack(ranges)
    assert size == max((offset + live.size for offset, live in zip(offsets, ranges, strict=True)), default=0)
    for (at, a), (other, b) in itertools.combinations(zip(offsets, ranges, strict=True), 2):
        assert a.last < b.first or b.last < a.first or at + a.size <= other or other + b.size <= at

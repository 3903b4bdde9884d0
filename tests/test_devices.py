import numpy as np

from mjjax.arena.lanes import _Queue
from mjjax.arena.tables import TableSpec
from mjjax.core import devices


def test_cpu_devices_share_one_copy_of_a_set():
    rows = np.arange(1001, dtype=np.int32)[1:]  # not aligned, like a set that was just gathered
    first, second = (shard.data for shard in devices.replicate(rows).addressable_shards)
    assert first.unsafe_buffer_pointer() == second.unsafe_buffer_pointer()
    np.testing.assert_array_equal(second, rows)


def test_a_few_tables_are_spread_over_the_devices():
    def tables(numbers):
        return TableSpec(*(numbers.copy() for _ in range(4)), {})

    seated, free = tables(np.zeros(8, int)), np.arange(8) != 1
    filled = _Queue([tables(np.arange(1, 3)), tables(np.arange(3, 6))]).fill(seated, free)
    assert devices.split(seated.number).tolist() == [[1, 0, 4, 0], [2, 3, 5, 0]]
    assert (filled == (seated.number > 0)).all()

import gc
import weakref

import numpy as np
import pytest

from voxelecs.storage.chunk_map import ChunkMap, peek_voxel
from voxelecs.storage.palette_chunk import PaletteChunk, read_voxel, unpack
from voxelecs.storage.planes import MISSING


def chunk_of(kinds, size, seed=0):
    rng = np.random.default_rng(seed)
    ids = rng.permutation(65536)[:kinds].astype(np.uint16)
    return rng.permutation(np.resize(ids, size**3)).reshape(size, size, size)


@pytest.mark.parametrize("size", [16, 32, 64])
@pytest.mark.parametrize("kinds", [1, 2, 3, 16, 17, 300, 65536])
def test_any_number_of_kinds_round_trips(size, kinds):
    dense = chunk_of(kinds, size)
    packed = PaletteChunk.from_dense(dense)
    assert np.array_equal(packed.dense(size), dense)
    assert np.array_equal(packed.used_ids(), np.unique(dense))
    assert [read_voxel(packed.handle, i) for i in (0, 63, 64, size**3 - 1)] == list(
        dense.flat[[0, 63, 64, -1]]
    )


def test_a_chunk_takes_only_the_bits_that_its_palette_needs():
    assert PaletteChunk.from_dense(chunk_of(1, 64)).nbytes == 0
    assert 3 * 64**3 // 8 <= PaletteChunk.from_dense(chunk_of(5, 64)).nbytes < 3 * 64**3 // 8 + 100


@pytest.mark.parametrize("size", [16, 32, 64])
def test_any_box_unpacks_and_touches_nothing_else(size):
    rng = np.random.default_rng(1)
    dense = chunk_of(7, size)
    packed = PaletteChunk.from_dense(dense)
    for _ in range(60):
        lo = rng.integers(0, size, 3)
        shape = rng.integers(1, size - lo + 1)
        out = np.zeros(shape + 2, np.uint16)
        unpack(packed.handle, size, tuple(map(int, lo)), tuple(map(int, shape)), out, (1, 1, 1))
        assert np.array_equal(out, np.pad(dense[tuple(map(slice, lo, lo + shape))], 1))


def test_the_native_table_agrees_with_a_dict_through_growth_and_removal():
    rng = np.random.default_rng(2)
    table, model = ChunkMap(16), {}
    coords = [tuple(map(int, c)) for c in rng.integers(-6, 6, (6000, 3))]
    for step, coord in enumerate(coords):
        if coord in model and rng.random() < 0.7:
            table.remove(coord)
            del model[coord]
        else:
            table.put(coord, PaletteChunk.uniform(step))
            model[coord] = step
    for x, y, z in coords:
        assert peek_voxel(table.slots, 4, x * 16, y * 16 + 15, z * 16) == model.get((x, y, z), MISSING)


def test_a_replaced_chunk_lives_exactly_as_long_as_an_older_lease():
    table = ChunkMap(16)
    table.put((0, 0, 0), PaletteChunk.from_dense(chunk_of(3, 16)))
    words = weakref.ref(table.chunks[0, 0, 0].words)
    older = table.lease()
    for step in range(50_000):  # a long chain of leases must unwind without recursion
        table.put((1, 0, 0), PaletteChunk(np.zeros(8, np.uint64), step))
    table.remove((0, 0, 0))
    newer = table.lease()
    gc.collect()
    assert words() is not None
    del older
    assert words() is None
    assert newer.replaced is None

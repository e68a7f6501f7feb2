"""What a world's registry, bound generator and save cost, and that shared arrays stay independent."""

import gc
import tracemalloc

import numpy as np
import pytest

from voxelecs import Blocks, Empty, Planet, Terrain
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.voxels.saving.rows import SavedChunk, Snapshot
from voxelecs.voxels.saving.store import Store


def bytes_each(make, count=10):
    kept = [make()]  # the first also makes what the others share
    tracemalloc.start()
    try:
        kept += [make() for _ in range(count)]
        gc.collect()
        return tracemalloc.get_traced_memory()[0] / count
    finally:
        tracemalloc.stop()


def contents(blocks):
    textures = blocks.textures
    return [array.tobytes() for array in (*blocks.tables, blocks.tints, textures.face_images)]


def add_a_block_of_each_kind(blocks):
    blocks.add("saved", kind="liquid", height=0.5, light=3, texture=np.ones((2, 2)) / 2)
    blocks.add("oil", kind="liquid", family="saved", color="black")
    blocks.add("steps", shape="stairs")


@pytest.mark.parametrize("generator", [Empty, Terrain, Planet])
def test_a_default_registry_and_a_bound_generator_take_under_100_kb(generator):
    stock = Blocks.default()
    generator().bound_to(stock, 0)  # a planet adds blocks of its own

    def make():
        blocks = stock.copy()
        return blocks, blocks.tables, generator().bound_to(blocks, 0)

    assert bytes_each(make) < 100_000


def test_an_open_save_takes_under_20_kb_besides_sqlites_own(request):
    blocks = Blocks.default()

    def make():
        store = Store(None)
        request.addfinalizer(store.close)
        store.start({"chunk_size": 16}, blocks)
        store.write([Snapshot(1, {(0, 0, 0): SavedChunk(PaletteChunk.uniform(blocks["planks"]))})])
        assert store.load((0, 0, 0)).saved.packed.handle == blocks["planks"]
        return store

    assert bytes_each(make) < 20_000


@pytest.mark.parametrize("make", [Blocks, Blocks.default])
def test_new_registries_share_their_tables(make):
    assert all(one is other for one, other in zip(make().tables, make().tables, strict=True))


def test_adding_a_block_copies_only_the_tables_that_it_changes():
    one, other = Blocks.default(), Blocks.default()
    one.add("ruby", color="red")
    pairs = zip(one.tables._fields, one.tables, other.tables, strict=True)
    assert [name for name, mine, theirs in pairs if mine is not theirs] == ["color"]


@pytest.mark.parametrize("changed", [0, 1], ids=["original", "copy"])
def test_a_change_reaches_neither_a_copy_nor_the_original_nor_new_registries(changed):
    original = Blocks()
    original.placeholder("saved")
    pair = original, original.copy()
    before, empty = contents(original), contents(Blocks())
    add_a_block_of_each_kind(pair[changed])
    assert contents(pair[changed]) != before
    assert contents(pair[1 - changed]) == before
    assert contents(Blocks()) == empty


def test_a_jobs_rows_stay_as_they_are_after_only_some_tables_were_copied():
    blocks = Blocks()
    saved = blocks.placeholder("saved")
    held_by_a_job = blocks.tables
    rows = [array[: saved + 1].tobytes() for array in held_by_a_job]
    blocks.add("torch", light=5)
    add_a_block_of_each_kind(blocks)
    assert [array[: saved + 1].tobytes() for array in held_by_a_job] == rows

import weakref

import voxelecs
from voxelecs import Flat, PoolCategory
from voxelecs.storage.palette_chunk import PaletteChunk


def test_a_neighbour_that_goes_while_the_sky_is_read_outlives_the_job(shown_world, pool, monkeypatch):
    world, _, _ = shown_world(Flat(5))
    table, sky = world._pipeline.voxels.table, world._pipeline.sky
    words, openings = weakref.ref(table.chunks[0, 1, 0].words), sky.openings

    def replacing(chunk, absent):
        table.put((0, 1, 0), PaletteChunk.from_dense(table.chunks[0, 1, 0].dense(16)))
        return openings(chunk, absent)

    monkeypatch.setattr(sky, "openings", replacing)
    world.mark_dirty((0, 0, 0))
    voxelecs.tick(0)
    assert len(pool.pending(PoolCategory.MESH_BUILDING)) == 1
    assert words() is not None
    world.settle()
    assert words() is None

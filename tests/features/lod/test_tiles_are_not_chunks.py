"""Far tiles go through the chunks' systems, but nothing that tells of chunks tells of them."""

from collections import Counter

import esper

import voxelecs
from tests.support import world_model as m
from voxelecs import ChunkCoord, ChunkMesh, FarTile, Flat, Phase

FIGURES = "chunks_generated", "chunks_rebuilt", "meshes_swapped", "meshes_uploaded", "meshes_disposed"
FIGURES += "triangles", "jobs_completed", "jobs_in_flight", "queue_remaining", "version_conflicts"
BATCHES = "arrived", "activated", "touched", "meshing", "shown", "deactivated", "unloading"


def test_tiles_that_come_change_and_go_are_in_no_column_signal_or_figure(make_world):
    world = make_world(Flat(4), pool=m.steady_pool(0.001), budget_ms=None, far_distance=40, light=False)
    world.add_viewer((8, 8, 8))
    world.settle(30)
    voxelecs.tick(0)  # so that the last figures are those of an idle tick
    signals = world.on_generated, world.on_shown, world.on_unloaded
    events = [m.record(signal) for signal in (*signals, *(getattr(world.changes, name) for name in BATCHES))]
    coords, info, tiles, totals = m.coords_in(world.chunks), world.debug_info(), [], Counter()

    def settled():
        totals.update({name: getattr(world.stats, name) for name in FIGURES})
        assert world.debug_info() | {"unsaved_chunks": 0} == info
        assert m.coords_in(world.chunks) == coords
        return world.settled

    for distance, block in [(63, "brick"), (63, "air"), (20, "air")]:
        world.far_distance, world[66:70, 0:8, 4:12] = distance, block
        world[-60:-56, 0:8, 4:12] = block
        m.run_until(world, settled)
        tiles.append({tile: mesh.current for _, (tile, mesh) in esper.get_components(FarTile, ChunkMesh)})
    assert len(tiles[0]) > len(tiles[2])
    assert tiles[0] != tiles[1]
    assert not any(events)
    assert not +totals
    assert world.chunks.count(Phase.CLEAN) == len(esper.get_component(ChunkCoord)) == info["chunks"]

"""Caves that cannot be seen wait; all that can be seen is there."""

import esper
import numpy as np
import pytest

from voxelecs import Blocks, ChunkMesh, CullingSystem, Flat, PoolCategory, ThreadPoolManager, remove_system
from voxelecs.features.culling.sweep import sweep
from voxelecs.storage.chunk_map import ChunkMap
from voxelecs.storage.palette_chunk import PaletteChunk

CAVE = (11, 0, -2)  # the chunk of a sealed room, 180 voxels from the origin


@pytest.mark.parametrize("size", [16, 32, 64])
def test_the_sweep_marks_every_chunk_that_a_ray_reaches_and_not_all(size):
    rng = np.random.default_rng(size)
    coarse = (rng.random((20, 20, 20)) < 0.62).astype(np.uint16)
    coarse[9:11, 9:11, :] = coarse[:, 10, 10] = 0
    voxels = coarse.repeat(size // 4, 0).repeat(size // 4, 1).repeat(size // 4, 2)
    table, middle = ChunkMap(size), 5 * size // 2
    for coord in np.ndindex(5, 5, 5):
        part = voxels[tuple(slice(size * c, size * (c + 1)) for c in coord)]
        table.put(tuple(c - 2 for c in coord), PaletteChunk.from_dense(part))
    seen, eye = np.zeros((5, 5, 5), bool), size // 2
    sweep(
        table.slots,
        size,
        Blocks.default().tables.flags,
        (eye - 2,) * 3,
        (eye + 2,) * 3,
        (-2, -2, -2),
        seen,
        0,
    )

    points, ways = rng.uniform(middle - 2, middle + 2, (4000, 3)), rng.normal(size=(4000, 3))
    ways /= 8 * np.linalg.norm(ways, axis=1, keepdims=True)
    reached = np.zeros_like(seen)
    while len(points):
        inside = ((points >= 0) & (points < 5 * size)).all(1)
        points, ways = points[inside], ways[inside]
        cells = points.astype(int)
        reached[tuple((cells // size).T)] = True
        # One axis at a time, so that a ray cannot slip between two voxels that share an edge.
        clear = voxels[tuple(cells.T)] == 0
        for axis in range(3):
            points[:, axis] += ways[:, axis]
            clear &= voxels[tuple(np.clip(points.astype(int), 0, 5 * size - 1).T)] == 0 if axis < 2 else True
        points, ways = points[clear], ways[clear]
    assert reached.sum() > 8
    assert not (reached & ~seen).any()
    assert not seen.all()


@pytest.fixture
def world(make_world):
    bounds = (-16, -16, -64), (224, 32, 32)
    world = make_world(Flat(), bounds=bounds, view_distance=220, light=False, pool=ThreadPoolManager(0))
    world[180:188, 4:12, -28:-20] = "air"
    world.eye = world.add_viewer((0, 8, 3))
    world.settle()
    return world


def has_mesh(world, coord=CAVE):
    return esper.component_for_entity(world.chunk_at(coord), ChunkMesh).current is not None


def test_a_sealed_room_far_away_has_no_mesh_but_the_ground_above_it_has(world):
    assert not has_mesh(world)
    assert has_mesh(world, (11, 0, -1))


def test_a_winding_way_in_does_not_reveal_it_and_a_straight_one_does(world):
    world[150:181, 8, -24] = world[150, 8, -24:-10] = world[150:170, 8, -10] = world[169, 8, -10:0] = "air"
    world.settle()
    assert not has_mesh(world)
    world.edit.line((150, 8, 0), (184, 8, -24), "air", radius=1.5)
    assert not world.settled
    world.settle()
    assert has_mesh(world)


@pytest.mark.parametrize("why", ["near", "inside rock", "ready", "off"])
def test_it_is_meshed_when_it_could_be_seen_or_is_asked_for(world, why):
    if why == "near":
        world.eye.position = (60, 8, 3)
    elif why == "inside rock":
        world.eye.position = (0, 8, -0.5)
    elif why == "ready":
        world.ready((180, 4, -28), (188, 12, -20)).result(timeout=60)
    else:
        world.cull_caves = False
    world.settle()
    assert has_mesh(world)


def test_a_settled_world_asks_no_more_questions(world):
    before = world.pool.metrics()[PoolCategory.MESH_BUILDING].submitted
    world.eye.position = (3, 8, 3)
    world.settle()
    assert world.pool.metrics()[PoolCategory.MESH_BUILDING].submitted == before


def test_an_edit_of_unloaded_chunks_starts_no_sweep(world):
    world.eye.distance = 150
    world.settle()
    assert world.peek(223, 31, -64) is None
    before = world.pool.metrics()[PoolCategory.MESH_BUILDING].submitted
    world[223, 31, -64] = "air"
    world.settle()
    assert world.pool.metrics()[PoolCategory.MESH_BUILDING].submitted == before


def test_a_box_asked_for_in_mid_tick_is_not_taken_for_answered(world):
    futures = []

    def ask(event):
        if not futures:
            futures.append(world.ready((180, 4, -28), (188, 12, -20)))

    world.on_shown.connect(ask)
    world[0, 0, 0] = "stone"
    world.settle(timeout=60)
    assert futures[0].done()
    assert has_mesh(world)


def test_without_its_system_nothing_more_is_culled_and_the_world_settles(world):
    remove_system(CullingSystem)
    world.eye.position = (30, 8, 3)
    world.settle(30)
    assert not has_mesh(world)
    world.mark_dirty(CAVE)
    world.settle(30)
    assert has_mesh(world)


def test_a_room_is_revealed_through_models_that_keep_its_light_out(world):
    wet_slab = world.blocks.state(world.blocks.ensure("plank_slab"), water=8)
    world[0:181, 8, -24] = world[0, 8, -24:0] = wet_slab
    world.settle()
    assert has_mesh(world)

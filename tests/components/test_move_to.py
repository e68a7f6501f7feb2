"""Whatever legal step a game takes for a chunk or a far tile, the systems carry on from there."""

import random

import esper
import pytest

import voxelecs
from tests.support import world_model as m
from voxelecs import ChunkCoord, ChunkMesh, ChunkState, FarTile, Flat, Phase, PoolCategory, Stage
from voxelecs.components.phase import TRANSITIONS

STEPS = [(before, after) for before in Phase for after in sorted(TRANSITIONS[before])]
BOUNDS = (0, 0, -16), (160, 16, 16)
BUILDING = PoolCategory.WORLD_GENERATION, PoolCategory.MESH_BUILDING
# With these steps the game itself chooses the mesh, or the lack of one.
FINAL = Phase.READY_TO_SWAP, Phase.CLEAN, Phase.FAILED


def start(make_world):
    pool = m.steady_pool(0.001)
    world = make_world(Flat(4), pool=pool, budget_ms=None, bounds=BOUNDS, far_distance=150, light=False)
    world.mesh_edits_in_tick = False
    world.add_viewer((8, 8, 8))
    return world, m.ListScene(world)


def edit(world):
    """One edit across a border of chunks, and one in a far tile."""
    world[14:18, 4:8, 4:6] = world[100:120, 0:16, 4:12] = "brick"


def picture(scene):
    return sorted((node.corner, node.mesh.vertices.tobytes()) for node in scene.built if node.shown)


@pytest.fixture
def expected(make_world):
    """The picture of the edited world when no game meddles."""
    world, scene = start(make_world)
    with world:
        edit(world)
        world.settle(30)
        return picture(scene)


def states(key):
    return [(entity, state) for entity, (_, state) in esper.get_components(key, ChunkState)]


def after_each_stage(fn):
    for stage in (Stage.DIRTY, Stage.SCHEDULE, Stage.GENERATE, Stage.MESH, Stage.SWAP, Stage.UPLOAD):
        voxelecs.add_system(m.processor(lambda dt: fn()), stage - 1)


def mesh_again(world, moved):
    for _, state in moved:
        state.move_to(Phase.DIRTY)
    world.settle(30)


@pytest.mark.parametrize("key", [ChunkCoord, FarTile])
@pytest.mark.parametrize(("before", "after"), STEPS, ids=[f"{a.name}-{b.name}" for a, b in STEPS])
def test_each_step_ends_in_a_settled_and_correct_world(make_world, expected, key, before, after):
    (world, scene), moved, seen = start(make_world), set(), set()
    errors, edited, meddling = m.record(world.on_error), False, True

    def move():
        for entity, state in states(key) if meddling else ():
            if state.phase is before and (entity, edited) not in seen:
                seen.add((entity, edited))
                moved.add(entity)
                state.move_to(after)

    after_each_stage(move)
    while before is Phase.FAILED and not moved:
        assert not world.settled
        for job in world.pool.pending():
            is_due = key is ChunkCoord or not world.chunks.busy
            world.pool.fail(job) if job.category in BUILDING and is_due else world.pool.run(job)
        voxelecs.tick(0)
    m.run_until(world, lambda: world.settled, 200)
    edit(world)
    edited = True
    m.run_until(world, lambda: world.settled, 200)
    assert moved
    assert bool(errors) == (before is Phase.FAILED)
    meddling = False
    if after in FINAL:
        mesh_again(world, [(entity, state) for entity, state in states(key) if entity in moved])
    assert {state.phase for _, state in esper.get_component(ChunkState)} == {Phase.CLEAN}
    assert picture(scene) == expected


@pytest.mark.parametrize("seed", range(8))
def test_random_steps_end_in_a_settled_and_correct_world(make_world, expected, seed):
    (world, scene), rng, meddling = start(make_world), random.Random(seed), [True]
    errors, versions = m.record(world.on_error), m.VersionWatch(world)

    def move():
        for _, state in sorted(states(ChunkState), key=lambda pair: pair[0]) if meddling else ():
            if rng.random() < 0.02:
                state.move_to(rng.choice(sorted(TRANSITIONS[state.phase])))

    after_each_stage(move)
    for count in range(40):
        if count == 20:
            edit(world)
        for job in world.pool.pending():
            rng.choice([world.pool.run, id])(job)
        voxelecs.tick(0)
        versions.look()
    meddling.clear()
    m.run_until(world, lambda: world.settled, 200)
    mesh_again(world, states(ChunkState))
    assert not errors
    assert picture(scene) == expected


def test_clean_keeps_the_old_mesh_and_drops_the_job_of_the_new_one(make_world):
    world, scene = start(make_world)
    world.settle(30)
    before, state = picture(scene), m.component(world, (0, 0, 0), ChunkState)
    world[8, 8, 4] = "brick"
    voxelecs.tick(0)
    assert state.phase is Phase.MESHING
    state.move_to(Phase.CLEAN)
    world.settle(30)
    assert picture(scene) == before


def test_ready_to_swap_shows_the_pending_mesh_that_a_game_has_set(make_world):
    world, scene = start(make_world)
    world.settle(30)
    state, meshes = (m.component(world, (0, 0, 0), kind) for kind in (ChunkState, ChunkMesh))
    state.move_to(Phase.DIRTY)
    mine = meshes.pending = m.component(world, (0, 0, -1), ChunkMesh).current
    state.move_to(Phase.READY_TO_SWAP)
    world.settle(30)
    assert scene.node((0, 0, 0)).mesh is meshes.current is mine is not None

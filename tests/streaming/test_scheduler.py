import itertools
import math

import esper
import pytest
from panda3d.core import NodePath

import voxelecs
from tests.support import world_model as m
from voxelecs import (
    ChunkCoord,
    ChunkMesh,
    ChunkVoxels,
    Empty,
    Flat,
    Generator,
    OutOfBounds,
    Phase,
    PoolCategory,
)

ROCK = Generator(m.solid, sky_top=0)
MESHING, GENERATION = PoolCategory.MESH_BUILDING, PoolCategory.WORLD_GENERATION


def within(position, distance, vertical=None):
    """The chunks that come within a sphere, or a cylinder, of a position."""
    found = set()
    for offset in itertools.product(range(-4, 5), repeat=3):
        coord = tuple(int(part // 16) + step for part, step in zip(position, offset, strict=True))
        gaps = [max(16 * c - p, p - 16 * c - 16, 0) for c, p in zip(coord, position, strict=True)]
        if math.hypot(*gaps[: 2 if vertical else 3]) <= distance and gaps[2] <= (vertical or math.inf):
            found.add(coord)
    return found


def loaded():
    return {coord for _, coord in esper.get_component(ChunkCoord)}


def coords(events):
    return [event.coord for event in events]


def test_each_viewer_is_shown_the_chunks_within_its_own_distance(manual_world):
    world = manual_world(Empty(), view_distance=20)
    shown = m.record(world.on_shown)
    regions = [((3, -7, 5), 20, None), ((500, 0, 0), 45, None), ((0, 900, 0), 50, 10)]
    world.add_viewer(regions[0][0])
    for position, distance, vertical in regions[1:]:
        world.add_viewer(position, distance, vertical_distance=vertical)
    world.settle(30)
    assert len(shown) == len(set(coords(shown)))
    assert set(coords(shown)) >= set().union(*(within(*region) for region in regions))
    assert set(coords(shown)) <= set().union(*(within(p, d + 4, v and v + 4) for p, d, v in regions))


def test_a_small_move_leaves_nothing_within_the_distance_unshown(manual_world):
    world = manual_world(Empty())
    shown, viewer = m.record(world.on_shown), world.add_viewer((0, 0, 0), 30)
    for step in range(30):
        viewer.position = (0.9 * step, 0.4 * step, 0)
        m.run_until(world, lambda: world.settled)
        assert set(coords(shown)) >= within(viewer.position, 30)


def test_a_viewer_without_meshes_leaves_chunks_clean_and_bare_until_it_wants_them(manual_world, pool):
    world = manual_world(Flat(4))
    viewer = world.add_viewer((8, 8, 8), 0, meshes=False)
    for meshes in (False, True, False):
        viewer.meshes = meshes
        assert not world.settled
        world.settle(30)
        assert m.phase(world, (0, 0, 0)) is Phase.CLEAN
        assert (m.component(world, (0, 0, 0), ChunkMesh).current is not None) == meshes
    assert world.light_at(8, 8, 4) == (15, 0, 0, 0)


def test_chunks_are_generated_nearest_first_and_ranked_again_after_a_move(manual_world, pool):
    world = manual_world(ROCK)
    viewer, arrivals = world.add_viewer((8, 8, 8), 50, meshes=False), m.record(world.on_generated)
    m.run_until(world, lambda: len(arrivals) > 40)
    distances = [int(math.hypot(*coord)) for coord in coords(arrivals)]
    assert distances == sorted(distances)

    assert m.phase(world, (3, 0, 0)) is Phase.WAITING
    viewer.position = (56, 8, 8)
    pool.run_all()
    voxelecs.tick(0)
    assert pool.pending()[0] is m.generation_job(world, (3, 0, 0))


def test_chunks_are_meshed_nearest_first(manual_world):
    world = manual_world(Flat(4), light=False)
    world.add_viewer((8, 8, 8), 100, vertical_distance=20, meshes=False)
    world.settle(30)
    shown = m.record(world.on_shown)
    world.add_viewer((8, 8, 8), 70, vertical_distance=1)
    world.settle(30)
    distances = [int(math.hypot(*coord)) for coord in coords(shown)]
    assert distances == sorted(distances)
    assert distances[-1] >= 4


@pytest.mark.parametrize(("heading", "ahead"), [(0, (0, 1, 0)), (90, (-1, 0, 0)), (180, (0, -1, 0))])
def test_what_is_in_view_goes_first_among_equals(manual_world, heading, ahead):
    world = manual_world(ROCK)
    eye = world.root.attach_new_node("eye")
    eye.set_pos_hpr((8, 8, 8), (heading, 0, 0))
    world.add_viewer(eye, 20, meshes=False)
    arrivals = m.record(world.on_generated)
    world.settle(30)
    assert coords(arrivals)[:2] == [(0, 0, 0), ahead]


def test_a_viewer_follows_its_node_until_it_is_given_a_position(manual_world):
    world, node = manual_world(Empty(), voxel_size=0.5), NodePath("walker")
    viewer = world.add_viewer(node, 0)
    world.settle(30)
    node.set_pos(100, 4, 4)
    assert not world.settled
    world.settle(30)
    assert loaded() == {(12, 0, 0)}
    viewer.position = (8, 8, 8)
    node.set_pos(900, 0, 0)
    world.settle(30)
    assert loaded() == {(0, 0, 0)}


def test_an_edit_goes_before_streaming(shown_world, pool):
    world, _, _ = shown_world(Flat(4), light=False)
    world.add_viewer((1000, 8, 8), 100)
    m.run_until(world, lambda: len(pool.pending(MESHING)) > 10)
    world[8, 8, 4] = "stone"
    voxelecs.tick(0)
    assert pool.pending(MESHING)[0] is m.mesh_job(world, (0, 0, 0))


def test_a_teleport_cancels_the_old_places_jobs_in_one_tick(manual_world, pool):
    world = manual_world(ROCK)
    viewer = world.add_viewer((8, 8, 8), 60)
    voxelecs.tick(0)
    running, queued = pool.start(GENERATION), pool.pending(GENERATION)
    arrivals = m.record(world.on_generated)
    world.budget_ms, viewer.position = 0, (5000, 8, 8)
    voxelecs.tick(0)
    assert len(queued) > 5
    assert all(job.cancelled() for job in queued)
    assert running.cancel_requested
    pool.release(running)
    m.run_until(world, lambda: len(arrivals) > 20)
    assert min(coord.x for coord in coords(arrivals)) > 300


def test_pacing_over_a_border_reloads_nothing(shown_world):
    world, _, viewer = shown_world(Flat(4), (8, 8, 8), 30)
    viewer.position = (24, 8, 8)
    world.settle(30)
    events = [m.record(signal) for signal in (world.on_generated, world.on_shown, world.on_unloaded)]
    for x in (8, 24, 15, 17, 8, 24):
        viewer.position = (x, 8, 8)
        world.settle(30)
    assert events == [[], [], []]


def test_bounds_cut_the_world_off_and_show_its_sides(shown_world):
    world, scene, _ = shown_world(Flat(4), distance=60, bounds=((3, 0, 0), (20, 16, 9)))
    assert loaded() == {(0, 0, 0), (1, 0, 0)}
    assert len(scene.faces()) == 2 * (17 * 16 + 17 * 4 + 16 * 4)
    assert world[2, 0, 0] == world[0, 0, -50] == 0
    with pytest.raises(OutOfBounds) as raised:
        world[19:21, 0, 0] = "dirt"
    assert raised.value.coord == (1, 0, 0)
    assert world[19, 0, 0] == m.STONE
    with pytest.raises(OutOfBounds):
        world.ready((100, 0, 0), (101, 1, 1))
    assert world.settled


def test_the_view_distance_can_change_while_running(manual_world):
    world = manual_world(Empty())
    world.add_viewer((8, 8, 8))
    for distance in (0, 60, 0):
        world.view_distance = distance
        assert not world.settled
        world.settle(30)
        assert within((8, 8, 8), distance) <= loaded() <= within((8, 8, 8), distance + 52)


def test_caps_limit_chunks_and_uploads_but_not_settle(manual_world):
    world = manual_world(Flat(4))
    world.max_chunks_per_tick, world.max_uploads_per_tick = 5, 1
    viewer, stats = world.add_viewer((8, 8, 8), 30), []
    m.run_until(world, lambda: stats.append(world.stats) or world.settled)
    assert max(each.chunks_generated for each in stats) == 5
    assert max(each.meshes_uploaded for each in stats) == 1
    viewer.position = (1000, 8, 8)
    with pytest.raises(TimeoutError, match="did not settle"):
        world.settle(0)
    assert world.stats.chunks_generated > 5


def test_under_a_cap_edits_leave_uploads_to_streaming(shown_world, pool):
    world, scene, _ = shown_world(Flat(4), light=False)
    world.max_uploads_per_tick, world.mesh_edits_in_tick = 1, True
    world.add_viewer((1000, 8, 8), 0)
    for tick in range(30):
        world[8, 8, 4] = "stone" if tick % 2 else "dirt"
        pool.run_all()
        voxelecs.tick(0)
    assert scene.node((62, 0, 0)) is not None


def test_a_chunk_that_can_show_no_face_costs_no_job_and_no_node(shown_world, pool):
    for z in (-500, 500):
        world, scene, _ = shown_world(Flat(), (0, 0, z), 30)
        assert not scene.built
        assert m.component(world, (0, 0, z // 16), ChunkVoxels).nbytes == 0
    assert pool.metrics()[MESHING].submitted == pool.metrics()[GENERATION].submitted == 0


def test_writing_what_is_there_is_no_edit(shown_world):
    world, _, _ = shown_world(Flat(4))
    edits = m.record(world.on_edit)
    world[0:20, 0:5, 0:4] = "stone"
    assert world.settled
    assert not edits


def test_an_edit_outlives_its_chunk_with_no_path(shown_world):
    world, _, viewer = shown_world(Flat(4))
    world[8, 8, 4] = "glass"
    arrivals = m.record(world.on_generated)
    for x in (1000, 16):
        viewer.position = (x, 8, 8)
        world.settle(30)
    assert world.peek(8, 8, 4) == world.blocks["glass"]
    assert [event.coord for event in arrivals if event.edited] == [(0, 0, 0)]


def test_ready_loads_a_box_and_keeps_it_while_the_game_keeps_the_future(shown_world):
    world, scene, viewer = shown_world(Flat(4))
    future = world.ready((1000, 0, 0), (1020, 16, 16))
    assert not future.done()
    assert not world.settled
    assert future.result(30) is None
    assert scene.node((62, 0, 0)) and scene.node((63, 0, 0))  # noqa: PT018
    for x, expected in [(100, True), (200, False)]:
        viewer.position = (x, 8, 8)
        world.settle(30)
        assert (world.chunk_at((62, 0, 0)) is not None) == expected
        future = None


def test_ready_can_be_awaited_cancelled_or_cut_short_by_close(manual_world, pool, base):
    world, steps = manual_world(Flat(4)), []
    world.attach(base, viewer=False)

    async def load(task):
        await world.ready((0, 0, 0), (8, 8, 8))
        steps.append(world.peek(1, 1, 1))

    base.task_mgr.add(load)
    for _ in range(20):
        base.task_mgr.step()
        pool.run_all()
    assert steps == [m.STONE]
    cancelled = world.ready((500, 0, 0), (501, 1, 1))
    voxelecs.tick(0)
    assert cancelled.cancel()
    world.settle(30)
    assert world.chunk_at((31, 0, 0)) is None
    late = world.ready((900, 0, 0), (901, 1, 1))
    world.close()
    assert late.cancelled()


def test_ready_boxes_do_not_pile_up_in_a_world_with_no_viewer(manual_world):
    world = manual_world(Flat(4))
    for x in range(30):
        world.ready((16 * x, 0, 0), (16 * x + 1, 1, 1), meshes=False).result(30)
    world.settle(30)
    assert (29, 0, 0) in loaded()
    assert len(loaded()) <= 12


def test_a_placeholder_that_becomes_a_block_is_meshed_and_lit_again(shown_world):
    world, scene, _ = shown_world(Flat(4))
    world[-20:50, -20:40, 100] = world.blocks.placeholder("skylight")
    world.settle(30)
    dark = scene.faces()
    assert world.light_at(8, 8, 4)[0] == 0
    world.blocks.add("skylight", kind="transparent")
    assert not world.settled
    world.settle(30)
    assert world.light_at(8, 8, 4)[0] == 15
    assert not scene.faces() & dark


def test_progress_rises_from_nothing_to_one(manual_world):
    world, seen = manual_world(Generator(m.hills, sky_top=80)), []
    world.add_viewer((0, 0, 0), 30)
    m.run_until(world, lambda: seen.append(world.progress) or world.settled)
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)
    assert seen[-2] < 1
    assert any(0.3 < part < 0.7 for part in seen)


def test_mark_dirty_remeshes_one_chunk_and_ignores_an_absent_one(shown_world):
    world, _, _ = shown_world(Flat(4))
    shown, voxels = m.record(world.on_shown), m.version(world, (0, 0, 0)).voxels
    world.mark_dirty((0, 0, 0))
    world.mark_dirty((99, 0, 0))
    world.retry((1, 0, 0))
    world.settle(30)
    assert coords(shown) == [(0, 0, 0)]
    assert m.version(world, (0, 0, 0)).voxels == voxels


def test_an_edit_of_many_voxels_raises_each_version_once(shown_world):
    world, _, _ = shown_world(Flat(4), distance=20)
    before = {coord: (m.version(world, coord).voxels, m.version(world, coord).data) for coord in loaded()}
    world[5:30, 3:12, 4:9] = "lamp"
    world[6, 6, 12] = "stone"
    voxelecs.tick(0)
    for coord, (voxels, data) in before.items():
        own = coord in [(0, 0, 0), (1, 0, 0)]
        assert m.version(world, coord).voxels == voxels + own
        assert m.version(world, coord).data - data in ((1,) if own else (0, 1))

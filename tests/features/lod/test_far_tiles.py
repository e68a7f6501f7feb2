"""Far tiles: every place is drawn once, at some detail, whatever the order of events."""

import random
from collections import Counter

import esper
import numpy as np
import pytest

import voxelecs
from tests.support.world_model import lines_run
from voxelecs import (
    ChunkCoord,
    ChunkMesh,
    ChunkState,
    FarTile,
    Flat,
    GenerationFailed,
    Generator,
    Phase,
    PoolCategory,
)
from voxelecs.features.lod import capturing
from voxelecs.streaming.context import WorldContext
from voxelecs.testing import ManualPool

FAR = {"view_distance": 16, "far_distance": 120}


class Node:
    def __init__(self, corner, step):
        self.corner, self.step, self.shown = corner, step, False


class FakeScene:
    """Remembers which nodes are shown."""

    now = 0

    def __init__(self):
        self.nodes = set()

    def prepare(self, meshes, places=None):
        pass

    def build(self, mesh, corner, step=1):
        return Node(corner, step)

    def show(self, node):
        node.shown = True
        self.nodes.add(node)

    def hide(self, node):
        node.shown = False
        self.nodes.discard(node)

    blocks_behind = False

    def sync_blocks(self):
        pass

    def merge_next(self):
        return False

    def cover(self):
        """How many nodes draw the ground of `Flat(height=5)` in each column of chunks."""
        return Counter(
            (node.corner[0] // 16 + i, node.corner[1] // 16 + j)
            for node in self.nodes
            if node.corner[2] == 0
            for i in range(node.step)
            for j in range(node.step)
        )


def on_fake_scene(world):
    scene = world.resource(WorldContext).scene = FakeScene()
    return scene


def columns_within(position, distance):
    x, y = int(position[0]) // 16, int(position[1]) // 16
    reach = distance // 16 - 1
    span = range(-reach, reach + 1)
    return [(x + i, y + j) for i in span for j in span if i * i + j * j <= reach * reach]


def tiles():
    return {tile: mesh.current for _, (tile, mesh) in esper.get_components(FarTile, ChunkMesh)}


def highest_point(tile, mesh):
    return tile.box(16)[0][2] + mesh.bounds[1][2] * tile.step


def test_rings_of_tiles_cover_the_ground_once_out_to_the_far_distance(make_world):
    world = make_world(Flat(5), **FAR)
    scene = on_fake_scene(world)
    events = []
    world.on_shown.connect(lambda event: events.append(event.coord))
    world.add_viewer((3, 3, 8))
    world.settle()
    cover = scene.cover()
    assert set(cover.values()) == {1}
    assert all(column in cover for column in columns_within((3, 3), 120))
    assert {tile.step for tile in tiles()} == {2, 4}
    assert {state.phase for _, state in esper.get_component(ChunkState)} == {Phase.CLEAN}
    assert not esper.get_components(FarTile, ChunkCoord)
    assert all(world.chunk_at(coord) is not None for coord in events)


@pytest.mark.parametrize("seed", range(2))
def test_no_hole_opens_and_nothing_is_drawn_twice_in_a_flight(make_world, seed):
    rng, pool = random.Random(seed), ManualPool()
    world = make_world(Flat(5), pool=pool, light=False, budget_ms=None, view_distance=32, far_distance=250)
    scene, viewer = on_fake_scene(world), world.add_viewer((0, 0, 8))
    world.settle()
    steps = set()
    for frame in range(240):
        x, y, _ = viewer.position
        viewer.position = (x + (1 if frame < 170 else -1), y + rng.choice([0, 1]), 8)
        voxelecs.tick(0)
        for _ in range(rng.randrange(12)):
            if pool.pending():
                pool.run_any(rng)
        cover = scene.cover()
        assert set(cover.values()) == {1}
        assert all(column in cover for column in columns_within(viewer.position, 200))
        steps.add(next(n.step for n in scene.nodes if n.corner[2] == 0 and covers(n, 160, 80)))
    assert steps == {1, 2, 4, 8}


def covers(node, x, y):
    return 0 <= x - node.corner[0] < 16 * node.step and 0 <= y - node.corner[1] < 16 * node.step


def test_near_chunks_do_not_wait_for_tiles_after_a_teleport_and_go_first(make_world):
    pool = ManualPool()
    world = make_world(Flat(5), pool=pool, budget_ms=None, **FAR)
    scene, viewer = on_fake_scene(world), world.add_viewer((0, 0, 8))
    world.settle()
    viewer.position = (100, 0, 8)
    while world.resource(voxelecs.Viewers).busy or world.chunks.count(Phase.CLEAN) < len(world.chunks):
        voxelecs.tick(0)
        far_jobs = [job for job in pool.pending() if "TileGeneration" in repr(job.fn)]
        assert not (far_jobs and world.chunks.count(Phase.WAITING, Phase.GENERATING))
        for job in set(pool.pending()) - set(far_jobs):
            pool.run(job)
    voxelecs.tick(0)
    assert [node.step for node in scene.nodes if node.corner[2] == 0 and covers(node, 100, 0)] == [1]
    assert set(scene.cover().values()) == {1}


def test_travelling_leaves_no_tile_behind_and_closing_leaves_none_at_all(make_world):
    world = make_world(Flat(5), light=False, **FAR)
    scene, viewer = on_fake_scene(world), world.add_viewer((0, 0, 8))
    counts = []
    for leg in range(4):
        viewer.position = (1024 * leg, 0, 8)
        world.settle()
        counts.append((len(tiles()), len(scene.nodes)))
    assert len(set(counts)) == 1
    world.close()
    assert not tiles()


def test_the_far_view_can_be_turned_on_and_off_while_running(make_world):
    world = make_world(Flat(5))
    scene, viewer = on_fake_scene(world), world.add_viewer((0, 0, 8))
    world.settle()
    viewer.position = (15, 7, 8)
    world.settle()
    world.far_distance = 120
    assert not world.settled
    world.settle()
    assert set(scene.cover().values()) == {1}
    assert all(column in scene.cover() for column in columns_within((15, 7), 120))
    world.far_distance = 0
    world.settle()
    assert not tiles()
    assert {node.step for node in scene.nodes} == {1}


@pytest.mark.parametrize("reopened", [False, True])
def test_a_tower_shows_in_far_tiles_loaded_saved_or_neither(make_world, tmp_path, reopened):
    options = {"path": tmp_path / "world.db", **FAR}
    world = make_world(Flat(5), **options)
    world.add_viewer((0, 0, 8))
    world.settle()
    assert max(highest_point(*item) for item in tiles().items() if item[1]) <= 8
    world[101:104, 1:4, 5:40] = "brick"  # between the samples of step 4
    assert world[-101, 1, 1] == world.blocks["stone"]
    world[-104:-101, 1:4, 5:24] = "planks"
    if reopened:
        world.close()
        world = make_world(Flat(5), **options)
        world.add_viewer((0, 0, 8))
    world.settle()
    heights = {
        tile.x > 0: highest_point(tile, mesh)
        for tile, mesh in tiles().items()
        if mesh and highest_point(tile, mesh) > 8
    }
    assert heights == {True: 40, False: 24}


def test_a_pit_shows_in_far_tiles(make_world):
    world = make_world(Flat(32), **FAR)
    world[96:112, 16:32, 8:32] = "air"
    world.add_viewer((0, 0, 40))
    world.settle()
    arrays = tiles()[FarTile(1, 0, 0, 4)].arrays()
    assert set(arrays.positions[arrays.normals[:, 2] > 0, 2] * 4) == {8, 32}


def test_a_games_generator_is_called_with_the_tiles_step_and_its_failure_is_reported(make_world):
    steps, broken = set(), [True]

    def ground(out, region):
        steps.add(region.step)
        if broken and region.step == 4 and region.x > -64:
            raise KeyError("too coarse")
        out[:, :, region.z + region.step * np.arange(out.shape[2]) < 5] = 1

    world = make_world(Generator(ground, sky_top=16), **FAR)
    world.add_viewer((0, 0, 8))
    errors = []
    world.on_error.connect(errors.append)
    with pytest.raises(GenerationFailed, match="too coarse"):
        world.settle()
    assert steps == {1, 2, 4}
    assert world.settled
    broken.clear()
    for error in errors:
        world.retry(error.coord)
    world.settle()
    assert {state.phase for _, state in esper.get_component(ChunkState)} == {Phase.CLEAN}


def test_tiles_keep_to_the_bounds(make_world):
    world = make_world(Flat(5), bounds=((-8, -8, -8), (88, 8, 8)), **FAR)
    world.add_viewer((0, 0, 8))
    world.settle()
    ends = [tile.box(16)[0][0] + mesh.bounds[1][0] * tile.step for tile, mesh in tiles().items() if mesh]
    assert max(ends) == 88


def test_tiles_that_were_built_headless_are_shown_by_attach(make_world, base):
    world = make_world(Flat(5), **FAR)
    world.add_viewer((0, 0, 8))
    world.settle()
    world.attach(base, viewer=False)
    world.settle()
    meshes = [mesh for _, mesh in esper.get_component(ChunkMesh) if mesh.current is not None]
    assert len(world.root.find_all_matches("**/+GeomNode")) >= len(meshes) > 20


def test_a_cancelled_tile_job_is_asked_for_again(make_world):
    pool = ManualPool()
    world = make_world(Flat(5), pool=pool, budget_ms=None, **FAR)
    scene = on_fake_scene(world)
    world.add_viewer((0, 0, 8))
    for _ in range(10):
        voxelecs.tick(0)
        pool.run_all(PoolCategory.MESH_BUILDING)
        for job in pool.pending(PoolCategory.WORLD_GENERATION):
            job.cancel() if "TileGeneration" in repr(job.fn) else pool.run(job)
    assert pool.metrics()[PoolCategory.WORLD_GENERATION].cancelled
    world.settle()
    assert all(column in scene.cover() for column in columns_within((0, 0), 120))


def test_tiles_are_the_same_whether_an_edit_came_before_or_after_them(make_world):
    def quads(edit_first):
        with make_world(Flat(16), view_distance=32, far_distance=128) as world:
            world.add_viewer((0, 0, 20))
            if not edit_first:
                world.settle()
            world[100:124, 4:28, 0:16] = "air"  # its floor is the top of the tile below
            world.settle()
            return {tile: mesh.quad_count for tile, mesh in tiles().items() if mesh}

    assert quads(False) == quads(True)


def test_two_viewers_that_walk_side_by_side_leave_no_node_behind(make_world):
    world = make_world(Flat(height=5), view_distance=32, far_distance=120, light=False)
    scene, viewers = on_fake_scene(world), [world.add_viewer((0, y, 8)) for y in (0, 4)]
    for x in [*range(0, 160, 16), 2000]:
        viewers[0].position, viewers[1].position = (x, 0, 8), (x, 4, 8)
        world.settle(30)
    assert min(node.corner[0] for node in scene.nodes) > 1000


def test_a_layer_that_requires_a_chunk_outside_the_bounds_gets_none(make_world):
    world = make_world(Flat(height=5), bounds=((0, 0, 0), (16, 16, 16)), **FAR)
    world.add_viewer((8, 8, 8))
    world.settle(30)
    layer = voxelecs.Layer(world)
    layer.require_meshes([(1, 0, 0)])
    layer.close()
    assert world.chunks.coords.tolist() == [[0, 0, 0]]


def test_a_presenter_that_a_game_sets_is_kept(make_world):
    world = make_world(Flat(height=5), **FAR)
    viewer = world.add_viewer((8, 8, 8))
    world.settle(30)
    mine = world.chunks.presenter = voxelecs.ScenePresenter(world)
    viewer.position = 200, 8, 8
    world.settle(30)
    world.far_distance = 0
    world.settle(30)
    assert world.chunks.presenter is mine


def test_tiles_get_their_entities_back_after_the_database_is_cleared(make_world):
    world = make_world(Flat(height=5), **FAR)
    world.add_viewer((8, 8, 8))
    world.settle(30)
    before = sorted(place for _, place in esper.get_component(FarTile))
    esper.clear_database()
    world.settle(30)
    assert sorted(place for _, place in esper.get_component(FarTile)) == before != []


def ticks_until_settled(world):
    """Yields after each tick, with every job finishing in between."""
    for _ in range(20_000):
        if world.settled:
            return
        voxelecs.tick(0)
        world.pool.run_all()
        yield
    raise AssertionError("the world did not settle")


@pytest.fixture
def slab_world(make_world):
    """Makes worlds that are one pair of chunks thick, so that a wide view has few chunks."""
    bounds = (-(10**6), -(10**6), 0), (10**6, 10**6, 32)
    return lambda **options: make_world(Flat(5), pool=ManualPool(), light=False, bounds=bounds, **options)


def test_switching_tiles_on_and_off_takes_small_steps_however_much_is_loaded(slab_world):
    worst = []
    for distance in (32, 128):
        with slab_world(view_distance=distance, budget_ms=0) as world:
            world.add_viewer((0, 0, 8))
            world.settle()
            world.far_distance = 2 * distance
            lines = [lines_run(lambda: voxelecs.tick(0)) for _ in range(4)]
            world.settle()
            world.far_distance = 0
            lines += [lines_run(lambda: voxelecs.tick(0)) for _ in range(4)]
            world.settle()
            assert not tiles()
            worst.append(max(lines))
    assert worst[1] < 1.5 * worst[0]


@pytest.mark.parametrize("seed", range(3))
def test_moves_and_edits_while_tiles_come_and_go_leave_every_place_drawn_once(slab_world, seed):
    rng, world = random.Random(seed), slab_world(view_distance=48, budget_ms=0)
    scene, viewer = on_fake_scene(world), world.add_viewer((0, 0, 8))
    world.settle()
    for far_distance in (200, 0, 120, 400, 0, 200):
        world.far_distance = far_distance
        for _ in range(rng.choice([5, 40, 150])):
            x, y, _ = viewer.position = np.add(viewer.position, (rng.choice([0, 0, 0, 1, 20]), 0, 0))
            world[int(x) + rng.randrange(-48, 48), int(y) + rng.randrange(-48, 48), 6] = "brick"
            voxelecs.tick(0)
            world.pool.run_all()
        if rng.random() < 0.6 or far_distance == 200:
            world.settle()
            cover = scene.cover()
            assert set(cover.values()) == {1}
            assert all(column in cover for column in columns_within(viewer.position, far_distance or 48))


def test_the_tiles_that_a_teleport_leaves_behind_go_eight_at_a_time(slab_world, monkeypatch):
    world, removed, remove = slab_world(view_distance=64, far_distance=500), [], voxelecs.ChunkTable.remove

    def count_and_remove(table, rows):
        removed.append(0 if table is world.chunks else len(rows))
        remove(table, rows)

    monkeypatch.setattr(voxelecs.ChunkTable, "remove", count_and_remove)
    viewer = world.add_viewer((0, 0, 8))
    for x in (0, 100_000, 100_016):
        viewer.position = (x, 0, 8)
        world.settle()
    assert min(tile.x * tile.step for tile in tiles()) > 3000
    assert 0 < max(removed) <= 8


def test_a_tile_over_many_edits_captures_them_in_steps_and_misses_none_made_meanwhile(
    slab_world, monkeypatch
):
    world, captured, capture = slab_world(budget_ms=None), [], voxelecs.RawVoxels.capture
    monkeypatch.setattr(
        voxelecs.RawVoxels, "capture", lambda *args: (captured.append(args[1]), capture(*args))[1]
    )
    monkeypatch.setattr(capturing, "MAX_CAPTURED", 8)
    world[260:380, 4:124, 5:9] = "brick"
    world.add_viewer((0, 0, 8))
    world.settle()
    world.far_distance, world.budget_ms, most, raised = 500, 0, 0, False
    for _ in ticks_until_settled(world):
        if len(captured) == 8 and not raised:
            world[260:380, 4:124, 5:32], raised = "brick", True
        most = max(most, len(captured))
        captured.clear()
    assert raised
    assert most <= 16
    first = {tile: mesh.quad_count for tile, mesh in tiles().items() if mesh}
    for world.far_distance in (0, 500):
        world.settle()
    assert {tile: mesh.quad_count for tile, mesh in tiles().items() if mesh} == first


def test_waterlogged_models_are_their_liquid_from_afar(make_world):
    world = make_world(Flat(4), **FAR)
    world[32:96, -32:32, 0:4] = "water"
    world[56:72, -8:8, 0:4] = world.blocks.state(world.blocks.ensure("fence"), water=8)
    world.add_viewer((3, 3, 8))
    world.settle()
    counts = np.sum([mesh.quad_counts for mesh in tiles().values() if mesh is not None], axis=0)
    assert counts[3] > 0
    assert counts[4] == 0

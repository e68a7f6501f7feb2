"""Frame by frame, in a window, with jobs that the test holds."""

import gc
import weakref

import numpy as np
import pytest

from tests.support.debris import BOX, Yard, quads_drawn
from tests.support.graphics import pixels
from voxelecs import PoolCategory, Shape, tick
from voxelecs.testing import ManualPool

# A model's quads are never merged, so there are six for each voxel however it is meshed.
CRATE = Shape.from_boxes([((0.1, 0.1, 0.1), (0.9, 0.9, 0.9))])


@pytest.fixture
def shown(make_world, gl_base):
    def make(**options):
        world = make_world(pool=ManualPool(), view_distance=32, **options)
        world.mesh_edits_in_tick = False
        gl_base.camera.set_pos(0, -14, 9)
        world.attach(gl_base, sky=False)
        world.blocks.add("crate", shape=CRATE)
        return Yard(world)

    return make


def slow_frames(yard, seed):
    """Frames between which a mesh job now and then ends, in any order."""
    rng, pool = np.random.default_rng(seed), yard.world.pool
    for frame in range(600):
        yard.frames(1)
        for job in pool.pending():
            pool.start(job) if job.category is PoolCategory.MESH_BUILDING else pool.run(job)
        if frame % 4 == 3 and pool.held():
            pool.release(pool.held()[rng.integers(len(pool.held()))])
        yield
    raise AssertionError("it never happened")


@pytest.mark.parametrize("budget", [None, 0])
def test_each_frame_draws_every_block_once_as_it_breaks_loose_and_lands(shown, budget):
    yard = shown()
    world, started = yard.world, []
    yard.debris.on_started.connect(started.append)
    world[-2:2, -2:2, 15:17] = "crate"  # in eight chunks
    world.settle()
    world.budget_ms, frames = budget, slow_frames(yard, 1)
    piece, waited = yard.drop(), 0
    while not started:
        assert (quads_drawn(world, "crate"), piece.position[2]) == (192, 16)
        next(frames)
        waited += 1
    assert waited > 3
    assert all(mesh is None or not mesh.quad_counts[4] for mesh in world.chunks.meshes)
    heights = [piece.node.get_z()]
    assert (heights[0], piece.velocity[2] < 0) == (16, True)
    for _ in range(30):
        assert quads_drawn(world, "crate") == 192
        next(frames)
        heights.append(piece.node.get_z())
    assert (np.diff(heights) < 0).all()

    node, waited = piece.node, 0
    yard.debris.solidify(piece)
    while node.has_parent():
        assert quads_drawn(world, "crate") == 192
        next(frames)
        waited += 1
    assert (waited > 1, quads_drawn(world, "crate")) == (True, 192)


def test_the_picture_is_whole_when_one_chunk_swaps_before_the_other(shown):
    yard = shown(budget_ms=None, light=False)
    world, pool = yard.world, yard.world.pool
    world[-2:2, 4, 9] = "crate"
    world.settle()
    world[8, 8, 4] = "fern"
    yard.frames(1)
    first = [pool.start(job) for job in pool.pending()]
    world[8, 15, 4] = "fern"  # at a border: the mesh that shows this edit will have lost the crates too
    yard.frames(1)
    pool.run_all()
    piece = yard.drop()
    yard.frames(1)
    other = [pool.start(job) for job in pool.pending()]
    for jobs, hidden in ((first, 1), (other, 0)):
        for job in jobs:
            pool.release(job)
        for _ in range(4):
            yard.frames(1)
            pool.run_all()
            assert quads_drawn(world, "crate") == 24
        assert sum(part.is_hidden() for part in piece.node.get_children()) == hidden
        assert (piece.position[2] < 9.5) == (hidden == 0)


def test_with_real_threads_and_edits_meshed_in_the_tick_each_frame_is_whole(make_world, gl_base):
    world = make_world(view_distance=32)
    world.attach(gl_base)
    yard = Yard(world, solidify_after=0)
    world[-2:2, -2:2, 3] = world.blocks.add("crate", shape=CRATE)
    world.settle()
    node = yard.drop().node
    yard.until(lambda: quads_drawn(world, "crate") != 96 or not node.has_parent(), 20_000)
    assert (quads_drawn(world, "crate"), world.query.count("crate", (-9, -9, 0), (9, 9, 1))) == (96, 16)


def test_a_piece_that_is_put_back_before_it_has_shown_is_never_doubled(shown):
    yard = shown()
    yard.world[-2:2, 0, 9] = "crate"
    yard.world.settle()
    piece, frames = yard.drop(), slow_frames(yard, 2)
    next(frames)
    yard.debris.solidify(piece)
    for _ in range(60):
        assert quads_drawn(yard.world, "crate") == 24
        next(frames)
    assert yard.world.root.find("**/piece").is_empty()


@pytest.mark.parametrize("action", ["close the world", "remove the piece"])
def test_a_save_that_detaching_starts_may_have_a_handler_that_does_anything(
    shown, tmp_path, monkeypatch, action
):
    yard = shown(path=tmp_path / "world.db")
    world, debris, saved = yard.world, yard.debris, []
    world[0, 0, 5] = "brick"
    world.settle()

    @world.changes.saving.connect
    def interfere(_):
        world.changes.saving.disconnect(interfere)
        saved.append(len(debris.pieces))
        world.close() if action == "close the world" else debris.remove(debris.pieces[0])

    monkeypatch.setattr("voxelecs.voxels.saver._MAX_UNSAVED", 0)  # each edit starts a save
    yard.drop()
    if not world.closed:
        world.settle(timeout=5)
        assert quads_drawn(world, "brick") == 0
    assert (saved, yard.physics.get_num_rigid_bodies(), yard.errors) == ([1], 0, [])


def test_many_pieces_that_break_loose_together_each_get_their_own_quads(shown):
    yard = shown()
    for length in range(1, 7):  # each crosses a chunk border but the first
        yard.world[-1 : length - 1, 2 * length - 7, 9] = "crate"
    yard.world[0, 9, 0:12] = "crate"  # this has support
    yard.world.settle()
    pieces = yard.debris.detach_all(yard.world.query.islands(*BOX))
    yard.world.settle()
    for length, piece in enumerate(pieces, 1):
        assert quads_drawn(yard.world, "crate", piece.node) == 6 * length
    assert quads_drawn(yard.world, "crate") == 6 * (21 + 12)


def test_a_piece_is_drawn_again_when_it_returns_and_when_its_world_gets_a_window(make_world, gl_base):
    world = make_world(pool=ManualPool(), view_distance=32)
    yard, eye = Yard(world), world.add_viewer((0, 0, 8))
    world[0, 0, 4] = "brick"
    world.settle()
    yard.drop()
    world.attach(gl_base, viewer=False)
    for place, quads in (((0, 0, 8), 6), ((900, 0, 0), 0), ((0, 0, 8), 6)):
        eye.position = place
        world.settle()
        assert quads_drawn(world, "brick") == quads


def test_a_piece_that_turns_over_does_not_keep_the_shade_of_its_underside(shown, gl_base):
    yard = shown()
    yard.world[-8:8, -8:8, 4] = "snow"
    yard.world.settle()
    piece, tops = yard.drop(), []
    gl_base.camera.set_pos_hpr((0, 0, 14), (0, -90, 0))
    for roll in (0, 180):
        yard.world.settle()
        piece.body.set_transform(piece.body.get_transform().set_hpr((0, 0, roll)))
        tick(0)
        yard.world.settle()
        tops.append(pixels(gl_base)[55:65, 75:85].mean())
    assert tops[1] == pytest.approx(tops[0], rel=0.05)


def test_a_closed_world_with_pieces_is_freed(make_world, gl_base):
    with make_world(view_distance=32) as world:
        world.attach(gl_base)
        world[0, 0, 4] = "glass"
        world.settle()
        Yard(world).drop()
        world.settle()
    reference = weakref.ref(world)
    del world
    gc.collect()
    assert reference() is None


def test_a_piece_darkens_as_it_falls_into_a_cave(shown, gl_base):
    yard = shown()
    world = yard.world
    world[-20:20, -8:8, -12:-2], world[0:3, 0:3, 4:7] = "air", "snow"
    world.settle()
    (piece,) = yard.debris.detach_all(world.query.islands(*BOX))

    def brightness():
        world.settle()
        gl_base.camera.set_pos(*np.add(piece.position, (0, -5, 0)))
        return pixels(gl_base)[55:65, 75:85].mean()

    outside = brightness()
    piece.body.set_transform(piece.body.get_transform().set_pos((1.5, 1.5, -8)))
    tick(0)
    assert brightness() < 0.4 * outside
    world[1, -2, -11] = "lamp"
    assert brightness() > 0.5 * outside

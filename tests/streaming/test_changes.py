"""The change feed, and the tracker that gathers edits for it."""

import contextlib
import random

import numpy as np
import pytest

import voxelecs
from tests.support import world_model as m
from voxelecs import Flat, Generator, Phase, PoolCategory
from voxelecs.voxels.dirty_tracker import DirtyTracker

A, B = (0, 0, 0), (1, 0, 0)
LO, SIDE = -16, 32  # the eight chunks around the origin
EVERYTHING = (slice(LO, LO + SIDE),) * 3


def follow(world, *names):
    """A list of (signal, chunk), to which each of these signals' batches adds."""
    log = []
    for name in names:

        def note(batch, name=name):
            assert len(batch.rows)
            assert np.array_equal(batch.coords, world.chunks.coords[batch.rows])
            assert np.array_equal(batch.entities, world.chunks.entities[batch.rows])
            log.extend((name, tuple(coord)) for coord in batch.coords.tolist())

        getattr(world.changes, name).connect(note)
    return log


def of(log, coord):
    return [name for name, other in log if other == coord]


def test_a_chunks_life_in_the_feed(manual_world):
    world = manual_world(Flat(4))
    log = follow(world, "arrived", "activated", "touched", "meshing", "shown", "deactivated", "unloading")
    viewer = world.add_viewer((8, 8, 8), 0)
    world.settle(30)
    assert (of(log, A), of(log, B)) == (["arrived", "activated", "meshing", "shown"], ["arrived"])
    log.clear()
    viewer.position = (24, 8, 8)
    world.settle(30)
    assert (of(log, A), of(log, B)) == ([], ["activated", "meshing", "shown"])
    log.clear()
    viewer.remove()
    world.settle(30)
    assert (of(log, A), of(log, (-1, 0, 0))) == (["deactivated", "unloading"], ["unloading"])


@pytest.mark.parametrize("seed", range(2))
def test_the_feed_alone_tells_which_chunks_are_loaded_and_active(manual_world, seed):
    world, rng = manual_world(Flat(4), pool=m.steady_pool(0.001), light=False), random.Random(seed)
    log, viewer = follow(world, "arrived", "unloading", "activated", "deactivated"), world.add_viewer(A, 10)
    loaded, active, chunks = set(), set(), world.chunks
    for _ in range(60):
        viewer.position, viewer.meshes = (rng.randrange(-70, 70), 0, 0), rng.random() < 0.7
        for job in world.pool.pending():
            rng.choice([world.pool.run, id])(job)
        voxelecs.tick(0)
        for name, coord in log:
            held, enters = loaded if name in ("arrived", "unloading") else active, name[0] == "a"
            assert (coord in held) != enters, f"{coord} was {name} out of turn"
            held ^= {coord}
        log.clear()
        rows = chunks.select(having=voxelecs.ChunkFlag.LOADED)
        assert loaded == set(m.coords_in(chunks, rows))
        assert active == set(m.coords_in(chunks, rows[chunks.levels[rows] >= voxelecs.Interest.ACTIVE]))


def test_chunks_come_in_batches_that_a_handler_may_keep(manual_world):
    world = manual_world(light=False)
    batches, viewer = m.record(world.changes.arrived), world.add_viewer((0, 0, 500), 40, meshes=False)
    world.settle(30)
    chunks, first = dict(zip(m.coords_in(world.chunks), world.chunks.entities, strict=True)), list(batches)
    viewer.position = (5000, 0, 500)
    world.settle(30)
    pairs = [pair for each in first for pair in zip(map(tuple, each.coords), each.entities, strict=True)]
    assert dict(pairs) == chunks
    assert len(pairs) == len(chunks) > 10 * len(first)


def test_touched_names_the_active_chunks_within_a_voxel_once(shown_world):
    world, _, _ = shown_world(Flat(4))
    log = follow(world, "touched")
    for x, expected in [(14, [A]), (15, [A, B]), (-1, [A]), (-2, [])]:
        world[x, 8, 8] = world[x, 9, 8] = "lamp"
        world.settle(30)
        assert sorted(coord for _, coord in log) == expected
        log.clear()


def test_a_handler_of_meshing_can_skip_a_chunk(manual_world, pool):
    world = manual_world(Flat(4))
    scene = m.ListScene(world)
    world.changes.meshing.connect(lambda it: world.chunks.move_to(it.rows[it.coords[:, 0] == 0], Phase.CLEAN))
    world.add_viewer((16, 8, 8), 0)
    world.settle(30)
    assert (list(scene.shown), pool.metrics()[PoolCategory.MESH_BUILDING].submitted) == ([B], 1)


def test_shown_comes_when_the_scene_has_the_mesh(shown_world):
    world, scene, _ = shown_world(Flat(4))
    seen = []
    world.changes.shown.connect(lambda batch: seen.append((scene.node(A).mesh, scene.node(B).mesh)))
    world[15:17, 8, 4] = "dirt"
    world.settle(30)
    assert seen == [tuple(world.chunks.meshes[world.chunks.find([A, B])])]


def test_retried_and_redefined(shown_world):
    world, _, _ = shown_world(Flat(4))
    retried, redefined = m.record(world.changes.retried), m.record(world.changes.redefined)
    world.retry([1, 0, 0])
    world.settle(30)
    assert (retried, redefined) == ([B], [])
    world.blocks.placeholder("skylight")
    world.blocks.add("skylight", kind="transparent")
    world.settle(30)
    assert redefined == [None]


def test_what_a_handler_of_saving_writes_is_in_that_save(manual_world, tmp_path):
    world = manual_world(path=tmp_path / "w.db")

    def stamp(event):
        world[0, 0, 50] = "brick"

    world.changes.saving.connect(stamp)
    world.save().result()
    world.close(save=False)
    assert manual_world(path=tmp_path / "w.db")[0, 0, 50] == world.blocks["brick"]


def test_written_comes_at_once_for_each_chunk_of_a_write_that_changes_something(shown_world):
    world, _, _ = shown_world(Flat(4))
    writes = m.record(world.changes.written)
    world[14:18, 8, 4] = "stone"
    world[3, 3, 3] = "stone"
    world[3, 3, 3] = "dirt"
    world[900, 0, 0] = "dirt"
    assert [write[:4] for write in writes if write.is_edit] == [
        (A, (14, 8, 4), (16, 9, 5), True),
        (B, (16, 8, 4), (18, 9, 5), True),
        (A, (3, 3, 3), (4, 4, 4), False),
        ((56, 0, 0), (900, 0, 0), (901, 1, 1), True),
    ]


def test_a_redefined_block_shows_while_the_game_edits_in_every_tick(make_world):
    world = make_world(Flat(4), pool=voxelecs.ThreadPoolManager(0), budget_ms=None)
    world.add_viewer((8, 8, 8), 16)
    world.settle()
    world.blocks.redefine("stone", shape="slab")
    for count in range(10):
        world[900, 0, 0] = 1 + count % 2
        voxelecs.tick()
    assert world.chunks.meshes[world.chunks.row_of(A)].quad_counts[voxelecs.RenderPass.MODEL]


def voxel(world, rng):
    for _ in range(3):  # the later ones change the chunk in place
        world[tuple(rng.integers(0, 16, 3))] = str(rng.choice(m.PALETTE[3:]))


def box(world, rng):
    lo = rng.integers(-14, 0, 3)
    world[tuple(map(slice, lo, lo + rng.integers(1, 16, 3)))] = str(rng.choice(m.PALETTE))


def array(world, rng):
    world[-3:4, -3:4, -3:4] = rng.integers(0, 20, (7, 7, 7))


def brush(world, rng):
    world.edit.sphere(rng.uniform(-6, 6, 3), 5, str(rng.choice(m.PALETTE)))


def set_many(world, rng):
    world.set_many(rng.integers(-16, 16, (20, 3)), rng.integers(0, 9, 20))


def batch(world, rng):
    with world.batch():
        for edit in (voxel, box, set_many):
            edit(world, rng)


def rolled_back(world, rng):
    with contextlib.suppress(KeyError), world.batch():
        box(world, rng)
        raise KeyError
    voxel(world, rng)


def undo(world, rng):
    world.undo() or world.redo()


def saved_midway(world, rng):
    voxel(world, rng)
    world.save().result()
    voxel(world, rng)


@pytest.mark.parametrize("edit", [voxel, box, array, brush, set_many, batch, rolled_back, undo, saved_midway])
def test_old_and_new_blocks_are_exact_and_stay_so(shown_world, tmp_path, edit):
    path = tmp_path / "w.db" if edit is saved_midway else None
    world, _, _ = shown_world(Generator(m.hills, sky_top=0), A, light=False, path=path)
    rng, lists, rounds = np.random.default_rng(0), m.record(world.changes.edited), []
    batch(world, rng)
    voxelecs.tick(0)
    for _ in range(6):
        lists.clear()
        before = world[EVERYTHING]
        edit(world, rng)
        assert not lists
        voxelecs.tick(0)
        rounds.append((before, world[EVERYTHING], [each for edits in lists for each in edits]))
    for before, after, edits in rounds:
        assert len({each.coord for each in edits}) == len(edits) > 0
        replayed = before.copy()
        for each in edits:
            assert m.chunks_of(each.lo, each.hi, 16) == [each.coord]
            part = tuple(slice(a - LO, b - LO) for a, b in zip(each.lo, each.hi, strict=True))
            assert np.array_equal(each.old_blocks(), before[part])
            replayed[part] = each.new_blocks()
        assert np.array_equal(replayed, after)


def test_an_edit_says_whether_light_may_differ(shown_world):
    world, _, _ = shown_world(Flat(4))
    lists = m.record(world.changes.edited)
    for name in ("dirt", "air"):
        world[3, 3, 3] = name
        voxelecs.tick(0)
    assert [(each.lo, each.hi, each.light) for (each,) in lists] == [
        ((3, 3, 3), (4, 4, 4), light) for light in (False, True)
    ]


@pytest.mark.parametrize("then_loaded", [False, True])
def test_an_edit_of_an_unloaded_chunk_has_its_box_and_no_blocks(manual_world, then_loaded):
    world = manual_world(Flat(4))
    lists = m.record(world.changes.edited)
    world[1, 2, 3] = "dirt"
    if then_loaded:
        assert world[1, 2, 3] == m.DIRT
    world[5, 5, 5] = "dirt"
    voxelecs.tick(0)
    ((edit,),) = lists
    assert (edit.coord, edit.lo, edit.hi) == (A, (1, 2, 3), (6, 6, 6))
    assert (edit.old_blocks(), edit.new_blocks()) == (None, None)


def test_a_handler_may_edit_and_hears_of_that_too(shown_world):
    world, _, _ = shown_world(Flat(4))
    heard = []

    def grow(edits):
        (edit,) = edits
        heard.append((edit.lo[2], edit.old_blocks().item(), edit.new_blocks().item()))
        if edit.lo[2] < 7:
            world[8, 8, edit.hi[2]] = "dirt"

    world.changes.edited.connect(grow)
    world[8, 8, 4] = "dirt"
    world.settle(30)
    assert heard == [(z, 0, m.DIRT) for z in range(4, 8)]


@pytest.mark.parametrize(
    "name", ["arrived", "activated", "touched", "edited", "meshing", "shown", "deactivated", "unloading"]
)
@pytest.mark.parametrize("mishap", ["raises", "closes"])
def test_a_handler_may_raise_or_close_the_world(shown_world, caplog, name, mishap):
    world, scene, viewer = shown_world(Flat(4), light=False)
    errors = m.record(world.on_error)
    getattr(world.changes, name).connect(lambda event: world.close() if mishap == "closes" else 1 / 0)
    world[8, 8, 4] = "dirt"
    viewer.position = (1000, 8, 8)
    world.settle(30)
    if mishap == "closes":
        assert (world.closed, errors, m.chunk_entities(world)) == (True, [], [])
    else:
        assert {type(event.error) for event in errors} == {ZeroDivisionError}
        assert list(scene.shown) == [(62, 0, 0)]


@pytest.mark.parametrize("seed", range(5))
def test_the_tracker_bounds_each_chunks_writes_and_links_the_chunks_of_each_edit(seed):
    rng, tracker, corners, lit, linked = np.random.default_rng(seed), DirtyTracker(4), {}, set(), []
    for _ in range(40):
        coords = [(int(x), 0, 0) for x in rng.integers(-40, 40, rng.integers(1, 4))]
        for coord in coords:
            lo, light = np.multiply(coord, 16) + rng.integers(0, 12, 3), bool(rng.random() < 0.3)
            hi = lo + rng.integers(1, 5, 3)
            tracker.note(coord, tuple(lo), tuple(hi), light)
            corners.setdefault(coord, []).extend([lo, hi])
            lit |= {coord} if light else set()
        tracker.end_edit()
        joined = set(coords).union(*[group for group in linked if group & set(coords)])
        linked = [group for group in linked if not group & joined] + [joined]
    boxes, by_root = tracker.take(), {}
    for coord, each in boxes.items():
        assert (each.lo, each.hi) == (tuple(np.min(corners[coord], 0)), tuple(np.max(corners[coord], 0)))
        assert (each.light, each.is_edit) == (coord in lit, True)
        by_root.setdefault(each.root(), []).append(coord)
    assert sorted(map(sorted, by_root.values())) == sorted(map(sorted, linked))
    assert not tracker.take()


def test_a_chunk_that_only_arrives_is_no_edit_and_joins_none():
    tracker = DirtyTracker(4)
    first = tracker.note(A, (1, 1, 1), (2, 2, 2), False)
    tracker.note_chunk(B)
    tracker.note_chunk(A)
    last, arrived = tracker.note((5, 0, 0), (80, 0, 0), (81, 1, 1), False), tracker.boxes[B]
    assert (arrived.lo, arrived.hi, arrived.light, arrived.is_edit) == ((16, 0, 0), (32, 16, 16), True, False)
    assert first.is_edit
    assert first.root() is last.root() is not arrived.root()


def test_a_box_is_ready_once_a_handler_has_skipped_its_meshes(manual_world):
    world = manual_world()
    world.changes.meshing.connect(lambda batch: world.chunks.move_to(batch.rows, Phase.CLEAN))
    arrival = world.ready((0, 0, -8), (8, 8, 8))
    world.settle(30)
    assert arrival.done()
    assert not any(world.chunks.meshes)


def interrupt_once(signal):
    def handler(event):
        signal.disconnect(handler)
        raise KeyboardInterrupt

    signal.connect(handler)


def test_chunks_still_unload_after_an_interrupt_in_a_handler_of_deactivated(shown_world):
    world, _, viewer = shown_world()
    interrupt_once(world.changes.deactivated)
    viewer.remove()
    with pytest.raises(KeyboardInterrupt):
        world.settle(30)
    world.settle(30)
    assert not len(world.chunks)


def test_the_ground_under_a_roof_is_relit_after_an_interrupt_in_a_handler_of_touched(shown_world):
    world, _, _ = shown_world(position=(8, 8, 8), distance=48)
    before = world.chunks.mesh_versions[world.chunks.row_of((0, 0, -1))]
    interrupt_once(world.changes.touched)
    world[-8:8, -8:8, 40] = "stone"
    with pytest.raises(KeyboardInterrupt):
        world.settle(30)
    world.settle(30)
    assert world.chunks.mesh_versions[world.chunks.row_of((0, 0, -1))] > before


def test_closing_deactivates_the_active_chunks_before_it_unloads_them(shown_world):
    world, _, _ = shown_world(Flat(4), position=(8, 8, 8))
    log = follow(world, "deactivated", "unloading")
    world.close()
    assert (of(log, A), of(log, B)) == (["deactivated", "unloading"], ["unloading"])


def test_two_handlers_can_skip_the_same_chunks(manual_world):
    world = manual_world()
    for _ in range(2):
        world.changes.meshing.connect(lambda batch: world.chunks.move_to(batch.rows, Phase.CLEAN))
    errors = m.record(world.on_error)
    world.add_viewer((8, 8, 0), 0)
    world.settle(30)
    assert (errors, any(world.chunks.meshes)) == ([], False)

import contextlib
import signal
from collections import Counter

import numpy as np
import pytest

import voxelecs
from tests.support.block_updates import STEP, rules_world, run, run_until_asleep
from voxelecs import Blocks, RawVoxels, StorageError, interrupts

HERE, FAR = (1, 2, 3), (500, 2, 3)


def box_world(listening=True, **options):
    blocks = Blocks.default()
    blocks.add("box", states={"open": (False, True)})
    world = rules_world(blocks=blocks, **options)
    world.gone = []
    if listening:
        listen(world, "box")
    return world


def listen(world, block):
    world.rules.on_removed(
        block, lambda x, y, z, old, data: world.gone.append(((x, y, z), world.blocks.name(old), data))
    )


def filled(world, voxel=HERE, data="gold"):
    world[voxel], world.data[voxel] = "box[open=true]", data
    return voxel, "box[open=true]", data


@contextlib.contextmanager
def rolled_back(world):
    with contextlib.suppress(KeyError), world.batch():
        yield
        raise KeyError


def test_random_edits_undos_and_rollbacks_report_what_a_plain_comparison_finds():
    world, rng = box_world(), np.random.default_rng(0)
    listen(world, "brick")
    lo, hi, total = (-2, -2, 0), (2, 2, 2), 0
    names = ["air", "box", "box[open=true]", "brick", "dirt"]

    def edit():
        kind, (x, y, z) = rng.integers(4), rng.integers(lo, hi).tolist()
        if kind == 0:
            world[x, y, z] = rng.choice(names).item()
        elif kind == 1:
            world[x:2, y:2, z] = rng.choice(names).item()
        elif kind == 2:
            world.set_many(rng.integers(lo, hi, (5, 3)), rng.choice(names, 5).tolist())
        else:
            world[-2:2, -2:2, 0:2] = rng.choice([world.blocks[name] for name in names], (4, 4, 2))

    for turn in range(150):
        if rng.random() < 0.7:
            with world.batch():
                for voxel in rng.integers(lo, hi, (6, 3)).tolist():
                    world.data[voxel] = [turn, *voxel]
        old, data = world[-2:2, -2:2, 0:2], world.data.within(lo, hi)
        for _ in range(rng.integers(2)):
            with rolled_back(world):
                edit(), filled(world, (0, 0, 0), "never"), edit(), edit()
        if turn % 5 == 4 and world.history.can_undo:
            data = None  # an undo may take the data first
            world.undo()
        else:
            with world.batch():
                edit()
                with rolled_back(world):
                    edit()
        if rng.random() < 0.3:
            world.save()
        run(world)
        expected, new = Counter(), world[-2:2, -2:2, 0:2]
        for index in np.ndindex(old.shape):
            kind, voxel = world.blocks.type_of(old[index]), tuple(np.add(index, lo).tolist())
            if kind in ("box", "brick") and kind != world.blocks.type_of(new[index]):
                expected[voxel, world.blocks.name(old[index]), data is not None and str(data.get(voxel))] += 1
        assert Counter((v, name, data is not None and str(d)) for v, name, d in world.gone) == expected
        total += len(world.gone)
        world.gone.clear()
    assert total > 300


def test_each_block_with_data_is_reported_though_it_came_and_went_between_two_ticks():
    world, expected = box_world(), []
    for data in ("gold", "iron"):
        expected.append(filled(world, data=data))
        world[HERE] = "air"
    world[HERE] = "box"
    run(world, 2)
    assert world.gone == expected
    assert world.rules.asleep


def test_a_removal_that_is_undone_at_once_loses_nothing_and_calls_nothing():
    world = box_world()
    filled(world)
    run(world)
    world[HERE] = "air"
    world.undo()
    run(world)
    assert world.gone == []


def test_the_rule_sees_only_what_goes_after_it_is_given_though_no_tick_came_between():
    world = box_world(listening=False)
    world[0:2, 0, 0] = "box"
    world[0, 0, 0] = "air"
    listen(world, "box")
    world[1, 0, 0] = "air"
    run(world)
    assert world.gone == [((1, 0, 0), "box[open=false]", None)]


@pytest.mark.parametrize("reopen", [False, True])
def test_an_edit_in_unloaded_space_is_reported_once_when_its_chunk_loads(tmp_path, reopen):
    with box_world(path=tmp_path / "world.db") as world:
        expected = [filled(world, FAR), ((501, 2, 3), "box[open=false]", None)]
        world[501, 2, 3] = "box"
        assert world[FAR]
    world = box_world(path=tmp_path / "world.db")
    with rolled_back(world):
        world[496:510, 0:5, 3] = "air"
    world[496:510, 0:5, 3] = "dirt"
    run(world, 2)
    if reopen:
        world.close()
        world = box_world(path=tmp_path / "world.db")
    assert world.gone == []
    world.eye.position = FAR
    run(world, 3)
    assert world.gone == expected


@pytest.mark.parametrize("keep", [False, True])
def test_a_chunk_that_loads_inside_a_batch_reports_what_the_batch_keeps(tmp_path, keep):
    with box_world(path=tmp_path / "world.db") as world:
        call = filled(world, FAR)
        assert world[FAR]
    world = box_world(path=tmp_path / "world.db")
    if keep:
        world[FAR] = "air"
    with world.batch() if keep else rolled_back(world):
        world[HERE if keep else FAR] = "dirt"
        assert world.data.get(FAR) is None
        filled(world, FAR, "iron")
    run(world, 2)
    assert world.gone == [call] * keep


def test_a_removal_is_seen_in_a_chunk_whose_fences_have_just_joined_a_new_neighbour():
    world = box_world()
    world[511, 0, 0], world[512, 0, 0], world[FAR] = *[world.blocks.ensure("fence")] * 2, "box"
    assert world[FAR]
    run(world)
    assert world.blocks.properties(world[511, 0, 0])["east"]
    world[FAR] = "air"
    run(world)
    assert world.gone == [(FAR, "box[open=false]", None)]


def test_both_parts_of_a_door_are_reported():
    world = box_world()
    world[0, 0, -1] = world.blocks.ensure("door")
    listen(world, "door")
    world[0, 0, 0] = "air"
    run(world)
    assert sorted(voxel for voxel, _, _ in world.gone) == [(0, 0, -1), (0, 0, 0)]


def test_a_fall_removes_only_what_it_crushes():
    world = box_world()
    listen(world, "fern")
    world.rules.falling("box")
    world[0, 0, -1:1], world.data[0, 0, -1] = ["fern", "air"], "seeds"
    world[0, 0, 2:5], world.data[0, 0, 3] = "box", "gold"
    run_until_asleep(world)
    assert world.gone == [((0, 0, -1), "fern", "seeds")]


def test_pending_calls_are_saved_and_each_comes_once_when_its_rule_is_given(tmp_path):
    path = tmp_path / "world.db"
    with box_world(path=path) as world:
        world[0:5, 0, 0] = "box"
        expected = [filled(world), *(((x, 0, 0), "box[open=false]", None) for x in range(5))]
        run(world)
        world[0:5, 0:5, 0:5] = "air"
    with box_world(listening=False, path=path) as world:
        listen(world, "dirt")
        world[0, 0, 0] = "dirt"
        run(world)
        world[0, 0, 0] = "air"
        run(world)
    with box_world(path=path) as world:
        world.budget_ms, first = 1e-6, world.gone
        while len(first) < 3:
            voxelecs.tick(STEP)
    with box_world(path=path) as world:
        run(world)
        assert first + world.gone == expected
    with box_world(listening=False, path=path) as world:
        assert world.resource(RawVoxels).read_blobs("rules:removed", [(0, 0, 0)]) == {}


def test_a_pending_call_comes_once_its_type_has_become_a_plain_block(tmp_path):
    got = []
    with rules_world(path=tmp_path / "world.db") as world:
        world.blocks.add("crate", states={"open": (False, True)})
        world.rules.on_removed("crate", lambda *call: got.append("too early"))
        world[0, 0, 5], world.data[0, 0, 5] = "crate", "gold"
        world[0, 0, 5] = "air"
    with rules_world(path=tmp_path / "world.db") as world:
        world.blocks.add("crate")
        world.rules.on_removed("crate", lambda x, y, z, old, data: got.append(data))
        run(world, 2)
    assert got == ["gold"]


@pytest.mark.parametrize(
    "blob",
    [
        b"\xff",
        b"7",
        b'[["box", false, "{", [0, 0, 0]]]',
        b'[["box", false, null, [0, 1]]]',
        b"[[4, false, null, [0, 0, 0]]]",
    ],
)
def test_unreadable_calls_are_reported(blob):
    world = box_world(listening=False)
    world.resource(RawVoxels).update_blobs("rules:removed", lambda read: {(0, 0, 0): blob})
    listen(world, "box")
    run(world, errors=True)
    assert [type(error) for error in world.errors] == [StorageError]


def test_a_rule_that_raises_is_rolled_back_and_not_called_again():
    world = box_world()

    def explode(x, y, z, old, data):
        world[HERE] = "air"
        raise RuntimeError("dud")

    world.rules.on_removed("stone", explode)
    filled(world)
    world[0, 0, -1] = "air"
    run(world, 3, errors=True)
    assert ([str(error) for error in world.errors], world.gone) == (["dud"], [])


@pytest.mark.usefixtures("usual_sigint_handler")
def test_a_call_that_ctrl_c_breaks_into_comes_again(monkeypatch):
    world, attempts = box_world(listening=False), []

    def stuck(x, y, z, old, data):
        attempts.append(data)
        for _ in range(2 * (len(attempts) == 1)):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(interrupts, "STUCK_SECONDS", 0)
    world.rules.on_removed("box", stuck)
    filled(world)
    world[HERE] = "air"
    with pytest.raises(KeyboardInterrupt):
        voxelecs.tick(STEP)
    run(world, 3)
    assert attempts == ["gold"] * 2


def test_bad_rules_are_refused():
    rules = box_world().rules
    with pytest.raises(TypeError, match=r"\(x, y, z, old_block, data\)"):
        rules.on_removed("dirt", lambda x, y, z: None)
    with pytest.raises(TypeError, match="kernel"):
        rules.on_removed("dirt", voxelecs.kernel(lambda near, x, y, z, random: None))
    with pytest.raises(ValueError, match="already has a removal rule"):
        rules.on_removed("box[open=true]", print)

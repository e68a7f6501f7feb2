import numpy as np
import pytest

import voxelecs
from tests.support.block_updates import STEP, places, rules_world, run, run_until_asleep
from voxelecs import Blocks, Empty, ThreadPoolManager

BLOCKS = Blocks.default()
LEVELS = [BLOCKS[f"water_{level}"] for level in range(1, 8)] + [BLOCKS["water"]]
BOX = (slice(-20, 20), slice(-20, 20), slice(-6, 24))


def levels(voxels):
    table = np.zeros(len(BLOCKS), int)
    table[LEVELS] = range(1, 9)
    return table[voxels]


def sea(out, region):
    x, _, z = np.indices(out.shape, sparse=True)
    out[:] = np.where(region.z + z >= 0, 0, np.where((region.x + x < 0) & (region.z + z >= -4), LEVELS[7], 1))


@pytest.mark.parametrize("name", ["ladder", "gate[open=true]"])
def test_neither_sand_nor_lava_destroys_a_ladder_or_an_open_gate(name):
    world = rules_world()
    block = world.blocks.ensure(name)
    world.rules.falling("sand")
    world.rules.spreading(world.blocks.ensure("lava"), period=1)
    world[0, 0, 0], world[0, 0, 3], world[1, 0, 0] = block, "sand", "lava"
    run_until_asleep(world)
    assert world[0, 0, 0:2].tolist() == [block, world.blocks["sand"]]


def test_a_column_falls_a_voxel_a_step_in_one_piece_across_chunk_borders():
    world = rules_world()
    world.rules.falling("sand")
    world[-1, 0, 14:19] = "sand"
    run(world, 3)
    assert places(world, "sand", 20) == {(-1, 0, z) for z in range(11, 16)}
    run_until_asleep(world)
    assert places(world, "sand") == {(-1, 0, z) for z in range(5)}
    assert world.undo()
    assert not world.undo()


def test_a_block_of_several_batches_falls_in_one_piece():
    world = rules_world(distance=40)
    world.rules.falling("sand", slide=True)
    world[-10:10, -10:10, 5:22] = "sand"
    run(world, 4)
    assert (world[-10:10, -10:10, 1:18] == BLOCKS["sand"]).all()


def test_sand_that_was_there_before_stays_until_it_is_disturbed():
    world = rules_world()
    world.set_many([(0, 0, 5), (5, 0, 5), (9, 0, 5)], "sand")
    world.rules.falling("sand")
    world[1, 0, 5] = "brick"
    world.rules.wake((9, 0, 5), (10, 1, 6))
    run_until_asleep(world)
    assert places(world, "sand") == {(0, 0, 0), (5, 0, 5), (9, 0, 0)}


def test_sliding_sand_makes_a_heap_no_steeper_than_a_stair():
    world = rules_world()
    world.rules.falling("sand", slide=True)
    world[-1:1, -1:1, 0:20] = "sand"
    run_until_asleep(world)
    heights = (world[-10:10, -10:10, 0:20] == BLOCKS["sand"]).sum(2)
    assert heights.sum() == 80
    assert max(abs(np.diff(heights, axis=axis)).max() for axis in (0, 1)) == 1


def test_sand_sinks_in_a_sea_and_leaves_it_level():
    world = rules_world(sea)
    world.rules.falling("sand")
    world[-5, 0, 3:5] = "sand"
    run_until_asleep(world)
    assert world[-5, 0, -4:6].tolist() == [BLOCKS["sand"]] * 2 + [BLOCKS["water"]] * 2 + [0] * 6


def test_sand_rests_on_unloaded_space_and_goes_on_when_it_loads():
    world = rules_world(Empty(), 8)
    world.rules.falling("sand", slide=True)
    world[3, 3, 3:6] = "sand"
    run_until_asleep(world)
    assert min(z for _, _, z in places(world, "sand", 40)) == -16
    world.eye.position = (0, 0, -16)
    run_until_asleep(world)
    assert min(z for _, _, z in places(world, "sand", 40)) == -32
    assert len(places(world, "sand", 40)) == 3


@pytest.mark.parametrize("seed", range(3))
def test_edits_that_race_with_falling_sand_are_kept_and_so_is_the_sand(seed):
    world, rng = rules_world(distance=40), np.random.default_rng(seed)
    world.rules.falling("sand", slide=True)
    world[-7:7, -7:7, 8:16] = "sand"
    grains, bricks = 14 * 14 * 8, set()
    for _ in range(250):
        world.budget_ms = rng.choice([1e-6, None])
        voxelecs.tick(STEP / 2)
        if rng.random() < 0.6:
            world.pool.run_all()
        voxel = tuple(rng.integers((-8, -8, 0), (8, 8, 12)).tolist())
        block = rng.choice(["brick", "sand", "air"]).item()
        grains += (block == "sand") - (world[voxel] == BLOCKS["sand"])
        world[voxel] = block
        bricks = bricks | {voxel} if block == "brick" else bricks - {voxel}
        assert (world[BOX] == BLOCKS["sand"]).sum() == grains
    run_until_asleep(world)
    assert places(world, "brick") == bricks
    assert len(places(world, "sand", 24)) == grains
    assert all(world[x, y, z - 1] for x, y, z in places(world, "sand", 24))


def test_water_falls_spreads_by_distance_and_recedes():
    world = rules_world()
    world.rules.spreading("water", period=1)
    world[0, 0, 0] = "water"
    run_until_asleep(world)
    x, y = np.indices((21, 21)) - 10
    assert (levels(world[-10:11, -10:11, 0]) == np.maximum(8 - abs(x) - abs(y), 0)).all()
    world[3, 0, -5:0] = "air"
    run_until_asleep(world)
    assert levels(world[3, 0, -5:0]).tolist() == [7] * 5
    world[0, 0, 0] = "air"
    run_until_asleep(world)
    assert not levels(world[BOX]).any()


def test_water_keeps_to_its_period():
    world = rules_world()
    world.rules.spreading("water", period=4)
    world[0, 0, 0] = "water"
    run(world, 11)
    assert levels(world[0:4, 0, 0]).tolist() == [8, 7, 6, 0]


@pytest.mark.parametrize(("renew", "expected"), [(False, 7), (True, 8)])
def test_a_sea_does_not_flow_until_something_beside_it_changes(renew, expected):
    world = rules_world(sea)
    world[0:3, 5, -1] = "air"
    world.rules.spreading("water", renew=renew)
    edits = []
    world.on_edit.connect(edits.append)
    run(world, 10)
    assert not edits
    world[0:3, 0, -1] = "air"
    world[-6, 0, -1] = "air"
    run_until_asleep(world)
    assert levels(world[0:3, 0, -1]).tolist() == [7, 6, 5]
    assert levels(world[-6, 0, -1]) == expected
    assert not world[0:3, 5, -1].any()


def test_water_stops_at_unloaded_space_and_ends_as_if_it_had_not():
    ends = []
    for first in ((16, 16, 16), (32, 32, 16)):
        with rules_world() as world:
            world.eye.position = (900, 0, 0)
            world.settle()
            world.rules.spreading("water", period=1)
            world[13, 13, 3] = "water"
            boxes = [world.ready((0, 0, -16), first, meshes=False)]
            run_until_asleep(world)
            assert levels(world[16:32, 0:32, 0:4]).any() == (first[0] == 32)
            boxes.append(world.ready((0, 0, -16), (32, 32, 16), meshes=False))
            run_until_asleep(world)
            ends.append(world[0:32, 0:32, 0:5])
    assert (ends[0] == ends[1]).all()


def test_another_liquid_gets_levels_of_its_own_and_does_not_mix():
    world = rules_world()
    lava = world.blocks.add("lava", kind="liquid", color=(1, 0.3, 0), light=(15, 6, 0))
    world.rules.spreading("water", period=1)
    world.rules.spreading("lava", period=1)
    world.set_many([(-2, 0, 0), (3, 0, 0)], ["water", "lava"])
    run_until_asleep(world)
    row = [world.blocks.name(block) for block in world[-2:4, 0, 0]]
    assert row == ["water", "water_7", "water_6", "lava_6", "lava_7", "lava"]
    assert world.blocks.definition("lava_3").light == (15, 6, 0)
    assert world.blocks.definition("lava_3").family == lava


def test_every_step_is_the_same_at_any_chunk_size_thread_count_and_budget():
    films = []
    for size, threads, budget in [(16, 0, None), (32, 3, 0.05), (64, 1, None)]:
        with ThreadPoolManager(threads) as pool, rules_world(sea, 40, chunk_size=size, pool=pool) as world:
            world.budget_ms = budget
            world.rules.falling(["sand", "gravel"], slide=True)
            world.rules.spreading("water", period=2)
            blocks = [0, BLOCKS["sand"], BLOCKS["gravel"], BLOCKS["water"], BLOCKS["brick"]]
            chances = [0.4, 0.35, 0.2, 0.01, 0.04]
            world[-12:12, -12:12, 6:20] = np.random.default_rng(1).choice(blocks, (24, 24, 14), p=chances)
            film = []
            for _ in range(12):
                voxelecs.tick(3 * STEP)
                for _ in range(10):
                    voxelecs.tick(0)
                world.settle()
                film.append(world[BOX])
            films.append(np.array(film))
            assert not world.errors
    assert (films[0][0] != films[0][-1]).sum() > 5000
    assert (films[0] == films[1]).all()
    assert (films[0] == films[2]).all()

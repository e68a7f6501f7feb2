"""What a falling block takes along, and what it does to liquids."""

import itertools

import numpy as np
import pytest

import voxelecs
from tests.support.block_updates import STEP, rules_world, run, run_until_asleep


def column(world, bottom, top, x=0):
    return [world.blocks.name(block) for block in world[x, 0, bottom:top]]


def test_a_column_keeps_its_states_and_data_over_chunk_borders_in_each_edit():
    world = rules_world()
    world.blocks.add("crate", states={"open": (False, True)})
    world.rules.falling("crate")
    crates = ["crate[open=false]"] * 3 + ["crate[open=true]"] * 2
    world[0, 0, 14:19], world[0, 0, 0], world.data[0, 0, 0] = crates, "fern", "seeds"
    for level in (0, 1, 3):
        world.data[0, 0, 14 + level] = level
    records = []
    world.on_edit.connect(records.append)
    for bottom in range(13, -1, -1):
        run(world)
        assert column(world, bottom, bottom + 6) == [*crates, "air"]
        data = world.data.within((0, 0, min(bottom, 1)), (1, 1, 20))
        assert data == {(0, 0, bottom + level): level for level in (0, 1, 3)}
    assert len(records) == 14


def test_sliding_blocks_keep_their_own_data_while_the_game_changes_it():
    world, rng = rules_world(), np.random.default_rng(0)
    world.rules.falling(["sand", "gravel"], slide=True)
    for number, voxel in enumerate(itertools.product((-1, 0), (-1, 0), range(3, 12))):
        world[voxel] = name = rng.choice(["sand", "gravel"]).item()
        world.data[voxel] = [number, name]
    world.budget_ms = 1e-6
    while not world.rules.asleep:
        voxelecs.tick(STEP)
        data = world.data.within((-8, -8, 0), (8, 8, 12))
        assert sorted(value[0] for value in data.values()) == list(range(36))
        assert all(world[voxel] == world.blocks[value[1]] for voxel, value in data.items())
        voxel = list(data)[rng.integers(36)]
        world.data[voxel] = [*data[voxel][:2], world.rules.steps]


def test_a_block_of_two_voxels_cannot_fall():
    world = rules_world()
    world.blocks.ensure("door")
    with pytest.raises(ValueError, match=r"door.* is part of two"):
        world.rules.falling("door")


@pytest.mark.parametrize("spreading", [None, False, True])
@pytest.mark.parametrize("grains", [["sand"], ["sand"] * 3, ["sand", "gravel", "sand", "gravel"]])
def test_what_sinks_in_a_well_replaces_only_the_water_where_it_lands(spreading, grains):
    world = rules_world()
    world[0, 0, -9:0], world[4, 0, -9:0] = "water", ["water"] * 6 + ["air"] * 3
    world.rules.falling("sand")
    world.rules.falling("gravel", period=3)
    if spreading is not None:
        world.rules.spreading("water", renew=spreading, period=1)
    world[0, 0, 2 : 2 + len(grains)] = world[4, 0, 2 : 2 + len(grains)] = grains
    run_until_asleep(world)
    assert column(world, -9, 5) == grains + ["water"] * (9 - len(grains)) + ["air"] * 5
    assert column(world, -9, 5, x=4) == grains + ["water"] * (6 - len(grains)) + ["air"] * 8


@pytest.mark.parametrize("count", [1, 2])
def test_sand_that_is_put_straight_into_the_top_of_a_well_does_not_drain_it(count):
    world = rules_world()
    world[0, 0, -5:0] = "water"
    world.rules.falling("sand")
    world[0, 0, -count:0] = "sand"
    run_until_asleep(world)
    assert column(world, -5, 1) == ["sand"] * count + ["water"] * (5 - count) + ["air"]


def test_flowing_levels_stay_as_they_were_and_never_become_sources():
    world = rules_world()
    world[0, 0, -5:0] = levels = ["water_7", "water", "water_7", "water_5", "water_2"]
    world.rules.falling("sand")
    world[0, 0, 1] = "sand"
    run_until_asleep(world)
    assert column(world, -5, 1) == ["sand", *levels[1:], "air"]


def test_sand_at_rest_gives_back_no_water_that_has_gone_since():
    world = rules_world()
    world[0, 0, -1] = "water"
    world.rules.falling("sand")
    world[0, 0, 1] = "sand"
    run(world, 10)
    world[0, 0, -2] = "air"
    run_until_asleep(world)
    assert column(world, -2, 1) == ["sand", "air", "air"]


@pytest.mark.parametrize("leave", ["close", "walk away"])
def test_a_grain_at_the_surface_remembers_its_water_while_it_is_not_loaded(tmp_path, leave):
    world = rules_world(path=tmp_path / "world.db")
    world[0, 0, -4:0] = "water"
    world.rules.falling("sand")
    world[0, 0, 0] = "sand"
    run(world)
    assert column(world, -1, 0) == ["sand"]
    if leave == "close":
        world.close()
        world = rules_world(path=tmp_path / "world.db")
        world.rules.falling("sand")
    else:
        world.eye.position = (900, 0, 0)
        world.settle()
        run(world, 10)
        world.eye.position = (0, 0, 0)
        world.settle()
    run_until_asleep(world)
    assert column(world, -4, 1) == ["sand"] + ["water"] * 3 + ["air"]


def test_sand_crushes_waterlogged_plants_and_rests_on_waterlogged_slabs():
    world = rules_world()
    for name in ("reeds", "plank_slab"):
        world.blocks.ensure(name)
    slab = world.blocks.name("plank_slab[water=8]")
    world[0, 0, -4:0] = [slab, "reeds[water=8]", "reeds[water=8]", "reeds[water=3]"]
    world.rules.falling("sand")
    world[0, 0, 1] = "sand"
    run_until_asleep(world)
    assert column(world, -4, 1) == [slab, "sand", "water", "water_3", "air"]


def test_a_falling_model_takes_on_the_water_that_it_enters_and_carries_none_away():
    world = rules_world()
    world.blocks.add("anvil", shape="slab", waterlogs=True)
    world[0, 0, -4:0], world[4, 0, -4:0] = "water", ["air", "air", "air", "water"]
    world.rules.falling("anvil")
    world[0, 0, 2] = world[4, 0, 2] = "anvil"
    run_until_asleep(world)
    assert column(world, -4, 1) == ["anvil[water=8]"] + ["water"] * 3 + ["air"]
    assert column(world, -4, 1, x=4) == ["anvil[water=0]", "air", "air", "water", "air"]

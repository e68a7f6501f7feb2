"""Liquids that spread through the models which can stand in them."""

import numpy as np
import pytest

from tests.support.block_updates import rules_world, run, run_until_asleep

SIDES = [(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)]
UP, DOWN = 4, 5


def with_boards(world):
    """A model for each side, which covers that side whole; then one that covers none, and a plant."""
    for side, step in enumerate(SIDES):
        box = [0.75 * (part > 0) for part in step], [1 - 0.75 * (part < 0) for part in step]
        world.blocks.add(f"board{side}", shape=[box], waterlogs=True)
    world.blocks.add("post", shape=[((0.25, 0.25, 0), (0.75, 0.75, 1))], waterlogs=True)
    world.blocks.add("weed", shape="cross", waterlogs=True)
    return [*(f"board{side}" for side in range(6)), "post", "weed"]


def level_at(world, voxel):
    name = world.blocks.name(world[voxel])
    liquid = {"water": 8, **{f"water_{level}": level for level in range(1, 8)}}
    return liquid.get(name) or world.blocks.properties(name).get("water", 0)


def slow_levels(kinds, sources):
    """Raise levels from the sources until none rises. `kinds` has a type's name for each open voxel."""

    def beyond(voxel, side):
        other = tuple(np.add(voxel, SIDES[side]).tolist())
        is_open = other in kinds and kinds[voxel] != f"board{side}" and kinds[other] != f"board{side ^ 1}"
        return other if is_open else None

    levels, waiting = dict.fromkeys(kinds, 0) | dict.fromkeys(sources, 8), list(sources)
    while waiting:
        voxel = waiting.pop()
        offers = [(beyond(voxel, DOWN), 7)]
        if levels[voxel] == 8 or beyond(voxel, DOWN) is None:
            offers += [(beyond(voxel, side), levels[voxel] - 1) for side in range(4)]
        for other, level in offers:
            if other is not None and level > levels[other]:
                levels[other] = level
                waiting.append(other)
    return levels


@pytest.mark.parametrize("seed", range(4))
def test_water_among_random_models_settles_as_a_plain_flood_does_and_drains_again(seed):
    world, rng = rules_world(), np.random.default_rng(seed)
    models = with_boards(world)
    world[-5:5, -5:5, -3:3] = "brick"
    kinds = {}
    for index in np.ndindex(8, 8, 4):
        voxel = tuple(np.add(index, (-4, -4, -2)).tolist())
        world[voxel] = name = rng.choice(["air"] * 4 + ["brick"] * 3 + models).item()
        if name != "brick":
            kinds[voxel], world.data[voxel] = name, name
    sources = [voxel for voxel in kinds if voxel[2] == 1 and kinds[voxel] != "air"][::12]
    world.rules.spreading("water", period=1)
    for wet in (sources, sources[1:], []):
        for voxel in sources:
            world.set_state(voxel, water=8 * (voxel in wet))
        run_until_asleep(world)
        assert {voxel: level_at(world, voxel) for voxel in kinds} == slow_levels(kinds, wet)
    assert sum(level > 0 for level in slow_levels(kinds, sources).values()) > 30
    assert all(world.blocks.type_of(world[voxel]) == name for voxel, name in kinds.items())
    assert all(world.data[voxel] == name for voxel, name in kinds.items() if name != "air")


def test_a_type_that_comes_after_the_rule_floods_and_keeps_rules_of_its_own():
    world, told, placed = rules_world(), [], []
    world.rules.spreading("water", period=1)
    world.blocks.ensure("fence")
    world.rules.falling("fence")
    world.rules.on_neighbor_changed("fence", lambda *voxel: told.append(voxel))
    world.rules.on_placed("fence", lambda *voxel: placed.append(voxel))
    world[2, 0, 0], world[0, 0, 0] = "fence", "water"
    run_until_asleep(world)
    assert (level_at(world, (2, 0, 0)), level_at(world, (3, 0, 0)), placed) == (6, 5, [(2, 0, 0)])
    assert told
    world[2, 0, -1] = "air"
    run_until_asleep(world)
    assert (world.blocks.type_of(world[2, 0, -1]), level_at(world, (2, 0, -1))) == ("fence", 7)
    world.rules.remove("fence")
    world[0, 0, 0] = "air"
    run_until_asleep(world)
    assert level_at(world, (2, 0, -1)) == 0


def test_a_model_between_sources_becomes_one_with_renew():
    world = rules_world()
    with_boards(world)
    world.rules.spreading("water", renew=True, period=1)
    world[0:3, 0, -1] = ["water", "post", "water"]
    run_until_asleep(world)
    assert world.blocks.name(world[1, 0, -1]) == "post[water=8]"


def test_lava_spreads_burns_dry_plants_and_stops_at_wet_ones():
    world = rules_world()
    with_boards(world)
    lava = world.blocks.ensure("lava")
    world.blocks.add("grate", shape="cross", waterlogs=lava)
    world.rules.spreading("lava", period=1)
    world[0:6, 0, -1] = ["lava", "weed", "grate", "air", "weed[water=8]", "air"]
    run(world, 10)
    names = [world.blocks.name(block) for block in world[0:6, 0, -1]]
    assert names == ["lava", "lava_7", "grate[water=6]", "lava_5", "weed[water=8]", "air"]

import itertools
import math
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

from voxelecs import Blocks, Empty, Flat, tick

AROUND = np.s_[-12:12, -12:12, -12:12]


def plainly_destroyed(world, center, radius, power):
    """The rule as the manual gives it, in exact fractions, for lines that touch no edge of a voxel."""
    center, verdicts = [Fraction(part) for part in center], {}

    def passes(voxel):
        if voxel not in verdicts:
            verdicts[voxel] = world[voxel] == 0 or is_reached(voxel)
        return verdicts[voxel]

    def is_reached(voxel):
        way = [v + Fraction(1, 2) - c for v, c in zip(voxel, center, strict=True)]
        distance, shares = math.hypot(*way), {0}
        strength = power * (1 - distance / radius) - world.blocks.definition(world[voxel]).resistance
        if strength <= 0:
            return False
        for c, w in zip(center, way, strict=True):
            shares |= {(plane - c) / w for plane in range(math.ceil(min(c, c + w)), math.ceil(max(c, c + w)))}
        for a, b in itertools.pairwise(sorted(shares)):
            crossed = tuple(math.floor(c + w * (a + b) / 2) for c, w in zip(center, way, strict=True))
            if not passes(crossed):
                return False
            strength -= world.blocks.definition(world[crossed]).resistance * (b - a) * distance
        return strength > 0

    near = itertools.product(*(range(int(c) - radius - 1, int(c) + radius + 2) for c in center))
    return {v for v in near if world[v] not in (0, world.blocks["water"]) and passes(v)}


@pytest.mark.parametrize("seed", range(4))
def test_an_explosion_destroys_what_the_plain_rule_says_across_chunks(make_world, seed):
    rng, world = np.random.default_rng(seed), make_world(Empty())
    world.blocks.add("bedrock", resistance=math.inf)
    ids = [world.blocks[name] for name in ("air", "glass", "dirt", "stone", "water", "bedrock")]
    world[AROUND] = rng.choice(ids, (24, 24, 24), p=(0.4, 0.2, 0.2, 0.1, 0.07, 0.03))
    center = rng.uniform(-2, 2, 3).tolist()
    world.edit.sphere(center, 1.2, "air")
    before, expected = world[AROUND], plainly_destroyed(world, center, 6, 11)
    result = world.edit.explode(center, 6, 11)
    assert len(expected) > 40
    assert set(map(tuple, result.voxels.tolist())) == expected
    assert np.array_equal(np.argwhere(world[AROUND] != before) - 12, result.voxels)
    assert np.array_equal(before[tuple(result.voxels.T + 12)], result.blocks)
    assert sum(result.counts.values()) == len(expected)


@pytest.mark.parametrize("center", [(0, 0, 0), (0.5, 0.5, 0.5)])
def test_a_crater_is_symmetric_and_smaller_in_harder_ground(make_world, center):
    sizes = []
    for block in ("leaves", "dirt", "planks", "stone", "iron_ore"):
        world = make_world(Flat(64, block=block))
        sizes.append(len(world.edit.explode(center, 8).voxels))
        end = 9 + (center[0] > 0)
        crater = world[-9:end, -9:end, -9:end]
        for image in (crater[::-1], crater[:, :, ::-1], crater.swapaxes(0, 1), crater.swapaxes(0, 2)):
            assert np.array_equal(crater, image)
    assert sizes == sorted(set(sizes), reverse=True)
    assert sizes[-1] > 0


@pytest.mark.parametrize("center", [(0, 0, 0), (0.5, 0.5, 0.5), (0.3, -0.8, 0.1)])
@pytest.mark.parametrize("slope", [(1, 0, 0), (1, 1, 0), (1, 1, 1)])
@pytest.mark.parametrize("resistance", [30, math.inf])
def test_a_tough_wall_shields_what_is_behind_it_even_if_its_blocks_meet_only_at_edges(
    make_world, center, slope, resistance
):
    world = make_world(Empty())
    wall, glass = world.blocks.add("wall", resistance=resistance), world.blocks["glass"]
    side = np.tensordot(slope, np.indices((24, 24, 24)) - 12, 1) - 3
    world[AROUND] = np.where(side == 0, wall, glass)
    assert world.edit.explode(center, 11, 30).counts.keys() == {"glass"}
    assert world[AROUND][side >= 0].all()
    assert not world[AROUND][side == -1].all()


def test_an_explosion_is_one_edit_and_one_undo_step_with_its_voxel_data(make_world):
    world, records = make_world(Flat(block="dirt")), []
    world[0, 0, 0], world[1, 0, 0], world[30, 0, 0] = "stairs@90", "stairs", "stone"
    world.data[0, 0, 0], world.data[5, 5, -5] = {"gold": 3}, "safe"
    before = world[AROUND]
    world.on_edit.connect(records.append)
    result = world.edit.explode((0, 0, 1), 6)
    tick(0)
    assert (result.data, result.counts["stairs"], len(records)) == ({(0, 0, 0): {"gold": 3}}, 2, 1)
    assert (0, 0, 0) not in world.data
    world.undo()
    assert np.array_equal(world[AROUND], before)
    assert (world.data[0, 0, 0], world.data[5, 5, -5]) == ({"gold": 3}, "safe")


def test_the_result_is_the_same_for_any_chunk_size_and_far_from_the_origin(make_world):
    results = []
    for size, x in ((16, 0), (64, 0), (32, 5_000_000)):
        world = make_world(Flat(), chunk_size=size)
        results.append(world.edit.explode((x + 0.25, 0.75, 0.5), 9).voxels - (x, 0, 0))
    assert len(results[0]) > 50
    assert all(np.array_equal(results[0], other) for other in results)


def test_an_explosion_is_cut_off_at_the_bounds_and_can_come_from_outside(make_world):
    world = make_world(Flat(8, block="dirt"), bounds=((0, 0, 0), (8, 8, 8)))
    assert not len(world.edit.explode((-40, 0, 0), 6).voxels)
    voxels = world.edit.explode((-1, 4, 4), 6).voxels
    assert (voxels[:, 0].min(), voxels.min() >= 0, voxels.max() < 8) == (0, True, True)
    assert not world.edit.explode((2**30, 2**30, -(2**30)), 3).counts


def test_liquids_stay_and_weaken_the_blast(make_world):
    dry, wet = make_world(), make_world()
    wet[-12:12, -12:12, 0:8] = "water"
    wet[0, 0, 1] = wet.blocks.state(wet.blocks.ensure("fence"), water=5)
    in_air, in_water = (world.edit.explode((0.5, 0.5, 2), 7).counts for world in (dry, wet))
    assert in_water.keys() == {"stone", "fence"}
    assert in_water["stone"] < in_air["stone"]
    assert wet.blocks.name(wet[0, 0, 1]) == "water_5"
    assert wet[-12:12, -12:12, 0:8].all()


def test_what_a_destroyed_block_held_goes_with_it_and_a_door_counts_once(make_world):
    world = make_world(Empty())
    blocks = world.blocks
    world[0, 0, 0], world[0, 0, 1:4] = "dirt", blocks.ensure("reeds")
    world[1, 0, 0] = blocks.state(blocks.ensure("torch"), facing="east")
    world[-1, 0, 0] = blocks.state("torch", facing="east")  # on another wall
    world[9, 0, 0] = blocks.ensure("door")
    assert world.edit.explode((0.5, 0.5, 0.5), 0.9, 2).counts == {"dirt": 1, "reeds": 3, "torch": 1}
    assert np.count_nonzero(world[-2:3, -2:3, -2:6]) == 1
    door = world.edit.explode((9.5, 0.5, 0.5), 0.9, 2)
    assert (door.counts, door.voxels.tolist()) == ({"door": 1}, [[9, 0, 0], [9, 0, 1]])


def test_resistance_can_differ_by_state_and_be_redefined(make_world):
    world = make_world(Empty())
    blocks = world.blocks
    shut = blocks.add(
        "vault", states={"open": (False, True)}, variant=lambda open: {"resistance": 1 if open else 99}
    )
    world[0, 0, 0], world[2, 0, 0] = shut, blocks.state(shut, open=True)
    assert world.edit.explode((1.5, 0.5, 0.5), 4).voxels.tolist() == [[2, 0, 0]]
    blocks.redefine("vault", resistance=None)
    assert world.edit.explode((1.5, 0.5, 0.5), 4).counts == {"vault": 1}


@pytest.mark.parametrize("value", [-1, math.nan, -math.inf, "hard", True])
def test_bad_numbers_are_refused_by_name(make_world, value):
    world = make_world()
    with pytest.raises((TypeError, ValueError), match="resistance"):
        Blocks().add("rock", resistance=value)
    with pytest.raises((TypeError, ValueError), match="radius"):
        world.edit.explode((0, 0, 0), value)
    with pytest.raises((TypeError, ValueError), match="power"):
        world.edit.explode((0, 0, 0), 3, value)
    with pytest.raises(ValueError, match="radius must be at most 64"):
        world.edit.explode((0, 0, 0), 65)
    assert not world.edit.explode((0.5, 0.5, -0.5), 0, 100).counts
    assert not world.undo()


@pytest.mark.slow
def test_a_game_that_destroys_nothing_loads_none_of_it():
    program = """
import sys, voxelecs
with voxelecs.VoxelWorld(voxelecs.Flat()) as world:
    world.edit.sphere((0, 0, 0), 3, "air")
    print([name for name in sys.modules if name.endswith((".blast", ".debris", "blocks.structure"))])
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"

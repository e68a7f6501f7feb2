import math

import numpy as np
import pytest

from tests.support.terrain_queries import Terrain
from voxelecs import Blocks, Empty
from voxelecs.testing import ManualPool

STEPS = ((1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1))
SOLID = ("stone", "glass", "stairs@90", "bedrock")
HOLDERS = {"fern": (0, 0, -1), "torch[facing=east]": (-1, 0, 0), "torch[facing=down]": (0, 0, 1)}
BOX = (-10, -10, -2), (10, 10, 14)


def beside(voxel, step):
    return tuple(a + b for a, b in zip(voxel, step, strict=True))


def plain_islands(terrain, lo, hi, limit):
    """A flood fill from every solid voxel, which never stops early."""
    voxels = [beside(lo, index) for index in np.ndindex(*np.subtract(hi, lo))]
    names = {v: None if terrain.at(v) is None else terrain.blocks.name(terrain.at(v)) for v in voxels}
    islands, seen = [], set()
    for start in voxels:
        if names[start] not in SOLID or start in seen:
            continue
        group, waiting = {start}, [start]
        while waiting:
            voxel = waiting.pop()
            for other in {beside(voxel, step) for step in STEPS} & names.keys() - group:
                is_held = names[other] in HOLDERS and beside(other, HOLDERS[names[other]]) == voxel
                if is_held or (names[voxel] in SOLID and names[other] in SOLID):
                    group.add(other)
                    waiting.append(other)
        seen |= group
        has_support = any(names.get(beside(voxel, step)) is None for voxel in group for step in STEPS)
        if not (has_support or len(group) > limit or any(names[voxel] == "bedrock" for voxel in group)):
            islands.append({voxel: names[voxel] for voxel in group})
    return islands


def as_dicts(models):
    return [dict(zip(map(tuple, model.cells.tolist()), model.names, strict=True)) for model in models]


def test_islands_equal_a_plain_flood_fill():
    blocks, found = Blocks.default(), 0
    blocks.add("bedrock", resistance=math.inf)
    blocks.ensure("torch")
    names = [*SOLID[:3] * 8, "bedrock", "water", *list(HOLDERS) * 2]
    for seed in range(24):
        rng = np.random.default_rng(seed)
        shift = 16 * rng.integers(-3, 3, 3) + (seed % 4 == 0) * 2**29
        terrain = Terrain.scattered(rng, names, rng.uniform(0.15, 0.5), shift=shift.tolist(), blocks=blocks)
        lo = (shift + rng.choice((-19, -8, -5, 6), 3)).tolist()  # over chunk borders, and into unloaded space
        hi, limit = (lo + rng.integers(9, 15, 3)).tolist(), int(rng.choice((1, 4, 20, 10_000)))
        models = terrain.query.islands(lo, hi, limit=limit)
        assert as_dicts(models) == plain_islands(terrain, lo, hi, limit), seed
        assert as_dicts(terrain.query.islands_async(lo, hi, limit=limit).result()) == as_dicts(models)
        for model in models:
            assert (model.lo, model.hi) == (tuple(model.cells.min(0)), tuple(model.cells.max(0) + 1))
        found += len(models)
    assert found > 500


def test_an_island_keeps_its_states_and_data_and_pastes_back_in_its_place(make_world):
    world = make_world()
    chest = world.blocks.state(world.blocks.ensure("chest"), facing="west")
    world[0, 0, 0:5], world[-2:3, -2:3, 5], world[-1, 1, 6] = "log", "planks", chest
    world.data[-1, 1, 6], world.data[0, 0, 0] = ["gold"], "the stump's"
    assert world.query.islands(*BOX) == []
    world[0, 0, 3] = "air"
    before, (island,) = world[-4:4, -4:4, 0:8], world.query.islands(*BOX)
    assert (island.lo, len(island), island.data) == ((-2, -2, 4), 27, {(-1, 1, 6): ["gold"]})
    world.set_many(island.cells, "air")
    world.paste(island, island.lo)
    assert np.array_equal(world[-4:4, -4:4, 0:8], before)
    assert world.data[-1, 1, 6] == ["gold"]


def test_the_bounds_give_support_and_cut_the_box(make_world):
    world = make_world(Empty(), bounds=((-8, -8, 0), (8, 8, 8)))
    world[0, 0, 0:3] = world[7, 0, 4] = world[0, 3, 7] = world[3, 3, 3] = "stone"
    assert [island.lo for island in world.query.islands((-999,) * 3, (999,) * 3)] == [(3, 3, 3)]
    assert world.query.islands((20, 0, 0), (30, 9, 9)) == world.query.islands((3, 3, 3), (3, 9, 9)) == []


def test_a_future_sees_the_world_and_its_data_as_they_were_at_the_call(make_world):
    pool = ManualPool()
    world = make_world(pool=pool)
    world[0, 0, 4], world.data[0, 0, 4] = "brick", 1
    job = world.query.islands_async(*BOX)
    world.data[0, 0, 4], world[0, 0, 0:4] = 2, "stone"
    (island,) = job.result()
    assert (island.names.tolist(), island.data) == (["brick"], {(0, 0, 4): 1})


def test_bad_arguments_are_refused_at_the_call(make_world):
    query = make_world(at=None).query
    for ask in (query.islands, query.islands_async):
        with pytest.raises(ValueError, match="limit"):
            ask(*BOX, limit=0)
        with pytest.raises(ValueError, match="inverted"):
            ask(*BOX[::-1])
        with pytest.raises(ValueError, match="16,777,216"):
            ask((0, 0, 0), (257, 256, 256))

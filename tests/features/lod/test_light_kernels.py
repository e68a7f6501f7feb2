"""The light of far tiles' cells, against a slow, obvious twin that floods one large array."""

import itertools

import numpy as np
import pytest

from tests.support.oracle import flood_light
from voxelecs import Blocks, FarTile
from voxelecs.blocks.tables import EMITS, IS_OPAQUE
from voxelecs.features.lod.reach import Reach
from voxelecs.features.lod.sampling import TileSampler
from voxelecs.features.lod.source import Ground
from voxelecs.features.lod.tree import eighths
from voxelecs.generation.bound import BoundGenerator
from voxelecs.storage.palette_chunk import PaletteChunk

N = 16
BLOCKS = Blocks.default()
BLOCKS.ensure("torch")
BLOCKS.redefine("water", absorb=(2, 1, 1))
BLOCKS.redefine("leaves", absorb=1)
TABLES = BLOCKS.tables


class Array(BoundGenerator):
    """Air, with one array of ids at any step. The array begins at the cell `first`."""

    def __init__(self, ids, first):
        self.ids, self.first = ids, np.array(first)

    def _fill(self, out, x, y, z, step):
        corner = np.array((x, y, z)) // step - self.first
        spans = [np.arange(size) + at for size, at in zip(out.shape, corner, strict=True)]
        inside = [(span >= 0) & (span < size) for span, size in zip(spans, self.ids.shape, strict=True)]
        out[...] = 0
        out[np.ix_(*inside)] = self.ids[np.ix_(*(span[ok] for span, ok in zip(spans, inside, strict=True)))]


def scatter(rng, shape, boxes, lamps):
    """Random slabs of what casts shade, and single lamps."""
    ids = np.zeros(shape, np.uint16)
    for _ in range(boxes):
        lo, size = rng.integers(0, shape), rng.permutation([rng.integers(1, 4), *rng.integers(2, 16, 2)])
        ids[tuple(map(slice, lo, lo + size))] = BLOCKS[
            rng.choice(["stone", "stone", "water", "slab", "leaves"])
        ]
    for _ in range(lamps):
        ids[tuple(rng.integers(0, shape))] = BLOCKS[rng.choice(["lamp_red", "torch"])]
    return ids


def channels(light):
    return light[..., np.newaxis] >> np.array([0, 4, 8, 12]) & 15


def light_of_cells(ids, first, step, sky_top, radial):
    """Each cell on a light's way takes `step` levels, counted from the side of the cell that it starts in."""

    def fallen(source, flooded):
        return np.clip(np.array(source) + step // 2 - (15 - flooded.astype(int)) * step, 0, source)

    sky, light = -(-sky_top // step), np.zeros((*ids.shape, 4), int)
    for lamp in [block for block in np.unique(ids) if TABLES.flags[block] & EMITS] or [0]:
        alone = np.zeros_like(TABLES.light)
        alone[lamp] = 15 if lamp else 0
        flooded = flood_light(ids, first, TABLES._replace(light=alone), sky, radial)
        light = np.maximum(light, fallen([15, *TABLES.light[lamp].tolist()], flooded))
    return light * (TABLES.flags[ids] & IS_OPAQUE == 0)[..., np.newaxis]


def with_skirts(light, all_ids, corner, cube, up, step):
    """Each cell that the skirts opened takes the light of the first open cell above it, leaves aside."""
    lit, upwards = light.copy(), np.eye(3, dtype=int)[up >> 1] * (-1) ** up
    opaque = (TABLES.flags[all_ids] & IS_OPAQUE != 0) | (all_ids == BLOCKS["leaves"])
    for cell in np.argwhere((cube == 0) & opaque[tuple(slice(at, at + N + 2) for at in corner)]):
        lit[tuple(cell)], above = (light[..., 0].max(), 0, 0, 0), cell
        beyond = (14 + step // 2) // step
        while 0 < cell[up >> 1] <= N and -beyond <= above[up >> 1] < N + 2 + beyond:
            if not opaque[tuple(above + corner)]:
                lit[tuple(cell)] = light[tuple(above)] if 0 <= above[up >> 1] < N + 2 else (15, 0, 0, 0)
                break
            above = above + upwards
    return lit


@pytest.mark.parametrize(
    ("step", "radial", "parent", "lamps"),
    [
        (2, False, (0, -1, -1), 40),
        (4, False, (-1, 3, -2), 0),
        (16, False, (2, 0, -1), 40),
        (2, True, (0, -1, 0), 0),
        (8, True, (-1, -1, -1), 40),
    ],
)
def test_cells_are_lit_as_by_one_flood_whichever_siblings_are_sampled_together(step, radial, parent, lamps):
    rng, first = np.random.default_rng(step), 2 * N * np.array(parent) - 9
    ids = scatter(rng, (50, 50, 50 if radial else 100), 130, lamps)
    sky_top = step * (36 if radial else first[2].item() + (90 if step < 16 else 70)) - 1
    ground = Ground(Array(ids, first), None, TABLES, reach := Reach(N, sky_top, radial))
    expected, places = light_of_cells(ids, first, step, sky_top, radial), eighths(FarTile(*parent, 2 * step))
    together = TileSampler(ground, places, {}).sample()
    assert len(together) == 8
    for place, (cube, light, _) in together.items():
        corner = N * np.array(place[:3]) - 1 - first
        part = expected[tuple(slice(at, at + N + 2) for at in corner)]
        assert np.array_equal(
            channels(light), with_skirts(part, ids, corner, cube, reach.up_at(place[:3]), step)
        )
        assert np.array_equal(TileSampler(ground, [place], {}).sample()[place].light, light)
    assert expected[..., 1].any() == bool(lamps)


@pytest.mark.parametrize("block", ["stone", "water", "slab", "torch", "glass"])
def test_a_tile_has_no_light_of_its_own_exactly_when_all_of_it_is_in_daylight(block):
    for height in (1, 17, 30, 59):
        ids = np.zeros((N, N, 60), np.uint16)
        ids[:, :, 0], ids[3, 4, height] = BLOCKS["grass"], BLOCKS[block]
        generator = Array(np.concatenate([ids[:, :, :1]] * 8 + [ids], axis=2), (0, 0, -8))
        ground, place = Ground(generator, None, TABLES, Reach(N, 200, False)), FarTile(0, 0, 0, 2)
        light = TileSampler(ground, [place], {}).sample()[place].light
        is_daylit = block == "glass" or (block, height) in {
            ("stone", 1),
            ("slab", 1),
            ("torch", 30),
            ("torch", 59),
        }
        assert (light is None) == is_daylit, height


def averaged(voxels, step):
    """The lamp light of one cell from that of its voxels, and whether it is outdoors."""
    voxels = voxels.reshape(-1, 4).astype(int)
    outdoors = voxels[:, 0].any()
    counted = voxels[voxels[:, 0] > 0 if outdoors else voxels.any(axis=1), 1:]
    if outdoors:
        level = counted.mean(axis=0) + np.minimum(2 * counted.mean(axis=0), step // 2) + 1e-9
    else:
        mean = counted.sum(axis=0) // max(len(counted), step**3 // 2)
        level = mean + np.minimum(mean, step // 2)
    return np.minimum(level.astype(int), counted.max(axis=0, initial=0)), outdoors


@pytest.mark.parametrize("step", [2, 4, 8])
def test_placed_lamps_light_cells_as_the_average_of_their_voxels(step):
    rng, voxels = np.random.default_rng(step), np.zeros((64, 64, 64), np.uint16)
    voxels[16:48, 16:48, 16:32] = scatter(rng, (32, 32, 16), 12, 0)
    voxels[18:46, 18:46, 24:30] = BLOCKS["stone"]
    voxels[20:44, 20:44, 25:29] = 0
    lamps = [(30, 30, 26), (17, 33, 31), (40, 17, 21), (47, 47, 30)]
    for lamp, block in zip(lamps, ["lamp", "torch", "lamp_blue", "lamp_red"], strict=True):
        voxels[lamp] = BLOCKS[block]
    chunks = {
        coord: PaletteChunk.from_dense(voxels[tuple(slice(N * at, N * at + N) for at in coord)])
        for coord in itertools.product((1, 2), (1, 2), (1,))
    }
    ground = Ground(Array(voxels[:1, :1, :1], (0, 0, 0)), None, TABLES, Reach(N, 64, False))
    place, count = FarTile(0, 0, 0, step), min(N, 64 // step - 1)
    cube, light, _ = TileSampler(ground, [place], {at: lambda at=at: chunks[at] for at in chunks}).sample()[
        place
    ]
    exact = flood_light(voxels, (0, 0, 0), TABLES, 64) * (TABLES.flags[voxels] & IS_OPAQUE == 0)[..., None]
    found, lit = channels(light)[1:, 1:, 1:], 0
    for cell in itertools.product(range(count), repeat=3):
        level, outdoors = averaged(exact[tuple(slice(step * at, step * at + step) for at in cell)], step)
        if found[cell][0] > 3 and not outdoors:
            above = (*cell[:2], cell[2] + 1)
            level, outdoors = averaged(exact[tuple(slice(step * at, step * at + step) for at in above)], step)
            level = level * (outdoors and found[cell][0] == 15)
        level = level * (not TABLES.flags[cube[1:, 1:, 1:][cell]] & IS_OPAQUE)
        assert found[cell][1:].tolist() == level.tolist(), cell
        lit += level.any()
    assert lit > 8

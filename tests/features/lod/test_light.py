"""The light on far tiles' meshes, as edits, saves and generators leave it."""

import random

import esper
import numpy as np
import pytest

import voxelecs
from voxelecs import ChunkMesh, FarTile, Flat, Generator, Landform, Planet
from voxelecs.meshing.vertex import FACE_MASK, LIGHT_UNIT, POSITION_UNIT
from voxelecs.testing import ManualPool

SLAB = (-4096, -64, -32), (4096, 64, 64)  # so that there are few tiles
AT_STEP = {2: 48, 4: 112, 8: 208}  # an x in tiles of each step, for a viewer at the origin


def meshes():
    return {tile: m.current for _, (tile, m) in esper.get_components(FarTile, ChunkMesh) if m.current}


def vertices(face=None):
    """The voxel position, the light levels and the step of every vertex of the tiles."""
    parts = []
    for tile, mesh in meshes().items():
        chosen = mesh.vertices if face is None else mesh.vertices[mesh.vertices["flags"] & FACE_MASK == face]
        positions = tile.box(16)[0] + chosen["position"] / POSITION_UNIT * tile.step
        parts.append((positions, chosen["light"] / LIGHT_UNIT, np.full(len(chosen), tile.step)))
    return [np.concatenate(part) for part in zip(*parts, strict=True)]


def light_at(point, face=4):
    """The levels, and the steps, of the vertices at a point."""
    positions, levels, steps = vertices(face)
    here = (positions == point).all(axis=1)
    assert here.any(), f"no vertex lies at {point}"
    return levels[here], set(steps[here].tolist())


def brightest_lamp():
    return vertices()[1][:, 1:].max()


def everything():
    return {tile: mesh.vertices.tobytes() for tile, mesh in meshes().items()}


@pytest.fixture
def far_world(make_world):
    def make(generator=None, **options):
        world = make_world(generator or Flat(0), **{"far_distance": 250, "bounds": SLAB, **options})
        world.blocks.ensure("torch")
        world.add_viewer((0, 0, 8))
        return world

    return make


@pytest.mark.parametrize("kept", ["waiting", "loaded", "saved"])
def test_one_torch_lights_the_ground_at_each_near_step_until_it_is_removed(far_world, tmp_path, kept):
    world = far_world(path=tmp_path / "world.db")
    world.settle()
    for x in AT_STEP.values():
        if kept == "loaded":
            assert world[x, 0, 0] == 0
        world[x, 0, 0] = "torch"
    if kept == "saved":
        world.close()
        world = far_world(path=tmp_path / "world.db")
    world.settle()
    for step, x in AT_STEP.items():
        levels, steps = light_at((x, 0, 0))
        assert steps == {step}
        assert (levels == levels[0]).all()  # several tiles meet here
        sky, red, green, blue = levels[0]
        assert sky == 15
        assert 14 - step - 1 <= red > green > blue > 0
        assert light_at((x + 8, 0, 0))[0][0, 1] == pytest.approx(
            world.light_at(x + 8, 0, 0)[1], abs=1 + step / 4
        )
        world[x, 0, 0] = "air"
    world.settle()
    assert brightest_lamp() == 0


def test_a_lamp_in_the_last_chunk_lights_the_tile_beside_it(far_world):
    world = far_world()
    world.settle()
    world[29, 4, 0] = "lamp_blue"
    world.settle()
    levels, steps = light_at((32, 4, 0))
    assert steps == {2}
    assert levels[0].tolist() == pytest.approx(world.light_at(32, 4, 0), abs=1)


def test_sealed_lamps_do_not_shine_out_until_a_hole_is_made(far_world):
    rng, world = random.Random(1), far_world(Flat(3))
    for x in (40, 52, 70, 90, 110, 140, 170, 200, 230):
        for y in range(-56, 48, 14):
            width, z = rng.choice([1, 1, 2, 3, 5]), rng.choice([-9, -4, 3, 3, 4, 9])
            i, j, k = x + rng.randrange(4), y + rng.randrange(4), min(z, 2 - width) if z < 0 else z
            if z > 0:  # a room; else a cave, whose roof may be one voxel thick
                world[i - 1 : i + width + 1, j - 1 : j + width + 1, k - 1 : k + width + 1] = "brick"
            world[i : i + width, j : j + width, k : k + width] = "air"
            world[i + width - 1, j + width - 1, k + width - 1] = rng.choice(["lamp", "torch"])
    world.settle()
    for face in range(6):
        positions, levels, steps = vertices(face)
        outdoors = (levels[:, 0] > 0) & (positions[:, face >> 1] % (16 * steps) != 0)  # and not between tiles
        assert not levels[outdoors, 1:].any()
    world[36:43, 50:57, 3:8], world[37:42, 51:56, 3:7], world[39, 53, 3] = "brick", "air", "lamp"
    world[42, 53, 3:5] = "air"
    world.settle()
    assert light_at((44, 54, 4))[0][0, 1] >= 6


def lamp_posts(world_blocks):
    def generate(out, region):
        corner = np.array([region.x, region.y, region.z])
        out[:, :, region.z + region.step * np.arange(out.shape[2]) < 0] = world_blocks["stone"]
        for x in AT_STEP.values():
            cell = (np.array([x, 0, 0]) - corner) // region.step
            if (cell >= 0).all() and (cell < out.shape).all():
                out[tuple(cell)] = world_blocks["lamp_green"]

    return Generator(generate, sky_top=32)


@pytest.mark.parametrize("change", ["air", "box", pytest.param("lamp_red", marks=pytest.mark.slow)])
def test_a_generated_lamp_shines_until_it_is_removed_replaced_or_boxed_in(far_world, change):
    blocks = voxelecs.Blocks.default()
    world = far_world(lamp_posts(blocks), blocks=blocks)
    world[AT_STEP[2] + 1, 9, -9] = "brick"  # an edit nearby changes nothing
    world.settle()
    for step, x in AT_STEP.items():
        assert light_at((x - step, 0, 0))[0][0, 2] == pytest.approx(15 - step, abs=step / 2)
        if change == "box":
            world[x - 1 : x + 2, -1:2, 0:2], world[x, 0, 0] = "brick", "lamp_green"
        else:
            world[x, 0, 0] = change
    world.settle()
    levels = vertices()[1]
    assert not levels[:, 2].any()
    assert levels[:, 1].any() == (change == "lamp_red")


def test_shade_under_a_roof_falls_a_level_a_voxel_at_each_step_and_goes_with_the_roof(far_world):
    world = far_world(bounds=((-4096, -64, -32), (4096, 64, 256)))
    world.settle()
    world[32:250, 0:64, 200] = "planks"  # six tiles above the ground, at step 2
    world.settle()
    positions, levels, steps = vertices(face=4)
    for step, x in {2: 64, 4: 128, 8: 192}.items():
        for y in (8, 16):
            here = (steps == step) & (np.abs(positions - (x + 8, y, 0)) <= (72 * (step == 8) + 8, 0, 0)).all(
                axis=1
            )
            assert levels[here, 0].min() == pytest.approx(max(15 - y, 0), abs=1 + step / 4)
    world[32:250, 0:64, 200] = "air"
    world.settle()
    assert (vertices(face=4)[1][:, 0] == 15).all()


def test_the_walls_at_tiles_sides_are_as_bright_as_the_ground_beside_them(far_world):
    world = far_world(Flat(9))  # the ground is at 10, 12 and 16 at the three steps
    world[60, 0, 9], world[126, 0, 9], world[40:44, 20:24, 20:24] = "lamp", "lamp", "stone"
    world.settle()
    for face in range(4):
        positions, levels, _ = vertices(face)
        in_the_open = (positions[:, 2] >= 0) & (np.abs(positions[:, 1]) < 64) & (positions[:, 2] < 20)
        assert levels[in_the_open, 0].min() >= 13
    assert light_at((64, 0, 12), face=1)[0][:, 1].min() >= 6


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_tiles_end_the_same_whatever_the_order_of_edits_and_jobs(far_world, seed):
    rng, pool = random.Random(seed), ManualPool()
    world = far_world(pool=pool, far_distance=128, budget_ms=None)
    world.blocks.redefine("water", absorb=1)
    world.settle()
    for _ in range(16):
        x, y, z = rng.randrange(16, 128), rng.randrange(-40, 40), rng.choice([-2, 0, 0, 5, 31, 50])
        block = rng.choice(["lamp_red", "torch", "stone", "water", "air"])
        size = 1 if block in ("lamp_red", "torch") else rng.randrange(4, 20)
        world[x : x + size, y : y + size, z : z + min(size, 3)] = block
        for _ in range(3):
            voxelecs.tick(0)
            for _ in range(rng.randrange(30)):
                if pool.pending():
                    pool.run_any(rng)
    world.settle()
    edited = everything()
    for world.far_distance in (0, 128):
        world.settle()
    assert everything() == edited


@pytest.mark.slow
def test_on_a_planet_shade_and_lamps_point_to_the_centre(make_world):
    planet = Planet(42, height=Landform(relief=0.01), trees=())
    planet.sky_top = 80
    world = make_world(planet, far_distance=128)
    world.add_viewer((0, 0, 70))
    world.settle()
    before = everything()
    world[-60:-56, -16:16, -16:16], world[0, 0, -45] = "planks", "lamp_blue"
    world.settle()
    edited, (positions, levels, _) = everything(), vertices(face=1)
    assert levels[(np.abs(positions - (-42, 0, 0)) <= (8, 1, 1)).all(axis=1), 0].max() <= 2
    positions, levels, _ = vertices(face=5)
    assert levels[(np.abs(positions - (0, 0, -42)) <= (1, 1, 8)).all(axis=1), 3].max() >= 8
    assert levels[(positions[:, 0] > 0) & (positions[:, 2] < -36), 0].min() >= 13
    for world.far_distance in (0, 128):
        world.settle()
    assert everything() == edited != before


def test_a_canopy_that_casts_shade_is_closed_and_bright_at_a_tiles_side(far_world):
    world = far_world()
    world.blocks.redefine("leaves", absorb=1)
    world[40:100, 8:24, 0:8] = "leaves"
    world.settle()
    positions, levels, _ = vertices(face=1)
    wall = (positions[:, 0] == 64) & (positions[:, 2] > 0)
    assert wall.any()
    assert levels[wall, 0].min() == 15


def test_a_world_without_light_has_tiles_in_full_daylight(far_world):
    world = far_world(light=False)
    world[40:60, 0:20, 8], world[48, -8, 0] = "planks", "lamp"
    world.settle()
    assert (vertices()[1] == (15, 0, 0, 0)).all()


def test_an_edit_builds_no_buried_tile_again(far_world):
    world = far_world(bounds=None, pool=ManualPool(), far_distance=128)
    world.settle()
    versions = {tile: v.data for _, (tile, v) in esper.get_components(FarTile, voxelecs.ChunkVersion)}
    world[8, 8, 0] = "brick"
    world.settle()
    again = [t for _, (t, v) in esper.get_components(FarTile, voxelecs.ChunkVersion) if v.data != versions[t]]
    assert all(tile.box(16)[1][2] >= -32 for tile in again)
    assert any(tile.box(16)[1][2] < -32 and tile[:2] == (0, 0) for tile in versions)

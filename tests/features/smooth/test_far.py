"""Smooth ground in far tiles: where it lies, what it is made of, and how edits show in it."""

import esper
import numpy as np
import pytest

from voxelecs import Blocks, ChunkMesh, Empty, FarTile, Flat, Generator, Terrain, ThreadPoolManager
from voxelecs.meshing.smooth.mesh import own_blocks

slow = pytest.mark.slow
BOUNDS = (0, 0, -64), (128, 128, 64)
# How far from the bounds a viewer sees them at each step.
DISTANCES = {2: 0, 4: 90, 8: 200, 16: 420, 32: 900}


def smooth_blocks():
    blocks = Blocks.default()
    for name in ("smooth_grass", "smooth_stone", "smooth_sand"):
        blocks.ensure(name)
    return blocks


@pytest.fixture
def far_world(make_world):
    def make(generator, **options):
        options = {"bounds": BOUNDS, "blocks": smooth_blocks(), "light": False, **options}
        return make_world(generator, far_distance=2000, pool=ThreadPoolManager(0), budget_ms=None, **options)

    return make


class View:
    """The triangles of the tiles, once those over the bounds have a step."""

    def __init__(self, world, step):
        self.viewer = world.add_viewer((-DISTANCES[step] - 34, 64, 0))
        if step == 2:
            self.viewer.position = 64, 64, 98
        world.settle()
        self.world, self.step = world, step
        self.read()

    def read(self):
        self.world.settle()
        self.meshes = {
            tile: mesh.current for _, (tile, mesh) in esper.get_components(FarTile, ChunkMesh) if mesh.current
        }
        corners, self.blocks, self.steps = [np.empty((0, 3, 3))], [], []
        for tile, mesh in self.meshes.items():
            arrays = mesh.arrays()
            corners.append((arrays.positions * tile.step + tile.box(16)[0])[arrays.indices])
            ids = [*mesh.vertices["block"], *(own_blocks(mesh.smooth.vertices) if mesh.smooth else ())]
            self.blocks += np.array(ids)[arrays.indices[:, 0]].tolist()
            self.steps += [tile.step] * len(arrays.indices)
        self.corners = np.concatenate(corners)
        return self

    def top(self, x, y):
        """The height and the block that a ray meets, coming straight down; or None."""
        u, v = (self.corners[..., axis] - at - 1e-3 * (axis + 1) for axis, at in enumerate((x, y)))
        weights = np.roll(u, -1, 1) * np.roll(v, 1, 1) - np.roll(u, 1, 1) * np.roll(v, -1, 1)
        hits = np.flatnonzero((weights >= 0).all(axis=1) & weights.any(axis=1))
        if not len(hits):
            return None
        heights = (weights * self.corners[..., 2])[hits].sum(axis=1) / weights[hits].sum(axis=1)
        highest = hits[heights.argmax()]
        assert self.steps[highest] <= 2 * self.step
        assert self.step == 2 or self.steps[highest] == self.step
        return heights.max(), self.world.blocks.definition(self.blocks[highest]).name

    def height(self, x, y):
        return self.top(x, y)[0]


def ramp(x, y):
    return 0.31 * x - 0.17 * y - 6.3


def voxels_of(out, region):
    x, y, z = (
        start + 0.5 + region.step * at for start, at in zip(region[:3], np.indices(out.shape), strict=True)
    )
    return x, y, z


def ramp_with_density(out, region, density):
    x, y, z = voxels_of(out, region)
    density[:] = (ramp(x, y) - z) / 2


def ramp_of_ids(out, region):
    x, y, z = voxels_of(out, region)
    out[z < ramp(x, y)] = region.params[0]


def ramp_generator(has_density=True):
    if has_density:
        return Generator(ramp_with_density, smooth="smooth_grass")
    return Generator(ramp_of_ids, params=[smooth_blocks()["smooth_grass"]])


@pytest.mark.parametrize("step", [pytest.param(4, marks=slow), 8, 16])
@pytest.mark.parametrize("has_density", [True, False])
def test_a_ramp_lies_where_the_generator_puts_it_with_no_terraces(far_world, has_density, step):
    view = View(far_world(ramp_generator(has_density)), step)
    errors = [view.height(x, y) - ramp(x, y) for x in range(20, 60, 3) for y in (41, 77)]
    assert np.abs(errors).max() < (0.6 if has_density else 0.3 + 0.12 * step)
    assert abs(np.mean(errors)) < 0.6
    assert view.top(40, 40)[1] == "smooth_grass"


@pytest.mark.parametrize("height", [0, 5, -3])
def test_flat_smooth_ground_keeps_its_height(far_world, height):
    assert View(far_world(Flat(height, "smooth_sand")), 8).top(50, 50) == (
        pytest.approx(height, abs=0.05),
        "smooth_sand",
    )


def test_the_ground_ends_at_the_bounds_and_not_at_a_cell(far_world):
    view = View(far_world(Flat(20, "smooth_stone"), bounds=((0, 0, -64), (112, 112, 64))), 32)
    assert view.corners[..., :2].min() == pytest.approx(0, abs=1)
    assert view.corners[..., :2].max() == pytest.approx(112, abs=1)


def test_hills_pits_paint_and_buildings_show_and_nothing_else_moves(far_world):
    world = far_world(ramp_generator())
    view = View(world, 8)
    untouched = [(x, y) for x in range(10, 120, 9) for y in (6, 122)]
    before = [view.height(*at) for at in untouched]
    world.sculpt.add((32, 44, ramp(32, 44)), 18, "smooth_stone")
    world.sculpt.dig((32, 88, ramp(32, 88)), 16)
    world.sculpt.paint((90, 40, ramp(90, 40)), 18, "smooth_sand")
    world[80:96, 80:96, 0:32] = "brick"
    view.read()
    assert view.top(32, 44) == (pytest.approx(ramp(32, 44) + 18, abs=3), "smooth_stone")
    assert view.top(32, 88) == (pytest.approx(ramp(32, 88) - 16, abs=3), "smooth_grass")
    assert view.top(90, 40) == (pytest.approx(ramp(90, 40), abs=0.6), "smooth_sand")
    assert view.top(88, 88) == (32, "brick")
    assert [view.height(*at) for at in untouched] == before


def test_an_edit_of_density_alone_moves_the_ground_by_as_much(far_world):
    def level(out, region, density):
        density[:] = (3.6 - voxels_of(out, region)[2]) / 2

    world = far_world(Generator(level, smooth=True))
    view = View(world, 8)
    ids, before = world[16:64, 16:64, 0:8], view.height(40, 40)
    world.density[16:64, 16:64, 0:8] = np.broadcast_to(
        np.clip((4.4 - 0.5 - np.arange(8)) / 2, -1, 1), (48, 48, 8)
    )
    assert (world[16:64, 16:64, 0:8] == ids).all()
    assert view.read().height(40, 40) - before == pytest.approx(0.8, abs=0.25)


def test_digging_one_voxel_leaves_no_seam_around_its_chunk(far_world):
    world = far_world(ramp_generator())
    view = View(world, 8)
    places = [(x, y) for x in range(24, 58, 4) for y in range(24, 58, 4)]
    before = [view.height(*at) for at in places]
    world[40, 40, int(np.floor(ramp(40, 40))) - 1] = "air"
    view.read()
    assert [view.height(*at) for at in places] == pytest.approx(before, abs=0.15)


@pytest.mark.parametrize("generator", [Empty(), Flat(0)], ids=["empty", "blocky"])
def test_a_hill_shows_in_a_world_that_had_no_smooth_block(far_world, generator):
    world = far_world(generator, blocks=Blocks.default())
    view = View(world, 8)
    world.blocks.ensure("smooth_sand")
    world.sculpt.add((62, 66, 0), 22, "smooth_sand")
    view.read()
    for distance in (0, 12):
        assert view.top(62 + distance, 66) == (
            pytest.approx((22**2 - distance**2) ** 0.5, abs=2.5),
            "smooth_sand",
        )
    assert view.top(100, 100) == (None if isinstance(generator, Empty) else (0, "stone"))


def test_a_thin_smooth_floor_shows_in_mid_air(far_world):
    world = far_world(Empty())
    world[16:80, 16:80, 3:5] = "smooth_stone"
    assert View(world, 8).top(50, 50) == (pytest.approx(5, abs=0.3), "smooth_stone")


def test_saved_edits_show_in_cells_that_are_larger_than_chunks(far_world, tmp_path):
    options = {"path": tmp_path / "world", "bounds": ((0, 0, -128), (256, 128, 128))}
    with far_world(Flat(0, "smooth_grass"), **options) as world:
        world[32:96, 32:96, 0:24] = "smooth_sand"
        world[160:224, 32:96, -10:0] = "air"
    with far_world(Flat(0, "smooth_grass"), **options) as world:
        view = View(world, 32)
        assert view.top(64, 64) == (pytest.approx(24, abs=0.6), "smooth_sand")
        assert view.top(192, 64) == (pytest.approx(-10, abs=0.6), "smooth_grass")


def test_blocky_tiles_are_the_same_once_a_smooth_block_is_registered(far_world):
    def vertices(blocks):
        with far_world(Terrain(), seed=3, blocks=blocks, light=True) as world:
            world[40:60, 40:60, 0:50] = "brick"
            meshes = View(world, 8).meshes
            assert meshes
            assert not any(mesh.smooth for mesh in meshes.values())
            return {tile: mesh.vertices.tobytes() for tile, mesh in meshes.items()}

    assert vertices(smooth_blocks()) == vertices(Blocks.default())


@pytest.mark.parametrize("step", [pytest.param(4, marks=slow), 16])
def test_terrain_has_the_height_and_the_surface_of_its_chunks(far_world, step):
    generator = Terrain(smooth=True, trees=())
    world = far_world(generator, seed=7)
    view, errors, same = View(world, step), [], []
    for x in range(20, 60, 5):
        for y in range(30, 100, 10):
            (height, block), top = view.top(x + 0.5, y + 0.5), generator.height_at(x, y, 7)
            errors.append(height - top)
            same.append(block == "smooth_grass")
    assert abs(np.mean(errors)) < 1
    assert np.abs(errors).mean() < 0.5 + step / 10
    assert np.mean(same) > 0.8


def test_a_far_forest_is_smooth_and_leaves_no_dark_patch_on_a_building(far_world):
    def forest(out, region, density):
        z = voxels_of(out, region)[2]
        density[:] = (18.5 - z) / 2
        out[z < 18.5], out[z < 8] = region.params

    blocks = smooth_blocks()
    generator = Generator(forest, smooth=True, params=[blocks["leaves"], blocks["smooth_grass"]])
    world = far_world(generator, blocks=blocks, light=True)
    world[48:80, 48:80, 0:40] = "brick"
    world[100, 100, 19] = "lamp"  # so that the tiles are flooded
    view = View(world, 8)
    assert view.top(24, 24) == (pytest.approx(18.5, abs=0.6), "leaves")
    walls = np.concatenate([mesh.vertices for mesh in view.meshes.values()])
    assert set(walls["block"]) == {blocks["brick"]}
    assert (walls["light"][:, 0] == 255).all()


def test_smooth_soil_with_no_density_hides_the_cubes_under_it(far_world):
    def soil_on_rock(out, region):
        x, y, z = voxels_of(out, region)
        out[z < ramp(x, y)], out[z < ramp(x, y) - region.step] = region.params

    blocks = smooth_blocks()
    view = View(far_world(Generator(soil_on_rock, params=[blocks["smooth_grass"], blocks["stone"]])), 8)
    assert {view.top(x, y)[1] for x in range(20, 60, 3) for y in (41, 77)} == {"smooth_grass"}

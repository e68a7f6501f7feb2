"""The skirts of smooth far tiles: closed, outward, and with the looks of the ground above them."""

import itertools

import numpy as np
import pytest

import voxelecs
from tests.support.graphics import pixels
from tests.support.oracle_nets import open_edges
from voxelecs import Blocks, FarTile, Generator, Terrain, ThreadPoolManager
from voxelecs.blocks.tables import IS_OPAQUE, SMOOTH
from voxelecs.features.lod.reach import Reach
from voxelecs.features.lod.sampling import Sample
from voxelecs.features.lod.smooth import meshing
from voxelecs.features.lod.smooth.skirt_faces import FACE_FIELDS, list_faces
from voxelecs.meshing.smooth.mesh import own_blocks

BLOCKS = Blocks.default()
GRASS, STONE, BRICK, GLASS = map(BLOCKS.ensure, ("smooth_grass", "smooth_stone", "brick", "glass"))
SIDE = 10
STEPS = [tuple(sign * (axis == other) for other in range(3)) for axis in range(3) for sign in (1, -1)]


def lumpy(seed, kinds, greatest):
    rng = np.random.default_rng(seed)
    cells = rng.choice(kinds, (4, 4, 4)).repeat(3, 0).repeat(3, 1).repeat(3, 2)[:SIDE, 1:-1, 2:]
    cells = np.where(rng.random(cells.shape) < 0.05, rng.choice(kinds, cells.shape), cells)
    return cells.astype(np.uint16), rng.integers(1, greatest + 1, cells.shape, np.uint8)


def mesh_of(cells, magnitudes, step, light=None):
    samples = {FarTile(0, 0, 0, step): Sample(cells, light, magnitudes)}
    generator = voxelecs.Empty().bound_to(BLOCKS, 0)
    return meshing.mesh_smooth_tiles(samples, BLOCKS.tables, generator, Reach(16, None, False), True)[0]


def slow_faces(cells, whole):
    smooth, opaque = BLOCKS.tables.surface[cells] == SMOOTH, BLOCKS.tables.flags[cells] & IS_OPAQUE != 0
    everywhere = set(np.ndindex(cells.shape))
    own = {at for at in everywhere if min(at) > 0 and max(at) < SIDE - 1}
    skirt = {
        at for at in everywhere - own if smooth[at] and (whole or opaque[tuple(np.clip(at, 1, SIDE - 2))])
    }
    for at, (direction, step) in itertools.product(everywhere, enumerate(STEPS)):
        other = tuple(a + b for a, b in zip(at, step, strict=True))
        if at in skirt and other not in skirt and not (other in own and opaque[other]):
            yield at, direction
        if at in own and smooth[at] and other not in own and other not in skirt and opaque[other]:
            yield at, direction


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_the_faces_are_those_of_a_slow_twin(seed, whole):
    cells, magnitudes = lumpy(seed, [0, GRASS, GRASS, GRASS, STONE, STONE, BRICK, GLASS], 127)
    faces, layer = np.empty((36 * SIDE**2, FACE_FIELDS), np.int32), np.empty(SIDE**2, np.uint8)
    count = list_faces(cells, magnitudes, BLOCKS.tables.flags, BLOCKS.tables.surface, whole, layer, faces)
    found = []
    for cell, direction, width, height in faces[:count].tolist():
        for u, v in np.ndindex(max(width, 1), max(height, 1)):
            at = np.unravel_index(cell, cells.shape) + np.roll((0, u, v), direction >> 1)
            found.append((tuple(at.tolist()), direction))
    assert sorted(found) == sorted(slow_faces(cells, whole))
    assert count < len(found)


@pytest.mark.parametrize("step", [2, 16])
@pytest.mark.parametrize("seed", range(4))
def test_a_tile_and_its_skirt_are_one_closed_solid_within_its_bounds(seed, step):
    mesh = mesh_of(*lumpy(seed, [0, GRASS, STONE], 31), step)  # too near the surface for faces to merge
    arrays = mesh.arrays()
    corners = arrays.positions[arrays.indices].astype(float)
    assert not open_edges([list(map(tuple, triangle)) for triangle in corners.tolist()])
    assert np.linalg.det(corners).sum() > 0  # it faces outwards
    assert mesh.bounds == (tuple(arrays.positions.min(axis=0)), tuple(arrays.positions.max(axis=0)))
    assert min(mesh.bounds[0]) < -0.25
    assert max(mesh.bounds[1]) > SIDE - 2 + 0.25


def test_the_top_of_a_skirt_has_the_normal_light_and_material_of_the_ground():
    depth = np.broadcast_to(5.2 - 0.5 - np.arange(SIDE), (SIDE,) * 3)
    cells = np.select([depth > 1, depth > 0], [STONE, GRASS]).astype(np.uint16)
    magnitudes = np.minimum(abs(depth) * 63.5, 127).astype(np.uint8)
    smooth = mesh_of(cells, magnitudes, 8, np.where(depth < 0, 0x07C, 0).astype(np.uint16)).smooth
    heights = smooth.vertices["position"][:, 2] / 256
    top = smooth.vertices[heights > 3.5]
    assert heights.max() == pytest.approx(5.2, abs=0.02)
    assert (heights[heights > 3.5] < 5).any()
    assert (top["normal"] == (128, 128, 255)).all()
    assert (own_blocks(top) == GRASS).all()
    assert (smooth.vertices["light"] == (12 * 17, 7 * 17, 0, 0)).all()
    assert smooth.triangle_count < 2 * (SIDE**2 + 4 * 4 * SIDE)  # the buried faces are merged


def crag_height(x, y):
    return 26 * np.sin(x / 13) * np.cos(y / 17) + 5 * np.sin(x / 4.1 + y / 5.3)


def crags(out, region, density):
    x, y, z = (
        start + region.step * at
        for start, at in zip(region[:3], np.ogrid[tuple(map(slice, out.shape))], strict=True)
    )
    density[:] = (crag_height(x, y) - z) / 4


def holes_in_a_flight(make_world, base, generator, seed, path, far_distance):
    """For each frame, the pixels that change with the background. All the view is well within the tiles."""
    options = {"view_distance": 32, "far_distance": far_distance, "light": False, "budget_ms": None}
    world = make_world(generator, seed=seed, pool=ThreadPoolManager(0), **options)
    world.attach(base, sky=False, fog=False)
    base.camLens.set_fov(70)
    base.camera.set_pos(*path[0])
    world.settle()
    for frame, position in enumerate(path):
        base.camera.set_pos_hpr(position, (67 * frame, -50, 0))
        voxelecs.tick(0)
        pictures = []
        for color in ((1, 0, 1), (0, 1, 0)):
            base.set_background_color(*color)
            pictures.append(pixels(base).astype(int))
        yield int((np.abs(pictures[0] - pictures[1]).max(axis=2) > 40).sum())


@pytest.mark.parametrize("has_skirts", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_no_sky_shows_through_steep_ground_during_a_flight(make_world, gl_base, monkeypatch, has_skirts):
    if not has_skirts:
        monkeypatch.setattr(meshing, "list_faces", lambda *arguments: 0)
    path = [(6 * frame, 9 * frame, 34) for frame in range(6)]
    holes = list(holes_in_a_flight(make_world, gl_base, Generator(crags, smooth=True), 0, path, 220))
    assert not any(holes) if has_skirts else all(holes)


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "x", "y"), [(7, 10, 150), (7, 400, -20)], ids=["cliffs", "coast"])
def test_no_sky_shows_through_terrain_during_a_flight(make_world, gl_base, seed, x, y):
    generator = Terrain(smooth=True)
    path = [(x + 3 * frame, y + 6 * frame) for frame in range(16)]
    path = [(*at, max(generator.height_at(*at, seed), 0) + 28) for at in path]
    assert not any(holes_in_a_flight(make_world, gl_base, generator, seed, path, 500))

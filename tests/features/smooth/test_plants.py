"""Plants on smooth ground."""

import esper
import numpy as np
import pytest

from tests.support import junctions as j
from tests.support.graphics import base  # noqa: F401
from tests.support.sculpted import lay_ground
from tests.support.studio import run_on
from voxelecs import ChunkMesh, Empty, RandomTexture, RenderPass, VoxelOverlay
from voxelecs.meshing.detail import simplify

BLOCKS = j.junction_blocks()


def planted(seed, tall=1):
    """Hills about the border between two layers of chunks, with reeds on a third of their middle."""
    ids, magnitudes = j.hills(BLOCKS, seed, steepness=0.8)
    chosen = (np.random.default_rng(seed).random((32, 32, 1)) < 0.3) & (abs(j.X) < 14) & (abs(j.Y) < 14)
    lowest = chosen & (ids == 0) & (np.roll(ids, 1, axis=2) != 0)
    for storey in range(tall):
        ids[np.roll(lowest, storey, axis=2)] = BLOCKS["reed"]
    return ids, magnitudes, np.argwhere(lowest) - 16


def spans_at(quads, x, y):
    """The distinct (bottom, top) of the quads in a column, from the lowest."""
    own = quads[(np.floor(quads[:, 0, :2]) == (x, y)).all(axis=1), :, 2]
    return sorted(set(zip(own.min(axis=1), own.max(axis=1), strict=True)))


def test_a_plant_keeps_its_size_and_stands_on_the_lowest_corner_of_the_ground_under_it():
    ids, magnitudes, plants = planted(1)
    meshes = j.meshed(BLOCKS, ids, magnitudes)
    ground, (_, quads) = j.ground_triangles(meshes), j.quads_of(meshes, RenderPass.MODEL)
    vertices, left_their_chunk = np.unique(ground.reshape(-1, 3), axis=0), 0
    assert len(quads) == 4 * len(plants)
    for x, y, z in plants:
        ((bottom, top),) = spans_at(quads, x, y)
        around = vertices[(abs(vertices - (x + 0.5, y + 0.5, z)) <= (0.99, 0.99, 0.5)).all(axis=1)]
        assert top - bottom == 1
        assert bottom in around[:, 2]
        assert 0 <= j.heights_over(ground, x + 0.5, y + 0.5)[-1] - bottom < 0.5
        left_their_chunk += z == 0 and bottom < 0
    assert left_their_chunk


def test_stacked_plants_reach_from_the_ground_to_their_top_with_no_gap_or_overlap():
    ids, magnitudes, plants = planted(2, tall=3)
    meshes = j.meshed(BLOCKS, ids, magnitudes)
    ground, (_, quads) = j.ground_triangles(meshes), j.quads_of(meshes, RenderPass.MODEL)
    for x, y, z in plants:
        bottoms, tops = zip(*spans_at(quads, x, y), strict=True)
        assert bottoms[1:] == tops[:-1]
        assert tops[-1] == z + 3
        assert bottoms[0] <= j.heights_over(ground, x + 0.5, y + 0.5)[-1]


@pytest.mark.parametrize("tall", [1, 2])
def test_plants_are_the_same_wherever_the_chunks_borders_lie(tall):
    ids, magnitudes, _ = planted(3, tall)
    found = []
    for size, corner in ((16, j.CORNER), (16, (-16, -16, -15)), (64, (8, 8, 8))):
        vertices, positions = j.quads_of(j.meshed(BLOCKS, ids, magnitudes, size, corner), RenderPass.MODEL)
        rest = vertices.view(np.uint8).reshape(-1, 4, 16)[..., 6:]
        found.append(sorted(np.concatenate([positions, rest], axis=2).tolist()))
    assert found[0] == found[1] == found[2]


def test_a_simplified_mesh_keeps_plants_on_the_ground():
    ids, magnitudes, plants = planted(4)
    ((mesh, corner),) = j.meshed(BLOCKS, ids, magnitudes, 64, (8, 8, 8))
    (simple,) = simplify([mesh], BLOCKS.tables)
    full, kept = (j.quads_of([(m, corner)], p)[1].tolist() for m, p in ((mesh, 4), (simple.mesh, 1)))
    assert len(kept) == len(plants)
    assert all(quad in full for quad in kept)
    assert simple.mesh.smooth is mesh.smooth
    assert np.array_equal(simple.original.unpack(), mesh.vertices)


def test_a_plant_that_the_chunk_below_draws_follows_edits(make_world):
    world = lay_ground(make_world(Empty()), height=-0.25)
    world.add_viewer((0, 0, 0))
    for name, count in (("tall_grass", 4), ("flower_red", 4), ("air", 0)):
        world[3, 3, 0] = name
        world.settle()
        meshes = [each.current for _, each in esper.get_component(ChunkMesh) if each.current]
        vertices = np.concatenate([mesh.pass_vertices(RenderPass.MODEL) for mesh in meshes])
        assert vertices["block"].tolist() == [world.blocks[name]] * 4 * count


@pytest.mark.parametrize("height", [-0.25, 0.375])
def test_an_overlay_lies_on_the_ground_and_moves_with_a_plant(make_world, height):
    world = lay_ground(make_world(Empty()), height=0.1)
    world.add_viewer((0, 0, 0))
    world[3, 3, 0] = "tall_grass"
    on_ground, on_plant = VoxelOverlay(world, (5, 5, -1), progress=0.5), VoxelOverlay(world, (3, 3, 0))
    world.settle()
    lay_ground(world, height)[3, 3, 0] = "tall_grass"
    world.settle()
    (lo, hi), (foot, _) = (each.node.get_tight_bounds(each.node) for each in (on_ground, on_plant))
    assert 0 < lo.z - (1 + height) <= hi.z - (1 + height) < 0.02
    assert foot.z == pytest.approx(height, abs=0.02)


def _varied_plants(stage):
    ids, magnitudes = j.ground(stage.blocks, 0.4 - j.Z)
    ids[12:20, 16, 16] = stage.blocks["herb"]
    for mesh, corner in j.meshed(stage.blocks, ids, magnitudes):
        stage.show(mesh, tuple(corner.tolist()))
    return stage.look((0, -6, 0.9), (0, 0, 0.9))


def test_a_moved_plant_shows_one_variant_from_foot_to_top(base):  # noqa: F811
    blocks = j.junction_blocks()
    pictures = [np.full((4, 4, 4), color, np.uint8) for color in ((0, 255, 0, 255), (0, 0, 255, 255))]
    blocks.add("herb", shape="cross", texture=RandomTexture(pictures))
    red, green, blue = np.moveaxis(run_on(base, _varied_plants, blocks), 2, 0)
    is_green, is_blue = ((color > red + 60).any(axis=0) for color in (green, blue))
    assert is_green.any()
    assert is_blue.any()
    assert not (is_green & is_blue).any()

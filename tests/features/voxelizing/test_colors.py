"""The colours of a voxelized mesh."""

import numpy as np
import pytest
import trimesh

from tests.support import meshes_oracle as oracle
from tests.support.meshes import (
    BLUE,
    QUARTERS,
    RED,
    SQUARE,
    ball,
    box,
    filled,
    picture,
    textured_square,
    together,
    turned,
)
from voxelecs.features.voxelizing.coloring import samples_for
from voxelecs.features.voxelizing.fitting import fit
from voxelecs.features.voxelizing.limits import MAX_SAMPLES
from voxelecs.features.voxelizing.palette import reduced
from voxelecs.features.voxelizing.voxelize import voxelize


def rainbow(subdivisions=2):
    vertices, triangles = ball(subdivisions=subdivisions)
    return trimesh.Trimesh(vertices, triangles, vertex_colors=np.uint8(vertices * 127 + 128), process=False)


@pytest.mark.parametrize("seed", range(3))
def test_a_voxel_has_the_mean_of_the_vertex_colours_over_its_surface(seed):
    mesh = turned(ball(subdivisions=0), seed)
    colors = np.random.default_rng(seed).integers(0, 256, (len(mesh[0]), 3), np.uint8)
    model = voxelize(trimesh.Trimesh(*mesh, vertex_colors=colors, process=False), 7, colors=4096)
    means, areas = oracle.mean_colors(oracle.in_voxels(mesh, 7), colors[mesh[1]], model.size)
    assert np.array_equal(filled(model), areas > 0)
    assert np.abs(model.colors[:, :3] - means[tuple(model.cells.T)]).max() < 0.51


def test_flat_colours_are_not_mixed_and_the_larger_area_wins():
    vertices, triangles = turned(ball(subdivisions=1), 0)
    colors = np.where(vertices[triangles].mean(axis=1)[:, :1] > 0.1, RED, BLUE).astype(np.uint8)
    model = voxelize(trimesh.Trimesh(vertices, triangles, face_colors=colors, process=False), 6)
    assert {material.color[:3] for material in model.palette.materials} == {RED, BLUE}
    corners = np.repeat(colors[:, np.newaxis], 3, axis=1)
    means, _ = oracle.mean_colors(oracle.in_voxels((vertices, triangles), 6), corners, model.size)
    assert np.array_equal(model.colors[:, 0] > 0, means[tuple(model.cells.T)][:, 0] > 127.5)


def test_a_texture_is_the_right_way_round_and_keeps_its_colours():
    assert np.array_equal(picture(voxelize(textured_square(QUARTERS), 8)), QUARTERS.repeat(4, 0).repeat(4, 1))


@pytest.mark.parametrize("pattern", ["noise", "checks"])
def test_a_fine_texture_is_averaged(pattern):
    noise = np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)
    checks = np.uint8(np.indices((256, 256, 3))[:2].sum(axis=0) % 2 * 255)
    pixels = noise if pattern == "noise" else checks
    expected = pixels.reshape(8, 32, 8, 32, 3).mean(axis=(1, 3))
    assert np.abs(picture(voxelize(textured_square(pixels), 8)) - expected).max() < 8


@pytest.mark.parametrize(("mode", "count"), [("MASK", 48), ("BLEND", 48), ("OPAQUE", 64)])
def test_clear_texels_leave_holes_and_give_no_colour(mode, count):
    pixels = np.full((32, 32, 4), (0, 200, 0, 255), np.uint8)
    pixels[:16, :17] = (255, 0, 255, 0)
    model = voxelize(textured_square(pixels, alphaMode=mode), 8, solid=True)
    assert len(model) == count
    assert (model.colors == (0, 200, 0, 255)).all() == (mode != "OPAQUE")
    assert not model.glass.any()


@pytest.mark.parametrize("options", [{}, {"solid": True}, {"smooth": True}])
def test_a_mesh_that_is_all_cut_out_gives_an_empty_model(options):
    model = voxelize(textured_square(np.zeros((2, 2, 4), np.uint8), alphaMode="MASK"), 8, **options)
    assert (len(model), model.size) == (0, (8, 8, 1))


def test_cut_outs_enclose_nothing():
    leaves = np.full((2, 2, 4), 255, np.uint8)
    leaves[0, 0] = 0
    vertices, triangles = box()
    visual = textured_square(leaves, alphaMode="MASK").visual
    visual.uv = 4 * (vertices[:, :2] + vertices[:, 2:] * (1, -1))
    bush = trimesh.Trimesh(vertices, triangles, visual=visual, process=False)
    assert np.array_equal(voxelize(bush, 16, solid=True).cells, voxelize(bush, 16).cells)


def test_a_blended_material_is_glass():
    model = voxelize(textured_square(np.full((2, 2, 4), (10, 20, 30, 100), np.uint8), alphaMode="BLEND"), 4)
    assert (model.colors == (10, 20, 30, 100)).all()


def test_the_inside_takes_the_colour_of_a_nearest_voxel_of_the_shell():
    vertices, triangles = turned(box(hi=(1, 1.3, 9)), 7)
    vertices = vertices * (1, 1, 3)
    colors = np.random.default_rng(0).integers(0, 256, (8, 3), np.uint8)
    mesh = trimesh.Trimesh(vertices, triangles, vertex_colors=colors, process=False)
    shell, solid = voxelize(mesh, 80), voxelize(mesh, 80, solid=True)
    assert len(solid) > len(shell)
    steps = np.abs(solid.cells[::61, np.newaxis] - shell.cells).sum(axis=2)
    same = solid.palette.indices[::61, np.newaxis] == shell.palette.indices
    assert solid.palette.materials == shell.palette.materials
    assert (same & (steps == steps.min(axis=1, keepdims=True))).any(axis=1).all()


@pytest.mark.parametrize(("most", "error"), [(1, 130), (8, 65), (255, 13)])
def test_colours_are_reduced_to_near_ones(most, error):
    exact, fewer = (voxelize(rainbow(), 24, colors=count) for count in (4096, most))
    assert len(exact.palette.materials) > 1000
    assert len(fewer.palette.materials) == len(np.unique(fewer.colors, axis=0)) == most
    assert np.linalg.norm(exact.colors.astype(int) - fewer.colors, axis=1).mean() < error


def test_reducing_keeps_a_large_area_exact_and_a_small_detail_apart():
    rng = np.random.default_rng(0)
    greys = np.column_stack([rng.integers(90, 130, (3000, 3)), np.full(3000, 255)])
    colors = np.concatenate([greys, [(101, 102, 103, 255)] * 5000, [(255, 0, 0, 255), (100, 100, 100, 90)]])
    palette, indices = reduced(colors.astype(np.uint8), 16)
    assert np.array_equal(palette[indices[-3:]], colors[-3:])


@pytest.mark.parametrize("shares", [(46, 44, 10), (30, 36, 34), (10, 10, 51, 10, 10, 9)])
def test_the_largest_of_several_flat_colours_wins(shares):
    starts = np.cumsum([0, *shares])
    strips = [
        (SQUARE[0] * (share, 100, 1) + (start, 0, 0), SQUARE[1])
        for start, share in zip(starts, shares, strict=False)
    ]
    colors = np.repeat([(number, 100, 200) for number in range(len(shares))], 2, axis=0)
    model = voxelize(trimesh.Trimesh(*together(*strips), face_colors=colors, process=False), 1)
    assert model.colors.tolist() == [[np.argmax(shares), 100, 200, 255]]


@pytest.mark.parametrize(("texel", "factor"), [(100, 255), (255, 100)])
def test_glass_with_a_clear_corner_stays_glass(texel, factor):
    pixels = np.full((32, 32, 4), (10, 20, 200, texel), np.uint8)
    pixels[:4, :4, 3] = 0
    mesh = textured_square(pixels, alphaMode="BLEND", baseColorFactor=np.uint8((255, 255, 255, factor)))
    assert voxelize(mesh, 8).colors.tolist() == [[10, 20, 200, 100]] * 63


def test_very_many_layers_share_the_texture_samples():
    def samples_in_all(layers):
        mesh = fit(SQUARE[0].copy(), np.tile(SQUARE[1], (layers, 1)).astype(np.int32), 22)
        return samples_for(mesh) * layers * 22**2

    assert samples_in_all(1) == 4096 * 22**2
    assert MAX_SAMPLES / 2 < samples_in_all(5000) <= MAX_SAMPLES

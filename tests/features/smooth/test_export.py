"""Smooth ground in .glb and .bam files, and as a node."""

import numpy as np
import pytest
import trimesh
from panda3d.core import Filename, Loader, NodePath

from tests.support.sculpted import BOX, HI, LO, centres, lay_ground
from voxelecs import Blocks, Empty, Model, export_model, export_voxels, load_vox, model_node
from voxelecs.formats import surfaces, tiles


def joined(path):
    """The file as one mesh with z up, its vertices welded."""
    mesh = trimesh.util.concatenate(
        [trimesh.Trimesh(each.vertices, each.faces) for each in trimesh.load_scene(path).geometry.values()]
    )
    return trimesh.Trimesh(mesh.vertices[:, (0, 2, 1)] * (1, -1, 1), mesh.faces)


def ball(blocks, radius=4.3):
    x, y, z = centres((-8, -8, -8), (8, 8, 8))
    density = np.clip((radius - np.sqrt(x * x + y * y + z * z)) / 2, -1, 1)
    return np.where(density > 0, blocks.ensure("smooth_grass"), 0), density


def test_a_slope_is_closed_and_flat_at_the_sides_of_its_box_with_true_normals(make_world, tmp_path):
    world = lay_ground(make_world(Empty()), 0.2, 0.4)
    for suffix in ("glb", "bam", "vox"):
        world.export(tmp_path / f"slope.{suffix}", LO, HI)
    mesh = joined(tmp_path / "slope.glb")
    assert mesh.is_watertight
    assert mesh.is_winding_consistent
    assert mesh.volume == pytest.approx(24 * 24 * 12.2, rel=1e-3)
    for part in trimesh.load_scene(tmp_path / "slope.glb", process=False).geometry.values():
        agreement = (part.vertex_normals[part.faces] * part.face_normals[:, np.newaxis]).sum(axis=2)
        assert agreement[part.area_faces > 0.02].min() > 0.95

    node = NodePath(Loader.get_global_ptr().load_sync(Filename.from_os_specific(str(tmp_path / "slope.bam"))))
    assert np.array(node.get_tight_bounds()) == pytest.approx(mesh.bounds, abs=1e-4)
    assert sum(child.node().get_geom(0).get_primitive(0).get_num_faces() for child in node.children) == len(
        mesh.faces
    )
    assert len(load_vox(tmp_path / "slope.vox")) == np.count_nonzero(world[BOX])


def test_a_box_of_several_tiles_with_rough_ground_has_no_crack(tmp_path):
    blocks, rng = Blocks.default(), np.random.default_rng(0)
    density = rng.uniform(-1, 1, (70, 5, 5))
    ids = np.where(density > 0, blocks.ensure("smooth_sand"), 0)
    export_voxels(tmp_path / "rough.glb", ids, blocks, density=density)
    mesh = joined(tmp_path / "rough.glb")
    assert sorted(map(tuple, mesh.edges.tolist())) == sorted(map(tuple, mesh.edges[:, ::-1].tolist()))
    assert mesh.bounds.tolist() == [[0, 0, 0], [70, 5, 5]]


def test_flat_ground_shows_the_top_of_its_block_and_a_cliff_the_side():
    blocks = Blocks.default()
    ids, density = ball(blocks)
    model = Model.from_array(ids, blocks, density=density)
    found = surfaces.model_surfaces(model, blocks, None, False, lambda fraction: None)
    entries = blocks.textures.entries_of(blocks["smooth_grass"])
    by_image = {each.style.image: each for each in found}
    top, side = by_image[entries[4].images[0]], by_image[entries[0].images[0]]
    assert top is not side
    assert top.normals[top.triangles, 2].mean(axis=1).min() > 0.6
    assert side.normals[side.triangles, 2].mean(axis=1).max() < 0.7
    for each in found:
        assert np.linalg.norm(each.positions - 8, axis=1) == pytest.approx(4.3, abs=0.1)
        sides = np.diff(each.uvs[each.triangles], axis=1)
        areas = sides[:, 0, 0] * sides[:, 1, 1] - sides[:, 0, 1] * sides[:, 1, 0]
        assert (areas > 0).all()  # no picture is mirrored or smeared


def test_plain_colours_and_a_sparse_model_are_smooth_too(tmp_path, monkeypatch):
    blocks = Blocks.default()
    ids, density = ball(blocks)
    model = Model.from_array(
        np.where(ids, blocks.add("putty", color="#c81e0a", smooth=True), 0), blocks, density=density
    )
    export_model(tmp_path / "dense.glb", model, blocks)
    monkeypatch.setattr(tiles, "_DENSE_VOLUME", 0)
    export_model(tmp_path / "sparse.glb", model, blocks)
    assert joined(tmp_path / "sparse.glb").volume == pytest.approx(joined(tmp_path / "dense.glb").volume)
    (part,) = trimesh.load_scene(tmp_path / "dense.glb").geometry.values()
    assert part.visual.material.baseColorTexture.getpixel((0, 0))[:3] == (200, 30, 10)
    assert model_node(model, blocks).get_tight_bounds()[0].x == pytest.approx(3.7, abs=0.1)


@pytest.mark.parametrize("density", [np.zeros((2, 2, 3)), np.full((2, 2, 2), np.nan), np.full((2, 2, 2), 2)])
def test_a_bad_density_is_refused_and_writes_nothing(tmp_path, density):
    with pytest.raises(ValueError, match="density"):
        export_voxels(tmp_path / "a.glb", np.ones((2, 2, 2), int), Blocks.default(), density=density)
    assert not list(tmp_path.iterdir())

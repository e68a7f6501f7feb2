"""Files that we write, read back by trimesh, Panda3D and our own reader; and models as nodes."""

import json
import struct

import numpy as np
import pytest
import trimesh
from panda3d.core import Filename, GeomVertexReader, Loader, LoaderOptions, NodePath

from voxelecs.blocks.face_texture import Animation
from voxelecs.blocks.registry import Blocks
from voxelecs.formats import surfaces, tiles
from voxelecs.formats.model import Model
from voxelecs.formats.vox import describe, load_vox
from voxelecs.rendering.models import export_model, export_voxels, model_node

RED, TEAL, GOLD = (200, 30, 10, 255), (20, 140, 130, 255), (250, 200, 40, 255)


@pytest.fixture
def blocks():
    return Blocks.default()


def plain(blocks, color, **options):
    return blocks.add(str(color), color=np.divide(color, 255), **options)


def meshes(path):
    return list(trimesh.load_scene(path, process=False).geometry.values())


def face_colors(mesh):
    """Sample the texture at each triangle's centre, as a renderer would with nearest filtering."""
    image = np.asarray(mesh.visual.material.baseColorTexture.convert("RGBA"))[::-1]
    u, v = (mesh.visual.uv[mesh.faces].mean(axis=1) % 1).T
    return image[(v * image.shape[0]).astype(int), (u * image.shape[1]).astype(int)]


def gltf_json(path):
    data = path.read_bytes()
    magic, version, length, text_length = struct.unpack_from("<4sIII", data)
    assert (magic, version, length, length % 4) == (b"glTF", 2, len(data), 0)
    return json.loads(data[20 : 20 + text_length])


def column(part, name):
    reader = GeomVertexReader(part.node().get_geom(0).get_vertex_data(), name)
    return np.array([tuple(reader.get_data4()) for _ in iter(reader.is_at_end, True)])


def bounds(node):
    return [tuple(corner) for corner in node.get_tight_bounds()]


def test_vox_is_split_past_256_a_side_and_comes_back_with_its_air_glass_and_glow(tmp_path, blocks):
    glass, lamp = (9, 99, 199, 120), plain(blocks, GOLD, light=(11, 9, 2))
    ids = np.array([0, plain(blocks, RED), plain(blocks, glass, kind="transparent"), lamp])
    picks = np.zeros((600, 258, 4), int)
    picks[1:-1, :, 1:3] = np.random.default_rng(1).integers(0, 4, (598, 258, 2))
    fractions = []
    export_voxels(tmp_path / "wide.VOX", ids[picks], blocks, (5_000_000, 0, 0), progress=fractions.append)
    model = load_vox(tmp_path / "wide.VOX")
    assert describe(tmp_path / "wide.VOX")["models"] == "6"
    assert (model.lo, model.hi) == ((0, 0, 0), picks.shape)
    assert np.array_equal(model.cells, np.argwhere(picks))
    assert np.array_equal(model.colors, np.array([RED, RED, glass, GOLD])[picks[picks != 0]])
    assert np.array_equal(model.glow, 11 * (picks[picks != 0] == 3))
    assert (sorted(fractions), fractions[-1], len(fractions)) == (fractions, 1, 7)


def test_a_sparse_model_keeps_its_coordinates_in_vox(tmp_path):
    rng = np.random.default_rng(2)
    model = Model(rng.integers(-900, 900, (200, 3)), rng.integers(0, 256, (200, 4)))
    export_model(tmp_path / "sparse.vox", model)
    again = load_vox(tmp_path / "sparse.vox")
    assert np.array_equal(again.cells, model.cells)
    assert np.array_equal(again.colors, model.colors)


def test_more_colours_than_vox_holds_become_near_ones(tmp_path):
    cells = np.argwhere(np.ones((16, 16, 16)))
    model = Model(cells, cells * 17, glow=15 * (cells.sum(axis=1) == 1))
    export_model(tmp_path / "cube.vox", model)
    again = load_vox(tmp_path / "cube.vox")
    assert len(again.palette.materials) == 255
    assert np.abs(again.colors.astype(int) - model.colors).max() <= 34
    assert np.array_equal(again.glow, model.glow)


def test_trimesh_sees_the_size_up_axis_and_colours_of_a_glb(tmp_path, blocks):
    voxels = np.full((70, 3, 5), plain(blocks, RED))
    voxels[:, :, 4] = plain(blocks, TEAL)
    voxels[:, 2, :4] = plain(blocks, GOLD)
    export_voxels(tmp_path / "slab.glb", voxels, blocks, (-7, 8, 9))
    (mesh,) = meshes(tmp_path / "slab.glb")
    assert mesh.bounds.tolist() == [[0, 0, -3], [70, 5, 0]]
    assert mesh.volume == pytest.approx(70 * 3 * 5), "faces must wind outwards and close the box"
    assert mesh.area == pytest.approx(2 * (70 * 3 + 70 * 5 + 3 * 5)), "no faces between tiles"
    assert np.allclose(mesh.vertex_normals[mesh.faces[:, 0]], mesh.face_normals)
    colors, heights = face_colors(mesh), mesh.triangles_center[:, 1]
    assert set(map(tuple, colors[heights > 4])) == {TEAL}
    assert set(map(tuple, colors[(heights < 4) & (mesh.face_normals[:, 2] > 0.9)])) == {RED}
    assert set(map(tuple, colors[(heights < 4) & (mesh.face_normals[:, 2] < -0.9)])) == {GOLD}
    assert set(map(tuple, mesh.visual.to_color().vertex_colors)) == {RED, TEAL, GOLD}
    assert gltf_json(tmp_path / "slab.glb")["nodes"][0]["extras"] == {"lo": [-7, 8, 9]}


def test_glb_textures_stand_upright_and_names_stay_text(tmp_path, blocks):
    name = '"}],"uri":"\\\n☃'
    picture = np.array([[RED, TEAL], [GOLD, GOLD]], np.uint8)
    export_voxels(tmp_path / "sign.glb", [[[blocks.add(name, texture=picture)]]], blocks)
    (mesh,) = meshes(tmp_path / "sign.glb")
    assert mesh.visual.material.name == name
    assert np.array_equal(mesh.visual.material.baseColorTexture, picture)
    front = mesh.vertex_normals[:, 2] > 0.9
    assert np.allclose(mesh.visual.uv[front], mesh.vertices[front, :2])


def test_glb_materials_follow_the_kinds_of_block(tmp_path, blocks):
    voxels = np.zeros((12, 1, 1), int)
    voxels[::2, 0, 0] = [blocks[name] for name in ("stone", "leaves", "water", "lamp", "slab", "fern")]
    export_voxels(tmp_path / "kinds.glb", voxels, blocks)
    found = {material["name"]: material for material in gltf_json(tmp_path / "kinds.glb")["materials"]}
    modes = [found[name]["alphaMode"] for name in ("stone", "leaves", "water", "fern")]
    assert modes == ["OPAQUE", "MASK", "BLEND", "MASK"]
    assert (found["leaves"]["doubleSided"], found["stone"]["doubleSided"]) == (True, False)
    assert [name for name, material in found.items() if "emissiveFactor" in material] == ["lamp"]
    corners = np.concatenate([mesh.vertices for mesh in meshes(tmp_path / "kinds.glb")])
    assert corners[(corners[:, 0] >= 8) & (corners[:, 0] <= 9), 1].max() == 0.5


@pytest.mark.parametrize(
    ("options", "mode"),
    [
        ({}, "OPAQUE"),
        ({"texture": None, "color": (1, 0, 0, 0.2)}, "OPAQUE"),
        ({"texture": np.ones((1, 1)), "color": (1, 0, 0, 0.2)}, "OPAQUE"),
        ({"kind": "foliage"}, "MASK"),
        ({"shape": "slab"}, "MASK"),
        ({"kind": "transparent"}, "BLEND"),
        ({"kind": "transparent", "shape": "slab"}, "BLEND"),
        ({"kind": "transparent", "shape": "slab", "texture": None}, "BLEND"),
    ],
)
def test_the_kind_of_block_decides_what_alpha_does_in_a_glb_and_in_a_node(tmp_path, blocks, options, mode):
    holed = np.array([[RED, (0, 0, 0, 0)]], np.uint8)
    voxels = [[[blocks.add("holed", **{"texture": holed, **options})]]]
    export_voxels(tmp_path / "one.glb", voxels, blocks)
    assert [material["alphaMode"] for material in gltf_json(tmp_path / "one.glb")["materials"]] == [mode]
    picture = np.asarray(meshes(tmp_path / "one.glb")[0].visual.material.baseColorTexture)
    assert (picture[..., 3].min() == 255, picture[..., 0].min() > 100) == (mode == "OPAQUE", True)
    export_voxels(tmp_path / "one.bam", voxels, blocks)
    path = Filename.from_os_specific(str(tmp_path / "one.bam"))
    node = NodePath(Loader.get_global_ptr().load_sync(path, LoaderOptions(LoaderOptions.LF_no_cache)))
    assert node.get_child(0).has_transparency() == (mode != "OPAQUE")


def test_a_glb_has_an_animations_first_frame_and_a_glow_mask_as_emission(tmp_path, blocks):
    frames = [np.array([[color]], np.uint8) for color in (GOLD, TEAL)]
    oven = blocks.add("oven", texture=Animation(frames), glow={"-y": np.array([[1, 0.2, 0]])}, light=9)
    export_voxels(tmp_path / "oven.glb", [[[oven]]], blocks)
    front, rest = sorted(meshes(tmp_path / "oven.glb"), key=lambda mesh: mesh.area)
    assert np.asarray(front.visual.material.emissiveTexture).tolist() == [
        [[*GOLD[:3]], [50, 40, 8], [0, 0, 0]]
    ]
    assert (rest.area, rest.visual.material.emissiveTexture) == (5, None)
    assert set(map(tuple, face_colors(rest))) == {GOLD}


def test_a_checkerboard_needs_and_gets_wide_indices(tmp_path, blocks):
    voxels = (np.indices((20, 20, 20)).sum(axis=0) % 2) * blocks["stone"]
    export_voxels(tmp_path / "board.glb", voxels, blocks)
    (mesh,) = meshes(tmp_path / "board.glb")
    assert (len(mesh.vertices), mesh.volume) == (4000 * 24, pytest.approx(4000))


def test_panda3d_loads_a_bam_with_its_textures_inside(tmp_path, blocks):
    voxels = np.full((2, 3, 4), blocks["brick"])
    voxels[:, :, 3] = plain(blocks, TEAL)
    export_voxels(tmp_path / "wall.bam", voxels, blocks, (1, -2, 3))
    path = Filename.from_os_specific(str(tmp_path / "wall.bam"))
    node = NodePath(Loader.get_global_ptr().load_sync(path, LoaderOptions(LoaderOptions.LF_no_cache)))
    assert (bounds(node), node.get_tag("lo")) == ([(0, 0, 0), (2, 3, 4)], "1 -2 3")
    assert np.allclose(column(node.find("colors"), "color") * 255, TEAL, atol=0.01)
    pixels = np.frombuffer(node.find("brick").get_texture().get_ram_image_as("RGBA"), np.uint8)
    assert np.array_equal(
        pixels, blocks.textures.images[blocks.textures.face_images[blocks["brick"], 0]][::-1].ravel()
    )


def test_a_node_keeps_the_models_coordinates_or_stands_centred(blocks):
    model, revision = Model([(-3, 4, 1), (-2, 4, 1), (-2, 4, 2)], RED), blocks.revision
    assert bounds(model_node(model, blocks)) == [(-3, 4, 1), (-1, 5, 3)]
    assert bounds(model_node(model, center=True)) == [(-1, -0.5, 0), (1, 0.5, 2)]
    assert blocks.revision == revision
    for shaded in (False, True):
        reds = column(model_node(model, ambient_occlusion=shaded).get_child(0), "color")[:, 0]
        assert (reds.min() < reds.max()) == shaded
    assert model_node(model, mapping={RED: "brick"}).find("brick").has_texture()


def test_a_wide_sparse_scene_is_meshed_like_a_dense_one(monkeypatch):
    rng = np.random.default_rng(3)
    cells = np.concatenate([rng.integers(28, 36, (300, 3)), [(0, 0, 0)]])
    model = Model(cells, rng.integers(0, 2, (301, 3)) * 255)

    def totals():
        (surface,) = surfaces.model_surfaces(model, None, None, True, lambda fraction: None)
        corners = surface.positions.reshape(-1, 4, 3).astype(float)
        areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 3] - corners[:, 0]), axis=1)
        values = np.column_stack([surface.positions, surface.colors, surface.brightness])
        return areas @ values.reshape(len(areas), 4, -1).mean(axis=1)

    dense = totals()
    monkeypatch.setattr(tiles, "_DENSE_VOLUME", 0)
    assert totals() == pytest.approx(dense)
    far = Model([(0, 0, 0), (90_000, 90_000, 90_000)], RED)
    assert bounds(model_node(far)) == [(0, 0, 0), (90_001,) * 3]


@pytest.mark.parametrize("shape", [(3, 3, 3), (0, 3, 3)])
def test_a_box_of_air_makes_valid_empty_files(tmp_path, blocks, shape):
    for suffix in ("vox", "glb", "bam"):
        export_voxels(tmp_path / f"air.{suffix}", np.zeros(shape, int), blocks)
    model = load_vox(tmp_path / "air.vox")
    assert (len(model), model.size) == (0, shape)
    assert meshes(tmp_path / "air.glb") == []
    assert "meshes" not in gltf_json(tmp_path / "air.glb")
    assert (tmp_path / "air.bam").read_bytes().startswith(b"pbj")


@pytest.mark.parametrize("suffix", ["vox", "glb", "bam"])
def test_an_export_that_stops_halfway_leaves_the_old_file(tmp_path, blocks, suffix):
    def interrupt(fraction):
        raise KeyboardInterrupt

    path = tmp_path / f"kept.{suffix}"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt):
        export_voxels(path, [[[1]]], blocks, progress=interrupt)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


def test_bad_exports_name_the_cause_and_write_nothing(tmp_path, blocks):
    with pytest.raises(ValueError, match=r"path must end in \.schem, \.vox, \.glb or \.bam"):
        export_voxels(tmp_path / "box.obj", [[[1]]], blocks)
    with pytest.raises(ValueError, match="voxels"):
        export_voxels(tmp_path / "box.vox", [[[9999]]], blocks)
    with pytest.raises(TypeError, match="model"):
        export_model(tmp_path / "box.vox", "castle.vox")
    with pytest.raises(FileNotFoundError, match=r"box\.glb"):
        export_voxels(tmp_path / "nowhere" / "box.glb", [[[1]]], blocks)
    assert list(tmp_path.iterdir()) == []

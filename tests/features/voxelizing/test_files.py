"""Mesh files, and what is refused."""

import base64
import json
import subprocess
import sys
import tracemalloc
import zlib

import numpy as np
import pytest
import trimesh

from tests.support import meshes_oracle as oracle
from tests.support.meshes import (
    BLUE,
    GREEN,
    QUARTERS,
    RED,
    SQUARE,
    YELLOW,
    ball,
    box,
    colors_by_cell,
    filled,
    picture,
    png,
)
from voxelecs import Blocks, FormatError, Model, export_model, export_voxels
from voxelecs.features.voxelizing.reading import describe
from voxelecs.features.voxelizing.voxelize import voxelize

_COMPONENTS = {"uint8": 5121, "uint16": 5123, "float32": 5126}


def data_uri(data):
    return "data:application/octet-stream;base64," + base64.b64encode(data).decode()


def write_gltf(path, attributes=None, material=None, mode=6, **extra):
    """The unit square as one fan, with `QUARTERS` as texture 0."""
    arrays = {"POSITION": np.float32(SQUARE[0]), "TEXCOORD_0": np.float32([(0, 1), (1, 1), (1, 0), (0, 0)])}
    arrays |= attributes or {}
    primitive = {"attributes": {name: i for i, name in enumerate(arrays)}, "mode": mode, "material": 0}
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [primitive]}],
        "materials": [material or {}],
        "textures": [{"source": 0, "sampler": 0}],
        "samplers": [{}],
        "images": [{"uri": data_uri(png(QUARTERS))}],
        "buffers": [{"uri": data_uri(each.tobytes()), "byteLength": each.nbytes} for each in arrays.values()],
        "bufferViews": [{"buffer": i, "byteLength": each.nbytes} for i, each in enumerate(arrays.values())],
        "accessors": [
            {
                "bufferView": i,
                "componentType": _COMPONENTS[each.dtype.name],
                "normalized": each.dtype.kind == "u",
                "count": len(each),
                "type": f"VEC{each.shape[1]}",
            }
            for i, each in enumerate(arrays.values())
        ],
    }
    path.write_text(json.dumps(document | extra))
    return path


def textured(**reference):
    return {"pbrMetallicRoughness": {"baseColorTexture": {"index": 0, **reference}}}


def seen(path, size=2):
    return picture(voxelize(path, size, up="z"))


@pytest.mark.parametrize(
    ("suffix", "size"), [("glb", (2, 8, 4)), ("obj", (2, 8, 4)), ("stl", (2, 4, 8)), ("PLY", (2, 4, 8))]
)
def test_each_format_has_its_usual_axis_up(tmp_path, suffix, size):
    trimesh.Trimesh(*box(hi=(1, 2, 4))).export(path := tmp_path / f"box.{suffix}")
    assert voxelize(path, 8).size == size
    assert len(voxelize(str(path), 8, solid=True, up="z")) == 64
    extent = " x ".join(str(side // 2) for side in size)
    assert describe(path) == {"triangles": "12", "size": extent, "textures": "none", "closed": "yes"}


def test_describe_counts_textures_and_open_edges(tmp_path):
    facts = describe(write_gltf(tmp_path / "a.gltf", material=textured()))
    assert (facts["textures"], facts["closed"]) == ("1 (2 x 2)", "no: 4 open edges")


@pytest.mark.parametrize("suffix", ["glb", "bam"])
def test_an_exported_model_comes_back(tmp_path, suffix):
    rng = np.random.default_rng(0)
    grid = rng.random((9, 7, 6)) < 0.45
    grid |= ~oracle.open_air(grid)
    cells = np.argwhere(grid)
    model = Model(cells, np.array([RED, GREEN, (13, 77, 201)])[rng.integers(0, 3, len(cells))])
    export_model(path := tmp_path / f"model.{suffix}", model)
    back, before = voxelize(path, 9, solid=True), colors_by_cell(model)
    assert np.array_equal(filled(back), grid)
    for cell, color in colors_by_cell(voxelize(path, 9)).items():
        # A .bam has ambient occlusion in its colours.
        assert (
            color == before[cell] if suffix == "glb" else np.argmax(color[:3]) == np.argmax(before[cell][:3])
        )


def test_exported_textures_and_glass_come_back(tmp_path):
    blocks = Blocks.default()
    blocks.add("tinted", color=(0.2, 0.4, 0.6, 0.4), kind="transparent")
    ids = np.array([blocks["stone"], 0, blocks["tinted"], blocks["sand"]], np.uint16).reshape(4, 1, 1)
    export_voxels(tmp_path / "row.glb", ids, blocks)
    model, back = Model.from_array(ids, blocks), voxelize(tmp_path / "row.glb", 4)
    assert np.array_equal(back.cells, model.cells)
    assert np.abs(back.colors.astype(int) - model.colors).max() <= 4


@pytest.mark.parametrize(("wrap", "row"), [(10497, "RGRG"), (33071, "RGGG"), (33648, "RGGR")])
def test_gltf_wrap_modes(tmp_path, wrap, row):
    uvs = {"TEXCOORD_0": np.float32([(0, 1), (2, 1), (2, 0), (0, 0)])}
    path = write_gltf(tmp_path / "a.gltf", uvs, textured(), samplers=[{"wrapS": wrap}])
    assert np.array_equal(seen(path, 4)[-1], [{"R": RED, "G": GREEN}[letter] for letter in row])


def test_gltf_second_texture_coordinates_as_integers(tmp_path):
    uvs = {"TEXCOORD_1": np.uint16([(1, 1), (0, 1), (0, 0), (1, 0)]) * 65535}
    assert np.array_equal(seen(write_gltf(tmp_path / "a.gltf", uvs, textured(texCoord=1))), QUARTERS[:, ::-1])


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        ({}, QUARTERS),
        ({"offset": [0.5, 0.5], "scale": [0.5, 0.5]}, [[GREEN] * 2] * 2),
        ({"rotation": np.pi / 2}, [[RED, BLUE], [GREEN, YELLOW]]),
    ],
)
def test_gltf_texture_transforms(tmp_path, transform, expected):
    material = textured(extensions={"KHR_texture_transform": transform})
    assert np.array_equal(seen(write_gltf(tmp_path / "a.gltf", material=material)), expected)


def test_gltf_factors_and_vertex_colours_are_linear(tmp_path):
    material = {"pbrMetallicRoughness": {"baseColorFactor": [0.5, 0.002, 1, 1]}}
    colors = {"COLOR_0": np.uint16([(65535, 65535, 14146)] * 4)}
    assert (seen(write_gltf(tmp_path / "a.gltf", colors, material)) == (188, 7, 128)).all()


@pytest.mark.parametrize(
    ("mode", "corners"), [(4, [0, 1, 2, 0, 2, 3]), (5, [0, 1, 3, 2]), (6, [0, 1, 1, 2, 3])]
)
def test_gltf_lists_strips_and_fans(tmp_path, mode, corners):
    path = write_gltf(tmp_path / "a.gltf", {"POSITION": np.float32(SQUARE[0][corners])}, mode=mode)
    assert len(voxelize(path, 8)) == 64


def test_gltf_instances_are_placed_by_their_nodes(tmp_path):
    nodes = [
        {"mesh": 0, "children": [1], "scale": [2, 1, 1]},
        {"mesh": 0, "translation": [3, 0, 0]},
        {"mesh": 0},
    ]
    model = voxelize(write_gltf(tmp_path / "a.gltf", nodes=nodes), 8, up="z")
    assert model.cells[:, 0].tolist() == [0, 1, 6, 7]


def test_gltf_rotations_and_matrices_apply_from_the_child_up(tmp_path):
    nodes = [
        {"children": [1, 2], "rotation": [0, 0, 0.5**0.5, 0.5**0.5], "scale": [2, 1, 1]},
        {"mesh": 0},
        {"mesh": 0, "matrix": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 1, 1, 0, 1]},
    ]
    model = voxelize(write_gltf(tmp_path / "a.gltf", nodes=nodes), 4, up="z")
    assert model.cells[:, :2].tolist() == [[0, 2], [0, 3], [1, 0], [1, 1]]


def test_gltf_nodes_may_nest_deeply(tmp_path):
    nodes = [{"children": [number + 1], "translation": [1 / 1000, 0, 0]} for number in range(3000)]
    path = write_gltf(
        tmp_path / "a.gltf", nodes=[*nodes, {"mesh": 0}, {"mesh": 0}], scenes=[{"nodes": [0, 3001]}]
    )
    assert voxelize(path, 4).cells[:, 0].tolist() == [0, 3]


def test_gltf_buffer_views_are_not_copied(tmp_path):
    document = json.loads(write_gltf(path := tmp_path / "a.gltf").read_text())
    document["buffers"].append({"uri": data_uri(bytes(100_001))})
    document["bufferViews"] += [{"buffer": 2, "byteOffset": 1, "byteLength": 100_000}] * 500
    path.write_text(json.dumps(document))
    describe(path)
    tracemalloc.start()
    describe(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6


def test_the_limit_on_bytes_counts_a_file_under_each_of_its_names(tmp_path, monkeypatch):
    monkeypatch.setattr("voxelecs.features.voxelizing.attachments.MAX_FILE_BYTES", 150)
    (tmp_path / "a.bin").write_bytes(bytes(100))
    with pytest.raises(FormatError, match="200 bytes"):
        voxelize(write_gltf(tmp_path / "a.gltf", buffers=[{"uri": "a.bin"}, {"uri": "./a.bin"}]), 8)


def test_a_binary_stl_may_have_bytes_after_its_triangles(tmp_path):
    (tmp_path / "a.stl").write_bytes(b"solid" + trimesh.Trimesh(*box()).export(file_type="stl")[5:] + b"\r\n")
    assert len(voxelize(tmp_path / "a.stl", 4, solid=True)) == 64


def test_only_the_textures_of_an_egg_can_be_videos(tmp_path):
    (tmp_path / "a.png").write_bytes(png([[RED]]))
    (tmp_path / "a.egg").write_text(
        '<Comment> { "from clip.avi" } <Texture> t { a.png }'
        "<VertexPool> p { <Vertex> 0 { 0 0 0 } <Vertex> 1 { 1 0 0 } <Vertex> 2 { 1 1 0 } }"
        "<Group> wheel.nut { <Polygon> { <VertexRef> { 0 1 2 <Ref> { p } } } }"
    )
    assert len(voxelize(tmp_path / "a.egg", 4)) == 10


def test_gltf_hidden_nodes_are_left_out(tmp_path):
    hidden = {"mesh": 0, "scale": [4, 1, 1], "extensions": {"KHR_node_visibility": {"visible": False}}}
    path = write_gltf(tmp_path / "a.gltf", nodes=[{"mesh": 0, "children": [1]}, hidden])
    assert voxelize(path, 8).size == (8, 1, 8)


def test_gltf_textures_are_files_beside_it_and_never_urls(tmp_path, caplog):
    path = write_gltf(
        tmp_path / "a.gltf", material=textured(), images=[{"uri": "scheme://place/my%20map.png"}]
    )
    assert (seen(path) == 255).all()
    assert "my map.png" in caplog.text
    (tmp_path / "my map.png").write_bytes(png(QUARTERS))
    assert np.array_equal(seen(path), QUARTERS)


def test_a_texture_that_pillow_would_draw_with_a_program_is_left_out(tmp_path, caplog):
    images = [{"uri": data_uri(b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 2 2\n")}]
    assert (seen(write_gltf(tmp_path / "a.gltf", material=textured(), images=images)) == 255).all()
    assert "not one of PNG" in caplog.text


def test_obj_with_quads_materials_and_a_texture(tmp_path):
    (tmp_path / "maps").mkdir()
    (tmp_path / "maps" / "a.png").write_bytes(png(QUARTERS))
    (tmp_path / "a.mtl").write_text(
        "newmtl map\nKd 0 0 0\nmap_Kd -bm 1 maps\\a.png\nnewmtl flat\nKd 0.2 0.4 1\n"
    )
    points = "".join(f"v {x} {y} 0\n" for y in (0, 1) for x in (0, 1, 2))
    faces = "usemtl map\nf 1/1 2/2 5/3 4/4\nusemtl flat\nf 2/1 3/2 6/3 5/4\n"
    text = f"# modèle\nmtllib a.mtl\n{points}vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n{faces}"
    (tmp_path / "a.obj").write_bytes(text.encode("latin-1"))
    pixels = seen(tmp_path / "a.obj", 4)
    assert np.array_equal(pixels[:, :2], QUARTERS)
    assert (pixels[:, 2:] == (51, 102, 255)).all()


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
@pytest.mark.parametrize(
    "colors", [{"vertex_colors": [(9, 99, 199)] * 4}, {"face_colors": [(9, 99, 199)] * 2}]
)
def test_ply_colours(tmp_path, colors, encoding):
    trimesh.Trimesh(*SQUARE, **colors).export(tmp_path / "a.ply", encoding=encoding)
    assert (seen(tmp_path / "a.ply") == (9, 99, 199)).all()


@pytest.mark.parametrize("kind", ["glb", "gltf", "stl", "text.stl", "ply", "text.ply", "bam", "bam.pz"])
def test_a_truncated_file_is_refused(tmp_path, kind):
    path, mesh = tmp_path / f"a.{kind}", trimesh.Trimesh(*ball(subdivisions=1))
    if kind == "gltf":
        write_gltf(path)
    elif "bam" in kind:
        export_model(plain := tmp_path / "a.bam", Model([(0, 0, 0), (1, 1, 1)], RED))
        path.write_bytes(zlib.compress(plain.read_bytes()) if "pz" in kind else plain.read_bytes())
    else:
        options = {"text.stl": {"file_type": "stl_ascii"}, "text.ply": {"encoding": "ascii"}}
        mesh.export(path, **options.get(kind, {}))
    data = path.read_bytes()
    assert len(voxelize(path, 4))
    for length in np.linspace(0, 0.97 * len(data), 12).astype(int):
        path.write_bytes(data[:length])
        with pytest.raises(FormatError, match=f"a.{kind}"):
            voxelize(path, 4)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"extensionsRequired": ["KHR_draco_mesh_compression"]}, "compressed"),
        ({"nodes": [{"mesh": 0, "children": [0]}]}, "own ancestor"),
        ({"nodes": [{"mesh": 0, "scale": [1e40] * 3}]}, "infinite"),
        ({"accessors": [{"bufferView": 0, "count": 10**12}] * 2}, "the limit is"),
        ({"accessors": [{"count": 3}] * 2}, "sparse"),
        ({"asset": {"version": "1.0"}}, "version"),
        ({"buffers": [{"uri": "lost.bin"}]}, "lost.bin"),
        ({"meshes": 5}, "damaged"),
        ({"bufferViews": [{"buffer": 0, "byteOffset": -4, "byteLength": 4}]}, "truncated"),
        (
            {"meshes": [{"primitives": [{}] * 400}], "nodes": [{"mesh": 0}] * 400}
            | {"scenes": [{"nodes": list(range(400))}]},
            "160,000 parts",
        ),
        ({"mode": 0}, "no triangles"),
    ],
)
def test_a_bad_gltf_is_refused_with_its_cause(tmp_path, change, cause):
    with pytest.raises(FormatError, match=cause):
        voxelize(write_gltf(tmp_path / "a.gltf", **change), 8)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.fbx", b"anything", "must end in"),
        ("a.obj", bytes(range(256)), "no triangles"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 nan 0\nf 1 2 3\n", "NaN"),
        ("a.ply", b"ply\nformat ascii 1.0\nelement face 9000000000\nend_header\n", "the limit is"),
        ("a.egg", b"<Group> {", "could not load"),
        ("a.egg", b'<Texture> a { "clip.AVI" }', "video"),
        ("a.egg", b'<Group> "{" { <texture> a { // }\n a.png <Scalar> alpha-file { b.nut } } }', "video"),
        ("a.egg", b"<Texture> a { /* } */ clip.avi }", "video"),
        ("a.bam", b"pbj\0\n\r\4\0\0\0\6\0\x0e\0\0\4\0\0" + b".avi" * 256, "video"),
        ("a.egg", b"<Instance> { <File> { other.egg } }", "includes"),
        ("a.bam", b"pbj\0\n\r\4\0\0\0\6\0\x0e\0\x0a\0\0\0\x08\0clip.mp4", "video"),
    ],
)
def test_other_bad_files_are_refused_with_their_cause(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(FormatError, match=cause):
        voxelize(tmp_path / name, 8)


def test_a_missing_file_is_an_os_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        voxelize(tmp_path / "a.glb", 8)


def test_the_list_of_suffixes_imports_no_reader_and_no_kernel():
    code = (
        "import sys, voxelecs.features.voxelizing.reading;"
        "assert not {'trimesh', 'numba', 'panda3d', 'PIL'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

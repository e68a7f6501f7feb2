"""The two formats that have polygons, and readers of our own."""

import struct

import numpy as np
import pytest
import trimesh

from tests.support.meshes import BLUE, GREEN, QUARTERS, RED, SQUARE, picture, png
from voxelecs import FormatError
from voxelecs.features.voxelizing.polygons import triangulated
from voxelecs.features.voxelizing.voxelize import voxelize

POINTS = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n"
UVS = "vt 0 0\nvt 1 0\nvt 1 1 0\nvt 0 1\n"
U_SHAPE = [(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)]
RING = [(0, 0), (3, 0), (3, 3), (0, 3), (0, 0), (1, 1), (1, 2), (2, 2), (2, 1), (1, 1)]
FORMATS = ["ascii", "binary_little_endian", "binary_big_endian"]
XYZ, RGB, INDICES = (
    "float x,float y,float z",
    "uchar red,uchar green,uchar blue",
    "list uchar int vertex_indices",
)


@pytest.fixture
def read(tmp_path):
    """Voxelizes a text as an OBJ or bytes as a PLY, beside `a.png` and any other files that are given."""

    def read(data, size=2, **libraries):
        (tmp_path / "a.png").write_bytes(png(QUARTERS))
        for name, text in libraries.items():
            (tmp_path / f"{name}.mtl").write_text(text)
        path = tmp_path / ("a.obj" if isinstance(data, str) else "a.ply")
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return voxelize(path, size, up="z")

    return read


def ply(form, comment="", **elements):
    """Each element is its properties, with commas between them, and its rows."""
    header, body = f"ply\nformat {form} 1.0\ncomment {comment}\n", b""
    codes = {"uchar": "B", "int": "i", "float": "f"}
    for name, (properties, rows) in elements.items():
        header += f"element {name} {len(rows)}\n" + "".join(f"property {p}\n" for p in properties.split(","))
        for row in rows:
            layout, values = ">" if "big" in form else "<", []
            for words, value in zip(map(str.split, properties.split(",")), row, strict=True):
                is_list = words[0] == "list"
                layout += "B" + codes[words[2]] * len(value) if is_list else codes[words[0]]
                values += [len(value), *value] if is_list else [value]
            text = " ".join(map(str, values)).encode() + b"\n"
            body += text if form == "ascii" else struct.pack(layout, *values)
    return f"{header}end_header\n".encode() + body


def split(outline):
    points = np.insert(np.array(outline, float), 1, 0, axis=1)
    places, _ = triangulated(points, np.arange(len(points)), np.array([len(points)]))
    return points[places]


def star(seed):
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(0.1, 1, (40, 1))


@pytest.mark.parametrize("outline", [U_SHAPE, RING, [(0, 0), (2, 1), (4, 0), (2, 3)], star(0), star(1)])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_concave_polygon_is_covered_once_from_any_first_corner(outline, direction):
    x, y = np.transpose(outline)
    area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
    for first in range(len(outline)):
        triangles = split(np.roll(outline, first, axis=0)[::direction])
        assert trimesh.triangles.area(triangles).sum() == pytest.approx(area)


def test_an_outline_that_crosses_itself_is_still_split():
    assert len(split(np.random.default_rng(0).random((50, 2)))) == 48


def test_the_work_of_splitting_is_limited(monkeypatch):
    monkeypatch.setattr("voxelecs.features.voxelizing.limits.MAX_EAR_TESTS", 100)
    with pytest.raises(ValueError, match="export it as triangles"):
        split(star(0))


def test_concave_faces_in_files(read):
    obj = "".join(f"v {x} {y} 0\n" for x, y in U_SHAPE) + "f 1 2 3 4 5 6 7 8"
    other = ply("ascii", vertex=(XYZ, [(x, y, 0) for x, y in U_SHAPE]), face=(INDICES, [[range(8)]]))
    for data in (obj, other):
        assert (picture(read(data, 3))[..., 0] >= 0).tolist() == [[1, 0, 1], [1, 0, 1], [1, 1, 1]]


def test_obj_negative_indices_count_back_from_their_face(read):
    face = "f -4/-1 -3/-1 -2/-1 -1/-1\n"
    text = f"mtllib a.mtl\nusemtl a\n{POINTS}vt .2 .2\n{face}"
    text += f"v 2 0 0\nv 3 0 0\nv 3 1 0\nv 2 1 0\nvt .7 .2\n{face}"
    assert np.array_equal(picture(read(text, 3, a="newmtl a\nmap_Kd a.png")), [[RED, (-1,) * 3, GREEN]])


@pytest.mark.parametrize(
    "face",
    ["f 1//1 2//1 3//1 4//1", "f\t1/1/1 2/2/1 \\\r\n3/3/1 4/4/1 # a/b", " f 1 2 3\rf 1/ 3/ 4/\nl 1 2\nf 1 2"],
)
def test_obj_ways_to_write_a_face(read, face):
    assert len(read(f"\ufeff{POINTS}{UVS}vn 0 0 1\n{face}", 4)) == 16


@pytest.mark.parametrize("color", ["1 0 0", "255 0 0"])
@pytest.mark.parametrize("material", ["", "usemtl flat", "usemtl map"])
def test_obj_vertex_colours_replace_kd_and_multiply_a_texture(read, material, color):
    points = POINTS.replace("\n", f" {color}\n")
    text = f"mtllib a.mtl\n{points}{UVS}{material}\nf 1/1 2/2 3/3 4/4"
    model = read(text, a="newmtl flat\nKd 0 1 0\nnewmtl map\nmap_Kd -s 1 1 1 -clamp on a.png")
    assert (picture(model) == (QUARTERS * (1, 0, 0) if "map" in material else RED)).all()


@pytest.mark.parametrize("libraries", ["mtllib a.mtl\nmtllib b.mtl", "mtllib a.mtl lost.mtl b.mtl"])
def test_obj_materials_come_from_every_library(read, libraries):
    text = f"{libraries}\n{POINTS}usemtl a\nf 1 2 3\nusemtl b\nf 1 3 4"
    pixels = picture(read(text, a="newmtl a\nKd 0.4 0.4 0.4", b="newmtl b\nKd 0 0 1"))
    assert np.array_equal([pixels[1, 1], pixels[0, 0]], [(102,) * 3, BLUE])


def test_obj_a_face_without_texture_coordinates_has_kd_and_the_others_the_texture(read):
    text = f"mtllib a.mtl\n{POINTS}{UVS}usemtl a\nf 1/1 2/2 3/3\nf 1 3 4"
    pixels = picture(read(text, a="newmtl a\nKd 1 0 1\nmap_Kd a.png"))
    assert np.array_equal([pixels[1, 1], pixels[0, 0]], [GREEN, (255, 0, 255)])


def test_obj_a_faint_textured_material_is_glass(read):
    text = f"mtllib a.mtl\n{POINTS}{UVS}usemtl a\nf 1/1 2/2 3/3 4/4"
    assert read(text, a="newmtl a\nd 0.4\nmap_Kd a.png").colors[:, 3].tolist() == [102] * 4


@pytest.mark.parametrize(
    ("face", "cause"),
    [("1 2 5", "not among"), ("1 2 0", "not among"), ("1 2 -5", "not among"), ("1 2 x", "damaged")],
)
def test_obj_a_bad_index_is_refused(read, face, cause):
    with pytest.raises(FormatError, match=cause):
        read(f"{POINTS}f {face}")


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("order", [1, -1])
def test_ply_may_mix_triangles_and_quads(read, form, order):
    points = [(x, y, 0) for y in (0, 1) for x in (0, 1, 2)]
    faces = [([0, 1, 4, 3], *RED), ([1, 2, 5], *BLUE), ([1, 5, 4], *BLUE)][::order]
    data = ply(form, other=("int a", [[7]]), vertex=(XYZ, points), face=(f"{INDICES},{RGB}", faces))
    assert np.array_equal(picture(read(data)), [[RED, BLUE]])
    with pytest.raises(FormatError, match="truncated"):
        read(data[:-4])


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("comment", ["", "TextureFile a.png"])
@pytest.mark.parametrize("place", ["vertex", "face"])
def test_ply_vertex_colours_multiply_any_texture(read, form, comment, place):
    points, uvs = SQUARE[0].tolist(), SQUARE[0][:, :2]
    vertex, face = (f"{XYZ},{RGB}", [(*point, *RED) for point in points]), (INDICES, [[range(4)]])
    if place == "vertex":
        vertex = f"{vertex[0]},float s,float t", [(*row, *row[:2]) for row in vertex[1]]
    else:
        face = f"{INDICES},list uchar float texcoord", [[range(4), uvs.ravel().tolist()]]
    pixels = picture(read(ply(form, comment, vertex=vertex, face=face)))
    assert (pixels == (QUARTERS * (1, 0, 0) if comment else RED)).all()

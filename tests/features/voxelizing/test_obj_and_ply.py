"""OBJ and PLY files as other programs write them."""

import struct

import numpy as np
import pytest

from tests.support.meshes import GREEN, QUARTERS, RED, SQUARE, picture, png
from voxelecs import FormatError
from voxelecs.features.voxelizing.voxelize import voxelize

POINTS = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n"
UVS = "vt 0 0\nvt 1 0\nvt 1 1 0\nvt 0 1\n"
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


def test_obj_negative_indices_count_back_from_their_face(read):
    face = "f -4/-1 -3/-1 -2/-1 -1/-1\n"
    text = f"mtllib a.mtl\nusemtl a\n{POINTS}vt .2 .2\n{face}"
    text += f"v 2 0 0\nv 3 0 0\nv 3 1 0\nv 2 1 0\nvt .7 .2\n{face}"
    assert np.array_equal(picture(read(text, 3, a="newmtl a\nmap_Kd a.png")), [[RED, (-1,) * 3, GREEN]])


@pytest.mark.parametrize("color", ["1 0 0", "255 0 0"])
@pytest.mark.parametrize("material", ["", "usemtl flat", "usemtl map"])
def test_obj_vertex_colours_replace_kd_and_multiply_a_texture(read, material, color):
    points = POINTS.replace("\n", f" {color}\n")
    text = f"mtllib a.mtl\n{points}{UVS}{material}\nf 1/1 2/2 3/3 4/4"
    model = read(text, a="newmtl flat\nKd 0 1 0\nnewmtl map\nmap_Kd -s 1 1 1 -clamp on a.png")
    assert (picture(model) == (QUARTERS * (1, 0, 0) if "map" in material else RED)).all()


def test_obj_a_faint_textured_material_is_glass(read):
    text = f"mtllib a.mtl\n{POINTS}{UVS}usemtl a\nf 1/1 2/2 3/3 4/4"
    assert read(text, a="newmtl a\nd 0.4\nmap_Kd a.png").colors[:, 3].tolist() == [102] * 4


def test_obj_a_grey_that_is_trimeshs_default_is_kept(read):
    model = read(f"mtllib a.mtl\n{POINTS}usemtl a\nf 1 2 3 4", a="newmtl a\nKd 0.4 0.4 0.4")
    assert model.colors[0].tolist() == [102, 102, 102, 255]


@pytest.mark.parametrize("face", ["1 2 5", "1 2 -5", "1 2 x"])
def test_obj_a_bad_index_is_refused(read, face):
    with pytest.raises(FormatError, match=r"a\.obj"):
        read(f"{POINTS}f {face}")


def test_a_binary_ply_that_mixes_triangles_and_quads_is_refused_with_the_remedy(read):
    points = [(x, y, 0) for y in (0, 1) for x in (0, 1, 2)]
    data = ply(FORMATS[1], vertex=(XYZ, points), face=(INDICES, [[[0, 1, 4, 3]], [[1, 2, 5]]]))
    with pytest.raises(FormatError, match="export it as triangles"):
        read(data)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("comment", ["", "TextureFile a.png"])
def test_ply_vertex_colours_multiply_any_texture(read, form, comment):
    vertex = f"{XYZ},{RGB},float s,float t", [(*point, *RED, *point[:2]) for point in SQUARE[0].tolist()]
    pixels = picture(read(ply(form, comment, vertex=vertex, face=(INDICES, [[[0, 1, 2]], [[0, 2, 3]]]))))
    assert (pixels == (QUARTERS * (1, 0, 0) if comment else RED)).all()

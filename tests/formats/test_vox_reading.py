"""Scenes built in code: what the public files lack, and everything that must be refused."""

import io
import itertools
import struct
import tracemalloc

import numpy as np
import pytest

from tests.support import vox_fuzzer
from tests.support.vox_files import (
    chunk,
    compressed_model,
    dot,
    group,
    ints,
    layer,
    material,
    model,
    palette,
    rich_scene,
    shape,
    transform,
    vox,
)
from voxelecs.errors import FormatError
from voxelecs.formats import vox_compressed, vox_limits
from voxelecs.formats.vox import describe, load_vox, read_vox

ROTATIONS = [a | b << 2 | signs << 4 for a, b in itertools.permutations(range(3), 2) for signs in range(8)]


def read(*chunks, frame=0, version=150):
    return read_vox(io.BytesIO(vox(*chunks, version=version)), frame)


def slots(loaded):
    pairs = zip(loaded.cells.tolist(), loaded.palette.indices, strict=True)
    return {tuple(cell): loaded.palette.materials[index].slot for cell, index in pairs}


def matrix(code):
    columns = [code & 3, code >> 2 & 3]
    rows = np.eye(3)[[*columns, 3 - sum(columns)]]
    return rows * [[-1 if code >> bit & 1 else 1] for bit in (4, 5, 6)]


def test_all_48_rotations_and_mirrors_compose_as_matrices_do():
    size, voxels = np.array((3, 4, 5)), np.array([(0, 0, 0, 1), (2, 1, 0, 2), (1, 3, 4, 3)])
    rng = np.random.default_rng(1)
    for outer, inner in zip(ROTATIONS, rng.permutation(ROTATIONS), strict=True):
        loaded = read(
            model(size, voxels.tolist()),
            transform(0, 1, {"r": outer, "t": "10 -20 30"}),
            group(1, [2]),
            transform(2, 3, {"r": inner, "t": "-1 2 7"}),
            shape(3, 0),
        )
        placed = ((voxels[:, :3] + 0.5 - size // 2) @ matrix(inner).T + (-1, 2, 7)) @ matrix(outer).T
        cells = np.floor(placed + np.array((10, -20, 30))).astype(int).tolist()
        assert slots(loaded) == dict(zip(map(tuple, cells), (1, 2, 3), strict=True))


def test_a_transform_a_group_or_a_layer_can_hide_one_path_to_a_shared_node():
    loaded = read(
        dot(1),
        transform(0, 1),
        group(1, [2, 3, 4, 5, 6, 7]),
        transform(2, 9, {"t": "2 0 0"}, hidden=1),
        transform(3, 8, {"t": "3 0 0"}),
        transform(4, 9, {"t": "4 0 0"}, layer=1),
        transform(5, 9, {"t": "5 0 0"}, layer=0, hidden=0),
        transform(6, 9, {"t": "6 0 0"}, layer=-1),
        transform(7, 9, {"t": "7 0 0"}, layer=40),
        group(8, [10], hidden=1),
        group(9, [10]),
        shape(10, 0),
        layer(0, hidden=0),
        layer(1, hidden=1),
        layer(-1, hidden=1),
    )
    assert loaded.cells[:, 0].tolist() == [5, 6, 7]


@pytest.mark.parametrize(("version", "winner"), [(150, 2), (200, 1)])
@pytest.mark.parametrize("far", [1, 10_000, 2**30])
def test_the_version_decides_an_overlap_however_sparse_the_scene(version, winner, far):
    scene = [transform(0, 1), group(1, [2, 3, 4, 5]), shape(2, 0), shape(3, 1)]
    corners = [transform(4, 2, {"t": f"{far} {far} {far}"}), transform(5, 3, {"t": f"-{far} -{far} -{far}"})]
    loaded = read(dot(1), dot(2), *scene, *corners, version=version)
    assert list(slots(loaded).items()) == [((-far,) * 3, 2), ((0, 0, 0), winner), ((far,) * 3, 1)]


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        ([], [1, 2, 3, 3, 3, 3, 3]),
        ([transform(0, 1), shape(1, 2, 0, 1)], [3, 1, 2, 2, 2, 2, 2]),
        ([transform(0, 1), shape(1, 0, 2, 1, frames=[5, 2, 3])], [3, 3, 3, 2, 2, 1, 1]),
        ([transform(0, 1), shape(1, 0, 1, frames=[0, 2], loop=1)], [1, 1, 2, 1, 1, 2, 1]),
    ],
)
def test_several_models_are_frames_of_an_animation(graph, expected):
    shown = [slots(read(dot(1), dot(2), dot(3), *graph, frame=frame)) for frame in range(7)]
    assert shown == [{(0, 0, 0): slot} for slot in expected]


def test_a_transform_slides_between_keys_and_holds_outside_them():
    scene = dot(1), transform(0, 1, {"f": 2, "t": "0 0 0"}, {"f": 6, "t": "8 -7 3"}), shape(1, 0)
    places = [read(*scene, frame=frame).lo for frame in (0, 2, 3, 6, 99)]
    assert places == [(0, 0, 0), (0, 0, 0), (2, -1, 0), (8, -7, 3), (8, -7, 3)]


def test_empty_models_wide_models_repeats_and_unknown_chunks():
    assert read().cells.shape == (0, 3)
    assert read(model((0, 0, 0), []), transform(0, 1), shape(1, 0)).colors.shape == (0, 4)
    wide = model((256, 256, 256), [(0, 0, 0, 1), (255, 255, 255, 2), (0, 0, 0, 3), (9, 9, 9, 0)])
    unknown = chunk("ODD!", b"xyz", children=dot(9))
    loaded = read(unknown, wide, transform(0, 1, {"r": 4 | 16}), shape(1, 0))
    assert slots(loaded) == {(127, -128, -128): 3, (-128, 127, 127): 2}


def test_a_writer_that_left_the_length_out_or_added_padding_is_understood():
    data = vox(dot(1))
    assert len(read_vox(io.BytesIO(data[:16] + ints(0) + data[20:]))) == 1
    assert len(read_vox(io.BytesIO(data + bytes(7)))) == 1


def test_the_default_palette_is_a_cube_and_four_ramps():
    wanted = {
        1: "ffffff",
        2: "ffffcc",
        7: "ffccff",
        215: "000033",
        216: "ee0000",
        226: "00ee00",
        255: "111111",
    }
    loaded = read(model((256, 1, 1), [(slot, 0, 0, slot) for slot in wanted]))
    assert [bytes(color).hex() for color in loaded.colors] == [f"{rgb}ff" for rgb in wanted.values()]


def test_glass_and_glow_come_from_materials_old_and_new_and_not_from_the_palette():
    loaded = read(
        model((9, 1, 1), [(slot, 0, 0, slot) for slot in range(1, 9)]),
        palette(*[(slot, 20, 30, 7) for slot in range(1, 9)]),
        chunk("IMAP", bytes(reversed(range(256)))),
        material(1, type="_diffuse", trans=0.9, emit=1),
        material(2, type="_glass", trans=0.8, weight=1),
        material(3, type="_glass", weight=0.2),
        material(4, type="_emit", emit=0.2, flux=2),
        material(5, type="_emit", emit=0.001),
        material(6, type="_glass", alpha="nan"),
        chunk("MATT", ints(7, 3) + struct.pack("<f", 1) + ints(0)),
        material(8, type="_emit", emit=1e308, flux=1e308),
    )
    assert loaded.colors[:, 0].tolist() == [1, 2, 3, 4, 5, 6, 7, 8]
    assert loaded.colors[:, 3].tolist() == [255, 51, 204, 255, 255, 255, 255, 255]
    assert loaded.glass.tolist() == [False, True, True, False, False, False, False, False]
    assert loaded.glow.tolist() == [0, 0, 0, 9, 1, 0, 15, 15]


def doubling(levels):
    return [group(node, [node + 1] * 2) for node in range(levels)]


def chain(first, length):
    return [transform(node, node + 1) for node in range(first, first + length)]


BIG = chunk("SIZE", ints(1, 1, 1)) + chunk("XYZI", ints(50_000) + b"\0\0\0\1" * 50_000)
REFUSED = {
    "not a MagicaVoxel": b"\x89PNG\r\n\x1a\n" + bytes(40),
    "no MAIN": b"VOX " + ints(150) + chunk("SIZE"),
    "cut short": b"VOX " + ints(150) + b"MAIN" + ints(0, 2**31 - 1),
    "past the end": vox(b"ODD!" + ints(-12, 0)),
    "too short": vox(chunk("SIZE", ints(1, 1, 1)), chunk("XYZI", ints(2**31 - 1))),
    "nGRP' chunk is too short": vox(chunk("nGRP", ints(0, 0, -1))),
    "a side must be": vox(model((2**31 - 1, 1, 1), [])),
    "no SIZE": vox(chunk("XYZI", ints(0))),
    "no voxels": vox(chunk("SIZE", ints(1, 1, 1))),
    "outside it": vox(model((1, 1, 1), [(0, 1, 0, 1)])),
    "contains itself": vox(transform(0, 1), group(1, [2]), transform(2, 1)),
    "lacks node 5": vox(transform(0, 5)),
    "node 0 again": vox(transform(0, 1), group(0, [])),
    "names model -1": vox(dot(1), shape(0, -1)),
    "no rotation": vox(dot(1), transform(0, 1, {"r": 0}), shape(1, 0)),
    "_t should be 3": vox(dot(1), transform(0, 1, {"t": "9" * 5000 + " 0 0"}), shape(1, 0)),
    "beyond": vox(dot(1), transform(0, 1, {"t": f"{2**40} 0 0"}), shape(1, 0)),
    "instances": vox(dot(1), *doubling(60), shape(60, 0)),
    "864 voxels": vox(BIG, *doubling(12), shape(12, 0)),
    "nodes on the paths": vox(dot(1), *doubling(16), *chain(16, 200), shape(216, 0)),
    "nesting": vox(dot(1), *chain(0, 2000), shape(2000, 0)),
    "levels of": vox(dot(1), group(0, [201, 1]), *chain(1, 400), shape(401, 0)),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_file_is_refused_with_its_name_and_cause_in_little_memory(tmp_path, cause):
    path = tmp_path / "bad.vox"
    path.write_bytes(REFUSED[cause])
    tracemalloc.start()
    try:
        with pytest.raises(FormatError, match=f"bad.vox.*{cause}"):
            load_vox(path)
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_CHUNKS", "MAX_FIELDS"])
def test_the_limits_on_a_files_bulk_hold(monkeypatch, limit):
    monkeypatch.setattr(vox_limits, limit, 10)
    with pytest.raises(FormatError, match=" 10"):
        read_vox(io.BytesIO(rich_scene()))


def test_a_graph_that_doubles_nothing_for_ever_is_just_empty():
    assert len(read(*doubling(100), group(100, []))) == 0


def test_a_file_cut_anywhere_is_refused():
    data = rich_scene()
    for length in range(len(data)):
        with pytest.raises(FormatError):
            read_vox(io.BytesIO(data[:length]))


def test_damaged_files_give_a_sound_model_or_a_format_error():
    accepted = [vox_fuzzer.check(*vox_fuzzer.case(seed, [rich_scene()])) for seed in range(600)]
    assert 100 < sum(accepted) < 500


def test_bad_arguments_and_missing_files_are_not_format_errors(tmp_path):
    with pytest.raises(FileNotFoundError):
        load_vox(tmp_path / "none.vox")
    with pytest.raises(ValueError, match="frame"):
        load_vox(tmp_path / "none.vox", frame=-1)
    with pytest.raises(TypeError, match="path"):
        load_vox(0)


def test_describe_tells_the_facts_and_checks_models_that_are_not_shown(tmp_path):
    path = tmp_path / "scene.vox"
    path.write_bytes(rich_scene())
    facts = describe(path)
    assert [facts[label] for label in ("models", "visible instances", "frames")] == ["2", "3", "5"]
    assert facts["colours"] == "3 (2 glass, 1 glowing)"
    path.write_bytes(vox(dot(1), model((1, 1, 1), [(5, 0, 0, 1)])))
    assert len(load_vox(path)) == 1
    with pytest.raises(FormatError, match="outside"):
        describe(path)


@pytest.mark.parametrize("ended", [False, True])
def test_a_compressed_model_equals_a_plain_one(monkeypatch, ended):
    monkeypatch.setattr(vox_compressed, "_PIECE", 7)
    monkeypatch.setattr(vox_compressed, "_BLOCK", 5)
    grid = np.random.default_rng(1).integers(4, size=(3, 4, 5)).astype(np.uint8)
    voxels = [(*cell, grid[tuple(cell)]) for cell in np.argwhere(grid).tolist()]
    scene = transform(0, 1, {"r": 17, "t": "5 -3 2"}), shape(1, 1)
    packed = compressed_model(grid.shape, grid.tobytes("F"), ended)
    assert slots(read(dot(1), packed, *scene)) == slots(read(dot(1), model(grid.shape, voxels), *scene))


def test_a_compressed_model_may_be_longer_than_256():
    assert slots(read(compressed_model((1, 700, 1), bytes(699) + b"\x09"))) == {(0, 699, 0): 9}


@pytest.mark.parametrize(
    ("chunks", "cause"),
    [
        ([compressed_model((2, 2, 2), bytes(7))], "holds 7 of its 8 positions"),
        ([compressed_model((2, 2, 2), bytes(9))], "more than its 8 positions"),
        ([compressed_model((2, -2, 2), b"")], "a side must be"),
        ([compressed_model((2048, 2048, 2048), b"")], "unpack to more than"),
        ([chunk("TDCZ", ints(1, 1, 1) + b"not zlib")], "damaged"),
        ([chunk("TDCZ", ints(1, 1))], "too short"),
    ],
    ids=range(6),
)
def test_a_damaged_compressed_model_is_refused(chunks, cause):
    with pytest.raises(FormatError, match=cause):
        read(*chunks)


@pytest.mark.parametrize("limit", ["MAX_UNPACKED_BYTES", "MAX_CELLS"])
def test_compressed_models_share_the_limits(monkeypatch, limit):
    monkeypatch.setattr(vox_limits, limit, 15)
    packed = compressed_model((2, 2, 2), b"\x01" * 8)
    assert len(read(packed)) == 8
    with pytest.raises(FormatError, match="more than 15 "):
        read(packed, packed)

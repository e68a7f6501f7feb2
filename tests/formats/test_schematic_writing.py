"""Writing `.schem` files, checked with a reader that shares no code with ours."""

import gzip
import io
import json

import numpy as np
import pytest

from tests.support import schematic_files as build
from tests.support.schematic_files import CHEST, INT, INTS, SHORT, Tag, names_by_cell, own_names
from voxelecs import Model
from voxelecs.formats.cells import filled_cells
from voxelecs.formats.loading import load_model
from voxelecs.formats.materials import Material
from voxelecs.formats.model import assemble_model
from voxelecs.formats.schematics import writer

RED, BLUE, GREEN = (255, 0, 0), (0, 0, 255), (0, 255, 0)


def written(model, names=None, progress=lambda fraction: None):
    file = io.BytesIO()
    writer.write_schem(file, model, own_names(model) if names is None else names, progress)
    return file.getvalue()


def fields_of(data):
    plain = gzip.decompress(data)
    assert plain.startswith(b"\x0a\0\x09Schematic")
    return build.parse(plain).value


def as_tags(fields):
    return build.parse(build.nbt(fields))


def test_the_fields_are_those_of_version_2():
    model = Model([(-1, 5, 7), (0, 7, 8), (0, 5, 7)], [RED] * 3, box=((-1, 5, 7), (1, 8, 11)))
    model.texts = {(0, 7, 8): '{"id":"a:b","n":1}'}
    blocks = dict.fromkeys([(0, 0, 2), (1, 1, 0), (1, 0, 2)], 1)
    expected = {
        "Version": 2,
        "DataVersion": 2586,
        "Metadata": {f"WEOffset{axis}": 0 for axis in "XYZ"}
        | {"voxelecs:box": Tag(INTS, [-1, 5, 7, 1, 8, 11])},
        **build.sides((2, 4, 3)),
        "Offset": Tag(INTS, [0, 0, 0]),
        "PaletteMax": 2,
        "Palette": {"minecraft:air": 0, "a:b": 1},
        "BlockData": build.byte_array(build.in_minecraft_order(blocks, (2, 4, 3), 0)),
        "BlockEntities": [{"Pos": Tag(INTS, [1, 1, 0]), "Id": "a:b", "n": 1}],
    }
    assert fields_of(written(model, ["a:b"])) == as_tags(expected).value


def test_indices_of_one_to_three_bytes_match_a_slow_encoder_across_pieces(monkeypatch):
    monkeypatch.setattr(writer, "PIECE", 1000)
    grid = np.random.default_rng(1).permutation(np.arange(-1000, 17_000).clip(0)).reshape(30, 20, 30)
    model = assemble_model(*filled_cells(grid.astype(np.uint16)), lambda n: Material((0, 0, 0, 255)))
    fractions = []
    data = written(model, [f"a:{n}" for n in range(1, 17_000)], fractions.append)
    expected = build.varints(grid[:, ::-1].transpose(2, 1, 0).reshape(-1).tolist())
    assert b"BlockData" + build.byte_array(expected).value in gzip.decompress(data)
    assert fractions == sorted(set(fractions))
    assert (len(fractions), fractions[-1]) == (18, 1)


def test_the_box_cells_and_data_come_back_whatever_the_order_of_the_cells(tmp_path):
    model = Model([(3, -4, 5), (9, -2, 5), (3, -3, 6)], [RED, BLUE, GREEN], box=((0, -9, 2), (12, 0, 8)))
    model.texts = {(9, -2, 5): '{"id":"a:b"}', (3, -4, 5): '{"id":"a:c"}'}
    turned, names = model.turned(), ["a:same", "a:same", "a:other[k=v]"]
    again = load_model(build.write(tmp_path, written(turned, names)))
    expected = dict(
        zip(map(tuple, turned.cells.tolist()), np.array(names)[turned.palette.indices], strict=True)
    )
    assert (names_by_cell(again), again.data) == (expected, turned.data)
    assert (again.lo, again.hi) == (turned.lo, turned.hi)


def test_the_bytes_hold_no_time_or_file_name(tmp_path):
    model = Model([(0, 0, 0)], RED)
    with open(tmp_path / "a.schem", "wb") as file:
        writer.write_schem(file, model, ["a:b"], lambda fraction: None)
    assert (tmp_path / "a.schem").read_bytes() == written(model, ["a:b"])
    assert written(model, ["a:b"])[3:8] == bytes(5)


def test_an_empty_model_is_one_block_of_air(tmp_path):
    data = written(Model([], []))
    assert fields_of(data)["Width"] == Tag(SHORT, 1)
    assert load_model(build.write(tmp_path, data)).size == (0, 0, 0)


@pytest.mark.parametrize(("known", "expected"), [(None, 2586), (1343, 2586), (1519, 1519), (4189, 4189)])
def test_a_data_version_from_before_names_is_replaced(known, expected):
    model = Model([(0, 0, 0)], RED)
    model.data_version = known
    assert fields_of(written(model, ["a:b"]))["DataVersion"] == Tag(INT, expected)


def test_block_entities_keep_their_types_through_a_games_edits(tmp_path):
    model = load_model(build.write(tmp_path, build.structure({(0, 0, 0): "chest"}, {(0, 0, 0): CHEST})))
    original = {name: value for name, value in CHEST.items() if name != "id"}
    original |= {"Pos": Tag(INTS, [0, 0, 0]), "Id": CHEST["id"]}
    assert fields_of(written(model))["BlockEntities"].value == [as_tags(original)]
    chest = model.data[0, 0, 0]
    chest["Items"].insert(0, {"Slot": 9, "Count": 64})
    model.texts = {(0, 0, 0): json.dumps(chest)}
    original["Items"] = [{"Slot": Tag(build.BYTE, 9), "Count": Tag(build.BYTE, 64)}, *CHEST["Items"]]
    assert fields_of(written(model))["BlockEntities"].value == [as_tags(original)]


def test_a_games_own_voxel_data_is_left_out():
    model = Model([(x, 0, 0) for x in range(4)], RED)
    model.texts = {(x, 0, 0): text for x, text in enumerate(("5", '["id"]', '{"id":5}', '{"hp":1}'))}
    model.texts[9, 0, 0] = '{"id":"a:outside"}'
    assert fields_of(written(model, ["a:b"]))["BlockEntities"].value == []


def test_a_side_may_reach_65535(tmp_path):
    model = Model([(0, 0, 0), (0, 65534, 0)], RED)
    assert load_model(build.write(tmp_path, written(model, ["a:b"]))).cells.tolist() == model.cells.tolist()


@pytest.mark.parametrize(
    ("far", "names", "text", "cause"),
    [
        ((65535, 0, 0), ["a:b"], "0", "at most 65,535"),
        ((999, 999, 999), ["a:b"], "0", "536,870,912 voxels"),
        ((1, 1, 1), ["stairs@90"], "0", "'stairs@90' cannot be written"),
        ((1, 1, 1), [], "0", "names must have 1"),
        ((1, 1, 1), ["a:b"], json.dumps({"id": "a", "b": "x" * 70_000}), r"data at \(0, 0, 0\).*65,535"),
    ],
    ids=range(5),
)
def test_what_cannot_be_written_raises_before_any_byte_is(far, names, text, cause):
    model, file = Model([(0, 0, 0), far], RED), io.BytesIO()
    model.texts = {(0, 0, 0): text}
    with pytest.raises(ValueError, match=cause):
        writer.write_schem(file, model, names, lambda fraction: None)
    assert file.getvalue() == b""

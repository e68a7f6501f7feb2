"""Building files that must be refused, with the cause."""

import os
import re
import struct
import zlib

import pytest

from tests.support import schematic_files as build
from tests.support import schematic_fuzzer
from tests.support.schematic_files import CHEST, INTS, LIST, LONG, LONGS, Tag
from voxelecs.errors import FormatError
from voxelecs.formats.loading import load_model
from voxelecs.formats.schematics import limits

BLOCKS = {(0, 0, 0): "a:a", (1, 0, 0): "a:b", (2, 0, 0): "a:c"}
ENTITIES = {(0, 0, 0): {"id": "a:a"}, (1, 0, 0): {"id": "a:b"}}
SPONGE, REGION, STRUCTURE = (make(BLOCKS, ENTITIES) for make in (build.sponge, build.region, build.structure))
LEGACY = build.legacy(dict.fromkeys(BLOCKS, (1, 0)) | {(0, 0, 0): (2, 0), (1, 0, 0): (3, 0)}, ENTITIES)
MTS_HEADER, MTS_BODY = build.mts_parts(BLOCKS)
SOUND = {
    "sponge": SPONGE,
    "litematic": build.litematic(REGION),
    "structure": STRUCTURE,
    "legacy": LEGACY,
    "mts": build.mts(BLOCKS),
}


@pytest.fixture
def refusal(tmp_path):
    def message(contents, name="building"):
        path = build.write(tmp_path, contents, name)
        with pytest.raises(FormatError, match=re.escape(f"cannot read {path}: ")) as caught:
            load_model(path)
        return str(caught.value).removeprefix(f"cannot read {path}: ")

    return message


def without(root, name):
    return {key: value for key, value in root.items() if key != name}


@pytest.mark.parametrize("kind", SOUND)
def test_a_file_cut_at_any_length_is_refused(tmp_path, kind):
    plain = SOUND[kind] if kind == "mts" else build.nbt(SOUND[kind])
    for data in {plain, plain if kind == "mts" else build.gzipped(plain)}:
        path = build.write(tmp_path, data)
        for length in reversed(range(len(data))):
            os.truncate(path, length)
            with pytest.raises(FormatError, match="cut short" if length >= 4 else None):
                load_model(path)


def test_luantis_nodes_cut_below_the_compression_are_refused(refusal):
    for length in range(len(MTS_BODY)):
        assert "too short for its 3 positions" in refusal(MTS_HEADER + zlib.compress(MTS_BODY[:length]))


DAMAGED = [
    (SPONGE | {"Version": 4}, "version 4"),
    (SPONGE | build.sides((65535, 65535, 65535)), "65,535 x 65,535 x 65,535"),
    (SPONGE | build.sides((1000, 384, 1000)), "too short for its 384,000,000 positions"),
    (SPONGE | build.sides((2, 1, 1)), "too long for its 2 positions"),
    (SPONGE | {"Width": -3}, "Width is negative"),
    (SPONGE | {"Width": "3"}, "Width should be of type integer, not string"),
    (SPONGE | {"BlockData": build.byte_array(b"\0\0\x80")}, "too short"),
    (SPONGE | {"BlockData": build.byte_array(b"\xff" * 9)}, "more than five bytes"),
    (SPONGE | {"BlockData": build.byte_array(b"\0\0\x09")}, "index 9, which its palette lacks"),
    (SPONGE | {"Palette": {"a:a": 0, "a:c": 2}}, "index 1, which its palette lacks"),
    (SPONGE | {"Palette": {"a:a": -1}}, "index for 'a:a' is not from 0"),
    (SPONGE | {"Palette": {"a:a": 2**31 - 1}}, "index for 'a:a' is not from 0"),
    (SPONGE | {"Palette": {"a": Tag(LIST, b"\x09\0\0\0\x01" * 200 + bytes(5))}}, "Palette is nested"),
    (SPONGE | {"BlockEntities": [{"Pos": Tag(INTS, [0, 0])}]}, "no Pos of three ints"),
    (SPONGE | {"BlockEntities": [1]}, "list of compounds"),
    (without(SPONGE, "Palette"), "has no Palette"),
    (without(SPONGE, "BlockData"), "has no BlockData"),
    (without(LEGACY, "Blocks"), "the root has no BlockData"),
    (build.litematic(REGION | {"BlockStates": Tag(LONGS, [])}), "too short"),
    (build.litematic(build.region({(0, 0, 0): "a:a"}) | {"BlockStates": Tag(LONGS, [3])}), "index 3"),
    (build.litematic(REGION | {"Size": build.xyz((-(2**31), 2**31 - 1, 5))}), "declares a box"),
    (build.litematic(*[REGION | {"Size": build.xyz((1000, 384, 1000))}] * 2), "positions in its regions"),
    (build.litematic(REGION, REGION | {"Position": build.xyz((Tag(LONG, 2**63 - 1), 0, 0))}), "far apart"),
    (build.litematic(REGION, REGION | {"Position": build.xyz((2**29,) * 3)}), "far apart"),
    (build.litematic(REGION | {"BlockStatePalette": [{}]}), "has no Name"),
    (
        build.litematic(REGION | {"BlockStatePalette": [{"Name": "a", "Properties": {"b": "c,d=e"}}]}),
        "of 'a'",
    ),
    (build.litematic(REGION | {"TileEntities": [CHEST]}), "no integer x"),
    (build.litematic(without(REGION, "Size")), "a region has no Size"),
    (STRUCTURE | {"blocks": [{"pos": [0, 0, 0], "state": -1}]}, "state -1"),
    (STRUCTURE | {"blocks": [{"pos": [0, 0, 0], "state": 3}]}, "state 3"),
    (STRUCTURE | {"blocks": [{"pos": [x, 0, 0], "state": 0} for x in (-(2**31), 2**31 - 1)]}, "far apart"),
    (STRUCTURE | {"blocks": [{"pos": [0.0, 0.0, 0.0], "state": 0}]}, "no pos of three ints"),
    (without(STRUCTURE, "palette") | {"palettes": []}, "palettes is empty"),
    (LEGACY | {"Materials": "Pocket"}, "those of 'Pocket'"),
    (LEGACY | {"Data": build.byte_array(b"\0")}, "Data has 1 bytes"),
    (LEGACY | {"AddBlocks": build.byte_array(b"\0")}, "AddBlocks has 1 bytes"),
    (LEGACY | build.sides((4, 1, 1)), "Blocks has 3 bytes"),
    (LEGACY | {"SchematicaMapping": {"mod:a[b=c]": 2}}, "not well formed"),
    (build.mts(BLOCKS, version=5), "version 5"),
    (b"MTSM" + struct.pack(">4H", 4, 65535, 65535, 65535), "declares a box"),
    (MTS_HEADER + zlib.compress(b"\0\x03" + MTS_BODY[2:]), "id 3, and it lists 3 names"),
    (MTS_HEADER + zlib.compress(MTS_BODY + b"\0"), "too long"),
    (MTS_HEADER + b"not zlib", "damaged"),
    (build.mts({(0, 0, 0): "a" * 513}), "512 bytes in a node's name"),
    (build.mts({(0, 0, 0): "a:b[c=d]"}), "not well formed"),
]


@pytest.mark.parametrize(("contents", "cause"), DAMAGED, ids=[cause for _, cause in DAMAGED])
def test_an_inconsistent_file_is_refused_with_the_cause(refusal, contents, cause):
    assert cause in refusal(contents)


@pytest.mark.parametrize(
    "name",
    ["", "a@90", "a[", "a]", "a[b]", "a[b=]", "a[b=c]d", "a[b=c,b=d]", "a[b= c]", "[b=c]", "a\n", "\x1b[2J",
     "a\u202e", "a" * 600],
    ids=range(14),
)  # fmt: skip
def test_a_name_that_is_not_well_formed_is_refused_and_quoted_safely(refusal, name):
    message = refusal(build.sponge({(0, 0, 0): name}))
    assert message.startswith("the block name '")
    assert message.isascii()
    assert message.isprintable()
    assert len(message) < 200


NBT_KINDS = ["sponge", "litematic", "structure", "legacy"]


@pytest.mark.parametrize(
    ("limit", "value", "kinds", "cause"),
    [
        ("MAX_FILE_BYTES", 20, SOUND, "20 bytes"),
        ("MAX_NBT_BYTES", 100, NBT_KINDS, "100 bytes once unpacked"),
        ("MAX_VOLUME", 2, ["sponge", "litematic", "legacy", "mts"], "limit is 2 positions"),
        ("MAX_CELLS", 2, SOUND, "2 blocks"),
        ("MAX_TAGS", 9, NBT_KINDS, "9 tags"),
        ("MAX_FIELDS", 2, NBT_KINDS, "2 fields in the root"),
        ("MAX_PARTS", 0, ["litematic"], "0 entries in Regions"),
        ("MAX_NAMES", 2, SOUND, "2 different blocks"),
        ("MAX_PALETTE_BYTES", 9, ["sponge", "litematic", "structure"], "9 bytes"),
        ("MAX_BLOCK_ENTITIES", 1, NBT_KINDS, "1 block entities"),
        ("MAX_BLOCK_ENTITY_BYTES", 9, NBT_KINDS, "9 bytes of block entities"),
    ],
)
def test_each_limit_is_held(refusal, monkeypatch, limit, value, kinds, cause):
    monkeypatch.setattr(limits, limit, value)
    for kind in kinds:
        assert cause in refusal(SOUND[kind])


@pytest.mark.parametrize(("limit", "value"), [("MAX_CELLS", 3), ("MAX_BLOCK_ENTITIES", 2), ("MAX_VOLUME", 3)])
def test_a_litematics_regions_share_the_limits(refusal, tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    assert len(load_model(build.write(tmp_path, build.litematic(REGION)))) == 3
    assert f"more than {value} " in refusal(build.litematic(REGION, REGION))


MISTAKES = [
    (b"\n\0\0\x03\x0e\0format_version\x01\0\0\0", "house", "Bedrock .mcstructure"),
    (b"\n\0\0\0\x10\x0b\0\0\n\0\0\x08", "level.dat", "Bedrock world's level.dat"),
    ({"Data": {"LevelName": "World"}}, "a", "level.dat"),
    ({"DataVersion": 1343, "Level": {}}, "a", "chunk"),
    ({"xPos": 0, "sections": []}, "a", "chunk"),
    ({"\x1b[2J": 1}, "a", r"its first fields are '\x1b[2J'"),
    (bytes(8192), "r.0.0.mca", "region"),
    (b"PK\x03\x04", "a.schem", "zip"),
    (b'5:return {{["x"] = 0}}', "a.mts", ".we file"),
    (b"SQLite format 3\0", "a", "saved world"),
    (b"glTF\x02\0\0\0", "a", "mesh"),
    (b"\n# a cube\nv 0 0 0\n", "a.OBJ", "mesh"),
    (b"\n<!DOCTYPE html>", "a.schem", "web page"),
    (build.gzipped(build.gzipped(build.nbt(SPONGE))), "a", "once too often"),
    (b"", "a.schem", "empty"),
    (b"hello", "a.schem", "it is not a .vox, .schem"),
]


@pytest.mark.parametrize(("contents", "name", "cause"), MISTAKES, ids=[each[2] for each in MISTAKES])
def test_a_file_of_another_kind_is_called_what_it_seems_to_be(refusal, contents, name, cause):
    assert cause in refusal(contents, name)


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(FormatError, match="a folder, such as a saved world"):
        load_model(tmp_path)


@pytest.mark.parametrize("parser", [name for name in schematic_fuzzer.PARSERS if name != "nbt"])
def test_damaged_files_give_a_sound_model_or_a_format_error(tmp_path, parser):
    accepted = [schematic_fuzzer.play_round(parser, seed, tmp_path / "case") for seed in range(60)]
    assert 10 < sum(accepted) < 50

"""Block entities as voxel data."""

import json
import math
import pickle

import pytest

from tests.support import schematic_files as build
from tests.support.schematic_files import BYTE, CHEST, DOUBLE, FLOAT, LIST, Tag
from voxelecs import Flat, VoxelWorld
from voxelecs.formats.loading import load_model
from voxelecs.formats.schematics import block_entities
from voxelecs.voxels.edits.codec import TEXT_LIMIT, canonical_json

BLOCKS = {(1, 0, 0): "stone", (2, 3, 4): "chest"}
ENTITIES = {(2, 3, 4): CHEST}
AS_JSON = {
    "id": "minecraft:chest",
    "Items": [
        {"Slot": 0, "id": "minecraft:apple", "Count": 3},
        {"Slot": 5, "id": "minecraft:bow", "Count": 1, "tag": {"Damage": 7}},
    ],
    "Lock": "",
    "Seed": -(2**63),
    "Speed": 0.25,
    "Owner": [1, -2, 3, 4],
    "nbt_types": {
        "Items": {"Slot": "byte", "Count": "byte", "tag": {"Damage": "short"}},
        "Seed": "long",
        "Speed": "float",
        "Owner": "int array",
    },
}
ROOTS = {
    **{f"sponge {version}": build.sponge(BLOCKS, ENTITIES, version) for version in (1, 2, 3)},
    "litematic": build.litematic(build.region(BLOCKS, ENTITIES, (7, 8, 9))),
    "litematic 1": build.litematic(build.region(BLOCKS, {(2, 3, 4): {"TileNBT": CHEST}})),
    "structure": build.structure(BLOCKS, {(2, 3, 4): CHEST | build.xyz((100, 64, 100))}),
    "legacy": build.legacy({(1, 0, 0): (1, 0), (2, 3, 4): (54, 2)}, {(2, 3, 4): CHEST | {"id": "Chest"}}),
}


@pytest.fixture
def load(tmp_path):
    return lambda contents: load_model(build.write(tmp_path, contents))


@pytest.mark.parametrize("kind", ROOTS)
def test_every_format_gives_the_same_json(load, kind):
    model = pickle.loads(pickle.dumps(load(ROOTS[kind])))
    assert dict(model.texts) == {(1, 0, 3): canonical_json(AS_JSON)}
    assert model.turned().data == {(4, 1, 3): AS_JSON}


def test_one_with_no_block_is_dropped_and_the_last_at_a_block_counts(load):
    root = build.sponge(BLOCKS, dict.fromkeys([(0, 0, 0), (-1, 0, 0), (2**31 - 1,) * 3, (1, 0, 0)], CHEST))
    root["BlockEntities"].append({"Pos": [1, 0, 0], "Id": "a:last"})
    assert load(root).data == {(0, 4, 0): {"id": "a:last"}}


def test_a_field_named_data_is_a_wrapper_only_in_sponge_3(load):
    for version in (2, 3):
        model = load(build.sponge(BLOCKS, {(1, 0, 0): {"id": "a:a", "Data": {"b": 1}}}, version))
        assert model.data == {(0, 4, 0): {"id": "a:a", "Data": {"b": 1}}}


@pytest.mark.parametrize(
    ("block", "fields", "expected"),
    [
        ("barrel[open=false]", {}, "minecraft:barrel"),
        ("oak_wall_sign", {}, "minecraft:sign"),
        ("oak_wall_hanging_sign", {"id": 5}, "minecraft:hanging_sign"),
        ("spawner", {"id": "MobSpawner"}, "minecraft:mob_spawner"),
        ("dispenser", {"id": "Trap"}, "minecraft:dispenser"),
        ("mod:tank", {"id": "TileTank"}, "TileTank"),
    ],
)
def test_a_missing_or_old_id_becomes_todays(load, block, fields, expected):
    model = load(build.litematic(build.region({(0, 0, 0): block}, {(0, 0, 0): fields})))
    assert model.data == {(0, 0, 0): {"id": expected}}


def nested(levels):
    return Tag(LIST, b"\x09\0\0\0\x01" * (levels - 1) + b"\x01\0\0\0\x01\x07")


def test_what_voxel_data_cannot_hold_is_left_out_so_that_the_model_pastes_and_saves(load, tmp_path):
    assert block_entities.MAX_TEXT == TEXT_LIMIT
    entities = [
        {"odd": [Tag(FLOAT, math.nan)], "far": Tag(DOUBLE, math.inf), "text": "\x1b[2J__import__('os')\0😀"},
        {"deep": nested(96), "deeper": nested(97), "deepest": nested(500)},
        {"small": Tag(BYTE, 1), "large": build.byte_array(bytes(TEXT_LIMIT))},
        {"escaped": ["\x01" * 60_000] * 3, "kept": ["\x01" * 60_000] * 2, "nbt_types": 1},
    ]
    places = [(x, 0, 0) for x in range(len(entities))]
    model = load(build.structure(dict.fromkeys(places, "chest"), zip(places, entities, strict=True)))
    data = list(model.data.values())
    assert [each.get("nbt_left_out") for each in data] == [
        None,
        ["deeper", "deepest"],
        ["large"],
        ["escaped", "nbt_types"],
    ]
    assert (data[0]["odd"], data[0]["far"], data[0]["text"]) == (["NaN"], "Infinity", entities[0]["text"])
    for text in model.texts.values():
        assert canonical_json(json.loads(text)) == text
    with VoxelWorld(Flat(), path=tmp_path / "world") as world:
        world.paste(model, (0, 0, 5))
    with VoxelWorld(Flat(), path=tmp_path / "world") as world:
        assert [world.data[x, 0, 5] for x in range(len(data))] == data

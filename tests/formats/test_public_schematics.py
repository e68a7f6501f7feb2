"""Buildings that people saved from Minecraft and Luanti, against the answers of other readers."""

import collections
import functools
import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from tests.support import schematic_files as build
from voxelecs.formats.loading import load_model
from voxelecs.formats.schematics.legacy_ids import modern_name
from voxelecs.formats.schematics.names import properties_of, type_of
from voxelecs.formats.schematics.writer import write_schem

FOLDER = Path(__file__).resolve().parents[2].parent / "shared" / "schematics"
if not (FOLDER / "expected.json").is_file():
    pytest.skip("the public schematics are not beside the repository", allow_module_level=True)
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@functools.cache
def loaded(name):
    return load_model(FOLDER / name)


def name_at(model, cell):
    (row,) = np.flatnonzero((model.cells == cell).all(axis=1))
    return model.palette.materials[model.palette.indices[row]].name


@pytest.mark.parametrize("name", EXPECTED)
def test_the_cells_match_other_readers(name):
    model, expected = loaded(name), EXPECTED[name]
    assert (model.cells.dtype, model.cells.shape) == (np.int32, (expected["cells"], 3))
    assert (model.lo, list(model.hi)) == ((0, 0, 0), expected["size"])
    assert hashlib.sha256(model.cells.astype("<i4").tobytes()).hexdigest() == expected["cells_sha256"]
    assert len(model.texts or ()) == expected["block_entities"]


@pytest.mark.parametrize("name", [name for name in EXPECTED if not name.endswith(".schematic")])
def test_the_names_match_other_readers(name):
    model, expected = loaded(name), EXPECTED[name]
    states = [material.name for material in model.palette.materials]
    types = np.array([type_of(state) for state in states], object)[model.palette.indices].tolist()
    assert collections.Counter(types) == expected["types"]
    assert hashlib.sha256("\n".join(types).encode()).hexdigest() == expected["types_sha256"]
    if name.endswith(".mts"):
        assert len({(type_of(s), properties_of(s).get("param2")) for s in states}) == expected["states"]
    else:
        assert len({(type_of(s), frozenset(properties_of(s).items())) for s in states}) == expected["states"]
    for probe in expected["probes"]:
        state = probe["state"] + (f"[param2={probe['param2']}]" if probe.get("param2") else "")
        assert name_at(model, probe["pos"]) == state


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.endswith(".schematic")])
def test_old_ids_stand_where_other_readers_find_them(name):
    for probe in EXPECTED[name]["probes"]:
        found, stored = name_at(loaded(name), probe["pos"]), modern_name(probe["id"], probe["data"])
        assert type_of(found) == type_of(stored)
        assert all(properties_of(found).get(k) == properties_of(stored).get(k) for k in ("half", "axis"))
        if "_door" not in found:
            assert properties_of(found).get("facing") == properties_of(stored).get("facing")


def test_stairs_stripped_of_their_shapes_get_back_those_that_the_game_gave_them(tmp_path):
    house = build.names_by_cell(loaded("prismarine_smallhouse1.schem"))
    stairs = {cell: properties_of(name) for cell, name in house.items() if "_stairs[" in name}
    old = {
        (x, z, 99 - y): (
            53,
            ["east", "west", "south", "north"].index(own["facing"]) + 4 * (own["half"] == "top"),
        )
        for (x, y, z), own in stairs.items()
    }
    found = [
        properties_of(name)["shape"] for name in load_model(build.write(tmp_path, build.legacy(old))).names
    ]
    assert found == [own["shape"] for own in stairs.values()]
    assert len(set(found)) == 5


@pytest.mark.parametrize("name", [name for name in EXPECTED if "large" not in name])
def test_a_building_survives_being_written_as_a_schem(name, tmp_path):
    model = loaded(name)
    with open(tmp_path / "again.schem", "wb") as file:
        write_schem(file, model, build.own_names(model), lambda fraction: None)
    again = load_model(tmp_path / "again.schem")
    assert np.array_equal(again.cells, model.cells)
    assert np.array_equal(again.names, model.names)
    assert again.data == model.data

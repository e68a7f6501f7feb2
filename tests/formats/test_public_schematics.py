"""Buildings that people saved from Minecraft and Luanti, against the answers of other readers."""

import collections
import functools
import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from voxelecs.formats.loading import load_model
from voxelecs.formats.schematics.names import properties_of, type_of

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

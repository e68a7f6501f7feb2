"""Files that people saved from MagicaVoxel, against the answers of other readers."""

import hashlib
import io
import json
from pathlib import Path

import numpy as np
import pytest

from voxelecs.formats.vox import describe, load_vox, read_vox
from voxelecs.formats.vox_writer import write_model

FOLDER = Path(__file__).resolve().parents[2].parent / "shared" / "vox"
if not (FOLDER / "expected.json").is_file():
    pytest.skip("the public .vox files are not beside the repository", allow_module_level=True)
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_the_scene_matches_other_readers_and_survives_rewriting(name):
    model, expected = load_vox(FOLDER / name), EXPECTED[name]
    assert (model.cells.dtype, model.colors.dtype) == (np.int32, np.uint8)
    assert model.cells.shape == (expected["cells"], 3)
    assert model.colors.shape == (expected["cells"], 4)
    assert list(model.size) == expected["size"]
    assert expected["min_corner"] in (None, list(model.lo))
    assert len(np.unique(model.colors[:, :3], axis=0)) == expected["colors"]
    cells = (model.cells - np.array(model.lo)).astype("<i4")
    assert hashlib.sha256(cells.tobytes()).hexdigest() == expected["cells_sha256"]

    file = io.BytesIO()
    write_model(file, model, lambda fraction: None)
    again = read_vox(io.BytesIO(file.getvalue()))
    assert np.array_equal(again.cells, model.cells)
    assert np.array_equal(again.palette.indices, model.palette.indices)
    assert again.palette.materials == model.palette.materials


def test_glass_and_glow_come_from_the_materials():
    assert load_vox(FOLDER / "godot_icon.vox").glass.any()
    assert load_vox(FOLDER / "voxformat_materials.vox").glow.any()
    assert not load_vox(FOLDER / "blender_signpost.vox").glass.any()


def test_describe_counts_models_and_instances():
    facts = describe(FOLDER / "ogt_multi_model_scene.vox")
    assert (facts["models"], facts["visible instances"], facts["voxels"]) == ("41", "104", "12,926")

"""data/version-1.db was written by the first release. It stays as it is, and must open for good.

It holds saved chunks (mixed, uniform, and one whose data fills several rows), pending writes of all six kinds
from several saves, voxel data, a note, a scheduled tick, bounds, a game's own block and blocks made from
colours. The same edits lie at x = 0, in saved chunks, and at x = 32, as pending writes.

data/version-2.db is that file after its migration, with a game's blob and rows of merged writes.
"""

import hashlib
import shutil
from pathlib import Path

import numpy as np
import pytest

from voxelecs import Blocks, RawVoxels, VoxelWorld, tick
from voxelecs.voxels.saving.report import examine

SAVE = Path(__file__).parent / "data" / "version-1.db"
SEED, BOUNDS = -(2**65) - 7, ((-200, -200, -100), (200, 200, 300))
BOX = (slice(-40, 72), slice(-24, 24), slice(-16, 48))
DIGEST = "6a5451e9a3138f3d"
SIGN = {"text": "Caf\u00e9 \U0001f3d4", "lines": [1, 2.5, None, True]}


def digest(world):
    """Of the names, so that it does not depend on ids."""
    ids = world[BOX]
    names = sorted(world.blocks.name(block) for block in np.unique(ids))
    ranks = np.zeros(len(world.blocks), "<u2")
    ranks[[world.blocks[name] for name in names]] = range(len(names))
    return hashlib.sha256(" ".join(names).encode() + ranks[ids].tobytes()).hexdigest()[:16]


@pytest.fixture(params=[1, 2])
def world(tmp_path, request):
    blocks = Blocks()
    blocks.add("a block of a later game")
    return VoxelWorld(
        path=shutil.copy(SAVE.with_stem(f"version-{request.param}"), tmp_path), blocks=blocks, light=False
    )


def test_the_file_is_the_original_and_is_sound(tmp_path):
    assert hashlib.sha256(SAVE.read_bytes()).hexdigest()[:16] == "1adadeb091c0e8d4"
    assert examine(Path(shutil.copy(SAVE, tmp_path))).problems == []


def test_it_holds_its_edits_on_the_same_ground(world):
    assert (world.generator.name, world.generator.version) == ("voxelecs.Terrain", 1)
    assert (world.seed, world.chunk_size, world.bounds) == (SEED, 16, BOUNDS)
    assert dict(world.notes) == {"player": {"at": [0.5, 0.5, 30]}}
    assert world.blocks.is_placeholder("ruby")
    for x in (0, 32):
        places = (
            (x + 1, 2, 3),
            (x, 0, 8),
            (x + 3, 0, 8),
            (x, 9, 9),
            (x + 15, 9, 9),
            (x, 12, 5),
            (x + 8, 0, 20),
        )
        names = [world.blocks.name(world[place]) for place in places]
        assert names == ["lamp", "ruby", "air", "brick", "stairs@90", "#ff8000*9", "glass"]
        data = world.data.within((x, -16, 0), (x + 16, 16, 16))
        assert data == {(x + i, 0, 8): {**SIGN, "number": i} for i in range(2)}
    assert (world[-32:-16, 0:16, 32:48] == world.blocks["planks"]).all()
    assert digest(world) == DIGEST


def test_version_2_holds_its_blob_and_its_merged_writes(tmp_path):
    file = Path(shutil.copy(SAVE.with_stem("version-2"), tmp_path))
    assert examine(file).problems == []
    world = VoxelWorld(path=file, light=False)
    assert world.resource(RawVoxels).read_blobs("mine", [(1, -2, 3)]) == {(1, -2, 3): b"\0\xff"}
    assert (world.blocks.name(world[150, 0, 250]), world.data[150, 0, 250]) == ("brick", 19)


def test_its_scheduled_tick_comes(world):
    heard = []
    world.rules.on_tick("lamp", lambda *arguments: heard.append(world.rules.steps))
    world.add_viewer((0, 0, 0), 16, meshes=False)
    world.settle()
    for _ in range(200):
        tick(0.05)
    assert heard == [40]

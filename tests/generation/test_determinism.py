import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tests.support.generation import SAMPLES, cube, fingerprint
from voxelecs.blocks.registry import Blocks
from voxelecs.generation.generator import from_identity

# Saves hold only edited chunks, so these must never change. To alter a generator, give it a new version.
PINNED = {
    "empty": "a434a6ea17a10cff",
    "flat": "2c181f10eea23ca1",
    "terrain": "ea08bf313b48e5b1",
    "village": "30d86eb761ce47e8",
    "planet": "33f9ab54a9959bea",
    "large planet": "014d4241f760d344",
    "heightmap": "91c28d311f3e6a6f",
}

every_sample = pytest.mark.parametrize("name", SAMPLES)


@every_sample
def test_version_1_never_changes(name):
    assert SAMPLES[name][0].version == 1
    assert fingerprint(name) == PINNED[name]


@pytest.mark.slow
def test_a_processor_without_vector_extensions_gives_the_same_voxels():
    script = "from tests.support.generation import *; print(*map(fingerprint, SAMPLES))"
    environment = {**os.environ, "NUMBA_CPU_NAME": "generic"}
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=root, text=True)
    assert output.split() == [PINNED[name] for name in SAMPLES]


@every_sample
@pytest.mark.parametrize("step", [1, 2, 16])
def test_voxels_do_not_depend_on_chunk_size_order_or_thread(name, step):
    generator, corners = SAMPLES[name]
    blocks, rng = Blocks.default(), np.random.default_rng(step)
    bound = generator.bound_to(blocks, -5)
    for corner in corners[-2:]:
        corner = np.array(corner) // step * step + (32, 32, 32)
        whole = np.empty((64, 64, 64), np.uint16)
        bound.fill(whole, *corner, step)
        for size in (16, 32, 64):
            offsets = rng.permutation(np.argwhere(np.ones((64 // size,) * 3)) * size)
            batches = np.array_split(corner + offsets * step, 3)
            with ThreadPoolExecutor(3) as pool:
                results = pool.map(bound.chunks, batches, [size] * 3, [step] * 3)
            for (i, j, k), packed in zip(offsets, (p for batch in results for p in batch), strict=True):
                assert (packed.dense(size) == whole[i : i + size, j : j + size, k : k + size]).all()


@every_sample
def test_a_box_of_any_shape_is_a_part_of_the_same_world(name):
    generator, corners = SAMPLES[name]
    blocks, rng = Blocks.default(), np.random.default_rng(2)
    whole, bound = cube(generator, corners[0], 128, 4, blocks), generator.bound_to(blocks, 4)
    for _ in range(25):
        lo = rng.integers(0, 128, 3)
        part = np.empty(np.minimum(rng.choice([1, 3, 20, 90], 3), 128 - lo), np.uint16)
        bound.fill(part, *(lo + corners[0]))
        assert (part == whole[tuple(map(slice, lo, lo + part.shape))]).all()


@every_sample
@pytest.mark.parametrize("step", [1, 2, 8])
def test_the_survey_and_the_ceiling_never_claim_too_much(name, step, monkeypatch):
    generator, corners = SAMPLES[name]
    bound, extent = generator.bound_to(Blocks.default(), 11), 16 * step
    x, y, z = np.array(corners[0]) // extent * extent
    column = [
        (x + i * 3 * extent, y + i * 2 * extent, z + k * extent) for i in range(5) for k in range(-22, 24)
    ]
    origins = np.array(column)
    claims = bound.survey(origins, extent, step)
    monkeypatch.setattr(bound, "_survey", lambda origins, *_: np.full(len(origins), -1, np.int32))
    assert (claims >= 0).sum() > 20
    for origin, claim, packed in zip(origins, claims, bound.chunks(origins, 16, step), strict=True):
        assert claim in (-1, packed.handle)
        assert origin[2] < bound.ceiling or packed.handle == 0


@every_sample
def test_an_identity_survives_json_and_rebuilds_unless_it_needs_the_games_data(name):
    generator = SAMPLES[name][0]
    identity = json.loads(json.dumps(generator.identity(), allow_nan=False))
    assert identity == generator.identity()
    rebuilt = from_identity(identity)
    if name in ("village", "planet", "heightmap"):
        assert rebuilt is None
    else:
        assert rebuilt.identity() == identity

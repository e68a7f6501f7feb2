"""Meshes into voxels, beside trimesh's quickest way to do the same.

The peer needs scipy, rtree and embreex, which are not among the development dependencies. Without them it is
left out. Its `subdivide` method and its other fills are slower, and run only for the case `methods`.
"""

from __future__ import annotations

import importlib.util
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import trimesh
from PIL import Image

from benchmarks.harness import Row, measure, ratios
from voxelecs.features.voxelizing.voxelize import voxelize

FORMS = {"shell": {}, "solid": {"solid": True}, "smooth": {"smooth": True}}


def lumpy_ball(subdivisions: int, textured: bool = False) -> trimesh.Trimesh:
    mesh = trimesh.creation.icosphere(subdivisions)
    points = np.array(mesh.vertices)
    mesh.vertices = points * (1 + 0.08 * np.sin(5 * points).sum(axis=1, keepdims=True))
    if textured:
        blotches = Image.fromarray(np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8))
        image = blotches.resize((1024, 1024), Image.Resampling.BICUBIC)
        mesh.visual = trimesh.visual.TextureVisuals(uv=points[:, :2] / 2 + 0.5, image=image)
    return mesh


def peer(mesh: trimesh.Trimesh, size: int, method: str, fill: str | None) -> None:
    # A new mesh each time, or trimesh would keep the tree that it builds for rays.
    fresh = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    grid = fresh.voxelized(fresh.extents.max() / size, method=method)
    if fill:
        grid.fill(fill)


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1e3


def peak_megabytes(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def rows(quick: bool, *cases: str) -> Iterator[Row]:
    size, repeats = (64, 2) if quick else (256, 5)
    has_peer = all(map(importlib.util.find_spec, ("scipy", "rtree", "embreex")))
    for subdivisions in (2, 4 if quick else 7):
        plain, textured = lumpy_ball(subdivisions), lumpy_ball(subdivisions, textured=True)
        name = f"{len(plain.faces):,} triangles at {size}"
        for form, options in FORMS.items():
            ours, painted = (partial(voxelize, mesh, size, **options) for mesh in (plain, textured))
            for label, work in ((form, ours), (f"textured {form}", painted)):
                samples = [seconds * 1e3 for seconds in measure(work, repeats)]
                yield Row(f"voxelize, {label}: {name}", samples, "ms", f"peak {peak_megabytes(work):.0f} MB")
            if not has_peer or form == "smooth":
                continue
            # The quickest fill leaks through the gaps that the rays leave, but is still the one to beat.
            theirs = partial(peer, plain, size, "ray", "holes" if form == "solid" else None)
            theirs()
            turns = [[milliseconds(work) for work in (theirs, ours, painted)] for _ in range(repeats)]
            peers, *own = zip(*turns, strict=True)
            yield Row(f"trimesh, {form}: {name}", peers, "ms", "it gives no colours")
            for label, samples in zip((form, f"textured {form}"), own, strict=True):
                yield Row(f"trimesh over voxelize, {label}: {name}", ratios(peers, samples), "x")
        if has_peer and "methods" in cases:
            for method, fill in (("subdivide", None), ("ray", "base"), ("ray", "orthographic")):
                samples = [milliseconds(partial(peer, plain, size, method, fill))]
                yield Row(f"trimesh, {method} with fill {fill}: {name}", samples, "ms")
    if not quick:
        for label, mesh in (("shell", plain), ("textured shell", textured)):
            work = partial(voxelize, mesh, 1024)
            samples = [seconds * 1e3 for seconds in measure(work, 2)]
            name = f"voxelize, {label}: {len(mesh.faces):,} triangles at 1024"
            yield Row(name, samples, "ms", f"peak {peak_megabytes(work):.0f} MB")

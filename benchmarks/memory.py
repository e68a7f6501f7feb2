"""Memory, and the cost of far tiles. Each figure comes from a new process."""

from __future__ import annotations

from collections.abc import Iterator

import esper
import psutil

from benchmarks.games import SEEDS, height_above, seconds_to_load, world_with_viewer
from benchmarks.harness import Row, apart, ratios
from benchmarks.streaming import SPEED
from voxelecs import ChunkMesh


def rows(quick: bool) -> Iterator[Row]:
    seeds = SEEDS[: 1 if quick else 3]
    plain = [apart(_load, seed, 512, 0) for seed in seeds]
    far = [apart(_load, seed, 256, 4096) for seed in seeds]
    yield Row("memory at distance 512, above an empty world", [run["memory"] for run in plain], "MB")
    yield Row("triangles at distance 512", [run["triangles"] / 1e6 for run in plain], "million")
    for what in ("load time", "memory", "triangles"):
        over = ratios([run[what] for run in far], [run[what] for run in plain])
        yield Row(f"distance 256 with far 4096, over plain 512: {what}", over, "x")
    minutes = 1 if quick else 10
    readings = apart(_long_flight, SEEDS[0], 60 * minutes * SPEED)
    half = len(readings) // 2
    yield Row(f"memory along a {minutes}-minute flight", readings, "MB")
    yield Row(
        "its peak in the second half, over the first",
        [max(readings[half:]) / max(readings[:half])],
        "x",
    )


def megabytes() -> float:
    return psutil.Process().memory_info().rss / 1e6


def _load(seed: int, view_distance: int, far_distance: int) -> dict[str, float]:
    with world_with_viewer(seed, view_distance=view_distance, far_distance=far_distance) as (world, _):
        empty = megabytes()
        seconds = seconds_to_load(world)
        meshes = [mesh.current for _, mesh in esper.get_component(ChunkMesh) if mesh.current is not None]
        triangles = sum(mesh.triangle_count for mesh in meshes)
        return {"load time": seconds, "memory": megabytes() - empty, "triangles": triangles}


def _long_flight(seed: int, distance: int) -> list[float]:
    """The flight's distance, covered as fast as the world can follow."""
    with world_with_viewer(seed, 2, view_distance=512) as (world, viewer):
        empty, readings = megabytes(), []
        for x in range(0, distance, 100):
            viewer.position = (x, 0, height_above(world, x, 0))
            world.settle()
            readings.append(megabytes() - empty)
        return readings

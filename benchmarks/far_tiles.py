"""What far tiles cost, once the near chunks are loaded. `--against` compares with another checkout."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Iterator

import esper

from benchmarks.games import SEEDS
from benchmarks.harness import Row
from voxelecs import ChunkMesh, FarTile, Planet, Terrain, ThreadPoolManager, VoxelWorld


def _shady(world: VoxelWorld) -> None:
    world.blocks.redefine("leaves", absorb=1)
    world.blocks.redefine("water", absorb=(2, 1, 1))


def _town(world: VoxelWorld) -> None:
    rng = random.Random(0)
    for _ in range(400):
        x, y = rng.randrange(300, 900), rng.randrange(-300, 300)
        world[x, y, max(world.generator.height_at(x, y, world.seed), 0) + 1] = "lamp"


def _sculpted(world: VoxelWorld) -> None:
    rng = random.Random(0)
    for _ in range(50):
        for brush in (world.sculpt.add, world.sculpt.dig):
            x, y = rng.randrange(300, 900), rng.randrange(-300, 300)
            brush((x, y, world.generator.height_at(x, y, world.seed)), 12)


def rows(quick: bool) -> Iterator[Row]:
    cases: dict[str, Callable[[VoxelWorld], None] | None] = {"Terrain": None, "Planet": None}
    cases["Terrain with 400 lamps"] = _town
    with VoxelWorld() as world:
        if hasattr(world.blocks, "redefine"):  # release 1.0 lacks it
            cases["Terrain with leaves and water that absorb"] = _shady
        if hasattr(world, "sculpt"):
            cases |= {"Smooth Terrain": None, "Smooth Terrain with 100 hills and pits": _sculpted}
            _load("Smooth Terrain", None, SEEDS[0])
    _load("Terrain", None, SEEDS[0])  # loads the kernels
    for name, prepare in cases.items():
        seconds, triangles = zip(
            *(_load(name, prepare, seed) for seed in SEEDS[: 1 if quick else 3]), strict=True
        )
        yield Row(f"{name}: processor time", list(seconds), "s")
        yield Row(f"{name}: triangles", [count / 1e6 for count in triangles], "million")


def _load(name: str, prepare: Callable[[VoxelWorld], None] | None, seed: int) -> tuple[float, int]:
    generator, height = (Planet(400), 460) if name == "Planet" else (Terrain(), 60)
    if name.startswith("Smooth"):
        generator = Terrain(smooth=True)
    with (
        ThreadPoolManager(0) as pool,
        VoxelWorld(generator, seed=seed, view_distance=256, pool=pool, budget_ms=None) as world,
    ):
        if prepare is not None:
            prepare(world)
        world.add_viewer((0, 0, height))
        world.settle(600)
        world.far_distance = 2048 if name == "Planet" else 4096
        start = time.process_time()
        world.settle(600)
        seconds = time.process_time() - start
        meshes = [mesh.current for _, (_, mesh) in esper.get_components(FarTile, ChunkMesh)]
        return seconds, sum(mesh.triangle_count for mesh in meshes if mesh is not None)

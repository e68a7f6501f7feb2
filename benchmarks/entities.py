"""Saved entities: what an autosave costs the frame, and streaming through a world that is full of them."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import esper
import numpy as np

from benchmarks.harness import Row
from voxelecs import Body, ChunkEvent, Flat, Persistent, VoxelWorld, tick

FRAME = 1 / 60


@dataclass
class Animal:
    kind: str = "pig"
    hunger: float = 0.5
    mother: int | None = None


@dataclass
class Pockets:
    items: dict[str, int] = field(default_factory=lambda: {"wheat": 3, "egg": 1})


def frame(world: VoxelWorld) -> tuple[float, float]:
    """Milliseconds of one tick, and of its `SaveSystem`. It then sleeps, so that the workers can run."""
    start = time.perf_counter()
    tick(FRAME)
    seconds = time.perf_counter() - start
    time.sleep(max(FRAME - seconds, 0))
    return 1e3 * seconds, world.stats.system_ms["SaveSystem"]


def autosaves(path: Path, count: int, kinds: list[type], saves: int) -> Iterator[Row]:
    """Every entity has a `Body` and walks, so each save writes them all."""
    rng, saving, encoding, others = np.random.default_rng(0), [], [], []
    with VoxelWorld(Flat(), path=path) as world:
        budget = world.budget_ms or 0.0
        world.add_viewer((0, 0, 0), 200, vertical_distance=16, meshes=False)
        world.saves.interval = None
        world.settle()
        for kind in kinds:
            world.persist(kind)
        for x, y, i, j in rng.uniform(-1, 1, (count, 4)).tolist():
            body = Body(world, (100 * x, 100 * y, 0), walk=(i, j, 0))
            esper.create_entity(body, Persistent(), *(kind() for kind in kinds))
        world.save().result()
        world.settle()
        for _ in range(saves):
            esper.delete_entity(esper.create_entity(), immediate=True)  # as streaming does: no cached query
            world.saves.interval = 0
            whole, part = frame(world)
            world.saves.interval = None
            saving.append(whole)
            encoding.append(part)
            others += [frame(world)[0] for _ in range(15)]
            while world.saves.unsaved or not world.settled:
                frame(world)
    name = f"{count:,} entities with a Body and {len(kinds)} more"
    yield Row(f"{name}: encoding, for each", [1e3 * ms / count for ms in encoding], "µs")
    yield Row(f"{name}: an autosave", [ms / budget for ms in encoding], "budgets")
    yield Row(f"{name}: its whole tick", [ms / budget for ms in saving], "budgets")
    yield Row(f"{name}: the next 15, 99th percentile", [float(np.percentile(others, 99)) / budget], "budgets")


def travel(path: Path, frames: int) -> Iterator[Row]:
    """A viewer flies out at 60 voxels a second, as each chunk of ground gets 20 animals, and then back."""
    with VoxelWorld(Flat(), path=path) as world:
        budget, returned = world.budget_ms or 0.0, []
        world.persist(Animal)
        world.entities.on_loaded.connect(returned.append)

        @world.entities.on_first_generated.connect
        def spawn(event: ChunkEvent) -> None:
            x, y, z = event.coord
            for step in range(20 if z == 0 else 0):
                esper.create_entity(Body(world, (64 * x + 3 * step, 64 * y + 32, 0)), Persistent(), Animal())

        viewer = world.add_viewer((0, 0, 0), 160, vertical_distance=16, meshes=False)
        world.settle()
        ticks = []
        for x in [*range(frames), *range(frames, 0, -1)]:
            viewer.position = (x, 0, 0)
            ticks.append(frame(world)[0] / budget)
        remark = f"; {len(world.bodies):,} loaded, {len(returned):,} returned"
    yield Row(
        "tick while entities stream, 99th percentile", [float(np.percentile(ticks, 99))], "budgets", remark
    )


def rows(quick: bool) -> Iterator[Row]:
    saves = 8 if quick else 40
    with tempfile.TemporaryDirectory() as name:
        yield from autosaves(Path(name, "one.db"), 1000, [Animal], saves)
        yield from autosaves(Path(name, "two.db"), 1000, [Animal, Pockets], saves)
        yield from autosaves(Path(name, "many.db"), 10_000, [Animal], saves // 4)
        yield from travel(Path(name, "travel.db"), 400 if quick else 900)

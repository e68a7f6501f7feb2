"""The worlds in which operations run, and what one run costs."""

from __future__ import annotations

import contextlib
import gc
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import esper
import numpy as np

import voxelecs
from benchmarks.games import FRAME, offscreen_base
from voxelecs import Blocks, Flat, ThreadPoolManager, VoxelWorld

BUDGET_MS, CHUNK = 3.0, 32
LOADED_CHUNKS, SAVED_CHUNKS, ADDED_BLOCKS = 3000, 3000, 100  # in the usual world

Work = Iterator[Callable[[], object]]


class Cost(NamedTuple):
    """All times are CPU time."""

    call_ms: float  # on the main thread, outside ticks
    total_ms: float  # on all threads, until the world has settled
    worst_tick_ms: float
    slowest_system: str  # in that tick
    megabytes: float


@dataclass(frozen=True)
class Operation:
    """`trial(game, size)` prepares, yields the work to measure, and then tidies up. Its edits are undone."""

    name: str
    trial: Callable[[Game, int], contextlib.AbstractContextManager[Callable[[], object]]]
    size: int  # the usual one; 0 if the job has no size
    covers_world: bool  # whether its job is the whole world or save, and so grows with it


class Operations(list[Operation]):
    def add(self, name: str, size: int = 0, covers_world: bool = False) -> Callable[[Any], None]:
        """A decorator for a trial. `{}` in the name stands for the size."""
        name = name.format(f"{size:,}")
        return lambda trial: self.append(
            Operation(name, contextlib.contextmanager(trial), size, covers_world)
        )


class Game:
    """An attached, saved world of flat ground below z = 0, with one viewer, in an esper context of its own.

    Attributes:
        scale: 1 for the usual world, and 10 for the large one.
    """

    def __init__(self, world: VoxelWorld, scale: int, folder: Path) -> None:
        self.world, self.scale, self.folder = world, scale, folder
        self.viewer = world.add_viewer((0, 0, 10))
        self.rng = np.random.default_rng(0)
        self.ticks: list[tuple[float, str]] = []  # each one's milliseconds and slowest system

    def tick(self, count: int = 1, world: VoxelWorld | None = None) -> None:
        """The workers finish after each tick, so that the number of ticks depends little on the machine."""
        for _ in range(count):
            start = time.thread_time()
            voxelecs.tick(FRAME)
            ms, systems = 1000 * (time.thread_time() - start), (world or self.world).stats.system_ms
            self.ticks.append((ms, max(systems, key=systems.__getitem__, default="")))
            self.world.pool.wait_until_idle()

    def finish(self, world: VoxelWorld | None = None) -> None:
        """Tick within the budget until a world, by default the game's own, has settled."""
        self.tick(1, world)
        while not (world or self.world).settled:
            self.tick(1, world)

    def places(self, count: int, lo: Sequence[int] = (0, 0, 0), hi: Sequence[int] = (64, 64, 32)) -> Any:
        """Random voxels in a box, as lists."""
        return self.rng.integers(lo, hi, (count, 3)).tolist()

    def other_world(self, generator: Any = None, **options: Any) -> VoxelWorld:
        options = {"chunk_size": CHUNK, "blocks": self.world.blocks} | options
        return VoxelWorld(generator or Flat(), pool=self.world.pool, **options)


def side_of(count: int, dimensions: int = 3) -> int:
    """The side of a cube, or a square, of so many cells."""
    return round(count ** (1 / dimensions))


def distance_for(chunks: int) -> float:
    """The view distance that loads about so many chunks."""
    return CHUNK * ((chunks / 4.19) ** (1 / 3) - 1)


def add_textured_blocks(blocks: Blocks, count: int) -> None:
    rng = np.random.default_rng(len(blocks))
    for _ in range(count):
        blocks.add(f"block_{len(blocks)}", texture=rng.integers(0, 256, (16, 16, 3), np.uint8))


def write_save(path: Path, chunks: int) -> None:
    """A save with edits in so many chunks, all far from the origin."""
    side = CHUNK * side_of(chunks, 2)
    with VoxelWorld(Flat(), chunk_size=CHUNK, path=path) as world:
        world[50_000 : 50_000 + side, 0:side, 0] = "brick"


@contextlib.contextmanager
def open_game(scale: int) -> Iterator[Game]:
    esper.switch_world(f"growth {scale}")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolManager(1) as pool:
        path, blocks = Path(folder, "world.db"), Blocks.default()
        write_save(path, scale * SAVED_CHUNKS)
        add_textured_blocks(blocks, scale * ADDED_BLOCKS)
        with VoxelWorld(path=path, blocks=blocks, pool=pool, budget_ms=BUDGET_MS) as world:
            world.view_distance, world.saves.interval = distance_for(scale * LOADED_CHUNKS), None
            world.cull_caves = False  # or each edit would be charged for a sweep, which has its own case
            world.attach(offscreen_base(), viewer=False)
            game = Game(world, scale, Path(folder))
            world.settle()
            gc.freeze()  # so that the collections between runs are quick
            yield game


def costs_of(operation: Operation, runs: Sequence[tuple[Game, int]], repeats: int) -> list[Cost]:
    """The least cost for each game and size. They take turns, so that a busy spell slows them all."""
    _run(operation, *runs[0])  # it may have kernels to load
    traced = [_run(operation, *run, trace=True) for run in runs]
    timed = zip(*[[_run(operation, *run) for run in runs] for _ in range(repeats)], strict=True)
    return [
        min(costs, key=lambda cost: cost.worst_tick_ms)._replace(
            call_ms=min(cost.call_ms for cost in costs),
            total_ms=min(cost.total_ms for cost in costs),
            megabytes=memory.megabytes,
        )
        for costs, memory in zip(timed, traced, strict=True)
    ]


def _run(operation: Operation, game: Game, size: int, trace: bool = False) -> Cost:
    world, game.rng = game.world, np.random.default_rng(0)
    esper.switch_world(f"growth {game.scale}")
    with operation.trial(game, size) as work:
        game.finish()
        game.ticks.clear()
        with _without_collections():
            if trace:
                tracemalloc.start()
            process, thread = time.process_time(), time.thread_time()
            work()
            call_ms = 1000 * (time.thread_time() - thread) - sum(ms for ms, _ in game.ticks)
            game.finish()
            total_ms, peak = 1000 * (time.process_time() - process), tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        cost = Cost(max(call_ms, 0.001), total_ms, *max(game.ticks), peak / 1e6)
    while world.undo():
        pass
    world.history.clear()
    world.save().result()
    game.finish()
    return cost


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """A collection would charge one operation for the objects of all the others."""
    gc.collect()
    gc.disable()
    try:
        yield
    finally:
        gc.enable()

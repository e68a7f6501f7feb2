"""Compiles kernels before play. Compiling in a tick, or on a worker, would stall frames for seconds."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator

import numba
import numpy as np

from voxelecs.blocks.registry import Blocks
from voxelecs.far import sweep
from voxelecs.generation.bound import Bound
from voxelecs.generation.generator import as_generator
from voxelecs.meshing import batch
from voxelecs.pipeline import shafts, triage
from voxelecs.pipeline.streaming import rebuild_queue, zones
from voxelecs.pipeline.tick.signals import log
from voxelecs.storage import changes, packed, table

Progress = Callable[[float, str], object]
_SLOW_SECONDS = 1.5  # longer than loading from the cache takes


def warm_up(generator: object = None, *, progress: Progress | None = None) -> None:
    """Compile the kernels that a world needs, or load them from the cache.

    `VoxelWorld` does this itself. Call it first to show progress: the first run after installing takes
    many seconds.

    Args:
        generator: The generator that the world will use; `Terrain()` by default.
        progress: Called as `progress(fraction, what)` before each step, and with 1.0 at the end.
    """
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be callable, not {progress!r}")
    if generator is None:
        from voxelecs.generation.terrain import Terrain

        generator = Terrain()
    warm_up_bound(as_generator(generator).bind(Blocks.default(), 0), progress)


def warm_up_bound(generator: Bound, progress: Progress | None = None) -> None:
    done = 0.0
    for what, share, step in _steps(generator):
        if progress is not None:
            progress(done, what)
        start = time.perf_counter()
        step()
        done += share
        if progress is None and (seconds := time.perf_counter() - start) > _SLOW_SECONDS:
            log.info("compiled %s in %.1f s (%.0f%%)", what, seconds, 100 * done)
    if progress is not None:
        progress(1.0, "done")


def _steps(generator: Bound) -> Iterator[tuple[str, float, Callable[[], object]]]:
    yield "storage", 0.1, _storage
    yield "the scheduler", 0.1, _scheduler
    yield "the generator", 0.4, generator.warm_up
    yield "the mesher and light", 0.4, batch.warm_up


def _storage() -> None:
    numba.typeof(np.empty(0))  # the first array that numba is given makes it import numpy.ma
    table.warm_up()
    for kernel in (packed.words_address, packed.pack, packed.unpack, packed.read_voxel, table.peek_voxel):
        kernel.warm_up()
    for change in (changes.copy_with_room, changes.set_voxel, changes.fill_box):
        change.warm_up()


def _scheduler() -> None:
    zones.warm_up()
    sweep.warm_up()
    for kernel in (rebuild_queue.find_best, triage.triage, shafts.shaft_end):
        kernel.warm_up()

"""Compiles kernels before play. Compiling in a tick, or on a worker, would stall frames for seconds."""

import time
from collections.abc import Callable

import numba
import numpy as np

import voxelecs
from voxelecs import Blocks
from voxelecs.features.culling import sweep
from voxelecs.generation.bound import BoundGenerator
from voxelecs.generation.generator import as_generator
from voxelecs.jit.ahead import compiling_ahead
from voxelecs.jit.decorators import warm_up_all
from voxelecs.jobs.cores import usable_cores
from voxelecs.meshing import batch, triage
from voxelecs.meshing.greedy.kernel import mesh_chunks
from voxelecs.meshing.lighting import sky_masks
from voxelecs.signals import log
from voxelecs.storage import changes, chunk_map, neighbours, palette_chunk, row_kernels
from voxelecs.streaming import interest, swap_groups
from voxelecs.voxels.edits import brushes, flood, painting
from voxelecs.voxels.saving import bodies

Progress = Callable[[float, str], object]
_SLOW_SECONDS = 1.5  # longer than loading from the cache takes


def warm_up(generator: object = None, *, progress: Progress | None = None) -> None:
    """Compile the kernels that a world needs, or load them from the cache.

    `VoxelWorld` does this itself. Call it first to show progress: the first run after installing takes
    many seconds. This also compiles the kernels of brushes and array writes, which a world leaves until
    their first use.

    Args:
        generator: The generator that the world will use; `Terrain()` by default.
        progress: Called as `progress(fraction, what)` before each step, and with 1.0 at the end.
    """
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be callable, not {progress!r}")
    generator = voxelecs.Terrain() if generator is None else generator
    warm_up_bound(as_generator(generator).bound_to(Blocks.default(), 0), progress, editing=True)


def warm_up_bound(generator: BoundGenerator, progress: Progress | None = None, editing: bool = False) -> None:
    """This process compiles the generator, which only it has, while others compile the rest."""
    cores = usable_cores()
    with (
        compiling_ahead(_storage, sweep.sweep, cores) as storage_compiled,
        compiling_ahead(_scheduler, swap_groups.release_complete, cores) as scheduler_compiled,
        compiling_ahead(batch.warm_up, mesh_chunks, cores) as mesher_compiled,
    ):
        steps: list[tuple[str, float, list[Callable[[], object]]]] = [
            ("the generator", 0.7, [generator.warm_up]),
            ("storage and the scheduler", 0.15, [storage_compiled, _storage, scheduler_compiled, _scheduler]),
            ("the mesher and light", 0.12, [mesher_compiled, batch.warm_up]),
        ]
        if editing:
            steps.append(("the brushes", 0.03, [lambda: warm_up_all(brushes, flood, painting)]))
        done = 0.0
        for what, share, calls in steps:
            if progress is not None:
                progress(done, what)
            elif done == 0 and mesh_chunks.is_cold:
                log.info("compiling for this machine; later starts use the cache")
            start = time.perf_counter()
            for call in calls:
                call()
            done += share
            if progress is None and (seconds := time.perf_counter() - start) > _SLOW_SECONDS:
                log.info("compiled %s in %.1f s (%.0f%%)", what, seconds, 100 * done)
    if progress is not None:
        progress(1.0, "done")


def _storage() -> None:
    numba.typeof(np.empty(0))  # the first array that numba is given makes it import numpy.ma
    palette_chunk.warm_up()
    warm_up_all(chunk_map, changes, bodies, sweep)


def _scheduler() -> None:
    warm_up_all(row_kernels, interest, neighbours, sky_masks, triage, swap_groups)

"""Step 3: brings chunks' voxels into memory."""

from __future__ import annotations

import functools
from concurrent.futures import CancelledError

import numpy as np

from voxelecs.checks import Voxel
from voxelecs.components import Phase
from voxelecs.errors import ChunkError, GenerationFailed
from voxelecs.generation.bound import MIXED
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.streaming.budget import Budget
from voxelecs.streaming.loader import Load, Route
from voxelecs.streaming.pipeline import Pipeline
from voxelecs.systems.base import WorldSystem
from voxelecs.voxels.edit_cache import EditCache
from voxelecs.voxels.saving.format import SaveRegion, region_of
from voxelecs.voxels.saving.store import Stored
from voxelecs.voxels.voxel_map import chunk_error

_SURVEYED_AT_ONCE = 16
_MAX_LAYING = 256

_Read = tuple[Stored, dict[SaveRegion, set[Voxel]]]


class GenerateSystem(WorldSystem):
    """Dispatches and collects load and generation jobs, and lays pending edits over their results."""

    def run(self, world: Pipeline, budget: Budget) -> None:
        loader = world.loader
        if not loader.is_active:
            return
        loader.disk.lane.pump(budget, lambda: _dispatch_reads(world, budget), functools.partial(_read, world))
        loader.generation.lane.pump(
            budget, lambda: _dispatch_generation(world, budget), functools.partial(_generated, world)
        )
        cap = None if budget.blocking else world.settings.max_chunks_per_tick
        while cap is None or world.stats.chunks_generated < cap:
            if world.voxels.arrived:
                world.chunks.arrive(world.voxels.arrived.popleft())
            elif loader.laying:
                load = loader.laying[0]
                if not loader.is_current(load) or load.arrival is None or world.voxels.advance(load.arrival):
                    loader.laying.popleft()
                    continue
            elif loader.unsurveyed:
                _survey(world)
            else:
                break
            if budget.spent:
                break
        while len(loader.generation) and not budget.spent:  # what the survey has just found
            if not _dispatch_generation(world, budget):
                break


def _dispatch_reads(world: Pipeline, budget: Budget) -> bool:
    edit_cache, route = world.voxels.edit_cache, world.loader.disk
    if not (loads := _take(world, route, budget)):
        return False
    wanted = []
    for load in loads:
        if edit_cache.may_be_on_disk(load.coord):
            wanted.append(load)
        else:  # its region has been read meanwhile
            world.loader.route(load, Stored())
    if wanted:
        coords = _start(world, wanted)
        unknown = {region for region in map(region_of, coords) if not edit_cache.knows(region)}
        route.lane.submit(coords, wanted, functools.partial(_read_rows, edit_cache, coords, unknown))
    return True


def _read_rows(
    edit_cache: EditCache, coords: list[Voxel], unknown: set[SaveRegion]
) -> list[_Read | ChunkError]:
    """On a `FILE_IO` thread."""
    regions = edit_cache.read_regions(unknown)
    results: list[_Read | ChunkError] = []
    for coord in coords:
        saved = regions.get(region_of(coord))
        try:
            results.append((edit_cache.read(coord) if saved is None or coord in saved else Stored(), regions))
        except ChunkError as error:
            results.append(error)
    return results


def _read(world: Pipeline, coord: Voxel, load: Load, result: _Read | BaseException) -> None:
    if isinstance(result, BaseException):
        _job_failed(world, world.loader.disk, load, result)
    else:
        world.voxels.edit_cache.learn(result[1])
        world.loader.route(load, result[0])


def _survey(world: Pipeline) -> None:
    """Chunks that must be all air or all rock need no job."""
    loader, voxels = world.loader, world.voxels
    taken = (loader.unsurveyed.popleft() for _ in range(min(_SURVEYED_AT_ONCE, len(loader.unsurveyed))))
    if loads := [load for load in taken if loader.is_current(load)]:
        origins = np.array([load.coord for load in loads], np.int64) << voxels.shift
        for load, block in zip(loads, voxels.generator.survey(origins, voxels.size).tolist(), strict=True):
            if block == MIXED:
                loader.generation.push(load)
            else:
                loader.lay(load, PaletteChunk.uniform(block))


def _dispatch_generation(world: Pipeline, budget: Budget) -> bool:
    voxels, route = world.voxels, world.loader.generation
    if not (loads := _take(world, route, budget)):
        return False
    coords = _start(world, loads)
    origins = np.array(coords, np.int64) << voxels.shift
    route.lane.submit(coords, loads, functools.partial(voxels.generator.chunks, origins, voxels.size))
    return True


def _generated(world: Pipeline, coord: Voxel, load: Load, result: PaletteChunk | BaseException) -> None:
    if isinstance(result, BaseException):
        _job_failed(world, world.loader.generation, load, result)
    else:
        world.loader.lay(load, result)


def _take(world: Pipeline, route: Route, budget: Budget) -> list[Load]:
    if not len(route) or len(world.loader.laying) > _MAX_LAYING or not route.lane.has_room():
        return []
    return [world.loader.loads[coord] for coord in route.take(route.lane.batch_size(budget))]


def _start(world: Pipeline, loads: list[Load]) -> list[Voxel]:
    for load in loads:
        _set_phase(world, load.coord, Phase.GENERATING)
    return [load.coord for load in loads]


def _job_failed(world: Pipeline, route: Route, load: Load, error: BaseException) -> None:
    if isinstance(error, CancelledError):
        _set_phase(world, load.coord, Phase.WAITING)
        route.push(load)
    elif load.coord not in world.voxels.table.chunks:  # unless a blocking read has had better luck
        world.chunks.fail(load.coord, chunk_error(GenerationFailed, load.coord, world.voxels.size, error))


def _set_phase(world: Pipeline, coord: Voxel, phase: Phase) -> None:
    chunk = world.index.chunks.get(coord)  # one that only the sky needs has no entity
    if chunk is not None:
        world.index.set_phase(chunk, phase)

"""Step 1: turns edits into version bumps."""

from __future__ import annotations

from collections.abc import Iterator

from voxelecs.checks import Voxel
from voxelecs.streaming.budget import Budget
from voxelecs.streaming.dirty_tracker import Touch
from voxelecs.streaming.index import Chunk
from voxelecs.streaming.pipeline import Pipeline
from voxelecs.systems.base import WorldSystem


class DirtySystem(WorldSystem):
    """Runs `call_soon` functions and `on_edit`, then marks every chunk whose mesh reads a changed voxel."""

    def run(self, world: Pipeline, budget: Budget) -> None:
        for _ in range(len(world.calls)):  # what these calls add waits for the next tick
            world.signals.call(world.calls.popleft())
            if budget.spent:
                break
        for _ in range(len(world.records)):
            world.signals.edit._emit(world.records.popleft())
            if budget.spent:
                break
        mark_edits(world, budget)


def mark_edits(world: Pipeline, budget: Budget) -> None:
    """Carry on with the round of marking under way, or start one."""
    if world.marking is None:
        if world.dirty.touched:
            world.marking = _mark_touched(world)
        elif world.redefinitions != world.voxels.blocks.redefinitions:
            world.marking = _mark_all(world)
        else:
            return
    for _ in world.marking:
        if budget.spent:
            return
    world.marking = None


def _mark_touched(world: Pipeline) -> Iterator[None]:
    """A round marks each chunk once. No mesh job starts during it, so none can see half of it."""
    touched, links = world.dirty.take()
    marked: dict[Chunk, bool] = {}  # whether for its voxels, or only for its light
    together = _Together()
    for count, (coord, touch) in enumerate(touched.items()):
        if count:
            yield
        reshaped = _mark_touch(world, coord, touch, marked)
        for chunk in reshaped:
            together.join(coord, chunk)
    for first, second in links:
        together.join(first, second)
    for members in together.sets():
        shown = [chunk for chunk in members if isinstance(chunk, Chunk) and chunk.shown]
        world.meshes.reshaped += shown
        if len(shown) > 1:
            world.meshes.groups.add(shown)


def _mark_touch(world: Pipeline, coord: Voxel, touch: Touch, marked: dict[Chunk, bool]) -> list[Chunk]:
    """Returns the chunks whose faces may have changed. Others are marked only for their light."""
    chunks = world.index.chunks
    chunk = chunks.get(coord)
    if coord in world.loader.failed:
        world.chunks.retry(coord)
    elif chunk is not None and chunk.arrived:
        chunk.version.voxels += 1
    reshaped = [chunks[reader] for reader in world.dirty.readers(touch) if reader in chunks]
    for reader in reshaped:
        if reader not in marked:
            world.chunks.changed(reader)
        elif not marked[reader]:
            world.chunks.tell_extensions(reader)
        marked[reader] = True
    if world.sky is not None and touch.light:
        for reader in world.sky.relight(coord, touch.lo, touch.hi):
            if reader not in marked:
                marked[reader] = False
                world.meshes.mark(reader, True)
    return reshaped


def _mark_all(world: Pipeline) -> Iterator[None]:
    """A placeholder has become a real block, which may look and cast shade differently."""
    world.redefinitions = world.voxels.blocks.redefinitions
    if world.sky is not None:
        world.sky.reset()
    for chunk in list(world.index.chunks.values()):
        if chunk.level:
            world.chunks.changed(chunk)
        yield


class _Together:
    """Disjoint sets."""

    def __init__(self) -> None:
        self._sets: dict[object, list[object]] = {}

    def join(self, first: object, second: object) -> None:
        small, large = sorted((self._sets.setdefault(item, [item]) for item in (first, second)), key=len)
        if small is not large:
            large += small
            self._sets.update(dict.fromkeys(small, large))

    def sets(self) -> list[list[object]]:
        return list({id(members): members for members in self._sets.values()}.values())

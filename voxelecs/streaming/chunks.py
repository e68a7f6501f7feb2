"""`Chunks`: the life of a chunk entity, from being wanted to being unloaded."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

from voxelecs.checks import Voxel
from voxelecs.components import ChunkCoord, Phase
from voxelecs.errors import ChunkError
from voxelecs.streaming.index import NEIGHBOUR_OFFSETS, Chunk
from voxelecs.streaming.signals import ChunkEvent, ErrorEvent, Signal
from voxelecs.streaming.zones import Level

if TYPE_CHECKING:
    from voxelecs.streaming.pipeline import Pipeline


class Chunks:
    """The steps that more than one system takes. Main thread only, in the world's esper context."""

    def __init__(self, world: Pipeline) -> None:
        self._world = world
        self._index, self._loader, self._meshes = world.index, world.loader, world.meshes

    def want(self, coord: Voxel, level: Level) -> None:
        """Create a chunk, or raise its level."""
        chunk = self._index.chunks.get(coord)
        if chunk is None:
            chunk = self._index.create(coord)
            self._index.set_level(chunk, level)
            self._loader.hold(chunk.coord)
            if coord in self._world.voxels.table.chunks:
                self._world.voxels.arrived.append(chunk.coord)
            elif coord in self._loader.failed:
                chunk.error = self._loader.failed[coord]
                self._index.set_phase(chunk, Phase.FAILED)
        elif level > chunk.level:
            was_active = chunk.level is Level.ACTIVE
            self._index.set_level(chunk, level)
            if chunk.arrived and was_active:
                self._meshes.mark(chunk, False)
            elif chunk.arrived:
                self._changed(chunk, False)
        else:
            return
        if level is Level.MESHED:
            self._world.stagehand.expect(chunk)
            if chunk.state.phase is Phase.FAILED:
                self._world.stagehand.enter(chunk)

    def lower(self, chunk: Chunk, level: Level) -> None:
        """Take away what a lower level does not have. `NONE` unloads the chunk."""
        if level is Level.NONE and chunk.arrived:
            self.emit(self._world.signals.unloaded, chunk)
        if chunk.level is Level.MESHED:
            self._drop_mesh(chunk)
        if level < Level.ACTIVE:
            for extension in self._world.extensions:
                extension.chunk_left(chunk)
        if level is Level.NONE:
            self._index.remove(chunk)
            self._loader.release(chunk.coord)
        else:
            self._index.set_level(chunk, level)

    def arrive(self, coord: Voxel) -> None:
        """A held chunk's voxels are in memory."""
        world = self._world
        if coord not in world.voxels.table.chunks:  # it was let go again before its turn came
            return
        self._loader.forget_failure(coord)
        self._loader.end(coord)
        chunk = self._index.chunks.get(coord)
        if chunk is not None and not chunk.arrived:
            chunk.arrived, chunk.error = True, None
            chunk.version.voxels += 1
            # Half of all chunks are air, which needs no place in a queue to learn that it has no face.
            is_air = chunk.level is Level.MESHED and world.voxels.table.chunks[coord].handle == 0
            if is_air and not world.signals.generated._handlers:  # a handler may be about to build in it
                chunk.version.data += 1
                self._index.set_phase(chunk, Phase.DIRTY)
                self._meshes.offer(chunk, None, chunk.version.data)
                self.tell_extensions(chunk)
            else:
                self._changed(chunk, False)
            world.stats.chunks_generated += 1
            self.emit(world.signals.generated, chunk)

    def changed(self, chunk: Chunk) -> None:
        """An edit has reached a chunk, or the game wants it meshed again."""
        if chunk.arrived:
            self._changed(chunk, True)

    def tell_extensions(self, chunk: Chunk) -> None:
        """The voxels of an arrived chunk, or those around it, are new. A change of light is not told."""
        if chunk.level >= Level.ACTIVE:
            for extension in self._world.extensions:
                extension.chunk_changed(chunk)

    def fail(self, coord: Voxel, error: ChunkError) -> None:
        """A job on a held chunk has raised."""
        chunk = self._index.chunks.get(coord)
        if chunk is not None:
            chunk.error = error
            self._index.set_phase(chunk, Phase.FAILED)
            if chunk.level is Level.MESHED:
                self._world.stagehand.enter(chunk)
        if chunk is None or not chunk.arrived:
            self._loader.fail(coord, error)
        self.report(coord, error)

    def report(self, coord: Voxel, error: ChunkError) -> None:
        error.coord = ChunkCoord(*coord)
        self._world.first_error = self._world.first_error or error
        chunk = self._index.chunks.get(coord)
        self._world.signals.report(
            ErrorEvent(error, error.coord, None if chunk is None else self.entity(chunk))
        )

    def retry(self, coord: Voxel) -> None:
        """Try a failed chunk again. Any other is left alone."""
        for extension in self._world.extensions:
            extension.retry(coord)
        chunk = self._index.chunks.get(coord)
        if self._loader.failed.pop(coord, None) is not None:
            if chunk is not None:
                chunk.error = None
                self._index.set_phase(chunk, Phase.WAITING)
            self._loader.restart(coord)
        elif chunk is not None and chunk.state.phase is Phase.FAILED:
            self.changed(chunk)

    def await_neighbours(self, chunk: Chunk, then: Callable[[Chunk], None]) -> bool:
        """Have a chunk's absent neighbours loaded, and `then` called. False if it need not wait."""
        x, y, z = chunk.coord
        resident, indexed = self._world.voxels.table.chunks, self._index.chunks
        around = [coord for i, j, k in NEIGHBOUR_OFFSETS if (coord := (x + i, y + j, z + k)) not in resident]
        absent = [coord for coord in around if self._loader.is_absent(coord)]
        for coord in absent:
            if coord not in indexed:
                self.want(coord, Level.SUPPORT)
        if absent:
            self._loader.wait_for(absent, functools.partial(then, chunk))
        return bool(absent)

    def entity(self, chunk: Chunk) -> int:
        """A chunk's entity, made again if the game has deleted it."""
        if not chunk.is_intact():
            chunk.revive()
            if chunk.arrived:  # the game's own components went with the old entity
                self._world.calls.append(functools.partial(self._announce_again, chunk))
        return chunk.entity

    def emit(self, signal: Signal[ChunkEvent], chunk: Chunk) -> None:
        if signal._handlers:
            edited = self._world.voxels.edit_cache.is_edited(chunk.coord)
            signal._emit(ChunkEvent(chunk.coord, self.entity(chunk), edited, chunk.mesh.current))

    def _announce_again(self, chunk: Chunk) -> None:
        if chunk.level:
            self.emit(self._world.signals.generated, chunk)

    def _changed(self, chunk: Chunk, urgent: bool) -> None:
        self._meshes.mark(chunk, urgent)
        self.tell_extensions(chunk)

    def _drop_mesh(self, chunk: Chunk) -> None:
        world = self._world
        if world.sky is not None:
            world.sky.forget(chunk)  # first, since letting go of what the chunk waits for queues it again
        self._meshes.dequeue(chunk)
        self._meshes.lane.cancel(chunk.coord)
        world.stagehand.leave(chunk)
        world.stats.meshes_disposed += chunk.mesh.current is not None
        chunk.mesh.current = chunk.mesh.pending = chunk.node = None
        chunk.shown = chunk.urgent = False
        chunk.version.mesh = chunk.shown_version = chunk.version.data
        if chunk.arrived:
            chunk.error = None
            self._index.set_phase(chunk, Phase.CLEAN)

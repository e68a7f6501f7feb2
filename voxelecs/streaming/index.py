"""`ChunkIndex`: a world's chunk entities by coordinate, so that no system has to query esper."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import esper

from voxelecs.checks import Voxel
from voxelecs.components import (
    ChunkCoord,
    ChunkMesh,
    ChunkOwner,
    ChunkState,
    ChunkVersion,
    ChunkVoxels,
    Phase,
)
from voxelecs.errors import ChunkError
from voxelecs.storage.chunk_map import ChunkMap, new_slots, put_slot
from voxelecs.storage.planes import MISSING
from voxelecs.streaming.zones import Level

if TYPE_CHECKING:
    from voxelecs.rendering.merging import Piece

NEIGHBOUR_OFFSETS = [(x, y, z) for x in (-1, 0, 1) for y in (-1, 0, 1) for z in (-1, 0, 1)]


class Entity:
    """An esper entity that the pipeline owns, and that the game may delete behind its back."""

    __slots__ = ("entity", "mesh", "state")

    entity: int
    state: ChunkState
    mesh: ChunkMesh

    def components(self) -> tuple[Any, ...]:
        raise NotImplementedError

    def is_intact(self) -> bool:
        # After `clear_database` the same id can belong to one of the game's entities.
        return esper.entity_exists(self.entity) and esper.try_component(self.entity, ChunkState) is self.state

    def revive(self) -> None:
        self.delete()
        self.entity = esper.create_entity(*self.components())

    def delete(self) -> None:
        if self.is_intact():
            esper.delete_entity(self.entity, immediate=True)
        elif esper.try_component(self.entity, ChunkState) is self.state:
            # The game's deferred delete would raise if the entity were gone, so leave it an empty one.
            for component in self.components():
                if esper.has_component(self.entity, type(component)):
                    esper.remove_component(self.entity, type(component))


class Chunk(Entity):
    """A chunk's components, and what the systems note about it.

    Attributes:
        level: How much it is wanted; `NONE` once it is unloaded.
        arrived: Whether its voxels have come and been announced.
        urgent: Whether an edit is why it needs a mesh.
        pending_version: The `data` that the pending mesh was built from.
        shown_version: The version in the scene, or one below which nothing may be shown.
        shown: Whether its mesh, or its lack of one, has reached the scene.
    """

    __slots__ = (
        "arrived", "coord", "error", "level", "node", "owner", "pending_version", "place", "shown",
        "shown_version", "urgent", "version", "voxels",
    )  # fmt: skip

    def __init__(self, coord: ChunkCoord, voxels: ChunkVoxels, owner: ChunkOwner) -> None:
        self.coord, self.voxels, self.owner = coord, voxels, owner
        self.state, self.version, self.mesh = ChunkState(), ChunkVersion(), ChunkMesh()
        self.level = Level.NONE
        self.arrived = self.urgent = self.shown = False
        self.pending_version = self.shown_version = self.place = 0
        self.node: Piece | None = None
        self.error: ChunkError | None = None
        self.entity = esper.create_entity(*self.components())

    def components(self) -> tuple[Any, ...]:
        return self.coord, self.state, self.version, self.mesh, self.voxels, self.owner


class ChunkIndex:
    """Main thread only, in the world's esper context.

    Attributes:
        chunks: By coordinate.
        listed: The same in no order, each at its `place`.
        levels: The same in a native table, with each chunk's level.
        phases: How many chunks are in each phase.
    """

    def __init__(self, table: ChunkMap, owner: ChunkOwner) -> None:
        self._table, self.owner = table, owner
        self.chunks: dict[Voxel, Chunk] = {}
        self.listed: list[Chunk] = []
        self.levels = new_slots()
        self.phases = dict.fromkeys(Phase, 0)

    def create(self, coord: Voxel) -> Chunk:
        place = ChunkCoord(*coord)
        chunk = Chunk(place, ChunkVoxels(self._table.chunks, place, self._table.size), self.owner)
        self.chunks[place] = chunk
        chunk.place = len(self.listed)
        self.listed.append(chunk)
        self.phases[Phase.WAITING] += 1
        return chunk

    def set_level(self, chunk: Chunk, level: Level) -> None:
        chunk.level = level
        self.levels = put_slot(self.levels, len(self.chunks), chunk.coord, int(level) or MISSING)

    def set_phase(self, chunk: Chunk, phase: Phase) -> None:
        old = chunk.state.phase
        if phase is not old:
            chunk.state.move_to(phase)
            self.phases[old] -= 1
            self.phases[phase] += 1

    def remove(self, chunk: Chunk) -> None:
        del self.chunks[chunk.coord]
        last = self.listed.pop()
        if last is not chunk:
            self.listed[chunk.place], last.place = last, chunk.place
        self.set_level(chunk, Level.NONE)
        self.phases[chunk.state.phase] -= 1
        chunk.delete()

    def clear(self) -> None:
        self.chunks.clear()
        self.listed.clear()
        self.levels, self.phases = new_slots(), dict.fromkeys(Phase, 0)

    @property
    def unfinished(self) -> int:
        return len(self.chunks) - self.phases[Phase.CLEAN] - self.phases[Phase.FAILED]

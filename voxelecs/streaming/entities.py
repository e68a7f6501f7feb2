"""`RowEntities`: the esper entity of each row of a chunk table. The game may delete one at any time."""

from __future__ import annotations

from typing import Any

import esper

from voxelecs.components import ChunkCoord, ChunkOwner
from voxelecs.components.chunk import components_of
from voxelecs.components.row import RowRef


class RowEntities:
    """Main thread only, in the world's esper context."""

    def __init__(self, owner: ChunkOwner) -> None:
        self._owner = owner

    def create(self, refs: list[RowRef]) -> list[int]:
        create, owner = esper.create_entity, self._owner
        has_voxels = bool(refs) and type(refs[0].place) is ChunkCoord
        return [create(*components_of(ref, owner, has_voxels)) for ref in refs]

    def delete(self, entities: list[int], refs: list[RowRef]) -> None:
        for entity, ref in zip(entities, refs, strict=True):
            if is_intact(entity, ref):
                esper.delete_entity(entity, immediate=True)
            elif _carries(entity, ref.place):
                # The game's deferred delete would raise if the entity were gone, so leave it an empty one.
                for component in components_of(ref, self._owner, True):
                    if esper.has_component(entity, type(component)):
                        esper.remove_component(entity, type(component))


def is_intact(entity: int, ref: RowRef) -> bool:
    return esper.entity_exists(entity) and _carries(entity, ref.place)


def _carries(entity: int, place: Any) -> bool:
    # After `clear_database` the same id can belong to one of the game's entities.
    return esper.try_component(entity, type(place)) is place

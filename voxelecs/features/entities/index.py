"""`EntityIndex`: finds a world's loaded entities by id, and keeps the ids unique."""

from __future__ import annotations

import copy
import weakref

import esper

from voxelecs import Body, Persistent, VoxelWorld
from voxelecs.components.persistent import in_memory
from voxelecs.features.entities.group import Group


class _Unused:
    """No entity has this component. esper gives the same empty list for it until any entity changes."""


class EntityIndex:
    """Main thread only, in the world's esper context. esper tells of no change, so each answer is checked."""

    def __init__(self, world: VoxelWorld) -> None:
        self._world = world
        self._entities: dict[int, int] = {}  # by id
        self._built_at: object = None
        self._unloaded: weakref.WeakSet[Persistent] = weakref.WeakSet()  # those that the game still holds

    def add(self, id: int, entity: int) -> None:
        self._entities[id] = entity

    def remove(self, id: int) -> None:
        self._entities.pop(id, None)

    def note_unloaded(self, markers: list[Persistent]) -> None:
        """Their ids now belong to entities in the save."""
        self._unloaded.update(markers)

    def find(self, id: int) -> int | None:
        if (entity := self._checked(id)) is not None:
            return entity
        marker, now = in_memory.get(id), esper.get_component(_Unused)
        if marker is None or marker in self._unloaded or now is self._built_at:
            return None
        listed = esper.get_component(Persistent)
        found = {each.id: entity for entity, each in listed if self._is_ours(entity, each)}
        known = {each: entity for each in self._entities if (entity := self._checked(each))}
        self._entities, self._built_at = found | known, now
        return self._checked(id)

    def make_ids_unique(self, group: Group, seen: set[int]) -> None:
        """Where a game has used one `Persistent` twice, give the later entity a copy, which has its own id.

        Args:
            group: It is changed to match.
            seen: The ids of other loaded entities. The group's are added.
        """
        ids, reused = set(group.ids), set(self._unloaded)
        if len(ids) == len(group.ids) and seen.isdisjoint(ids) and not (reused and reused & {*group.markers}):
            seen |= ids
            return
        for index, (entity, marker) in enumerate(zip(group.entities, group.markers, strict=True)):
            if marker.id in seen or marker in reused or self._checked(marker.id) not in (None, entity):
                group.markers[index] = marker = copy.copy(marker)
                group.ids[index] = marker.id
                esper.add_component(entity, marker)
            seen.add(marker.id)

    def _checked(self, id: int) -> int | None:
        marker = esper.try_component(entity := self._entities.get(id, 0), Persistent)
        return entity if marker is not None and marker.id == id and self._is_ours(entity, marker) else None

    def _is_ours(self, entity: int, marker: Persistent) -> bool:
        owner = (esper.try_component(entity, Body) or marker).world
        return (owner is self._world or owner is None) and esper.entity_exists(entity)

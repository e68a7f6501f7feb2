"""`EntityUnloader`: finds the entities that stand where no chunk is loaded, and takes them out of esper."""

from __future__ import annotations

import esper
import numpy as np

from voxelecs import ChunkBatch, Persistent, Resource, Viewers, VoxelWorld
from voxelecs.features.entities.group import Group, Listed
from voxelecs.features.entities.records import ALWAYS_LOADED, Home
from voxelecs.features.entities.store import EntityStore


class EntityUnloader(Resource):
    """Looks through all the entities, a few in each step, after chunks have unloaded and after a save.

    Main thread only, in the world's esper context.
    """

    def __init__(self, world: VoxelWorld) -> None:
        super().__init__(world)
        self._store, self._viewers = world.resource(EntityStore), world.resource(Viewers)
        self._unloaded: set[Home] = set()  # since the search under way began
        self._searched_for: set[Home] = set()  # before that
        self._to_search: list[tuple[int, Persistent]] = []
        self._leaving: list[tuple[int, Persistent]] = []
        self._seen: set[int] = set()  # the ids that it has passed
        self._has_unloaded = False
        self.connect(world.changes.unloading, self._note)

    @property
    def busy(self) -> bool:
        return bool(self._to_search or self._leaving or self._unloaded or self._store.is_search_due)

    def search(self, most: int) -> int:
        """A step: look where the next entities stand."""
        if not (self._to_search or self._leaving) and (self._unloaded or self._store.is_search_due):
            self._searched_for, self._unloaded, self._store.is_search_due = self._unloaded, set(), False
            self._to_search = list(esper.get_component(Persistent))
        if part := self._to_search[-most:]:
            del self._to_search[-most:]
            self._store.index.make_ids_unique(group := self._store.group(part), self._seen)
            self._leaving += self._outside(group)
            if not self._to_search:
                self._seen.clear()
        return len(part)

    def unload(self, most: int) -> int:
        """A step: unload the next of those that were found."""
        store, part = self._store, [] if self._to_search else self._leaving[-most:]
        if part and store.on_unloading.handlers:
            store.announce_unloading(store.group(self._outside(store.group(part))))
        if part:  # since the search, a chunk may have come back, or a handler may have moved an entity
            store.unload(store.group(self._outside(store.group(part))))
            del self._leaving[-len(part) :]
        return len(part)

    def _outside(self, group: Group) -> Listed:
        chunks, home_of_each = self.world.chunks, group.places.homes()
        homes = list(set(home_of_each) - {ALWAYS_LOADED})
        rows = chunks.find(np.array(homes, np.int64).reshape(-1, 3)).tolist()
        absent = {home for home, row in zip(homes, rows, strict=True) if row < 0}
        # A game makes its first entities before their chunks, so those wait while chunks may yet be added.
        if self._viewers.busy or not (len(chunks) or self._has_unloaded):
            absent &= self._searched_for
        listed = zip(group.entities, group.markers, home_of_each, strict=True)
        return [(entity, marker) for entity, marker, home in listed if home in absent]

    def _note(self, batch: ChunkBatch) -> None:
        self._unloaded.update(self.world.chunks.places(batch.rows))
        self._has_unloaded = True

"""`Registry`: a world's registered components. It encodes entities, and makes them from records."""

from __future__ import annotations

from collections.abc import Callable
from itertools import repeat

import esper

from voxelecs import EntityError, Persistent, VoxelWorld
from voxelecs.features.entities import saved_bodies
from voxelecs.features.entities.component_type import ComponentType
from voxelecs.features.entities.group import Group
from voxelecs.features.entities.records import Record, SavedComponent
from voxelecs.features.entities.update import Column, Contents


class Registry:
    """Main thread only, in the world's esper context.

    Attributes:
        types: The registered components, by name.
        kept: By id, what was saved of a loaded entity and is not on it: components that are not registered,
            or could not be restored. The inner dicts never change, since workers read them.
        errors: For the caller to report, once its own state is whole: a handler may do anything.
    """

    def __init__(self, world: VoxelWorld) -> None:
        self._world = world
        self.types: dict[str, ComponentType] = {}
        self.kept: dict[int, dict[str, SavedComponent]] = {}
        self.errors: list[EntityError] = []
        self._reported: set[tuple[int, str, str]] = set()  # a value that stays wrong is reported once

    def add(self, new: ComponentType, find: Callable[[int], int | None]) -> None:
        """Register a type, and give it to the loaded entities that were saved with it."""
        for old in self.types.values():
            if old.kind is new.kind and old.name != new.name:
                raise ValueError(f"{new.kind.__name__} is registered already, under the name {old.name!r}")
            if old.name == new.name and old.kind is not new.kind:
                raise ValueError(f"the name {new.name!r} belongs to {old.kind!r}; give this class another")
        self.types[new.name] = new
        for each in [each for each, components in self.kept.items() if new.name in components]:
            if (entity := find(each)) is not None and not esper.has_component(entity, new.kind):
                self._restore(entity, each, self.kept.pop(each), only=new.name)

    def create(self, id: int, record: Record) -> int:
        """Make the entity of a record. Raises `ValueError` if its place or its body makes no sense."""
        marker = Persistent(record.position, always_loaded=record.always_loaded, world=self._world)
        object.__setattr__(marker, "id", id)
        body = [] if record.body is None else [saved_bodies.restore(self._world, record.body)]
        entity = esper.create_entity(marker, *body)
        self._restore(entity, id, record.components)
        return entity

    def encode(self, group: Group, is_all: bool) -> Contents:
        """`is_all` says that the group has all the world's loaded entities, and not a few."""
        markers, ids = group.markers, group.ids
        positions, always = [each.position for each in markers], [each.always_loaded for each in markers]
        contents = Contents(ids, group.homes, positions, always, group.has_body, group.rows)
        id_of = dict(zip(group.entities, ids, strict=True))
        for each in self.types.values():
            if is_all:
                pairs = [pair for pair in esper.get_component(each.kind) if pair[0] in id_of]  # type: ignore[var-annotated]
            else:
                found = zip(id_of, map(esper.try_component, id_of, repeat(each.kind)), strict=True)
                pairs = [pair for pair in found if pair[1] is not None]
            if pairs:
                self._add_column(contents, each, pairs, [id_of[entity] for entity, _ in pairs])
        if self.kept:
            contents.kept = {each: self.kept[each] for each in ids if each in self.kept}
        if is_all:
            self._reported = set(contents.left_out)
        return contents

    def _add_column(
        self, contents: Contents, kind: ComponentType, pairs: list[tuple[int, object]], ids: list[int]
    ) -> None:
        data, bad = kind.encode_all([component for _, component in pairs])
        contents.columns.append(Column(kind.name, kind.version, ids, data))
        for index, field, cause in bad:
            contents.left_out.append(key := (ids[index], kind.name, field))
            if key not in self._reported:
                self._fail(pairs[index][0], ids[index], kind.name, field, "was not saved", cause)
        for each in [each for each in ids if kind.name in self.kept.get(each, ())] if self.kept else ():
            # The game has given it a new one, which replaces the one that could not be restored.
            self.kept[each] = {name: saved for name, saved in self.kept[each].items() if name != kind.name}

    def _restore(
        self, entity: int, id: int, saved: dict[str, SavedComponent], only: str | None = None
    ) -> None:
        kept = {}
        for name, component in saved.items():
            if name in self.types and only in (None, name):
                try:
                    esper.add_component(entity, self.types[name].restore(component))
                    continue
                except Exception as cause:
                    self._fail(entity, id, name, None, "cannot be loaded, and stays in the save", cause)
            kept[name] = component[0], component[1].copy()  # or it would keep its whole blob in memory
        if kept:
            self.kept[id] = kept

    def _fail(self, entity: int, id: int, name: str, field: str | None, what: str, cause: Exception) -> None:
        error = EntityError(entity, id, name, field, f"{what}: {str(cause) or repr(cause)}")
        error.__cause__ = cause
        self.errors.append(error)

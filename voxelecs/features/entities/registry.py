"""`Registry`: a world's registered components. It encodes entities, and makes them from records."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import repeat

import esper

from voxelecs import EntityError, Persistent, VoxelWorld
from voxelecs.features.entities import saved_bodies
from voxelecs.features.entities.component_type import ComponentType
from voxelecs.features.entities.group import Group
from voxelecs.features.entities.records import Record, SavedComponent
from voxelecs.features.entities.update import Column, Contents

Pairs = Sequence[tuple[int, object]]  # entities, and their components of one type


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
        self._reported: set[tuple[int, int, str, str]] = set()  # a value that stays wrong is reported once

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
        entities, markers = group.entities, group.markers
        positions, always = [each.position for each in markers], [each.always_loaded for each in markers]
        contents = Contents(entities, group.ids, group.homes, positions, always, group.has_body, group.rows)
        id_of = dict(zip(entities, group.ids, strict=True))
        for kind in self.types.values():
            pairs: Pairs = esper.get_component(kind.kind) if is_all else ()
            # Encoding some that are not saved costs less than leaving them out, unless they are many.
            if not is_all or len(pairs) > 2 * len(entities):
                found = zip(entities, map(esper.try_component, entities, repeat(kind.kind)), strict=True)
                pairs = [pair for pair in found if pair[1] is not None]
            if pairs:
                self._add_column(contents, kind, pairs, id_of)
        if self.kept:
            self._drop_replaced(id_of)
            contents.kept = {each: self.kept[each] for each in group.ids if each in self.kept}
        if is_all:
            self._reported = set(contents.left_out)
        return contents

    def _add_column(
        self, contents: Contents, kind: ComponentType, pairs: Pairs, id_of: dict[int, int]
    ) -> None:
        entities = [entity for entity, _ in pairs]
        data, bad = kind.encode_all([component for _, component in pairs])
        contents.columns.append(Column(kind.name, kind.version, entities, data))
        for index, field, cause in bad:
            if (entity := entities[index]) in id_of:
                contents.left_out.append(key := (entity, id_of[entity], kind.name, field))
                if key not in self._reported:
                    self._fail(*key, "was not saved", cause)

    def _drop_replaced(self, id_of: dict[int, int]) -> None:
        """A component that the game has added takes the place of one that could not be restored."""
        for entity, each in id_of.items():
            for name in self.types.keys() & self.kept[each] if each in self.kept else ():
                if esper.has_component(entity, self.types[name].kind):
                    self.kept[each] = {key: saved for key, saved in self.kept[each].items() if key != name}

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

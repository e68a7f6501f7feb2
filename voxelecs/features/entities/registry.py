"""`Registry`: a world's registered components. It encodes entities, and makes them from records."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import esper

from voxelecs import Body, EntityError, Persistent, VoxelWorld
from voxelecs.components.persistent import set_id
from voxelecs.features.entities import saved_bodies
from voxelecs.features.entities.component_type import ComponentType
from voxelecs.features.entities.group import Group
from voxelecs.features.entities.records import Record, SavedComponent
from voxelecs.features.entities.update import Column, Contents
from voxelecs.signals import log

Pairs = Sequence[tuple[int, Any]]  # entities, and their components of one type


@dataclass
class Kept:
    """A component that holds an entity's saved components which are not registered, or cannot be restored."""

    components: dict[str, SavedComponent]  # replaced and never changed, since workers read it

    def drop(self, name: str) -> None:
        self.components = {key: saved for key, saved in self.components.items() if key != name}


def _holders(kind: type, entities: list[int], is_all: bool) -> Pairs:
    """Those of some entities that have a component, and perhaps others: skipping them would cost more."""
    if is_all and len(pairs := esper.get_component(kind)) <= 2 * len(entities):  # type: ignore[var-annotated]
        return pairs
    found: Any = zip(entities, map(esper.try_component, entities, repeat(kind)), strict=True)
    return [pair for pair in found if pair[1] is not None]


class Registry:
    """Main thread only, in the world's esper context.

    Attributes:
        types: The registered components, by name.
        errors: For the caller to report, once its own state is whole: a handler may do anything.
    """

    def __init__(self, world: VoxelWorld) -> None:
        self._world = world
        self.types: dict[str, ComponentType] = {}
        self.errors: list[EntityError] = []
        self._warned_of: set[type] = set()
        self._reported: set[tuple[int, int, str, str]] = set()  # a value that stays wrong is reported once

    def add(self, new: ComponentType) -> None:
        """Register a type, and give it to the loaded entities that were saved with it."""
        for old in self.types.values():
            if old.kind is new.kind and old.name != new.name:
                raise ValueError(f"{new.kind.__name__} is registered already, under the name {old.name!r}")
            if old.name == new.name and old.kind is not new.kind:
                raise ValueError(f"the name {new.name!r} belongs to {old.kind!r}; give this class another")
        self.types[new.name] = new
        for entity, (marker, kept) in esper.get_components(Persistent, Kept):
            is_ours = (esper.try_component(entity, Body) or marker).world is self._world
            if is_ours and new.name in kept.components and not esper.has_component(entity, new.kind):
                restored, failures = self._restore({new.name: kept.components[new.name]})
                self._report_failures(entity, marker.id, failures)
                for component in restored.values():
                    esper.add_component(entity, component)
                    kept.drop(new.name)

    def create(self, id: int, record: Record) -> int:
        """Make the entity of a record. Raises `ValueError` if its place or its body makes no sense."""
        marker = Persistent(record.position, always_loaded=record.always_loaded, world=self._world)
        set_id(marker, id)
        parts: list[object] = [] if record.body is None else [saved_bodies.restore(self._world, record.body)]
        restored, failures = self._restore(record.components)  # first, since a migration may end the program
        if others := [item for item in record.components.items() if item[0] not in restored]:
            # A copy, or it would keep the whole blob in memory.
            parts.append(Kept({name: (version, fields.copy()) for name, (version, fields) in others}))
        entity = esper.create_entity(marker, *parts, *restored.values())
        self._report_failures(entity, id, failures)
        return entity

    def encode(self, group: Group, is_all: bool) -> Contents:
        """`is_all` says that the group has all the world's loaded entities, and not a few."""
        entities, contents = group.entities, Contents(group.places, group.ids)
        for kind in self.types.values():
            if pairs := _holders(kind.kind, entities, is_all):
                self._add_column(contents, kind, pairs, group)
            subclasses: list[type] = kind.kind.__subclasses__()
            for subclass in subclasses:
                self._warn_unless_registered(subclass, kind, group)
        for entity, kept in _holders(Kept, entities, is_all):
            if entity in group.id_of:
                contents.kept[group.id_of[entity]] = self._still_kept(entity, kept)
        if is_all:
            self._reported = set(contents.left_out)
        return contents

    def _add_column(self, contents: Contents, kind: ComponentType, pairs: Pairs, group: Group) -> None:
        entities = [entity for entity, _ in pairs]
        data, bad = kind.encode_all([component for _, component in pairs])
        contents.columns.append(Column(kind.name, kind.version, entities, data))
        for index, field, cause in bad:
            if (entity := entities[index]) in group.id_of:
                contents.left_out.append(key := (entity, group.id_of[entity], kind.name, field))
                if key not in self._reported:
                    self._fail(*key, "was not saved", cause)

    def _warn_unless_registered(self, subclass: type, base: ComponentType, group: Group) -> None:
        if subclass in self._warned_of or any(each.kind is subclass for each in self.types.values()):
            return
        if any(entity in group.id_of for entity, _ in _holders(subclass, group.entities, is_all=True)):
            self._warned_of.add(subclass)
            names = subclass.__name__, base.kind.__name__
            log.warning("%s is not saved, though its base %s is: give it to world.persist too", *names)

    def _still_kept(self, entity: int, kept: Kept) -> dict[str, SavedComponent]:
        """A component that the game has added takes the place of one that could not be restored."""
        for name in self.types.keys() & kept.components:
            if esper.has_component(entity, self.types[name].kind):
                kept.drop(name)
        return kept.components

    def _restore(self, saved: dict[str, SavedComponent]) -> tuple[dict[str, object], dict[str, Exception]]:
        restored, failures = {}, {}
        for name in [name for name in saved if name in self.types]:
            try:
                restored[name] = self.types[name].restore(saved[name])
            except Exception as cause:
                failures[name] = cause
        return restored, failures

    def _report_failures(self, entity: int, id: int, failures: dict[str, Exception]) -> None:
        for name, cause in failures.items():
            self._fail(entity, id, name, None, "cannot be loaded, and stays in the save", cause)

    def _fail(self, entity: int, id: int, name: str, field: str | None, what: str, cause: Exception) -> None:
        error = EntityError(entity, id, name, field, f"{what}: {str(cause) or repr(cause)}")
        error.__cause__ = cause
        self.errors.append(error)

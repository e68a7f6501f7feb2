"""`Entities`: what a game sees of its saved entities."""

from __future__ import annotations

import dataclasses
from typing import TypeVar

from voxelecs import Body, Navigator, Persistent, PlayerState, VoxelWorld, checks
from voxelecs.checks import PointLike
from voxelecs.components.replicated import Replicated
from voxelecs.features.entities.component_type import ComponentType, Migration
from voxelecs.features.entities.loader import EntityLoader
from voxelecs.features.entities.store import EntityStore
from voxelecs.features.entities.unloader import EntityUnloader
from voxelecs.interrupts import uninterrupted

_T = TypeVar("_T", bound=type)

_BUILT_IN = (Navigator, PlayerState, Replicated)  # the library's own dataclass components


class Entities:
    """A world's saved entities, as `world.entities`: those that have a `Persistent`. Main thread only.

    Attributes:
        on_loaded: The esper entity, in the tick, when a saved one is back with its components. Build its
            nodes here. It does not fire for an entity that the game makes.
        on_unloading: The esper entity, just before it is saved and deleted: because its chunk has unloaded,
            or in `world.close`. The node of its `Body` is then detached.
        on_first_generated: A `ChunkEvent`, once in the life of the save for each chunk that loads while a
            handler is connected. Handlers run in `world.batch(undoable=False)`.
    """

    def __init__(self, world: VoxelWorld) -> None:
        self._store = world.resource(EntityStore)
        for kind in _BUILT_IN:
            with self._store.in_esper_context():
                self._store.registry.add(ComponentType(kind, f"voxelecs.{kind.__name__}", 0, None))
        world.resource(EntityUnloader)
        self.on_loaded, self.on_unloading = self._store.on_loaded, self._store.on_unloading
        self.on_first_generated = world.resource(EntityLoader).first_generation.signal

    def get(self, id: int | None) -> int | None:
        """The esper entity whose `Persistent` has this id. None if it is not loaded, or has been deleted."""
        self._store.check()
        with self._store.in_esper_context():
            return None if id is None else self._store.index.find(checks.integer(id, "id"))

    def placed_in(self, lo: PointLike, hi: PointLike) -> list[int]:
        """Those with no `Body` whose `position` is in a box. It looks at each loaded one in turn."""
        self._store.check()
        return sorted(self._store.placed_in(checks.point(lo, "lo"), checks.point(hi, "hi")))


@uninterrupted
def persist(world: VoxelWorld, kind: _T, name: str | None, version: int, migrate: Migration | None) -> _T:
    """See `VoxelWorld.persist`."""
    if any(kind is each for each in (Body, Persistent, *_BUILT_IN)):  # these are saved in any case
        return kind
    if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
        raise TypeError(f"kind must be a class with the decorator @dataclass, not {kind!r}")
    name = kind.__name__ if name is None else name
    if not (isinstance(name, str) and name and name.isprintable()):
        raise ValueError(f"name must be printable text, not {name!r}")
    if not (migrate is None or callable(migrate)):
        raise TypeError(f"migrate must be a function of (fields, version), not {migrate!r}")
    if checks.integer(version, "version", 0, 2**31) == 0 and migrate is not None:
        raise ValueError("migrate is called for older versions, so version must be above 0")
    new = ComponentType(kind, name, int(version), migrate)
    store = world.resource(EntityStore)
    with store.in_esper_context():
        store.registry.add(new)
    return kind

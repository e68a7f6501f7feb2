"""`Persistent`: marks an entity that is saved with the world."""

from __future__ import annotations

import secrets
import weakref
from collections.abc import Iterable
from typing import Any

from voxelecs import checks
from voxelecs.checks import Point
from voxelecs.signals import persistent_made


class Persistent:
    """Has its entity saved with the chunk that it stands in, and leave and return with that chunk.

    The entity's `Body` is saved with it, and so is each component that `world.persist` has registered.
    Deleting the entity, or removing this component, takes it out of the save. Each argument is also an
    attribute that may be set at any time.

    Args:
        position: Where it stands, in voxels, if it has no `Body`. With neither, it is always loaded.
        always_loaded: Whether it stays in esper wherever it is, as the player should.
        world: The world that saves it, if it has no `Body`. By default, the oldest world of the esper
            context that has a `path`, or else the oldest.

    Attributes:
        id: A random integer below 2**63 that names the entity for good: see `Entities.get`. A copy of the
            component gets another.
    """

    __slots__ = ("__weakref__", "always_loaded", "id", "position", "world")

    id: int
    position: Point | None
    always_loaded: bool
    world: Any

    def __init__(
        self, position: Iterable[float] | None = None, *, always_loaded: bool = False, world: Any = None
    ) -> None:
        set_id(self, secrets.randbits(63) or 1)  # never 0, so that `if pig.mother:` works
        self.position, self.always_loaded, self.world = position, always_loaded, world  # type: ignore[assignment]
        persistent_made.emit(None)

    def __init_subclass__(cls) -> None:
        raise TypeError("Persistent cannot be subclassed, since esper finds components by their exact class")

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "id":
            raise AttributeError("the id of a saved entity cannot be changed")
        if name == "position" and value is not None:
            value = checks.point(value, name)
        elif name == "always_loaded":
            value = checks.flag(value, name)
        elif name == "world" and value is not None and not hasattr(type(value), "persist"):
            raise TypeError(f"world must be a VoxelWorld or None, not {value!r}")
        object.__setattr__(self, name, value)

    def __copy__(self) -> Persistent:
        return Persistent(self.position, always_loaded=self.always_loaded, world=self.world)

    def __deepcopy__(self, memo: object) -> Persistent:
        return self.__copy__()

    def __repr__(self) -> str:
        return f"<Persistent {self.id}>"


# By id. With it, looking for an entity that is not loaded needs no search of esper.
in_memory: weakref.WeakValueDictionary[int, Persistent] = weakref.WeakValueDictionary()


def set_id(marker: Persistent, id: int) -> None:
    """For a new component, or for one that is being loaded."""
    in_memory.pop(getattr(marker, "id", 0), None)
    object.__setattr__(marker, "id", id)
    in_memory[id] = marker

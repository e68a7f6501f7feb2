"""`Replicated`, which marks an entity on a server, and `Remote`, which marks its copy on a client."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from voxelecs import checks
from voxelecs.checks import Point


@dataclass(init=False, eq=False)
class Replicated:
    """Has a server send its entity to the clients in range, with the components that `replicate` registered.

    It is saved with an entity that has a `Persistent`. Each argument is also an attribute that may be set at
    any time.

    Args:
        position: Where it is, in voxels, unless its `Body` or its `Persistent` says so. An entity with no
            place at all is sent to every client.
        heading: Degrees to the left of +y.
        world: The world whose server sends it, unless its `Body` or its `Persistent` names one. By default,
            that of the oldest server in the esper context.
    """

    position: Point | None = None
    heading: float = 0.0
    world = None  # these two have no annotation, so that they are not saved
    snaps = 0

    def __init__(
        self, position: Iterable[float] | None = None, *, heading: float = 0.0, world: Any = None
    ) -> None:
        self.position, self.heading, self.world = position, heading, world  # type: ignore[assignment]

    def __init_subclass__(cls) -> None:
        raise TypeError("Replicated cannot be subclassed, since esper finds components by their exact class")

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "position" and value is not None:
            value = checks.point(value, name)
        elif name == "heading":
            value = checks.number(value, name)
        elif name == "world" and value is not None and not hasattr(type(value), "persist"):
            raise TypeError(f"world must be a VoxelWorld or None, not {value!r}")
        object.__setattr__(self, name, value)

    def snap(self) -> None:
        """Have clients show the move that the game has just made as a teleport, however short it is."""
        self.snaps += 1


class RemoteMotion(Protocol):
    """What a client keeps for a `Remote`."""

    node: Any

    def pose(self) -> tuple[Point, float]: ...

    def velocity(self) -> Point: ...


class Remote:
    """A client gives this to its copy of each entity that the server sends, apart from its own player.

    The motion is that of a moment ago, interpolated between the server's updates when it is read.

    Attributes:
        id: Names the entity to the server: see `ServerEntities.get`.
        world: The client's world.
        name: The player's name, or None if it is not a player.
    """

    __slots__ = ("_motion", "id", "name", "world")

    def __init__(self, id: int, world: Any, name: str | None, motion: RemoteMotion) -> None:
        self.id, self.world, self.name, self._motion = id, world, name, motion

    @property
    def position(self) -> Point:
        """In voxels: the feet of a body or a player, and (0, 0, 0) for an entity with no place."""
        return self._motion.pose()[0]

    @property
    def heading(self) -> float:
        """Degrees to the left of +y, from 0 to 360."""
        return self._motion.pose()[1]

    @property
    def velocity(self) -> Point:
        """Voxels a second. It is zero at rest, and across a teleport."""
        return self._motion.velocity()

    @property
    def node(self) -> Any:
        """A NodePath to keep at `position`, facing `heading`, or None. It is detached at the end."""
        return self._motion.node

    @node.setter
    def node(self, value: Any) -> None:
        if value is not None and not hasattr(value, "set_pos"):
            raise TypeError(f"node must be a NodePath or None, not {value!r}")
        self._motion.node = value

    def __repr__(self) -> str:
        return "<Remote {} at ({:.2f}, {:.2f}, {:.2f})>".format(self.name or self.id, *self.position)

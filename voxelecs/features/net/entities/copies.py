"""What a client keeps for each entity that it has been sent."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import esper

from voxelecs import ScenePresenter, VoxelWorld
from voxelecs.checks import COORDINATE_LIMIT, Point
from voxelecs.components.replicated import Remote
from voxelecs.features.net.entities.messages import FULL_TURN, MOTION
from voxelecs.features.net.entities.track import Track
from voxelecs.features.net.wire import ProtocolError

if TYPE_CHECKING:
    from voxelecs.features.net.client_end import ClientEnd


class Copy:
    """An esper entity, which it makes. The client's own has the copy itself as a component, and no `Remote`.

    Attributes:
        components: As they were sent, by name, whether they are registered or not.
        is_sent: Whether the server has given it a key.
    """

    __slots__ = ("components", "entity", "id", "is_sent", "motion", "remote")

    def __init__(self, id: int, remote: Remote | None, motion: Motion | None = None) -> None:
        self.id, self.remote, self.motion, self.is_sent = id, remote, motion, False
        self.components: dict[str, bytes] = {}
        self.entity = esper.create_entity(remote or self)

    @property
    def exists(self) -> bool:
        """False once the game has deleted it, even if esper has given its number to another entity."""
        mark = self.remote or self
        return esper.entity_exists(self.entity) and esper.try_component(self.entity, type(mark)) is mark

    def delete(self) -> None:
        if self.motion is not None:
            self.motion.end()
        if self.exists:
            esper.delete_entity(self.entity, immediate=True)


class Motion:
    """What a `Remote` reads."""

    __slots__ = ("_client", "_has_ended", "_nodes", "track")

    def __init__(
        self, client: ClientEnd, nodes: Nodes, stamp: int, position: Point, heading: float, jumps: int
    ) -> None:
        self._client, self._nodes, self._has_ended = client, nodes, False
        self.track = Track(client.now, stamp, position, heading, jumps)

    def pose(self) -> tuple[Point, float]:
        return self.track.pose(self._client.now)

    def velocity(self) -> Point:
        return self.track.velocity(self._client.now)

    @property
    def node(self) -> Any:
        return self._nodes.get(self)

    @node.setter
    def node(self, value: Any) -> None:
        if not self._has_ended:
            self._nodes.set(self, value)
        elif value is not None and not value.is_empty():
            value.detach_node()

    def end(self) -> None:
        """Detach its node, and any that the game gives it later, such as a model that was still loading."""
        node, self.node = self.node, None
        self._has_ended = True
        self.node = node


class Nodes:
    """Keeps the game's nodes where their entities are shown."""

    def __init__(self, world: VoxelWorld) -> None:
        self._world = world
        self._nodes: dict[Motion, Any] = {}
        self.get = self._nodes.get

    def set(self, motion: Motion, node: Any) -> None:
        if node is None:
            self._nodes.pop(motion, None)
        else:
            self._nodes[motion] = node
            self._world.on_rebase.connect(self.place)
            self._place({motion: node})

    def place(self, event: object = None) -> None:
        """Also for when the floating origin moves, which may be between a tick and the drawing."""
        if self._nodes:
            self._place(self._nodes)

    def _place(self, nodes: dict[Motion, Any]) -> None:
        frame = self._world.resource(ScenePresenter).frame
        space, root, (i, j, k) = frame.space, frame.root, frame.origin
        for motion, node in nodes.items():
            if not node.is_empty():
                (x, y, z), heading = motion.pose()
                node.set_pos(space, x - i, y - j, z - k)
                node.set_h(root, heading)  # `space` is turned, unless the game's z is up


def unpack(records: bytes) -> Iterator[tuple[Any, ...]]:
    """For each `MOTION` record: its key, and the arguments of `Track.add`. Raises `ProtocolError`."""
    if len(records) % MOTION.size:
        raise ProtocolError("a motion record is cut short")
    most = COORDINATE_LIMIT
    for key, stamp, moving, heading, jumps, x, y, z in MOTION.iter_unpack(records):
        if not (-most <= x <= most and -most <= y <= most and -most <= z <= most and heading < FULL_TURN):
            raise ProtocolError("an entity's position or heading is out of range")
        yield key, stamp, moving, (x, y, z), heading / 100, jumps

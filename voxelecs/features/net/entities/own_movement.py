"""`OwnMovement`: reports where a client's player is, and moves it where the server says."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import esper

from voxelecs import Body, PlayerState, ScenePresenter, Signal, Viewer, Viewers, checks
from voxelecs.checks import Point
from voxelecs.features.net.entities.messages import INTERVAL, Move, Teleport, hundredths
from voxelecs.features.net.entities.sampler import Sampler

if TYPE_CHECKING:
    from voxelecs.features.net.client_end import ClientEnd


class _Followed(NamedTuple):
    """`place` has a position, or is a NodePath. `facing` is whatever has the heading, or None."""

    place: Any
    facing: Any


class OwnMovement:
    """Main thread only, in the world's esper context.

    Attributes:
        on_teleport: The new position, when the server has moved the player or has put it back.
    """

    def __init__(self, client: ClientEnd) -> None:
        self.on_teleport: Signal[Point] = Signal(client.call)
        self._client = client
        self._chosen: _Followed | None = None
        self.start()

    def start(self) -> None:
        """For each join."""
        self._followed: _Followed | None = None
        self._sampler: Sampler | None = None
        self._unapplied: Teleport | None = None  # it came when there was nothing to move
        self._teleports, self._due = 0, 0.0

    def follow(self, target: Any) -> None:
        if target is None:
            self._chosen = None
        elif isinstance(getattr(target, "body", None), Body) and hasattr(target, "heading"):
            self._chosen = _Followed(target.body, target)
        elif _is_node(target) or hasattr(target, "position"):
            self._chosen = _Followed(target, target if hasattr(target, "heading") else None)
        else:
            raise TypeError(f"target must be a NodePath, something with a position, or None, not {target!r}")

    def receive(self, message: Teleport) -> None:
        self._teleports, self._unapplied = message.number, message
        self._client.call(self._apply_teleport)
        self.on_teleport.emit(message.position)

    def report(self) -> None:
        """Call it in each tick. It sends a `Move` if one is due and the player has moved."""
        now = self._client.now + 1e-6
        if now >= self._due and not self._client.link.is_congested:
            self._due = max(self._due + INTERVAL, now + INTERVAL / 2)
            self._client.call(self._report)  # what is followed may be the game's own object

    def _report(self) -> None:
        self._apply_teleport()
        if (followed := self._find()) is None or (pose := self._pose_of(followed)) is None:
            return
        body = followed.place if isinstance(followed.place, Body) else None
        time = self._client.now if body is None else body.storage.shared.time
        sampler, is_other = (
            self._sampler,
            self._followed is None or followed.place is not self._followed.place,
        )
        self._followed = followed
        if sampler is None or is_other:
            sampler = self._sampler = Sampler(time, *pose)
        elif pose == (sampler.position, sampler.heading):
            sampler.seen_at = time
            return
        stamp, moving, jumped = sampler.move(time, *pose, body)
        move = Move(self._teleports, stamp, moving, hundredths(pose[1]), jumped or is_other, pose[0])
        self._client.link.send(move)

    def _find(self) -> _Followed | None:
        world = self._client.world
        if self._chosen is not None:
            return self._chosen
        for entity, (body, state) in esper.get_components(Body, PlayerState):
            if body.world is world and esper.entity_exists(entity):
                return _Followed(body, state)
        return next((_Followed(viewer, None) for viewer in world.resource(Viewers)), None)

    def _pose_of(self, followed: _Followed) -> tuple[Point, float] | None:
        place, heading = followed.place, 0.0
        if (node := _node_of(place)) is not None:
            if node.is_empty():
                return None
            frame = self._client.world.resource(ScenePresenter).frame
            position, (x, y, _) = frame.locate(node), frame.forward(node)
            heading = math.degrees(math.atan2(-x, y))
        else:
            position = place.position
        if followed.facing is not None:
            heading = checks.number(followed.facing.heading, "heading")
        return checks.point(position, "position"), heading

    def _apply_teleport(self) -> None:
        if (teleport := self._unapplied) is None or (followed := self._find()) is None:
            return
        self._unapplied, self._sampler, (place, facing) = None, None, followed
        if (node := _node_of(place)) is None:
            place.position = teleport.position
        elif not node.is_empty():
            frame = self._client.world.resource(ScenePresenter).frame
            node.set_pos(frame.space, *(a - b for a, b in zip(teleport.position, frame.origin, strict=True)))
            if teleport.heading is not None:
                node.set_h(frame.root, teleport.heading)
        if isinstance(place, Body):
            place.velocity = 0, 0, 0
        if facing is not None and teleport.heading is not None:
            facing.heading = teleport.heading


def _is_node(value: object) -> bool:
    return hasattr(value, "get_net_transform")


def _node_of(place: Any) -> Any:
    return place.node if isinstance(place, Viewer) else place if _is_node(place) else None

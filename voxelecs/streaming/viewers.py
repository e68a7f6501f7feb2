"""Viewers, and the boxes that `ready` asks for: everything that makes a zone."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from voxelecs import checks
from voxelecs.checks import COORDINATE_LIMIT, Point, PointLike
from voxelecs.streaming.zones import FORWARD, LEVEL, PAIRED, SLACK, ZONE_WIDTH, Level, Zones

if TYPE_CHECKING:
    from voxelecs.rendering.frame import Frame
    from voxelecs.streaming.ready import ReadyBox

MAX_CHUNKS_AWAY = 32
_TURNED = math.cos(math.radians(25))
_MAX_IDLE_BOXES = 8
_NO_DIRECTION = (0.0, 0.0, 0.0)


def checked_distance(value: object, name: str, size: int) -> float:
    distance = checks.number(value, name, 0)
    if distance > MAX_CHUNKS_AWAY * size:
        raise ValueError(
            f"{name} must be at most {MAX_CHUNKS_AWAY * size} with chunks of {size}, not {value}; "
            "far_distance shows terrain beyond that"
        )
    return distance


class Viewer:
    """A place around which chunks are loaded, made by `world.add_viewer`."""

    def __init__(
        self, viewers: Viewers, target: Any, distance: float | None, vertical: float | None, meshes: bool
    ) -> None:
        self._viewers = viewers
        self._node: Any = None
        self._position: Point = (0.0, 0.0, 0.0)
        self._forward: Point = _NO_DIRECTION
        self._planned_at: Point | None = None
        self._ranked_facing: Point = _NO_DIRECTION
        self.meshes = meshes
        self.distance, self.vertical_distance = distance, vertical
        if not hasattr(target, "get_net_transform"):
            self._position = checks.point(target, "target")
        elif target.is_empty():
            raise ValueError("target is an empty NodePath")
        else:
            self._node = target
            self._follow()

    @property
    def position(self) -> Point:
        """Where it is, in voxels. Setting it makes a viewer that followed a node stay put."""
        self._follow()
        return self._position

    @position.setter
    def position(self, point: PointLike) -> None:
        self._viewers.check()
        self._position = checks.point(point, "position")
        self._node, self._forward = None, _NO_DIRECTION

    @property
    def distance(self) -> float:
        """How far it sees, in voxels. Set it to None to follow the world's `view_distance`."""
        return self._viewers.view_distance() if self._distance is None else self._distance

    @distance.setter
    def distance(self, value: float | None) -> None:
        self._distance = self._changed_distance(value, "distance")

    @property
    def vertical_distance(self) -> float | None:
        """If set, it sees a cylinder that reaches this far up and down, in place of a sphere."""
        return self._vertical

    @vertical_distance.setter
    def vertical_distance(self, value: float | None) -> None:
        self._vertical = self._changed_distance(value, "vertical_distance")

    @property
    def meshes(self) -> bool:
        """Whether its chunks get meshes."""
        return self._meshes

    @meshes.setter
    def meshes(self, value: bool) -> None:
        self._viewers.check()
        self._meshes = checks.flag(value, "meshes")
        self._viewers.changed |= self in self._viewers.viewers

    def remove(self) -> None:
        """Stop loading chunks for it. Twice is harmless."""
        if self in self._viewers.viewers:
            self._viewers.check()
            self._viewers.viewers.remove(self)
            self._viewers.changed = True

    def _changed_distance(self, value: float | None, name: str) -> float | None:
        self._viewers.check()
        distance = None if value is None else checked_distance(value, name, self._viewers.size)
        self._viewers.changed |= self in self._viewers.viewers
        return distance

    def _follow(self) -> None:
        if self._node is not None and not self._node.is_empty():  # a removed node stays where it was
            frame = self._viewers.frame()
            x, y, z = frame.locate(self._node)
            if abs(x) <= COORDINATE_LIMIT and abs(y) <= COORDINATE_LIMIT and abs(z) <= COORDINATE_LIMIT:
                self._position, self._forward = (x, y, z), frame.forward(self._node)

    def _has_moved(self) -> bool:
        position = self.position
        return self._planned_at is None or math.dist(position, self._planned_at) > SLACK * self._viewers.size

    def _has_turned(self) -> bool:
        (a, b, c), (d, e, f) = self._forward, self._ranked_facing
        return self._forward != self._ranked_facing and a * d + b * e + c * f < _TURNED

    def _zone(self) -> list[float]:
        slack = SLACK * self._viewers.size
        self._planned_at, self._ranked_facing = self._position, self._forward
        vertical = -1.0 if self._vertical is None else self._vertical + slack
        level = Level.MESHED if self.meshes else Level.ACTIVE
        return [*self._position, *self._position, self.distance + slack, vertical, level, *self._forward]


class Viewers:
    """A world's zones.

    Attributes:
        zones: A row for each viewer, then one for each ready box, as of the last `update`.
        changed: Whether something other than a move has outdated `zones`.
        paired: Whether there is a far view, whose tiles give way to chunks eight at a time.
    """

    def __init__(
        self,
        size: int,
        check: Callable[[], None],
        frame: Callable[[], Frame],
        view_distance: Callable[[], float],
    ) -> None:
        self.size, self.check, self.frame, self.view_distance = size, check, frame, view_distance
        self.viewers: list[Viewer] = []
        self.boxes: list[ReadyBox] = []
        self.zones: Zones = np.empty((0, ZONE_WIDTH))
        self.changed = self.paired = False

    def add(self, target: Any, distance: float | None, vertical: float | None, meshes: bool) -> Viewer:
        viewer = Viewer(self, target, distance, vertical, meshes)
        self.viewers.append(viewer)
        self.changed = True
        return viewer

    @property
    def outdated(self) -> bool:
        return self.changed or any(viewer._has_moved() for viewer in self.viewers)

    def drop_idle_boxes(self) -> None:
        """Drop the cancelled boxes, and the oldest idle ones: with no viewer to move, those would pile up."""
        idle = [box for box in self.boxes if not box.wanted and not box.cancelled]
        for box in idle[:-_MAX_IDLE_BOXES] + [box for box in self.boxes if box.cancelled]:
            self.boxes.remove(box)
            self.changed = True

    def update(self) -> bool:
        """Follow the viewers. Returns whether the zones cover other chunks now."""
        moved = [viewer for viewer in self.viewers if viewer._has_moved()]
        if moved or self.changed:
            if any(viewer._planned_at is not None for viewer in moved):
                self.boxes = [box for box in self.boxes if box.wanted]
            rows = [viewer._zone() for viewer in self.viewers] + [box.zone for box in self.boxes]
            rows = [[*row, self.paired and row[LEVEL] == Level.MESHED] for row in rows]
            self.zones, self.changed = np.array(rows, np.float64).reshape(-1, ZONE_WIDTH), False
            return True
        for row, viewer in enumerate(self.viewers):
            if viewer._has_turned():
                self.zones = self.zones.copy()  # a new array has the queues rank again
                self.zones[row, FORWARD:PAIRED] = viewer._ranked_facing = viewer._forward
        return False

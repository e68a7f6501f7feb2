"""A camera that the mouse turns about a point."""

from __future__ import annotations

import math
from typing import Any

from panda3d.core import CS_zup_right, Lens, LMatrix4, NodePath, get_default_coordinate_system

from voxelecs.formats.picture_camera import Camera

_DEGREES_ACROSS = 180.0  # for a drag from the window's middle to its edge
_IDLE_TURN = 8.0  # degrees a second, until the first drag
_WHEEL_STEP = 0.85  # of the distance


class Orbit:
    """Keeps a camera on a sphere around its target, in any of Panda3D's coordinate systems.

    Args:
        node: The camera's node, whose parent is the scene.
        lens: Its lens.
        start: Where it starts, in the scene's units with z up.
        furthest: How far the wheel can take it from the target.

    Attributes:
        camera: Where it is now.
    """

    def __init__(self, node: NodePath[Any], lens: Lens, start: Camera, furthest: float) -> None:
        self.camera = start
        self._node, self._furthest = node, furthest
        self._pointer: tuple[float, float] | None = None
        self._idle = True
        lens.set_min_fov(math.degrees(2 * math.atan(start.spread)))
        self._place()

    def roll_wheel(self, steps: int) -> None:
        """Move towards the target, or away for steps below 0."""
        distance = min(max(self.camera.distance * _WHEEL_STEP**steps, 1.0), self._furthest)
        self.camera = self.camera._replace(distance=distance)

    def update(self, pointer: tuple[float, float] | None, seconds: float) -> None:
        """Call it each frame. `pointer` is from -1 to 1, rightwards and upwards, or None unless dragging."""
        azimuth, elevation = self.camera.angle
        if pointer is not None and self._pointer is not None:
            self._idle = False
            azimuth -= (pointer[0] - self._pointer[0]) * _DEGREES_ACROSS
            elevation = min(max(elevation - (pointer[1] - self._pointer[1]) * _DEGREES_ACROSS / 2, -90), 90)
        elif self._idle:
            azimuth += _IDLE_TURN * min(seconds, 0.1)
        self._pointer, self.camera = pointer, self.camera._replace(angle=(azimuth, elevation))
        self._place()

    def _place(self) -> None:
        placement, system = LMatrix4(LMatrix4.ident_mat()), get_default_coordinate_system()
        for row, vector in enumerate([*self.camera.axes.tolist(), self.camera.eye.tolist()]):
            placement.set_row(row, tuple(vector))
        self._node.set_mat(
            LMatrix4.convert_mat(system, CS_zup_right)
            * placement
            * LMatrix4.convert_mat(CS_zup_right, system)
        )

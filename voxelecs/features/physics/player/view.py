"""`View`: puts the camera and the avatar where the player is, in the scene."""

from __future__ import annotations

import math
from typing import Any

from panda3d.core import (
    LPoint2,
    LPoint3,
    LQuaternion,
    LVector3,
    LVector3d,
    NodePath,
    get_default_coordinate_system,
    look_at,
)

from voxelecs.components import body_state
from voxelecs.components.body import Body
from voxelecs.components.player import PlayerState
from voxelecs.features.physics.bodies import Simulation
from voxelecs.features.physics.player.boom import Boom
from voxelecs.features.physics.player.head import Head
from voxelecs.rendering.cameras import main_camera

_MARGIN = 0.02  # voxels between the near plane and a wall; it covers the scene's single precision
_MAX_CLEARANCE = 4.0  # voxels; an orthographic lens's near plane may be of any size
_CORNERS = tuple(LPoint2(x, y) for x in (-1, 1) for y in (-1, 1))


class View:
    """Follows a body with `base.camera`, in first or third person.

    Attributes:
        camera: Where the camera is, in voxels.
        avatar: The game's node for the player, or None. Change it with `set_avatar`.
    """

    def __init__(self, base: Any, body: Body, state: PlayerState, head: Head, boom: Boom) -> None:
        self.camera = LVector3d()
        self.avatar: NodePath[Any] | None = None
        self._base, self._body, self._state, self._head, self._boom = base, body, state, head, boom
        self._bodies: Simulation = body.world.resource(Simulation)
        self._feet = LVector3d()
        self._was_grounded = self._avatar_was_hidden = self._avatar_had_parent = False

    def reset(self) -> None:
        """Make the next `follow` jump to the body without smoothing."""
        self._head.reset()
        self._boom.reset(extended=True)

    def follow(self, dt: float) -> None:
        """Catch up with the body, after it has moved."""
        body, head = self._body, self._head
        # A body that has just been placed finds out which way is up in its next step.
        has_stepped = body.storage.row[body_state.UP] != body_state.UNDECIDED
        self._feet = LVector3d(*self._bodies.drawn_position(body))
        grounded, self._was_grounded = body.on_ground and self._was_grounded, body.on_ground
        has_slopes = body.world.blocks.catalog.builder.has_smooth
        gradient = math.tan(math.radians(body.max_slope)) if has_slopes else 0.0
        head.move(self._feet, body.height, body.up if has_stepped else self._state.up, grounded, gradient, dt)
        self.camera = head.eye
        if self._state.third_person:
            self._place(self._base.camera, head.eye, *head.view_axes())  # `_clearance` needs its turn
            self.camera = self._boom.move(self._clearance(), dt)
        self.place_nodes()
        if not has_stepped or body.waiting:
            self.reset()

    def place_nodes(self, event: object = None) -> None:
        """Also for when the floating origin moves, which may be between a tick and the drawing."""
        head = self._head
        self._place(self._base.camera, self.camera, *head.view_axes())
        if self.avatar is not None and not self.avatar.is_empty():
            self._place(self.avatar, self._feet, head.level_axes()[0], head.up)
            # From nearer than this, the avatar would fill the picture or be seen from inside.
            is_seen = (self.camera - head.eye).length() > 1.5 * self._body.width
            self.avatar.show() if is_seen else self.avatar.hide()

    def set_avatar(self, node: NodePath[Any] | None) -> None:
        """Leave the old avatar as shown and as attached as it came, and take a new one."""
        old, self.avatar = self.avatar, node
        if old is not None and not old.is_empty():
            old.hide() if self._avatar_was_hidden else old.show()
            if not self._avatar_had_parent:
                old.detach_node()
        if node is not None:
            self._avatar_was_hidden = not node.is_empty() and node.get_hidden_ancestor() == node
            self._avatar_had_parent = node.has_parent()
            if not node.has_parent():
                node.reparent_to(self._base.render)

    def sight_origin(self) -> LVector3d:
        """The point beside the eye through which the middle of the view passes."""
        eye = self._head.eye
        if not self._state.third_person:
            return eye
        pivot, forward = self._boom.pivot(), self._head.view_axes()[0]
        return pivot + forward * max((eye - pivot).dot(forward), 0.0)

    def face(self, point: LVector3d) -> None:
        """Turn the middle of the view to a point. The pivot moves as the head turns, so this repeats."""
        self._head.face(point - self._head.eye)
        for _ in range(16 if self._state.third_person else 0):
            way = point - self.sight_origin()
            if way.dot(self._head.view_axes()[0]) <= 0:  # it is nearer than the pivot
                break
            self._head.face(way)

    def _place(self, node: NodePath[Any] | None, point: LVector3d, forward: LVector3d, up: LVector3d) -> None:
        if node is None:
            return
        frame, turn = self._bodies.presenter.frame, LQuaternion()
        matrix = frame.matrix()
        ahead, top = (LVector3(*matrix.xform_vec(axis)).normalized() for axis in (forward, up))
        look_at(turn, ahead, top, get_default_coordinate_system())
        place = matrix.xform_point(point - LVector3d(*frame.origin))
        node.set_pos_quat(self._base.render, LPoint3(*place), turn)

    def _clearance(self) -> float:
        """How many voxels the farthest corner of the near plane is from `base.camera`."""
        base, reach = self._base, 0.0
        camera = main_camera(base)
        if camera is not None and base.camera is not None and (lens := camera.node().get_lens()) is not None:
            to_voxels, near, far = self._bodies.presenter.frame.inverse(), LPoint3(), LPoint3()
            for corner in _CORNERS:
                if lens.extrude(corner, near, far):
                    arm = base.camera.get_relative_point(camera, near)
                    arm = base.render.get_relative_vector(base.camera, arm)
                    reach = max(reach, to_voxels.xform_vec(LVector3d(*arm)).length())
        return min(reach, _MAX_CLEARANCE) + _MARGIN

"""`Boom`: holds a third-person camera behind a player, and out of the blocks. All is in voxels."""

from __future__ import annotations

import math

from panda3d.core import LVector3d

from voxelecs import VoxelWorld
from voxelecs.components.body import Body
from voxelecs.features.physics.player.head import Head
from voxelecs.features.physics.world_grid import WorldGrid

_EASE_OUT = 4.0  # the rate, per second, at which the camera goes back out once there is room
_MAX_SHIP_SCALE = 17  # bodies pass through a moving world that is scaled by more than 16


class Boom:
    """Sweeps a cube, which holds the camera and its near plane, from inside the body to the camera's place.

    The way has two straight parts: from the eye to the *pivot*, which is beside it in the plane of the
    picture, and from there backwards. So the middle of the view always passes through the pivot.

    Attributes:
        distance: How far behind the pivot the camera is when nothing is in the way.
        offset: How far the pivot is then to the right of the eye, and above it, when the view is level.
    """

    def __init__(self, body: Body, head: Head, distance: float, offset: tuple[float, float]) -> None:
        self.distance, self.offset = distance, offset
        self._body, self._head = body, head
        self._half = LVector3d(0.1)  # of the cube's edges
        self._start = LVector3d()  # the free place that is nearest to the eye
        self._offset_share, self._length = 1.0, math.inf

    def reset(self, extended: bool) -> None:
        """Make the next `move` begin all the way out, or at the eye."""
        self._offset_share, self._length = (1.0, math.inf) if extended else (0.0, 0.0)

    def move(self, clearance: float, dt: float) -> LVector3d:
        """The camera's new place, `clearance` from every block. It pulls in at once, and eases out."""
        self._fit(clearance)
        left = math.exp(-_EASE_OUT * dt)
        aside, back = self._aside(), -self._head.view_axes()[0]
        self._offset_share = _eased(self._offset_share, self._room_aside(aside), left)
        pivot = self._start + aside * self._offset_share
        room = self.distance * self._free_share(pivot, back * self.distance)
        self._length = _eased(self._length, room, left)
        return pivot + back * self._length

    def pivot(self) -> LVector3d:
        """The pivot for the way that the head looks now, which may have changed since `move`."""
        aside = self._aside()
        return self._start + aside * min(self._offset_share, self._room_aside(aside))

    def _room_aside(self, aside: LVector3d) -> float:
        """The pivot goes at most half way to a wall. Against it, the camera could seldom go back."""
        return self._free_share(self._start, aside * 2)

    def _aside(self) -> LVector3d:
        """The offset shrinks as the view tips, so that the player can aim straight up and down."""
        forward, top = self._head.view_axes()
        right, above = self.offset
        return (forward.cross(top) * right + top * above) * abs(top.dot(self._head.up))

    def _fit(self, clearance: float) -> None:
        """Move the cube from inside the body, which is free, towards the eye, which may be by a ceiling."""
        (lo, hi), eye = self._body.box, self._head.eye
        centre, half = self._start, self._half
        for axis in range(3):
            half[axis] = min(clearance, (hi[axis] - lo[axis]) / 2)
            centre[axis] = min(max(eye[axis], lo[axis] + half[axis]), hi[axis] - half[axis])
        for axis in range(3):
            if (missing := clearance - half[axis]) > 0:  # wider than the body: grow where there is room
                reach = LVector3d()
                reach[axis] = 2 * missing
                ahead, behind = (2 * missing * self._free_share(centre, way) for way in (reach, -reach))
                growth = min(missing, (ahead + behind) / 2)
                centre[axis] += min(max(0.0, growth - behind), ahead - growth)
                half[axis] += growth
        centre += LVector3d(*self._body.world.move_box(centre - half, centre + half, eye - centre).offset)

    def _free_share(self, centre: LVector3d, motion: LVector3d) -> float:
        """The share of a straight motion that the cube makes before it first meets something."""
        land = self._body.world
        share = _free_share(land, centre, self._half, motion)
        for ship in self._body.storage.shared.moving_worlds.values():
            if ship.closed:
                continue
            start, end = (LVector3d(*ship.to_voxel(land.to_scene(at))) for at in (centre, centre + motion))
            scale = (end - start).length() / (motion.length() or 1)
            if 1 / _MAX_SHIP_SCALE < scale < _MAX_SHIP_SCALE:
                half = LVector3d(min(min(self._half) * scale, 16))  # a cube in the ship's own axes
                share = min(share, _free_share(ship, start, half, end - start))
        return share


def _free_share(world: VoxelWorld, centre: LVector3d, half: LVector3d, motion: LVector3d) -> float:
    if world.blocks.catalog.builder.has_smooth:  # a slope turns a box without stopping it on any axis
        from voxelecs.features.physics.kernels.ground.requests import free_motion

        lo, hi, way = ((x, y, z) for x, y, z in (centre - half, centre + half, motion))
        free = free_motion(world.resource(WorldGrid).for_boxes(), lo, hi, way)
        return math.hypot(*free) / (motion.length() or 1)
    move = world.move_box(centre - half, centre + half, motion)
    # It slides on after the first contact, so the axis that was stopped first has made the least of its part.
    stopped = zip(move.offset, motion, move.blocked, strict=True)
    return min((made / wanted for made, wanted, blocked in stopped if blocked and wanted), default=1.0)


def _eased(now: float, most: float, left: float) -> float:
    """`now`, with the share `left` of its gap to `most` remaining; and never more than `most`."""
    return most - max(most - now, 0.0) * left

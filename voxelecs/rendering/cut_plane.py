"""A level clip plane that stays at one height of a world."""

from __future__ import annotations

from panda3d.core import LPlane, PlaneNode

from voxelecs.rendering.frame import Frame


class CutPlane:
    """Hides what lies under the frame's root from some z up. The game's own planes apply too."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._node = frame.space.attach_new_node(PlaneNode("cut-away", LPlane(0, 0, -1, 0)))
        self._z: float | None = None

    def move_to(self, z: float | None) -> None:
        """Put the plane at a height in voxels or, with None, switch it off."""
        self._z = z
        # On the root, since a render backend resets the state of `space`.
        if z is None:
            self._frame.root.clear_clip_plane(self._node)
        else:
            self._frame.root.set_clip_plane(self._node)
        self.follow_origin()

    def follow_origin(self) -> None:
        """Call it when the floating origin has moved. An anchored node would be far off to the side."""
        if self._z is not None:
            self._node.set_z(self._z - self._frame.origin[2])

    def close(self) -> None:
        self.move_to(None)
        self._node.detach_node()

"""What decides how much detail a camera needs."""

from __future__ import annotations

from typing import NamedTuple

from voxelecs.checks import Point
from voxelecs.rendering.cameras import View
from voxelecs.rendering.frame import Frame


class Eye(NamedTuple):
    """A camera, in voxels.

    Attributes:
        position: Where it is.
        zoom: `View.zoom`.
        film: For an orthographic lens, how far the picture reaches from the axis; otherwise 0.
        axis: For an orthographic lens, the unit vector along which it looks.
    """

    position: Point
    zoom: float
    film: float
    axis: Point | None


def eye_of(view: View, frame: Frame) -> Eye:
    if view.facing is None:
        return Eye(frame.locate(view.camera), view.zoom, 0.0, None)
    to_voxels = frame.inverse()  # which, unlike 1 / `unit`, exists while the root is scaled to nothing
    axis = to_voxels.xform_vec((view.facing.x, view.facing.y, view.facing.z)).normalized()
    scale = max(map(abs, view.camera.get_net_transform().get_scale())) * to_voxels.get_row3(0).length()
    return Eye(frame.locate(view.camera), 1.0, view.film * scale, (axis.x, axis.y, axis.z))

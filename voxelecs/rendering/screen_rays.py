"""Turns a point of a window into a ray through a world."""

from __future__ import annotations

from typing import Any, NamedTuple

from panda3d.core import Camera, GraphicsWindow, LMatrix4d, LPoint2, LPoint3, LPoint3d, NodePath

from voxelecs.checks import Point
from voxelecs.rendering.cameras import main_window
from voxelecs.rendering.frame import Frame

ScreenPoint = tuple[float, float]  # from (-1, -1) at the bottom left to (1, 1)


class Ray(NamedTuple):
    """In voxels, from a lens's near plane to its far plane. `direction` is of unit length."""

    origin: Point
    direction: Point
    length: float


def screen_ray(
    base: Any, frame: Frame, point: ScreenPoint | None, camera: NodePath[Any] | None
) -> Ray | None:
    """The ray through a point of a window, or through the mouse. None if the camera draws nothing there.

    With no camera it is that of the main window's topmost display region at the point. The point of a camera
    with no display region is taken to be on its film.
    """
    camera = None if camera is None else _checked_camera(camera)
    regions = _scene_regions(base) if camera is None else list(camera.node().get_display_regions())
    for region in regions:
        at = point or _mouse(base, region.get_window())
        if at is not None and (on_film := _on_film(region, at)) is not None:
            return _ray(base.render, frame, region.get_camera(), on_film)
    if camera is not None and not regions and (at := point or _mouse(base, main_window(base))) is not None:
        return _ray(base.render, frame, camera, at) if max(map(abs, at)) <= 1 else None
    return None


def _checked_camera(camera: Any) -> NodePath[Any]:
    """A camera's NodePath, given itself or its parent, as `base.camera` is."""
    if isinstance(camera, NodePath) and not camera.is_empty():
        found = camera if isinstance(camera.node(), Camera) else camera.find("+Camera")
        if not found.is_empty():
            return found
    raise TypeError(f"camera must be the NodePath of a Camera, such as base.cam, not {camera!r}")


def _scene_regions(base: Any) -> list[Any]:
    """The main window's active display regions that show `render`, topmost first."""
    window = main_window(base)
    regions = [] if window is None else list(window.get_active_display_regions())
    regions = [each for each in reversed(regions) if _shows(each.get_camera(), base.render)]
    # A post-processing filter moves the main camera to a buffer, and shows that in the camera's place.
    return regions or (list(base.cam.node().get_display_regions()) if window and base.cam else [])


def _shows(camera: NodePath[Any], render: NodePath[Any]) -> bool:
    return not camera.is_empty() and camera.get_top() == render and camera.node().is_active()


def _mouse(base: Any, output: Any) -> ScreenPoint | None:
    """Where the mouse is in a window. A buffer counts as the main window, in which its picture ends up."""
    if isinstance(output, GraphicsWindow) and output != base.win:
        pointer, (width, height) = output.get_pointer(0), output.get_size()
        if not (pointer.in_window and width and height):
            return None
        return 2 * pointer.x / width - 1, 1 - 2 * pointer.y / height
    watcher = getattr(base, "mouseWatcherNode", None)
    if watcher is None or not watcher.has_mouse():
        return None
    x, y = watcher.get_mouse()
    return x, y


def _on_film(region: Any, point: ScreenPoint) -> ScreenPoint | None:
    left, right, bottom, top = region.get_dimensions()
    across, up = (point[0] + 1) / 2, (point[1] + 1) / 2
    if not (left <= across <= right and bottom <= up <= top and left < right and bottom < top):
        return None
    return 2 * (across - left) / (right - left) - 1, 2 * (up - bottom) / (top - bottom) - 1


def _ray(render: NodePath[Any], frame: Frame, camera: NodePath[Any], point: ScreenPoint) -> Ray | None:
    lens, near, far = camera.node().get_lens(), LPoint3(), LPoint3()
    if lens is None or not lens.extrude(LPoint2(*point), near, far):
        return None
    to_scene = LMatrix4d(*[value for row in camera.get_mat(render).rows for value in row])
    to_voxel = to_scene * frame.inverse()
    start, way = to_voxel.xform_point(LPoint3d(*near)), to_voxel.xform_vec(LPoint3d(*(far - near)))
    if not (length := way.length()) > 0:
        return None
    x, y, z = frame.origin
    return Ray(
        (start.x + x, start.y + y, start.z + z), (way.x / length, way.y / length, way.z / length), length
    )

"""Finds the windows and the cameras that a game draws with. It may replace any of them at any time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from panda3d.core import LightLensNode, LVector3, NodePath

from voxelecs.rendering.sky import Color


class View(NamedTuple):
    """How one camera draws ``render``. Two views are equal for as long as that stays the same.

    Attributes:
        camera: The camera.
        active: Whether its display region is switched on.
        background: The colour that its picture is cleared to.
        linear: Whether its picture takes linear colour.
        pixel: The angle that a pixel spans, in radians.
        zoom: How many times narrower the lens is than Panda3D's default one; at least 1.
        near: The lens's near plane.
        far: Its far plane.
        film: For an orthographic lens, how far the picture reaches from the camera's axis; otherwise 0.
        facing: For an orthographic lens, the unit vector along which it looks, in the scene.
        tag_key: The camera's tag state key.
    """

    camera: NodePath[Any]
    active: bool
    background: Color
    linear: bool
    pixel: float
    zoom: float
    near: float
    far: float
    film: float
    facing: LVector3 | None
    tag_key: str


def main_window(base: Any) -> Any:
    """``base.win`` or, if the game has closed that, the first other window; ``None`` with no window."""
    return getattr(base, "win", None) or next(iter(getattr(base, "winList", ())), None)


def main_camera(base: Any) -> NodePath[Any] | None:
    """``base.cam`` or, if that went with its window, the first other camera that draws ``render``."""
    camera: NodePath[Any] | None = base.cam
    if camera is None:
        return next((camera for camera, _ in _regions(base) if camera.node().is_active()), None)
    return camera


def find_views(base: Any) -> list[View]:
    """A view for each camera that draws ``render``, with the main camera's first. Empty with no window."""
    window, main = main_window(base), main_camera(base)
    if window is None or main is None:
        return []
    linear = window.get_fb_properties().srgb_color or bool(base.task_mgr.mgr.find_task("simplepbr update"))
    regions = {main: window.get_overlay_display_region()}  # in case the game has taken its region away
    for camera, region in reversed(list(_regions(base))):
        if camera == main or region.is_active():
            regions[camera] = region
    views = []
    for camera, region in regions.items():
        output = region.get_window()
        # A buffer's picture ends up in the main window. Another window shows its own.
        follows_main = output == window or output not in base.winList
        views.append(
            _view(base, camera, region, output.get_fb_properties().srgb_color or (follows_main and linear))
        )
    return views


def _regions(base: Any) -> Iterator[tuple[NodePath[Any], Any]]:
    """Each display region that shows ``render``, with its camera. Shadow maps do not count."""
    render = base.render
    for output in base.graphics_engine.get_windows():
        for region in output.get_display_regions():
            camera = region.get_camera()
            if camera.is_empty() or camera.get_top() != render:
                continue
            if not isinstance(camera.node(), LightLensNode) and camera.node().get_lens() is not None:
                yield camera, region


def zoom_of(degrees: float) -> float:
    """`View.zoom`, from the lesser of a lens's two angles."""
    return math.tan(math.radians(15)) / math.tan(math.radians(min(max(degrees, 1e-3), 30) / 2))


def _view(base: Any, camera: NodePath[Any], region: Any, linear: bool) -> View:
    node = camera.node()
    lens = node.get_lens()
    red, green, blue, _ = (
        region if region.get_clear_color_active() else region.get_window()
    ).get_clear_color()
    film, facing = 0.0, None
    if lens.is_orthographic():
        film = lens.get_film_size().length() / 2 + lens.get_film_offset().length()
        facing = base.render.get_relative_vector(camera, lens.get_view_vector()).normalized()
    return View(
        camera=camera,
        active=region.is_active() and node.is_active(),
        background=(red, green, blue),
        linear=bool(linear),
        pixel=math.radians(lens.get_vfov()) / max(region.get_pixel_height(), 1),
        zoom=1.0 if facing is not None else zoom_of(min(lens.get_fov())),
        near=lens.get_near(),
        far=lens.get_far(),
        film=film,
        facing=facing,
        tag_key=node.get_tag_state_key(),
    )

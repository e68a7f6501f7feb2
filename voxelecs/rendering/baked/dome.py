"""Sky and fog with no shaders.

Panda3D's software renderer has no fog, and OpenGL's has one colour. So the fog here is concentric translucent
copies of the sky around the camera: the further a thing is, the more of them cover it.
"""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from panda3d.core import (
    BitMask32,
    ClipPlaneAttrib,
    ColorAttrib,
    CompassEffect,
    Geom,
    GeomNode,
    LVector3,
    ModelNode,
    NodePath,
    OmniBoundingVolume,
    PandaNode,
    Plane,
    PlaneNode,
    RenderState,
    TransparencyAttrib,
)

from voxelecs.rendering.backend import Conditions
from voxelecs.rendering.geometry import fill, quads, vertex_data, vertex_format
from voxelecs.rendering.sky import daylight, smoothstep
from voxelecs.rendering.srgb import to_linear

# Colours are floats, since a byte of linear colour is too coarse for the night.
_LAYOUT = vertex_format(
    [("vertex", 3, Geom.NT_float32, Geom.C_point)], [("color", 4, Geom.NT_float32, Geom.C_color)]
)
_SHELLS = 14
BEFORE_FOG = -2 - _SHELLS  # a draw order in the "fixed" bin
_SPACE = np.array([0.004, 0.006, 0.016])
_SUN, _MOON = (1.0, 0.965, 0.84), (0.804, 0.83, 0.894)
_MARGIN = 1e-4  # of a lens's depth; it keeps a surface on the visible side of the near or the far plane

# A render state cannot hide a node, but Panda3D culls what is behind a clip plane. All is behind this one.
_BEYOND_ALL = NodePath(PlaneNode("voxel-sky-hidden", Plane(0, 0, 1, -1e18)))
_NO_PLANES: Any = ClipPlaneAttrib.make()
HIDDEN = RenderState.make(_NO_PLANES.add_on_plane(_BEYOND_ALL))
SHOWN = RenderState.make(ClipPlaneAttrib.make_all_off())  # as a camera's state, it undoes `HIDDEN`


class Dome:
    """The sky, the sun, the moon and the fog, centred on one camera.

    Attributes:
        root: The node that all its parts hang from. Its state may be set to `HIDDEN`.
    """

    def __init__(self, render: NodePath[PandaNode], camera: NodePath[Any]) -> None:
        self._camera = camera
        self._render = render
        holder = ModelNode("voxel-sky")
        holder.set_preserve_transform(ModelNode.PT_no_touch)
        holder.set_effect(CompassEffect.make(camera, CompassEffect.P_pos))
        holder.set_bounds(OmniBoundingVolume())
        holder.set_final(True)
        self._holder: NodePath[PandaNode] = render.attach_new_node(holder)
        for switch_off in ("light", "material", "shader", "fog", "texture", "color_scale"):
            getattr(self._holder, f"set_{switch_off}_off")(1)
        self._holder.set_clip_plane_off()
        self._holder.set_attrib(ColorAttrib.make_vertex())
        self._holder.set_depth_write(False)
        self._holder.set_two_sided(True)
        self.root = self._holder.attach_new_node("dome")

        self._sphere = _node(_sphere())
        self._shape: tuple[object, ...] | None = (
            None  # what the surfaces of an orthographic lens were made for
        )
        self._backdrop = self._place(self._sphere, "background", 0)
        self._backdrop.set_depth_test(False)
        self._shells = [self._place(self._sphere, "fixed", -2 - index) for index in range(_SHELLS)]
        self._sun = self._place(_node(_disc()), "fixed", -1)
        self._moon = self._place(_node(_disc()), "fixed", -1)
        for shell in self._shells:
            shell.set_transparency(TransparencyAttrib.M_alpha)

    def apply(self, now: Conditions) -> None:
        end = now.visibility if now.liquid else now.fog_end
        start = 0.55 if now.fog_start is None or not end else now.fog_start / end
        radii = self._nest(*((0.0, 0.75 * end) if now.liquid else (start, end)))
        if now.view.facing is None:
            self._surround(now, radii)
        else:
            self._cover_film(now, now.view.facing, radii)
        for disc, towards, color in ((self._sun, now.sun, _SUN), (self._moon, -now.sun, _MOON)):
            if now.liquid or now.view.film or (towards.dot(now.up) < 0 and not now.planet):
                disc.hide()
                continue
            disc.set_color(*_output(now, np.array([color]))[0].tolist())
            disc.show()
            reach = end or 0.02 * now.view.far
            disc.set_pos(towards * reach)
            disc.set_scale(0.03 * reach)
            disc.look_at(self.root)

    def close(self) -> None:
        self._holder.remove_node()

    def _place(self, node: GeomNode, cull_bin: str, order: int) -> NodePath[PandaNode]:
        holder = self.root.attach_new_node("part")
        holder.node().add_child(node)
        holder.set_bin(cull_bin, order)
        return holder

    def _nest(self, start: float, end: float) -> list[float]:
        """The shells' radii, at which each hides an equal share of what lies behind them all."""
        for index, shell in enumerate(self._shells):
            if end:
                shell.show()
                shell.set_alpha_scale(1 / (_SHELLS - index), 2)
            else:
                shell.hide()
        return [(end or 1) * (start + (1 - start) * (index + 1) / _SHELLS) for index in range(_SHELLS)]

    def _surround(self, now: Conditions, radii: list[float]) -> None:
        """For a perspective lens: spheres around the camera."""
        fill(self._sphere.modify_geom(0).modify_vertex_data(), 1, _output(now, self._colors(now, _sphere())))
        near, far = now.view.near, now.view.far
        between = min(math.sqrt(abs(near * far)), 1000 * near)  # the far plane may be infinite
        for part, radius in zip([self._backdrop, *self._shells], [between, *radii], strict=True):
            if self._shape is not None:
                _refill(part, self._sphere)
            part.set_scale(radius)
        self._shape = None

    def _cover_film(self, now: Conditions, facing: LVector3, radii: list[float]) -> None:
        """For an orthographic lens, whose rays are parallel: surfaces of one colour that fill the picture."""
        view, parts = now.view, [self._backdrop, *self._shells]
        shape = facing, view.near, view.far, view.film, radii
        if shape != self._shape:
            self._shape = shape
            for part, radius in zip(parts, [0, *radii], strict=True):
                _refill(part, _node(_bowl(facing, radius, view.film, view.near, view.far)))
        color = _output(now, self._colors(now, np.array([tuple(facing)], np.float32)))[0].tolist()
        for part in parts:
            part.set_color(*color)

    def _colors(self, now: Conditions, towards: NDArray[np.float32]) -> NDArray[np.float64]:
        """The sky in each direction: a simpler version of air() in air.glsl."""
        directions = towards.astype(np.float64)
        rise = (directions @ tuple(now.up))[:, None]
        if now.liquid:
            light = np.multiply(daylight(now.palette), 0.8 + 0.3 * rise)
            murk: NDArray[np.float64] = (light + (1 - light) * now.liquid.glow) * now.liquid.color
            return murk
        low = (1 - np.where(rise > 0, rise, 0.35 * rise**2)) ** 3
        zenith, horizon = np.array(now.palette.zenith), np.array(now.palette.horizon)
        twilight = 1 - smoothstep(0, 0.3, abs(now.sun.dot(now.up) - 0.02))
        near_sun = np.maximum(directions @ tuple(now.sun), 0)[:, None] ** 2
        colors: NDArray[np.float64] = zenith + (horizon - zenith) * low
        colors += np.array([0.42, 0.14, -0.16]) * twilight * near_sun * low
        if now.planet:
            centre, radius = now.planet
            altitude = (self._camera.get_pos(self._render) - centre).length() - radius - 40 * now.unit
            colors += (_SPACE - colors) * smoothstep(0, 0.4 * radius + 1e-9, altitude)
        return colors


def _output(now: Conditions, colors: NDArray[np.float64]) -> NDArray[np.float32]:
    """Opaque RGBA, as the framebuffer takes it."""
    result = np.ones((len(colors), 4), np.float32)
    result[:, :3] = to_linear(np.clip(colors, 0, 1)) if now.linear else np.clip(colors, 0, 1)
    return result


def _refill(part: NodePath[PandaNode], node: GeomNode) -> None:
    part.clear_color()
    part.clear_transform()
    part.node().remove_all_children()
    part.node().add_child(node)


def _node(corners: NDArray[np.float32]) -> GeomNode:
    data = vertex_data(_LAYOUT, corners, np.ones((len(corners), 4), np.float32))
    node = GeomNode("sky-part")
    node.add_geom(quads(data, 0, len(corners) // 4))
    node.set_into_collide_mask(BitMask32.all_off())
    return node


def _scene_axes() -> NDArray[np.float64]:
    return np.array([tuple(axis) for axis in (LVector3.right(), LVector3.forward(), LVector3.up())])


@cache
def _sphere() -> NDArray[np.float32]:
    """The corners of a unit sphere's quads, with the rings closest near the horizon."""
    latitude = np.radians([-90, -60, -35, -15, 0, 4, 9, 15, 22, 30, 40, 52, 68, 90])[:, None]
    longitude = np.linspace(0, math.tau, 25)
    ring = np.cos(latitude)
    grid = np.dstack(
        np.broadcast_arrays(ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude))
    )
    return _quads_of(grid @ _scene_axes())


def _bowl(facing: LVector3, radius: float, film: float, near: float, far: float) -> NDArray[np.float32]:
    """Hides from an orthographic camera what is further than `radius` from it.

    It is the half of a sphere that lies ahead, with a rim on the near plane that reaches past the film.
    """
    angles = np.linspace(0, math.pi / 2, 9)
    out = np.array([*(radius * np.sin(angles)), radius, radius + 1.1 * film])[:, None, None]
    margin = _MARGIN * (far - near)
    ahead = np.clip([*(radius * np.cos(angles)), near, near], near + min(margin, 0.01 * film), far - margin)
    axis = np.array(tuple(facing))
    across = np.cross(axis, np.eye(3)[np.abs(axis).argmin()])
    across /= np.linalg.norm(across)
    turn = np.linspace(0, math.tau, 25)[:, None]
    circle = np.cos(turn) * across + np.sin(turn) * np.cross(axis, across)
    return _quads_of(out * circle + ahead[:, None, None] * axis)


def _quads_of(grid: NDArray[np.float64]) -> NDArray[np.float32]:
    corners = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], axis=2)
    return np.asarray(corners.reshape(-1, 3), np.float32)


def _disc() -> NDArray[np.float32]:
    """A fan of quads that faces forward."""
    angles = np.linspace(0, math.tau, 25)
    rim = np.stack([np.cos(angles), np.zeros(25), np.sin(angles)], axis=1)
    corners = np.stack([np.zeros((12, 3)), rim[:-1:2], rim[1::2], rim[2::2]], axis=1)
    return np.asarray(corners.reshape(-1, 3) @ _scene_axes(), np.float32)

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
    CompassEffect,
    Geom,
    GeomNode,
    LVector3,
    ModelNode,
    NodePath,
    OmniBoundingVolume,
    PandaNode,
    TransparencyAttrib,
)

from voxelecs.rendering.backend import LIQUID_VISIBILITY, Conditions
from voxelecs.rendering.geometry import fill, quads, vertex_data, vertex_format
from voxelecs.rendering.sky import daylight, smoothstep

_LAYOUT = vertex_format(
    [("vertex", 3, Geom.NT_float32, Geom.C_point)], [("color", 4, Geom.NT_uint8, Geom.C_color)]
)
_SHELLS = 14
_SPACE = np.array([0.004, 0.006, 0.016])


class Dome:
    """The sky, the sun, the moon and the fog, centred on the camera."""

    def __init__(self, render: NodePath[PandaNode], camera: NodePath[Any]) -> None:
        self._camera = camera
        self._render = render
        holder = ModelNode("voxel-sky")
        holder.set_preserve_transform(ModelNode.PT_no_touch)
        holder.set_effect(CompassEffect.make(camera, CompassEffect.P_pos))
        holder.set_bounds(OmniBoundingVolume())
        holder.set_final(True)
        self._root: NodePath[PandaNode] = NodePath(holder)
        for switch_off in ("light", "material", "shader", "fog", "texture", "color_scale"):
            getattr(self._root, f"set_{switch_off}_off")(1)
        self._root.set_depth_write(False)
        self._root.set_two_sided(True)

        self._sphere = _node(_sphere(), (255, 255, 255, 255))
        self._backdrop = self._place(self._sphere, "background", 0)
        self._backdrop.set_depth_test(False)
        self._shells = [self._place(self._sphere, "fixed", -2 - index) for index in range(_SHELLS)]
        self._sun = self._place(_node(_disc(), (255, 246, 214, 255)), "fixed", -1)
        self._moon = self._place(_node(_disc(), (205, 212, 228, 255)), "fixed", -1)
        for shell in self._shells:
            shell.set_transparency(TransparencyAttrib.M_alpha)

    def apply(self, now: Conditions) -> None:
        if not now.draws_sky:
            return
        self._root.reparent_to(self._render)
        colors = np.full((len(_sphere()), 4), 255, np.uint8)
        colors[:, :3] = np.clip(self._colors(now), 0, 1) * 255 + 0.5
        fill(self._sphere.modify_geom(0).modify_vertex_data(), 1, colors)

        lens = self._camera.node().get_lens()
        self._backdrop.set_scale(math.sqrt(lens.get_near() * lens.get_far()))
        end = LIQUID_VISIBILITY * now.unit if now.liquid else now.fog_end
        self._nest(*((0.0, 0.75 * end) if now.liquid else (0.55, end)))
        for disc, towards in ((self._sun, now.sun), (self._moon, -now.sun)):
            if now.liquid or (towards.dot(now.up) < 0 and not now.planet):
                disc.hide()
                continue
            disc.show()
            reach = end or 0.02 * lens.get_far()
            disc.set_pos(towards * reach)
            disc.set_scale(0.03 * reach)
            disc.look_at(self._root)

    def close(self) -> None:
        self._root.remove_node()

    def _place(self, node: GeomNode, cull_bin: str, order: int) -> NodePath[PandaNode]:
        holder = self._root.attach_new_node("part")
        holder.node().add_child(node)
        holder.set_bin(cull_bin, order)
        return holder

    def _nest(self, start: float, end: float) -> None:
        """Spaces the shells so that each hides an equal share of what lies behind them all."""
        for index, shell in enumerate(self._shells):
            if end:
                shell.show()
                shell.set_scale(end * (start + (1 - start) * (index + 1) / _SHELLS))
                shell.set_alpha_scale(1 / (_SHELLS - index), 2)
            else:
                shell.hide()

    def _colors(self, now: Conditions) -> NDArray[np.float64]:
        """The sky at each vertex of the sphere: a simpler version of air() in air.glsl."""
        directions = _sphere().astype(np.float64)
        rise = (directions @ tuple(now.up))[:, None]
        if now.liquid:
            murk: NDArray[np.float64] = np.multiply(now.liquid, daylight(now.palette)) * (0.8 + 0.3 * rise)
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


def _node(corners: NDArray[np.float32], color: tuple[int, int, int, int]) -> GeomNode:
    data = vertex_data(_LAYOUT, corners, np.tile(np.array(color, np.uint8), (len(corners), 1)))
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
    corners = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], axis=2)
    return np.asarray(corners.reshape(-1, 3) @ _scene_axes(), np.float32)


def _disc() -> NDArray[np.float32]:
    """A fan of quads that faces forward."""
    angles = np.linspace(0, math.tau, 25)
    rim = np.stack([np.cos(angles), np.zeros(25), np.sin(angles)], axis=1)
    corners = np.stack([np.zeros((12, 3)), rim[:-1:2], rim[1::2], rim[2::2]], axis=1)
    return np.asarray(corners.reshape(-1, 3) @ _scene_axes(), np.float32)

"""Bakes light into vertex colours, and groups quads by texture."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from panda3d.core import (
    AlphaTestAttrib,
    ColorAttrib,
    ColorScaleAttrib,
    DepthWriteAttrib,
    Fog,
    Geom,
    GeomNode,
    GeomVertexData,
    NodePath,
    PandaNode,
    RenderState,
    SamplerState,
    Texture,
    TextureAttrib,
)

from voxelecs.blocks.registry import Blocks
from voxelecs.meshing import vertex
from voxelecs.meshing.mesh import Mesh
from voxelecs.meshing.vertex import RenderPass
from voxelecs.rendering.backend import Conditions, chunk_node, pass_state
from voxelecs.rendering.baked.dome import Dome
from voxelecs.rendering.baked.vertices import positions_and_uvs, unit_faces
from voxelecs.rendering.geometry import fill, quads, vertex_data, vertex_format
from voxelecs.rendering.images import fitted, new_texture, side_for
from voxelecs.rendering.sky import LAMP_CURVE, SKY_CURVE, Sky, daylight

Floats = NDArray[np.float32]

LAYOUT = vertex_format(
    [("vertex", 3, Geom.NT_float32, Geom.C_point), ("texcoord", 2, Geom.NT_float32, Geom.C_texcoord)],
    [("color", 4, Geom.NT_uint8, Geom.C_color)],
)
_FACE_SHADE = np.array([0.84, 0.66, 0.62, 0.78, 1.0, 0.52], np.float32)
_PLANET_FACE_SHADE = np.array([0.9, 0.9, 0.78, 0.78, 1.0, 1.0], np.float32)
_AO_BRIGHTNESS = np.array(vertex.OPENNESS_BRIGHTNESS, np.float32)
_SKY = (np.linspace(0, 1, 256) ** SKY_CURVE).astype(np.float32)
_LAMP = (np.linspace(0, 1, 256) ** LAMP_CURVE).astype(np.float32)
_WHITE = np.ones(3, np.float32)
# After a change of daylight above _DRIFT, lamp-lit chunks are baked again, one a frame; above _JUMP, all at
# once.
_DRIFT, _JUMP = 0.02, 0.15


class _Shading(NamedTuple):
    """What a chunk's colours are baked from, for each vertex."""

    tint: NDArray[np.uint8]
    shade: Floats
    light: NDArray[np.uint8]

    def colors(self, day: Floats, cave_light: float) -> NDArray[np.uint8]:
        light = np.maximum(_SKY[self.light[:, :1]] * day, cave_light)
        light += _LAMP[self.light[:, 1:]] * (1 - light)
        colors = self.tint.copy()
        colors[:, :3] = colors[:, :3] * light * self.shade[:, None] + 0.5
        return colors


class BakedBackend:
    """A `RenderBackend` for the fixed-function pipeline and for Panda3D's software renderer.

    The day dims the world through one colour scale. That would dim lamps too, so a chunk with lamp
    light is exempt from it, and is baked again as the day changes.
    """

    name = "baked"

    def __init__(
        self,
        space: NodePath[PandaNode],
        render: NodePath[PandaNode],
        camera: NodePath[Any],
        blocks: Blocks,
        software: bool,
    ) -> None:
        self._software = software
        self._space = space
        self._blocks = blocks
        self._dome = Dome(render, camera)
        self._states: dict[int, RenderState] = {}
        self._textures: dict[int, Texture] = {}
        self._lamp_lit: dict[GeomNode, _Shading] = {}
        self._stale: deque[GeomNode] = deque()
        self._sky = Sky()
        self._day = _WHITE
        self._face_shade = _FACE_SHADE
        space.set_light_off(1)
        space.set_material_off(1)
        space.set_shader_off(1)
        space.set_attrib(ColorAttrib.make_vertex())

    def prepare(self, meshes: list[Mesh]) -> None:
        """Baked vertices depend on the time of day, so all is left to `build`."""

    def build(self, mesh: Mesh) -> GeomNode:
        node, bounds = chunk_node(mesh)
        if not mesh.quad_count:
            return node
        corners, counts = mesh.vertices.reshape(-1, 4), list(mesh.quad_counts)
        if self._software:
            opaque = unit_faces(corners[: counts[0]])
            corners, counts[0] = np.concatenate([opaque, corners[counts[0] :]]), len(opaque)
        images = self._blocks.textures.face_images.take(
            corners["block"][:, 0].astype(np.intp) * 6 + (corners["flags"][:, 0] & vertex.FACE_MASK),
            mode="clip",
        )
        passes = np.repeat(np.arange(vertex.PASS_COUNT), counts)
        keys = images * vertex.PASS_COUNT + passes
        order = np.argsort(keys, kind="stable")
        vertices = corners.view(np.uint64)[order].view(vertex.VERTEX).ravel()

        shading = self._shading(vertices)
        lamp_lit = bool(shading.light[:, 1:].any())
        colors = shading.colors(self._day if lamp_lit else _WHITE, self._sky.cave_light)
        overlapping = np.repeat((passes[order] == RenderPass.OPAQUE) & (not self._software), 4)
        data = vertex_data(LAYOUT, positions_and_uvs(vertices, overlapping), colors)
        runs = np.unique(keys[order], return_index=True, return_counts=True)
        for key, first, count in zip(*(run.tolist() for run in runs), strict=True):
            geom = quads(data, first, count)
            geom.set_bounds(bounds)
            node.add_geom(geom, self._state(key))
        if lamp_lit:
            node.set_attrib(ColorScaleAttrib.make_off())
            self._lamp_lit[node] = shading
        return node

    def forget(self, node: GeomNode) -> None:
        self._lamp_lit.pop(node, None)

    def blocks_changed(self) -> bool:
        return True  # textures are made when a mesh first needs them

    def apply(self, conditions: Conditions) -> None:
        self._sky = conditions.sky
        self._face_shade = _PLANET_FACE_SHADE if conditions.planet else _FACE_SHADE
        day = np.array(daylight(conditions.palette), np.float32)
        change = np.abs(day - self._day).max()
        if change > _DRIFT:
            self._day = day
            self._space.set_color_scale(*daylight(conditions.palette), 1)
            waiting = set(self._stale)
            self._stale.extend(node for node in self._lamp_lit if node not in waiting)
            while self._stale and change > _JUMP:
                self._bake_next()
        self._dome.apply(conditions)
        if conditions.fog_end and conditions.backdrop is not None:
            fog = Fog("voxel-fog")
            fog.set_color(*conditions.backdrop)
            fog.set_linear_range(0.6 * conditions.fog_end, conditions.fog_end)
            self._space.set_fog(fog)
        else:
            self._space.set_fog_off()

    def animate(self, seconds: float) -> None:
        if self._stale:
            self._bake_next()

    def light_model(self, model: NodePath[PandaNode], light: Sequence[int]) -> None:
        model.set_color_scale(*self._sky.tint(light), model.get_color_scale()[3])

    def close(self) -> None:
        self._dome.close()
        self._lamp_lit.clear()
        self._space.set_state(RenderState.make_empty())

    def _bake_next(self) -> None:
        node = self._stale.popleft()
        if node in self._lamp_lit:
            data = GeomVertexData(node.get_geom(0).get_vertex_data())
            fill(data, 1, self._lamp_lit[node].colors(self._day, self._sky.cave_light))
            for geom in node.modify_geoms():
                geom.set_vertex_data(data)

    def _shading(self, vertices: NDArray[np.void]) -> _Shading:
        block = vertices["block"]
        shade = self._face_shade[vertices["flags"] & vertex.FACE_MASK]
        shade *= _AO_BRIGHTNESS[vertices["shade"] & vertex.OPENNESS_MASK]
        light = vertices["light"].copy()
        glow = self._glow(block)
        glowing = np.flatnonzero(glow)
        shade[glowing] = 1
        light[glowing, 1:] = np.maximum(light[glowing, 1:], glow[glowing, None] * 17)
        return _Shading(self._blocks.tints.take(block, axis=0, mode="clip"), shade, light)

    def _glow(self, block: NDArray[np.uint16]) -> NDArray[np.uint8]:
        """The brightest channel of each vertex's block, found once for each quad."""
        red, green, blue = self._blocks.tables.light.take(block[::4], axis=0).T
        return np.repeat(np.maximum(np.maximum(red, green), blue), 4)

    def _state(self, key: int) -> RenderState:
        if key not in self._states:
            image, render_pass = divmod(key, vertex.PASS_COUNT)
            state = pass_state(RenderPass(render_pass))
            if render_pass == RenderPass.LIQUID:  # the fog shells need the water's depth
                state = state.remove_attrib(DepthWriteAttrib)
            if image:
                state = state.add_attrib(TextureAttrib.make(self._texture(image)))
            if image and render_pass in (RenderPass.FOLIAGE, RenderPass.MODEL):
                state = state.add_attrib(AlphaTestAttrib.make(AlphaTestAttrib.M_greater, 0.45))
            self._states[key] = state
        return self._states[key]

    def _texture(self, index: int) -> Texture:
        if index not in self._textures:
            image = self._blocks.textures.images[index]
            side = side_for(image)
            texture = self._textures[index] = new_texture(f"block-{index}", smooth=True)
            texture.set_magfilter(SamplerState.FT_nearest)
            texture.set_minfilter(SamplerState.FT_nearest_mipmap_linear)
            texture.setup_2d_texture(side, side, Texture.T_unsigned_byte, Texture.F_rgba)
            texture.set_ram_image(fitted(image, side))
        return self._textures[index]

"""Bakes light into vertex colours, and groups quads by texture."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from panda3d.core import (
    ColorAttrib,
    ColorScaleAttrib,
    DepthWriteAttrib,
    Geom,
    GeomNode,
    GeomVertexData,
    NodePath,
    PandaNode,
    RenderState,
    Texture,
    TextureAttrib,
)

from voxelecs.blocks.registry import Blocks
from voxelecs.checks import Voxel
from voxelecs.jobs.pool import ThreadPoolManager
from voxelecs.meshing import vertex
from voxelecs.meshing.mesh import Mesh
from voxelecs.meshing.vertex import RenderPass
from voxelecs.rendering.backend import LIQUID_VISIBILITY, Conditions, chunk_node, pass_state
from voxelecs.rendering.backend_choice import Baking
from voxelecs.rendering.baked import fixed_function
from voxelecs.rendering.baked.cutting import cut_quads
from voxelecs.rendering.baked.dome import HIDDEN, SHOWN, Dome
from voxelecs.rendering.baked.textures import BakedTextures
from voxelecs.rendering.baked.vertices import positions_and_uvs, unit_faces
from voxelecs.rendering.camera_states import CameraStates
from voxelecs.rendering.geometry import fill, quads, vertex_data, vertex_format
from voxelecs.rendering.sky import LAMP_CURVE, SKY_CURVE, Color, Sky, daylight
from voxelecs.rendering.srgb import to_linear

Floats = NDArray[np.float32]

_PLACE = [("vertex", 3, Geom.NT_float32, Geom.C_point), ("texcoord", 2, Geom.NT_float32, Geom.C_texcoord)]
LAYOUT = vertex_format(_PLACE, [("color", 4, Geom.NT_uint8, Geom.C_color)])
# A byte of linear colour is too coarse for caves and the night.
_LINEAR_LAYOUT = vertex_format(_PLACE, [("color", 4, Geom.NT_float32, Geom.C_color)])
_LINEAR = to_linear(np.linspace(0, 1, 256))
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

    def colors(self, day: Floats, cave_light: float, linear: bool) -> NDArray[Any]:
        light = np.maximum(_SKY[self.light[:, :1]] * day, cave_light)
        light += _LAMP[self.light[:, 1:]] * (1 - light)
        colors = self.tint.copy()
        colors[:, :3] = colors[:, :3] * light * self.shade[:, None] + 0.5
        return np.column_stack([_LINEAR[colors[:, :3]], colors[:, 3] / np.float32(255)]) if linear else colors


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
        blocks: Blocks,
        baking: Baking,
        pool: ThreadPoolManager | None,
    ) -> None:
        self._software, self._core, self._linear, planes = baking
        self._planes = np.array(planes).reshape(-1, 4)
        self._space, self._render = space, render
        self._blocks = blocks
        self._domes: dict[NodePath[Any], Dome] = {}  # by camera
        self._camera_states = CameraStates(render)
        self._shader = fixed_function.core_shader() if self._core else None
        self._states: dict[int, RenderState] = {}
        # The software renderer has no sRGB textures, so theirs are made linear beforehand.
        layout = Texture.F_srgb_alpha if self._linear and not self._software else Texture.F_rgba
        curve = (_LINEAR * 255 + 0.5).astype(np.uint8) if self._linear and self._software else None
        self._textures = BakedTextures(blocks.textures, pool, layout, curve)
        self._lamp_lit: dict[GeomNode, _Shading] = {}
        self._stale: deque[GeomNode] = deque()
        self._sky = Sky()
        self._day = _WHITE
        self._face_shade = _FACE_SHADE
        space.set_light_off(1)
        space.set_material_off(1)
        space.set_attrib(ColorAttrib.make_vertex())
        self._set_on_space(fixed_function.root_state(self._shader))
        self._set_on_space(fixed_function.fog_state(self._core, (0, 0, 0), 0, 0))
        self._camera_states.tag(space, "world")

    def prepare(self, meshes: list[Mesh]) -> None:
        """Baked vertices depend on the time of day, so all is left to `build`."""

    def build(self, mesh: Mesh, corner: Voxel, step: int) -> GeomNode:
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

        overlapping = np.repeat((passes[order] == RenderPass.OPAQUE) & (not self._software), 4)
        keys, places, shading = keys[order], positions_and_uvs(vertices, overlapping), self._shading(vertices)
        if len(self._planes):
            sources, weights = cut_quads(
                places[:, :3].reshape(-1, 4, 3).astype(np.float64) * step + corner, self._planes
            )
            if not len(sources):
                return node
            keys, places = keys[sources], _mixed(places, sources, weights)
            shading = _Shading(*(_mixed(values, sources, weights) for values in shading))

        lamp_lit = bool(shading.light[:, 1:].any())
        colors = shading.colors(self._day if lamp_lit else _WHITE, self._sky.cave_light, self._linear)
        data = vertex_data(_LINEAR_LAYOUT if self._linear else LAYOUT, places, colors)
        runs = np.unique(keys, return_index=True, return_counts=True)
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
        return self._textures.refresh()

    def apply(self, main: Conditions, others: Sequence[Conditions]) -> None:
        self._sky = main.sky
        self._face_shade = _PLANET_FACE_SHADE if main.planet else _FACE_SHADE
        day = np.array(daylight(main.palette), np.float32)
        change = np.abs(day - self._day).max()
        if change > _DRIFT:
            self._day = day
            self._space.set_color_scale(*self._output(daylight(main.palette)), 1)
            waiting = set(self._stale)
            self._stale.extend(node for node in self._lamp_lit if node not in waiting)
            while self._stale and change > _JUMP:
                self._bake_next()
        self._set_on_space(self._fog(main))
        states: dict[NodePath[Any], dict[str, RenderState]] = {}
        for now in others:
            state = self._fog(now)
            if now.planet:  # each camera has the time of day of its own place
                red, green, blue = np.divide(
                    self._output(daylight(now.palette)), np.maximum(self._output(self._day), 1e-4)
                ).tolist()
                state = state.add_attrib(ColorScaleAttrib.make((red, green, blue, 1)))
            states[now.view.camera] = {"world": state}
        if main.draws_sky:
            self._apply_to_domes([main, *others], states)
        self._camera_states.replace(states)

    def animate(self, seconds: float) -> None:
        if self._stale:
            self._bake_next()

    def light_model(self, model: NodePath[PandaNode], light: Sequence[float]) -> None:
        model.set_color_scale(*self._output(self._sky.tint(light)), model.get_color_scale()[3])

    def unlight_model(self, model: NodePath[PandaNode]) -> None:
        model.set_color_scale(1, 1, 1, model.get_color_scale()[3])

    def close(self) -> None:
        for dome in self._domes.values():
            dome.close()
        self._camera_states.replace({})
        self._camera_states.untag(self._space)
        self._textures.close()
        if self._shader is not None:
            self._shader.release_all()  # Panda3D's caches would keep it on the graphics card
        self._lamp_lit.clear()
        self._space.set_state(RenderState.make_empty())

    def _apply_to_domes(
        self, views: list[Conditions], states: dict[NodePath[Any], dict[str, RenderState]]
    ) -> None:
        """Gives each camera a dome that only it sees. Cameras that are not listed see the first."""
        earlier, self._domes = self._domes, {}
        for index, now in enumerate(views):
            camera, name = now.view.camera, f"dome-{index}"
            dome = self._domes[camera] = (
                earlier.pop(camera) if camera in earlier else Dome(self._render, camera)
            )
            dome.apply(now)
            dome.root.set_state(HIDDEN if index else RenderState.make_empty())
            self._camera_states.tag(dome.root, name)
            if index:
                states[camera] |= {"dome-0": HIDDEN, name: SHOWN}
        for dome in earlier.values():
            dome.close()

    def _fog(self, now: Conditions) -> RenderState:
        """The driver's own fog, for where no dome does the work."""
        if now.liquid and not now.has_sky:  # otherwise the sky's fog covers every world
            murk = self._output(0.8 * np.multiply(now.liquid, daylight(now.palette)))
            return fixed_function.fog_state(self._core, murk, 0, 0.75 * LIQUID_VISIBILITY * now.unit)
        end = 0 if now.backdrop is None else now.fog_end
        return fixed_function.fog_state(self._core, now.backdrop or (0, 0, 0), 0.6 * end, end)

    def _set_on_space(self, state: RenderState) -> None:
        self._space.set_state(self._space.get_state().compose(state))

    def _output(self, color: ArrayLike) -> Color:
        red, green, blue = (to_linear(color) if self._linear else np.asarray(color)).tolist()
        return red, green, blue

    def _bake_next(self) -> None:
        node = self._stale.popleft()
        if node in self._lamp_lit:
            data = GeomVertexData(node.get_geom(0).get_vertex_data())
            fill(data, 1, self._lamp_lit[node].colors(self._day, self._sky.cave_light, self._linear))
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
                state = state.add_attrib(TextureAttrib.make(self._textures[image]))
            if image and render_pass in (RenderPass.FOLIAGE, RenderPass.MODEL):
                state = state.compose(fixed_function.cut_out_state(self._core))
            self._states[key] = state
        return self._states[key]


def _mixed(values: NDArray[Any], sources: NDArray[np.intp], weights: NDArray[np.float64]) -> NDArray[Any]:
    """A value for each vertex of the parts that `cut_quads` made, from that of each vertex of the quads."""
    mixed = weights @ values.reshape(len(values) // 4, 4, -1)[sources]
    rounded = mixed + 0.5 if values.dtype == np.uint8 else mixed
    result: NDArray[Any] = rounded.astype(values.dtype).reshape(-1, *values.shape[1:])
    return result

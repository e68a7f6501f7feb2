"""Bakes light into vertex colours, and groups quads by texture."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from panda3d.core import (
    BoundingBox,
    ColorAttrib,
    ColorScaleAttrib,
    Geom,
    GeomNode,
    GeomVertexData,
    NodePath,
    PandaNode,
    RenderState,
    Texture,
)

from voxelecs.blocks.registry import Blocks
from voxelecs.checks import Voxel
from voxelecs.jit.decorators import warm_up_all
from voxelecs.jobs.pool import ThreadPoolManager
from voxelecs.meshing import vertex
from voxelecs.meshing.greedy.cubes import OPEN_TOP
from voxelecs.meshing.mesh import Mesh
from voxelecs.meshing.vertex import RenderPass
from voxelecs.rendering.backend import Built, Conditions, chunk_node
from voxelecs.rendering.backend_choice import Baking
from voxelecs.rendering.baked import fixed_function
from voxelecs.rendering.baked.cutting import cut_quads, mixed
from voxelecs.rendering.baked.dome import HIDDEN, SHOWN, Dome
from voxelecs.rendering.baked.looks import Keys, Looks, Quads
from voxelecs.rendering.baked.textures import BakedTextures
from voxelecs.rendering.baked.vertices import positions_and_uvs, unit_faces
from voxelecs.rendering.blending.geoms import BlendedGeoms, SortedQuads, plane_or_tree
from voxelecs.rendering.camera_states import CameraStates
from voxelecs.rendering.geometry import fill, listed_quads, quads, triangles, vertex_data, vertex_format
from voxelecs.rendering.sky import LAMP_CURVE, SKY_CURVE, Color, Sky, daylight, mix
from voxelecs.rendering.srgb import as_output, to_linear
from voxelecs.rendering.vertex_buffers import Fronts

if TYPE_CHECKING:
    from voxelecs.rendering.smooth.baked import Ground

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
_BLENDED = 1 << 60  # above every key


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
    short_shader_distance = 0.0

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
        # The software renderer has no sRGB textures, so theirs are made linear beforehand.
        layout = Texture.F_srgb_alpha if self._linear and not self._software else Texture.F_rgba
        curve = (_LINEAR * 255 + 0.5).astype(np.uint8) if self._linear and self._software else None
        self._textures = BakedTextures(blocks.textures, pool, layout, curve)
        self._looks = Looks(blocks, self._textures, self._core, self._linear)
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
        if blocks.catalog.builder.has_smooth:
            from voxelecs.rendering.smooth import baking as kernels

            warm_up_all(kernels)  # now, and not at the first upload

    def prepare(self, meshes: list[tuple[Mesh, Fronts]]) -> None:
        """Baked vertices depend on the time of day, so all is left to `build`."""

    def build(self, mesh: Mesh, corner: Voxel, step: int) -> Built:
        node, bounds = chunk_node(mesh)
        ground = self._ground_of(mesh, corner, step)
        if not mesh.quad_count:
            return self._build_ground(node, bounds, ground)
        corners, passes = self._split(mesh)
        is_blended = (passes == RenderPass.TRANSPARENT) | (passes == RenderPass.LIQUID)
        solid, plane, tree = len(passes) - int(np.count_nonzero(is_blended)), None, None
        if solid < len(passes):
            transparent = int(np.count_nonzero(passes == RenderPass.TRANSPARENT))
            plane, tree = plane_or_tree(_taken(corners, is_blended), transparent)
        if tree is not None:
            corners = np.concatenate([_taken(corners, ~is_blended), tree.quads])
            passes = np.concatenate([passes[~is_blended], RenderPass.TRANSPARENT + tree.two_sided])
            is_blended = np.arange(len(passes)) >= solid
        # Blended quads go last. They are grouped by key like the others, unless they are a tree's.
        keys = self._looks.keys(corners, passes, corner, step)
        order = np.argsort(np.where(is_blended, _BLENDED + keys * (tree is None), keys), kind="stable")
        corners, passes, keys = _taken(corners, order), passes[order], keys[order]
        overlays = self._looks.overlays(corners[:solid], keys[:solid], corner, step)

        overlapping = np.repeat((passes == RenderPass.OPAQUE) & (not self._software), 4)
        places, shading = positions_and_uvs(corners.ravel(), overlapping), self._shading(corners)
        if self._blocks.catalog.builder.has_smooth:
            from voxelecs.rendering.smooth.baked import spread_pictures

            spread_pictures(places, corners, corner, step, self._blocks)
        tree_quads = None  # that each part of a blended quad comes from
        if len(self._planes):
            sources, weights = cut_quads(
                places[:, :3].reshape(-1, 4, 3).astype(np.float64) * step + corner, self._planes
            )
            if not len(sources):
                return self._build_ground(node, bounds, ground)
            keys, places = keys[sources], _mixed(places, sources, weights)
            shading = _Shading(*(_mixed(values, sources, weights) for values in shading))
            overlays = None if overlays is None else overlays[sources[sources < solid]]
            tree_quads = sources[sources >= solid] - solid
            solid = len(sources) - len(tree_quads)

        if ground is None:
            data = self._bake(node, places, shading)
        else:  # a node has one array of vertices, so that it can be baked again
            columns: list[NDArray[Any]] = [places, shading.tint, shading.shade, shading.light]
            both = [np.concatenate(pair) for pair in zip(columns, ground.columns, strict=True)]
            data = self._bake(node, both[0], _Shading(*both[1:]))
            self._add_ground(node, bounds, data, ground, len(places))
        self._add_runs(node, bounds, data, keys[:solid], 0)
        if overlays is not None:
            self._add_overlays(node, bounds, data, overlays)
        if solid == len(keys):
            return Built(node)
        for key, state in self._looks.depth_states(keys[solid:]).items():
            _add(node, listed_quads(data, solid + np.flatnonzero(keys[solid:] == key)), bounds, state)
        if tree is None:
            blended = BlendedGeoms(node, bounds, plane)
            self._add_runs(node, bounds, data, keys[solid:], solid)
            return Built(node, blended)
        states = {key: self._looks.state(key) for key in np.unique(keys[solid:]).tolist()}
        pieces = SortedQuads(tree, data, solid, keys[solid:].copy(), states, tree_quads)
        return Built(node, BlendedGeoms(node, bounds, None, pieces))

    def forget(self, node: GeomNode) -> None:
        self._lamp_lit.pop(node, None)

    def blocks_changed(self) -> bool:
        self._looks.refresh()
        return self._textures.refresh()

    def apply(self, main: Conditions, others: Sequence[Conditions]) -> None:
        self._sky = main.sky
        self._looks.on_planet = main.planet is not None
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
        self._textures.animate(seconds)
        if self._stale:
            self._bake_next()

    def light_model(self, model: NodePath[PandaNode], light: Sequence[float]) -> None:
        model.set_color_scale(*self._output(self._sky.tint(light)), model.get_color_scale()[3])

    def unlight_model(self, model: NodePath[PandaNode]) -> None:
        model.set_color_scale(1, 1, 1, model.get_color_scale()[3])

    def close(self) -> None:
        for dome in self._domes.values():
            dome.close()
        self._domes.clear()
        self._camera_states.replace({})
        self._camera_states.untag(self._space)
        self._textures.close()
        if self._shader is not None:
            self._shader.release_all()  # Panda3D's caches would keep it on the graphics card
        self._lamp_lit.clear()
        self._space.set_state(RenderState.make_empty())

    def _split(self, mesh: Mesh) -> tuple[Quads, NDArray[np.int64]]:
        """A mesh's quads and their passes, with those split into voxels that cannot be drawn merged."""
        corners, passes = (
            mesh.vertices.reshape(-1, 4),
            np.repeat(np.arange(vertex.PASS_COUNT), mesh.quad_counts),
        )
        # The software renderer rounds corners to whole pixels, so every T-junction would be a dotted line.
        chosen = self._looks.has_variants(corners) | (passes == RenderPass.OPAQUE) & self._software
        if not chosen.any():
            return corners, passes
        faces, owners = unit_faces(corners, chosen)
        return faces, passes[owners]

    def _bake(self, node: GeomNode, places: Floats, shading: _Shading) -> GeomVertexData:
        lamp_lit = bool(shading.light[:, 1:].any())
        if lamp_lit:
            node.set_attrib(ColorScaleAttrib.make_off())
            self._lamp_lit[node] = shading
        colors = shading.colors(self._day if lamp_lit else _WHITE, self._sky.cave_light, self._linear)
        return vertex_data(_LINEAR_LAYOUT if self._linear else LAYOUT, places, colors)

    def _ground_of(self, mesh: Mesh, corner: Voxel, step: int) -> Ground | None:
        if mesh.smooth is None or not mesh.smooth.triangle_count:
            return None
        from voxelecs.rendering.smooth.baked import cut, unpacked

        shades, flaps = self._face_shade, not self._software
        ground = unpacked(mesh.smooth, corner, step, self._blocks, self._looks, shades, flaps)
        ground = cut(ground, self._planes, corner, step) if len(self._planes) else ground
        return ground if len(ground.indices) else None

    def _build_ground(self, node: GeomNode, bounds: BoundingBox, ground: Ground | None) -> Built:
        """Finishes a node that has no quads."""
        if ground is not None:
            data = self._bake(node, ground.places, _Shading(ground.tint, ground.shade, ground.light))
            self._add_ground(node, bounds, data, ground, 0)
        return Built(node)

    def _add_ground(
        self, node: GeomNode, bounds: BoundingBox, data: GeomVertexData, ground: Ground, start: int
    ) -> None:
        """Adds a Geom for each picture and each glow mask of ground whose vertices begin at `start`."""
        indices = (ground.indices + start).astype(np.uint16 if data.get_num_rows() <= 0xFFFF else np.uint32)
        for keys, state_of in (ground.keys, self._looks.state), (ground.overlays, self._looks.overlay_state):
            for key in () if keys is None else np.unique(keys[keys >= 0]).tolist():
                if len(own := indices.compress((keys == key).take(ground.groups), axis=0)):
                    _add(node, triangles(data, own), bounds, state_of(key))

    def _add_runs(
        self, node: GeomNode, bounds: BoundingBox, data: GeomVertexData, keys: Keys, start: int
    ) -> None:
        """Adds a Geom for each run of the sorted keys, which are those of the quads from `start`."""
        runs = np.unique(keys, return_index=True, return_counts=True)
        for key, first, count in zip(*(run.tolist() for run in runs), strict=True):
            _add(node, quads(data, start + first, count), bounds, self._looks.state(key))

    def _add_overlays(
        self, node: GeomNode, bounds: BoundingBox, data: GeomVertexData, overlays: Keys
    ) -> None:
        for overlay in np.unique(overlays[overlays >= 0]).tolist():
            geom = listed_quads(data, np.flatnonzero(overlays == overlay))
            _add(node, geom, bounds, self._looks.overlay_state(overlay))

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
            light = mix(mix((0, 0, 0), daylight(now.palette), 0.8), (1, 1, 1), now.liquid.glow)
            murk = self._output(np.multiply(now.liquid.color, light))
            return fixed_function.fog_state(self._core, murk, 0, 0.75 * now.visibility)
        end = 0 if now.backdrop is None else now.fog_end
        start = 0.6 * end if now.fog_start is None else min(now.fog_start, end)
        return fixed_function.fog_state(self._core, now.backdrop or (0, 0, 0), start, end)

    def _set_on_space(self, state: RenderState) -> None:
        self._space.set_state(self._space.get_state().compose(state))

    def _output(self, color: ArrayLike) -> Color:
        return as_output(color, self._linear)

    def _bake_next(self) -> None:
        node = self._stale.popleft()
        if node in self._lamp_lit:
            data = GeomVertexData(node.get_geom(0).get_vertex_data())
            fill(data, 1, self._lamp_lit[node].colors(self._day, self._sky.cave_light, self._linear))
            for geom in node.modify_geoms():
                geom.set_vertex_data(data)

    def _shading(self, corners: Quads) -> _Shading:
        vertices = corners.ravel()
        faces = vertices["flags"] & vertex.FACE_MASK
        if self._blocks.catalog.builder.has_smooth:  # a stream's sides are lit as its top
            faces[(vertices["shade"] == OPEN_TOP) & (vertices["flags"] & vertex.MODEL == 0)] = 4
        shade = self._face_shade[faces]
        shade *= _AO_BRIGHTNESS[vertices["shade"] & vertex.OPENNESS_MASK]
        light = vertices["light"].copy()
        glow = np.repeat(self._looks.glow(corners), 4)
        glowing = np.flatnonzero(glow)
        shade[glowing] = 1
        light[glowing, 1:] = np.maximum(light[glowing, 1:], glow[glowing, None])
        return _Shading(self._blocks.tints.take(vertices["block"], axis=0, mode="clip"), shade, light)


def _add(node: GeomNode, geom: Geom, bounds: BoundingBox, state: RenderState) -> None:
    geom.set_bounds(bounds)
    node.add_geom(geom, state)


def _taken(corners: Quads, which: NDArray[Any]) -> Quads:
    """Some of the quads. Records would be copied a field at a time, so they are taken as words."""
    taken: Quads = corners.view(np.uint64)[which].view(vertex.VERTEX)
    return taken


def _mixed(values: NDArray[Any], sources: NDArray[np.intp], weights: NDArray[np.float64]) -> NDArray[Any]:
    """`mixed`, from a value for each vertex of all the quads."""
    return mixed(values.reshape(-1, 4, *values.shape[1:])[sources], weights)

"""Draws smooth ground with shaders."""

from __future__ import annotations

from typing import Any

from panda3d.core import BoundingBox, GeomNode, RenderState, ShaderAttrib

from voxelecs.meshing.smooth.mesh import SmoothMesh
from voxelecs.rendering.back_faces.grouping import OTHER
from voxelecs.rendering.back_faces.needs import FULL_SHADER
from voxelecs.rendering.backend import OVERRIDE
from voxelecs.rendering.shaded.noise_texture import ground_noise_texture
from voxelecs.rendering.shaded.programs import IS_SMOOTH, SMOOTH_PRIORITY, Programs
from voxelecs.rendering.smooth.buffers import copy_arrays, geom_of

_ALWAYS = 1 << OTHER


class SmoothGeom:
    """A `SkippableGeom` that draws all its triangles, with the full shader or the short one."""

    __slots__ = ("_index", "_node", "_states", "quad_count", "row")

    front, present, is_foliage = _ALWAYS, _ALWAYS | FULL_SHADER, False

    def __init__(self, node: GeomNode, index: int, states: tuple[RenderState, ...], quad_count: int) -> None:
        self._node, self._index, self._states = node, index, states
        self.quad_count, self.row = quad_count, -1

    def draw(self, needs: int) -> int:
        full, short = self._states
        self._node.set_geom_state(self._index, full if needs & FULL_SHADER else short)
        return _ALWAYS | needs & FULL_SHADER

    draw_only = draw


class ShadedGround:
    """Adds the Geoms of smooth ground to nodes. Main thread only.

    Args:
        programs: The shaders.
        opaque: The state of opaque quads, whose shader is replaced.
    """

    def __init__(self, programs: Programs, opaque: RenderState) -> None:
        copy_arrays.warm_up()  # now, and not on a worker
        inputs = {IS_SMOOTH: 1.0, "voxel_ground_noise": ground_noise_texture()}
        attrib: Any = opaque.get_attrib(ShaderAttrib)
        self._states = tuple(
            opaque.add_attrib(
                attrib.set_shader(shader, SMOOTH_PRIORITY).set_shader_inputs(**inputs), OVERRIDE
            )
            for shader in programs.smooth_shaders()
        )

    def add(self, node: GeomNode, bounds: BoundingBox, mesh: SmoothMesh) -> list[SmoothGeom]:
        """Returns the new Geom, if it can take a short shader."""
        geom, index = geom_of(mesh), node.get_num_geoms()
        geom.set_bounds(bounds)
        node.add_geom(geom, self._states[0])
        has_short = len(self._states) > 1
        return [SmoothGeom(node, index, self._states, mesh.triangle_count // 2)] if has_short else []

"""Uploads meshes as they are, and draws them with shaders."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from panda3d.core import (
    CullFaceAttrib,
    Geom,
    GeomNode,
    LightAttrib,
    LVecBase4,
    NodePath,
    PandaNode,
    RenderState,
    Shader,
    ShaderAttrib,
)

from voxelecs.blocks.registry import Blocks
from voxelecs.jobs.pool import ThreadPoolManager
from voxelecs.meshing.mesh import Mesh
from voxelecs.meshing.vertex import RenderPass
from voxelecs.rendering.backend import Conditions, chunk_node, pass_state
from voxelecs.rendering.geometry import quads, vertex_format
from voxelecs.rendering.shaded import vertex_buffers
from voxelecs.rendering.shaded.block_textures import BlockTextures
from voxelecs.rendering.shaded.noise_texture import noise_texture
from voxelecs.rendering.shaded.programs import Programs
from voxelecs.rendering.shaded.sky_screen import sky_screen
from voxelecs.rendering.shaded.uniforms import Uniforms
from voxelecs.rendering.sky import light_shares
from voxelecs.rendering.sun import Sun

# Panda3D converts a column named "vertex" on the CPU unless it holds floats, so none has that name.
LAYOUT = vertex_format(
    [
        ("voxel_position", 4, Geom.NT_uint16, Geom.C_other),
        ("voxel_light", 4, Geom.NT_uint8, Geom.C_other),
        ("voxel_face", 4, Geom.NT_uint8, Geom.C_other),
    ]
)
_VARIANTS = ("OPAQUE", "CUT_OUT", "BLENDED", "LIQUID", "CUT_OUT")
_OVERRIDE = 2  # simplepbr's shadow pass forces its own shader, at 1, which cannot read our vertices
_SHADOW_TAG = "voxelecs-shadow"


class ShadedBackend:
    """A `RenderBackend` for drivers with GLSL and texture arrays."""

    def __init__(
        self,
        programs: Programs,
        space: NodePath[PandaNode],
        render: NodePath[PandaNode],
        blocks: Blocks,
        sun: Sun | None,
        pool: ThreadPoolManager | None,
    ) -> None:
        vertex_buffers.copy_words.warm_up()  # now, and not on a worker
        self.name = f"glsl {programs.version}"
        self._programs = programs
        self._space = space
        self._render = render
        self._sun = sun if programs.shadows else None
        self._uniforms = Uniforms()
        self._textures = BlockTextures(
            blocks,
            programs.max_layers,
            programs.anisotropy,
            pool,
            one_array=programs.options.shader is not None,
        )
        self._surroundings = {"voxel_world": self._uniforms.array, "voxel_noise": noise_texture()}
        self._sky: NodePath[PandaNode] | None = None
        self._states = [
            pass_state(render_pass).add_attrib(
                _attrib(programs.options.shader or programs.get("terrain", variant)), _OVERRIDE
            )
            for render_pass, variant in zip(RenderPass, _VARIANTS, strict=True)
        ]
        # Inputs go on the root alone: on each chunk they would add half to the cost of drawing it.
        inputs = _attrib(None, **self._textures.inputs, **self._surroundings)
        space.set_attrib(inputs, _OVERRIDE)
        if self._sun is not None:
            self._cast_shadows(self._sun)
            self._receive_shadows(space, "terrain")
        self._send_sizes()

    def prepare(self, meshes: list[Mesh]) -> None:
        vertex_buffers.move_to_arrays(meshes, LAYOUT)

    def build(self, mesh: Mesh) -> GeomNode:
        node, bounds = chunk_node(mesh)
        if not mesh.quad_count:
            return node
        data = vertex_buffers.data_for(mesh, LAYOUT)
        first = 0
        for count, state in zip(mesh.quad_counts, self._states, strict=True):
            if count:
                geom = quads(data, first, count)
                geom.set_bounds(bounds)
                node.add_geom(geom, state)
                first += count
        return node

    def forget(self, node: GeomNode) -> None:
        """Nothing is kept about a node."""

    def blocks_changed(self) -> bool:
        self._textures.refresh()
        self._send_sizes()
        return not self._textures.layers.is_behind

    def apply(self, conditions: Conditions) -> None:
        self._uniforms.set_conditions(conditions)
        if conditions.draws_sky and self._sky is None:
            shader = _attrib(self._programs.get("sky"), **self._surroundings)
            self._sky = sky_screen(shader, _OVERRIDE)
            self._sky.reparent_to(self._render)

    def animate(self, seconds: float) -> None:
        self._uniforms.set_time(seconds)

    def light_model(self, model: NodePath[PandaNode], light: Sequence[int]) -> None:
        levels = LVecBase4(*light_shares(light))
        shader = _attrib(self._programs.get("model", "MODEL"), **self._surroundings)
        model.set_attrib(shader.set_shader_input("voxel_model_light", levels), _OVERRIDE)
        if self._sun is not None:
            self._receive_shadows(model, "model")

    def close(self) -> None:
        self._textures.close()
        if self._sky is not None:
            self._sky.remove_node()
        self._space.set_state(RenderState.make_empty())
        self._space.clear_tag(_SHADOW_TAG)

    def _cast_shadows(self, sun: Sun) -> None:
        camera = sun.light.node()
        camera.set_tag_state_key(_SHADOW_TAG)
        two_sided = RenderState.make(CullFaceAttrib.make(CullFaceAttrib.M_cull_none), _OVERRIDE + 1)
        for name, variant in (("terrain", "CUT_OUT"), ("model", "MODEL")):
            # Use the attrib's own priority: a higher override would also discard the nodes' shader inputs.
            shader = ShaderAttrib.make(self._programs.get(name, variant, "DEPTH_ONLY"), 1)
            camera.set_tag_state(name, two_sided.add_attrib(shader, _OVERRIDE))

    def _receive_shadows(self, node: NodePath[PandaNode], tag: str) -> None:
        assert self._sun is not None
        only_sun = LightAttrib.make_all_off().add_on_light(self._sun.light)
        node.set_attrib(only_sun)
        node.set_tag(_SHADOW_TAG, tag)

    def _send_sizes(self) -> None:
        layers, table = self._textures.layers.main, self._textures.table
        self._uniforms.set_sizes(layers.get_x_size(), table.get_y_size(), self._programs.options)


def _attrib(shader: Shader | None, **inputs: Any) -> ShaderAttrib:
    attrib: Any = ShaderAttrib.make() if shader is None else ShaderAttrib.make(shader)
    # simplepbr turns skinning on for all of render, and these shaders have none.
    result: ShaderAttrib = attrib.set_flag(ShaderAttrib.F_hardware_skinning, False).set_shader_inputs(
        **inputs
    )
    return result

"""Uploads meshes as they are, and draws them with shaders."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from panda3d.core import (
    BoundingBox,
    CullBinAttrib,
    CullBinManager,
    CullFaceAttrib,
    GeomNode,
    LightAttrib,
    LVecBase4,
    NodePath,
    PandaNode,
    RenderState,
    RescaleNormalAttrib,
    Shader,
    ShaderAttrib,
)

from voxelecs.blocks.registry import Blocks
from voxelecs.checks import Voxel
from voxelecs.jobs.pool import ThreadPoolManager
from voxelecs.meshing.mesh import Mesh
from voxelecs.meshing.vertex import RenderPass
from voxelecs.rendering.back_faces.grouping import copy_quads
from voxelecs.rendering.back_faces.needs import find_needs
from voxelecs.rendering.backend import OVERRIDE, Built, Conditions, chunk_node, pass_state
from voxelecs.rendering.blending.geoms import BlendedGeoms, SortedQuads
from voxelecs.rendering.camera_states import CameraStates
from voxelecs.rendering.geometry import first_quads, vertex_data
from voxelecs.rendering.pass_geoms import PassGeom, SkippableGeom
from voxelecs.rendering.shaded import srgb_flags
from voxelecs.rendering.shaded.block_textures import BlockTextures
from voxelecs.rendering.shaded.noise_texture import noise_texture
from voxelecs.rendering.shaded.programs import FOG_EDGE, IS_SMOOTH, SMOOTH_PRIORITY, Programs
from voxelecs.rendering.shaded.sky_screen import sky_screen
from voxelecs.rendering.shaded.uniforms import Uniforms
from voxelecs.rendering.sky import light_shares
from voxelecs.rendering.sun import Sun
from voxelecs.rendering.vertex_buffers import LAYOUT, Fronts, MeshBuffers, buffers_of, move_to_buffers

if TYPE_CHECKING:
    from voxelecs.rendering.smooth.shaded import ShadedGround

PINNED_CORNER = "voxel_pinned_corner"  # the input that keeps the random textures of a mesh that moves
_SHADOW_TAG = "voxelecs-shadow"
# Otherwise Panda3D takes each node's matrix apart in every frame, to see whether normals need scaling.
_NO_NORMALS = RescaleNormalAttrib.make(RescaleNormalAttrib.M_none)
_UNBLENDED = RenderPass.OPAQUE, RenderPass.FOLIAGE, RenderPass.MODEL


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
        copy_quads.warm_up()  # now, and not on a worker
        if programs.options.skip_back_faces and programs.options.shader is None:
            find_needs.warm_up()
        self.name = f"glsl {programs.version}"
        self._space = space
        self._render = render
        self._sun = sun if programs.shadows else None
        self._uniforms = Uniforms()
        self._other_uniforms: dict[NodePath[Any], Uniforms] = {}  # by camera
        self._camera_states = CameraStates(render)
        self._textures = BlockTextures(
            blocks,
            programs.max_layers,
            programs.anisotropy,
            pool,
            one_array=programs.options.shader is not None,
        )
        self._surroundings = {**_inputs_of(self._uniforms), "voxel_noise": noise_texture()}
        self._model_attrib = _attrib(programs.model(), **self._surroundings, **{srgb_flags.INPUT: 0.0})
        self._sky: NodePath[PandaNode] | None = None
        self._fog_edge = 0.0  # in voxels, for the camera that sees least far
        self.use_programs(programs)
        # Inputs go on the root alone: on each chunk they would add half to the cost of drawing it.
        defaults = {PINNED_CORNER: LVecBase4(0), IS_SMOOTH: 0.0}
        inputs = _attrib(None, **self._textures.inputs, **self._surroundings, **defaults)
        space.set_attrib(inputs, OVERRIDE)
        self._camera_states.tag(space, "world")
        if self._sun is not None:
            self._receive_shadows(space, "terrain")
        self._send_sizes()

    def use_programs(self, programs: Programs) -> None:
        """Takes the shaders for the nodes that are built from now on. Only the terrain's may differ."""
        self._programs = programs
        self._states = [_state(each, programs.terrain(each)) for each in RenderPass]
        self._short_states = {
            each: _state(each, programs.short_terrain(each)) for each in _UNBLENDED if programs.has_short
        }
        self._ground = self._new_ground() if programs.smooth else None
        if self._sun is not None:
            self._cast_shadows(self._sun)

    @property
    def short_shader_distance(self) -> float:
        return 0.0 if self._textures.layers.has_recent else self._fog_edge

    def prepare(self, meshes: list[tuple[Mesh, Fronts]]) -> None:
        move_to_buffers(meshes)
        if smooth := [mesh.smooth for mesh, _ in meshes if mesh.smooth is not None]:
            from voxelecs.rendering.smooth.buffers import move_to_geoms

            move_to_geoms(smooth)

    def build(self, mesh: Mesh, corner: Voxel, step: int) -> Built:
        node, bounds = chunk_node(mesh)
        grouped: list[SkippableGeom] = []
        if mesh.smooth is not None and mesh.smooth.triangle_count:
            self._ground = self._ground or self._new_ground()
            grouped += self._ground.add(node, bounds, mesh.smooth)
        if not mesh.quad_count:
            return Built(node, None, grouped)
        buffers, counts = buffers_of(mesh), mesh.quad_counts
        for render_pass in _UNBLENDED:
            short = self._short_states.get(render_pass)
            if render_pass in buffers.labels or (short is not None and counts[render_pass]):
                both = self._states[render_pass], short
                grouped.append(PassGeom(node, bounds, buffers, render_pass, both))
            elif counts[render_pass]:
                self._add_geom(node, bounds, buffers, render_pass, counts[render_pass])
        transparent, liquid = counts[RenderPass.TRANSPARENT], counts[RenderPass.LIQUID]
        if not (transparent or liquid):
            return Built(node, None, grouped)
        plane, tree = buffers.partition()
        if tree is None:
            blended = BlendedGeoms(node, bounds, plane)
            for render_pass in (RenderPass.LIQUID, RenderPass.TRANSPARENT):
                if counts[render_pass]:
                    self._add_geom(node, bounds, buffers, render_pass, counts[render_pass])
            return Built(node, blended, grouped)
        keys, states = None, {0: self._states[RenderPass.LIQUID if liquid else RenderPass.TRANSPARENT]}
        # The built-in shader of liquids draws transparent blocks too, so that one Geom can hold both.
        if transparent and liquid and self._programs.options.shader is not None:
            keys, states = tree.two_sided, {0: self._states[RenderPass.TRANSPARENT], 1: states[0]}
        pieces = SortedQuads(tree, vertex_data(LAYOUT, tree.quads), 0, keys, states)
        return Built(node, BlendedGeoms(node, bounds, None, pieces), grouped)

    def forget(self, node: GeomNode) -> None:
        """Nothing is kept about a node."""

    def blocks_changed(self) -> bool:
        self._textures.refresh()
        self._send_sizes()
        return not self._textures.layers.is_behind

    def apply(self, main: Conditions, others: Sequence[Conditions]) -> None:
        self._uniforms.set_conditions(main)
        fog_end = min(each.fog_end or math.inf for each in (main, *others))
        self._fog_edge = FOG_EDGE * fog_end / main.unit if main.unit else 0.0
        if main.draws_sky and self._sky is None:
            self._sky = sky_screen(_attrib(self._programs.sky(), **self._surroundings), OVERRIDE)
            self._sky.reparent_to(self._render)
            self._camera_states.tag(self._sky, "world")
        earlier, self._other_uniforms, states = self._other_uniforms, {}, {}
        for conditions in others:
            camera = conditions.view.camera
            uniforms = self._other_uniforms[camera] = earlier.get(camera) or Uniforms()
            uniforms.set_conditions(conditions)
            states[camera] = {"world": RenderState.make(_attrib(None, **_inputs_of(uniforms)), OVERRIDE)}
        self._camera_states.replace(states)
        if self._other_uniforms.keys() - earlier.keys():
            self._send_sizes()

    def animate(self, seconds: float) -> None:
        for uniforms in (self._uniforms, *self._other_uniforms.values()):
            uniforms.set_time(seconds)

    def light_model(self, model: NodePath[PandaNode], light: Sequence[float]) -> None:
        levels = LVecBase4(*light_shares(light))
        model.set_attrib(self._model_attrib.set_shader_input("voxel_model_light", levels), OVERRIDE)
        srgb_flags.flag_srgb_geoms(model, OVERRIDE)
        self._camera_states.tag(model, "world")
        if self._sun is not None:
            self._receive_shadows(model, "model")

    def unlight_model(self, model: NodePath[PandaNode]) -> None:
        model.clear_attrib(ShaderAttrib)
        srgb_flags.clear_flags(model)
        self._camera_states.untag(model)
        if self._sun is not None:
            model.clear_attrib(LightAttrib)
            model.clear_tag(_SHADOW_TAG)

    def close(self) -> None:
        self._textures.close()
        if self._sky is not None:
            self._sky.remove_node()
            self._sky = None
        self._camera_states.replace({})
        self._camera_states.untag(self._space)
        self._space.set_state(RenderState.make_empty())
        self._space.clear_tag(_SHADOW_TAG)

    def _new_ground(self) -> ShadedGround:
        from voxelecs.rendering.smooth.shaded import ShadedGround

        return ShadedGround(self._programs, self._states[RenderPass.OPAQUE])

    def _add_geom(
        self, node: GeomNode, bounds: BoundingBox, buffers: MeshBuffers, render_pass: int, count: int
    ) -> None:
        geom = first_quads(buffers.passes[render_pass].data, count)
        geom.set_bounds(bounds)
        node.add_geom(geom, self._states[render_pass])

    def _cast_shadows(self, sun: Sun) -> None:
        camera = sun.light.node()
        camera.set_tag_state_key(_SHADOW_TAG)
        two_sided = RenderState.make(CullFaceAttrib.make(CullFaceAttrib.M_cull_none), OVERRIDE + 1)
        for name, caster in self._programs.shadow_casters().items():
            # Use the attrib's own priority: a higher override would also discard the nodes' shader inputs.
            shader = ShaderAttrib.make(caster, SMOOTH_PRIORITY + 1 if self._programs.smooth else 1)
            camera.set_tag_state(name, two_sided.add_attrib(shader, OVERRIDE))

    def _receive_shadows(self, node: NodePath[PandaNode], tag: str) -> None:
        assert self._sun is not None
        only_sun = LightAttrib.make_all_off().add_on_light(self._sun.light)
        node.set_attrib(only_sun)
        node.set_tag(_SHADOW_TAG, tag)

    def _send_sizes(self) -> None:
        layers, table = self._textures.layers.main, self._textures.table
        sizes = layers.get_x_size(), table.get_y_size(), self._textures.sequences.texture.get_y_size()
        for uniforms in (self._uniforms, *self._other_uniforms.values()):
            uniforms.set_sizes(*sizes, self._programs.options)


def _state(render_pass: RenderPass, shader: Shader) -> RenderState:
    state = pass_state(render_pass).add_attrib(_attrib(shader), OVERRIDE).add_attrib(_NO_NORMALS)
    # A negative override gives way to a bin that the game sets above the chunks.
    return state.add_attrib(_near_first(render_pass), -1) if render_pass in _UNBLENDED else state


def _near_first(render_pass: RenderPass) -> CullBinAttrib:
    """Bins that draw from near to far, so that hidden pixels are not shaded, just before the opaque bin (20).

    Each shader has one, or the two would alternate from chunk to chunk.
    """
    name, sort = ("voxelecs-opaque", 18) if render_pass == RenderPass.OPAQUE else ("voxelecs-cut-out", 19)
    bins = CullBinManager.get_global_ptr()
    if bins.find_bin(name) < 0:
        bins.add_bin(name, CullBinManager.BT_front_to_back, sort)
    attrib: CullBinAttrib = CullBinAttrib.make(name, 0)
    return attrib


def _inputs_of(uniforms: Uniforms) -> dict[str, Any]:
    return {
        "voxel_world": uniforms.array,
        "voxel_extras": uniforms.extras,
        "voxel_clip_planes": uniforms.planes,
    }


def _attrib(shader: Shader | None, **inputs: Any) -> ShaderAttrib:
    attrib: Any = ShaderAttrib.make() if shader is None else ShaderAttrib.make(shader)
    # simplepbr turns skinning on for all of render, and these shaders have none.
    result: ShaderAttrib = attrib.set_flag(ShaderAttrib.F_hardware_skinning, False).set_shader_inputs(
        **inputs
    )
    return result

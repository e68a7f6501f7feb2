"""What the two ways of drawing, with shaders and without, have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from panda3d.core import (
    BitMask32,
    BoundingBox,
    CullFaceAttrib,
    DepthWriteAttrib,
    GeomNode,
    LMatrix4d,
    LPoint3,
    LVector3,
    NodePath,
    PandaNode,
    RenderState,
    TransparencyAttrib,
)

from voxelecs.checks import Voxel
from voxelecs.meshing.mesh import Mesh
from voxelecs.meshing.vertex import RenderPass
from voxelecs.rendering.blending.geoms import BlendedGeoms, blended_bin
from voxelecs.rendering.cameras import View
from voxelecs.rendering.clipping import Planes
from voxelecs.rendering.pass_geoms import SkippableGeom
from voxelecs.rendering.sky import Color, Palette, Sky
from voxelecs.rendering.vertex_buffers import Fronts

OVERRIDE = 2  # of shaders. simplepbr's shadow pass forces its own, at 1, which cannot read our vertices.
_SWAY_MARGIN = 0.25


class Liquid(NamedTuple):
    """A liquid as a camera inside it sees it.

    Attributes:
        color: Its mean colour.
        glow: The light that it gives, from 0 to 1.
        alpha: Its mean opacity.
    """

    color: Color
    glow: float
    alpha: float


class Conditions(NamedTuple):
    """The surroundings in which one camera draws a world. Vectors and lengths are the scene's.

    Attributes:
        view: The camera, and how it draws.
        sky: The day cycle.
        palette: Its colours where the camera is.
        sun: The unit vector towards the sun.
        up: The unit vector away from the ground where the camera is.
        to_voxel: Takes the scene to voxels from `origin`.
        origin: The frame's origin.
        unit: The length of a voxel.
        fog_start: Where the game wants the fog to begin; ``None`` for a thin haze that thickens near the end.
        fog_end: Where the fog is complete; 0 for no fog.
        detail_end: Where chunks may begin to be simplified; infinite if they never are.
        backdrop: With no sky, the background's colour, which the fog takes. It is linear if `linear` is.
        liquid: The liquid that the camera is in.
        visibility: How far it sees in there.
        planet: The centre and the radius of the planet.
        has_sky: Whether any world draws a sky.
        draws_sky: Whether this one does.
        linear: Whether to write linear colour.
        planes: The game's clip planes, if the driver does not apply them.
    """

    view: View
    sky: Sky
    palette: Palette
    sun: LVector3
    up: LVector3
    to_voxel: LMatrix4d
    origin: Voxel
    unit: float
    fog_start: float | None
    fog_end: float
    detail_end: float
    backdrop: Color | None
    liquid: Liquid | None
    visibility: float
    planet: tuple[LPoint3, float] | None
    has_sky: bool
    draws_sky: bool
    linear: bool
    planes: Planes


class Built(NamedTuple):
    """A node that draws a mesh.

    Attributes:
        node: The node.
        blended: Its Geoms of blended quads, if it has any.
        grouped: Those that can leave out directions or take a short shader. They may not draw all at first.
    """

    node: GeomNode
    blended: BlendedGeoms | None = None
    grouped: Sequence[SkippableGeom] = ()


class RenderBackend(Protocol):
    """Turns meshes into nodes, and keeps their surroundings current. Main thread only."""

    name: str

    @property
    def short_shader_distance(self) -> float:
        """Within how many voxels of every camera a `SkippableGeom` may use its short shader."""

    def prepare(self, meshes: list[tuple[Mesh, Fronts]]) -> None:
        """On any thread: does what it can of `build` without the scene graph."""

    def build(self, mesh: Mesh, corner: Voxel, step: int) -> Built:
        """A node for a mesh, in cells of `step` voxels from the chunk's corner."""

    def forget(self, node: GeomNode) -> None:
        """Drops what is kept about a node that will not be drawn again."""

    def blocks_changed(self) -> bool:
        """Called when blocks have been added or redefined, and again until it returns True for finished."""

    def apply(self, main: Conditions, others: Sequence[Conditions]) -> None:
        """Called when the conditions of any camera have changed. A camera not among them gets `main`."""

    def animate(self, seconds: float) -> None:
        """Called each frame with the time since the world was attached."""

    def light_model(self, model: NodePath[PandaNode], light: Sequence[float]) -> None:
        """Shades one of the game's models like the terrain."""

    def unlight_model(self, model: NodePath[PandaNode]) -> None:
        """Undoes `light_model`."""

    def close(self) -> None:
        """Removes what was added to the scene, and frees its textures."""


def pass_state(render_pass: RenderPass) -> RenderState:
    """The culling, blending and order of a pass."""
    two_sided = render_pass in (RenderPass.FOLIAGE, RenderPass.LIQUID)
    state = RenderState.make_empty()
    if two_sided:
        state = state.add_attrib(CullFaceAttrib.make(CullFaceAttrib.M_cull_none))
    if render_pass not in (RenderPass.TRANSPARENT, RenderPass.LIQUID):
        return state.add_attrib(TransparencyAttrib.make(TransparencyAttrib.M_none))
    # A face that wrote depth would hide the game's own transparent things behind it, and cast a shadow.
    state = state.add_attrib(DepthWriteAttrib.make(DepthWriteAttrib.M_off))
    state = state.add_attrib(TransparencyAttrib.make(TransparencyAttrib.M_alpha))
    return state.add_attrib(blended_bin(0))


def chunk_node(mesh: Mesh) -> tuple[GeomNode, BoundingBox]:
    """An empty node for a mesh, and the bounds for its Geoms."""
    (x0, y0, z0), (x1, y1, z1) = mesh.bounds
    margin = _SWAY_MARGIN
    bounds = BoundingBox((x0 - margin, y0 - margin, z0 - margin), (x1 + margin, y1 + margin, z1 + margin))
    node = GeomNode("chunk")
    node.set_bounds_type(BoundingBox.BT_box)
    node.set_final(True)  # its Geoms share one box, so testing each is wasted
    node.set_into_collide_mask(BitMask32.all_off())  # a collision ray asserts on a Geom with no "vertex"
    return node, bounds

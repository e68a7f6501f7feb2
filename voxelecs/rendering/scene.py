"""`Scene`: draws one world in a Panda3D scene graph."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from panda3d.core import (
    BoundingVolume,
    CS_zup_right,
    GeomNode,
    LMatrix4,
    LPoint3,
    LVector3,
    NodePath,
    PandaNode,
    TransformState,
    get_default_coordinate_system,
)

from voxelecs import checks
from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.tables import LIQUID
from voxelecs.checks import Voxel
from voxelecs.jobs.pool import ThreadPoolManager
from voxelecs.meshing.mesh import Mesh
from voxelecs.rendering.backend import Conditions, RenderBackend
from voxelecs.rendering.driver import is_panda3d_software
from voxelecs.rendering.frame import Frame
from voxelecs.rendering.host import Host
from voxelecs.rendering.options import checked_options
from voxelecs.rendering.shaded.backend import ShadedBackend
from voxelecs.rendering.shaded.programs import Programs
from voxelecs.rendering.sky import Color, Sky, advance_day, appearance, light_shares
from voxelecs.rendering.sun import Sun

if TYPE_CHECKING:
    from direct.showbase.ShowBase import ShowBase

# Chunks are parented to group nodes of this many cells a side: attaching a node takes time for each of its
# siblings, and a group out of view is culled in one test.
GROUP_SIDE = 128

_GroupKey = tuple[int, int, int, int]  # the corner, and the step


class ChunkNode:
    """A mesh that is ready to draw.

    Attributes:
        node: Its GeomNode, with a Geom for each pass that has quads.
        shown: Whether it is in the scene.
    """

    __slots__ = ("group", "node", "shown")

    def __init__(self, node: GeomNode, group: _GroupKey) -> None:
        self.node = node
        self.group = group
        self.shown = False


class Scene:
    """Draws a world's meshes under its frame, with sky, fog and light. Main thread only.

    Args:
        frame: Where the world lies. Its root is parented to `parent`.
        blocks: The world's blocks, which may grow while it is drawn.
        base: The game's ShowBase, with a window or an offscreen buffer.
        parent: ``base.render`` by default.
        pool: Where large block textures are prepared. With None, `sync_blocks` prepares them at once.
        **options: The fields of `RenderOptions`.

    Attributes:
        sky: The day cycle. Worlds on one base share it, unless one is given another.
        options: The options in force.

    Raises:
        TypeError: An argument has the wrong type, or an option is unknown.
        ValueError: An option is out of range, or `base` has no window.
    """

    def __init__(
        self,
        frame: Frame,
        blocks: Blocks,
        base: ShowBase,
        parent: NodePath[PandaNode] | None = None,
        pool: ThreadPoolManager | None = None,
        **options: Any,
    ) -> None:
        self.options = checked_options(options)
        _check_place(base, parent)
        self._frame = frame
        self._blocks, self._pool = blocks, pool
        self._base = base
        self._render = base.render
        self._camera: NodePath[Any] = base.cam
        self._window: Any = base.win
        self._groups: dict[_GroupKey, NodePath[PandaNode]] = {}
        self._distance = 0.0
        self._liquid = 0
        self._seconds = 0.0
        self._revision = blocks.revision
        self._inputs: tuple[object, ...] = ()
        self._closed = False
        self._srgb = bool(self._window.get_fb_properties().srgb_color)

        # Ursina changes the coordinate system when it starts, which may be after the world was made.
        system = get_default_coordinate_system()
        self._from_z_up = LMatrix4.convert_mat(CS_zup_right, system)
        programs = Programs.for_window(self._window, self.options)
        shadows = self.options.shadows and programs is not None and programs.shadows
        self._sun = Sun(self._render, self.options, shadows) if shadows or self.options.sun_light else None
        self._backend = self._choose_backend(programs)
        frame.root.reparent_to(self._render if parent is None else parent)
        frame.enter(self._render, system)
        self._host = Host.join(base, self, self.options.sky)
        self.sky: Sky = self._host.sky
        self.update(0.0)

    @property
    def renderer(self) -> str:
        """How the world is drawn: ``"glsl 150"``, ``"glsl 120"`` or ``"baked"``."""
        return self._backend.name

    @property
    def sun(self) -> NodePath[Any] | None:
        """The sun's DirectionalLight, if the ``shadows`` or ``sun_light`` option made one."""
        return None if self._sun is None else self._sun.light

    def prepare(self, meshes: list[Mesh | None]) -> None:
        """On any thread: makes `build` quicker for new meshes that no other code uses yet."""
        self._backend.prepare([mesh for mesh in meshes if mesh is not None])

    def build(self, mesh: Mesh, corner: Voxel, step: int = 1) -> ChunkNode:
        """Uploads a mesh whose corner is at a voxel and whose cells are `step` voxels wide.

        The mesh may be left with a read-only view of the uploaded vertices in place of its own copy.
        """
        self.sync_blocks()
        node = self._backend.build(mesh)
        side = GROUP_SIDE * step
        x, y, z = corner
        inside = x % side, y % side, z % side
        node.set_transform(_placement(inside, step))
        return ChunkNode(node, (x - inside[0], y - inside[1], z - inside[2], step))

    def show(self, chunk: ChunkNode) -> None:
        """Puts a built node in the scene."""
        if chunk.shown or self._closed:
            return
        group = self._groups.get(chunk.group)
        if group is None:
            group = self._groups[chunk.group] = NodePath("region")
            group.node().set_bounds_type(BoundingVolume.BT_box)
            self._frame.anchor(group, chunk.group[:3])
        group.node().add_child(chunk.node)
        chunk.shown = True

    def hide(self, chunk: ChunkNode) -> None:
        """Takes a node out of the scene, shown or not. Its buffers go with the last reference to it."""
        self._backend.forget(chunk.node)
        if chunk.shown and not self._closed:
            group = self._groups[chunk.group].node()
            group.remove_child(chunk.node)
            if not group.get_num_children():
                self._frame.release(self._groups.pop(chunk.group))
        chunk.shown = False

    def set_view(self, distance: float) -> None:
        """Says how many voxels away the terrain ends, for the fog and the far plane."""
        self._distance = checks.number(distance, "distance", 0)
        self._refresh()

    def update(self, dt: float, camera_block: int | None = None) -> None:
        """Moves the day and the animations on by `dt` seconds. `camera_block` is what the camera is in."""
        if self._closed:
            return
        self._seconds += dt
        scenes: list[Any] = self._host.scenes
        if dt and next(scene for scene in scenes if scene.sky is self.sky) is self:
            advance_day(self.sky, dt)
        self.sync_blocks()
        in_liquid = camera_block and self.options.fog and self._blocks.tables.kind[camera_block] == LIQUID
        self._liquid = camera_block if camera_block and in_liquid else 0
        self._refresh()
        self._backend.animate(self._seconds)
        if self._sun is not None and self._sun.casts_shadows:
            self._sun.follow(self._camera)

    def light_model(self, model: NodePath[PandaNode], light: Sequence[int] = (15, 0, 0, 0)) -> None:
        """Shades one of the game's models like the terrain: daylight, lamps, shadows and fog.

        It replaces the model's shader, or without shaders sets its colour scale. Call it again when the
        model moves into other light. To keep a shader of your own, use `Sky.tint`.

        Args:
            model: The model.
            light: ``(sky, red, green, blue)``, each 0 to 15, as ``world.light_at`` gives it.
        """
        if not isinstance(model, NodePath) or model.is_empty():
            raise TypeError(f"model must be a NodePath that is not empty, not {model!r}")
        light_shares(light)
        self._backend.light_model(model, light)

    def close(self) -> None:
        """Takes the world out of the scene and restores what was changed. Twice is harmless."""
        if self._closed:
            return
        self._closed = True
        for group in self._groups.values():
            self._frame.release(group)
        self._groups.clear()
        self._backend.close()
        if self._sun is not None:
            self._sun.close()
        self._host.leave(self)
        self._frame.root.detach_node()
        self._frame.enter(NodePath(), get_default_coordinate_system())

    def _choose_backend(self, programs: Programs | None) -> RenderBackend:
        if programs is not None:
            return ShadedBackend(
                programs, self._frame.space, self._render, self._blocks, self._sun, self._pool
            )
        from voxelecs.rendering.baked.backend import BakedBackend

        software = is_panda3d_software(self._window.get_gsg())
        return BakedBackend(self._frame.space, self._render, self._camera, self._blocks, software)

    @property
    def blocks_behind(self) -> bool:
        """Whether `sync_blocks` has work left."""
        return self._revision != self._blocks.revision and not self._closed

    def sync_blocks(self) -> None:
        """Takes in new blocks, and the textures that a worker has prepared for them."""
        if self.blocks_behind and self._backend.blocks_changed():
            self._revision = self._blocks.revision

    def _refresh(self) -> None:
        """Works the conditions out again, if anything that they depend on has changed."""
        if self._closed:
            return
        options, drawers = self.options, self._host.sky_drawers
        linear = options.linear_output
        if linear is None:
            linear = self._srgb or self._base.task_mgr.mgr.find_task("simplepbr update") is not None
        fov = self._camera.node().get_lens().get_fov()[1]
        inputs = (
            bool(drawers) and drawers[0] is self,
            None if drawers else tuple(self._window.get_clear_color())[:3],
            linear,
            math.radians(fov) / max(self._window.get_y_size(), 1),
            appearance(self.sky),
            self._frame.matrix(),
            self._distance,
            self._liquid,
            self._frame.origin,
            options.planet_radius and self._camera.get_pos(self._render),
        )
        if inputs == self._inputs:
            return
        self._inputs = inputs
        conditions = self._conditions(*inputs[:4])
        self._backend.apply(conditions)
        if self._sun is not None:
            self._sun.apply(conditions)
        near = options.near_plane and options.near_plane * conditions.unit
        self._host.claim_planes(self, near, 1.1 * self._distance * conditions.unit * options.far_plane)

    def _conditions(self, draws_sky: bool, backdrop: Color | None, linear: bool, pixel: float) -> Conditions:
        unit = self._frame.unit
        sun = LVector3(self._from_z_up.xform_vec(self.sky.sun_direction))
        up = LVector3(self._from_z_up.get_row3(2))
        planet = None
        if self.options.planet_radius:
            planet = LPoint3(*self._frame.to_scene((0, 0, 0))), self.options.planet_radius * unit
            outwards = self._camera.get_pos(self._render) - planet[0]
            up = outwards if outwards.normalize() else up
        liquid = None
        if self._liquid:
            red, green, blue, _ = (self._blocks.tables.color[self._liquid, 4] / 255).tolist()
            liquid = red, green, blue
        return Conditions(
            sky=self.sky,
            palette=self.sky.palette(sun.dot(up)),
            sun=sun,
            up=up,
            to_voxel=self._frame.inverse(),
            origin=self._frame.origin,
            unit=unit,
            fog_end=self._distance * unit * self.options.fog,
            backdrop=backdrop,
            liquid=liquid,
            planet=planet,
            draws_sky=draws_sky,
            linear=linear,
            pixel=pixel,
        )


@lru_cache(maxsize=4096)
def _placement(position: Voxel, scale: int) -> TransformState:
    return TransformState.make_pos_hpr_scale(position, (0, 0, 0), (scale, scale, scale))


def _check_place(base: Any, parent: object) -> None:
    if not hasattr(base, "render") or not hasattr(base, "win"):
        raise TypeError(f"base must be a ShowBase, not {type(base).__name__}")
    if base.win is None or base.cam is None:
        raise ValueError("base has no window to draw in; a world runs without attach too")
    if parent is not None and (not isinstance(parent, NodePath) or parent.is_empty()):
        raise TypeError(f"parent must be a NodePath that is not empty, not {parent!r}")

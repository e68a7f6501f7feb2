"""`Scene`: draws one world in a Panda3D scene graph."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from panda3d.core import (
    BoundingVolume,
    Lens,
    NodePath,
    PandaNode,
    TransformState,
    get_default_coordinate_system,
)

from voxelecs import checks
from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.tables import LIQUID
from voxelecs.checks import Point, Voxel
from voxelecs.jobs.pool import ThreadPoolManager
from voxelecs.meshing.mesh import Mesh
from voxelecs.rendering.back_faces.skipper import BackFaceSkipper
from voxelecs.rendering.backend import Built, Conditions, Liquid, RenderBackend
from voxelecs.rendering.backend_choice import BackendChoice, Baking
from voxelecs.rendering.blending.sorter import BlendedNode, Sorter
from voxelecs.rendering.camera_inputs import CameraInputs
from voxelecs.rendering.cameras import View, find_views, main_camera, main_window
from voxelecs.rendering.clipping import clip_planes, in_voxels
from voxelecs.rendering.eyes import Eye, eye_of
from voxelecs.rendering.frame import Frame
from voxelecs.rendering.host import Host
from voxelecs.rendering.lit_models import LitModels
from voxelecs.rendering.moving import MovingMeshes
from voxelecs.rendering.options import checked_options
from voxelecs.rendering.shaded.backend import ShadedBackend
from voxelecs.rendering.shaded.programs import Programs
from voxelecs.rendering.sky import Sky, advance_day, appearance, light_shares
from voxelecs.rendering.sun import Sun
from voxelecs.rendering.vertex_buffers import UNGUESSED

if TYPE_CHECKING:
    from direct.showbase.ShowBase import ShowBase

# Chunks are parented to group nodes of this many cells a side: attaching a node takes time for each of its
# siblings, and a group out of view is culled in one test.
GROUP_SIDE = 128
_ORTHOGRAPHIC_EYE = 1e6  # voxels behind the camera: from there, rays are as good as parallel

_GroupKey = tuple[int, int, int, int]  # the corner, and the step
_Place = tuple[tuple[Point, Point], Voxel, int]
# For a camera other than the main one: the block that it is in, and how far its viewer sees, if it has one.
CameraProbe = Callable[["NodePath[Any]"], tuple[int, float | None]]


class ChunkNode:
    """A mesh that is ready to draw.

    Attributes:
        node: Its GeomNode. The Geoms of blended quads come last.
        blended: Those Geoms, if there are any.
        grouped: The Geoms that can leave out directions or take a short shader.
        place: The mesh's bounds, its corner and its step.
        renderer: The kind of backend that built it.
        shown: Whether it is in the scene.
    """

    __slots__ = ("blended", "group", "grouped", "node", "place", "renderer", "shown")

    def __init__(
        self, built: Built, blended: BlendedNode | None, place: _Place, group: _GroupKey, renderer: str
    ) -> None:
        self.node, self.grouped, self.place = built.node, built.grouped, place
        self.blended = blended
        self.group = group
        self.renderer = renderer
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
        moving: The meshes that are drawn under nodes that move.
        detail_distance: How many voxels away chunks may be simplified, or None. The wind ends there.
        rebuilds: How often the way of drawing has changed. Each time, every mesh must be built again.

    Raises:
        TypeError: An argument has the wrong type, or an option is unknown.
        ValueError: An option is out of range, its shader does not compile, or `base` has no window.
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
        self._groups: dict[_GroupKey, NodePath[PandaNode]] = {}
        self._distance = 0.0
        self._camera_block = 0
        self._probe: CameraProbe | None = None
        self._seconds = 0.0
        self._revision = blocks.revision
        self._inputs: tuple[object, ...] = ()
        self._lenses: dict[NodePath[Any], Lens] = {}  # as each camera had it when first seen
        self._models = LitModels(self._render)
        self._sorter = Sorter()
        # A game's shader may move vertices anywhere, and Panda3D's own threads cull a frame late.
        threads = base.graphics_engine.get_threading_model()
        may_skip = self.options.shader is None and threads.is_single_threaded()
        self._skipper = BackFaceSkipper(frame, self.options.skip_back_faces and may_skip)
        self.moving = MovingMeshes(frame)
        self._sorted_for: list[View] = []  # the cameras of players
        self._closed = False
        self.rebuilds = 0
        self.detail_distance: float | None = None
        self._views: list[View] = []

        self._choice = BackendChoice(main_window(base), self.options, *self._needs())
        self._sun: Sun | None = None
        self._setup: Programs | Baking | None = None  # what the backend was made from
        self._backend: RenderBackend

        frame.root.reparent_to(self._render if parent is None else parent)
        # Ursina changes the coordinate system when it starts, which may be after the world was made.
        frame.enter(self._render, get_default_coordinate_system())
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

    def prepare(self, meshes: list[Mesh | None], places: Sequence[tuple[Voxel, int]] | None = None) -> None:
        """On any thread: makes `build` quicker for new meshes that no other code uses yet.

        With the corner and the step of each, it puts first the faces that point towards the camera.
        """
        guess = self._skipper.guess
        self._backend.prepare(
            [
                (mesh, UNGUESSED if places is None else guess(mesh, *places[index]))
                for index, mesh in enumerate(meshes)
                if mesh is not None
            ]
        )

    def build(self, mesh: Mesh, corner: Voxel, step: int = 1) -> ChunkNode:
        """Uploads a mesh whose corner is at a voxel and whose cells are `step` voxels wide.

        The mesh may give up its own vertices, and read the uploaded ones from then on.
        """
        self.sync_blocks()
        node, geoms, _ = built = self._backend.build(mesh, corner, step)
        blended = None if geoms is None else self._sorter.new_node(geoms, mesh.bounds, corner, step)
        side = GROUP_SIDE * step
        x, y, z = corner
        inside = x % side, y % side, z % side
        node.set_transform(_placement(inside, step))
        group = x - inside[0], y - inside[1], z - inside[2], step
        return ChunkNode(built, blended, (mesh.bounds, corner, step), group, self.renderer)

    def show(self, chunk: ChunkNode) -> None:
        """Puts a built node in the scene."""
        if chunk.shown or self._closed or chunk.renderer != self.renderer:
            return
        group = self._groups.get(chunk.group)
        if group is None:
            group = self._groups[chunk.group] = NodePath("region")
            group.node().set_bounds_type(BoundingVolume.BT_box)
            self._frame.anchor(group, chunk.group[:3], self._skipper.root)
        if chunk.grouped:
            self._skipper.add(chunk.grouped, *chunk.place)
        group.node().add_child(chunk.node)
        if chunk.blended is not None:
            self._sorter.add(chunk.blended)
        chunk.shown = True

    def hide(self, chunk: ChunkNode) -> None:
        """Takes a node out of the scene, shown or not. Its buffers go with the last reference to it."""
        self._backend.forget(chunk.node)
        if chunk.shown and (group := self._groups.get(chunk.group)) is not None:
            group.node().remove_child(chunk.node)
            if not group.get_num_children():
                self._frame.release(self._groups.pop(chunk.group))
        self._skipper.remove(chunk.grouped)
        if chunk.blended is not None:
            self._sorter.remove(chunk.blended)
        chunk.shown = False

    def eyes(self, look_again: bool) -> dict[NodePath[Any], Eye]:
        """The main camera and the other active ones. Those of the last frame, unless it must `look_again`."""
        views = self._views = find_views(self._base) if look_again else self._views
        wanted = [view for view in views if (view.active or view is views[0]) and not view.camera.is_empty()]
        return {view.camera: eye_of(view, self._frame) for view in wanted}

    def set_view(self, distance: float) -> None:
        """Says how many voxels away the terrain ends, for the fog and the far plane."""
        self._distance = checks.number(distance, "distance", 0)
        self._refresh()

    def update(
        self,
        dt: float,
        camera_block: int | None = None,
        probe: CameraProbe | None = None,
        deadline: float = math.inf,
    ) -> None:
        """Moves the day and the animations on by `dt` seconds, and follows the game's windows and cameras.

        `camera_block` is what the main camera is in, and `probe` tells about the others. Blended faces
        are sorted, and back faces dropped, until `deadline`, a time of `time.perf_counter`; what is left
        waits for the next call.
        """
        if self._closed:
            return
        self._seconds += dt
        scenes: list[Any] = self._host.scenes
        if dt and next(scene for scene in scenes if scene.sky is self.sky) is self:
            advance_day(self.sky, dt)
        self.sync_blocks()
        self._camera_block, self._probe = camera_block or 0, probe
        views = self._refresh()
        self._backend.animate(self._seconds)
        if views and self._sorter.has_overlaps:
            self._sorter.update(list(map(self._eye_of, self._sorted_for)), scenes.index(self), deadline)
        if views and self.moving.has_blended:
            self.moving.sort(self._eye_of(self._sorted_for[0])[1], deadline)
        if views and self._sun is not None and self._sun.casts_shadows:
            self._sun.follow(next((view for view in views if view.active), views[0]).camera)
        if views:
            view = self._sorted_for[0]
            self._skipper.follow(view, self._eye_of(view)[1], self.detail_distance)
        self._skipper.update(deadline)

    def light_model(self, model: NodePath[PandaNode], light: Sequence[float] = (15, 0, 0, 0)) -> None:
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
        self._models.add(model, light)
        self._backend.light_model(model, light)

    def close(self) -> None:
        """Takes the world out of the scene and restores what was changed. Twice is harmless."""
        if self._closed:
            return
        self._closed = True
        self._probe = None
        self.moving.clear()
        self._drop_nodes()
        self._skipper.root.detach_node()
        self._close_backend()
        if self._sun is not None:
            self._sun.close()
        self._host.leave(self)
        self._frame.root.detach_node()
        self._frame.enter(NodePath(), get_default_coordinate_system())

    def _needs(self) -> tuple[bool, bool]:
        """Whether any block needs the shaders for sequences, and those for smooth ground."""
        return not self._blocks.textures.all_plain, self._blocks.catalog.builder.has_smooth

    def _eye_of(self, view: View) -> tuple[Point, Point]:
        """A camera's position in voxels, and the point that its rays come from."""
        x, y, z = position = self._frame.locate(view.camera)
        if view.facing is None:
            return position, position
        i, j, k = self._frame.forward(view.camera)
        return position, (x - _ORTHOGRAPHIC_EYE * i, y - _ORTHOGRAPHIC_EYE * j, z - _ORTHOGRAPHIC_EYE * k)

    def _drop_nodes(self) -> None:
        self._sorter.clear()
        self._skipper.clear()
        for group in self._groups.values():
            self._frame.release(group)
            group.node().remove_all_children()
        self._groups.clear()

    def _close_backend(self) -> list[tuple[NodePath[Any], list[float]]]:
        """Returns the models that it had lit, each with its light."""
        models = self._models.take()
        for model, _ in models:
            self._backend.unlight_model(model)
        self._backend.close()
        return models

    def _replace_backend(self, setup: Programs | Baking) -> list[tuple[NodePath[Any], list[float]]]:
        """Returns the models that must be lit again."""
        old = self._setup
        if isinstance(setup, Programs) and isinstance(old, Programs) and setup.differs_by_blocks(old):
            assert isinstance(self._backend, ShadedBackend)
            self._backend.use_programs(setup)  # its textures stay, which may have taken long to prepare
            self._setup = setup
            self.rebuilds += setup.sequences != old.sequences
            return []
        renderer, models = None, []
        if self._setup is not None:
            renderer, models = self.renderer, self._close_backend()
            self.rebuilds += 1
        self._setup, space = setup, self._frame.space
        if self._sun is None and (self._choice.shadows or self.options.sun_light):
            self._sun = Sun(self._render, self.options)
        if self._sun is not None:
            self._sun.cast_shadows(self._choice.shadows)
        if isinstance(setup, Programs):
            self._backend = ShadedBackend(setup, space, self._render, self._blocks, self._sun, self._pool)
        else:
            from voxelecs.rendering.baked.backend import BakedBackend

            self._backend = BakedBackend(space, self._render, self._blocks, setup, self._pool)
        if self.renderer != renderer:  # otherwise the old nodes can be drawn until they are replaced
            self._drop_nodes()
        return models

    @property
    def blocks_behind(self) -> bool:
        """Whether `sync_blocks` has work left."""
        return self._revision != self._blocks.revision and not self._closed

    def sync_blocks(self) -> None:
        """Takes in new blocks, and the textures that a worker has prepared for them."""
        if self.blocks_behind:
            if self._backend.blocks_changed():
                self._revision = self._blocks.revision
            self._skipper.short_shader_distance = self._backend.short_shader_distance

    def _refresh(self) -> list[View]:
        """Works the conditions out again, if anything that they depend on has changed. Returns the views."""
        window = main_window(self._base)
        views = [] if self._closed or window is None or window.get_gsg() is None else self._host.views(self)
        self._views = views
        if not views:
            return views
        programs = self._choice.programs
        if self._choice.follow(window, *self._needs()):
            self._inputs = ()
            if self._sun is not None:
                self._sun.cast_shadows(self._choice.shadows)
        elif self._choice.programs is not programs:
            self._inputs = ()
        cameras = self._inputs_of_all_cameras(views)
        inputs = cameras, self._frame.matrix(), self._frame.origin, appearance(self.sky)
        if inputs != self._inputs:
            only_the_sky, self._inputs = inputs[:-1] == self._inputs[:-1], inputs
            if any(each.planes for each in cameras):
                self._choice.expect_clip_planes(window)
            main, *others = (each.conditions(self.sky, self._frame, self.options) for each in cameras)
            self._apply(main, others)
            if not only_the_sky:
                self._claim_lenses(cameras, main.unit)
                active = [each for each in cameras if each.view.active] or cameras
                self._sorted_for = [each.view for each in active if each.has_viewer] or [active[0].view]
        return views

    def _apply(self, main: Conditions, others: list[Conditions]) -> None:
        setup = self._choice.setup(main.linear, in_voxels(main.planes, self._frame.matrix(), main.origin))
        is_same = setup is self._setup or setup == self._setup
        models = [] if is_same else self._replace_backend(setup)
        self._backend.apply(main, others)
        self._skipper.short_shader_distance = self._backend.short_shader_distance
        if not is_same:
            self.moving.use(self._backend)
        for model, light in models:
            self.light_model(model, light)
        if self._sun is not None:
            self._sun.apply(main)

    def _inputs_of_all_cameras(self, views: list[View]) -> list[CameraInputs]:
        distances, liquids = [], {}
        distance: float | None
        for view in views:
            block, distance = self._camera_block, self._distance
            if view is not views[0]:
                block, distance = (0, None) if self._probe is None else self._probe(view.camera)
            distances.append(distance)
            if block and (tables := self._blocks.tables).kind[block] == LIQUID:
                red, green, blue, alpha = (tables.color[block, 4] / 255).tolist()
                liquids[view.camera] = Liquid(
                    (red, green, blue), max(tables.light[block].tolist()) / 15, alpha
                )
        liquids = self._host.share_liquids(self, liquids)
        return [
            self._inputs_of_camera(view, liquids.get(view.camera) if self.options.fog else None, distance)
            for view, distance in zip(views, distances, strict=True)
        ]

    def _inputs_of_camera(self, view: View, liquid: Liquid | None, distance: float | None) -> CameraInputs:
        camera, options, drawers = view.camera, self.options, self._host.sky_drawers
        planes = (
            () if self._choice.applies_clip_planes else clip_planes(self._frame.space, camera, self._render)
        )
        return CameraInputs(
            view,
            liquid,
            distance=self._distance if distance is None else distance,
            detail_distance=self.detail_distance,
            has_viewer=distance is not None,
            planes=planes,
            position=camera.get_pos(self._render) if options.planet_radius else None,
            has_sky=bool(drawers),
            draws_sky=bool(drawers) and drawers[0] is self,
        )

    def _claim_lenses(self, cameras: list[CameraInputs], unit: float) -> None:
        """A lens that the game gives a camera later is left alone, as is that of a camera with no viewer."""
        near = self.options.near_plane and self.options.near_plane * unit
        earlier, self._lenses, claims = self._lenses, {}, []
        for each in cameras:
            if each.has_viewer:
                camera = each.view.camera
                lens = self._lenses[camera] = earlier.get(camera) or camera.node().get_lens()
                claims.append((lens, near, 1.1 * each.distance * unit * self.options.far_plane))
        self._host.claim_planes(self, claims)


@lru_cache(maxsize=4096)
def _placement(position: Voxel, scale: int) -> TransformState:
    return TransformState.make_pos_hpr_scale(position, (0, 0, 0), (scale, scale, scale))


def _check_place(base: Any, parent: object) -> None:
    if not hasattr(base, "render") or not hasattr(base, "win"):
        raise TypeError(f"base must be a ShowBase, not {type(base).__name__}")
    if main_window(base) is None or main_window(base).get_gsg() is None or main_camera(base) is None:
        raise ValueError("base has no window to draw in; a world runs without attach too")
    if parent is not None and (not isinstance(parent, NodePath) or parent.is_empty()):
        raise TypeError(f"parent must be a NodePath that is not empty, not {parent!r}")

"""`BackFaceSkipper`: keeps each shown pass drawing the directions that its cameras need."""

from __future__ import annotations

import math
import threading
from collections.abc import Generator, Sequence
from time import perf_counter
from typing import Any

import numpy as np
from panda3d.core import (
    BoundingBox,
    CallbackNode,
    ClockObject,
    CullFaceAttrib,
    Lens,
    NodePath,
    PTA_LMatrix4f,
    PythonCallbackObject,
    RenderModeAttrib,
    RenderState,
    ShaderAttrib,
)

from voxelecs.checks import Point, Voxel
from voxelecs.meshing.mesh import Mesh
from voxelecs.rendering.back_faces.grouping import EVERY_DIRECTION
from voxelecs.rendering.back_faces.needs import (
    EVERYTHING,
    FOLIAGE_PIXELS,
    FULL_SHADER,
    ROW,
    SCRATCH_SHAPE,
    UNASKED,
    facing,
    find_needs,
)
from voxelecs.rendering.backend import OVERRIDE
from voxelecs.rendering.cameras import View, zoom_of
from voxelecs.rendering.frame import Frame
from voxelecs.rendering.pass_geoms import SkippableGeom, draw_all_under
from voxelecs.rendering.vertex_buffers import UNGUESSED, Fronts

# Each camera's turn takes some tens of microseconds, which a world of fewer quads would not win back.
WORTH_SKIPPING = 32768

_MARGIN = 0.5  # cells around a box; the shaders move vertices by less
_DRAWS_ALL = "voxelecs-draws-all"  # the tag of a copy of `root` that has been given every direction
_WINDINGS = {CullFaceAttrib.M_cull_clockwise: 1.0, CullFaceAttrib.M_cull_counter_clockwise: -1.0}
_FILLED = RenderModeAttrib.M_unchanged, RenderModeAttrib.M_filled


class BackFaceSkipper:
    """Main thread only, but for `guess`.

    As Panda3D culls for a camera, a callback adds whatever that camera lacks, so no face is ever missing. A
    pass draws what all its cameras need. What none needs is dropped later, by `update`.

    Attributes:
        root: The node that all chunks hang below. Its coordinates are those of the frame's `space`.
        short_shader_distance: That of the backend.
    """

    def __init__(self, frame: Frame, enabled: bool) -> None:
        self._frame, self._enabled, self._thread = frame, enabled, threading.get_ident()
        self._node = CallbackNode("chunks")
        self._node.set_bounds(BoundingBox())  # its own are infinite, and would hide those of its children
        self._node.set_bounds_type(BoundingBox.BT_box)
        self.root = frame.space.attach_new_node(self._node)
        self.short_shader_distance = 0.0
        self._geoms: list[SkippableGeom] = []
        self._rows, self._lacking = np.zeros(16, ROW), np.empty(16, np.int64)
        self._scratch = np.empty(SCRATCH_SHAPE)
        self._to_clip = PTA_LMatrix4f.empty_array(1)  # numpy is slow to convert a matrix, but can view this
        self._to_clip_values = np.frombuffer(self._to_clip, np.float32)  # type: ignore[call-overload]
        self._quads = 0
        self._is_skipping = self._is_behind = False
        self._guide: tuple[Point, float] | None = None  # an eye, and its distance for foliage
        self._detail_distance = math.inf
        self._error: BaseException | None = None

    def follow(self, view: View, eye: Point, detail_distance: float | None) -> None:
        """Names the camera to `guess` for, and its eye in voxels."""
        self._detail_distance = math.inf if detail_distance is None else detail_distance
        self._guide = eye, self._foliage_distance(view.pixel if view.facing is None else 0, view.zoom)

    def guess(self, mesh: Mesh, corner: Voxel, step: int) -> Fronts:
        """On any thread: the directions that a mesh's opaque quads and its foliage will probably need."""
        if (guide := self._guide) is None or not self._enabled:
            return UNGUESSED
        (x, y, z), distance = guide
        (x0, y0, z0), (x1, y1, z1) = lo, hi = _box(mesh.bounds, corner, step)
        front = facing((x, y, z), lo, hi)
        gap = math.hypot(max(x0 - x, x - x1, 0), max(y0 - y, y - y1, 0), max(z0 - z, z - z1, 0))
        return front, front if gap > distance else EVERY_DIRECTION

    def add(
        self, geoms: Sequence[SkippableGeom], bounds: tuple[Point, Point], corner: Voxel, step: int
    ) -> None:
        """Takes charge of the passes of a node that has been put under `root`."""
        lo, hi = _box(bounds, corner, step)
        for geom in geoms:
            geom.row = len(self._geoms)
            if geom.row == len(self._rows):
                self._rows = np.tile(self._rows.view(np.uint8), 2).view(ROW)
                self._lacking = np.empty(len(self._rows), np.int64)
            self._geoms.append(geom)
            self._quads += geom.quad_count
            if self._quads >= WORTH_SKIPPING and self._enabled and not self._is_skipping:
                self._start()
            drawn = geom.draw(geom.front | FULL_SHADER if self._is_skipping else EVERYTHING)
            self._rows[geom.row] = lo, hi, geom.is_foliage, geom.present, drawn, drawn, UNASKED

    def remove(self, geoms: Sequence[SkippableGeom]) -> None:
        for geom in geoms:
            if geom.row >= 0:
                if (last := self._geoms.pop()) is not geom:
                    self._rows[geom.row], self._geoms[geom.row] = self._rows[last.row], last
                    last.row = geom.row
                geom.row = -1
                self._quads -= geom.quad_count

    def clear(self) -> None:
        for geom in self._geoms:
            geom.row = -1
        self._geoms.clear()
        self._quads, self._is_skipping = 0, False
        self._node.clear_cull_callback()

    def disable(self) -> None:
        """Draws every direction from now on."""
        self._enabled = False
        if self._is_skipping:
            self._is_skipping = self._is_behind = False
            self._node.clear_cull_callback()
            for geom in self._geoms:
                geom.draw(EVERYTHING)

    def update(self, deadline: float) -> None:
        """Drops what is no longer wanted: from one pass, and more until a time of `time.perf_counter`."""
        if self._error is not None:
            error, self._error = self._error, None
            raise error
        if not self._enabled:
            self.disable()
        if not self._is_behind:
            return
        rows = self._rows[: len(self._geoms)]
        wanted, drawn = rows["wanted"], rows["drawn"]
        for index in np.flatnonzero(wanted != drawn).tolist():
            drawn[index] = self._geoms[index].draw_only(int(wanted[index]))
            if perf_counter() >= deadline:
                return
        self._is_behind = False

    def _start(self) -> None:
        self._is_skipping, turns = True, self._take_turns()
        next(turns)
        self._node.set_cull_callback(PythonCallbackObject(turns.send))

    def _take_turns(self) -> Generator[None, Any, None]:
        """The cull callback. Panda3D cannot pass an exception on, so `update` raises it.

        A signal that came while Panda3D was drawing raises as soon as any Python runs. A function could not
        catch that, but a generator resumes inside its ``try``.
        """
        while True:
            try:
                while True:
                    call = yield
                    try:
                        self._serve(call.get_trav(), call.get_data())
                    finally:
                        call.upcall()
            except GeneratorExit:
                raise
            except BaseException as error:
                self._error = error

    def _serve(self, traverser: Any, data: Any) -> None:
        """Adds what the camera that is being culled for lacks."""
        if threading.get_ident() != self._thread:
            self._enabled = False  # changes made on Panda3D's cull thread would be lost at the next frame
            return
        if (node := data.node()) != self._node:  # the game has copied the world's nodes
            if not node.has_tag(_DRAWS_ALL):  # clearing the callback could free this call as it runs
                draw_all_under(NodePath.any_path(node))
                node.set_tag(_DRAWS_ALL, "")
            return
        scene = traverser.get_scene()
        lens = scene.get_lens()
        winding = _winding(_state_at(data.node_path, traverser, scene)) * (-1 if scene.get_inverted() else 1)
        width, height = lens.get_fov()
        pixel = math.radians(height) / max(scene.get_viewport_height(), 1)
        distances = self._foliage_distance(pixel, zoom_of(min(width, height))), self.short_shader_distance
        is_stereo = scene.get_display_region().get_stereo_channel() != Lens.SC_mono
        x, y, z = self._frame.origin
        origin, frame = (float(x), float(y), float(z)), ClockObject.get_global_clock().get_frame_count()
        rows, lacking = self._rows[: len(self._geoms)], self._lacking
        placement = data.get_modelview_transform(traverser)
        # The two eyes of a stereo pair share one cull.
        for channel in (Lens.SC_left, Lens.SC_right) if is_stereo else (Lens.SC_mono,):
            self._to_clip[0] = placement.get_mat() * lens.get_projection_mat(channel)
            count, differs = find_needs(
                rows, self._to_clip_values, origin, winding, *distances, frame, self._scratch, lacking
            )
            self._is_behind |= differs
            for index in lacking[:count].tolist():
                rows["drawn"][index] = self._geoms[index].draw(int(rows["wanted"][index]))

    def _foliage_distance(self, pixel: float, zoom: float) -> float:
        """How many voxels away foliage may be drawn from one side, where a pixel spans this angle."""
        return max(self._detail_distance * zoom, 1 / (FOLIAGE_PIXELS * pixel)) if pixel > 0 else math.inf


def _box(bounds: tuple[Point, Point], corner: Voxel, step: int) -> tuple[Point, Point]:
    ((x0, y0, z0), (x1, y1, z1)), (x, y, z) = bounds, corner
    return (
        (x + (x0 - _MARGIN) * step, y + (y0 - _MARGIN) * step, z + (z0 - _MARGIN) * step),
        (x + (x1 + _MARGIN) * step, y + (y1 + _MARGIN) * step, z + (z1 + _MARGIN) * step),
    )


def _state_at(path: NodePath[Any], traverser: Any, scene: Any) -> RenderState:
    """The state that the traverser has composed on its way down a path. Panda3D does not publish it."""
    key = traverser.get_tag_state_key()
    state: RenderState = traverser.get_initial_state()
    for height in range(path.get_num_nodes() - scene.get_scene_root().get_num_nodes(), 0, -1):
        node = path.get_node(height)
        own = node.get_state()
        if key and node.has_tag(key):
            own = own.compose(scene.get_camera_node().get_tag_state(node.get_tag(key)))
        state = state.compose(own)
    return state


def _winding(state: Any) -> float:
    """1 if a state draws counter-clockwise triangles, -1 if clockwise ones, and 0 if it may show any."""
    shader, mode = state.get_attrib(ShaderAttrib), state.get_attrib(RenderModeAttrib)
    # A shader that is forced on the terrain may move its vertices anywhere.
    if shader is not None and (
        shader.get_shader_priority() > 0 or state.get_override(ShaderAttrib) > OVERRIDE
    ):
        return 0.0
    if mode is not None and mode.get_mode() not in _FILLED:
        return 0.0
    culling = state.get_attrib(CullFaceAttrib)
    return 1.0 if culling is None else _WINDINGS.get(culling.get_effective_mode(), 0.0)

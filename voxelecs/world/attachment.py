"""`Attachment`: a world in a running Panda3D game."""

from __future__ import annotations

import math
import time
from typing import TYPE_CHECKING, Any

import numpy as np
from direct.showbase.DirectObject import DirectObject

from voxelecs import ChunkTable, Interest, RebaseEvent, Viewers, VoxelWorld, checks
from voxelecs.checks import VoxelLike
from voxelecs.interrupts import uninterrupted
from voxelecs.meshing import detail
from voxelecs.rendering.cameras import main_camera
from voxelecs.rendering.merging import MergedScene
from voxelecs.rendering.origin import move_origin
from voxelecs.rendering.scene import Scene
from voxelecs.rendering.tasks import end_task
from voxelecs.storage.chunk_map import peek_voxel
from voxelecs.streaming.context import WorldContext
from voxelecs.streaming.detail import Detail
from voxelecs.streaming.scheduler import Scheduler
from voxelecs.voxels.voxel_map import VoxelMap

if TYPE_CHECKING:
    from direct.showbase.ShowBase import ShowBase

TASK_SORT = 49  # after the game's tasks; Panda3D draws at 50
_LEAST_SORTING_SECONDS = 0.0003  # so that what is near stays in order while streaming uses the budget up


class Attachment:
    """Draws the world, makes the camera a viewer, and ticks in each frame in which nothing else has."""

    def __init__(
        self,
        world: VoxelWorld,
        base: ShowBase,
        parent: Any,
        viewer: bool,
        floating_origin: float | None,
        options: dict[str, Any],
    ) -> None:
        viewer = checks.flag(viewer, "viewer")
        self._drift = (
            None if floating_origin is None else checks.number(floating_origin, "floating_origin", 16)
        )
        self._world, self._base = world, base
        context = self._context = world.resource(WorldContext)
        self._table, self._scheduler = world.resource(VoxelMap).resident, world.resource(Scheduler)
        if context.settings.mesher is None:
            detail.warm_up()
        self.scene = Scene(context.frame(), world.blocks, base, parent, world.pool, **options)
        context.scene = MergedScene(self.scene, world.blocks)
        self.camera: Any = main_camera(base) or base.camera
        self.viewer = world.add_viewer(self.camera) if viewer else None
        self._ticks = context.budget.ticks
        self._distance = -1.0
        self._rebuilds = -1  # so that what was shown, or half shown, with no scene gets its nodes
        self._task = base.task_mgr.add(self._frame, "voxelecs", sort=TASK_SORT)
        # At once, and not in the next frame: a tick in between would find the old camera at the origin.
        self._events = DirectObject()
        for event in ("open_window", "close_window"):
            self._events.accept(event, self._follow_main_camera)
        self._update_scene(0.0)
        Detail(world, self.scene.eyes)

    def close(self) -> None:
        self._events.ignore_all()
        end_task(self._task)
        self.scene.close()
        self._context.scene = None

    @uninterrupted
    def _frame(self, task: Any) -> Any:
        context = self._context
        self._follow_main_camera()
        if self._drift is not None:
            here = context.frame().locate(self.camera)
            if self._drift < math.dist(here, context.frame().origin) and max(map(abs, here)) < 2**30:
                rebase(self._world, [round(part) for part in here], self.camera)
        dt = self._base.clock.dt
        if context.budget.ticks == self._ticks:
            self._scheduler.tick(min(dt, 1.0))
        self._ticks = context.budget.ticks
        if context.thread is not None:
            self._update_scene(dt)
        return task.cont

    def _follow_main_camera(self, *event: object) -> None:
        """While there is no window, ``base.camera`` stands in: the next camera will hang from it."""
        camera = main_camera(self._base) or self._base.camera
        if camera != self.camera:
            if self.viewer is not None and self.viewer.node == self.camera:
                self.viewer.node = camera
            self.camera = camera

    def _update_scene(self, dt: float) -> None:
        settings = self._context.settings
        near = settings.view_distance if self.viewer is None else self.viewer.distance
        if (distance := max(near, settings.far_distance)) != self._distance:
            self._distance = distance
            self.scene.set_view(distance)
        self.scene.detail_distance = settings.simplified_beyond
        # Sorting gets what the tick has left of its budget.
        deadline = max(self._context.budget.deadline, time.perf_counter() + _LEAST_SORTING_SECONDS)
        self.scene.update(dt, self._liquid_at(self.camera), self._probe, deadline)
        if self._rebuilds != self.scene.rebuilds:
            self._rebuilds = self.scene.rebuilds
            for table in self._world.resources(ChunkTable):
                table.request_upload(np.flatnonzero(table.meshes))

    def _probe(self, camera: Any) -> tuple[int, float | None]:
        """What another camera is in, and how far the viewers that follow it, or its parent, see."""
        followed, settings = (camera, camera.get_parent()), self._context.settings
        distances = [
            settings.view_distance if region.distance is None else region.distance
            for region in self._world.resource(Viewers).following
            if region.level is Interest.MESHED and region.node in followed
        ]
        return self._liquid_at(camera), max(*distances, settings.far_distance) if distances else None

    def _liquid_at(self, camera: Any) -> int:
        """The liquid that a camera is in, or 0. The gap above its surface is air, as is all above a cut."""
        here, table = self._context.frame().locate(camera), self._table
        cut = self._world.cut_away
        if not all(abs(part) < 2**30 for part in here) or (cut is not None and here[2] >= cut):
            return 0
        x, y, z = map(math.floor, here)
        block, tables = max(peek_voxel(table.slots, table.shift, x, y, z), 0), self._world.blocks.tables
        liquid = int(tables.liquid[block])
        if liquid and 256 * (here[2] - z) > tables.height[block]:
            above = tables.liquid[max(peek_voxel(table.slots, table.shift, x, y, z + 1), 0)]
            return liquid if tables.family[above] == tables.family[liquid] else 0
        return liquid


def rebase(world: VoxelWorld, origin: VoxelLike, camera: Any) -> None:
    """Move the floating origin, take the camera along, and tell the game."""
    context, target = world.resource(WorldContext), checks.voxel(origin, "origin")
    shift = move_origin(context.frame(), target, camera)
    with context.entered():
        world.on_rebase.emit(RebaseEvent(target, shift))
        context.frame().rebased.emit(shift)

"""`Attachment`: a world in a running Panda3D game."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from voxelecs import ChunkTable, RebaseEvent, VoxelWorld, checks
from voxelecs.checks import VoxelLike
from voxelecs.rendering.merging import MergedScene
from voxelecs.rendering.origin import move_origin
from voxelecs.rendering.scene import Scene
from voxelecs.storage.chunk_map import peek_voxel
from voxelecs.streaming.context import WorldContext
from voxelecs.streaming.scheduler import Scheduler
from voxelecs.voxels.voxel_map import VoxelMap

if TYPE_CHECKING:
    from direct.showbase.ShowBase import ShowBase

TASK_SORT = 49  # after the game's tasks; Panda3D draws at 50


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
        self._world, self.base = world, base
        context = self._context = world.resource(WorldContext)
        self._table, self._scheduler = world.resource(VoxelMap).resident, world.resource(Scheduler)
        self.scene = Scene(context.frame(), world.blocks, base, parent, world.pool, **options)
        context.scene = MergedScene(self.scene, world.blocks)
        self.viewer = world.add_viewer(base.cam) if viewer else None
        self._ticks = context.budget.ticks
        self._distance = -1.0
        self._task = base.task_mgr.add(self._frame, "voxelecs", sort=TASK_SORT)
        self._update_scene(0.0)
        for table in world.resources(ChunkTable):  # what was shown, or half shown, with no scene has no nodes
            table.request_upload(np.flatnonzero(table.meshes))

    def close(self) -> None:
        self.base.task_mgr.remove(self._task)
        self.scene.close()
        self._context.scene = None

    def _frame(self, task: Any) -> Any:
        context, base = self._context, self.base
        if base.cam is None or base.win is None:  # the window has been closed
            return task.cont
        if self._drift is not None:
            here = context.frame().locate(base.cam)
            if self._drift < math.dist(here, context.frame().origin) and max(map(abs, here)) < 2**30:
                rebase(self._world, [round(part) for part in here], base.camera)
        dt = base.clock.dt
        if context.budget.ticks == self._ticks:
            self._scheduler.tick(min(dt, 1.0))
        self._ticks = context.budget.ticks
        if context.thread is not None:
            self._update_scene(dt)
        return task.cont

    def _update_scene(self, dt: float) -> None:
        settings = self._context.settings
        near = settings.view_distance if self.viewer is None else self.viewer.distance
        if (distance := max(near, settings.far_distance)) != self._distance:
            self._distance = distance
            self.scene.set_view(distance)
        self.scene.update(dt, self._camera_block())

    def _camera_block(self) -> int:
        """What the camera is in. The gap above a liquid's lowered surface is air."""
        here, table = self._context.frame().locate(self.base.cam), self._table
        if not all(abs(part) < 2**30 for part in here):
            return 0
        x, y, z = map(math.floor, here)
        block = max(peek_voxel(table.slots, table.shift, x, y, z), 0)
        if block:
            tables = self._world.blocks.tables
            above = max(peek_voxel(table.slots, table.shift, x, y, z + 1), 0)
            if tables.family[above] != tables.family[block] and 256 * (here[2] - z) > tables.height[block]:
                return 0
        return block


def rebase(world: VoxelWorld, origin: VoxelLike, camera: Any) -> None:
    """Move the floating origin, take the camera along, and tell the game."""
    context, target = world.resource(WorldContext), checks.voxel(origin, "origin")
    shift = move_origin(context.frame(), target, camera)
    with context.entered():
        world.on_rebase.emit(RebaseEvent(target, shift))

"""`Attachment`: a world in a running Panda3D game."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from voxelecs import checks
from voxelecs.checks import VoxelLike
from voxelecs.rendering.merging import MergedScene
from voxelecs.rendering.origin import move_origin
from voxelecs.rendering.scene import Scene
from voxelecs.storage.chunk_map import peek_voxel
from voxelecs.streaming.pipeline import Pipeline
from voxelecs.streaming.signals import RebaseEvent
from voxelecs.systems.runner import Runner
from voxelecs.world.lifetime import entered

if TYPE_CHECKING:
    from direct.showbase.ShowBase import ShowBase

TASK_SORT = 49  # after the game's tasks; Panda3D draws at 50


class Attachment:
    """Draws the world, makes the camera a viewer, and ticks in each frame in which nothing else has.

    Attributes:
        viewer: The camera's viewer, if it has one.
    """

    def __init__(
        self,
        world: Pipeline,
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
        self.scene = Scene(world.frame(), world.voxels.blocks, base, parent, **options)
        world.stagehand.scene = MergedScene(self.scene, world.voxels.blocks)
        self.viewer = world.viewers.add(base.cam, None, None, True) if viewer else None
        self._runner = Runner.of(world.context)
        self._ticks = self._runner.ticks
        self._distance = -1.0
        self._task = base.task_mgr.add(self._frame, "voxelecs", sort=TASK_SORT)
        self._update_scene(0.0)
        world.meshes.upload_again()

    def close(self) -> None:
        self._base.task_mgr.remove(self._task)
        self.scene.close()
        self._world.stagehand.scene = None

    def _frame(self, task: Any) -> Any:
        world, base = self._world, self._base
        if base.cam is None or base.win is None:  # the window has been closed
            return task.cont
        if self._drift is not None:
            here = world.frame().locate(base.cam)
            if self._drift < math.dist(here, world.frame().origin) and max(map(abs, here)) < 2**30:
                rebase(world, [round(part) for part in here], base.camera)
        dt = base.clock.dt
        if self._runner.ticks == self._ticks:
            self._runner.tick(min(dt, 1.0))
        self._ticks = self._runner.ticks
        if world.thread is not None:
            self._update_scene(dt)
        return task.cont

    def _update_scene(self, dt: float) -> None:
        world = self._world
        near = world.settings.view_distance if self.viewer is None else self.viewer.distance
        if (distance := max(near, world.settings.far_distance)) != self._distance:
            self._distance = distance
            self.scene.set_view(distance)
        self.scene.update(dt, self._camera_block())

    def _camera_block(self) -> int:
        """What the camera is in. The gap above a liquid's lowered surface is air."""
        here, table = self._world.frame().locate(self._base.cam), self._world.voxels.table
        if not all(abs(part) < 2**30 for part in here):
            return 0
        x, y, z = map(math.floor, here)
        block = max(peek_voxel(table.slots, table.shift, x, y, z), 0)
        if block:
            tables = self._world.voxels.blocks.tables
            above = max(peek_voxel(table.slots, table.shift, x, y, z + 1), 0)
            if tables.family[above] != tables.family[block] and 256 * (here[2] - z) > tables.height[block]:
                return 0
        return block

    @property
    def camera(self) -> Any:
        return self._base.camera


def rebase(world: Pipeline, origin: VoxelLike, camera: Any) -> None:
    """Move the floating origin, take the camera along, and tell the game."""
    target = checks.voxel(origin, "origin")
    shift = move_origin(world.frame(), target, camera)
    with entered(world):
        world.signals.rebase._emit(RebaseEvent(target, shift))

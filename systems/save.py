"""The last step: writes edits to disk."""

from __future__ import annotations

from typing import TYPE_CHECKING

from voxelecs.streaming.budget import Budget
from voxelecs.streaming.context import WorldContext
from voxelecs.streaming.events import ErrorEvent
from voxelecs.streaming.scheduler import VoxelSystem
from voxelecs.systems.order import Stage
from voxelecs.voxels.editor import Editor

if TYPE_CHECKING:
    from voxelecs.world import VoxelWorld


class SaveSystem(VoxelSystem):
    """Starts autosaves, frees what finished ones have made spare, and reports those that failed."""

    stage, skips_worlds = Stage.SAVE, True

    def has_work(self, world: VoxelWorld) -> bool:
        return not (world.resource(Editor).saver.is_idle and world.pool.threads)

    def run(self, world: VoxelWorld, budget: Budget) -> None:
        editor = world.resource(Editor)
        edits = editor.voxels.edit_cache
        editor.saver.autosave()
        while edits.can_forget:
            edits.forget_some()
            if budget.spent:
                break
        while edits.writer.failures:
            error = edits.writer.failures.popleft()
            message = f"{error}; the edits stay in memory, to be saved later"
            world.resource(WorldContext).report(ErrorEvent(error), message)
        if not world.pool.threads:  # saves, and the game's own jobs, have no one else to run them
            world.pool.run_pending(0.0 if budget.blocking else budget.deadline)

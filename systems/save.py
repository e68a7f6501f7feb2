"""The last step: writes edits to disk."""

from __future__ import annotations

import voxelecs
from voxelecs.streaming.budget import Budget
from voxelecs.streaming.context import WorldContext
from voxelecs.streaming.events import ErrorEvent
from voxelecs.streaming.scheduler import VoxelSystem
from voxelecs.systems.order import Stage
from voxelecs.voxels.editor import Editor


class SaveSystem(VoxelSystem):
    """Starts autosaves, frees what finished ones have made spare, and reports those that failed."""

    stage, defers_worlds = Stage.SAVE, True

    def has_work(self, world: voxelecs.VoxelWorld) -> bool:
        editor = world.chunks.context.editor
        edits = editor.voxels.edit_cache
        return bool(
            editor.saver.is_due or edits.can_forget or edits.writer.failures or not world.pool.threads
        )

    def run(self, world: voxelecs.VoxelWorld, budget: Budget) -> None:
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

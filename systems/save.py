"""The last step: writes edits to disk."""

from __future__ import annotations

import voxelecs
from voxelecs import Budget, ErrorEvent, Stage, VoxelSystem


class SaveSystem(VoxelSystem):
    """Starts autosaves, frees what finished ones have made spare, and reports those that failed."""

    stage, defers_worlds = Stage.SAVE, True

    def has_work(self, world: voxelecs.VoxelWorld) -> bool:
        editor = world.chunks.context.editor
        saver, edits = editor.saver, editor.voxels.edit_cache
        return bool(saver.is_due or edits.can_forget or edits.writer.failures or not world.pool.threads)

    def run(self, world: voxelecs.VoxelWorld, budget: Budget) -> None:
        context = world.chunks.context
        edits = context.editor.voxels.edit_cache
        context.editor.saver.autosave()
        while edits.can_forget:
            edits.forget_some()
            if budget.spent:
                break
        while edits.writer.failures:
            error = edits.writer.failures.popleft()
            context.report(ErrorEvent(error), f"{error}; the edits stay in memory, to be saved later")
        if not world.pool.threads:  # saves, and the game's own jobs, have no one else to run them
            world.pool.run_pending(0.0 if budget.blocking else budget.deadline)

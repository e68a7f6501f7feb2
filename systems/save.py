"""The last step: writes edits to disk."""

from __future__ import annotations

import voxelecs
from voxelecs import Budget, ErrorEvent, Stage, VoxelSystem


class SaveSystem(VoxelSystem):
    """Starts autosaves, frees what they have made spare, reports those that fail, and retries reads."""

    stage, defers_worlds = Stage.SAVE, True

    def has_work(self, world: voxelecs.VoxelWorld) -> bool:
        editor = world.chunks.context.editor
        saver, edits = editor.saver, editor.voxels.edit_cache
        is_due = saver.is_due or editor.read_retries.is_due
        return bool(is_due or edits.can_forget or edits.writer.failures or not world.pool.threads)

    def run(self, world: voxelecs.VoxelWorld, budget: Budget) -> None:
        context = world.chunks.context
        edits = context.editor.voxels.edit_cache
        saver, retries = context.editor.saver, context.editor.read_retries
        if saver.is_due:
            saver.save()
        while retries.is_due:
            world.retry(retries.take())
            if budget.spent:
                break
        while edits.can_forget:
            edits.forget_some()
            if budget.spent:
                break
        while edits.writer.failures:
            error = edits.writer.failures.popleft()
            advice = "; the edits stay in memory, to be saved later" if edits.writer.behind else ""
            context.report(ErrorEvent(error), f"{error}{advice}")
        if not world.pool.threads:  # saves, and the game's own jobs, have no one else to run them
            world.pool.run_pending(0.0 if budget.blocking else budget.deadline)

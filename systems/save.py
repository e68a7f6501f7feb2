"""The last step: writes edits to disk."""

from __future__ import annotations

from voxelecs.streaming.budget import Budget
from voxelecs.streaming.pipeline import Pipeline
from voxelecs.streaming.signals import ErrorEvent
from voxelecs.systems.base import WorldSystem


class SaveSystem(WorldSystem):
    """Starts autosaves, frees what finished ones have made spare, and reports those that failed."""

    def run(self, world: Pipeline, budget: Budget) -> None:
        edit_cache = world.voxels.edit_cache
        world.editor.saver.autosave()
        while edit_cache.can_forget:
            edit_cache.forget_some()
            if budget.spent:
                break
        while edit_cache.writer.failures:
            error = edit_cache.writer.failures.popleft()
            world.signals.report(ErrorEvent(error), f"{error}; the edits stay in memory, to be saved later")
        if not world.pool.threads:  # saves, and the game's own jobs, have no one else to run them
            world.pool.run_pending(0.0 if budget.blocking else budget.deadline)

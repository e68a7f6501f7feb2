"""What the six systems of the pipeline have in common."""

from __future__ import annotations

import voxelecs
from voxelecs.streaming.scheduler import VoxelSystem


class PipelineSystem(VoxelSystem):
    """It runs for a world that has an edit, a moved viewer or an unfinished chunk, and skips idle ones."""

    defers_worlds = True

    def has_work(self, world: voxelecs.VoxelWorld) -> bool:
        context = world.chunks.context  # quicker than `world.resource`, for hundreds of idle worlds
        return bool(
            context.has_work or context.calls or context.editor.records or context.editor.voxels.dirty.boxes
        )

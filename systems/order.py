"""The order of the tick, and what its six systems have in common. Each system names its `stage`.

A new chunk goes this way: `ScheduleSystem` adds a `WAITING` row, `GenerateSystem` loads its voxels (`DIRTY`),
`MeshSystem` builds a pending mesh (`READY_TO_SWAP`), `SwapSystem` makes it current (`CLEAN`, `TO_UPLOAD`),
and `UploadSystem` puts it in the scene (`SHOWN`).

An edit goes this way: `world[...] = block` changes the voxels at once and notes a dirty box. `DirtySystem`
raises the versions of the chunks that read those voxels, `MeshSystem` builds their meshes, `SwapSystem` makes
those current together, and `UploadSystem` puts their nodes in the scene.
"""

from __future__ import annotations

import enum

import voxelecs
from voxelecs import VoxelSystem


class Stage(enum.IntEnum):
    """The esper priorities of the voxel systems. Higher runs first, so `Stage.MESH + 1` is just before
    meshing, and a game's processors of the default priority 0 come after them all."""

    DIRTY = 6000
    CLIENT = 5500
    SCHEDULE = 5000
    GENERATE = 4000
    MESH = 3000
    SWAP = 2000
    UPLOAD = 1000
    DETAIL = 950
    FAR = 900
    """Kept for games' own systems. Far tiles are a `Layer`, and go through the six above."""
    CUT_AWAY = 875
    CULLING = 850
    CHUNK_JOBS = 800
    ENTITIES = 750
    RULES = 700
    BODIES = 600
    NAVIGATION = 575
    DEBRIS = 550
    COLLIDERS = 500
    SERVER = 300
    SAVE = 100


class PipelineSystem(VoxelSystem):
    """It runs for a world that has an edit, a moved viewer or an unfinished chunk, and skips idle ones."""

    defers_worlds = True

    def has_work(self, world: voxelecs.VoxelWorld) -> bool:
        context = world.chunks.context  # quicker than `world.resource`, for hundreds of idle worlds
        return bool(context.has_work or context.calls or context.editor.records or context.dirty.boxes)

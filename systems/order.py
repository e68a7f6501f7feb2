"""The order of the tick.

An edit goes this way: `world[...] = block` changes the voxels at once and tells the `DirtyTracker`.
`DirtySystem` raises the versions of the chunks that read them, `MeshSystem` builds their meshes,
`SwapSystem` makes those current together, and `UploadSystem` puts their nodes in the scene.
"""

from __future__ import annotations

import enum

from voxelecs.systems.base import WorldSystem
from voxelecs.systems.bodies import BodySystem
from voxelecs.systems.chunk_jobs import ChunkJobSystem
from voxelecs.systems.colliders import ColliderSystem
from voxelecs.systems.culling import CullingSystem
from voxelecs.systems.dirty import DirtySystem
from voxelecs.systems.far import FarSystem
from voxelecs.systems.generate import GenerateSystem
from voxelecs.systems.mesh import MeshSystem
from voxelecs.systems.rules import RuleSystem
from voxelecs.systems.save import SaveSystem
from voxelecs.systems.schedule import ScheduleSystem
from voxelecs.systems.swap import SwapSystem
from voxelecs.systems.upload import UploadSystem


class Stage(enum.IntEnum):
    """The esper priorities of the voxel systems. Higher runs first, so `Stage.MESH + 1` is just before
    meshing, and a game's processors of the default priority 0 come after them all."""

    DIRTY = 6000
    SCHEDULE = 5000
    GENERATE = 4000
    MESH = 3000
    SWAP = 2000
    UPLOAD = 1000
    FAR = 900
    CULLING = 850
    CHUNK_JOBS = 800
    RULES = 700
    BODIES = 600
    COLLIDERS = 500
    SAVE = 100


# The last column is the share of the budget that earlier systems must leave to one that has work.
SYSTEMS: tuple[tuple[type[WorldSystem], Stage, float], ...] = (
    (DirtySystem, Stage.DIRTY, 0.0),
    (ScheduleSystem, Stage.SCHEDULE, 0.12),
    (GenerateSystem, Stage.GENERATE, 0.2),
    (MeshSystem, Stage.MESH, 0.3),
    (SwapSystem, Stage.SWAP, 0.05),
    (UploadSystem, Stage.UPLOAD, 0.2),
    (FarSystem, Stage.FAR, 0.2),
    (CullingSystem, Stage.CULLING, 0.05),
    (ChunkJobSystem, Stage.CHUNK_JOBS, 0.05),
    (RuleSystem, Stage.RULES, 0.25),
    (BodySystem, Stage.BODIES, 0.0),
    (ColliderSystem, Stage.COLLIDERS, 0.05),
    (SaveSystem, Stage.SAVE, 0.02),
)

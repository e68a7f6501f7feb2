"""The events that a world's signals carry."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from voxelecs.checks import Voxel
from voxelecs.components import ChunkCoord
from voxelecs.meshing.mesh import Mesh


@dataclass(frozen=True, slots=True)
class ChunkEvent:
    """Something happened to a chunk.

    Attributes:
        coord: The chunk.
        entity: Its entity, which exists while handlers run.
        edited: Whether the chunk holds edits, from this run or from the save.
        mesh: Its current mesh, if it has faces.
    """

    coord: ChunkCoord
    entity: int
    edited: bool
    mesh: Mesh | None


@dataclass(frozen=True, slots=True)
class ErrorEvent:
    """A job, a save or one of the game's own handlers failed.

    Attributes:
        error: The exception.
        coord: The chunk, if the error is about one.
        entity: The chunk's entity, if it has one.
    """

    error: Exception
    coord: ChunkCoord | None = None
    entity: int | None = None


@dataclass(frozen=True, slots=True)
class RebaseEvent:
    """The floating origin has moved.

    Attributes:
        origin: The voxel that now lies at the origin of `world.root`.
        shift: What to add to a position under `render` to keep it at the same voxel.
    """

    origin: Voxel
    shift: Any

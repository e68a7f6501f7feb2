"""What a world tells the game: the events of its signals, and the figures of a tick."""

from dataclasses import dataclass, field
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


@dataclass(slots=True)
class FrameStats:
    """What one tick did for one world.

    Attributes:
        jobs_completed: Batches of chunks whose results were collected.
        jobs_in_flight: Batches that were queued, running or not yet collected when the tick ended.
        chunks_generated: Chunks whose voxels arrived, from the generator or the save.
        chunks_rebuilt: Chunks that a mesh job finished.
        generation_ms_per_chunk: A worker's time for one chunk, as a running mean.
        triangles: Triangles in the meshes that were built.
        version_conflicts: Meshes that an edit had overtaken by the time that they were swapped.
        meshes_swapped: Pending meshes that became current.
        meshes_uploaded: Meshes with faces that were shown.
        meshes_disposed: Meshes that were replaced or unloaded.
        queue_remaining: Chunks that had yet to be created, or to end clean or failed.
        budget_exceeded: Whether the voxel systems, for all the worlds of the context, ran over the budget.
        system_ms: The main thread's time in each system, by class name.
    """

    jobs_completed: int = 0
    jobs_in_flight: int = 0
    chunks_generated: int = 0
    chunks_rebuilt: int = 0
    generation_ms_per_chunk: float = 0.0
    triangles: int = 0
    version_conflicts: int = 0
    meshes_swapped: int = 0
    meshes_uploaded: int = 0
    meshes_disposed: int = 0
    queue_remaining: int = 0
    budget_exceeded: bool = False
    system_ms: dict[str, float] = field(default_factory=dict)

    @property
    def elapsed_ms(self) -> float:
        """The sum of `system_ms`."""
        return sum(self.system_ms.values())

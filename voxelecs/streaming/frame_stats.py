"""What a world reports about itself."""

from __future__ import annotations

from dataclasses import dataclass, field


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

"""`PendingSwap`: the chunks whose meshes in the scene are older than an edit."""

from __future__ import annotations

from collections.abc import Iterable

from voxelecs import ChunkFlag, Interest, Phase, VoxelWorld
from voxelecs.checks import Voxel

_MESHED, _FAILED = int(Interest.MESHED), int(Phase.FAILED)


class PendingSwap:
    """Make it straight after the edit, before a tick has raised the versions of its chunks.

    Attributes:
        waiting: For each chunk that still shows the old voxels, or may yet, its entity and its version then.
    """

    def __init__(self, world: VoxelWorld, coords: Iterable[Voxel]) -> None:
        chunks = self._chunks = world.chunks
        self.waiting: dict[Voxel, tuple[int, int]] = {}
        for coord in coords:
            row = chunks.row_of(coord)
            if row is not None and chunks.levels[row] == _MESHED and chunks.flags[row] & ChunkFlag.LOADED:
                self.waiting[coord] = chunks.entities.item(row), chunks.data_versions.item(row)

    def update(self) -> bool:
        """Returns whether any chunk has ceased to wait. One that has failed or lost its mesh does so too."""
        done = [coord for coord, then in self.waiting.items() if self._is_done(coord, *then)]
        for coord in done:
            del self.waiting[coord]
        return bool(done)

    def _is_done(self, coord: Voxel, entity: int, version: int) -> bool:
        chunks, row = self._chunks, self._chunks.row_of(coord)
        if row is None or chunks.entities[row] != entity:
            return True
        if chunks.levels[row] != _MESHED or chunks.phases[row] == _FAILED:
            return True
        return bool(chunks.mesh_versions[row] > version and not chunks.flags[row] & ChunkFlag.TO_UPLOAD)

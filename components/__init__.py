"""The components of voxelecs: data only. All of them also import from `voxelecs`."""

if __name__ != "voxelecs.components":
    # Imported under two names, components stop matching in esper and numba's cache is poisoned.
    raise ImportError("import this package as voxelecs.components")

from voxelecs.components.chunk import ChunkMesh, ChunkOwner, ChunkState, ChunkVersion, ChunkVoxels
from voxelecs.components.coord import ChunkCoord
from voxelecs.components.phase import Phase

__all__ = ["ChunkCoord", "ChunkMesh", "ChunkOwner", "ChunkState", "ChunkVersion", "ChunkVoxels", "Phase"]

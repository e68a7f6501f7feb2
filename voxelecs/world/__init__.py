"""`VoxelWorld`, and opening, attaching and closing one."""

from voxelecs.world.voxel_world import VoxelWorld

__all__ = ["VoxelWorld"]

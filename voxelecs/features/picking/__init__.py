"""Finds the voxel under the mouse."""

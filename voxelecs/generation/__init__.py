"""Generators: pure functions from a seed and a position to voxels."""

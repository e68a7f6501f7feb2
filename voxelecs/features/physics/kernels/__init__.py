"""Kernels that query loaded voxels: rays, searches, swept boxes, bodies and paths."""

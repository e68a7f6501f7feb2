"""Kernels that ask questions of loaded voxels: rays, searches, swept boxes, bodies and paths."""

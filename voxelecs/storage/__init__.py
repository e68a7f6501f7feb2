"""Voxel storage: palette-packed chunks, and the table through which kernels find them."""

"""Kinds of block: the registry, shapes, textures, and the flat tables that kernels read."""

"""Levels of detail (LOD): rings of coarser *far tiles* around the chunks, in an octree."""

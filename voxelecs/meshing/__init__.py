"""Turns voxels into quads: arrays in, arrays out, with no world and no window."""

"""An outline, a tint, a texture or cracks on one voxel."""

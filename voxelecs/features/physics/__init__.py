"""Voxel physics: queries, bodies, the first-person controller and Bullet colliders."""

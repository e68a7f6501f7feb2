"""Debris: islands that break loose as Bullet rigid bodies, and become voxels again."""

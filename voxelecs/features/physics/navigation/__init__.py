"""Navigators: bodies that find their own way to a voxel."""

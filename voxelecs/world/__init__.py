"""The wiring behind `VoxelWorld`: opening and closing it, waiting on it, and attaching it to a game."""

"""The data that configures `Terrain`, `Planet` and `Heightmap`, and its translation into a plan."""

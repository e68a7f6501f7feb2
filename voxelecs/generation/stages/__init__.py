"""The compiled stages that `Terrain`, `Planet` and `Heightmap` share. Their output is frozen: version 1."""

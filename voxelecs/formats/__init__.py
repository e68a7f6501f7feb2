"""Models and the files that hold them: MagicaVoxel in and out, and glTF out."""

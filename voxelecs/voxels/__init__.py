"""The truth about a world's voxels, wherever they are: in memory, in the save, or not yet generated."""

"""The most that a `.vox` file may hold. Each is checked before the work or the memory is spent."""

MAX_FILE_BYTES = 512 << 20
MAX_UNPACKED_BYTES = 1 << 30
"""Of compressed models, in all. They take a byte for each position, filled or not."""
MAX_CHUNKS = 1 << 19
MAX_FIELDS = 1 << 20
"""Attributes, keyframes and children of groups, over the whole file."""
MAX_MODEL_SIDE = 2048
"""MagicaVoxel stops at 256, as far as a voxel's one-byte coordinates reach; other writers declare more."""
MAX_CELLS = 1 << 26
"""Voxels in the visible scene, counting every instance: four solid models of 256 a side. It also
bounds the voxels of compressed models, visible or not."""
MAX_INSTANCES = 1 << 17
MAX_NODE_VISITS = 1 << 20
"""Nodes met on all paths through the scene graph."""
MAX_DEPTH = 256

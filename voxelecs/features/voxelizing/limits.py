"""How much `voxelize` takes on. Each limit is checked before the memory or the time is spent."""

from __future__ import annotations

MAX_SIZE = 2048  # with 1,024 steps a voxel, coordinates are still exact in a float32
MAX_BOX = 2**30  # voxels; a solid needs up to ten bits for each
MAX_SMOOTH_BOX = 2**28  # as much as `paste` takes
MAX_CELLS = 2**28  # 14 bytes each
MAX_COLORED_SHELL = 2**26  # 28 bytes each, while colours are summed
MAX_WORK = 2**31  # about how many times a triangle meets a voxel
MAX_SAMPLES = 2**27  # of textures, besides one each time that a triangle meets a voxel
MAX_COLORS = 4096

MAX_FILE_BYTES = 2**30
MAX_TRIANGLES = 2**24  # over all instances
MAX_VERTICES = 3 * MAX_TRIANGLES
MAX_NODES = 2**17  # on all paths through a scene graph
MAX_PARTS = 2**17  # pieces of one material, over all instances
MAX_TEXELS = 2**28  # over all textures
MAX_COORDINATE = 1e30


def check_limit(count: float, limit: int, what: str) -> None:
    """Raise ValueError if `count` is past the limit. `what` is a clause with `{}` for the count."""
    if count > limit:
        raise ValueError(f"{what.format(f'{count:,.0f}')}; the limit is {limit:,}")

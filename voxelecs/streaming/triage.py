"""Finds, before any job is made, the chunks that can show no face."""

from __future__ import annotations

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import IS_OPAQUE, IS_VISIBLE, LIQUID, TRANSPARENT
from voxelecs.jit.decorators import entry, inline
from voxelecs.storage.chunk_map import COORDS_TYPE, SLOTS_TYPE, Coords, Slots, find_chunk
from voxelecs.storage.planes import MISSING, any_flag, is_packed, palette_of, voxel_at

EMPTY = 0  # whatever its neighbours are
BURIED, EXPOSED = 1, 2  # with missing neighbours as air
LACKS_NEIGHBOURS = 4
UNIFORM = 8

Bytes = NDArray[np.uint8]
_CENTRE = 13


@inline
def _all_opaque(handle: int, flags: Bytes) -> bool:
    if not is_packed(handle):
        return bool(flags[max(handle, 0)] & IS_OPAQUE)
    palette, count = palette_of(handle)
    every = IS_OPAQUE
    for position in range(count):
        every &= flags[palette[position]]
    return every != 0


@inline
def _wall_is_opaque(handle: int, n: int, face: int, flags: Bytes) -> bool:
    """Whether the layer of a neighbour that touches this face of the chunk is all opaque."""
    if _all_opaque(handle, flags):
        return True
    axis = face >> 1
    first, second = (n if axis == 0 else n * n), (n if axis == 2 else 1)
    start = (n - 1) * (face & 1) * (n * n if axis == 0 else n if axis == 1 else 1)
    for u in range(n):
        for v in range(n):
            if not flags[voxel_at(handle, start + u * first + v * second)] & IS_OPAQUE:
                return False
    return True


@entry(
    SLOTS_TYPE,
    COORDS_TYPE,
    types.int64,
    types.uint8[::1],
    types.uint8[::1],
    types.int64[::1],
    types.uint8[::1],
    nogil=False,
)
def triage(
    slots: Slots, coords: Coords, n: int, flags: Bytes, kinds: Bytes, around: NDArray[np.int64], out: Bytes
) -> None:
    """For each chunk: `EMPTY`, or else `BURIED` or `EXPOSED`, with `LACKS_NEIGHBOURS` and `UNIFORM` if so.

    `around` is scratch for 27 handles.
    """
    for i in range(len(coords)):
        x, y, z = coords[i, 0], coords[i, 1], coords[i, 2]
        centre = find_chunk(slots, x, y, z)
        out[i] = EMPTY
        if not any_flag(centre, flags, IS_VISIBLE):
            continue
        lacking = 0
        for k in range(27):
            around[k] = find_chunk(slots, x + k // 9 - 1, y + k // 3 % 3 - 1, z + k % 3 - 1)
            lacking |= LACKS_NEIGHBOURS * (around[k] == MISSING)
        solid = _all_opaque(centre, flags)
        buried = solid or (
            not is_packed(centre) and (kinds[centre] == LIQUID or kinds[centre] == TRANSPARENT)
        )
        for face in range(6):
            neighbour = around[_CENTRE + (1 - 2 * (face & 1)) * (9 if face < 2 else 3 if face < 4 else 1)]
            buried = buried and (_wall_is_opaque(neighbour, n, face, flags) if solid else neighbour == centre)
        if buried and not solid:  # liquid beside it may stand lower, unless there is more of it above
            for k in range(2, 27, 3):
                buried = buried and around[k] == centre
        out[i] = lacking | (BURIED if buried else EXPOSED) | UNIFORM * (not is_packed(centre))

"""Finds, before any job is made, the chunks that can show no face."""

from __future__ import annotations

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import IS_OPAQUE, IS_VISIBLE, LIQUID, TRANSPARENT
from voxelecs.jit.bits import ALL, NONE, ONE
from voxelecs.jit.decorators import entry, inline
from voxelecs.storage.chunk_map import COORDS_TYPE, Coords, find_chunk
from voxelecs.storage.neighbours import AVAILABILITY_TYPE, Availability, is_absent
from voxelecs.storage.planes import BITS, MISSING, any_flag, header, holding, is_packed, palette_of, planes_of

EMPTY = 0  # it has no face, whatever its neighbours are or because they bury it
EXPOSED = 1  # it may have one
INCOMPLETE = 2  # that depends on an absent neighbour
UNIFORM = 4  # with `INCOMPLETE`: it holds one id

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
    if not is_packed(handle):
        return False
    # The layer's voxels lie in every `stride`-th run of `length` indices, from `start`.
    axis = face >> 1
    length = n * n if axis == 0 else n if axis == 1 else 1
    start, stride = (n - 1) * (face & 1) * length, n * length
    if axis == 2:
        bits = NONE
        for bit in range(start, 64, n):
            bits |= ONE << np.uint64(bit)
        start, length, stride = 0, 64, 64
    else:
        bits = ALL if length >= 64 else (ONE << np.uint64(length)) - ONE << np.uint64(start & 63)
    palette, count = palette_of(handle)
    for position in range(count):
        for run in range(start, 0 if flags[palette[position]] & IS_OPAQUE else n * n * n, stride):
            for row in range(run >> 6, (run + length + 63) >> 6):
                if holding(planes_of(handle, row), header(handle, BITS), position) & bits:
                    return False
    return True


@inline
def _is_featureless(around: NDArray[np.int64], flags: Bytes) -> bool:
    """Whether all 27 chunks are air, or all are opaque."""
    is_air = is_opaque = True
    for handle in around:
        is_air &= not any_flag(handle, flags, IS_VISIBLE)
        is_opaque &= _all_opaque(handle, flags)
    return is_air or is_opaque


@entry(
    AVAILABILITY_TYPE,
    COORDS_TYPE,
    types.int64,
    types.uint8[::1],
    types.uint8[::1],
    types.boolean,
    types.int64[::1],
    types.uint8[::1],
    nogil=False,
)
def triage(
    known: Availability,
    coords: Coords,
    n: int,
    flags: Bytes,
    kinds: Bytes,
    any_surface: bool,
    around: NDArray[np.int64],
    out: Bytes,
) -> None:
    """Give each chunk one of the verdicts above. `around` is scratch for 27 handles.

    `any_surface` is for a game's mesher that takes the density. It may draw the surface between two chunks in
    either of them, so even a chunk of air can have a mesh.
    """
    slots = known[0]
    for i in range(len(coords)):
        x, y, z = coords[i, 0], coords[i, 1], coords[i, 2]
        centre = find_chunk(slots, x, y, z)
        out[i] = EMPTY
        if not any_surface and not any_flag(centre, flags, IS_VISIBLE):
            continue
        for k in range(27):
            a, b, c = x + k // 9 - 1, y + k // 3 % 3 - 1, z + k % 3 - 1
            around[k] = find_chunk(slots, a, b, c)
            if around[k] == MISSING and is_absent(known, a, b, c):
                out[i] = INCOMPLETE | UNIFORM * (not is_packed(centre))
                break
        if out[i]:
            continue
        if any_surface:
            out[i] = EMPTY if _is_featureless(around, flags) else EXPOSED
            continue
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
        out[i] = EMPTY if buried else EXPOSED

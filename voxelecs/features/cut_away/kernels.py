"""Kernels that feed the layers at a cut to the mesher, and take the caps from its result.

Many layers share one cube, so that a batch needs few calls of the mesher. Each has a slot of `SLOT` cells::

    z in the slot   0            1     2                     3
                  | its blocks | air | its cut-off liquids | air |
"""

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.jit.decorators import entry, inline
from voxelecs.meshing.vertex import FACE_MASK, NORMAL_SHIFT, PASS_COUNT, POSITION_UNIT, RenderPass
from voxelecs.storage.planes import voxel_at

Ids = NDArray[np.uint16]
Integers = NDArray[np.int64]

SLOT = 4
PLANE_UNITS = 2  # how far the clip plane lies below the cut-away height, in 1/256 voxel

_LOWEST_CUT = POSITION_UNIT - PLANE_UNITS  # a face from this z up, within its voxel, is clipped
_LIQUID_CELL, _LIQUID_PASS = 2, int(RenderPass.LIQUID)
_TOP_FACE, _UP = 4, 2  # the number of the face +z, and the field of a normal whose z is 1
_Z, _FLAGS_AND_SHADE, _UV, VERTEX_WORDS = 2, 6, 7, 8  # a vertex as uint16
_NORMAL_Z_SHIFT = 8 + NORMAL_SHIFT + 4
_CELLS, _QUADS, _TABLE = types.uint16[:, :, :, ::1], types.uint16[:, :, ::1], types.int64[:, ::1]


@entry(_TABLE, types.int64, _CELLS)
def read_layers(handles: Integers, z: int, cells: Ids) -> None:
    """Fill `cells[i, :, :, 0]` with layer `z` of chunk `handles[i, 0]`, and `cells[i, :, :, 1]` with the next
    layer, which is in `handles[i, 1]`. A missing chunk is air."""
    n = cells.shape[1]
    for i in range(len(handles)):
        for layer in range(2):
            handle, k = handles[i, layer], (z + layer) % n
            for x in range(n):
                for y in range(n):
                    cells[i, x, y, layer] = voxel_at(handle, (x * n + y) * n + k)


@entry(_CELLS, types.uint16[::1], types.uint16[::1], types.uint8[::1], _CELLS)
def fill_slots(cells: Ids, liquid: Ids, family: Ids, height: NDArray[np.uint8], cubes: Ids) -> None:
    """Write each layer to its slot in padded cubes of air. A liquid is cut off unless its surface shows."""
    n = cells.shape[1]
    for i in range(len(cells)):
        cube, z = cubes[i // (n // SLOT)], 1 + i % (n // SLOT) * SLOT
        for x in range(n):
            for y in range(n):
                block, above = cells[i, x, y, 0], cells[i, x, y, 1]
                cube[x + 1, y + 1, z] = block
                if family[liquid[block]] == family[liquid[above]] or height[block] >= _LOWEST_CUT:
                    cube[x + 1, y + 1, z + _LIQUID_CELL] = liquid[block]


@inline
def _is_cap(quad: Ids, is_liquid: bool, floor: int) -> bool:
    """Whether a quad is a cap of the slot that starts at `floor`."""
    z, bits = int(min(quad[0, _Z], quad[1, _Z], quad[2, _Z], quad[3, _Z])) - floor, quad[0, _FLAGS_AND_SHADE]
    if is_liquid:
        return bits & FACE_MASK == _TOP_FACE and _LIQUID_CELL * POSITION_UNIT <= z < SLOT * POSITION_UNIT
    return bits >> _NORMAL_Z_SHIFT == _UP and _LOWEST_CUT <= z <= POSITION_UNIT


@entry(types.Array(types.uint16, 3, "C", readonly=True), types.int64[::1], _TABLE, _QUADS, _TABLE)
def take_caps(quads: Ids, quad_counts: Integers, heights: Integers, out: Ids, counts: Integers) -> None:
    """Copy the caps from a cube's mesh to `out`, slot by slot and then pass by pass.

    `heights[slot]` is the z to give its caps, and that for its liquids' caps. `counts[slot, pass]` must start
    as zero, and gets their number.
    """
    taken = 0
    for slot in range(len(heights)):
        first = 0
        for render_pass in range(PASS_COUNT):
            is_liquid = render_pass == _LIQUID_PASS
            for index in range(first, first + quad_counts[render_pass]):
                if _is_cap(quads[index], is_liquid, slot * SLOT * POSITION_UNIT):
                    for corner in range(4):
                        for word in range(VERTEX_WORDS):
                            out[taken, corner, word] = quads[index, corner, word]
                        out[taken, corner, _Z] = heights[slot, int(is_liquid)]
                        if is_liquid:
                            out[taken, corner, _UV] = 0  # its texture stands still
                    taken += 1
                    counts[slot, render_pass] += 1
            first += quad_counts[render_pass]

"""What a vertex takes from the eight voxels of its cell, apart from its shape: material, light and occlusion.

A set of a cell's corners is a byte. Corner ``c`` is at ``x = c >> 2``, ``y = c >> 1 & 1`` and ``z = c & 1``.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.tables import FILTERS_LIGHT, BlockTables
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.net_simd import count_bits, get_pair
from voxelecs.jit.operations import bit_length, bit_of, get, shift_down
from voxelecs.meshing.greedy.barriers import Barriers
from voxelecs.meshing.greedy.gather import HIGH, Voxels, block_at
from voxelecs.meshing.greedy.masks import Cells
from voxelecs.meshing.smooth.mesh import AO_MASK
from voxelecs.meshing.smooth.triangles import CELL_ORIGIN
from voxelecs.meshing.vertex import LIGHT_UNIT, POSITION_UNIT

EACH_BYTE = 0x0101_0101_0101_0101
_UPPER = 0xAA
_LOW_ENDS = 0x0F, 0x33, 0x55  # of the edges along x, y and z

_SETS = np.arange(256, dtype=np.int64)
_MEMBERS = (_SETS[:, np.newaxis] >> np.arange(8)) & 1
# By set: the corners that share an edge with one of its own, and all ones in the byte of each of its own.
_BESIDE = np.bitwise_or.reduce([_MEMBERS[:, np.arange(8) ^ step] for step in (1, 2, 4)]) @ (1 << np.arange(8))
_AS_BYTES = (_MEMBERS * 255).astype(np.uint8).view("<i8").ravel()
_AS_FIELDS = (_MEMBERS[:16, :4] * 0xFFFF).astype("<u2").view("<i8").ravel()
# For 1 to 8 voxels: 2**16 times the factor that turns the sum of their levels into their mean as a byte.
_MEAN_OF = np.array([0, *(-(-65536 * LIGHT_UNIT // count) for count in range(1, 9))], np.int64)


def _connected() -> NDArray[np.uint8]:
    reached = _SETS & -_SETS
    for _ in range(7):
        reached = (reached | _BESIDE[reached]) & _SETS
    connected: NDArray[np.uint8] = (reached == _SETS).astype(np.uint8)
    return connected


_CONNECTED = _connected()


@inline
def corner_offset(corner: int, side: int) -> int:
    return ((corner >> 2) * side + ((corner >> 1) & 1)) * side + (corner & 1)


@inline
def corner_bytes(cube: NDArray[np.uint8], cell: int, side: int) -> int:
    """A word with the byte of each corner. ``cell`` is the index of corner 0 in a cube ``side`` wide."""
    far = cell + side * side
    near_half = get_pair(cube, cell) | get_pair(cube, cell + side) << 16
    return near_half | get_pair(cube, far) << 32 | get_pair(cube, far + side) << 48


@inline
def look_up_corners(table: NDArray[np.uint8], voxels: Voxels, cell: int, side: int) -> int:
    """A word with a table's byte for each corner's block."""
    word = 0
    for corner in range(8):
        word |= get(table, block_at(voxels, cell + corner_offset(corner, side))) << 8 * corner
    return word


@inline
def set_of(word: int) -> int:
    """The corners whose byte is odd."""
    return shift_down(int(np.int64(np.uint64(word & EACH_BYTE) * np.uint64(0x0102_0408_1020_4080))), 56)


@inline
def _highest(corners: int) -> int:
    return bit_length(corners & _UPPER or corners) - 1


@stage
def _commonest(voxels: Voxels, cell: int, side: int, corners: int) -> int:
    best = most = 0
    while count_bits(corners) > most:
        block, alike = block_at(voxels, cell + corner_offset(_highest(corners), side)), 0
        for corner in range(8):
            alike |= (block_at(voxels, cell + corner_offset(corner, side)) == block) << corner
        if count_bits(alike & corners) > most:
            best, most = block, count_bits(alike & corners)
        corners &= ~alike
    return best


@inline
def material_of(voxels: Voxels, cell: int, side: int, smooth: int, clear: int) -> int:
    """The commonest block among the smooth corners that touch a clear one.

    A tie goes to the block that has the highest such corner, by z, then x, then y.
    """
    exposed = smooth & get(_BESIDE, clear)
    block = block_at(voxels, cell + corner_offset(_highest(exposed), side))
    unlike = corner_bytes(voxels, cell, side) ^ _repeated(block & 255)
    if voxels.size > HIGH:
        unlike |= corner_bytes(voxels, HIGH + cell, side) ^ _repeated(block >> 8)
    return _commonest(voxels, cell, side, exposed) if unlike & get(_AS_BYTES, exposed) else block


@inline
def _repeated(byte: int) -> int:
    return int(np.int64(np.uint64(byte) * np.uint64(EACH_BYTE)))


@inline
def _mean_light(light: Cells, cell: int, side: int, corners: int) -> int:
    """The mean light of some corners, as the vertex's four bytes."""
    even = odd = 0  # the sums of nibbles 0 and 2, and of 1 and 3
    for x in range(2):
        at = cell + x * side * side
        four = (get_pair(light, at) | get_pair(light, at + side) << 32) & get(
            _AS_FIELDS, corners >> 4 * x & 15
        )
        even, odd = even + (four & 15 * EACH_BYTE), odd + (shift_down(four, 4) & 15 * EACH_BYTE)
    even, odd = even + (even >> 32), odd + (odd >> 32)
    even, odd = even + (even >> 16), odd + (odd >> 16)
    factor = get(_MEAN_OF, count_bits(corners))
    even, odd = (even & 0xFF | (even & 0xFF00) << 24) * factor, (odd & 0xFF | (odd & 0xFF00) << 24) * factor
    means = (even >> 16) & 0x00FF_0000_00FF | (odd >> 8) & 0xFF00_0000_FF00
    return (means | means >> 16) & 0xFFFF_FFFF


@stage
def _absorbed(
    absorb: NDArray[np.uint8], voxels: Voxels, cell: int, side: int, corners: int, height: int
) -> int:
    """What sky light gains between the middle of some corners and a vertex ``height`` / 256 up the cell.

    Without this, a gentle slope under a liquid that absorbs would have a band for each layer of voxels.
    """
    loss, count, upper = 0, count_bits(corners), count_bits(corners & _UPPER)
    for corner in range(8):
        at = 3 * block_at(voxels, cell + corner_offset(corner, side))
        least = min(get(absorb, at), get(absorb, at + 1), get(absorb, at + 2))
        loss += (least + (least > 0)) * bit_of(corners, corner)
    rise = height * count - POSITION_UNIT * upper
    if 2 * upper < count:  # the ground faces down, so its light comes from below
        rise = -rise
    return LIGHT_UNIT * loss * rise // (POSITION_UNIT * count * count)


@inline
def vertex_light(
    tables: BlockTables, voxels: Voxels, light: Cells, cell: int, side: int, corners: int, place: int
) -> int:
    """The light that a vertex gets from some corners of its cell."""
    levels = _mean_light(light, cell, side, corners)
    sky = levels & 255
    if 0 < sky < 255 and look_up_corners(tables.flags, voxels, cell, side) & FILTERS_LIGHT * EACH_BYTE:
        height = ((place - CELL_ORIGIN) >> 32 & 0xFFFF) - POSITION_UNIT * (cell % side)
        levels += min(max(sky + _absorbed(tables.absorb, voxels, cell, side, corners, height), 0), 255) - sky
    return levels


@inline
def with_glow(levels: int, lights: NDArray[np.uint8], block: int) -> int:
    """A vertex's light, made at least as bright as its block shines."""
    for channel in range(3):
        shift = 8 + 8 * channel
        levels += max(get(lights, 3 * block + channel) * LIGHT_UNIT - ((levels >> shift) & 255), 0) << shift
    return levels


@inline
def is_divided(barriers: Barriers, cell: int, side: int, clear: int) -> bool:
    """Whether light may be unable to get from one clear corner to another within the cell."""
    return not get(_CONNECTED, clear) or (len(barriers) != 0 and corner_bytes(barriers, cell, side) != 0)


@stage
def reached_from(corner: int, barriers: Barriers, cell: int, side: int, clear: int) -> int:
    """The clear corners that light reaches from one of them, within the cell."""
    closed = corner_bytes(barriers, cell, side) if len(barriers) else 0
    reached, before = 1 << corner, 0
    while reached != before:
        before = reached
        for axis in range(3):
            step = 4 >> axis
            passable = _LOW_ENDS[axis] & clear & clear >> step & ~set_of(closed >> 2 * axis)
            reached |= (reached & passable) << step | reached >> step & passable
    return reached


@stage
def openness_of(smooth: int, clear: int) -> int:
    """A vertex's AO. Only cubes in front of the ground darken it: smooth voxels would show the grid."""
    cubes, count = ~(smooth | clear), 0
    for corner in range(8):
        ahead = 0
        for axis in range(3):
            step, low = 4 >> axis, _LOW_ENDS[axis]
            facing = count_bits(smooth & clear >> step & low) - count_bits(clear & smooth >> step & low)
            ahead += facing if corner & step else -facing
        count += bit_of(cubes, corner) & (ahead > 0)
    return AO_MASK - AO_MASK // 3 * min(count, 3)

"""Zones: the regions of space in which viewers want chunks, and the kernels that compare them with the index.

A zone is one row of a float64 array: a box (a point, for a viewer), the distance around it, and the level
that it asks for. Planning keeps no state, so any mix of moves, teleports and new settings comes out right.
"""

from __future__ import annotations

import enum
import math

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.jit.decorators import entry, inline
from voxelecs.jit.scratch import scratch
from voxelecs.storage.chunk_map import SLOTS_TYPE, Slots, find_chunk
from voxelecs.storage.palette_chunk import TRIPLE


class Level(enum.IntEnum):
    """How much a chunk is wanted."""

    NONE = 0
    SUPPORT = 1  # only because a neighbour reads it
    ACTIVE = 2  # in a zone that wants no meshes
    MESHED = 3


Zones = NDArray[np.float64]
Rows = NDArray[np.int64]
ZONES_TYPE = types.float64[:, ::1]
# VERTICAL is negative for a sphere. PAIRED is 1 where chunks are taken 2 x 2 x 2, as a far tile divides.
LO, HI, RADIUS, VERTICAL, LEVEL, FORWARD, PAIRED, ZONE_WIDTH = 0, 3, 6, 7, 8, 9, 12, 13

SLACK = 0.25  # chunks that a viewer may move before the plan is made again; zones are that much wider
MARGIN = 1.25  # chunks beyond its zone that a chunk is kept, so that pacing over a border reloads nothing
_SUPPORT = 1
_SHELLS = 256
_IN_VIEW = 0.5  # the cosine of the half-angle that counts as in view


@inline
def _gap(zones: Zones, zone: int, axis: int, chunk: int, n: int, grown: int) -> float:
    paired = int(zones[zone, PAIRED])
    below = zones[zone, LO + axis] - (((chunk + grown) | paired) + 1) * n
    return float(max(below, ((chunk - grown) & ~paired) * n - zones[zone, HI + axis], 0.0))


@inline
def _within(zones: Zones, zone: int, x: int, y: int, z: int, n: int, grown: int, extra: float) -> bool:
    """Whether a chunk, with `grown` chunks on each side, comes within a zone that is `extra` wider."""
    dx, dy, dz = (
        _gap(zones, zone, 0, x, n, grown),
        _gap(zones, zone, 1, y, n, grown),
        _gap(zones, zone, 2, z, n, grown),
    )
    radius = zones[zone, RADIUS] + extra
    if zones[zone, VERTICAL] < 0:
        return bool(dx * dx + dy * dy + dz * dz <= radius * radius)
    return bool(dx * dx + dy * dy <= radius * radius and dz <= zones[zone, VERTICAL] + extra)


@inline
def _kept_level(zones: Zones, x: int, y: int, z: int, n: int) -> int:
    """The highest level that a chunk may keep. The neighbours of a chunk in a zone may always stay."""
    level = 0
    for zone in range(len(zones)):
        if _within(zones, zone, x, y, z, n, 1, MARGIN * n):
            inside = _within(zones, zone, x, y, z, n, 0, MARGIN * n)
            level = max(level, int(zones[zone, LEVEL]) if inside else _SUPPORT)
    return level


@inline
def _zone_rank(zones: Zones, zone: int, x: int, y: int, z: int, n: int) -> float:
    """The distance in chunks. Within each whole chunk of distance, those in view come first."""
    dx = x + 0.5 - (zones[zone, LO] + zones[zone, HI]) * 0.5 / n
    dy = y + 0.5 - (zones[zone, LO + 1] + zones[zone, HI + 1]) * 0.5 / n
    dz = z + 0.5 - (zones[zone, LO + 2] + zones[zone, HI + 2]) * 0.5 / n
    distance = math.sqrt(dx * dx + dy * dy + dz * dz)
    ahead = dx * zones[zone, FORWARD] + dy * zones[zone, FORWARD + 1] + dz * zones[zone, FORWARD + 2]
    shell = math.floor(distance)
    return float(shell + 0.5 * (distance - shell) + (0.0 if ahead >= _IN_VIEW * distance else 0.5))


@inline
def rank_of(zones: Zones, x: int, y: int, z: int, n: int) -> float:
    rank = 1e300
    for zone in range(len(zones)):
        rank = min(rank, _zone_rank(zones, zone, x, y, z, n))
    return rank


@inline
def is_kept(zones: Zones, x: int, y: int, z: int, n: int) -> bool:
    return _kept_level(zones, x, y, z, n) > 0


@inline
def _span(zones: Zones, zone: int, axis: int, n: int, first: int, last: int) -> tuple[int, int]:
    vertical = axis == 2 and zones[zone, VERTICAL] >= 0
    reach = zones[zone, VERTICAL if vertical else RADIUS] + zones[zone, PAIRED] * n
    start = int(math.floor((zones[zone, LO + axis] - reach) / n)) - 1  # noqa: RUF046
    return max(start, first), min(int(math.floor((zones[zone, HI + axis] + reach) / n)), last) + 1  # noqa: RUF046


@entry(ZONES_TYPE, SLOTS_TYPE, types.int64, TRIPLE, TRIPLE, SLOTS_TYPE, SLOTS_TYPE, nogil=False)
def _find_wanted(
    zones: Zones, levels: Slots, n: int, first: Voxel, last: Voxel, found: Rows, out: Rows
) -> int:
    starts = np.zeros(_SHELLS + 1, np.int64)
    count = 0
    for zone in range(len(zones)):
        level = int(zones[zone, LEVEL])
        x0, x1 = _span(zones, zone, 0, n, first[0], last[0])
        y0, y1 = _span(zones, zone, 1, n, first[1], last[1])
        z0, z1 = _span(zones, zone, 2, n, first[2], last[2])
        for x in range(x0, x1):
            for y in range(y0, y1):
                for z in range(z0, z1):
                    if _within(zones, zone, x, y, z, n, 0, 0.0) and find_chunk(levels, x, y, z) < level:
                        if count == len(found):
                            return -1
                        shell = min(int(2 * _zone_rank(zones, zone, x, y, z, n)), _SHELLS - 1)
                        found[count, 0], found[count, 1], found[count, 2] = x, y, z
                        found[count, 3] = level + 4 * shell
                        starts[shell + 1] += 1
                        count += 1
    for shell in range(_SHELLS):  # a counting sort, which drops what does not fit
        starts[shell + 1] += starts[shell]
    for i in range(count):
        place = starts[found[i, 3] >> 2]
        starts[found[i, 3] >> 2] += 1
        if place < len(out):
            out[place, 0], out[place, 1], out[place, 2] = found[i, 0], found[i, 1], found[i, 2]
            out[place, 3] = found[i, 3] & 3
    return count


@entry(ZONES_TYPE, SLOTS_TYPE, types.int64, SLOTS_TYPE, nogil=False)
def _find_unwanted(zones: Zones, levels: Slots, n: int, out: Rows) -> int:
    count = 0
    for slot in range(len(levels)):
        if levels[slot, 3] > 0:
            x, y, z = levels[slot, 0], levels[slot, 1], levels[slot, 2]
            kept = _kept_level(zones, x, y, z, n)
            if kept < levels[slot, 3]:
                out[count, 0], out[count, 1], out[count, 2], out[count, 3] = x, y, z, kept
                count += 1
    return count


def wanted(zones: Zones, levels: Slots, n: int, first: Voxel, last: Voxel, most: int) -> tuple[Rows, int]:
    """The nearest `most` rows (x, y, z, level) of chunks below the level that a zone asks, and how many
    there are in all. `first` and `last` bound the chunks that exist."""
    out, room = np.empty((most, 4), np.int64), 2**15
    while (
        count := _find_wanted(zones, levels, n, first, last, scratch("plan", (room, 4), np.int64), out)
    ) < 0:
        room *= 4
    return out[:count], count


def unwanted(zones: Zones, levels: Slots, n: int) -> Rows:
    """Rows (x, y, z, level) of the chunks in `levels` that may keep only that lower level."""
    out = scratch("plan", (len(levels), 4), np.int64)
    return out[: _find_unwanted(zones, levels, n, out)].copy()


def left_behind(zones: Zones, coords: list[Voxel], n: int) -> list[Voxel]:
    """Those of some chunks that no zone keeps."""
    rows = np.array([(*coord, Level.SUPPORT) for coord in coords], np.int64).reshape(-1, 4)
    return [(x, y, z) for x, y, z, _ in unwanted(zones, rows, n).tolist()]


def warm_up() -> None:
    _find_wanted.warm_up()
    _find_unwanted.warm_up()

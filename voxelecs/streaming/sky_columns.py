"""`SkyLines`: where the sun reaches each chunk, and which chunks an edit relights.

A *line* is the row of chunks that runs along one direction of up. A place on it is counted upwards, as `k`.
Each chunk on it has a mask of the voxel columns that it lets through, kept as one Python integer, and a
chunk's *opening* is the AND of the masks above its neighbourhood. Chunks that are needed for that are loaded
without becoming entities, so shade never depends on what a viewer happens to see.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from voxelecs.checks import Voxel
from voxelecs.meshing.lighting.sky import SkyBatch, clear_masks
from voxelecs.streaming.index import Chunk
from voxelecs.streaming.loader import Loader
from voxelecs.streaming.shafts import shaft_end
from voxelecs.voxels.saving.format import region_of
from voxelecs.voxels.voxel_map import VoxelMap

LineKey = tuple[int, int, int]  # the direction, then the chunk's coordinate on the other two axes

REACH = 14  # steps from a source of 15 to the last voxel that it lights
_UP = 4
_ACROSS = ((1, 2), (0, 2), (0, 1))
_AROUND = list(itertools.product((-1, 0, 1), repeat=2))
_MASK_BYTES = 512
_LEAST_ROOM = 48
_DARK = bytes(9 * _MASK_BYTES)


def _place(direction: int, along: int) -> int:
    """Turns a coordinate along an axis into a height, and back."""
    return ~along if direction & 1 else along


def _coord(key: LineKey, k: int) -> Voxel:
    direction, u, v = key
    w = _place(direction, k)
    return ((w, u, v), (u, w, v), (u, v, w))[direction >> 1]


class SkyGeometry:
    """Which chunks can shade which. It keeps no state."""

    def __init__(self, voxels: VoxelMap, sky_top: int) -> None:
        self.voxels, self.sky_top, self.radial = voxels, sky_top, voxels.generator.radial
        self.directions = range(6) if self.radial else (_UP,)
        self.open = sum(((1 << voxels.size) - 1) << 64 * u for u in range(voxels.size))

    def lines_around(self, coord: Voxel, direction: int) -> tuple[list[LineKey], int]:
        """The nine lines of a chunk's neighbourhood and the first place beyond it; no lines where, on a
        planet, that direction is up for none of its voxels."""
        first, second = _ACROSS[direction >> 1]
        u, v, k = coord[first], coord[second], _place(direction, coord[direction >> 1])
        if self.radial and k + 2 < max(u, ~u, v, ~v):
            return [], k + 2
        return [(direction, u + i, v + j) for i, j in _AROUND], k + 2

    def casters(self, key: LineKey, start: int) -> Iterable[int]:
        """The places from `start` up that may hold something opaque below the sky."""
        voxels, direction = self.voxels, key[0]
        top = (self.sky_top - 1) >> voxels.shift
        if voxels.bounds is not None:
            ends = voxels.bounds[0][direction >> 1], voxels.bounds[1][direction >> 1] - 1
            top = min(top, max(_place(direction, end) for end in ends) >> voxels.shift)
        generated = top if self.radial else min(top, (voxels.generator.ceiling - 1) >> voxels.shift)
        if generated == top:
            return range(start, top + 1)
        edited = voxels.edit_cache.edited_in(region_of((key[1], key[2], 0)))
        above = [
            z for x, y, z in edited if x == key[1] and y == key[2] and max(start, generated + 1) <= z <= top
        ]
        return itertools.chain(range(start, generated + 1), sorted(above))

    def mask(self, key: LineKey, k: int) -> int:
        """The open columns of a chunk. One that is not in memory counts as air."""
        coord = _coord(key, k)
        packed = self.voxels.table.chunks.get(coord)
        if packed is None or packed.handle == 0:
            return self.open
        arrays = np.array([packed.handle]), np.array([coord]), np.array([key[0]])
        masks = clear_masks(*arrays, self.voxels.size, self.voxels.blocks.tables, self.sky_top)
        return int.from_bytes(masks.astype("<u8").tobytes(), "little")

    def batch(self, coords: Sequence[Voxel], openings: list[bytes]) -> SkyBatch:
        words = np.frombuffer(bytearray().join(openings), "<u8").reshape(len(coords), -1, 3, 3, 64)
        return SkyBatch(np.array(coords, np.int64), words, self.sky_top, self.radial)

    def openings_now(self, coord: Voxel) -> bytes:
        """A chunk's openings, loading or generating what they depend on."""
        parts = []
        for direction in self.directions:
            keys, start = self.lines_around(coord, direction)
            parts += [self._opening_now(key, start) for key in keys] or [_DARK]
        return b"".join(parts)

    def _opening_now(self, key: LineKey, start: int) -> bytes:
        self.voxels.fetch_region(region_of(_coord(key, start)))
        opening = self.open
        for k in self.casters(key, start):
            self.voxels.fetch(_coord(key, k))
            opening &= self.mask(key, k)
            if not opening:
                break
        return opening.to_bytes(_MASK_BYTES, "little")


class _Line:
    """What is known of one line, by place.

    Attributes:
        ends: For each start of an opening, the last place that it has read.
        room: How much it may keep before it is swept.
    """

    __slots__ = ("ends", "held", "masks", "openings", "readers", "room")

    def __init__(self) -> None:
        self.readers: set[Chunk] = set()
        self.held: set[int] = set()
        self.masks: dict[int, int] = {}
        self.openings: dict[int, bytes] = {}
        self.ends: dict[int, int] = {}
        self.room = _LEAST_ROOM


class SkyLines:
    """The lines that lit meshes read. A line lives, and holds its chunks, while it has a reader."""

    def __init__(self, geometry: SkyGeometry, loader: Loader) -> None:
        self.geometry = geometry
        self._voxels, self._loader = geometry.voxels, loader
        self._lines: dict[LineKey, _Line] = {}
        self._readers: set[Chunk] = set()
        self._look_ahead = 128 // geometry.voxels.size

    def __len__(self) -> int:
        return len(self._lines)

    def openings(self, chunk: Chunk, absent: list[Voxel]) -> bytes:
        """A chunk's openings. They are of no use if this adds to `absent` chunks that must arrive first."""
        self._readers.add(chunk)
        parts = []
        for direction in self.geometry.directions:
            keys, start = self.geometry.lines_around(chunk.coord, direction)
            for key in keys:
                line = self._lines.get(key) or self._lines.setdefault(key, _Line())
                line.readers.add(chunk)
                parts.append(line.openings.get(start) or self._open(key, line, start, absent))
            if not keys:
                parts.append(_DARK)
        return b"".join(parts)

    def forget(self, chunk: Chunk) -> None:
        """A chunk no longer has a mesh."""
        if chunk in self._readers:
            self._readers.remove(chunk)
            for direction in self.geometry.directions:
                for key in self.geometry.lines_around(chunk.coord, direction)[0]:
                    line = self._lines[key]
                    line.readers.remove(chunk)
                    if not line.readers:
                        del self._lines[key]
                        for k in line.held:
                            self._loader.release(_coord(key, k))

    def relight(self, coord: Voxel, lo: Voxel, hi: Voxel) -> Iterator[Chunk]:
        """Take note of changed voxels in a chunk, and give the chunks whose light they can reach."""
        size = self._voxels.size
        for direction, line in self._lines_through(coord):
            axis = direction >> 1
            line.masks.pop(_place(direction, coord[axis]), None)
            line.openings.clear()
            floor = (min(_place(direction, reader.coord[axis]) for reader in line.readers) - 1) * size
            low, high = list(lo), list(hi)
            bottom = _place(direction, hi[axis] - 1 if direction & 1 else lo[axis])
            if floor < bottom < self.geometry.sky_top:  # the columns below may have gained or lost the sun
                table, flags = self._voxels.table, self._voxels.blocks.tables.flags
                end = shaft_end(table.slots, table.shift, flags, lo, hi, direction, bottom, floor)
                low[axis], high[axis] = (lo[axis], -end) if direction & 1 else (end, hi[axis])
            for reader in line.readers:
                steps = 0
                for place, first, last in zip(reader.coord, low, high, strict=True):
                    # A mesh reads one voxel beyond its chunk.
                    steps += max(first - (place + 1) * size, place * size - last, 0)
                if steps <= REACH:
                    yield reader

    def reset(self) -> None:
        """Which blocks are opaque has changed."""
        for line in self._lines.values():
            line.masks.clear()
            line.openings.clear()

    def _lines_through(self, coord: Voxel) -> Iterator[tuple[int, _Line]]:
        for direction in self.geometry.directions:
            first, second = _ACROSS[direction >> 1]
            if (line := self._lines.get((direction, coord[first], coord[second]))) is not None:
                yield direction, line

    def _sweep(self, key: LineKey, line: _Line) -> None:
        """Let go of what no reader needs. A viewer that moves along a line never leaves it without one."""
        starts = {_place(key[0], reader.coord[key[0] >> 1]) + 2 for reader in line.readers}
        line.ends = {start: end for start, end in line.ends.items() if start in starts}
        line.openings = {start: opening for start, opening in line.openings.items() if start in starts}
        spare = [k for k in line.held if not any(start <= k <= end for start, end in line.ends.items())]
        for k in spare:
            line.held.remove(k)
            line.masks.pop(k, None)
            self._loader.release(_coord(key, k))
        line.room = max(_LEAST_ROOM, 2 * (len(line.held) + len(line.ends)))

    def _open(self, key: LineKey, line: _Line, start: int, absent: list[Voxel]) -> bytes:
        if len(line.held) + len(line.ends) > line.room:
            self._sweep(key, line)
        opening, lacking, k = self.geometry.open, 0, start
        for k in self.geometry.casters(key, start):
            mask = line.masks.get(k)
            if mask is None:
                coord = _coord(key, k)
                if k not in line.held and self._voxels.in_bounds(coord):
                    line.held.add(k)
                    self._loader.hold(coord, for_sky=True)
                if self._loader.is_absent(coord):
                    absent.append(coord)
                    lacking += 1
                    if lacking > max(self._look_ahead, len(line.masks)):  # the next may block it all
                        break
                    continue
                mask = line.masks[k] = self.geometry.mask(key, k)
            opening &= mask
            if not opening:
                break
        line.ends[start] = k
        if lacking:
            return b""
        result = line.openings[start] = opening.to_bytes(_MASK_BYTES, "little")
        return result

"""A hash table from chunk coordinates to handles, through which a kernel reads a world with no Python."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.jit.decorators import entry, helper, inline
from voxelecs.storage.palette_chunk import PaletteChunk, Triple
from voxelecs.storage.planes import MISSING, voxel_at

Slots = NDArray[np.int64]  # (a power of two, 4): x, y, z, handle; open addressing, at most half full
Coords = NDArray[np.int64]  # (N, 3), in chunks
SLOTS_TYPE = COORDS_TYPE = types.int64[:, ::1]
_I = types.int64
# A journal holds one change for this many slots. More changes would put off the next copy of the table, but
# take longer to replay, and leave the table that they are replayed into fuller.
_SLOTS_A_CHANGE = 8


@inline
def _home(slots: Slots, x: int, y: int, z: int) -> int:
    mixed = x * 0x1E3779B97F4A7C15 + y * 0x42B2AE3D27D4EB4F + z * 0x165667B19E3779F9
    return (mixed >> 36) & (len(slots) - 1)


@inline
def _slot_for(slots: Slots, x: int, y: int, z: int) -> int:
    """The slot that holds the chunk, or the free one where it would go."""
    slot = _home(slots, x, y, z)
    while slots[slot, 3] != MISSING and (slots[slot, 0] != x or slots[slot, 1] != y or slots[slot, 2] != z):
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@inline
def find_chunk(slots: Slots, x: int, y: int, z: int) -> int:
    """The handle of a chunk, or `MISSING`."""
    return int(slots[_slot_for(slots, x, y, z), 3])


@inline
def find_voxel(slots: Slots, shift: int, x: int, y: int, z: int) -> int:
    """The id of a voxel in chunks of size `1 << shift`, or `MISSING` if its chunk is not in the table."""
    handle = find_chunk(slots, x >> shift, y >> shift, z >> shift)
    if handle == MISSING:
        return MISSING
    last = (1 << shift) - 1
    return voxel_at(handle, ((((x & last) << shift) | (y & last)) << shift) | (z & last))


@inline
def _place(slots: Slots, slot: int, x: int, y: int, z: int, handle: int) -> None:
    slots[slot, 0], slots[slot, 1], slots[slot, 2], slots[slot, 3] = x, y, z, handle


@helper
def put_chunk(slots: Slots, x: int, y: int, z: int, handle: int) -> None:
    """Set a chunk's handle; `MISSING` removes it."""
    hole = _slot_for(slots, x, y, z)
    _place(slots, hole, x, y, z, handle)
    last = len(slots) - 1
    slot = (hole + 1) & last
    while handle == MISSING and slots[slot, 3] != MISSING:  # pull later entries back over the hole
        x, y, z = slots[slot, 0], slots[slot, 1], slots[slot, 2]
        if ((slot - _home(slots, x, y, z)) & last) >= ((slot - hole) & last):
            _place(slots, hole, x, y, z, slots[slot, 3])
            slots[slot, 3] = MISSING
            hole = slot
        slot = (slot + 1) & last


@entry(SLOTS_TYPE, _I, _I, _I, _I, nogil=False)
def _put(slots: Slots, x: int, y: int, z: int, handle: int) -> None:
    put_chunk(slots, x, y, z, handle)


@entry(SLOTS_TYPE, COORDS_TYPE, types.int64[::1], nogil=False)
def put_many(slots: Slots, coords: Coords, values: NDArray[np.int64]) -> None:
    """Set a value for each of (N, 3) chunks. The table must have room: see `with_room`."""
    for i in range(len(coords)):
        put_chunk(slots, coords[i, 0], coords[i, 1], coords[i, 2], values[i])


@entry(SLOTS_TYPE, COORDS_TYPE, types.int64[::1], nogil=False)
def _find_many(slots: Slots, coords: Coords, out: NDArray[np.int64]) -> None:
    for i in range(len(coords)):
        out[i] = find_chunk(slots, coords[i, 0], coords[i, 1], coords[i, 2])


@entry(SLOTS_TYPE, _I, _I, _I, nogil=False)
def find_one(slots: Slots, x: int, y: int, z: int) -> int:
    return find_chunk(slots, x, y, z)


@entry(SLOTS_TYPE, SLOTS_TYPE, nogil=False)
def _rehash(old: Slots, new: Slots) -> None:
    for slot in range(len(old)):
        x, y, z, handle = old[slot, 0], old[slot, 1], old[slot, 2], old[slot, 3]
        if handle != MISSING:
            _place(new, _slot_for(new, x, y, z), x, y, z, handle)


@entry(SLOTS_TYPE, types.int64[:, ::1], types.int64[:, ::1], nogil=False)
def _neighbourhoods(slots: Slots, coords: NDArray[np.int64], out: NDArray[np.int64]) -> None:
    for i in range(len(coords)):
        for k in range(27):
            x, y, z = coords[i, 0] + k // 9 - 1, coords[i, 1] + k // 3 % 3 - 1, coords[i, 2] + k % 3 - 1
            out[i, k] = find_chunk(slots, x, y, z)


@entry(SLOTS_TYPE, _I, _I, _I, _I, nogil=False)
def peek_voxel(slots: Slots, shift: int, x: int, y: int, z: int) -> int:
    return find_voxel(slots, shift, x, y, z)


def new_slots(capacity: int = 64) -> Slots:
    return np.full((capacity, 4), MISSING, np.int64)


def find_many(slots: Slots, coords: Coords) -> NDArray[np.int64]:
    """The value of each of (N, 3) chunks, or `MISSING`."""
    out = np.empty(len(coords), np.int64)
    _find_many(slots, coords, out)
    return out


def with_room(slots: Slots, count: int) -> Slots:
    """The table, or a larger copy if `count` entries would fill more than half of it."""
    if 2 * count > len(slots):
        old, slots = slots, new_slots(1 << (2 * count - 1).bit_length())
        _rehash(old, slots)
    return slots


def put_slot(slots: Slots, count: int, coord: Triple, value: int) -> Slots:
    """Set a value in a table that will then hold `count` entries. Returns the table, grown if need be."""
    slots = with_room(slots, count)
    _put(slots, *coord, value)
    return slots


class Lease:
    """While a job holds one, every handle that was in the table when it was taken stays valid.

    A replaced chunk is stored in the newest lease, and each lease refers to the next, so reference
    counting frees the chunk when the last job that could know its address has gone.
    """

    __slots__ = ("newer", "replaced")

    def __init__(self) -> None:
        self.replaced: PaletteChunk | None = None
        self.newer: Lease | None = None


class _Journal:
    """A copy of a table, and the changes since. Snapshots share it, each knowing how many it includes.

    Only the main thread appends, and other threads read only what was there when their snapshot was taken.
    """

    def __init__(self, slots: Slots) -> None:
        self.base = slots.copy()
        self.coords = np.empty((len(slots) // _SLOTS_A_CHANGE, 3), np.int64)
        self.handles = np.empty(len(self.coords), np.int64)
        self.length = 0
        self.spare: list[tuple[Slots, int]] = []  # tables that jobs have finished with, and their lengths

    def replayed(self, length: int, slots: Slots | None = None, done: int = 0) -> Slots:
        """The table after `length` changes. It may reuse `slots`, which is the table after `done`."""
        if length == 0:
            return self.base
        if slots is None or done > length:
            slots, done = self.base.copy(), 0
        put_many(slots, self.coords[done:length], self.handles[done:length])
        return slots


@dataclass(frozen=True, eq=False)
class MapSnapshot:
    """A table as it was at one moment, safe on any thread for as long as this object lives.

    It has no table of its own until it is read, so a job that waits with one costs little.
    """

    _journal: _Journal
    _length: int
    size: int
    shift: int
    lease: Lease

    @functools.cached_property
    def slots(self) -> Slots:
        """The table. Other snapshots may share it, so only read it."""
        return self._journal.replayed(self._length)

    @contextlib.contextmanager
    def borrowed_slots(self) -> Iterator[Slots]:
        """`slots`, for a `with` block only. The next job brings the same array up to its own snapshot."""
        journal, spare = self._journal, None
        if self._length:
            with contextlib.suppress(IndexError):  # workers pop with no lock
                spare = journal.spare.pop()
        slots = journal.replayed(self._length, *spare or (None, 0))
        yield slots
        if self._length:
            journal.spare.append((slots, self._length))


class ChunkMap:
    """The chunks that are in memory. Main thread only.

    Attributes:
        chunks: The same chunks for Python. Read it; change it through the methods.
        slots: The native table. It is replaced when it grows.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self.shift = size.bit_length() - 1
        self.chunks: dict[Triple, PaletteChunk] = {}
        self.slots = new_slots()
        self._lease = Lease()
        self._leases = 0
        self._journal: _Journal | None = None  # from the first snapshot until it is full

    def put(self, coord: Triple, packed: PaletteChunk, private: bool = False) -> None:
        """Add or replace a chunk. `private` promises that nothing else refers to `packed`."""
        journal, self._journal = self._journal, None
        self._retire(self.chunks.get(coord))
        self.chunks[coord] = packed
        if private and packed.words is not None:
            packed.private_to = self._leases
        self.slots = put_slot(self.slots, len(self.chunks), coord, packed.handle)
        self._note(journal, (coord,), packed.handle)

    def remove(self, coord: Triple) -> None:
        journal, self._journal = self._journal, None
        self._retire(self.chunks.pop(coord))
        put_slot(self.slots, 0, coord, MISSING)
        self._note(journal, (coord,), MISSING)

    def clear(self) -> None:
        for chunk in self.chunks.values():
            self._retire(chunk)
        self.chunks.clear()
        self.slots, self._journal = new_slots(), None

    def add_many(self, keys: Sequence[Triple], coords: Coords, chunks: Sequence[PaletteChunk]) -> None:
        """Add chunks that are not there yet. `coords` is `keys` as an array."""
        journal, self._journal = self._journal, None
        self.chunks.update(zip(keys, chunks, strict=True))
        self.slots = with_room(self.slots, len(self.chunks))
        handles = np.array([chunk.handle for chunk in chunks], np.int64)
        put_many(self.slots, coords, handles)
        self._note(journal, coords, handles)

    def remove_many(self, keys: Sequence[Triple], coords: Coords) -> None:
        """Remove those of some chunks that are there. `coords` is `keys` as an array."""
        journal, self._journal = self._journal, None
        for key in keys:
            self._retire(self.chunks.pop(key, None))
        put_many(self.slots, coords, np.full(len(coords), MISSING, np.int64))
        self._note(journal, coords, MISSING)

    def writable(self, packed: PaletteChunk) -> bool:
        """Whether a chunk may be changed in place, because no lease was taken since it was copied."""
        return packed.private_to == self._leases

    def lease(self) -> Lease:
        """Freeze every chunk as it is now, in constant time, for as long as the result lives."""
        self._leases += 1
        return self._lease

    def snapshot(self) -> MapSnapshot:
        """The whole table, frozen, for a job that may read anywhere. It takes constant amortised time."""
        journal = self._journal = self._journal or _Journal(self.slots)
        return MapSnapshot(journal, journal.length, self.size, self.shift, self.lease())

    def neighbourhoods(self, coords: NDArray[np.int64]) -> NDArray[np.int64]:
        """The (B, 27) handles around each of (B, 3) chunks. Take a `lease` before a job reads them."""
        out = np.empty((len(coords), 27), np.int64)
        _neighbourhoods(self.slots, coords, out)
        return out

    def _note(
        self, journal: _Journal | None, coords: Coords | Sequence[Triple], handles: NDArray[np.int64] | int
    ) -> None:
        """Add a change to the journal, and put that back unless it is full.

        Each method takes the journal away first, so that an interrupt cannot leave one that lacks a change.
        """
        if journal is not None and (end := journal.length + len(coords)) <= len(journal.handles):
            journal.coords[journal.length : end], journal.handles[journal.length : end] = coords, handles
            journal.length, self._journal = end, journal

    def _retire(self, packed: PaletteChunk | None) -> None:
        if packed is not None and packed.words is not None and not self.writable(packed):
            older, self._lease = self._lease, Lease()
            older.replaced, older.newer = packed, self._lease  # freed at once if no job holds a lease

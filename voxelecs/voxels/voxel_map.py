"""`VoxelMap`: reads and writes anywhere in the world, and decides which chunks stay in memory."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np

from voxelecs.blocks.registry import Blocks
from voxelecs.checks import Voxel
from voxelecs.errors import AllocationFailed, ChunkError, GenerationFailed
from voxelecs.generation.bound import BoundGenerator
from voxelecs.jobs import ThreadPoolManager
from voxelecs.storage import changes
from voxelecs.storage.chunk_map import ChunkMap
from voxelecs.storage.palette_chunk import PaletteChunk, unpack
from voxelecs.voxels.edit_cache import DeferredUndo, EditCache, Pending
from voxelecs.voxels.edits import writes
from voxelecs.voxels.edits.apply import NO_DATA, Data, Flags, Undo, apply_with_data, apply_write, relights
from voxelecs.voxels.edits.writes import Box, BoxWrite, DataWrite, Ids, Write, chunk_box, overlap, shape_of
from voxelecs.voxels.replay import EditReplay
from voxelecs.voxels.saving.format import SaveRegion, region_of
from voxelecs.voxels.saving.store import SavedChunk, Store, Stored

# Told of each write that may have changed voxels: the chunk, the box, and whether light may differ.
Watcher = Callable[[Voxel, Voxel, Voxel, bool], None]

_SPARE_VOXELS = 2**26  # chunks that only blocking reads have brought in
_AIR = PaletteChunk.uniform(0)
_new = tuple.__new__  # makes a named tuple in a third of the time


def chunk_error(kind: type[ChunkError], coord: Voxel, size: int, cause: BaseException) -> ChunkError:
    """The public error for an exception that a chunk's job raised."""
    if isinstance(cause, ChunkError) and cause.coord == coord:
        return cause
    error: ChunkError
    if isinstance(cause, MemoryError):
        error = AllocationFailed(coord, getattr(cause, "_total_size", 2 * size**3))  # numpy tells the size
    else:
        error = kind(coord, f"{type(cause).__name__}: {cause}")
    error.__cause__ = cause
    return error


class Capture(NamedTuple):
    """Call it, on any thread, for a chunk's voxels. It raises what `VoxelMap.fetch` would."""

    read: Callable[[], PaletteChunk]
    needs_disk: bool = False

    def __call__(self) -> PaletteChunk:
        return self.read()


class VoxelMap:
    """Main thread only.

    A chunk is in `table` while something holds it, or for a while after a blocking read. Edits of the
    others are in the `edit_cache`.

    Attributes:
        holds: How many users each held chunk has, whether or not it has arrived.
        arrived: Held chunks that have come into memory, for the pipeline to take.
        watchers: Called after each write.
        unloaded_unsaved: Whether an edited chunk has left the table since the last flush.
    """

    def __init__(
        self,
        size: int,
        bounds: Box | None,
        blocks: Blocks,
        generator: BoundGenerator,
        store: Store | None,
        meta: dict[str, Any],
        pool: ThreadPoolManager,
    ) -> None:
        self.size, self.bounds, self.blocks, self.generator = size, bounds, blocks, generator
        self.table = ChunkMap(size)
        self.shift = self.table.shift
        self.holds: dict[Voxel, int] = {}
        self.edit_cache = EditCache(store, meta, blocks, pool, self.holds)
        self.arrived: deque[Voxel] = deque()
        self.watchers: list[Watcher] = []
        self.unloaded_unsaved = False
        self._data: dict[Voxel, Data] = {}
        self._set_voxel: Callable[[int, int, int, bool], int] = changes.set_voxel.warm_up()
        self._spare: dict[Voxel, None] = {}
        self._most_spare = min(_SPARE_VOXELS // size**3, 4096)

    def coord_of(self, voxel: Voxel) -> Voxel:
        return voxel[0] >> self.shift, voxel[1] >> self.shift, voxel[2] >> self.shift

    def in_bounds(self, coord: Voxel) -> bool:
        return self.bounds is None or overlap(chunk_box(coord, self.shift), self.bounds) is not None

    def hold(self, coord: Voxel) -> None:
        """Keep a chunk in memory once it is there."""
        self.holds[coord] = self.holds.get(coord, 0) + 1
        self._spare.pop(coord, None)

    def release(self, coord: Voxel) -> bool:
        """Undo one `hold`. Returns whether it was the last."""
        self.holds[coord] -= 1
        if self.holds[coord]:
            return False
        del self.holds[coord]
        if coord in self.table.chunks:
            self._evict(coord)
        self.edit_cache.trim(coord)
        return True

    def fetch(self, coord: Voxel) -> PaletteChunk:
        """A chunk's voxels, loaded or generated on the spot if need be. Outside the bounds, air.

        Raises:
            ChunkError: If it can be neither read nor generated.
        """
        packed = self.table.chunks.get(coord)
        if packed is not None:
            return packed
        if not self.in_bounds(coord):
            return _AIR
        stored = Stored(self.edit_cache.saved_chunks.get(coord))
        if stored.whole is None:
            self.fetch_region(region_of(coord))
            if self.edit_cache.may_be_on_disk(coord):
                stored = self.edit_cache.read(coord)
        arrival = self.begin(coord, stored, None if stored.whole else self._generate(coord))
        while not self.advance(arrival):
            pass
        return arrival.whole.packed

    def capture(self, coord: Voxel) -> Capture:
        """A way for a job to get a chunk as it is now, or later, without bringing it into memory.

        The caller must take a lease of the table before the next write.
        """
        whole = self.edit_cache.saved_chunks.get(coord)
        packed = self.table.chunks.get(coord) or (whole and whole.packed)
        if packed:
            return Capture(lambda: packed)
        needs_disk, flags = self.edit_cache.may_be_on_disk(coord), self.blocks.tables.flags
        waiting = None
        if (pending := self.edit_cache.pending.get(coord)) is not None:
            waiting = Pending(pending.first)
            waiting.writes += pending.writes

        def read() -> PaletteChunk:
            stored = self.edit_cache.read(coord) if needs_disk else Stored()
            # If the chunk has been loaded and saved meanwhile, it holds those writes and perhaps later ones.
            writes = waiting if waiting and stored.whole_number < waiting.first else None
            base = stored.whole or SavedChunk(self._clipped(coord, self._generate(coord), flags))
            arrival = EditReplay(coord, self.size, base, stored, writes)
            while arrival.lay_next(writes, flags):
                pass
            return arrival.whole.packed

        return Capture(read, needs_disk)

    def fetch_region(self, region: SaveRegion) -> None:
        """Learn, on the spot if need be, which chunks of a region hold edits."""
        if not self.edit_cache.knows(region):
            self.edit_cache.learn(self.edit_cache.read_regions({region}))

    def read(self, lo: Voxel, hi: Voxel) -> Ids:
        """A new array of the ids in a box."""
        coords = writes.chunks_in(lo, hi, self.shift)
        out = np.empty(shape_of(lo, hi), np.uint16)
        for coord in coords:
            box = chunk_box(coord, self.shift)
            first, last = overlap(box, (lo, hi)) or box
            packed = self.fetch(coord)
            unpack(
                packed.handle,
                self.size,
                shape_of(box[0], first),
                shape_of(first, last),
                out,
                shape_of(lo, first),
            )
        return out

    def data_in(self, coord: Voxel) -> Data:
        """A chunk's voxel data, loaded on the spot if need be."""
        self.fetch(coord)
        return self._data.get(coord, NO_DATA)

    def write(self, coord: Voxel, write: Write) -> list[Undo | DeferredUndo]:
        """Apply a write that lies in one chunk, without blocking.

        Returns how to undo it; nothing if it was no edit. The caller must withdraw a `DeferredUndo` that it
        drops.
        """
        table = self.table
        packed = table.chunks.get(coord)
        if packed is None:
            whole = self.edit_cache.saved_chunks.get(coord)
            if whole is None:
                return [self._defer(coord, write)]
            self._install(coord, whole)
            packed = whole.packed
        before = self._data.get(coord, NO_DATA)
        flags = self.blocks.tables.flags
        change, data, undo = apply_with_data(packed, before, table.writable(packed), self.size, write, flags)
        if not undo:
            return []
        if data is not before:
            self._data[coord] = data
        if change is None:
            self.edit_cache.keep(coord, SavedChunk(packed, data))
        else:
            if change.packed is not packed:
                table.put(coord, change.packed, private=True)
            self.edit_cache.keep(coord, SavedChunk(change.packed, data))
            for watcher in self.watchers:
                watcher(coord, change.lo, change.hi, change.light)
        return [*undo]

    def write_voxel(self, lo: Voxel, hi: Voxel, block: int) -> list[Undo | DeferredUndo]:
        """`write` for one voxel, with a short way for the commonest case: a chunk that was just edited."""
        (x, y, z), shift, last = lo, self.shift, self.size - 1
        coord = x >> shift, y >> shift, z >> shift
        packed = self.table.chunks.get(coord)
        if packed is not None and lo not in self._data.get(coord, ()):
            index = ((x & last) << shift | y & last) << shift | z & last
            # A writable chunk was copied since the last flush, so the edit cache already has it.
            old = self._set_voxel(packed.handle, index, block, self.table.writable(packed))
            if old == block:
                return []
            if old != changes.NEEDS_COPY:
                flags = self.blocks.tables.flags
                light = relights(flags.item(old), flags.item(block))
                for watcher in self.watchers:
                    watcher(coord, lo, hi, light)
                return [_new(BoxWrite, (lo, hi, old, None))]
        return self.write(coord, BoxWrite(lo, hi, block))

    def begin(self, coord: Voxel, stored: Stored, generated: PaletteChunk | None) -> EditReplay:
        """Start to bring in a chunk from its rows and, if they hold no whole chunk, its generated voxels."""
        base = stored.whole or SavedChunk(self._clipped(coord, generated or _AIR, self.blocks.tables.flags))
        return EditReplay(coord, self.size, base, stored, self.edit_cache.pending.get(coord))

    def advance(self, arrival: EditReplay) -> bool:
        """Take one small step. Returns True once the chunk is in memory."""
        coord = arrival.coord
        if coord in self.table.chunks:  # a blocking read was quicker
            return True
        if arrival.lay_next(self.edit_cache.pending.get(coord), self.blocks.tables.flags):
            return False
        if arrival.has_writes:
            self.edit_cache.pending.pop(coord, None)
            self.edit_cache.keep(coord, arrival.whole)
        self._install(coord, arrival.whole)
        return True

    def flush(self, then: Callable[[Store], None] | None = None) -> Future[None]:
        """Start to save everything as it is now."""
        for update in self.edit_cache.before_saving:
            update()
        if self.edit_cache.unsaved:
            self.table.lease()  # later writes copy a chunk, and leave the writer's alone
        self.unloaded_unsaved = False
        return self.edit_cache.flush(then)

    def clear(self) -> None:
        for coord in list(self.table.chunks):
            self._evict(coord)
        self._spare.clear()

    def _defer(self, coord: Voxel, write: Write) -> DeferredUndo:
        promise = self.edit_cache.defer(coord, write, min(16 * writes.volume(write), self.size**3 // 2))
        if not isinstance(write, DataWrite):
            for watcher in self.watchers:
                watcher(coord, *writes.extent(write), True)
        return promise

    def _generate(self, coord: Voxel) -> PaletteChunk:
        (result,) = self.generator.chunks(np.array([coord], np.int64) << self.shift, self.size)
        if isinstance(result, Exception):
            raise chunk_error(GenerationFailed, coord, self.size, result)
        return result

    def _clipped(self, coord: Voxel, packed: PaletteChunk, flags: Flags) -> PaletteChunk:
        """The chunk with air in the part that lies outside the bounds."""
        if self.bounds is None:
            return packed
        for outside in writes.outside(chunk_box(coord, self.shift), self.bounds):
            change = apply_write(packed, False, self.size, BoxWrite(*outside, 0), flags)
            packed = packed if change is None else change.packed
        return packed

    def _install(self, coord: Voxel, whole: SavedChunk) -> None:
        if coord in self.holds:
            self.arrived.append(coord)
        else:
            if len(self._spare) >= self._most_spare:
                oldest = next(iter(self._spare))
                del self._spare[oldest]
                self._evict(oldest)
            self._spare[coord] = None
        self.table.put(coord, whole.packed)
        if whole.data:
            self._data[coord] = whole.data

    def _evict(self, coord: Voxel) -> None:
        self.table.remove(coord)
        self._data.pop(coord, None)
        self.unloaded_unsaved |= coord in self.edit_cache.saved_chunks

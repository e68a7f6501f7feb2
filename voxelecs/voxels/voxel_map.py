"""`VoxelMap`: reads and writes anywhere in the world, and decides which chunks stay in memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.registry import Blocks
from voxelecs.checks import Point, Voxel
from voxelecs.errors import GenerationFailed, NotArrived, ReadFailed, StorageError
from voxelecs.generation.bound import BoundGenerator
from voxelecs.interrupts import atomic, runs_game_code, uninterrupted
from voxelecs.jobs import ThreadPoolManager
from voxelecs.signals import Signal
from voxelecs.storage import boxes, changes
from voxelecs.storage.boxes import Box, chunk_box, overlap, shape_of
from voxelecs.storage.chunk_map import ChunkMap, Coords
from voxelecs.storage.palette_chunk import PaletteChunk, block_at, unpack
from voxelecs.voxels.chunk_errors import chunk_error
from voxelecs.voxels.dirty_tracker import DirtyBox, DirtyTracker, VoxelWrite
from voxelecs.voxels.edit_cache import EditCache
from voxelecs.voxels.edits import writes
from voxelecs.voxels.edits.apply import (
    NO_DATA,
    Data,
    Traits,
    apply_with_data,
    apply_write,
    relights,
    updated,
)
from voxelecs.voxels.edits.difference import difference, index_of
from voxelecs.voxels.edits.writes import BoxWrite, DataWrite, DensityWrite, Ids, Magnitudes, PointWrite, Write
from voxelecs.voxels.history import Step
from voxelecs.voxels.pending import DeferredUndo, Pending
from voxelecs.voxels.replay import EditReplay
from voxelecs.voxels.saving.database import DamagedFile
from voxelecs.voxels.saving.format import SaveRegion, region_of
from voxelecs.voxels.saving.rows import SavedChunk
from voxelecs.voxels.saving.store import Store, Stored

if TYPE_CHECKING:
    from voxelecs.voxels.connections import Connections

_SPARE_VOXELS = 2**26  # chunks that only blocking reads have brought in
_AIR = PaletteChunk.uniform(0)
_new = tuple.__new__  # makes a named tuple in a third of the time


class Capture(NamedTuple):
    """Call it, on any thread, for a chunk's voxels. It raises what `VoxelMap.fetch` would.

    `read` gives them with their voxel data.
    """

    read: Callable[[], SavedChunk]
    needs_disk: bool = False

    def __call__(self) -> PaletteChunk:
        return self.read().packed


class Holder(Protocol):
    """Decides which chunks stay in memory."""

    def holds(self, coord: Voxel) -> bool:
        """Whether a chunk is wanted, whether or not it has arrived."""

    def loaded_early(self, coord: Voxel) -> None:
        """A blocking read, or a write, has brought a held chunk into memory."""


class Source(Protocol):
    """Decides what chunks hold, in place of the save: see `ChunkSource`."""

    def released(self, coords: Sequence[Voxel]) -> None: ...
    def edited(self, coord: Voxel, before: SavedChunk, changed: list[tuple[Any, Any]]) -> None: ...
    def spawn_point(self, x: int, y: int) -> Point | None: ...


class VoxelMap:
    """Main thread only.

    A chunk is in `resident` while the `holder` wants it, or for a while after a blocking read. Edits of the
    others are in the `edit_cache`.

    Attributes:
        holder: Set by the world before any read or write.
        source: If there is one, only it brings chunks into memory.
        supplied: Emitted with the chunks that have come into memory, if there is a source.
        applied: Emitted with a chunk and each write that has changed it or waits for it; or with None, if it
            has changed in a way that no write describes.
        dirty: The writes that no tick has seen yet.
        written: Emitted after each write.
        edited: Emitted by the tick. While it has handlers, each dirty box keeps its chunk's old blocks.
        data_removed: Emitted at once with the voxel, the old block and the JSON text, when a write removes a
            voxel's data by replacing its block. A rollback may yet put it back.
        replayed: Emitted with the chunk's coordinate and its voxels before and after, once the writes that
            waited for it have been applied.
        saving: Emitted before each save takes its snapshot.
        before_snapshot: Emitted after that.
        emitting: Those of the two whose handlers are being called.
        unloaded_unsaved: Whether an edited chunk has left memory since the last flush.
    """

    holder: Holder
    source: Source | None = None

    def __init__(
        self,
        size: int,
        bounds: Box | None,
        blocks: Blocks,
        generator: BoundGenerator,
        store: Store | None,
        meta: dict[str, Any],
        pool: ThreadPoolManager,
        edited: Signal[Any],
    ) -> None:
        self.size, self.bounds, self.blocks, self.generator = size, bounds, blocks, generator
        self.resident = ChunkMap(size)
        self.shift = self.resident.shift
        self.edit_cache = EditCache(store, meta, blocks, pool, lambda coord: self.holder.holds(coord))
        self.dirty, self.edited = DirtyTracker(self.shift), edited
        self.written: Signal[VoxelWrite] = Signal()
        self.supplied: Signal[Sequence[Voxel]] = Signal()
        self.applied: Signal[tuple[Voxel, Write | None]] = Signal()
        self.saving: Signal[None] = Signal()
        self.before_snapshot: Signal[None] = Signal()
        self.data_removed: Signal[tuple[Voxel, int, str]] = Signal()
        self.replayed: Signal[tuple[Voxel, PaletteChunk, PaletteChunk]] = Signal()
        self._catalog = blocks.catalog
        self._connections: Connections | None = None
        self.emitting: set[Signal[None]] = set()
        self.unloaded_unsaved = False
        self._data: dict[Voxel, Data] = {}
        self._private_data: set[Voxel] = set()  # the chunks whose data has been copied since the last flush
        self._set_voxel: Callable[[int, int, int, bool], int] = changes.set_voxel.warm_up()
        self._spare: dict[Voxel, None] = {}
        self._most_spare = min(_SPARE_VOXELS // size**3, 4096)

    @property
    def connections(self) -> Connections | None:
        """None while no block connects or has two voxels."""
        if self._connections is None and self._catalog.links is not None:
            from voxelecs.voxels.connections import Connections

            self._connections = Connections(self)
        return self._connections

    @property
    def traits(self) -> Traits:
        tables = self.blocks.tables
        return _new(Traits, (tables.flags, tables.type, tables.surface, self._catalog.links))

    @property
    def has_data(self) -> bool:
        """Whether any chunk in memory may have voxel data."""
        return bool(self._data)

    def coord_of(self, voxel: Voxel) -> Voxel:
        return voxel[0] >> self.shift, voxel[1] >> self.shift, voxel[2] >> self.shift

    def in_bounds(self, coord: Voxel) -> bool:
        return self.bounds is None or overlap(chunk_box(coord, self.shift), self.bounds) is not None

    def add_generated(self, keys: Sequence[Voxel], coords: Coords, chunks: Sequence[PaletteChunk]) -> None:
        """Bring in wanted chunks that are as generated. `coords` is `keys` as an array."""
        self.resident.add_many(keys, coords, chunks)
        self._arrived(keys)

    def keep(self, keys: Sequence[Voxel]) -> None:
        """The holder now wants these chunks, so those that a blocking read brought in must not be evicted."""
        for key in keys if self._spare else ():
            self._spare.pop(key, None)

    def evict(self, keys: Sequence[Voxel], coords: Coords) -> None:
        """The holder no longer wants these chunks. `coords` is `keys` as an array."""
        self.resident.remove_many(keys, coords)
        for key in keys if self.edit_cache.knows_any or self._data else ():
            self._forget(key)
            self.edit_cache.trim(key)
        if self.source is not None:
            self.source.released(keys)

    def take_dirty(self) -> dict[Voxel, DirtyBox]:
        """Hand over the dirty boxes. The next write to each chunk copies it, so its old blocks survive."""
        self.resident.lease()
        return self.dirty.take()

    def is_as_generated(self, coord: Voxel) -> bool:
        """Whether a chunk has no known edit and no part outside the bounds, and so needs no `EditReplay`."""
        if self.bounds is not None and overlap(box := chunk_box(coord, self.shift), self.bounds) != box:
            return False
        return coord not in self.edit_cache.index

    def fetch(self, coord: Voxel) -> PaletteChunk:
        """A chunk's voxels, loaded or generated on the spot if need be. Outside the bounds, air.

        Raises:
            ChunkError: If it can be neither read nor generated.
        """
        packed = self.resident.chunks.get(coord)
        if packed is not None:
            return packed
        return self._load(coord) if self.in_bounds(coord) else _AIR

    def fetch_voxel(self, voxel: Voxel) -> int:
        """The id that a voxel has once its own chunk is in memory."""
        return block_at(self.fetch(self.coord_of(voxel)), voxel, self.size)

    def capture(self, coord: Voxel) -> Capture:
        """A way for a job to get a chunk as it is now, or later, without bringing it into memory.

        The caller must take a lease of `resident` before the next write.
        """
        if whole := self._in_memory(coord):
            self._private_data.discard(coord)
            return Capture(lambda: whole)
        needs_disk, traits = self.edit_cache.may_be_on_disk(coord), self.traits
        waiting = None
        if (pending := self.edit_cache.pending.get(coord)) is not None:
            waiting = Pending(pending.first)
            waiting.writes += pending.writes

        def read() -> SavedChunk:
            stored = self.edit_cache.read(coord) if needs_disk else Stored()
            # If the chunk has been loaded and saved meanwhile, it holds those writes and perhaps later ones.
            writes = waiting if waiting and stored.saved_number < waiting.first else None
            base = stored.saved or SavedChunk(self._clipped(coord, self._generate(coord), traits))
            replay = EditReplay(coord, self.size, base, stored, writes)
            while replay.apply_next(writes, traits):
                pass
            return replay.chunk

        return Capture(read, needs_disk)

    @uninterrupted
    def fetch_region(self, region: SaveRegion) -> None:
        """Learn, on the spot if need be, which chunks of a region hold edits."""
        if not self.edit_cache.knows(region):
            self.edit_cache.learn(self.edit_cache.read_regions({region}))

    def read(self, lo: Voxel, hi: Voxel) -> Ids:
        """A new array of the ids in a box."""
        return self._read(lo, hi, np.uint16, unpack)

    def read_magnitudes(self, lo: Voxel, hi: Voxel) -> Magnitudes:
        """Likewise for the magnitudes of their density."""
        from voxelecs.storage.density import unpack_magnitudes

        return self._read(lo, hi, np.uint8, unpack_magnitudes)

    def _read(self, lo: Voxel, hi: Voxel, dtype: type, unpack_box: Callable[..., None]) -> NDArray[Any]:
        coords = boxes.chunks_in(lo, hi, self.shift)
        out: NDArray[Any] = np.empty(shape_of(lo, hi), dtype)
        for coord in coords:
            box = chunk_box(coord, self.shift)
            first, last = overlap(box, (lo, hi)) or box
            if connections := self.connections:
                connections.prepare_read(coord, first, last)
            packed, at = self.fetch(coord), shape_of(lo, first)
            unpack_box(packed.handle, self.size, shape_of(box[0], first), shape_of(first, last), out, at)
        return out

    def data_in(self, coord: Voxel) -> Data:
        """A chunk's voxel data, loaded on the spot if need be."""
        self.fetch(coord)
        return self._data.get(coord, NO_DATA)

    def write(self, coord: Voxel, write: Write) -> Step:
        """Apply a write that lies in one chunk, without blocking.

        Returns how to undo it; nothing if it was no edit. The caller must withdraw a `DeferredUndo` that it
        drops.
        """
        resident = self.resident
        packed = resident.chunks.get(coord)
        if packed is None:
            self._raise_if_from_source(coord)
            whole = self.edit_cache.saved_chunks.get(coord)
            if whole is None:
                return [self._defer(coord, write)]
            self._install(coord, whole)
            packed = resident.chunks[coord]
        data = self._data.get(coord, NO_DATA)
        change, data_writes, undo, removed = apply_with_data(
            packed, data, resident.writable(packed), self.size, write, self.traits
        )
        if not undo:
            return []
        if self.source is not None:
            corner = chunk_box(coord, self.shift)[0]
            self.source.edited(coord, SavedChunk(packed, data), [index_of(part, corner) for part in undo])
        if self.applied.handlers:
            self.applied.emit((coord, write))
        if data_writes:
            data = self._data[coord] = updated(data, coord in self._private_data, data_writes)
            self._private_data.add(coord)
        if change is None:
            self.edit_cache.keep(coord, SavedChunk(packed, data))
        else:
            if change.packed is not packed:
                resident.put(coord, change.packed, private=True)
            self.edit_cache.keep(coord, SavedChunk(change.packed, data))
            self._note(coord, change.lo, change.hi, change.light, packed, change.packed)
            if connections := self.connections:
                connections.changed.append((change.lo, change.hi))
            for value in removed:
                self.data_removed.emit(value)
            if self.written.handlers:
                self.written.emit(VoxelWrite(coord, change.lo, change.hi, change.light))
        return [*undo]

    def write_rim(self, coord: Voxel, rim: BoxWrite | PointWrite) -> Step:
        """`write` for a rim, which lies just outside the chunk: see `edits.rims`."""
        if not self.in_bounds(coord) or (self.source is not None and coord not in self.resident.chunks):
            return []
        if not (whole := self._in_memory(coord)):
            self.applied.emit((coord, rim))
            return [self.edit_cache.defer(coord, rim, 0)]
        removal = self.traits.removal_by(rim, whole.packed, chunk_box(coord, self.shift))
        return [] if removal is None else self.write(coord, removal)

    def supply(self, coord: Voxel, whole: SavedChunk, within: Box | None, keep: bool) -> None:
        """See `ChunkSource.supply`. With `keep`, the edit cache has the chunk too."""
        old, chunk = self.resident.chunks.get(coord), chunk_box(coord, self.shift)
        if keep or coord in self.edit_cache.index:
            self.edit_cache.keep(coord, whole)
        if old is None:
            self._install(coord, whole)
            return
        self.resident.put(coord, whole.packed)
        self._data.pop(coord, None)
        self._private_data.discard(coord)
        if whole.data:
            self._data[coord] = whole.data
        if changed := difference(old, whole.packed, chunk, within or chunk, self.blocks.tables.flags):
            self._note(coord, *changed, old, whole.packed)
            self.written.emit(VoxelWrite(coord, *changed))
            if connections := self.connections:
                connections.amend(changed[:2])

    def amend(self, coord: Voxel, write: PointWrite) -> None:
        """Change a chunk in memory in a way that is no edit, since it can be worked out again."""
        change = apply_write(self.resident.chunks[coord], False, self.size, write, self.traits)
        if change is not None:
            self.resident.put(coord, change.packed)
            self.dirty.note_chunk(coord, (change.lo, change.hi))
            self.written.emit(VoxelWrite(coord, change.lo, change.hi, change.light, is_edit=False))

    def write_voxel(self, lo: Voxel, hi: Voxel, block: int) -> Step:
        """`write` for one voxel, with a fast path for the commonest case: a chunk that was just edited."""
        (x, y, z), shift, last = lo, self.shift, self.size - 1
        coord = x >> shift, y >> shift, z >> shift
        packed = self.resident.chunks.get(coord)
        if packed is not None and lo not in self._data.get(coord, ()) and self.source is None:
            index = ((x & last) << shift | y & last) << shift | z & last
            if packed.has_density and packed.stores_magnitude(index):
                return self.write(coord, BoxWrite(lo, hi, block))
            # A writable chunk was copied since the last flush, so the edit cache already has it.
            old = self._set_voxel(packed.handle, index, block, self.resident.writable(packed))
            if old == block:
                return []
            if old != changes.NEEDS_COPY:
                flags = self.blocks.tables.flags
                light = relights(flags.item(old), flags.item(block))
                self.dirty.note(coord, lo, hi, light)
                if self.written.handlers:
                    self.written.emit(_new(VoxelWrite, (coord, lo, hi, light, True)))
                if self.applied.handlers:
                    self.applied.emit((coord, _new(BoxWrite, (lo, hi, block, None))))
                return [_new(BoxWrite, (lo, hi, old, None))]
        return self.write(coord, BoxWrite(lo, hi, block))

    def begin(self, coord: Voxel, stored: Stored, generated: PaletteChunk | None) -> EditReplay:
        """Start to bring in a chunk from its rows and, if they hold no whole chunk, its generated voxels."""
        base = stored.saved or SavedChunk(self._clipped(coord, generated or _AIR, self.traits))
        return EditReplay(coord, self.size, base, stored, self.edit_cache.pending.get(coord))

    def advance(self, replay: EditReplay) -> bool:
        """Take one small step. Returns True once the chunk is in memory."""
        coord = replay.coord
        if coord in self.resident.chunks:  # a blocking read was quicker
            return True
        if replay.apply_next(self.edit_cache.pending.get(coord), self.traits):
            return False
        if replay.has_writes:
            self.edit_cache.pending.pop(coord, None)
            self.edit_cache.keep(coord, replay.chunk)
        self._install(coord, replay.chunk)
        if replay.has_writes:
            for value in replay.removed:
                self.data_removed.emit(value)
            self.replayed.emit((coord, replay.base, replay.chunk.packed))
        return True

    @atomic
    def flush(self, backup: Path | None = None, here: bool = False) -> Future[None]:
        """Start to save everything as it is now, and then to copy the save. `here` does it on this thread."""
        for signal in (self.saving, self.before_snapshot):
            if signal not in self.emitting:  # its handler may start a save
                self.emitting.add(signal)
                try:
                    signal.emit(None)
                finally:
                    self.emitting.remove(signal)
        if self.edit_cache.unsaved:
            self.resident.lease()  # later writes copy a chunk, and leave the writer's alone
        self._private_data.clear()
        self.unloaded_unsaved = False
        return self.edit_cache.flush(backup, here)

    def clear(self) -> None:
        self.resident.clear()
        self.dirty.take()
        self._data.clear()
        self._spare.clear()

    def _in_memory(self, coord: Voxel) -> SavedChunk | None:
        if (packed := self.resident.chunks.get(coord)) is None:
            return self.edit_cache.saved_chunks.get(coord)
        return SavedChunk(packed, self._data.get(coord, NO_DATA))

    def _raise_if_from_source(self, coord: Voxel) -> None:
        if self.source is not None:
            raise NotArrived(coord, "it has not arrived; world.peek tells that, and world.ready waits for it")

    def _note(
        self, coord: Voxel, lo: Voxel, hi: Voxel, light: bool, before: PaletteChunk, after: PaletteChunk
    ) -> None:
        is_first = coord not in self.dirty.boxes
        box = self.dirty.note(coord, lo, hi, light)
        if box.before is not None or (is_first and self.edited.handlers):
            box.before, box.after = box.before or before, after

    def _arrived(self, keys: Sequence[Voxel]) -> None:
        if connections := self.connections:
            connections.follow_arrivals(keys)
        if self.source is not None:
            self.supplied.emit(keys)

    @uninterrupted
    def _load(self, coord: Voxel) -> PaletteChunk:
        self._raise_if_from_source(coord)
        stored = Stored(self.edit_cache.saved_chunks.get(coord))
        if stored.saved is None:
            try:
                self.fetch_region(region_of(coord))
            except DamagedFile:  # the index is damaged, which need not mean that this chunk is
                raise
            except StorageError as error:
                raise ReadFailed(coord, str(error)) from error
            if self.edit_cache.may_be_on_disk(coord):
                stored = self.edit_cache.read(coord)
        return self._finish(self.begin(coord, stored, None if stored.saved else self._generate(coord)))

    @atomic
    def _finish(self, replay: EditReplay) -> PaletteChunk:
        while not self.advance(replay):
            pass
        return self.resident.chunks.get(replay.coord) or replay.chunk.packed

    def _defer(self, coord: Voxel, write: Write) -> DeferredUndo:
        deferred = self.edit_cache.defer(coord, write, min(16 * writes.volume(write), self.size**3 // 2))
        self.applied.emit((coord, write))
        if not isinstance(write, DataWrite):
            event = VoxelWrite(coord, *writes.extent(write), True)
            box = self.dirty.note(*event[:4])
            box.before = box.after = None
            self.written.emit(event)
        return deferred

    @runs_game_code
    def _generate(self, coord: Voxel) -> PaletteChunk:
        (result,) = self.generator.chunks(np.array([coord], np.int64) << self.shift, self.size)
        if isinstance(result, Exception):
            raise chunk_error(GenerationFailed, coord, self.size, result)
        return result

    def _clipped(self, coord: Voxel, packed: PaletteChunk, traits: Traits) -> PaletteChunk:
        """The chunk with air in the part that lies outside the bounds."""
        if self.bounds is None:
            return packed
        for outside in boxes.outside(chunk_box(coord, self.shift), self.bounds):
            parts: list[BoxWrite | DensityWrite] = [BoxWrite(*outside, 0)]
            if packed.has_density:
                parts.append(DensityWrite(*outside, _AIR.magnitudes(self.size, shape=shape_of(*outside))))
            for part in parts:
                change = apply_write(packed, False, self.size, part, traits)
                packed = packed if change is None else change.packed
        return packed

    def _forget(self, coord: Voxel) -> None:
        self._data.pop(coord, None)
        self._private_data.discard(coord)
        self.unloaded_unsaved |= coord in self.edit_cache.saved_chunks

    def _install(self, coord: Voxel, whole: SavedChunk) -> None:
        if self.holder.holds(coord):
            self.holder.loaded_early(coord)
        else:
            if len(self._spare) >= self._most_spare:
                oldest = next(iter(self._spare))
                del self._spare[oldest]
                self.resident.remove(oldest)
                self._forget(oldest)
            self._spare[coord] = None
        self.resident.put(coord, whole.packed)
        if whole.data:
            self._data[coord] = whole.data
        self._arrived([coord])

"""`EditCache`: keeps every edit, in memory until it is on disk."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from voxelecs.blocks.registry import Blocks
from voxelecs.checks import Voxel
from voxelecs.interrupts import atomic, uninterrupted
from voxelecs.jobs import AwaitableFuture, ThreadPoolManager
from voxelecs.voxels.blob_cache import BlobCache, BlobUpdate
from voxelecs.voxels.edit_index import EditIndex
from voxelecs.voxels.edits.writes import Write
from voxelecs.voxels.pending import DeferredUndo, Pending
from voxelecs.voxels.saving.format import SaveRegion, region_of
from voxelecs.voxels.saving.rows import NewWrites, SavedChunk, Snapshot
from voxelecs.voxels.saving.store import Store, Stored
from voxelecs.voxels.saving.writer import Writer


class EditCache:
    """Main thread only, apart from `read`.

    Args:
        store: The save, or None to spill to a temporary file when there is something to write.
        may_be_loading: Whether a chunk may be loading. A load may have read the disk already, so its
            pending writes stay in memory until it ends.

    Attributes:
        saved_chunks: The edited chunks whose latest state is not yet known to be on disk.
        pending: Writes to unloaded chunks, until they are on disk and nothing else needs them.
        notes: JSON text by key, saved along with the chunks.
        damaged_notes: The keys of the saved notes that cannot be read, until they are replaced.
        deferred_bytes: Roughly the memory of the pending writes and blob updates since the last snapshot.
        chunk_bytes: Likewise, of the whole chunks.
        index: The chunks that are known to hold edits.
    """

    def __init__(
        self,
        store: Store | None,
        meta: dict[str, Any],
        blocks: Blocks,
        pool: ThreadPoolManager,
        may_be_loading: Callable[[Voxel], bool],
    ) -> None:
        self.is_temporary = store is None
        self.saved_chunks: dict[Voxel, SavedChunk] = {}
        self.pending: dict[Voxel, Pending] = {}
        self.notes = {} if store is None else store.notes
        self.damaged_notes = set() if store is None else store.damaged_notes
        self.deferred_bytes = self.chunk_bytes = 0
        self.index = EditIndex()
        self.blobs = BlobCache(lambda: self._store, lambda error: self.writer.failures.append(error))
        self.writer: Writer = Writer(self._open_store, self.blobs, pool)
        self._store, self._meta, self._blocks, self._may_be_loading = store, meta, blocks, may_be_loading
        self._opening = threading.Lock()
        self._is_closed = False  # a game's own exit hook may close the world after the save at exit
        self._on_disk: int = 0 if store is None else store.meta.get("saves", 0)
        self._changes = Snapshot(self._on_disk + 1)
        self._forgetting: Iterator[None] | None = None
        # None: the file began empty, so `index` is complete.
        self._regions_read: set[SaveRegion] | None = None if store is None or store.is_new else set()
        if store is not None:
            store.start(meta, blocks)

    @property
    def unsaved(self) -> int:
        """How many chunks, notes and blobs have changed since the last snapshot."""
        changes = self._changes
        return len(changes.chunks) + len(changes.pending) + len(changes.notes) + changes.blob_updates

    def keep(self, coord: Voxel, chunk: SavedChunk) -> None:
        """Note the new state of a chunk that is in memory."""
        if coord not in self._changes.chunks:
            self.index.add(coord)
            self.chunk_bytes += chunk.packed.nbytes
        self.saved_chunks[coord] = self._changes.chunks[coord] = chunk

    def defer(self, coord: Voxel, write: Write, undo_bytes: int) -> DeferredUndo:
        """Note a write to a chunk that is not in memory. The caller must later `withdraw` the result."""
        pending, number, size = self.pending.get(coord), self._changes.number, write.nbytes
        new = self._changes.pending.get(coord)
        if pending is None:
            pending = self.pending[coord] = Pending(number)
            self.index.add(coord)
        elif pending.last != number:
            pending.begin_save(number)
        if new is None:
            new = self._changes.pending[coord] = NewWrites([], pending.first, pending.groups[-1][0])
        index = len(pending.writes)
        pending.writes.append(write)
        new.writes.append(write)
        self.deferred_bytes += size
        deferred = pending.undos[index] = DeferredUndo(coord, index, size + undo_bytes)
        return deferred

    def retract(self, deferred: DeferredUndo) -> bool:
        """Take back a chunk's latest pending write, if no load has applied it and no snapshot has it."""
        pending, unsaved = self.pending.get(deferred.coord), self._changes.pending.get(deferred.coord)
        if (
            deferred.undo is not None
            or not pending
            or not unsaved
            or deferred.index != len(pending.writes) - 1
        ):
            return False
        del pending.undos[deferred.index], pending.writes[-1], unsaved.writes[-1]
        if not unsaved.writes:
            del self._changes.pending[deferred.coord]
        if not pending.writes:
            del self.pending[deferred.coord]
        elif not unsaved.writes:
            pending.cancel_save()
            self.trim(deferred.coord)
        return True

    @atomic
    def set_note(self, key: str, text: str | None) -> None:
        if self.notes.get(key) != text or key in self.damaged_notes:
            self.damaged_notes.discard(key)
            self._changes.notes[key] = text
            if text is None:
                self.notes.pop(key, None)
            else:
                self.notes[key] = text

    @atomic
    def update_blobs(self, name: str, update: BlobUpdate, nbytes: int) -> None:
        self.blobs.queue(name, update, self._changes.blobs)
        self._changes.blob_updates += 1
        self.deferred_bytes += nbytes

    def discard(self, coord: Voxel) -> None:
        """Forget all edits of a chunk that is not in memory. It must not load before the next save ends."""
        self._changes.discarded.add(coord)
        self._changes.pending.pop(coord, None)
        if (pending := self.pending.pop(coord, None)) is not None:
            for deferred in pending.undos.values():
                deferred.undo = []
        self.index.discard(coord)

    def withdraw(self, deferred: DeferredUndo) -> None:
        """Release a deferred undo that the history no longer needs."""
        pending = self.pending.get(deferred.coord)
        if pending is not None and pending.undos.get(deferred.index) is deferred:
            del pending.undos[deferred.index]
            self.trim(deferred.coord)

    def trim(self, coord: Voxel) -> None:
        """Drop a chunk's pending writes from memory, if nothing needs them there."""
        pending = self.pending.get(coord)
        if (
            pending
            and pending.last <= self._on_disk
            and not pending.undos
            and not self._may_be_loading(coord)
        ):
            del self.pending[coord]

    def knows(self, region: SaveRegion) -> bool:
        """Whether `index` is complete for a region."""
        return self._regions_read is None or region in self._regions_read

    @property
    def knows_any(self) -> bool:
        """Whether any chunk is known to have edits."""
        return bool(self.index.tops)

    @property
    def knows_all(self) -> bool:
        """Whether `index` is complete for every region."""
        return self._regions_read is None

    def read_index(self) -> dict[SaveRegion, set[Voxel]]:
        """Every saved chunk, by region. It blocks on the disk; any thread may call it."""
        index: dict[SaveRegion, set[Voxel]] = {}
        for coord in self._open_store().all_coords():
            index.setdefault(region_of(coord), set()).add(coord)
        return index

    def learn_index(self, index: dict[SaveRegion, set[Voxel]], most: int) -> int:
        """Move whole regions out of what `read_index` found, until they hold `most` chunks. Returns how many.

        After the last region, `knows_all` is true.
        """
        count = 0
        while index and count < most:
            region, coords = index.popitem()
            self.learn({region: coords})
            count += len(coords)
        if not index:
            self._regions_read = None
        return count

    @uninterrupted
    def all_edited(self) -> list[Voxel]:
        """Every chunk that holds edits, in order. It may block on the disk."""
        if not self.knows_all:
            index = self.read_index()
            self.learn_index(index, sys.maxsize)
        return self.index.all()

    def may_be_on_disk(self, coord: Voxel) -> bool:
        return self._store is not None and (coord in self.index or not self.knows(region_of(coord)))

    def learn(self, regions: dict[SaveRegion, set[Voxel]]) -> None:
        """Add the result of `read_regions` to the index of edited chunks."""
        for region, coords in regions.items():
            if self._regions_read is not None and region not in self._regions_read:
                self._regions_read.add(region)
                self.index.add_region(region, coords)

    def read_regions(self, regions: set[SaveRegion]) -> dict[SaveRegion, set[Voxel]]:
        """The saved chunks of each region. It blocks on the disk; any thread may call it."""
        return self._open_store().coords_in(regions) if regions else {}

    def read(self, coord: Voxel) -> Stored:
        """What the save holds for a chunk. It blocks on the disk; any thread may call it."""
        return self._open_store().load(coord)

    def flush(self, backup: Path | None, here: bool) -> Future[None]:
        """Hand all changes to the writer. See `VoxelMap.flush`, which first freezes the chunks."""
        self.deferred_bytes = self.chunk_bytes = 0
        snapshot = self._changes or None
        if snapshot is not None:
            self._changes = Snapshot(snapshot.number + 1)
        elif (self.is_temporary or self._is_closed) and backup is None and not self.writer.behind:
            # There is nothing to write, and no file to check for what others have done to it.
            done = AwaitableFuture[None]()
            done.set_result(None)
            return done
        return self.writer.submit(snapshot, backup, here)

    @property
    def can_forget(self) -> bool:
        return self._forgetting is not None or bool(self.writer.written)

    def forget_some(self) -> None:
        """Drop one chunk's edits from memory, now that a save has written them. Needs `can_forget`."""
        if self._forgetting is None:
            self._forgetting = self._forget(self.writer.written.popleft())
        if next(self._forgetting, True):
            self._forgetting = None

    def forget_all(self) -> None:
        """Drop all that finished saves have written, for a program that saves and never ticks."""
        while self.can_forget:
            self.forget_some()

    @atomic
    def close(self) -> None:
        self._is_closed = True
        self.writer.close()
        if self._store is not None:
            self._store.close()
        self.saved_chunks.clear()
        self.pending.clear()
        self.index.clear()
        self._changes, self._forgetting = Snapshot(self._changes.number), None

    def _forget(self, snapshot: Snapshot) -> Iterator[None]:
        self._on_disk = snapshot.number
        while snapshot.chunks:
            coord, chunk = snapshot.chunks.popitem()
            if self.saved_chunks.get(coord) is chunk:
                del self.saved_chunks[coord]
            yield
        while snapshot.pending:
            coord = snapshot.pending.popitem()[0]
            self.trim(coord)
            if coord in self.pending and not self._may_be_loading(coord):
                self.pending[coord].drop_saved(self._on_disk)
            yield

    def _open_store(self) -> Store:
        with self._opening:
            if self._store is None:
                store = Store(None)
                store.start(self._meta, self._blocks)
                self._store = store
            return self._store

"""`Vault`: keeps every edit, in memory until it is on disk."""

from __future__ import annotations

import threading
from collections.abc import Callable, Container, Iterator
from concurrent.futures import Future
from typing import Any

from voxelecs.blocks.registry import Blocks
from voxelecs.checks import Voxel
from voxelecs.editing.apply import Undo
from voxelecs.editing.writes import Write
from voxelecs.jobs import ThreadPoolManager
from voxelecs.saving.format import Region, region_of
from voxelecs.saving.store import Snapshot, Store, Stored, Whole
from voxelecs.saving.writer import Writer


class Promise:
    """Stands in the undo history for a write to an unloaded chunk. Loading the chunk fills `undo`."""

    __slots__ = ("coord", "index", "nbytes", "undo")

    def __init__(self, coord: Voxel, index: int, nbytes: int) -> None:
        self.coord = coord
        self.index = index
        self.nbytes = nbytes
        self.undo: list[Undo] | None = None


class Pending:
    """The writes that wait for an unloaded chunk: all of those from save number `first` on."""

    __slots__ = ("first", "last", "promises", "writes")

    def __init__(self, first: int) -> None:
        self.first = self.last = first
        self.writes: list[Write] = []
        self.promises: dict[int, Promise] = {}


class Vault:
    """Main thread only, apart from `read`.

    Args:
        store: The save, or None to spill to a temporary file when there is something to write.
        held: The chunks that may be on their way in. A load may have read the disk already, so their
            pending writes stay in memory until it ends.

    Attributes:
        wholes: The edited chunks whose latest state is not yet known to be on disk.
        pending: Writes to unloaded chunks, until they are on disk and nothing else needs them.
        notes: JSON text by key, saved along with the chunks.
        before_saving: Called as each snapshot is taken, to bring notes up to date.
    """

    def __init__(
        self,
        store: Store | None,
        meta: dict[str, Any],
        blocks: Blocks,
        pool: ThreadPoolManager,
        held: Container[Voxel],
    ) -> None:
        self.is_temporary = store is None
        self.wholes: dict[Voxel, Whole] = {}
        self.pending: dict[Voxel, Pending] = {}
        self.notes = {} if store is None else store.notes
        self.before_saving: list[Callable[[], None]] = []
        self.writer = Writer(self._open_store, pool)
        self._store, self._meta, self._blocks, self._held = store, meta, blocks, held
        self._opening = threading.Lock()
        self._on_disk: int = 0 if store is None else store.meta.get("saves", 0)
        self._changes = Snapshot(self._on_disk + 1)
        self._forgetting: Iterator[None] | None = None
        self._edited: dict[Region, set[Voxel]] = {}
        # None: the file began empty, so `_edited` is complete.
        self._regions_read: set[Region] | None = None if store is None or store.is_new else set()
        if store is not None:
            store.start(meta, blocks)

    @property
    def unsaved(self) -> int:
        """How many chunks and notes have changed since the last snapshot."""
        return len(self._changes.chunks) + len(self._changes.pending) + len(self._changes.notes)

    def keep(self, coord: Voxel, whole: Whole) -> None:
        """Note the new state of a chunk that is in memory."""
        if coord not in self.wholes:
            self._edited.setdefault(region_of(coord), set()).add(coord)
        self.wholes[coord] = self._changes.chunks[coord] = whole

    def defer(self, coord: Voxel, write: Write) -> Pending:
        """Note a write to a chunk that is not in memory."""
        pending = self.pending.get(coord)
        if pending is None:
            pending = self.pending[coord] = Pending(self._changes.number)
            self._edited.setdefault(region_of(coord), set()).add(coord)
        pending.last = self._changes.number
        pending.writes.append(write)
        self._changes.pending.setdefault(coord, []).append(write)
        return pending

    def set_note(self, key: str, text: str | None) -> None:
        if self.notes.get(key) != text:
            self._changes.notes[key] = text
            if text is None:
                del self.notes[key]
            else:
                self.notes[key] = text

    def discard(self, coord: Voxel) -> None:
        """Forget all edits of a chunk that is not in memory. It must not load before the next save ends."""
        self._changes.discarded.add(coord)
        self._changes.pending.pop(coord, None)
        if (pending := self.pending.pop(coord, None)) is not None:
            for promise in pending.promises.values():
                promise.undo = []
        self._edited.get(region_of(coord), set()).discard(coord)

    def withdraw(self, promise: Promise) -> None:
        """The history no longer needs this promise."""
        pending = self.pending.get(promise.coord)
        if pending is not None and pending.promises.get(promise.index) is promise:
            del pending.promises[promise.index]
            self.trim(promise.coord)

    def trim(self, coord: Voxel) -> None:
        """Drop a chunk's pending writes from memory, if nothing needs them there."""
        pending = self.pending.get(coord)
        if pending and pending.last <= self._on_disk and not pending.promises and coord not in self._held:
            del self.pending[coord]

    def knows(self, region: Region) -> bool:
        """Whether `edited_in` is complete for a region."""
        return self._regions_read is None or region in self._regions_read

    def edited_in(self, region: Region) -> set[Voxel] | frozenset[Voxel]:
        return self._edited.get(region, frozenset())

    def is_edited(self, coord: Voxel) -> bool:
        return coord in self.edited_in(region_of(coord))

    def may_be_on_disk(self, coord: Voxel) -> bool:
        return self._store is not None and (self.is_edited(coord) or not self.knows(region_of(coord)))

    def learn(self, regions: dict[Region, set[Voxel]]) -> None:
        """Take in what `read_regions` found."""
        for region, coords in regions.items():
            if self._regions_read is not None and region not in self._regions_read:
                self._regions_read.add(region)
                if coords:
                    self._edited.setdefault(region, set()).update(coords)

    def read_regions(self, regions: set[Region]) -> dict[Region, set[Voxel]]:
        """The saved chunks of each region. It blocks on the disk; any thread may call it."""
        return self._open_store().coords_in(regions) if regions else {}

    def read(self, coord: Voxel) -> Stored:
        """A chunk's rows. It blocks on the disk; any thread may call it."""
        return self._open_store().load(coord)

    def flush(self, then: Callable[[Store], None] | None = None) -> Future[None]:
        """Hand all changes to the writer. The caller must have frozen the chunks with a lease."""
        for update in self.before_saving:
            update()
        if not self._changes:
            return self.writer.submit(None, then)
        snapshot, self._changes = self._changes, Snapshot(self._changes.number + 1)
        return self.writer.submit(snapshot, then)

    @property
    def can_forget(self) -> bool:
        return self._forgetting is not None or bool(self.writer.written)

    def forget_some(self) -> None:
        """Free a little of the memory that finished saves have made spare. See `can_forget`."""
        if self._forgetting is None:
            self._forgetting = self._forget(self.writer.written.popleft())
        if next(self._forgetting, True):
            self._forgetting = None

    def close(self) -> None:
        if self._store is not None:
            self._store.close()
        self.wholes.clear()
        self.pending.clear()
        self.writer.written.clear()

    def _forget(self, snapshot: Snapshot) -> Iterator[None]:
        self._on_disk = snapshot.number
        while snapshot.chunks:
            coord, whole = snapshot.chunks.popitem()
            if self.wholes.get(coord) is whole:
                del self.wholes[coord]
            yield
        while snapshot.pending:
            self.trim(snapshot.pending.popitem()[0])
            yield

    def _open_store(self) -> Store:
        with self._opening:
            if self._store is None:
                store = Store(None)
                store.start(self._meta, self._blocks)
                self._store = store
            return self._store

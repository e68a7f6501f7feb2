"""`EditCache`: keeps every edit, in memory until it is on disk."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future
from typing import Any

from voxelecs.blocks.registry import Blocks
from voxelecs.checks import Voxel
from voxelecs.jobs import ThreadPoolManager
from voxelecs.voxels.edits.apply import Undo
from voxelecs.voxels.edits.writes import Write
from voxelecs.voxels.saving.format import SaveRegion, region_of
from voxelecs.voxels.saving.store import SavedChunk, Snapshot, Store, Stored
from voxelecs.voxels.saving.writer import Writer


class DeferredUndo:
    """The undo history's entry for a write to an unloaded chunk. Loading the chunk fills `undo`."""

    __slots__ = ("coord", "index", "nbytes", "undo")

    def __init__(self, coord: Voxel, index: int, nbytes: int) -> None:
        self.coord = coord
        self.index = index
        self.nbytes = nbytes
        self.undo: list[Undo] | None = None


class Pending:
    """The writes to apply to an unloaded chunk when it loads: all those from save number `first` on.

    Attributes:
        undos: The deferred undos that the history still needs, by index into `writes`.
        starts: For each save that holds some of the writes: its number, and the index of its first write.
    """

    __slots__ = ("starts", "undos", "writes")

    def __init__(self, first: int) -> None:
        self.writes: list[Write] = []
        self.undos: dict[int, DeferredUndo] = {}
        self.starts = [(first, 0)]

    @property
    def first(self) -> int:
        return self.starts[0][0]

    @property
    def last(self) -> int:
        return self.starts[-1][0]

    def drop_saved(self, on_disk: int) -> None:
        """Drop the oldest saves' writes, if they are on disk and no deferred undo needs them."""
        needed = min(self.undos, default=len(self.writes))
        count = 0
        for (number, _), (_, end) in itertools.pairwise(self.starts):
            if number > on_disk or end > needed:
                break
            count += 1
        gone = self.starts[count][1]
        if 2 * gone >= len(self.writes):  # only if at least half go, to amortise the renumbering
            del self.writes[:gone]
            self.starts = [(number, start - gone) for number, start in self.starts[count:]]
            for deferred in self.undos.values():
                deferred.index -= gone
            self.undos = {deferred.index: deferred for deferred in self.undos.values()}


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
        deferred_bytes: Roughly the memory of the pending writes made since the last snapshot.
        tops: For each region of the save with known edits, the z of its highest edited chunk.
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
        self.deferred_bytes = 0
        self.tops: dict[SaveRegion, int] = {}
        self.writer = Writer(self._open_store, pool)
        self._store, self._meta, self._blocks, self._may_be_loading = store, meta, blocks, may_be_loading
        self._opening = threading.Lock()
        self._on_disk: int = 0 if store is None else store.meta.get("saves", 0)
        self._changes = Snapshot(self._on_disk + 1)
        self._forgetting: Iterator[None] | None = None
        self._edited: dict[SaveRegion, set[Voxel]] = {}
        # None: the file began empty, so `_edited` is complete.
        self._regions_read: set[SaveRegion] | None = None if store is None or store.is_new else set()
        if store is not None:
            store.start(meta, blocks)

    @property
    def unsaved(self) -> int:
        """How many chunks and notes have changed since the last snapshot."""
        return len(self._changes.chunks) + len(self._changes.pending) + len(self._changes.notes)

    def keep(self, coord: Voxel, chunk: SavedChunk) -> None:
        """Note the new state of a chunk that is in memory."""
        if coord not in self.saved_chunks:
            self._note_edited(region_of(coord), [coord])
        self.saved_chunks[coord] = self._changes.chunks[coord] = chunk

    def defer(self, coord: Voxel, write: Write, undo_bytes: int) -> DeferredUndo:
        """Note a write to a chunk that is not in memory. The caller must later `withdraw` the result."""
        pending, number, size = self.pending.get(coord), self._changes.number, write.nbytes
        if pending is None:
            pending = self.pending[coord] = Pending(number)
            self._note_edited(region_of(coord), [coord])
        index = len(pending.writes)
        if pending.last != number:
            pending.starts.append((number, index))
        pending.writes.append(write)
        self._changes.pending.setdefault(coord, []).append(write)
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
        del pending.undos[deferred.index], pending.writes[-1], unsaved[-1]
        if not unsaved:
            del self._changes.pending[deferred.coord]
        if not pending.writes:
            del self.pending[deferred.coord]
        elif not unsaved:
            pending.starts.pop()
            self.trim(deferred.coord)
        return True

    def set_note(self, key: str, text: str | None) -> None:
        if self.notes.get(key) != text or key in self.damaged_notes:
            self.damaged_notes.discard(key)
            self._changes.notes[key] = text
            if text is None:
                self.notes.pop(key, None)
            else:
                self.notes[key] = text

    def discard(self, coord: Voxel) -> None:
        """Forget all edits of a chunk that is not in memory. It must not load before the next save ends."""
        self._changes.discarded.add(coord)
        self._changes.pending.pop(coord, None)
        if (pending := self.pending.pop(coord, None)) is not None:
            for deferred in pending.undos.values():
                deferred.undo = []
        self._edited.get(region_of(coord), set()).discard(coord)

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
        """Whether `edited_in` is complete for a region."""
        return self._regions_read is None or region in self._regions_read

    def edited_in(self, region: SaveRegion) -> set[Voxel] | frozenset[Voxel]:
        return self._edited.get(region, frozenset())

    def is_edited(self, coord: Voxel) -> bool:
        return coord in self.edited_in(region_of(coord))

    @property
    def knows_any(self) -> bool:
        """Whether any chunk is known to have edits."""
        return bool(self.tops)

    @property
    def knows_all(self) -> bool:
        """Whether `edited_in` is complete for every region."""
        return self._regions_read is None

    def read_index(self) -> dict[SaveRegion, set[Voxel]]:
        """Every saved chunk, by region. It blocks on the disk; any thread may call it."""
        index: dict[SaveRegion, set[Voxel]] = {}
        for coord in self._open_store().all_coords():
            index.setdefault(region_of(coord), set()).add(coord)
        return index

    def learn_index(self, index: dict[SaveRegion, set[Voxel]], most: int) -> None:
        """Move up to `most` regions out of what `read_index` found. After the last, `knows_all` is true."""
        self.learn(dict(index.popitem() for _ in range(min(most, len(index)))))
        if not index:
            self._regions_read = None

    def all_edited(self) -> list[Voxel]:
        """Every chunk that holds edits, in order. It may block on the disk."""
        if not self.knows_all:
            index = self.read_index()
            self.learn_index(index, len(index))
        return sorted(itertools.chain.from_iterable(self._edited.values()))

    def edited_between(self, first: Voxel, last: Voxel) -> list[Voxel]:
        """The edited chunks from `first` to `last` inclusive, as far as they are known."""
        (x0, y0, z0), (x1, y1, z1) = first, last
        xs, ys = (range(a, b + 1) for a, b in zip(region_of(first), region_of(last), strict=True))
        if len(xs) * len(ys) <= len(self._edited):
            regions: Iterable[SaveRegion] = itertools.product(xs, ys)
        else:
            regions = [region for region in self._edited if region[0] in xs and region[1] in ys]
        return [
            (x, y, z)
            for region in regions
            for x, y, z in self._edited.get(region, ())
            if x0 <= x <= x1 and y0 <= y <= y1 and z0 <= z <= z1
        ]

    def may_be_on_disk(self, coord: Voxel) -> bool:
        return self._store is not None and (self.is_edited(coord) or not self.knows(region_of(coord)))

    def learn(self, regions: dict[SaveRegion, set[Voxel]]) -> None:
        """Add the result of `read_regions` to the index of edited chunks."""
        for region, coords in regions.items():
            if self._regions_read is not None and region not in self._regions_read:
                self._regions_read.add(region)
                if coords:
                    self._note_edited(region, coords)

    def read_regions(self, regions: set[SaveRegion]) -> dict[SaveRegion, set[Voxel]]:
        """The saved chunks of each region. It blocks on the disk; any thread may call it."""
        return self._open_store().coords_in(regions) if regions else {}

    def read(self, coord: Voxel) -> Stored:
        """What the save holds for a chunk. It blocks on the disk; any thread may call it."""
        return self._open_store().load(coord)

    def flush(self, then: Callable[[Store], None] | None = None) -> Future[None]:
        """Hand all changes to the writer. See `VoxelMap.flush`, which first freezes the chunks."""
        self.deferred_bytes = 0
        if not self._changes:
            return self.writer.submit(None, then)
        snapshot, self._changes = self._changes, Snapshot(self._changes.number + 1)
        return self.writer.submit(snapshot, then)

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

    def close(self) -> None:
        self.writer.close()
        if self._store is not None:
            self._store.close()
        self.saved_chunks.clear()
        self.pending.clear()
        self._edited.clear()
        self.tops.clear()
        self._changes, self._forgetting = Snapshot(self._changes.number), None

    def _note_edited(self, region: SaveRegion, coords: Collection[Voxel]) -> None:
        self._edited.setdefault(region, set()).update(coords)
        top = max(z for _, _, z in coords)
        self.tops[region] = max(top, self.tops.get(region, top))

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

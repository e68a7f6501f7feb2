"""`SavedUpdates`: keeps pending block updates in the save, each with its chunk.

The main thread only submits the calls that have been added and taken since last time. A worker sorts them by
chunk, and rewrites the blobs of those chunks. What waits for an inactive chunk is in its blob alone.
"""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Iterator

import numpy as np

from voxelecs import JobQueue, PoolCategory, RawVoxels, StorageError, VoxelWorld
from voxelecs.checks import Voxel
from voxelecs.features.block_updates import entries
from voxelecs.features.block_updates.cells import ANY, BLOCK, CALL_WIDTH, DISPLACED, EVENT, TICK, Rows
from voxelecs.features.block_updates.changes import boxes_of
from voxelecs.features.block_updates.clocks import STOPPED, Clocks, Origins, origins_of
from voxelecs.features.block_updates.displaced import as_calls
from voxelecs.features.block_updates.entries import KIND, NAME, NO_ENTRIES, STEP, Entries
from voxelecs.features.block_updates.stepper import Stepper, TimeSlices, run_on_worker
from voxelecs.features.block_updates.tick_queue import CallBucket, grouped

KEY = "rules"  # of the blobs, and of the note that holds the clocks
UNREADABLE_KEY = "rules:unreadable"

_MAX_SET_ASIDE = 1024  # items; more are submitted without waiting for a save
_ITEM_BYTES = 200
_CHUNKS_A_READ = 512
_STEPS_A_SLICE = 256
_RETRY_SECONDS = 2.0

ChunkEntries = tuple[Rows, Rows]  # entries, and the (N, 3) chunk in whose blob each belongs
Found = dict[Voxel, Entries | ValueError]


class SavedUpdates:
    """Main thread only.

    Attributes:
        to_load: The active chunks whose blobs have yet to be read.
        is_stale: Whether the step under way, or the next one's changes, may differ from the save's.
    """

    def __init__(self, world: VoxelWorld, stepper: Stepper) -> None:
        self._world, self._stepper, self._voxels = world, stepper, world.resource(RawVoxels)
        self._queue, self._changes, self._shift = stepper.tick_queue, stepper.changes, self._voxels.map.shift
        self._jobs = JobQueue(world)
        self._jobs.category = PoolCategory.FILE_IO
        self.to_load: set[Voxel] = set()
        self.is_stale = False
        self._without_rule: set[Voxel] = set()  # active chunks with entries for which there is no rule
        self._unread: set[Voxel] = set()  # those that the disk has failed to read
        self._retry_in = 0.0
        self._restored: set[Voxel] = set()  # chunks whose later calls are all in the tick queue already
        self._moved: list[ChunkEntries] = []  # entries that have moved from their blobs to the tick queue
        self._running: Callable[[], ChunkEntries] | None = None  # what the last save found under way
        self._has_blobs = False
        self._clocks = self._read_clocks()

    def activate(self, coords: list[Voxel]) -> None:
        if self._has_blobs or self._queue.waiting or self._changes.inactive:
            self.to_load.update(coords)

    def deactivate(self, coord: Voxel) -> None:
        for coords in (self.to_load, self._without_rule, self._unread):
            coords.discard(coord)

    def rules_changed(self) -> None:
        self._clocks.start(self._stepper.rulebook.types_with(TICK), self._stepper.step)
        self.to_load |= self._without_rule
        self._without_rule = set()

    def retry_failed_reads(self, dt: float) -> None:
        self._retry_in -= dt
        if self._unread and self._retry_in <= 0:
            self.to_load |= self._unread
            self._retry_in = _RETRY_SECONDS

    def spill(self) -> None:
        """Submit what waits for inactive chunks, if there is much."""
        if len(self._queue.waiting) + len(self._changes.inactive) > _MAX_SET_ASIDE:
            self._submit({}, None)

    def save(self) -> None:
        """Submit everything, for the save that is about to take its snapshot."""
        if self.is_stale or self._queue.unsaved or self._has_blob_changes:
            self._submit(self._queue.take_unsaved(), self._under_way())
            self.is_stale = False
        if self._has_blobs:
            self._voxels.set_note(KEY, self._clocks.note(self._stepper.step, self._queue.latest))

    def load(self) -> TimeSlices:
        """Move the entries of the chunks in `to_load` to the tick queue and the changes, between steps."""
        for _ in range(0, len(self.to_load), _CHUNKS_A_READ):
            coords = [self.to_load.pop() for _ in range(min(len(self.to_load), _CHUNKS_A_READ))]
            if self._has_blob_changes or self._running is not None:
                self._submit({}, None)
            read = functools.partial(self._read, coords)
            found = (yield from run_on_worker(self._jobs, read)) if self._world.pool.threads else None
            if found is None:
                found = read()
            if isinstance(found, BaseException):
                self._failed(coords, found)
                continue
            self._unread.difference_update(coords)
            for coord, saved in found.items():
                if isinstance(saved, ValueError):
                    self._jobs.report(
                        StorageError(f"chunk {tuple(coord)}: its block updates cannot be read: {saved}")
                    )
                elif coord in self._changes.active:
                    yield from self._enqueue(coord, saved)
                yield False

    @property
    def _has_blob_changes(self) -> bool:
        return bool(self._moved or self._queue.taken or self._queue.waiting or self._changes.inactive)

    def _read(self, coords: list[Voxel]) -> Found | StorageError:
        """On any thread."""
        try:
            blobs = self._voxels.read_blobs(KEY, coords)
        except StorageError as error:
            return error
        found: Found = {}
        for coord, blob in blobs.items():
            try:
                found[coord] = entries.decode(blob, coord, self._shift)
            except ValueError as error:
                found[coord] = error
        return found

    def _failed(self, coords: list[Voxel], error: BaseException) -> None:
        is_first_failure = not self._unread
        self._retry_in = _RETRY_SECONDS
        self._unread.update(coord for coord in coords if coord in self._changes.active)
        if is_first_failure and isinstance(error, Exception):
            self._jobs.report(error, f"{error}; some block updates wait until it can be read")

    def _enqueue(self, coord: Voxel, saved: Entries) -> TimeSlices:
        """Queue the entries for which there are rules. Those that are not due yet also stay in the blob."""
        rulebook, blocks, rows = self._stepper.rulebook, self._world.blocks, saved.rows
        is_named = entries.named(rows)
        ids = np.array([blocks.id_of(name) if name in blocks else ANY for name in saved.names], np.int64)
        rows[is_named, NAME] = ids[rows[is_named, NAME]]
        is_box = entries.boxes(rows)
        wanted = np.where(
            is_box, rulebook.listening != 0, rulebook.listening >> rows[:, KIND].clip(0) & 1 == 1
        )
        for (event, block), which in grouped(np.flatnonzero(is_named), rows[is_named][:, [KIND, NAME]]):
            has_rule = (
                rulebook.longest_fall > 0 if event == DISPLACED else rulebook.type_has_rule(event, block)
            )
            wanted[which] = block != ANY and has_rule
        if not (is_complete := bool(wanted.all())):
            self._without_rule.add(coord)
        rows, is_box, now = rows[wanted], is_box[wanted], self._stepper.step
        steps = rows[:, STEP] - origins_of(self._clocks.origins, rows[:, KIND], rows[:, NAME])
        is_later = ~is_box & (steps > now)
        if not is_later.all():
            self._moved.append((rows[~is_later], np.tile(coord, ((~is_later).sum(), 1))))
            self.is_stale = True
        for kind, x0, y0, z0, x1, y1, z1 in rows[is_box].tolist():
            self._changes.add_box((x0, y0, z0), (x1, y1, z1), kind)
        is_displaced = rows[:, KIND] == DISPLACED
        self._stepper.displaced.add_calls(entries.to_calls(rows[is_displaced]), now)
        if (is_overdue := ~is_box & ~is_later & ~is_displaced).any():
            self._queue.add_at(entries.to_calls(rows[is_overdue]), now + 1)
        if is_later.any() and coord not in self._restored:
            if is_complete:
                self._restored.add(coord)
            for count, ((step,), calls) in enumerate(
                grouped(entries.to_calls(rows[is_later]), steps[is_later, None])
            ):
                self._queue.restore(calls, step)
                if count % _STEPS_A_SLICE == _STEPS_A_SLICE - 1:
                    yield False

    def _under_way(self) -> Callable[[], ChunkEntries] | None:
        """A function, for any thread, that gives the calls and changes which have left the tick queue."""
        stepper, shift = self._stepper, self._shift
        calls = [*stepper.unplanned, *stepper.interrupted]
        calls += [batch.calls[batch.done :] for batch in stepper.batches]
        changes, types = self._changes.unhandled(), self._changes.types
        displaced = dict(stepper.displaced.entries)

        @functools.cache
        def chunk_entries() -> ChunkEntries:
            parts = [entries.from_calls(part, 0) for part in (*calls, as_calls(displaced))]
            parts += [boxes_of(change, 1 << shift, types) for change in changes]
            return _in_own_chunks(parts, shift)

        return chunk_entries if calls or changes or displaced else None

    def _submit(self, unsaved: dict[int, CallBucket], running: Callable[[], ChunkEntries] | None) -> None:
        queue, origins = self._queue, self._clocks.origins
        shift, name_of = self._shift, self._world.blocks.type_of
        moved, taken, waiting, inactive = self._moved, queue.taken, queue.waiting, self._changes.inactive
        self._moved, queue.taken, queue.waiting, self._changes.inactive = [], {}, [], []
        was_running, self._running = self._running, running
        self.is_stale |= was_running is not None
        if not (moved or taken or waiting or inactive or unsaved or running or was_running):
            return

        def update(read: Callable[[Voxel], bytes | None]) -> dict[Voxel, bytes | None]:
            boxes = _in_own_chunks([_stacked(inactive)], shift)
            removed = [*moved, _scheduled(taken, origins, shift), *([was_running()] if was_running else [])]
            added = [boxes, _scheduled(unsaved, origins, shift), *([running()] if running else [])]
            added += [(entries.from_calls(calls, 0), coords) for calls, coords in waiting]
            return dict(
                _rewritten(read, _by_chunk(removed), _by_chunk(added), _by_chunk([boxes]), shift, name_of)
            )

        self._has_blobs = True
        self._voxels.update_blobs(KEY, update, _ITEM_BYTES * (len(moved) + len(waiting) + len(inactive)))

    def _read_clocks(self) -> Clocks:
        text = self._voxels.note(KEY)
        is_damaged = self._voxels.is_note_damaged(KEY)
        self._has_blobs, cause = is_damaged or text is not None, "it is damaged"
        try:
            if not is_damaged:
                return Clocks(self._world.blocks, text)
        except ValueError as error:
            self._voxels.set_note(UNREADABLE_KEY, text)
            self._voxels.set_note(KEY, None)
            cause = str(error)
        message = f"the save's note of block updates cannot be read, so saved ticks come at once: {cause}"
        self._world.call_soon(self._jobs.report, StorageError(message))
        # No clock runs faster than a step a millisecond, so this is later than the lost ones ever were.
        return Clocks(self._world.blocks, start=time.time_ns() // 10**6)


def _stacked(boxes: list[tuple[int, ...] | Rows]) -> Rows:
    singles = np.array([box for box in boxes if isinstance(box, tuple)], np.int64).reshape(-1, entries.WIDTH)
    return np.concatenate([singles, *(box for box in boxes if not isinstance(box, tuple))])


def _in_own_chunks(parts: list[Rows], shift: int) -> ChunkEntries:
    rows = np.concatenate([NO_ENTRIES, *parts])
    return rows, rows[:, 1:4] >> shift


def _scheduled(buckets: dict[int, CallBucket], origins: Origins, shift: int) -> ChunkEntries:
    parts = [(step, calls) for step, bucket in buckets.items() for calls in bucket.arrays()]
    steps = np.repeat(np.array([step for step, _ in parts], np.int64), [len(calls) for _, calls in parts])
    calls = np.concatenate([np.empty((0, CALL_WIDTH), np.int64), *(calls for _, calls in parts)])
    starts = origins_of(origins, calls[:, EVENT], calls[:, BLOCK])
    has_rule = starts != STOPPED
    return _in_own_chunks([entries.from_calls(calls[has_rule], steps[has_rule] + starts[has_rule])], shift)


def _by_chunk(parts: list[ChunkEntries]) -> dict[Voxel, Rows]:
    rows, coords = map(np.concatenate, zip(*parts, strict=True))
    return {(x, y, z): part for (x, y, z), part in grouped(rows, coords)}


def _rewritten(
    read: Callable[[Voxel], bytes | None],
    removed: dict[Voxel, Rows],
    added: dict[Voxel, Rows],
    inactive: dict[Voxel, Rows],
    shift: int,
    name_of: Callable[[int], str],
) -> Iterator[tuple[Voxel, bytes | None]]:
    """The blobs that change."""
    for coord in removed.keys() | added.keys():
        blob = read(coord)
        try:
            old = entries.decode(blob, coord, shift)
        except ValueError:  # loading reports it
            old = Entries([], NO_ENTRIES)
        new = entries.changed(old, removed.get(coord, NO_ENTRIES), added.get(coord, NO_ENTRIES), name_of)
        if (encoded := entries.encode(entries.with_few_boxes(new) if coord in inactive else new)) != blob:
            yield coord, encoded

"""`Writer`: takes snapshots from the main thread and writes them, in order, as `FILE_IO` jobs."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from voxelecs.checks import Voxel
from voxelecs.errors import QueueFull, StorageError, UsageError
from voxelecs.interrupts import atomic
from voxelecs.jobs import AwaitableFuture, Job, PoolCategory, PoolError, ThreadPoolManager
from voxelecs.voxels.blob_cache import BlobCache
from voxelecs.voxels.saving.rows import Snapshot
from voxelecs.voxels.saving.store import Store


class SaveFuture(AwaitableFuture[None]):
    """Done when earlier edits are on disk. Waiting for it does the work if no worker has begun it."""

    def __init__(self, drain: Callable[[], None]) -> None:
        super().__init__()
        self._drain = drain
        self.job: Job[Any] | None = None
        self.set_running_or_notify_cancel()  # a save cannot be cancelled

    def result(self, timeout: float | None = None) -> None:
        self._write_if_not_started()
        super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._write_if_not_started()
        return super().exception(timeout)

    @atomic
    def _write_if_not_started(self) -> None:
        if not self.done() and (self.job is None or self.job.cancel()):
            self._drain()


class Writer:
    """A snapshot that fails to be written stays in the queue, and goes out with the next.

    Attributes:
        written: Snapshots that are on disk, for the main thread to take.
        failures: Errors, for the main thread to take.
        has_failed: Whether the last write failed.
    """

    def __init__(self, store: Callable[[], Store], blobs: BlobCache, pool: ThreadPoolManager) -> None:
        self._store, self._blobs, self._pool = store, blobs, pool
        self._write_lock = threading.Lock()  # never taken in a tick, unless the pool has no threads
        self._queue: deque[Snapshot] = deque()
        self._waiting: deque[tuple[SaveFuture, Path | None]] = deque()
        self._job: Job[Any] | None = None
        self.written: deque[Snapshot] = deque()
        self.failures: deque[StorageError] = deque(maxlen=8)
        self.has_failed = False
        self._process = os.getpid()

    @property
    def behind(self) -> bool:
        """Whether a snapshot waits, or the save may lack earlier ones."""
        return bool(self._queue) or self.has_failed

    @property
    def has_callers(self) -> bool:
        """Whether a save or a backup has been asked for, and its future is not done."""
        return bool(self._waiting)

    @property
    def busy(self) -> bool:
        return self._job is not None and not self._job.done()

    def submit(self, snapshot: Snapshot | None, backup: Path | None, here: bool) -> Future[None]:
        """Queue a snapshot. The future is done when it and all before it are in the save, or in `backup`.

        With `here`, they are written on this thread.
        """
        future = SaveFuture(self.drain)
        if snapshot is not None:
            self._queue.append(snapshot)
        self._waiting.append((future, backup))
        if not here:
            try:
                future.job = self._job = self._pool.spawn(PoolCategory.FILE_IO, self.drain)
            except QueueFull:
                pass  # the next autosave, or a waiter, does it
            except PoolError:  # closed: no worker will ever come
                here = True
        if here:
            self.drain()
        return future

    @atomic
    def drain(self) -> None:
        """Write all that is queued, on this thread."""
        if self._process != os.getpid():
            raise UsageError("this save belongs to the process from which this one was forked")
        with self._write_lock:
            # List the waiting callers before the snapshots: each caller's snapshot was queued before the
            # caller was, so this write covers it.
            waiting = [self._waiting[i] for i in range(len(self._waiting))]
            if not (waiting or self._queue):
                return
            snapshots = [self._queue[i] for i in range(len(self._queue))]
            if failure := _attempt(self._write, snapshots):
                self.failures.append(failure)
            self.has_failed = failure is not None
            unwritten = snapshots if failure else []
            errors = [
                failure if path is None else _attempt(self._back_up, path, unwritten) for _, path in waiting
            ]
            for _ in waiting:
                self._waiting.popleft()
        # Outside the lock, since a callback may wait for another save.
        for (future, _), error in zip(waiting, errors, strict=True):
            if error:
                future.set_exception(error)
            else:
                future.set_result(None)

    def close(self) -> None:
        """Finish the backups that were asked for, wait for a write under way, and give up the rest."""
        if any(backup is not None for _, backup in self._waiting.copy()):
            self.drain()
        with self._write_lock:
            waiting = list(self._waiting)
            for work in (self._queue, self._waiting, self.written):
                work.clear()
        self.has_failed = False
        for future, _ in waiting:
            future.set_exception(StorageError("the world was closed without saving"))

    def _write(self, snapshots: list[Snapshot]) -> None:
        newer: set[Voxel] = set()
        # Keep only each chunk's newest state, or they would pile up while the disk is full.
        for snapshot in reversed(snapshots):
            for coord in newer.intersection(snapshot.chunks):
                del snapshot.chunks[coord]
                snapshot.pending.pop(coord, None)
            newer.update(snapshot.chunks)
        self._blobs.run_updates()
        self._blobs.drop_replaced([snapshot.blobs for snapshot in snapshots])
        self._store().write(snapshots)
        for snapshot in snapshots:
            self._blobs.forget(snapshot.blobs)
            self.written.append(self._queue.popleft())

    def _back_up(self, path: Path, unwritten: list[Snapshot]) -> None:
        self._blobs.run_updates()
        self._store().backup(path, unwritten)


def _attempt(work: Callable[..., None], *args: Any) -> StorageError | None:
    try:
        work(*args)
    except StorageError as error:
        return error
    except Exception as error:
        failure = StorageError(f"cannot save: {error!r}")
        failure.__cause__ = error
        return failure
    return None

"""`Writer`: takes snapshots from the main thread and writes them, in order, as `FILE_IO` jobs."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from voxelecs.checks import Voxel
from voxelecs.errors import QueueFull, StorageError
from voxelecs.jobs import AwaitableFuture, Job, PoolCategory, PoolError, ThreadPoolManager
from voxelecs.voxels.saving.store import Snapshot, Store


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

    def _write_if_not_started(self) -> None:
        if not self.done() and (self.job is None or self.job.cancel()):
            self._drain()


class Writer:
    """A snapshot that fails to be written stays in the queue, and goes out with the next.

    Attributes:
        written: Snapshots that are on disk, for the main thread to take.
        failures: Errors, for the main thread to take.
    """

    def __init__(self, store: Callable[[], Store], pool: ThreadPoolManager) -> None:
        self._store = store
        self._pool = pool
        self._write_lock = threading.Lock()  # never taken in a tick, unless the pool has no threads
        self._queue: deque[Snapshot] = deque()
        self._waiting: deque[tuple[SaveFuture, Callable[[Store], None] | None]] = deque()
        self._job: Job[Any] | None = None
        self.written: deque[Snapshot] = deque()
        self.failures: deque[StorageError] = deque(maxlen=8)

    @property
    def behind(self) -> bool:
        """Whether a snapshot or a caller still waits."""
        return bool(self._queue or self._waiting)

    @property
    def busy(self) -> bool:
        return self._job is not None and not self._job.done()

    def submit(self, snapshot: Snapshot | None, then: Callable[[Store], None] | None = None) -> Future[None]:
        """Queue a snapshot. The future is done when it and all before it are written and `then` has run."""
        future = SaveFuture(self.drain)
        if snapshot is not None:
            self._queue.append(snapshot)
        if not self.behind and then is None:
            future.set_result(None)
            return future
        self._waiting.append((future, then))
        try:
            future.job = self._job = self._pool.spawn(PoolCategory.FILE_IO, self.drain)
        except QueueFull:
            pass  # the next autosave, or a waiter, does it
        except PoolError:  # closed: no worker will ever come
            self.drain()
        return future

    def drain(self) -> None:
        """Write all that is queued, on this thread."""
        with self._write_lock:
            # List the waiting callers before the snapshots: each caller's snapshot was queued before the
            # caller was, so this write covers it. They stay in `_waiting` until the write is over, in case
            # Ctrl-C interrupts it.
            waiting = [self._waiting[i] for i in range(len(self._waiting))]
            failure = self._attempt(self._write_queue) if self._queue else None
            if failure is not None:
                self.failures.append(failure)
            errors = [failure or (then and self._attempt(then)) for _, then in waiting]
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
        if any(then is not None for _, then in self._waiting.copy()):
            self.drain()
        with self._write_lock:
            waiting = list(self._waiting)
            for work in (self._queue, self._waiting, self.written):
                work.clear()
        for future, _ in waiting:
            future.set_exception(StorageError("the world was closed without saving"))

    def _write_queue(self, store: Store) -> None:
        snapshots = [self._queue[i] for i in range(len(self._queue))]
        newer: set[Voxel] = set()
        # Keep only each chunk's newest state, or they would pile up while the disk is full.
        for snapshot in reversed(snapshots):
            for coord in newer.intersection(snapshot.chunks):
                del snapshot.chunks[coord]
                snapshot.pending.pop(coord, None)
            newer.update(snapshot.chunks)
        store.write(snapshots)
        for _ in snapshots:
            self.written.append(self._queue.popleft())

    def _attempt(self, work: Callable[[Store], None]) -> StorageError | None:
        try:
            work(self._store())
        except StorageError as error:
            return error
        except Exception as error:
            failure = StorageError(f"cannot save: {error!r}")
            failure.__cause__ = error
            return failure
        return None

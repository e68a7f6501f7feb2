"""`Writer`: takes snapshots from the main thread and writes them, in order, as `FILE_IO` jobs."""

from __future__ import annotations

import contextlib
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from voxelecs.errors import QueueFull, StorageError
from voxelecs.jobs import AwaitableFuture, Job, PoolCategory, PoolError, ThreadPoolManager
from voxelecs.saving.store import Snapshot, Store


class SaveFuture(AwaitableFuture[None]):
    """Done when earlier edits are on disk. Waiting for it does the work if no worker has begun it."""

    def __init__(self, drain: Callable[[], None]) -> None:
        super().__init__()
        self._drain = drain
        self.job: Job[Any] | None = None
        self.set_running_or_notify_cancel()  # a save cannot be cancelled

    def result(self, timeout: float | None = None) -> None:
        self._help()
        super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._help()
        return super().exception(timeout)

    def _help(self) -> None:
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
        self._turn = threading.Lock()  # never taken in a tick, unless the pool has no threads
        self._queue: deque[Snapshot] = deque()
        self._waiting: deque[tuple[SaveFuture, Callable[[Store], None] | None]] = deque()
        self._job: Job[Any] | None = None
        self.written: deque[Snapshot] = deque()
        self.failures: deque[StorageError] = deque()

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
        with contextlib.suppress(QueueFull, PoolError):  # the next autosave, or a waiter, does it
            future.job = self._job = self._pool.spawn(PoolCategory.FILE_IO, self.drain)
        return future

    def drain(self) -> None:
        """Write all that is queued, on this thread."""
        with self._turn:
            # Callers first: each one's snapshot was queued before it was.
            waiting = [self._waiting.popleft() for _ in range(len(self._waiting))]
            failure = self._attempt(self._write_queue)
            if failure is not None:
                self.failures.append(failure)
            outcomes = [
                (future, failure or (then and self._attempt(lambda then=then: then(self._store()))))  # type: ignore[misc]
                for future, then in waiting
            ]
        for future, error in outcomes:  # outside the lock, since a callback may wait for another save
            if error:
                future.set_exception(error)
            else:
                future.set_result(None)

    def _write_queue(self) -> None:
        snapshots = [self._queue[i] for i in range(len(self._queue))]
        if snapshots:
            self._store().write(snapshots)
            for _ in snapshots:
                self.written.append(self._queue.popleft())

    @staticmethod
    def _attempt(work: Callable[[], None]) -> StorageError | None:
        try:
            work()
        except StorageError as error:
            return error
        except Exception as error:
            failure = StorageError(f"cannot save: {error!r}")
            failure.__cause__ = error
            return failure
        return None

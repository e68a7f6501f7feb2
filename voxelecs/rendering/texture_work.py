"""`TextureWork`: prepares block textures on a worker, one job at a time."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from voxelecs.jobs.categories import PoolCategory
from voxelecs.jobs.job import Job
from voxelecs.jobs.pool import ThreadPoolManager

# The main thread fits this many pixels, read and written, in about a millisecond. More go to a worker.
FEW_PIXELS = 2 * 256 * 256

_T = TypeVar("_T")
_log = logging.getLogger("voxelecs")


class TextureWork(Generic[_T]):
    """Main thread only. With no pool, all work is done at once.

    Attributes:
        ended: Whether it is closed or a job has failed. Textures that are not ready then never will be.
    """

    def __init__(self, pool: ThreadPoolManager | None) -> None:
        self._pool = pool
        self._job: Job[_T] | None = None
        self.ended = False

    @property
    def is_free(self) -> bool:
        return self._job is None and not self.ended

    def start(self, quick: bool, fn: Callable[..., _T], *args: Any) -> _T | None:
        """The result of `fn(*args)` if it is done at once. If the pool is full, nothing is started."""
        if quick or self._pool is None or self._pool.closed:
            return fn(*args)
        self._job = self.spawn(fn, *args)
        return None

    def spawn(self, fn: Callable[..., Any], *args: Any) -> Job[Any] | None:
        """Runs `fn(*args)` on the pool, if there is one with room."""
        pool = self._pool
        if pool is None or pool.closed or not pool.has_room(PoolCategory.COMPUTE):
            return None
        return pool.spawn(PoolCategory.COMPUTE, fn, *args)

    def collect(self) -> _T | None:
        """The result of the job that `start` made, once, when it is ready."""
        job, pool = self._job, self._pool
        if job is None or pool is None:
            return None
        if not pool.threads:
            pool.run_pending(0.0)
        if not job.done():
            return None
        self._job = None
        if job.cancelled():
            return None
        if (error := job.exception()) is not None:
            self.ended = True
            _log.error("cannot add block textures; new ones are drawn in their mean colour", exc_info=error)
            return None
        return job.result()

    def close(self) -> None:
        if self._job is not None:
            self._job.cancel()
        self._job, self.ended = None, True

"""`Saver`: decides when a world is written to disk."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future

from voxelecs.errors import UsageError
from voxelecs.voxels.saving.store import Store
from voxelecs.voxels.voxel_map import VoxelMap

_UNLOAD_GAP = 0.5  # seconds between saves while unloaded chunks have unsaved edits
_RETRY_GAP = 2.0  # seconds before a failed save is tried again
_MAX_UNSAVED = 512  # chunks
_MAX_DEFERRED = 2**25  # bytes


class Saver:
    """Main thread only. Nothing here waits for the disk.

    Attributes:
        interval: Seconds between autosaves, or None.
        clock: Gives the time in seconds.
    """

    def __init__(self, voxels: VoxelMap, in_batch: Callable[[], bool]) -> None:
        self.interval: float | None = 3.0
        self.clock: Callable[[], float] = time.monotonic
        self._voxels, self._edit_cache, self._in_batch = voxels, voxels.edit_cache, in_batch
        self._last = self.clock()

    def save(self, call: str = "save()", then: Callable[[Store], None] | None = None) -> Future[None]:
        """Start a save now. `call` names the game's call, for the error raised inside a batch."""
        if self._in_batch():
            raise UsageError(f"{call} cannot be called inside world.batch(), which may yet be rolled back")
        self._edit_cache.forget_all()
        self._last = self.clock()
        return self._voxels.flush(then)

    @property
    def is_due(self) -> bool:
        """Whether to start an autosave now."""
        cache = self._edit_cache
        if cache.writer.behind:
            gap: float | None = _RETRY_GAP
        else:  # a temporary file only takes what would otherwise pile up
            gap = None if cache.is_temporary and not cache.deferred_bytes else self.interval
            if self._voxels.unloaded_unsaved:
                gap = _UNLOAD_GAP if gap is None else min(gap, _UNLOAD_GAP)
        return (
            gap is not None
            and self.clock() - self._last >= gap
            and not (cache.writer.busy or self._in_batch())
        )

    def autosave(self) -> None:
        """Start a save if one is due."""
        if self.is_due:
            self._last = self.clock()
            self._voxels.flush()

    def spill(self) -> None:
        """Start a save if much is unsaved. Each edit calls it, since a tool may edit and never tick."""
        edit_cache = self._edit_cache
        if (
            edit_cache.unsaved > _MAX_UNSAVED or edit_cache.deferred_bytes > _MAX_DEFERRED
        ) and not edit_cache.writer.behind:
            self.save()

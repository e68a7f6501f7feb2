"""`Saver`: decides when a world is written to disk."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future

from voxelecs.errors import UsageError
from voxelecs.voxels.saving.store import Store
from voxelecs.voxels.voxel_map import VoxelMap

_LEAST_GAP = 0.5  # seconds between the saves that unloading asks for
_RETRY_GAP = 2.0
_MOST_UNSAVED = 512  # chunks
_MOST_DEFERRED = 2**25  # bytes


class Saver:
    """Main thread only. Nothing here waits for the disk.

    Attributes:
        interval: Seconds between autosaves, or None.
        clock: Gives the time in seconds.
    """

    def __init__(self, voxels: VoxelMap, in_batch: Callable[[], bool]) -> None:
        self.interval: float | None = 3.0
        self.clock: Callable[[], float] = time.monotonic
        self._voxels, self._vault, self._in_batch = voxels, voxels.vault, in_batch
        self._last = self.clock()

    def save(self, call: str = "save()", then: Callable[[Store], None] | None = None) -> Future[None]:
        """Start the save that the game has asked for with `call`."""
        if self._in_batch():
            raise UsageError(f"{call} cannot be called inside world.batch(), which may yet be rolled back")
        self._vault.forget_all()
        self._last = self.clock()
        return self._voxels.flush(then)

    def autosave(self) -> None:
        """Start a save if one is due. Each tick calls it."""
        vault = self._vault
        if vault.writer.behind:
            gap: float | None = _RETRY_GAP
        else:  # a temporary file only takes what would otherwise pile up
            gap = None if vault.is_temporary and not vault.deferred_bytes else self.interval
            if self._voxels.unloaded_unsaved:
                gap = _LEAST_GAP if gap is None else min(gap, _LEAST_GAP)
        if gap is None or (now := self.clock()) - self._last < gap or vault.writer.busy or self._in_batch():
            return
        self._last = now
        self._voxels.flush()

    def spill(self) -> None:
        """Start a save if much is unsaved. Each edit calls it, since a tool may edit and never tick."""
        vault = self._vault
        if (
            vault.unsaved > _MOST_UNSAVED or vault.deferred_bytes > _MOST_DEFERRED
        ) and not vault.writer.behind:
            self.save()

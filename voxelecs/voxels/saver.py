"""`Saver`: decides when a world is written to disk."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

from voxelecs.interrupts import atomic
from voxelecs.voxels.voxel_map import VoxelMap

RETRY_GAP = 2.0  # seconds before a failed save or read is tried again
_UNLOAD_GAP = 0.5  # seconds between saves while unloaded chunks have unsaved edits
# With more than this unsaved, an edit starts a save.
_MAX_UNSAVED = 512  # chunks
_MAX_DEFERRED = 2**25  # bytes
# A save that holds the game's own state, such as its entities, waits for the tick until there is this many
# times as much. At an edit the game may be halfway through moving an item from a chest to a player.
_WAIT_FOR_TICK = 8
# With more than this unsaved behind a save that is being written, an edit outside a tick waits for that.
_BACKLOG_EDITS = 2**14  # both edits and chunks; so many edits take a tenth of a second or more
_BACKLOG_BYTES = 2**28


class Saver:
    """Main thread only. Nothing here waits for the disk, except `after_edit`.

    Attributes:
        interval: Seconds between autosaves, or None.
        clock: Gives the time in seconds.
        in_tick: Says whether a tick is running. The world sets it.
        drop_distant_boxes: Takes from the dirty boxes those that can change no loaded chunk.
            The world sets it.
    """

    def __init__(
        self, voxels: VoxelMap, in_batch: Callable[[], bool], refuse_in_batch: Callable[[str], None]
    ) -> None:
        self.interval: float | None = 3.0
        self.clock: Callable[[], float] = time.monotonic
        self.in_tick: Callable[[], bool] = lambda: False
        self.drop_distant_boxes: Callable[[], object] = lambda: None
        self._voxels, self._edit_cache = voxels, voxels.edit_cache
        self._in_batch, self._refuse_in_batch = in_batch, refuse_in_batch
        self._last = self.clock()
        self._edits = 0  # since the last save began
        self._boxes_kept = 0  # how many dirty boxes the last `drop_distant_boxes` left

    @atomic
    def save(self, call: str = "save()", backup: Path | None = None) -> Future[None]:
        """Start a save now. `call` names the game's call, for the error raised inside a batch."""
        self._refuse_in_batch(call)
        if not self.in_tick():  # a program may save and never tick
            self._edit_cache.forget_all()
        self._last, self._edits = self.clock(), 0
        return self._voxels.flush(backup)

    @property
    def is_due(self) -> bool:
        """Whether to start an autosave now."""
        cache = self._edit_cache
        if self._voxels.before_snapshot.handlers and self._holds_much(1) and not cache.writer.behind:
            return not self._in_batch()
        if cache.writer.behind or cache.writer.has_callers:
            gap: float | None = RETRY_GAP
        else:  # a temporary file only takes what would otherwise pile up
            gap = None if cache.is_temporary and not cache.deferred_bytes else self.interval
            if self._voxels.unloaded_unsaved:
                gap = _UNLOAD_GAP if gap is None else min(gap, _UNLOAD_GAP)
        return (
            gap is not None
            and self.clock() - self._last >= gap
            and not (cache.writer.busy or self._in_batch())
        )

    def after_edit(self) -> None:
        """Keep memory bounded, since a tool may edit and never tick."""
        cache = self._edit_cache
        self._edits += 1
        times = _WAIT_FOR_TICK if self._voxels.before_snapshot.handlers else 1
        if self._holds_much(times) and not self._voxels.emitting:
            if cache.writer.behind and self._must_wait():
                cache.writer.drain()
                self._last = self.clock()
            if not cache.writer.behind:
                self.save()
                self._drop_boxes()

    def _holds_much(self, times: int) -> bool:
        cache = self._edit_cache
        return cache.unsaved > times * _MAX_UNSAVED or cache.deferred_bytes > times * _MAX_DEFERRED

    def _must_wait(self) -> bool:
        cache = self._edit_cache
        is_long = min(self._edits, cache.unsaved) > _BACKLOG_EDITS
        if not (is_long or cache.deferred_bytes + cache.chunk_bytes > _BACKLOG_BYTES) or self.in_tick():
            return False
        return not cache.writer.has_failed or self.clock() - self._last >= RETRY_GAP

    def _drop_boxes(self) -> None:
        """Only a tick takes the dirty boxes, and most of a tool's are far from any loaded chunk."""
        voxels = self._voxels
        self._boxes_kept = min(self._boxes_kept, len(voxels.dirty.boxes))
        is_long = len(voxels.dirty.boxes) > 2 * self._boxes_kept + _BACKLOG_EDITS
        if is_long and not (voxels.edited.handlers or self.in_tick()):
            self.drop_distant_boxes()
            self._boxes_kept = len(voxels.dirty.boxes)

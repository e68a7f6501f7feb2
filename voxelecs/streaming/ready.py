"""`world.ready`: a box that is loaded like a viewer's surroundings, and a future for when it is."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable, Mapping
from concurrent import futures

from voxelecs.checks import Voxel
from voxelecs.jobs import AwaitableFuture
from voxelecs.streaming.index import Chunk
from voxelecs.streaming.zones import Level
from voxelecs.voxels.edits.writes import Box

TickUntil = Callable[[Callable[[], bool], float | None], bool]


class ReadyFuture(AwaitableFuture[None]):
    """Only ticks can finish it, so waiting for it on the main thread ticks."""

    def __init__(self, tick_until: TickUntil) -> None:
        super().__init__()
        self._tick_until = tick_until
        self._thread = threading.get_ident()

    def result(self, timeout: float | None = None) -> None:
        self._drive(timeout)
        super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._drive(timeout)
        return super().exception(timeout)

    def _drive(self, timeout: float | None) -> None:
        if (
            not self.done()
            and threading.get_ident() == self._thread
            and not self._tick_until(self.done, timeout)
        ):
            raise futures.TimeoutError(f"the box was not ready within {timeout} s")


class ReadyBox:
    """It stays loaded while its future is pending or the game keeps it, and then until a viewer moves.

    Attributes:
        waiting: The chunks that have not been seen ready.
        pending: The future, until it is done.
        cancelled: Whether the game has cancelled the future, and so wants none of the box.
    """

    def __init__(self, box: Box, coords: list[Voxel], level: Level, future: ReadyFuture) -> None:
        self.waiting = coords
        self.level = level
        self.pending: ReadyFuture | None = future
        self.cancelled = False
        self._future = weakref.ref(future)
        lo, hi = box
        self.zone = [*(a + 0.5 for a in lo), *(b - 0.5 for b in hi), 0.0, -1.0, level, 0.0, 0.0, 0.0]

    @property
    def wanted(self) -> bool:
        return self._future() is not None

    def poll(self, chunks: Mapping[Voxel, Chunk]) -> Callable[[], object] | None:
        """Once the box is ready, has failed or is cancelled: the call that tells its future."""
        future, error = self.pending, None
        assert future is not None
        while self.waiting and error is None and not future.cancelled():
            chunk = chunks.get(self.waiting[-1])
            if chunk is None or not (
                chunk.error or (chunk.shown if self.level is Level.MESHED else chunk.arrived)
            ):
                return None
            error = chunk.error
            self.waiting.pop()
        self.pending, self.waiting = None, []
        if not future.set_running_or_notify_cancel():
            self.cancelled = True
            return None
        return (
            functools.partial(future.set_exception, error)
            if error
            else functools.partial(future.set_result, None)
        )

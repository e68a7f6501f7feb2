"""`world.ready`: a box that is loaded like a viewer's surroundings, and a future for when it is."""

from __future__ import annotations

import weakref
from concurrent.futures import Future
from dataclasses import dataclass

import voxelecs
from voxelecs.components import Phase
from voxelecs.storage.boxes import Box
from voxelecs.storage.row_kernels import Rows
from voxelecs.streaming.flags import ChunkFlag, Interest
from voxelecs.streaming.resource import Resource
from voxelecs.streaming.viewers import InterestRegion, Viewers

_MAX_IDLE_BOXES = 8  # in a world with no viewer to move, they would otherwise pile up


@dataclass(eq=False)
class ReadyBox:
    """It stays loaded while its future is pending or the game keeps it, and then until a viewer moves."""

    region: InterestRegion
    waiting: Rows  # the (N, 3) chunks that have not been seen ready
    pending: Future[None] | None  # the future, until it is done
    future: weakref.ref[Future[None]]


class ReadyBoxes(Resource):
    """The boxes of one world, oldest first."""

    def __init__(self, world: voxelecs.VoxelWorld) -> None:
        super().__init__(world)
        self._boxes: list[ReadyBox] = []

    @property
    def busy(self) -> bool:
        return any(box.pending for box in self._boxes)

    @property
    def has_work(self) -> bool:
        return bool(self._boxes) and (self.busy or len(self._idle()) > _MAX_IDLE_BOXES)

    def add(self, box: Box, coords: Rows, level: Interest, future: Future[None]) -> None:
        (x0, y0, z0), (x1, y1, z1) = box
        lo, hi = (x0 + 0.5, y0 + 0.5, z0 + 0.5), (x1 - 0.5, y1 - 0.5, z1 - 0.5)
        region = InterestRegion(self.world.resource(Viewers), lo, hi, distance=0.0, level=level)
        region.viewers.members[region] = None
        region.outdate()
        self._boxes.append(ReadyBox(region, coords, future, weakref.ref(future)))

    def poll(self, most: int) -> int:
        """Finish the futures of the boxes that are ready. Returns how many chunks were found ready."""
        count = sum([self._poll(box, box.pending, most) for box in tuple(self._boxes) if box.pending])
        self.drop_idle(_MAX_IDLE_BOXES)
        return count

    def drop_idle(self, keep: int = 0) -> None:
        """Drop all but the newest `keep` boxes whose futures the game has let go."""
        idle = self._idle()
        for box in idle[: max(len(idle) - keep, 0)]:
            self._drop(box)

    def close(self) -> None:
        super().close()
        for box in self._boxes:
            if box.pending is not None and box.pending.cancel():
                box.pending.set_running_or_notify_cancel()

    def _idle(self) -> list[ReadyBox]:
        return [box for box in self._boxes if box.future() is None]

    def _is_skipped(self, row: int) -> bool:
        """Whether a handler has left a row without a mesh, and no queue, such as culling's, may undo that."""
        chunks = self.world.chunks
        idle = chunks.filter([row], Phase.CLEAN, having=ChunkFlag.LOADED, lacking=ChunkFlag.TO_UPLOAD)
        is_wanted = len(idle) and chunks.columns.levels[row] == Interest.MESHED
        return bool(is_wanted) and not any(queue.busy for queue in chunks.queues if queue.phases is None)

    def _poll(self, box: ReadyBox, future: Future[None], most: int) -> int:
        chunks, error = self.world.chunks, None
        done = ChunkFlag.SHOWN if box.region.level is Interest.MESHED else ChunkFlag.LOADED
        count = 0
        for row in chunks.find(box.waiting[:most]).tolist():
            if row < 0 or (error := chunks.columns.errors[row]):
                break
            if not (chunks.columns.flags.item(row) & done or self._is_skipped(row)):
                break
            count += 1
        box.waiting = box.waiting[count:]
        if error is not None or not len(box.waiting) or future.cancelled():
            box.pending = None
            if not future.set_running_or_notify_cancel():
                self._drop(box)
            elif error is None:
                self.call(future.set_result, None)  # the future's callbacks are the game's code
            else:
                self.call(future.set_exception, error)
        return count

    def _drop(self, box: ReadyBox) -> None:
        self._boxes.remove(box)
        box.region.remove()

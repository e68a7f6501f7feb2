"""`world.ready`: a box that is loaded like a viewer's surroundings, and a future for when it is."""

from __future__ import annotations

import weakref
from collections import deque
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
_BOXES_A_STEP = 16  # a look at one takes some microseconds, even if none of its chunks is ready


@dataclass(eq=False)
class ReadyBox:
    """It stays loaded while its future is pending or the game keeps it, and then until a viewer moves."""

    region: InterestRegion
    waiting: Rows  # the (N, 3) chunks that have not been seen ready
    future: weakref.ref[Future[None]]


class ReadyBoxes(Resource):
    """The boxes of one world. No step looks at them all, since a game may ask for thousands."""

    def __init__(self, world: voxelecs.VoxelWorld) -> None:
        super().__init__(world)
        self._pending: deque[tuple[ReadyBox, Future[None]]] = deque()  # they take turns
        self._boxes: set[ReadyBox] = set()
        self._idle: deque[ReadyBox] = deque()  # those whose futures the game has let go, on any thread
        self._left_behind = 0  # how many of those, from the front, a viewer has moved since

    @property
    def busy(self) -> bool:
        return bool(self._pending or self._left_behind)

    @property
    def has_work(self) -> bool:
        return self.busy or len(self._idle) > _MAX_IDLE_BOXES

    def add(self, box: Box, coords: Rows, level: Interest, future: Future[None]) -> None:
        """`coords` lists the box's chunks in order."""
        (x0, y0, z0), (x1, y1, z1) = box
        lo, hi = (x0 + 0.5, y0 + 0.5, z0 + 0.5), (x1 - 0.5, y1 - 0.5, z1 - 0.5)
        region = InterestRegion(self.world.resource(Viewers), lo, hi, distance=0.0, level=level)
        region.viewers.members[region] = None
        region.viewers.box_chunks[region] = tuple(coords[0].tolist()), tuple(coords[-1].tolist())
        region.outdate()
        idle = self._idle
        added: ReadyBox = ReadyBox(region, coords, weakref.ref(future, lambda _: idle.append(added)))
        self._boxes.add(added)
        self._pending.append((added, future))

    def poll(self, most: int) -> int:
        """A step: finish the futures of the next boxes that are ready. Returns the chunks found ready."""
        count = 0
        for _ in range(min(len(self._pending), _BOXES_A_STEP)):
            count += self._poll(*self._pending[0], most)
            if count >= most:
                break
        return count

    def drop_idle(self, most: int) -> int:
        """A step: drop the boxes that the game has let go, apart from the last few since a viewer moved."""
        count = min(max(self._left_behind, len(self._idle) - _MAX_IDLE_BOXES), max(most, _MAX_IDLE_BOXES))
        self._left_behind = max(self._left_behind - count, 0)
        for _ in range(count):
            self._drop(self._idle.popleft())
        return count

    def viewer_moved(self) -> None:
        self._left_behind = len(self._idle)

    def close(self) -> None:
        super().close()
        for _, future in tuple(self._pending):
            if future.cancel():
                future.set_running_or_notify_cancel()
        self._pending.clear()

    def _is_skipped(self, row: int) -> bool:
        """Whether a handler has left a row without a mesh, and no queue, such as culling's, may undo that."""
        chunks = self.world.chunks
        idle = chunks.filter([row], Phase.CLEAN, having=ChunkFlag.LOADED, lacking=ChunkFlag.TO_UPLOAD)
        is_wanted = len(idle) and chunks.columns.levels[row] == Interest.MESHED
        return bool(is_wanted) and not any(queue.busy for queue in chunks.queues if queue.phases is None)

    def _poll(self, box: ReadyBox, future: Future[None], most: int) -> int:
        chunks, error = self.world.chunks, None
        done = ChunkFlag.SHOWN if box.region.level is Interest.MESHED else ChunkFlag.LOADED
        count, queues = 0, [queue for queue in chunks.queues if queue.delays_ready]
        for row in chunks.find(box.waiting[:most]).tolist():
            if row < 0 or (error := chunks.columns.errors[row]):
                break
            if queues and any(queue.is_pending([row])[0] for queue in queues):
                break
            if not (chunks.columns.flags.item(row) & done or self._is_skipped(row)):
                break
            count += 1
        box.waiting = box.waiting[count:]
        if error is None and len(box.waiting) and not future.cancelled():
            self._pending.rotate(-1)
        else:
            self._pending.popleft()
            if not future.set_running_or_notify_cancel():
                self._drop(box)
            elif error is None:
                self.call(future.set_result, None)  # the future's callbacks are the game's code
            else:
                self.call(future.set_exception, error)
        return count

    def _drop(self, box: ReadyBox) -> None:
        if box in self._boxes:  # one that was cancelled has gone by the time that its future is let go
            self._boxes.remove(box)
            box.region.remove()

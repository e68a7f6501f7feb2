"""`ChunkEncoder`: turns chunks into messages on the pool, once for all the clients that wait for each."""

from __future__ import annotations

import functools
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from typing import Any

from voxelecs import JobQueue, PoolCategory, RawVoxels, VoxelWorld
from voxelecs.checks import Voxel
from voxelecs.features.net.messages import Chunk
from voxelecs.features.net.wire import encode

_MAX_SNAPSHOTS = 256  # that wait for a job or its result
_A_JOB = 8  # chunks; one that must be generated takes about a millisecond
_CACHED_BYTES = 2**25  # so that players who join at one place share the work
_ENTRY_BYTES = 256


@dataclass(eq=False)
class Snapshot:
    """A chunk as it was at one moment, on its way to some clients.

    Attributes:
        moment: When it was taken: see `ChunkSender.when_sent`.
        recipients: For each, whether it came after a write. Such a one may have newer contents already.
        writes: The `Writes` messages since that moment, which must follow it.
        is_outdated: Whether the chunk has since changed in a way that those leave out.
    """

    coord: Voxel
    capture: Any
    moment: int
    recipients: dict[Any, bool] = field(default_factory=dict)
    writes: list[bytes] = field(default_factory=list)
    is_outdated: bool = False
    is_written_to: bool = False


class ChunkEncoder(JobQueue):
    """`deliver(snapshot, result)` is called with each one's message, or with its exception.

    Attributes:
        snapshots: Those that have yet to be delivered. A chunk has one at a time.
        cached: The messages of some chunks that have not changed since, oldest first.
    """

    def __init__(self, world: VoxelWorld, deliver: Callable[[Snapshot, bytes | BaseException], None]) -> None:
        super().__init__(world)
        self._voxels, self._deliver = world.resource(RawVoxels), deliver
        self.snapshots: dict[Voxel, Snapshot] = {}
        self.cached: dict[Voxel, bytes] = {}
        self._cached_bytes = 0
        self._unstarted: list[Snapshot] = []

    @property
    def is_full(self) -> bool:
        return len(self.snapshots) >= _MAX_SNAPSHOTS

    def take_snapshot(self, coord: Voxel, moment: int) -> Snapshot:
        snapshot = self.snapshots[coord] = Snapshot(coord, self._voxels.capture(coord), moment)
        self._voxels.map.lease()  # a later write must copy the chunk
        self._unstarted.append(snapshot)
        return snapshot

    def note_write(self, coord: Voxel) -> None:
        if (snapshot := self.snapshots.get(coord)) is not None:
            snapshot.is_written_to = True
        if coord in self.cached:
            self._uncache(coord)

    def start(self, most: int) -> int:
        """A step: start one job."""
        batch = self._unstarted[:_A_JOB]
        needs_disk = any(snapshot.capture.needs_disk for snapshot in batch)
        self.category = PoolCategory.FILE_IO if needs_disk else PoolCategory.WORLD_GENERATION
        pool = self.world.pool
        if not batch or not (pool.closed or pool.has_room(self.category)):
            return 0
        del self._unstarted[:_A_JOB]
        self.submit(functools.partial(_encode_all, batch), functools.partial(self._finish, batch))
        return 1

    def _finish(self, batch: list[Snapshot], results: list[bytes | Exception] | BaseException) -> None:
        if isinstance(results, CancelledError):
            self._unstarted += batch
            return
        for index, snapshot in enumerate(batch):
            result = results if isinstance(results, BaseException) else results[index]
            del self.snapshots[snapshot.coord]
            if isinstance(result, bytes) and not snapshot.is_written_to:
                self.cached[snapshot.coord] = result
                self._cached_bytes += len(result) + _ENTRY_BYTES
            self._deliver(snapshot, result)
        while self._cached_bytes > _CACHED_BYTES:
            self._uncache(next(iter(self.cached)))

    def _uncache(self, coord: Voxel) -> None:
        self._cached_bytes -= len(self.cached.pop(coord)) + _ENTRY_BYTES


def _encode_all(batch: list[Snapshot]) -> list[bytes | Exception]:
    results: list[bytes | Exception] = []
    for snapshot in batch:
        try:
            results.append(encode(Chunk(snapshot.coord, RawVoxels.encode_chunk(*snapshot.capture.read()))))
        except Exception as error:
            results.append(error)
    return results

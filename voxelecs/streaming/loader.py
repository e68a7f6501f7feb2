"""`Loader`: the work lists of the chunks whose voxels are wanted."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable

from voxelecs.checks import Voxel
from voxelecs.errors import ChunkError
from voxelecs.jobs import PoolCategory, ThreadPoolManager
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.streaming.lane import Lane
from voxelecs.streaming.rebuild_queue import Ranking, RebuildQueue
from voxelecs.voxels.replay import EditReplay
from voxelecs.voxels.saving.store import Stored
from voxelecs.voxels.voxel_map import VoxelMap

_NOTHING_STORED = Stored()


class _Wait:
    __slots__ = ("left", "then")

    def __init__(self, left: int, then: Callable[[], None]) -> None:
        self.left, self.then = left, then


class Load:
    """One attempt to bring a chunk in. Lists hold these, so a cancelled attempt is told from a later one."""

    __slots__ = ("arrival", "coord", "for_sky", "stored")

    def __init__(self, coord: Voxel, for_sky: bool) -> None:
        self.coord, self.for_sky = coord, for_sky
        self.stored = _NOTHING_STORED
        self.arrival: EditReplay | None = None


class Route:
    """A lane and its backlog. Chunks that the sky needs go first: a nearer chunk waits for them."""

    def __init__(self, pool: ThreadPoolManager, category: PoolCategory, ranking: Ranking) -> None:
        self.lane: Lane[Voxel] = Lane(pool, category)
        self._sky, self._rest = RebuildQueue(ranking, anywhere=True), RebuildQueue(ranking)

    def __len__(self) -> int:
        return len(self._sky) + len(self._rest)

    def push(self, load: Load) -> None:
        (self._sky if load.for_sky else self._rest).push(load.coord)

    def hurry(self, coord: Voxel) -> None:
        if coord in self._rest:
            self._rest.discard(coord)
            self._sky.push(coord)

    def take(self, most: int) -> list[Voxel]:
        taken = self._sky.take(most)
        return taken + self._rest.take(most - len(taken))

    def drop(self, coord: Voxel) -> None:
        self._sky.discard(coord)
        self._rest.discard(coord)
        self.lane.cancel(coord)


class Loader:
    """A wanted chunk passes through some of these, in order:

        disk -> unsurveyed -> generation -> laying -> VoxelMap.arrived

    Args:
        changed: Told of a chunk whose voxels may differ from what its readers took them to be.

    Attributes:
        loads: The attempt under way for each chunk.
        disk: Chunks that the save may hold.
        unsurveyed: Chunks that the generator may know to be uniform.
        generation: Chunks that need the generator.
        laying: Chunks that only lack their pending writes.
        failed: Wanted chunks that could not be had. They count as air.
        taken_for_air: Those that have failed and not arrived since, even if they are being tried again.
    """

    def __init__(
        self, voxels: VoxelMap, pool: ThreadPoolManager, ranking: Ranking, changed: Callable[[Voxel], None]
    ) -> None:
        self._voxels, self._changed = voxels, changed
        self.loads: dict[Voxel, Load] = {}
        self.disk = Route(pool, PoolCategory.FILE_IO, ranking)
        self.unsurveyed: deque[Load] = deque()
        self.generation = Route(pool, PoolCategory.WORLD_GENERATION, ranking)
        self.laying: deque[Load] = deque()
        self.failed: dict[Voxel, ChunkError] = {}
        self.taken_for_air: set[Voxel] = set()
        self._waits: dict[Voxel, list[_Wait]] = {}

    @property
    def is_active(self) -> bool:
        """Whether any list holds something, if only cancelled loads to throw away."""
        lanes = self.disk.lane.is_active or self.generation.lane.is_active
        return bool(self.loads or self.unsurveyed or self.laying or self._voxels.arrived or lanes)

    def hold(self, coord: Voxel, for_sky: bool = False) -> None:
        """Have a chunk loaded, and kept until `release`."""
        self._voxels.hold(coord)
        load = self.loads.get(coord)
        if load is None:
            if self.is_absent(coord):
                self.restart(coord, for_sky)
        elif for_sky and not load.for_sky:
            load.for_sky = True
            self.disk.hurry(coord)
            self.generation.hurry(coord)

    def release(self, coord: Voxel) -> None:
        if self._voxels.release(coord):
            self.forget_failure(coord)
            self.end(coord)

    def fail(self, coord: Voxel, error: ChunkError) -> None:
        """A held chunk cannot be had."""
        self.failed[coord] = error
        self.taken_for_air.add(coord)
        self.end(coord)

    def forget_failure(self, coord: Voxel) -> None:
        """A chunk has arrived or been let go. If it had failed, whatever took it for air is out of date."""
        if coord in self.taken_for_air:
            self.taken_for_air.remove(coord)
            self.failed.pop(coord, None)
            self._changed(coord)

    def is_absent(self, coord: Voxel) -> bool:
        """Whether a reader must wait for a chunk."""
        return (
            coord not in self._voxels.table.chunks
            and coord not in self.failed
            and self._voxels.in_bounds(coord)
        )

    def restart(self, coord: Voxel, for_sky: bool = True) -> None:
        """Begin an attempt on a held chunk that has none under way."""
        edit_cache = self._voxels.edit_cache
        load = self.loads[coord] = Load(coord, for_sky)
        if coord in edit_cache.saved_chunks:
            self.route(load, Stored(edit_cache.saved_chunks[coord]))
        elif edit_cache.may_be_on_disk(coord):
            self.disk.push(load)
        else:
            self.route(load, _NOTHING_STORED)

    def route(self, load: Load, stored: Stored) -> None:
        """Send a load on, now that it is known what was saved of its chunk."""
        load.stored = stored
        if stored.whole is not None:
            self.lay(load, None)
        elif load.for_sky:
            self.unsurveyed.appendleft(load)
        else:
            self.unsurveyed.append(load)

    def lay(self, load: Load, generated: PaletteChunk | None) -> None:
        load.arrival = self._voxels.begin(load.coord, load.stored, generated)
        self.laying.append(load)

    def is_current(self, load: Load) -> bool:
        return self.loads.get(load.coord) is load

    def wait_for(self, coords: Iterable[Voxel], then: Callable[[], None]) -> None:
        """Call `then` once each of one or more held, absent chunks has arrived, failed or been let go."""
        wait = _Wait(0, then)
        for coord in coords:
            wait.left += 1
            self._waits.setdefault(coord, []).append(wait)

    def end(self, coord: Voxel) -> None:
        """Close a chunk's attempt, whatever came of it, and wake those that wait for it."""
        load = self.loads.pop(coord, None)
        if load is not None and load.arrival is None:
            self.disk.drop(coord)
            self.generation.drop(coord)
        for wait in self._waits.pop(coord, ()):
            wait.left -= 1
            if not wait.left:
                wait.then()

    def close(self) -> None:
        self._waits.clear()
        for coord in list(self.loads):
            self.end(coord)
        self.disk.lane.close()
        self.generation.lane.close()
        self.unsurveyed.clear()
        self.laying.clear()

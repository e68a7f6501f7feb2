"""`WorldGrid`: a world as the query kernels read it, in the tick or on the pool."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from voxelecs import Blocks, Job, PoolCategory, RawVoxels, ThreadPoolManager, VoxelWorld
from voxelecs.checks import Voxel
from voxelecs.features.physics.kernels.grid import Grid, make_grid
from voxelecs.features.physics.kernels.materials import Materials, make_materials
from voxelecs.storage.boxes import Box, chunks_in
from voxelecs.storage.chunk_map import ChunkMap, MapSnapshot

_T = TypeVar("_T")


def _run(task: Callable[..., _T], snapshot: MapSnapshot, grid: Grid, *args: object) -> _T:
    with snapshot.borrowed_slots() as slots:
        return task(snapshot, grid._replace(slots=slots), *args)


class QueryGrid:
    """Keeps a `Grid` up to date with a chunk map. Main thread only."""

    def __init__(
        self,
        chunks: ChunkMap,
        blocks: Blocks,
        pool: ThreadPoolManager,
        bounds: Box | None,
        check: Callable[[], None],
    ) -> None:
        self._map, self.blocks, self._pool, self.bounds, self.check = chunks, blocks, pool, bounds, check
        self._jobs: weakref.WeakSet[Job[Any]] = weakref.WeakSet()
        self._grid: Grid | None = None
        self._materials: Materials | None = None
        self._revision = self._materials_revision = -1
        self._boxes: tuple[Grid, Grid] | None = None  # the last of `current`, and `for_boxes` of it

    def current(self) -> Grid:
        """The grid of the chunks now in memory. It is valid until the next edit or tick."""
        self.check()
        grid, slots = self._grid, self._map.slots
        if grid is None or self._revision != self.blocks.revision:
            grid = self._grid = make_grid(slots, self._map.shift, self.bounds, self.blocks.tables)
            self._revision = self.blocks.revision
        elif grid.slots is not slots:
            grid = self._grid = grid._replace(slots=slots)
        return grid

    def for_boxes(self) -> Grid:
        """`current`, for the kernels that move boxes. With smooth blocks, this loads the kernel for those."""
        grid = self.current()
        if self._boxes is None or self._boxes[0] is not grid:
            own = grid
            if self.blocks.catalog.builder.has_smooth:
                from voxelecs.features.physics.kernels.ground.mover import move_over_ground

                own = grid._replace(ground_mover=move_over_ground.address())
            self._boxes = grid, own
        return self._boxes[1]

    def materials(self) -> Materials:
        """What bodies and currents need besides the grid."""
        if self._materials is None or self._materials_revision != self.blocks.revision:
            self._materials = make_materials(self.blocks.tables, len(self.blocks))
            self._materials_revision = self.blocks.revision
        return self._materials

    def data_in(self, lo: Voxel, hi: Voxel) -> dict[Voxel, str]:
        """A copy of the voxel data, as JSON text, of the chunks in memory that a box touches."""
        return {}

    def spawn(self, task: Callable[..., _T], *args: object) -> Job[_T]:
        """Run `task(snapshot, grid, *args)` on the pool, over the world as it is now."""
        grid, snapshot = self.current(), self._map.snapshot()
        job = self._pool.spawn_unlimited(PoolCategory.COMPUTE, _run, task, snapshot, grid, *args)
        self._jobs.add(job)
        return job

    def close(self) -> None:
        """Cancel the queries that are still on the pool."""
        self._grid = self._boxes = None
        for job in list(self._jobs):
            job.cancel()


class WorldGrid(QueryGrid):
    """A world's `QueryGrid`, as `world.resource(WorldGrid)`."""

    def __init__(self, world: VoxelWorld) -> None:
        voxels = world.resource(RawVoxels)
        super().__init__(voxels.map, world.blocks, world.pool, world.bounds, voxels.check)
        self._voxels = voxels

    def data_in(self, lo: Voxel, hi: Voxel) -> dict[Voxel, str]:
        coords = (coord for coord in chunks_in(lo, hi, self._map.shift) if coord in self._map.chunks)
        return {voxel: text for coord in coords for voxel, text in self._voxels.data_in(coord).items()}

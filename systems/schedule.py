"""Step 2: follows the viewers. It creates `WAITING` rows, and removes those that no viewer keeps."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from voxelecs.checks import COORDINATE_LIMIT, Voxel
from voxelecs.components import Phase
from voxelecs.streaming import interest
from voxelecs.streaming.budget import CHEAP_ROWS, Budget
from voxelecs.streaming.context import WorldContext
from voxelecs.streaming.entities import is_intact
from voxelecs.streaming.flags import ChunkFlag, Interest
from voxelecs.streaming.lifecycle import ChunkLifecycle
from voxelecs.streaming.ready import ReadyBoxes
from voxelecs.streaming.resource import Resource
from voxelecs.streaming.scheduler import VoxelSystem
from voxelecs.streaming.statistics import Statistics
from voxelecs.streaming.viewers import InterestRegion, RegionSet
from voxelecs.systems.order import Stage

if TYPE_CHECKING:
    from voxelecs.world import VoxelWorld

_CELLS_A_STEP = 2**14  # chunk coordinates that one step of planning looks at, in about 0.2 ms
_REGIONS_A_STEP = 64  # at least; a viewer that takes another's place must count before anything unloads
_MAX_WAITING = 2048  # rows; more would only make each choice of the nearest slower
_SPARE_CHUNKS = 256


class ScheduleSystem(VoxelSystem):
    """Creates the chunks that viewers want, unloads those beyond the margin, and cancels work left behind."""

    stage, skips_worlds = Stage.SCHEDULE, True

    def has_work(self, world: VoxelWorld) -> bool:
        return world.resource(Planner).has_work()

    def run(self, world: VoxelWorld, budget: Budget) -> None:
        planner, boxes = world.resource(Planner), world.resource(ReadyBoxes)
        world.resource(RegionSet).follow_nodes()
        layers = [layer.schedule for layer in world.resource(WorldContext).layers if layer.busy]
        budget.repeat(boxes.poll, planner.plan)
        budget.repeat(planner.unload, planner.create, planner.audit, least=CHEAP_ROWS)
        budget.repeat(*layers)


class Planner(Resource):
    """Compares each region that has changed with the chunk table, and works through the difference."""

    def __init__(self, world: VoxelWorld) -> None:
        super().__init__(world)
        self._regions, self._boxes = world.resource(RegionSet), world.resource(ReadyBoxes)
        self._lifecycle, self._statistics = world.resource(ChunkLifecycle), world.resource(Statistics)
        self._chunks = world.chunks
        edge, (first, end) = COORDINATE_LIMIT // world.chunk_size, self._lifecycle.limits
        self._limits = tuple(np.maximum(first, -edge).tolist()), tuple(np.minimum(end, edge + 1).tolist())
        self._comparing: Iterator[bool] | None = None
        self._usual_count = 0  # of chunks, when none was last waiting to unload
        self._occluders_stale = False
        self._audited = 0
        self.left_to_audit = 0  # entities still to check since one was found deleted

    @property
    def busy(self) -> bool:
        self._regions.follow_nodes(everyone=True)
        return self._regions.busy or self._occluders_stale or self.left_to_audit > 0

    def has_work(self) -> bool:
        """It also checks one entity, so that a deleted one is found even in an idle world."""
        if not self.left_to_audit and not self._check_entity():
            self.left_to_audit = len(self._chunks)
        context, regions = self._context, self._regions
        moving = regions.following or regions.busy or context.layers or self._boxes.has_work
        return bool(moving or context.active or self._occluders_stale or self.left_to_audit)

    def plan(self, most: int) -> int:
        """A step: flag as `LEAVING` the rows that a changed region has left, and list what it wants."""
        regions = self._regions
        if regions.outdated:
            self._statistics.best_progress = 0.0
            if regions.apply(max(most, _REGIONS_A_STEP)):
                self._boxes.drop_idle()
                regions.apply(_REGIONS_A_STEP)
        for count in range(most):
            if not regions.to_plan:
                return count
            self._comparing = self._comparing or self._compare(*regions.to_plan[0])
            if not next(self._comparing, False):
                self._comparing = None
        return most

    def unload(self, most: int) -> int:
        """A step: lower `LEAVING` rows to the level at which they are kept, or remove them."""
        chunks = self._chunks
        rows = chunks.select(having=ChunkFlag.LEAVING)[-most:]  # the last rows leave the fewest holes
        if not len(rows):
            count = self._lifecycle.drop_occluders(most) if self._occluders_stale else 0
            self._occluders_stale = count == most
            return count
        levels, nearest = interest.kept_levels(self._regions.regions, chunks.coords_of(rows))
        going = np.flatnonzero(levels == 0)
        done = np.ones(len(rows), np.bool_)
        done[going[self._lifecycle.announce_unloading(rows[going]) :]] = False
        rows, levels, before = rows[done], levels[done], chunks.columns.levels[rows[done]]
        chunks.columns.regions[rows] = nearest[done]
        chunks.update(rows, off=ChunkFlag.LEAVING)
        self._occluders_stale |= bool(len(self._lifecycle.occluders)) and int(Interest.MESHED) in before
        self._lifecycle.lower(rows[levels < before], levels[levels < before])
        return len(rows)

    def create(self, most: int) -> int:
        """A step: give rows to the nearest wanted chunks."""
        chunks = self._chunks
        if not chunks.count_flag(ChunkFlag.LEAVING):
            self._usual_count = len(chunks)
        # Behind a fast viewer, unloading must catch up or chunks would pile up.
        piling_up = len(chunks) > 2 * self._usual_count + _SPARE_CHUNKS
        if not self._regions.loading or piling_up or self._waiting() >= _MAX_WAITING:
            return 0
        coords, level = self._regions.take_backlog(most)
        if level:
            self._lifecycle.want(coords, level)
        return len(coords)

    def audit(self, most: int) -> int:
        """A step: make again the entities that the game has deleted."""
        count = min(most, self.left_to_audit)
        self.left_to_audit = min(self.left_to_audit - count, len(self._chunks))
        for _ in range(count):
            self._check_entity()
        return count

    def _waiting(self) -> int:
        return self._chunks.count(Phase.WAITING) - self._chunks.count_flag(ChunkFlag.LEAVING)

    def _check_entity(self) -> bool:
        """Check the next row in turn. Returns False if its entity had to be made again."""
        chunks = self._chunks
        self._audited = row = (self._audited + 1) % (len(chunks) or 1)
        if not len(chunks) or is_intact(chunks.columns.entities.item(row), chunks.columns.refs[row]):
            return True
        chunks.entity(row)
        return False

    def _compare(self, region: InterestRegion, old: interest.Regions) -> Iterator[bool]:
        """Yields after each `_CELLS_A_STEP` coordinates. Rows may come, go and move meanwhile."""
        chunks, columns, index = self._chunks, self._chunks.columns, region.index or 0
        cells, new, found = 0, self._regions.regions[index], [np.empty((0, 4), np.int64)]
        left = self._slabs(old[0], interest.MARGIN + 1)
        for is_old, (lo, hi, size) in itertools.chain(
            zip(itertools.repeat(True), left), zip(itertools.repeat(False), self._slabs(new, 0))
        ):
            if cells + size > _CELLS_A_STEP and cells:
                cells = 0
                yield True
            cells += size
            place = index, lo, hi, chunks.slots, columns.levels, columns.regions
            if is_old:
                out = np.empty((2, size + 1), np.int64)
                lowered, dropped = interest.find_left(self._regions.regions, old, *place, out)
                chunks.update(out[0, :lowered], on=ChunkFlag.LEAVING)
                chunks.interrupt(
                    out[1, :dropped]
                )  # unloading takes many ticks; their jobs must not wait for it
            else:
                out = np.empty((size, 4), np.int64)
                found.append(out[: interest.find_wanted(self._regions.regions, *place, out)])
        wanted = found[-1] if len(found) <= 2 else np.concatenate(found)
        coords, shells = np.empty((len(wanted), 3), np.int64), np.empty(len(wanted), np.int64)
        interest.sort_by_shell(wanted, np.zeros(interest.SHELLS + 1, np.int64), coords, shells)
        self._regions.planned(coords, shells)
        self._lifecycle.unblock(everyone=True)  # a neighbour that no region kept may be kept now
        if len(coords):
            self._statistics.begin_load()

    def _slabs(self, region: np.void, extra: float) -> Iterator[tuple[Voxel, Voxel, int]]:
        """The box around a region, cut into parts of at most `_CELLS_A_STEP`, each with its volume."""
        if not region["level"]:
            return
        lo, hi = interest.chunk_range(region, extra, self._limits)
        depth = max(min(hi[2] - lo[2], _CELLS_A_STEP), 1)
        height = max(min(hi[1] - lo[1], _CELLS_A_STEP // depth), 1)
        sides = _CELLS_A_STEP // (depth * height), height, depth
        for x, y, z in itertools.product(*map(range, lo, hi, sides)):
            end = min(x + sides[0], hi[0]), min(y + sides[1], hi[1]), min(z + sides[2], hi[2])
            yield (x, y, z), end, (end[0] - x) * (end[1] - y) * (end[2] - z)

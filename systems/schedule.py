"""Step 2: follows the viewers. It creates `WAITING` rows, and removes those that no viewer keeps."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

import voxelecs
from voxelecs import Budget, ChunkFlag, Interest, Phase, Resource
from voxelecs.checks import COORDINATE_LIMIT
from voxelecs.streaming import interest
from voxelecs.streaming.budget import CHEAP_ROWS
from voxelecs.streaming.lifecycle import ChunkLifecycle
from voxelecs.streaming.ready import ReadyBoxes
from voxelecs.streaming.viewers import InterestRegion, Viewers
from voxelecs.systems.order import PipelineSystem, Stage

_CELLS_A_STEP = 2**14  # chunk coordinates that one step of planning looks at, in about 0.2 ms
_REGIONS_A_STEP = 64  # at least; writing an entry is far quicker than planning for it
_NODES_A_TICK = 32  # a viewer's node takes some microseconds to locate, so more than these take turns
_MAX_WAITING = 2048  # rows; more would only make each choice of the nearest slower
_SPARE_CHUNKS = 256


class ScheduleSystem(PipelineSystem):
    """Creates the chunks that viewers want, unloads those beyond the margin, and cancels work left behind."""

    stage = Stage.SCHEDULE

    def run(self, world: voxelecs.VoxelWorld, budget: Budget) -> None:
        planner, boxes = world.resource(Planner), world.resource(ReadyBoxes)
        # Planning for many moving viewers can take every tick's time, so their earlier plans go first.
        behind = len(world.resource(Viewers).loading) > 1
        if behind:
            budget.repeat(planner.unload, planner.create, planner.audit, least=CHEAP_ROWS)
        budget.repeat(boxes.poll, boxes.drop_idle, planner.plan)
        if not (behind and budget.spent):
            budget.repeat(planner.unload, planner.create, planner.audit, least=CHEAP_ROWS)
        budget.repeat(*[layer.schedule for layer in world.chunks.context.layers if layer.busy])


class Planner(Resource):
    """Compares each region that has changed with the chunk table, and works through the difference."""

    def __init__(self, world: voxelecs.VoxelWorld) -> None:
        super().__init__(world)
        self._viewers, self._boxes = world.resource(Viewers), world.resource(ReadyBoxes)
        self._chunks, self._lifecycle = world.chunks, world.resource(ChunkLifecycle)
        edge, (first, end) = COORDINATE_LIMIT // world.chunk_size, self._lifecycle.limits
        self._limits = np.maximum(first, -edge).tolist(), np.minimum(end, edge + 1).tolist()
        self._comparing: Iterator[bool] | None = None
        self._usual_count = 0  # how many chunks there were the last time that no row was LEAVING
        self._unwritten = 0  # of the regions that changed at one time, how many still have their old entries
        self._shadow_casters_stale = False
        self._audited = 0  # the last row whose entity was checked
        self.left_to_audit = 0  # how many more to check, after one was found deleted
        self._context.pollers.append(self._poll)

    @property
    def busy(self) -> bool:
        self._follow_nodes(len(self._viewers.following))
        return self._has_work()

    @property
    def entity_count(self) -> int:
        return len(self._chunks) + sum([len(layer.table) for layer in self._context.layers])

    def plan(self, most: int) -> int:
        """A step: flag as `LEAVING` the rows that a changed region has left, and list what it wants."""
        viewers = self._viewers
        if any(region.level and region.has_moved for region in itertools.islice(viewers.outdated, most)):
            self._boxes.viewer_moved()
        step, outdated = max(most, _REGIONS_A_STEP), len(viewers.outdated)
        self._unwritten = max(min(self._unwritten or outdated, outdated) - step, 0)
        waiting = (region for region in viewers.outdated if region not in viewers.to_plan)
        for region in list(itertools.islice(waiting, step)):
            region.write_entry()
        for count in range(most):
            if not viewers.to_plan:
                return count
            self._comparing = self._comparing or self._compare(*next(iter(viewers.to_plan.items())))
            if not next(self._comparing, False):
                self._comparing = None
        return most

    def unload(self, most: int) -> int:
        """A step: lower `LEAVING` rows to the level at which they are kept, or remove them."""
        if self._unwritten:  # a new entry may keep what another region has left
            return 0
        chunks = self._chunks
        rows = chunks.select(having=ChunkFlag.LEAVING)[-most:]  # the last rows leave the fewest holes
        if not len(rows):
            count = self._lifecycle.drop_shadow_casters(most) if self._shadow_casters_stale else 0
            self._shadow_casters_stale = count == most
            return count
        coords = chunks.coords_of(rows)
        levels, chunks.columns.regions[rows] = interest.kept_levels(self._viewers.regions, coords)
        going, done = np.flatnonzero(levels == 0), np.ones(len(rows), np.bool_)
        done[going[self._lifecycle.announce_unloading(rows[going]) :]] = False  # handlers used up the time
        lower = done & (levels < chunks.columns.levels[rows])
        chunks.update(rows[done & ~lower], off=ChunkFlag.LEAVING)
        self._shadow_casters_stale |= int(Interest.MESHED) in chunks.columns.levels[rows[lower]]
        self._lifecycle.lower(rows[lower], levels[lower])
        return len(rows)

    def create(self, most: int) -> int:
        """A step: give rows to the nearest chunks that the next regions want."""
        chunks, loading = self._chunks, self._viewers.loading
        leaving = chunks.count_flag(ChunkFlag.LEAVING)
        self._usual_count = self._usual_count if leaving else len(chunks)
        piling_up = len(chunks) > 2 * self._usual_count + _SPARE_CHUNKS  # behind a viewer that is too fast
        if not loading or piling_up or chunks.count(Phase.WAITING) - leaving >= _MAX_WAITING:
            return 0
        by_level, count = defaultdict(list), 0
        while loading and count < most:
            region = next(iter(loading))
            by_level[region.level].append(coords := region.backlog[: most - count, :3])
            region.set_backlog(region.backlog[len(coords) :], goes_next=False)
            count += len(coords)
        for level in filter(None, by_level):  # a removed region has the level NONE
            self._lifecycle.want(np.ascontiguousarray(np.concatenate(by_level[level])), level)
        return count

    def audit(self, most: int) -> int:
        """A step: make again the entities that the game has deleted."""
        count = min(most, self.left_to_audit)
        self.left_to_audit = min(self.left_to_audit - count, self.entity_count)
        self._check_entities(count)
        return count

    def _poll(self) -> bool:
        """It also checks one entity, so that a deleted one is found even in an idle world."""
        if not self.left_to_audit and not self._check_entities(1):
            self.left_to_audit = self.entity_count
        self._follow_nodes(min(len(self._viewers.following), _NODES_A_TICK))
        return self._has_work() or self._boxes.has_work or any(layer.busy for layer in self._context.layers)

    def _has_work(self) -> bool:
        return self._viewers.busy or self._shadow_casters_stale or self.left_to_audit > 0

    def _follow_nodes(self, count: int) -> None:
        for _ in range(count):
            if (region := self._viewers.following.popleft()).node is not None:
                self._viewers.following.append(region)
                region.follow()

    def _check_entities(self, count: int) -> bool:
        """Check the next rows of the chunks and the layers. Returns False if an entity was made again."""
        tables = [self._chunks, *[layer.table for layer in self._context.layers]]
        total, all_intact = sum(map(len, tables)), True
        for _ in range(count if total else 0):
            self._audited = row = (self._audited + 1) % total
            for table in tables:
                if row < len(table):
                    break
                row -= len(table)
            if not table.columns.refs[row].entity_is_intact():
                table.entity(row)  # makes it again
                all_intact = False
        return all_intact

    def _compare(self, region: InterestRegion, old: interest.Regions) -> Iterator[bool]:
        """Yields after each `_CELLS_A_STEP` coordinates. Rows may come, go and move meanwhile."""
        viewers, chunks, index = self._viewers, self._chunks, region.index
        kept = interest.slabs(old[0], interest.MARGIN + 1, self._limits, _CELLS_A_STEP)
        wanted = interest.slabs(viewers.regions[index], 0, self._limits, _CELLS_A_STEP)
        cells, found, starts = 0, [], np.zeros(interest.SHELLS, np.int64)
        for number, (box, size) in enumerate(kept + wanted):
            if cells and cells + size > _CELLS_A_STEP:
                cells = 0
                yield True
            cells, table = cells + size, (chunks.slots, chunks.columns.levels, chunks.columns.regions)
            if number < len(kept):
                out = np.empty((2, size + 1), np.int64)
                lowered, dropped = interest.find_left(viewers.regions, index, box, table, old, out)
                chunks.update(out[0, :lowered], on=ChunkFlag.LEAVING)
                chunks.interrupt(out[1, :dropped])  # now, since unloading can take many ticks
            else:
                out = np.empty((size, 4), np.int64)
                found.append(out[: interest.find_wanted(viewers.regions, index, box, table, out)])
                interest.count_shells(found[-1], starts)
        backlog = np.empty((sum(map(len, found)), 4), np.int64)
        while found:
            interest.place_in_shells(found.pop(0), starts, backlog)
            if sum(map(len, found)) > _CELLS_A_STEP:
                yield True
        region.set_backlog(backlog, goes_next=True)
        del viewers.to_plan[region]
        if not region.level and region not in viewers.outdated:
            viewers.free_entries.append(index)
        self._lifecycle.unblock(everyone=True)  # a neighbour that no region kept may be kept now

"""`Stepper`: runs one step of block updates, in time slices that fit a tick's budget."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray

from voxelecs import JobQueue, RawVoxels, VoxelWorld, checks
from voxelecs.checks import Voxel
from voxelecs.features.block_updates.cells import (
    ANY,
    BLOCK,
    CALL_WIDTH,
    EVENT,
    FLOW_OFFSETS,
    PLACED,
    RANDOM,
    SELF,
    TICK,
    UNLOADED,
    Rows,
    View,
    new_marks,
)
from voxelecs.features.block_updates.changes import BOX, RESTATED, ChangedVoxels, Changes, voxels_in
from voxelecs.features.block_updates.displaced import Displaced
from voxelecs.features.block_updates.finding import MAX_CALLS_A_CHANGE, find_listeners
from voxelecs.features.block_updates.planning import CallBatch, Proposals, StepPlan
from voxelecs.features.block_updates.proposals import Ids, accept
from voxelecs.features.block_updates.python_rule import WithoutUndo
from voxelecs.features.block_updates.rulebook import Rule, Rulebook
from voxelecs.features.block_updates.tick_queue import TickQueue
from voxelecs.interrupts import this_thread
from voxelecs.jobs import PoolCategory, PoolError
from voxelecs.storage.chunk_map import find_many
from voxelecs.storage.palette_chunk import block_at
from voxelecs.storage.planes import MISSING

if TYPE_CHECKING:
    from voxelecs.features.block_updates.removals import Removals

_T = TypeVar("_T")
TimeSlices = Iterator[bool]  # yields after each slice of work: True if it is waiting for a worker

_LISTENER_OFFSETS = -FLOW_OFFSETS  # from a changed voxel to those whose rules read it
_CHANGES_A_SLICE = 1024
_READS_A_SLICE = 2**14
_CHUNKS_A_SLICE = {16: 9, 32: 5, 64: 3}  # by chunk size; an edit may repack each chunk that it touches
_SMALL_STEP = 512  # calls; planning so few is quicker than waiting a frame for a worker


def run_on_worker(jobs: JobQueue, work: Callable[[], _T]) -> Generator[bool, None, _T | BaseException | None]:
    """Yield until a worker has run `work`. Return its result or exception, or None if no worker ran it."""
    results: list[_T | BaseException] = []
    jobs.submit(work, results.append)
    while jobs.in_flight and not jobs.collect(1):
        yield True
    if not results or isinstance(results[0], CancelledError | PoolError):
        return None
    return results[0]


class Stepper:
    """Main thread only. A step ends before the next begins, so timing never changes what the steps do.

    Attributes:
        step: The number of the latest step to have begun.
        unplanned: That step's calls, from when they leave the tick queue until they have been planned.
        batches: Its planned calls that have yet to be applied.
        removals: None until the world has a rule on removal.
    """

    def __init__(self, world: VoxelWorld) -> None:
        self._world, self._voxels, self._seed = world, world.resource(RawVoxels), world.seed
        self.rulebook, self.tick_queue = Rulebook(world.blocks), TickQueue()
        self.changes, self.displaced = Changes(self._voxels, world.blocks), Displaced()
        self.removals: Removals | None = None
        self.step = 0
        self.unplanned: list[Rows] = []
        self.batches: deque[CallBatch] = deque()
        self._running: Rows | None = None  # the call of a Python rule that has yet to return
        self._forced_before = 0  # `ThreadState.forced_deliveries` when that call began
        self._jobs = JobQueue(world)
        self._jobs.category = PoolCategory.PHYSICS
        limit = checks.COORDINATE_LIMIT
        lo, hi = world.bounds or ((-limit,) * 3, (limit,) * 3)
        self._space = np.array([self._voxels.map.shift, *lo, *hi], np.int64)

    def run(self, random_chunks: Rows, rate: float) -> TimeSlices:
        """Run the next step: report removals, notify neighbours, plan the calls that are due, apply them."""
        self.step += 1
        self.unplanned += self.tick_queue.take(self.step)
        self.changes.enqueue()
        if self.displaced.entries:
            self._expire_displaced()
        if self.removals is not None:
            yield from self.removals.run()
        yield from self._notify_neighbours()
        self.unplanned += self.tick_queue.take(self.step)
        if self.unplanned or len(random_chunks):
            yield from self._plan(random_chunks, rate)
        while self.batches:
            batch = self.batches[0]
            if batch.done < len(batch.calls):
                self._collect_removals()  # the game's own, which must not be taken for this batch's
                self._advance(batch)
                self._collect_removals()
                yield False
            else:
                self.batches.popleft()
                if batch.rule is not None and batch.error is not None:
                    self._jobs.report(batch.error, f"{batch.rule.name} raised")

    @property
    def interrupted(self) -> list[Rows]:
        """The running call, if a signal has interrupted it. Its edits are rolled back, so it is still due."""
        if self._running is None or this_thread().forced_deliveries == self._forced_before:
            return []
        return [self._running]

    def _view(self) -> View:
        return self._voxels.map.slots, self.changes.active_map.slots, self._space

    def _expire_displaced(self) -> None:
        """Forget the liquid under blocks that have come to rest. Those in inactive chunks may not have."""
        calls = self.displaced.take_older(self.step - 2 * self.rulebook.longest_fall - 1)
        coords = calls[:, :3] >> self._voxels.map.shift
        if len(calls) and (is_away := find_many(self.changes.active_map.slots, coords) == MISSING).any():
            self.tick_queue.waiting.append((calls[is_away], coords[is_away]))

    def _collect_removals(self) -> None:
        if self.removals is not None:
            self.removals.collect()

    def _notify_neighbours(self) -> TimeSlices:
        queue = self.changes.queue
        while queue:
            item = queue[0]  # it stays in the queue, where a save finds it, until it is done
            if isinstance(item, ChangedVoxels):
                yield from self._call_listeners(*item)
            elif (coord := self._voxels.coord_of(item.lo)) not in self.changes.active:
                self.changes.set_aside(item)
            elif self._may_have_listeners(coord):
                size = self._voxels.map.size
                has_listeners = self.rulebook.listeners[self.changes.active[coord].listed_ids()].any()
                for voxels, kind in voxels_in(item, size, self.changes.types):
                    # With no listener in the chunk, only its outer layer can matter.
                    near = voxels if has_listeners else voxels[((voxels + 1) & (size - 1) <= 1).any(1)]
                    yield from self._call_listeners(near, kind)
                    yield False
            queue.popleft()
            yield False

    def _may_have_listeners(self, coord: Voxel) -> bool:
        """False if the palettes show that no block in or around a chunk has a rule for changes."""
        x, y, z = coord
        around = {
            self.changes.active.get(near)
            for i, j, k in itertools.product((-1, 0, 1), repeat=3)
            if (near := (x + i, y + j, z + k)) in self.changes.active or self._voxels.in_bounds(near)
        }
        return any(packed is None or self.rulebook.listeners[packed.listed_ids()].any() for packed in around)

    def _call_listeners(self, voxels: Rows, kind: int) -> TimeSlices:
        for start in range(0, len(voxels), _CHANGES_A_SLICE):
            if start:
                yield False
            rulebook, part = self.rulebook, voxels[start : start + _CHANGES_A_SLICE]
            out = np.empty((len(part) * MAX_CALLS_A_CHANGE, CALL_WIDTH), np.int64)
            seen = new_marks(len(part) * len(_LISTENER_OFFSETS))
            events = rulebook.listening & ~(1 << PLACED if kind == RESTATED else 0)
            count = find_listeners(self._view(), rulebook.rule_of, events, part, _LISTENER_OFFSETS, seen, out)
            if count:
                calls = out[:count].copy()
                periods = rulebook.periods[rulebook.rule_of[calls[:, EVENT], calls[:, BLOCK]]]
                self.tick_queue.add(calls, self.step + -self.step % periods)

    def _plan(self, random_chunks: Rows, rate: float) -> TimeSlices:
        blocks, pool, rulebook = self._world.blocks, self._world.pool, self.rulebook
        chunks, active = self._voxels.map.snapshot(), self.changes.active_map.snapshot()
        plan = StepPlan(
            self._voxels.map.size,
            rulebook,
            list(self.unplanned),
            random_chunks,
            rulebook.chances(rate),
            (self._seed * 0x2545F4914F6CDD1D + self.step * 0x1E3779B97F4A7C15) % 2**62,
            dict(self.displaced.entries),
            len(blocks),
        )

        def work() -> Iterator[CallBatch | None]:
            with chunks.borrowed_slots() as slots, active.borrowed_slots() as active_slots:
                yield from plan.work((slots, active_slots, self._space))

        result: list[CallBatch] | BaseException | None = None
        if pool.threads and (rulebook.has_custom_kernels or plan.estimated_calls > _SMALL_STEP):
            result = yield from run_on_worker(self._jobs, lambda: list(filter(None, work())))
        batches: list[CallBatch] = []
        try:
            if result is None:
                for batch in work():
                    batches += [batch] if batch else []
                    yield False
            elif isinstance(result, BaseException):
                raise result
            else:
                batches = result
        except Exception as error:
            self._jobs.report(error, "a step of block updates failed, and is put off")
            return
        self.unplanned = []
        self.batches += batches

    def _advance(self, batch: CallBatch) -> None:
        if batch.rule is None:
            batch.done = len(batch.calls)
            self._wait(batch.calls, batch.calls[:, :3])
        elif batch.proposals is not None:
            self._apply(batch, batch.rule, batch.proposals)
        else:
            batch.done += 1
            self._call(batch.rule, batch.calls[batch.done - 1 : batch.done])

    def _call(self, rule: Rule, call: Rows) -> None:
        ((x, y, z, block, event),) = call.tolist()
        if (coord := self._voxels.coord_of((x, y, z))) not in self.changes.active:
            self._wait(call, call[:, :3])
            return
        chunks, types = self._voxels.map, self.rulebook.types
        there = block_at(chunks.chunks[coord], (x, y, z), chunks.size)
        if there != block and types[there] != types[block]:
            return
        if self.rulebook.find(event, there) is not rule:
            if there != block:  # its new state may have another rule
                self._wait(call, call[:, :3])
        elif rule.function is not None:
            self._running, self._forced_before = call, this_thread().forced_deliveries
            try:
                self._jobs.call(WithoutUndo(self._world, rule.function, rule.name, self._returned), x, y, z)
            finally:
                if self.interrupted:
                    self._wait(call, call[:, :3])
                self._running = None

    def _returned(self) -> None:
        self._running = None

    def _apply(self, batch: CallBatch, rule: Rule, proposals: Proposals) -> None:
        """Make one edit of the next proposals that still hold. The others run again in the next step."""
        part = slice(batch.done, batch.done + _READS_A_SLICE // len(rule.offsets))
        calls, before, after = batch.calls[part], proposals.before[part], proposals.after[part]
        most = int(np.count_nonzero(before != after))
        accepted, writes = np.zeros(len(calls), np.bool_), np.empty((most, 5), np.int64)
        chunks = np.empty((_CHUNKS_A_SLICE[self._voxels.map.size], 3), np.int64)
        checked, count = accept(
            self._view(), calls, rule.offsets, new_marks(most), before, after, chunks, accepted, writes
        )
        batch.done += checked
        if not accepted[:checked].all():
            self.tick_queue.add_at(calls[:checked][~accepted[:checked]], self.step + 1)
        if rule.compiled is not None:
            self._repeat_restated(calls[accepted], before[accepted, len(rule.offsets) // 2])
        if (later := accepted & (proposals.delays[part] > 0)).any():
            ticks = calls[later]
            ticks[:, BLOCK], ticks[:, EVENT] = after[later, len(rule.offsets) // 2], TICK
            self.tick_queue.add(ticks, self.step + proposals.delays[part][later])
        if (unloaded := before[accepted] == UNLOADED).any():
            self._wait_beside(rule, calls[accepted], unloaded)
        if count and rule.falls:
            self._move(writes[:count], calls[accepted], before[accepted], after[accepted])
        elif count:
            self._write(writes[:count])

    def _repeat_restated(self, calls: Rows, found: Ids) -> None:
        """Put off the calls that a kernel has skipped because an earlier one changed their blocks' states."""
        types, blocks = self.rulebook.types, calls[:, BLOCK]
        if (is_restated := (found != blocks) & (types[found] == types[blocks])).any():
            self._wait(calls[is_restated], calls[is_restated, :3])

    def _move(self, writes: Rows, calls: Rows, before: Ids, after: Ids) -> None:
        """Write the result of some calls of a falling rule."""
        has_moved = before[:, SELF] != after[:, SELF]
        origins, before, after = calls[has_moved, :3], before[has_moved], after[has_moved]
        where = (before != after)[:, SELF + 1 :].argmax(1) + SELF + 1
        targets = origins + FLOW_OFFSETS[where]
        if (liquids := self.rulebook.liquids) is not None:
            entered = liquids.liquid[before[np.arange(len(before)), where]]
            self.displaced.move(origins, targets, entered.astype(np.int64), self.step)
        if self.removals is not None:
            self.removals.fallen = origins
        self._write(writes, (origins, targets))

    def _write(self, writes: Rows, moves: tuple[Rows, Rows] | None = None) -> None:
        """Make one edit of rows of `x, y, z, the id now, the new id`."""
        voxels, old, new, rulebook = writes[:, :3], writes[:, 3], writes[:, 4], self.rulebook
        # A voxel that one grain left and another filled needs no write, but its rule must run again.
        if rulebook.tells_states_apart and moves is None:
            is_restated = rulebook.has_states[new] & (rulebook.types[old] == rulebook.types[new])
            self.changes.add(ChangedVoxels(voxels[is_restated], RESTATED))
            self.changes.add(ChangedVoxels(voxels[~is_restated], BOX))
        elif rulebook.listening:
            self.changes.add(ChangedVoxels(voxels.copy()))
        differs = old != new
        voxels, old, new = voxels[differs], old[differs], new[differs]
        # A block with states may have a second voxel, which changes in the same write.
        if len(voxels) and not (rulebook.has_states[old] | rulebook.has_states[new]).any():
            coords = voxels >> self._voxels.map.shift
            is_first = np.append(True, (coords[1:] != coords[:-1]).any(1))
            self.changes.muted = {(x, y, z) for x, y, z in coords[is_first].tolist()}
        try:
            self._voxels.write_points(voxels, new.astype(np.uint16), moves)
        finally:
            self.changes.muted = set()

    def _wait_beside(self, rule: Rule, calls: Rows, unloaded: NDArray[np.bool_]) -> None:
        """Queue the calls that read an unloaded chunk to run again when it loads."""
        if rule.settings is None:  # a game's kernel has not run, and must do so only once
            which = np.flatnonzero(unloaded.any(1))
            beside = unloaded[which].argmax(1)
        else:
            which, beside = np.nonzero(unloaded)
            calls[:, BLOCK] = ANY
        self._wait(calls[which], calls[which, :3] + rule.offsets[beside])

    def _wait(self, calls: Rows, voxels: Rows) -> None:
        """Delay `calls[i]` until the chunk that holds `voxels[i]` is active. Random ticks are dropped."""
        kept = calls[:, EVENT] != RANDOM
        calls, coords = calls[kept], voxels[kept] >> self._voxels.map.shift
        is_active = find_many(self.changes.active_map.slots, coords) != MISSING
        if is_active.any():
            self.tick_queue.add_at(calls[is_active], self.step + 1)
        if not is_active.all():
            self.tick_queue.waiting.append((calls[~is_active], coords[~is_active]))

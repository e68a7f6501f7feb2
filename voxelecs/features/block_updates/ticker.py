"""`BlockTicker`: ties block updates to a world: to its clock, its active chunks and its save."""

from __future__ import annotations

import numpy as np

import voxelecs
from voxelecs import ChunkBatch, ChunkFlag, Interest, RawVoxels, Resource, VoxelWorld, VoxelWrite
from voxelecs.checks import Voxel
from voxelecs.features.block_updates.cells import Rows
from voxelecs.features.block_updates.changes import ChangedBox
from voxelecs.features.block_updates.rulebook import Rulebook
from voxelecs.features.block_updates.saving import SavedUpdates
from voxelecs.features.block_updates.stepper import Stepper, TimeSlices
from voxelecs.interrupts import this_thread, uninterrupted

_CATCH_UP_SECONDS = 0.25
_ROUNDING = 1e-9  # so that three ticks of 1/60 s make a step of 1/20


class BlockTicker(Resource):
    """Starts steps at a fixed rate, and tracks the active chunks. Main thread only.

    Attributes:
        rate: Steps a second.
        paused: While true, no new step begins.
    """

    def __init__(self, world: VoxelWorld) -> None:
        super().__init__(world)
        self._voxels, self._blocks = world.resource(RawVoxels), world.blocks
        self.stepper = Stepper(world)
        self._tick_queue, self._changes = self.stepper.tick_queue, self.stepper.changes
        self.rate, self.paused = 20.0, False
        self._steps_due = 0.0  # fractional: the time that has passed and is not yet stepped
        self._step: TimeSlices | None = None
        self._random_chunks: set[Voxel] = set()  # those whose palettes have a block with a random rule
        self._random_coords: Rows | None = None
        self._to_scan: set[Voxel] = set()  # chunks whose palettes must be checked for that again
        self.saved = SavedUpdates(world, self.stepper)
        loaded = world.chunks.select(having=ChunkFlag.LOADED)
        self._activate(world.chunks.places(loaded[world.chunks.levels[loaded] >= Interest.ACTIVE]))
        world.changes.activated.connect(lambda batch: self._activate(world.chunks.places(batch.rows)))
        world.changes.deactivated.connect(self._deactivate)
        world.changes.written.connect(self._written)
        world.changes.saving.connect(lambda _: self._save())
        self.require_system(voxelecs.RuleSystem)

    def rulebook(self) -> Rulebook:
        """The rules, once they have been given to the ids that types have gained."""
        if self.stepper.rulebook.revision != self._blocks.revision:
            self.set_rulebook(self.stepper.rulebook.updated())
        return self.stepper.rulebook

    @uninterrupted
    def set_rulebook(self, rulebook: Rulebook) -> None:
        old, self.stepper.rulebook = self.stepper.rulebook, rulebook
        self._changes.tells_states_apart = rulebook.tells_states_apart
        if rulebook.tells_states_apart:
            self._voxels.keep_old_chunks()
        self._changes.freeze()
        if not np.array_equal(old.random_tickers, rulebook.random_tickers):
            self._random_chunks, self._random_coords = set(), None
            self._to_scan = set(self._changes.active) if rulebook.has_random_rules else set()
        self.saved.rules_changed()
        if self.stepper.removals is not None:
            self.stepper.removals.rules_changed(rulebook)

    @uninterrupted
    def watch_removals(self) -> None:
        """Start to look for removed blocks, or else collect those that went before the next rule is given."""
        from voxelecs.features.block_updates.removals import Removals

        if self.stepper.removals is None:
            self.stepper.removals = Removals(self.world, self.rulebook)
        self.stepper.removals.collect()

    @property
    def busy(self) -> bool:
        """Whether there is work now. False inside `world.batch()`, which would absorb a step's edits."""
        has_work = self._step is not None or self._step_is_due or bool(self.saved.to_load)
        return has_work and not self._voxels.in_batch

    @property
    def is_idle(self) -> bool:
        pending = self._tick_queue.due or self._changes or self.stepper.unplanned or self.saved.to_load
        return self._step is None and not pending and not self._has_removals

    def advance_clock(self, dt: float) -> None:
        self.saved.retry_failed_reads(dt)
        if self.stepper.removals is not None:
            self.stepper.removals.collect()
        if not self.paused:
            self._steps_due = min(
                self._steps_due + dt * self.rate, max(_CATCH_UP_SECONDS * self.rate, 1) + 0.5
            )

    def work(self) -> bool:
        """Run one time slice of a step. Returns False if it is waiting for a worker, or no step is due."""
        self.rulebook()
        if self._step is None and not self._begin_step():
            if not self.saved.to_load:
                return False
            self._step = self.saved.load()
        waiting = next(self._step or iter(()), None)
        if waiting is None:
            self._step = None
        self.saved.spill()
        return not waiting

    def close(self) -> None:
        super().close()
        self._step = None
        self._changes.clear()
        self._tick_queue.clear()

    def _activate(self, coords: list[Voxel]) -> None:
        for coord in coords:
            self._changes.activate(coord)
        self.saved.activate(coords)
        self._to_scan.update(coords if self.stepper.rulebook.has_random_rules else ())

    def _deactivate(self, batch: ChunkBatch) -> None:
        for coord in self.world.chunks.places(batch.rows):
            self._changes.deactivate(coord)
            self.saved.deactivate(coord)
            if coord in self._random_chunks:
                self._to_scan.add(coord)

    def _save(self) -> None:
        self.rulebook()
        self.saved.save()

    @property
    def _has_removals(self) -> bool:
        return self.stepper.removals is not None and self.stepper.removals.has_calls

    @property
    def _step_is_due(self) -> bool:
        return self._steps_due >= 1 - _ROUNDING and not self.paused

    def _begin_step(self) -> bool:
        """Skip the due steps that have no work, and begin the first that has. Returns whether one began."""
        stepper = self.stepper
        # No step begins while a signal waits for the tick to end: it could rerun the rule that was stuck.
        while self._step_is_due and not this_thread().waiting:
            self._steps_due -= 1
            due = stepper.step + 1 in self._tick_queue.due or stepper.unplanned or stepper.batches
            edited = self._changes or stepper.displaced.entries or self._has_removals
            if due or edited or self._random_chunks or self._to_scan or self.saved.to_load:
                self._step = self._stepping()
                return True
            stepper.step += 1
        return False

    def _stepping(self) -> TimeSlices:
        yield from self.saved.load()
        while self._to_scan:
            coord = self._to_scan.pop()
            packed = self._changes.active.get(coord)
            has_random = (
                packed is not None and self.stepper.rulebook.random_tickers[packed.listed_ids()].any()
            )
            if has_random != (coord in self._random_chunks):
                self._random_chunks ^= {coord}
                self._random_coords = None
            yield False
        if self._random_coords is None:
            self._random_coords = np.array(list(self._random_chunks), np.int64).reshape(-1, 3)
        # A save clears `is_stale`, and may come in a slice or between two. So set it before and after each.
        self.saved.is_stale = True
        for waiting in self.stepper.run(self._random_coords, self.rate):
            self.saved.is_stale = True
            yield waiting
            self.saved.is_stale = True
        self.saved.is_stale = True

    def _written(self, write: VoxelWrite) -> None:
        (coord, lo, hi, _, is_edit), rulebook, changes = write, self.stepper.rulebook, self._changes
        if not is_edit:
            return
        if rulebook.listening:
            before = changes.record(coord, lo, hi)
            if before is not None and rulebook.longest_fall:
                box = ChangedBox(lo, hi, before, changes.active[coord])
                self.stepper.displaced.add_edit(box, self._voxels.map.size, rulebook, self.stepper.step)
            self.saved.is_stale = True
            self.saved.spill()
        elif coord in changes.active:
            changes.active[coord] = self._voxels.map.chunks[coord]
        if rulebook.has_random_rules and coord in changes.active:
            self._to_scan.add(coord)

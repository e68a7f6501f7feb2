"""`BlockTicker`: ties block updates to a world: to its clock, its active chunks and its save."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import voxelecs
from voxelecs import ChunkBatch, ChunkFlag, Interest, RawVoxels, Resource, VoxelWorld, VoxelWrite
from voxelecs.checks import Voxel
from voxelecs.errors import StorageError
from voxelecs.features.block_updates import note
from voxelecs.features.block_updates.cells import ANY, BLOCK, CALL_WIDTH, EVENT, RANDOM, Rows
from voxelecs.features.block_updates.rulebook import Rulebook
from voxelecs.features.block_updates.stepper import Stepper, TimeSlices
from voxelecs.features.block_updates.tick_queue import grouped

_CATCH_UP_SECONDS = 0.25
_ROUNDING = 1e-9  # so that three ticks of 1/60 s make a step of 1/20


class BlockTicker(Resource):
    """Starts steps at a fixed rate, tracks the active chunks, and saves pending updates. Main thread only.

    Attributes:
        rate: Steps a second.
        paused: While true, no new step begins.
    """

    def __init__(self, world: VoxelWorld) -> None:
        super().__init__(world)
        self._voxels = world.resource(RawVoxels)
        self.stepper = Stepper(world)
        self._tick_queue, self._changes = self.stepper.tick_queue, self.stepper.changes
        self.rate, self.paused = 20.0, False
        self._steps_due = 0.0  # fractional: the time that has passed and is not yet stepped
        self._step: TimeSlices | None = None
        self._random_chunks: set[Voxel] = set()  # those whose palettes have a block with a random rule
        self._random_coords: Rows | None = None
        self._to_scan: set[Voxel] = set()  # chunks whose palettes must be checked for that again
        self._saved_ticks: list[note.Ticks] = []  # from the save, until the game gives their blocks a rule
        self._saved_boxes = np.empty((0, 6), np.int64)
        self._note_is_stale = False
        self._read_note()
        loaded = world.chunks.select(having=ChunkFlag.LOADED)
        self._activate(world.chunks.places(loaded[world.chunks.levels[loaded] >= Interest.ACTIVE]))
        world.changes.activated.connect(lambda batch: self._activate(world.chunks.places(batch.rows)))
        world.changes.deactivated.connect(self._deactivate)
        world.changes.written.connect(self._written)
        world.changes.saving.connect(self._write_note)
        self.require_system(voxelecs.RuleSystem)

    def set_rulebook(self, rulebook: Rulebook) -> None:
        self.stepper.rulebook = rulebook
        self._changes.freeze()
        self._random_chunks, self._random_coords = set(), None
        self._to_scan = set(self._changes.active) if rulebook.has_random_rules else set()
        self._saved_ticks = [ticks for ticks in self._saved_ticks if not self._restore(ticks)]
        if rulebook.listening:
            for x0, y0, z0, x1, y1, z1 in self._saved_boxes.tolist():
                self._changes.add_box((x0, y0, z0), (x1, y1, z1))
            self._saved_boxes = self._saved_boxes[:0]
        self.mark_unsaved()

    def mark_unsaved(self) -> None:
        """Have the next save rewrite the note, because the pending updates have changed."""
        self._note_is_stale = True

    @property
    def busy(self) -> bool:
        """Whether a step is running or due. False inside `world.batch()`, which would absorb its edits."""
        return (self._step is not None or self._step_is_due) and not self._voxels.in_batch

    @property
    def is_idle(self) -> bool:
        return self._step is None and not (self._tick_queue.due or self._changes or self.stepper.unplanned)

    def advance_clock(self, dt: float) -> None:
        if not self.paused:
            self._steps_due = min(
                self._steps_due + dt * self.rate, max(_CATCH_UP_SECONDS * self.rate, 1) + 0.5
            )

    def work(self) -> bool:
        """Run one time slice of a step. Returns False if it is waiting for a worker, or no step is due."""
        if self._step is None and not self._begin_step():
            return False
        self._note_is_stale = True
        waiting = next(self._step or iter(()), None)
        if waiting is None:
            self._step = None
        return not waiting

    def close(self) -> None:
        super().close()
        self._step = None
        self._changes.clear()
        self._tick_queue.due.clear()
        self._tick_queue.waiting.clear()

    def _activate(self, coords: list[Voxel]) -> None:
        for coord in coords:
            self._changes.activate(coord)
            self._tick_queue.resume(coord, self.stepper.step + 1)
        self._to_scan.update(coords if self.stepper.rulebook.has_random_rules else ())

    def _deactivate(self, batch: ChunkBatch) -> None:
        for coord in self.world.chunks.places(batch.rows):
            self._changes.deactivate(coord)
            if coord in self._random_chunks:
                self._to_scan.add(coord)

    @property
    def _step_is_due(self) -> bool:
        return self._steps_due >= 1 - _ROUNDING and not self.paused

    def _begin_step(self) -> bool:
        """Skip the due steps that have no work, and begin the first that has. Returns whether one began."""
        stepper = self.stepper
        while self._step_is_due:
            self._steps_due -= 1
            due = stepper.step + 1 in self._tick_queue.due or stepper.unplanned or stepper.batches
            if due or self._changes or self._random_chunks or self._to_scan:
                self._step = self._stepping()
                return True
            stepper.step += 1
            self._note_is_stale |= bool(self._tick_queue.due)
        return False

    def _stepping(self) -> TimeSlices:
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
        yield from self.stepper.run(self._random_coords, self.rate)

    def _written(self, write: VoxelWrite) -> None:
        (coord, lo, hi, _), rulebook, changes = write, self.stepper.rulebook, self._changes
        if rulebook.listening:
            changes.record(coord, lo, hi)
            self._note_is_stale = True
        elif coord in changes.active:
            changes.active[coord] = self._voxels.map.chunks[coord]
        if rulebook.has_random_rules and coord in changes.active:
            self._to_scan.add(coord)

    def _restore(self, ticks: note.Ticks) -> bool:
        """Put saved ticks in the tick queue, if there is a rule for them. Returns whether there is."""
        rulebook, blocks = self.stepper.rulebook, self.world.blocks
        if ticks.block is None:
            block, wanted = ANY, bool(rulebook.listening >> ticks.event & 1)
        elif ticks.block in blocks:
            block = blocks[ticks.block]
            wanted = rulebook.find(ticks.event, block) is not None
        else:
            return False
        if wanted and len(ticks.voxels):
            calls = np.empty((len(ticks.voxels), CALL_WIDTH), np.int64)
            calls[:, :3], calls[:, BLOCK], calls[:, EVENT] = ticks.voxels, block, ticks.event
            self._tick_queue.at(self.stepper.step + ticks.steps).add(calls)
        return wanted

    def _read_note(self) -> None:
        text = self._voxels.note(note.KEY)
        if text is None:
            return
        try:
            self._saved_ticks, self._saved_boxes = note.read_note(text, self._voxels.map.shift)
        except ValueError as cause:
            self._voxels.set_note(note.UNREADABLE_KEY, text)
            self._voxels.set_note(note.KEY, None)
            error = StorageError(f"the save's note of block updates was set aside, unread: {cause}")
            self.world.call_soon(self.report, error)

    def _write_note(self, event: None) -> None:
        if self._note_is_stale:
            ticks = [*self._saved_ticks, *self._pending_ticks()]
            self._voxels.set_note(
                note.KEY, note.write_note(ticks, [self._saved_boxes, *self._changes.boxes()])
            )
            self._note_is_stale = False

    def _pending_ticks(self) -> Iterator[note.Ticks]:
        stepper, blocks = self.stepper, self.world.blocks
        overdue = [*stepper.unplanned, *(batch.calls[batch.done :] for batch in stepper.batches)]
        overdue += [calls for bucket in self._tick_queue.waiting.values() for calls in bucket.arrays()]
        by_steps = {1: overdue}
        for step, bucket in self._tick_queue.due.items():
            by_steps.setdefault(max(step - stepper.step, 1), []).extend(bucket.arrays())
        for steps, arrays in sorted(by_steps.items()):
            calls = np.concatenate([np.empty((0, CALL_WIDTH), np.int64), *arrays])
            for (block, event), part in grouped(calls, calls[:, BLOCK:]):
                if event != RANDOM:
                    yield note.Ticks(None if block == ANY else blocks.name(block), event, steps, part[:, :3])

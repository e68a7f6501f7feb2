"""`BlockTicker`: a world's living blocks, as its pipeline sees them: the clock, the chunks and the save."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np

from voxelecs.checks import Voxel
from voxelecs.errors import StorageError
from voxelecs.features.block_updates import note
from voxelecs.features.block_updates.cells import ANY, BLOCK, CALL_WIDTH, EVENT, RANDOM, Rows
from voxelecs.features.block_updates.rulebook import Rulebook
from voxelecs.features.block_updates.stepper import Pieces, Stepper
from voxelecs.features.block_updates.tick_queue import grouped
from voxelecs.streaming.budget import Budget
from voxelecs.streaming.index import Chunk
from voxelecs.streaming.pipeline import Extension, Pipeline
from voxelecs.streaming.signals import ErrorEvent
from voxelecs.streaming.zones import Level

_CATCH_UP_SECONDS = 0.25
_ROUNDING = 1e-9  # so that three ticks of 1/60 s make a step of 1/20


class BlockTicker(Extension):
    """Main thread only.

    Attributes:
        rate: Steps a second.
        paused: Whether the clock stands still.
    """

    def __init__(self, world: Pipeline, seed: int) -> None:
        self._world, self._edit_cache = world, world.voxels.edit_cache
        self.stepper = Stepper(world, seed)
        self._agenda, self._changes = self.stepper.agenda, self.stepper.changes
        self.rate, self.paused = 20.0, False
        self._owed = 0.0  # steps
        self._step: Pieces | None = None
        self._growing: set[Voxel] = set()
        self._growing_rows: Rows | None = None
        self._unsurveyed: set[Voxel] = set()
        self._saved_ticks: list[note.Ticks] = []  # from the save, until the game gives their blocks a rule
        self._saved_boxes = np.empty((0, 6), np.int64)
        self._note_is_stale = False
        self._read_note()
        for chunk in world.index.listed:
            if chunk.arrived and chunk.level >= Level.ACTIVE:
                self.chunk_changed(chunk)
        world.voxels.watchers.append(self._written)
        self._edit_cache.before_saving.append(self._write_note)
        world.extensions.append(self)

    def set_book(self, book: Rulebook) -> None:
        self.stepper.book = book
        self._changes.freeze()
        self._growing, self._growing_rows = set(), None
        self._unsurveyed = set(self._changes.living) if book.grows else set()
        self._saved_ticks = [ticks for ticks in self._saved_ticks if not self._adopt(ticks)]
        if book.listening:
            for x0, y0, z0, x1, y1, z1 in self._saved_boxes.tolist():
                self._changes.add_box((x0, y0, z0), (x1, y1, z1))
            self._saved_boxes = self._saved_boxes[:0]
        self.touch()

    def touch(self) -> None:
        """What is to come has changed, so the next save must say so."""
        self._note_is_stale = True

    @property
    def busy(self) -> bool:
        return (self._step is not None or self._owes_a_step) and not self._world.editor.in_batch

    @property
    def asleep(self) -> bool:
        return self._step is None and not (self._agenda.due or self._changes or self.stepper.taken)

    def chunk_changed(self, chunk: Chunk) -> None:
        if chunk.coord not in self._changes.living:
            self._changes.enter(chunk.coord)
            self._agenda.resume(chunk.coord, self.stepper.step + 1)
            if self.stepper.book.grows:
                self._unsurveyed.add(chunk.coord)

    def chunk_left(self, chunk: Chunk) -> None:
        self._changes.leave(chunk.coord)
        if chunk.coord in self._growing:
            self._unsurveyed.add(chunk.coord)

    def close(self) -> None:
        # At exit this comes before the last save, which needs what is left of the step.
        self.stepper.close()
        self._step = None
        if self._world.thread is None:
            self._changes.clear()
            self._agenda.due.clear()
            self._agenda.waiting.clear()

    def run_rules(self, budget: Budget) -> None:
        """Advance the clock, and work on the steps that it owes until the budget is spent."""
        if not self.paused:
            self._owed = min(self._owed + budget.dt * self.rate, max(_CATCH_UP_SECONDS * self.rate, 1) + 0.5)
        if self._world.editor.in_batch:  # the rules' edits would become part of the game's
            return
        while self._step is not None or self._begin_step():
            self._note_is_stale = True
            for waiting in self._step or ():
                if waiting or budget.spent:
                    return
            self._step = None

    @property
    def _owes_a_step(self) -> bool:
        return self._owed >= 1 - _ROUNDING and not self.paused

    def _begin_step(self) -> bool:
        """Pass over the owed steps in which nothing happens. Returns whether one is left, and has begun."""
        stepper = self.stepper
        while self._owes_a_step:
            self._owed -= 1
            due = stepper.step + 1 in self._agenda.due or stepper.taken or stepper.batches
            if due or self._changes or self._growing or self._unsurveyed:
                self._step = self._stepping()
                return True
            stepper.step += 1
            self._note_is_stale |= bool(self._agenda.due)
        return False

    def _stepping(self) -> Pieces:
        while self._unsurveyed:
            coord = self._unsurveyed.pop()
            packed = self._changes.living.get(coord)
            grows = packed is not None and self.stepper.book.growers[packed.listed_ids()].any()
            if grows != (coord in self._growing):
                self._growing ^= {coord}
                self._growing_rows = None
            yield False
        if self._growing_rows is None:
            self._growing_rows = np.array(list(self._growing), np.int64).reshape(-1, 3)
        yield from self.stepper.run(self._growing_rows, self.rate)

    def _written(self, coord: Voxel, lo: Voxel, hi: Voxel, light: bool) -> None:
        book, changes = self.stepper.book, self._changes
        if book.listening:
            changes.note(coord, lo, hi)
            self._note_is_stale = True
        elif coord in changes.living:
            changes.living[coord] = self._world.voxels.table.chunks[coord]
        if book.grows and coord in changes.living:
            self._unsurveyed.add(coord)

    def _adopt(self, ticks: note.Ticks) -> bool:
        """Put saved ticks on the agenda, if there is a rule for them."""
        book, blocks = self.stepper.book, self._world.voxels.blocks
        if ticks.block is None:
            block, wanted = ANY, bool(book.listening >> ticks.event & 1)
        elif ticks.block in blocks:
            block = blocks[ticks.block]
            wanted = book.find(ticks.event, block) is not None
        else:
            return False
        if wanted and len(ticks.voxels):
            calls = np.empty((len(ticks.voxels), CALL_WIDTH), np.int64)
            calls[:, :3], calls[:, BLOCK], calls[:, EVENT] = ticks.voxels, block, ticks.event
            self._agenda.at(self.stepper.step + ticks.steps).add(calls)
        return wanted

    def _read_note(self) -> None:
        text = self._edit_cache.notes.get(note.KEY)
        if text is None:
            return
        try:
            self._saved_ticks, self._saved_boxes = note.read_note(text, self._world.voxels.shift)
        except ValueError as cause:
            self._edit_cache.set_note(note.UNREADABLE_KEY, text)
            self._edit_cache.set_note(note.KEY, None)
            error = StorageError(f"the save's note of living blocks was set aside, unread: {cause}")
            self._world.calls.append(functools.partial(self._world.signals.report, ErrorEvent(error)))

    def _write_note(self) -> None:
        if self._note_is_stale:
            ticks = [*self._saved_ticks, *self._ticks_to_come()]
            self._edit_cache.set_note(
                note.KEY, note.write_note(ticks, [self._saved_boxes, *self._changes.boxes()])
            )
            self._note_is_stale = False

    def _ticks_to_come(self) -> Iterator[note.Ticks]:
        stepper, blocks = self.stepper, self._world.voxels.blocks
        overdue = [*stepper.taken, *(batch.calls[batch.done :] for batch in stepper.batches)]
        overdue += [calls for pile in self._agenda.waiting.values() for calls in pile.arrays()]
        by_steps = {1: overdue}
        for step, pile in self._agenda.due.items():
            by_steps.setdefault(max(step - stepper.step, 1), []).extend(pile.arrays())
        for steps, arrays in sorted(by_steps.items()):
            calls = np.concatenate([np.empty((0, CALL_WIDTH), np.int64), *arrays])
            for (block, event), part in grouped(calls, calls[:, BLOCK:]):
                if event != RANDOM:
                    yield note.Ticks(None if block == ANY else blocks.name(block), event, steps, part[:, :3])

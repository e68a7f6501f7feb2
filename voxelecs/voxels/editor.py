"""`Editor`: turns checked writes into edits, with their batches, undo steps and records."""

from __future__ import annotations

import itertools
import logging
import secrets
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from voxelecs.checks import Voxel
from voxelecs.errors import OutOfBounds, UsageError
from voxelecs.interrupts import atomic
from voxelecs.signals import Signal
from voxelecs.storage import boxes
from voxelecs.voxels.edits import writes as shapes
from voxelecs.voxels.edits.apply import Restore
from voxelecs.voxels.edits.departures import Departure, skip_departed
from voxelecs.voxels.edits.record import EditRecord, record_of
from voxelecs.voxels.edits.writes import BoxWrite, DataWrite, DensityWrite, PointWrite, Write
from voxelecs.voxels.history import History, Step, Steps, withdraw
from voxelecs.voxels.pending import DeferredUndo
from voxelecs.voxels.read_retries import ReadRetries
from voxelecs.voxels.saver import Saver
from voxelecs.voxels.voxel_map import VoxelMap

_log = logging.getLogger("voxelecs")
_new = tuple.__new__  # makes a named tuple in a third of the time


@dataclass
class _OpenBatch:
    """What the outermost `with world.batch()` has gathered: each edit's source and writes, and their undo."""

    edits: list[tuple[str, Sequence[Write]]] = field(default_factory=list)
    undo: Step = field(default_factory=list)
    is_abandoned: bool = False


def _removals(undo: Step) -> list[Write]:
    """Writes that delete the voxel data which an edit removed by replacing its block.

    A record includes them, because a world that already has the new block would otherwise keep the data.
    """
    return [DataWrite(part.voxel, None) for part in undo if isinstance(part, DataWrite)]


class Editor:
    """Main thread only. Ids and coordinates have been checked; the bounds have not.

    Attributes:
        source: A random name for this world, which its records carry.
        saver: Decides when the edits go to disk.
        read_retries: The chunks to read from it again.
        records: The edits that `on_edit` has yet to emit.
    """

    def __init__(self, voxels: VoxelMap, on_edit: Signal[EditRecord]) -> None:
        self.voxels = voxels
        self._catalog = voxels.blocks.catalog
        self._steps = Steps(voxels.edit_cache)
        self.history = History(self._steps)
        self.saver = Saver(voxels, lambda: self._batch is not None, self.refuse_in_batch)
        self.read_retries = ReadRetries(lambda: self.saver.clock())
        self.source = secrets.token_hex(8)
        self._on_edit = on_edit
        self.records: deque[EditRecord] = deque()
        self._batch: _OpenBatch | None = None

    @atomic
    def set_voxel(self, x: int, y: int, z: int, block: int) -> None:
        """`write` for one voxel, which games call in loops."""
        lo, hi, bounds = (x, y, z), (x + 1, y + 1, z + 1), self.voxels.bounds
        if bounds is not None:
            (x0, y0, z0), (x1, y1, z1) = bounds
            if not (x0 <= x < x1 and y0 <= y < y1 and z0 <= z < z1):
                self.check_bounds(BoxWrite(lo, hi, block))
        connections = self.voxels.connections if self._catalog.links else None
        if connections and connections.involves_pair(lo, block):
            self.write([BoxWrite(lo, hi, block)])
        elif undo := self.voxels.write_voxel(lo, hi, block):
            if connections:
                connections.follow_writes((lo, hi))
            write = _new(BoxWrite, (lo, hi, block, None))
            self._commit((write, *_removals(undo)) if len(undo) > 1 else (write,), undo, self.source, True)

    @atomic
    def write(
        self, writes: Sequence[Write], source: str | None = None, undoable: bool = True, whole: bool = False
    ) -> None:
        """Make one edit of these writes, whose arrays the editor now owns.

        With `whole` they are the pieces of one shape, and its record keeps those that changed nothing here.

        Raises:
            OutOfBounds: If any lies outside the bounds. Nothing is written.
        """
        # A record is applied as it is. It has both parts of a door already, or only its own chunk's part.
        if source is None and (links := self._catalog.links):
            from voxelecs.voxels.edits.pairs import with_whole_pairs

            writes = with_whole_pairs(writes, links)
        for write in writes:
            self.check_bounds(write)
            if isinstance(write, BoxWrite | DensityWrite):
                boxes.chunks_in(write.lo, write.hi, self.voxels.shift)  # raises if it spans too many chunks
        effective, undo = self._apply(writes)
        if undo:
            effective = [*writes, *_removals(undo)] if whole else effective
            self._commit(effective, undo, self.source if source is None else source, undoable)

    def begin_batch(self) -> tuple[int, int] | None:
        """Returns the mark for `end_batch`: None for the outermost batch, or else where this one begins."""
        mark = self.batch_mark
        if mark is None:
            self._batch = _OpenBatch()
        return mark

    @property
    def batch_mark(self) -> tuple[int, int] | None:
        """How many edits and undo entries the open batch has so far; None outside a batch."""
        return None if self._batch is None else (len(self._batch.edits), len(self._batch.undo))

    def end_batch(self, mark: tuple[int, int] | None, keep: bool, undoable: bool) -> None:
        if (batch := self._batch) is None:  # a suspended task's inner batch has outlived the outer one
            return
        try:
            if batch.is_abandoned or not keep:
                self._roll_back_to(batch, *mark or (0, 0))
        finally:
            if mark is None:
                self._batch = None
        if mark is None and batch.undo:
            self._keep_undo(batch.undo, undoable)
            for source, edits in itertools.groupby(batch.edits, lambda edit: edit[0]):
                self._record([write for _, writes in edits for write in writes], source)
            self._end_edit()

    def forget_batch(self) -> None:
        """In a forked child: neither keep nor roll back the batch under way. Either may use the save."""
        self._batch = None

    @property
    def in_batch(self) -> bool:
        return self._batch is not None

    def refuse_in_batch(self, call: str) -> None:
        if self._batch is not None:
            raise UsageError(f"{call} cannot be called inside world.batch(), which may yet be rolled back")

    @atomic
    def travel(self, back: bool) -> bool:
        """Undo one step if `back`, or else redo one. Returns False if there is none."""
        self.refuse_in_batch("undo()" if back else "redo()")
        step = self._steps.top(back)
        if step is None:
            return False
        writes, departed = self._inverse(step), Departure.of(step)
        if departed.types:
            writes = skip_departed(writes, departed.types, self.voxels.traits.types)
        effective, undo = self._apply(writes)  # this or the above may raise, and then the step stays
        self._steps.pop(back)
        self._steps.add_departure(departed, back)
        self._steps.push(undo, not back)
        if undo:
            self._record(effective, self.source)
            self._end_edit()
        return True

    @atomic
    def note_departure(self, departure: Departure) -> None:
        """See `RawVoxels.note_departure`."""
        for back in (True, False):
            self._steps.add_departure(departure, back)

    def _apply(self, writes: Sequence[Write]) -> tuple[list[Write], Step]:
        """Returns the writes that changed something, and how to undo them."""
        effective: list[Write] = []
        undo: Step = []
        connections = self.voxels.connections
        try:
            for write in writes:
                before, rims = len(undo), []
                for coord, chunk_write in shapes.split(write, self.voxels.shift):
                    if connections:
                        rims += connections.rims(write, coord, chunk_write)
                    undo += self.voxels.write(coord, chunk_write)
                for coord, rim in rims:
                    undo += self.voxels.write_rim(coord, rim)
                if len(undo) > before:
                    effective.append(write)
                    if not isinstance(write, DataWrite):
                        effective += _removals(undo[before:])
            if connections:
                connections.follow_writes()
        except BaseException:  # no memory, for one: the save at exit must not hold half an edit
            self._roll_back(undo)
            raise
        return effective, undo

    def _roll_back(self, step: Step) -> None:
        edit_cache, shift = self.voxels.edit_cache, self.voxels.shift
        for part in reversed(step):
            if isinstance(part, DeferredUndo) and edit_cache.retract(part):
                self.voxels.applied.emit((part.coord, None))
            else:
                for write in self._inverse([part]):
                    for coord, chunk_write in shapes.split(write, shift):
                        withdraw(edit_cache, self.voxels.write(coord, chunk_write))
        withdraw(edit_cache, step)
        if connections := self.voxels.connections:
            connections.follow_writes()

    def _roll_back_to(self, batch: _OpenBatch, edits: int, steps: int) -> None:
        undone = batch.undo[steps:]
        del batch.edits[edits:], batch.undo[steps:]
        self._roll_back(undone)

    @atomic
    def save_now(self) -> None:
        """Save on this thread, without any batch under way: the world or the program is ending."""
        if self._batch is not None and self._batch.undo:
            _log.warning("the world was closed inside world.batch(), so that batch is rolled back")
            self._batch.is_abandoned = True  # so that its remaining edits are not kept without these
            self._roll_back_to(self._batch, 0, 0)
        self.voxels.flush(here=True).result()

    def _commit(self, writes: Sequence[Write], undo: Step, source: str, undoable: bool) -> None:
        if self._batch is not None:
            self._batch.edits.append((source, writes))
            self._batch.undo += undo
            return
        self._keep_undo(undo, undoable)
        self._record(writes, source)
        self._end_edit()

    def _keep_undo(self, undo: Step, undoable: bool) -> None:
        if undoable:
            self._steps.add(undo)
        else:
            withdraw(self.voxels.edit_cache, undo)

    def _record(self, writes: Sequence[Write], source: str) -> None:
        if self._on_edit.handlers:
            self.records.append(record_of(writes, self.voxels.blocks, source))

    def _end_edit(self) -> None:
        self.voxels.dirty.end_edit()
        self.saver.after_edit()

    def _inverse(self, step: Step) -> list[Write]:
        """The writes that undo a step. Chunks that were unloaded when it was made are loaded for this."""
        inverse: list[Write] = []
        for part in reversed(step):
            if isinstance(part, DeferredUndo):
                if part.undo is None:
                    self.voxels.fetch(part.coord)
                inverse += self._inverse(list(part.undo or ()))
            elif not isinstance(part, Departure):
                inverse.append(part.inverse() if isinstance(part, Restore) else part)
        return inverse

    def check_bounds(self, write: Write) -> None:
        """Raise `OutOfBounds` unless the box or the points of a write lie within the bounds."""
        bounds = self.voxels.bounds
        if bounds is None:
            return
        box = shapes.extent(write)
        if 0 in boxes.shape_of(*box) or boxes.overlap(box, bounds) == box:
            return
        corners = (
            write.positions.tolist()
            if isinstance(write, PointWrite)
            else [box[0], boxes.moved(box[1], (-1, -1, -1))]
        )
        outside: Voxel = next(
            (x, y, z)
            for x, y, z in corners
            if boxes.overlap(((x, y, z), (x + 1, y + 1, z + 1)), bounds) is None
        )
        raise OutOfBounds(self.voxels.coord_of(outside), f"voxel {outside} is outside the bounds {bounds}")

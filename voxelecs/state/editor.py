"""`Editor`: turns checked writes into edits, with their batches, undo steps and records."""

from __future__ import annotations

import contextlib
import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from voxelecs.checks import Voxel
from voxelecs.editing import writes as shapes
from voxelecs.editing.apply import Restore
from voxelecs.editing.record import EditRecord, record_of
from voxelecs.editing.writes import BoxWrite, PointWrite, Write
from voxelecs.errors import OutOfBounds, UsageError
from voxelecs.state.history import History, Step, withdraw
from voxelecs.state.vault import Promise
from voxelecs.state.voxel_map import VoxelMap

_MOST_UNSAVED = 512  # chunks; a tool that edits and never ticks must spill to disk too


class Audience(Protocol):
    """Who hears of finished edits."""

    def edit_ended(self, record: Callable[[], EditRecord]) -> None: ...


@dataclass
class _Batch:
    writes: list[Write] = field(default_factory=list)
    undo: Step = field(default_factory=list)


class Editor:
    """Main thread only. Ids and coordinates have been checked; the bounds have not.

    Attributes:
        source: A random name for this world, which its records carry.
    """

    def __init__(self, voxels: VoxelMap, audience: Audience) -> None:
        self.voxels = voxels
        self.history = History(voxels.vault)
        self.source = secrets.token_hex(8)
        self._audience = audience
        self._batch: _Batch | None = None

    def set_voxel(self, x: int, y: int, z: int, block: int) -> None:
        """`write` for one voxel, which games call in loops."""
        voxels = self.voxels
        write = BoxWrite((x, y, z), (x + 1, y + 1, z + 1), block)
        if voxels.bounds is not None:
            self._check_bounds(write)
        shift = voxels.shift
        if undo := voxels.write((x >> shift, y >> shift, z >> shift), write):
            self._commit((write,), undo, self.source, True)

    def write(self, writes: Sequence[Write], source: str | None = None, undoable: bool = True) -> None:
        """Make one edit of these writes, whose arrays the editor now owns.

        Raises:
            OutOfBounds: If any lies outside the bounds. Nothing is written.
        """
        for write in writes:
            self._check_bounds(write)
            if isinstance(write, BoxWrite):
                shapes.chunks_in(write.lo, write.hi, self.voxels.shift)  # refuses too many
        effective, undo = self._apply(writes)
        if undo:
            self._commit(effective, undo, source or self.source, undoable)

    @contextlib.contextmanager
    def batch(self, undoable: bool = True) -> Iterator[None]:
        outermost = self._batch is None
        batch = self._batch = self._batch or _Batch()
        writes, steps = len(batch.writes), len(batch.undo)
        try:
            yield
        except BaseException:
            undone = batch.undo[steps:]
            del batch.writes[writes:], batch.undo[steps:]
            withdraw(self.voxels.vault, undone + self._apply(self._inverse(undone))[1])
            raise
        finally:
            if outermost:
                self._batch = None
        if outermost and batch.undo:
            self._commit(batch.writes, batch.undo, self.source, undoable)

    @property
    def in_batch(self) -> bool:
        return self._batch is not None

    def refuse_in_batch(self, call: str) -> None:
        if self._batch is not None:
            raise UsageError(f"{call} cannot be called inside world.batch(), which may yet be rolled back")

    def travel(self, back: bool) -> bool:
        """Undo or redo one step. Returns False if there is none."""
        self.refuse_in_batch("undo()" if back else "redo()")
        history = self.history
        steps, others = (history._past, history._future) if back else (history._future, history._past)
        if not steps:
            return False
        inverse = self._inverse(steps[-1][0])  # it may raise, and then the step stays
        history._pop(steps)
        effective, undo = self._apply(inverse)
        history._push(others, undo)
        if undo:
            self._announce(effective, self.source)
        return True

    def _apply(self, writes: Sequence[Write]) -> tuple[list[Write], Step]:
        effective: list[Write] = []
        undo: Step = []
        for write in writes:
            before = len(undo)
            for coord, piece in shapes.split(write, self.voxels.shift):
                undo += self.voxels.write(coord, piece)
            if len(undo) > before:
                effective.append(write)
        return effective, undo

    def _commit(self, writes: Sequence[Write], undo: Step, source: str, undoable: bool) -> None:
        if self._batch is not None:
            self._batch.writes += writes
            self._batch.undo += undo
            return
        if undoable:
            self.history._add(undo)
        else:
            withdraw(self.voxels.vault, undo)
        self._announce(writes, source)

    def _announce(self, writes: Sequence[Write], source: str) -> None:
        voxels, vault = self.voxels, self.voxels.vault
        self._audience.edit_ended(lambda: record_of(writes, voxels.blocks, source))
        if vault.unsaved > _MOST_UNSAVED and not vault.writer.behind:
            while vault.can_forget:
                vault.forget_some()
            voxels.flush()

    def _inverse(self, step: Step) -> list[Write]:
        """The writes that undo a step. Chunks that were unloaded when it was made are loaded for this."""
        inverse: list[Write] = []
        for part in reversed(step):
            if isinstance(part, Promise):
                if part.undo is None:
                    self.voxels.fetch(part.coord)
                inverse += self._inverse(list(part.undo or ()))
            else:
                inverse.append(part.inverse() if isinstance(part, Restore) else part)
        return inverse

    def _check_bounds(self, write: Write) -> None:
        bounds = self.voxels.bounds
        if bounds is None:
            return
        box = shapes.extent(write)
        if 0 in shapes.shape_of(*box) or shapes.overlap(box, bounds) == box:
            return
        corners = (
            write.positions.tolist()
            if isinstance(write, PointWrite)
            else [box[0], shapes.moved(box[1], (-1, -1, -1))]
        )
        outside: Voxel = next(
            (x, y, z)
            for x, y, z in corners
            if shapes.overlap(((x, y, z), (x + 1, y + 1, z + 1)), bounds) is None
        )
        raise OutOfBounds(self.voxels.coord_of(outside), f"voxel {outside} is outside the bounds {bounds}")

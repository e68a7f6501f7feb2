"""`SwapGroups`: holds back the meshes of an edit until all of them can appear in one frame."""

from __future__ import annotations

import itertools

import numpy as np
from numba import types

import voxelecs
from voxelecs.components import Phase
from voxelecs.jit.decorators import entry
from voxelecs.storage.chunk_map import COORDS_TYPE, SLOTS_TYPE, Slots, find_chunk
from voxelecs.storage.row_kernels import BYTES_TYPE, FLAGS_TYPE, ROWS_TYPE, Bytes, Flags, Rows
from voxelecs.storage.row_table import NO_ROWS
from voxelecs.streaming.flags import ChunkFlag, WorkFlag
from voxelecs.streaming.resource import Resource

# A member of a group is a row of int64: the chunk's x, y and z, then these.
_VERSION, _GROUP, _WIDTH = 3, 4, 5
_WAITING, _HELD, _RELEASED = 1, 2, 3  # the state of a table row that is in a group
_SHOWN, _IN_UPLOAD_GROUP = ChunkFlag.SHOWN, WorkFlag.IN_UPLOAD_GROUP
_READY, _CLEAN = int(Phase.READY_TO_SWAP), int(Phase.CLEAN)
_Table = tuple[Slots, Bytes, Flags, Rows]  # a chunk table's slots, phases, flags and pending versions
_TABLE_TYPE = types.Tuple((SLOTS_TYPE, BYTES_TYPE, FLAGS_TYPE, ROWS_TYPE))


@entry(COORDS_TYPE, _TABLE_TYPE, BYTES_TYPE, ROWS_TYPE, ROWS_TYPE, nogil=False)
def release_complete(members: Rows, table: _Table, states: Bytes, rows: Rows, out: Rows) -> tuple[int, int]:
    """End the groups that are complete, oldest first for each chunk.

    It moves the members of the other groups to the front, and lists in `out` the rows whose state it set.
    `rows` is scratch. Returns the numbers of both.
    """
    slots, phases, flags, pending = table
    kept = listed = start = 0
    while start < len(members):
        end, complete = start, True
        while end < len(members) and members[end, _GROUP] == members[start, _GROUP]:
            row = find_chunk(slots, members[end, 0], members[end, 1], members[end, 2])
            rows[end] = row = row if row >= 0 and flags[row] & _SHOWN else -1
            if row >= 0:
                built = phases[row] >= _CLEAN or pending[row] >= members[end, _VERSION]
                uploading = phases[row] == _READY and flags[row] & _IN_UPLOAD_GROUP != 0
                complete = complete and built and not uploading and not 0 < states[row] < _RELEASED
            end += 1
        for i in range(start, end):
            row = rows[i]
            if row < 0:
                continue
            has_edit = phases[row] == _READY and pending[row] >= members[i, _VERSION]
            if not states[row] and (has_edit or not complete):
                states[row], out[listed] = _RELEASED if complete else _HELD if has_edit else _WAITING, row
                listed += 1
            if not complete:
                for word in range(_WIDTH):
                    members[kept, word] = members[i, word]
                kept += 1
        start = end
    return kept, listed


class SwapGroups(Resource):
    """A group asks only for the versions of its own edit, so later edits never extend its wait.

    A chunk that has failed, or has lost its mesh, does not hold up the rest.
    """

    def __init__(self, world: voxelecs.VoxelWorld) -> None:
        super().__init__(world)
        self._members: list[Rows] = []
        self._numbers = itertools.count()
        self._context.pollers.append(lambda: self.busy)

    @property
    def busy(self) -> bool:
        return bool(self._members)

    def add(self, rows: Rows) -> None:
        """Group shown chunks whose versions one edit has just raised."""
        chunks, members = self.world.chunks, np.empty((len(rows), _WIDTH), np.int64)
        members[:, :3], members[:, _VERSION] = chunks.coords_of(rows), chunks.columns.data_versions[rows]
        members[:, _GROUP] = next(self._numbers)
        self._members.append(members)

    def release(self) -> Rows:
        """Flag as `HELD` the pending meshes that must wait. Returns the rows to swap together now."""
        if not self._members:
            return NO_ROWS
        chunks, c = self.world.chunks, self.world.chunks.columns
        members = self._members[0] if len(self._members) == 1 else np.concatenate(self._members)
        states, (scratch, rows) = np.zeros(len(chunks), np.uint8), np.empty((2, len(members)), np.int64)
        table = chunks.slots, c.phases, c.flags, c.pending_versions
        kept, listed = release_complete(members, table, states, scratch, rows)
        self._members, rows = [members[:kept]] if kept else [], rows[:listed]
        chunks.update(chunks.select(having=WorkFlag.HELD), off=WorkFlag.HELD)
        chunks.update(rows[states[rows] == _HELD], on=WorkFlag.HELD)
        released: Rows = rows[states[rows] == _RELEASED]
        return released

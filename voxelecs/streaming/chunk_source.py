"""`ChunkSource`: gives a world its chunks in place of the save, as a server does for a client."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import voxelecs
from voxelecs.checks import Point, Voxel
from voxelecs.errors import ChunkError, UsageError
from voxelecs.interrupts import atomic
from voxelecs.storage.boxes import Box, around, chunk_box, moved, overlap
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.streaming.flags import ChunkFlag, WorkFlag
from voxelecs.streaming.lifecycle import ChunkLifecycle
from voxelecs.streaming.resource import Resource
from voxelecs.streaming.table import ChunkTable
from voxelecs.voxels.edits.writes import Write, extent
from voxelecs.voxels.replay import EditReplay
from voxelecs.voxels.saving.rows import SavedChunk
from voxelecs.voxels.saving.store import Stored

Contents = tuple[PaletteChunk, Mapping[Voxel, str]]  # a chunk's voxels, and its voxel data as JSON text


class ChunkSource(Resource):
    """Decides what each chunk of a world holds. Subclass it, and call `wanted` and `supply` from a system.

    A chunk is in memory only from `supply` until the viewers leave it. Reading or writing any other raises
    `NotArrived`. The game's edits change the chunks in memory as usual, and it is for the source to keep
    them. A chunk's *contents* are a pair of its packed voxels and its voxel data. Like `RawVoxels`, this
    checks no argument.

    Raises:
        UsageError: Unless the world is new, and has no `path` and no other source.
    """

    def __init__(self, world: voxelecs.VoxelWorld) -> None:
        lifecycle = self._lifecycle = world.resource(ChunkLifecycle)
        voxels = self._voxels = lifecycle.voxels
        is_new = not (len(world.chunks) or voxels.resident.chunks or voxels.edit_cache.knows_any)
        if voxels.source is not None or not is_new or not voxels.edit_cache.is_temporary:
            raise UsageError("a chunk source needs a world with no path, no other source and no chunk yet")
        super().__init__(world)
        voxels.source = self
        self.connect(voxels.supplied, self.loaded)

    # What a subclass may define

    keeps_for_far_tiles = True
    """Whether far tiles show a supplied chunk as it was last seen. That takes room in a temporary file."""

    def loaded(self, coords: Sequence[Voxel]) -> None:
        """These chunks have come into memory. The game has not yet seen them."""

    def released(self, coords: Sequence[Voxel]) -> None:
        """These chunks are no longer wanted, whether or not they had been asked for or supplied."""

    def edited(self, coord: Voxel, before: Contents, changed: list[tuple[Any, Any]]) -> None:
        """The game has written to a chunk, or rolled a write back. It must not edit.

        Args:
            coord: The chunk.
            before: Its contents before the write. They hold only for the first write since it was supplied.
            changed: For an array of the chunk's shape, `array[index] |= mask` with each of these pairs marks
                the voxels whose block or data has changed.
        """

    def spawn_point(self, x: int, y: int) -> Point | None:
        """The result of `world.spawn_point`, or None to search the chunks that have arrived."""
        return None

    # Using it

    def wanted(self, most: int) -> list[Voxel]:
        """The next chunks to fetch, nearest first. One comes again only if it is retried or wanted anew."""
        coords: list[Voxel] = []
        for table in reversed(self._lifecycle.tables):  # shadow casters first: a nearer chunk waits for each
            if table.count_flag(WorkFlag.TO_FETCH) and len(coords) < most:
                rows = table.select(having=WorkFlag.TO_FETCH, lacking=ChunkFlag.LEAVING)
                table.update(rows := table.pick(rows, most - len(coords)), off=WorkFlag.TO_FETCH)
                coords += map(tuple, table.coords_of(rows).tolist())
        return coords

    def generate(self, coords: Sequence[Voxel]) -> None:
        """Have the world's own generator make those of some wanted chunks that are not in memory."""
        for table, rows in self._restart(coords):
            table.columns.loads[rows] = np.fromiter([Stored()] * len(rows), object, len(rows))

    @atomic
    def supply(self, coord: Voxel, contents: Contents, within: Box | None = None) -> None:
        """Give a wanted chunk its contents, or new ones. That is no edit: it has no record and no undo step.

        Args:
            coord: The chunk.
            contents: They must not change afterwards.
            within: For a chunk in memory, a box that is known to hold all the voxels that differ.
        """
        if coord not in self._voxels.resident.chunks:
            self._lifecycle.retry(np.array([coord], np.int64), with_meshes=False)
        self._voxels.supply(coord, SavedChunk(*contents), within, self.keeps_for_far_tiles)

    def end_change(self) -> None:
        """The chunks that were supplied anew since the last call show in one frame."""
        self._voxels.dirty.end_edit()

    def fail(self, errors: Mapping[Voxel, ChunkError]) -> None:
        """Move wanted chunks that are not in memory to `FAILED`. It does not report the errors."""
        for table, rows in self._absent(list(errors)):
            table.interrupt(rows)
            for row, coord in zip(rows.tolist(), table.places(rows), strict=True):
                table.fail(row, errors[coord])

    def retry(self, coords: Sequence[Voxel]) -> None:
        """Have `wanted` give those of some chunks that are not in memory again."""
        self._restart(coords)

    def contents(self, coord: Voxel) -> Contents | None:
        """What a chunk holds now, or None if it is not in memory. Only the game's edits change the result."""
        packed = self._voxels.resident.chunks.get(coord)
        return None if packed is None else (packed, self._voxels.data_in(coord))

    def after(self, coord: Voxel, contents: Contents, writes: list[Write]) -> tuple[Contents, Box]:
        """New contents, with writes from `RawVoxels.decode_writes` applied, and a box around the changes."""
        voxels, (lo, hi) = self._voxels, around(map(extent, writes))
        replay = EditReplay(coord, voxels.size, SavedChunk(*contents), Stored(None, [(0, writes)]), None)
        while replay.apply_next(None, voxels.traits):
            pass
        chunk = chunk_box(coord, voxels.shift)
        grown = moved(lo, (-1, -1, -1)), moved(hi, (1, 1, 1))  # half of a door takes the other half along
        return replay.chunk, overlap(grown, chunk) or chunk

    @property
    def records_waiting(self) -> int:
        """How many of the game's edits `on_edit` has yet to emit."""
        return len(self._context.editor.records)

    def emit_records(self) -> None:
        """Have `on_edit` emit those now, for a world that will not tick again."""
        records = self._context.editor.records
        for _ in range(len(records)):  # a handler may make an edit for each, or call this too
            if records:
                self.world.on_edit.emit(records.popleft())

    def _restart(self, coords: Sequence[Voxel]) -> list[tuple[ChunkTable, Any]]:
        """Begin the loading of those that are not in memory again. Returns their rows."""
        found = self._absent(coords)
        for table, rows in found:
            table.interrupt(rows)
            table.requeue(rows)
        return found

    def _absent(self, coords: Sequence[Voxel]) -> list[tuple[ChunkTable, Any]]:
        keys = np.array([coord for coord in coords if coord not in self._voxels.resident.chunks], np.int64)
        found = [(table, table.find(keys.reshape(-1, 3))) for table in self._lifecycle.tables if len(keys)]
        return [(table, rows[rows >= 0]) for table, rows in found]

"""`RawVoxels`: a world's voxels in their packed form, for features that have kernels of their own."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import voxelecs
from voxelecs.checks import Voxel
from voxelecs.errors import ChunkError
from voxelecs.streaming.resource import Resource
from voxelecs.voxels.blob_cache import BlobUpdate
from voxelecs.voxels.editor import Editor
from voxelecs.voxels.edits.writes import BoxWrite, PointWrite
from voxelecs.voxels.voxel_map import Capture, VoxelMap, chunk_error


class RawVoxels(Resource):
    """Low-level access, as `world.resource(RawVoxels)`. Main thread only. It checks no argument.

    Attributes:
        map: The chunks in memory: `slots` for kernels, `chunks` by coordinate, `lease()` and `snapshot()`.
            Read it, and write through the world.
        generator: The generator, tied to the world's seed and blocks. Any thread may call it.
    """

    def __init__(self, world: voxelecs.VoxelWorld) -> None:
        super().__init__(world)
        self._voxels, self._editor = world.resource(VoxelMap), world.resource(Editor)
        self._edits = self._voxels.edit_cache
        self.map, self.generator = self._voxels.resident, self._voxels.generator

    def coord_of(self, voxel: Voxel) -> Voxel:
        """The chunk that holds a voxel."""
        return self._voxels.coord_of(voxel)

    def in_bounds(self, coord: Voxel) -> bool:
        """Whether any of a chunk lies within the world's bounds."""
        return self._voxels.in_bounds(coord)

    def capture(self, coord: Voxel) -> Capture:
        """For `JobQueue.snapshot`: a function that gives a chunk's voxels on any thread, loaded or not.

        Its `needs_disk` says whether it will read the save.
        """
        return self._voxels.capture(coord)

    def error_for(self, kind: type[ChunkError], coord: Voxel, cause: BaseException) -> ChunkError:
        """The error to report for an exception of a chunk's job: a `kind`, or `AllocationFailed`."""
        return chunk_error(kind, coord, self.map.size, cause)

    # Edits

    @property
    def in_batch(self) -> bool:
        """Whether the game is inside `world.batch()`, so that any write would become part of its edit."""
        return self._editor.in_batch

    def write_points(self, positions: NDArray[np.int64], ids: NDArray[np.uint16]) -> None:
        """Like `set_many`, but outside the undo history. It takes over both arrays."""
        self._editor.write([PointWrite(positions, ids)], undoable=False)

    def deferred_voxels(self, coord: Voxel, most: int) -> NDArray[np.int64] | None:
        """The (N, 3) voxels of the latest write to a chunk that is not in memory.

        None if there is no such write, or it fills its whole box, or it has more than `most` voxels.
        """
        pending = None if coord in self.map.chunks else self._edits.pending.get(coord)
        write = pending.writes[-1] if pending else None
        if isinstance(write, PointWrite) and len(write.positions) <= most:
            return write.positions
        if isinstance(write, BoxWrite) and write.mask is not None and write.mask.sum() <= most:
            return np.argwhere(write.mask) + write.lo
        return None

    # The save

    def note(self, key: str) -> str | None:
        """The text of a feature's note in the save. The keys of `world.notes` are apart from these."""
        return self._edits.notes.get(key)

    def is_note_damaged(self, key: str) -> bool:
        """Whether such a note is in the save but cannot be read, so that `note` gives None."""
        return key in self._edits.damaged_notes

    def set_note(self, key: str, text: str | None) -> None:
        """Set such a note or, with None, delete it."""
        self._edits.set_note(key, text)

    def update_blobs(self, name: str, update: BlobUpdate, nbytes: int = 0) -> None:
        """Change a feature's blobs: bytes by name and chunk, saved in one transaction with the edits.

        Args:
            name: The feature's own name for them.
            update: Called later, on any thread, after the updates before it. It is given `read(coord)`, which
                gives a chunk's blob or None, and returns new blobs by chunk: None deletes one. It is called
                again if the disk fails. The chunks need not be loaded, or edited, and a blob may have
                256 MiB. An update that raises, or returns anything else, is dropped and goes to `on_error`.
            nbytes: Roughly the memory that `update` keeps alive. A save starts once that adds up.
        """
        if not (isinstance(name, str) and name.isprintable()):  # SQLite would refuse every later save
            raise ValueError(f"name must be printable text, not {name!r}")
        self._edits.update_blobs(name, update, nbytes)

    def read_blobs(self, name: str, coords: Iterable[Voxel]) -> dict[Voxel, bytes]:
        """On any thread: read the blobs of those chunks that have one, as all updates so far leave them.

        A damaged blob goes to `on_error`, and counts as absent. Raises `StorageError` if the disk fails.
        """
        return self._edits.blobs.read(name, coords)

    def edited_between(self, first: Voxel, last: Voxel) -> list[Voxel]:
        """The chunks with edits, from `first` to `last` inclusive. It is complete once `knows_all_edits`."""
        return self._edits.index.between(first, last)

    @property
    def knows_all_edits(self) -> bool:
        """Whether the save's index of edited chunks is in memory."""
        return self._edits.knows_all

    def read_index(self) -> Callable[[int], int]:
        """On any thread: read that index. Returns a step for `Budget.repeat`, which takes it in."""
        index: Any = self._edits.read_index()
        return lambda most: max(self._edits.learn_index(index, most), 1)

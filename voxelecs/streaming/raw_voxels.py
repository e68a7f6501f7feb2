"""`RawVoxels`: a world's voxels in their packed form, for features that have kernels of their own."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

import voxelecs
from voxelecs.blocks.registry import checked_ids
from voxelecs.checks import Voxel
from voxelecs.errors import ChunkError, FormatError
from voxelecs.meshing.mesh import Mesh
from voxelecs.storage.boxes import moved
from voxelecs.storage.palette_chunk import PaletteChunk
from voxelecs.streaming import direct_meshing
from voxelecs.streaming.light_probe import LightProbe
from voxelecs.streaming.resource import Resource
from voxelecs.streaming.sky_columns import SkyColumns
from voxelecs.voxels.blob_cache import BlobUpdate
from voxelecs.voxels.chunk_errors import chunk_error
from voxelecs.voxels.editor import Editor
from voxelecs.voxels.edits.codec import deflate, encode_write, parse_json
from voxelecs.voxels.edits.departures import Departure
from voxelecs.voxels.edits.writes import BoxWrite, DataWrite, PointWrite, Write
from voxelecs.voxels.mappings import checked_text
from voxelecs.voxels.saving import bodies
from voxelecs.voxels.voxel_map import Capture, VoxelMap


def _ignore(edits: object) -> None:
    """Old chunks are kept only while `changes.edited` has a handler."""


@functools.cache
def _same_ids() -> NDArray[np.uint16]:
    return np.arange(2**16, dtype=np.uint16)


def _by_chunk(coords: NDArray[np.int64]) -> Iterator[tuple[Voxel, NDArray[np.bool_]]]:
    """Each of the few distinct chunks in a list, and which of its rows are that chunk."""
    left = np.ones(len(coords), np.bool_)
    while left.any():
        x, y, z = coords[left.argmax()].tolist()
        rows = (coords[:, 0] == x) & (coords[:, 1] == y) & (coords[:, 2] == z)
        left &= ~rows
        yield (x, y, z), rows


class RawVoxels(Resource):
    """Low-level access, as `world.resource(RawVoxels)`. Main thread only. It checks no argument.

    Attributes:
        map: The chunks in memory: `slots` for kernels, `chunks` by coordinate, `lease()` and `snapshot()`.
            Read it, and write through the world.
        generator: The generator, tied to the world's seed and blocks. Any thread may call it.
        applied: A `Signal` of `(coord, write)`, from inside each write that changes a chunk or waits for it.
            Applied in order to a copy of the chunk, they keep that equal. The write is None when the chunk
            has changed in another way. Its `nbytes` is roughly its memory.
        data_removed: A `Signal` of `(voxel, old id, JSON text)`, from inside each write that removes a
            voxel's data by replacing its block. The write may yet be rolled back: see `batch_position`.
        replayed: A `Signal` of `(coord, chunk before, chunk after)`, when the writes that waited for a chunk
            have been applied to it.
        before_snapshot: A `Signal` of None, for each save, after all the handlers of `changes.saving`. It is
            for saving state that those may change, and its handlers must not edit.
    """

    def __init__(self, world: voxelecs.VoxelWorld) -> None:
        super().__init__(world)
        self._voxels, self._editor = world.resource(VoxelMap), world.resource(Editor)
        self._edits = self._voxels.edit_cache
        self.map, self.generator = self._voxels.resident, self._voxels.generator
        self.data_removed, self.replayed = self._voxels.data_removed, self._voxels.replayed
        self.before_snapshot, self.applied = self._voxels.before_snapshot, self._voxels.applied

    @property
    def has_source(self) -> bool:
        """Whether the world's chunks come from a `ChunkSource`, so that none can be loaded on the spot."""
        return self._voxels.source is not None

    def coord_of(self, voxel: Voxel) -> Voxel:
        """The chunk that holds a voxel."""
        return self._voxels.coord_of(voxel)

    def in_bounds(self, coord: Voxel) -> bool:
        """Whether any of a chunk lies within the world's bounds."""
        return self._voxels.in_bounds(coord)

    def capture(self, coord: Voxel) -> Capture:
        """For `JobQueue.snapshot`: a function that gives a chunk's voxels on any thread, loaded or not.

        Its `needs_disk` says whether it will read the save, and its `read()` gives the voxel data too.
        """
        return self._voxels.capture(coord)

    def data_in(self, coord: Voxel) -> Mapping[Voxel, str]:
        """A chunk's voxel data as JSON text, loaded on the spot if need be; valid until the next edit."""
        return self._voxels.data_in(coord)

    def error_for(self, kind: type[ChunkError], coord: Voxel, cause: BaseException) -> ChunkError:
        """The error to report for an exception of a chunk's job: a `kind`, or `AllocationFailed`."""
        return chunk_error(kind, coord, self.map.size, cause)

    # Chunks as bytes. Any thread may call these.

    @staticmethod
    def encode_chunk(packed: PaletteChunk, data: Mapping[Voxel, str]) -> bytes:
        """The body of a saved chunk, with the world's ids. Raises `FormatError` for over 8 MiB of data."""
        body, *more = bodies.encode_chunk(packed, data, _same_ids())
        if more:
            raise FormatError(f"its voxel data takes more than {bodies.FULL_BODY:,} bytes")
        return body

    @staticmethod
    def encode_writes(writes: list[Write]) -> bytes:
        """The body of pending writes to one chunk, with the world's ids."""
        return deflate(b"".join(map(encode_write, writes)), bodies.LEVEL)

    def decode_chunk(
        self, coord: Voxel, body: bytes, ids: NDArray[np.int32]
    ) -> tuple[PaletteChunk, Mapping[Voxel, str]]:
        """Read untrusted bytes, or raise `FormatError`. `ids` maps their ids to this world's, or to -1."""
        return bodies.decode_chunk(coord, self.map.size, body, ids, bodies.CHUNK_LIMIT)

    def decode_writes(self, coord: Voxel, body: bytes, ids: NDArray[np.int32], max_bytes: int) -> list[Write]:
        """Likewise for writes, which may unpack to `max_bytes`."""
        return bodies.decode_pending(coord, self.map.size, body, ids, max_bytes)

    # Meshes and light

    @property
    def has_light(self) -> bool:
        """Whether the world works out light. If not, everything is in full daylight."""
        return bool(self.world.resources(SkyColumns))

    def mesh_chunk(self, coord: Voxel) -> Mesh | None:
        """Mesh and light a chunk as it is now, at once. What may shade it is loaded on the spot."""
        return direct_meshing.mesh_chunk(self.world, coord)

    def mesh_array(
        self, ids: NDArray[np.uint16], corner: Voxel, magnitudes: NDArray[np.uint8] | None = None
    ) -> dict[Voxel, Mesh]:
        """The meshes, by chunk, of an array alone at `corner`, in full sky light and that of its lamps.

        `magnitudes`, of the same shape, are those of its density, from 0 to 127.
        """
        return direct_meshing.mesh_array(self.world, ids, corner, magnitudes)

    def peek_light(self, voxel: Voxel) -> tuple[int, int, int, int] | None:
        """`world.light_at`, or None where that would have to load a chunk."""
        if not self.has_light:
            return self.world.light_at(*voxel)
        try:
            return self.world.resource(LightProbe).at(voxel, load=False)
        except LookupError:
            return None

    # Edits

    @property
    def in_batch(self) -> bool:
        """Whether the game is inside `world.batch()`, so that any write would become part of its edit."""
        return self._editor.in_batch

    @property
    def batch_position(self) -> tuple[int, int] | None:
        """Inside `world.batch()`, a value that rises after each call that edits, in this batch and the next.

        A rollback first sets it back to where it was before the calls that it undoes.
        """
        mark = self._editor.batch_mark
        return mark and (self._voxels.dirty.edits, mark[0])

    def write_points(
        self,
        positions: NDArray[np.int64],
        ids: NDArray[np.uint16],
        moves: tuple[NDArray[np.int64], NDArray[np.int64]] | None = None,
    ) -> None:
        """Like `set_many`, but outside the undo history. It takes over both arrays.

        Args:
            moves: Two (N, 3) arrays of distinct voxels in memory. In the same edit, the data of each voxel of
                the first goes to that of the second.
        """
        taken, given = self._data_moves(*moves) if moves and self._voxels.has_data else ([], [])
        self._editor.write(
            [*taken, *([PointWrite(positions, ids)] if len(ids) else []), *given], undoable=False
        )

    def read_ground(self, lo: Voxel, hi: Voxel) -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
        """A box's ids, and the magnitudes of its density, from 0 to 127; loaded on the spot if need be.

        A density's sign is not stored. It is positive where the block is smooth.
        """
        return self._voxels.read(lo, hi), self._voxels.read_magnitudes(lo, hi)

    def write_ground(
        self,
        lo: Voxel,
        ids: NDArray[np.uint16],
        magnitudes: NDArray[np.uint8],
        mask: NDArray[np.bool_],
        undoable: bool = True,
    ) -> None:
        """Write the marked voxels of three arrays that start at `lo`, as one edit cut off at the bounds.

        Raises:
            ValueError: If their shapes differ, an id is not registered, or a magnitude is not from 0 to 127.
        """
        from voxelecs.storage.density import FULL
        from voxelecs.voxels.density import ground_writes

        if ids.ndim != 3 or not ids.shape == magnitudes.shape == mask.shape:
            shapes = f"{ids.shape}, {magnitudes.shape} and {mask.shape}"
            raise ValueError(f"ids, magnitudes and mask must have one 3D shape, not {shapes}")
        if not 0 <= magnitudes.min(initial=0) <= magnitudes.max(initial=0) <= FULL:
            raise ValueError(f"magnitudes must be from 0 to {FULL}")
        box, ids = (lo, moved(lo, ids.shape)), checked_ids(self.world.blocks, ids, "ids")
        magnitudes, mask = magnitudes.astype(np.uint8, copy=False), mask.astype(np.bool_, copy=False)
        writes = ground_writes(self._voxels, box, ids, magnitudes, mask)
        self._editor.write(writes, undoable=undoable, whole=True)

    @staticmethod
    def check_data_text(text: str) -> None:
        """Raise `FormatError` or `ValueError` unless JSON from a file holds a value for `world.data`."""
        checked_text(parse_json(text))

    def note_departure(self, blocks: Mapping[Voxel, int]) -> None:
        """Say that these ids have left their voxels, in an edit outside the history, and live on elsewhere.

        Undo and redo then skip earlier changes to their states and data, which would write a second copy.
        """
        types = self._voxels.traits.types
        self._editor.note_departure(Departure({voxel: types.item(block) for voxel, block in blocks.items()}))

    def _data_moves(
        self, origins: NDArray[np.int64], targets: NDArray[np.int64]
    ) -> tuple[list[Write], list[Write]]:
        """The writes that take data from some voxels, and those that give it to others."""
        taken: list[Write] = []
        given: list[Write] = []
        for coord, rows in _by_chunk(origins >> self.map.shift):
            if data := self.data_in(coord):
                for (x, y, z), (i, j, k) in zip(origins[rows].tolist(), targets[rows].tolist(), strict=True):
                    if (text := data.get((x, y, z))) is not None:
                        taken.append(DataWrite((x, y, z), None))
                        given.append(DataWrite((i, j, k), text))
        return taken, given

    def keep_old_chunks(self) -> dict[Voxel, PaletteChunk]:
        """From now on, keep what `old_chunk` gives.

        Returns the chunks in memory that have been written to since the last tick, as they are now. For
        those it is too late until the next.
        """
        self._voxels.edited.connect(_ignore)
        self._voxels.dirty.resident = self.map.chunks
        self.map.lease()
        return {
            coord: self.map.chunks[coord] for coord in self._voxels.dirty.boxes if coord in self.map.chunks
        }

    def is_dirty(self, coord: Voxel) -> bool:
        """Whether a chunk has been written to since the last tick."""
        return coord in self._voxels.dirty.boxes

    def old_chunk(self, coord: Voxel) -> PaletteChunk | None:
        """A dirty chunk as it was before those writes; None if it was not in memory for all of them."""
        box = self._voxels.dirty.boxes.get(coord)
        return None if box is None else box.before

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

    def has_edits(self, coord: Voxel) -> bool:
        """Whether a chunk may differ from what the generator makes. It needs `knows_all_edits`."""
        return coord in self._edits.index

    @property
    def knows_all_edits(self) -> bool:
        """Whether the save's index of edited chunks is in memory."""
        return self._edits.knows_all

    def read_index(self) -> Callable[[int], int]:
        """On any thread: read that index. Returns a step for `Budget.repeat`, which takes it in."""
        index: Any = self._edits.read_index()
        return lambda most: max(self._edits.learn_index(index, most), 1)

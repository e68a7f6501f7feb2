"""`FirstGeneration`: remembers which chunks the game has been told of, with a bit for each."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from voxelecs import ChunkCoord, ChunkEvent, RawVoxels, Resource, Signal, VoxelWorld
from voxelecs.checks import Voxel

KEY = "entities:generated"
_BYTES = 64  # a blob covers 8 x 8 x 8 chunks


def _place(coord: Voxel) -> tuple[Voxel, int]:
    """A chunk's blob, and its bit in that."""
    x, y, z = coord
    return (x >> 3, y >> 3, z >> 3), 1 << ((x & 7) << 6 | (y & 7) << 3 | z & 7)


def _bits(blob: bytes | None) -> int:
    return int.from_bytes((blob or b"")[:_BYTES], "little")


class FirstGeneration(Resource):
    """Main thread only, apart from `never_generated`."""

    def __init__(self, world: VoxelWorld) -> None:
        super().__init__(world)
        self.signal: Signal[ChunkEvent] = Signal(self.call)
        self._voxels = world.resource(RawVoxels)
        self._announced = world.chunks.add_column(np.bool_)  # a read under way may not have seen the bit
        self._new_bits: dict[Voxel, int] = {}
        self.connect(self._voxels.before_snapshot, lambda _: self.submit())

    def never_generated(self, coords: list[Voxel]) -> set[Voxel]:
        """Those of some chunks that had no bit at the last `submit`. It blocks on the disk."""
        places = {coord: _place(coord) for coord in coords}
        blobs = self._voxels.read_blobs(KEY, {blob for blob, _ in places.values()}) if coords else {}
        return {coord for coord, (blob, bit) in places.items() if not _bits(blobs.get(blob)) & bit}

    def announce(self, coord: ChunkCoord) -> None:
        chunks = self.world.chunks
        row = chunks.row_of(coord)
        if row is None or chunks.column(self._announced)[row] or not self.signal.handlers:
            return
        chunks.column(self._announced)[row] = True
        is_edited = bool(self._voxels.edited_between(coord, coord))
        event = ChunkEvent(coord, chunks.entity(row), is_edited, chunks.meshes[row])
        # No save begins inside a batch, so a save has the bit and all that the handlers made, or neither.
        with self.world.batch(undoable=False):
            blob, bit = _place(coord)
            self._new_bits[blob] = self._new_bits.get(blob, 0) | bit
            self.signal.emit(event)

    def submit(self) -> None:
        new_bits, self._new_bits = self._new_bits, {}

        def update(read: Callable[[Voxel], bytes | None]) -> dict[Voxel, bytes | None]:
            return {at: (_bits(read(at)) | bits).to_bytes(_BYTES, "little") for at, bits in new_bits.items()}

        if new_bits:
            self._voxels.update_blobs(KEY, update, 4 * _BYTES * len(new_bits))

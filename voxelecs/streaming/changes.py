"""The change feed: what has happened to a world's chunks, in batches."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.components import ChunkCoord
from voxelecs.signals import Signal
from voxelecs.storage.boxes import shape_of
from voxelecs.storage.palette_chunk import PaletteChunk, unpack
from voxelecs.voxels.voxel_map import VoxelMap


class ChunkBatch(NamedTuple):
    """Some chunks. `len(batch.rows)` counts them.

    Attributes:
        rows: Their rows in `world.chunks`, which hold only until the handler returns.
        coords: (N, 3), in chunks. The handler may keep it.
        entities: Their entities. The handler may keep it.
    """

    rows: NDArray[np.int64]
    coords: NDArray[np.int64]
    entities: NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class ChunkEdit:
    """All the edits of one chunk since the last tick.

    Attributes:
        coord: The chunk, which need not be loaded.
        lo: The first voxel of the box around the changes.
        hi: Its end, excluded.
        light: Whether light may now spread differently.
    """

    coord: ChunkCoord
    lo: Voxel
    hi: Voxel
    light: bool
    _size: int = field(repr=False)
    _before: PaletteChunk | None = field(repr=False)
    _after: PaletteChunk | None = field(repr=False)

    def old_blocks(self) -> NDArray[np.uint16] | None:
        """A new array of the box before the edits. None if the chunk was not in memory for all of them."""
        return self._read(self._before)

    def new_blocks(self) -> NDArray[np.uint16] | None:
        """The same after the edits."""
        return self._read(self._after)

    def _read(self, chunk: PaletteChunk | None) -> NDArray[np.uint16] | None:
        if chunk is None:
            return None
        (x, y, z), size, shape = self.lo, self._size, shape_of(self.lo, self.hi)
        out = np.empty(shape, np.uint16)
        unpack(chunk.handle, size, (x % size, y % size, z % size), shape, out, (0, 0, 0))
        return out


class ChangeFeed:
    """A world's changes, as `world.changes`. Each attribute is a `Signal`, and costs nothing with no handler.

    Handlers run in the tick, in the step that makes the change, apart from those of `written`, `saving` and
    `retried`. A chunk is *active* while it is loaded and in a viewer's range.

    `on_generated`, `on_shown` and `on_unloaded` are the forms of `arrived`, `shown` and `unloading` for one
    chunk. To keep data that is derived from voxels, rebuild it on `activated` and `touched`. If it reads
    farther than one voxel, go by the boxes of `edited`.

    Attributes:
        arrived: A `ChunkBatch` whose voxels have come, from the generator or the save.
        activated: A `ChunkBatch` that has become active.
        touched: A `ChunkBatch` of active chunks in which, or within one voxel of which, blocks have changed.
        edited: A list of `ChunkEdit`, with the old blocks.
        meshing: A `ChunkBatch` that is about to be meshed. A handler may move some to `CLEAN`, to skip them.
        shown: A `ChunkBatch` whose new meshes, or lack of them, have reached the scene.
        deactivated: An active `ChunkBatch` that is leaving every viewer's range, before `unloading`.
        unloading: A `ChunkBatch` that had arrived and is about to unload. Its voxels can still be edited.
        written: A `VoxelWrite`, at once, from inside each write. A handler must not edit.
        redefined: None, when a placeholder has become a real block, so that anything may look different.
        retried: The `ChunkCoord` that was given to `world.retry`.
        saving: None, before each save takes its snapshot. What a handler writes is in that save.
        closing: None, in `close`, before the chunks unload and the last save. If that fails, the world stays.
    """

    def __init__(self, call: Callable[..., None], voxels: VoxelMap) -> None:
        self.arrived: Signal[ChunkBatch] = Signal(call)
        self.activated: Signal[ChunkBatch] = Signal(call)
        self.touched: Signal[ChunkBatch] = Signal(call)
        self.meshing: Signal[ChunkBatch] = Signal(call)
        self.shown: Signal[ChunkBatch] = Signal(call)
        self.deactivated: Signal[ChunkBatch] = Signal(call)
        self.unloading: Signal[ChunkBatch] = Signal(call)
        self.redefined: Signal[None] = Signal(call)
        self.closing: Signal[None] = Signal(call)
        self.retried: Signal[ChunkCoord] = Signal()
        self.edited: Signal[list[ChunkEdit]] = voxels.edited
        self.written, self.saving = voxels.written, voxels.saving

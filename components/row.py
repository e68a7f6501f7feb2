"""`Columns` and `RowRef`: the arrays of a chunk table, and how a component finds its row in them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import esper
import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.components.far_tile import FarTile
from voxelecs.components.phase import Phase
from voxelecs.storage.palette_chunk import PaletteChunk

_KEPT_AFTER_UNLOAD = ("phases", "voxel_versions", "data_versions", "mesh_versions")


class Columns:
    """The arrays of one chunk table, as attributes. They are longer than the table, and replaced as it grows.

    Attributes:
        voxels: The world's chunks in memory, by coordinate.
        chunk_size: The length of their sides.
        move: Changes rows' phase. None for rows that are in no table.
    """

    coords: NDArray[np.int64]  # (N, 3), in chunks
    entities: NDArray[np.int64]
    refs: NDArray[Any]  # RowRef
    phases: NDArray[np.uint8]  # Phase; changed only through `ChunkTable.update`, which counts them
    flags: NDArray[np.uint32]  # ChunkFlag and WorkFlag; likewise
    stamps: NDArray[np.int64]  # a counter's value when the phase last changed
    levels: NDArray[np.uint8]  # Interest; not a level of detail
    regions: NDArray[np.int32]  # the interest region from which its distance is measured
    voxel_versions: NDArray[np.int64]  # rises when its own voxels change
    data_versions: NDArray[np.int64]  # rises when anything that its mesh reads changes
    mesh_versions: NDArray[np.int64]  # the data version that the current mesh was built from
    pending_versions: NDArray[np.int64]  # the data version that the pending mesh was built from
    meshes: NDArray[Any]  # Mesh or None
    pending_meshes: NDArray[Any]
    nodes: NDArray[Any]  # the scene's node for the shown mesh, or None
    next_nodes: NDArray[Any]  # one that waits for the rest of its upload group
    upload_groups: NDArray[np.int64]
    awaited: NDArray[np.int64]  # (N, 3): the absent chunk that a BLOCKED row waits for
    loads: NDArray[Any]  # what the save holds for a row that is loading, and then its EditReplay
    errors: NDArray[Any]  # the ChunkError of a FAILED row

    def __init__(
        self,
        voxels: Mapping[Voxel, PaletteChunk] | None = None,
        chunk_size: int = 0,
        move: Callable[[list[int], Phase], None] | None = None,
    ) -> None:
        self.voxels, self.chunk_size, self.move = {} if voxels is None else voxels, chunk_size, move

    def detached(self, rows: NDArray[np.int64]) -> Columns:
        """The last phases and versions of rows that are being removed, with no voxels and no meshes."""
        copy = Columns()
        for name in _KEPT_AFTER_UNLOAD:
            setattr(copy, name, getattr(self, name)[rows])
        copy.meshes, copy.pending_meshes = np.empty(len(rows), object), np.empty(len(rows), object)
        return copy


CHUNK_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(("entities", "upload_groups"), np.int64),
    **dict.fromkeys(("voxel_versions", "data_versions", "mesh_versions", "pending_versions"), np.int64),
    **dict.fromkeys(("refs", "meshes", "pending_meshes", "nodes", "next_nodes", "loads", "errors"), object),
    "awaited": (np.int64, 3),
    "levels": np.uint8,
    "regions": np.int32,
}


class RowRef:
    """Where one chunk's row is now. The table updates it when the row moves, or is removed.

    Attributes:
        columns: The table's or, once the chunk has unloaded, a detached copy of its last values.
        row: The index into them.
        place: The component that says where it is: a `ChunkCoord` or a `FarTile`.
    """

    __slots__ = ("columns", "place", "row")

    def __init__(self, columns: Columns, row: int, place: Any) -> None:
        self.columns, self.row, self.place = columns, row, place

    def corner_and_step(self) -> tuple[Voxel, int]:
        """The chunk at its lowest corner, and the width of its cells in voxels: 1 unless it is a far tile."""
        if type(self.place) is not FarTile:
            return tuple(self.columns.coords[self.row].tolist()), 1
        x, y, z, step = self.place
        return (x * step, y * step, z * step), step

    def entity_is_intact(self) -> bool:
        """False if the game has deleted the row's entity."""
        entity = self.columns.entities.item(self.row)
        return esper.entity_exists(entity) and self.is_entity(entity)

    def is_entity(self, entity: int) -> bool:
        """After `clear_database` the id of the row's entity can belong to one of the game's."""
        return esper.try_component(entity, type(self.place)) is self.place

    @staticmethod
    def alone(**values: object) -> RowRef:
        """A row in no table, for a component that a game makes or copies itself."""
        columns = Columns()
        for name, value in values.items():
            setattr(columns, name, np.fromiter([value], object))
        return RowRef(columns, 0, None)

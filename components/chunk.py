"""A chunk's components. They hold no state of their own: each is a view of the chunk's row in the table.

Once the chunk has unloaded they keep its last phase and versions, and have no voxels and no mesh.
"""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from voxelecs.components.coord import ChunkCoord
from voxelecs.components.phase import Phase, check_transition
from voxelecs.components.row import RowRef
from voxelecs.meshing.mesh import Mesh
from voxelecs.storage.palette_chunk import PaletteChunk

if TYPE_CHECKING:
    from voxelecs.world import VoxelWorld

_T = TypeVar("_T")
_PHASES = dict(zip(map(int, Phase), Phase, strict=True))
_new = object.__new__


class _View:
    __slots__ = ("ref",)

    ref: RowRef


class _Values(_View):
    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy holds the values of this moment, and is no view."""
        return type(self), tuple(getattr(self, field.name) for field in dataclasses.fields(self))  # type: ignore[arg-type]


class _Cell(Generic[_T]):
    """An attribute that reads and writes one column of the row."""

    def __init__(self, column: str) -> None:
        self._column = column

    def __get__(self, view: _View | None, owner: type | None = None) -> _T:
        if view is None:
            return self  # type: ignore[return-value]
        return getattr(view.ref.columns, self._column).item(view.ref.row)  # type: ignore[no-any-return]

    def __set__(self, view: _View, value: _T) -> None:
        getattr(view.ref.columns, self._column)[view.ref.row] = value


class _PhaseCell(_Cell[Phase]):
    def __get__(self, view: _View | None, owner: type | None = None) -> Phase:
        return self if view is None else _PHASES[view.ref.columns.phases.item(view.ref.row)]  # type: ignore[return-value]

    def __set__(self, view: _View, value: Phase) -> None:
        if view.ref.columns.move is None:
            super().__set__(view, value)
        elif value is not self.__get__(view):
            view.ref.columns.move([view.ref.row], Phase(value))


@dataclass(init=False)
class ChunkState(_Values):
    """A chunk's phase."""

    __slots__ = ()

    phase: _PhaseCell = _PhaseCell("phases")

    def __init__(self, phase: Phase = Phase.WAITING) -> None:
        self.ref = RowRef.alone(phases=phase)

    def move_to(self, phase: Phase) -> None:
        """Change phase, as `ChunkTable.move_to` does for many chunks. The systems carry on from there.

        Raises:
            ValueError: If the pipeline has no such step.
        """
        check_transition(self.phase, phase)
        self.phase = phase


@dataclass(init=False)
class ChunkVersion(_Values):
    """Counters that only rise while a chunk stays loaded.

    Attributes:
        voxels: Rises when the chunk's own voxels change.
        data: Rises when anything that its mesh reads changes.
        mesh: The `data` that the current mesh was built from.
    """

    __slots__ = ()

    voxels: _Cell[int] = _Cell("voxel_versions")
    data: _Cell[int] = _Cell("data_versions")
    mesh: _Cell[int] = _Cell("mesh_versions")

    def __init__(self, voxels: int = 0, data: int = 0, mesh: int = 0) -> None:
        self.ref = RowRef.alone(voxel_versions=voxels, data_versions=data, mesh_versions=mesh)


@dataclass(init=False)
class ChunkMesh(_Values):
    """A chunk's meshes. Each is None when there is no face to draw.

    Attributes:
        current: The mesh that is shown, or is about to be.
        pending: A newer one that has yet to be swapped in.
    """

    __slots__ = ()

    current: _Cell[Mesh | None] = _Cell("meshes")
    pending: _Cell[Mesh | None] = _Cell("pending_meshes")

    def __init__(self, current: Mesh | None = None, pending: Mesh | None = None) -> None:
        self.ref = RowRef.alone(meshes=current, pending_meshes=pending)


class ChunkVoxels(_View):
    """A view of a chunk's voxels as they are now. Writes go through the world."""

    __slots__ = ()

    def array(self) -> NDArray[np.uint16] | None:
        """A read-only `[x, y, z]` array that later edits leave alone, or None until it is generated."""
        chunk, size = self._chunk(), self.ref.columns.chunk_size
        if chunk is None:
            return None
        if chunk.words is None:
            return np.broadcast_to(np.uint16(chunk.handle), (size,) * 3)
        dense = chunk.dense(size)
        dense.flags.writeable = False
        return dense

    @property
    def palette(self) -> tuple[int, ...]:
        """The ids in use, in order; none until it is generated."""
        chunk = self._chunk()
        return () if chunk is None else tuple(chunk.used_ids().tolist())

    @property
    def nbytes(self) -> int:
        """The memory that the packed voxels take: 0 for a uniform chunk."""
        chunk = self._chunk()
        return 0 if chunk is None else chunk.nbytes

    def _chunk(self) -> PaletteChunk | None:
        return self.ref.columns.voxels.get(self.ref.place)


@dataclass(slots=True)
class ChunkOwner:
    """The world that a chunk or a far tile belongs to."""

    world: VoxelWorld


def components_of(ref: RowRef, owner: ChunkOwner) -> tuple[Any, ...]:
    """New components for a row's entity. A far tile has no `ChunkVoxels`."""
    state, version, mesh, voxels = _new(ChunkState), _new(ChunkVersion), _new(ChunkMesh), _new(ChunkVoxels)
    state.ref = version.ref = mesh.ref = voxels.ref = ref
    if type(ref.place) is ChunkCoord:
        return ref.place, state, version, mesh, voxels, owner
    return ref.place, state, version, mesh, owner

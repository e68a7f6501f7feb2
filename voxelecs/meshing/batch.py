"""Meshes many chunks in one call that does not hold the GIL. Any thread may call these."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.blocks.tables import TABLES_TYPE, BlockTables
from voxelecs.jit.references import Pinned
from voxelecs.meshing.detail import DetailedMesh
from voxelecs.meshing.greedy.cubes import (
    COUNTS,
    GREATEST_ID,
    GROUND_HIGHEST,
    GROUND_LOWEST,
    GROUND_TRIANGLES,
    GROUND_VERTICES,
    HIGHEST,
    LOWEST,
    TALLY_WORDS,
)
from voxelecs.meshing.greedy.gather import VOXEL_BYTES
from voxelecs.meshing.greedy.kernel import mesh_chunks
from voxelecs.meshing.greedy.masks import MASK_WORDS, SWEEPS
from voxelecs.meshing.greedy.templates import templates_of
from voxelecs.meshing.greedy.workspace import GROUND_HEADER, WANTS_GROUND, WORKSPACE_TYPE, Workspace
from voxelecs.meshing.lighting.flood import flood_work, light_cells
from voxelecs.meshing.lighting.sky import SkyBatch, aligned, shaped
from voxelecs.meshing.mesh import Box, Mesh, unpack_point
from voxelecs.meshing.vertex import PASS_COUNT, VERTEX

if TYPE_CHECKING:
    from voxelecs.meshing.custom import Mesher
    from voxelecs.meshing.smooth.mesh import SmoothMesh

LARGEST_CUBE = 64

_NO_HANDLES = np.empty((0, 27), np.int64)
_NO_CUBES = np.empty((0, 3, 3, 3), np.uint16)
_NO_SKY = SkyBatch(np.empty((0, 3), np.int64), np.empty((0, 1, 3, 3, 64), np.uint64), 0, False)
_NO_LIGHT, _NO_WORK = np.empty(0, np.uint16), np.empty(0, np.int64)
_NO_MAGNITUDES = np.empty(0, np.uint8)


class _Scratch(threading.local):
    """Each thread's scratch, sized for the worst chunk. Only the pages that get used take memory."""

    def __init__(self) -> None:
        self._arrays = (
            np.zeros(VOXEL_BYTES, np.uint8),
            aligned(np.zeros(MASK_WORDS + 8, np.int64)),
            np.empty(SWEEPS * (1 + LARGEST_CUBE**3), np.int64),
            np.empty(LARGEST_CUBE**3, np.uint8),
            np.empty((LARGEST_CUBE + 2) ** 3, np.uint8),
        )
        self._magnitudes, self._ground = _NO_MAGNITUDES, np.zeros(GROUND_HEADER, np.int64)
        self._pinned: tuple[Pinned, Pinned] | None = None

    def pinned(self, tables: BlockTables) -> tuple[Pinned, Pinned]:
        """Some tables and their `Workspace`, as the kernels take them. Those of the last call are kept."""
        if (pinned := self._pinned) is None or pinned[0].value is not tables:
            workspace = Workspace(templates_of(tables), *self._arrays, self._magnitudes, self._ground)
            pinned = self._pinned = Pinned(tables, TABLES_TYPE), Pinned(workspace, WORKSPACE_TYPE)
        return pinned

    def load_ground_if_wanted(self) -> bool:
        """Whether the last kernel gave up at this thread's first smooth block. It can then be run again."""
        if not self._ground.item(WANTS_GROUND):
            return False
        self._ground[WANTS_GROUND] = 0
        from voxelecs.meshing.smooth.loading import ground_scratch

        (self._magnitudes, self._ground), self._pinned = ground_scratch(), None
        return True


_scratch = _Scratch()


def mesh_batch(
    handles: NDArray[np.int64],
    size: int,
    tables: BlockTables,
    *,
    ambient_occlusion: bool = True,
    sky: SkyBatch | None = None,
    mesher: Mesher | None = None,
) -> list[Mesh | None]:
    """Gathers, lights and meshes chunks.

    Args:
        handles: (B, 27): each chunk's neighbourhood. They must be of this size, and the caller keeps them
            alive and unchanged. A missing one counts as air.
        size: The chunk size.
        tables: The blocks.
        ambient_occlusion: Whether the built-in mesher darkens corners.
        sky: Where these chunks see the sky. With ``None`` all is in daylight and no light is worked out.
        mesher: A game's own mesher, in place of the built-in one.

    Returns:
        A mesh for each chunk, or ``None`` where it has no face.
    """
    n = checks.chunk_size(size, "size")
    handles = shaped(handles, np.int64, (len(handles), 27), "handles")
    sky = _NO_SKY if sky is None else sky.checked(len(handles))
    return _mesh(handles, _NO_CUBES, n, tables, ambient_occlusion, sky, mesher)[0]


def mesh_tiles(
    padded: NDArray[np.uint16],
    tables: BlockTables,
    *,
    ambient_occlusion: bool = True,
    mesher: Mesher | None = None,
    magnitudes: NDArray[np.uint8] | None = None,
) -> list[Mesh | None]:
    """Meshes dense cubes in full daylight.

    Args:
        padded: uint16 (B, n + 2, n + 2, n + 2) with n from 1 to 64. Each outer layer is only neighbours.
        tables: The blocks.
        ambient_occlusion: Whether the built-in mesher darkens corners.
        mesher: A game's own mesher, in place of the built-in one.
        magnitudes: uint8 like ``padded``, as in `storage.density`. With ``None`` all are full.

    Returns:
        A mesh for each cube, or ``None`` where it has no face.
    """
    padded = np.asarray(checks.filled(padded))
    if padded.dtype != np.uint16:
        raise TypeError(f"padded must hold uint16, not {padded.dtype}")
    return mesh_cubes(padded, tables, ambient_occlusion, mesher, magnitudes)[0]


def mesh_lit_tile(
    padded: NDArray[np.uint16],
    light: NDArray[np.uint16],
    tables: BlockTables,
    *,
    ambient_occlusion: bool,
    magnitudes: NDArray[np.uint8] | None = None,
) -> Mesh | None:
    """Meshes one padded cube in the given light: a cube of the same shape, as `lighting.spread` paints it."""
    n = cube_size(padded.shape)
    cells = light_cells(n)
    cells[: padded.size] = light.ravel()
    cubes = shaped(padded, np.uint16, light.shape, "padded")[np.newaxis]
    given = _checked_magnitudes(magnitudes, padded.shape)
    return _mesh(_NO_HANDLES, cubes, n, tables, ambient_occlusion, _NO_SKY, None, given, cells)[0][0]


def mesh_cubes(
    padded: NDArray[np.uint16],
    tables: BlockTables,
    ambient_occlusion: bool,
    mesher: Mesher | None,
    magnitudes: NDArray[np.uint8] | None = None,
) -> tuple[list[Mesh | None], int]:
    """Like `mesh_tiles`, but also returns the greatest id. Finding it separately would take 10% longer."""
    n, flags = cube_size(padded.shape[1:]), padded.flags
    if not (flags.c_contiguous and flags.aligned):
        padded = padded.copy()
    given = _checked_magnitudes(magnitudes, padded.shape)
    return _mesh(_NO_HANDLES, padded, n, tables, ambient_occlusion, _NO_SKY, mesher, given)


def cube_size(shape: tuple[int, ...]) -> int:
    """The n of a padded cube of this shape."""
    if len(shape) != 3 or not shape[0] == shape[1] == shape[2] or not 3 <= shape[0] <= LARGEST_CUBE + 2:
        raise ValueError(f"padded must be a cube of 3 to {LARGEST_CUBE + 2} voxels a side, not {shape}")
    return shape[0] - 2


def _mesh(
    handles: NDArray[np.int64],
    cubes: NDArray[np.uint16],
    n: int,
    tables: BlockTables,
    ambient_occlusion: bool,
    sky: SkyBatch,
    mesher: Mesher | None,
    magnitudes: NDArray[np.uint8] = _NO_MAGNITUDES,
    light: NDArray[np.uint16] = _NO_LIGHT,
) -> tuple[list[Mesh | None], int]:
    occlusion = checks.flag(ambient_occlusion, "ambient_occlusion")
    cells, work = (light_cells(n), flood_work()) if len(sky.coords) else (light, _NO_WORK)
    while True:
        tallies = np.zeros((len(handles) or len(cubes), TALLY_WORDS), np.int64)
        pinned_tables, workspace = _scratch.pinned(tables)
        pinned = pinned_tables.address, workspace.address
        batch = handles, cubes, n, *pinned, sky.coords, sky.masks, sky.sky_top, cells, work, tallies
        if mesher is None:
            arrays = mesh_chunks(*batch, occlusion, magnitudes)
        else:
            from voxelecs.meshing.custom_batch import run_mesher

            arrays = run_mesher(mesher, n, batch, occlusion, magnitudes)
        if not _scratch.load_ground_if_wanted():
            break

    meshes: list[Mesh | None] = []
    remaining, greatest = iter(arrays), 0
    kind = DetailedMesh if len(handles) and mesher is None else Mesh
    for tally in tallies.tolist():
        counts, greatest = tuple(tally[COUNTS : COUNTS + PASS_COUNT]), max(greatest, tally[GREATEST_ID])
        has_quads, smooth = any(counts), None
        if not has_quads and not tally[GROUND_VERTICES]:
            meshes.append(None)
            continue
        bounds = unpack_point(~tally[LOWEST]), unpack_point(tally[HIGHEST])
        if tally[GROUND_VERTICES]:
            smooth, bounds = _unpack_ground(next(remaining), tally, bounds if has_quads else None)
        vertices = np.frombuffer(next(remaining), VERTEX) if has_quads else np.empty(0, VERTEX)
        meshes.append(mesh := kind(vertices, counts, bounds, tables.color, smooth))
        if isinstance(mesh, DetailedMesh):
            mesh.can_simplify = has_quads
    return meshes, greatest


def _unpack_ground(words: NDArray[np.int64], tally: list[int], others: Box | None) -> tuple[SmoothMesh, Box]:
    """A chunk's smooth ground, and the bounds around it and some others."""
    from voxelecs.meshing.smooth.mesh import POSITION_BIAS, unpack_smooth

    lo, hi = (
        unpack_point(~tally[GROUND_LOWEST], POSITION_BIAS),
        unpack_point(tally[GROUND_HIGHEST], POSITION_BIAS),
    )
    if others is not None:
        (a, b, c), (d, e, f) = others
        lo, hi = (min(lo[0], a), min(lo[1], b), min(lo[2], c)), (max(hi[0], d), max(hi[1], e), max(hi[2], f))
    return unpack_smooth(words, tally[GROUND_VERTICES], tally[GROUND_TRIANGLES]), (lo, hi)


def _checked_magnitudes(magnitudes: NDArray[np.uint8] | None, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    return _NO_MAGNITUDES if magnitudes is None else shaped(magnitudes, np.uint8, shape, "magnitudes").ravel()

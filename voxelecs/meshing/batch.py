"""Meshes many chunks in one call that does not hold the GIL. Any thread may call these."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.blocks.tables import BlockTables
from voxelecs.lighting.flood import light_cells
from voxelecs.lighting.sky import SkyBatch, find_clear_lines, light_work, shaped
from voxelecs.meshing.cubes import COUNTS, HIGHEST, LOWEST, TALLY_WORDS, Tally, Vertices
from voxelecs.meshing.kernel import mesh_chunks
from voxelecs.meshing.masks import MASK_WORDS, SWEEPS
from voxelecs.meshing.mesh import Mesh
from voxelecs.meshing.models import templates_of
from voxelecs.meshing.vertex import PASS_COUNT, POSITION_UNIT, VERTEX
from voxelecs.native.scratch import scratch

LARGEST_CUBE = 64

_NO_HANDLES = np.empty((0, 27), np.int64)
_NO_CUBES = np.empty((0, 3, 3, 3), np.uint16)
_NO_SKY = SkyBatch(np.empty((0, 3), np.int64), np.empty((0, 1, 3, 3, 64), np.uint64), 0, False)
_NO_WORK = np.empty(0, np.int64)
_NO_LIGHT = np.empty(0, np.uint16)


def warm_up() -> None:
    """Compiles all that `mesh_batch`, `mesh_tiles` and `clear_masks` need, or loads it from the cache."""
    mesh_chunks.warm_up()
    find_clear_lines.warm_up()


def mesh_batch(
    handles: NDArray[np.int64],
    size: int,
    tables: BlockTables,
    *,
    ambient_occlusion: bool = True,
    sky: SkyBatch | None = None,
) -> list[Mesh | None]:
    """Gathers, lights and meshes chunks.

    Args:
        handles: (B, 27): each chunk's neighbourhood. The caller keeps those chunks alive and unchanged, and they
            must be of this size. A missing one counts as air.
        size: The chunk size.
        tables: The blocks.
        ambient_occlusion: Whether corners are darkened.
        sky: Where these chunks see the sky. With ``None`` all is in daylight and no light is worked out.

    Returns:
        A mesh for each chunk, or ``None`` where it has no face.
    """
    n = checks.chunk_size(size, "size")
    handles = shaped(handles, np.int64, (len(handles), 27), "handles")
    occlusion = checks.flag(ambient_occlusion, "ambient_occlusion")
    return _mesh(
        handles, _NO_CUBES, n, tables, occlusion, _NO_SKY if sky is None else sky.checked(len(handles))
    )


def mesh_tiles(
    padded: NDArray[np.uint16], tables: BlockTables, *, ambient_occlusion: bool = True
) -> list[Mesh | None]:
    """Meshes dense cubes in full daylight.

    Args:
        padded: uint16 (B, n + 2, n + 2, n + 2) with n from 1 to 64. Each cube's outer layer is only neighbours.
        tables: The blocks.
        ambient_occlusion: Whether corners are darkened.

    Returns:
        A mesh for each cube, or ``None`` where it has no face.
    """
    padded = np.asarray(padded)
    if padded.dtype != np.uint16:
        raise TypeError(f"padded must hold uint16, not {padded.dtype}")
    n = cube_size(padded.shape[1:])
    occlusion = checks.flag(ambient_occlusion, "ambient_occlusion")
    if not (padded.flags.c_contiguous and padded.flags.aligned):
        padded = padded.copy()
    return _mesh(_NO_HANDLES, padded, n, tables, occlusion, _NO_SKY)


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
    occlusion: bool,
    sky: SkyBatch,
) -> list[Mesh | None]:
    side, lit = n + 2, len(sky.coords) > 0
    voxels = scratch("mesher voxels", (side + 1) * side * side + 128, np.uint16)
    tallies = np.zeros((len(handles) or len(cubes), TALLY_WORDS), np.int64)
    arrays = mesh_chunks(
        handles,
        cubes,
        n,
        tables,
        templates_of(tables),
        occlusion,
        sky.coords,
        sky.openings,
        sky.sky_top,
        voxels,
        voxels[: side**3].reshape(side, side, side),
        light_cells(n) if lit else _NO_LIGHT,
        light_work() if lit else _NO_WORK,
        scratch("mesher masks", MASK_WORDS, np.int64),
        scratch("mesher quads", SWEEPS * (1 + n**3), np.int64),
        tallies,
    )
    return _wrap(arrays, tallies, tables)


def _wrap(arrays: list[Vertices], tallies: Tally, tables: BlockTables) -> list[Mesh | None]:
    meshes: list[Mesh | None] = []
    remaining = iter(arrays)
    for tally in tallies.tolist():
        counts = tuple(tally[COUNTS : COUNTS + PASS_COUNT])
        if any(counts):
            bounds = _point(~tally[LOWEST]), _point(tally[HIGHEST])
            meshes.append(Mesh(next(remaining).view(VERTEX), counts, bounds, tables.color))
        else:
            meshes.append(None)
    return meshes


def _point(word: Any) -> tuple[float, float, float]:
    return (
        (word & 0xFFFF) / POSITION_UNIT,
        (word >> 16 & 0xFFFF) / POSITION_UNIT,
        (word >> 32 & 0xFFFF) / POSITION_UNIT,
    )

"""Meshes voxels for viewing, after making sure that their faces will fit in memory."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.registry import Blocks
from voxelecs.formats.arrays import ColorGrid
from voxelecs.formats.files import Progress, no_progress
from voxelecs.formats.materials import scratch_registry
from voxelecs.formats.model import Model
from voxelecs.formats.surfaces import Surface, grid_surfaces, model_surfaces
from voxelecs.formats.tiles import Tile, grid_tiles, model_tiles
from voxelecs.meshing.batch import mesh_tiles

MAX_FACES = 1 << 23  # a face takes about 360 bytes while it is made and drawn
_FEW_CELLS = 1 << 16  # too few to pass the limit, even as stairs or fences


class TooManyFaces(ValueError):
    """There are more than `MAX_FACES`."""


def surfaces_of_model(model: Model, blocks: Blocks | None, progress: Progress = no_progress) -> list[Surface]:
    """Mesh a model. `blocks` is left as it is."""
    if len(model) > _FEW_CELLS:
        blocks = scratch_registry(blocks)
        _check_faces(model_tiles(model, blocks, None), blocks)
    surfaces = model_surfaces(model, blocks, None, True, progress)
    progress(1.0)
    return surfaces


def surfaces_of_ids(
    ids: NDArray[np.uint16],
    blocks: Blocks,
    magnitudes: NDArray[np.uint8] | None = None,
    progress: Progress = no_progress,
) -> list[Surface]:
    """Mesh an array of checked ids."""
    _check_faces(grid_tiles(ids, None), blocks)
    surfaces = grid_surfaces(ids, blocks, True, progress, magnitudes)
    progress(1.0)
    return surfaces


def surfaces_of_colors(grid: ColorGrid, progress: Progress = no_progress) -> list[Surface]:
    """Mesh an array's voxels in their exact colours."""
    if grid.palette is not None:
        blocks = Blocks()
        for number, color in enumerate((grid.palette[1:] / 255).tolist()):
            blocks.add(f"color_{number}", color=color)
        return surfaces_of_ids(grid.values, blocks, None, progress)
    # There may be more colours than a registry has ids, so faces are made first and coloured afterwards.
    surfaces = surfaces_of_ids(*_checkered(grid.values), None, progress)
    for index, surface in enumerate(surfaces):
        middles = (surface.positions[::4] + surface.positions[2::4] - surface.normals[::4]) / 2
        colors = grid.values[tuple(middles.astype(np.intp).T)]
        surfaces[index] = surface._replace(colors=colors.repeat(4, axis=0))
    return surfaces


def _checkered(colors: NDArray[np.uint8]) -> tuple[NDArray[np.uint16], Blocks]:
    """Ids that alternate from voxel to voxel, so that the mesher merges no faces, and their registry.

    Opacity falls into four classes of glass and an opaque one. Faces show only between classes.
    """
    blocks = Blocks()
    for group in range(5):
        kind = "transparent" if group < 4 else "opaque"
        even = blocks.add(f"even_{group}", color="white", kind=kind)
        blocks.add(f"odd_{group}", color="white", kind=kind, family=even if group < 4 else None)
    even_ids = np.array([0, *(1 + 2 * (alpha // 64) for alpha in range(1, 255)), 9], np.uint16)
    ids = even_ids[colors[..., 3]]
    for x, y, z in ((1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1)):
        odd = ids[x::2, y::2, z::2]
        odd += odd != 0
    return ids, blocks


def _check_faces(tiles: Iterator[Tile], blocks: Blocks) -> None:
    """The mesher alone is quick, and needs memory for only one tile."""
    faces = 0
    for tile in tiles:
        (mesh,) = mesh_tiles(tile.ids[np.newaxis], blocks.tables)
        if mesh is not None:
            faces += len(mesh.vertices) // 4 + (0 if mesh.smooth is None else len(mesh.smooth.indices))
        if faces > MAX_FACES:
            raise TooManyFaces(
                f"the voxels have more than {MAX_FACES:,} faces, which is too many to show; "
                "show a part of them or, of an array, every second voxel: array[::2, ::2, ::2]"
            )

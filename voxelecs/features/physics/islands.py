"""The search for islands: it unpacks a box, runs the kernel, and makes a model of each one found."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.blocks.structure import MAX_SEARCH_VOLUME, structure_tables
from voxelecs.blocks.tables import SMOOTH
from voxelecs.checks import Voxel
from voxelecs.features.physics.kernels.grid import Grid
from voxelecs.features.physics.kernels.islands import UNLOADED, find_islands
from voxelecs.features.physics.unpacking import ids_in, magnitudes_in
from voxelecs.features.physics.world_grid import QueryGrid
from voxelecs.formats.materials import Material, material_of
from voxelecs.formats.model import Model, ModelMagnitudes, assemble_model
from voxelecs.storage.boxes import Box, moved, overlap, shape_of, window
from voxelecs.storage.chunk_map import MapSnapshot


class IslandSearch(NamedTuple):
    """All that a search reads besides the chunks. None of it changes, so any thread may.

    Attributes:
        box: Within the bounds; None if nothing of it is.
        texts: The voxel data in it, as JSON.
        surface: That column of the block tables; None if no block is smooth.
    """

    box: Box | None
    limit: int
    roles: NDArray[np.uint8]
    material: Callable[[int], Material]
    texts: Mapping[Voxel, str]
    surface: NDArray[np.uint8] | None


def island_search(grid: QueryGrid, lo: Any, hi: Any, limit: Any) -> IslandSearch:
    """Check the arguments of `Queries.islands`. Main thread only."""
    grid.check()
    whole, most = checks.box(lo, hi, most=None), checks.integer(limit, "limit", 1)
    box, blocks = overlap(whole, grid.bounds or whole), grid.blocks
    texts = {} if box is None else grid.data_in(*checks.box(*box, most=MAX_SEARCH_VOLUME))
    material = functools.partial(material_of, blocks, tables=blocks.tables)
    roles = structure_tables(blocks).role
    surface = blocks.tables.surface if blocks.catalog.builder.has_smooth else None
    return IslandSearch(box, min(most, MAX_SEARCH_VOLUME), roles, material, texts, surface)


def islands(snapshot: MapSnapshot | None, grid: Grid, search: IslandSearch) -> list[Model]:
    """On any thread. `snapshot` keeps the grid's chunks alive, and is None in a blocking call."""
    if search.box is None:
        return []
    lo, shape = search.box[0], shape_of(*search.box)
    (dense, missing), marks = ids_in(grid, search.box), np.zeros(shape, np.uint8)
    for part in missing:
        marks[window(*part, lo)] = UNLOADED
    ids = dense.reshape(-1)
    found, ends = np.empty((2, math.prod(shape)), np.int32)  # only the pages that get used take memory
    count = find_islands(ids, search.roles, marks.reshape(-1), shape, search.limit, found, ends)
    models, material = [], functools.cache(search.material)
    for indices in np.split(found, ends[:count])[:count]:
        indices.sort()
        cells = (np.column_stack(np.unravel_index(indices, shape)) + lo).astype(np.int32)
        model = assemble_model(cells, ids[indices], material)
        own = map(tuple, cells.tolist()) if search.texts else ()
        model.texts = {cell: search.texts[cell] for cell in own if cell in search.texts}
        if search.surface is not None and (search.surface[ids[indices]] == SMOOTH).any():
            _add_density(model, grid, search.surface)
        models.append(model)
    return models


def _add_density(model: Model, grid: Grid, surface: NDArray[np.uint8]) -> None:
    """Give an island of smooth ground its magnitudes, and those of the air around it."""
    from voxelecs.formats.loose_ground import MARGIN, taken_along
    from voxelecs.storage.density import FULL

    reach = MARGIN + 1  # as far as other ground can have a share in that air
    lo, hi = moved(model.lo, (-reach,) * 3), moved(model.hi, (reach,) * 3)
    is_ground = surface[ids_in(grid, (lo, hi))[0]] == SMOOTH
    is_own = np.zeros_like(is_ground)
    is_own[tuple((model.cells - lo).T)] = True
    magnitudes = magnitudes_in(grid, (lo, hi))
    is_kept = taken_along(is_ground & is_own, is_ground & ~is_own) & (magnitudes != FULL)
    if is_kept.any():
        model.magnitudes = ModelMagnitudes((np.argwhere(is_kept) + lo).astype(np.int32), magnitudes[is_kept])

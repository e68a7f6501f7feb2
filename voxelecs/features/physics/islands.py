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
from voxelecs.checks import Voxel
from voxelecs.features.physics.kernels.grid import Grid
from voxelecs.features.physics.kernels.islands import UNLOADED, find_islands
from voxelecs.features.physics.world_grid import QueryGrid
from voxelecs.formats.materials import Material, material_of
from voxelecs.formats.model import Model, assemble_model
from voxelecs.storage.boxes import Box, chunk_box, chunks_in, overlap, shape_of, window
from voxelecs.storage.chunk_map import MapSnapshot, find_one
from voxelecs.storage.palette_chunk import unpack
from voxelecs.storage.planes import MISSING


class IslandSearch(NamedTuple):
    """All that a search reads besides the chunks. None of it changes, so any thread may.

    Attributes:
        box: Within the bounds; None if nothing of it is.
        texts: The voxel data in it, as JSON.
    """

    box: Box | None
    limit: int
    roles: NDArray[np.uint8]
    material: Callable[[int], Material]
    texts: Mapping[Voxel, str]


def island_search(grid: QueryGrid, lo: Any, hi: Any, limit: Any) -> IslandSearch:
    """Check the arguments of `Queries.islands`. Main thread only."""
    grid.check()
    whole, most = checks.box(lo, hi, most=None), checks.integer(limit, "limit", 1)
    box, blocks = overlap(whole, grid.bounds or whole), grid.blocks
    texts = {} if box is None else grid.data_in(*checks.box(*box, most=MAX_SEARCH_VOLUME))
    material = functools.partial(material_of, blocks, tables=blocks.tables)
    return IslandSearch(box, min(most, MAX_SEARCH_VOLUME), structure_tables(blocks).role, material, texts)


def islands(snapshot: MapSnapshot | None, grid: Grid, search: IslandSearch) -> list[Model]:
    """On any thread. `snapshot` keeps the grid's chunks alive, and is None in a blocking call."""
    if search.box is None:
        return []
    lo, shape = search.box[0], shape_of(*search.box)
    ids, marks = _unpacked(grid, search.box)
    found, ends = np.empty((2, math.prod(shape)), np.int32)  # only the pages that get used take memory
    count = find_islands(ids, search.roles, marks, shape, search.limit, found, ends)
    models, material = [], functools.cache(search.material)
    for indices in np.split(found, ends[:count])[:count]:
        indices.sort()
        cells = (np.column_stack(np.unravel_index(indices, shape)) + lo).astype(np.int32)
        model = assemble_model(cells, ids[indices], material)
        own = map(tuple, cells.tolist()) if search.texts else ()
        model.texts = {cell: search.texts[cell] for cell in own if cell in search.texts}
        models.append(model)
    return models


def _unpacked(grid: Grid, box: Box) -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
    """The ids of a box and their first marks, both flat."""
    ids, marks = np.zeros(shape_of(*box), np.uint16), np.zeros(shape_of(*box), np.uint8)
    for coord in chunks_in(*box, grid.shift):
        whole = chunk_box(coord, grid.shift)
        (lo, hi), handle = overlap(whole, box) or whole, find_one(grid.slots, *coord)
        if handle == MISSING:
            marks[window(lo, hi, box[0])] = UNLOADED
        elif handle:
            unpack(
                handle, 1 << grid.shift, shape_of(whole[0], lo), shape_of(lo, hi), ids, shape_of(box[0], lo)
            )
    return ids.reshape(-1), marks.reshape(-1)

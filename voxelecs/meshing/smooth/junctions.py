"""The stage of the mesher that joins smooth ground to plants and liquids."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks import tables as t
from voxelecs.jit.linking import linked
from voxelecs.jit.operations import put
from voxelecs.meshing.greedy.extras import COUNT, Extras
from voxelecs.meshing.greedy.gather import HIGH
from voxelecs.meshing.greedy.masks import Cells
from voxelecs.meshing.greedy.pieces import Pieces
from voxelecs.meshing.greedy.workspace import JUNCTION_TYPES, tables_at, workspace_at
from voxelecs.meshing.smooth.plants import list_plants
from voxelecs.meshing.smooth.shores import list_shores
from voxelecs.meshing.smooth.streams import fit_streams


@linked(*JUNCTION_TYPES)
def list_junctions(
    n: int, greatest: int, traits: int, pinned_tables: int, pinned_workspace: int, light: Cells,
    even_light: int, occlusion: bool, listed: NDArray[np.int64], pieces: Pieces, extras: Extras,
) -> None:  # fmt: skip
    """Lists a chunk's extras, and changes its listed model quads and its pieces to suit the ground.

    It may be called again, with more room for extras.
    """
    tables, space = tables_at(pinned_tables), workspace_at(pinned_workspace)
    voxels = space.voxels if greatest > 255 else space.voxels[:HIGH]
    magnitudes, masks = space.magnitudes, space.masks
    put(extras, COUNT, 0)
    list_plants(tables, space.templates, voxels, magnitudes, n, masks, light, even_light, listed, extras)
    if traits & (t.IS_LIQUID | t.WATERLOGGED):
        fit_streams(tables, voxels, magnitudes, n, pieces)
        list_shores(tables, voxels, magnitudes, n, traits, masks, light, even_light, occlusion, extras)

"""The mesher's scratch memory, and its calls to the kernels of smooth ground.

Those kernels are called by address, and are loaded only once a chunk has a smooth block in or beside it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import SMOOTH, TABLES_TYPE
from voxelecs.jit.decorators import stage
from voxelecs.jit.linking import caller
from voxelecs.jit.operations import get
from voxelecs.jit.references import reference_at
from voxelecs.meshing.greedy.barriers import Barriers
from voxelecs.meshing.greedy.cubes import Rings
from voxelecs.meshing.greedy.faces import Quads
from voxelecs.meshing.greedy.gather import Voxels
from voxelecs.meshing.greedy.masks import Masks
from voxelecs.meshing.greedy.templates import Templates
from voxelecs.storage.planes import any_flag

# The first words of `Workspace.ground`. FIND_GROUND, MESH_GROUND and LIST_JUNCTIONS: the addresses of those
# kernels, or 0 until they are loaded. WANTS_GROUND: set by a kernel that gave up for lack of them. The rest
# is what `find_ground` leaves. CUBE_XS and CUBE_YS: a bit for each x and y that still has faces to merge.
# GROUND_FACES: how many faces the ground has.
FIND_GROUND, MESH_GROUND, LIST_JUNCTIONS, WANTS_GROUND, CUBE_XS, CUBE_YS, GROUND_FACES = range(7)
GROUND_HEADER = 16


class Workspace(NamedTuple):
    """The templates of some tables, and one thread's scratch memory.

    Attributes:
        magnitudes: After `find_ground`, a padded cube like ``voxels``. Empty until that kernel is loaded.
        ground: The words named above, followed by the scratch of smooth ground once its kernels are loaded.
    """

    templates: Templates
    voxels: Voxels
    masks: Masks
    quads: Quads
    rings: Rings
    barriers: Barriers
    magnitudes: NDArray[np.uint8]
    ground: NDArray[np.int64]


_BYTES, _WORDS, _INT = types.uint8[::1], types.int64[::1], types.int64
WORKSPACE_TYPE = types.NamedTuple(
    (types.int64[:, ::1], _BYTES, _WORDS, _WORDS, _BYTES, _BYTES, _BYTES, _WORDS), Workspace
)
tables_at, workspace_at = reference_at(TABLES_TYPE), reference_at(WORKSPACE_TYPE)

GIVEN_MAGNITUDES = types.Array(types.uint8, 1, "C", readonly=True)
FIND_TYPES = (types.int64[:, ::1], GIVEN_MAGNITUDES, _INT, _INT, _INT, _INT, _INT, _INT)
MESH_TYPES = (
    _INT,
    _INT,
    _INT,
    _INT,
    types.uint16[::1],
    _INT,
    *[types.boolean] * 2,
    _WORDS,
    types.List(_WORDS),
)
JUNCTION_TYPES = (*[_INT] * 5, types.uint16[::1], _INT, types.boolean, _WORDS, _WORDS, _WORDS)
call_find_ground, call_mesh_ground = caller(*FIND_TYPES), caller(*MESH_TYPES)
call_list_junctions = caller(*JUNCTION_TYPES)


@stage
def is_ground_near(handles: NDArray[np.int64], chunk: int, greatest: int, surface: NDArray[np.uint8]) -> bool:
    """Whether a chunk's 27 palettes or, with no handles, the ids up to ``greatest`` have a smooth block."""
    found = 0
    for block in range(0 if len(handles) else greatest + 1):
        found |= get(surface, block) & SMOOTH
    for neighbour in range(27 if len(handles) else 0):
        found |= any_flag(get(handles, 27 * chunk + neighbour), surface, SMOOTH)
    return found != 0

"""How blocks hold together: the tables, by id, that explosions and the search for islands read.

They are apart from `BlockTables`, so that a game that destroys nothing never makes them.
"""

from __future__ import annotations

import weakref
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.block_type import EXTENSIONS, PART, WATER
from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.symmetry import DOWN, NORTH

STEPS = np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)])  # by face
# The voxels in the box of a search for islands, which takes three bytes for each, and a tenth of a second.
MAX_SEARCH_VOLUME = 2**24

# Values of `StructureTables.role`.
FLUID = 0  # air or a liquid
SOLID = 1
UNBREAKABLE = 2  # and solid
ATTACHED = 8  # plus the face of the voxel that holds it: a plant, a torch, a ladder


class StructureTables(NamedTuple):
    """They have a row for each id that was registered when they were made. Never write to them.

    Attributes:
        resistance: As in `Block`.
        role: `FLUID`, `SOLID` and so on.
        other_part: (N, 3): the step to the other voxel of a block of two; zero for the rest.
        is_second_part: Whether it is the upper, back or right part of such a block.
    """

    resistance: NDArray[np.float64]
    role: NDArray[np.uint8]
    other_part: NDArray[np.int64]
    is_second_part: NDArray[np.bool_]


_made: weakref.WeakKeyDictionary[Blocks, tuple[int, StructureTables]] = weakref.WeakKeyDictionary()


def structure_tables(blocks: Blocks) -> StructureTables:
    """The tables of a registry as it is now. Main thread only; any thread may read the result."""
    if blocks not in _made or _made[blocks][0] != blocks.revision:
        definitions, ids = blocks.catalog.blocks, range(len(blocks))
        tables = StructureTables(
            np.array([block.resistance for block in definitions], np.float64),
            np.array([_role_of(blocks, block) for block in ids], np.uint8),
            np.array([block.other_part or (0, 0, 0) for block in definitions], np.int64),
            np.array([_is_second_part(blocks, block) for block in ids], np.bool_),
        )
        _made[blocks] = blocks.revision, tables
    return _made[blocks][1]


def split_liquids(blocks: Blocks, ids: NDArray[np.uint16]) -> tuple[NDArray[np.uint16], NDArray[np.uint16]]:
    """For (N,) ids: each one's dry state, and the level of liquid that it stands in, or air."""
    distinct, inverse = np.unique(ids, return_inverse=True)
    pairs = [_split_liquid(blocks, block) for block in distinct.tolist()]
    dry, liquids = np.array(pairs, np.uint16).reshape(-1, 2).T
    return dry[inverse], liquids[inverse]


def _split_liquid(blocks: Blocks, block: int) -> tuple[int, int]:
    liquid = blocks.definition(block).liquid
    if liquid is None:
        return block, 0
    if blocks.catalog.imported_type(block):  # a water plant has no dry state
        can_dry = blocks.properties(block).get("waterlogged") is True
        return blocks.state(block, waterlogged=False) if can_dry else block, liquid
    return blocks.state(block, water=0), blocks.liquid_levels(liquid)[blocks.properties(block)[WATER] - 1]


def _role_of(blocks: Blocks, block: int) -> int:
    definition, state = blocks.catalog.blocks[block], blocks.catalog.states[block]
    if definition.solid:
        return UNBREAKABLE if definition.resistance == float("inf") else SOLID
    if state is None or definition.kind == "liquid":
        return FLUID
    if _is_second_part(blocks, block):
        return ATTACHED + int(list(map(tuple, STEPS.tolist())).index(definition.other_part or ()))
    kind = blocks.catalog.types[state.type]
    if kind.imported:
        from voxelecs.blocks.imported.states import support

        return ATTACHED + support(kind.name)
    return ATTACHED + (kind.pose(state.values, state.extra).face(NORTH) if kind.mounted else DOWN)


def _is_second_part(blocks: Blocks, block: int) -> bool:
    state = blocks.catalog.states[block]
    if state is None or (extends := blocks.catalog.types[state.type].extends) is None:
        return False
    return state.values[PART] == EXTENSIONS[extends][0][1]

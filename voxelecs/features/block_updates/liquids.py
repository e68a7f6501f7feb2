"""`Liquids`: what the built-in rules know about each block, as tables by id."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.names import level_names
from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.tables import ID_COUNT, IS_SOLID, LIQUID, RIGID, SOURCE_LEVEL, WATERLOGGED


class Liquids(NamedTuple):
    """Nothing in it changes, so any thread may read it.

    It has the levels of the liquids that spread, and of those that models can stand in.

    Attributes:
        flags: As in `BlockTables`, but ladders, and the other states of a type with a solid one, such as an
            open gate, count as solid. So do imported signs, rails and the like. Nothing crushes them or
            washes them away.
        closed: The same, but 0 unless the block is a model that can stand in a liquid.
        liquid: A liquid's own id; for a waterlogged model, the id of the level that it stands in; else 0.
        source: For a liquid's level, or a model that can stand in it, the id of its source; else 0.
        level: How much of that liquid the block holds: 0 to `SOURCE_LEVEL`.
        with_level: `[id, level]`, for an id that has a `source`: the same block at another level. A liquid
            at level 0 is air.
    """

    flags: NDArray[np.uint8]
    closed: NDArray[np.uint8]
    liquid: NDArray[np.uint16]
    source: NDArray[np.uint16]
    level: NDArray[np.uint8]
    with_level: NDArray[np.uint16]


_BYTES, _IDS = types.uint8[::1], types.uint16[::1]
LIQUIDS = types.NamedTuple((_BYTES, _BYTES, _IDS, _IDS, _BYTES, types.uint16[:, ::1]), Liquids)


def read_liquids(blocks: Blocks, spreading: Iterable[int], earlier: Liquids | None) -> Liquids:
    """The tables for the registry as it is now. What `earlier` knows about models is not looked up again."""
    tables, count = blocks.tables, len(blocks)
    source, level = np.zeros(ID_COUNT, np.uint16), np.zeros(ID_COUNT, np.uint8)
    with_level = np.zeros((count, SOURCE_LEVEL + 1), np.uint16)
    has_wet_states = np.zeros(count, np.bool_)
    has_wet_states[tables.type[:count][tables.flags[:count] & WATERLOGGED != 0]] = True
    can_be_wet = has_wet_states[tables.type[:count]]
    if earlier is not None:
        known = np.flatnonzero(can_be_wet & (earlier.source[:count] != 0))
        source[known], level[known] = earlier.source[known], earlier.level[known]
        with_level[known] = earlier.with_level[known]
    for model in np.flatnonzero(can_be_wet & (source[:count] == 0)).tolist():
        if not source[model] and (stands_in := blocks.waterlogs(model)) is not None:
            states = [blocks.state(model, water=n) for n in range(SOURCE_LEVEL + 1)]
            # `model` is not among its own states if a save has left that state with a second id.
            ids, levels = [*states, model], [*range(SOURCE_LEVEL + 1), blocks.properties(model)["water"]]
            source[ids], level[ids], with_level[ids] = stands_in, levels, states
    models = np.flatnonzero(source[:count])
    for full in {*source[models].tolist(), *spreading}:
        states = [0, *(_liquid_or_air(blocks, name) for name in level_names(blocks.name(full))), full]
        for n, block in enumerate(states):
            if block:
                source[block], level[block], with_level[block] = full, n, states
    closed, liquid = np.zeros(ID_COUNT, np.uint8), tables.liquid.copy()
    closed[models], liquid[models] = tables.closed[models], with_level[source[models], level[models]]
    has_solid_state, flags = np.zeros(count, np.bool_), tables.flags.copy()
    has_solid_state[tables.type[:count][tables.flags[:count] & IS_SOLID != 0]] = True
    flags[:count][has_solid_state[tables.type[:count]] | tables.climbable[:count]] |= IS_SOLID
    imported = np.fromiter(itertools.chain(*blocks.catalog.imported.values()), np.intp)
    flags[imported[tables.surface[imported] == RIGID]] |= IS_SOLID
    return Liquids(flags, closed, liquid, source, level, with_level)


def _liquid_or_air(blocks: Blocks, name: str) -> int:
    return blocks[name] if name in blocks and blocks.tables.kind[blocks[name]] == LIQUID else 0

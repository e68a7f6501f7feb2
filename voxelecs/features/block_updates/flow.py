"""The built-in rules, falling and spreading. Each changes `near`, the ids at `FLOW_OFFSETS` from one voxel.

Their settings are an array: `FALLS` or `SPREADS`, that rule's option, and the id of a liquid's source.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.tables import IS_LIQUID, IS_SOLID, SOURCE_LEVEL, WATERLOGGED
from voxelecs.features.block_updates.cells import ABOVE, BELOW, SELF, SIDES, SIDES_BELOW, UNLOADED
from voxelecs.features.block_updates.liquids import Liquids
from voxelecs.jit.decorators import inline

Near = NDArray[np.int32]
Settings = NDArray[np.int64]

FALLS, SPREADS = 0, 1
KIND, OPTION, LIQUID = range(3)
MAX_WRITES = 6

_UP, _DOWN = 4, 5  # numbered as faces are
_WET = IS_LIQUID | WATERLOGGED


@inline
def _lacks(near: Near, k: int, liquids: Liquids, bits: int) -> bool:
    """Whether voxel `k` is loaded and in bounds, and its block has none of the flags in `bits`."""
    return bool(near[k] >= 0 and not liquids.flags[near[k]] & bits)


@inline
def _block(near: Near, k: int) -> int:
    """The id at voxel `k`, with air for one that is not loaded or is out of bounds."""
    return max(int(np.int64(near[k])), 0)


@inline
def reads_sides(near: Near, liquids: Liquids, settings: Settings) -> bool:
    """Whether a rule needs more than `SELF` and `BELOW`. The less it reads, the less can conflict."""
    if settings[KIND] != FALLS:
        return True
    return bool(liquids.flags[_block(near, BELOW)] & (_WET | IS_SOLID * settings[OPTION]))


@inline
def _left_behind(near: Near, liquids: Liquids, entered: int, displaced: int) -> int:
    """What fills the voxel that a block leaves as it falls into the liquid `entered`, or into none.

    Swapping the two would carry liquid above the surface, so the voxel gets back the liquid that the block
    had `displaced` there. A block that starts from rest has none, and the liquid around it closes in.
    """
    left = int(np.int64(liquids.liquid[near[SELF]])) or displaced
    for k in range(ABOVE, SIDES_BELOW):
        if not left and liquids.liquid[_block(near, k)] == entered:
            left = entered
    return left


@inline
def _standing_in(block: int, liquid: int, liquids: Liquids) -> int:
    """A block as it is once it has fallen into a liquid, or into none: a model takes on that level."""
    if liquids.source[block] == 0:
        return block
    level = int(np.int64(liquids.level[liquid])) if liquids.source[liquid] == liquids.source[block] else 0
    return int(np.int64(liquids.with_level[block, level]))


@inline
def fall(near: Near, liquids: Liquids, slides: int, displaced: int, random: int) -> None:
    """Move down if the block below is not solid. If it is, and `slides` is set, try diagonally down."""
    target = BELOW if _lacks(near, BELOW, liquids, IS_SOLID) else SELF
    if target == SELF and slides and near[BELOW] >= 0:
        for turn in range(4):
            side = (random + turn) & 3
            if _lacks(near, SIDES + side, liquids, IS_SOLID) and _lacks(
                near, SIDES_BELOW + side, liquids, IS_SOLID
            ):
                target = SIDES_BELOW + side
    if target != SELF:
        entered = int(np.int64(liquids.liquid[near[target]]))
        left = _left_behind(near, liquids, entered, displaced)
        near[target] = _standing_in(_block(near, SELF), entered, liquids)
        near[SELF] = left


@inline
def _can_hold(near: Near, k: int, liquids: Liquids, source: int) -> bool:
    """Whether voxel `k` is a level of this liquid, or a model that can stand in it."""
    return bool(liquids.source[_block(near, k)] == source)


@inline
def _level(near: Near, k: int, liquids: Liquids, source: int) -> int:
    """How much of this liquid a voxel holds: 0 to `SOURCE_LEVEL`."""
    return int(np.int64(liquids.level[near[k]])) if _can_hold(near, k, liquids, source) else 0


@inline
def _set_level(near: Near, k: int, liquids: Liquids, source: int, level: int) -> None:
    """A model that can stand in the liquid stays. Any other block is washed away."""
    near[k] = liquids.with_level[_block(near, k) if _can_hold(near, k, liquids, source) else source, level]


@inline
def _is_open(near: Near, k: int, face: int, other: int, liquids: Liquids, source: int) -> bool:
    """Whether the liquid can pass between voxel `k` and voxel `other`, which lies at that face of it."""
    is_closed = liquids.closed[_block(near, k)] >> face & 1
    if _can_hold(near, other, liquids, source):
        return not (is_closed or liquids.closed[near[other]] >> (face ^ 1) & 1)
    return not is_closed and _lacks(near, other, liquids, IS_SOLID | _WET)


@inline
def _face(side: int) -> int:
    """The face towards voxel `SIDES + side`."""
    return 2 * (side & 1) + (side >> 1)


@inline
def _fed_level(near: Near, liquids: Liquids, source: int, renews: int) -> int:
    """The level that a voxel of flowing liquid should have, given its neighbours."""
    is_under = _level(near, ABOVE, liquids, source) and _is_open(near, SELF, _UP, ABOVE, liquids, source)
    fed = SOURCE_LEVEL - 1 if is_under else 0
    sources, unknown = 0, near[ABOVE] == UNLOADED
    for side in range(4):
        k = SIDES + side
        level = _level(near, k, liquids, source)
        if level and _is_open(near, SELF, _face(side), k, liquids, source):
            if level == SOURCE_LEVEL or not _is_open(near, k, _DOWN, SIDES_BELOW + side, liquids, source):
                fed = max(fed, level - 1)
            sources += level == SOURCE_LEVEL
        unknown |= near[k] == UNLOADED
    held = _level(near, BELOW, liquids, source) == SOURCE_LEVEL or not _is_open(
        near, SELF, _DOWN, BELOW, liquids, source
    )
    if renews and sources >= 2 and held and near[BELOW] != UNLOADED:
        return SOURCE_LEVEL
    # Never drain beside unloaded space: the source may be there, and nothing would make it flow again.
    return max(fed, _level(near, SELF, liquids, source)) if unknown else fed


@inline
def spread(near: Near, liquids: Liquids, source: int, renews: int) -> None:
    """Update the voxel's level from its neighbours; then flow down, or sideways at one level lower."""
    level = _level(near, SELF, liquids, source)
    fed = _fed_level(near, liquids, source, renews)
    if level < SOURCE_LEVEL and fed != level:
        level = fed
        _set_level(near, SELF, liquids, source, level)
    drains = _is_open(near, SELF, _DOWN, BELOW, liquids, source)
    if level > 1 and (level == SOURCE_LEVEL or not drains):
        for side in range(4):
            k = SIDES + side
            if _is_open(near, SELF, _face(side), k, liquids, source) and not _level(near, k, liquids, source):
                _set_level(near, k, liquids, source, level - 1)
    if level and drains and not _level(near, BELOW, liquids, source):
        _set_level(near, BELOW, liquids, source, SOURCE_LEVEL - 1)

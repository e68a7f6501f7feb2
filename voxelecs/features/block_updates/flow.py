"""The built-in rules, falling and spreading. Each changes `near`, the ids at `FLOW_OFFSETS` from one voxel.

Their settings are an array: `FALLS` or `SPREADS`, that rule's option, then a liquid's ids for levels 1 to 8.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.tables import IS_LIQUID, IS_SOLID
from voxelecs.features.block_updates.cells import ABOVE, BELOW, SELF, SIDES, SIDES_BELOW, UNLOADED
from voxelecs.jit.decorators import inline

Near = NDArray[np.int32]
Flags = NDArray[np.uint8]
Settings = NDArray[np.int64]

FALLS, SPREADS = 0, 1
KIND, OPTION = 0, 1  # and level n is at OPTION + n
SOURCE = 8
MAX_WRITES = 6


@inline
def _lacks(near: Near, k: int, flags: Flags, bits: int) -> bool:
    """Whether voxel `k` is loaded and in bounds, and its block has none of the flags in `bits`."""
    return bool(near[k] >= 0 and not flags[near[k]] & bits)


@inline
def reads_sides(near: Near, flags: Flags, settings: Settings) -> bool:
    """Whether a rule needs more than `SELF` and `BELOW`. The less it reads, the less can conflict."""
    if settings[KIND] != FALLS:
        return True
    return bool(near[BELOW] >= 0 and flags[near[BELOW]] & (IS_LIQUID | IS_SOLID * settings[OPTION]))


@inline
def fall(near: Near, flags: Flags, slides: int, random: int) -> None:
    """Move down if the block below is not solid. If it is, and `slides` is set, try diagonally down."""
    target = BELOW if _lacks(near, BELOW, flags, IS_SOLID) else SELF
    if target == SELF and slides and near[BELOW] >= 0:
        for turn in range(4):
            side = (random + turn) & 3
            if _lacks(near, SIDES + side, flags, IS_SOLID) and _lacks(
                near, SIDES_BELOW + side, flags, IS_SOLID
            ):
                target = SIDES_BELOW + side
    if target != SELF:
        # A block that sinks into a liquid leaves that liquid behind if there is more of it at its side, and
        # air otherwise. Simply swapping the two would carry the liquid to the top of a falling column.
        left = 0
        for side in range(4):
            if near[SIDES + side] == near[target] and flags[near[target]] & IS_LIQUID:
                left = near[target]
        near[target] = near[SELF]
        near[SELF] = left


@inline
def _level(near: Near, k: int, settings: Settings) -> int:
    """How much of this liquid a voxel holds: 0 to `SOURCE`."""
    found = 0
    for level in range(1, SOURCE + 1):
        if near[k] == settings[OPTION + level]:
            found = level
    return found


@inline
def _supports(near: Near, k: int, flags: Flags, settings: Settings) -> bool:
    """Whether the liquid can rest on voxel `k`: it is solid, another liquid, unloaded or out of bounds."""
    return not _lacks(near, k, flags, IS_SOLID | IS_LIQUID) and _level(near, k, settings) == 0


@inline
def _fed_level(near: Near, flags: Flags, settings: Settings) -> int:
    """The level that a voxel of flowing liquid should have, given its neighbours."""
    fed = SOURCE - 1 if _level(near, ABOVE, settings) else 0
    sources, unknown = 0, near[ABOVE] == UNLOADED
    for side in range(4):
        level = _level(near, SIDES + side, settings)
        if level == SOURCE or _supports(near, SIDES_BELOW + side, flags, settings):
            fed = max(fed, level - 1)
        sources += level == SOURCE
        unknown |= near[SIDES + side] == UNLOADED
    held = _level(near, BELOW, settings) == SOURCE or _supports(near, BELOW, flags, settings)
    if settings[OPTION] and sources >= 2 and held and near[BELOW] != UNLOADED:
        return SOURCE
    # Never drain beside unloaded space: the source may be there, and nothing would make it flow again.
    return max(fed, _level(near, SELF, settings)) if unknown else fed


@inline
def spread(near: Near, flags: Flags, settings: Settings) -> None:
    """Update the voxel's level from its neighbours; then flow down, or sideways at one level lower."""
    level = _level(near, SELF, settings)
    if level < SOURCE:
        level = _fed_level(near, flags, settings)
        near[SELF] = settings[OPTION + level] if level else 0
    if level > 1 and (level == SOURCE or _supports(near, BELOW, flags, settings)):
        for side in range(4):
            if _lacks(near, SIDES + side, flags, IS_SOLID | IS_LIQUID):
                near[SIDES + side] = settings[OPTION + level - 1]
    if level and _lacks(near, BELOW, flags, IS_SOLID | IS_LIQUID):
        near[BELOW] = settings[OPTION + SOURCE - 1]

"""Brings edits of smooth ground into a tile's cells.

A cell's density moves by the change in its filled volume, and is not worked out afresh from its voxels. So
an edited chunk's other cells keep what the generator gave them, and match those of the chunks around.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, types
from numpy.typing import NDArray

from voxelecs.blocks.tables import IS_OPAQUE, RIGID, SMOOTH
from voxelecs.checks import Voxel
from voxelecs.features.lod.cells import Cells
from voxelecs.features.lod.smooth.shares import (
    FARTHEST,
    SHARES,
    Shares,
    distance_at,
    magnitude_for,
    neighbour_of,
    share_of,
)
from voxelecs.jit.decorators import entry, inline, stage
from voxelecs.jit.operations import get
from voxelecs.storage.density import FULL, LEVELS_PER_CELL, MAGNITUDES, Magnitudes
from voxelecs.storage.palette_chunk import DENSE, TRIPLE
from voxelecs.storage.row_kernels import Bytes

# What the edits did to one cell, counted in voxels. A smooth voxel is *bare* if it touches an open one.
TALLY = np.dtype(
    [
        ("before", "f4"),  # the filled volume as generated
        ("after", "f4"),
        ("bare", "i4"),
        ("fresh", "i4"),  # the bare voxels that were buried, or were another block
        ("lead", "i4"),  # of `block`, in a Boyer-Moore vote among the bare voxels
        ("block", "u2"),  # the winner; with no bare voxel, any smooth one
    ],
    align=True,
)
Tallies = NDArray[Any]
_JUST_OPEN = 0.49  # the greatest share of a cell that is not opaque


class Voxels(NamedTuple):
    """The two channels of a chunk's voxels, or of some cells."""

    ids: Cells
    magnitudes: Magnitudes


_VOXELS = types.NamedTuple((DENSE, MAGNITUDES), Voxels)
_TALLIES = from_dtype(TALLY)[:, :, ::1]
_BYTES, _I = types.uint8[::1], types.int64


@stage
def _is_bare(voxels: Voxels, flags: Bytes, up: int, x: int, y: int, z: int) -> bool:
    """At the chunk's sides it goes by density. With none, only the upper side counts as open."""
    here, magnitude = (x * len(voxels.ids) + y) * len(voxels.ids) + z, voxels.magnitudes[x, y, z]
    for direction in range(6):
        other = neighbour_of(voxels.ids, x, y, z, direction)
        if other != here and not get(flags, get(voxels.ids, other)) & IS_OPAQUE:
            return True
        if other == here and (magnitude < LEVELS_PER_CELL or (magnitude == FULL and direction == up)):
            return True
    return False


@inline
def _vote(tally: Any, block: int) -> None:
    if tally.lead == 0:
        tally.block = block
    tally.bare += 1
    tally.lead += 1 if tally.block == block else -1


@entry(_VOXELS, _VOXELS, _BYTES, _BYTES, _I, _I, TRIPLE, TRIPLE, TRIPLE, _TALLIES)
def tally_edits(
    edited: Voxels,
    generated: Voxels,
    flags: Bytes,
    surface: Bytes,
    up: int,
    step: int,
    lo: Voxel,
    hi: Voxel,
    offset: Voxel,
    tallies: Tallies,
) -> None:
    """Adds a chunk's voxels from `lo` to `hi` to `tallies`. Voxel `v` is in the cell `(v + offset) // step`.

    A cube that was placed leaves the ground's volume as it was: `cells.apply_edits` shows those.
    """
    for x in range(lo[0], hi[0]):
        for y in range(lo[1], hi[1]):
            row = tallies[(x + offset[0]) // step, (y + offset[1]) // step]
            for z in range(lo[2], hi[2]):
                tally, old, new = row[(z + offset[2]) // step], generated.ids[x, y, z], edited.ids[x, y, z]
                before = share_of(flags, surface, old, generated.magnitudes[x, y, z])
                after = share_of(flags, surface, new, edited.magnitudes[x, y, z])
                tally.before += before
                tally.after += before if get(surface, new) == RIGID else after
                if get(surface, new) != SMOOTH:
                    continue
                if _is_bare(edited, flags, up, x, y, z):
                    _vote(tally, new)
                    tally.fresh += new != old or not _is_bare(generated, flags, up, x, y, z)
                elif not tally.bare:
                    tally.block = new


@inline
def _edited_share(share: float, tally: Any, volume: int, is_whole: bool) -> float:
    """`share` is what the generator gave the cell. `is_whole` says that the tally has all of its voxels.

    The two may differ, as where a tile leaves out a cave. A cell then loses the same part of its ground, or
    of its air, as its voxels did, so that one which was dug out is empty.
    """
    before, after = tally.before / volume, tally.after / volume
    if not is_whole:
        return float(min(max(share + after - before, 0.0), 1.0))
    if after <= before:
        return share if after == before else float(share * after / before)
    return float(1 - (1 - share) * (1 - after) / (1 - before))


@stage
def _is_alone(shares: Shares, x: int, y: int, z: int) -> bool:
    """Whether no cell is solid, of one and the 26 around it."""
    for i in range(max(x - 1, 0), min(x + 2, shares.shape[0])):
        for j in range(max(y - 1, 0), min(y + 2, shares.shape[1])):
            for k in range(max(z - 1, 0), min(z + 2, shares.shape[2])):
                if shares[i, j, k] > 0.5:
                    return False
    return True


@stage
def _surface_block(tallies: Tallies, before: Shares, after: Shares, at: Voxel, only: int, step: int) -> int:
    """A solid cell's new material, or 0 if most of its surface is as it was.

    That surface may lie in an open cell beside it: in any direction if `only` is -1, and else in that one.
    """
    best = tallies[at]
    bare, fresh, is_new = int(best.bare), int(best.fresh), before[at] <= 0.5
    for direction in range(6):
        other = neighbour_of(after, at[0], at[1], at[2], direction)
        if after.flat[other] <= 0.5 and (only < 0 or direction == only):
            tally: Any = tallies.flat[other]
            bare, fresh = bare + tally.bare, fresh + tally.fresh
            is_new |= only < 0 and before.flat[other] > 0.5
            best = tally if tally.bare > best.bare else best
    return int(best.block) if is_new or 2 * fresh >= max(bare, step * step) else 0


@stage
def _edited_magnitude(magnitude: int, before: Shares, after: Shares, x: int, y: int, z: int) -> int:
    """That of a cell whose own share is as it was follows the change in its neighbours'."""
    distance = distance_at(after, x, y, z)
    if after[x, y, z] != before[x, y, z]:
        return magnitude_for(distance)
    change = distance - distance_at(before, x, y, z)
    if change == 0:
        return magnitude
    return magnitude_for(max(min(magnitude / LEVELS_PER_CELL, FARTHEST) + change, 0.5))


@entry(_VOXELS, DENSE, _TALLIES, _BYTES, _BYTES, _I, _I, types.boolean, SHARES, SHARES, SHARES)
def apply_tallies(
    cells: Voxels,
    generated: Cells,
    tallies: Any,
    flags: Bytes,
    surface: Bytes,
    up: int,
    step: int,
    is_whole: bool,
    before: Shares,
    plain: Shares,
    after: Shares,
) -> None:
    """Reshapes and repaints `cells`, which have the edits of cubes; `generated` are their ids without those.

    The last three are scratch. A cell depends on the tallies up to two cells away.
    """
    ids, magnitudes = cells
    for x, y, z in np.ndindex(ids.shape):
        old, new, tally = int(generated[x, y, z]), int(ids[x, y, z]), tallies[x, y, z]
        before[x, y, z] = share_of(flags, surface, old, max(int(magnitudes[x, y, z]), 1))
        share = _edited_share(float(before[x, y, z]), tally, step * step * step, is_whole)
        if new != old and (new or tally.after <= tally.before):  # the edits of cubes have decided it
            known = tally.after / (step * step * step) if is_whole else share
            share = 1.0 if get(flags, new) & IS_OPAQUE else min(share, known, _JUST_OPEN)
        plain[x, y, z] = after[x, y, z] = share
    for x, y, z in np.ndindex(ids.shape):
        # As for cubes, half a layer shows. With no ground near to add it to, it is a sheet of that thickness.
        added = tallies[x, y, z].after - tallies[x, y, z].before
        if 2 * added >= step * step and not ids[x, y, z] and _is_alone(plain, x, y, z):
            after[x, y, z] = 0.5 + plain[x, y, z] / 2
    for x, y, z in np.ndindex(ids.shape):
        block, kind = ids[x, y, z], get(surface, ids[x, y, z])
        if block == generated[x, y, z] or not block:
            if after[x, y, z] > 0.5:
                only = up if kind == RIGID and before[x, y, z] > 0.5 else -1
                ids[x, y, z] = _surface_block(tallies, before, after, (x, y, z), only, step) or block
            elif kind == SMOOTH:
                ids[x, y, z] = 0
        magnitudes[x, y, z] = _edited_magnitude(int(magnitudes[x, y, z]), before, after, x, y, z)

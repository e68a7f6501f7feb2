"""Merges unit faces into quads, 256 faces at a time.

Faces first join into *runs* along one axis; runs that begin and end together then stack along the other. Two
faces join only if they are of one block and neither's shading changes along the join. A merged quad therefore
shades exactly as its unit faces would, and the picture does not depend on where chunks end.
"""

from __future__ import annotations

from voxelecs.lighting.compiling import helper, stage
from voxelecs.lighting.lanes import LANES, Words, load, nonzero_lanes, splat, store
from voxelecs.lighting.operations import bit_length, bit_of, get, low_bits, lowest_bit, put, without_lowest
from voxelecs.meshing.faces import Quads, corner_word, first_quad
from voxelecs.meshing.masks import (
    OPAQUE,
    PLANE,
    ROOFED,
    ROW,
    SAME,
    SHOWN,
    UNEVEN,
    WORK,
    Cells,
    Masks,
    cell_index,
    mask_step,
)

Range = tuple[int, int]

# The planes of WORK, which must be zero outside the ranges that are merged.
_JOINED = WORK  # the face joins the next one of its run
_STACKABLE = WORK + PLANE  # the face's shading does not change across its run
_STACKED = WORK + 2 * PLANE  # at a run's head: the next row's run joins it
_CARRIED = WORK + 3 * PLANE  # what one slab hands to the one before, for runs along x

# What can make shading change.
PLAIN, OCCLUDED, LIT = range(3)


@helper
def _even(masks: Masks, front: int, axis: int, across: int, shading: int) -> Words:
    """Faces whose shading does not change along an axis: the cells ahead of them match those behind."""
    differs = splat(0)
    if shading != PLAIN:
        along, opaque = mask_step(axis), OPAQUE + front
        differs = load(masks, opaque - along) ^ load(masks, opaque + along)
        differs |= load(masks, opaque - across - along) ^ load(masks, opaque - across + along)
        differs |= load(masks, opaque + across - along) ^ load(masks, opaque + across + along)
    if shading == LIT:
        uneven = UNEVEN + 3 * PLANE * axis + front
        differs |= load(masks, uneven - across) | load(masks, uneven) | load(masks, uneven + across)
    return ~differs


@stage
def join_sides(masks: Masks, sweep: int, xs: Range, ys: Range, shading: int) -> None:
    """For faces towards x or y: runs along z, whose head is their top face."""
    axis = 1 - (sweep >> 1)
    step, front = mask_step(axis), mask_step(1 - axis) * (1 - 2 * (sweep & 1))
    shown_at = SHOWN + sweep * PLANE
    for x in range(xs[0], xs[1]):
        for y in range(ys[0], ys[1], LANES):
            row = (x + 1) * ROW + y + 1
            shown = load(masks, shown_at + row)
            even = shown & _even(masks, row + front, 2, step, shading)
            store(masks, _JOINED + row, even & even >> 1 & load(masks, SAME + 2 * PLANE + row))
            store(masks, _STACKABLE + row, shown & _even(masks, row + front, axis, PLANE, shading))
    for x in range(xs[0], xs[1]):
        for y in range(ys[0], ys[1], LANES):
            row = (x + 1) * ROW + y + 1
            shown, joined = load(masks, shown_at + row), load(masks, _JOINED + row)
            unlike = joined ^ load(masks, _JOINED + row + step)
            fits = load(masks, _STACKABLE + row) & load(masks, _STACKABLE + row + step)
            fits &= load(masks, SAME + axis * PLANE + row) & ~(unlike | unlike << 1)
            heads = shown & ~joined
            # A one added at a run's foot carries up to its head only if every face on the way fits.
            store(masks, _STACKED + row, ((fits & joined) + (shown & ~(joined << 1))) & heads & fits)
            store(masks, shown_at + row, heads)


@stage
def join_tops(masks: Masks, sweep: int, xs: Range, ys: Range, shading: int) -> None:
    """For faces towards z: runs along x, whose head is their first face."""
    front = 0 if sweep == ROOFED else PLANE * (1 - 2 * (sweep & 1))
    shown_at = SHOWN + sweep * PLANE
    for x in range(xs[1], xs[0], -1):
        for y in range(ys[0], ys[1], LANES):
            row = x * ROW + y + 1
            shown = load(masks, shown_at + row)
            even = shown & _even(masks, row + front, 0, 1, shading)
            store(masks, _CARRIED + row, even)
            store(masks, _JOINED + row, even & load(masks, _CARRIED + row + ROW) & load(masks, SAME + row))
            store(masks, _STACKABLE + row, shown & _even(masks, row + front, 1, ROW, shading))
    for x in range(xs[1], xs[0], -1):
        for y in range(ys[0], ys[1], LANES):
            row = x * ROW + y + 1
            joined, before = load(masks, _JOINED + row), load(masks, _JOINED + row - ROW)
            fits = load(masks, _STACKABLE + row) & load(masks, _STACKABLE + row + 1)
            fits &= load(masks, SAME + PLANE + row) & ~(joined ^ load(masks, _JOINED + row + 1))
            fits &= ~joined | load(masks, _CARRIED + row + ROW)
            store(masks, _CARRIED + row, fits)
            store(masks, _STACKED + row, fits & ~(before | load(masks, _JOINED + row - ROW + 1)))
            store(masks, shown_at + row, load(masks, shown_at + row) & ~before)


@helper
def _length(masks: Masks, at: int, step: int, z: int) -> int:
    """One more than the number of words in a line that have bit z."""
    first = get(masks, at)
    second = first & get(masks, at + step)
    length = 1 + bit_of(first, z)
    if bit_of(second, z):  # most quads are short, and counting those without a branch is quicker
        length = 3
        at += 2 * step
        while bit_of(get(masks, at), z):
            length += 1
            at += step
    return length  # type: ignore[no-any-return]


@stage
def list_quads(voxels: Cells, n: int, masks: Masks, sweep: int, xs: Range, ys: Range, quads: Quads) -> None:
    """Appends a quad for the first run of each stack. Uses up the sweep's plane of SHOWN."""
    heads_at = SHOWN + sweep * PLANE
    step, stack_shift = (ROW, 0) if sweep >> 1 == 1 else (1, 16)
    first = first_quad(sweep, n)
    end = first + get(quads, sweep)
    for x in range(xs[0], xs[1]):
        slab, waiting = (x + 1) * ROW + 1, 0
        for y in range(ys[0], ys[1], LANES):
            heads = load(masks, heads_at + slab + y) & ~load(masks, _STACKED + slab + y - step)
            store(masks, heads_at + slab + y, heads)
            waiting |= nonzero_lanes(heads) << y
        # Each round takes one quad from every row that has one: a loop for each row would be mispredicted.
        while waiting:
            rows, waiting = waiting, 0
            while rows:
                y = lowest_bit(rows)
                rows = without_lowest(rows)
                row = slab + y
                left = get(masks, heads_at + row)
                z = lowest_bit(left)
                left = without_lowest(left)
                put(masks, heads_at + row, left)
                waiting |= (left != 0) << y
                sizes = _length(masks, _STACKED + row, step, z) << stack_shift
                if sweep < 4:
                    foot = bit_length(~get(masks, _JOINED + row) & low_bits(z & 63))
                    sizes |= (z + 1 - foot) << 32 | 1 << (16 - stack_shift)
                    z = foot
                else:
                    sizes |= _length(masks, _JOINED + row, ROW, z) | 1 << 32
                put(quads, end, corner_word(x, y, z, get(voxels, cell_index(x, y, z, n))) | sizes)
                end += 1
    put(quads, sweep, end - first)

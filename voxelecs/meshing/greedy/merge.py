"""Merges unit faces into quads, 256 faces at a time.

A *slab* is the voxels of one x. Faces first join into *runs* along one axis, each identified by the face at
one end, its *head*; runs that begin and end together then stack along the other. Two faces join only if they
are of one block and neither's shading changes along the join. A merged quad therefore shades exactly as its
unit faces would, and the picture does not depend on where chunks end.
"""

from __future__ import annotations

from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.operations import bit_length, clear, get, low_bits, lowest_bit, put, without_lowest
from voxelecs.jit.simd import LANES, Words, bit_of_lanes, load, load_each, nonzero_lanes, splat, store
from voxelecs.meshing.greedy.faces import UNIT, Quads, corner_word, first_quad
from voxelecs.meshing.greedy.gather import Voxels, block_at
from voxelecs.meshing.greedy.masks import (
    OPAQUE,
    PLANE,
    ROOFED,
    ROW,
    SAME,
    SHOWN,
    UNEVEN,
    WORK,
    Masks,
    cell_index,
    mask_step,
)

Range = tuple[int, int]

# The planes of WORK, which must be zero outside the ranges that are merged.
_JOINED = WORK  # the face joins the next one of its run
_STACKABLE = WORK + PLANE  # the face's shading does not change across its run
_STACKED = WORK + 2 * PLANE  # at a run's head: the next row's run joins it
_CARRIED = WORK + 3 * PLANE  # for runs along x: results passed from slab x + 1 to slab x
_HEADS = WORK + 4 * PLANE + 1  # one slab: the heads of the quads that are still to be listed

# What can make shading change.
PLAIN, OCCLUDED, LIT = range(3)


@inline
def _even(masks: Masks, front: int, first: int, second: int, shading: int) -> tuple[Words, Words]:
    """For each of two axes, the faces whose shading does not change along it."""
    along_a = along_b = splat(0)
    a, b, at = mask_step(first), mask_step(second), OPAQUE + front
    if shading != PLAIN:
        low, high = load(masks, at - a - b), load(masks, at + a + b)
        high_a, high_b = load(masks, at + a - b), load(masks, at - a + b)
        along_a = load(masks, at - a) ^ load(masks, at + a) | low ^ high_a | high_b ^ high
        along_b = load(masks, at - b) ^ load(masks, at + b) | low ^ high_b | high_a ^ high
    if shading == LIT:
        for side in range(-1, 2):
            along_a |= load(masks, UNEVEN + 3 * PLANE * first + front + side * b)
            along_b |= load(masks, UNEVEN + 3 * PLANE * second + front + side * a)
    return ~along_a, ~along_b


@stage
def _join_sides(masks: Masks, sweep: int, xs: Range, ys: Range, shading: int) -> None:
    """For faces towards x or y: runs along z, whose head is their top face."""
    axis = 1 - (sweep >> 1)
    step, front = mask_step(axis), mask_step(1 - axis) * (1 - 2 * (sweep & 1))
    shown_at = SHOWN + sweep * PLANE
    for x in range(xs[1] - 1, xs[0] - 1, -1):
        for y in range(ys[0], ys[1], LANES):
            row = (x + 1) * ROW + y + 1
            shown = load(masks, shown_at + row)
            even, even_across = _even(masks, row + front, 2, axis, shading)
            even &= shown
            store(masks, _JOINED + row, even & even >> 1 & load(masks, SAME + 2 * PLANE + row))
            store(masks, _STACKABLE + row, shown & even_across)
        for y in range(ys[0], ys[1], LANES):
            row = (x + 1) * ROW + y + 1
            shown, joined = load(masks, shown_at + row), load(masks, _JOINED + row)
            unlike = joined ^ load(masks, _JOINED + row + step)
            fits = load(masks, _STACKABLE + row) & load(masks, _STACKABLE + row + step)
            fits &= load(masks, SAME + axis * PLANE + row) & ~(unlike | unlike << 1)
            heads = shown & ~joined
            # Adding 1 at a run's lowest bit carries up to its head only if `fits` is set for the whole run.
            store(masks, _STACKED + row, ((fits & joined) + (shown & ~(joined << 1))) & heads & fits)
            store(masks, shown_at + row, heads)


@stage
def _join_tops(masks: Masks, sweep: int, xs: Range, ys: Range, shading: int) -> None:
    """For faces towards z: runs along x, whose head is their first face."""
    front = 0 if sweep == ROOFED else PLANE * (1 - 2 * (sweep & 1))
    shown_at = SHOWN + sweep * PLANE
    for x in range(xs[1], xs[0] - 1, -1):
        for y in range(ys[0], ys[1] if x > xs[0] else 0, LANES):
            row = x * ROW + y + 1
            shown = load(masks, shown_at + row)
            even, even_across = _even(masks, row + front, 0, 1, shading)
            even &= shown
            store(masks, _CARRIED + row, even)
            store(masks, _JOINED + row, even & load(masks, _CARRIED + row + ROW) & load(masks, SAME + row))
            store(masks, _STACKABLE + row, shown & even_across)
        for y in range(ys[0], ys[1] if x < xs[1] else 0, LANES):  # one slab behind, where the heads are known
            row = (x + 1) * ROW + y + 1
            joined, before = load(masks, _JOINED + row), load(masks, _JOINED + row - ROW)
            fits = load(masks, _STACKABLE + row) & load(masks, _STACKABLE + row + 1)
            fits &= load(masks, SAME + PLANE + row) & ~(joined ^ load(masks, _JOINED + row + 1))
            fits &= ~joined | load(masks, _CARRIED + row + ROW)
            store(masks, _CARRIED + row, fits)
            store(masks, _STACKED + row, fits & ~(before | load(masks, _JOINED + row - ROW + 1)))
            store(masks, shown_at + row, load(masks, shown_at + row) & ~before)


@inline
def _count_set(masks: Masks, at: int, step: int, z: int) -> int:
    """How many words in a line have bit z, up to the first that does not."""
    length = 0
    while True:  # four at a time, as most quads are short and a branch on each face would be mispredicted
        more = lowest_bit(~bit_of_lanes(load_each(masks, at, at + step, at + 2 * step, at + 3 * step), z))
        length += more
        if more < LANES:
            return length
        at += LANES * step


@inline
def _list_slab(
    voxels: Voxels, n: int, masks: Masks, heads_at: int, axis: int, x: int, ys: Range, quads: Quads, end: int
) -> int:
    """Lists one slab's quads that face along an axis, from ``end`` on. Returns the new end."""
    slab, step, waiting = (x + 1) * ROW + 1, ROW if axis == 1 else 1, 0
    for y in range(ys[0], ys[1], LANES):
        heads = load(masks, heads_at + slab + y) & ~load(masks, _STACKED + slab + y - step)
        store(masks, _HEADS + y, heads)
        waiting |= nonzero_lanes(heads) << y
    first_cell, common = cell_index(x, 0, 0, n), corner_word(x, 0, 0, 0) + UNIT
    # Each round takes one quad from every row that has one: a loop for each row would be mispredicted.
    while waiting:
        rows = waiting
        while rows:
            y = lowest_bit(rows)
            rows = without_lowest(rows)
            left = get(masks, _HEADS + y)
            z = lowest_bit(left)
            put(masks, _HEADS + y, without_lowest(left))
            waiting ^= (without_lowest(left) == 0) << y
            quad = common + (_count_set(masks, _STACKED + slab + y, step, z) << (0 if axis == 1 else 16))
            block = block_at(voxels, first_cell + y * (n + 2) + z)
            if axis == 2:
                quad += _count_set(masks, _JOINED + slab + y, ROW, z)
            else:
                foot = bit_length(~get(masks, _JOINED + slab + y) & low_bits(z & 63))
                quad, z = quad + ((z - foot) << 32), foot
            put(quads, end, quad + corner_word(0, y, z, block))
            end += 1
    return end


@stage
def _list_quads(voxels: Voxels, n: int, masks: Masks, sweep: int, xs: Range, ys: Range, quads: Quads) -> None:
    """Appends a quad for the first run of each stack."""
    heads_at, first = SHOWN + sweep * PLANE, first_quad(sweep, n)
    end = first + get(quads, sweep)
    for x in range(xs[0], xs[1]):
        # With the axis as a constant, each copy of the loop is a third shorter.
        if sweep < 2:
            end = _list_slab(voxels, n, masks, heads_at, 0, x, ys, quads, end)
        elif sweep < 4:
            end = _list_slab(voxels, n, masks, heads_at, 1, x, ys, quads, end)
        else:
            end = _list_slab(voxels, n, masks, heads_at, 2, x, ys, quads, end)
    put(quads, sweep, end - first)


@inline
def _any_shown(masks: Masks, sweep: int, xs: Range, ys: Range) -> bool:
    for x in range(xs[0], xs[1]):
        shown = splat(0)
        for y in range(ys[0], ys[1], LANES):
            shown |= load(masks, SHOWN + sweep * PLANE + (x + 1) * ROW + y + 1)
        if nonzero_lanes(shown):
            return True
    return False


@stage
def merge_faces(
    voxels: Voxels, n: int, masks: Masks, sweeps: int, xs: Range, ys: Range, shading: int, quads: Quads
) -> None:
    """Merges the first ``sweeps`` planes of SHOWN into ``quads``. ``ys`` starts at a multiple of LANES."""
    for plane in range(4):
        clear(masks, WORK + plane * PLANE + xs[0] * ROW, (xs[1] - xs[0] + 2) * ROW)
    for sweep in range(sweeps):
        if _any_shown(masks, sweep, xs, ys):
            if sweep < 4:
                _join_sides(masks, sweep, xs, ys, shading)
            else:
                _join_tops(masks, sweep, xs, ys, shading)
            _list_quads(voxels, n, masks, sweep, xs, ys, quads)

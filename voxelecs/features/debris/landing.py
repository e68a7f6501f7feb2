"""Finds the place in the grid where a piece can become voxels again."""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple

import esper
import numpy as np
from numpy.typing import NDArray

from voxelecs import Body, Model, Piece, RawVoxels, VoxelWorld
from voxelecs.blocks.structure import FLUID, SOLID, STEPS, UNBREAKABLE, structure_tables
from voxelecs.checks import COORDINATE_LIMIT, Point, Voxel
from voxelecs.features.debris.contents import Cells, Contents, Ids, contents_at
from voxelecs.features.debris.turning import Turned, turned
from voxelecs.storage.boxes import Box, chunks_in, overlap, shape_of, window

REACH = 2  # voxels on each axis that a piece may be shifted to make it fit
_SHIFTS = np.array(list(itertools.product(range(-REACH, REACH + 1), repeat=3)))
_EVERYWHERE: Any = (-COORDINATE_LIMIT,) * 3, (COORDINATE_LIMIT + 1,) * 3
_TOUCH = 1e-3  # a body that reaches less far into a voxel only touches it

Mask = NDArray[np.bool_]


class Landing(NamedTuple):
    """What became of a piece that is voxels again. The models' cells are places in the world.

    Attributes:
        piece: The piece, whose entity is gone.
        placed: Its blocks that were written, with their data.
        replaced: The liquids, plants and other blocks that are not solid which they took the place of.
        left_out: Its blocks for which there was no room, with their data. Empty without `force`.
    """

    piece: Piece
    placed: Model
    replaced: Model
    left_out: Model


class Site(NamedTuple):
    """The three parts of a `Landing`, before anything is written."""

    placed: Contents
    replaced: Contents
    left_out: Contents


def find_site(
    world: VoxelWorld,
    contents: Contents,
    position: Point,
    center: Point,
    rotation: NDArray[np.float64],
    others: list[NDArray[np.int64]],
    *,
    force: bool,
    needs_support: bool,
) -> Site | None:
    """The nearest site for contents whose `center` is at `position`. None if a chunk is not in memory.

    `others` has the voxels that each piece nearby is in. With `needs_support`, only a site that touches a
    solid block will do. With `force`, if none has room for every block, the one that leaves out the fewest
    is taken.
    """
    blocks = turned(contents, rotation, world.blocks)
    exact = np.add(position, np.subtract(0.5, center) @ blocks.matrix - 0.5)
    nearest = np.round(exact).astype(np.int64)
    voxels = blocks.cells + nearest
    lo: Any = tuple((voxels.min(axis=0) - REACH - 1).tolist())
    hi: Any = tuple((voxels.max(axis=0) + REACH + 2).tolist())
    if (around := _surroundings(world, (lo, hi))) is None:
        return None
    ids, is_blocked, is_solid = (array.reshape(-1) for array in around)
    strides = np.array(around[0].strides) // ids.itemsize
    for taken in others:
        is_blocked[(taken[((taken >= lo) & (taken < hi)).all(axis=1)] - lo) @ strides] = True
    indices, best, fewest = (voxels - lo) @ strides, None, len(voxels) if force else 1
    for shift in _SHIFTS[np.square(_SHIFTS + np.round(exact) - exact).sum(axis=1).argsort(kind="stable")]:
        there = indices + shift @ strides
        is_out = is_blocked[there] | ~blocks.has_room
        if np.count_nonzero(is_out) >= fewest:
            continue
        is_out |= is_out[blocks.partners]
        count, beside = (
            int(np.count_nonzero(is_out)),
            there[~is_out, np.newaxis] + STEPS @ strides,
        )
        if count < fewest and (not needs_support or is_solid[beside].any()):
            best, fewest = _site(contents, blocks, voxels + shift, ids[there], nearest + shift, is_out), count
            if not count:
                break
    return best


def _site(contents: Contents, blocks: Turned, voxels: Cells, old: Ids, at: Cells, is_out: Mask) -> Site:
    """`at` is the voxel to which the cell (0, 0, 0) goes."""
    cells = zip(
        map(tuple, contents.cells.tolist()), map(tuple, voxels.tolist()), is_out.tolist(), strict=True
    )
    texts: tuple[dict[Voxel, str], ...] = {}, {}  # of the blocks that are placed, and of the others
    for cell, voxel, out in cells if contents.texts else ():
        if cell in contents.texts:
            texts[out][voxel] = contents.texts[cell]
    is_replaced = ~is_out & (old != 0)
    if (magnitudes := contents.magnitudes) is not None:
        magnitudes = magnitudes._replace(cells=magnitudes.cells @ blocks.matrix + at)
    return Site(
        contents_at(voxels[~is_out], blocks.ids[~is_out], texts[False], magnitudes),
        contents_at(voxels[is_replaced], old[is_replaced], {}),
        contents_at(voxels[is_out], blocks.ids[is_out], texts[True]),
    )


def _is_solid(roles: NDArray[np.uint8]) -> Mask:
    result: Mask = (roles == SOLID) | (roles == UNBREAKABLE)
    return result


def _surroundings(world: VoxelWorld, box: Box) -> tuple[Ids, Mask, Mask] | None:
    """A box's ids, the voxels that a piece may not take, and the solid ones."""
    voxels, inside = world.resource(RawVoxels), overlap(box, world.bounds or _EVERYWHERE)
    coords = [] if inside is None else list(chunks_in(*inside, voxels.map.shift))
    if inside is None or not all(coord in voxels.map.chunks for coord in coords):
        return None
    ids, is_blocked = np.zeros(shape_of(*box), np.uint16), np.ones(shape_of(*box), np.bool_)
    part, tables = window(*inside, box[0]), structure_tables(world.blocks)
    ids[part] = world[window(*inside, (0, 0, 0))]
    is_solid = _is_solid(tables.role)
    is_lasting = ((tables.resistance == math.inf) & (tables.role != FLUID)) | tables.other_part.any(axis=1)
    is_blocked[part] = (is_solid | is_lasting)[ids[part]]
    occupied = [(at, (at[0] + 1, at[1] + 1, at[2] + 1)) for coord in coords for at in voxels.data_in(coord)]
    for each in [*occupied, *_bodies_in(world, inside)]:
        if (shared := overlap(each, box)) is not None:
            is_blocked[window(*shared, box[0])] = True
    return ids, is_blocked, is_solid[ids]


def _bodies_in(world: VoxelWorld, box: Box) -> list[Any]:
    """The voxels that each `Body` in a box reaches into."""
    # A game with no `Body` must not start what moves them.
    near = world.bodies.in_box(*box, touching=True) if esper.get_component(Body) else []
    boxes = [esper.component_for_entity(entity, Body).box for entity in near]
    return [
        (tuple(math.floor(part + _TOUCH) for part in lo), tuple(math.ceil(part - _TOUCH) for part in hi))
        for lo, hi in boxes
    ]

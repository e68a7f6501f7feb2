"""A piece's smooth ground: its collision hulls, and its density as it leaves the world and returns."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs import RawVoxels, VoxelWorld
from voxelecs.blocks.tables import SMOOTH, BlockTables
from voxelecs.features.debris.contents import AIR, Contents, Ids
from voxelecs.features.debris.rigid import Hull
from voxelecs.formats.cells import group_by_tile
from voxelecs.formats.loose_ground import left_behind
from voxelecs.formats.tiles import grid_tiles
from voxelecs.meshing.batch import mesh_tiles
from voxelecs.meshing.smooth.mesh import POSITION_BIAS
from voxelecs.meshing.vertex import POSITION_UNIT
from voxelecs.storage.boxes import Box, moved, overlap, shape_of, window

_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
# A hull covers a cube of voxels, which is made so large that there are about this many. Fewer are quicker
# for Bullet, and fill more of the piece's hollows.
_HULLS = 64
_LEAST_SIDE = 2
_THINNEST = 0.3  # voxels; a crumb's hull is made so thick, since Bullet cannot bring a flat one to rest


def split_into_hulls(contents: Contents, tables: BlockTables) -> tuple[Ids, list[Hull]]:
    """The piece's box without the smooth voxels that hulls stand for, and those hulls."""
    ids, cells = contents.array(), contents.cells[tables.surface[contents.ids] == SMOOTH]
    keys, vertices = _vertices(contents, tables)
    side, hulls = max(round((len(keys) / _HULLS) ** 0.5), _LEAST_SIDE), []
    for _, rows in group_by_tile(cells // side) if len(keys) else ():
        own = cells[rows]
        corners = (own[:, np.newaxis] + _CORNERS).reshape(-1, 3)
        wanted, firsts, shares = np.unique(_key(corners, contents), return_index=True, return_counts=True)
        places = np.searchsorted(keys, wanted) % len(keys)
        on_surface = keys[places] == wanted
        if on_surface.any():
            points = np.where(on_surface[:, np.newaxis], vertices[places], corners[firsts])
            points = points[(on_surface & (shares < 8)) | (shares & 1 == 1)]  # the rest lie between these
            middle = points.mean(axis=0)
            stretch = np.maximum(_THINNEST / np.maximum(np.ptp(points, axis=0), 1e-3), 1)
            hulls.append(Hull(middle + (points - middle) * stretch, middle, len(own)))
            ids[tuple(own.T)] = 0
    return ids, hulls


def clear_density(world: VoxelWorld, contents: Contents) -> None:
    """After a piece's voxels have been removed: take away the density that it gave the air around it."""
    box = _around(world, contents, 2 * AIR)
    ids, magnitudes = world.resource(RawVoxels).read_ground(*box)
    was_piece = np.zeros(ids.shape, np.bool_)
    cells = contents.cells[world.blocks.tables.surface[contents.ids] == SMOOTH]
    was_piece[tuple((cells + shape_of(box[0], contents.origin)).T)] = True
    is_ground = world.blocks.tables.surface[ids] == SMOOTH
    new = left_behind(was_piece, is_ground, magnitudes)
    world.resource(RawVoxels).write_ground(box[0], ids, new, new != magnitudes, undoable=False)


def add_density(world: VoxelWorld, contents: Contents) -> None:
    """After a piece's voxels have been written: give it its shape. Other ground loses nothing."""
    box = _around(world, contents, AIR)
    ids, magnitudes = world.resource(RawVoxels).read_ground(*box)
    own = contents.padded_magnitudes()[window(*box, moved(contents.origin, (-AIR, -AIR, -AIR)))]
    is_ground = world.blocks.tables.surface[ids] == SMOOTH
    new = np.where(is_ground, magnitudes, np.minimum(magnitudes, own))
    cells = tuple((contents.cells + shape_of(box[0], contents.origin)).T)
    new[cells] = own[cells]
    world.resource(RawVoxels).write_ground(box[0], ids, new, new != magnitudes, undoable=False)


def _vertices(contents: Contents, tables: BlockTables) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The sorted keys of the voxel corners that the surface has a vertex for, and those vertices."""
    found = [np.empty((0, 3))]
    for corner, ids, magnitudes, _ in grid_tiles(np.pad(contents.array(), AIR), contents.padded_magnitudes()):
        assert magnitudes is not None
        (mesh,) = mesh_tiles(ids[None], tables, ambient_occlusion=False, magnitudes=magnitudes[None])
        if mesh is not None and mesh.smooth is not None:
            found.append(mesh.smooth.vertices["position"] / POSITION_UNIT + corner - POSITION_BIAS - AIR)
    points = np.concatenate(found)
    corners = np.clip(np.rint(points), 0, contents.size).astype(np.int64)
    keys, firsts = np.unique(_key(corners, contents), return_index=True)
    return keys, points[firsts]


def _key(corners: NDArray[np.int64], contents: Contents) -> NDArray[Any]:
    return np.asarray(np.ravel_multi_index(tuple(corners.T), tuple(np.add(contents.size, 1))))


def _around(world: VoxelWorld, contents: Contents, margin: int) -> Box:
    end = moved(contents.origin, contents.size)
    box = moved(contents.origin, (-margin, -margin, -margin)), moved(end, (margin, margin, margin))
    return overlap(box, world.bounds or box) or box

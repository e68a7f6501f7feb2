"""Slow and obvious twins of the kernels of `voxelize`. They take triangles of shape (T, 3, 3), in voxels."""

from __future__ import annotations

import itertools
import math
from fractions import Fraction

import numpy as np
import trimesh

from voxelecs.features.voxelizing.fitting import fit

STEPS = [step for step in itertools.product((-1, 0, 1), repeat=3) if any(step)]
FACE_STEPS = [step for step in STEPS if np.abs(step).sum() == 1]


def in_voxels(mesh, size):
    """The triangles of `(vertices, triangles)` where `voxelize` puts them."""
    fitted = fit(np.array(mesh[0], np.float64), np.array(mesh[1], np.int32), size)
    return fitted.points.astype(np.float64)[fitted.triangles]


def centers(shape):
    return np.indices(shape).reshape(3, -1).T + 0.5


def _clipped(polygon, axis, plane, sign):
    out = []
    for a, b in zip(polygon, polygon[1:] + polygon[:1], strict=True):
        here, there = sign * (a[axis] - plane), sign * (b[axis] - plane)
        if here >= 0:
            out.append(a)
        if here * there < 0:
            out.append(a + (b - a) * (here / (here - there)))
    return out


def _pieces(polygon, cell=()):
    if len(cell) == 3:
        yield cell, polygon
    elif polygon:
        axis = len(cell)
        values = [point[axis] for point in polygon]
        for layer in range(math.floor(min(values)), math.ceil(max(values))):
            yield from _pieces(
                _clipped(_clipped(polygon, axis, layer, 1), axis, layer + 1, -1), (*cell, layer)
            )


def shell(triangles, shape):
    """The voxels that have some area of a triangle strictly inside, in exact arithmetic."""
    grid = np.zeros(shape, bool)
    for triangle in triangles:
        for cell, _ in _pieces([np.array([Fraction(value) for value in point]) for point in triangle]):
            grid[cell] = True
    return grid


def mean_colors(triangles, colors, shape):
    """The mean of the corners' interpolated colours in each voxel, by area, and that area."""
    sums, areas = np.zeros((*shape, colors.shape[2])), np.zeros(shape)
    for corners in np.concatenate([triangles, colors], axis=2):
        for cell, polygon in _pieces(list(corners)):
            for b, c in itertools.pairwise(polygon[1:]):
                area = np.linalg.norm(np.cross((b - polygon[0])[:3], (c - polygon[0])[:3])) / 2
                sums[cell] += area * (polygon[0] + b + c)[3:] / 3
                areas[cell] += area
    return sums / np.maximum(areas, 1e-30)[..., np.newaxis], areas


def winding_numbers(triangles, shape):
    """How many times the surface goes around each voxel's centre: the sum of solid angles."""
    total = np.zeros(math.prod(shape))
    for a, b, c in triangles[:, :, np.newaxis] - centers(shape):
        la, lb, lc = (np.linalg.norm(each, axis=1) for each in (a, b, c))
        ab, bc, ca = ((p * q).sum(axis=1) for p, q in ((a, b), (b, c), (c, a)))
        total += np.arctan2((a * np.cross(b, c)).sum(axis=1), la * lb * lc + ab * lc + bc * la + ca * lb)
    return (total / (2 * np.pi)).reshape(shape)


def distances(triangles, points):
    nearest = np.full(len(points), np.inf)
    for triangle in triangles:
        closest = trimesh.triangles.closest_point(np.broadcast_to(triangle, (len(points), 3, 3)), points)
        nearest = np.minimum(nearest, np.linalg.norm(closest - points, axis=1))
    return nearest


def open_air(grid, steps=FACE_STEPS):
    """The empty voxels that can be reached from outside the box."""
    free = np.pad(~grid, 1, constant_values=True)
    reached = np.pad(np.zeros_like(grid), 1, constant_values=True)
    while True:
        grown = reached | free & np.any([np.roll(reached, step, (0, 1, 2)) for step in steps], axis=0)
        if (grown == reached).all():
            return reached[1:-1, 1:-1, 1:-1]
        reached = grown


def flooded(reached, blocked, walls):
    """`flood`, on arrays of booleans."""
    reached, waiting = reached.copy(), list(map(tuple, np.argwhere(reached).tolist()))
    while waiting:
        here = waiting.pop()
        for axis, step in itertools.product(range(3), (-1, 1)):
            there = (*here[:axis], here[axis] + step, *here[axis + 1 :])
            if 0 <= there[axis] < reached.shape[axis] and not (
                reached[there] or blocked[there] or walls[axis][max(here, there)]
            ):
                reached[there] = True
                waiting.append(there)
    return reached

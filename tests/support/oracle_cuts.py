"""The oracle's plane geometry, in 1/256 voxel: where models touch a face, and what is left of it."""

import itertools
import math
from fractions import Fraction
from functools import cache

import numpy as np


def rounded(value):
    return math.floor(value + Fraction(1, 2))


def cells_of(words):
    """A side mask as bool [u, v]."""
    return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), bitorder="little").reshape(16, 16) != 0


@cache
def _overlapped(polygon):
    u, v = np.mgrid[:256, :256] + 0.5
    edges = [(a, b) for a, b in itertools.pairwise([*polygon, polygon[0]]) if a != b]
    turns = np.array([(b[0] - a[0]) * (v - a[1]) - (b[1] - a[1]) * (u - a[0]) for a, b in edges])
    inside = (turns > 0).all(axis=0) | (turns < 0).all(axis=0)
    return inside.reshape(16, 16, 16, 16).any(axis=(1, 3))


def quad_cells(tables, quad, axis):
    """The cells [u, v] that a quad across an axis overlaps."""
    return _overlapped(tuple(map(tuple, np.delete(tables.quads[quad, :, :3] * 256, axis, axis=1).tolist())))


def touched(tables, model, axis, depth):
    """The cells [u, v] that a model's quads overlap in a plane, give or take 1."""
    cells, shape = np.zeros((16, 16), bool), int(tables.shape[model])
    first, end = tables.quad_start[shape : shape + 2]
    depths = tables.quads[first:end, :, axis] * 256
    for quad in np.flatnonzero((np.ptp(depths, axis=1) == 0) & (np.abs(depths[:, 0] - depth) <= 1)):
        cells |= quad_cells(tables, first + quad, axis)
    return cells


def _runs(values):
    """(value, start, end) for each run of equal values, one a cell."""
    start = 0
    for value, run in itertools.groupby(values):
        end = start + 16 * len(list(run))
        yield value, start, end
        start = end


def uncut_parts(cut, low, high):
    """The parts of a face between two lines, each given by its v at u = 0 and 256, outside the cells `cut`.

    Each is [u end][v end] -> (u, v, whether the corner lies on its line).
    """
    for column, u0, u1 in _runs(cut.tolist()):
        for v0, v1 in [(start, end) for is_cut, start, end in _runs(column) if not is_cut]:
            crossings = {
                rounded(Fraction(256 * (v - a), b - a))
                for (a, b), v in itertools.product((low, high), (v0, v1))
                if min(a, b) < v < max(a, b)
            }
            for us in itertools.pairwise([u0, *sorted(u for u in crossings if u0 < u < u1), u1]):
                free = [[rounded(a + Fraction((b - a) * u, 256)) for a, b in (low, high)] for u in us]
                part = [
                    [(u, min(max(v, v0), v1), v0 <= v <= v1) for v in vs]
                    for u, vs in zip(us, free, strict=True)
                ]
                if any(top[1] > bottom[1] for bottom, top in part):
                    yield part

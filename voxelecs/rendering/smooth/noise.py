"""The facets that make smooth ground look rough."""

from __future__ import annotations

import itertools

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.painting import speckle

Fields = NDArray[np.float32]

# For each size of facet: how many fit down and across the field, and how far they tilt.
_FACETS = (7, 13, 0.48), (17, 29, 0.38), (43, 61, 0.12)
_WANDER = 7.0  # pixels by which a whole unit of noise moves the facets' edges
_BULGE = 0.55  # at 0 a facet would be flat


def tilts(wander: Fields) -> Fields:
    """Two tileable fields about 0: the tilt of a rock face's facets, along the first axis and the second.

    `wander` is two square fields of noise, which bend the facets' edges.
    """
    side = wander.shape[1]
    places = np.asarray((np.indices((side, side), np.float32) + _WANDER * wander) / side, np.float32)
    total = np.zeros_like(wander)
    for rows, columns, strength in _FACETS:
        chance = speckle(rows, (4, rows * columns)).astype(np.float32) - np.float32(0.5)
        facets, offsets = _nearest(places, np.float32(0.7) * chance[:2], rows, columns)
        total += strength * (chance[2:].take(facets, axis=1) + _BULGE * offsets)
    return total


def _nearest(places: Fields, jitter: Fields, rows: int, columns: int) -> tuple[NDArray[np.intp], Fields]:
    """For each place, the nearest point of a jittered grid, and the way from it in the grid's squares."""
    places = places * np.array([rows, columns], np.float32)[:, None, None]
    squares = np.floor(places)
    (row, column), inside = squares.astype(np.intp), places - squares
    nearest, offsets, least = row, inside, np.full(row.shape, np.inf, np.float32)
    for i, j in itertools.product((0, 1), repeat=2):
        points = (row + i) % rows * columns + (column + j) % columns
        ways = inside - jitter.take(points, axis=1) - np.array([i, j], np.float32)[:, None, None]
        distances = (ways**2).sum(axis=0)
        is_nearer, least = distances < least, np.minimum(distances, least)
        nearest, offsets = np.where(is_nearer, points, nearest), np.where(is_nearer, ways, offsets)
    return nearest, offsets

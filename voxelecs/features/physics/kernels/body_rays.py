"""Rays against the boxes of bodies."""

from __future__ import annotations

import math

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.components import body_state as state
from voxelecs.features.physics.kernels.body_index import (
    HI,
    INDEX,
    INTEGERS,
    LO,
    ROW,
    TABLE,
    Index,
    Integers,
    bounds,
    entry_count,
    search,
)
from voxelecs.features.physics.kernels.body_rows import ROWS, Rows, lower, read, upper, write
from voxelecs.features.physics.kernels.grid import pick, replaced
from voxelecs.features.physics.kernels.rays import INSIDE
from voxelecs.features.physics.kernels.sweep import PROBE
from voxelecs.jit.decorators import entry, inline
from voxelecs.jit.vectors import Vector, added, minus, scaled

# Which bodies a ray hits. `TANGIBLE` is all but the sensors that are not solid.
ALL, TANGIBLE, SOLID = range(3)
_SEGMENT = 4.0  # voxels of a ray for one search of the index. Longer ones find more boxes that it misses.
_BOXES_A_SEARCH = 16  # testing so many boxes takes about as long as a search


@inline
def _unit(direction: Vector) -> Vector:
    largest = max(abs(direction[0]), max(abs(direction[1]), abs(direction[2])))
    x, y, z = direction[0] / largest, direction[1] / largest, direction[2] / largest
    return scaled((x, y, z), 1 / math.sqrt(x * x + y * y + z * z))


@inline
def _span(origin: Vector, way: Vector, lo: Vector, hi: Vector) -> tuple[float, float, int]:
    """Where a ray enters and leaves a box, and the axis of entry. It misses if the first is greater."""
    near, far, entered = -math.inf, math.inf, INSIDE
    for axis in range(3):
        low, high = pick(lo, axis) - pick(origin, axis), pick(hi, axis) - pick(origin, axis)
        speed = pick(way, axis)
        if speed == 0:
            far = far if low <= 0 < high else -math.inf
            continue
        if min(low / speed, high / speed) >= near:
            near, entered = min(low / speed, high / speed), axis
        far = min(far, max(low / speed, high / speed))
    return max(near, 0.0) + 0.0, far if far > 0 else -math.inf, entered if near >= 0 else INSIDE


@inline
def _is_wanted(rows: Rows, i: int, which: int) -> bool:
    return which == ALL or rows[i, state.SOLID] != 0 or (which == TANGIBLE and rows[i, state.SENSOR] == 0)


@inline
def _is_skipped(skipped: Integers, ray: int, entity: int) -> bool:
    is_listed = False
    for k in range(skipped.shape[1]):
        is_listed |= skipped[ray, k] == entity
    return is_listed


@entry(
    INDEX,
    ROWS,
    INTEGERS,
    types.int64,
    TABLE,
    ROWS,
    ROWS,
    types.float64[::1],
    TABLE,
    INTEGERS,
    INTEGERS,
    nogil=False,
)
def cast_at_bodies(
    index: Index,
    rows: Rows,
    entities: Integers,
    which: int,
    skipped: Integers,
    points: Rows,
    directions: Rows,
    distances: NDArray[np.float64],
    normals: Integers,
    hits: Integers,
    found: Integers,
) -> None:
    """Cast a ray from each of `points` as far as each of `distances`, through an index of `BOXES`.

    Where one hits, those two are overwritten, with `normals` and the entity in `hits`. Each ray passes
    through the entities in its row of `skipped`. Of bodies at the same distance, the lowest entity is hit.
    """
    everything, slack = bounds(index), (PROBE, PROBE, PROBE)
    for ray in range(len(points)):
        origin, way = read(points, ray, 0), _unit(read(directions, ray, 0))
        start, end, _ = _span(origin, way, minus(everything[0], slack), added(everything[1], slack))
        nearest, hit, face, plane = distances[ray], 0, INSIDE, 0.0
        end = min(end, nearest)
        segment = max(_SEGMENT, (end - start) * _BOXES_A_SEARCH / entry_count(index))
        while start <= min(end, nearest):
            a, b = added(origin, scaled(way, start)), added(origin, scaled(way, min(start + segment, end)))
            for k in range(search(index, minus(lower(a, b), slack), added(upper(a, b), slack), 0, found)):
                lo, hi = read(index.boxes, found[k], LO), read(index.boxes, found[k], HI)
                near, far, axis = _span(origin, way, lo, hi)
                if near <= min(far, nearest):
                    i = index.entries[found[k], ROW]
                    is_first = near < nearest or hit == 0 or entities[i] < hit
                    if is_first and _is_wanted(rows, i, which) and not _is_skipped(skipped, ray, entities[i]):
                        nearest, hit, face = near, entities[i], axis
                        plane = pick(lo if pick(way, axis) > 0 else hi, axis)
            start += segment
        if hit:
            hits[ray], distances[ray] = hit, nearest
            write(points, ray, 0, replaced(added(origin, scaled(way, nearest)), face, plane))
            for axis in range(3):
                normals[ray, axis] = 0 if axis != face else -1 if pick(way, axis) > 0 else 1

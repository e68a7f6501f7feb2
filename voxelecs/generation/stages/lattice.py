"""The landform is computed every few voxels, on a lattice fixed in the world, and interpolated between."""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.generation.stages.plan import (
    HEIGHT,
    LAND_ARGUMENTS,
    LANDFORM,
    LANDFORM_PLANES,
    PLANS,
    Floats,
    Place,
    Tables,
    call_landform,
)
from voxelecs.jit.decorators import entry, inline
from voxelecs.jit.linking import linked
from voxelecs.noise.hashing import stir

Indices = NDArray[np.int64]

LATTICE_SHIFT = 2
_LATTICE = 1 << LATTICE_SHIFT

# Rows of an axis table: for each sample, its lower node, upper node and offset; then each node's position.
LOWER, UPPER, OFFSET, NODE = range(4)


@inline
def _find_nodes(table: Indices, axis: int, origin: int, step: int, count: int) -> int:
    """List the lattice nodes that a line of samples needs, each once, and return how many there are."""
    nodes = 0
    for n in range(count):
        position = origin + n * step
        below = position & -_LATTICE
        if nodes == 0 or table[axis, NODE, nodes - 1] < below:
            table[axis, NODE, nodes] = below
            nodes += 1
        lower = nodes - 1 if table[axis, NODE, nodes - 1] == below else nodes - 2
        if position > below and lower == nodes - 1:
            table[axis, NODE, nodes] = below + _LATTICE
            nodes += 1
        table[axis, LOWER, n], table[axis, OFFSET, n] = lower, position - below
        table[axis, UPPER, n] = lower + 1 if position > below else lower
    return nodes


@inline
def blend(low: Any, high: Any, offset: int, shift: int) -> Any:
    return low + (high - low) * (np.float32(offset) / np.float32(1 << shift))


@linked(*LAND_ARGUMENTS)
def interpolate_land(plan: Any, tables: Tables, planes: Floats, place: Place) -> None:
    """Fill the landform planes for a grid of columns."""
    _, nx, ny = planes.shape
    table = np.empty((2, 4, 2 * (nx + ny)), np.int64)
    across = _find_nodes(table, 0, place[0], place[2], nx)
    along = _find_nodes(table, 1, place[1], place[2], ny)
    points = np.empty((2, across * along), np.float64)
    for a in range(across):
        for b in range(along):
            points[0, a * along + b], points[1, a * along + b] = table[0, NODE, a], table[1, NODE, b]
    nodes, lines = np.empty((LANDFORM_PLANES, across * along), np.float32), np.empty((across, ny), np.float32)
    call_landform(plan.links[LANDFORM], (plan, nodes, points))
    for plane in range(LANDFORM_PLANES):
        for j in range(ny):
            lower, upper, offset = table[1, LOWER, j], table[1, UPPER, j], table[1, OFFSET, j]
            for a in range(across):
                low, high = nodes[plane, a * along + lower], nodes[plane, a * along + upper]
                lines[a, j] = blend(low, high, offset, LATTICE_SHIFT)
        for i in range(nx):
            lower, upper, offset = table[0, LOWER, i], table[0, UPPER, i], table[0, OFFSET, i]
            for j in range(ny):
                planes[plane, i, j] = blend(lines[lower, j], lines[upper, j], offset, LATTICE_SHIFT)


@entry(PLANS, types.int64[:, ::1], types.int64, types.int64[:, ::1], types.int64[:, ::1], nogil=False)
def height_ranges(plans: Any, corners: Indices, width: int, known: Indices, out: Indices) -> None:
    """Bound the heights in each square `[corner, corner + width]` by those of its lattice nodes.

    `known` is a direct-mapped cache with rows (x, y, width, lowest, highest) and a power of two of them.
    """
    plan, side = plans[0], (width + 2 * _LATTICE - 2) // _LATTICE + 1
    points, nodes = (
        np.empty((2, side * side), np.float64),
        np.empty((LANDFORM_PLANES, side * side), np.float32),
    )
    for n in range(len(corners)):
        x, y = corners[n, 0], corners[n, 1]
        slot = stir(stir(width, x), y) & (len(known) - 1)
        if known[slot, 0] != x or known[slot, 1] != y or known[slot, 2] != width:
            for node in range(side * side):
                points[0, node] = ((x >> LATTICE_SHIFT) + node // side) * _LATTICE
                points[1, node] = ((y >> LATTICE_SHIFT) + node % side) * _LATTICE
            call_landform(plan.links[LANDFORM], (plan, nodes, points))
            lowest = highest = nodes[HEIGHT, 0]
            for node in range(side * side):
                height = nodes[HEIGHT, node]
                lowest, highest = (
                    height if height < lowest else lowest,
                    height if height > highest else highest,
                )
            known[slot, 0], known[slot, 1], known[slot, 2] = x, y, width
            known[slot, 3], known[slot, 4] = np.floor(lowest - 0.01), np.floor(highest + 1.01)
        out[n, 0], out[n, 1] = known[slot, 3], known[slot, 4]

"""Heights with no creases, for `Terrain` and `Heightmap`.

Both stages put the smooth height in the plane `TOP`, and the height that chooses the biome in `HEIGHT`.
"""

from typing import Any

import numpy as np

from voxelecs.generation.stages.lattice import LATTICE_SHIFT, blend
from voxelecs.generation.stages.plan import (
    GLADE,
    HEIGHT,
    LAND_ARGUMENTS,
    LANDFORM,
    LANDFORM_PLANES,
    TOP,
    Floats,
    Place,
    Tables,
    call_landform,
    clamp,
)
from voxelecs.jit.decorators import inline
from voxelecs.jit.linking import linked
from voxelecs.noise.hashing import as_int

LATTICE = 1 << LATTICE_SHIFT

# The weights of four nodes, by a column's offset from the second: a cubic B-spline. It stays within the
# nodes' range, so cliffs have no ripples and surveys can go by the nodes.
_WEIGHTS = (
    np.array([(64, 256, 64, 0), (27, 235, 121, 1), (8, 184, 184, 8), (1, 121, 235, 27)]) / 384
).astype(np.float32)


@inline
def _between_nodes(a: Any, b: Any, c: Any, d: Any, offset: int, is_cubic: bool) -> Any:
    cubic = b + (
        (a - b) * _WEIGHTS[offset, 0] + (c - b) * _WEIGHTS[offset, 2] + (d - b) * _WEIGHTS[offset, 3]
    )
    return cubic if is_cubic else blend(b, c, offset, LATTICE_SHIFT)


@linked(*LAND_ARGUMENTS)
def spline_land(plan: Any, tables: Tables, planes: Floats, place: Place) -> None:
    """`interpolate_land` for steps under `LATTICE`. Heights and glades are cubic; the climate is the same."""
    (_, nx, ny), (x, y, step) = planes.shape, place
    west, south = (x >> LATTICE_SHIFT) - 1, (y >> LATTICE_SHIFT) - 1
    across = ((x + (nx - 1) * step) >> LATTICE_SHIFT) + 3 - west
    along = ((y + (ny - 1) * step) >> LATTICE_SHIFT) + 3 - south
    points = np.empty((2, across * along), np.float64)
    for a in range(across):
        for b in range(along):
            points[0, a * along + b], points[1, a * along + b] = (west + a) * LATTICE, (south + b) * LATTICE
    nodes, lines = np.empty((LANDFORM_PLANES, across * along), np.float32), np.empty((across, ny), np.float32)
    call_landform(plan.links[LANDFORM], (plan, nodes, points))
    for plane in range(LANDFORM_PLANES + 1):
        source, target = (plane, plane) if plane < LANDFORM_PLANES else (HEIGHT, TOP)
        is_cubic, values = target >= GLADE, nodes[source]
        for j in range(ny):
            b, offset = ((y + j * step) >> LATTICE_SHIFT) - 1 - south, (y + j * step) & (LATTICE - 1)
            for a in range(across):
                n = np.uint64(a * along + b)
                lines[a, j] = _between_nodes(
                    values[n], values[n + np.uint64(1)], values[n + np.uint64(2)], values[n + np.uint64(3)],
                    offset, is_cubic,
                )  # fmt: skip
        for i in range(nx):
            a, offset = ((x + i * step) >> LATTICE_SHIFT) - 1 - west, (x + i * step) & (LATTICE - 1)
            for j in range(ny):
                planes[target, i, j] = _between_nodes(
                    lines[a, j], lines[a + 1, j], lines[a + 2, j], lines[a + 3, j], offset, is_cubic
                )


@inline
def _tangent(before: float, after: float) -> float:
    """The slope at a sample, from the rises on either side: their mean, limited so as not to overshoot."""
    limit = 3.0 * (abs(before) if abs(before) < abs(after) else abs(after))
    return clamp(0.5 * (before + after), -limit, limit) if before * after > 0.0 else 0.0


@inline
def _monotone_cubic(a: float, b: float, c: float, d: float, t: float) -> float:
    """Pass from `b` to `c`, and stay between them."""
    start, end = _tangent(b - a, c - b), _tangent(c - b, d - c)
    return b + t * (start + t * (3.0 * (c - b) - 2.0 * start - end + t * (start + end - 2.0 * (c - b))))


@inline
def _index(plan: Any, sample: int, count: int) -> int:
    return sample % count if plan.repeat else clamp(sample, 0, count - 1)


@linked(*LAND_ARGUMENTS)
def spline_samples(plan: Any, tables: Tables, planes: Floats, place: Place) -> None:
    """`interpolate_samples` with a monotone cubic, which passes through the samples."""
    samples, (_, nx, ny) = tables.heights, planes.shape
    rows, shares = np.empty((ny, 4), np.int64), np.empty(ny, np.float64)
    for j in range(ny):
        at = (place[1] + j * place[2]) / plan.scale
        shares[j] = at - np.floor(at)
        for n in range(4):
            rows[j, n] = _index(plan, as_int(np.floor(at)) - 1 + n, samples.shape[1])
    # The samples of four x, interpolated along y. Each is kept for as long as it is needed.
    lines, newest = np.empty((4, ny), np.float64), -(2**62)
    for i in range(nx):
        at = (place[0] + i * place[2]) / plan.scale
        a = as_int(np.floor(at)) - 1
        for n in range(clamp(newest + 1, a, a + 4), a + 4):
            line = samples[_index(plan, n, samples.shape[0])]
            for j in range(ny):
                lines[n & 3, j] = _monotone_cubic(
                    np.float64(line[rows[j, 0]]), np.float64(line[rows[j, 1]]),
                    np.float64(line[rows[j, 2]]), np.float64(line[rows[j, 3]]), shares[j],
                )  # fmt: skip
        newest, share = a + 3, at - np.floor(at)
        for j in range(ny):
            for plane in range(LANDFORM_PLANES):
                planes[plane, i, j] = 0.0
            planes[HEIGHT, i, j] = planes[TOP, i, j] = _monotone_cubic(
                lines[a & 3, j], lines[(a + 1) & 3, j], lines[(a + 2) & 3, j], lines[(a + 3) & 3, j], share
            )

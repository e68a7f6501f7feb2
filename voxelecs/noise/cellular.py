"""Cellular (Worley) noise: one random site in each lattice cell, and the distances to the nearest two."""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.jit.decorators import entry, inline
from voxelecs.noise.grids import GRID, PLACE, Floats, Place
from voxelecs.noise.hashing import KEY_X, KEY_Y, KEY_Z, as_int, scramble
from voxelecs.noise.perlin import check_sum, locate, octave_of
from voxelecs.noise.scattered import POINTS, VALUES

DISTANCE, EDGE, CELL = range(3)

Cells = tuple[float, int, int]  # frequency, seed, measure
CELLS = types.Tuple((types.float64, types.int64, types.int64))

_FAR = np.float32(99.0)


@inline
def _check(cells: Cells) -> None:
    check_sum((cells[0], 0, 1, 2.0, 0.5, False))
    if not DISTANCE <= cells[2] <= CELL:
        raise ValueError("measure must be noise.DISTANCE, noise.EDGE or noise.CELL")


@inline
def _jitter(bits: Any, shift: int, cell: int) -> Any:
    # Sites keep to the middle 70% of their cells, which keeps the nearest one among the adjacent cells.
    unit = np.float32(np.int32((bits >> np.uint32(shift)) & np.uint32(1023)))
    return np.float32(cell) + (np.float32(0.15) + unit * np.float32(0.7 / 1023))


@inline
def _site(key: int, salt: int, neighbour: int, flat: bool) -> tuple[Any, Any, Any, Any]:
    """Return a neighbour's site, relative to the cell's corner, and its random value. 2D uses x and z."""
    dx, dz = neighbour % 3 - 1, neighbour // 3 % 3 - 1
    dy = 0 if flat else neighbour // 9 - 1
    bits = scramble(scramble(key + dx * KEY_X + dy * KEY_Y + dz * KEY_Z, salt), 0)
    value = np.float32(np.int32(scramble(bits, salt) >> np.uint32(8))) * np.float32(2.0**-24)
    return (
        _jitter(bits, 2, dx),
        np.float32(0.0) if flat else _jitter(bits, 12, dy),
        _jitter(bits, 22, dz),
        value,
    )


@inline
def _closer(x: Any, y: Any, z: Any, value: Any, first: Any, second: Any, best: Any) -> tuple[Any, Any, Any]:
    square = x * x + y * y + z * z
    nearest = square < first
    loser = first if nearest else square
    return (square if nearest else first), (loser if loser < second else second), (value if nearest else best)


@inline
def _measured(first: Any, second: Any, best: Any, measure: int) -> Any:
    if measure == CELL:
        return best
    distance = np.sqrt(second) - np.sqrt(first) if measure == EDGE else np.sqrt(first)
    return min(distance, np.float32(1.0))


@inline
def cellular_at(x: float, y: float, z: float, flat: bool, cells: Cells) -> Any:
    """Return the noise at one point; if `flat`, the 2D noise at (x, z)."""
    _check(cells)
    frequency, seed, measure = cells
    salt, shift_x, shift_y, shift_z = octave_of(seed, 0)
    key_x, u = locate(x * frequency + shift_x, KEY_X)
    key_y, v = locate(0.0 if flat else y * frequency + shift_y, KEY_Y)
    key_z, w = locate(z * frequency + shift_z, KEY_Z)
    first, second, best = _FAR, _FAR, _FAR
    for neighbour in range(9 if flat else 27):
        site_x, site_y, site_z, value = _site(as_int(key_x + key_y + key_z), salt, neighbour, flat)
        first, second, best = _closer(site_x - u, site_y - v, site_z - w, value, first, second, best)
    return _measured(first, second, best, measure)


@entry(VALUES, POINTS, CELLS)
def sample_cellular(out: Floats, points: NDArray[np.float64], cells: Cells) -> None:
    """Set `out[n]` to the noise at `points[:, n]`, which has two or three coordinates."""
    for n in range(len(out)):
        out[n] = cellular_at(points[0, n], points[1, n], points[-1, n], len(points) == 2, cells)


@inline
def _fill_row(out: Floats, i: int, j: int, u: Any, v: Any, sites: Floats, work: Floats, measure: int) -> None:
    for k in range(out.shape[2]):
        work[0, k] = work[1, k] = work[2, k] = _FAR
    for n in range(len(sites)):
        for k in range(out.shape[2]):
            x, y, z, value = sites[n, 0, k] - u, sites[n, 1, k] - v, sites[n, 2, k], sites[n, 3, k]
            work[0, k], work[1, k], work[2, k] = _closer(x, y, z, value, work[0, k], work[1, k], work[2, k])
    for k in range(out.shape[2]):
        out[i, j, k] = _measured(work[0, k], work[1, k], work[2, k], measure)


@inline
def _run_end(start: int, count: int, origin: int, step: int, frequency: float, shift: float) -> int:
    """Return the first index after `start` that lies in another cell."""
    cell = np.floor(np.float64(origin + start * step) * frequency + shift)
    end = start + 1
    while end < count and np.floor(np.float64(origin + end * step) * frequency + shift) == cell:
        end += 1
    return end


@entry(GRID, PLACE, types.boolean, CELLS)
def fill_cellular(out: Floats, place: Place, flat: bool, cells: Cells) -> None:
    """Fill a grid, finding sites once for each column of cells. If `flat`, its shape is (nx, 1, ny)."""
    _check(cells)
    frequency, seed, measure = cells
    x, y, z, step = place
    nx, ny, nz = out.shape
    salt, shift_x, shift_y, shift_z = octave_of(seed, 0)
    sites, work = np.empty((9 if flat else 27, 4, nz), np.float32), np.empty((4, nz), np.float32)
    keys = np.empty(nz, np.uint32)
    for k in range(nz):
        keys[k], work[3, k] = locate(np.float64((y if flat else z) + k * step) * frequency + shift_z, KEY_Z)
    i0 = 0
    while i0 < nx:
        i1, j0 = _run_end(i0, nx, x, step, frequency, shift_x), 0
        while j0 < ny:
            j1 = _run_end(j0, ny, y, step, frequency, shift_y)
            for i in range(i0, i1):
                key_x, u = locate(np.float64(x + i * step) * frequency + shift_x, KEY_X)
                for j in range(j0, j1):
                    key_y, v = locate(0.0 if flat else np.float64(y + j * step) * frequency + shift_y, KEY_Y)
                    for n in range(len(sites) if i == i0 and j == j0 else 0):
                        for k in range(nz):
                            site = _site(as_int(key_x + key_y + keys[k]), salt, n, flat)
                            sites[n, 0, k], sites[n, 1, k], sites[n, 3, k] = site[0], site[1], site[3]
                            sites[n, 2, k] = site[2] - work[3, k]
                    _fill_row(out, i, j, u, v, sites, work, measure)
            j0 = j1
        i0 = i1

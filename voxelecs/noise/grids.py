"""Perlin noise on a regular grid, by the separable method.

To *collapse* an axis is to interpolate along it (see `perlin`). z is collapsed once for each lattice line,
and y once for each lattice plane. What is left for a sample is four multiplications in a long, contiguous
loop. The grid is swept in strips of rows that fit the first-level cache.
"""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.jit.decorators import entry, inline
from voxelecs.noise.hashing import KEY_X, KEY_Y, KEY_Z
from voxelecs.noise.perlin import (
    SCALE_2D,
    SCALE_3D,
    SUM,
    Octave,
    Sum,
    Weights,
    carry,
    check_sum,
    collapse,
    first_amplitude,
    line2,
    line3,
    locate,
    next_key,
    octave_of,
    ridge,
    scaled,
    weigh,
)

Floats = NDArray[np.float32]
Keys = NDArray[np.uint32]
Place = tuple[int, int, int, int]  # x, y, z, step

GRID = types.float32[:, :, ::1]
PLACE = types.UniTuple(types.int64, 4)
_STRIP = 1024  # samples


@inline
def _weights(table: Floats, index: int) -> Weights:
    return table[0, index], table[1, index], table[2, index], table[3, index]


@inline
def _locate_axis(
    keys: Keys,
    table: Floats,
    first: int,
    count: int,
    at: tuple[int, int],
    frequency: float,
    shift: float,
    key: int,
) -> None:
    for n in range(count):
        index = np.uint64(first + n)
        keys[index], t = locate(np.float64(at[0] + n * at[1]) * frequency + shift, key)
        table[0, index], table[1, index], table[2, index], table[3, index] = weigh(t)


@inline
def _collapse_z(lines: Floats, side: int, key: Any, salt: int, keys: Keys, table: Floats) -> None:
    for k in range(lines.shape[2]):
        value, slope_x, slope_y = line3(np.uint32(key + keys[k]), salt, _weights(table, k))
        lines[side, 0, k], lines[side, 1, k], lines[side, 2, k] = value, slope_x, slope_y


@inline
def _collapse_y(planes: Floats, side: int, start: int, lines: Floats, low: int, weights: Weights) -> None:
    high = 1 - low
    for k in range(lines.shape[2]):
        planes[side, 0, np.uint64(start + k)] = collapse(
            lines[low, 0, k], lines[high, 0, k], lines[low, 2, k], lines[high, 2, k], weights
        )
    for k in range(lines.shape[2]):
        planes[side, 1, np.uint64(start + k)] = carry(lines[low, 1, k], lines[high, 1, k], weights)


@inline
def _plane3(
    planes: Floats,
    side: int,
    lines: Floats,
    key: Any,
    salt: int,
    keys: Keys,
    table: Floats,
    first: int,
    rows: int,
) -> None:
    """Fill one lattice plane's (value, x slope) for a strip of rows."""
    low = 0
    for row in range(rows):
        here = keys[first + row]
        if row == 0 or here != keys[first + row - 1]:
            adjacent = row > 0 and here == next_key(keys[first + row - 1], KEY_Y)
            low = 1 - low
            for far in range(1 if adjacent else 0, 2):
                _collapse_z(lines, low ^ far, np.uint32(key + here + far * KEY_Y), salt, keys, table)
        _collapse_y(planes, side, row * lines.shape[2], lines, low, _weights(table, first + row))


@inline
def _plane2(planes: Floats, side: int, key: Any, salt: int, keys: Keys, table: Floats, count: int) -> None:
    for k in range(count):
        planes[side, 0, k], planes[side, 1, k] = line2(np.uint32(key + keys[k]), salt, _weights(table, k))


@inline
def _collapse_x(
    out: Floats, start: int, count: int, planes: Floats, low: int, weights: Weights, add: bool, crest: Any
) -> None:
    """Write one strip to `out`, or add it. A `crest` other than 0 makes ridged noise of that amplitude."""
    high = 1 - low
    for n in range(count):
        value = collapse(
            planes[low, 0, n], planes[high, 0, n], planes[low, 1, n], planes[high, 1, n], weights
        )
        if crest:
            value = ridge(value, crest)
        if add:
            value += out[np.uint64(start + n)]
        out[np.uint64(start + n)] = value


@entry(GRID, PLACE, types.boolean, SUM)
def fill_perlin(out: Floats, place: Place, flat: bool, layers: Sum) -> None:
    """Fill `out` with a sum of octaves. If `flat`, its shape is (nx, 1, ny) and the noise is 2D."""
    check_sum(layers)
    frequency, seed, octaves, lacunarity, gain, ridged = layers
    x, y, z, step = place
    nx, ny, nz = out.shape
    if out.size == 0:
        return
    strip = min(max(_STRIP // nz, 1), ny)
    samples = out.reshape(out.size)
    # One table for the three axes, laid out z, y, x.
    keys, table = np.empty(nz + ny + nx, np.uint32), np.empty((4, nz + ny + nx), np.float32)
    lines, planes = np.empty((2, 3, nz), np.float32), np.empty((2, 2, strip * nz), np.float32)
    amplitude = first_amplitude(octaves, gain)
    for index in range(octaves):
        octave: Octave = octave_of(seed, index)
        for axis in range(3):
            first, count, source = 0, nz, 1 if flat else 2
            if axis < 2:
                first, count, source = (nz, ny, 1) if axis else (nz + ny, nx, 0)
            shift, key = (octave[1], octave[2], octave[3])[source], (KEY_X, KEY_Y, KEY_Z)[source]
            _locate_axis(keys, table, first, count, ((x, y, z)[source], step), frequency, shift, key)
        height = np.float32(amplitude)
        crest, factor = height if ridged else np.float32(0.0), height * (SCALE_2D if flat else SCALE_3D)
        for j in range(0, ny, strip):
            rows, low = min(strip, ny - j), 0
            for i in range(nx):
                at = nz + ny + i
                if i == 0 or keys[at] != keys[at - 1]:
                    adjacent = i > 0 and keys[at] == next_key(keys[at - 1], KEY_X)
                    low = 1 - low
                    for far in range(1 if adjacent else 0, 2):
                        plane = next_key(keys[at], far * KEY_X)
                        if flat:
                            _plane2(planes, low ^ far, plane, octave[0], keys, table, nz)
                        else:
                            _plane3(planes, low ^ far, lines, plane, octave[0], keys, table, nz + j, rows)
                weights = scaled(_weights(table, at), factor)
                _collapse_x(samples, (i * ny + j) * nz, rows * nz, planes, low, weights, index > 0, crest)
        frequency *= lacunarity
        amplitude *= gain

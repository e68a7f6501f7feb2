"""Perlin sums at arbitrary points.

The kernels first find every point's lattice cell, in float64, and then evaluate the noise in a float32 loop,
which fits twice as many points in a SIMD register.
"""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.jit.decorators import entry, inline
from voxelecs.noise.hashing import KEY_X, KEY_Y, KEY_Z
from voxelecs.noise.perlin import (
    SUM,
    Octave,
    Sum,
    check_sum,
    first_amplitude,
    in_cube,
    in_square,
    locate,
    octave_of,
    ridge,
)

Floats = NDArray[np.float32]
Points = NDArray[np.float64]

VALUES = types.float32[::1]
POINTS = types.float64[:, ::1]


@inline
def _shaped(value: Any, amplitude: Any, ridged: bool) -> Any:
    return ridge(value, amplitude) if ridged else value


@inline
def _locate_all(
    keys: NDArray[np.uint32], offsets: Floats, points: Points, frequency: float, octave: Octave
) -> None:
    for axis in range(len(offsets)):
        shift, multiplier = (octave[1], octave[2], octave[3])[axis], (KEY_X, KEY_Y, KEY_Z)[axis]
        for n in range(len(keys)):
            key, offsets[axis, n] = locate(points[axis, n] * frequency + shift, multiplier)
            keys[n] = key + keys[n] if axis else key


@entry(VALUES, POINTS, SUM)
def sample_perlin2(out: Floats, points: Points, layers: Sum) -> None:
    """Set `out[n]` to the sum at `points[:2, n]`."""
    frequency, seed, octaves, lacunarity, gain, ridged = layers
    keys, offsets = np.empty(len(out), np.uint32), np.empty((2, len(out)), np.float32)
    amplitude = first_amplitude(octaves, gain)
    for index in range(octaves):
        octave, height = octave_of(seed, index), np.float32(amplitude)
        _locate_all(keys, offsets, points, frequency, octave)
        for n in range(len(out)):
            value = _shaped(
                in_square(keys[n], octave[0], offsets[0, n], offsets[1, n], height), height, ridged
            )
            out[n] = value + out[n] if index else value
        frequency *= lacunarity
        amplitude *= gain


@entry(VALUES, POINTS, SUM)
def sample_perlin3(out: Floats, points: Points, layers: Sum) -> None:
    """Set `out[n]` to the sum at `points[:3, n]`."""
    frequency, seed, octaves, lacunarity, gain, ridged = layers
    keys, offsets = np.empty(len(out), np.uint32), np.empty((3, len(out)), np.float32)
    amplitude = first_amplitude(octaves, gain)
    for index in range(octaves):
        octave, height = octave_of(seed, index), np.float32(amplitude)
        _locate_all(keys, offsets, points, frequency, octave)
        for n in range(len(out)):
            value = in_cube(keys[n], octave[0], offsets[0, n], offsets[1, n], offsets[2, n], height)
            value = _shaped(value, height, ridged)
            out[n] = value + out[n] if index else value
        frequency *= lacunarity
        amplitude *= gain


@inline
def perlin_at(x: float, y: float, z: float, flat: bool, layers: Sum) -> Any:
    """Return the sum at one point; if `flat`, the 2D sum at (x, y)."""
    check_sum(layers)
    frequency, seed, octaves, lacunarity, gain, ridged = layers
    total, amplitude = np.float32(0.0), first_amplitude(octaves, gain)
    for index in range(octaves):
        octave, height = octave_of(seed, index), np.float32(amplitude)
        key_x, u = locate(x * frequency + octave[1], KEY_X)
        key_y, v = locate(y * frequency + octave[2], KEY_Y)
        key_z, w = locate(z * frequency + octave[3], KEY_Z)
        if flat:
            value = in_square(np.uint32(key_x + key_y), octave[0], u, v, height)
        else:
            value = in_cube(np.uint32(key_x + key_y + key_z), octave[0], u, v, w, height)
        total += _shaped(value, height, ridged)
        frequency *= lacunarity
        amplitude *= gain
    return total

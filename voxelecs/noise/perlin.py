"""Perlin noise at one point, built from the per-axis steps that the grid method shares.

Along one axis, noise between two lattice planes is a weighted sum of four numbers: each plane's value
and its slope along that axis. Collapsing the last axis first, then the others, gives the noise. Points
and grids do the same float32 operations in the same order, so they agree bit for bit.
"""

from typing import Any

import numpy as np
from numba import types

from voxelecs.jit.decorators import inline
from voxelecs.noise.hashing import KEY_X, KEY_Y, KEY_Z, fraction, scramble, stir

Weights = tuple[Any, Any, Any, Any]
Octave = tuple[int, float, float, float]
Sum = tuple[float, int, int, float, float, bool]  # frequency, seed, octaves, lacunarity, gain, ridged
SUM = types.Tuple((types.float64, types.int64, types.int64, types.float64, types.float64, types.boolean))

MAX_OCTAVES = 16
MAX_FREQUENCY = 1024.0
MAX_LACUNARITY = 8.0

# The reciprocals of the largest values that each set of gradients can produce, rounded down.
SCALE_2D = np.float32(1.4142)
SCALE_3D = np.float32(0.9649)

_ZERO = np.float32(0.0)
_ONE = np.float32(1.0)
_LONG = np.float32(0.9238795)
_SHORT = np.float32(0.3826834)


@inline
def check_sum(layers: Sum) -> None:
    """Check a fractal sum's settings inside a kernel, where the Python checks do not run."""
    if not 0.0 < layers[0] <= MAX_FREQUENCY:
        raise ValueError("frequency must be above 0 and at most 1024")
    if not 1 <= layers[2] <= MAX_OCTAVES:
        raise ValueError("octaves must be from 1 to 16")
    if not (1.0 <= layers[3] <= MAX_LACUNARITY and 0.0 < layers[4] <= 1.0):
        raise ValueError("lacunarity must be from 1 to 8, and gain above 0 and at most 1")


@inline
def octave_of(seed: int, index: int) -> Octave:
    """Return an octave's hash salt and lattice shifts, which keep the octaves' zeros from lining up."""
    bits = stir(seed, index)
    shifts = stir(bits, 1)
    return bits & 0xFFFFFFFF, fraction(shifts, 0), fraction(shifts, 1), fraction(shifts, 2)


@inline
def first_amplitude(octaves: int, gain: float) -> float:
    """Return the amplitude of the first octave that keeps the whole sum within [-1, 1]."""
    total, amplitude = 0.0, 1.0
    for _ in range(octaves):
        total += amplitude
        amplitude *= gain
    return 0.99999 / total


@inline
def cell_key(cell: float, multiplier: int) -> np.uint32:
    """Return the lattice key of a whole number held in a double."""
    # Adding 1.5 * 2**52 leaves the integer in the low bits. Unlike a cast, this is defined for every
    # input and vectorises on every processor.
    low = np.uint32(np.float64(cell + 6755399441055744.0).view(np.uint64))
    return np.uint32(low * np.uint32(multiplier))


@inline
def next_key(key: Any, multiplier: int) -> np.uint32:
    return np.uint32(key + multiplier)


@inline
def locate(position: float, multiplier: int) -> tuple[np.uint32, Any]:
    """Return the key of the lattice plane below `position`, and the float32 distance from it."""
    cell = np.floor(position)
    return cell_key(cell, multiplier), np.float32(position - cell)


@inline
def weigh(t: Any) -> Weights:
    """Return the weights of (value, value, slope, slope) at distance `t` from the lower plane."""
    fade = t * t * t * (t * (t * np.float32(6.0) - np.float32(15.0)) + np.float32(10.0))
    rest = _ONE - fade
    return rest, fade, t * rest, (t - _ONE) * fade


@inline
def scaled(weights: Weights, factor: Any) -> Weights:
    return weights[0] * factor, weights[1] * factor, weights[2] * factor, weights[3] * factor


@inline
def collapse(value0: Any, value1: Any, slope0: Any, slope1: Any, weights: Weights) -> Any:
    return (value0 * weights[0] + value1 * weights[1]) + (slope0 * weights[2] + slope1 * weights[3])


@inline
def carry(slope0: Any, slope1: Any, weights: Weights) -> Any:
    """Interpolate a slope along an axis that is still to be collapsed."""
    return slope0 * weights[0] + slope1 * weights[1]


@inline
def _gradient2(key: Any, salt: int) -> tuple[Any, Any]:
    """Pick one of eight unit vectors, none along an axis."""
    bits = scramble(key, salt)
    swap = bits & np.uint32(1 << 31)
    x = _LONG if swap else _SHORT
    y = _SHORT if swap else _LONG
    return (-x if bits & np.uint32(1 << 30) else x), (-y if bits & np.uint32(1 << 29) else y)


@inline
def _gradient3(key: Any, salt: int) -> tuple[Any, Any, Any]:
    """Pick one of the twelve edge midpoints of a cube."""
    bits = scramble(key, salt)
    first = -_ONE if bits & np.uint32(1 << 20) else _ONE
    second = -_ONE if bits & np.uint32(1 << 21) else _ONE
    no_x = bits < np.uint32(0x55555555)
    no_z = bits > np.uint32(0xAAAAAAAA)
    y = second if no_z else _ZERO
    return (_ZERO if no_x else first), (first if no_x else y), (_ZERO if no_z else second)


@inline
def line2(key: Any, salt: int, weights: Weights) -> tuple[Any, Any]:
    """Collapse y between two lattice points, giving (value, x slope)."""
    x0, y0 = _gradient2(key, salt)
    x1, y1 = _gradient2(next_key(key, KEY_Y), salt)
    return y0 * weights[2] + y1 * weights[3], carry(x0, x1, weights)


@inline
def line3(key: Any, salt: int, weights: Weights) -> tuple[Any, Any, Any]:
    """Collapse z between two lattice points, giving (value, x slope, y slope)."""
    x0, y0, z0 = _gradient3(key, salt)
    x1, y1, z1 = _gradient3(next_key(key, KEY_Z), salt)
    return z0 * weights[2] + z1 * weights[3], carry(x0, x1, weights), carry(y0, y1, weights)


@inline
def _plane3(key: Any, salt: int, along_y: Weights, along_z: Weights) -> tuple[Any, Any]:
    value0, x0, y0 = line3(key, salt, along_z)
    value1, x1, y1 = line3(next_key(key, KEY_Y), salt, along_z)
    return collapse(value0, value1, y0, y1, along_y), carry(x0, x1, along_y)


@inline
def in_square(key: Any, salt: int, u: Any, v: Any, amplitude: Any) -> Any:
    """Return 2D noise at (u, v) in the lattice cell `key`, as a float32 within `amplitude`."""
    along_y = weigh(v)
    value0, slope0 = line2(key, salt, along_y)
    value1, slope1 = line2(next_key(key, KEY_X), salt, along_y)
    return collapse(value0, value1, slope0, slope1, scaled(weigh(u), amplitude * SCALE_2D))


@inline
def in_cube(key: Any, salt: int, u: Any, v: Any, w: Any, amplitude: Any) -> Any:
    """Return 3D noise at (u, v, w) in the lattice cell `key`, as a float32 within `amplitude`."""
    along_y, along_z = weigh(v), weigh(w)
    value0, slope0 = _plane3(key, salt, along_y, along_z)
    value1, slope1 = _plane3(next_key(key, KEY_X), salt, along_y, along_z)
    return collapse(value0, value1, slope0, slope1, scaled(weigh(u), amplitude * SCALE_3D))


@inline
def ridge(value: Any, amplitude: Any) -> Any:
    """Fold noise about zero, so that its zero lines become crests at `amplitude`."""
    return amplitude - np.float32(2.0) * abs(value)

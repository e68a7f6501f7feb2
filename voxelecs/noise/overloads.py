"""What `library` calls. Each function has a Python form, which checks its arguments, and a kernel form.

In a game's kernel the grid functions call the cached kernels by address, so only the call is compiled anew.
"""

# numba needs an overload and its implementations to have identical signatures, so they have no annotations.
# mypy: disable-error-code="no-untyped-def"

from typing import Any

import numpy as np
from numba import types

from voxelecs import checks
from voxelecs.jit.decorators import entry, inline
from voxelecs.jit.linking import direct_caller
from voxelecs.jit.overloading import TypingError, kernel_form
from voxelecs.noise import cellular, grids, perlin, scattered, splines
from voxelecs.noise.hashing import as_int, fold_seed, hash_cell

_LIMIT = 2**40


def _checked_sum(layers: Any) -> perlin.Sum:
    frequency, seed, octaves, lacunarity, gain, ridged = layers
    return (
        checks.positive(frequency, "frequency", perlin.MAX_FREQUENCY),
        fold_seed(seed),
        checks.integer(octaves, "octaves", 1, perlin.MAX_OCTAVES),
        checks.number(lacunarity, "lacunarity", 1.0, perlin.MAX_LACUNARITY),
        checks.positive(gain, "gain", 1.0),
        ridged,
    )


def _checked_cells(cells: Any) -> cellular.Cells:
    frequency = checks.positive(cells[0], "frequency", perlin.MAX_FREQUENCY)
    return (
        frequency,
        fold_seed(cells[1]),
        checks.integer(cells[2], "measure", cellular.DISTANCE, cellular.CELL),
    )


def _check_out(out: Any, dimensions: int | None) -> None:
    if not isinstance(out, np.ndarray) or out.dtype != np.float32:
        raise TypeError(f"out must be a float32 array, not {getattr(out, 'dtype', type(out).__name__)}")
    if dimensions is not None and out.ndim != dimensions:
        raise ValueError(f"out must have {dimensions} dimensions, not {out.ndim}")
    if not out.flags.writeable:
        raise ValueError("out must be writable")


def _checked_place(corner: Any, step: Any) -> grids.Place:
    x, y, z = (checks.integer(v, name, -_LIMIT, _LIMIT) for v, name in zip((*corner, 0), "xyz", strict=False))
    return x, y, z, checks.integer(step, "step", 1, 2**20)


def _fill_grid(fill: Any, out: Any, corner: Any, step: Any, settings: Any) -> None:
    _check_out(out, len(corner))
    place = _checked_place(corner, step)
    dense = out if out.flags.c_contiguous and out.flags.aligned else np.empty(out.shape, np.float32)
    flat = len(corner) == 2
    fill(dense.reshape(len(dense), 1, dense.shape[1]) if flat else dense, place, flat, settings)
    if dense is not out:
        out[...] = dense


def _sample(sample: Any, position: Any, settings: Any) -> Any:
    arrays = [_reals(value, name) for value, name in zip(position, "xyz", strict=False)]
    try:
        arrays = list(np.broadcast_arrays(*arrays))
    except ValueError:
        raise ValueError(f"x, y and z must broadcast together, not {[a.shape for a in arrays]}") from None
    out = np.empty(arrays[0].shape, np.float32)
    sample(out.reshape(-1), np.array(arrays, np.float64, order="C").reshape(len(arrays), out.size), settings)
    return checks.masked_like(out, *map(checks.mask_of, position))


def _reals(value: Any, name: str) -> Any:
    array = np.asarray(checks.filled(value))
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{name} must be a number or an array of numbers, not {value!r}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite")
    return array


def _grid_for_kernels(out: Any, corner: Any, fill: Any, convert: Any) -> Any:
    if out != types.Array(types.float32, len(corner), "C"):
        raise TypingError(f"out must be a whole float32 array of {len(corner)} dimensions, not {out}")
    if not all(isinstance(value, types.Integer) for value in corner):
        raise TypingError("a grid's x, y and z must be integers")
    call = direct_caller(fill.warm_up())

    def fill2(out, corner, step, settings):
        place = as_int(corner[0]), as_int(corner[1]), as_int(0), _step(step)
        call((out.reshape(out.shape[0], 1, out.shape[1]), place, True, convert(settings)))

    def fill3(out, corner, step, settings):
        place = as_int(corner[0]), as_int(corner[1]), as_int(corner[2]), _step(step)
        call((out, place, False, convert(settings)))

    return fill2 if len(corner) == 2 else fill3


@inline
def _step(step: int) -> Any:
    if step < 1:
        raise ValueError("step must be at least 1")
    return as_int(step)


@inline
def _as_sum(s: Any) -> Any:
    return np.float64(s[0]), as_int(s[1]), as_int(s[2]), np.float64(s[3]), np.float64(s[4]), bool(s[5])


@inline
def _as_cells(s: Any) -> Any:
    return np.float64(s[0]), as_int(s[1]), as_int(s[2])


def perlin_grid(out: Any, corner: Any, step: Any, settings: Any) -> None:
    _fill_grid(grids.fill_perlin, out, corner, step, _checked_sum(settings))


@kernel_form(perlin_grid)
def _perlin_grid(out, corner, step, settings):
    return _grid_for_kernels(out, corner, grids.fill_perlin, _as_sum)


def cellular_grid(out: Any, corner: Any, step: Any, settings: Any) -> None:
    _fill_grid(cellular.fill_cellular, out, corner, step, _checked_cells(settings))


@kernel_form(cellular_grid)
def _cellular_grid(out, corner, step, settings):
    return _grid_for_kernels(out, corner, cellular.fill_cellular, _as_cells)


def perlin_point(position: Any, settings: Any) -> Any:
    sample = scattered.sample_perlin2 if len(position) == 2 else scattered.sample_perlin3
    return _sample(sample, position, _checked_sum(settings))


@kernel_form(perlin_point)
def _perlin_point(position, settings):
    at, flat = scattered.perlin_at, len(position) == 2
    return lambda position, settings: at(
        float(position[0]), float(position[1]), float(position[-1]), flat, _as_sum(settings)
    )


def cellular_point(position: Any, settings: Any) -> Any:
    return _sample(cellular.sample_cellular, position, _checked_cells(settings))


@kernel_form(cellular_point)
def _cellular_point(position, settings):
    at, flat = cellular.cellular_at, len(position) == 2
    return lambda position, settings: at(
        float(position[0]), float(position[1]), float(position[-1]), flat, _as_cells(settings)
    )


def warp_point(position: Any, frequency: Any, seed: Any, strength: Any, axis: int) -> Any:
    """Return one coordinate of a point, displaced by a noise that is seeded for that axis."""
    strength = checks.number(strength, "strength")
    layers = frequency, cell_bits(axis, 0, 0, seed), 2, 2.0, 0.5, False
    plain = tuple(map(checks.filled, position))
    moved = plain[axis] + strength * np.asarray(perlin_point(plain, layers), np.float64)
    return checks.masked_like(moved, *map(checks.mask_of, position))


@kernel_form(warp_point)
def _warp_point(position, frequency, seed, strength, axis):
    def warp(position, frequency, seed, strength, axis):
        layers = frequency, cell_bits(axis, 0, 0, seed), 2, 2.0, 0.5, False
        start = float(position[0]), float(position[1]), float(position[-1])
        return start[axis] + strength * np.float64(perlin_point(position, layers))

    return warp


def warped_grid(out: Any, corner: Any, step: Any, strength: Any, settings: Any) -> None:
    _check_out(out, len(corner))
    place, layers = _checked_place(corner, step), _checked_sum(settings)
    strength = checks.number(strength, "strength")
    push = np.empty(out.shape, np.float32)
    points = np.indices(out.shape, np.float64) * place[3]
    for axis in range(out.ndim):
        perlin_grid(push, corner, step, (layers[0], cell_bits(axis, 0, 0, layers[1]), 2, 2.0, 0.5, False))
        points[axis] += place[axis]
        points[axis] += strength * push.astype(np.float64)
    out[...] = perlin_point(tuple(points), layers)


@kernel_form(warped_grid)
def _warped_grid(out, corner, step, strength, settings):
    sample = direct_caller(
        (scattered.sample_perlin2 if len(corner) == 2 else scattered.sample_perlin3).warm_up()
    )

    def warp(out, corner, step, strength, settings):
        layers = _as_sum(settings)
        perlin.check_sum(layers)
        values, points, stride = out.reshape(out.size), np.empty((out.ndim, out.size)), out.size
        start = as_int(corner[0]), as_int(corner[1]), as_int(corner[-1])
        for axis in range(out.ndim if out.size else 0):
            perlin_grid(out, corner, step, (layers[0], cell_bits(axis, 0, 0, layers[1]), 2, 2.0, 0.5, False))
            stride //= out.shape[axis]
            for n in range(out.size):
                position = start[axis] + n // stride % out.shape[axis] * step
                points[axis, n] = position + strength * np.float64(values[n])
        sample((values, points, layers))

    return warp


@entry(types.int64, types.int64, types.int64, types.int64, nogil=False)
def _hash_cell(seed: int, x: int, y: int, z: int) -> int:
    return hash_cell(seed, x, y, z)


def cell_bits(x: Any, y: Any, z: Any, seed: Any) -> int:
    """Return a signed 64-bit hash."""
    x, y, z = (checks.integer(v, n, -(2**63), 2**63 - 1) for v, n in ((x, "x"), (y, "y"), (z, "z")))
    return _hash_cell(fold_seed(seed), x, y, z)


@kernel_form(cell_bits)
def _cell_bits(x, y, z, seed):
    if not all(isinstance(value, types.Integer) for value in (x, y, z, seed)):
        raise TypingError("x, y, z and seed must be integers")
    return lambda x, y, z, seed: hash_cell(as_int(seed), as_int(x), as_int(y), as_int(z))


def spline_point(value: Any, xs: Any, ys: Any) -> Any:
    values = np.array(_reals(value, "value"), np.float64, order="C")
    given = (checks.unmasked(xs, "xs"), "xs"), (checks.unmasked(ys, "ys"), "ys")
    knots = [np.array(_reals(array, name), np.float64) for array, name in given]
    if knots[0].ndim != 1 or knots[1].ndim != 1:
        raise ValueError("xs and ys must be flat sequences")
    splines.remap_values(values.reshape(-1), knots[0], knots[1])
    return checks.masked_like(values, checks.mask_of(value))


@kernel_form(spline_point)
def _spline_point(value, xs, ys):
    def evaluate(value, xs, ys):
        splines.check_knots(xs, ys)
        return splines.curve(float(value), xs, ys)

    return evaluate


def spline_grid(out: Any, xs: Any, ys: Any) -> None:
    _check_out(out, None)
    out[...] = spline_point(out, xs, ys)


@kernel_form(spline_grid)
def _spline_grid(out, xs, ys):
    def remap(out, xs, ys):
        splines.check_knots(xs, ys)
        values = out.reshape(out.size)
        for n in range(out.size):
            values[n] = splines.curve(float(values[n]), xs, ys)

    return remap

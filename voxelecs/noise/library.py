"""Noise for generators. Every function can be called from Python and from a `@voxelecs.kernel`.

Grid functions fill `out`, a float32 array indexed `[x, y]` or `[x, y, z]`, whose first cell is at the
integer position given and whose cells are `step` voxels apart. `frequency` is in cycles a voxel: 1/64
makes features about 64 voxels wide. The `_at` functions sample any point, or from Python whole arrays of
points. A value depends only on its position and the settings, to the last bit: not on the grid's origin,
shape or step, nor on the processor. All are safe on any thread.

A bad argument raises `TypeError` or `ValueError` and leaves `out` as it was.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.jit.overloading import also_in_kernels
from voxelecs.noise import overloads
from voxelecs.noise.cellular import DISTANCE

Grid = NDArray[np.float32]


@also_in_kernels
def perlin2(out: Grid, x: int, y: int, frequency: float, seed: int, step: int = 1) -> None:
    """Fill `out` with 2D Perlin noise, in [-1, 1]."""
    overloads.perlin_grid(out, (x, y), step, (frequency, seed, 1, 2.0, 0.5, False))


@also_in_kernels
def fractal2(
    out: Grid,
    x: int,
    y: int,
    frequency: float,
    seed: int,
    step: int = 1,
    octaves: int = 4,
    lacunarity: float = 2.0,
    gain: float = 0.5,
) -> None:
    """Fill `out` with a sum of 2D Perlin octaves, in [-1, 1].

    Each octave has `lacunarity` times the frequency and `gain` times the amplitude of the one before.
    """
    overloads.perlin_grid(out, (x, y), step, (frequency, seed, octaves, lacunarity, gain, False))


@also_in_kernels
def ridged2(
    out: Grid,
    x: int,
    y: int,
    frequency: float,
    seed: int,
    step: int = 1,
    octaves: int = 4,
    lacunarity: float = 2.0,
    gain: float = 0.5,
) -> None:
    """Like `fractal2`, with each octave folded into sharp crests. In [-1, 1]."""
    overloads.perlin_grid(out, (x, y), step, (frequency, seed, octaves, lacunarity, gain, True))


@also_in_kernels
def warped2(
    out: Grid,
    x: int,
    y: int,
    frequency: float,
    seed: int,
    step: int = 1,
    strength: float = 32.0,
    octaves: int = 4,
    lacunarity: float = 2.0,
    gain: float = 0.5,
) -> None:
    """Fill `out` with `fractal2` sampled where `warp2_at` pushes each cell. In [-1, 1]."""
    overloads.warped_grid(out, (x, y), step, strength, (frequency, seed, octaves, lacunarity, gain, False))


@also_in_kernels
def cellular2(
    out: Grid, x: int, y: int, frequency: float, seed: int, step: int = 1, measure: int = DISTANCE
) -> None:
    """Fill `out` with 2D cellular noise, in [0, 1].

    `measure` is `DISTANCE` (to the nearest site, in cells), `EDGE` (0 on the borders between sites) or
    `CELL` (a random constant for each site).
    """
    overloads.cellular_grid(out, (x, y), step, (frequency, seed, measure))


@also_in_kernels
def perlin2_at(x: Any, y: Any, frequency: float, seed: int) -> Any:
    """Return `perlin2` at a point."""
    return overloads.perlin_point((x, y), (frequency, seed, 1, 2.0, 0.5, False))


@also_in_kernels
def fractal2_at(
    x: Any, y: Any, frequency: float, seed: int, octaves: int = 4, lacunarity: float = 2.0, gain: float = 0.5
) -> Any:
    """Return `fractal2` at a point."""
    return overloads.perlin_point((x, y), (frequency, seed, octaves, lacunarity, gain, False))


@also_in_kernels
def ridged2_at(
    x: Any, y: Any, frequency: float, seed: int, octaves: int = 4, lacunarity: float = 2.0, gain: float = 0.5
) -> Any:
    """Return `ridged2` at a point."""
    return overloads.perlin_point((x, y), (frequency, seed, octaves, lacunarity, gain, True))


@also_in_kernels
def cellular2_at(x: Any, y: Any, frequency: float, seed: int, measure: int = DISTANCE) -> Any:
    """Return `cellular2` at a point."""
    return overloads.cellular_point((x, y), (frequency, seed, measure))


@also_in_kernels
def warp2_at(x: Any, y: Any, frequency: float, seed: int, strength: float = 32.0) -> tuple[Any, Any]:
    """Return the point pushed smoothly by up to `strength` voxels on each axis, to sample other noise at."""
    return (
        overloads.warp_point((x, y), frequency, seed, strength, 0),
        overloads.warp_point((x, y), frequency, seed, strength, 1),
    )


@also_in_kernels
def hash2(x: int, y: int, seed: int) -> int:
    """Return a random integer in [0, 2**63) that depends only on the arguments."""
    return overloads.cell_bits(x, y, 0, seed) & 0x7FFF_FFFF_FFFF_FFFF


@also_in_kernels
def random2(x: int, y: int, seed: int) -> float:
    """Return a random number in [0, 1) that depends only on the arguments."""
    return (hash2(x, y, seed) >> 10) * (1.0 / (1 << 53))


@also_in_kernels
def perlin3(out: Grid, x: int, y: int, z: int, frequency: float, seed: int, step: int = 1) -> None:
    """Fill `out` with 3D Perlin noise, in [-1, 1]."""
    overloads.perlin_grid(out, (x, y, z), step, (frequency, seed, 1, 2.0, 0.5, False))


@also_in_kernels
def fractal3(
    out: Grid,
    x: int,
    y: int,
    z: int,
    frequency: float,
    seed: int,
    step: int = 1,
    octaves: int = 4,
    lacunarity: float = 2.0,
    gain: float = 0.5,
) -> None:
    """Fill `out` with a sum of 3D Perlin octaves, in [-1, 1].

    Each octave has `lacunarity` times the frequency and `gain` times the amplitude of the one before.
    """
    overloads.perlin_grid(out, (x, y, z), step, (frequency, seed, octaves, lacunarity, gain, False))


@also_in_kernels
def ridged3(
    out: Grid,
    x: int,
    y: int,
    z: int,
    frequency: float,
    seed: int,
    step: int = 1,
    octaves: int = 4,
    lacunarity: float = 2.0,
    gain: float = 0.5,
) -> None:
    """Like `fractal3`, with each octave folded into sharp crests. In [-1, 1]."""
    overloads.perlin_grid(out, (x, y, z), step, (frequency, seed, octaves, lacunarity, gain, True))


@also_in_kernels
def warped3(
    out: Grid,
    x: int,
    y: int,
    z: int,
    frequency: float,
    seed: int,
    step: int = 1,
    strength: float = 32.0,
    octaves: int = 4,
    lacunarity: float = 2.0,
    gain: float = 0.5,
) -> None:
    """Fill `out` with `fractal3` sampled where `warp3_at` pushes each cell. In [-1, 1]."""
    overloads.warped_grid(out, (x, y, z), step, strength, (frequency, seed, octaves, lacunarity, gain, False))


@also_in_kernels
def cellular3(
    out: Grid, x: int, y: int, z: int, frequency: float, seed: int, step: int = 1, measure: int = DISTANCE
) -> None:
    """Fill `out` with 3D cellular noise, in [0, 1].

    `measure` is `DISTANCE` (to the nearest site, in cells), `EDGE` (0 on the borders between sites) or
    `CELL` (a random constant for each site).
    """
    overloads.cellular_grid(out, (x, y, z), step, (frequency, seed, measure))


@also_in_kernels
def perlin3_at(x: Any, y: Any, z: Any, frequency: float, seed: int) -> Any:
    """Return `perlin3` at a point."""
    return overloads.perlin_point((x, y, z), (frequency, seed, 1, 2.0, 0.5, False))


@also_in_kernels
def fractal3_at(
    x: Any,
    y: Any,
    z: Any,
    frequency: float,
    seed: int,
    octaves: int = 4,
    lacunarity: float = 2.0,
    gain: float = 0.5,
) -> Any:
    """Return `fractal3` at a point."""
    return overloads.perlin_point((x, y, z), (frequency, seed, octaves, lacunarity, gain, False))


@also_in_kernels
def ridged3_at(
    x: Any,
    y: Any,
    z: Any,
    frequency: float,
    seed: int,
    octaves: int = 4,
    lacunarity: float = 2.0,
    gain: float = 0.5,
) -> Any:
    """Return `ridged3` at a point."""
    return overloads.perlin_point((x, y, z), (frequency, seed, octaves, lacunarity, gain, True))


@also_in_kernels
def cellular3_at(x: Any, y: Any, z: Any, frequency: float, seed: int, measure: int = DISTANCE) -> Any:
    """Return `cellular3` at a point."""
    return overloads.cellular_point((x, y, z), (frequency, seed, measure))


@also_in_kernels
def warp3_at(
    x: Any, y: Any, z: Any, frequency: float, seed: int, strength: float = 32.0
) -> tuple[Any, Any, Any]:
    """Return the point pushed smoothly by up to `strength` voxels on each axis, to sample other noise at."""
    return (
        overloads.warp_point((x, y, z), frequency, seed, strength, 0),
        overloads.warp_point((x, y, z), frequency, seed, strength, 1),
        overloads.warp_point((x, y, z), frequency, seed, strength, 2),
    )


@also_in_kernels
def hash3(x: int, y: int, z: int, seed: int) -> int:
    """Return a random integer in [0, 2**63) that depends only on the arguments."""
    return overloads.cell_bits(x, y, z, seed) & 0x7FFF_FFFF_FFFF_FFFF


@also_in_kernels
def random3(x: int, y: int, z: int, seed: int) -> float:
    """Return a random number in [0, 1) that depends only on the arguments."""
    return (hash3(x, y, z, seed) >> 10) * (1.0 / (1 << 53))


@also_in_kernels
def spline(value: Any, xs: Any, ys: Any) -> Any:
    """Map `value` through a smooth curve that passes through each `(xs[n], ys[n])`.

    The curve never overshoots its points, and is level beyond the ends. `xs` must rise. In a kernel, `xs` and
    `ys` are arrays, or tuples whose numbers are all of one type.
    """
    return overloads.spline_point(value, xs, ys)


@also_in_kernels
def remap(out: Grid, xs: Any, ys: Any) -> None:
    """Replace each value of `out` by its `spline`."""
    overloads.spline_grid(out, xs, ys)

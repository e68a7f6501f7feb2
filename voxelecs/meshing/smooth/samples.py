"""The smooth mesher alone, for arrays of density that belong to no world."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs import checks
from voxelecs.blocks.density import check_range
from voxelecs.meshing.mesh import Mesh, unpack_point
from voxelecs.meshing.smooth.mesh import POSITION_BIAS, unpack_smooth
from voxelecs.meshing.smooth.sample_kernel import OUT_OF_RANGE, mesh_samples
from voxelecs.meshing.vertex import PASS_COUNT, VERTEX

LARGEST_SIDE = 255  # what a vertex's position can hold

_WHITE = np.full((1, 6, 4), 255, np.uint8)
_FLOAT32 = np.dtype(np.float32)


def mesh_smooth(density: ArrayLike) -> Mesh:
    """Meshes the surface of a density with surface nets, without holding the GIL.

    The surface is closed, except where the solid touches a side of the array.

    Args:
        density: Floats from -1 (empty) to 1 (solid), indexed ``[x, y, z]``, with 2 to 255 along each axis. A
            sample is solid if it is above 0. It is only read, and a C-ordered float32 array is not copied.
            Masked samples are empty.

    Returns:
        A white mesh of smooth triangles that share their vertices, or an empty one if there is no surface.
        Its `arrays` put ``density[i, j, k]`` at (i, j, k), and positions are rounded to 1/256.

    Raises:
        ValueError: If ``density`` has another shape, or holds a NaN or a value out of range.
        TypeError: If it holds neither floats nor signed integers.
    """
    array = _as_array(density)
    if array.ndim != 3 or min(array.shape) < 2 or max(array.shape) > LARGEST_SIDE:
        raise ValueError(
            f"density must have 2 to {LARGEST_SIDE} samples along each of 3 axes, not {array.shape}"
        )
    is_ready = array.dtype == _FLOAT32 and array.flags.c_contiguous and array.flags.aligned
    samples = array if is_ready else _as_float32(array)
    memory, vertex_count, triangle_count, lowest, highest = mesh_samples(samples.view(np.uint32))
    if vertex_count == OUT_OF_RANGE:
        check_range(array, "density")
    if triangle_count == 0:
        return Mesh.empty()
    bounds = unpack_point(lowest, POSITION_BIAS), unpack_point(highest, POSITION_BIAS)
    smooth = unpack_smooth(memory, vertex_count, triangle_count)
    return Mesh(np.empty(0, VERTEX), (0,) * PASS_COUNT, bounds, _WHITE, smooth)


def _as_array(density: ArrayLike) -> NDArray[Any]:
    """An array of real numbers, in which masked samples are empty. Its values are not checked."""
    if type(density) is np.ndarray and density.dtype == _FLOAT32:
        return density
    try:
        array = np.asarray(checks.filled(density, -1))
    except ValueError:
        raise ValueError("density must be a 3-D array, but its rows differ in length") from None
    if array.dtype.kind not in "fi":
        raise TypeError(f"density must hold floats from -1 to 1, not {array.dtype}")
    return array


def _as_float32(array: NDArray[Any]) -> NDArray[np.float32]:
    if array.itemsize <= _FLOAT32.itemsize:
        return array.astype(np.float32, order="C")
    check_range(array, "density")  # since rounding could bring a value into range
    with np.errstate(under="ignore"):
        samples = array.astype(np.float32, order="C")
    if (zeros := samples == 0).any():
        samples[zeros & (array > 0)] = np.finfo(np.float32).tiny
    return samples

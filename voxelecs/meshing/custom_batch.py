"""Runs a game's mesher on a batch, and has the built-in one add the smooth ground that it leaves out."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.jit.scratch import scratch
from voxelecs.jit.symbols import code_address
from voxelecs.jit.user_kernels import compile_kernel
from voxelecs.meshing.custom import Mesher
from voxelecs.meshing.custom_kernel import ARGUMENT_TYPES, DENSITY_ARGUMENT_TYPES, mesh_with, scratch_for
from voxelecs.meshing.greedy.cubes import (
    COUNTS,
    GROUND_HIGHEST,
    GROUND_LOWEST,
    GROUND_TRIANGLES,
    GROUND_VERTICES,
    Vertices,
)
from voxelecs.meshing.greedy.kernel import mesh_chunks
from voxelecs.meshing.vertex import PASS_COUNT

_NO_DENSITY = np.empty((0, 0, 0), np.float32)
_GROUND_WORDS = [GROUND_VERTICES, GROUND_TRIANGLES, GROUND_HIGHEST, GROUND_LOWEST]


def run_mesher(
    mesher: Mesher, n: int, batch: tuple[Any, ...], occlusion: bool, magnitudes: NDArray[np.uint8]
) -> list[Vertices]:
    """As `mesh_chunks`, whose arguments up to the tallies are ``batch``."""
    if not isinstance(mesher, Mesher):
        raise TypeError(f"mesher must be a Mesher, not {mesher!r}")
    (padded, quads), density, filler = scratch_for(n), _NO_DENSITY, 0
    if mesher.density:
        from voxelecs.meshing.custom_density import fill_density

        density, filler = scratch("own mesher's density", padded.shape, np.float32), fill_density.address()
    signature = DENSITY_ARGUMENT_TYPES if mesher.density else ARGUMENT_TYPES
    if signature not in mesher.kernel.overloads:  # type: ignore[attr-defined]  # a game has set it itself
        compile_kernel(mesher.kernel, signature)
    function = code_address(mesher.kernel, signature)
    arguments: Any = *batch, magnitudes, function, filler, padded, density, quads
    arrays = mesh_with(*arguments)
    if not batch[-1][:, GROUND_VERTICES].any():
        return arrays
    return _with_ground(arrays, batch, occlusion, magnitudes)


def _with_ground(
    own: list[Vertices], batch: tuple[Any, ...], occlusion: bool, magnitudes: NDArray[np.uint8]
) -> list[Vertices]:
    """Runs the built-in mesher too, and puts each chunk's ground from it before the game's quads."""
    tallies, others = batch[-1], np.zeros_like(batch[-1])
    arguments: Any = *batch[:-1], others, occlusion, magnitudes
    built_in, remaining, arrays = iter(mesh_chunks(*arguments)), iter(own), []
    tallies[:, _GROUND_WORDS] = others[:, _GROUND_WORDS]
    for tally, other in zip(tallies.tolist(), others.tolist(), strict=True):
        if other[GROUND_VERTICES]:
            arrays.append(next(built_in))
        if any(other[COUNTS : COUNTS + PASS_COUNT]):
            next(built_in)
        if any(tally[COUNTS : COUNTS + PASS_COUNT]):
            arrays.append(next(remaining))
    return arrays

"""Loads the kernels of smooth ground for the mesher."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.meshing.greedy.workspace import FIND_GROUND, LIST_JUNCTIONS, MESH_GROUND
from voxelecs.meshing.smooth import junctions, kernel
from voxelecs.meshing.smooth.faces import GROUND_WORDS
from voxelecs.meshing.smooth.magnitudes import MAGNITUDE_BYTES


def ground_scratch() -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """One thread's `Workspace.magnitudes` and `Workspace.ground`. Compiles the kernels if need be."""
    ground = np.zeros(GROUND_WORDS, np.int64)
    ground[FIND_GROUND], ground[MESH_GROUND] = kernel.find_ground.address(), kernel.mesh_ground.address()
    ground[LIST_JUNCTIONS] = junctions.list_junctions.address()
    return np.empty(MAGNITUDE_BYTES, np.uint8), ground

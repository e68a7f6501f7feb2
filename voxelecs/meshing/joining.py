"""Joins the meshes of neighbouring chunks into one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import Voxel
from voxelecs.meshing.mesh import Mesh
from voxelecs.meshing.vertex import PASS_COUNT, POSITION_UNIT, VERTEX

if TYPE_CHECKING:
    from voxelecs.meshing.smooth.mesh import SmoothMesh


def join_meshes(parts: Sequence[tuple[Mesh, Voxel]], colors: NDArray[np.uint8]) -> Mesh:
    """One mesh with all of each part, moved by its offset. They must fit in 255 voxels a side."""
    # A vertex is two words here, and the first begins with its three 16-bit coordinates.
    words = np.empty((sum(4 * mesh.quad_count for mesh, _ in parts), 2), "<u8")
    counts, end = [0] * PASS_COUNT, 0
    sources = [mesh.vertices.view("<u8").reshape(-1, 2) for mesh, _ in parts]  # each is unpacked once
    for render_pass in range(PASS_COUNT):
        for (mesh, (x, y, z)), source in zip(parts, sources, strict=True):
            if quads := mesh.quad_counts[render_pass]:
                start, end = end, end + 4 * quads
                first = 4 * sum(mesh.quad_counts[:render_pass])
                words[start:end] = source[first : first + 4 * quads]
                words[start:end, 0] += np.uint64((x | y << 16 | z << 32) * POSITION_UNIT)
                counts[render_pass] += quads
    lo: Any = tuple(min(mesh.bounds[0][axis] + offset[axis] for mesh, offset in parts) for axis in range(3))
    hi: Any = tuple(max(mesh.bounds[1][axis] + offset[axis] for mesh, offset in parts) for axis in range(3))
    return Mesh(words.reshape(-1).view(VERTEX), tuple(counts), (lo, hi), colors, _join_ground(parts))


def _join_ground(parts: Sequence[tuple[Mesh, Voxel]]) -> SmoothMesh | None:
    pieces = [(mesh.smooth, offset) for mesh, offset in parts if mesh.smooth is not None]
    if not pieces:
        return None
    from voxelecs.meshing.smooth.mesh import SMOOTH_VERTEX, SmoothMesh, index_type

    # A vertex is five uint32 here: x and y are in the first, and z in the second.
    words = np.concatenate([piece.vertices.view("<u4") for piece, _ in pieces]).reshape(-1, 5)
    indices = np.concatenate([piece.indices for piece, _ in pieces], dtype=index_type(len(words)))
    vertex = triangle = 0
    for piece, (x, y, z) in pieces:
        words[vertex : vertex + piece.vertex_count, 0] += np.uint32((x | y << 16) * POSITION_UNIT)
        words[vertex : vertex + piece.vertex_count, 1] += np.uint32(z * POSITION_UNIT)
        indices[triangle : triangle + piece.triangle_count] += indices.dtype.type(vertex)
        vertex, triangle = vertex + piece.vertex_count, triangle + piece.triangle_count
    return SmoothMesh(words.reshape(-1).view(SMOOTH_VERTEX), indices)

"""Meshes the caps that close the blocks just below a cut. It runs on a worker."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from voxelecs.blocks.tables import BlockTables
from voxelecs.checks import Voxel
from voxelecs.features.cut_away import kernels
from voxelecs.features.cut_away.columns import CapPlace
from voxelecs.features.cut_away.kernels import Ids
from voxelecs.meshing.batch import mesh_tiles
from voxelecs.meshing.mesh import Mesh
from voxelecs.meshing.vertex import PASS_COUNT, POSITION_UNIT, VERTEX

# How far these lie below the cut-away height, in voxels. The plane removes every face at that height, so that
# the caps are the only ones there. The gaps are wider than rounding, and too narrow to see.
PLANE_DEPTH = kernels.PLANE_UNITS / POSITION_UNIT
CAP_DEPTH = 2 * PLANE_DEPTH
LIQUID_CAP_DEPTH = 6 * PLANE_DEPTH  # below the cap of a fence that stands in it


class CapMesh(Mesh):
    """A mesh that knows the voxel at its corner, since the height may change before it is uploaded."""

    __slots__ = ("corner",)
    corner: Voxel


def mesh_caps(cells: Ids, places: Sequence[CapPlace], height: int, tables: BlockTables) -> list[Mesh | None]:
    """For each place, the top faces of its cells below a cut, in full daylight; None if it has none.

    `cells` is (B, n, n, 2): the cells that hold the voxels at `height - 1`, and those at `height`.
    """
    n = cells.shape[1]
    for layers, (_, _, step) in zip(cells, places, strict=True):
        if height % step:  # one cell holds both
            layers[..., 1] = layers[..., 0]
    slots = n // kernels.SLOT
    cubes = np.zeros((-(-len(places) // slots), n + 2, n + 2, n + 2), np.uint16)
    kernels.fill_slots(cells, tables.liquid, tables.family, tables.height, cubes)
    meshes: list[Mesh | None] = []
    for index, mesh in enumerate(mesh_tiles(cubes, tables, ambient_occlusion=False)):
        some = places[index * slots : (index + 1) * slots]
        meshes += [None] * len(some) if mesh is None else _caps_of(mesh, some, n, height, tables)
    return meshes


def height_in_cell(height: int, depth: float, step: int) -> int:
    """A depth below the cut, in 1/256 cell from the floor of the cell that holds `height - 1`."""
    return int(((height - 1) % step + 1 - depth) * POSITION_UNIT / step)


def _caps_of(
    mesh: Mesh, places: Sequence[CapPlace], n: int, height: int, tables: BlockTables
) -> list[Mesh | None]:
    """Splits the mesh of a cube into the caps of its slots."""
    heights = [
        [height_in_cell(height, depth, step) for depth in (CAP_DEPTH, LIQUID_CAP_DEPTH)]
        for _, _, step in places
    ]
    quads = mesh.vertices.view(np.uint16).reshape(-1, 4, kernels.VERTEX_WORDS)
    out, counts = np.empty(quads.shape, np.uint16), np.zeros((len(places), PASS_COUNT), np.int64)
    kernels.take_caps(quads, np.array(mesh.quad_counts, np.int64), np.array(heights, np.int64), out, counts)
    caps: list[Mesh | None] = []
    for (x, y, step), (top, bottom), quad_counts in zip(places, heights, counts.tolist(), strict=True):
        own, out = out[: sum(quad_counts)], out[sum(quad_counts) :]
        bounds = (0.0, 0.0, bottom / POSITION_UNIT), (float(n), float(n), top / POSITION_UNIT)
        # A copy, or each cap would keep all of `out` in memory.
        cap = CapMesh(np.frombuffer(own.tobytes(), VERTEX), tuple(quad_counts), bounds, tables.color)
        cap.corner = x * n * step, y * n * step, (height - 1) // step * step
        caps.append(cap if len(own) else None)
    return caps

"""Meshes the caps of a world with smooth ground. It runs on a worker."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.tables import ID_COUNT, LIQUID, BlockTables
from voxelecs.features.cut_away.caps import CAP_DEPTH, CapMesh, height_in_cell, mesh_caps
from voxelecs.features.cut_away.columns import SLAB_MARGIN, CapPlace
from voxelecs.features.cut_away.kernels import Ids, Integers
from voxelecs.features.cut_away.slices import TRIANGLE_WORDS, slice_ground
from voxelecs.meshing import vertex
from voxelecs.meshing.greedy.shading import normal_code
from voxelecs.meshing.mesh import Mesh
from voxelecs.meshing.vertex import PASS_COUNT, POSITION_UNIT, VERTEX

# A cap has the ground's outline from so far below itself, in 1/256 cell. On a slope it then reaches just past
# the surface, in spite of rounding. Through any gap there, one would look into the ground and see the sky.
OUTLINE_UNITS = 1

_TOP_FACE = 4
_SHADE = int(normal_code(np.array((0, 0, 1)))) | vertex.OPENNESS_MASK
_DAYLIGHT = 255, 0, 0, 0
_NO_SURFACES = np.zeros(ID_COUNT, np.uint8)  # with this table, smooth blocks are meshed as cubes


def mesh_smooth_caps(
    slabs: Ids, magnitudes: NDArray[np.uint8], places: Sequence[CapPlace], height: int, tables: BlockTables
) -> list[Mesh | None]:
    """As `mesh_caps`, from slabs. A cap's corner lies one cell outside its square, as the ground may."""
    n = slabs.shape[1] - 2
    cells = slabs[:, 1:-1, 1:-1, SLAB_MARGIN : SLAB_MARGIN + 2].copy()
    fans, room = [], np.empty((4 * n * n, TRIANGLE_WORDS), np.int64)
    for slab, sizes, layers, place in zip(slabs, magnitudes, cells, places, strict=True):
        z = height_in_cell(height, CAP_DEPTH, place.step)
        plane = SLAB_MARGIN * POSITION_UNIT + z - OUTLINE_UNITS
        is_sliced = np.zeros((n, n), np.bool_)
        while (count := slice_ground(slab, sizes, tables.surface, plane, is_sliced, room)) > len(room):
            room = np.empty((count, TRIANGLE_WORDS), np.int64)
        fans.append(_as_quads(room[:count], z))
        if is_sliced.any():
            layers[is_sliced] = _liquid_beside(slab, tables)[is_sliced]
            if (above := _liquid_above(slab, tables)).any():
                is_surface = (tables.kind[layers[..., 0]] == LIQUID) & (layers[..., 1] == 0)
                is_covered = (above != 0) & (is_sliced | is_surface)
                layers[is_covered] = above[is_covered, None]
    squares = mesh_caps(cells, places, height, tables._replace(surface=_NO_SURFACES))
    return [_joined(*parts, n, height, tables) for parts in zip(fans, squares, places, strict=True)]


def _liquid_above(slab: Ids, tables: BlockTables) -> Ids:
    """(n, n): the liquid in the next layer that touches at least three corners of each cell, or air.

    A surface in such a cell lies partly in the cell's top, where it is clipped.
    """
    above = tables.liquid[slab[..., SLAB_MARGIN + 1]]
    corners = np.max([above[1:, 1:], above[1:, :-1], above[:-1, 1:], above[:-1, :-1]], axis=0)
    around = np.array([corners[1:, 1:], corners[1:, :-1], corners[:-1, 1:], corners[:-1, :-1]])
    return np.asarray(around.max(axis=0) * (np.count_nonzero(around, axis=0) >= 3))


def _liquid_beside(slab: Ids, tables: BlockTables) -> Ids:
    """(n, n, 2): for each cell, a neighbour's liquid and the one above that; air beside any air.

    With these in place of the ground, a liquid's cap runs on under the ground's.
    """
    n, layers = len(slab) - 2, tables.liquid[slab[..., SLAB_MARGIN : SLAB_MARGIN + 2]]
    found = np.zeros((n, n, 2), np.uint16)
    if layers[..., 0].any():
        is_dry = np.zeros((n, n), np.bool_)
        for x, y in itertools.product(range(3), repeat=2):
            beside = layers[x : x + n, y : y + n]
            np.copyto(found, beside, where=beside[..., :1] != 0)
            is_dry |= slab[x : x + n, y : y + n, SLAB_MARGIN] == 0
        found[is_dry] = 0
    return found


def _as_quads(triangles: Integers, z: int) -> NDArray[np.void]:
    """Opaque quads in daylight, each with its last corner twice."""
    points = triangles[:, 1:].reshape(-1, 3, 2)[:, (0, 1, 2, 2)]
    is_high = 3 * points > points[:, :3].sum(axis=1, keepdims=True)
    vertices = np.zeros(points.shape[:2], VERTEX)
    vertices["position"][..., :2], vertices["position"][..., 2] = points, z
    vertices["block"], vertices["light"], vertices["shade"] = triangles[:, :1], _DAYLIGHT, _SHADE
    vertices["flags"] = _TOP_FACE + is_high @ (vertex.HIGH_U, vertex.HIGH_V)
    return vertices.reshape(-1)


def _joined(
    fans: NDArray[np.void], squares: Mesh | None, place: CapPlace, n: int, height: int, tables: BlockTables
) -> Mesh | None:
    if not len(fans):
        return squares
    vertices, counts = fans, [0] * PASS_COUNT
    if squares is not None:
        vertices, counts = np.concatenate([fans, squares.vertices]), list(squares.quad_counts)
        vertices["position"][len(fans) :, :2] += POSITION_UNIT
    counts[vertex.RenderPass.OPAQUE] += len(fans) // 4
    (x, y, step), z = place, vertices["position"][:, 2] / POSITION_UNIT
    bounds = (0.0, 0.0, float(z.min())), (n + 2.0, n + 2.0, float(z.max()))
    cap = CapMesh(vertices, tuple(counts), bounds, tables.color)
    cap.corner = (x * n - 1) * step, (y * n - 1) * step, (height - 1) // step * step
    return cap

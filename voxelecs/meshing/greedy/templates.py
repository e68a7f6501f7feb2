"""Prepares the quads of all shapes for the mesher, once for each registry."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.tables import BlockTables
from voxelecs.jit.decorators import inline
from voxelecs.jit.operations import get
from voxelecs.jit.simd import Words, load, splat
from voxelecs.meshing import vertex
from voxelecs.meshing.greedy.masks import unit_corners
from voxelecs.meshing.greedy.shading import EACH_FIELD, FLAGS_SHIFT, SHADE_SHIFT, UV_SHIFT, normal_code
from voxelecs.meshing.mesh import quad_normals

Templates = NDArray[np.int64]

# A template is one quad of a shape, relative to its voxel's corner. POSITIONS and ATTRIBUTES: its vertices'
# two words. SWAYING: their sway bits. WEIGHTS: for each vertex, the weights with which it interpolates the
# shading of the cube face's four corners. FACING: the face that it is parallel to, or -1. SIDE: the side of
# the voxel that it lies in, or -1. TOUCHED: if it is parallel to a face, the side mask of the cells that it
# overlaps.
POSITIONS, ATTRIBUTES, SWAYING, WEIGHTS, FACING, SIDE, TOUCHED, TEMPLATE_WORDS = 0, 4, 8, 12, 28, 29, 30, 34
# Normals are rounded to 26 directions. A component above this, about sin(22.5°), rounds to 1.
NORMAL_THRESHOLD = 0.38


class _Known(NamedTuple):
    """The templates of `inputs`. They are the first rows of `buffer`, which may have more room."""

    inputs: tuple[NDArray[Any], ...]
    buffer: Templates


_MAX_KNOWN = 8
_recent: dict[int, _Known] = {}  # by the identity of the array that owns the quads


def templates_of(tables: BlockTables) -> Templates:
    """On any thread: the templates of all shapes' quads. Those of the last few registries are kept.

    A registry appends new shapes to the arrays that it has, so only their templates are made. Threads that do
    so at once write the same values.
    """
    inputs: tuple[NDArray[Any], ...] = tables.quads, tables.quad_face, tables.quad_side
    count = len(tables.quads)
    # `_Known` holds the owner, so its id is not used again.
    owner = tables.quads.base if isinstance(tables.quads.base, np.ndarray) else tables.quads
    known = _recent.get(id(owner))
    if known is None:
        buffer = np.empty((len(owner), TEMPLATE_WORDS), np.int64)
        done = _copy_known(inputs, buffer)
        for key in list(_recent)[: 1 - _MAX_KNOWN]:
            _recent.pop(key, None)
    else:
        buffer, done = known.buffer, len(known.inputs[0])
    if done < count:
        buffer[done:count] = _make_templates(*(array[done:] for array in inputs))
    if done < count or known is None:
        _recent[id(owner)] = _Known(inputs, buffer)
    return buffer[:count]


def _copy_known(inputs: tuple[NDArray[Any], ...], buffer: Templates) -> int:
    """Copies the templates of the arrays that a registry has outgrown, if they are kept. Returns how many."""
    for known in sorted(_recent.copy().values(), key=lambda known: -len(known.inputs[0])):
        count = len(known.inputs[0])
        if all(np.array_equal(old, new[:count]) for old, new in zip(known.inputs, inputs, strict=True)):
            buffer[:count] = known.buffer[:count]
            return count
    return 0


def _make_templates(
    quads: NDArray[np.float32], faces: NDArray[np.uint8], sides: NDArray[np.int8]
) -> Templates:
    corners = quads[..., :3]
    normals = quad_normals(corners)
    rough = (np.sign(normals) * (np.abs(normals) > NORMAL_THRESHOLD)).astype(np.int64)
    positions = np.rint(corners * vertex.POSITION_UNIT).astype(np.int64)
    uv = np.rint(quads[..., 3:] * vertex.UV_UNIT).astype(np.int64) @ np.array([1, 256])
    flags = faces.astype(np.int64) | vertex.MODEL

    templates = np.zeros((len(corners), TEMPLATE_WORDS), np.int64)
    templates[:, POSITIONS:ATTRIBUTES] = positions @ [1, 1 << 16, 1 << 32]
    attributes = flags << FLAGS_SHIFT | normal_code(rough) << SHADE_SHIFT
    templates[:, ATTRIBUTES:SWAYING] = attributes[:, np.newaxis] | uv << UV_SHIFT
    templates[:, SWAYING:WEIGHTS] = (positions[..., 2] > 0).astype(np.int64) * (vertex.SWAY << FLAGS_SHIFT)
    templates[:, FACING] = -1
    templates[:, SIDE] = sides
    for face, normal in enumerate(vertex.FACE_NORMALS):
        level = np.ptp(positions[..., face // 2], axis=1) == 0
        facing = level & (normals @ normal > 0)
        distances = np.abs(corners[facing, np.newaxis] - unit_corners(face)[:, np.newaxis])
        weights = np.prod(1 - distances[..., vertex.FACE_AXES[face]], axis=-1)
        # Rounding the running total makes each vertex's weights add up to exactly 256.
        whole = np.diff(np.rint(weights.cumsum(axis=1) * 256).astype(np.int64), axis=1, prepend=0)
        templates[facing, WEIGHTS:FACING] = whole.reshape(-1, 16) * EACH_FIELD
        templates[facing, FACING] = face
        templates[facing, TOUCHED:] = _touched_cells(positions[facing][..., vertex.FACE_AXES[face]])
    return templates


def _touched_cells(polygons: NDArray[np.int64]) -> NDArray[np.int64]:
    """The side masks of the cells that convex polygons (Q, 4, 2) overlap. Corners are in 1/256 voxel."""
    lines = np.arange(17) * (vertex.POSITION_UNIT // 16)
    u, v = (polygons[..., axis, np.newaxis] for axis in range(2))
    in_u, in_v = ((lines[1:] > ends.min(axis=1)) & (lines[:-1] < ends.max(axis=1)) for ends in (u, v))
    touched = in_u[:, :, np.newaxis] & in_v[:, np.newaxis]
    du, dv = np.roll(u, -1, axis=1) - u, np.roll(v, -1, axis=1) - v
    winding = np.sign((u * dv - v * du).sum(axis=1))
    for quad, edge in np.argwhere((du * dv)[..., 0]):  # a slanted edge rules out the cells wholly outside it
        turn = du[quad, edge] * (lines - v[quad, edge]) - dv[quad, edge] * (
            lines[:, np.newaxis] - u[quad, edge]
        )
        inside = turn * winding[quad] > 0
        touched[quad] &= inside[:-1, :-1] | inside[1:, :-1] | inside[:-1, 1:] | inside[1:, 1:]
    return np.packbits(touched.reshape(-1, 256), axis=1, bitorder="little").view("<i8")


@inline
def touched_in_plane(tables: BlockTables, templates: Templates, model: int, axis: int, depth: int) -> Words:
    """The side mask of a model's quads that lie across an axis, within 1/256 voxel of ``depth``."""
    shape, touched = get(tables.shape, model), splat(0)
    for quad in range(get(tables.quad_start, shape), get(tables.quad_start, shape + 1)):
        template = quad * TEMPLATE_WORDS
        own_depth = (get(templates, template + POSITIONS) >> 16 * axis) & 0xFFFF
        if get(templates, template + FACING) >> 1 == axis and abs(own_depth - depth) <= 1:
            touched |= load(templates, template + TOUCHED)
    return touched

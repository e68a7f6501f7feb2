"""Bakes model blocks into a chunk's mesh.

A quad that faces along an axis is shaded like the cube's face in that direction, interpolated to its corners:
by the neighbour's layer if it lies in the voxel's side, or else by the voxel's own. A slanted quad takes the
light of its voxel and no occlusion.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks import tables as t
from voxelecs.blocks.tables import BlockTables
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.mesher_simd import load_levels, store_quad
from voxelecs.jit.operations import get, lowest_bit, put, without_lowest
from voxelecs.jit.simd import (
    LANES,
    Words,
    high_bytes,
    lane,
    load,
    max_fields,
    multiply_fields,
    nonzero_lanes,
    splat,
)
from voxelecs.meshing import vertex
from voxelecs.meshing.greedy.cubes import (
    VARYING,
    Tally,
    Vertices,
    claim_quad,
    unit_corners,
    widen_bounds,
)
from voxelecs.meshing.greedy.faces import CORNER, Reach, corner_word, voxel_of
from voxelecs.meshing.greedy.gather import Voxels, block_at
from voxelecs.meshing.greedy.masks import (
    MODELS,
    ROW,
    Cells,
    Masks,
    cell_index,
    cell_step,
    mask_step,
    sweep_axes,
)
from voxelecs.meshing.greedy.shading import (
    EACH_FIELD,
    FLAGS_SHIFT,
    SHADE_SHIFT,
    UV_SHIFT,
    ao_of,
    glow_of,
    normal_code,
    ring_of,
    shading_bits,
    smooth_light,
    turn_of,
)
from voxelecs.meshing.mesh import quad_normals

Templates = NDArray[np.int64]

# A template is one quad of a shape, relative to its voxel's corner. _POSITIONS and _ATTRIBUTES: its vertices'
# two words. _SWAYING: their sway bits. _WEIGHTS: for each vertex, the weights with which it interpolates the
# shading of the cube face's four corners. _FACING: the face that it is parallel to, or -1. _SIDE: the side of
# the voxel that it lies in, or -1.
_POSITIONS, _ATTRIBUTES, _SWAYING, _WEIGHTS, _FACING, _SIDE, _TEMPLATE_WORDS = 0, 4, 8, 12, 28, 29, 30
_MODEL_PASS = int(vertex.RenderPass.MODEL)
_UNITS = vertex.LIGHT_UNIT * EACH_FIELD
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
        buffer = np.empty((len(owner), _TEMPLATE_WORDS), np.int64)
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

    templates = np.zeros((len(corners), _TEMPLATE_WORDS), np.int64)
    templates[:, _POSITIONS:_ATTRIBUTES] = positions @ [1, 1 << 16, 1 << 32]
    attributes = flags << FLAGS_SHIFT | normal_code(rough) << SHADE_SHIFT
    templates[:, _ATTRIBUTES:_SWAYING] = attributes[:, np.newaxis] | uv << UV_SHIFT
    templates[:, _SWAYING:_WEIGHTS] = (positions[..., 2] > 0).astype(np.int64) * (vertex.SWAY << FLAGS_SHIFT)
    templates[:, _FACING] = -1
    templates[:, _SIDE] = sides
    for face, normal in enumerate(vertex.FACE_NORMALS):
        level = np.ptp(positions[..., face // 2], axis=1) == 0
        facing = level & (normals @ normal > 0)
        distances = np.abs(corners[facing, np.newaxis] - unit_corners(face)[:, np.newaxis])
        weights = np.prod(1 - distances[..., vertex.FACE_AXES[face]], axis=-1)
        # Rounding the running total makes each vertex's weights add up to exactly 256.
        whole = np.diff(np.rint(weights.cumsum(axis=1) * 256).astype(np.int64), axis=1, prepend=0)
        templates[facing, _WEIGHTS:_FACING] = whole.reshape(-1, 16) * EACH_FIELD
        templates[facing, _FACING] = face
    return templates


@inline
def _is_hidden(tables: BlockTables, quad: int, side: int, other: int) -> bool:
    kind = get(tables.kind, other)
    if kind != t.MODEL:
        return kind == t.OPAQUE
    cover = load(tables.cover, (get(tables.shape, other) * 6 + (side ^ 1)) * 4)
    return nonzero_lanes(load(tables.quad_span, 4 * quad) & ~cover) == 0


@stage
def list_models(
    tables: BlockTables, templates: Templates, voxels: Voxels, n: int, masks: Masks, listed: NDArray[np.int64]
) -> tuple[int, Reach]:
    """Lists the model quads that are shown, as far as there is room, and counts them all.

    An entry is the corner word of its voxel, with the index of its template in the low bytes of the fields.
    """
    count = xs = ys = zs = 0
    for x in range(n):
        for y in range(n):
            left = get(masks, MODELS + (x + 1) * ROW + y + 1)
            xs, ys, zs = xs | (left != 0) << x, ys | (left != 0) << y, zs | left
            while left:
                z = lowest_bit(left)
                left = without_lowest(left)
                cell = cell_index(x, y, z, n)
                block = block_at(voxels, cell)
                shape = get(tables.shape, block)
                for quad in range(get(tables.quad_start, shape), get(tables.quad_start, shape + 1)):
                    side = get(templates, quad * _TEMPLATE_WORDS + _SIDE)
                    front = cell + cell_step(side >> 1, n) * (1 - 2 * (side & 1))
                    if side < 0 or not _is_hidden(tables, quad, side, block_at(voxels, front)):
                        if count < listed.size:
                            index = quad & 255 | (quad & 0xFF00) << 8 | (quad & 0xFF0000) << 16
                            put(listed, count, corner_word(x, y, z, block) | index)
                        count += 1
    return count, (xs, ys, zs)


@inline
def _interpolate(templates: Templates, template: int, corners: Words) -> Words:
    total = splat(128 * EACH_FIELD)
    for corner in range(4):
        weights = load(templates, template + _WEIGHTS + LANES * corner)
        total += multiply_fields(splat(lane(corners, corner)), weights)
    return high_bytes(total)


@stage
def write_models(
    tables: BlockTables,
    templates: Templates,
    light: Cells,
    n: int,
    masks: Masks,
    listed: NDArray[np.int64],
    count: int,
    occlusion: bool,
    even_light: int,
    vertices: Vertices,
    tally: Tally,
) -> None:
    """Turns listed model quads into vertices."""
    highest = lowest = splat(0)
    for index in range(count):
        entry = get(listed, index)
        x, y, z, block = voxel_of(entry)
        template = (entry & 255 | (entry >> 8) & 0xFF00 | (entry >> 16) & 0xFF0000) * _TEMPLATE_WORDS
        cell, facing = cell_index(x, y, z, n), get(templates, template + _FACING)
        ao, levels = ao_of(0), splat(even_light)
        if facing >= 0:
            axis, sign, u, v = sweep_axes(facing)
            sign = sign if get(templates, template + _SIDE) >= 0 else 0
            front = (x + 1) * ROW + y + 1 + sign * mask_step(axis)
            ring = ring_of(masks, front, z, mask_step(u), mask_step(v))
            if occlusion:
                ao = _interpolate(templates, template, ao_of(ring))
            if even_light == VARYING:
                cell += sign * cell_step(axis, n)
                levels = smooth_light(light, cell, cell_step(u, n), cell_step(v, n), ring)
                levels = _interpolate(templates, template, levels)
        elif even_light == VARYING:
            levels = multiply_fields(load_levels(light, cell, cell, cell, cell), splat(_UNITS))

        attributes, traits = load(templates, template + _ATTRIBUTES), get(tables.flags, block)
        if traits & t.EMITS:
            ao, levels = ao_of(0), max_fields(levels, glow_of(tables.light, block))
        if traits & t.SWAYS:
            attributes |= load(templates, template + _SWAYING)
        positions = splat(entry & CORNER) + load(templates, template + _POSITIONS)
        attributes |= shading_bits(ao, levels)
        store_quad(
            vertices, claim_quad(tally, _MODEL_PASS, vertices), positions, attributes, turn_of(ao, levels)
        )
        highest, lowest = max_fields(highest, positions), max_fields(lowest, ~positions)
    widen_bounds(tally, highest, lowest)

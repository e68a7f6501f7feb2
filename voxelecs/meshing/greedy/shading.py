"""Ambient occlusion and smooth light at the four corners of a unit face.

Both come from the *ring* of eight cells around the one in front of the face. Seen from outside::

    v   7  2  6        3 --- 2
    ^   3     1        |     |     corner k touches the edge cells k and k - 1,
    |   4  0  5        0 --- 1     and the diagonal cell 4 + k
    +--> u
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.mesher_simd import diagonal_balance, fields_as_bytes, load_levels
from voxelecs.jit.operations import get
from voxelecs.jit.simd import (
    LANES,
    Words,
    bit_of_lanes,
    chosen_lanes,
    high_bytes,
    load,
    load_each,
    multiply_fields,
    previous_lanes,
    splat,
)
from voxelecs.meshing import vertex
from voxelecs.meshing.greedy.barriers import Barriers
from voxelecs.meshing.greedy.masks import OPAQUE, Cells, Masks, cell_step, sweep_axes

EACH_FIELD = 0x0001_0001_0001_0001
# Where the vertex's bytes lie in its second word.
FLAGS_SHIFT, SHADE_SHIFT, UV_SHIFT = 32, 40, 48


def _ao_levels() -> NDArray[np.int64]:
    """``[ring, corner]``. Between two opaque edges a corner is darkest, whatever lies on the diagonal."""
    opaque = (np.arange(256, dtype=np.int64)[:, np.newaxis] >> np.arange(8)) & 1
    edges = opaque[:, :4] + np.roll(opaque[:, :4], 1, axis=1)
    return np.where(edges == 2, 0, 3 - edges - opaque[:, 4:])


_AO_LEVELS = _ao_levels()
_TURNS = np.repeat(_AO_LEVELS @ [1, -1, 1, -1], LANES)
# For 1 to 4 cells: 256 times the factor that turns the sum of their light levels into their mean as a byte.
# Rounding up makes the truncated product exact.
_MEAN_OF = -(-256 * vertex.LIGHT_UNIT // np.arange(1, 5, dtype=np.int64)) * EACH_FIELD
_MEANS = _MEAN_OF[_AO_LEVELS]  # by ring and corner
_DIAGONAL_SEEN = np.where(_AO_LEVELS > 0, -1, 0).astype(np.int64)


def normal_code(normal: NDArray[np.int64]) -> NDArray[np.int64]:
    """The bits of the shade byte for normals (..., 3) whose components are -1, 0 or 1."""
    code: NDArray[np.int64] = (normal + 1) @ np.array([1, 4, 16]) << vertex.NORMAL_SHIFT
    return code


@inline
def ring_of(masks: Masks, front: int, z: int, u: int, v: int) -> int:
    """A bit for each opaque cell of the ring around bit z of the row ``front``. u and v are mask steps."""
    at = OPAQUE + front
    edges = load_each(masks, at - v, at + u, at + v, at - u)
    diagonals = load_each(masks, at - u - v, at + u - v, at + u + v, at - u + v)
    return bit_of_lanes(edges, z) | bit_of_lanes(diagonals, z) << 4


@inline
def ao_of(ring: int) -> Words:
    return load(_AO_LEVELS, LANES * ring)


@inline
def _ring_levels(light: Cells, front: int, u: int, v: int) -> tuple[Words, Words]:
    edges = load_levels(light, front - v, front + u, front + v, front - u)
    return edges, load_levels(light, front - u - v, front + u - v, front + u + v, front - u + v)


@stage
def _light_between_barriers(
    light: Cells, barriers: Barriers, n: int, sweep: int, front: int, ring: int
) -> Words:
    """`corner_light` where a corner sees only those of its four cells that light can pass between."""
    _, _, axis_u, axis_v = sweep_axes(sweep)
    u, v = cell_step(axis_u, n), cell_step(axis_v, n)
    sides, steps = (2 * axis_v + 1, 2 * axis_u, 2 * axis_v, 2 * axis_u + 1), (-v, u, v, -u)
    own_edges = previous_edges = diagonals = counts = 0
    for own in range(4):
        previous = (own - 1) & 3
        # 1 where light can go from the front cell to an edge cell, and between that and the diagonal one.
        past_own = ~(ring >> own | ring >> 4 + own | get(barriers, front + steps[own]) >> sides[previous]) & 1
        past_previous = (
            ~(ring >> previous | ring >> 4 + own | get(barriers, front + steps[previous]) >> sides[own]) & 1
        )
        to_own = ~(ring >> own | get(barriers, front) >> sides[own]) & 1
        to_previous = ~(ring >> previous | get(barriers, front) >> sides[previous]) & 1
        diagonal = to_own & past_own | to_previous & past_previous
        to_own, to_previous = to_own | diagonal & past_own, to_previous | diagonal & past_previous
        own_edges |= to_own << own
        previous_edges |= to_previous << own
        diagonals |= diagonal << own
        counts |= (to_own + to_previous + diagonal) << 2 * own
    edges, corners = _ring_levels(light, front, u, v)
    total = load_levels(light, front, front, front, front) + (corners & chosen_lanes(diagonals))
    total += (edges & chosen_lanes(own_edges)) + (previous_lanes(edges) & chosen_lanes(previous_edges))
    means = load_each(_MEAN_OF, counts & 3, (counts >> 2) & 3, (counts >> 4) & 3, counts >> 6)
    return high_bytes(multiply_fields(total, means))


@inline
def corner_light(
    light: Cells, barriers: Barriers, n: int, sweep: int, front: int, u: int, v: int, ring: int
) -> Words:
    """For each corner, the mean light of the cells that it sees, as four fields of 0 to 255.

    u and v are the sweep's cell steps. Opaque cells must hold no light.
    """
    if barriers.size and (
        get(barriers, front - v)
        | get(barriers, front + u)
        | get(barriers, front + v)
        | get(barriers, front - u)
    ):
        return _light_between_barriers(light, barriers, n, sweep, front, ring)
    edges, corners = _ring_levels(light, front, u, v)
    total = load_levels(light, front, front, front, front) + edges + previous_lanes(edges)
    total += corners & load(_DIAGONAL_SEEN, LANES * ring)
    return high_bytes(multiply_fields(total, load(_MEANS, LANES * ring)))


@inline
def glow_of(lights: NDArray[np.uint8], block: int) -> Words:
    """The light that a block gives, as `corner_light` would return it."""
    red, green, blue = get(lights, 3 * block), get(lights, 3 * block + 1), get(lights, 3 * block + 2)
    return splat((red << 16 | green << 32 | blue << 48) * vertex.LIGHT_UNIT)


@inline
def turn_of_ring(ring: int) -> Words:
    """`turn_of` where the light is even."""
    return load(_TURNS, LANES * ring)


@inline
def turn_of(ao: Words, light: Words) -> Words:
    """Picks the diagonal that splits a quad: negative for corners 1 to 3, otherwise 0 to 2.

    The diagonal joins the less occluded pair of corners or, if they are equal, the brighter pair.
    """
    return diagonal_balance((ao << 11) + light)


@inline
def shading_bits(ao: Words, light: Words) -> Words:
    """What shading adds to the vertices' second words."""
    return ao << SHADE_SHIFT | fields_as_bytes(light)

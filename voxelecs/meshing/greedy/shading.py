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

from voxelecs.jit.decorators import inline
from voxelecs.jit.mesher_simd import diagonal_balance, fields_as_bytes, load_levels
from voxelecs.jit.operations import get
from voxelecs.jit.simd import (
    LANES,
    Words,
    bit_of_lanes,
    high_bytes,
    load,
    load_each,
    multiply_fields,
    previous_lanes,
    splat,
)
from voxelecs.meshing import vertex
from voxelecs.meshing.greedy.masks import OPAQUE, Cells, Masks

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
# By ring and corner: 256 times the factor that turns a sum of light levels into their mean as a byte. The
# number of cells in the sum is the corner's AO level plus one. Rounding up makes the truncated product exact.
_MEANS = -(-256 * vertex.LIGHT_UNIT // (_AO_LEVELS + 1)) * EACH_FIELD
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
def smooth_light(light: Cells, front: int, u: int, v: int, ring: int) -> Words:
    """For each corner, the mean light of the cells that it sees, as four fields of 0 to 255.

    u and v are cell steps. Opaque cells must hold no light.
    """
    edges = load_levels(light, front - v, front + u, front + v, front - u)
    corners = load_levels(light, front - u - v, front + u - v, front + u + v, front - u + v)
    total = load_levels(light, front, front, front, front) + edges + previous_lanes(edges)
    total += corners & load(_DIAGONAL_SEEN, LANES * ring)
    return high_bytes(multiply_fields(total, load(_MEANS, LANES * ring)))


@inline
def glow_of(lights: NDArray[np.uint8], block: int) -> Words:
    """The light that a block gives, as `smooth_light` would return it."""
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

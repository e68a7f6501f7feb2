"""Splits quads into triangles, and writes the finished vertices.

Until then a vertex is a *place*, the first eight bytes of `SMOOTH_VERTEX`, a light and a normal. The normal's
top byte is the vertex's ``shade``.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.net_simd import put_word, squared_distance
from voxelecs.jit.operations import get, put, shift_down
from voxelecs.meshing.smooth.mesh import CORNER_SHIFT, POSITION_BIAS
from voxelecs.meshing.vertex import POSITION_UNIT

Places = NDArray[np.int64]
Numbers = NDArray[np.uint32]

VERTEX_QUARTERS = 5  # uint32 in a vertex
# Of a voxel corner at the origin: the place of its cell's lowest corner.
CELL_ORIGIN = (POSITION_BIAS * POSITION_UNIT - POSITION_UNIT // 2) * 0x0001_0001_0001
UNUSED = -1
_EACH_MATERIAL = 0x0001_0001_0001


@inline
def split_quad(places: Places, a: int, b: int, c: int, d: int, indices: NDArray[Any], at: int) -> None:
    """Writes six indices. The corners run counter-clockwise from ``a``, whose diagonal wins a tie."""
    turned = squared_distance(get(places, a), get(places, c)) > squared_distance(
        get(places, b), get(places, d)
    )
    put(indices, at, a)
    put(indices, at + 1, b)
    put(indices, at + 2, c ^ (c ^ d) & -turned)
    put(indices, at + 3, a ^ (a ^ b) & -turned)
    put(indices, at + 4, c)
    put(indices, at + 5, d)


@stage
def split_quads(places: Places, quads: Numbers, triangles: Numbers) -> None:
    for quad in range(len(quads) >> 2):
        at = 4 * quad
        a, b, c, d = get(quads, at), get(quads, at + 1), get(quads, at + 2), get(quads, at + 3)
        split_quad(places, a, b, c, d, triangles, 6 * quad)


@inline
def _material(places: Places, vertex: int) -> int:
    return shift_down(get(places, vertex), 48)


@stage
def list_mixed(places: Places, triangles: Numbers, palettes: Places, mixed: Numbers) -> int:
    """Lists the triangles of several materials, and gives the others' vertices their palettes.

    A *palette* is a vertex's ``block``, ``second`` and ``third``, as three 16-bit fields.
    """
    count = 0
    for at in range(0, len(triangles), 3):
        a, b, c = get(triangles, at), get(triangles, at + 1), get(triangles, at + 2)
        block = _material(places, a)
        if block == _material(places, b) and block == _material(places, c):
            put(palettes, a, block * _EACH_MATERIAL)
            put(palettes, b, block * _EACH_MATERIAL)
            put(palettes, c, block * _EACH_MATERIAL)
        else:
            put(mixed, count, at)
            count += 1
    return count


@stage
def copy_for_mixed(
    places: Places, triangles: Numbers, mixed: Numbers, count: int, palettes: Places, sources: Numbers,
    next_copy: Numbers,
) -> int:  # fmt: skip
    """Gives mixed triangles vertices with their palettes, shared where those are equal.

    Copies are numbered from ``count`` on, and ``sources`` says what each copies. Returns the new count.
    """
    for index in range(len(mixed)):
        at = get(mixed, index)
        a = _material(places, get(triangles, at))
        b, c = _material(places, get(triangles, at + 1)), _material(places, get(triangles, at + 2))
        least, greatest = min(a, b, c), max(a, b, c)
        middle = a + b + c - least - greatest
        palette = least | (greatest if middle == least else middle) << 16 | greatest << 32
        for corner in range(at, at + 3):
            vertex = source = get(triangles, corner)
            while get(palettes, vertex) != palette and get(palettes, vertex) != UNUSED:
                if get(next_copy, vertex) == 0:
                    put(next_copy, vertex, count)
                    put(sources, count, source)
                    count += 1
                vertex = get(next_copy, vertex)
            put(palettes, vertex, palette)
            put(triangles, corner, vertex)
    return count


@inline
def write_vertex(out: Numbers, vertex: int, place: int, light: int, normal: int, others: int) -> None:
    put_word(out, VERTEX_QUARTERS * vertex, place)
    put(out, VERTEX_QUARTERS * vertex + 2, light)
    put(out, VERTEX_QUARTERS * vertex + 3, normal)
    put(out, VERTEX_QUARTERS * vertex + 4, others)


@stage
def write_vertices(
    places: Places, lights: Numbers, normals: Numbers, originals: int, count: int, palettes: Places,
    sources: Numbers, out: Numbers,
) -> None:  # fmt: skip
    for vertex in range(count):
        source, palette = vertex if vertex < originals else get(sources, vertex), get(palettes, vertex)
        own = _material(places, source)
        corner = (own > palette & 0xFFFF) + (own > (palette >> 16) & 0xFFFF)
        place = get(places, source) & 0xFFFF_FFFF_FFFF | palette << 48
        normal = get(normals, source) | corner << 24 + CORNER_SHIFT
        write_vertex(out, vertex, place, get(lights, source), normal, palette >> 16)

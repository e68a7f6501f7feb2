"""The kernel of `mesh_smooth`: surface nets on a box of float32 samples, with no materials or light.

A row of samples along z is cut into *bands* of 64 that overlap by one, so that a word has all the corners of
63 cells. A cell is named by its lowest sample, and owns the three edges that start there. Each edge that
crosses the surface and has cells all round it gives a quad.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.jit.decorators import entry, inline, stage
from voxelecs.jit.net_simd import (
    CELL_LANES,
    count_bits,
    get_pair,
    largest_sizes,
    positive_floats,
    shape_samples,
)
from voxelecs.jit.operations import bit_of, get, low_bits, lowest_bit, put, shift_down, without_lowest
from voxelecs.jit.simd import lane, load, max_fields, splat
from voxelecs.meshing.smooth.mesh import AO_MASK, MAX_SHORT_VERTICES, POSITION_BIAS
from voxelecs.meshing.smooth.triangles import VERTEX_QUARTERS, Numbers, Places, split_quad, write_vertex
from voxelecs.meshing.vertex import LIGHT_UNIT, POSITION_UNIT

Samples = NDArray[np.uint32]  # the bits of float32
Words = NDArray[np.int64]
Shape = tuple[int, int, int]

OUT_OF_RANGE = -1
_BAND = 63
_ONE = 0x3F80_0000  # 1.0
_ORIGIN = POSITION_BIAS * POSITION_UNIT * 0x0001_0001_0001
# Words kept for each band of each row: the solid samples, the edges along x, y and z that give a quad, and
# the cells that have a vertex.
_SOLID, _EDGES, _CELLS, _BAND_WORDS = 0, 1, 4, 5


@stage
def _read_signs(samples: Samples, signs: Numbers) -> bool:
    """Sets a bit for each solid sample. Returns whether all are from -1 to 1."""
    largest, whole, tail, size = splat(0), samples.size & -32, 0, 0
    for start in range(0, whole, 32):
        put(signs, start >> 5, positive_floats(samples, start))
        for at in range(start, start + 32, 8):
            largest = largest_sizes(largest, load(samples, at))
    for at in range(whole, samples.size):
        tail |= (0 < get(samples, at) < 1 << 31) << at - whole
        size = max(size, get(samples, at) & 0x7FFF_FFFF)
    put(signs, whole >> 5, tail)
    for half in range(8):
        size = max(size, (lane(largest, half >> 1) >> 32 * (half & 1)) & 0xFFFF_FFFF)
    return size <= _ONE


@inline
def _band_at(signs: Numbers, sample: int) -> int:
    at, skip = sample >> 5, sample & 31
    return shift_down(get_pair(signs, at), skip) | get(signs, at + 2) << 32 << 32 - skip


@stage
def _find_cells(signs: Numbers, shape: Shape, bands: int, rows: Words) -> tuple[int, int]:
    """Fills the rows' words. Returns the numbers of vertices and of quads."""
    nx, ny, nz = shape
    along_y, along_x, vertices, quads = _BAND_WORDS * bands, _BAND_WORDS * bands * ny, 0, 0
    for band in range(bands):
        first = _BAND * band
        cells, inner = low_bits(min(nz - 1 - first, _BAND)), low_bits(nz - 1 - first) & ~low_bits(1 - band)
        for row in range(nx * ny):
            put(rows, row * along_y + _BAND_WORDS * band + _SOLID, _band_at(signs, row * nz + first))
        for x in range(nx - 1):
            near_x, far_x = -(x > 0), -(x < nx - 2)
            for y in range(ny - 1):
                at = x * along_x + y * along_y + _BAND_WORDS * band
                a, b = get(rows, at + _SOLID), get(rows, at + along_y + _SOLID)
                c, d = get(rows, at + along_x + _SOLID), get(rows, at + along_x + along_y + _SOLID)
                near_y, far_y = -(y > 0), -(y < ny - 2)
                x_edges, y_edges = (a ^ c) & near_y & inner, (a ^ b) & near_x & inner
                z_edges = (a ^ a >> 1) & near_x & near_y & cells
                level = x_edges | y_edges | ((b ^ d) & far_y | (c ^ d) & far_x) & inner
                upright = (b ^ b >> 1) & near_x & far_y | (
                    (c ^ c >> 1) & near_y | (d ^ d >> 1) & far_y
                ) & far_x
                used = (level | level >> 1 | upright | z_edges) & cells
                put(rows, at + _EDGES, x_edges)
                put(rows, at + _EDGES + 1, y_edges)
                put(rows, at + _EDGES + 2, z_edges)
                put(rows, at + _CELLS, used)
                vertices += count_bits(used)
                quads += count_bits(x_edges & cells) + count_bits(y_edges & cells) + count_bits(z_edges)
    return vertices, quads


@stage
def _list_slab(
    samples: Samples, shape: Shape, bands: int, rows: Words, x: int, first: int, places: Places, pairs: Words,
    numbers: Numbers, edges: Numbers,
) -> tuple[int, int]:  # fmt: skip
    """Numbers the vertices of the cells at x from ``first`` on, and lists their samples and edges.

    An edge is 8 times its cell's index in ``numbers``, plus twice its axis, plus 1 if it starts in the solid.
    Returns how many vertices and edges there are.
    """
    _, ny, nz = shape
    stride, count, edge_count = len(pairs) >> 2, 0, 0
    for y in range(ny - 1):
        for band in range(bands):
            at, foot = ((x * ny + y) * bands + band) * _BAND_WORDS, _BAND * band
            left, solid = get(rows, at + _CELLS), get(rows, at + _SOLID)
            row, slot = (x * ny + y) * nz + foot, ((x & 1) * ny + y) * nz + foot
            place = _ORIGIN + (x << 8 | y << 24 | foot << 40)
            while left:
                z = lowest_bit(left)
                for pair in range(4):
                    put(
                        pairs,
                        pair * stride + count,
                        get_pair(samples, row + z + ((pair >> 1) * ny + (pair & 1)) * nz),
                    )
                put(places, first + count, place + (z << 40))
                put(numbers, slot + z, first + count)
                for axis in range(3):  # with no branch: the next edge overwrites one that gives no quad
                    put(edges, edge_count, 8 * (slot + z) + 2 * axis + bit_of(solid, z))
                    edge_count += bit_of(get(rows, at + _EDGES + axis), z)
                left, count = without_lowest(left), count + 1
    return count, edge_count


@inline
def _set_steps(steps: Words, x_step: int, y_step: int) -> None:
    """For each kind of edge: the steps in ``numbers`` to its quad's second and fourth corner."""
    backwards = x_step, y_step, -1
    for axis in range(3):
        for solid in range(2):
            put(steps, 4 * axis + 2 * solid, backwards[(axis + 1 + solid) % 3])
            put(steps, 4 * axis + 2 * solid + 1, backwards[(axis + 2 - solid) % 3])


@stage
def _write_triangles(
    places: Places, numbers: Numbers, edges: Numbers, count: int, steps: Words, indices: NDArray[Any], at: int
) -> None:
    for index in range(count):
        edge = get(edges, index)
        slot, second, fourth = edge >> 3, get(steps, 2 * (edge & 7)), get(steps, 2 * (edge & 7) + 1)
        a, b = get(numbers, slot + second + fourth), get(numbers, slot + second)
        split_quad(places, a, b, get(numbers, slot), get(numbers, slot + fourth), indices, at + 6 * index)


@stage
def _write_vertices(places: Places, normals: Numbers, count: int, out: Numbers) -> tuple[int, int]:
    """Returns the greatest fields of the places, and of their complements."""
    highest = lowest = splat(0)
    for vertex in range(count):
        place = get(places, vertex)
        write_vertex(out, vertex, place, 15 * LIGHT_UNIT, get(normals, vertex) | AO_MASK << 24, 0)
        highest, lowest = max_fields(highest, splat(place)), max_fields(lowest, ~splat(place))
    return lane(highest, 0), lane(lowest, 0)


@entry(types.Array(types.uint32, 3, "C", readonly=True))
def mesh_samples(samples: Samples) -> tuple[Numbers, int, int, int, int]:
    """Meshes from 2 to 255 samples a side.

    Returns an array of the vertices and then the indices; the numbers of vertices, which may be
    `OUT_OF_RANGE`, and of triangles; and the places of the lowest and highest corner of their bounds.
    """
    nx, ny, nz = shape = samples.shape
    bands, signs = (nz + _BAND - 2) // _BAND, np.empty((samples.size >> 5) + 3, np.uint32)
    if not _read_signs(samples, signs):
        return signs, OUT_OF_RANGE, 0, 0, 0
    rows = np.empty(nx * ny * bands * _BAND_WORDS, np.int64)
    count, quads = _find_cells(signs, shape, bands, rows)

    start, wide, slab = VERTEX_QUARTERS * count, count > MAX_SHORT_VERTICES, min(ny * nz, count) + CELL_LANES
    out = np.empty(start + (3 + 3 * wide) * quads, np.uint32)
    indices, short_indices = out[start:], out[start:].view(np.uint16)
    places, normals = np.empty(count + CELL_LANES, np.int64), np.empty(count + CELL_LANES, np.uint32)
    pairs, edges = np.empty(4 * slab, np.int64), np.empty(3 * slab, np.uint32)
    numbers, steps = np.empty(2 * ny * nz, np.uint32), np.empty(12, np.int64)  # for two slabs of cells
    first = written = 0
    for x in range(nx - 1):
        found, edge_count = _list_slab(samples, shape, bands, rows, x, first, places, pairs, numbers, edges)
        for at in range(0, found, CELL_LANES):
            shape_samples(pairs, at, slab, places, normals, first + at)
        _set_steps(steps, (1 - 2 * (x & 1)) * ny * nz, -nz)
        if wide:
            _write_triangles(places, numbers, edges, edge_count, steps, indices, written)
        else:
            _write_triangles(places, numbers, edges, edge_count, steps, short_indices, written)
        first, written = first + found, written + 6 * edge_count
    highest, lowest = _write_vertices(places, normals, count, out)
    return out, count, 2 * quads, ~lowest, highest

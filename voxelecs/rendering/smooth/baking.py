"""Kernels that unpack smooth ground on the CPU, as smooth.vert does on the graphics card.

A *look* is a block, the face of it whose picture is shown, and the face of a cube whose uvs are taken. It is
packed as ``(block * 6 + face) * 6 + projection``. The main thread runs these, so they keep the GIL.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba import from_dtype, types
from numpy.typing import NDArray

from voxelecs.jit.decorators import entry, inline, routine
from voxelecs.meshing.smooth.mesh import AO_MASK, CORNER_SHIFT, POSITION_BIAS, SMOOTH_VERTEX
from voxelecs.meshing.smooth.slopes import FLAT_RISE
from voxelecs.meshing.vertex import OPENNESS_BRIGHTNESS, POSITION_UNIT

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]
Integers = NDArray[np.int32]
Records = NDArray[Any]
Vector = tuple[float, float, float]

# `rise` is the upward part of the normal. `color` is the mean of its own block's pictures, up to 255.
POINT = np.dtype([("position", "f4", 3), ("normal", "f4", 3), ("rise", "f4"), ("color", "f4", 3)])
# `to_uv` has a row for u and one for v, each a factor for x, y and z and then an offset. `gain` multiplies
# a vertex's colour.
LOOK = np.dtype([("to_uv", "f4", 8), ("gain", "f4", 3), ("glow", "i4")])

_FADE = 0.12  # of a normal's rise, either side of `FLAT_RISE`, over which a side's colour becomes the top's
# Next to a cube, a triangle can turn far from its vertices' normals, and their projection would streak. Below
# this cosine between the two, it is projected along its own normal.
_AGREEMENT = 0.7
_AO_BRIGHTNESS = np.interp(np.linspace(0, 3, AO_MASK + 1), range(4), OPENNESS_BRIGHTNESS)
_VERTICES = types.Array(from_dtype(SMOOTH_VERTEX), 1, "C", readonly=True)
_COLORS = types.Array(types.uint8, 3, "C", readonly=True)
_POINTS, _TRIANGLES = from_dtype(POINT)[::1], types.int32[:, ::1]


@inline
def _unit(x: float, y: float, z: float) -> tuple[float, float, float, float]:
    """The unit vector, and the factor that made it so."""
    factor = 1 / max(math.sqrt(x * x + y * y + z * z), 1e-6)
    return x * factor, y * factor, z * factor, factor


@inline
def _side(x: float, y: float) -> int:
    """The upright face that a normal leans to."""
    return int(x < 0) if abs(x) > abs(y) else 2 + int(y < 0)


@inline
def _own_block(vertex: Any) -> int:
    corner = vertex["shade"] >> CORNER_SHIFT
    return int(np.int64(vertex["block"] if corner == 0 else vertex["others"][int(corner > 1)]))


@routine
def _numbered(keys: NDArray[np.int64]) -> tuple[Integers, NDArray[np.int64]]:
    """Each key's index among the distinct ones, and those. It is `np.unique` without the sorting."""
    mask = 1
    while mask < 2 * len(keys):
        mask = 2 * mask + 1
    slots, numbers = np.zeros(mask + 1, np.int32), np.empty(len(keys), np.int32)
    distinct, count = np.empty(len(keys), np.int64), 0
    for index in range(len(keys)):
        slot = (keys[index] * 0x2545F4914F6CDD1D >> 33) & mask
        while slots[slot] and distinct[slots[slot] - 1] != keys[index]:
            slot = (slot + 1) & mask
        if not slots[slot]:
            distinct[count] = keys[index]
            slots[slot] = count = count + 1
        numbers[index] = slots[slot] - 1
    return numbers, distinct[:count]


@entry(_VERTICES, _COLORS, types.boolean, types.UniTuple(types.float64, 3), _POINTS, nogil=False)
def unpack_points(vertices: Records, colors: Bytes, on_planet: bool, corner: Vector, points: Records) -> None:
    """Fills a `POINT` for each vertex. `corner` is the mesh's, in cells from the planet's centre."""
    for index in range(len(vertices)):
        vertex, point = vertices[index], points[index]
        position, normal = point["position"], vertex["normal"]
        x, y, z, _ = _unit(normal[0] - 128.0, normal[1] - 128.0, normal[2] - 128.0)
        for axis, part in enumerate((x, y, z)):
            position[axis] = vertex["position"][axis] / POSITION_UNIT - POSITION_BIAS
            point["normal"][axis] = part
        rise = z
        if on_planet:
            up = _unit(position[0] + corner[0], position[1] + corner[1], position[2] + corner[2])
            rise = x * up[0] + y * up[1] + z * up[2]
        point["rise"] = rise
        block, side, level = min(_own_block(vertex), len(colors) - 1), _side(x, y), 4 + int(rise < 0)
        share = min(max(0.5 + (abs(rise) - FLAT_RISE) / (2 * _FADE), 0.0), 1.0)
        for band in range(3):
            steep, flat = colors[block, side, band], colors[block, level, band]
            point["color"][band] = steep * (1 - share) + flat * share


@inline
def _projection(a: Floats, b: Floats, c: Floats, x: float, y: float, z: float) -> int:
    """For a triangle, by its corners and by the mean of their normals."""
    ux, uy, uz, vx, vy, vz = b[0] - a[0], b[1] - a[1], b[2] - a[2], c[0] - a[0], c[1] - a[1], c[2] - a[2]
    own = _unit(uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx)
    if own[0] * x + own[1] * y + own[2] * z < _AGREEMENT:
        x, y, z, _ = own
    return 4 + int(z < 0) if abs(z) > max(abs(x), abs(y)) else _side(x, y)


@entry(_VERTICES, _POINTS, _TRIANGLES, nogil=False)
def choose_looks(vertices: Records, points: Records, indices: Integers) -> tuple[Integers, NDArray[np.int64]]:
    """For each triangle, the index of its look; and the distinct looks. It shows its commonest block."""
    looks = np.empty(len(indices), np.int64)
    for index in range(len(indices)):
        i, j, k = indices[index, 0], indices[index, 1], indices[index, 2]
        a, b, c = points[i], points[j], points[k]
        x, y, z, factor = _unit(
            a["normal"][0] + b["normal"][0] + c["normal"][0],
            a["normal"][1] + b["normal"][1] + c["normal"][1],
            a["normal"][2] + b["normal"][2] + c["normal"][2],
        )
        rise, second = (a["rise"] + b["rise"] + c["rise"]) * factor, _own_block(vertices[j])
        block = second if second == _own_block(vertices[k]) else _own_block(vertices[i])
        face = 4 + int(rise < 0) if abs(rise) > FLAT_RISE else _side(x, y)
        projection = _projection(a["position"], b["position"], c["position"], x, y, z)
        looks[index] = (block * 6 + face) * 6 + projection
    return _numbered(looks)


@entry(_TRIANGLES, types.int32[::1], types.int64, nogil=False)
def split_vertices(indices: Integers, look_of: Integers, vertex_count: int) -> Integers:
    """Makes a vertex once for each look of the triangles around it, and renumbers `indices` to match.

    Returns a row for each new vertex: the old one, the index of its look, and the old one's previous copy.
    """
    latest = np.zeros(vertex_count, np.int32)  # one more than the row of its latest copy
    copies, count = np.empty((indices.size, 3), np.int32), 0
    for index in range(len(indices)):
        for corner in range(3):
            old = indices[index, corner]
            new = latest[old] - 1
            while new >= 0 and copies[new, 1] != look_of[index]:
                new = copies[new, 2]
            if new < 0:
                copies[count, 0], copies[count, 1], copies[count, 2] = old, look_of[index], latest[old] - 1
                new, latest[old], count = count, count + 1, count + 1
            indices[index, corner] = new
    return copies[:count]


@entry(_VERTICES, _POINTS, _TRIANGLES, from_dtype(LOOK)[::1], types.float32[::1], nogil=False)
def bake_vertices(
    vertices: Records, points: Records, copies: Integers, looks: Records, face_shade: Floats
) -> tuple[Floats, Bytes, Floats, Bytes]:
    """The `Ground.columns` of the vertices that `split_vertices` has listed."""
    places, shade = np.empty((len(copies), 5), np.float32), np.empty(len(copies), np.float32)
    tint, light = np.empty((len(copies), 4), np.uint8), np.empty((len(copies), 4), np.uint8)
    for new in range(len(copies)):
        vertex, point, look = vertices[copies[new, 0]], points[copies[new, 0]], looks[copies[new, 1]]
        to_uv, glow = look["to_uv"], look["glow"]
        u, v, facing = to_uv[3], to_uv[7], 0.0
        for axis in range(3):
            places[new, axis] = along = point["position"][axis]
            u, v, part = u + to_uv[axis] * along, v + to_uv[4 + axis] * along, point["normal"][axis]
            facing += part * part * face_shade[2 * axis + int(part < 0)]
            tint[new, axis] = min(point["color"][axis] * look["gain"][axis] + 0.5, 255.0)
            light[new, 1 + axis] = max(vertex["light"][1 + axis], glow)
        places[new, 3], places[new, 4], tint[new, 3], light[new, 0] = u, v, 255, vertex["light"][0]
        shade[new] = 1.0 if glow else facing * _AO_BRIGHTNESS[vertex["shade"] & AO_MASK]
    return places, tint, shade, light


@entry(_VERTICES, _TRIANGLES, nogil=False)
def open_edges(vertices: Records, indices: Integers) -> Integers:
    """The edges that only one triangle has. Edge ``3 * t + k`` starts at corner `k` of triangle `t`."""
    positions = np.empty(len(vertices), np.int64)
    for index in range(len(vertices)):
        position = vertices[index]["position"]
        positions[index] = np.int64(position[0]) | np.int64(position[1]) << 16 | np.int64(position[2]) << 32
    welded, distinct = _numbered(positions)
    # Each point has a linked list of the edges that lead to points with higher numbers.
    latest, previous = np.zeros(len(distinct), np.int32), np.empty(indices.size, np.int32)
    ends, is_open = np.empty(indices.size, np.int32), np.zeros(indices.size, np.uint8)
    for index in range(len(indices)):
        for corner in range(3):
            a, b = welded[indices[index, corner]], welded[indices[index, corner + 1 if corner < 2 else 0]]
            low, high, edge = min(a, b), max(a, b), 3 * index + corner
            twin = latest[low] - 1
            while twin >= 0 and ends[twin] != high:
                twin = previous[twin]
            if twin >= 0:
                is_open[twin] = 0
            else:
                ends[edge], previous[edge], is_open[edge] = high, latest[low] - 1, 1
                latest[low] = edge + 1
    count = 0
    for edge in range(indices.size):
        ends[count] = edge
        count += int(is_open[edge] != 0)
    return ends[:count]

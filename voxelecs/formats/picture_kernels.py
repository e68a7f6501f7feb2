"""A triangle rasteriser with a depth buffer, textures, cut-outs and blending that needs no sorting.

Each sample keeps its nearest opaque colour and its nearest blended one. The blended colours between those
two are averaged by their opacity, which is exact for two layers and close for more.

Depth is kept as *nearness*, one over the distance along the camera's axis. It is linear across the picture,
and is 0 where nothing has been drawn.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba import from_dtype, types
from numpy.typing import NDArray

from voxelecs.jit.decorators import entry, inline

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Records = NDArray[Any]
Point = tuple[float, float]

OPAQUE_SAMPLE = np.dtype([("nearness", "f4"), ("color", "u1", 4)])
# `front` is the nearest layer's colour from 0 to 255, and its opacity from 0 to 1. `sums` adds up the others'
# colours times their opacities, and their opacities. `cover` is how much those others hide together.
BLENDED_SAMPLE = np.dtype([("nearness", "f4"), ("front", "f4", 4), ("sums", "f4", 4), ("cover", "f4")])

BLENDED, TWO_SIDED, CUT_OUT = 1, 2, 4
CUTOFF = 0.45  # the least opacity that a cut-out shows, as on the terrain
# Where a sample lies in its square. It is off the middle so that no edge of a voxel passes exactly through
# it, and so each sample belongs to just one of two triangles that share an edge.
SAMPLE_X, SAMPLE_Y = 0.500137, 0.500371
_NARROW = 8  # samples; across fewer, testing them all is quicker than `_row_span`


def _read_only(item: Any, dimensions: int) -> Any:
    return types.Array(item, dimensions, "C", readonly=True)


_OPAQUE, _BLENDED = from_dtype(OPAQUE_SAMPLE)[:, ::1], from_dtype(BLENDED_SAMPLE)[:, ::1]


@inline
def _dot(matrix: NDArray[np.float64], row: int, positions: Floats, vertex: int) -> Any:
    x, y, z = positions[vertex, 0], positions[vertex, 1], positions[vertex, 2]
    return matrix[row, 0] * x + matrix[row, 1] * y + matrix[row, 2] * z + matrix[row, 3]


@inline
def _projected(matrix: NDArray[np.float64], positions: Floats, vertex: int) -> tuple[float, float, float]:
    """A vertex's column, row and nearness. Samples lie at whole columns and rows."""
    nearness = 1 / _dot(matrix, 2, positions, vertex)
    column, row = _dot(matrix, 0, positions, vertex), _dot(matrix, 1, positions, vertex)
    return column * nearness - SAMPLE_X, row * nearness - SAMPLE_Y, nearness


@inline
def _crossing(a: Point, b: Point, y: int) -> tuple[float, float]:
    """The least and greatest column at which an edge meets a row."""
    if a[1] == b[1] or not min(a[1], b[1]) <= y <= max(a[1], b[1]):
        return math.inf, -math.inf  # the ends of a level edge are on the other two
    x = a[0] + (b[0] - a[0]) * (y - a[1]) / (b[1] - a[1])
    return x, x


@inline
def _row_span(a: Point, b: Point, c: Point, y: int, left: int, right: int) -> tuple[int, int]:
    """The first and last column of a triangle in a row, rounded outwards and kept from `left` to `right`."""
    ab, bc, ca = _crossing(a, b, y), _crossing(b, c, y), _crossing(c, a, y)
    low, high = min(ab[0], bc[0], ca[0], right), max(ab[1], bc[1], ca[1], left)
    return math.floor(max(low, left)), math.ceil(min(high, right))


@inline
def _texel(image: Bytes, u: float, v: float) -> tuple[int, int]:
    """The row and column of a repeating texture whose top row is first."""
    height, width = image.shape[0], image.shape[1]
    row = height - 1 - min(int((v - math.floor(v)) * height), height - 1)
    return row, min(int((u - math.floor(u)) * width), width - 1)


@inline
def _add_behind(sample: Any, red: float, green: float, blue: float, alpha: float) -> None:
    sample.sums[0] += red * alpha
    sample.sums[1] += green * alpha
    sample.sums[2] += blue * alpha
    sample.sums[3] += alpha
    sample.cover += (1 - sample.cover) * alpha


@inline
def _blend(sample: Any, nearness: float, red: float, green: float, blue: float, alpha: float) -> None:
    if nearness <= sample.nearness:
        _add_behind(sample, red, green, blue, alpha)
        return
    front = sample.front
    _add_behind(sample, front[0], front[1], front[2], front[3])
    sample.nearness = nearness
    front[0], front[1], front[2], front[3] = red, green, blue, alpha


@entry(
    _OPAQUE,
    _BLENDED,
    _read_only(types.float64, 2),
    _read_only(types.uint32, 2),
    _read_only(types.float32, 2),
    _read_only(types.float32, 2),
    _read_only(types.uint8, 2),
    _read_only(types.float32, 1),
    _read_only(types.uint8, 3),
    _read_only(types.uint8, 3),
    types.int64,
)
def draw_triangles(
    opaque: Records,
    blended: Records,
    matrix: NDArray[np.float64],
    triangles: NDArray[np.uint32],
    positions: Floats,
    uvs: Floats,
    colors: Bytes,
    light: Floats,
    image: Bytes,
    emission: Bytes,
    flags: int,
) -> None:
    """Draw triangles that lie wholly in front of the eye. Blended ones must come after all opaque ones.

    Args:
        opaque: `OPAQUE_SAMPLE` (H, W), top row first.
        blended: `BLENDED_SAMPLE` (H, W). It is touched only with `BLENDED`.
        matrix: (3, 4): from a position to its column times its distance, its row likewise, and its distance.
        triangles: (T, 3) vertex numbers, counter-clockwise from outside.
        positions: (V, 3).
        uvs: (V, 2).
        colors: (V, 4). Each triangle has the colour of its first vertex.
        light: (V,): what multiplies the colour.
        image: The RGBA texture.
        emission: An RGB texture that is added after lighting.
        flags: Any of `BLENDED`, `TWO_SIDED` and `CUT_OUT`.
    """
    height, width = opaque.shape
    for number in range(len(triangles)):
        a, b, c = triangles[number, 0], triangles[number, 1], triangles[number, 2]
        ax, ay, a_near = _projected(matrix, positions, a)
        bx, by, b_near = _projected(matrix, positions, b)
        cx, cy, c_near = _projected(matrix, positions, c)
        area = (cx - ax) * (by - ay) - (bx - ax) * (cy - ay)  # positive from the front, as rows run down
        if area == 0 or (area < 0 and not flags & TWO_SIDED):
            continue
        scale = 1 / area
        left, right = max(math.ceil(min(ax, bx, cx)), 0), min(math.floor(max(ax, bx, cx)), width - 1)
        top, bottom = max(math.ceil(min(ay, by, cy)), 0), min(math.floor(max(ay, by, cy)), height - 1)
        for y in range(top, bottom + 1):
            first, last = left, right
            if right - left > _NARROW:
                first, last = _row_span((ax, ay), (bx, by), (cx, cy), y, left, right)
            for x in range(first, last + 1):
                # The corners' weights, each times its nearness, so that textures are in perspective.
                wa = ((cx - x) * (by - y) - (bx - x) * (cy - y)) * scale * a_near
                wb = ((ax - x) * (cy - y) - (cx - x) * (ay - y)) * scale * b_near
                wc = ((bx - x) * (ay - y) - (ax - x) * (by - y)) * scale * c_near
                nearness = wa + wb + wc
                if min(wa, wb, wc) < 0 or np.float32(nearness) <= opaque[y, x].nearness:
                    continue
                distance = 1 / nearness
                u = (wa * uvs[a, 0] + wb * uvs[b, 0] + wc * uvs[c, 0]) * distance
                v = (wa * uvs[a, 1] + wb * uvs[b, 1] + wc * uvs[c, 1]) * distance
                row, column = _texel(image, u, v)
                alpha = image[row, column, 3] * (colors[a, 3] / 255**2)
                if (flags & CUT_OUT and alpha < CUTOFF) or (flags & BLENDED and alpha == 0):
                    continue
                lit = (wa * light[a] + wb * light[b] + wc * light[c]) * distance / 255
                i, j = _texel(emission, u, v)
                red = min(lit * image[row, column, 0] * colors[a, 0] + emission[i, j, 0], 255.0)
                green = min(lit * image[row, column, 1] * colors[a, 1] + emission[i, j, 1], 255.0)
                blue = min(lit * image[row, column, 2] * colors[a, 2] + emission[i, j, 2], 255.0)
                if flags & BLENDED:
                    _blend(blended[y, x], nearness, red, green, blue, alpha)
                else:
                    sample = opaque[y, x]
                    sample.nearness = nearness
                    sample.color[0], sample.color[1], sample.color[2] = red + 0.5, green + 0.5, blue + 0.5


@entry(_OPAQUE, _BLENDED, _read_only(types.uint8, 1), types.uint8[:, :, ::1])
def resolve(opaque: Records, blended: Records, background: Bytes, pixels: Bytes) -> None:
    """Lay each sample's colours over the background, and average each square of samples into an RGB pixel.

    `blended` may be empty.
    """
    samples = opaque.shape[0] // pixels.shape[0]
    for row in range(pixels.shape[0]):
        for column in range(pixels.shape[1]):
            for channel in range(3):
                total = 0.0
                for y in range(row * samples, (row + 1) * samples):
                    for x in range(column * samples, (column + 1) * samples):
                        under = opaque[y, x]
                        level = float(under.color[channel] if under.nearness > 0 else background[channel])
                        if len(blended) and blended[y, x].nearness > 0:
                            over = blended[y, x]
                            if over.cover > 0:
                                level += (over.sums[channel] / over.sums[3] - level) * over.cover
                            level += (over.front[channel] - level) * over.front[3]
                        total += level
                pixels[row, column, channel] = min(total / samples**2 + 0.5, 255.0)

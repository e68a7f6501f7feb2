"""Gives each voxel of the shell the mean colour of the surface inside it, weighted by area."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, types

from voxelecs.features.voxelizing.bit_grids import GRID, RANKS, is_set, rank_of
from voxelecs.features.voxelizing.borders import NUDGES, nudged_corners
from voxelecs.features.voxelizing.clipping import MAX_CORNERS, cut_off, layers_of
from voxelecs.features.voxelizing.fitting import Fitted
from voxelecs.features.voxelizing.geometry import POINTS, TRIANGLES, normal_of, point_at
from voxelecs.features.voxelizing.limits import MAX_SAMPLES
from voxelecs.features.voxelizing.paint import STYLE
from voxelecs.features.voxelizing.parts import Wrap
from voxelecs.jit.bits import NONE, ONE
from voxelecs.jit.decorators import entry, inline, stage
from voxelecs.jit.vectors import Vector, cross, dot, minus, scaled

_CANDIDATES = 3  # flat colours whose areas a voxel keeps apart
# Flat paint has no sums and no need of its holes, so its candidates take their place in memory.
_FIELDS: Any = {
    "red": (np.float32, 0),  # each channel times area
    "green": (np.float32, 4),
    "blue": (np.float32, 8),
    "alpha": (np.float32, 12),
    "weight": (np.float32, 16),  # the area that has no holes
    "holes": (np.float32, 20),  # the area that is cut out
    "candidates": ((np.uint32, _CANDIDATES), 0),  # RGBA, with red in the lowest byte
    "areas": ((np.float32, _CANDIDATES), 12),  # of each candidate
    "is_seen": (np.bool_, 24),
    "is_sealed": (np.bool_, 25),  # whether it has any of a surface that is neither cut out nor blended
}
SUMS = np.dtype(_FIELDS, align=True)
_SUMS = from_dtype(SUMS)[::1]
_CLAMP, _MIRROR = int(Wrap.CLAMP), int(Wrap.MIRROR)
# Multiples of these, modulo 1, cover a square evenly however many are taken: the R2 sequence.
_STEP_S, _STEP_T = 0.7548776662466927, 0.5698402909980532
_LEAST_COVER = 1 / 3  # a voxel of a cut-out stays if this much of its surface does; a half thins foliage out
_FEW_HOLES = 0.05  # of a triangle's area, as where it strays over the edge of its place in an atlas
_NEARLY_OPAQUE = 242  # from here up, glass would look the same and cost more to draw
# Texture samples for a square voxel. Small models take more, since each of their voxels covers more texels.
_SAMPLES_A_SIDE, _LEAST_SAMPLES, _MOST_SAMPLES = 2**21, 32, 4096

Pair = tuple[float, float]
Color = tuple[float, float, float, float]


class Surface(NamedTuple):
    """One triangle. A point's barycentric s and t are its offset from `origin` times `to_s` and `to_t`."""

    origin: Vector
    to_s: Vector
    to_t: Vector
    area: float
    colors: Any
    uvs: Any
    style: Any
    texels: Any
    samples: float  # of the texture, for a square voxel
    is_flat: bool


def samples_for(mesh: Fitted) -> float:
    """Return the most texture samples for a square voxel. A mesh of very many layers gets fewer."""
    wanted = min(max(_SAMPLES_A_SIDE / max(mesh.shape) ** 2, _LEAST_SAMPLES), _MOST_SAMPLES)
    return min(wanted, MAX_SAMPLES / mesh.work)


@inline
def _texel_along(coordinate: float, count: int, wrap: int) -> int:
    if wrap == _MIRROR:
        coordinate = 1 - abs(coordinate - 2 * np.floor(coordinate / 2) - 1)
    elif wrap != _CLAMP:
        coordinate -= np.floor(coordinate)
    return min(max(int(coordinate * count), 0), count - 1)


@inline
def _blend(corners: Any, channel: int, place: Pair) -> float:
    (s, t), first = place, np.float64(corners[0, channel])
    return float(first + s * (corners[1, channel] - first) + t * (corners[2, channel] - first))


@inline
def _uv_at(uvs: Any, place: Pair) -> Pair:
    return _blend(uvs, 0, place), _blend(uvs, 1, place)


@inline
def _mean_texel(a: Pair, b: Pair, c: Pair, samples: int, least_alpha: float, surface: Surface) -> Any:
    """The mean RGBA, from 0 to 1, of a triangle of a texture less its holes, and the share that is left."""
    style, texels = surface.style, surface.texels
    red = green = blue = alpha = np.int64(0)
    kept = 0
    p = q = 1 / 3
    for _ in range(samples):
        i, j = (p, q) if p + q < 1 else (1 - p, 1 - q)
        column = _texel_along(a[0] + i * (b[0] - a[0]) + j * (c[0] - a[0]), style.width, style.wrap_u)
        row = _texel_along(a[1] + i * (b[1] - a[1]) + j * (c[1] - a[1]), style.height, style.wrap_v)
        texel = texels[np.uint64(style.start + row * style.width + column)]
        if texel[3] >= least_alpha:
            red, green, blue = red + np.int64(texel[0]), green + np.int64(texel[1]), blue + np.int64(texel[2])
            alpha, kept = alpha + np.int64(texel[3]), kept + 1
        p, q = p + _STEP_S, q + _STEP_T
        p, q = p - np.floor(p), q - np.floor(q)
    scale = 1 / (255 * max(kept, 1))
    return (red * scale, green * scale, blue * scale, alpha * scale), kept / samples


@inline
def _byte(value: float) -> int:
    return min(max(int(value + 0.5), 0), 255)


@inline
def _vote(color: Color, area: float, sums: Any) -> None:
    """Count area for a flat colour, by the Space-Saving algorithm.

    A new colour takes over the candidate with the least area. So the counts are exact while there is room,
    and a colour that has over half of the area always ends in the lead.
    """
    packed = _byte(color[0]) | _byte(color[1]) << 8 | _byte(color[2]) << 16 | _byte(color[3]) << 24
    chosen = 0
    for place in range(_CANDIDATES):
        if sums.candidates[place] == packed:
            chosen = place
            break
        if sums.areas[place] < sums.areas[chosen]:
            chosen = place
    sums.candidates[chosen] = packed
    sums.areas[chosen] += area


@inline
def _add_piece(a: Pair, b: Pair, c: Pair, surface: Surface, sums: Any) -> float:
    """Add a triangle within one voxel, given by barycentric coordinates. Returns the area of its holes."""
    colors, uvs, style = surface.colors, surface.uvs, surface.style
    area = max(abs((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])) * surface.area, 1e-20)
    middle = (a[0] + b[0] + c[0]) * (1 / 3), (a[1] + b[1] + c[1]) * (1 / 3)
    red, green = _blend(colors, 0, middle), _blend(colors, 1, middle)
    blue, alpha = _blend(colors, 2, middle), _blend(colors, 3, middle)
    cover = 1.0 if alpha + 1e-3 >= style.cutoff else 0.0
    if style.width and cover:
        samples, least = int(area * surface.samples) + 1, 255 * style.cutoff / (alpha + 1e-3)
        texel, cover = _mean_texel(_uv_at(uvs, a), _uv_at(uvs, b), _uv_at(uvs, c), samples, least, surface)
        red, green, blue, alpha = red * texel[0], green * texel[1], blue * texel[2], alpha * texel[3]
    holes = area * (1 - cover)
    if not surface.is_flat:
        sums.holes += holes
    if cover:
        area, alpha = area * cover, alpha if style.blended else 255.0
        sums.is_seen = True
        sums.is_sealed |= style.cutoff == 0
        if surface.is_flat:
            _vote((red, green, blue, alpha), area, sums)
        else:
            sums.red, sums.green = sums.red + red * area, sums.green + green * area
            sums.blue, sums.alpha = sums.blue + blue * area, sums.alpha + alpha * area
            sums.weight += area
    return holes


@inline
def _barycentric(polygon: Any, corner: int, surface: Surface) -> Pair:
    offset = minus(point_at(polygon, corner), surface.origin)
    return dot(offset, surface.to_s), dot(offset, surface.to_t)


@inline
def _add_polygon(polygon: Any, count: int, surface: Surface, sums: Any) -> float:
    holes = 0.0
    first, previous = _barycentric(polygon, 0, surface), _barycentric(polygon, 1, surface)
    for corner in range(2, count):
        place = _barycentric(polygon, corner, surface)
        holes += _add_piece(first, previous, place, surface, sums)
        previous = place
    return holes


@inline
def _next_layer(polygon: Any, count: int, axis: int, layer: int, last: int, scratch: Any) -> Any:
    """Take a layer off a polygon. Returns that piece and the rest, each with its number of corners."""
    if layer == last or count < 3:
        return polygon, count, polygon, 0
    piece, rest = scratch[axis, 2], scratch[axis, layer & 1]
    in_piece, in_rest = cut_off(polygon, count, axis, layer + 1, piece, rest)
    return piece, in_piece, rest, in_rest


@stage
def _add_triangle(surface: Surface, scratch: Any, shell: Any, ranks: Any, sums: Any) -> float:
    """Cut the triangle in `scratch[3, 0]` into slabs, columns and voxels. Returns the area of its holes."""
    triangle, in_triangle, holes = scratch[3, 0], 3, 0.0
    x0, x1 = layers_of(triangle, in_triangle, 0)
    for x in range(x0, x1 + 1):
        slab, in_slab, triangle, in_triangle = _next_layer(triangle, in_triangle, 0, x, x1, scratch)
        y0, y1 = layers_of(slab, in_slab, 1)
        for y in range(y0, y1 + 1):
            column, in_column, slab, in_slab = _next_layer(slab, in_slab, 1, y, y1, scratch)
            z0, z1 = layers_of(column, in_column, 2)
            for z in range(z0, z1 + 1):
                piece, in_piece, column, in_column = _next_layer(column, in_column, 2, z, z1, scratch)
                if in_piece >= 3 and is_set(shell, x, y, z):
                    holes += _add_polygon(piece, in_piece, surface, sums[rank_of(shell, ranks, x, y, z)])
    return holes


@inline
def _samples_per_area(uvs: Any, style: Any, area: float, most: float) -> float:
    """One for each texel. Lengths count too, since a texture may be stretched along a line."""
    du1, dv1 = (uvs[1, 0] - uvs[0, 0]) * style.width, (uvs[1, 1] - uvs[0, 1]) * style.height
    du2, dv2 = (uvs[2, 0] - uvs[0, 0]) * style.width, (uvs[2, 1] - uvs[0, 1]) * style.height
    longest = max(abs(du1), abs(dv1), abs(du2), abs(dv2))
    return float(min(max(abs(du1 * dv2 - du2 * dv1) / area, 2 * longest / math.sqrt(area)), most))


@entry(
    POINTS,
    TRIANGLES,
    NUDGES,
    types.uint8[:, :, ::1],
    types.float32[:, :, ::1],
    types.int32[::1],
    from_dtype(STYLE)[::1],
    types.uint8[:, ::1],
    types.boolean,
    types.float64,
    GRID,
    RANKS,
    _SUMS,
    types.boolean[::1],
)
def sum_colors(
    points: Any,
    triangles: Any,
    nudges: Any,
    colors: Any,
    uvs: Any,
    style_numbers: Any,
    styles: Any,
    texels: Any,
    is_flat: bool,
    most_samples: float,
    shell: Any,
    ranks: Any,
    sums: Any,
    is_whole: Any,
) -> None:
    """Add triangles to the `sums` of the shell's voxels, with up to `most_samples` a square voxel.

    `is_whole` is told which triangles have next to no holes.
    """
    scratch, no_uvs = np.empty((4, 3, MAX_CORNERS, 3)), np.zeros((3, 2), np.float32)
    for number in range(len(triangles)):
        corners = a, b, c = nudged_corners(points, triangles, nudges, number)
        for corner in range(3):
            for axis in range(3):
                scratch[3, 0, corner, axis] = corners[corner][axis]
        normal = normal_of(a, b, c)
        inverse, area = scaled(normal, 1 / dot(normal, normal)), math.sqrt(dot(normal, normal)) / 2
        to_s, to_t = cross(minus(c, a), inverse), cross(inverse, minus(b, a))
        style = styles[style_numbers[number]]
        own_uvs = uvs[number] if style.width else no_uvs
        samples = _samples_per_area(own_uvs, style, area, most_samples)
        surface = Surface(a, to_s, to_t, area, colors[number], own_uvs, style, texels, samples, is_flat)
        is_whole[number] = _add_triangle(surface, scratch, shell, ranks, sums) <= _FEW_HOLES * area


@inline
def _winner(sums: Any) -> tuple[int, int, int, int]:
    best = 0
    for place in range(1, _CANDIDATES):
        if sums.areas[place] > sums.areas[best]:
            best = place
    packed = int(np.int64(sums.candidates[best]))
    return packed & 255, packed >> 8 & 255, packed >> 16 & 255, packed >> 24


@inline
def _mean(sums: Any) -> tuple[int, int, int, int]:
    scale = 1 / sums.weight
    alpha = 255 if sums.is_sealed else _byte(sums.alpha * scale)
    return _byte(sums.red * scale), _byte(sums.green * scale), _byte(sums.blue * scale), alpha


@entry(_SUMS, types.boolean, types.uint64[::1], types.uint8[:, ::1])
def finish_colors(sums: Any, is_flat: bool, shell: Any, colors: Any) -> int:
    """Clear the flattened `shell` where it is cut out. Write the other voxels' colours, and count them."""
    rank = count = 0
    for word in range(len(shell)):
        left = shell[word]
        while left != NONE:
            own, bit = sums[rank], left & (NONE - left)
            rank, left = rank + 1, left & (left - ONE)
            is_covered = is_flat or own.is_sealed or own.weight >= _LEAST_COVER * (own.weight + own.holes)
            if not (own.is_seen and is_covered):
                shell[word] ^= bit
                continue
            red, green, blue, alpha = _winner(own) if is_flat else _mean(own)
            colors[count, 0], colors[count, 1], colors[count, 2] = red, green, blue
            colors[count, 3] = 255 if alpha >= _NEARLY_OPAQUE else alpha
            count += 1
    return count

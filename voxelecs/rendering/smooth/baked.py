"""Prepares smooth ground for drawing without shaders.

A triangle has one picture, projected along one axis. The picture gives only the detail, and the vertices give
the colour, so colours still blend across the border between two blocks, or between a top and a side.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.images import picture_span
from voxelecs.blocks.registry import Blocks
from voxelecs.checks import Voxel
from voxelecs.meshing import vertex
from voxelecs.meshing.smooth.mesh import AO_MASK, POSITION_BIAS, SmoothMesh, own_blocks
from voxelecs.meshing.smooth.slopes import FLAT_RISE, faces_of
from voxelecs.rendering.baked.cutting import cut_quads
from voxelecs.rendering.baked.looks import Keys, Looks
from voxelecs.rendering.baked.vertices import TO_UV
from voxelecs.rendering.playback import GROUND_PERIOD

Floats = NDArray[np.float32]
Indices = NDArray[np.intp]

_FADE = 0.12  # of a normal's rise, either side of `FLAT_RISE`, over which a side's colour becomes the top's
_FLAP = 1 / 128  # cells
_UP = np.array((0, 0, 1), np.float32)
_NO_NORMAL = 0b01010100  # as a cube vertex's shade


class Ground(NamedTuple):
    """Smooth ground as vertices, which no two pictures share, and triangles.

    Attributes:
        places: For each vertex: x, y, z, u and v.
        tint: Its RGBA bytes.
        shade: Its brightness, from its normal and its ambient occlusion.
        light: Its sky, red, green and blue light, up to 255.
        indices: (T, 3) vertices.
        keys: Each triangle's key for `Looks.state`.
        overlays: Its key for `Looks.overlay_state`, or -1; None if no block has a glow mask.
    """

    places: Floats
    tint: NDArray[np.uint8]
    shade: Floats
    light: NDArray[np.uint8]
    indices: Indices
    keys: Keys
    overlays: Keys | None

    @property
    def columns(self) -> list[NDArray[Any]]:
        """The arrays that have a row for each vertex."""
        return [self.places, self.tint, self.shade, self.light]


def unpacked(
    mesh: SmoothMesh, corner: Voxel, step: int, blocks: Blocks, looks: Looks, face_shade: Floats, flaps: bool
) -> Ground:
    """Unpacks a mesh that has triangles. With `flaps`, its open edges overlap what lies next to them."""
    vertices, indices = mesh.vertices, mesh.indices.astype(np.intp)
    positions = vertices["position"] * np.float32(1 / vertex.POSITION_UNIT) - np.float32(POSITION_BIAS)
    normals = _unit(vertices["normal"] - np.float32(128))
    up = _unit(positions * step + np.array(corner, np.float32)) if looks.on_planet else _UP
    rises = (normals * up).sum(axis=1)
    own = own_blocks(vertices)

    first, second, third = own[indices].T
    shown = np.where(second == third, second, first)
    corners, sums = positions.take(indices.T, axis=0), normals.take(indices.T, axis=0).sum(axis=0)
    lengths = np.maximum(np.linalg.norm(sums, axis=1), 1e-6)
    faces = faces_of(sums / lengths[:, None], rises.take(indices.T).sum(axis=0) / lengths)
    projections = _projections(corners, sums / lengths[:, None])
    images, inverse = np.unique(blocks.textures.face_images[shown, faces], return_inverse=True)
    spans = np.array([picture_span(blocks.textures.images[image]) for image in images], np.float32)[inverse]

    # `Looks` knows only cubes. For it, a triangle is a face of the voxel that numbers the picture's repeat.
    cubes = np.zeros((len(indices), 1), vertex.VERTEX)
    cubes["block"][:, 0], cubes["flags"][:, 0], cubes["shade"] = shown, faces, _NO_NORMAL
    start = np.array(corner) % GROUND_PERIOD
    repeats = (corners.mean(axis=0) * step + start) % GROUND_PERIOD // spans[:, None]
    repeats[np.arange(len(repeats)), projections // 2] = 0
    cubes["position"][:, 0] = repeats * vertex.POSITION_UNIT
    keys = looks.keys(cubes, np.zeros(len(cubes), np.int64), (0, 0, 0), 1)
    overlays, keys = looks.overlays(cubes, keys, (0, 0, 0), 1), looks.ground_keys(keys)

    # A vertex is made once for each block, face and projection of the triangles around it.
    names = (indices << 24) + ((shown.astype(np.int64) * 6 + faces) * 6 + projections)[:, None]
    _, firsts, renamed = np.unique(names.ravel(), return_index=True, return_inverse=True)
    source, owner = indices.ravel()[firsts], firsts // 3
    in_cells = positions[source] + (start / step).astype(np.float32)
    uvs = np.einsum("nij,nj->ni", TO_UV[projections[owner]], in_cells) / spans[owner, None]
    tint = np.full((len(source), 4), 255, np.uint8)
    colors = _colors(blocks, own, normals, rises)[source] / looks.mean_details(keys)[owner]
    tint[:, :3] = np.minimum(colors + 0.5, 255)

    openness = (vertices["shade"] & AO_MASK) * (3 / AO_MASK)
    shade = (normals**2 * face_shade[2 * np.arange(3) + (normals < 0)]).sum(axis=1)
    shade = (shade * np.interp(openness, range(4), vertex.OPENNESS_BRIGHTNESS)).astype(np.float32)[source]
    light, glow = vertices["light"][source], looks.glow(cubes)[owner]
    shade[glow > 0] = 1
    light[:, 1:] = np.maximum(light[:, 1:], glow[:, None])
    places = np.column_stack([positions[source], uvs])
    ground = Ground(places, tint, shade, light, renamed.reshape(-1, 3), keys, overlays)
    return _with_flaps(ground, vertices["position"][source], normals[source]) if flaps else ground


def cut(ground: Ground, planes: NDArray[np.float64], corner: Voxel, step: int) -> Ground:
    """The part that lies in front of (P, 4) planes, which are in voxels."""
    quads = ground.indices[:, [0, 1, 2, 2]]
    sources, weights = cut_quads(ground.places[quads, :3].astype(np.float64) * step + corner, planes)

    def mixed(values: NDArray[Any]) -> NDArray[Any]:
        parts = weights @ values.reshape(len(values), -1)[quads[sources]] + 0.5 * (values.dtype == np.uint8)
        return np.asarray(parts.astype(values.dtype).reshape(-1, *values.shape[1:]))

    indices = (4 * np.arange(len(sources))[:, None] + vertex.QUAD_INDICES).reshape(-1, 3)
    owners = np.repeat(sources, 2)
    overlays = None if ground.overlays is None else ground.overlays[owners]
    places, tint, shade, light = map(mixed, ground.columns)
    return Ground(places, tint, shade, light, indices, ground.keys[owners], overlays)


def _projections(corners: Floats, normals: Floats) -> Indices:
    """For each triangle, the face of a cube whose uvs it takes. `normals` are its vertices' mean."""
    own = _unit(np.cross(corners[1] - corners[0], corners[2] - corners[0]))
    # Next to a cube, a triangle can turn far from its vertices' normals, and their projection would streak.
    normals = np.where((own * normals).sum(axis=1, keepdims=True) < 0.7, own, normals)
    axes = np.abs(normals).argmax(axis=1)
    return np.asarray(2 * axes + (normals[np.arange(len(axes)), axes] < 0))


def _colors(blocks: Blocks, own: NDArray[np.uint16], normals: Floats, rises: Floats) -> Floats:
    """Each vertex's mean colour, up to 255."""
    table = blocks.tables.color
    side, level = table[own, faces_of(normals, 0 * rises), :3], table[own, 4 + (rises < 0), :3]
    share = np.clip(0.5 + (np.abs(rises) - FLAT_RISE) / (2 * _FADE), 0, 1)[:, None]
    return np.asarray(side * (1 - share) + level * share, np.float32)


def _with_flaps(ground: Ground, positions: NDArray[np.uint16], normals: Floats) -> Ground:
    """Adds a narrow strip beyond each open edge, just under the surface.

    Each node's matrix is rounded differently, so without them pinholes would open between chunks.
    """
    welded = np.unique(positions.astype(np.int64) @ (1, 1 << 16, 1 << 32), return_inverse=True)[1]
    starts, ends = ground.indices.ravel(), ground.indices[:, [1, 2, 0]].ravel()
    first, second = welded[starts], welded[ends]
    names = np.minimum(first, second) << 32 | np.maximum(first, second)
    order = names.argsort()
    differs = np.diff(names[order], prepend=-1, append=-1) != 0
    edges = order[differs[:-1] & differs[1:]]  # those that only one triangle has
    owners, starts, ends = edges // 3, starts[edges], ends[edges]
    copied = np.concatenate([starts, ends])
    along = np.tile(_unit(ground.places[ends, :3] - ground.places[starts, :3]), (2, 1))
    places, tint, shade, light = (np.concatenate([values, values[copied]]) for values in ground.columns)
    places[len(positions) :, :3] += _FLAP * (np.cross(along, normals[copied]) - 0.5 * normals[copied])
    outer_starts, outer_ends = len(positions) + np.arange(len(copied)).reshape(2, -1)
    strips = np.column_stack([ends, starts, outer_starts, ends, outer_starts, outer_ends]).reshape(-1, 3)
    keys = np.concatenate([ground.keys, np.repeat(ground.keys[owners], 2)])
    overlays = None if ground.overlays is None else np.append(ground.overlays, np.full(len(strips), -1))
    return Ground(places, tint, shade, light, np.concatenate([ground.indices, strips]), keys, overlays)


def _unit(vectors: NDArray[Any]) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6), np.float32)

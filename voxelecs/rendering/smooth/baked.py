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
from voxelecs.blocks.tables import SMOOTH
from voxelecs.checks import Voxel
from voxelecs.meshing import vertex
from voxelecs.meshing.smooth.mesh import SMOOTH_VERTEX, SmoothMesh
from voxelecs.rendering.baked.cutting import cut_quads, mixed
from voxelecs.rendering.baked.looks import Keys, Looks, Quads
from voxelecs.rendering.baked.vertices import TO_UV
from voxelecs.rendering.playback import GROUND_PERIOD
from voxelecs.rendering.smooth import baking
from voxelecs.rendering.smooth.baking import Floats, Integers

_FLAP = 1 / 128  # cells
_NO_NORMAL = 0b01010100  # as a cube vertex's shade


class Ground(NamedTuple):
    """Smooth ground as vertices, which no two pictures share, and groups of triangles.

    Attributes:
        places: For each vertex: x, y, z, u and v.
        tint: Its RGBA bytes.
        shade: Its brightness, from its normal and its ambient occlusion.
        light: Its sky, red, green and blue light, up to 255.
        indices: (T, 3) vertices.
        groups: Each triangle's group.
        keys: Each group's key for `Looks.state`.
        overlays: Its key for `Looks.overlay_state`, or -1; None if no block has a glow mask.
    """

    places: Floats
    tint: NDArray[np.uint8]
    shade: Floats
    light: NDArray[np.uint8]
    indices: Integers
    groups: Integers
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
    vertices, indices = np.ascontiguousarray(mesh.vertices, SMOOTH_VERTEX), mesh.indices.astype(np.int32, "C")
    if indices.shape[1:] != (3,) or indices.view(np.uint32).max() >= len(vertices):
        raise ValueError(f"a smooth mesh's indices are not triangles of its {len(vertices)} vertices")
    points, (x, y, z) = np.empty(len(vertices), baking.POINT), np.divide(corner, step).tolist()
    baking.unpack_points(vertices, blocks.tables.color, looks.on_planet, (x, y, z), points)
    groups, packed = baking.choose_looks(vertices, points, indices)
    shown, faces, projections = packed // 36, packed // 6 % 6, packed % 6

    # `Looks` knows only cubes. For it, ground is a face of the voxel that numbers its picture's repeat.
    cubes, spans = np.zeros((len(packed), 1), vertex.VERTEX), _spans(blocks, shown, faces)
    cubes["block"][:, 0], cubes["flags"][:, 0], cubes["shade"] = shown, faces, _NO_NORMAL
    table, start = np.empty(len(packed), baking.LOOK), np.array(corner) % GROUND_PERIOD
    to_uv = TO_UV[projections] / spans[:, None, None]
    table["to_uv"] = np.dstack([to_uv, to_uv @ (start / step)]).reshape(-1, 8)
    table["gain"], table["glow"] = 1 / looks.mean_details(cubes), looks.glow(cubes)

    edges = baking.open_edges(vertices, indices) if flaps else None
    copies = baking.split_vertices(indices, groups, len(vertices))
    places, tint, shade, light = baking.bake_vertices(vertices, points, copies, table, face_shade)
    if looks.has_variants(cubes).any():  # each triangle is then a group of its own
        middles = places[:, :3].take(indices.T, axis=0).mean(axis=0) * step + start
        repeats = middles % GROUND_PERIOD // spans[groups, None]
        repeats[np.arange(len(groups)), projections[groups] // 2] = 0
        cubes, groups = cubes.take(groups, axis=0), np.arange(len(groups), dtype=np.int32)
        cubes["position"][:, 0] = repeats * vertex.POSITION_UNIT
    ground = Ground(places, tint, shade, light, indices, groups, *looks.ground_keys(cubes))
    return ground if edges is None else _with_flaps(ground, edges, points["normal"], copies[:, 0])


def cut(ground: Ground, planes: NDArray[np.float64], corner: Voxel, step: int) -> Ground:
    """The part that lies in front of (P, 4) planes, which are in voxels."""
    corners = ground.places[:, :3].astype(np.float64) * step + corner
    is_behind = (corners @ planes[:, :3].T + planes[:, 3] < 0).any(axis=1)
    is_touched = is_behind.take(ground.indices.T).any(axis=0)
    quads = ground.indices[is_touched][:, [0, 1, 2, 2]]
    sources, weights = cut_quads(corners[quads], planes)
    parts = [mixed(values.take(quads[sources], axis=0), weights) for values in ground.columns]
    halves = 4 * np.arange(len(sources))[:, None] + vertex.QUAD_INDICES
    whole = ground._replace(indices=ground.indices[~is_touched], groups=ground.groups[~is_touched])
    return _extended(whole, parts, len(corners) + halves, ground.groups[is_touched][sources])


def spread_pictures(places: Floats, quads: Quads, corner: Voxel, step: int, blocks: Blocks) -> None:
    """Changes the uvs of smooth blocks' quads, such as cut-away caps, to lay pictures as on the ground."""
    vertices = quads.ravel()
    rows = np.flatnonzero(blocks.tables.surface.take(vertices["block"]) == SMOOTH)
    if len(rows):
        ids, faces = vertices["block"][rows], vertices["flags"][rows] & vertex.FACE_MASK
        offsets = TO_UV[faces] @ (np.array(corner) % GROUND_PERIOD / step)
        places[rows, 3:] = (places[rows, 3:] + offsets) / _spans(blocks, ids, faces)[:, None]


def _spans(blocks: Blocks, ids: NDArray[Any], faces: NDArray[Any]) -> Floats:
    images, inverse = np.unique(blocks.textures.face_images[ids, faces], return_inverse=True)
    return np.array([picture_span(blocks.textures.images[image]) for image in images], np.float32)[inverse]


def _with_flaps(ground: Ground, edges: Integers, normals: Floats, sources: Integers) -> Ground:
    """Adds a narrow strip beyond each open edge, just under the surface. A vertex has its source's normal.

    Each node's matrix is rounded differently, so without them pinholes would open between chunks.
    """
    owners = edges // 3
    starts, ends = ground.indices.take(edges), ground.indices.take(3 * owners + (edges + 1) % 3)
    copied = np.concatenate([starts, ends])
    outer, outwards = [values.take(copied, axis=0) for values in ground.columns], normals[sources[copied]]
    along = np.tile(outer[0][len(edges) :, :3] - outer[0][: len(edges), :3], (2, 1))
    along /= np.maximum(np.linalg.norm(along, axis=1, keepdims=True), 1e-6)
    outer[0][:, :3] += _FLAP * (np.cross(along, outwards) - 0.5 * outwards)
    outer_starts, outer_ends = len(ground.places) + np.arange(len(copied)).reshape(2, -1)
    strips = np.column_stack([ends, starts, outer_starts, ends, outer_starts, outer_ends])
    # They are in groups of their own, which have no overlay.
    overlays = None if ground.overlays is None else np.append(ground.overlays, np.full_like(ground.keys, -1))
    doubled = ground._replace(keys=np.tile(ground.keys, 2), overlays=overlays)
    return _extended(doubled, outer, strips, ground.groups[owners] + len(ground.keys))


def _extended(ground: Ground, columns: list[NDArray[Any]], pairs: NDArray[Any], groups: Integers) -> Ground:
    """With more vertices, and (N, 6) pairs of triangles that are each in one group."""
    places, tint, shade, light = map(np.concatenate, zip(ground.columns, columns, strict=True))
    indices = np.concatenate([ground.indices, pairs.reshape(-1, 3)], dtype=np.int32)
    groups = np.concatenate([ground.groups, groups.repeat(2)])
    return Ground(places, tint, shade, light, indices, groups, ground.keys, ground.overlays)

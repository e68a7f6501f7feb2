"""A piece's meshes: cutting them out of those of its chunks, and changing their light."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs import ChunkFlag, Mesh, RawVoxels, RenderPass, ScenePresenter, VoxelWorld
from voxelecs.checks import Voxel
from voxelecs.features.debris.contents import Contents
from voxelecs.meshing.mesh import quad_normals
from voxelecs.meshing.vertex import LIGHT_UNIT, PASS_COUNT, POSITION_UNIT, VERTEX

Colors = NDArray[np.uint8]

_PAD = 2  # a model's quads may reach out of their voxel, and so out of their chunk


def cut_out(world: VoxelWorld, islands: list[Contents]) -> list[dict[Voxel, Mesh] | None]:
    """Each island's quads by chunk, from new meshes of those chunks. Call it before the islands are removed.

    An island gets None unless all its chunks are drawn. It touches no other solid block, so none of its faces
    has been merged with another's. One with smooth ground gets None too: its vertices may be shared with the
    ground that stays.
    """
    if not world.resource(ScenePresenter).is_attached:
        return [None] * len(islands)
    meshes: dict[int, dict[Voxel, Mesh]] = {}
    numbers_in: dict[Voxel, list[int]] = {}
    for number, island in enumerate(islands):
        coords = island.chunks(world.chunk_size)
        if all(_is_shown(world, coord) for coord in coords) and not island.has_ground(world.blocks):
            meshes[number] = {}
            for coord in coords:
                numbers_in.setdefault(coord, []).append(number)
    for coord, numbers in numbers_in.items():
        if (whole := world.resource(RawVoxels).mesh_chunk(coord)) is not None:
            corner = np.multiply(coord, world.chunk_size)
            cells = [islands[number].cells + (islands[number].origin - corner) for number in numbers]
            owners = _owners(whole, cells, world.chunk_size)
            for owner, mesh in _split(whole, owners, world.blocks.tables.color).items():
                meshes[numbers[owner]][coord] = mesh
    return [meshes.get(number) for number in range(len(islands))]


def _is_shown(world: VoxelWorld, coord: Voxel) -> bool:
    row = world.chunks.row_of(coord)
    return row is not None and bool(world.chunks.flags.item(row) & ChunkFlag.SHOWN)


def _owners(mesh: Mesh, groups: list[NDArray[np.int64]], size: int) -> NDArray[np.int32]:
    """For each quad of a chunk, the index of the group of cells that has it, or -1. Liquids have -1."""
    cells, labels = np.concatenate(groups), np.repeat(np.arange(len(groups)), list(map(len, groups)))
    is_near = ((cells >= -_PAD) & (cells < size + _PAD)).all(axis=1)
    cells, labels = cells[is_near], labels[is_near]
    lo, hi = cells.min(axis=0), cells.max(axis=0) + 1
    label_at = np.full(hi - lo, -1, np.int32)
    label_at[tuple((cells - lo).T)] = labels

    corners = mesh.vertices["position"].reshape(-1, 4, 3)
    a, b, c, d = corners.swapaxes(0, 1)
    middles = (a.astype(np.float32) + b + c + d) / (4 * POSITION_UNIT)
    near = np.flatnonzero(_passes(mesh) != RenderPass.LIQUID)
    for axis in range(3):
        along = middles[near, axis]
        near = near[(along >= lo[axis]) & (along <= hi[axis])]
    behind = middles[near] - quad_normals(corners[near].astype(np.float32)) / (4 * POSITION_UNIT)
    voxels = np.floor(behind).astype(np.int64)
    inside = ((voxels >= lo) & (voxels < hi)).all(axis=1)
    owners = np.full(mesh.quad_count, -1, np.int32)
    owners[near[inside]] = label_at[tuple((voxels[inside] - lo).T)]
    return owners


def _split(mesh: Mesh, owners: NDArray[np.int32], colors: Colors) -> dict[int, Mesh]:
    """The quads of each owner but -1, in their order."""
    quads = np.flatnonzero(owners >= 0)
    quads = quads[owners[quads].argsort(kind="stable")]
    found, starts = np.unique(owners[quads], return_index=True)
    words, passes = mesh.vertices.view(np.uint64).reshape(-1, 8), _passes(mesh)  # records are slow to copy
    parts = {}
    for owner, own in zip(found.tolist(), np.split(quads, starts)[1:], strict=True):
        vertices = words[own].reshape(-1).view(VERTEX)
        points = vertices["position"].T / POSITION_UNIT
        bounds: Any = tuple(points.min(axis=1).tolist()), tuple(points.max(axis=1).tolist())
        counts = tuple(np.bincount(passes[own], minlength=PASS_COUNT).tolist())
        parts[owner] = Mesh(vertices, counts, bounds, colors)
    return parts


def _passes(mesh: Mesh) -> NDArray[np.int64]:
    return np.repeat(np.arange(PASS_COUNT), mesh.quad_counts)


def relit(mesh: Mesh, change: tuple[int, ...], colors: Colors) -> Mesh:
    """A mesh with so many more levels of sky, red, green and blue light at every vertex."""
    if not any(change):
        return mesh
    smooth = mesh.smooth and type(mesh.smooth)(_relit(mesh.smooth.vertices, change), mesh.smooth.indices)
    return Mesh(_relit(mesh.vertices, change), mesh.quad_counts, mesh.bounds, colors, smooth)


def _relit(vertices: NDArray[np.void], change: tuple[int, ...]) -> NDArray[np.void]:
    result = vertices.view(np.uint32).copy().view(vertices.dtype)
    result["light"] = np.clip(result["light"] + LIGHT_UNIT * np.array(change, np.int16), 0, 255)
    return result

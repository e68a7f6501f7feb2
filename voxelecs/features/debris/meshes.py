"""A piece's meshes: cutting them out of those of its chunks, and changing their light."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs import ChunkFlag, Mesh, RawVoxels, RenderPass, ScenePresenter, VoxelWorld
from voxelecs.checks import Voxel
from voxelecs.features.debris.contents import Contents, Ids
from voxelecs.meshing.mesh import quad_normals
from voxelecs.meshing.vertex import LIGHT_UNIT, PASS_COUNT, POSITION_UNIT, VERTEX

Colors = NDArray[np.uint8]


class QuadCutter:
    """Cuts islands out of new meshes of their chunks, each of which it makes once. Use it before the edit."""

    def __init__(self, world: VoxelWorld) -> None:
        self._world = world
        self._quads: dict[Voxel, _ChunkQuads | None] = {}

    def meshes_of(self, contents: Contents) -> dict[Voxel, Mesh] | None:
        """An island's quads, by chunk; None unless all its chunks are drawn."""
        world = self._world
        if not world.resource(ScenePresenter).is_attached:
            return None
        coords = contents.chunks(world.chunk_size)
        rows = world.chunks.find(np.array(coords, np.int64))
        if (rows < 0).any() or not (world.chunks.flags[rows] & ChunkFlag.SHOWN).all():
            return None
        ids, meshes = contents.array(), {}
        for coord in coords:
            whole = self._quads_of(coord)
            if own := whole and whole.mesh_of(ids, contents.origin, world.blocks.tables.color):
                meshes[coord] = own
        return meshes

    def _quads_of(self, coord: Voxel) -> _ChunkQuads | None:
        if coord not in self._quads:
            (x, y, z), size = coord, self._world.chunk_size
            mesh = self._world.resource(RawVoxels).mesh_chunk(coord)
            self._quads[coord] = None if mesh is None else _ChunkQuads(mesh, (x * size, y * size, z * size))
        return self._quads[coord]


class _ChunkQuads:
    """A chunk's mesh, and the voxel that each of its quads belongs to.

    An island touches no other solid block, so none of its faces has been merged with another's.
    """

    def __init__(self, mesh: Mesh, corner: Voxel) -> None:
        self._words = mesh.vertices.view(np.uint64).reshape(-1, 8)  # records are copied a field at a time
        self._passes = np.repeat(np.arange(PASS_COUNT), mesh.quad_counts)
        self._positions = mesh.vertices["position"].reshape(-1, 4, 3)
        a, b, c, d = self._positions.swapaxes(0, 1)
        self._middles = (a.astype(np.float32) + b + c + d) / (4 * POSITION_UNIT)
        self._corner = corner

    def mesh_of(self, ids: Ids, origin: Voxel, colors: Colors) -> Mesh | None:
        """The quads of the voxels that are not air in an array at `origin`, without their liquids."""
        lo = np.subtract(origin, self._corner)
        near = np.flatnonzero(self._passes != RenderPass.LIQUID)
        for axis, length in enumerate(ids.shape):
            along = self._middles[near, axis]
            near = near[(along >= lo[axis]) & (along <= lo[axis] + length)]
        behind = quad_normals(self._positions[near].astype(np.float32)) / (4 * POSITION_UNIT)
        cells = np.floor(self._middles[near] - behind).astype(np.int64) - lo
        inside = ((cells >= 0) & (cells < ids.shape)).all(axis=1)
        own = near[inside][ids[tuple(cells[inside].T)] != 0]
        if not len(own):
            return None
        points = self._positions[own].reshape(-1, 3).T / POSITION_UNIT
        bounds: Any = tuple(points.min(axis=1).tolist()), tuple(points.max(axis=1).tolist())
        counts = tuple(np.bincount(self._passes[own], minlength=PASS_COUNT).tolist())
        return Mesh(self._words[own].reshape(-1).view(VERTEX), counts, bounds, colors)


def relit(mesh: Mesh, change: tuple[int, ...], colors: Colors) -> Mesh:
    """A mesh with so many more levels of sky, red, green and blue light at every vertex."""
    if not any(change):
        return mesh
    vertices = mesh.vertices.view(np.uint64).copy().view(VERTEX)
    vertices["light"] = np.clip(vertices["light"] + LIGHT_UNIT * np.array(change, np.int16), 0, 255)
    return Mesh(vertices, mesh.quad_counts, mesh.bounds, colors)

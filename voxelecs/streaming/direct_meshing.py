"""Meshes voxels at once, on the main thread, as a world's own jobs would. No chunk's row changes."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

import voxelecs
from voxelecs.checks import Voxel
from voxelecs.meshing.batch import mesh_batch
from voxelecs.meshing.lighting.sky import SkyBatch
from voxelecs.meshing.mesh import Mesh
from voxelecs.storage.chunk_map import ChunkMap, Coords
from voxelecs.storage.packing import packed_chunks
from voxelecs.streaming.light_probe import LightProbe
from voxelecs.streaming.sky_columns import SkyColumns
from voxelecs.voxels.voxel_map import VoxelMap


def mesh_chunk(world: voxelecs.VoxelWorld, coord: Voxel) -> Mesh | None:
    """See `RawVoxels.mesh_chunk`."""
    chunks, sky = world.resource(VoxelMap).resident, None
    if world.resources(SkyColumns):
        chunks, sky = world.resource(LightProbe).surroundings(coord)
    return _meshes(world, chunks, np.array([coord], np.int64), sky)[0]


def mesh_array(
    world: voxelecs.VoxelWorld, ids: NDArray[np.uint16], corner: Voxel, magnitudes: NDArray[np.uint8] | None
) -> dict[Voxel, Mesh]:
    """See `RawVoxels.mesh_array`."""
    size, sky = world.chunk_size, None
    chunks = packed_chunks(ids, corner, size, magnitudes)
    coords = np.array(list(chunks.chunks), np.int64).reshape(-1, 3)
    if world.resources(SkyColumns):
        masks = np.zeros((len(coords), 1, 3, 3, 64), np.uint64)
        masks[..., :size] = 2**size - 1
        sky = SkyBatch(coords, masks, corner[2] - 2 * size, False)  # the sky begins below it all
    meshes = zip(chunks.chunks, _meshes(world, chunks, coords, sky), strict=True)
    return {coord: mesh for coord, mesh in meshes if mesh is not None}


def _meshes(
    world: voxelecs.VoxelWorld, chunks: ChunkMap, coords: Coords, sky: SkyBatch | None
) -> list[Mesh | None]:
    settings, handles = world.chunks.context.settings, chunks.neighbourhoods(coords)
    occlusion, tables = settings.ambient_occlusion, world.blocks.tables
    return mesh_batch(
        handles, chunks.size, tables, ambient_occlusion=occlusion, sky=sky, mesher=settings.mesher
    )

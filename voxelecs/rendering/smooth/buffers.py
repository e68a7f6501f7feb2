"""Keeps smooth ground's vertices and indices in the Panda3D arrays that draw them, so they are held once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray
from panda3d.core import Geom, GeomVertexArrayData, GeomVertexData

from voxelecs.jit.bits import ids_at
from voxelecs.jit.decorators import entry
from voxelecs.meshing.smooth.mesh import SMOOTH_VERTEX, SmoothMesh, index_type
from voxelecs.rendering.geometry import triangles, vertex_format
from voxelecs.rendering.vertex_buffers import address_of, is_paged

# The first column has the name that it has for blocks, since one shader casts the shadows of both.
LAYOUT = vertex_format(
    [
        ("voxel_position", 4, Geom.NT_uint16, Geom.C_other),
        ("voxel_light", 4, Geom.NT_uint8, Geom.C_other),
        ("voxel_normal", 4, Geom.NT_uint8, Geom.C_other),
        ("voxel_others", 2, Geom.NT_uint16, Geom.C_other),
    ]
)


class _Memory:
    """The base of a numpy array over one of a Geom's arrays. It keeps the Geom alive.

    A view through the buffer protocol would hold the array's lock, and stop the draw thread.
    """

    def __init__(self, geom: Geom, address: int, size: int) -> None:
        self.geom = geom
        self.__array_interface__ = {"data": (address, True), "shape": (size,), "typestr": "|u1", "version": 3}


def move_to_geoms(meshes: Sequence[SmoothMesh]) -> None:
    """On any thread: moves the arrays of meshes into Panda3D's. They read the same afterwards."""
    if not is_paged():
        _fill([mesh for mesh in meshes if mesh.triangle_count and _stored_geom(mesh) is None], share=True)


def geom_of(mesh: SmoothMesh) -> Geom:
    """A new Geom for a mesh that has triangles. Its arrays are copied unless they have been moved.

    It shares them with a Geom that is never handed out, so Panda3D copies them if a game writes to them.
    """
    return (_stored_geom(mesh) or _fill([mesh], not is_paged())[0]).make_copy()


@entry(types.int64[:, ::1])
def copy_arrays(jobs: NDArray[np.int64]) -> None:
    """Each job is the address of a source, that of a target, and an even number of bytes."""
    for job in range(len(jobs)):
        source, target = ids_at(jobs[job, 0]), ids_at(jobs[job, 1])
        for index in range(jobs[job, 2] >> 1):
            target[index] = source[index]


def _fill(meshes: Sequence[SmoothMesh], share: bool) -> list[Geom]:
    """One call copies them all, since a worker can wait milliseconds for the GIL after each."""
    sources = list(map(_plain_arrays, meshes))
    geoms, jobs = [], []
    for vertices, indices in sources:
        array = GeomVertexArrayData(LAYOUT.get_array(0), Geom.UH_static)
        array.unclean_set_num_rows(len(vertices))
        data = GeomVertexData("smooth ground", LAYOUT, Geom.UH_static)
        data.set_array(0, array)
        geoms.append(geom := triangles(data, indices, fill=False))
        jobs.append((vertices.ctypes.data, address_of(array), vertices.nbytes))
        jobs.append((indices.ctypes.data, address_of(geom.get_primitive(0).get_vertices()), indices.nbytes))
    if jobs:
        copy_arrays(np.array(jobs, np.int64))
    if share:
        for index, (mesh, geom, (vertices, indices)) in enumerate(zip(meshes, geoms, sources, strict=True)):
            mesh._vertices = _like(vertices, _Memory(geom, *jobs[2 * index][1:]))  # noqa: SLF001
            mesh._indices = _like(indices, _Memory(geom, *jobs[2 * index + 1][1:]))  # noqa: SLF001
    return geoms


def _plain_arrays(mesh: SmoothMesh) -> tuple[NDArray[Any], NDArray[Any]]:
    """Its vertices and indices, with exactly the bytes that Panda3D's arrays take."""
    indices = np.ascontiguousarray(mesh.indices, index_type(mesh.vertex_count))
    return np.ascontiguousarray(mesh.vertices, SMOOTH_VERTEX), indices


def _like(array: NDArray[Any], memory: _Memory) -> NDArray[Any]:
    return np.asarray(memory).view(array.dtype).reshape(array.shape)


def _stored_geom(mesh: SmoothMesh) -> Geom | None:
    """The Geom that holds both of a mesh's arrays. One that was made from parts of another has none."""
    geoms: list[Geom] = []
    for array in (mesh.vertices, mesh.indices):
        whole = array.base
        if not (isinstance(whole, np.ndarray) and isinstance(whole.base, _Memory)):
            return None
        if whole.nbytes != array.nbytes or not array.flags.c_contiguous:
            return None
        geoms.append(whole.base.geom)
    return geoms[0] if geoms[0] is geoms[1] else None

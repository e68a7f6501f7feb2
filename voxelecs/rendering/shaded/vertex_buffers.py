"""Keeps a mesh's vertices in the Panda3D array that draws them, so that they are held once.

Most of the time of a copy goes on the system mapping the new memory. A worker does that, with
`move_to_arrays`, and leaves the main thread only the Geoms to make.
"""

from __future__ import annotations

import numpy as np
from numba import types
from numpy.typing import NDArray
from panda3d.core import Geom, GeomVertexArrayData, GeomVertexData, GeomVertexFormat

from voxelecs.jit.bits import words_at
from voxelecs.jit.decorators import entry
from voxelecs.meshing.mesh import Mesh
from voxelecs.meshing.vertex import VERTEX
from voxelecs.rendering.blending.geoms import Partition, blended_count, plane_or_tree
from voxelecs.rendering.geometry import vertex_data

_WORTH_SHARING = 128  # quads; a smaller mesh keeps its own copy, since making the view takes time
_WORTH_PARTITIONING = 256  # blended quads; the main thread partitions fewer in a tenth of a millisecond


class _Borrowed:
    """Exposes a Panda3D array's memory to numpy, read-only, and keeps the array alive.

    A lasting ``memoryview`` would also hold the array's lock, and stop Panda3D's draw thread.

    Attributes:
        partition: That of the blended quads, once a worker has found it. Here it lasts as long as the mesh.
    """

    def __init__(self, array: GeomVertexArrayData) -> None:
        self.array = array
        self.partition: Partition | None = None
        interface = np.frombuffer(array, np.uint8).__array_interface__  # type: ignore[call-overload]
        self.__array_interface__ = interface | {"data": (interface["data"][0], True)}  # True: read-only


@entry(types.int64[:, ::1])
def copy_words(copies: NDArray[np.int64]) -> None:
    """Each row is the address to copy to, the address to copy from, and a number of 64-bit words."""
    for i in range(len(copies)):
        target, source = words_at(copies[i, 0]), words_at(copies[i, 1])
        for word in range(copies[i, 2]):
            target[word] = source[word]


def move_to_arrays(meshes: list[Mesh], layout: GeomVertexFormat) -> None:
    """On any thread: move the vertices of new meshes, which no other code uses yet, into Panda3D arrays.

    One call copies them all, since a worker can wait milliseconds for the GIL after each.
    """
    meshes, views = list(filter(_can_share, meshes)), []
    for mesh in meshes:
        array = GeomVertexArrayData(layout.get_array(0), Geom.UH_static)
        array.unclean_set_num_rows(mesh.vertex_count)
        views.append(_view_of(array))
    pairs = list(zip(meshes, views, strict=True))
    copies = [(new.ctypes.data, old.vertices.ctypes.data, old.vertices.nbytes // 8) for old, new in pairs]
    if copies:
        copy_words(np.array(copies, np.int64))
    for mesh, view in pairs:
        mesh.vertices = view
        if blended_count(mesh) >= _WORTH_PARTITIONING and (owner := _owner(mesh)) is not None:
            owner.partition = partition_of(mesh)


def partition_of(mesh: Mesh) -> Partition:
    """That of a mesh's blended quads, of which it must have some."""
    if (owner := _owner(mesh)) is not None and owner.partition is not None:
        return owner.partition
    opaque, foliage, transparent, liquid, _ = mesh.quad_counts
    return plane_or_tree(
        mesh.vertices.reshape(-1, 4)[opaque + foliage :][: transparent + liquid], transparent
    )


def data_for(mesh: Mesh, layout: GeomVertexFormat) -> GeomVertexData:
    """A mesh's vertices for a Geom. They are copied only if they are not in a Panda3D array already."""
    if (owner := _owner(mesh)) is not None:
        data = GeomVertexData("chunk", layout, Geom.UH_static)
        data.set_array(0, owner.array)
        return data
    data = vertex_data(layout, mesh.vertices)
    if _can_share(mesh):
        mesh.vertices = _view_of(data.get_array(0))
    return data


def _owner(mesh: Mesh) -> _Borrowed | None:
    owner = getattr(mesh.vertices.base, "base", None)
    return owner if isinstance(owner, _Borrowed) and owner.array.get_num_rows() == mesh.vertex_count else None


def _can_share(mesh: Mesh) -> bool:
    """A game that limits Panda3D's vertex memory lets it page arrays out, from under a view."""
    is_paged = GeomVertexArrayData.get_independent_lru().get_max_size() < 2**31
    is_plain = mesh.vertices.flags.c_contiguous and mesh.vertices.dtype == VERTEX  # a game's may not be
    return mesh.quad_count >= _WORTH_SHARING and is_plain and not is_paged


def _view_of(array: GeomVertexArrayData) -> NDArray[np.void]:
    return np.asarray(_Borrowed(array)).view(VERTEX)

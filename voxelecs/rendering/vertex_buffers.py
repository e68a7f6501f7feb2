"""Keeps a mesh's vertices in the Panda3D arrays that draw them, so that they are held once.

Panda3D cannot start a draw call part of the way into a shared index buffer. So each pass has a vertex buffer
of its own, and whatever is drawn of it lies at its start.

Most of the time of a copy goes on the system mapping the new memory. A worker does that, with
`move_to_buffers`, and leaves the main thread only the Geoms to make.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from panda3d.core import Geom, GeomVertexArrayData, GeomVertexData

from voxelecs.meshing.mesh import Mesh, StoredVertices, store_vertices, stored_vertices
from voxelecs.meshing.vertex import VERTEX, RenderPass
from voxelecs.rendering.back_faces.grouping import (
    DIRECTIONS,
    EVERY_DIRECTION,
    JOB_WORDS,
    SIZES,
    copy_quads,
    group_order,
)
from voxelecs.rendering.blending.geoms import Partition, plane_or_tree
from voxelecs.rendering.geometry import shared_size, vertex_format

# Panda3D converts a column named "vertex" on the CPU unless it holds floats, so none has that name.
LAYOUT = vertex_format(
    [
        ("voxel_position", 4, Geom.NT_uint16, Geom.C_other),
        ("voxel_light", 4, Geom.NT_uint8, Geom.C_other),
        ("voxel_face", 4, Geom.NT_uint8, Geom.C_other),
    ]
)
GROUPED = "grouped chunk"  # the name of the vertex data of a pass whose quads are grouped by direction
WORTH_GROUPING = 64  # quads; a smaller pass is always drawn whole

Fronts = tuple[int, int]  # the directions to put first, among the opaque quads and among the foliage
UNGUESSED: Fronts = EVERY_DIRECTION, EVERY_DIRECTION

_WORTH_PARTITIONING = 256  # blended quads; the main thread partitions fewer in a tenth of a millisecond
_ARRAY_LAYOUT = LAYOUT.get_array(0)
_QUAD_BYTES = 4 * VERTEX.itemsize
_UNCOUNTED = (0,) * (JOB_WORDS - SIZES)


class PassBuffer(NamedTuple):
    """One pass's quads, and enough empty ones after them to fill a shared index buffer. It never changes.

    Attributes:
        data: The vertices.
        address: That of their memory.
        front: The directions whose groups come first.
        sizes: How many quads each direction has.
        present: The directions that have any.
    """

    data: GeomVertexData
    address: int
    front: int
    sizes: Sequence[int]
    present: int

    def rearranged(self, front: int) -> PassBuffer:
        """A copy with other directions first."""
        sizes, source = self.sizes, self.data.get_array(0).get_handle()
        starts, end = {}, 0
        for direction in group_order(self.front):
            starts[direction], end = end, end + sizes[direction] * _QUAD_BYTES
        array = _new_array(self.data.get_num_rows() // 4)
        target, start = array.modify_handle(), 0
        for direction in group_order(front):
            if size := sizes[direction] * _QUAD_BYTES:
                target.copy_subdata_from(start, size, source, starts[direction], size)
                start += size
        spare = source.get_data_size_bytes() - end
        target.copy_subdata_from(end, spare, source, end, spare)
        return PassBuffer(_data_of(array, GROUPED), address_of(array), front, sizes, self.present)


class MeshBuffers(StoredVertices):
    """A mesh's vertices, as they are drawn.

    Attributes:
        passes: The buffer of each pass that has quads. One may be replaced by a rearranged copy.
        labels: For each grouped pass, the direction of each quad, in the mesh's order.
    """

    def __init__(self, quad_counts: tuple[int, ...], vertices: NDArray[np.void]) -> None:
        self.passes: dict[int, PassBuffer] = {}
        self.labels: dict[int, NDArray[np.uint8]] = {}
        self._quad_counts = tuple(map(int, quad_counts))
        self._partition: Partition | None = None
        self._blended: NDArray[np.void] | None = None  # the quads, until they are partitioned
        opaque, foliage, transparent, liquid, _ = self._quad_counts
        if count := transparent + liquid:
            blended = vertices[4 * (opaque + foliage) :][: 4 * count]
            self._blended = blended.view(np.uint64).copy().view(VERTEX).reshape(-1, 4)
            if count >= _WORTH_PARTITIONING:
                self.partition()

    def partition(self) -> Partition:
        """That of the blended quads, of which there must be some."""
        if self._partition is None:
            assert self._blended is not None
            self._partition = plane_or_tree(self._blended, self._quad_counts[RenderPass.TRANSPARENT])
            self._blended = None
        return self._partition

    def unpack(self) -> NDArray[np.void]:
        counts, passes = self._quad_counts, list(self.passes.items())  # which keeps the buffers alive
        vertices, jobs = np.empty(4 * sum(counts), VERTEX), []
        plain = address_of(vertices)
        for render_pass, buffer in passes:
            count, labels = counts[render_pass], self.labels.get(render_pass)
            addresses = plain, buffer.address, 0 if labels is None else address_of(labels)
            jobs.append((*addresses, count, count, buffer.front, *buffer.sizes, *_UNCOUNTED[DIRECTIONS:]))
            plain += count * _QUAD_BYTES
        copy_quads(np.array(jobs, np.int64), True)
        return vertices


def move_to_buffers(meshes: Sequence[tuple[Mesh, Fronts]]) -> None:
    """On any thread: moves the vertices of new meshes, which no other code uses yet, into Panda3D arrays."""
    if not is_paged():
        _fill([(mesh, fronts) for mesh, fronts in meshes if mesh.quad_count], share=True)


def buffers_of(mesh: Mesh) -> MeshBuffers:
    """Main thread only. The vertices, of which there must be some, are copied unless they are in buffers."""
    stored = stored_vertices(mesh)
    return stored if isinstance(stored, MeshBuffers) else _fill([(mesh, UNGUESSED)], not is_paged())[0]


def _fill(meshes: Sequence[tuple[Mesh, Fronts]], share: bool) -> list[MeshBuffers]:
    """One call copies them all, since a worker can wait milliseconds for the GIL after each."""
    plains = [np.ascontiguousarray(mesh.vertices, VERTEX) for mesh, _ in meshes]  # a game's may be strided
    filled, jobs, made = [], [], []
    for (mesh, fronts), vertices in zip(meshes, plains, strict=True):
        if len(vertices) < 4 * sum(mesh.quad_counts) or min(mesh.quad_counts) < 0:
            raise ValueError(f"a mesh has {len(vertices)} vertices, but quad_counts of {mesh.quad_counts}")
        filled.append(buffers := MeshBuffers(mesh.quad_counts, vertices))
        plain = address_of(vertices)
        for render_pass, count in enumerate(mesh.quad_counts):
            if count:
                labels, front, room = 0, EVERY_DIRECTION, shared_size(count)
                if render_pass <= RenderPass.FOLIAGE and count >= WORTH_GROUPING:
                    buffers.labels[render_pass] = np.empty(count, np.uint8)
                    labels, front = address_of(buffers.labels[render_pass]), fronts[render_pass]
                array = _new_array(room)
                data, address = _data_of(array, GROUPED if labels else "chunk"), address_of(array)
                jobs.append((plain, address, labels, count, room, front, *_UNCOUNTED))
                made.append((buffers, render_pass, data, address, front))
                plain += int(count) * _QUAD_BYTES
    table = np.array(jobs, np.int64).reshape(-1, JOB_WORDS)
    if jobs:
        copy_quads(table, False)
    counted = table[:, SIZES : SIZES + DIRECTIONS].tolist()
    for (buffers, render_pass, data, address, front), sizes in zip(made, counted, strict=True):
        present = sum([1 << direction for direction, size in enumerate(sizes) if size])
        buffers.passes[render_pass] = PassBuffer(data, address, front, sizes, present)
    for (mesh, _), buffers, vertices in zip(meshes, filled, plains, strict=True):
        if share and len(vertices) == 4 * sum(mesh.quad_counts):
            store_vertices(mesh, buffers)
    return filled


def is_paged() -> bool:
    """A game that limits Panda3D's vertex memory lets it page arrays out, so their addresses do not last."""
    return GeomVertexArrayData.get_independent_lru().get_max_size() < 2**31


def _new_array(quads: int) -> GeomVertexArrayData:
    array = GeomVertexArrayData(_ARRAY_LAYOUT, Geom.UH_static)
    array.unclean_set_num_rows(4 * quads)
    return array


def _data_of(array: GeomVertexArrayData, name: str) -> GeomVertexData:
    data = GeomVertexData(name, LAYOUT, Geom.UH_static)
    data.set_array(0, array)
    return data


def address_of(array: GeomVertexArrayData | NDArray[np.generic]) -> int:
    """No view is kept: one of a Panda3D array holds its lock, and would stop the draw thread."""
    address: int = np.frombuffer(array, np.uint8).ctypes.data  # type: ignore[arg-type]
    return address

"""Copies numpy arrays into Panda3D's vertex arrays and primitives."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from panda3d.core import (
    Geom,
    GeomTriangles,
    GeomVertexArrayData,
    GeomVertexArrayFormat,
    GeomVertexData,
    GeomVertexFormat,
)

from voxelecs.meshing.mesh import quad_triangles

_SHORT_QUADS = 16383  # index 65535 is Panda3D's strip cut
_NO_RANGES = GeomVertexArrayData(  # set_minmax wants empty arrays, not None
    GeomVertexArrayFormat.register_format(GeomVertexArrayFormat("index", 1, Geom.NT_uint16, Geom.C_index)),
    Geom.UH_static,
)
# Shared index buffers come in 2 ** _SIZE_BITS sizes for each doubling. With more, fewer spare quads would be
# stored and drawn (2% on average), but the buffers would take more memory (4.7 MB at most).
_SIZE_BITS = 4
_indices: dict[type, NDArray[Any]] = {}
_shared: dict[int, GeomTriangles] = {}  # by their number of quads


def vertex_format(*arrays: list[tuple[str, int, Any, Any]]) -> GeomVertexFormat:
    """A registered format. Each array is a list of columns: name, count, numeric type and contents."""
    result = GeomVertexFormat()
    for columns in arrays:
        array = GeomVertexArrayFormat()
        for column in columns:
            array.add_column(*column)
        result.add_array(array)
    return GeomVertexFormat.register_format(result)


def vertex_data(layout: GeomVertexFormat, *arrays: NDArray[Any]) -> GeomVertexData:
    """One copy of each contiguous array, which must already have the layout's bytes."""
    data = GeomVertexData("chunk", layout, Geom.UH_static)
    for index, array in enumerate(arrays):
        fill(data, index, array)
    return data


def fill(data: GeomVertexData, index: int, array: NDArray[Any]) -> None:
    data.modify_array_handle(index).copy_data_from(np.ascontiguousarray(array).view(np.uint8))


def quads(data: GeomVertexData, first: int, count: int) -> Geom:
    """A Geom that draws a run of quads, four vertices each, with indices of its own."""
    geom = Geom(data)
    geom.add_primitive(_primitive(first, count))
    return geom


def shared_size(count: int) -> int:
    """How many quads `first_quads` draws, when it is asked for `count`."""
    shift = max(int(count).bit_length() - 1 - _SIZE_BITS, 0)
    size = -(-count >> shift) << shift
    return count if count > _SHORT_QUADS else min(size, _SHORT_QUADS)


def first_quads(data: GeomVertexData, count: int) -> Geom:
    """A Geom that draws the first `shared_size(count)` quads.

    The driver's index buffer belongs to the primitive, so whole primitives are shared. Only those that need
    32-bit indices are not, being large and rare.
    """
    geom, size = Geom(data), shared_size(count)
    if size:
        if (primitive := _shared.get(size)) is None:
            primitive = _primitive(0, size)
            if size <= _SHORT_QUADS:
                _shared[size] = primitive
        geom.add_primitive(primitive)
    return geom


def release_indices() -> None:
    """Lets the shared index buffers go with the last Geoms that use them."""
    _shared.clear()


def _primitive(first: int, count: int) -> GeomTriangles:
    end = first + count
    primitive = GeomTriangles(Geom.UH_static)
    if end <= _SHORT_QUADS:
        indices = _quad_indices(np.uint16, end)
    else:
        indices = _quad_indices(np.uint32, end)
        primitive.set_index_type(Geom.NT_uint32)
    # Each primitive gets a GL buffer of its whole index array, so it must hold only its own run.
    primitive.modify_vertices().modify_handle().copy_data_from(indices[6 * first : 6 * end])
    primitive.set_minmax(4 * first, 4 * end - 1, _NO_RANGES, _NO_RANGES)  # or Panda3D scans the indices
    return primitive


def listed_quads(data: GeomVertexData, listed: NDArray[np.integer]) -> Geom:
    """A Geom that draws the quads with these indices, in their order."""
    primitive, rows = GeomTriangles(Geom.UH_static), data.get_num_rows()
    is_short = rows <= 4 * _SHORT_QUADS
    if not is_short:
        primitive.set_index_type(Geom.NT_uint32)
    by_quad = _quad_indices(np.uint16 if is_short else np.uint32, rows // 4).reshape(-1, 6)
    primitive.modify_vertices().modify_handle().copy_data_from(by_quad.take(listed, axis=0).ravel())
    primitive.set_minmax(0, rows - 1, _NO_RANGES, _NO_RANGES)
    geom = Geom(data)
    geom.add_primitive(primitive)
    return geom


def triangles(data: GeomVertexData, indices: NDArray[np.unsignedinteger[Any]], fill: bool = True) -> Geom:
    """A Geom that draws (T, 3) indices of 16 or 32 bits. Without `fill`, the caller must copy them in."""
    primitive = GeomTriangles(Geom.UH_static)
    if indices.itemsize == 4:
        primitive.set_index_type(Geom.NT_uint32)
    if fill:
        primitive.modify_vertices().modify_handle().copy_data_from(indices.ravel())
    else:
        primitive.modify_vertices().unclean_set_num_rows(indices.size)
    primitive.set_minmax(0, data.get_num_rows() - 1, _NO_RANGES, _NO_RANGES)
    geom = Geom(data)
    geom.add_primitive(primitive)
    return geom


def _quad_indices(dtype: Any, count: int) -> NDArray[Any]:
    indices = _indices.get(dtype)
    if indices is None or len(indices) < 6 * count:
        count = _SHORT_QUADS if dtype is np.uint16 else 2 * count
        indices = quad_triangles(count, dtype).ravel()
        _indices[dtype] = indices
    return indices

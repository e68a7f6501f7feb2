"""`SmoothMesh`: the triangles of a chunk's smooth ground, and their vertex.

A vertex takes 20 bytes, little-endian::

    byte  0     2     4     6        8     9     10    11    12   13   14   15      16       18
         | x   | y   | z   | block  | sky | red | grn | blu | nx | ny | nz | shade | second | third |
          u16, in 1/256 voxel        u8, 17 for each level   u8             u8      u16

    shade bit   7 6      5 4 3 2 1 0
              | corner | AO          |

Positions are measured from `POSITION_BIAS` voxels before the chunk's corner, since the ground's vertices
reach half a voxel outside it. A normal's component is ``(byte - 128) / 127``. ``AO`` runs from 0, darkest, to
`AO_MASK` in the open.

All three vertices of a triangle have the same ``block``, ``second`` and ``third``, and ``corner`` says which
of these is the vertex's own material. A shader can thus blend up to three materials with no flat
interpolation. Triangles of one material share their vertices, which have it three times and ``corner`` 0.
"""

from __future__ import annotations

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from voxelecs.meshing.mesh import MeshArrays, lit_colors
from voxelecs.meshing.smooth.slopes import faces_of
from voxelecs.meshing.vertex import OPENNESS_BRIGHTNESS, POSITION_UNIT

SMOOTH_VERTEX: Final = np.dtype(
    [
        ("position", "<u2", 3),
        ("block", "<u2"),
        ("light", "u1", 4),
        ("normal", "u1", 3),
        ("shade", "u1"),
        ("others", "<u2", 2),
    ]
)
POSITION_BIAS: Final = 1
AO_MASK: Final = 63
CORNER_SHIFT: Final = 6
MAX_SHORT_VERTICES: Final = 65535  # a mesh with more has indices of 32 bits

_AO_BRIGHTNESS = np.interp(np.linspace(0, 3, AO_MASK + 1), range(4), OPENNESS_BRIGHTNESS).astype(np.float32)


class SmoothMesh:
    """The smooth ground of one chunk, as `Mesh.smooth`. It never changes, so any thread may read it."""

    __slots__ = ("_indices", "_vertices", "nbytes", "triangle_count", "vertex_count")

    def __init__(self, vertices: NDArray[np.void], indices: NDArray[np.unsignedinteger[Any]]) -> None:
        """Takes over both arrays."""
        vertices.setflags(write=False)
        indices.setflags(write=False)
        self._vertices, self._indices = vertices, indices
        self.vertex_count, self.triangle_count = len(vertices), len(indices)
        self.nbytes = vertices.nbytes + indices.nbytes

    @property
    def vertices(self) -> NDArray[np.void]:
        """A read-only array of ``voxelecs.meshing.smooth.mesh.SMOOTH_VERTEX``."""
        return self._vertices

    @property
    def indices(self) -> NDArray[np.unsignedinteger[Any]]:
        """Read-only (T, 3), counter-clockwise from outside: uint16, or uint32 beyond 65,535 vertices."""
        return self._indices

    def __reduce__(self) -> Any:
        return SmoothMesh, (self._vertices, self._indices)


def index_type(vertex_count: int) -> type[np.unsignedinteger[Any]]:
    return np.uint32 if vertex_count > MAX_SHORT_VERTICES else np.uint16


def unpack_smooth(memory: NDArray[Any], vertex_count: int, triangle_count: int) -> SmoothMesh:
    """Takes over an array that holds the vertices, and then the indices."""
    vertices = np.frombuffer(memory, SMOOTH_VERTEX, vertex_count)
    return SmoothMesh(
        vertices, np.ndarray((triangle_count, 3), index_type(vertex_count), memory, vertices.nbytes)
    )


def own_blocks(vertices: NDArray[np.void]) -> NDArray[np.uint16]:
    """Each vertex's own material."""
    blocks: NDArray[np.uint16] = np.choose(
        vertices["shade"] >> CORNER_SHIFT, [vertices["block"], *vertices["others"].T]
    )
    return blocks


def smooth_arrays(mesh: SmoothMesh, colors: NDArray[np.uint8], first_index: int = 0) -> MeshArrays:
    """Unpacks a mesh. A vertex has its own material's colour, of the face that its slope shows."""
    vertices = mesh.vertices
    positions = vertices["position"].astype(np.float32) / np.float32(POSITION_UNIT) - np.float32(
        POSITION_BIAS
    )
    normals = vertices["normal"].astype(np.float32) - np.float32(128)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    lit = lit_colors(colors[own_blocks(vertices), faces_of(normals)], vertices["light"])
    lit[:, :3] *= _AO_BRIGHTNESS[vertices["shade"] & AO_MASK, np.newaxis]
    return MeshArrays(positions, normals, lit, mesh.indices.astype(np.uint32) + np.uint32(first_index))

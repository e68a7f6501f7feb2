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

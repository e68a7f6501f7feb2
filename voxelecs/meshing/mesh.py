"""The result of meshing one chunk."""

from __future__ import annotations

import weakref
from abc import ABC, abstractmethod
from collections import deque
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from voxelecs.meshing.vertex import (
    FACE_MASK,
    LIGHT_FALLOFF,
    LIGHT_UNIT,
    OPENNESS_BRIGHTNESS,
    OPENNESS_MASK,
    PASS_COUNT,
    POSITION_UNIT,
    QUAD_INDICES,
    VERTEX,
)

if TYPE_CHECKING:
    from voxelecs.meshing.smooth.mesh import SmoothMesh

Point = tuple[float, float, float]
Box = tuple[Point, Point]

_AO_BRIGHTNESS = np.array(OPENNESS_BRIGHTNESS, np.float32)
_LIGHT = (LIGHT_FALLOFF ** (15 - np.arange(256) / LIGHT_UNIT)).astype(np.float32)
_recently_unpacked: deque[NDArray[np.void]] = deque(maxlen=4)  # so that a loop over one mesh unpacks it once


class MeshArrays(NamedTuple):
    """A mesh as plain arrays, which the caller owns.

    Attributes:
        positions: float32 (V, 3), in voxels from the chunk's corner.
        normals: float32 (V, 3), of unit length.
        colors: float32 (V, 4), from 0 to 1: the block's colour with occlusion and light baked in.
        indices: uint32 (T, 3), counter-clockwise from outside.
    """

    positions: NDArray[np.float32]
    normals: NDArray[np.float32]
    colors: NDArray[np.float32]
    indices: NDArray[np.uint32]


class StoredVertices(ABC):
    """A mesh's vertices in another form, such as the buffers that draw them. Any thread may read them."""

    _unpacked: weakref.ref[NDArray[np.void]] | None = None

    @abstractmethod
    def unpack(self) -> NDArray[np.void]:
        """Returns a new array that equals the one that was stored."""

    def read(self) -> NDArray[np.void]:
        """Returns a read-only array, which is the same one for as long as anything holds it."""
        vertices = None if self._unpacked is None else self._unpacked()
        if vertices is None:
            vertices = self.unpack()
            vertices.setflags(write=False)
            self._unpacked = weakref.ref(vertices)
            _recently_unpacked.append(vertices)
        return vertices

    def __reduce__(self) -> Any:
        return self.read().__reduce__()


class Mesh:
    """The quads of one chunk, ready to upload. It never changes, so any thread may read it.

    Attributes:
        quad_counts: How many quads each ``RenderPass`` has.
        bounds: The tight box ``(lo, hi)`` around the vertices, in voxels from the chunk's corner.
        smooth: The triangles of its smooth ground, which have a vertex of their own; or None. They count in
            `bounds`, `arrays`, `triangle_count`, `vertex_count` and `nbytes`, and not in the rest.
    """

    __slots__ = ("_colors", "_stored", "_vertex_count", "bounds", "quad_counts", "smooth")

    def __init__(
        self,
        vertices: NDArray[np.void],
        quad_counts: tuple[int, ...],
        bounds: tuple[Point, Point],
        colors: NDArray[np.uint8],
        smooth: SmoothMesh | None = None,
    ) -> None:
        """Takes over ``vertices``. ``colors`` is the blocks' table, indexed ``[block, face]``."""
        vertices.setflags(write=False)
        self.vertices = vertices
        self.quad_counts = quad_counts
        self.bounds = bounds
        self._colors = colors
        self.smooth = smooth

    @classmethod
    def empty(cls) -> Mesh:
        """Returns a mesh with no quads."""
        corner = (0.0, 0.0, 0.0)
        return cls(np.empty(0, VERTEX), (0,) * PASS_COUNT, (corner, corner), np.empty((0, 6, 4), np.uint8))

    @property
    def vertices(self) -> NDArray[np.void]:
        """A read-only array of ``voxelecs.meshing.vertex.VERTEX``, four for each quad, pass by pass.

        That of a mesh in the scene is copied from its buffers, so keep it rather than ask again.
        """
        stored = self._stored
        return stored.read() if isinstance(stored, StoredVertices) else stored

    @vertices.setter
    def vertices(self, vertices: NDArray[np.void]) -> None:
        self._stored: NDArray[np.void] | StoredVertices = vertices
        self._vertex_count = len(vertices)

    @property
    def quad_count(self) -> int:
        """The number of quads in all passes."""
        return self._vertex_count // 4

    @property
    def triangle_count(self) -> int:
        """The number of triangles: two for each quad, and those of smooth ground."""
        return self._vertex_count // 2 + (0 if self.smooth is None else self.smooth.triangle_count)

    @property
    def vertex_count(self) -> int:
        """The number of vertices: four for each quad, and those of smooth ground."""
        return self._vertex_count + (0 if self.smooth is None else self.smooth.vertex_count)

    @property
    def nbytes(self) -> int:
        """The memory that the vertices take, with the indices of smooth ground."""
        return self._vertex_count * VERTEX.itemsize + (0 if self.smooth is None else self.smooth.nbytes)

    def pass_vertices(self, render_pass: int) -> NDArray[np.void]:
        """Returns a contiguous, read-only view of one pass's vertices.

        Raises:
            ValueError: If ``render_pass`` is not a ``RenderPass``.
        """
        if not 0 <= render_pass < PASS_COUNT:
            raise ValueError(f"render_pass must be from 0 to {PASS_COUNT - 1}, not {render_pass}")
        start = 4 * sum(self.quad_counts[:render_pass])
        return self.vertices[start : start + 4 * self.quad_counts[render_pass]]

    def arrays(self) -> MeshArrays:
        """Unpacks all passes into new arrays, in the order of ``vertices``. Smooth ground follows them."""
        vertices = self.vertices
        positions = vertices["position"].astype(np.float32) / np.float32(POSITION_UNIT)
        faces = vertices["flags"] & FACE_MASK
        normals = np.repeat(quad_normals(positions.reshape(-1, 4, 3)), 4, axis=0)

        colors = lit_colors(self._colors[vertices["block"], faces], vertices["light"])
        colors[:, :3] *= _AO_BRIGHTNESS[vertices["shade"] & OPENNESS_MASK, np.newaxis]

        indices = quad_triangles(len(vertices) // 4)
        arrays = MeshArrays(positions, normals, colors, indices)
        if self.smooth is None:
            return arrays
        from voxelecs.meshing.smooth.mesh import smooth_arrays

        ground = smooth_arrays(self.smooth, self._colors, len(vertices))
        return (
            MeshArrays._make(map(np.concatenate, zip(arrays, ground, strict=True)))
            if len(vertices)
            else ground
        )

    def __setstate__(self, state: tuple[dict[str, Any] | None, dict[str, Any]]) -> None:
        self.smooth = None  # a pickle from release 1.0 has none
        for name, value in {**(state[0] or {}), **state[1]}.items():
            setattr(self, name, value)

    def __repr__(self) -> str:
        ground = "" if self.smooth is None else f" and {self.smooth.triangle_count} smooth triangles"
        return f"<Mesh of {self.quad_count} quads{ground}>"


def store_vertices(mesh: Mesh, stored: StoredVertices) -> None:
    """Makes a mesh give up its array for the same vertices in another form."""
    mesh._stored = stored  # noqa: SLF001


def stored_vertices(mesh: Mesh) -> NDArray[np.void] | StoredVertices:
    """A mesh's vertices in the form that it holds them in."""
    return mesh._stored  # noqa: SLF001


def unpack_point(word: int, bias: int = 0) -> Point:
    """The position in a vertex's first word, less ``bias`` voxels."""
    x, y, z = word & 0xFFFF, word >> 16 & 0xFFFF, word >> 32 & 0xFFFF
    return x / POSITION_UNIT - bias, y / POSITION_UNIT - bias, z / POSITION_UNIT - bias


def lit_colors(colors: NDArray[np.uint8], light: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Returns (V, 4) colours from 0 to 1, in the (V, 4) light of their vertices."""
    lit = colors.astype(np.float32) / np.float32(255)
    lit[:, :3] *= _LIGHT[np.maximum(light[:, 1:], light[:, :1])]
    return lit


def quad_triangles(count: int, dtype: DTypeLike = np.uint32) -> NDArray[Any]:
    """(2 * count, 3) indices: the two triangles of each quad, for quads of four vertices in a row."""
    firsts = np.arange(0, 4 * count, 4, dtype=dtype)
    indices: NDArray[Any] = firsts[:, np.newaxis] + np.array(QUAD_INDICES, dtype)
    return indices.reshape(-1, 3)


def quad_normals(corners: NDArray[np.float32]) -> NDArray[np.float32]:
    """Returns the unit normal of each quad in a (Q, 4, 3) array; +z for one with no area."""
    normals = np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]).astype(np.float32)
    normals[~normals.any(axis=1), 2] = 1
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    normals += 0  # turns -0.0 into 0.0
    return normals

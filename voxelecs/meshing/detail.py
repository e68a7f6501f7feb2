"""Meshes that can be drawn in a simplified form, while their own vertices are kept packed."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks import tables as t
from voxelecs.blocks.shapes import Shape
from voxelecs.meshing import simplify as kernel
from voxelecs.meshing.mesh import Mesh, StoredVertices, stored_vertices
from voxelecs.meshing.vertex import VERTEX

Vertices = NDArray[np.void]

_WORTHWHILE = 0.9  # a mesh that keeps more than this share of its quads is not worth a second form


class PackedVertices(StoredVertices):
    """Vertices as `simplify._pack` stores them."""

    def __init__(self, words: NDArray[np.int64], quad_count: int) -> None:
        self._entries, self._patterns = words[:quad_count], words[quad_count:].reshape(-1, kernel.QUAD_WORDS)
        self.nbytes = words.nbytes

    def unpack(self) -> Vertices:
        words = self._patterns.take(self._entries.view(np.uint16)[3::4], axis=0)
        words[:, ::2] += (self._entries & kernel.POSITION_MASK)[:, np.newaxis]
        return words.reshape(-1).view(VERTEX)


class Simplified(NamedTuple):
    """What `simplify` makes of a mesh.

    Attributes:
        mesh: The simplified form.
        original: The full form's vertices, apart from the buffers that drew them; packed, if that is smaller.
    """

    mesh: Mesh
    original: PackedVertices | Vertices


class DetailedMesh(Mesh):
    """A mesh of the built-in mesher. It reads the same whether or not it is drawn simplified.

    Attributes:
        simplified: The form in which it is drawn, or None if it is drawn in full.
        can_simplify: Set by the mesher, and cleared once it is known that simplifying gains too little.
    """

    __slots__ = ("can_simplify", "simplified")

    @property
    def vertices(self) -> Vertices:
        """Setting it leaves a mesh that is drawn in full: the kernel trusts only the mesher's own quads."""
        return super().vertices

    @vertices.setter
    def vertices(self, vertices: Vertices) -> None:
        self._stored, self._vertex_count = vertices, len(vertices)
        self.simplified: Mesh | None = None
        self.can_simplify = False

    def use(self, simplified: Simplified | None) -> None:
        """Be drawn in this form from now on or, with None, in full."""
        if simplified is None:
            self.simplified = None
        else:
            self.simplified, self._stored = simplified.mesh, simplified.original

    def with_quads(self, vertices: Vertices, quad_counts: tuple[int, ...]) -> Mesh:
        """A mesh with other quads that lie within the same bounds, and with the same smooth ground."""
        return Mesh(vertices, quad_counts, self.bounds, self._colors, self.smooth)


def held_bytes(mesh: Mesh) -> int:
    """The memory that the vertices of all its forms take."""
    stored, drawn = stored_vertices(mesh), drawn_form(mesh)
    own = stored.nbytes if isinstance(stored, PackedVertices) else _quad_bytes(mesh)
    ground = 0 if mesh.smooth is None else mesh.smooth.nbytes
    return own + ground + (0 if drawn is mesh else _quad_bytes(drawn))


def _quad_bytes(mesh: Mesh) -> int:
    return 4 * mesh.quad_count * VERTEX.itemsize


def drawn_form(mesh: Mesh) -> Mesh:
    """What a mesh's node is built from."""
    return (isinstance(mesh, DetailedMesh) and mesh.simplified) or mesh


class _Scratch(threading.local):
    """Only the pages that get used take memory."""

    grid: NDArray[np.int64] | None = None


_scratch = _Scratch()


def warm_up() -> None:
    """Compiles what `simplify` needs, or loads it from the cache."""
    kernel.simplify_meshes.warm_up()


def simplify(meshes: Sequence[DetailedMesh], tables: t.BlockTables) -> list[Simplified | None]:
    """Each mesh's simplified form, or None if that gains too little. Any thread may call it.

    The work is one call without the GIL. The meshes stay as they are, apart from `can_simplify`.
    """
    if not meshes:
        return []
    if _scratch.grid is None:
        _scratch.grid = np.zeros(kernel.GRID_WORDS, np.int64)
    sources = [mesh.vertices for mesh in meshes]
    targets = [np.empty(len(source), VERTEX) for source in sources]
    packs = [np.empty((1 + kernel.QUAD_WORDS) * mesh.quad_count, np.int64) for mesh in meshes]
    tasks = np.array(
        [
            (source.ctypes.data, target.ctypes.data, packed.ctypes.data, 0, *mesh.quad_counts)
            for mesh, source, target, packed in zip(meshes, sources, targets, packs, strict=True)
        ],
        np.int64,
    )
    shadings = np.empty(kernel.SHADING_WORDS * max(mesh.quad_count for mesh in meshes), np.int64)
    plants = _crosses(tables), tables.shape, tables.flags, tables.climbable.view(np.uint8)
    kernel.simplify_meshes(tasks, *plants, _scratch.grid, shadings, np.empty(8, np.int64))

    results: list[Simplified | None] = []
    for mesh, source, target, packed, task in zip(
        meshes, sources, targets, packs, tasks.tolist(), strict=True
    ):
        counts, patterns = tuple(task[kernel.COUNTS :]), task[kernel.PATTERNS]
        mesh.can_simplify = sum(counts) <= _WORTHWHILE * mesh.quad_count
        # Shrinking in place gives the rest of the memory back, with no copy that would let go of the GIL.
        target.resize(4 * sum(counts), refcheck=False)
        packed.resize(mesh.quad_count + kernel.QUAD_WORDS * patterns, refcheck=False)
        packs_well = patterns <= kernel.MAX_PATTERNS and packed.nbytes < source.nbytes
        original = PackedVertices(packed, mesh.quad_count) if packs_well else source
        results.append(Simplified(mesh.with_quads(target, counts), original) if mesh.can_simplify else None)
    return results


@cache
def _cross() -> NDArray[np.float32]:
    return np.asarray(Shape.cross().quads, np.float32)


def _crosses(tables: t.BlockTables) -> NDArray[np.uint8]:
    """By shape: 1 if it has the quads of `Shape.cross`."""
    cross = _cross()
    crosses = np.diff(tables.quad_start) == len(cross)
    quads = tables.quads[tables.quad_start[:-1][crosses, np.newaxis] + np.arange(len(cross))]
    crosses[crosses] = (quads == cross).all(axis=(1, 2, 3))
    return crosses.view(np.uint8)  # type: ignore[no-any-return]

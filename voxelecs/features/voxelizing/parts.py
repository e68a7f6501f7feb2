"""What every reader gives: triangles, with their place and their look."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs.features.voxelizing.limits import MAX_COORDINATE, MAX_TRIANGLES, MAX_VERTICES, check_limit

WHITE = np.full(4, 255, np.uint8)
GREY = np.array([200, 200, 200, 255], np.uint8)  # for a mesh with no colours; white would hide its shading


class Wrap(IntEnum):
    """What lies outside a texture."""

    REPEAT = 0
    CLAMP = 1
    MIRROR = 2


class Look(NamedTuple):
    """A material.

    Attributes:
        image: uint8 (height, width, 4), in sRGB with the bottom row first. It multiplies the colours.
        wrap: Along u and v.
        cutoff: The surface has a hole where its opacity, from 0 to 1, is below this.
        blended: Whether the rest keeps its opacity. Otherwise it is opaque.
    """

    image: NDArray[np.uint8] | None = None
    wrap: tuple[Wrap, Wrap] = (Wrap.REPEAT, Wrap.REPEAT)
    cutoff: float = 0.0
    blended: bool = False


class Part(NamedTuple):
    """Triangles of one material. Instances share their arrays, and nothing writes to them.

    Attributes:
        vertices: (V, 3).
        triangles: (T, 3) indices of vertices.
        colors: uint8 sRGB and opacity: (4,) for all, (V, 4) by vertex, or (T, 1, 4) by triangle.
        uvs: (V, 2), with v upwards. They are given if the look has an image.
        matrix: (4, 4), to multiply rows of `(x, y, z, 1)` by. None leaves them where they are.
    """

    vertices: NDArray[Any]
    triangles: NDArray[Any]
    colors: NDArray[np.uint8] = GREY
    look: Look = Look()
    uvs: NDArray[Any] | None = None
    matrix: NDArray[np.float64] | None = None


def srgb_bytes(colors: ArrayLike, *, linear: bool = False) -> NDArray[np.uint8]:
    """Return RGBA from 0 to 1 as bytes. If the colours are `linear`, they are encoded as sRGB first."""
    values = np.clip(np.nan_to_num(np.asarray(colors, np.float32)), 0, 1)
    if linear:
        rgb = values[..., :3]
        rgb[...] = np.where(rgb <= 0.0031308, 12.92 * rgb, 1.055 * rgb ** (1 / 2.4) - 0.055)
    return np.asarray(values * 255 + 0.5, np.uint8)


def plain_look(image: NDArray[np.uint8] | None, opacity: float) -> tuple[Look, float]:
    """Return the look and the opacity of a material whose format does not say how alpha is used."""
    opacity = opacity if 0 < opacity < 1 else 1  # some exporters write 0 for what is opaque
    return Look(image, blended=image is not None or opacity < 1), opacity


def check_counts(triangles: int, vertices: int) -> None:
    """Raise ValueError for a mesh that is too large."""
    check_limit(triangles, MAX_TRIANGLES, "the mesh has {} triangles")
    check_limit(vertices, MAX_VERTICES, "the mesh has {} vertices")


def joined(parts: list[Part], up: str) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
    """Return new arrays of all the parts' vertices and triangles, turned so that the axis `up` is z.

    Raises:
        ValueError: The parts are empty, too large or inconsistent. Kernels rely on these checks.
    """
    triangle_count = sum(len(part.triangles) for part in parts)
    vertex_count = sum(len(part.vertices) for part in parts)
    check_counts(triangle_count, vertex_count)
    if not triangle_count:
        raise ValueError("the mesh has no triangles; points and lines cannot be voxelized")
    vertices, triangles = np.empty((vertex_count, 3)), np.empty((triangle_count, 3), np.int32)
    turn, vertex, triangle = np.array(UP_TURNS[up], np.float64), 0, 0
    for part in parts:
        _check_part(part)
        matrix = np.identity(4) if part.matrix is None else part.matrix
        own = vertices[vertex : vertex + len(part.vertices)]
        with np.errstate(all="ignore"):
            _transform(part.vertices, matrix[:, :3] @ turn, own)
        corners = triangles[triangle : triangle + len(part.triangles)]
        # A mirror turns triangles inside out.
        corners[...] = part.triangles[:, ::-1] if is_mirrored(part) else part.triangles
        corners += vertex
        vertex, triangle = vertex + len(own), triangle + len(corners)
    if not -MAX_COORDINATE < vertices.min() <= vertices.max() < MAX_COORDINATE:
        raise ValueError(f"the mesh has a vertex that is NaN, infinite or beyond {MAX_COORDINATE:g}")
    return vertices, triangles


def _transform(points: NDArray[Any], matrix: NDArray[np.float64], out: NDArray[np.float64]) -> None:
    """`matmul` would start BLAS's threads, which take longer than the work, and then spin beside ours."""
    for axis in range(3):
        terms = [points[:, source] * matrix[source, axis] for source in range(3) if matrix[source, axis]]
        out[:, axis] = sum(terms, matrix[3, axis])


def is_mirrored(part: Part) -> bool:
    """Whether `joined` reverses the corners of the part's triangles."""
    with np.errstate(all="ignore"):
        return part.matrix is not None and bool(np.linalg.det(part.matrix[:3, :3]) < 0)


def _check_part(part: Part) -> None:
    count = len(part.vertices)
    if part.vertices.shape != (count, 3) or part.vertices.dtype.kind not in "fiu":
        raise ValueError(f"the mesh's vertices must be numbers of shape (V, 3), not {_kind(part.vertices)}")
    if part.triangles.shape[1:] != (3,) or part.triangles.dtype.kind not in "iu":
        raise ValueError(
            f"the mesh's triangles must be integers of shape (T, 3), not {_kind(part.triangles)}"
        )
    if len(part.triangles) and not 0 <= part.triangles.min() <= part.triangles.max() < count:
        raise ValueError(f"a triangle of the mesh names a vertex that is not among its {count:,}")
    if part.colors.shape not in ((4,), (count, 4), (len(part.triangles), 1, 4)):
        raise ValueError("the mesh's colours do not match its vertices or its triangles")
    if part.uvs is not None and part.uvs.shape != (count, 2):
        raise ValueError("the mesh's texture coordinates do not match its vertices")


def _kind(array: NDArray[Any]) -> str:
    return f"{array.dtype} of shape {array.shape}"


UP_TURNS = {
    "x": ((0, 0, 1), (0, 1, 0), (-1, 0, 0)),
    "y": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
    "z": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "-x": ((0, 0, -1), (0, 1, 0), (1, 0, 0)),
    "-y": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
    "-z": ((1, 0, 0), (0, -1, 0), (0, 0, -1)),
}
"""For each axis, where x, y and z go in the rotation that takes it to z."""

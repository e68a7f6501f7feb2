"""The geometry of model blocks: boxes, crossed plants and meshes inside one voxel."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from functools import wraps
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs import checks
from voxelecs.blocks.symmetry import IDENTITY, QUARTER_TURNS, Symmetry

_T = TypeVar("_T")

MAX_QUADS = 256

# Each face's corners on the unit cube: bottom left, bottom right, top right, top left, from outside.
_FACE_CORNERS = np.array(
    [
        [(1, 0, 0), (1, 1, 0), (1, 1, 1), (1, 0, 1)],
        [(0, 1, 0), (0, 0, 0), (0, 0, 1), (0, 1, 1)],
        [(1, 1, 0), (0, 1, 0), (0, 1, 1), (1, 1, 1)],
        [(0, 0, 0), (1, 0, 0), (1, 0, 1), (0, 0, 1)],
        [(0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)],
        [(0, 1, 0), (1, 1, 0), (1, 0, 0), (0, 0, 0)],
    ],
    np.float32,
)


class Shape:
    """What a model block looks like and collides as, in voxel units from 0 to 1 with z up.

    Make one with `cube`, `slab`, `stairs`, `cross`, `from_boxes` or `from_mesh`. Shapes are immutable.

    Attributes:
        quads: ``[quad, corner]``: x, y, z, u, v.
        faces: For each quad, the face of the block whose texture it takes.
        boxes: Low and high corner of each box that stops rays and bodies.
        solid: Whether a block of this shape stops bodies unless it says otherwise.
    """

    def __init__(self, quads: ArrayLike, faces: ArrayLike, boxes: ArrayLike, solid: bool = True) -> None:
        self.quads: NDArray[np.float32] = _snapped(_unit_array(quads, (4, 5), "quads"))
        self.boxes: NDArray[np.float32] = _snapped(_unit_array(boxes, (6,), "boxes"))
        self.faces: NDArray[np.uint8] = np.array(faces, np.uint8)
        _check_quad_count(len(self.quads), "quads")
        if self.faces.shape != (len(self.quads),) or self.faces.max() > 5:
            raise ValueError("faces must hold a number from 0 to 5 for each quad")
        self.solid = solid
        self.is_carved = False  # whether its quads are the sides of its boxes; not for games
        for array in (self.quads, self.boxes, self.faces):
            array.flags.writeable = False
        self._key = (self.quads.tobytes(), self.faces.tobytes(), self.boxes.tobytes(), solid)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Shape) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return f"<Shape of {len(self.quads)} quads and {len(self.boxes)} boxes>"

    @classmethod
    def cube(cls) -> Shape:
        """The whole voxel."""
        return cls.slab(1.0)

    @classmethod
    def slab(cls, height: float = 0.5) -> Shape:
        """A layer on the voxel's floor."""
        height = checks.number(height, "height", 1 / 256, 1)
        return cls.from_boxes([((0, 0, 0), (1, 1, height))])

    @classmethod
    def stairs(cls) -> Shape:
        """Two steps that rise towards +y."""
        return cls.from_boxes([((0, 0, 0), (1, 1, 0.5)), ((0, 0.5, 0.5), (1, 1, 1))])

    @classmethod
    def cross(cls) -> Shape:
        """Two upright pictures that cross, seen from both sides: a plant. Bodies pass through it."""
        near, far = 0.125, 0.875
        ends = [((near, near), (far, far)), ((near, far), (far, near))]
        quads = [
            [(*a, 0, 0, 0), (*b, 0, 1, 0), (*b, 1, 1, 1), (*a, 1, 0, 1)]
            for pair in ends
            for a, b in (pair, pair[::-1])
        ]
        return cls(quads, [4] * 4, [(near, near, 0, far, far, far)], solid=False)

    @classmethod
    def from_boxes(cls, boxes: ArrayLike) -> Shape:
        """Boxes, each a pair of corners ``(lo, hi)``, textured as if carved out of the full block.

        Raises:
            ValueError: A box is empty or leaves the voxel, or there are too many.
        """
        corners = _checked_boxes(boxes)
        quads, faces = [], []
        for index, (lo, hi) in enumerate(corners):
            for face in range(6):
                points = lo + _FACE_CORNERS[face] * (hi - lo)
                if not _is_buried(points, face, np.delete(corners, index, axis=0)):
                    quads.append(np.hstack([points, _projected_uv(points, face)]))
                    faces.append(face)
        _check_quad_count(len(quads), "boxes")
        shape = cls(quads, faces, corners.reshape(-1, 6))
        shape.is_carved = True
        return shape

    @classmethod
    def from_mesh(
        cls,
        positions: ArrayLike,
        polygons: Sequence[Sequence[int]],
        uvs: ArrayLike | None = None,
        *,
        boxes: ArrayLike | None = None,
        two_sided: bool = False,
    ) -> Shape:
        """A mesh of triangles and quads.

        Args:
            positions: (N, 3), each from 0 to 1.
            polygons: Three or four indices each, counter-clockwise from outside. A polygon takes the
                texture of the block's face that it most nearly faces.
            uvs: (N, 2), from 0 to 1 with v upwards. By default the textures are projected on.
            boxes: What rays and bodies meet, as for `from_boxes`. By default the mesh's bounds.
            two_sided: Whether polygons are seen from behind too.

        Raises:
            ValueError: An array has the wrong shape or range, or there are too many polygons.
        """
        points = _unit_array(positions, (3,), "positions")
        mapped = None if uvs is None else _unit_array(uvs, (2,), "uvs")
        if mapped is not None and len(mapped) != len(points):
            raise ValueError(f"uvs must have a row for each of the {len(points)} positions")
        rings = [_checked_polygon(polygon, len(points)) for polygon in polygons]
        if two_sided:
            rings += [ring[::-1] for ring in rings]
        _check_quad_count(len(rings), "polygons")
        quads, faces = [], []
        for ring in rings:
            four = [*ring, ring[-1]][:4]
            corners = points[four]
            faces.append(_facing(corners))
            uv = _projected_uv(corners, faces[-1]) if mapped is None else mapped[four]
            quads.append(np.hstack([corners, uv]))
        if boxes is None:  # a flat mesh still needs some thickness to be hit
            lo = np.minimum(points.min(axis=0), 1 - 1 / 64)
            boxes = [(lo, np.maximum(points.max(axis=0), lo + 1 / 64))]
        return cls(quads, faces, _checked_boxes(boxes).reshape(-1, 6))

    def turned(self, quarters: int = 1) -> Shape:
        """This shape after so many quarter turns about z, counter-clockwise from above."""
        return transformed(self, QUARTER_TURNS[quarters % 4])


def once_per_shape(function: Callable[[Shape], _T]) -> Callable[[Shape], _T]:
    """Caches a function's result for as long as the shape lives."""
    results: weakref.WeakKeyDictionary[Shape, _T] = weakref.WeakKeyDictionary()

    @wraps(function)
    def cached(shape: Shape) -> _T:
        result = results.get(shape)
        if result is None:
            result = results[shape] = function(shape)
        return result

    return cached


def transformed(shape: Shape, symmetry: Symmetry) -> Shape:
    """A shape turned or mirrored. Its textures go with it."""
    if symmetry == IDENTITY:
        return shape
    made = _transforms(shape)
    if symmetry not in made:
        quads = np.concatenate([symmetry.points(shape.quads[..., :3]), shape.quads[..., 3:]], axis=2)
        if symmetry.is_mirror:  # keep the corners counter-clockwise, and a triangle's repeated one last
            quads = quads[:, [1, 0, 3, 2]]
        ends = np.sort(symmetry.points(shape.boxes.reshape(-1, 2, 3)), axis=1)
        faces = [symmetry.face(face) for face in shape.faces.tolist()]
        made[symmetry] = Shape(quads, faces, ends.reshape(-1, 6), shape.solid)
        made[symmetry].is_carved = shape.is_carved
    return made[symmetry]


@once_per_shape
def _transforms(shape: Shape) -> dict[Symmetry, Shape]:
    return {}


@once_per_shape
def looks_the_same_turned(shape: Shape) -> bool:
    """Whether a quarter turn leaves the geometry as it was."""
    return _outline(shape.turned().quads) == _outline(shape.quads)


@once_per_shape
def side_masks(shape: Shape) -> tuple[NDArray[np.int8], NDArray[np.uint64], NDArray[np.uint64]]:
    """The shape's ``quad_side``, ``quad_span`` and ``cover``, as `BlockTables` defines them."""
    sides = np.full(len(shape.quads), -1, np.int8)
    spans = np.zeros((len(shape.quads), 16, 16), bool)
    cover = np.zeros((6, 16, 16), bool)
    for index, quad in enumerate(shape.quads):
        side = _facing(quad[:, :3])
        if np.all(quad[:, side // 2] == 1 - side % 2):
            flat = np.delete(quad[:, :3], side // 2, axis=1) * 16
            (u0, v0), (u1, v1) = np.floor(flat.min(axis=0)), np.ceil(flat.max(axis=0))
            sides[index] = side
            spans[index, int(u0) : int(u1), int(v0) : int(v1)] = True
            cover[side] |= _cells_inside(flat)
    return sides, _packed(spans), _packed(cover)


@once_per_shape
def closed_sides(shape: Shape) -> int:
    """A bit for each side of the voxel that the shape covers whole."""
    return sum(1 << side for side, words in enumerate(side_masks(shape)[2]) if not (~words).any())


def _snapped(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Rounds to 1/256 voxel, the precision of a vertex. That keeps turns and comparisons exact."""
    return np.asarray(np.abs(np.round(values * 256)) / 256, np.float32)  # abs drops the sign of -0.0


def _packed(cells: NDArray[np.bool_]) -> NDArray[np.uint64]:
    return np.packbits(cells.reshape(-1, 256), axis=1, bitorder="little").view("<u8").astype(np.uint64)


def _cells_inside(polygon: NDArray[np.float32]) -> NDArray[np.bool_]:
    """The cells of a 16 x 16 grid whose four corners all lie in a convex polygon."""
    u, v = np.arange(17)[:, None, None], np.arange(17)[None, :, None]
    edges = np.roll(polygon, -1, axis=0) - polygon
    turn = edges[:, 0] * (v - polygon[:, 1]) - edges[:, 1] * (u - polygon[:, 0])
    inside: NDArray[np.bool_] = np.all(turn >= 0, axis=2) ^ np.all(turn <= 0, axis=2)
    return inside[:-1, :-1] & inside[1:, :-1] & inside[:-1, 1:] & inside[1:, 1:]


def _outline(quads: NDArray[np.float32]) -> set[frozenset[tuple[float, ...]]]:
    return {frozenset(map(tuple, quad)) for quad in quads[..., :3].tolist()}


def _facing(corners: NDArray[np.float32]) -> int:
    (ax, ay, az), (bx, by, bz) = (corners[2] - corners[0]).tolist(), (corners[3] - corners[1]).tolist()
    normal = (ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx)
    axis = max((2, 1, 0), key=lambda index: abs(normal[index]))
    return 2 * axis + int(normal[axis] < 0)


def _projected_uv(points: NDArray[np.float32], face: int) -> NDArray[np.float32]:
    origin, right, _, top = _FACE_CORNERS[face]
    uv: NDArray[np.float32] = (points - origin) @ np.stack([right - origin, top - origin], axis=1)
    return uv


def _is_buried(points: NDArray[np.float32], face: int, others: NDArray[np.float32]) -> bool:
    """Whether another box lies against the whole of this face."""
    outside = points.copy()
    outside[:, face // 2] += (1 - 2 * (face % 2)) / 1024
    return any(bool(np.all((lo <= outside) & (outside <= hi))) for lo, hi in others)


def _unit_array(values: ArrayLike, row: tuple[int, ...], argument: str) -> NDArray[np.float32]:
    wanted = f"{argument} must be numbers of shape (N, {', '.join(map(str, row))})"
    checks.unmasked(values, argument)
    try:
        array = np.array(values, np.float32)
    except (TypeError, ValueError):
        raise ValueError(wanted) from None
    if array.shape[1:] != row or not len(array):
        raise ValueError(f"{wanted}, not {array.shape}")
    if not np.all((array >= 0) & (array <= 1)):
        raise ValueError(f"{argument} must lie from 0 to 1")
    return array


def _checked_boxes(boxes: ArrayLike) -> NDArray[np.float32]:
    corners = _snapped(_unit_array(boxes, (2, 3), "boxes"))
    if len(corners) > MAX_QUADS:
        raise ValueError(f"boxes has {len(corners)} boxes; the limit is {MAX_QUADS}")
    if np.any(corners[:, 0] >= corners[:, 1]):
        raise ValueError("boxes must each have lo below hi, by at least 1/256 on every axis")
    return corners


def _checked_polygon(polygon: Sequence[int], count: int) -> list[int]:
    ring = np.asarray(checks.unmasked(polygon, "polygons"))
    if ring.shape not in ((3,), (4,)) or ring.dtype.kind not in "iu" or ring.min() < 0 or ring.max() >= count:
        raise ValueError(f"polygons must each be 3 or 4 indices below {count}, not {polygon!r}")
    return [int(index) for index in ring]


def _check_quad_count(count: int, argument: str) -> None:
    if not 0 < count <= MAX_QUADS:
        raise ValueError(f"{argument} must make from 1 to {MAX_QUADS} faces, not {count}")

"""Cube-sphere addresses: a direction as a face of a cube, and a point (u, v) on that face."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence

from voxelecs import checks
from voxelecs.checks import Point


class CubeFace(enum.IntEnum):
    """A sixth of a sphere: the directions whose largest component lies along one axis.

    On a face, u and v run from -1 to 1, and (u, v, outwards) is right-handed.
    """

    POS_X = 0
    NEG_X = 1
    POS_Y = 2
    NEG_Y = 3
    POS_Z = 4
    NEG_Z = 5

    @property
    def normal(self) -> Point:
        """The unit vector through the middle of the face."""
        return self.direction(0, 0)

    @staticmethod
    def locate(direction: Sequence[float]) -> tuple[CubeFace, float, float]:
        """Return the face, u and v of a direction of any length.

        On an edge, a z face is preferred, then an x face.

        Raises:
            ValueError: If the direction is zero.
        """
        vector = checks.point(direction, "direction")
        axis = max((2, 0, 1), key=lambda a: abs(vector[a]))
        if vector[axis] == 0:
            raise ValueError("direction must not be zero")
        face = CubeFace(2 * axis + (vector[axis] < 0))
        return (face, *_project(face, vector, abs(vector[axis])))

    def direction(self, u: float, v: float) -> Point:
        """Return the unit vector through (u, v). The inverse of `locate`."""
        x, y, z = self._on_cube(checks.number(u, "u", -1, 1), checks.number(v, "v", -1, 1), 1)
        size = math.hypot(x, y, z)
        return x / size, y / size, z / size

    def neighbors(self) -> tuple[CubeFace, CubeFace, CubeFace, CubeFace]:
        """Return the faces beyond the edges +u, -u, +v and -v."""
        a, b, c, d = (
            CubeFace.locate(self._on_cube(u, v, 0))[0] for u, v in ((1, 0), (-1, 0), (0, 1), (0, -1))
        )
        return a, b, c, d

    def neighbor_cell(self, i: int, j: int, di: int, dj: int, cells: int) -> tuple[CubeFace, int, int]:
        """With each face cut into `cells`² squares, return the square one step from (i, j), across edges too.

        i counts along u and j along v. (di, dj) is one of (±1, 0) and (0, ±1).
        """
        cells = checks.integer(cells, "cells", 1, 2**24)
        i, j = checks.integer(i, "i", 0, cells - 1), checks.integer(j, "j", 0, cells - 1)
        if abs(checks.integer(di, "di")) + abs(checks.integer(dj, "dj")) != 1:
            raise ValueError(f"di and dj must make one step along one axis, not {(di, dj)}")
        # In half cells, so that it is exact. A step over an edge goes half a cell on and half a cell down.
        u, v = 2 * (i + di) + 1 - cells, 2 * (j + dj) + 1 - cells
        over = max(abs(u), abs(v)) > cells
        point = self._on_cube(u - di * over, v - dj * over, cells - over)
        face = CubeFace.locate(point)[0]
        across, along = _project(face, point, 1)
        return face, int(across + cells) // 2, int(along + cells) // 2

    def _on_cube(self, u: float, v: float, out: float) -> Point:
        axis, sign = self >> 1, -1 if self & 1 else 1
        parts = (sign * out + 0.0, u + 0.0, sign * v + 0.0)
        return parts[-axis], parts[1 - axis], parts[2 - axis]


def _project(face: CubeFace, vector: Point, distance: float) -> tuple[float, float]:
    axis, sign = face >> 1, -1 if face & 1 else 1
    return vector[(axis + 1) % 3] / distance, sign * vector[(axis + 2) % 3] / distance

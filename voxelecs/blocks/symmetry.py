"""The 48 turns and mirrors of a cube, and what each does to faces, points and pictures."""

from __future__ import annotations

import itertools
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.checks import Voxel

FACE_NAMES = ("+x", "-x", "+y", "-y", "+z", "-z")
EAST, WEST, NORTH, SOUTH, UP, DOWN = range(6)

# For each face, the directions in which its picture runs: rightwards and upwards.
_PICTURE_AXES = ((NORTH, UP), (SOUTH, UP), (WEST, UP), (EAST, UP), (EAST, NORTH), (EAST, SOUTH))


class Symmetry(NamedTuple):
    """A turn or mirror about the centre of a voxel, as the faces to which it takes +x, +y and +z."""

    x: int
    y: int
    z: int

    def face(self, face: int) -> int:
        """Where it takes a face."""
        return self[face >> 1] ^ (face & 1)

    def after(self, first: Symmetry) -> Symmetry:
        """`first`, and then this."""
        return Symmetry(*map(self.face, first))

    def step(self, step: Voxel) -> Voxel:
        """Where it takes a step between voxels."""
        moved = {face >> 1: -length if face & 1 else length for face, length in zip(self, step, strict=True)}
        return moved[0], moved[1], moved[2]

    def points(self, points: NDArray[np.float32]) -> NDArray[np.float32]:
        """Where it takes (..., 3) points of the unit cube."""
        return np.asarray((points - 0.5) @ _matrix(self) + 0.5, np.float32)

    def picture(self, face: int) -> tuple[bool, bool, bool]:
        """What it does to a face's picture: whether it is transposed, and its columns and rows reversed."""
        right, up = map(self.face, _PICTURE_AXES[face])
        new_right, new_up = _PICTURE_AXES[self.face(face)]
        if right >> 1 == new_right >> 1:
            return False, right != new_right, up != new_up
        return True, up == new_right, right == new_up

    @property
    def is_mirror(self) -> bool:
        """Whether it swaps left and right, as no turn can."""
        return bool(np.linalg.det(_matrix(self)) < 0)

    @property
    def keeps_z_axis(self) -> bool:
        """Whether it leaves things upright or turns them over, and does not lay them on a side."""
        return self.z in (UP, DOWN)

    @property
    def suffix(self) -> str:
        """What it adds to a block's name: ``@+x+y-z`` for upside down."""
        return "" if self == IDENTITY else "@" + "".join(FACE_NAMES[face] for face in self)


IDENTITY = Symmetry(EAST, NORTH, UP)
MIRRORS = (Symmetry(WEST, NORTH, UP), Symmetry(EAST, SOUTH, UP), Symmetry(EAST, NORTH, DOWN))  # by axis
# Counter-clockwise about z, seen from above.
QUARTER_TURNS = (IDENTITY, Symmetry(NORTH, WEST, UP), Symmetry(WEST, SOUTH, UP), Symmetry(SOUTH, EAST, UP))
ALL = tuple(
    Symmetry(2 * x + flip_x, 2 * y + flip_y, 2 * z + flip_z)
    for x, y, z in itertools.permutations(range(3))
    for flip_y, flip_z, flip_x in itertools.product((0, 1), repeat=3)
)


@cache
def _matrix(symmetry: Symmetry) -> NDArray[np.float32]:
    """For row vectors."""
    matrix = np.zeros((3, 3), np.float32)
    for axis, face in enumerate(symmetry):
        matrix[axis, face >> 1] = 1 - 2 * (face & 1)
    return matrix

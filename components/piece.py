"""`Piece`: blocks that have left the grid, and move as one rigid body."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from voxelecs.checks import Point, Voxel


@dataclass(eq=False, repr=False)
class Piece:
    """The component of a piece's entity, which `Debris.detach` makes. It is saved with its chunk.

    The tick keeps it up to date, so only read it. To move the piece, use its `body`.

    Attributes:
        position: Its centre of mass, in voxels.
        rotation: How it has turned since it broke loose: a quaternion `(w, x, y, z)` in the world's axes.
        velocity: In voxels a second.
        spin: In radians a second, about the world's axes.
        mass: That of its body.
        origin: The voxel at which the lowest corner of its box was.
        size: The length of that box along each axis.
        palette: The name of each of its blocks, and whether that is a state of a type.
        voxels: Its box in C order, compressed with zlib: little-endian uint16, 0 for air and n for
            `palette[n - 1]`. `Debris.model_of` is the easy way to read it.
        data: Its voxel data: each voxel in that box, with JSON text.
        density: For smooth ground, the magnitudes of its density, from 0 to 127: a byte for each voxel of its
            box and of two more layers all round, in C order, compressed with zlib. Otherwise empty.
        entity: Its esper entity. This and the next three are not saved.
        body: Its `BulletRigidBodyNode`; None while no `Debris` moves it.
        node: A NodePath at its centre of mass, in voxels, which draws it; None likewise.
        at_rest: Whether it has been lying still for a quarter of a second.
    """

    position: Point
    rotation: tuple[float, float, float, float]
    velocity: Point
    spin: Point
    mass: float
    origin: Voxel
    size: Voxel
    palette: tuple[tuple[str, bool], ...]
    voxels: bytes
    data: tuple[tuple[Voxel, str], ...]
    density: bytes = b""

    def __post_init__(self) -> None:
        self.entity = 0
        self.body: Any = None
        self.node: Any = None
        self.at_rest = False

    def __repr__(self) -> str:
        x, y, z = self.position
        return f"<Piece of {' x '.join(map(str, self.size))} at ({x:.1f}, {y:.1f}, {z:.1f})>"

"""`Debris`: turns islands into rigid bodies, and those into voxels again."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from typing import Any

from panda3d.core import BitMask32

from voxelecs import Colliders, Model, Piece, RawVoxels, UsageError, checks
from voxelecs.blocks.structure import MAX_SEARCH_VOLUME
from voxelecs.checks import PointLike
from voxelecs.features.debris.contents import MAX_DIAGONAL
from voxelecs.features.debris.landing import Landing
from voxelecs.features.debris.motion import Motion
from voxelecs.features.debris.simulation import PieceSimulation
from voxelecs.storage.boxes import around, moved, shape_of

_STILL = (0, 0, 0)
_VOXELS_A_SEARCH = 32_000  # searching so many more takes about as long as starting another search


class Debris:
    """A world's *pieces*: islands that have broken loose, and move in the game's `BulletWorld`.

    Each piece is a saved entity with a `Piece`. Make this after `world.attach`, since it compiles what
    drawing them needs. A world has one at a time. Main thread only; lengths are in voxels.

    Args:
        colliders: What `world.attach_bullet` returned.
        density: The mass of a voxel.
        friction: That of new bodies.
        mask: Their collide mask, a `BitMask32`; all bits by default.
        solidify_after: Turn a piece into voxels once it has rested on the terrain for so many seconds.
        force: The `force` with which that is done: see `solidify`.

    Attributes:
        on_started: A `Piece`, whenever it gets a body in the Bullet world: when it breaks loose, when it is
            back from the save, and when the root's scale has changed. Adjust its `body` here.
        on_solidified: A `Landing`, when a piece has become voxels.
        on_lost: A `Piece` that has been deleted because it has fallen far out of the world's bounds.
    """

    def __init__(
        self,
        colliders: Colliders,
        *,
        density: float = 1.0,
        friction: float = 0.8,
        mask: Any = None,
        solidify_after: float | None = None,
        force: bool = False,
    ) -> None:
        if not isinstance(colliders, Colliders):
            raise TypeError(f"colliders must be what world.attach_bullet returned, not {colliders!r}")
        if not isinstance(mask, BitMask32 | None):
            raise TypeError(f"mask must be a BitMask32, not {mask!r}")
        surface = checks.positive(density, "density"), checks.number(friction, "friction", 0), mask
        seconds, force = _checked_seconds(solidify_after), checks.flag(force, "force")
        self._world, self._voxels = colliders.world, colliders.world.resource(RawVoxels)
        if colliders.closed:
            raise UsageError("these colliders are closed")
        if self._world.resources(PieceSimulation):
            raise UsageError("the world has a Debris already; close that first")
        with self._voxels.in_esper_context():
            simulation = self._simulation = PieceSimulation(colliders, *surface)
        simulation.solidify_after, simulation.force = seconds, force
        self.on_started, self.on_solidified = simulation.on_started, simulation.on_solidified
        self.on_lost = simulation.on_lost

    @property
    def pieces(self) -> list[Piece]:
        """The pieces that are loaded and have a body, oldest first."""
        with self._simulation.in_esper_context():
            return list(filter(self._simulation.exists, self._simulation.motions))

    @property
    def solidify_after(self) -> float | None:
        """The seconds of rest after which a piece becomes voxels, or None for never."""
        return self._simulation.solidify_after

    @solidify_after.setter
    def solidify_after(self, value: float | None) -> None:
        self._simulation.solidify_after = _checked_seconds(value)

    def detach(self, island: Model, velocity: PointLike = _STILL, spin: PointLike = _STILL) -> Piece | None:
        """Take an island out of the world, with its states and data, and make it a piece.

        The voxels go at once, in an edit that cannot be undone. The piece appears, and begins to move, in
        the frame in which the chunks' meshes lose them.

        Args:
            island: From `world.query.islands`.
            velocity: In voxels a second.
            spin: In radians a second, about each axis.

        Returns:
            The piece. None, with nothing changed, if exactly those voxels are no longer an island, or if
            their box is over 512 voxels from corner to corner.

        Raises:
            UsageError: Inside `world.batch()`, whose rollback would bring the voxels back.
        """
        return next(iter(self.detach_all([island], velocity, spin)), None)

    def detach_all(
        self, islands: Iterable[Model], velocity: PointLike = _STILL, spin: PointLike = _STILL
    ) -> list[Piece]:
        """`detach` for many islands, as one edit, and quicker. Returns the pieces that it made."""
        self._check("detach()")
        if not isinstance(islands, Iterable):
            raise TypeError(f"islands must be a list from world.query.islands, not {islands!r}")
        motion = checks.point(velocity, "velocity"), checks.point(spin, "spin")
        current = self._as_they_are(list(islands))
        with self._simulation.in_esper_context():
            if current:
                return self._simulation.detach(current, *motion)
        return []  # also if a handler has closed the world

    def solidify(self, piece: Piece, *, force: bool = False) -> Landing | None:
        """Turn a piece into voxels again, in the nearest of the 24 orientations, and delete its entity.

        It takes the nearest place, within two voxels, where all its blocks have room. They replace only air,
        liquids and blocks that are not solid, and never a voxel with data, a `Body` or another piece in it.
        A piece that is `at_rest` prefers a place that touches a solid block. The edit cannot be undone.

        Args:
            piece: One of `pieces`.
            force: If there is no such place, leave out as few blocks as will do, and report those.

        Returns:
            What it placed, replaced and left out. None, with nothing changed, if it found no place.
        """
        self._check("solidify()")
        motion, force = self._motion_of(piece), checks.flag(force, "force")
        forcing = (False, True) if force else (False,)
        supports = (True, False) if piece.at_rest else (False,)
        with self._simulation.in_esper_context():
            for forced, needs_support in itertools.product(forcing, supports):
                if landing := self._simulation.solidify(motion, forced, needs_support):
                    return landing
        return None

    def remove(self, piece: Piece) -> None:
        """Delete a piece and its blocks at once. Deleting its entity does so by the next tick."""
        self._check()
        motion = self._motion_of(piece)
        with self._simulation.in_esper_context():
            self._simulation.remove(motion)

    def model_of(self, piece: Piece) -> Model:
        """A loaded piece's blocks and data, unturned and in the place where it broke loose."""
        self._check()
        return self._motion_of(piece).contents.model(self._world.blocks)

    def push(self, center: PointLike, radius: float, speed: float) -> None:
        """Throw the pieces away from a point, as a blast does.

        The speed that each gains falls evenly from `speed`, beside the point, to nothing at `radius`. It is
        measured at the centre of mass.
        """
        self._check()
        blast = (
            checks.point(center, "center"),
            checks.number(radius, "radius", 0),
            checks.number(speed, "speed"),
        )
        with self._simulation.in_esper_context():
            self._simulation.push(*blast)

    def close(self) -> None:
        """Take the bodies and nodes away. The pieces stay saved, and go on under a new `Debris`.

        Twice is harmless. Closing the colliders or the world does it too.
        """
        self._simulation.close()

    def _check(self, edit: str | None = None) -> None:
        self._simulation.check()
        if self._simulation.closed:
            raise UsageError("this Debris is closed")
        if edit and self._voxels.in_batch:
            raise UsageError(f"{edit} cannot be called inside world.batch(), which may yet be rolled back")

    def _motion_of(self, piece: Piece) -> Motion:
        if not isinstance(piece, Piece):
            raise TypeError(f"piece must be a Piece, not {piece!r}")
        with self._simulation.in_esper_context():
            if piece not in self._simulation.motions or not self._simulation.exists(piece):
                raise ValueError(
                    f"piece: {piece!r} is not among the pieces; it may be voxels again, or unloaded"
                )
        return self._simulation.motions[piece]

    def _as_they_are(self, islands: list[Model]) -> list[Model]:
        """Those that are still islands, each once, with the blocks and the data that they have now."""
        for island in islands:
            if not isinstance(island, Model):
                raise TypeError(f"island must be a Model from world.query.islands, not {island!r}")
        fitting = (each for each in islands if len(each) and math.dist(each.lo, each.hi) <= MAX_DIAGONAL)
        wanted = {island.cells.tobytes(): island for island in fitting}
        boxes = [(moved(each.lo, (-1, -1, -1)), moved(each.hi, (1, 1, 1))) for each in wanted.values()]
        if boxes and math.prod(shape_of(*around(boxes))) < min(
            _VOXELS_A_SEARCH * len(boxes), MAX_SEARCH_VOLUME
        ):
            boxes = [around(boxes)]
        limit = max(map(len, wanted.values()), default=0)
        found = {
            each.cells.tobytes(): each
            for box in boxes
            for each in self._world.query.islands(*box, limit=limit)
        }
        return [found[cells] for cells in wanted if cells in found]


def _checked_seconds(value: object) -> float | None:
    return None if value is None else checks.number(value, "solidify_after", 0)

"""`MovingWorld`: another world whose blocks stop and carry this world's bodies."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np
from panda3d.core import NodePath

from voxelecs import ScenePresenter, VoxelWorld
from voxelecs.components.body_state import CARRIER, MAX_SPEED, POSITION, PREVIOUS
from voxelecs.features.physics.kernels.body_rows import EDGE, Rows
from voxelecs.features.physics.kernels.decks import ORIGIN, TO_SHIP, carry_riders, meet_ship
from voxelecs.features.physics.kernels.grid import Grid
from voxelecs.features.physics.world_grid import WorldGrid

MAX_SCALE = 16  # how many times larger or smaller its voxels may be
_DISTORTION = 0.01  # how far from a rotation and one scale its transform may be
_SHARPEST_TURN = math.cos(math.radians(60))  # in one tick. Poses that differ by more cannot be interpolated.


class MovingWorld:
    """Follows a world's root from tick to tick, and gives the kernels its pose at each step.

    A *placement* is a (4, 3) array: its three axes and its origin, in the voxels of the bodies' world.

    Attributes:
        world: The world that moves.
        number: What stands for it in the bodies' column `CARRIER`.
        is_usable: False while it is scaled unevenly or too far. Bodies then pass through it.
    """

    def __init__(self, land: VoxelWorld, world: VoxelWorld, number: int) -> None:
        if not isinstance(world, VoxelWorld):
            raise TypeError(f"world must be a VoxelWorld, not {world!r}")
        if world is land:
            raise ValueError("a world cannot be a moving world for its own bodies")
        if world.bounds is None:
            raise ValueError("a moving world must have bounds, or its unloaded space would stop every body")
        self.world, self.number, self._grid = world, number, world.resource(WorldGrid)
        self._frames = world.resource(ScenePresenter).frame, land.resource(ScenePresenter).frame
        self._corners = np.array(
            [(*corner, 1) for corner in itertools.product(*zip(*world.bounds, strict=True))]
        )
        self._now = self._last = self._placement()  # in this tick and the last
        self._scale = _scale_of(self._now)
        if not self._scale:
            raise ValueError(
                "a moving world must be scaled equally on all axes, "
                f"and its voxels be at most {MAX_SCALE} times larger or smaller than this world's"
            )
        self._before = self._after = _pose(self._now)  # at the start and the end of the step
        self._is_new = True  # until the first tick, the game may still be putting it in place
        carry_riders.warm_up()
        meet_ship.warm_up()
        world.query.warm_up("bodies")  # it may have smooth blocks where the land has none

    @property
    def is_usable(self) -> bool:
        return self._scale > 0

    def follow(self, rows: Rows, dt: float) -> None:
        """Note where it is, `dt` seconds after the last call. If it has teleported, so do its riders."""
        now, was_usable = self._placement(), self.is_usable and not self._is_new
        self._is_new = False
        self._scale = _scale_of(now)
        if not self.is_usable:
            self._last = self._now
            return
        self._last, self._now = self._now, now
        travel = abs(self._corners @ (now - self._last)).max()
        cosine = (np.trace(np.linalg.solve(self._last[:ORIGIN], now[:ORIGIN])) - 1) / 2
        if travel > MAX_SPEED * dt or cosine < _SHARPEST_TURN or not (was_usable and len(rows)):
            riders = (rows[:, CARRIER] == self.number).nonzero()[0]
            aboard = (rows[riders, POSITION : POSITION + 3] - self._after[ORIGIN]) @ self._after[TO_SHIP:]
            rows[riders, POSITION : PREVIOUS + 3] = np.tile(aboard @ now[:ORIGIN] + now[ORIGIN], 2).clip(
                -EDGE, EDGE
            )
            self._last, self._after = now, _pose(now)

    def follow_rebase(self, shift: Any) -> None:
        """Keep it at its place on the land, unless a handler of the game's has done so."""
        root, last = self.world.root, self._now[ORIGIN]
        unshifted, before = root.get_transform(), math.dist(self._placement()[ORIGIN], last)
        root.set_pos(NodePath(), root.get_pos(NodePath()) + shift)
        if math.dist(self._placement()[ORIGIN], last) > before:
            root.set_transform(unshifted)

    def stand_still(self) -> None:
        """For a tick in which no time passes for the bodies."""
        self._last = self._now

    def carry(self, rows: Rows, share: float, dt: float) -> None:
        """Begin a step that ends at a `share` of the way through this tick."""
        self._before, self._after = self._after, _pose(self._last + (self._now - self._last) * share)
        carry_riders(self._grid.for_boxes(), rows, self._before, self._after, self._scale, self.number, dt)

    def meet(self, land: Grid, rows: Rows, starts: Rows, dt: float, *, pushed: bool) -> None:
        """See `meet_ship`."""
        ship = self._grid.for_boxes()
        meet_ship(land, ship, rows, starts, pushed, self._before, self._after, self._scale, self.number, dt)

    def turned(self, up: int) -> float:
        """The degrees that it turned to the left in this tick, about a direction numbered as faces are."""
        turn, i, j = (
            np.linalg.solve(self._last[:ORIGIN], self._now[:ORIGIN]),
            (up // 2 + 1) % 3,
            (up // 2 + 2) % 3,
        )
        return math.degrees(math.atan2(turn[i, j] - turn[j, i], turn[i, i] + turn[j, j])) * (1 - 2 * (up % 2))

    def _placement(self) -> Rows:
        own, land = self._frames
        placement: Rows = np.array(own.matrix() * land.inverse())[:, :3]
        placement[ORIGIN] += land.origin - own.origin @ placement[:ORIGIN]
        return placement


def _scale_of(placement: Rows) -> float:
    """The length of the moving world's voxel, or 0 if bodies cannot use it."""
    products = placement[:ORIGIN] @ placement[:ORIGIN].T
    square = float(products.trace()) / 3
    in_range = (1 - _DISTORTION) / MAX_SCALE**2 <= square <= (1 + _DISTORTION) * MAX_SCALE**2
    is_even = in_range and abs(products / square - np.eye(3)).max() <= 2 * _DISTORTION
    return math.sqrt(square) if is_even and np.isfinite(placement).all() else 0.0


def _pose(placement: Rows) -> Rows:
    return np.concatenate([placement, np.linalg.inv(placement[:ORIGIN])])

"""`Follower`: one entity's navigator and body, and the route that the steering kernel follows for them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs import Body, NavigationStatus, Navigator
from voxelecs.checks import Point, Voxel
from voxelecs.components import body_state as state
from voxelecs.components.navigator import ACTIVE
from voxelecs.features.physics.kernels import routes
from voxelecs.features.physics.kernels.routes import Route
from voxelecs.features.physics.kernels.steering import ARRIVED, PROGRESS

_NO_ROUTE = np.empty((0, routes.COLUMNS))
_MAX_PITFALLS = 8


class ProgressTable:
    """The steering kernel's entries, and the follower that has each.

    Attributes:
        to_plan: The followers that need a search, in the order in which they came to need one.
    """

    def __init__(self) -> None:
        self.entries: NDArray[Any] = np.zeros(0, PROGRESS)
        self.followers: list[Follower | None] = []
        self.to_plan: dict[Follower, None] = {}
        self._free: list[int] = []

    def add(self, follower: Follower) -> int:
        if not self._free:
            used, more = len(self.followers), max(len(self.followers), 16)
            self.entries = np.concatenate((self.entries, np.zeros(more, PROGRESS)), dtype=PROGRESS)
            self.followers += [None] * more
            self._free = list(range(used + more - 1, used - 1, -1))
        index = self._free.pop()
        self.followers[index] = follower
        return index

    def remove(self, follower: Follower) -> None:
        self.to_plan.pop(follower, None)
        self.followers[follower.index] = None
        self._free.append(follower.index)


class Follower:
    """Main thread only.

    Attributes:
        index: Its entry in the table.
        changes: How often the game has changed a setting but `speed`, to tell that a search is out of date.
        setbacks: How often it has been stuck since it last got nearer to its goal.
        pushes: How often it has been pushed off its route since then.
        nearest: Its distance from the goal then.
        queue: The solid bodies that were near it at the first of those setbacks and still are, and where.
        pitfalls: Boxes around the waypoints on smooth ground that it has been stuck short of.
        retries: How many of its searches have failed because chunks were loading or its feet were in a block.
        idle_since: When its goal was first found unloaded with nothing loading.
        not_before: The time of its next search, at the earliest.
        failed_goal: The last goal that it gave up on.
        coasts_until: After a push it is left to slide until then, unless it stops sooner.
        airborne_since: When it was first found falling, of the times in a row that it was to search.
        arrivals: If its last search met unloaded space, the world's count of arrivals at that time.
    """

    def __init__(self, table: ProgressTable, entity: int, body: Body, navigator: Navigator) -> None:
        self._table, self.entity, self.body, self.navigator = table, entity, body, navigator
        self.route: Route = _NO_ROUTE
        self.changes, self.not_before, self.coasts_until = 0, 0.0, 0.0
        self.airborne_since = math.inf
        self.failed_goal: object = None
        self.index, navigator.storage.follower = table.add(self), self
        self.progress["entity"] = entity
        self.note_change("goal")

    @property
    def progress(self) -> Any:
        return self._table.entries[self.index]

    @property
    def has_arrived(self) -> bool:
        progress = self.progress
        return bool(progress["is_final"] and progress["events"] & ARRIVED)

    def note_change(self, setting: str) -> None:
        self._table.to_plan[self] = None
        if setting == "speed":  # a game may change that in every frame, and the navigator must still end
            return
        self.changes += 1
        self.setbacks, self.pushes, self.nearest = 0, 0, math.inf
        self.queue: list[tuple[Body, Point]] = []
        self.pitfalls: list[tuple[float, ...]] = []
        self.retries, self.idle_since = 0, math.inf
        self.arrivals: int | None = None
        self.progress["is_final"] = False
        if self.navigator.goal != self.failed_goal:
            self.not_before = 0.0
        if self.navigator.status not in ACTIVE:
            self.stop()
        elif not self.progress["length"]:  # or the body would walk on while it waits for a path
            self.body.storage.row[state.WALK : state.WALK + 3] = 0.0

    def close(self) -> None:
        self.stop()
        self._table.remove(self)
        if (storage := self.navigator.storage).follower is self:
            storage.follower = None
            if storage.status in ACTIVE:
                storage.status = NavigationStatus.PLANNING

    def stop(self) -> None:
        """Drop the route, and let the body come to rest, unless the game has given it a `walk` since."""
        progress, walk = self.progress, self.body.storage.row[state.WALK : state.WALK + 3]
        if progress["length"] and walk[0] == progress["walk_x"] and walk[1] == progress["walk_y"]:
            walk[:] = 0.0
        progress["length"] = progress["events"] = 0
        self.route = _NO_ROUTE

    def halt(self) -> None:
        """Stop on the spot, so that the body does not slide on past its goal."""
        if self.progress["length"]:
            self.body.storage.row[state.VELOCITY : state.VELOCITY + 2] = 0.0
        self.stop()

    def hold(self, swims: bool) -> Point:
        """Keep the body where it is, as the start of a route."""
        x, y, z = place = self.body.position
        self._use(np.array([[x, y, z, z, routes.SWIMS * swims, self.navigator.speed, 0.0]]), False)
        progress = self.progress
        progress["pace"] = progress["events"] = 0
        progress["has_begun"] = progress["is_tracked"] = False
        return place

    def shorten(self, distance: float) -> Point:
        """End the route at the first waypoint that is so far ahead. Returns it, as the start of a search."""
        progress, here = self.progress, self.body.position
        index, last = int(progress["next"]) - (not progress["has_begun"]), int(progress["length"]) - 1
        while index < last and math.dist(self.route[index, :3].tolist(), here) < distance:
            index += 1
        progress["length"], progress["is_final"] = index + 1, False
        x, y, z = self.route[index, :3].tolist()
        return x, y, z

    def ends_at(self, place: Point) -> bool:
        length = self.progress["length"]
        return bool(length) and tuple(self.route[length - 1, :3].tolist()) == place

    def extend(self, route: Route, is_final: bool) -> None:
        """Go on along a route that begins where the present one ends."""
        progress = self.progress
        self._use(
            np.concatenate((self.route[progress["next"] - 1 : progress["length"]], route[1:])), is_final
        )

    def note_pitfall(self) -> None:
        """It is stuck. The search only samples smooth ground, so the next must not try the same way again."""
        index = min(int(self.progress["next"]), len(self.route) - 1)
        if index > 0 and int(self.route[index, routes.MOVE]) & routes.ON_SLOPE:
            x, y, z = self.route[index, :3].tolist()
            self.pitfalls = [*self.pitfalls[1 - _MAX_PITFALLS :], (x, y, z, x, y, z + self.body.height)]

    def next_move(self) -> Route:
        """The waypoint that it has passed, and the next; or less, if there is no next."""
        progress = self.progress
        return self.route[progress["next"] - 1 : progress["length"]][:2]

    def voxels_left(self) -> list[Voxel]:
        progress = self.progress
        return routes.voxels_of(self.route[progress["next"] : progress["length"]], self.body.width)

    def _use(self, route: Route, is_final: bool) -> None:
        progress, self.route = self.progress, route
        progress["address"], progress["length"] = route.__array_interface__["data"][0], len(route)
        progress["next"], progress["checked"], progress["is_final"] = 1, 0, is_final

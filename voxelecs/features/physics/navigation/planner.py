"""`Planner`: decides when each navigator searches, and gives it the result."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import esper

import voxelecs
from voxelecs import Body, Job, NavigationFailure, NavigationStatus, Phase, VoxelWorld
from voxelecs.blocks.tables import IS_SOLID, SMOOTH
from voxelecs.checks import Point
from voxelecs.components.navigator import ACTIVE
from voxelecs.features.physics import tasks
from voxelecs.features.physics.kernels.routes import HEADROOM
from voxelecs.features.physics.kernels.sweep import TOUCH
from voxelecs.features.physics.navigation.follower import Follower, ProgressTable
from voxelecs.features.physics.navigation.requests import Requests, gravity_of, swims
from voxelecs.features.physics.world_grid import WorldGrid

MAX_SEARCHES = 32  # on the pool at once, for a world. More would plan from places that bodies have left.
_POLL = 0.1  # seconds between looks at a body that is not ready for a search
_LOAD_POLL = 0.25  # and at one that waits for chunks
_UNLOADED_PATIENCE = 2.0  # seconds for which a goal may stay unloaded while nothing is loading
_FALL_PATIENCE = 10.0  # seconds after which a body that has not landed searches from where it is
_MAX_RETRIES = 6  # of a search that met unloaded space; each waits twice as long as the last
_LOOKAHEAD = 0.15, 1.0  # seconds of its old path that a body keeps, to walk while it waits for a new one
_OBSTACLE_RADIUS, _MAX_OBSTACLES = 6.0, 16


class _Search(NamedTuple):
    job: Job[tasks.Plan]
    start: Point
    speed: float
    changes: int  # the follower's, the time, and the count of arrivals, when it began
    time: float
    arrivals: int


class Planner:
    """Main thread only.

    Attributes:
        time: The game's seconds, less those for which the bodies were paused.
        arrivals: Rises whenever chunks arrive.
        fail: Called with a follower that must give up, and the reason; and with the exception, if any.
    """

    def __init__(
        self,
        world: VoxelWorld,
        table: ProgressTable,
        fail: Callable[[Follower, NavigationFailure, Exception | None], None],
    ) -> None:
        self._world, self._table, self.fail = world, table, fail
        self._grid, self.requests = world.resource(WorldGrid), Requests(world.blocks)
        self.time, self.arrivals, self._latency = 0.0, 0, 0.0
        self._searches: dict[Follower, _Search] = {}
        self._alarms: list[tuple[float, int, Follower]] = []  # a heap; the number keeps followers uncompared
        self._sleeping: set[Follower] = set()
        self._numbers = itertools.count()
        self._finished: list[
            Follower
        ] = []  # those whose searches had ended when the tick began, newest first
        self._turns = 0  # the followers that may still be considered in this tick

    def begin_tick(self, newcomers: int) -> None:
        """Fix this tick's work. What is added later waits, so that no handler can make a tick endless.

        `newcomers` is how many followers are about to be made.
        """
        self._finished = [each for each, search in reversed(self._searches.items()) if search.job.done()]
        while self._alarms and self._alarms[0][0] <= self.time:
            if (follower := heapq.heappop(self._alarms)[2]) in self._sleeping:
                self._sleeping.remove(follower)
                self._table.to_plan[follower] = None
        self._turns = len(self._table.to_plan) + newcomers

    def collect(self) -> bool:
        """Take in the result of one search. Returns whether there was one."""
        while self._finished:
            search = self._searches.get(follower := self._finished.pop())
            if search is not None and search.job.done():
                self._finish(follower, self._searches.pop(follower))
                return True
        return False

    def dispatch(self) -> bool:
        """Turn to the follower that has needed a search the longest. Returns whether it could."""
        to_plan = self._table.to_plan
        if not (self._turns and to_plan) or len(self._searches) >= MAX_SEARCHES:
            return False
        self._turns -= 1
        del to_plan[follower := next(iter(to_plan))]
        self._consider(follower)
        return True

    def forget(self, follower: Follower) -> None:
        """Cancel its search, and any that it waits for."""
        self._table.to_plan.pop(follower, None)
        self._sleeping.discard(follower)
        follower.airborne_since = math.inf
        if (search := self._searches.pop(follower, None)) is not None:
            search.job.cancel()

    def plan_again(self, follower: Follower) -> None:
        if follower.navigator.status in ACTIVE:
            follower.navigator.storage.status = NavigationStatus.PLANNING
            self._table.to_plan[follower] = None

    @property
    def _is_loading(self) -> bool:
        return self._world.chunks.count(Phase.WAITING, Phase.GENERATING) > 0

    def _is_unloaded(self, goal: Point) -> bool:
        """Outside the world's bounds there is nothing to load."""
        bounds = self._world.bounds
        is_inside = bounds is None or all(lo <= at < hi for lo, hi, at in zip(*bounds, goal, strict=True))
        return is_inside and self._world.peek(*map(int, goal)) is None

    def _sleep(self, follower: Follower, seconds: float, status: NavigationStatus) -> None:
        follower.navigator.storage.status = status
        if follower not in self._sleeping:
            self._sleeping.add(follower)
            heapq.heappush(self._alarms, (self.time + seconds, next(self._numbers), follower))

    def _consider(self, follower: Follower) -> None:
        """Start a follower's search, unless it must wait for something."""
        navigator, body = follower.navigator, follower.body
        if navigator.goal is None or navigator.status not in ACTIVE:
            self.forget(follower)
            follower.stop()
        elif follower in self._searches:
            pass  # a search that is cancelled for each new goal might never end; `_finish` starts the next
        elif follower.has_arrived:
            pass  # its event is next
        elif body.waiting:
            self._sleep(follower, _LOAD_POLL, NavigationStatus.WAITING)
        elif not gravity_of(body):
            self.fail(follower, NavigationFailure.GRAVITY, None)
        elif self._is_unloaded(navigator.goal):
            self._wait_for_goal(follower)
        elif follower.arrivals is not None and self._is_too_early_to_retry(follower):
            self._sleep(follower, _LOAD_POLL, NavigationStatus.WAITING)
        elif follower.arrivals is None and self.time < follower.not_before:
            self._sleep(follower, follower.not_before - self.time, NavigationStatus.PLANNING)
        elif follower.progress["length"]:
            seconds = min(max(2 * self._latency, _LOOKAHEAD[0]), _LOOKAHEAD[1])
            self._start(follower, follower.shorten(seconds * navigator.speed))
        elif self._is_at_rest(follower) or self.time - follower.airborne_since > _FALL_PATIENCE:
            follower.airborne_since = math.inf
            self._start(follower, follower.hold(swims(body, navigator)))
        else:
            follower.airborne_since = min(follower.airborne_since, self.time)
            self._sleep(follower, _POLL, NavigationStatus.PLANNING)

    def _wait_for_goal(self, follower: Follower) -> None:
        follower.idle_since = math.inf if self._is_loading else min(follower.idle_since, self.time)
        if self.time - follower.idle_since >= _UNLOADED_PATIENCE:
            self.fail(follower, NavigationFailure.UNLOADED, None)
        else:
            if follower.progress["length"]:
                follower.shorten(0.0)
            self._sleep(follower, _LOAD_POLL, NavigationStatus.WAITING)

    def _is_too_early_to_retry(self, follower: Follower) -> bool:
        return self._is_loading and (follower.arrivals == self.arrivals or self.time < follower.not_before)

    def _is_at_rest(self, follower: Follower) -> bool:
        """Whether the body has stopped falling, and sliding from a push."""
        body = follower.body
        is_sliding = self.time < follower.coasts_until and math.hypot(*body.velocity[:2]) > 1
        return (body.on_ground or body.climbing or body.submerged > 0) and not is_sliding

    def _start(self, follower: Follower, start: Point) -> None:
        try:
            request = self.requests.make(follower.body, follower.navigator, start)
        except (KeyError, TypeError, ValueError, voxelecs.VoxelError) as error:
            self.fail(follower, NavigationFailure.ERROR, error)
            return
        if follower.setbacks:
            boxes = (body.box for body in self.solid_bodies_near(follower)[:_MAX_OBSTACLES])
            request = request._replace(obstacles=[(*lo, *hi) for lo, hi in boxes] + follower.pitfalls)
        job = self._grid.spawn(tasks.plan, self._grid.materials().climbable, request)
        self._searches[follower] = _Search(
            job, start, request.limits.speed, follower.changes, self.time, self.arrivals
        )
        self._sleeping.discard(follower)
        follower.navigator.storage.status, follower.arrivals = NavigationStatus.PLANNING, None

    def solid_bodies_near(self, follower: Follower) -> list[Body]:
        """The solid bodies around a solid one, nearest first."""
        own = follower.body
        near = self._world.bodies.near(own.position, _OBSTACLE_RADIUS) if own.solid else []
        others = (esper.component_for_entity(entity, Body) for entity in near[: 4 * _MAX_OBSTACLES])
        return [body for body in others if body.solid and body is not own]

    def _finish(self, follower: Follower, search: _Search) -> None:
        self._latency += (self.time - search.time - self._latency) / 8
        if search.job.cancelled() or not follower.ends_at(search.start):
            self._table.to_plan[follower] = None
            return
        if (error := search.job.exception()) is not None:
            self.fail(follower, NavigationFailure.ERROR, error if isinstance(error, Exception) else None)
            return
        plan, is_current = search.job.result(), search.changes == follower.changes
        is_incomplete = plan.met_unloaded and (self._is_loading or self.arrivals != search.arrivals)
        if len(plan.route):
            follower.extend(plan.route, is_current)
            follower.progress["ground_checksum"] = plan.ground_checksum
        if not is_current:
            self._table.to_plan[follower] = None
        elif len(plan.route):
            self._table.to_plan.pop(follower, None)
            follower.navigator.storage.status = NavigationStatus.MOVING
            if search.speed != follower.navigator.speed and len(plan.route) > 1:
                self.plan_again(follower)
        elif is_incomplete and follower.retries < _MAX_RETRIES:
            follower.arrivals, follower.not_before = search.arrivals, self.time + 2**follower.retries / 2
            follower.retries += 1
            self._sleep(follower, _LOAD_POLL, NavigationStatus.WAITING)
        elif follower.retries < _MAX_RETRIES and (speed := self._speed_to_jump_free(follower)):
            follower.retries += 1
            follower.stop()
            follower.body.jump(speed)
            self._sleep(follower, _POLL, NavigationStatus.PLANNING)
        else:
            self.fail(follower, NavigationFailure.NO_PATH, None)

    def _speed_to_jump_free(self, follower: Follower) -> float:
        """The jump that takes a body onto the cube that its feet are in; 0 if there is none, or no room."""
        body, grid = follower.body, self._grid.current()
        x, y, z = body.position
        x, y, level = math.floor(x), math.floor(y), math.floor(z + TOUCH)
        feet = self._world.peek(x, y, level)
        if feet is not None and grid.surface[feet] & SMOOTH:  # the feet are often in such a voxel
            return 0.0
        if feet is None or not grid.flags[feet] & IS_SOLID or grid.collision[feet] or not body.on_ground:
            return 0.0
        above = (self._world.peek(x, y, level + 1 + i) for i in range(math.ceil(body.height)))
        if any(block is None or grid.flags[block] & IS_SOLID for block in above):
            return 0.0
        speed = math.sqrt(2 * gravity_of(body) * (level + 1 + HEADROOM - z))
        return speed if speed <= follower.navigator.jump_speed else 0.0

"""`Navigators`: one world's navigators. It steers them all before each step, and acts on what happens."""

from __future__ import annotations

import itertools
import math
from collections import deque
from typing import NamedTuple

import esper
import numpy as np

import voxelecs
from voxelecs import (
    Body,
    Budget,
    NavigationFailure,
    NavigationStatus,
    Navigator,
    Resource,
    Signal,
    VoxelWorld,
)
from voxelecs.checks import Voxel
from voxelecs.component_watch import ComponentWatch
from voxelecs.components.body_state import WALK
from voxelecs.components.navigator import ACTIVE
from voxelecs.features.physics.bodies import STEP, Simulation
from voxelecs.features.physics.kernels import routes, steering
from voxelecs.features.physics.navigation.follower import Follower, ProgressTable
from voxelecs.features.physics.navigation.planner import Planner
from voxelecs.features.physics.world_grid import WorldGrid
from voxelecs.interrupts import uninterrupted

_MAX_SETBACKS, _MAX_PUSHES = 5, 29  # after which it tries again, with no progress between them
_MARGIN = 0.0006  # seconds: a few times what it takes to start a search or take in its result
_BODIES_A_TURN = 256  # for each so many after the first, every task has a turn even if no time is left
_MOVED_ON = 3.0  # voxels: a body that has gone so far has left its place in a queue
_MAX_PAUSE = 3.0  # seconds that a navigator may rest when it is stuck again
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2  # the fractions of its multiples are spread evenly
_MAX_COAST = 1.5  # seconds for which a pushed body may slide before it is steered again
_AFTER_FAILURE = 0.5  # seconds before another search for the same goal, which a game may set in every frame


def _is_nearly_spent(budget: Budget) -> bool:
    """Whether one more item might take the tick past its budget."""
    return budget.spent or budget.left < _MARGIN


def _still_has_navigator(follower: Follower) -> bool:
    entity = follower.entity
    return esper.entity_exists(entity) and esper.try_component(entity, Navigator) is follower.navigator


class NavigationEvent(NamedTuple):
    """A `Navigator` has arrived or failed.

    Attributes:
        entity: The entity that has it.
        goal: The voxel that it was going to.
        reason: Why it failed; None if it arrived.
    """

    entity: int
    goal: Voxel
    reason: NavigationFailure | None


class Navigators(Resource):
    """Main thread only."""

    def __init__(self, world: VoxelWorld) -> None:
        super().__init__(world)
        self.on_arrived: Signal[NavigationEvent] = Signal(self.call)
        self.on_failed: Signal[NavigationEvent] = Signal(self.call)
        self._simulation, self._grid = world.resource(Simulation), world.resource(WorldGrid)
        self._table = ProgressTable()
        self.planner = Planner(world, self._table, self._fail)
        self._followers: dict[int, Follower] = {}  # by entity
        self._new: dict[int, tuple[Body, Navigator]] = {}  # those that have no follower yet, oldest first
        self._known: set[int] = set()  # the entities of both
        self._is_short = False  # whether the last tick had no time for them
        self._tasks = deque(
            (self._handle_next, self.planner.collect, self._take_on_next, self.planner.dispatch)
        )
        self._watches = ComponentWatch(Body), ComponentWatch(Navigator)
        self._with_events: dict[int, None] = {}  # entries of the table, oldest first
        self._out = np.empty(0, np.int64)
        self._rows_version = -1  # that of the bodies' table, when their rows were last looked up
        self._steps = itertools.count()
        self._simulation.before_step = self._steer
        self.connect(world.changes.arrived, self._count_arrival)
        self.require_system(voxelecs.NavigationSystem)

    def run(self, budget: Budget) -> None:
        """Work while there is time, but give each task a least number of turns.

        That number grows with the bodies, whose step is what takes the time away. With few bodies it is 1 if
        the last tick had no time either, and otherwise 0, so that a lone slow tick gets no slower.
        """
        if not self._simulation.paused:
            self.planner.time += budget.dt
        self._simulation.refresh()
        self._refresh()
        was_short, self._is_short = self._is_short, _is_nearly_spent(budget)
        self.planner.begin_tick(len(self._new))
        tasks, idle = self._tasks, 0
        turns = max(len(self._simulation) // _BODIES_A_TURN - 1, int(was_short and self._is_short))
        owed = turns * len(tasks)
        while idle < len(tasks) and (owed > 0 or not _is_nearly_spent(budget)):
            tasks.rotate(-1)
            idle, owed = 0 if tasks[-1]() else idle + 1, owed - 1

    def close(self) -> None:
        super().close()
        self._simulation.before_step = None
        for entity in list(self._known):
            self._drop(entity)

    def _count_arrival(self, _: object) -> None:
        self.planner.arrivals += 1

    def _steer(self) -> None:
        self._refresh()
        if self._followers:
            grid, rows = self._grid, self._simulation.table.rows
            count = steering.steer(
                grid.for_boxes(),
                grid.materials(),
                self._table.entries,
                rows,
                STEP,
                next(self._steps),
                self._out,
            )
            if count:
                self._with_events |= dict.fromkeys(self._out[:count].tolist())

    def _refresh(self) -> None:
        """Follow the entities that have gained or lost a component, and the bodies that have changed rows."""
        bodies, navigators = self._watches
        bodies.update(self._known)
        navigators.update(self._known)
        if bodies.touched or navigators.touched or self._rows_version != self._simulation.table.version:
            self._update()

    @uninterrupted
    def _update(self) -> None:
        (bodies, navigators), table = self._watches, self._simulation.table
        touched = sorted(bodies.touched | navigators.touched)
        bodies.touched.clear()
        navigators.touched.clear()
        for entity in touched:
            parts = esper.try_components(entity, Body, Navigator) if esper.entity_exists(entity) else None
            follower, has_row = self._followers.get(entity), table.is_alive(entity)
            if follower and parts and has_row and tuple(parts) == (follower.body, follower.navigator):
                continue
            self._drop(entity)
            if parts and has_row:
                self._notice(entity, *parts)
            elif parts and parts[0].world is self.world:  # look again, until its body has a row
                navigators.touched.add(entity)
        entries, self._rows_version = self._table.entries, table.version
        entries["row"] = table.rows_of(entries["entity"])

    def _notice(self, entity: int, body: Body, navigator: Navigator) -> None:
        self._new[entity] = body, navigator
        self._known.add(entity)
        if navigator.storage.began_active:
            navigator.storage.began_active, body.storage.row[WALK : WALK + 3] = False, 0.0

    def _take_on_next(self) -> bool:
        """Give one new navigator its follower. Returns whether there was one."""
        if not self._new:
            return False
        entity, (_, navigator) = next(iter(self._new.items()))
        other = navigator.storage.follower
        if other is not None and other.entity != entity and _still_has_navigator(other):
            self._drop(entity)
            problem = f"entity {entity} will not move: its Navigator is that of entity {other.entity}"
            self.report(ValueError(f"{problem}. Give each entity its own"))
        else:
            self._take_on(entity)
        return True

    @uninterrupted
    def _take_on(self, entity: int) -> None:
        follower = self._followers[entity] = Follower(self._table, entity, *self._new.pop(entity))
        follower.progress["row"] = self._simulation.table.rows_of([entity])[0]
        if len(self._out) < len(self._table.entries):
            self._out = np.empty(len(self._table.entries), np.int64)

    def _drop(self, entity: int) -> None:
        self._known.discard(entity)
        self._new.pop(entity, None)
        if (follower := self._followers.pop(entity, None)) is not None:
            self.planner.forget(follower)
            follower.close()

    def _handle_next(self) -> bool:
        """Act on the events of one navigator. Returns whether any had some."""
        if not self._with_events:
            return False
        del self._with_events[index := next(iter(self._with_events))]
        if (follower := self._table.followers[index]) is not None:
            self._handle_events(follower)
        return True

    def _handle_events(self, follower: Follower) -> None:
        progress, has_arrived = follower.progress, follower.has_arrived
        events, progress["events"] = int(progress["events"]), 0
        if has_arrived:
            self._end(follower, None)
        elif events & (steering.PUSHED | steering.STUCK):
            self.planner.forget(follower)
            if events & steering.STUCK:
                follower.note_pitfall()
            follower.stop()
            if self._may_try_again(follower, bool(events & steering.PUSHED)):
                self.planner.plan_again(follower)
            else:
                self._fail(follower, NavigationFailure.STUCK, None)
        else:
            if events & steering.WAY_CHANGED:
                self.planner.plan_again(follower)
            if events & steering.AT_DOOR and not self._open_doors(follower):
                follower.shorten(0.0)
                self.planner.plan_again(follower)

    def _may_try_again(self, follower: Follower, was_pushed: bool) -> bool:
        distance = math.dist(follower.body.position, follower.navigator.goal or follower.body.position)
        if distance < follower.nearest - 1:
            follower.nearest, follower.setbacks, follower.pushes = distance, 0, 0
        if was_pushed:
            follower.pushes += 1
            follower.coasts_until = self.planner.time + _MAX_COAST
            return follower.pushes <= _MAX_PUSHES
        follower.setbacks += 1
        if follower.setbacks == 1:
            follower.queue = [(body, body.position) for body in self.planner.solid_bodies_near(follower)]
        elif follower.setbacks > _MAX_SETBACKS and self._has_queue_moved(follower):
            follower.setbacks = 2
        # Of two bodies that block each other in a doorway, one must give way: so their pauses differ.
        pause = (follower.entity * follower.setbacks * _GOLDEN_RATIO) % 1 * _MAX_PAUSE
        follower.not_before = self.planner.time + pause * (follower.setbacks > 1)
        return follower.setbacks <= _MAX_SETBACKS

    def _has_queue_moved(self, follower: Follower) -> bool:
        """Whether a body that was near it has moved on. Each counts only once, so that the wait ends."""
        before = follower.queue
        follower.queue = [(body, at) for body, at in before if math.dist(body.position, at) < _MOVED_ON]
        return len(follower.queue) < len(before)

    def _open_doors(self, follower: Follower) -> bool:
        """Open the permitted doors around the next move. Returns whether there were any."""
        move, world, body = follower.next_move(), self.world, follower.body
        try:
            doors = self.planner.requests.by_id(follower.navigator)[1]
        except (KeyError, TypeError, ValueError, voxelecs.VoxelError):
            return False  # the next search reports it
        if len(move) < 2 or not doors:
            return False
        first, last = routes.voxels_around_move(self._grid.current(), move, body.width, body.height)
        around = itertools.product(*(range(a, b + 1) for a, b in zip(first, last, strict=True)))
        closed = [voxel for voxel in around if world.peek(*voxel) in doors]
        if closed:
            with world.batch(undoable=False):
                for voxel in closed:
                    world.set_state(voxel, open=True)
        return bool(closed)

    def _fail(self, follower: Follower, reason: NavigationFailure, error: Exception | None) -> None:
        follower.not_before, follower.failed_goal = (
            self.planner.time + _AFTER_FAILURE,
            follower.navigator.goal,
        )
        self._end(follower, reason, error)

    def _end(
        self, follower: Follower, reason: NavigationFailure | None, error: Exception | None = None
    ) -> None:
        navigator = follower.navigator
        self.planner.forget(follower)
        follower.halt()
        # An earlier handler of this tick may have taken the goal, the component or the entity away.
        if navigator.goal is None or navigator.status not in ACTIVE or not _still_has_navigator(follower):
            return
        x, y, z = map(int, navigator.goal)
        navigator.storage.status = NavigationStatus.ARRIVED if reason is None else NavigationStatus.FAILED
        navigator.storage.reason = reason
        if error is not None:
            self.report(error, f"the Navigator of entity {follower.entity} failed: {error}")
        (self.on_arrived if reason is None else self.on_failed).emit(
            NavigationEvent(follower.entity, (x, y, z), reason)
        )

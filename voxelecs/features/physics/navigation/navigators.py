"""`Navigators`: one world's navigators. It steers them all before each step, and acts on what happens."""

from __future__ import annotations

import itertools
import math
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
from voxelecs.components.navigator import ACTIVE
from voxelecs.features.physics.bodies import STEP, Simulation
from voxelecs.features.physics.kernels import routes, steering
from voxelecs.features.physics.navigation.follower import Follower, ProgressTable
from voxelecs.features.physics.navigation.planner import Planner, is_nearly_spent
from voxelecs.features.physics.world_grid import WorldGrid
from voxelecs.interrupts import uninterrupted

_MAX_SETBACKS = 5
_MAX_NEW = 32  # navigators taken on in one refresh; no more could start a search anyway
_MAX_PAUSE = 3.0  # seconds that a navigator may rest when it is stuck again
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2  # the fractions of its multiples are spread evenly
_MAX_COAST = 1.5  # seconds for which a pushed body may slide before it is steered again
_AFTER_FAILURE = 0.5  # seconds before another search for the same goal, which a game may set in every frame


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
        self._followers: dict[Navigator, Follower] = {}
        self._with_events: dict[int, None] = {}  # entries of the table, oldest first
        self._out = np.empty(0, np.int64)
        self._listed: list[tuple[int, tuple[Body, Navigator]]] = []
        self._bodies_version = -1
        self._simulation.before_step = self._steer
        self.connect(world.changes.arrived, self._count_arrival)
        self.require_system(voxelecs.NavigationSystem)

    def run(self, budget: Budget) -> None:
        if not self._simulation.paused:
            self.planner.time += budget.dt
        self._simulation.refresh()
        self._refresh()
        while self._with_events:
            del self._with_events[index := next(iter(self._with_events))]
            if (follower := self._table.followers[index]) is not None:
                self._handle_events(follower)
                if is_nearly_spent(budget):
                    break
        self.planner.run(budget)

    def close(self) -> None:
        super().close()
        self._simulation.before_step = None
        self._assign({})
        self._listed = []
        esper.get_components(Body, Navigator)  # esper keeps deleted components until its next query

    def _count_arrival(self, _: object) -> None:
        self.planner.arrivals += 1

    def _steer(self) -> None:
        self._refresh()
        if self._followers:
            grid, rows = self._grid, self._simulation.table.rows
            count = steering.steer(
                grid.current(), grid.materials(), self._table.entries, rows, STEP, self._out
            )
            if count:
                self._with_events |= dict.fromkeys(self._out[:count].tolist())

    def _refresh(self) -> None:
        """Follow the entities that have gained or lost a component, and the bodies that have changed rows."""
        listed, version = esper.get_components(Body, Navigator), self._simulation.table.version
        if version != self._bodies_version or (listed is not self._listed and listed != self._listed):
            simulation, self._bodies_version = self._simulation, version
            self._assign({pair[1]: (entity, pair[0]) for entity, pair in listed if pair[0] in simulation})
        self._listed = listed

    @uninterrupted
    def _assign(self, owners: dict[Navigator, tuple[int, Body]]) -> None:
        followers = self._followers
        for follower in [f for n, f in followers.items() if owners.get(n) != (f.entity, f.body)]:
            self.planner.forget(followers.pop(follower.navigator))
            follower.close()
        new = [each for each in owners if each not in followers]
        if len(new) > _MAX_NEW:
            self._bodies_version = -1  # so that the next refresh takes the rest
        for navigator in new[:_MAX_NEW]:
            follower = followers[navigator] = Follower(self._table, *owners[navigator], navigator)
            self.planner.plan_again(follower)
        if followers:
            entities = np.array([each.entity for each in followers.values()])
            indices = [each.index for each in followers.values()]
            self._table.entries["row"][indices] = self._simulation.table.rows_of(entities)
        if len(self._out) < len(self._table.entries):
            self._out = np.empty(len(self._table.entries), np.int64)

    def _handle_events(self, follower: Follower) -> None:
        progress = follower.progress
        events, progress["events"] = int(progress["events"]), 0
        if events & steering.ARRIVED and progress["is_final"]:
            self._end(follower, None)
        elif events & (steering.PUSHED | steering.STUCK):
            self.planner.forget(follower)
            follower.stop()
            if events & steering.PUSHED:
                follower.coasts_until = self.planner.time + _MAX_COAST
            if events & steering.PUSHED or self._may_try_again(follower):
                self.planner.plan_again(follower)
            else:
                self._fail(follower, NavigationFailure.STUCK, None)
        else:
            if events & steering.WAY_CHANGED:
                self.planner.plan_again(follower)
            if events & steering.AT_DOOR and not self._open_doors(follower):
                follower.shorten(0.0)
                self.planner.plan_again(follower)

    def _may_try_again(self, follower: Follower) -> bool:
        distance = math.dist(follower.body.position, follower.navigator.goal or follower.body.position)
        if distance < follower.nearest - 1:
            follower.nearest, follower.setbacks = distance, 0
        follower.setbacks += 1
        # Of two bodies that block each other in a doorway, one must give way: so their pauses differ.
        pause = (follower.entity * follower.setbacks * _GOLDEN_RATIO) % 1 * _MAX_PAUSE
        follower.not_before = self.planner.time + pause * (follower.setbacks > 1)
        return follower.setbacks <= _MAX_SETBACKS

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
        is_there = (
            esper.entity_exists(follower.entity)
            and esper.try_component(follower.entity, Navigator) is navigator
        )
        if navigator.goal is None or navigator.status not in ACTIVE or not is_there:
            return
        x, y, z = map(int, navigator.goal)
        navigator.storage.status = NavigationStatus.ARRIVED if reason is None else NavigationStatus.FAILED
        navigator.storage.reason = reason
        if error is not None:
            self.report(error, f"the Navigator of entity {follower.entity} failed: {error}")
        (self.on_arrived if reason is None else self.on_failed).emit(
            NavigationEvent(follower.entity, (x, y, z), reason)
        )

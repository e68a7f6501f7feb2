"""One world's `Body` components, gathered in one array so that one call steps them all."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import esper
import numpy as np

import voxelecs
from voxelecs import RawVoxels, Resource, ScenePresenter, VoxelWorld, checks
from voxelecs.checks import Point, PointLike
from voxelecs.components.body import Body
from voxelecs.components.body_state import COLUMNS, MAX_SPEED, POSITION, PREVIOUS
from voxelecs.features.physics.kernels.bodies import step_bodies
from voxelecs.features.physics.world_grid import WorldGrid
from voxelecs.interrupts import uninterrupted

STEP = 1 / 60
_LONGEST_TICK = 0.25  # seconds; time beyond this is dropped, or catching up on a stall would cause another


class Bodies:
    """A world's `Body` components, as `world.bodies`; `len` counts them. Main thread only."""

    __slots__ = ("_simulation",)

    def __init__(self, world: VoxelWorld) -> None:
        self._simulation = world.resource(Simulation)

    def __len__(self) -> int:
        return len(self._simulation)

    @property
    def paused(self) -> bool:
        """While true, no body moves."""
        return self._simulation.paused

    @paused.setter
    def paused(self, paused: bool) -> None:
        self._simulation.paused = checks.flag(paused, "paused")

    @property
    def current_speed(self) -> float:
        """Voxels a second at which flowing liquid carries bodies. At first it is 0, and none is pushed."""
        return self._simulation.current_speed

    @current_speed.setter
    def current_speed(self, speed: float) -> None:
        self._simulation.current_speed = checks.number(speed, "current_speed", 0, MAX_SPEED)

    def near(self, point: PointLike, radius: float) -> list[int]:
        """The entities whose bodies' positions are within `radius` of a point, nearest first."""
        return self._simulation.near(point, radius)


class Controller(NamedTuple):
    """Something that drives a body from within the tick.

    Attributes:
        steer: Called with `dt` before the bodies move.
        follow: Called with `dt` after they have.
        close: Called when the world closes.
    """

    steer: Callable[[float], None]
    follow: Callable[[float], None]
    close: Callable[[], None]


class Simulation(Resource):
    """Steps a world's bodies, and places their nodes.

    Attributes:
        paused: While true, no body moves.
        current_speed: Voxels a second at which flowing liquid carries bodies.
        presenter: Its `frame` converts between voxels and the scene.
        controllers: Those to call in each tick.
    """

    def __init__(self, world: VoxelWorld) -> None:
        super().__init__(world)
        self.paused, self.current_speed = False, 0.0
        self.controllers: list[Controller] = []
        self.presenter, self._grid = world.resource(ScenePresenter), world.resource(WorldGrid)
        self._radial = world.resource(RawVoxels).generator.radial
        self._rows = np.empty((0, COLUMNS))
        self._bodies: list[Body] = []  # by row
        self._entities: dict[Body, int] = {}
        self._with_nodes: set[Body] = set()
        self._listed: list[tuple[int, Body]] = []
        self._accumulator = 0.0  # seconds that have passed and are not yet stepped
        self.require_system(voxelecs.BodySystem)

    def __len__(self) -> int:
        self.refresh()
        return len(self._bodies)

    def __contains__(self, body: Body) -> bool:
        """Whether an entity had this body when the bodies were last counted or moved."""
        return body in self._entities

    def step(self, dt: float) -> None:
        """Take the fixed steps that fit in the time that has passed."""
        if self._bodies and not self.paused:
            self._accumulator += min(dt, _LONGEST_TICK)
            steps = int(self._accumulator / STEP + 1e-6)
            if steps:
                self._accumulator = max(self._accumulator - steps * STEP, 0.0)
                grid, materials, rows = (
                    self._grid.current(),
                    self._grid.materials(),
                    self._rows[: len(self._bodies)],
                )
                step_bodies(grid, materials, rows, self._radial, self.current_speed, STEP, steps)

    def drawn_position(self, body: Body) -> Point:
        """Where to draw a body's feet: interpolated between its last two steps, for smooth motion."""
        x, y, z, i, j, k = body.storage.row[POSITION : PREVIOUS + 3].tolist()
        share = self._accumulator / STEP
        return i + (x - i) * share, j + (y - j) * share, k + (z - k) * share

    def near(self, point: PointLike, radius: float) -> list[int]:
        self.check()
        center, reach = checks.point(point, "point"), checks.number(radius, "radius", 0)
        is_current = esper.current_world == self.esper_context
        # A game may ask once for each body, so only the bodies found are checked for a deferred delete.
        if is_current and esper.get_component(Body) is not self._listed:
            self.refresh()
        rows = (abs(self._rows[: len(self._bodies), POSITION] - center[0]) <= reach).nonzero()[0]
        offsets = self._rows[rows, POSITION : POSITION + 3] - center
        squares = np.einsum("ij,ij->i", offsets, offsets)
        inside = squares <= reach * reach
        rows = rows[inside][np.argsort(squares[inside], kind="stable")]
        found = [self._entities[self._bodies[row]] for row in rows.tolist()]
        return list(filter(esper.entity_exists, found)) if is_current else found

    def close(self) -> None:
        super().close()
        for controller in tuple(self.controllers):
            controller.close()
        self._assign_rows({})
        esper.get_component(Body)  # esper keeps deleted bodies, and so their world, until its next query

    def refresh(self) -> None:
        """Bring the array up to date with the entities that have gained or lost a `Body`."""
        # In another esper context, the entities listed would not be this world's.
        if self.world.closed or esper.current_world != self.esper_context:
            return
        listed = esper.get_component(Body)  # the same list until any entity changes
        # A deferred delete stays listed until the game next calls esper.process(), which may be never.
        unchanged = listed is self._listed or listed == self._listed
        if not (unchanged and all(map(esper.entity_exists, self._entities.values()))):
            self._assign_rows({b: e for e, b in listed if b.world is self.world and esper.entity_exists(e)})
        self._listed = listed

    @uninterrupted
    def _assign_rows(self, entities: dict[Body, int]) -> None:
        bodies = self._bodies
        if gone := self._entities.keys() - entities.keys():
            for row in reversed([row for row, body in enumerate(bodies) if body in gone]):
                leaving, last = bodies[row], bodies.pop()
                self._with_nodes.discard(leaving)
                leaving.storage.row, leaving.storage.with_nodes = (
                    leaving.storage.row.copy(),
                    set() if leaving.node is None else {leaving},
                )
                if last is not leaving:
                    bodies[row] = last
                    self._move_to_row(last, row)
        if len(entities) > len(self._rows):
            self._rows = np.empty((2 * len(entities), COLUMNS))
            for row, body in enumerate(bodies):
                self._move_to_row(body, row)
        for body in entities:
            if body not in self._entities:
                self._move_to_row(body, len(bodies))
                bodies.append(body)
                self._with_nodes |= body.storage.with_nodes
                body.storage.with_nodes = self._with_nodes
        self._entities = entities

    def _move_to_row(self, body: Body, row: int) -> None:
        self._rows[row] = body.storage.row
        body.storage.row = self._rows[row]

    def place_nodes(self) -> None:
        if not self._with_nodes:
            return
        space, (i, j, k) = self.presenter.frame.space, self.presenter.frame.origin
        for body in self._with_nodes:
            if not body.node.is_empty():
                x, y, z = self.drawn_position(body)
                body.node.set_pos(space, x - i, y - j, z - k)

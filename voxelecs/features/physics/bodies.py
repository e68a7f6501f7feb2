"""One world's `Body` components, gathered in one array so that one call steps them all."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import esper
import numpy as np
from numpy.typing import NDArray

import voxelecs
from voxelecs import RawVoxels, Resource, ScenePresenter, Signal, VoxelWorld, checks
from voxelecs.checks import Point, PointLike, VoxelLike
from voxelecs.components.body import Body
from voxelecs.components.body_state import (
    CARRIER,
    CARRY,
    MAX_SPEED,
    OVER_DECK,
    POSITION,
    PREVIOUS,
    SENSOR,
    SOLID,
    UP,
)
from voxelecs.features.physics import arguments
from voxelecs.features.physics.body_search import MANY_BODIES, BodySearch
from voxelecs.features.physics.body_table import BodyTable
from voxelecs.features.physics.contacts import Contacts
from voxelecs.features.physics.kernels.bodies import step_bodies
from voxelecs.features.physics.overlaps import Overlaps
from voxelecs.features.physics.results import Overlap
from voxelecs.features.physics.world_grid import WorldGrid
from voxelecs.interrupts import uninterrupted

if TYPE_CHECKING:
    from voxelecs.features.physics.moving_worlds import MovingWorld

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

    @property
    def on_overlap(self) -> Signal[Overlap]:
        """A sensor has begun to overlap another body. Emitted in the tick, after the bodies have moved."""
        return self._simulation.overlaps.on_overlap

    @property
    def on_separate(self) -> Signal[Overlap]:
        """An overlap has ended. Either entity may have been deleted. Closing the world does not emit it."""
        return self._simulation.overlaps.on_separate

    @property
    def contacts(self) -> int:
        """How many pairs of solid bodies touched in the last step."""
        return self._simulation.contacts

    @property
    def entities(self) -> NDArray[np.int64]:
        """(N,): the entities that have a `Body` of this world, in a new array."""
        self._simulation.search()
        return self._simulation.table.entities.copy()

    @property
    def positions(self) -> NDArray[np.float64]:
        """(N, 3): their positions, in the same order, in a new array."""
        self._simulation.search()
        return self._simulation.table.rows[:, POSITION : POSITION + 3].copy()

    def _expect(self) -> None:
        """Compile what one more body needs. Making a `Body` calls it."""
        self._simulation.expect()

    def snapshot(self) -> tuple[list[int], bytes]:
        """For saving: `entities`, and a copy of the state of their bodies, in a layout that may change."""
        return self.entities.tolist(), self._simulation.table.rows.tobytes()

    def add_moving_world(self, world: VoxelWorld) -> None:
        """Have another world, such as a ship, stop and carry this world's bodies, until it closes.

        It needs `bounds`, and a viewer to keep it loaded. Move its `root` before each tick. Adding it again
        changes nothing.
        """
        self._simulation.add_moving_world(world)

    def remove_moving_world(self, world: VoxelWorld) -> None:
        """Undo `add_moving_world`. It is harmless if the world was not added."""
        self._simulation.remove_moving_world(world)

    def overlapping(self, sensor: int) -> list[int]:
        """The entities that `on_overlap` has reported for a sensor's entity, and `on_separate` has not."""
        self._simulation.search()
        return self._simulation.overlaps.of(checks.integer(sensor, "sensor"))

    def in_box(self, lo: PointLike, hi: PointLike, *, touching: bool = False) -> list[int]:
        """The entities whose bodies' positions are in a box, in ascending order. `hi` is excluded.

        With `touching`, those whose bodies reach into the box.
        """
        search, low, high = self._simulation.search(), arguments.point(lo, "lo"), arguments.point(hi, "hi")
        if low[0] > high[0] or low[1] > high[1] or low[2] > high[2]:
            raise ValueError(f"the box is inverted: lo {low} lies beyond hi {high}")
        return search.in_box(low, high, checks.flag(touching, "touching"))

    def in_chunk(self, coord: VoxelLike) -> list[int]:
        """The entities whose bodies' positions are in the chunk at a chunk coordinate, in ascending order."""
        search, size = self._simulation.search(), float(self._simulation.world.chunk_size)
        x, y, z = (part * size for part in checks.voxel(coord, "coord"))
        return search.in_box((x, y, z), (x + size, y + size, z + size), False)

    def near(self, point: PointLike, radius: float) -> list[int]:
        """The entities whose bodies' positions are within `radius` of a point, nearest first."""
        search = self._simulation.search()
        return search.near(arguments.point(point, "point"), checks.number(radius, "radius", 0))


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
        before_step: Called before each fixed step, to steer navigators. It may not add or remove bodies.
        table: The bodies' rows, as of the last `refresh`.
        contacts: How many pairs of solid bodies touched in the last step.
    """

    def __init__(self, world: VoxelWorld) -> None:
        super().__init__(world)
        self.paused, self.current_speed, self.contacts = False, 0.0, 0
        self.controllers: list[Controller] = []
        self.before_step: Callable[[], None] | None = None
        self.presenter, self._grid = world.resource(ScenePresenter), world.resource(WorldGrid)
        self._radial = world.resource(RawVoxels).generator.radial
        self.table = BodyTable(world)
        self.overlaps, self._search = Overlaps(self.table, self.call), BodySearch(self.table)
        self._contacts = Contacts()
        self._moving: dict[int, MovingWorld] = {}  # by their numbers
        self._last_number = 0
        self._made = 0  # bodies, since the last tick
        self._detected_at = -1  # the table's `shared.changes` when overlaps were last looked for
        self._accumulator = 0.0  # seconds that have passed and are not yet stepped
        self.require_system(voxelecs.BodySystem)

    def __len__(self) -> int:
        self.refresh()
        return len(self.table)

    def __contains__(self, body: Body) -> bool:
        """Whether an entity had this body when the bodies were last counted or moved."""
        return body in self.table

    def expect(self) -> None:
        """Compile what a new body needs, so that no tick has to."""
        self.world.query.warm_up("bodies")
        self._made += 1
        if len(self.table) + self._made >= MANY_BODIES and not self._search.may_index:
            self.world.query.warm_up("many_bodies")
            self._search.may_index = True

    def search(self) -> BodySearch:
        """For searches among the bodies that entities have now."""
        self.check()
        self.refresh()
        return self._search

    @uninterrupted
    def add_moving_world(self, world: VoxelWorld) -> None:
        from voxelecs.features.physics.moving_worlds import MovingWorld

        self.check()
        if not any(moving.world is world for moving in self._moving.values()):
            number = self._last_number + 1
            self._moving[number] = MovingWorld(self.world, world, number)
            self._last_number, self.table.shared.moving_worlds[number] = number, world
            self.presenter.frame.rebased.connect(self._rebase_moving_worlds)

    @uninterrupted
    def remove_moving_world(self, world: VoxelWorld) -> None:
        self.check()
        for number in [number for number, moving in self._moving.items() if moving.world is world]:
            del self._moving[number], self.table.shared.moving_worlds[number]

    def step(self, dt: float) -> None:
        """Take the fixed steps that fit in the time that has passed."""
        rows, shared, steps = self.table.rows, self.table.shared, 0
        self._made = 0
        dt = 0.0 if self.paused else min(dt, _LONGEST_TICK)
        if self._moving:
            self._follow_moving_worlds(dt)
        if len(rows) and dt:
            self._accumulator += dt
            steps = int(self._accumulator / STEP + 1e-6)
            self._accumulator = max(self._accumulator - steps * STEP, 0.0)
        if not len(rows):
            self.contacts = 0
        if steps:
            shared.changes += 1
            shared.time += steps * STEP
            self._take_steps(steps, dt)
        elif self._detected_at != shared.changes and self._is_sensing():
            self.overlaps.detect(swept=False)
        self._detected_at = shared.changes

    def _is_sensing(self) -> bool:
        return bool(self.overlaps or np.count_nonzero(self.table.rows[:, SENSOR]))

    def _rebase_moving_worlds(self, shift: object) -> None:
        for moving in self._moving.values():
            if not moving.world.closed:
                moving.follow_rebase(shift)

    def _follow_moving_worlds(self, dt: float) -> None:
        for moving in tuple(self._moving.values()):
            if moving.world.closed:
                self.remove_moving_world(moving.world)
            elif dt:
                moving.follow(self.table.rows, dt)
                self.table.shared.changes += 1  # it may have teleported its riders
            else:
                moving.stand_still()

    def _take_steps(self, steps: int, dt: float) -> None:
        grid, materials, rows = self._grid.for_boxes(), self._grid.materials(), self.table.rows
        colliding, sensing = np.count_nonzero(rows[:, SOLID]) > 1, self._is_sensing()
        ships = [moving for moving in self._moving.values() if moving.is_usable]
        at_once = 1 if colliding or sensing or ships or self.before_step else steps
        for steps_left in reversed(range(steps // at_once)):
            if self.before_step is not None:
                self.before_step()
            for ship in ships:
                ship.carry(rows, max(1 - (self._accumulator + steps_left * STEP) / dt, 0.0), STEP)
            step_bodies(grid, materials, rows, self._radial, self.current_speed, STEP, at_once)
            for ship in ships:
                ship.meet(grid, rows, rows[:, PREVIOUS : PREVIOUS + 3].copy(), STEP, pushed=False)
            follows = colliding and grid.ground_mover
            unpushed = rows[:, POSITION : POSITION + 3].copy() if ships or follows else rows
            self.contacts = self._contacts.settle(grid, rows, STEP) if colliding else 0
            if follows:
                from voxelecs.features.physics.kernels.ground.requests import follow_pushes

                follow_pushes(grid, rows, unpushed)
            for ship in ships if self.contacts else ():
                ship.meet(grid, rows, unpushed, STEP, pushed=True)
            if ships:
                rows[:, OVER_DECK] = 0
            if sensing:
                self.overlaps.detect(swept=True)

    def drawn_position(self, body: Body) -> Point:
        """Where to draw a body's feet: interpolated between its last two steps, for smooth motion."""
        x, y, z, i, j, k = body.storage.row[POSITION : PREVIOUS + 3].tolist()
        share = self._accumulator / STEP
        if self._moving and body.storage.row[CARRIER] > 0:  # that is one step late, and the deck is not
            a, b, c = (body.storage.row[CARRY : CARRY + 3] * STEP).tolist()
            x, y, z, i, j, k = x + a, y + b, z + c, i + a, j + b, k + c
        return i + (x - i) * share, j + (y - j) * share, k + (z - k) * share

    def turned(self, body: Body) -> float:
        """The degrees by which the moving world under a body turned about its `up` in this tick."""
        moving = self._moving.get(int(body.storage.row[CARRIER])) if self._moving and body.on_ground else None
        return 0.0 if moving is None else moving.turned(int(body.storage.row[UP]))

    def close(self) -> None:
        super().close()
        for controller in tuple(self.controllers):
            controller.close()
        self.table.clear()
        self._moving.clear()
        if self._last_number:
            self.presenter.frame.rebased.disconnect(self._rebase_moving_worlds)
        esper.get_component(Body)  # esper keeps deleted bodies, and so their world, until its next query

    def refresh(self) -> None:
        """Bring the table up to date with the entities that have gained or lost a `Body`."""
        if self.world.closed:
            return
        if esper.current_world == self.esper_context:  # the usual case, kept quick for searches
            self.table.refresh()
        else:
            with self.in_esper_context():
                self.table.refresh()

    def place_nodes(self) -> None:
        if not self.table.shared.with_nodes:
            return
        space, (i, j, k) = self.presenter.frame.space, self.presenter.frame.origin
        for body in self.table.shared.with_nodes:
            if not body.node.is_empty():
                x, y, z = self.drawn_position(body)
                body.node.set_pos(space, x - i, y - j, z - k)

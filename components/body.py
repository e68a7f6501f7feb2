"""`Body`: a box that falls, walks, swims, climbs and collides with voxels."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.checks import Point, Voxel
from voxelecs.components import body_state as state

_SIDES = ((1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1))


class SharedStorage:
    """What the bodies of one world tell its simulation, and learn from it.

    Attributes:
        with_nodes: The bodies whose nodes the simulation places.
        changes: Rises whenever a body's box or flags change, which puts searches and overlaps out of date.
        moving_worlds: By the numbers in the column `CARRIER`.
        time: The seconds that have been stepped, which is the moment that the positions belong to.
    """

    __slots__ = ("changes", "moving_worlds", "time", "with_nodes")

    def __init__(self) -> None:
        self.with_nodes: set[Body] = set()
        self.changes, self.time = 0, 0.0
        self.moving_worlds: dict[int, Any] = {}


class BodyStorage:
    """Stores a body's state. The simulation replaces both attributes when an entity gets the body.

    Attributes:
        row: While an entity has the body, a view of one array for all the world's bodies.
        shared: While an entity has the body, the same for all the world's bodies.
    """

    __slots__ = ("row", "shared")

    def __init__(self) -> None:
        self.row: NDArray[np.float64] = np.zeros(state.COLUMNS)
        self.row[state.UP] = state.UNDECIDED
        self.shared = SharedStorage()


class _Column:
    """An attribute that is stored in a body's row. The kernel relies on its range check."""

    def __init__(self, column: int, least: float, most: float) -> None:
        self._column, self._least, self._most = column, least, most

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name


class _Number(_Column):
    def __get__(self, body: Body | None, owner: type | None = None) -> float:
        return self if body is None else body.storage.row.item(self._column)  # type: ignore[return-value]

    def __set__(self, body: Body, value: float) -> None:
        body.storage.row[self._column] = checks.number(value, self._name, self._least, self._most)


class _Size(_Number):
    def __set__(self, body: Body, value: float) -> None:
        body.storage.shared.changes += 1
        super().__set__(body, value)


class _Flag:
    """A true or false attribute in a body's row. `kernels` names what `warm_up` must compile for it."""

    def __init__(self, column: int, *kernels: str) -> None:
        self._column, self._kernels = column, kernels

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, body: Body | None, owner: type | None = None) -> bool:
        return self if body is None else bool(body.storage.row[self._column])  # type: ignore[return-value]

    def __set__(self, body: Body, value: bool) -> None:
        if checks.flag(value, self._name) and self._kernels and not body.world.closed:
            body.world.query.warm_up(*self._kernels)
        body.storage.shared.changes += 1
        body.storage.row[self._column] = value


class _Vector(_Column):
    def __get__(self, body: Body | None, owner: type | None = None) -> Point:
        if body is None:
            return self  # type: ignore[return-value]
        x, y, z = body.storage.row[self._column : self._column + 3].tolist()
        return x, y, z

    def __set__(self, body: Body, value: Iterable[float]) -> None:
        vector = checks.point(value, self._name)
        if min(vector) < self._least or max(vector) > self._most:
            raise ValueError(f"{self._name} must be within ±{self._most:,.0f} on each axis, not {vector}")
        body.storage.row[self._column : self._column + 3] = vector


class Body:
    """An upright box that the world moves 60 times a second. Give it to an esper entity.

    Units are voxels and seconds, in the world's own frame. Every argument but `world` is also an attribute
    that may be set at any time. Bodies collide with blocks, and solid ones with each other. A body loads no
    chunks: where they are missing it waits.

    Args:
        world: The world that it moves in.
        position: Its feet: the middle of the box's underside.
        width: Across both level axes, at most 64.
        height: Along `up`, at most 64.
        velocity: At most 1,024 on each axis.
        walk: The velocity that it tries to have, relative to what it stands on. It nears it at the rate
            `friction`, `air_control` or `drag`.
        gravity: A number pulls along the world's down: -z, or on a planet the axis that points most
            nearly at the centre. A vector pulls that way, and the box turns to stand against it.
        step_height: The highest ledge that it walks up without jumping.
        friction: The rate, per second, at which its velocity nears `walk` on the ground. 0 is ice.
        air_control: The same in the air. It acts up and down too if there is no gravity.
        drag: The same in a liquid, on all axes.
        buoyancy: The lift when fully under, as a multiple of its weight. Above 1 it floats.
        bounce: The share of its speed that it keeps, reversed, when it hits something.
        careful: Whether it refuses to walk, slide or be pushed off a ledge higher than `step_height`.
        climb_speed: The fastest that it goes up or down among climbable blocks, where it follows the upright
            part of `walk` and otherwise holds on. With 0 it falls past them.
        solid: Whether it collides with other solid bodies: it pushes them, and can stand on them.
        mass: From 1e-6 to 1e6, or `math.inf`. Of two solid bodies the lighter gives way more, and nothing
            moves one of infinite mass.
        sensor: Whether `world.bodies.on_overlap` and `on_separate` report the bodies that it meets.
        node: A NodePath to keep at its feet, moving smoothly between steps.
        max_slope: The steepest smooth ground that it stands on and walks up, in degrees, at most 85. It
            slides down anything steeper.
    """

    __slots__ = ("_node", "storage", "world")

    velocity = _Vector(state.VELOCITY, -state.MAX_SPEED, state.MAX_SPEED)
    walk = _Vector(state.WALK, -state.MAX_SPEED, state.MAX_SPEED)
    width = _Size(state.WIDTH, 1 / 64, 64)
    height = _Size(state.HEIGHT, 1 / 64, 64)
    step_height = _Number(state.STEP_HEIGHT, 0, 64)
    friction = _Number(state.FRICTION, 0, 1e6)
    air_control = _Number(state.AIR_CONTROL, 0, 1e6)
    drag = _Number(state.DRAG, 0, 1e6)
    buoyancy = _Number(state.BUOYANCY, 0, 100)
    bounce = _Number(state.BOUNCE, 0, 1)
    max_slope = _Number(state.MAX_SLOPE, 0, 85)
    climb_speed = _Number(state.CLIMB_SPEED, 0, state.MAX_SPEED)
    careful = _Flag(state.CAREFUL)
    solid = _Flag(state.SOLID, "solid_bodies")
    sensor = _Flag(state.SENSOR, "sensors")

    def __init__(
        self,
        world: Any,
        position: Iterable[float],
        *,
        width: float = 0.6,
        height: float = 1.8,
        velocity: Iterable[float] = (0, 0, 0),
        walk: Iterable[float] = (0, 0, 0),
        gravity: float | Iterable[float] = 28.0,
        step_height: float = 0.6,
        friction: float = 14.0,
        air_control: float = 0.0,
        drag: float = 4.0,
        buoyancy: float = 1.25,
        bounce: float = 0.0,
        careful: bool = False,
        climb_speed: float = 3.0,
        solid: bool = False,
        mass: float = 1.0,
        sensor: bool = False,
        node: Any = None,
        max_slope: float = state.DEFAULT_SLOPE,
    ) -> None:
        if not hasattr(type(world), "bodies"):
            raise TypeError(f"world must be a VoxelWorld, not {world!r}")
        self.world = world
        world.bodies._expect()  # noqa: SLF001
        self.storage = BodyStorage()
        self.position, self.velocity, self.walk, self.gravity = position, velocity, walk, gravity
        self.width, self.height, self.step_height = width, height, step_height
        self.climb_speed, self.max_slope = climb_speed, max_slope
        self.friction, self.air_control, self.drag = friction, air_control, drag
        self.buoyancy, self.bounce, self.careful, self.node = buoyancy, bounce, careful, node
        self.mass, self.solid, self.sensor = mass, solid, sensor

    @property
    def position(self) -> Point:
        """Its feet. Setting it teleports the body."""
        x, y, z = self.storage.row[state.POSITION : state.POSITION + 3].tolist()
        return x, y, z

    @position.setter
    def position(self, value: Iterable[float]) -> None:
        row = self.storage.row
        self.storage.shared.changes += 1
        row[state.POSITION : state.PREVIOUS + 3] = checks.point(value, "position") * 2
        row[state.UP], row[state.ON_GROUND], row[state.HELD] = state.UNDECIDED, False, False
        row[state.CARRIER : state.CARRY + 3] = 0

    @property
    def gravity(self) -> float | Point:
        """A strength along the world's down, or a vector."""
        x, y, z = self.storage.row[state.GRAVITY : state.GRAVITY + 3].tolist()
        return (x, y, z) if x or y or z else self.storage.row.item(state.PULL)

    @gravity.setter
    def gravity(self, value: float | Iterable[float]) -> None:
        if isinstance(value, numbers.Real):
            pull, vector = checks.number(value, "gravity", 0, 1e6), (0.0, 0.0, 0.0)
        else:
            pull, vector = 0.0, checks.point(value, "gravity")
        self.storage.row[state.PULL], self.storage.row[state.GRAVITY : state.GRAVITY + 3] = pull, vector

    @property
    def mass(self) -> float:
        """How hard it is for other solid bodies to push. It has no effect on falling or floating."""
        return self.storage.row.item(state.MASS)

    @mass.setter
    def mass(self, value: float) -> None:
        is_infinite = isinstance(value, numbers.Real) and value == math.inf
        self.storage.row[state.MASS] = math.inf if is_infinite else checks.number(value, "mass", 1e-6, 1e6)

    @property
    def node(self) -> Any:
        """The NodePath that follows it, or None."""
        return self._node

    @node.setter
    def node(self, value: Any) -> None:
        if value is not None and not hasattr(value, "set_pos"):
            raise TypeError(f"node must be a NodePath or None, not {value!r}")
        self._node = value
        with_nodes = self.storage.shared.with_nodes
        (with_nodes.discard if value is None else with_nodes.add)(self)

    @property
    def up(self) -> Voxel:
        """The axis along which it stands, as of its last step; +z before the first."""
        side = int(self.storage.row.item(state.UP))
        return (0, 0, 1) if side == state.UNDECIDED else _SIDES[side]

    @property
    def box(self) -> tuple[Point, Point]:
        """Its low and high corner."""
        half, height = self.width / 2, self.height
        (x0, x1), (y0, y1), (z0, z1) = (
            sorted((feet, feet + up * height)) if up else (feet - half, feet + half)
            for feet, up in zip(self.position, self.up, strict=True)
        )
        return (x0, y0, z0), (x1, y1, z1)

    @property
    def on_ground(self) -> bool:
        """Whether its last step ended on something: a block, a solid body or a moving world."""
        return bool(self.storage.row[state.ON_GROUND])

    @property
    def moving_world(self) -> Any:
        """The moving world that it stands on or, while it is in the air, last stood on; or None."""
        return self.storage.shared.moving_worlds.get(int(self.storage.row.item(state.CARRIER)))

    @property
    def blocked(self) -> tuple[bool, bool, bool]:
        """Whether its last step was stopped on x, y and z, by a block or a solid body."""
        bits = int(self.storage.row.item(state.BLOCKED))
        return bool(bits & 1), bool(bits & 2), bool(bits & 4)

    @property
    def submerged(self) -> float:
        """The share of its height that is in a liquid, 0 to 1."""
        return self.storage.row.item(state.SUBMERGED)

    @property
    def can_climb(self) -> bool:
        """Whether it is in or atop the voxel of a climbable block, and its `climb_speed` is above 0."""
        return bool(self.storage.row[state.CAN_CLIMB])

    @property
    def climbing(self) -> bool:
        """Whether a climbable block held it up in its last step."""
        return bool(self.storage.row[state.CLIMBING])

    @property
    def waiting(self) -> bool:
        """Whether it is held still because the space that it is in, or what it stands on, is not loaded."""
        return bool(self.storage.row[state.WAITING])

    def jump(self, speed: float = 8.5) -> None:
        """Sets its speed along `up`, wherever it is. Under the default gravity 8.5 clears one voxel.

        The speed is relative to what it stands on.
        """
        speed = checks.number(speed, "speed", -state.MAX_SPEED, state.MAX_SPEED)
        carry = self.storage.row[state.CARRY : state.CARRY + 3].tolist()
        self.velocity = [
            min(max(speed * up + carried, -state.MAX_SPEED), state.MAX_SPEED) if up else old
            for old, up, carried in zip(self.velocity, self.up, carry, strict=True)
        ]

    def __repr__(self) -> str:
        return "<Body at ({:.2f}, {:.2f}, {:.2f})>".format(*self.position)

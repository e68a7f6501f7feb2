"""`FirstPerson`: a player who walks, jumps, swims, climbs, crouches and flies, in first or third person."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, overload

from panda3d.core import LVector3d, NodePath

from voxelecs import checks
from voxelecs.checks import Point, PointLike
from voxelecs.components.body import Body
from voxelecs.components.player import PlayerState
from voxelecs.features.physics.bodies import Controller, Simulation
from voxelecs.features.physics.player import entity as entities
from voxelecs.features.physics.player.actions import Actions, action_name
from voxelecs.features.physics.player.boom import Boom
from voxelecs.features.physics.player.controls import Keys, key_names, take_camera
from voxelecs.features.physics.player.head import MAX_PITCH, Head
from voxelecs.features.physics.player.movement import AIR_CONTROL, Movement
from voxelecs.features.physics.player.view import View
from voxelecs.features.physics.results import BodyHit, Hit
from voxelecs.interrupts import uninterrupted

if TYPE_CHECKING:
    from direct.showbase.ShowBase import ShowBase

_MAX_CAMERA_DISTANCE = 256


class FirstPerson:
    """Drives `base.camera` from a `Body`, with the keyboard and the mouse. Main thread only.

    It runs in the world's tick, waits for the ground to load, and lasts until it or the world is closed.

    Args:
        world: The world, which should be attached to `base`.
        base: The game's ShowBase. With an offscreen buffer there is no mouse, and all else works.
        entity: An entity whose `Body` to drive, such as a saved player; a new one by default.
        position: The feet, in voxels. By default, where `entity` is, or `world.spawn_point()`.
        keys: Changes to the bindings: action to a Panda3D button name, several, or None. The actions are
            forward, back, left, right, jump, crouch, run, fly, view (which switches `third_person`, and has
            no key at first), release and capture (of the mouse).
        speed: Walking, in voxels a second. The other paces are multiples of it.
        jump_speed: In voxels a second.
        sensitivity: Degrees for each pixel that the mouse moves.
        fov: Degrees across the window's shorter side; None leaves the lens alone.
        third_person: Whether the camera is behind the player. By default, only if `entity` was left so.
        camera_distance: How many voxels behind, where there is room.
        camera_offset: How many voxels to the right of the eye, and above it.
        avatar: A NodePath that shows the player in third person.

    Attributes:
        body: The player's `Body`. Set its position to teleport, or its gravity, width and so on.
        entity: The esper entity that has it.
        speed: As the argument; so are `jump_speed`, `sensitivity` and `invert_y`.
    """

    def __init__(
        self,
        world: Any,
        base: ShowBase,
        *,
        entity: int | None = None,
        position: PointLike | None = None,
        keys: Mapping[str, Keys] | None = None,
        speed: float = 4.5,
        jump_speed: float = 8.5,
        sensitivity: float = 0.15,
        invert_y: bool = False,
        fov: float | None = 70.0,
        third_person: bool | None = None,
        camera_distance: float = 4.0,
        camera_offset: tuple[float, float] = (0.6, 0.3),
        avatar: NodePath[Any] | None = None,
    ) -> None:
        if not hasattr(type(world), "bodies"):
            raise TypeError(f"world must be a VoxelWorld, not {world!r}")
        if getattr(base, "camera", None) is None:
            raise TypeError(f"base must be a ShowBase with a window or an offscreen buffer, not {base!r}")
        self.speed = checks.positive(speed, "speed", 200)
        self.jump_speed = checks.number(jump_speed, "jump_speed", 0, 200)
        self.sensitivity = checks.number(sensitivity, "sensitivity", 0)
        self.invert_y = checks.flag(invert_y, "invert_y")
        fov = None if fov is None else checks.positive(fov, "fov", 170)
        feet = None if position is None else checks.point(position, "position")
        third_person = None if third_person is None else checks.flag(third_person, "third_person")
        self._world, self._base = world, base
        self._actions = Actions(base, keys, self._begin)
        if entity is None:
            self.body, self._state = Body(world, feet or world.spawn_point()), PlayerState()
        else:
            self.body, self._state = entities.components_of(world, entity)
        self._head = Head(self._state)
        self._boom = Boom(self.body, self._head, 0.0, (0.0, 0.0))
        self.camera_distance, self.camera_offset = camera_distance, camera_offset
        self._movement = Movement(self.body, self._state, self._head)
        self._view = View(base, self.body, self._state, self._head, self._boom)
        self._bodies: Simulation = world.resource(Simulation)
        self._controller = Controller(self._steer, self._follow, self.close)
        self._owns_entity = entity is None
        world.query.warm_up("move_box", "raycast")  # now, and not at the first crouch or click
        self._take_control(entity, feet, fov, third_person, self._checked_avatar(avatar))

    @uninterrupted
    def _take_control(
        self,
        entity: int | None,
        feet: Point | None,
        fov: float | None,
        third_person: bool | None,
        avatar: NodePath[Any] | None,
    ) -> None:
        """Do all that `close` undoes. Nothing that the game can see has changed until here."""
        self.entity = entities.claim(self._world, entity, self.body, self._state)
        if not self.body.air_control:  # without any, a player cannot jump onto a block from beside it
            self.body.air_control = AIR_CONTROL
        if feet is not None:
            self.body.position, self.body.velocity = feet, (0, 0, 0)
        if third_person is not None:
            self._state.third_person = third_person
        self._restore = take_camera(self._base, fov)
        self._bodies.controllers.append(self._controller)
        self._world.on_rebase.connect(self._view.place_nodes)
        self._actions.listen()
        self._actions.pointer.capture(True)
        self._view.set_avatar(avatar)
        self._view.follow(0.0)

    @property
    def heading(self) -> float:
        """Degrees to the left of +y."""
        return self._state.heading

    @heading.setter
    def heading(self, value: float) -> None:
        self._state.heading = checks.number(value, "heading")

    @property
    def pitch(self) -> float:
        """Degrees above the horizon."""
        return self._state.pitch

    @pitch.setter
    def pitch(self, value: float) -> None:
        self._state.pitch = min(max(checks.number(value, "pitch"), -MAX_PITCH), MAX_PITCH)

    @property
    def position(self) -> Point:
        """The feet, in voxels. Setting it teleports the player, at rest."""
        return self.body.position

    @position.setter
    @uninterrupted
    def position(self, value: PointLike) -> None:
        self.body.position, self.body.velocity = value, (0, 0, 0)
        self._view.reset()
        self._refresh()

    @property
    def eye(self) -> Point:
        """Where the player's eye is, in voxels. In first person the camera is there."""
        return _point(self._head.eye)

    @property
    def direction(self) -> Point:
        """The way that the camera looks, as a unit vector in voxel axes."""
        return _point(self._head.view_axes()[0])

    @property
    def camera_position(self) -> Point:
        """Where the camera is, in voxels."""
        return _point(self._view.camera)

    @property
    def third_person(self) -> bool:
        """Whether the camera is behind the player. It glides out from the eye, and returns there at once."""
        return self._state.third_person

    @third_person.setter
    @uninterrupted
    def third_person(self, value: bool) -> None:
        if checks.flag(value, "third_person") != self._state.third_person:
            self._state.third_person = not self._state.third_person
            self._boom.reset(extended=False)
            self._refresh()

    @property
    def camera_distance(self) -> float:
        """How many voxels behind the player the third-person camera is, where there is room; at most 256."""
        return self._boom.distance

    @camera_distance.setter
    def camera_distance(self, value: float) -> None:
        self._boom.distance = checks.number(value, "camera_distance", 0, _MAX_CAMERA_DISTANCE)

    @property
    def camera_offset(self) -> tuple[float, float]:
        """How many voxels the third-person camera is right of the eye, and above it, in a level view."""
        return self._boom.offset

    @camera_offset.setter
    def camera_offset(self, value: tuple[float, float]) -> None:
        try:
            right, above = value
        except (TypeError, ValueError):
            raise TypeError(f"camera_offset must be two numbers (right, up), not {value!r}") from None
        right, above = (checks.number(part, "camera_offset", -64, 64) for part in (right, above))
        self._boom.offset = right, above

    @property
    def avatar(self) -> NodePath[Any] | None:
        """A node that is kept at the feet, upright, with its forward axis along the heading; or None.

        It is hidden in first person, and while a wall holds the camera close. If it has no parent, it is put
        under `render` for as long as it is the avatar.
        """
        return self._view.avatar

    @avatar.setter
    @uninterrupted
    def avatar(self, value: NodePath[Any] | None) -> None:
        node = self._checked_avatar(value)
        if not self.closed:
            self._view.set_avatar(node)
            self._view.place_nodes()

    @property
    def flying(self) -> bool:
        """Whether gravity is off. Blocks still stop a flier."""
        return self._movement.flying

    @flying.setter
    @uninterrupted
    def flying(self, value: bool) -> None:
        self._movement.fly(checks.flag(value, "flying"))

    @property
    def crouching(self) -> bool:
        """Whether the player is crouched: the key is held, or there is no room to stand up."""
        return self._movement.crouching

    @property
    def captured(self) -> bool:
        """Whether it has the mouse. Without it the player ignores the keyboard too, as a menu needs."""
        return self._actions.pointer.captured

    @captured.setter
    @uninterrupted
    def captured(self, value: bool) -> None:
        self._actions.pointer.capture(checks.flag(value, "captured") and not self.closed)

    @property
    def keys(self) -> dict[str, tuple[str, ...]]:
        """A copy of the bindings. Change them with `bind`."""
        return dict(self._actions.keys)

    @property
    def closed(self) -> bool:
        return self._controller not in self._bodies.controllers

    @uninterrupted
    def bind(self, action: str, keys: Keys) -> None:
        """Give an action another button, several, or None."""
        self._actions.keys[action_name(action)] = key_names(keys, "keys")
        if not self.closed:
            self._actions.listen()

    @uninterrupted
    def on(self, keys: Keys, fn: Callable[[], object]) -> None:
        """Call `fn()` when a button goes down during play, whatever modifiers are held.

        The click that captures the mouse is not passed on. A later call for a button replaces this one.
        """
        if not callable(fn):
            raise TypeError(f"fn must be callable, not {fn!r}")
        self._actions.calls.update(dict.fromkeys(key_names(keys, "keys"), fn))
        if not self.closed:
            self._actions.listen()

    def press(self, action: str) -> None:
        """Hold an action down until `release`, for a gamepad or a script."""
        self._actions.scripted.add(action_name(action))
        self._begin(action)

    def release(self, action: str) -> None:
        """Undo `press`."""
        self._actions.scripted.discard(action_name(action))

    def look_at(self, point: PointLike) -> None:
        """Turn the middle of the view towards a point in voxels."""
        self._view.face(LVector3d(*checks.point(point, "point")))

    @overload
    def aim(
        self, reach: float = 6.0, *, bodies: Literal[True, "all", "solid"], **filters: Any
    ) -> Hit | BodyHit | None: ...
    @overload
    def aim(self, reach: float = 6.0, **filters: Any) -> Hit | None: ...
    def aim(self, reach: float = 6.0, **filters: Any) -> Hit | BodyHit | None:
        """What is under the middle of the view, within `reach` of the eye.

        Nothing behind the player counts, and nor does the player's own body. The distance is from the eye.
        `filters` are those of `world.raycast`.
        """
        if filters.get("bodies", False) is not False:
            skip = filters.get("skip")
            others = () if skip is None else skip if isinstance(skip, Iterable) else (skip,)
            filters["skip"] = (self.entity, *others)
        origin = self._view.sight_origin()
        hit: Hit | BodyHit | None = self._world.raycast(_point(origin), self.direction, reach, **filters)
        if hit is None or not self.third_person:
            return hit
        distance = math.dist(hit.point, self.eye)
        return hit._replace(distance=distance) if distance <= reach else None

    @uninterrupted
    def close(self) -> None:
        """Give back the mouse, the keys, the lens and the avatar. Twice is harmless.

        An entity that was given, or that has `Persistent`, stays: it stops walking and flying, and stands up
        if there is room. Any other is deleted.
        """
        if self.closed:
            return
        self._bodies.controllers.remove(self._controller)
        self._world.on_rebase.disconnect(self._view.place_nodes)
        self._actions.close()
        self._view.set_avatar(None)
        self._restore()
        if entities.release(self._bodies, self.entity, self.body, self._owns_entity):
            self.body.walk = 0, 0, 0
            self._movement.fly(False)
            if not self._world.closed:
                self._movement.crouch(False)

    def _steer(self, dt: float) -> None:
        """Turn input into the body's `walk`. The tick calls this before the bodies move."""
        if self.body not in self._bodies:  # the entity has been deleted or unloaded
            self.close()
            return
        held, (right, down) = self._actions.poll()
        if right or down:
            self.heading = (self.heading - right * self.sensitivity) % 360
            self.pitch += down * self.sensitivity * (1 if self.invert_y else -1)
        self._movement.steer(held, self.speed, self.jump_speed, dt)

    def _follow(self, dt: float) -> None:
        """The tick calls this after the bodies have moved. The player turns with a ship underfoot."""
        if turn := self._bodies.turned(self.body):
            self.heading = (self.heading + turn) % 360
        self._view.follow(dt)

    def _refresh(self) -> None:
        if not self._world.closed:
            self._view.follow(0.0)

    def _begin(self, action: str) -> None:
        if action == "jump":
            self._movement.jump_soon()
        elif action == "fly":
            self.flying = not self.flying
        elif action == "view":
            self.third_person = not self.third_person
        elif action in ("release", "capture"):
            self.captured = action == "capture"

    def _checked_avatar(self, node: Any) -> NodePath[Any] | None:
        if node is not None and (not isinstance(node, NodePath) or node.is_empty()):
            raise TypeError(f"avatar must be a NodePath that is not empty, or None, not {node!r}")
        if node is not None and self._base.camera is not None and node.is_ancestor_of(self._base.camera):
            raise ValueError("avatar must not be the camera, or a node that the camera hangs from")
        return node


def _point(vector: LVector3d) -> Point:
    return vector.x, vector.y, vector.z

"""`FirstPerson`: a player who walks, jumps, swims, climbs, crouches and flies."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import esper
from panda3d.core import LPoint3, LQuaternion, LVector3, LVector3d, get_default_coordinate_system, look_at

from voxelecs import checks
from voxelecs.checks import Point, PointLike
from voxelecs.components.body import Body
from voxelecs.features.physics.bodies import Controller, Simulation
from voxelecs.features.physics.controls import Buttons, Keys, Pointer, key_names, take_camera
from voxelecs.features.physics.head import Head
from voxelecs.features.physics.results import Hit
from voxelecs.interrupts import uninterrupted

if TYPE_CHECKING:
    from direct.showbase.ShowBase import ShowBase

DEFAULT_KEYS: Mapping[str, tuple[str, ...]] = {
    "forward": ("w", "arrow_up"),
    "back": ("s", "arrow_down"),
    "left": ("a", "arrow_left"),
    "right": ("d", "arrow_right"),
    "jump": ("space",),
    "crouch": ("shift",),
    "run": ("control",),
    "fly": ("f",),
    "release": ("escape",),
    "capture": ("mouse1",),
}

_EYE, _CROUCH = 0.9, 0.8  # shares of the height
_RUN, _SNEAK, _SWIM, _FLY, _ON_LADDER = 1.6, 0.35, 0.9, 2.5, 0.5  # multiples of the speed
_AIR_CONTROL, _FLIGHT_CONTROL = 3.0, 8.0
_DEEP = 0.5  # the share under water from which the player swims
_GRACE = 0.12  # seconds by which a jump may come before landing, or after leaving a ledge
_MAX_PITCH = 89.9


class FirstPerson:
    """Drives `base.camera` from a `Body`, with the keyboard and the mouse. Main thread only.

    It runs in the world's tick, waits for the ground to load, and lasts until it or the world is closed.

    Args:
        world: The world, which should be attached to `base`.
        base: The game's ShowBase. With an offscreen buffer there is no mouse, and all else works.
        position: The feet, in voxels; `world.spawn_point()` by default.
        keys: Changes to the bindings: action to a Panda3D button name, several, or None. The actions are
            forward, back, left, right, jump, crouch, run, fly, release and capture (of the mouse).
        speed: Walking, in voxels a second. The other paces are multiples of it.
        jump_speed: In voxels a second.
        sensitivity: Degrees for each pixel that the mouse moves.
        fov: Degrees across the window's shorter side; None leaves the lens alone.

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
        position: PointLike | None = None,
        keys: Mapping[str, Keys] | None = None,
        speed: float = 4.5,
        jump_speed: float = 8.5,
        sensitivity: float = 0.15,
        invert_y: bool = False,
        fov: float | None = 70.0,
    ) -> None:
        self.body = Body(world, (0, 0, 0) if position is None else position, air_control=_AIR_CONTROL)
        if getattr(base, "camera", None) is None:
            raise TypeError(f"base must be a ShowBase with a window or an offscreen buffer, not {base!r}")
        if not isinstance(keys, Mapping | None):
            raise TypeError(f"keys must map actions to button names, not {keys!r}")
        self.speed, self.jump_speed = (
            checks.positive(speed, "speed", 200),
            checks.number(jump_speed, "jump_speed", 0, 200),
        )
        self.sensitivity, self.invert_y = (
            checks.number(sensitivity, "sensitivity", 0),
            checks.flag(invert_y, "invert_y"),
        )
        fov = None if fov is None else checks.positive(fov, "fov", 170)
        self._keys = {
            **DEFAULT_KEYS,
            **{_action(name): key_names(key, "keys") for name, key in (keys or {}).items()},
        }
        if position is None:
            self.body.position = world.spawn_point()
        world.query.warm_up("move_box", "raycast")  # now, and not at the first crouch or click

        self._world, self._base, self._bodies = world, base, world.resource(Simulation)
        self._controller = Controller(self._steer, self._follow, self.close)
        self._head, self._pointer, self._buttons = Head(), Pointer(base), Buttons(self._pressed)
        self._calls: dict[str, Callable[[], object]] = {}
        self._scripted: set[str] = set()
        self._standing_height: float | None = None  # while crouching
        self._before_flying: tuple[Any, float] | None = None  # gravity and air control, while flying
        self._jump_buffer = self._coyote_time = 0.0  # seconds left of `_GRACE`
        self._was_grounded = False
        self._take_control(fov)

    @uninterrupted
    def _take_control(self, fov: float | None) -> None:
        """Do all that `close` undoes."""
        with _in_context(self._bodies.esper_context):
            self.entity = esper.create_entity(self.body)
        self._restore = take_camera(self._base, fov)
        self._bodies.controllers.append(self._controller)
        self._listen()
        self._pointer.capture(True)
        self._follow(0.0)

    @property
    def heading(self) -> float:
        """Degrees to the left of +y."""
        return self._head.heading

    @heading.setter
    def heading(self, value: float) -> None:
        self._head.heading = checks.number(value, "heading")

    @property
    def pitch(self) -> float:
        """Degrees above the horizon."""
        return self._head.pitch

    @pitch.setter
    def pitch(self, value: float) -> None:
        self._head.pitch = min(max(checks.number(value, "pitch"), -_MAX_PITCH), _MAX_PITCH)

    @property
    def position(self) -> Point:
        """The feet, in voxels. Setting it teleports the player, at rest."""
        return self.body.position

    @position.setter
    @uninterrupted
    def position(self, value: PointLike) -> None:
        self.body.position, self.body.velocity = value, (0, 0, 0)
        self._head.reset()
        self._follow(0.0)

    @property
    def eye(self) -> Point:
        """Where the camera is, in voxels."""
        return self._head.eye.x, self._head.eye.y, self._head.eye.z

    @property
    def direction(self) -> Point:
        """The way that it looks, as a unit vector in voxel axes."""
        forward = self._head.view_axes()[0]
        return forward.x, forward.y, forward.z

    @property
    def flying(self) -> bool:
        """Whether gravity is off. Blocks still stop a flier."""
        return self._before_flying is not None

    @flying.setter
    @uninterrupted
    def flying(self, value: bool) -> None:
        body = self.body
        if checks.flag(value, "flying") and self._before_flying is None:
            self._before_flying = body.gravity, body.air_control
            body.gravity, body.air_control = 0, _FLIGHT_CONTROL
        elif not value and self._before_flying is not None:
            (body.gravity, body.air_control), self._before_flying = self._before_flying, None

    @property
    def crouching(self) -> bool:
        """Whether the player is crouched: the key is held, or there is no room to stand up."""
        return self._standing_height is not None

    @property
    def captured(self) -> bool:
        """Whether it has the mouse. Without it the player ignores the keyboard too, as a menu needs."""
        return self._pointer.captured

    @captured.setter
    @uninterrupted
    def captured(self, value: bool) -> None:
        self._pointer.capture(checks.flag(value, "captured") and not self.closed)

    @property
    def keys(self) -> dict[str, tuple[str, ...]]:
        """A copy of the bindings. Change them with `bind`."""
        return dict(self._keys)

    @property
    def closed(self) -> bool:
        return self._controller not in self._bodies.controllers

    @uninterrupted
    def bind(self, action: str, keys: Keys) -> None:
        """Give an action another button, several, or None."""
        self._keys[_action(action)] = key_names(keys, "keys")
        self._listen()

    @uninterrupted
    def on(self, keys: Keys, fn: Callable[[], object]) -> None:
        """Call `fn()` when a button goes down during play, whatever modifiers are held.

        The click that captures the mouse is not passed on. A later call for a button replaces this one.
        """
        if not callable(fn):
            raise TypeError(f"fn must be callable, not {fn!r}")
        self._calls.update(dict.fromkeys(key_names(keys, "keys"), fn))
        self._listen()

    def press(self, action: str) -> None:
        """Hold an action down until `release`, for a gamepad or a script."""
        self._scripted.add(_action(action))
        self._begin(action)

    def release(self, action: str) -> None:
        """Undo `press`."""
        self._scripted.discard(_action(action))

    def look_at(self, point: PointLike) -> None:
        """Turn towards a point in voxels."""
        self._head.face(LVector3d(*checks.point(point, "point")) - self._head.eye)
        self.pitch = self._head.pitch

    def aim(self, reach: float = 6.0, **filters: Any) -> Hit | None:
        """The block under the middle of the view; `filters` are those of `world.raycast`."""
        hit: Hit | None = self._world.raycast(self.eye, self.direction, reach, **filters)
        return hit

    @uninterrupted
    def close(self) -> None:
        """Give back the mouse, the keys and the lens, and delete the entity. Twice is harmless."""
        if self.closed:
            return
        self._bodies.controllers.remove(self._controller)
        self._listen()
        self._pointer.capture(False)
        self._restore()
        if self._bodies.esper_context in esper.list_worlds():
            with _in_context(self._bodies.esper_context):
                if esper.entity_exists(self.entity) and esper.try_component(self.entity, Body) is self.body:
                    esper.delete_entity(self.entity, immediate=True)

    def _steer(self, dt: float) -> None:
        """Turn input into the body's `walk`. The tick calls this before the bodies move."""
        if self.body not in self._bodies:  # the game has deleted the entity
            self.close()
            return
        if self._pointer.follow_window():
            self._buttons.down.clear()  # the old window will not report their release
        if self._pointer.lost_focus():
            self.captured = False
            self._buttons.down.clear()
        right, down = self._pointer.motion()
        if right or down:
            self.heading = (self.heading - right * self.sensitivity) % 360
            self.pitch += down * self.sensitivity * (1 if self.invert_y else -1)
        held = self._scripted | (self._buttons.held(self._keys) if self.captured else set())
        afloat = self.flying or self.body.submerged > _DEEP
        self._crouch("crouch" in held and not (afloat or self.body.climbing))
        walk = self._walk_velocity(held, afloat)
        self.body.walk = self._climb_velocity(held, walk) if self.body.can_climb and not self.flying else walk
        self._jump("jump" in held, afloat, dt)

    def _follow(self, dt: float) -> None:
        """Put the camera at the eye. The tick calls this after the bodies have moved."""
        body, head, frame = self.body, self._head, self._bodies.presenter.frame
        up = LVector3d(*body.up)
        target = LVector3d(*self._bodies.drawn_position(body)) + up * (body.height * _EYE)
        head.move(target, up, body.on_ground and self._was_grounded, dt)
        self._was_grounded = body.on_ground
        matrix, turn = frame.matrix(), LQuaternion()
        forward, top = (LVector3(*matrix.xform_vec(axis)).normalized() for axis in head.view_axes())
        look_at(turn, forward, top, get_default_coordinate_system())
        place = matrix.xform_point(head.eye - LVector3d(*frame.origin))
        if self._base.camera is not None:
            self._base.camera.set_pos_quat(self._base.render, LPoint3(*place), turn)

    def _walk_velocity(self, held: set[str], afloat: bool) -> LVector3d:
        forward, right = self._head.level_axes()
        if not self.flying and afloat and (self.pitch < -20 or self.body.submerged == 1):
            forward = self._head.view_axes()[0]
        way = forward * (("forward" in held) - ("back" in held)) + right * (
            ("right" in held) - ("left" in held)
        )
        way.normalize()
        if afloat:
            rising = "jump" in held and (self.flying or self.body.submerged > 0.85)  # no walking on water
            way += self._head.up * (rising - ("crouch" in held))
        pace = _FLY if self.flying else _SWIM if afloat else _SNEAK if self.crouching else 1.0
        return way * min(self.speed * pace * (_RUN if "run" in held and not self.crouching else 1.0), 500)

    def _climb_velocity(self, held: set[str], walk: LVector3d) -> LVector3d:
        """Jumping, or walking into the ladder or its wall, climbs. Crouching goes down."""
        body, up = self.body, self._head.up
        level = walk - up * walk.dot(up)
        pushing = max(abs(part) * is_blocked for part, is_blocked in zip(level, body.blocked, strict=True))
        if "crouch" in held:
            rise = -1
        else:
            rise = "jump" in held or pushing > level.length() / 2  # brushing along a ladder does not climb it
        return level * (_ON_LADDER if body.climbing else 1.0) + up * (rise * body.climb_speed)

    def _jump(self, held: bool, afloat: bool, dt: float) -> None:
        body = self.body
        if self.flying or not dt:
            return
        if body.on_ground and not afloat:
            self._coyote_time = _GRACE
        at_a_bank = (
            body.submerged > 0
            and not body.climbing
            and any(b and not up for b, up in zip(body.blocked, body.up, strict=True))
        )
        if (held or self._jump_buffer > 0) and (self._coyote_time > 0 or at_a_bank):
            body.jump(self.jump_speed)
            self._jump_buffer = self._coyote_time = 0.0
        self._jump_buffer -= dt
        self._coyote_time -= dt

    def _crouch(self, wanted: bool) -> None:
        body, standing = self.body, self._standing_height
        if wanted and standing is None:
            self._standing_height, body.height, body.careful = body.height, body.height * _CROUCH, True
        elif not wanted and standing is not None:
            rise = self._head.up * (standing - body.height)
            if not self._world.move_box(*body.box, rise).blocked:
                self._standing_height, body.height, body.careful = None, standing, False

    def _listen(self) -> None:
        bound = [key for keys in self._keys.values() for key in keys]
        self._buttons.listen([] if self.closed else [*bound, *self._calls])

    def _pressed(self, key: str) -> None:
        if not self.captured:
            self.captured = key in self._keys["capture"]
            return
        for action, keys in self._keys.items():
            if key in keys:
                self._begin(action)
        if key in self._calls:
            self._calls[key]()

    def _begin(self, action: str) -> None:
        if action == "jump":
            self._jump_buffer = _GRACE * (not self.flying)
        elif action == "fly":
            self.flying = not self.flying
        elif action in ("release", "capture"):
            self.captured = action == "capture"


def _action(name: str) -> str:
    if name not in DEFAULT_KEYS:
        raise ValueError(f"there is no action {name!r}; the actions are {', '.join(DEFAULT_KEYS)}")
    return name


@contextlib.contextmanager
def _in_context(name: str) -> Iterator[None]:
    outer = esper.current_world
    esper.switch_world(name)
    try:
        yield
    finally:
        esper.switch_world(outer)

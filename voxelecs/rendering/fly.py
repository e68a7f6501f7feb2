"""A free camera, for looking at a world."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from panda3d.core import ClockObject, KeyboardButton, LPoint2, LVector3, MouseButton

from voxelecs import checks
from voxelecs.rendering.cameras import main_window
from voxelecs.rendering.tasks import end_task

if TYPE_CHECKING:
    from direct.showbase.ShowBase import ShowBase

_DEGREES_PER_PIXEL = 0.2
_TURN_SPEED = 90.0  # degrees a second
_BOOST = 5.0
_LONGEST_STEP = 0.1  # seconds; a stall must not throw the camera across the world


class FlyCamera:
    """Flies ``base.camera`` through everything, from wherever the game puts it.

    W, A, S and D move; E or Space rises and Q sinks; Shift is five times as fast. Dragging with a mouse
    button, or the arrow keys, look around. The pointer is never captured. With an offscreen buffer it
    sets the field of view and does nothing else.

    Args:
        base: The game's ShowBase. Its own mouse control of the camera is switched off.
        speed: In scene units a second.
        fov: The field of view across the window's shorter side, in degrees; ``None`` leaves it.

    Attributes:
        speed: May be changed at any time.
    """

    def __init__(self, base: ShowBase, speed: float = 20.0, fov: float | None = 60.0) -> None:
        if getattr(base, "camera", None) is None:
            raise TypeError(f"base must be a ShowBase with a window or an offscreen buffer, not {base!r}")
        self.speed = checks.positive(speed, "speed")
        self._base: Any = base
        self._lens, self._fov = base.camLens, base.camLens.get_min_fov()
        if fov is not None:
            base.camLens.set_min_fov(checks.positive(fov, "fov", 170))
        base.disable_mouse()
        self._pointer: LPoint2 | None = None
        self._task = base.task_mgr.add(self._fly, "voxelecs-fly-camera")

    def close(self) -> None:
        """Stops flying and restores the field of view."""
        end_task(self._task)
        self._lens.set_min_fov(self._fov)

    def _fly(self, task: Any) -> Any:
        watcher = getattr(self._base, "mouseWatcherNode", None)
        if watcher is not None and main_window(self._base) is not None:
            seconds = min(ClockObject.get_global_clock().get_dt(), _LONGEST_STEP)
            self._look(watcher, seconds)
            self._move(watcher, seconds)
        return task.cont

    def _look(self, watcher: Any, seconds: float) -> None:
        down = watcher.is_button_down
        left = (down(KeyboardButton.left()) - down(KeyboardButton.right())) * _TURN_SPEED * seconds
        up = (down(KeyboardButton.up()) - down(KeyboardButton.down())) * _TURN_SPEED * seconds
        dragging = watcher.has_mouse() and (down(MouseButton.one()) or down(MouseButton.three()))
        pointer = LPoint2(watcher.get_mouse()) if dragging else None
        if pointer is not None and self._pointer is not None:
            window = main_window(self._base)
            left -= (pointer.x - self._pointer.x) * window.get_x_size() / 2 * _DEGREES_PER_PIXEL
            up += (pointer.y - self._pointer.y) * window.get_y_size() / 2 * _DEGREES_PER_PIXEL
        self._pointer = pointer
        if left or up:
            camera = self._base.camera
            camera.set_hpr(camera.get_h() + left, min(max(camera.get_p() + up, -89.9), 89.9), 0)

    def _move(self, watcher: Any, seconds: float) -> None:
        def key(letter: str) -> bool:
            return bool(watcher.is_button_down(KeyboardButton.ascii_key(letter)))

        camera = self._base.camera
        turn = camera.get_quat()
        motion = turn.get_forward() * (key("w") - key("s")) + turn.get_right() * (key("d") - key("a"))
        motion += LVector3.up() * ((key("e") or key(" ")) - key("q"))
        if motion.normalize():
            boost = _BOOST if watcher.is_button_down(KeyboardButton.shift()) else 1.0
            camera.set_pos(camera.get_pos() + motion * (self.speed * boost * seconds))

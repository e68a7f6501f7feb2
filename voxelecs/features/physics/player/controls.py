"""What a player takes over from ShowBase: keys, the mouse and the camera."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from direct.showbase.DirectObject import DirectObject
from panda3d.core import ButtonHandle, ButtonRegistry, WindowProperties

from voxelecs.rendering.cameras import main_window

Keys = str | Iterable[str] | None

# Panda3D calls a key "shift-w" while Shift is down, so each is listened for under every prefix.
_PREFIXES = tuple(
    "".join(parts)
    for parts in itertools.product(*(("", f"{key}-") for key in ("shift", "control", "alt", "meta")))
)


def key_names(keys: Keys, name: str) -> tuple[str, ...]:
    if keys is None:
        return ()
    names = (keys,) if isinstance(keys, str) or not isinstance(keys, Iterable) else tuple(keys)
    if not all(isinstance(key, str) and key for key in names):
        raise TypeError(f"{name} must be Panda3D button names such as 'w' or 'mouse1', not {keys!r}")
    for key in names:
        if not _is_button(key):
            raise ValueError(
                f"{name}: Panda3D has no button {key!r}; its names are in lower case, such as 'w', 'space', "
                "'control', 'escape', 'enter', 'arrow_up', 'mouse1' and 'wheel_up'"
            )
    return names


def _is_button(key: str) -> bool:
    if len(key) == 1:  # any layout's letters
        return not key.isupper()
    # A hyphen marks a prefix, as in "raw-w" or a gamepad's, which the game chooses.
    return "-" in key or ButtonRegistry.ptr().find_button(key) != ButtonHandle.none()


class Buttons:
    """Knows which buttons are down, from Panda3D's events, and reports each press.

    Polling would miss a tap that begins and ends within one slow frame.
    """

    def __init__(self, pressed: Callable[[str], None]) -> None:
        self.down: set[str] = set()
        self._pressed = pressed
        self._events = DirectObject()

    def listen(self, keys: Iterable[str]) -> None:
        """Listen for these buttons and no others."""
        self._events.ignore_all()
        wanted = set(keys)
        self.down &= wanted
        for key in wanted:
            self._events.accept(f"{key}-up", self.down.discard, [key])
            for prefix in _PREFIXES:
                self._events.accept(prefix + key, self._press, [key])

    def held(self, bindings: Mapping[str, tuple[str, ...]]) -> set[str]:
        """The actions that have a button down."""
        return {action for action, keys in bindings.items() if not self.down.isdisjoint(keys)}

    def _press(self, key: str) -> None:
        self.down.add(key)
        self._pressed(key)


class Pointer:
    """Hides the mouse pointer, keeps it in the main window and measures how it moves.

    With an offscreen buffer it only remembers whether it is meant to be captured.
    """

    def __init__(self, base: Any) -> None:
        self.captured = False
        self._base = base
        self._window = _window_of(base)
        self._mode = WindowProperties.M_relative
        self._last: tuple[float, float] | None = None
        self._focused = False
        self._before = (WindowProperties.M_absolute, False)

    def follow_window(self) -> bool:
        """Moves to the game's main window, if that is another one than before. Returns whether it is."""
        window = _window_of(self._base)
        if window == self._window:
            return False
        if self.captured and self._window is not None and not self._window.is_closed():
            self._request(*self._before)
        self._window, self._mode = window, WindowProperties.M_relative
        self._last, self._focused = None, False
        if self.captured and window is not None:
            self._request(self._mode, True)
        return True

    def capture(self, captured: bool) -> None:
        self.follow_window()
        if captured != self.captured and self._window is not None:
            if captured:
                now = WindowProperties(self._window.get_properties())
                now.add_properties(self._window.get_requested_properties())
                self._before = now.get_mouse_mode(), now.get_cursor_hidden()
            self._request(*((self._mode, True) if captured else self._before))
        self.captured, self._last = captured, None

    def lost_focus(self) -> bool:
        """Whether the window has gone to the background since the last call."""
        was, self._focused = (
            self._focused,
            self._window is not None and self._window.get_properties().foreground,
        )
        return was and not self._focused

    def motion(self) -> tuple[float, float]:
        """Pixels right and down since the last call."""
        window = self._window
        if window is None or not self.captured or window.get_requested_properties().has_mouse_mode():
            return 0.0, 0.0
        properties = window.get_properties()
        if self._mode == WindowProperties.M_relative != properties.get_mouse_mode():
            self._mode = WindowProperties.M_confined  # Windows and some X servers have no relative mode
            self._request(self._mode, True)
            return 0.0, 0.0
        pointer = window.get_pointer(0)
        if not pointer.in_window and self._last is not None:
            self._last = None
            return 0.0, 0.0
        x, y = pointer.x, pointer.y
        (last_x, last_y), self._last = self._last or (x, y), (x, y)
        middle = window.get_x_size() // 2, window.get_y_size() // 2
        if self._mode == WindowProperties.M_confined and (x, y) != middle and window.move_pointer(0, *middle):
            self._last = middle
        return x - last_x, y - last_y

    def _request(self, mode: Any, hidden: bool) -> None:
        properties = WindowProperties()
        properties.set_mouse_mode(mode)
        properties.set_cursor_hidden(hidden)
        assert self._window is not None
        self._window.request_properties(properties)


def _window_of(base: Any) -> Any:
    """The main window, unless it is a buffer."""
    window = main_window(base)
    return window if hasattr(window, "request_properties") else None


def take_camera(base: Any, fov: float | None) -> Callable[[], None]:
    """Switch off ShowBase's own mouse control and widen the lens. Returns what undoes it."""
    interface, lens = getattr(base, "mouse2cam", None), base.camLens
    had_control, old_fov = interface is not None and interface.has_parent(), lens.get_min_fov()
    base.disable_mouse()
    if fov is not None:
        lens.set_min_fov(fov)

    def restore() -> None:
        if fov is not None:
            lens.set_min_fov(old_fov)
        if had_control and main_window(base) is not None:
            base.enable_mouse()

    return restore

"""`Actions`: which of a player's actions the keyboard, the mouse and the game ask for."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from voxelecs.features.physics.player.controls import Buttons, Keys, Pointer, key_names
from voxelecs.features.physics.player.gui import is_mouse_over_gui

DEFAULT_KEYS: Mapping[str, tuple[str, ...]] = {
    "forward": ("w", "arrow_up"),
    "back": ("s", "arrow_down"),
    "left": ("a", "arrow_left"),
    "right": ("d", "arrow_right"),
    "jump": ("space",),
    "crouch": ("shift",),
    "run": ("control",),
    "fly": ("f",),
    "view": (),
    "release": ("escape",),
    "capture": ("mouse1",),
}


def action_name(name: str) -> str:
    if name not in DEFAULT_KEYS:
        raise ValueError(f"there is no action {name!r}; the actions are {', '.join(DEFAULT_KEYS)}")
    return name


class Actions:
    """Maps buttons to actions, and calls `begin(action)` at each press while the mouse is captured.

    Attributes:
        keys: The buttons of each action. Call `listen` after a change.
        calls: The game's function for each button; likewise.
        scripted: The actions that the game holds down.
    """

    def __init__(self, base: Any, keys: Mapping[str, Keys] | None, begin: Callable[[str], None]) -> None:
        if not isinstance(keys, Mapping | None):
            raise TypeError(f"keys must map actions to button names, not {keys!r}")
        changed = {action_name(name): key_names(key, "keys") for name, key in (keys or {}).items()}
        self.keys = {**DEFAULT_KEYS, **changed}
        self.calls: dict[str, Callable[[], object]] = {}
        self.scripted: set[str] = set()
        self.pointer, self._buttons = Pointer(base), Buttons(self._pressed)
        self._base, self._begin = base, begin

    def listen(self) -> None:
        self._buttons.listen([*(key for keys in self.keys.values() for key in keys), *self.calls])

    def close(self) -> None:
        self._buttons.listen([])
        self.pointer.capture(False)

    def poll(self) -> tuple[set[str], tuple[float, float]]:
        """The actions that are held, and the pixels that the mouse has moved right and down."""
        pointer = self.pointer
        if pointer.follow_window():
            self._buttons.down.clear()  # the old window will not report their release
        if pointer.lost_focus():
            pointer.capture(False)
            self._buttons.down.clear()
        held = self._buttons.held(self.keys) if pointer.captured else set()
        return self.scripted | held, pointer.motion()

    def _pressed(self, key: str) -> None:
        if not self.pointer.captured:
            is_click = key.startswith(("mouse", "wheel"))
            if key in self.keys["capture"] and not (is_click and is_mouse_over_gui(self._base)):
                self._begin("capture")
            return
        for action, keys in self.keys.items():
            if key in keys:
                self._begin(action)
        if key in self.calls:
            self.calls[key]()

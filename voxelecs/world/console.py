"""Hears Ctrl-Break, and the closing of the console window, on Windows. Elsewhere it does nothing.

The C library turns both into SIGBREAK, but a signal's handler is not enough. Windows ends a process whose
console has closed as soon as the signal has been noted. And only Ctrl-C wakes the main thread from a sleep.
"""

from __future__ import annotations

import atexit
import ctypes
import sys
from collections.abc import Callable
from typing import Any

_CTRL_BREAK_EVENT, _CTRL_CLOSE_EVENT = 1, 2
_registered: dict[Callable[[], object], Any] = {}  # keeps each C callback alive


def watch(handler: Callable[[], object]) -> None:
    """Have `handler` called at either event, on a thread that Windows starts. It is added only once.

    If it returns, the event has its usual effect. After a closing, it has 5 seconds.
    """

    def on_event(event: int) -> bool:
        if event in (_CTRL_BREAK_EVENT, _CTRL_CLOSE_EVENT):
            handler()
        return False

    if sys.platform == "win32":
        callback = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint)(on_event)
        if _registered.setdefault(handler, callback) is callback:
            ctypes.WinDLL("kernel32").SetConsoleCtrlHandler(callback, True)


@atexit.register  # at import, and so run after the hook that saves
def _stop_watching() -> None:
    """A callback into an interpreter that has shut down would crash."""
    if sys.platform == "win32":
        for callback in _registered.values():
            ctypes.WinDLL("kernel32").SetConsoleCtrlHandler(callback, False)

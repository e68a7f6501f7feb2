"""Waiting for another thread to compile, while the game's window goes on answering the desktop."""

from __future__ import annotations

import atexit
import builtins
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent import futures
from typing import Any

from numba.core.compiler_lock import global_compiler_lock

from voxelecs.interrupts import is_deferring
from voxelecs.jit.shutdown import CompilerStop

POLL_SECONDS = 0.05  # how often a waiting thread answers the window and reports progress


def start_thread(function: Callable[[], object]) -> futures.Future[None]:
    """Call a function on a thread that does not keep the process from ending."""
    future: futures.Future[None] = futures.Future()

    def run() -> None:
        try:
            function()
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(None)

    try:
        threading.Thread(target=run, name="voxelecs-compiler", daemon=True).start()
    except RuntimeError:  # Python is shutting down, or has no thread to spare
        run()
    return future


def can_wait_for_library() -> bool:
    """Whether another thread could compile the library's kernels while this one waits. numba has one lock."""
    return not global_compiler_lock.is_locked()


def can_wait_for_game() -> bool:
    """The same for a game's kernels.

    numba imports each function's module, which would wait for this thread's import or reload of it.
    """
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))  # noqa: SLF001
    is_importing = any(frame.f_globals.get("__name__") == "importlib._bootstrap" for frame in frames)
    return can_wait_for_library() and not is_importing


class Window:
    """The window of the game's ShowBase, if it has one and this is the main thread."""

    def __init__(self) -> None:
        self._base: Any = getattr(builtins, "base", None)
        window = getattr(self._base, "win", None)
        is_main = threading.current_thread() is threading.main_thread()
        self.is_open = is_main and hasattr(window, "is_closed") and not window.is_closed()  # type: ignore[union-attr]

    def answer(self) -> None:
        """Take the desktop's messages. Panda3D queues its events for the next frame, and runs no task.

        Raises:
            SystemExit: From ShowBase, if the player has closed the window and no tick or edit is under way.
        """
        if not self.is_open or (window := getattr(self._base, "win", None)) is None:
            return
        _take_messages(self._base.graphicsEngine, sys.modules["panda3d.core"].ClockObject.get_global_clock())
        if window.is_closed() and not is_deferring():
            self.is_open = False
            self._base.windowEvent(window)

    def wait(self, future: futures.Future[None]) -> None:
        """Raises what the future's function did."""
        while futures.wait([future], POLL_SECONDS).not_done:
            self.answer()
        future.result()


def _take_messages(engine: Any, clock: Any) -> None:
    """Panda3D takes them only as it renders, so this renders a frame that draws nothing and takes no time."""
    active, mode = [output for output in engine.windows if output.is_active()], clock.mode
    try:
        clock.mode = clock.M_slave
        for output in active:
            output.set_active(False)
        engine.render_frame()
    finally:
        clock.mode = mode
        for output in active:
            output.set_active(True)


atexit.register(setattr, CompilerStop(), "exiting", True)

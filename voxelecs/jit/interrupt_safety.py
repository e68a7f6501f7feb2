"""Compiles a numba function for one signature, with Ctrl-C held back and the game's window answering.

An interrupt inside numba can end one of its internal generators, and every later compile then fails.
"""

from typing import Any

from voxelecs.interrupts import is_deferring, runs_game_code, uninterrupted
from voxelecs.jit.fingerprint import is_library
from voxelecs.jit.waiting import Window, can_wait_for_game, can_wait_for_library, start_thread


def compile_for(dispatcher: Any, signature: Any) -> None:
    """Compile, or load from the cache. Raises what numba does, and SystemExit if the window is closed."""
    window, function = Window(), dispatcher.py_func
    # A closure of the library's is an adapter, and calls a game's kernel.
    can_wait = (
        can_wait_for_library if is_library(function) and not function.__closure__ else can_wait_for_game
    )
    if window.is_open and signature not in dispatcher.overloads and can_wait():
        window.wait(start_thread(lambda: dispatcher.compile(signature)))
    else:
        compile_on_this_thread(dispatcher, signature)


def compile_on_this_thread(dispatcher: Any, signature: Any) -> None:
    if is_deferring():  # as in a tick or an edit, which not even a second signal may interrupt
        dispatcher.compile(signature)
    else:
        _compile_deferring_signals(dispatcher, signature)


@uninterrupted
@runs_game_code  # compiling takes seconds, so SIGTERM and a second Ctrl-C must not wait for its end
def _compile_deferring_signals(dispatcher: Any, signature: Any) -> None:
    dispatcher.compile(signature)


def compile_only_for(dispatcher: Any, signature: Any) -> Any:
    """`compile_for`, after which other types of argument are an error, not a second compile."""
    compile_for(dispatcher, signature)
    dispatcher.disable_compile()
    return dispatcher

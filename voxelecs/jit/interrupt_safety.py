"""Compiles a numba function for one signature, with Ctrl-C held back.

An interrupt inside numba can end one of its internal generators, and every later compile then fails.
"""

from typing import Any

from voxelecs.interrupts import is_deferring, runs_game_code, uninterrupted


def compile_for(dispatcher: Any, signature: Any) -> None:
    """Compile, or load from the cache. Raises what numba does."""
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

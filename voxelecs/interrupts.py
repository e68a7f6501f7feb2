"""Keeps Ctrl-C and SIGTERM from landing in the middle of a change of state.

Python runs a signal's handler between any two instructions of the main thread, and the usual handlers raise.
So while a function with one of these decorators runs, the handlers are replaced by one that notes the signal.
When the outermost such function ends, they are put back and called.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` wraps it in enums, which costs more than an edit
import contextlib
import functools
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any, TypeVar, cast

_F = TypeVar("_F", bound=Callable[..., Any])
_T = TypeVar("_T")
Handler = Callable[[int, FrameType | None], object]
Diverted = list[tuple[int, "DeferringHandler"]]

STUCK_SECONDS = 1.0  # once a signal has waited so long, another may break into the game's own code
_SIGNALS = int(signal.SIGTERM), int(signal.SIGINT)
_FREE, _DEFERRING, _ATOMIC = range(3)
_game_code: set[CodeType] = set()


class DeferringHandler:
    """A signal handler that calls another as soon as no decorated function is running."""

    __slots__ = ("handler",)

    def __init__(self, handler: Handler) -> None:
        self.handler = handler

    def __call__(self, number: int, frame: FrameType | None) -> None:
        state = _local.state
        if state.level != _FREE or _is_entering(frame):
            state.defer(number, functools.partial(self.handler, number, frame))
            state.deliver_if_stuck(frame)
        else:
            self.handler(number, frame)


class ThreadState:
    """Whether one thread is in a decorated function, and what waits for the end of that."""

    def __init__(self) -> None:
        self.level = _FREE
        self.waiting: dict[int, Callable[[], object]] = {}  # by signal
        self.since = 0.0  # when the first of those came
        self.is_stuck = False  # whether another has come much later
        self.forced_deliveries = 0  # how often a signal has been handled early, because the game seemed stuck
        self.is_main = threading.current_thread() is threading.main_thread()
        self.diverted: Diverted = []
        # No signal interrupts another thread, but the main thread may need it to be between two changes.
        # `_gate` stops it from taking `_busy` again before the main thread has had its turn.
        self._busy, self._gate = threading.Lock(), threading.Lock()

    def enter(self) -> None:
        if self.is_main:
            _divert(self.diverted)
        else:
            with self._gate:
                self._busy.acquire()

    def leave(self) -> None:
        if self.is_main:
            _restore(self.diverted)
        else:
            self._busy.release()

    def defer(self, number: int, call: Callable[[], object]) -> None:
        if not self.waiting:
            self.since, self.is_stuck = time.monotonic(), False
        elif time.monotonic() - self.since >= STUCK_SECONDS:
            self.is_stuck = True
        self.waiting[number] = call

    def deliver(self) -> None:
        try:
            self.waiting.pop(next(iter(self.waiting)))()
        finally:
            if self.waiting:
                self.deliver()

    def deliver_if_stuck(self, frame: FrameType | None) -> None:
        if self.is_stuck and self.level == _DEFERRING and _is_in_game_code(frame):
            self.forced_deliveries += 1
            self.deliver()

    @contextlib.contextmanager
    def paused(self, timeout: float) -> Iterator[bool]:
        """From another thread: keep this one out of decorated functions. False if it did not leave one."""
        if self is _local.state:
            yield True
            return
        with self._gate:
            is_paused = self._busy.acquire(timeout=timeout)
            if is_paused:
                self._busy.release()
            yield is_paused


_main: list[ThreadState] = []  # empty until the main thread has used this module


class _Local(threading.local):
    def __init__(self) -> None:
        self.state = ThreadState()
        if self.state.is_main:
            _main[:] = [self.state]


_local = _Local()

defaults: dict[int, DeferringHandler] = {}
"""Each is set whenever its signal is found with no handler, as it is once an asyncio loop has closed."""


def this_thread() -> ThreadState:
    return _local.state


def uninterrupted(fn: _F) -> _F:
    """Signals wait until the function ends. A second one gets into the game's code that it calls."""
    return _guarded(fn, _DEFERRING)


def atomic(fn: _F) -> _F:
    """Signals wait until the function ends, however many come."""
    return _guarded(fn, _ATOMIC)


def runs_game_code(fn: _F) -> _F:
    """Marks a function that a second signal may interrupt. It adds no wrapper.

    That is the game's own code, a function that calls it and survives any exception, or numba's compiler.
    """
    _game_code.add(fn.__code__)
    return fn


def is_deferring() -> bool:
    return _local.state.level != _FREE


def is_main_thread_deferring() -> bool:
    return any(state.level != _FREE for state in _main)


def interruptibly(fn: Callable[..., _T], *args: Any) -> _T:
    """In a decorated function, call `fn` with signals handled at once: for long work that changes nothing."""
    state = _local.state
    # Without `keep_diverted`, a decorated function that `fn` calls would restore the handlers as it ends.
    outer, kept = state.level, keep_diverted()
    try:
        if state.is_main:
            state.level = _FREE
            if state.waiting:
                state.deliver()
        return fn(*args)
    finally:
        state.level = outer
        hand_back(kept)


@contextlib.contextmanager
def forking() -> Iterator[None]:
    """Spans a fork, whose hooks hold locks in the parent and have yet to make the child safe.

    The child needs the mask, since Python forgets a signal that comes before its hooks have run.
    """
    state, process = _local.state, os.getpid()
    outer, state.level = state.level, _ATOMIC
    if not outer:
        state.enter()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, (*_SIGNALS, signal.SIGHUP))
    try:
        yield
    finally:
        if not outer:
            state.leave()
        state.level = outer
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if state.waiting and not outer and process == os.getpid():
            state.deliver()


def raise_later(error: KeyboardInterrupt) -> None:
    """Raise what came out of the game's code when the outermost decorated function ends, or else now."""

    def raise_it() -> None:
        raise error

    if _local.state.level == _FREE:
        raise error
    _local.state.defer(signal.SIGINT, raise_it)


def keep_diverted() -> Diverted:
    """In a decorated function: leave the handlers replaced after it, until `hand_back` gets the result.

    That protects even the first instruction of the decorated functions that are called meanwhile.
    """
    state = _local.state
    kept, state.diverted = state.diverted, []
    return kept


def hand_back(kept: Diverted) -> None:
    """In a decorated function: have the handlers put back after all, as it ends."""
    _local.state.diverted[:0] = kept
    kept.clear()


def install_defaults() -> None:
    """On the main thread: give each signal in `defaults` that handler, unless it has one."""
    for number, handler in tuple(defaults.items()):  # a copy, since another thread may open or close a world
        if _signal.getsignal(number) == _signal.SIG_DFL:
            _signal.signal(number, handler)


def _divert(diverted: Diverted) -> None:
    if defaults:
        install_defaults()
    for number in _SIGNALS:
        handler = _signal.getsignal(number)
        if callable(handler) and not isinstance(handler, DeferringHandler):
            diverted.append((number, deferring := DeferringHandler(handler)))
            _signal.signal(number, deferring)


def _restore(diverted: Diverted) -> None:
    while diverted:
        number, deferring = diverted.pop()
        if _signal.getsignal(number) is deferring:  # or else the game has set another since
            _signal.signal(number, deferring.handler)


def _guarded(fn: _F, level: int) -> _F:
    @functools.wraps(fn)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        state = _local.state
        outer = state.level  # `_is_entering` looks for this variable by name
        if outer >= level:
            return fn(*args, **kwargs)
        try:
            state.level = level
            if not outer:
                state.enter()
            return fn(*args, **kwargs)
        finally:
            try:
                if not outer:
                    state.leave()
            finally:
                state.level = outer
            if state.waiting and not outer:
                state.deliver()
            elif state.waiting:  # the game may be stuck in a loop of edits
                state.deliver_if_stuck(sys._getframe(1))  # noqa: SLF001

    return cast("_F", guarded)


_GUARDED = _guarded(id, _FREE).__code__


def _is_entering(frame: FrameType | None) -> bool:
    """Whether a decorated function has been called, and has yet to run its first lines."""
    frames = traceback.walk_stack(frame) if frame else ()
    return any(each.f_code is _GUARDED and "outer" not in each.f_locals for each, _ in frames)


def _is_in_game_code(frame: FrameType | None) -> bool:
    """Whether a function with `runs_game_code` is running, and has not called one that defers signals."""
    for each, _ in traceback.walk_stack(frame) if frame else ():
        if each.f_code is _GUARDED or each.f_code in _game_code:
            return each.f_code is not _GUARDED
    return False


def _reset_in_child() -> None:
    """A `multiprocessing` child never returns from the function that forked it."""
    _restore(_local.state.diverted)
    _local.state = ThreadState()
    _local.state.is_main = True
    _main[:] = [_local.state]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_in_child)

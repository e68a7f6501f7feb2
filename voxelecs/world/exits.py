"""Saves the open worlds however the process ends, and takes them away from a forked child."""

from __future__ import annotations

import _thread
import atexit
import contextlib
import multiprocessing.util
import os
import signal
import threading
import time
from types import FrameType

from voxelecs import JobQueue, StorageError, interrupts
from voxelecs.signals import log
from voxelecs.streaming.context import WorldContext
from voxelecs.streaming.scheduler import Scheduler
from voxelecs.world import console

# What a service manager, a closed terminal and Windows' Ctrl-Break send. By default each kills at once.
_EXIT_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
_PAUSE_SECONDS = 5.0  # the longest wait for another thread's world to be between two edits or ticks
_ANSWER_SECONDS = 0.5  # how long a console event leaves the last save to the main thread
_LAST_SAVE_THREAD = "voxelecs-last-save"

_open: dict[WorldContext, interrupts.ThreadState] = {}
# Empty, or the one finalizer that a `multiprocessing` child gets when it first opens a save.
_finalizers: list[multiprocessing.util.Finalize] = []
_forks: dict[int, contextlib.ExitStack] = {}  # the forks under way, by thread
_claims: list[object] = []  # who has heard an exit signal. The first makes the last save.


def add(context: WorldContext) -> None:
    thread = _open[context] = interrupts.this_thread()
    if not _has_path(context):
        return
    if multiprocessing.parent_process():
        _register_child_finalizer()
    interrupts.defaults.update(dict.fromkeys(_EXIT_SIGNALS, _EXIT_HANDLER))
    console.watch(_end_from_console)
    if thread.is_main:  # only that thread may set a handler
        interrupts.install_defaults()


def remove(context: WorldContext) -> None:
    del _open[context]
    if not any(map(_has_path, list(_open))):
        interrupts.defaults.clear()
        if interrupts.this_thread().is_main:
            _restore_signals()


def is_open(context: WorldContext) -> bool:
    return context in _open


def _has_path(context: WorldContext) -> bool:
    return not context.editor.voxels.edit_cache.is_temporary


def _register_child_finalizer() -> None:
    """A forked `multiprocessing` child runs no `atexit` hook, and its finalizers run before threads end."""
    if not _finalizers:
        _finalizers.append(multiprocessing.util.Finalize(None, _save_at_child_exit, exitpriority=0))
        if multiprocessing.util.is_exiting():  # the finalizers may have run already
            _start_last_save_thread()


def _save_at_child_exit() -> None:
    if _threads_that_delay_exit():  # other threads may be in the middle of a batch, and will go on
        _save_all(close=False, only=interrupts.this_thread())
        _start_last_save_thread()
    else:
        _save_all(close=False)


def _start_last_save_thread() -> None:
    def wait_and_save() -> None:
        while threads := _threads_that_delay_exit():
            threads[0].join()
        _save_all(close=False)

    threading.Thread(target=wait_and_save, name=_LAST_SAVE_THREAD, daemon=False).start()


def _threads_that_delay_exit() -> list[threading.Thread]:
    others = (thread for thread in threading.enumerate() if thread is not threading.main_thread())
    return [each for each in others if each.is_alive() and not each.daemon and each.name != _LAST_SAVE_THREAD]


@interrupts.atomic
def _save_all(*, close: bool, only: interrupts.ThreadState | None = None) -> None:
    """Save the worlds, and leave their scenes alone: Panda3D may be partly shut down by now.

    Args:
        close: Whether to close their files too.
        only: The thread whose worlds to save; all by default.
    """
    for context, thread in list(_open.items()):
        if only in (None, thread) and _has_path(context):
            try:
                _save(context, thread, close)
            except Exception as error:
                log.error("edits were lost at exit: %s", error, exc_info=not isinstance(error, StorageError))


def _save(context: WorldContext, thread: interrupts.ThreadState, close: bool) -> None:
    edit_cache = context.editor.voxels.edit_cache
    with thread.paused(_PAUSE_SECONDS) as is_paused:
        if context not in _open:  # its thread has closed it meanwhile
            return
        if not is_paused:
            edit_cache.writer.drain()  # a save that has begun can still be finished
            log.error("edits may be lost at exit: the world's thread is in a call that does not end")
            return
        context.saving_thread = threading.get_ident()
        try:
            context.editor.save_now()
        finally:
            context.saving_thread = None
        if close:
            edit_cache.close()


def _save_at_exit() -> None:
    for context, thread in list(_open.items()):
        for queue in context.all_resources(JobQueue) if thread.is_main else ():
            queue.cancel_jobs()
    _save_all(close=True)


def _save_and_end(number: int, frame: FrameType | None) -> None:
    try:
        _save_all(close=True)
    finally:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        os._exit(128 + number)  # the first process of a container cannot be ended by its own signal


class _ExitHandler(interrupts.DeferringHandler):
    """A service manager signals once. So a signal that must wait is repeated, in case the game is stuck."""

    def __call__(self, number: int, frame: FrameType | None) -> None:
        _claim_last_save(self)
        super().__call__(number, frame)  # it returns only if the signal has to wait
        with contextlib.suppress(RuntimeError):  # Python starts no thread once exit has begun
            _thread.start_new_thread(_repeat, (number,))  # `threading` takes locks that may be held


def _repeat(number: int) -> None:
    time.sleep(interrupts.STUCK_SECONDS)
    if hasattr(signal, "pthread_kill"):  # which also wakes the main thread from a sleep
        signal.pthread_kill(threading.main_thread().ident or 0, number)
    else:
        signal.raise_signal(number)


_EXIT_HANDLER = _ExitHandler(_save_and_end)


def _end_from_console() -> None:
    """On a thread of Windows: signal the main thread, and save in its place if it is waiting in some call."""
    number = signal.Signals["SIGBREAK"]
    if signal.getsignal(number) is not _EXIT_HANDLER:
        return
    signal.raise_signal(number)
    time.sleep(_ANSWER_SECONDS)
    while interrupts.is_main_thread_deferring():
        time.sleep(_ANSWER_SECONDS / 10)
    # Should the main thread wake from now on, it first runs the signal's handler, and waits there.
    _claim_last_save(object())
    try:
        _save_all(close=True)
    finally:
        os._exit(3)  # as the C library does for a signal with no handler


def _claim_last_save(claimant: object) -> None:
    """It does not return if another has claimed that save, and so will end the process."""
    if claimant not in _claims:
        _claims.append(claimant)
    while _claims[0] is not claimant:
        time.sleep(1)


def _restore_signals() -> None:
    for number in _EXIT_SIGNALS:
        if signal.getsignal(number) is _EXIT_HANDLER:
            signal.signal(number, signal.SIG_DFL)


def _disown_worlds() -> None:
    for context in _open:
        context.thread, context.is_inherited = None, True
        context.editor.forget_batch()
        for scheduler in context.resources[Scheduler]:
            scheduler.worlds = ()
    _open.clear()
    _finalizers.clear()
    interrupts.defaults.clear()
    _restore_signals()


def _before_fork() -> None:
    _forks[threading.get_ident()] = fork = contextlib.ExitStack()
    if _open:
        fork.enter_context(interrupts.forking())


def _after_fork() -> None:
    _forks.pop(threading.get_ident()).close()


atexit.register(_save_at_exit)  # after the pool's own hook, and so run before it
if hasattr(os, "register_at_fork"):  # after the library's other hooks, and so run around them
    os.register_at_fork(after_in_child=_disown_worlds)
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)

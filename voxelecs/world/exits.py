"""Saves the open worlds however the process ends, and takes them away from a forked child."""

from __future__ import annotations

import atexit
import contextlib
import multiprocessing.util
import os
import signal
import threading
from types import FrameType

from voxelecs import JobQueue, StorageError, interrupts
from voxelecs.signals import log
from voxelecs.streaming.context import WorldContext
from voxelecs.streaming.scheduler import Scheduler

# What a service manager, a closed terminal and Windows' Ctrl-Break send. By default each kills at once.
_ENDING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
_PAUSE_SECONDS = 5.0  # the longest wait for another thread's world to be between two edits or ticks

_open: dict[WorldContext, interrupts.ThreadState] = {}
_finalizers: list[multiprocessing.util.Finalize] = []  # this process's one, once it has opened a save
_forks: dict[int, contextlib.ExitStack] = {}  # those under way, by thread


def add(context: WorldContext) -> None:
    thread = _open[context] = interrupts.this_thread()
    if not _has_path(context):
        return
    if not (_finalizers and _finalizers[0].still_active()) and multiprocessing.parent_process():
        # A child that `multiprocessing` has forked ends without running `atexit` hooks.
        _finalizers[:] = [multiprocessing.util.Finalize(None, _save_all, (False,), exitpriority=0)]
    for number in _ENDING if thread.is_main else ():  # only that thread may set a handler
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, _ON_ENDING)


def remove(context: WorldContext) -> None:
    del _open[context]
    if interrupts.this_thread().is_main and not any(map(_has_path, list(_open))):
        _restore_signals()


def is_open(context: WorldContext) -> bool:
    return context in _open


def _has_path(context: WorldContext) -> bool:
    return not context.editor.voxels.edit_cache.is_temporary


@interrupts.atomic
def _save_all(close: bool) -> None:
    """Only what matters outside the process: Panda3D may be half gone by now."""
    for context, thread in list(_open.items()):
        with thread.paused(_PAUSE_SECONDS) as is_paused:
            if context not in _open:  # its thread has closed it meanwhile
                continue
            if not _has_path(context):
                continue
            try:
                if not is_paused:
                    raise StorageError(
                        "the thread that has the world is in an edit or a tick that does not end"
                    )
                context.editor.save_now()
                if close:
                    context.editor.voxels.edit_cache.close()
            except StorageError as error:
                log.error("edits were lost at exit: %s", error)


def _save_at_exit() -> None:
    for context, thread in list(_open.items()):
        for queue in context.all_resources(JobQueue) if thread.is_main else ():
            queue.cancel_jobs()
    _save_all(True)


def _save_and_end(number: int, frame: FrameType | None) -> None:
    try:
        _save_all(True)
    finally:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        os._exit(128 + number)  # the first process of a container cannot be ended by its own signal


_ON_ENDING = interrupts.DeferringHandler(_save_and_end)


def _restore_signals() -> None:
    for number in _ENDING:
        if signal.getsignal(number) is _ON_ENDING:
            signal.signal(number, signal.SIG_DFL)


def _disown_worlds() -> None:
    for context in _open:
        context.thread, context.is_inherited = None, True
        context.editor.forget_batch()
        for scheduler in context.resources[Scheduler]:
            scheduler.worlds = ()
    _open.clear()
    _finalizers.clear()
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

"""Saves the open worlds however the process ends, and takes them away from a forked child."""

from __future__ import annotations

import atexit
import multiprocessing.util
import os
import signal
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
            for queue in context.all_resources(JobQueue) if close and is_paused else ():
                queue.cancel_jobs()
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
        for scheduler in context.resources[Scheduler]:
            scheduler.worlds = ()
    _open.clear()
    _finalizers.clear()
    _restore_signals()


atexit.register(_save_all, True)  # after the pool's own hook, and so run before it
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_worlds)

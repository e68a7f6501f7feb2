"""What happens to pools when the process exits or forks."""

from __future__ import annotations

import atexit
import os
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass

from voxelecs.jit.shutdown import CompilerStop

EXIT_GRACE_SECONDS = 2.0
"""How long exit waits, over all pools, for jobs that are already running."""


@dataclass(frozen=True, eq=False)
class PoolHooks:
    """What one pool does at exit and after a fork. The pool keeps this alive; `pools` holds it weakly.

    Attributes:
        halt: Tells the workers to stop, without waiting.
        join: Waits for them until a `time.monotonic()` deadline.
        restart_in_child: Makes the pool usable in a forked child.
    """

    halt: Callable[[], None]
    join: Callable[[float], object]
    restart_in_child: Callable[[], None]


pools: weakref.WeakSet[PoolHooks] = weakref.WeakSet()

inherited_loops: list[object] = []
"""A forked child never closes these, as that would unregister sockets from the parent's selector too."""


def _halt_all(compiler: CompilerStop) -> None:
    """Stop the workers before the interpreter shuts down.

    Queued jobs are left queued and the pools stay open, without threads: an exit hook that runs later
    can still get any result that it asks for.
    """
    compiler.exiting = True
    deadline = time.monotonic() + EXIT_GRACE_SECONDS
    alive = list(pools)
    for pool in alive:
        pool.halt()
    for pool in alive:
        pool.join(deadline)


def _restart_all() -> None:
    for pool in list(pools):
        pool.restart_in_child()


# Hooks run last to first, so registering on import puts this one after that of anything built on a pool.
atexit.register(_halt_all, CompilerStop())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_all)

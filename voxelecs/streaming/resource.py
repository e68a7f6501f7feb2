"""`Resource`: a feature's state for one world."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import voxelecs
from voxelecs.components import ChunkCoord
from voxelecs.errors import ChunkError, ReadFailed, UsageError
from voxelecs.interrupts import uninterrupted
from voxelecs.signals import Signal
from voxelecs.streaming.context import WorldContext
from voxelecs.streaming.events import ErrorEvent
from voxelecs.streaming.scheduler import Scheduler, VoxelSystem


class Resource:
    """State that belongs to one world, and is closed with it. Main thread only.

    `world.resource(kind)` takes any class. Deriving from this one adds `busy` and the helpers below, and lets
    a world have several of a class: `world.resources(kind)` lists each one until it closes.

    Attributes:
        world: The `VoxelWorld` that it was given.
    """

    @uninterrupted
    def __init__(self, world: voxelecs.VoxelWorld) -> None:
        if not hasattr(type(world), "resources"):
            raise TypeError(f"world must be a VoxelWorld, not {world!r}")
        self.world = world
        self._context = world.resource(WorldContext)
        self._context.resources.setdefault(type(self), []).append(self)
        self.__connections: list[tuple[Signal[Any], Callable[[Any], object]]] = []

    @property
    def busy(self) -> bool:
        """Override it to keep the world from being `settled` while there is work left.

        It runs no system: `VoxelSystem.has_work` decides that.
        """
        return False

    @property
    def closed(self) -> bool:
        """Whether it, or its world, has been closed."""
        return not any(other is self for other in self._context.resources.get(type(self), ()))

    @property
    def esper_context(self) -> str:
        """The name of the esper context in which the world's entities live."""
        return self._context.name

    @uninterrupted
    def close(self) -> None:
        """Leave the world. The world calls it as it closes, when it can no longer be read or edited."""
        of_its_class = self._context.resources.get(type(self), [])
        of_its_class[:] = [other for other in of_its_class if other is not self]
        for signal, handler in self.__connections:
            signal.disconnect(handler)

    @uninterrupted
    def connect(self, signal: Signal[Any], handler: Callable[[Any], object]) -> None:
        """Have a signal, such as one of `world.changes`, call a handler until this resource closes.

        Each call makes a connection of its own, which only `close` ends.
        """
        if not isinstance(signal, Signal) or not callable(handler):
            raise TypeError(f"connect takes a Signal and then a function, not {signal!r} and {handler!r}")
        if self.closed:
            raise UsageError(f"this {type(self).__name__} is closed")
        wrapped = partial(handler)  # a new object, since a signal connects equal handlers only once
        self.__connections.append((signal, signal.connect(wrapped)))

    def check(self) -> None:
        """Raise `UsageError` unless the world is open and this is its thread."""
        self._context.check()

    def in_esper_context(self) -> AbstractContextManager[None]:
        """For a `with` block that uses esper outside a tick, when another context may be current."""
        return self._context.entered()

    def require_system(self, kind: type[VoxelSystem]) -> bool:
        """Have a system of this class, or its replacement, run. Returns False if the game has removed it."""
        with self._context.entered():
            return Scheduler.current().require(kind)

    def call(self, fn: Callable[..., object], *args: Any) -> None:
        """Call a game's callback from a system. It may close the world. What it raises goes to `on_error`."""
        self._context.call(fn, *args)

    def report(self, error: Exception, message: str | None = None) -> None:
        """Log an error and emit `on_error`. A `ChunkError` is also what a waiting `settle` raises."""
        event = ErrorEvent(error)
        if isinstance(error, ChunkError):
            error.coord = coord = ChunkCoord(*error.coord)
            self._context.first_error = self._context.first_error or error
            if isinstance(error, ReadFailed) and not self._context.editor.read_retries.add(coord):
                return
            event = ErrorEvent(error, coord, self.world.chunk_at(coord))
        self._context.report(event, message)

"""Signals and their events. esper's own handlers are weak, so a lambda would never fire there."""

from __future__ import annotations

import contextlib
import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from voxelecs.checks import Voxel
from voxelecs.components import ChunkCoord
from voxelecs.meshing.mesh import Mesh
from voxelecs.voxels.edits.record import EditRecord

_E = TypeVar("_E")
_H = TypeVar("_H", bound=Callable[..., object])
log = logging.getLogger("voxelecs")


@dataclass(frozen=True, slots=True)
class ChunkEvent:
    """Something happened to a chunk.

    Attributes:
        coord: The chunk.
        entity: Its entity, which exists while handlers run.
        edited: Whether the chunk holds edits, from this run or from the save.
        mesh: Its current mesh, if it has faces.
    """

    coord: ChunkCoord
    entity: int
    edited: bool
    mesh: Mesh | None


@dataclass(frozen=True, slots=True)
class ErrorEvent:
    """A job, a save or one of the game's own handlers failed.

    Attributes:
        error: The exception.
        coord: The chunk, if the error is about one.
        entity: The chunk's entity, if it has one.
    """

    error: Exception
    coord: ChunkCoord | None = None
    entity: int | None = None


@dataclass(frozen=True, slots=True)
class RebaseEvent:
    """The floating origin has moved.

    Attributes:
        origin: The voxel that now lies at the origin of `world.root`.
        shift: What to add to a position under `render` to keep it at the same voxel.
    """

    origin: Voxel
    shift: Any


class Signal(Generic[_E]):
    """Handlers that are called in the tick, in the order of connecting, with one event."""

    def __init__(self, call: Callable[[Callable[[_E], object], _E], None]) -> None:
        self._call = call
        self._handlers: tuple[Callable[[_E], object], ...] = ()

    def connect(self, fn: _H) -> _H:
        """Call `fn(event)` from now on. It is kept alive, and returned, so this works as a decorator."""
        if not callable(fn):
            raise TypeError(f"fn must be callable, not {fn!r}")
        with contextlib.suppress(ValueError):  # some built-ins publish no signature
            signature = inspect.signature(fn, follow_wrapped=False)
            try:
                signature.bind(None)
            except TypeError:
                raise TypeError(f"fn must take one argument, the event, not {signature}") from None
        if fn not in self._handlers:
            self._handlers += (fn,)
        return fn

    def disconnect(self, fn: Callable[[_E], object]) -> None:
        """Stop calling `fn`. It is harmless if `fn` is not connected."""
        self._handlers = tuple(handler for handler in self._handlers if handler != fn)

    def _emit(self, event: _E) -> None:
        for handler in self._handlers:
            if handler in self._handlers:  # an earlier one may have disconnected it
                self._call(handler, event)


class Signals:
    """A world's signals, and the one way in which a tick calls the game's code.

    Args:
        after_game_code: Puts right what the game's code may have changed, or ends the system's turn.
    """

    def __init__(self, after_game_code: Callable[[], None]) -> None:
        self._after = after_game_code
        self.generated: Signal[ChunkEvent] = Signal(self.call)
        self.shown: Signal[ChunkEvent] = Signal(self.call)
        self.unloaded: Signal[ChunkEvent] = Signal(self.call)
        self.edit: Signal[EditRecord] = Signal(self.call)
        self.rebase: Signal[RebaseEvent] = Signal(self.call)
        self.error: Signal[ErrorEvent] = Signal(self._call_for_error)

    def call(self, fn: Callable[..., object], *args: Any) -> None:
        """Call the game's code. What it raises goes to `on_error`."""
        try:
            fn(*args)
        except Exception as error:
            # Logged first, since nothing after `_after` runs if `fn` has closed the world.
            log.exception("%s raised in the tick", getattr(fn, "__qualname__", fn))
            self._after()
            self.error._emit(ErrorEvent(error))
        else:
            self._after()

    def report(self, event: ErrorEvent, message: str | None = None) -> None:
        """Log an error once, with its traceback, and tell the game."""
        log.error("%s", message or event.error, exc_info=event.error)
        self.error._emit(event)

    def _call_for_error(self, fn: Callable[[ErrorEvent], object], event: ErrorEvent) -> None:
        try:
            fn(event)
        except Exception:  # telling the same handlers would never end
            log.exception("a handler of on_error raised")
        self._after()

"""`WorldContext`: the thread and the esper context that a world belongs to, and how it calls game code."""

from __future__ import annotations

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import esper

import voxelecs
from voxelecs.errors import ChunkError, UsageError
from voxelecs.interrupts import raise_later, runs_game_code
from voxelecs.signals import Signal, call_and_log, log
from voxelecs.streaming.budget import Budget, StepHistory
from voxelecs.streaming.events import ErrorEvent, FrameStats
from voxelecs.voxels.dirty_tracker import DirtyTracker
from voxelecs.voxels.editor import Editor

if TYPE_CHECKING:
    from voxelecs.meshing.custom import Mesher
    from voxelecs.rendering.frame import Frame
    from voxelecs.rendering.merging import MergedScene


class WorldClosed(BaseException):
    """Ends a system's run when the game's code, called from it, has closed the world."""


@dataclass(slots=True)
class Settings:
    """What a game can tune. `VoxelWorld` checks the values, and describes them."""

    view_distance: float
    far_distance: float
    budget_ms: float | None
    ambient_occlusion: bool
    mesher: Mesher | None
    max_chunks_per_tick: int | None = None
    max_uploads_per_tick: int | None = None
    log_overruns: bool = False
    mesh_edits_in_tick: bool = True
    cull_caves: bool = True
    detail_distance: float | None = 160.0

    @property
    def simplified_beyond(self) -> float | None:
        """`detail_distance`, or None with a game's own mesher, whose meshes are never simplified."""
        return self.detail_distance if self.mesher is None else None


class WorldContext:
    """What every resource of one world shares."""

    editor: Editor  # these three are set as the world opens
    dirty: DirtyTracker
    end_tick: Callable[[], None]  # completes the figures of a tick

    def __init__(self, world: voxelecs.VoxelWorld, settings: Settings) -> None:
        self.world, self.settings = world, settings
        self.name: str = esper.current_world  # of its esper context
        self.thread: int | None = threading.get_ident()  # None once the world is closed
        self.saving_thread: int | None = None  # the thread that saves at exit, which may use the world too
        self.is_inherited = False  # whether this is a forked child's copy, which counts as closed
        self.switch_to: str | None = None  # a context that a handler chose, for when the system ends
        self.resources: dict[type, list[Any]] = {WorldContext: [self]}  # the open ones, oldest first
        self.stats, self.last_stats = FrameStats(), FrameStats()  # of the tick under way, and of the last
        self.budget, self.step_history = Budget(), StepHistory()  # the budget is the running system's
        self.calls: deque[Callable[[], object]] = deque()  # from `call_soon`; any thread may append
        self.first_error: ChunkError | None = None  # since `settle` began
        self.has_work = self.had_work = False  # in this tick and the last; with none, the six systems skip it
        # Each poller returns whether it has work. They are called as a tick begins, if the world had work in
        # the last or is `watched`. Otherwise the worlds take turns.
        self.pollers: list[Callable[[], bool]] = []
        self.watched = False  # whether something, such as a viewer's node, can change without telling it
        self.layers: tuple[Any, ...] = ()  # the open `Layer`s
        self.scene: MergedScene | None = None  # None while the world has no window
        self.on_error: Signal[ErrorEvent] = Signal(self._call_error_handler)
        self._frame: Frame | None = None

    def check(self) -> None:
        """Raise unless the world is open and this is its thread."""
        if threading.get_ident() != self.thread and threading.get_ident() != self.saving_thread:
            if self.is_inherited:
                raise UsageError("a world belongs to the process that made it, not to this forked child")
            if self.thread is None:
                raise UsageError("the world is closed")
            name = threading.current_thread().name
            raise UsageError(
                f"a world belongs to the thread that made it, not {name!r}; use world.call_soon(fn)"
            )

    def frame(self) -> Frame:
        """Where the world lies in the scene. A world that never asks does not import Panda3D."""
        if self._frame is None:
            from voxelecs.rendering.frame import Frame

            self._frame = Frame(self.world.voxel_size)
        return self._frame

    def all_resources(self, kind: type = object) -> list[Any]:
        return [each for some in self.resources.values() for each in some if isinstance(each, kind)]

    @runs_game_code
    def call(self, fn: Callable[..., object], *args: Any) -> None:
        """Call the game's code from a tick. What it raises goes to `on_error`."""
        try:
            fn(*args)
        except KeyboardInterrupt as error:  # the tick must finish first
            raise_later(error)
            self.after_game_code()
        except Exception as error:
            # Logged first, since the next line raises if `fn` has closed the world.
            log.exception("%s raised in the tick", getattr(fn, "__qualname__", fn))
            self.after_game_code()
            self.on_error.emit(ErrorEvent(error))
        else:
            self.after_game_code()

    def report(self, event: ErrorEvent, message: str | None = None) -> None:
        """Log an error once, with its traceback, and tell the game."""
        log.error("%s", message or event.error, exc_info=event.error)
        self.on_error.emit(event)

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Be in the world's esper context, outside a tick."""
        outer, existed = esper.current_world, self.name in esper.list_worlds()
        earlier, self.switch_to = self.switch_to, None
        if outer != self.name:
            esper.switch_world(self.name)
        try:
            with contextlib.suppress(WorldClosed):
                yield
        finally:
            outer, self.switch_to = self.switch_to or outer, earlier
            if outer != self.name:
                esper.switch_world(outer)
                if not existed:
                    esper.delete_world(self.name)

    def _call_error_handler(self, fn: Callable[[ErrorEvent], object], event: ErrorEvent) -> None:
        call_and_log(fn, event)  # telling the same handlers of its exception would never end
        self.after_game_code()

    def after_game_code(self) -> None:
        if esper.current_world != self.name:
            self.switch_to = esper.current_world
            esper.switch_world(self.name)
        if self.thread is None:
            raise WorldClosed

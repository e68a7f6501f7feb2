"""`Pipeline`: everything that the systems know of one world."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import esper

from voxelecs import checks
from voxelecs.checks import Voxel
from voxelecs.components import ChunkOwner
from voxelecs.errors import ChunkError, UsageError
from voxelecs.jobs import ThreadPoolManager
from voxelecs.streaming.chunks import Chunks
from voxelecs.streaming.dirty_tracker import DirtyTracker
from voxelecs.streaming.index import Chunk, ChunkIndex
from voxelecs.streaming.loader import Loader
from voxelecs.streaming.meshes import Meshes
from voxelecs.streaming.plan import Plan
from voxelecs.streaming.presenter import Stagehand
from voxelecs.streaming.signals import Signals
from voxelecs.streaming.sky_columns import SkyGeometry, SkyLines
from voxelecs.streaming.stats import FrameStats
from voxelecs.streaming.viewers import Viewers
from voxelecs.voxels.editor import Editor
from voxelecs.voxels.edits.record import EditRecord
from voxelecs.voxels.saves import Saves
from voxelecs.voxels.voxel_map import VoxelMap

if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path

    import numpy as np
    from numpy.typing import NDArray

    from voxelecs.meshing.custom import Mesher
    from voxelecs.rendering.frame import Frame


class WorldClosed(BaseException):
    """Ends a system's turn when the game's code, called from it, has closed the world."""


@dataclass(slots=True)
class Settings:
    """What a game can tune. `VoxelWorld` checks the values."""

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

    @property
    def may_mesh_in_tick(self) -> bool:
        """A game's own mesher never runs there, since nothing bounds its time."""
        return self.mesh_edits_in_tick and self.mesher is None


class Extension:
    """The state of an optional feature, which its own system works on."""

    def chunk_changed(self, chunk: Chunk) -> None:
        """A chunk in a viewer's zone has arrived, or its voxels or those around it have changed."""

    def retry(self, coord: Voxel) -> None:
        """The game wants whatever failed at a chunk's place tried again."""

    def chunk_left(self, chunk: Chunk) -> None:
        """A chunk is no longer in any zone."""

    def defers(self, chunk: Chunk, handles: NDArray[np.int64]) -> bool:
        """Whether it has put aside a dirty chunk that has never been shown, given its 27 handles."""
        return False

    @property
    def busy(self) -> bool:
        """Whether it has work that keeps the world from being settled."""
        return False

    def close(self) -> None:
        """The world is closing."""


_X = TypeVar("_X", bound=Extension)


class Pipeline:
    """One world's collaborators. It belongs to the thread and the esper context that made it.

    Attributes:
        stats: The figures of the tick under way.
        last_stats: Those of the last whole tick.
        calls: What `call_soon` was given. Any thread may append.
        records: Edits that `on_edit` has yet to hear of.
        marking: The steps left of a round of marking that did not fit one tick.
        first_error: The first chunk error since `settle` began.
    """

    def __init__(
        self,
        owner: ChunkOwner,
        voxels: VoxelMap,
        pool: ThreadPoolManager,
        path: Path | None,
        sky_top: int | None,
        voxel_size: float,
        settings: Settings,
    ) -> None:
        self.context: str = esper.current_world
        self.switch_to: str | None = None
        self.thread: int | None = threading.get_ident()  # None once closed
        self.voxels, self.pool, self.voxel_size = voxels, pool, voxel_size
        self.settings = settings
        self.signals = Signals(self._after_game_code)
        self.stats, self.last_stats = FrameStats(), FrameStats()
        self.calls: deque[Callable[[], object]] = deque()
        self.records: deque[EditRecord] = deque()
        self.marking: Iterator[None] | None = None
        self.redefinitions = voxels.blocks.redefinitions
        self.first_error: ChunkError | None = None
        self.extensions: list[Extension] = []
        self.stagehand = Stagehand()
        self._frame: Frame | None = None

        self.dirty = DirtyTracker(voxels.shift)
        voxels.watchers.append(self.dirty.note)
        self.editor = Editor(voxels, self)
        self.viewers = Viewers(voxels.size, self.check, self.frame, lambda: settings.view_distance)
        self.index = ChunkIndex(voxels.table, owner)
        self.plan = Plan(self.viewers, self.index, voxels)
        self.loader = Loader(voxels, pool, self.viewers, self.dirty.note_chunk)
        self.meshes = Meshes(self.index, pool, self.viewers)
        self.sky = None if sky_top is None else SkyLines(SkyGeometry(voxels, sky_top), self.loader)
        self.lanes = self.loader.disk.lane, self.loader.generation.lane, self.meshes.lane
        self.chunks = Chunks(self)
        self.saves = Saves(self.editor, path, self.check, self.chunks.retry)

    def check(self) -> None:
        """Raise unless the world is open and this is its thread."""
        if threading.get_ident() != self.thread:
            if self.thread is None:
                raise UsageError("the world is closed")
            raise UsageError(
                f"a world belongs to the thread that made it, not {threading.current_thread().name!r}; "
                "use world.call_soon(fn)"
            )

    def frame(self) -> Frame:
        """Where the world lies in the scene. A world that never asks does not import Panda3D."""
        if self._frame is None:
            from voxelecs.rendering.frame import Frame

            self._frame = Frame(self.voxel_size)
        return self._frame

    def find(self, coord: object) -> Chunk | None:
        """The chunk at a coordinate that the game has passed."""
        self.check()
        return self.index.chunks.get(checks.voxel(coord, "coord"))

    def extension(self, kind: type[_X]) -> _X | None:
        """The extension of a class, if the game has used that feature."""
        for extension in self.extensions:
            if type(extension) is kind:
                return extension
        return None

    def edit_ended(self, record: Callable[[], EditRecord]) -> None:
        self.dirty.end_edit()
        if self.signals.edit._handlers:
            self.records.append(record())

    @property
    def settled(self) -> bool:
        meshes = self.meshes
        return not (
            self.index.unfinished
            or self.plan.backlog
            or self.loader.loads
            or self.voxels.arrived
            or self.dirty.touched
            or self.marking
            or meshes.units
            or meshes.uploads
            or meshes.groups
            or self.calls
            or self.records
            or self.redefinitions != self.voxels.blocks.redefinitions
            or self.viewers.outdated
            or any(box.pending for box in self.viewers.boxes)
            or any(extension.busy for extension in self.extensions)
        )

    def release(self) -> None:
        """Free a closed world's memory, though the game may keep the world itself."""
        self.editor.history.clear()
        self.voxels.clear()
        self.voxels.edit_cache.close()
        self.index.clear()
        self.viewers.viewers.clear()
        self.viewers.boxes.clear()
        self.extensions.clear()
        self.calls.clear()
        self.sky = None

    def _after_game_code(self) -> None:
        if esper.current_world != self.context:  # it takes effect when the system's turn ends
            self.switch_to = esper.current_world
            esper.switch_world(self.context)
        if self.thread is None:
            raise WorldClosed

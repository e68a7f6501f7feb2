"""`Meshes`: the work lists between a dirty chunk and its node, and the steps from one to the next."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING, NamedTuple

from voxelecs.checks import Voxel
from voxelecs.components import Phase
from voxelecs.jobs import PoolCategory, ThreadPoolManager
from voxelecs.meshing.mesh import Mesh
from voxelecs.streaming.index import Chunk, ChunkIndex
from voxelecs.streaming.lane import Lane
from voxelecs.streaming.rebuild_queue import Ranking, RebuildQueue
from voxelecs.streaming.swap_groups import SwapGroups
from voxelecs.streaming.zones import Level

if TYPE_CHECKING:
    from voxelecs.rendering.merging import Piece


MAX_IN_TICK = 8  # chunks of one edit that the main thread may mesh itself


class Upload(NamedTuple):
    chunk: Chunk
    mesh: Mesh | None
    version: int


class Unit:
    """Meshes that appear in the same frame, and the nodes built for them so far."""

    __slots__ = ("nodes", "uploads")

    def __init__(self, uploads: list[Upload]) -> None:
        self.uploads = uploads
        self.nodes: list[Piece | None] = []


class Meshes:
    """A chunk that needs a mesh passes through these, in order:

        edited or streaming -> lane -> built (and groups) -> units or uploads

    Attributes:
        edited: Dirty chunks that an edit has reached.
        streaming: The other dirty chunks.
        reshaped: Shown chunks whose faces have just changed, which the main thread may mesh itself.
        built_edits: Chunks with an edit's pending mesh that `SwapSystem` has not seen.
        built: The same for the other pending meshes.
        dispatch_waited: Whether the last chance to dispatch was given up, to mark a late edit first.
        units: Edits' meshes to upload, strictly in order.
        uploads: The other meshes to upload.
        uploads_waited: Whether edits used up the last tick's cap on uploads.
        seconds_in_tick: What it costs the main thread to mesh a chunk, as a running mean.
    """

    def __init__(self, index: ChunkIndex, pool: ThreadPoolManager, ranking: Ranking) -> None:
        self._index = index
        self.edited, self.streaming = RebuildQueue(ranking, fair=True), RebuildQueue(ranking)
        self.reshaped: list[Chunk] = []
        self.lane: Lane[Voxel] = Lane(pool, PoolCategory.MESH_BUILDING)
        self.built_edits: deque[Chunk] = deque()
        self.built: deque[Chunk] = deque()
        self.groups = SwapGroups()
        self.units: deque[Unit] = deque()
        self.uploads: deque[Upload] = deque()
        self.dispatch_waited = self.uploads_waited = False
        self.seconds_in_tick = 0.0005

    def mark(self, chunk: Chunk, urgent: bool) -> None:
        """Something that the chunk's mesh reads has changed. One that has a job now gets another after it."""
        chunk.version.data += 1
        if chunk.level is not Level.MESHED:
            chunk.version.mesh = chunk.version.data
            self._index.set_phase(chunk, Phase.CLEAN)
            return
        chunk.urgent |= urgent
        chunk.error = None
        if chunk.state.phase not in (Phase.MESHING, Phase.READY_TO_SWAP):
            self.redo(chunk)

    def redo(self, chunk: Chunk) -> None:
        """Make a chunk dirty, and drop any job that it has."""
        self.lane.cancel(chunk.coord)
        self._index.set_phase(chunk, Phase.DIRTY)
        self.enqueue(chunk)

    def enqueue(self, chunk: Chunk) -> None:
        if chunk.level is Level.MESHED and chunk.state.phase is Phase.DIRTY:
            if chunk.urgent:
                self.streaming.discard(chunk.coord)
            (self.edited if chunk.urgent else self.streaming).push(chunk.coord)

    def dequeue(self, chunk: Chunk) -> None:
        self.edited.discard(chunk.coord)
        self.streaming.discard(chunk.coord)

    def offer(self, chunk: Chunk, mesh: Mesh | None, version: int) -> None:
        """Give a chunk its pending mesh."""
        chunk.mesh.pending, chunk.pending_version = mesh, version
        self._index.set_phase(chunk, Phase.READY_TO_SWAP)
        (self.built_edits if chunk.urgent else self.built).append(chunk)

    def upload_again(self) -> None:
        """The world has gained a scene: build nodes for what was shown, or half shown, without one."""
        for unit in self.units:
            unit.nodes.clear()
        for chunk in self._index.listed:
            if chunk.mesh.current is not None:
                chunk.shown_version = chunk.version.mesh - 1
                self.uploads.append(Upload(chunk, chunk.mesh.current, chunk.version.mesh))

    def close(self) -> None:
        self.lane.close()
        for work in (self.reshaped, self.built_edits, self.built, self.units, self.uploads):
            work.clear()
        self.groups = SwapGroups()

"""`FarTiles`: the layer that keeps rings of coarser tiles around the viewers. Near work always goes first."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError

import numpy as np
from numpy.typing import NDArray

from voxelecs import (
    ChunkCoord,
    ChunkEdit,
    ChunkFlag,
    Interest,
    JobQueue,
    Layer,
    Phase,
    PoolCategory,
    RawVoxels,
    ScenePresenter,
    Viewers,
    VoxelWorld,
)
from voxelecs.checks import Point, Voxel
from voxelecs.components.far_tile import FarTile
from voxelecs.features.lod import cells
from voxelecs.features.lod.presenters import ChunkPresenter, TilePresenter
from voxelecs.features.lod.queues import TileGeneration, TileMeshing
from voxelecs.features.lod.tile import Tile
from voxelecs.features.lod.tree import TileTree

_HYSTERESIS = 1.2  # a tile merges this much farther away than it divides
_CORNERS = list(itertools.product((-1, 1), repeat=3))


class FarTiles(Layer):
    """It exists while `far_distance` is not 0, and has tiles while that exceeds `view_distance`."""

    def __init__(self, world: VoxelWorld) -> None:
        cells.warm_up()  # now, and not on a worker in mid-game
        super().__init__(world)
        self._viewers, self._voxels = world.resource(Viewers), world.resource(RawVoxels)
        self.generation = generation = TileGeneration(self.table, self._next_to_generate)
        self.meshing = TileMeshing(generation)
        self._index_queue = JobQueue(world, self.table)
        self._index_queue.category = PoolCategory.FILE_IO
        self._learn_index: Callable[[int], int] | None = None
        self._tree: TileTree | None = None
        self._rings: tuple[float, int] | None = None  # those of the tree
        self._edited: set[Voxel] = set()
        self._reshaping: Iterator[bool] | None = None
        self._shaped_for: tuple[float, list[Point]] | None = None
        world.changes.retried.connect(self._on_retry)
        world.changes.redefined.connect(self._on_redefined)

    @property
    def busy(self) -> bool:
        if self._rings != self._wanted_rings() or not self.world.far_distance:
            return True
        if self._tree is None:
            return False
        waiting = self._edited or self._tree.incomplete or self._reshaping or not self._voxels.knows_all_edits
        return bool(waiting or self._is_out_of_shape())

    def mark(self, most: int) -> int:
        tree, count = self._tree, min(most, len(self._edited))
        if tree is not None and count:
            # A tile reads one cell beyond its sides, to know where a wall or a floor is needed.
            edited = [self._edited.pop() for _ in range(count)]
            tiles = {tree.find((x + i, y + j, z + k)) for x, y, z in edited for i, j, k in _CORNERS}
            self.table.mark_dirty(tree.rows_of(tiles))
        return count

    def schedule(self, most: int) -> int:
        if self.closed:
            return 0
        if self._rings != self._wanted_rings():
            self._stop()
            self._start()
        if (tree := self._tree) is None:
            if not self.world.far_distance:
                self.close()
            return 0
        count = 0 if self._voxels.knows_all_edits else self._read_index(most)
        if tree.incomplete and not self._viewers.busy and not self.world.chunks.count_flag(ChunkFlag.LEAVING):
            self.require_meshes(list(tree.incomplete.pop().awaited or ()))
            count += 1
        if self._reshaping is None and self._is_out_of_shape():
            self._reshaping = self._reshape(tree)
        if self._reshaping is not None:
            # One piece of the walk may divide a tile, and the next hundred do nothing.
            for _ in range(most):
                count, before = count + 1, len(self.table)
                if not next(self._reshaping, False):
                    self._reshaping = None
                if self._reshaping is None or len(self.table) != before:
                    break
        return count

    def close(self) -> None:
        if not self.world.closed:
            self._stop()
        self.world.changes.retried.disconnect(self._on_retry)
        self.world.changes.redefined.disconnect(self._on_redefined)
        self._index_queue.close()
        self._tree = self._reshaping = None
        super().close()

    def _wanted_rings(self) -> tuple[float, int] | None:
        """How far the finest tiles would reach if they had step 1, and the step that reaches `far_distance`.

        Each doubling of the step doubles the reach, so a cell covers about the same angle in every ring.
        """
        size, near, far = self.world.chunk_size, self.world.view_distance, self.world.far_distance
        reach = min(max(near, 2 * size), 8 * size, 256)
        return (reach, max(2 ** math.ceil(math.log2(max(far / reach, 1))), 2)) if far > near else None

    def _start(self) -> None:
        self._rings = self._wanted_rings()
        if self._rings is None:
            return
        world, chunks = self.world, self.world.chunks
        tree = self._tree = TileTree(self, self._rings[1])
        chunks.presenter, self.table.presenter = ChunkPresenter(world, tree), TilePresenter(world, tree)
        self._viewers.paired = True
        world.changes.edited.connect(self._on_edits)
        meshed = np.flatnonzero(chunks.levels == Interest.MESHED)
        chunks.presenter.expect(chunks, meshed)
        chunks.presenter.enter(chunks, chunks.filter(meshed, having=ChunkFlag.SHOWN))
        unshown = ChunkFlag.SHOWN | ChunkFlag.TO_UPLOAD  # those that have failed, or were culled
        chunks.presenter.enter(chunks, chunks.filter(meshed, Phase.CLEAN, Phase.FAILED, lacking=unshown))

    def _stop(self) -> None:
        if (tree := self._tree) is None:
            return
        for root in list(tree.roots.values()):
            tree.drop_fallback(root)  # no chunk may stay hidden
            tree.remove_root(root)
        for table in (self.world.chunks, self.table):
            table.presenter.close()
            table.presenter = self.world.resource(ScenePresenter)
        self._viewers.paired = False
        self.world.changes.edited.disconnect(self._on_edits)
        self._tree = self._rings = self._reshaping = self._shaped_for = None
        self._edited.clear()

    def _read_index(self, most: int) -> int:
        """Tiles show the edits of the whole save, so none is built until its index is in memory."""
        if self._learn_index is not None:
            return self._learn_index(most)
        if not self._index_queue.in_flight:
            self._index_queue.submit(self._voxels.read_index, self._on_index)
        return self._index_queue.collect(1)

    def _next_to_generate(self) -> NDArray[np.int64]:
        """The leaves that near chunks wait for or, while no near chunk has work left, all that wait."""
        tree, chunks = self._tree, self.world.chunks
        if tree is None or not self._voxels.knows_all_edits:
            return np.empty(0, np.int64)
        awaited = self.table.filter(tree.rows_of(tree.awaited_by_chunks()), Phase.WAITING)
        if len(awaited) or self._viewers.busy or chunks.count(Phase.WAITING, Phase.GENERATING):
            return awaited
        if len(chunks.select(Phase.DIRTY, lacking=ChunkFlag.URGENT)):
            return awaited
        return self.table.select(Phase.WAITING, Phase.GENERATING)

    def _is_out_of_shape(self) -> bool:
        if self._shaped_for is None:
            return True
        (distance, before), now = self._shaped_for, self._eyes()
        if distance != self.world.far_distance or len(before) != len(now):
            return True
        return any(math.dist(a, b) > self.world.chunk_size / 2 for a, b in zip(before, now, strict=True))

    def _reshape(self, tree: TileTree) -> Iterator[bool]:
        """Divide the tiles that viewers have come near, and merge or drop those that they have left."""
        far, eyes = self._shaped_for = self.world.far_distance, self._eyes()
        side = tree.top_step * self.world.chunk_size
        for root in list(tree.roots.values()):
            if not root.near and self._gap(root.place, eyes) > far + side / 4:
                tree.remove_root(root)
            yield True
        for eye in eyes:
            spans = [range(int((part - far) // side), int((part + far) // side) + 1) for part in eye]
            for x, y, z in itertools.product(*spans):
                place = FarTile(x, y, z, tree.top_step)
                if place not in tree.roots and self._gap(place, [eye]) <= far and tree.exists(place):
                    tree.add_root(place)
                yield True
        for root in list(tree.roots.values()):
            yield from self._fit(tree, root, eyes)

    def _fit(self, tree: TileTree, tile: Tile, eyes: list[Point]) -> Iterator[bool]:
        """Only this merges tiles above step 2, so none that it holds can vanish between steps."""
        step = tile.place.step
        if self._rings is None or (step == 2 and not tile.fallback):
            return
        gap, limit = self._gap(tile.place, eyes), self._rings[0] * step / 2
        if tile.is_leaf and step > 2 and gap < limit:
            tree.divide(tile)
        elif tile.children is not None and not tile.near and gap > _HYSTERESIS * limit:
            tree.merge(tile)
        if tile.fallback and tile.near and gap < self.world.view_distance / 2:
            tree.drop_fallback(tile)  # after a teleport, or if tiles fall behind, near chunks must not wait
        yield True
        for child in list((tile.children or {}).values()):
            yield from self._fit(tree, child, eyes)

    def _eyes(self) -> list[Point]:
        return [viewer.position for viewer in self._viewers if viewer.meshes]

    def _gap(self, place: FarTile, eyes: list[Point]) -> float:
        half = place.step * self.world.chunk_size / 2
        cx, cy, cz = (2 * place.x + 1) * half, (2 * place.y + 1) * half, (2 * place.z + 1) * half
        gaps = [
            (max(abs(x - cx) - half, 0), max(abs(y - cy) - half, 0), max(abs(z - cz) - half, 0))
            for x, y, z in eyes
        ]
        return min(itertools.starmap(math.hypot, gaps), default=math.inf)

    def _on_edits(self, edits: list[ChunkEdit]) -> None:
        self._edited.update(edit.coord for edit in edits)

    def _on_redefined(self, event: None) -> None:
        self.table.mark_dirty(self.table.select())

    def _on_retry(self, coord: ChunkCoord) -> None:
        if self._tree is not None:
            self.table.mark_dirty(
                self.table.filter(self._tree.rows_of([self._tree.find(coord)]), Phase.FAILED)
            )

    def _on_index(self, result: Callable[[int], int] | BaseException) -> None:
        if not isinstance(result, BaseException):
            self._learn_index = result
        elif isinstance(result, Exception) and not isinstance(result, CancelledError):
            self.world.far_distance = 0  # or the index would be asked for in every tick
            self.report(result, f"the far tiles are off: {result}")

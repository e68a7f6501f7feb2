"""`FarTiles`: the layer that keeps rings of coarser tiles around the viewers. Near work always goes first."""

import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from voxelecs import ChunkCoord, ChunkFlag, FarTile, Layer, Phase, RawVoxels, Viewers, VoxelWorld
from voxelecs.checks import Point, Voxel
from voxelecs.features.lod import cells, light_kernels
from voxelecs.features.lod.queues import TileGeneration, TileMeshing
from voxelecs.features.lod.reach import Reach, places_in
from voxelecs.features.lod.tree import Tile, TileTree, keys_of
from voxelecs.jit.decorators import warm_up_all
from voxelecs.meshing.lighting.flood import light_whole_chunk
from voxelecs.storage.boxes import Box
from voxelecs.storage.row_kernels import Rows
from voxelecs.storage.row_table import distinct

_HYSTERESIS = 1.2  # a tile merges this much farther away than it divides
_MAX_INSERTED = 64  # chunks in a step; one may cost ten times the usual, if tiles must divide for it
_MAX_REMOVED = 64  # rows in a step, which cost more than the tiles that the step was timed with


class FarTiles(Layer):
    """It exists while `far_distance` exceeds `view_distance`.

    When a setting changes the rings, `schedule` takes it down in steps, closes it and makes another.
    """

    generation: TileGeneration

    def __init__(self, world: VoxelWorld) -> None:
        voxels = world.resource(RawVoxels)
        warm_up_all(cells)  # now, and not on a worker in mid-game
        if voxels.has_light:
            warm_up_all(light_kernels)
            light_whole_chunk.warm_up()
        if world.blocks.catalog.builder.has_smooth:
            from voxelecs.features.lod.smooth import edits, shares, skirt_faces, skirt_vertices

            warm_up_all(edits, shares, skirt_faces, skirt_vertices)
        super().__init__(world)
        self._viewers = world.resource(Viewers)
        self._reach, top_step = _rings(world)
        self._tree = self.table.presenter = TileTree(self, top_step)
        sky_top = world.generator.sky_top if voxels.has_light else None
        reads = Reach(world.chunk_size, sky_top, voxels.generator.radial)
        self.generation = TileGeneration(self.table, self._tree, reads)
        self.meshing = TileMeshing(self.generation)
        self._is_closing = False
        self._edited: set[Voxel] = set()
        self._reshaping: Iterator[bool] | None = None
        self._shaped_for: tuple[float, list[Point]] | None = None
        self.connect(world.changes.edited, lambda edits: self._edited.update(edit.coord for edit in edits))
        self.connect(world.changes.retried, self._on_retry)
        self.connect(world.changes.redefined, lambda _: self.table.mark_dirty(self.table.select()))

    @property
    def busy(self) -> bool:
        waiting = self._edited or self._tree.incomplete or self._reshaping or not self.generation.has_index
        changing = self._tree.is_inserting or self._is_closing or self._has_old_rings()
        return bool(waiting or changing or self._is_out_of_shape())

    def mark(self, most: int) -> int:
        if edited := [self._edited.pop() for _ in range(min(most, len(self._edited)))]:
            steps = [2 << level for level in range(self._tree.top_step.bit_length() - 1)]
            reads = self.generation.reach
            keys = [_keys(reads, box, step) for step in steps for box in reads.tiles_near(edited, step)]
            near, below = (self._rows_at(np.concatenate(arrays)) for arrays in zip(*keys, strict=True))
            # Most tiles below an edit are buried, and shade does not give them a face.
            columns = self.table.columns
            has_mesh = np.array([mesh is not None for mesh in columns.meshes[below]], np.bool_)
            shaded = below[has_mesh | (columns.phases[below] != Phase.CLEAN.value)]
            self.table.mark_dirty(distinct(np.concatenate([near, shaded])))
        return len(edited)

    def schedule(self, most: int) -> int:
        world, tree = self.world, self._tree
        if self.closed:
            return world.resource(FarTiles).schedule(most) if world.far_distance > world.view_distance else 0
        if self._is_closing or self._has_old_rings():
            return self._close_gradually(most)
        if not tree.has_begun:
            self._viewers.paired = True
        if tree.is_inserting and (count := tree.insert_existing(min(most, _MAX_INSERTED))):
            return count
        count = self.generation.read_index(most)
        if tree.incomplete and not self._viewers.busy and not world.chunks.count_flag(ChunkFlag.LEAVING):
            self.require_meshes(list(tree.incomplete.pop().children or ()))  # their keys are chunks
            count += 1
        if self._reshaping is None and self._is_out_of_shape():
            self._reshaping = self._reshape()
        for _ in range(most):  # one piece of the walk may divide a tile, and the next hundred do nothing
            if self._reshaping is None or tree.has_changed:
                break
            count += 1
            if not next(self._reshaping, False):
                self._reshaping = None
        tree.update_rows()
        return count

    def close(self) -> None:
        if not self.closed:
            self._viewers.paired = False
        self._tree.close()
        super().close()

    def _rows_at(self, keys: Rows) -> Rows:
        rows = self.table.find(keys)
        return rows[rows >= 0]

    def _has_old_rings(self) -> bool:
        is_off = self.world.far_distance <= self.world.view_distance
        return is_off or _rings(self.world) != (self._reach, self._tree.top_step)

    def _close_gradually(self, most: int) -> int:
        """A step: stop the jobs, take down the tree, remove the rows, and close."""
        self._is_closing = True
        for queue in (self.generation, self.meshing):
            queue.close()
        if count := self._tree.dismantle(most):
            return count
        rows = np.arange(max(len(self.table) - min(most, _MAX_REMOVED), 0), len(self.table))
        self.table.remove(rows)
        if not len(self.table):
            self.close()
            if self.world.far_distance > self.world.view_distance:
                self.world.resource(FarTiles)
        return max(len(rows), 1)

    def _is_out_of_shape(self) -> bool:
        (distance, before), now = self._shaped_for or (0.0, []), self._eyes()
        if distance != self.world.far_distance or len(before) != len(now):
            return True
        return any(math.dist(a, b) > self.world.chunk_size / 2 for a, b in zip(before, now, strict=True))

    def _reshape(self) -> Iterator[bool]:
        """Divide the tiles that viewers have come near, and merge or drop those that they have left."""
        far, positions = self._shaped_for = self.world.far_distance, self._eyes()
        tree, side = self._tree, self._tree.top_step * self.world.chunk_size
        eyes = np.array(positions, np.float64).reshape(-1, 3)
        for eye in positions:
            spans = [range(int((part - far) // side), int((part + far) // side) + 1) for part in eye]
            for x, y, z in itertools.product(*spans):
                place = FarTile(x, y, z, tree.top_step)
                if (x, y, z) not in tree.roots and self._gap(place, eyes) <= far and tree.exists(place):
                    tree.add_root(place)
                yield True
        for root in list(tree.roots.values()):
            yield from self._fit(root, eyes)
            if not root.near and self._gap(root.place, eyes) > far + side / 4:
                tree.remove_root(root)
            yield True

    def _fit(self, tile: Tile, eyes: NDArray[np.float64]) -> Iterator[bool]:
        """Only this merges tiles above step 2, so none that it holds can vanish between steps.

        It merges from the bottom up, so that no step removes more than eight tiles.
        """
        tree, step = self._tree, tile.place.step
        if step == 2 and not tile.fallback:
            return
        gap, limit = self._gap(tile.place, eyes), self._reach * step / 2
        if not tile.children and step > 2 and gap < limit:
            tree.divide(tile)
        if tile.fallback and tile.near and gap < self.world.view_distance / 2:
            tree.drop_fallback(tile)  # after a teleport, or if tiles fall behind, near chunks must not wait
        yield True
        for child in list(tile.children.values()) if tile.children and step > 2 else ():
            yield from self._fit(child, eyes)
        if tile.children and not tile.near and gap > _HYSTERESIS * limit:
            tree.merge(tile)
            yield True

    def _eyes(self) -> list[Point]:
        return [position for position, _ in self._viewers.eyes]

    def _gap(self, place: FarTile, eyes: NDArray[np.float64]) -> float:
        return cells.nearest_gap(place.box(self.world.chunk_size), eyes)

    def _on_retry(self, coord: ChunkCoord) -> None:
        self.table.mark_dirty(self.table.filter(self._tree.rows_of([self._tree.find(coord)]), Phase.FAILED))


@functools.lru_cache(256)  # at all but the finest steps, most edits fall in the same few tiles
def _keys(reach: Reach, near: Box, step: int) -> tuple[Rows, Rows]:
    """The keys of the tiles in a box of `Reach.tiles_near`, and of those below."""
    below = [place for box in reach.tiles_below(near, step) for place in places_in(box)]
    return keys_of((*place, step) for place in places_in(near)), keys_of((*place, step) for place in below)


def _rings(world: VoxelWorld) -> tuple[float, int]:
    """How far the finest tiles would reach if they had step 1, and the step that reaches `far_distance`.

    Each doubling of the step doubles the reach, so a cell covers about the same angle in every ring.
    """
    reach = min(max(world.view_distance, 2 * world.chunk_size), 8 * world.chunk_size, 256)
    return reach, 2 ** math.ceil(math.log2(max(world.far_distance / reach, 2)))

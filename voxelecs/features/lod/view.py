"""`FarView`: one world's far tiles and their work lists."""

from __future__ import annotations

import itertools
import math
from collections import deque
from collections.abc import Iterator
from typing import Any

from voxelecs.checks import COORDINATE_LIMIT, Point, Voxel
from voxelecs.components import Phase
from voxelecs.components.far_tile import FarTile
from voxelecs.features.lod.tile import Tile
from voxelecs.features.lod.tree import TileTree
from voxelecs.jobs import PoolCategory
from voxelecs.streaming.lane import Lane
from voxelecs.streaming.pipeline import Extension, Pipeline
from voxelecs.streaming.presenter import Stagehand
from voxelecs.streaming.rebuild_queue import RebuildQueue
from voxelecs.streaming.zones import Level

_EVERYWHERE = (-COORDINATE_LIMIT,) * 3, (COORDINATE_LIMIT + 1,) * 3
_HYSTERESIS = 1.2  # a tile merges this much farther away than it divides


def rings(world: Pipeline) -> tuple[float, int]:
    """How far the finest tiles would reach if they had step 1, and the step that reaches `far_distance`.

    Each doubling of the step doubles the reach, so a cell covers about the same angle in every ring.
    """
    size, settings = world.voxels.size, world.settings
    reach = min(max(settings.view_distance, 2 * size), 8 * size, 256)
    return reach, max(2 ** math.ceil(math.log2(max(settings.far_distance / reach, 1))), 2)


class FarView(Extension):
    """It exists while `far_distance` exceeds `view_distance`, and takes over the world's stagehand.

    Attributes:
        queue: The leaves that need a job, by the chunk at their middle.
        queued: Those leaves.
        built: Leaves with a pending mesh.
        edited: Chunks that have been written to since the last tick.
        reshaping: The steps left of fitting the tree to the viewers.
    """

    def __init__(self, world: Pipeline) -> None:
        self._world, voxels = world, world.voxels
        self.rings, self.redefinitions = rings(world), voxels.blocks.redefinitions
        self.queue = RebuildQueue(world.viewers, anywhere=True)
        self.queued: dict[Voxel, Tile] = {}
        self.lane: Lane[Tile] = Lane(world.pool, PoolCategory.WORLD_GENERATION, most=32)
        self.index_lane: Lane[None] = Lane(world.pool, PoolCategory.FILE_IO)
        self.built: deque[Tile] = deque()
        self.edited: set[Voxel] = set()
        self.reshaping: Iterator[None] | None = None
        self._shaped_for: tuple[float, list[Point]] | None = None
        bounds: Any = voxels.bounds or _EVERYWHERE
        self.tree = TileTree(
            self.rings[1], voxels.size, bounds, world.index.owner, self.request, self._cancel
        )
        self.scene = self.tree.scene = world.stagehand.scene
        world.stagehand = self.tree
        world.viewers.paired = world.viewers.changed = True
        voxels.watchers.append(self._written)
        for chunk in world.index.listed:
            if chunk.level is Level.MESHED:
                self.tree.expect(chunk)

    @property
    def busy(self) -> bool:
        tree = self.tree
        lists = self.queued or self.lane.running or self.built or self.edited or tree.incomplete
        return bool(lists or self.reshaping or self.scene is not tree.scene or self.is_out_of_shape())

    def request(self, leaf: Tile) -> None:
        """Have a leaf built, or built again once its job is done."""
        if leaf.state.phase in (Phase.MESHING, Phase.READY_TO_SWAP):
            return
        if leaf.state.phase is not Phase.DIRTY:
            leaf.state.move_to(Phase.DIRTY)
        self.queued[middle(leaf.place)] = leaf
        self.queue.push(middle(leaf.place))

    def retry(self, coord: Voxel) -> None:
        leaf = self.tree.find(coord)
        if leaf is not None and leaf.is_leaf and leaf.state.phase is Phase.FAILED:
            self.request(leaf)

    def take(self, place: FarTile) -> Tile | None:
        """Take the leaf at a place off the queue, if it is there."""
        leaf = self.queued.get(middle(place))
        if leaf is None or leaf.place != place:
            return None
        self.queue.discard(middle(place))
        return self.queued.pop(middle(place))

    def is_out_of_shape(self) -> bool:
        if self._shaped_for is None:
            return True
        (distance, before), now = self._shaped_for, self._eyes()
        if distance != self._world.settings.far_distance or len(before) != len(now):
            return True
        return any(math.dist(a, b) > self._world.voxels.size / 2 for a, b in zip(before, now, strict=True))

    def reshape(self) -> Iterator[None]:
        """Divide the tiles that viewers have come near, and merge or drop those that they have left."""
        tree, far, eyes = self.tree, self._world.settings.far_distance, self._eyes()
        self._shaped_for = far, eyes
        side = tree.top_step * self._world.voxels.size
        for root in list(tree.roots.values()):
            if not root.near and self._gap(root.place, eyes) > far + side / 4:
                tree.uproot(root)
            yield
        for eye in eyes:
            spans = [range(int((part - far) // side), int((part + far) // side) + 1) for part in eye]
            for x, y, z in itertools.product(*spans):
                place = FarTile(x, y, z, tree.top_step)
                if place not in tree.roots and self._gap(place, [eye]) <= far and tree.exists(place):
                    tree.plant(place)
                yield
        for root in list(tree.roots.values()):
            yield from self._fit(root, eyes)

    def close(self) -> None:
        world, tree = self._world, self.tree
        for root in list(tree.roots.values()):
            tree.give_way(root)  # no chunk may stay hidden
            tree.uproot(root)
        self.lane.close()
        self.index_lane.close()
        world.stagehand = Stagehand(tree.scene)
        world.viewers.paired, world.viewers.changed = False, True
        if self._written in world.voxels.watchers:
            world.voxels.watchers.remove(self._written)

    def _fit(self, tile: Tile, eyes: list[Point]) -> Iterator[None]:
        """Only this divides and merges tiles above step 2, so none that it holds can vanish between steps."""
        tree, step = self.tree, tile.place.step
        if step == 2 and not tile.stand_ins:
            return
        gap, limit = self._gap(tile.place, eyes), self.rings[0] * step / 2
        if tile.is_leaf and step > 2 and gap < limit:
            tree.divide(tile)
        elif tile.children is not None and not tile.near and gap > _HYSTERESIS * limit:
            tree.merge(tile)
        if tile.stand_ins and tile.near and gap < self._world.settings.view_distance / 2:
            tree.give_way(tile)  # after a teleport, or if tiles fall behind, near chunks must not wait
        yield
        for child in list((tile.children or {}).values()):
            yield from self._fit(child, eyes)

    def _eyes(self) -> list[Point]:
        return [viewer.position for viewer in self._world.viewers.viewers if viewer.meshes]

    def _gap(self, place: FarTile, eyes: list[Point]) -> float:
        half = place.step * self._world.voxels.size / 2
        cx, cy, cz = (2 * place.x + 1) * half, (2 * place.y + 1) * half, (2 * place.z + 1) * half
        gap = math.inf
        for x, y, z in eyes:
            gap = min(
                gap,
                math.hypot(
                    max(abs(x - cx) - half, 0), max(abs(y - cy) - half, 0), max(abs(z - cz) - half, 0)
                ),
            )
        return gap

    def _cancel(self, leaf: Tile) -> None:
        self.take(leaf.place)
        self.lane.cancel(leaf)

    def _written(self, coord: Voxel, lo: Voxel, hi: Voxel, light: bool) -> None:
        self.edited.add(coord)


def middle(place: FarTile) -> Voxel:
    """The chunk at the middle of a tile. No two leaves share one."""
    x, y, z, step = place
    return x * step + step // 2, y * step + step // 2, z * step + step // 2

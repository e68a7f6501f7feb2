"""`Colliders`: keeps Bullet shapes of the terrain around a game's rigid bodies."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import voxelecs
from voxelecs import Budget, RawVoxels, Resource, ScenePresenter, VoxelWorld, VoxelWrite, checks
from voxelecs.checks import Point, Voxel
from voxelecs.features.physics.kernels.solids import SIDE, solid_boxes
from voxelecs.features.physics.world_grid import WorldGrid
from voxelecs.interrupts import uninterrupted
from voxelecs.storage.planes import MISSING

Span = tuple[int, int, int, int, int, int]  # the first and last cell on x, then y, then z

_LOOK_AHEAD = 0.25  # seconds of a body's motion to have shapes ready for
_MAX_AHEAD = _MAX_RADIUS = 32.0  # voxels; they bound the cells that one body can ask for
_EMPTY_SPAN: Span = (0, -1, 0, -1, 0, -1)


@dataclass
class _Tracked:
    mover: Any
    span: Span = _EMPTY_SPAN


class Colliders:
    """What `world.attach_bullet` returns. Main thread only.

    Space is cut into cells of 8³ voxels. A cell near a moving body becomes one static rigid body named
    ``"voxel-terrain"``, of merged boxes: unlike triangles they are solid inside, and quick to build.
    """

    def __init__(self, world: VoxelWorld, physics: Any, margin: float, friction: float, mask: Any) -> None:
        self._cells = TerrainCells(world, physics, margin, friction, mask)

    @property
    def pieces(self) -> int:
        """How many static bodies it has in the Bullet world."""
        return self._cells.pieces

    def close(self) -> None:
        """Take the shapes out of the Bullet world. Twice is harmless, and closing the world does it."""
        self._cells.close()


class TerrainCells(Resource):
    """The cells that bodies are near, and the queues of those to build."""

    def __init__(self, world: VoxelWorld, physics: Any, margin: float, friction: float, mask: Any) -> None:
        from voxelecs.features.physics.bullet import BulletTerrain, Mover

        self._margin = checks.number(margin, "margin", 0, 32)
        self._frame = world.resource(ScenePresenter).frame
        self._terrain = BulletTerrain(physics, self._frame, checks.number(friction, "friction", 0), mask)
        self._new_mover = Mover
        super().__init__(world)
        self._voxels, self._grid = world.resource(RawVoxels), world.resource(WorldGrid)
        self._tracked: dict[int, _Tracked] = {}
        self._users: dict[Voxel, set[int]] = {}  # the bodies near each cell
        self._built: set[Voxel] = set()
        self._urgent: dict[Voxel, None] = {}  # edited, or with a body in it
        self._later: dict[Voxel, None] = {}
        self._waiting_for_chunk: dict[Voxel, set[Voxel]] = {}  # cells by the chunk that they wait for
        self._visits: Iterator[None] | None = None
        self._columns, self._boxes = np.empty((SIDE, SIDE), np.int64), np.empty((256, 6), np.float32)
        solid_boxes.warm_up()
        self.connect(world.changes.written, self._edited)
        self.connect(world.changes.redefined, lambda _: self._later.update(dict.fromkeys(self._built)))
        self.require_system(voxelecs.ColliderSystem)

    @property
    def pieces(self) -> int:
        return len(self._terrain)

    @property
    def busy(self) -> bool:
        """Whether shapes are waiting to be built. The world is not `settled` until none is."""
        return bool(self._urgent or self._later or self._terrain.bodies_changed or self._arrived())

    @uninterrupted
    def close(self) -> None:
        if not self.closed:
            super().close()
            for body in self._tracked.values():
                body.mover.set_frozen(False)
            self._tracked.clear()
            self._terrain.clear()

    def begin_tick(self) -> None:
        """Follow the world's node, queue the cells of newly loaded chunks, and start a pass over bodies."""
        moved, resized = self._terrain.follow_frame()
        if resized:
            self._later.update(dict.fromkeys(self._built))
            self._built.clear()
        if moved:
            for body in self._tracked.values():
                body.mover.wake()
        for chunk in self._arrived():
            self._later.update(dict.fromkeys(self._waiting_for_chunk.pop(chunk)))
        self._visits = self._visits or self._visit_all()

    def advance(self, budget: Budget, most: int) -> int:
        """A step: work out which cells the next `most` bodies need, and build as many cells."""
        visited, built = sum(1 for _ in itertools.islice(self._visits or (), most)), 0
        if visited < most:
            self._visits = None
        while built < most and (queue := self._urgent or self._later):
            self._build(next(iter(queue)))
            built += 1
            if budget.spent:  # one cell can cost far more than another
                break
        return max(visited, built)

    def _visit_all(self) -> Iterator[None]:
        gone = set(self._tracked)
        for movers in self._terrain.movers():
            for key, node in movers:
                gone.discard(key)
                if key not in self._tracked:
                    self._tracked[key] = _Tracked(self._new_mover(node))
                self._visit(key, self._tracked[key])
                yield
            if not movers:
                yield
        for key in gone:
            body = self._tracked.pop(key)
            body.mover.set_frozen(False)
            self._set_span(key, body, _EMPTY_SPAN)
            yield

    def _visit(self, key: int, body: _Tracked) -> None:
        sphere = body.mover.swept_sphere(self._frame, _LOOK_AHEAD)
        if sphere is None:
            self._set_span(key, body, _EMPTY_SPAN)
            return
        now, soon, radius = sphere[0], sphere[1], min(sphere[2], _MAX_RADIUS)
        radius += self._grid.current().overhang  # a fence belongs to the cell of its own voxel
        span, old = _span(now, soon, radius + self._margin), body.span
        if any(span[i] < old[i] or span[i + 1] > old[i + 1] for i in (0, 2, 4)):
            self._set_span(key, body, span)
        lacking = [cell for cell in _cells(_span(now, now, radius)) if cell not in self._built]
        self._urgent.update({cell: None for cell in lacking if cell in self._later})
        body.mover.set_frozen(bool(lacking))

    def _set_span(self, key: int, body: _Tracked, span: Span) -> None:
        old, new = set(_cells(body.span)), set(_cells(span))
        body.span = span
        for cell in new - old:
            if cell not in self._users:
                self._later[cell] = None
            self._users.setdefault(cell, set()).add(key)
        for cell in old - new:
            self._users[cell].discard(key)
            if not self._users[cell]:
                self._drop(cell)

    def _drop(self, cell: Voxel) -> None:
        del self._users[cell]
        self._built.discard(cell)
        self._urgent.pop(cell, None)
        self._later.pop(cell, None)
        self._terrain.remove(_corner(cell))
        chunk = self._voxels.coord_of(_corner(cell))
        if chunk in self._waiting_for_chunk:
            self._waiting_for_chunk[chunk].discard(cell)
            if not self._waiting_for_chunk[chunk]:
                del self._waiting_for_chunk[chunk]

    def _build(self, cell: Voxel) -> None:
        self._urgent.pop(cell, None)
        self._later.pop(cell, None)
        grid, corner = self._grid.current(), _corner(cell)
        while (count := solid_boxes(grid, corner, self._columns, self._boxes)) > len(self._boxes):
            self._boxes = np.empty((count, 6), np.float32)
        if count == MISSING:
            self._built.discard(cell)
            self._waiting_for_chunk.setdefault(self._voxels.coord_of(corner), set()).add(cell)
            return
        first = cell not in self._built
        self._built.add(cell)
        changed = self._terrain.put(corner, self._boxes[:count])
        for key in list(self._users[cell]):
            body = self._tracked[key]
            if first and body.mover.frozen:
                self._visit(key, body)
            elif changed and not first:  # or a sleeping body would hang over the hole
                body.mover.wake()

    def _arrived(self) -> list[Voxel]:
        return [chunk for chunk in self._waiting_for_chunk if chunk in self._voxels.map.chunks]

    def _edited(self, write: VoxelWrite) -> None:
        if self._built:
            spans = (range(a // SIDE, (b - 1) // SIDE + 1) for a, b in zip(write.lo, write.hi, strict=True))
            self._urgent.update(dict.fromkeys(self._built.intersection(itertools.product(*spans))))


def _span(now: Point, soon: Point, radius: float) -> Span:
    ends: list[int] = []
    for a, b in zip(now, soon, strict=True):
        b = min(max(b, a - _MAX_AHEAD), a + _MAX_AHEAD)
        ends += math.floor((min(a, b) - radius) / SIDE), math.floor((max(a, b) + radius) / SIDE)
    return ends[0], ends[1], ends[2], ends[3], ends[4], ends[5]


def _cells(span: Span) -> Iterator[Voxel]:
    x0, x1, y0, y1, z0, z1 = span
    return itertools.product(range(x0, x1 + 1), range(y0, y1 + 1), range(z0, z1 + 1))


def _corner(cell: Voxel) -> Voxel:
    return cell[0] * SIDE, cell[1] * SIDE, cell[2] * SIDE

"""`Colliders`: keeps Bullet shapes of the terrain around a game's rigid bodies."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from voxelecs import checks
from voxelecs.checks import Point, Voxel
from voxelecs.features.physics.kernels.solids import SIDE, solid_boxes
from voxelecs.features.physics.queries import Queries
from voxelecs.storage.planes import MISSING
from voxelecs.streaming.budget import Budget
from voxelecs.streaming.pipeline import Extension, Pipeline

Span = tuple[int, int, int, int, int, int]  # the first and last cell on x, then y, then z

_LOOK_AHEAD = 0.25  # seconds of a body's motion to have shapes ready for
_MAX_AHEAD = _LARGEST_RADIUS = 32.0  # voxels; they bound the cells that one body can ask for
_NOWHERE: Span = (0, -1, 0, -1, 0, -1)


@dataclass
class _Guest:
    mover: Any
    span: Span = _NOWHERE


class Colliders:
    """What `world.attach_bullet` returns. Main thread only.

    Space is cut into cells of 8³ voxels. A cell near a moving body becomes one static rigid body named
    ``"voxel-terrain"``, of merged boxes: unlike triangles they are solid inside, and quick to build.
    """

    def __init__(
        self, pipeline: Pipeline, query: Queries, physics: Any, margin: float, friction: float, mask: Any
    ) -> None:
        self._cells = _Cells(pipeline, query, physics, margin, friction, mask)

    @property
    def pieces(self) -> int:
        """How many static bodies it has in the Bullet world."""
        return self._cells.pieces

    def close(self) -> None:
        """Take the shapes out of the Bullet world. Twice is harmless, and closing the world does it."""
        self._cells.close()


class _Cells(Extension):
    """The cells that bodies are near, and the queues of those to build."""

    def __init__(
        self, pipeline: Pipeline, query: Queries, physics: Any, margin: float, friction: float, mask: Any
    ) -> None:
        from voxelecs.features.physics.bullet import BulletTerrain, Mover

        self._margin = checks.number(margin, "margin", 0, 32)
        self._frame = pipeline.frame()
        self._terrain = BulletTerrain(physics, self._frame, checks.number(friction, "friction", 0), mask)
        self._new_mover = Mover
        self._pipeline, self._query = pipeline, query
        self._guests: dict[int, _Guest] = {}
        self._users: dict[Voxel, set[int]] = {}  # the guests near each cell
        self._built: set[Voxel] = set()
        self._urgent: dict[Voxel, None] = {}  # edited, or with a body in it
        self._later: dict[Voxel, None] = {}
        self._absent: dict[Voxel, set[Voxel]] = {}  # cells by the chunk that they wait for
        self._round: Iterator[None] | None = None
        self._columns, self._boxes = np.empty((SIDE, SIDE), np.int64), np.empty((256, 6), np.float32)
        solid_boxes.warm_up()
        pipeline.voxels.watchers.append(self._edited)
        pipeline.extensions.append(self)

    @property
    def pieces(self) -> int:
        return len(self._terrain)

    @property
    def busy(self) -> bool:
        """Whether shapes are waiting to be built. The world is not `settled` until none is."""
        return bool(self._urgent or self._later or self._terrain.has_news or self._arrived())

    def close(self) -> None:
        pipeline = self._pipeline
        if self._edited in pipeline.voxels.watchers:
            pipeline.voxels.watchers.remove(self._edited)
            pipeline.extensions = [other for other in pipeline.extensions if other is not self]
            for guest in self._guests.values():
                guest.mover.hold(False)
            self._guests.clear()
            self._terrain.clear()

    def build_colliders(self, budget: Budget) -> None:
        """Look at the bodies, and build the cells that they need, for as long as the budget lasts."""
        moved, resized = self._terrain.follow_frame()
        if resized:
            self._later.update(dict.fromkeys(self._built))
            self._built.clear()
        if moved:
            for guest in self._guests.values():
                guest.mover.wake()
        for chunk in self._arrived():
            self._later.update(dict.fromkeys(self._absent.pop(chunk)))
        looking = Budget(budget.deadline - budget.left / 2) if math.isfinite(budget.deadline) else budget
        self._round = self._round or self._visit_all()
        for _ in self._round:
            if looking.spent:
                break
        else:
            self._round = None
        while queue := self._urgent or self._later:
            self._build(next(iter(queue)))
            if budget.spent:
                break

    def _visit_all(self) -> Iterator[None]:
        gone = set(self._guests)
        for key, node in self._terrain.movers():
            gone.discard(key)
            if key not in self._guests:
                self._guests[key] = _Guest(self._new_mover(node))
            self._visit(key, self._guests[key])
            yield
        for key in gone:
            guest = self._guests.pop(key)
            guest.mover.hold(False)
            self._claim(key, guest, _NOWHERE)
            yield

    def _visit(self, key: int, guest: _Guest) -> None:
        reach = guest.mover.reach(self._frame, _LOOK_AHEAD)
        if reach is None:
            self._claim(key, guest, _NOWHERE)
            return
        now, soon, radius = reach[0], reach[1], min(reach[2], _LARGEST_RADIUS)
        span, held = _span(now, soon, radius + self._margin), guest.span
        if any(span[i] < held[i] or span[i + 1] > held[i + 1] for i in (0, 2, 4)):
            self._claim(key, guest, span)
        lacking = [cell for cell in _cells(_span(now, now, radius)) if cell not in self._built]
        self._urgent.update({cell: None for cell in lacking if cell in self._later})
        guest.mover.hold(bool(lacking))

    def _claim(self, key: int, guest: _Guest, span: Span) -> None:
        old, new = set(_cells(guest.span)), set(_cells(span))
        guest.span = span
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
        chunk = self._pipeline.voxels.coord_of(_corner(cell))
        if chunk in self._absent:
            self._absent[chunk].discard(cell)
            if not self._absent[chunk]:
                del self._absent[chunk]

    def _build(self, cell: Voxel) -> None:
        self._urgent.pop(cell, None)
        self._later.pop(cell, None)
        grid, corner = self._query._grid(), _corner(cell)
        while (count := solid_boxes(grid, corner, self._columns, self._boxes)) > len(self._boxes):
            self._boxes = np.empty((count, 6), np.float32)
        if count == MISSING:
            self._built.discard(cell)
            self._absent.setdefault(self._pipeline.voxels.coord_of(corner), set()).add(cell)
            return
        first = cell not in self._built
        self._built.add(cell)
        changed = self._terrain.put(corner, self._boxes[:count])
        for key in list(self._users[cell]):
            guest = self._guests[key]
            if first and guest.mover.held:
                self._visit(key, guest)
            elif changed and not first:  # or a sleeping body would hang over the hole
                guest.mover.wake()

    def _arrived(self) -> list[Voxel]:
        return [chunk for chunk in self._absent if chunk in self._pipeline.voxels.table.chunks]

    def _edited(self, chunk: Voxel, lo: Voxel, hi: Voxel, light: bool) -> None:
        if self._built:
            spans = (range(a // SIDE, (b - 1) // SIDE + 1) for a, b in zip(lo, hi, strict=True))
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

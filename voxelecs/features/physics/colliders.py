"""`Colliders`: keeps Bullet shapes of the terrain around a game's rigid bodies."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import voxelecs
from voxelecs import (
    Budget,
    RawVoxels,
    Resource,
    ScenePresenter,
    Signal,
    UsageError,
    VoxelWorld,
    VoxelWrite,
    checks,
)
from voxelecs.blocks.tables import SMOOTH
from voxelecs.checks import Point, PointLike, Voxel
from voxelecs.features.physics.arguments import point
from voxelecs.features.physics.kernels.grid import Grid, make_grid
from voxelecs.features.physics.kernels.solids import SIDE, solid_boxes
from voxelecs.features.physics.unpacking import ids_in, magnitudes_in
from voxelecs.features.physics.world_grid import WorldGrid
from voxelecs.interrupts import uninterrupted
from voxelecs.storage.boxes import Box, chunks_in, moved
from voxelecs.storage.packing import packed_chunks
from voxelecs.storage.planes import MISSING

if TYPE_CHECKING:
    from voxelecs.features.physics.bullet import Triangles

Span = tuple[int, int, int, int, int, int]  # the first and last cell on x, then y, then z

_LOOK_AHEAD = 0.25  # seconds of a body's motion to have shapes ready for
_MAX_AHEAD = _MAX_RADIUS = 32.0  # voxels; they bound the cells that one body can ask for
_BULGE = 0.5  # voxels by which smooth ground can reach out of its voxel
_EMPTY_SPAN: Span = (0, -1, 0, -1, 0, -1)


@dataclass
class _Tracked:
    mover: Any
    span: Span = _EMPTY_SPAN
    box: tuple[Point, Point] | None = None  # from `keep_box`, in place of its bounding sphere
    last: tuple[Point, Point] | None = None  # over smooth ground: its centre, and where that was heading


class Colliders:
    """What `world.attach_bullet` returns. Main thread only.

    Space is cut into cells of 8³ voxels. A cell near a moving body becomes one static rigid body named
    ``"voxel-terrain"``, of merged boxes: unlike triangles they are solid inside, and quick to build.
    Smooth ground is the triangles that are drawn, with boxes under them.

    Attributes:
        world: The `VoxelWorld`.
        physics: The `BulletWorld`.
        on_closing: A `Signal` of None, just before its shapes leave the Bullet world.
    """

    def __init__(self, world: VoxelWorld, physics: Any, margin: float, friction: float, mask: Any) -> None:
        self._cells = TerrainCells(world, physics, margin, friction, mask)
        self.world, self.physics = world, physics
        self.on_closing = self._cells.on_closing

    @property
    def pieces(self) -> int:
        """How many static bodies it has in the Bullet world."""
        return self._cells.body_count

    @property
    def closed(self) -> bool:
        """Whether it, or its world, has been closed."""
        return self._cells.closed

    def keep_box(self, body: Any, lo: PointLike, hi: PointLike) -> None:
        """Build the terrain in a box now, outside the budget, and keep it for a rigid body.

        The box, in voxels, stands for the body until the next such call or `release`. So call it again
        before the body leaves the box. The body need not be in the Bullet world yet.
        """
        self._check()
        if not hasattr(body, "get_linear_velocity"):
            raise TypeError(f"body must be a BulletRigidBodyNode, not {body!r}")
        self._cells.keep_box(body, *_checked_box(lo, hi))

    def release(self, body: Any) -> None:
        """End `keep_box` for a body."""
        self._cells.release(body.this)

    def refresh(self, lo: PointLike, hi: PointLike) -> None:
        """Bring the terrain that bodies are near in a box up to date now, and not in a coming tick."""
        self._check()
        self._cells.refresh(*_checked_box(lo, hi))

    def held_velocity(self, body: Any) -> tuple[Any, Any] | None:
        """For a body that sleeps until its terrain is there, its linear and angular velocity; else None."""
        return self._cells.held_velocity(body.this)

    def boxes_of(self, voxels: ArrayLike) -> NDArray[np.float32]:
        """The merged collision boxes of an `[x, y, z]` array of ids, as (N, 6) low and high corners.

        Smooth blocks count as cubes.
        """
        from voxelecs.formats.model import checked_grid

        ids, found = checked_grid(voxels, self.world.blocks), [np.empty((0, 6), np.float32)]
        chunks = packed_chunks(ids, (0, 0, 0), 2 * SIDE)
        grid = make_grid(chunks.slots, chunks.shift, None, self.world.blocks.tables)
        i, j, k = ((length - 1) // SIDE for length in ids.shape)  # the last cell
        for x, y, z in chunks.chunks:
            span = 2 * x, min(2 * x + 1, i), 2 * y, min(2 * y + 1, j), 2 * z, min(2 * z + 1, k)
            for cell in _cells(span):
                if (boxes := self._cells.boxes_in(grid, cell)) is not None and len(boxes):
                    found.append(boxes + np.array(_corner(cell) * 2, np.float32))
        return np.concatenate(found)

    def close(self) -> None:
        """Take the shapes out of the Bullet world. Twice is harmless, and closing the world does it."""
        self._cells.close()

    def _check(self) -> None:
        self._cells.check()
        if self.closed:
            raise UsageError("these colliders are closed")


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
        self.on_closing: Signal[None] = Signal()
        self._tracked: dict[int, _Tracked] = {}
        self._users: dict[Voxel, set[int]] = {}  # the bodies near each cell
        self._built: set[Voxel] = set()
        self._urgent: dict[Voxel, None] = {}  # edited, or with a body in it
        self._later: dict[Voxel, None] = {}
        self._waiting_for_chunk: dict[Voxel, set[Voxel]] = {}  # cells by the chunk that they wait for
        self._visits: Iterator[None] | None = None
        self._columns, self._boxes = np.empty((SIDE, SIDE), np.int64), np.empty((256, 6), np.float32)
        solid_boxes.warm_up()
        if self._has_smooth:
            from voxelecs.features.physics import ground_shapes

            ground_shapes.warm_up(world)
        self.connect(world.changes.written, self._edited)
        self.connect(world.changes.redefined, lambda _: self._later.update(dict.fromkeys(self._built)))
        self.connect(world.on_rebase, lambda _: self._follow_frame())  # physics may step before the next tick
        self.require_system(voxelecs.ColliderSystem)

    @property
    def body_count(self) -> int:
        return len(self._terrain)

    @property
    def busy(self) -> bool:
        """Whether shapes are waiting to be built. The world is not `settled` until none is."""
        return bool(self._urgent or self._later or self._terrain.bodies_changed or self._arrived())

    @uninterrupted
    def close(self) -> None:
        if not self.closed:
            super().close()  # first, since a handler may close it again
            self.on_closing.emit(None)
            for body in self._tracked.values():
                body.mover.set_frozen(False)
            self._tracked.clear()
            self._terrain.clear()

    def begin_tick(self) -> None:
        """Follow the world's node, queue the cells of newly loaded chunks, and start a pass over bodies."""
        self._follow_frame()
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

    def keep_box(self, node: Any, lo: Point, hi: Point) -> None:
        """See `Colliders.keep_box`."""
        self._follow_frame()
        if node.this not in self._tracked:
            self._tracked[node.this] = _Tracked(self._new_mover(node))
        body = self._tracked[node.this]
        body.box = lo, hi
        needed = self._reserve(node.this, body)
        for cell in needed:
            if cell not in self._built or cell in self._urgent or cell in self._later:
                self._build(cell)
        body.mover.set_frozen(not self._built.issuperset(needed))

    def release(self, key: int) -> None:
        if (body := self._tracked.pop(key, None)) is not None:
            body.mover.set_frozen(False)
            self._set_span(key, body, _EMPTY_SPAN)

    def refresh(self, lo: Point, hi: Point) -> None:
        for cell in _cells(_span(lo, hi, 0)):
            if cell in self._urgent or cell in self._later:
                self._build(cell)

    def held_velocity(self, key: int) -> tuple[Any, Any] | None:
        return self._tracked[key].mover.saved_velocity if key in self._tracked else None

    def boxes_in(self, grid: Grid, cell: Voxel) -> NDArray[np.float32] | None:
        """A cell's boxes, valid until the next call; None if its chunk is not in the grid."""
        while (count := solid_boxes(grid, _corner(cell), self._columns, self._boxes)) > len(self._boxes):
            self._boxes = np.empty((count, 6), np.float32)
        return None if count == MISSING else self._boxes[:count]

    @property
    def _has_smooth(self) -> bool:
        return self.world.blocks.catalog.builder.has_smooth

    def _shapes_of(self, cell: Voxel) -> tuple[NDArray[np.float32] | None, Triangles | None, Voxel]:
        """A cell's boxes and its smooth ground; or no boxes, and a voxel that must load first."""
        grid, corner, tables = self._grid.current(), _corner(cell), self.world.blocks.tables
        boxes = self.boxes_in(grid, cell)
        if boxes is None or not len(boxes) or not self._has_smooth:
            return boxes, None, corner
        padded, missing = ids_in(grid, _padded(cell))
        is_ground = tables.surface[padded] == SMOOTH
        if is_ground.all() or not is_ground[1:-1, 1:-1, 1:-1].any():
            return boxes, None, corner
        if missing:
            return None, None, missing[0][0]
        from voxelecs.features.physics.ground_shapes import ground_shapes

        ids, ground = ground_shapes(padded, magnitudes_in(grid, _padded(cell)), tables)
        chunks = packed_chunks(ids, (0, 0, 0), 2 * SIDE)
        own = grid._replace(slots=chunks.slots, shift=chunks.shift, lo=(0, 0, 0), hi=(SIDE, SIDE, SIDE))
        return self.boxes_in(own, (0, 0, 0)) if ids.any() else boxes[:0], ground, corner

    def _catch(self, body: _Tracked, now: Point, soon: Point) -> None:
        """Put a body back whose centre has passed into smooth ground since it was last looked at."""
        from voxelecs.features.physics.ground_shapes import way_back

        last, body.last = body.last, (now, soon)
        if last is not None and (found := way_back(self.world, *last, now)) is not None:
            body.mover.put_back(self._frame, *found)
            body.last = None

    def _follow_frame(self) -> None:
        moved, resized = self._terrain.follow_frame()
        if resized:
            self._later.update(dict.fromkeys(self._built))
            self._built.clear()
        if moved:
            for body in self._tracked.values():
                body.mover.wake()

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
            if key in self._tracked and self._tracked[key].box is None:
                self.release(key)
            yield

    def _visit(self, key: int, body: _Tracked) -> None:
        if body.box is not None and body.mover.is_asleep:  # its cells are kept
            return
        lacking = [cell for cell in self._reserve(key, body) if cell not in self._built]
        self._urgent.update({cell: None for cell in lacking if cell in self._later})
        body.mover.set_frozen(bool(lacking))

    def _reserve(self, key: int, body: _Tracked) -> list[Voxel]:
        """Queue the cells that a body is near, or soon will be. Returns those that it is in."""
        sphere = body.mover.swept_sphere(self._frame, _LOOK_AHEAD)
        if sphere is None:
            self._set_span(key, body, _EMPTY_SPAN)
            return []
        now, soon, radius = sphere[0], sphere[1], 0.0 if body.box else min(sphere[2], _MAX_RADIUS)
        radius += self._grid.current().overhang  # a fence belongs to the cell of its own voxel
        if self._has_smooth:
            radius += _BULGE
            self._catch(body, now, soon)
        lo, hi = body.box or (now, now)
        ahead = [min(max(b - a, -_MAX_AHEAD), _MAX_AHEAD) for a, b in zip(now, soon, strict=True)]
        span, old = _span(lo, hi, radius + self._margin, ahead), body.span
        if any(span[i] < old[i] or span[i + 1] > old[i + 1] for i in (0, 2, 4)):
            self._set_span(key, body, span)
        return list(_cells(_span(lo, hi, radius)))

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
        for chunk in chunks_in(*_padded(cell), self._voxels.map.shift) if self._waiting_for_chunk else ():
            if chunk in self._waiting_for_chunk:
                self._waiting_for_chunk[chunk].discard(cell)
                if not self._waiting_for_chunk[chunk]:
                    del self._waiting_for_chunk[chunk]

    def _build(self, cell: Voxel) -> None:
        self._urgent.pop(cell, None)
        self._later.pop(cell, None)
        if cell not in self._users:  # a body that the last cell unfroze has moved on
            return
        boxes, ground, awaited = self._shapes_of(cell)
        if boxes is None:
            self._built.discard(cell)
            self._waiting_for_chunk.setdefault(self._voxels.coord_of(awaited), set()).add(cell)
            return
        first = cell not in self._built
        self._built.add(cell)
        changed = self._terrain.put(_corner(cell), boxes, ground)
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
            pad, ends = (
                int(self._has_smooth),
                zip(write.lo, write.hi, strict=True),
            )  # ground follows its neighbours
            spans = (range((a - pad) // SIDE, (b + pad - 1) // SIDE + 1) for a, b in ends)
            self._urgent.update(dict.fromkeys(self._built.intersection(itertools.product(*spans))))


def _checked_box(lo: Any, hi: Any) -> tuple[Point, Point]:
    low, high = point(lo, "lo"), point(hi, "hi")
    sides = [b - a for a, b in zip(low, high, strict=True)]
    if min(sides) < 0 or math.prod(side + SIDE for side in sides) > checks.VOLUME_LIMIT:
        raise ValueError(f"the box from {low} to {high} is inverted, or has more than 2**28 voxels")
    return low, high


def _span(lo: Point, hi: Point, margin: float, ahead: Sequence[float] = (0, 0, 0)) -> Span:
    """The cells within a margin of a box as it moves `ahead`."""
    ends: list[int] = []
    for a, b, way in zip(lo, hi, ahead, strict=True):
        ends += math.floor((a + min(way, 0) - margin) / SIDE), math.floor((b + max(way, 0) + margin) / SIDE)
    return ends[0], ends[1], ends[2], ends[3], ends[4], ends[5]


def _cells(span: Span) -> Iterator[Voxel]:
    x0, x1, y0, y1, z0, z1 = span
    return itertools.product(range(x0, x1 + 1), range(y0, y1 + 1), range(z0, z1 + 1))


def _padded(cell: Voxel) -> Box:
    return moved(_corner(cell), (-1, -1, -1)), moved(_corner(cell), (SIDE + 1, SIDE + 1, SIDE + 1))


def _corner(cell: Voxel) -> Voxel:
    return cell[0] * SIDE, cell[1] * SIDE, cell[2] * SIDE

"""`TerrainCells`: decides which cells of the terrain have Bullet shapes, and when they are built."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import voxelecs
from voxelecs import Budget, RawVoxels, Resource, ScenePresenter, Signal, VoxelWorld, VoxelWrite, checks
from voxelecs.checks import Point, Voxel
from voxelecs.features.physics.cell_shapes import CellShapes, Span, cells_in, corner_of, padded_box, span_of
from voxelecs.features.physics.kernels.solids import SIDE
from voxelecs.features.physics.world_grid import WorldGrid
from voxelecs.interrupts import uninterrupted
from voxelecs.storage.boxes import chunks_in

_LOOK_AHEAD = 0.25  # seconds of a body's motion to have shapes ready for
_MAX_AHEAD = _MAX_RADIUS = 32.0  # voxels; they bound the cells that one body can ask for
_BULGE = 0.5  # voxels by which smooth ground can reach out of its voxel
_WATCH = 30  # visits for which a body is checked again after a lift, since others may press it back in
_EMPTY_SPAN: Span = (0, -1, 0, -1, 0, -1)


@dataclass
class _Tracked:
    mover: Any
    span: Span = _EMPTY_SPAN
    box: tuple[Point, Point] | None = None  # from `keep_box`, in place of its bounding sphere
    last: tuple[Point, Point] | None = None  # over smooth ground: its centre, and where that was heading
    checks: int = 0  # the visits at which it is still to be lifted out of smooth ground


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
        self._to_lift: dict[int, None] = {}  # the bodies near cells that have changed, in a smooth world
        self._waiting_for_chunk: dict[Voxel, set[Voxel]] = {}  # cells by the chunk that they wait for
        self._visits: Iterator[None] | None = None
        self.shapes = CellShapes(world)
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
        has_queued = self._urgent or self._later or self._to_lift
        return bool(has_queued or self._terrain.bodies_changed or self._arrived())

    @uninterrupted
    def close(self) -> None:
        if not self.closed:
            super().close()  # first, since a handler may close it again
            self.on_closing.emit(None)
            for body in self._tracked.values():
                body.mover.set_frozen(False)
            self._tracked.clear()
            self._to_lift.clear()
            self._terrain.clear()

    def begin_tick(self) -> None:
        """Follow the world's node, queue the cells of newly loaded chunks, and start a pass over bodies."""
        self._follow_frame()
        for chunk in self._arrived():
            self._later.update(dict.fromkeys(self._waiting_for_chunk.pop(chunk)))
        self._visits = self._visits or self._visit_all()

    def advance(self, budget: Budget, most: int) -> int:
        """A step: work out which cells the next `most` bodies need, and build and lift as many."""
        visited, built = sum(1 for _ in itertools.islice(self._visits or (), most)), 0
        if visited < most:
            self._visits = None
        while built < most and (queue := self._urgent or self._later):
            self._build(next(iter(queue)))
            built += 1
            if budget.spent:  # one cell can cost far more than another
                break
        keys = [] if self._urgent else list(itertools.islice(self._to_lift, most))
        for key in keys:
            self._visit(key, self._tracked[key])
        return max(visited, built, len(keys))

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
            self._to_lift.pop(key, None)
            body.mover.set_frozen(False)
            self._set_span(key, body, _EMPTY_SPAN)

    def refresh(self, lo: Point, hi: Point) -> None:
        for cell in cells_in(span_of(lo, hi, 0)):
            if cell in self._urgent or cell in self._later:
                self._build(cell)

    def held_velocity(self, key: int) -> tuple[Any, Any] | None:
        return self._tracked[key].mover.saved_velocity if key in self._tracked else None

    @property
    def _has_smooth(self) -> bool:
        return self.world.blocks.catalog.builder.has_smooth

    def _catch(self, body: _Tracked, now: Point, soon: Point) -> None:
        """Put a body back whose centre has passed into smooth ground since it was last looked at."""
        from voxelecs.features.physics.ground_shapes import way_back

        last, body.last = body.last, (now, soon)
        if last is not None and (found := way_back(self.world, *last, now)) is not None:
            body.mover.put_back(self._frame, *found)
            body.last = None

    def _lift(self, key: int, body: _Tracked) -> None:
        """Move a body out of the smooth ground that has risen around it."""
        from voxelecs.features.physics.unburying import way_out

        self._to_lift.pop(key, None)
        body.checks, outline = max(body.checks - 1, 0), body.mover.outline(self._frame)
        if outline is not None and (found := way_out(self.world, *outline)) is not None:
            body.mover.put_back(self._frame, *found)
            body.last, body.checks = None, _WATCH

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
        if body.checks or key in self._to_lift:
            self._lift(key, body)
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
        span, old = span_of(lo, hi, radius + self._margin, ahead), body.span
        if any(span[i] < old[i] or span[i + 1] > old[i + 1] for i in (0, 2, 4)):
            self._set_span(key, body, span)
        return list(cells_in(span_of(lo, hi, radius)))

    def _set_span(self, key: int, body: _Tracked, span: Span) -> None:
        old, new = set(cells_in(body.span)), set(cells_in(span))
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
        self._terrain.remove(corner_of(cell))
        for chunk in chunks_in(*padded_box(cell), self._voxels.map.shift) if self._waiting_for_chunk else ():
            if chunk in self._waiting_for_chunk:
                self._waiting_for_chunk[chunk].discard(cell)
                if not self._waiting_for_chunk[chunk]:
                    del self._waiting_for_chunk[chunk]

    def _build(self, cell: Voxel) -> None:
        self._urgent.pop(cell, None)
        self._later.pop(cell, None)
        if cell not in self._users:  # a body that the last cell unfroze has moved on
            return
        boxes, ground, awaited = self.shapes.of_terrain(cell)
        if boxes is None:
            self._built.discard(cell)
            self._waiting_for_chunk.setdefault(self._voxels.coord_of(awaited), set()).add(cell)
            return
        first = cell not in self._built
        self._built.add(cell)
        changed = self._terrain.put(corner_of(cell), boxes, ground)
        for key in list(self._users[cell]):
            body = self._tracked[key]
            if changed and self._has_smooth:
                self._to_lift[key] = None
            if first and body.mover.frozen:
                self._visit(key, body)
            elif changed and not first:  # or a sleeping body would hang over the hole
                body.mover.wake()

    def _arrived(self) -> list[Voxel]:
        return [chunk for chunk in self._waiting_for_chunk if chunk in self._voxels.map.chunks]

    def _edited(self, write: VoxelWrite) -> None:
        if self._built:
            pad = int(self._has_smooth)  # smooth ground depends on the voxels beside it
            ends = zip(write.lo, write.hi, strict=True)
            spans = (range((a - pad) // SIDE, (b + pad - 1) // SIDE + 1) for a, b in ends)
            self._urgent.update(dict.fromkeys(self._built.intersection(itertools.product(*spans))))

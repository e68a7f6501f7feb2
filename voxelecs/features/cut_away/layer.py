"""`CutAway`: a clip plane at `world.cut_away`, and a layer of caps just below it."""

from __future__ import annotations

from typing import Any

import numpy as np

import voxelecs
from voxelecs import ChunkFlag, ChunkTable, Layer, Mesh, Phase, ScenePresenter, UsageError, VoxelWorld
from voxelecs.features.cut_away import kernels
from voxelecs.features.cut_away.caps import PLANE_DEPTH, CapMesh
from voxelecs.features.cut_away.columns import CapPlace, CutColumns, cut_columns, overlaps
from voxelecs.features.cut_away.queue import CapQueue
from voxelecs.jit.decorators import warm_up_all
from voxelecs.rendering.cut_plane import CutPlane
from voxelecs.rendering.least_light import LeastLight
from voxelecs.storage.row_kernels import Rows
from voxelecs.storage.row_table import NO_ROWS

# The plane waits so many ticks for the caps at its new height. Longer would feel slow, and shorter would show
# a hollow world more often.
MAX_WAIT = 6
_MAX_CHANGED = 128  # rows added, and rows removed, in one step


class CapPresenter(ScenePresenter):
    """While the plane waits, keeps the replaced caps in the scene. The new ones are clipped, or buried."""

    def __init__(self, world: VoxelWorld) -> None:
        super().__init__(world)
        self.kept: list[Any] | None = None  # None unless the plane waits
        self.retired: list[Any] = []

    def build(self, table: Any, row: int, mesh: Mesh) -> Any:
        assert isinstance(mesh, CapMesh)
        return self.build_at(mesh, mesh.corner, table.places([row])[0].step)

    def hide(self, node: Any) -> None:
        if self.kept is None:
            super().hide(node)
        elif node is not None:
            self.kept.append(node)

    def release(self) -> None:
        """The plane has moved, so the kept caps can go."""
        self.retired += self.kept or ()
        self.kept = None

    def hide_retired(self, most: int) -> int:
        """A step: take some of those out of the scene."""
        count = min(most, len(self.retired))
        for _ in range(count):
            super().hide(self.retired.pop())
        return count


class CutAway(Layer):
    """It exists while `world.cut_away` is set, and then until its caps are gone.

    A new height is taken up once the plane has reached the last one. The caps are made first, and then the
    plane moves.
    """

    def __init__(self, world: VoxelWorld) -> None:
        warm_up_all(kernels)  # now, and not on a worker
        if world.blocks.catalog.builder.has_smooth:
            from voxelecs.features.cut_away import slices

            warm_up_all(slices)
        super().__init__(world)
        self.presenter = self.table.presenter = CapPresenter(world)
        self.queue = self.generation = self.meshing = CapQueue(self.table)
        self._versions = self.table.add_column(np.int64)  # of `CutColumns`; 0 for an outdated cap
        self._plane, self._light = CutPlane(self.presenter.frame), LeastLight()
        self._waited = 0
        self.has_backlog = False
        self.connect(world.on_rebase, lambda _: self._plane.follow_origin())
        self.require_system(voxelecs.CutAwaySystem)

    @property
    def busy(self) -> bool:
        height, presenter = self.world.cut_away, self.presenter
        changing = height is None or height != self.queue.height or presenter.kept is not None
        has_work = changing or self.has_backlog or presenter.retired or self._light.differs(*self._lighting())
        return bool(has_work) and self.require_system(voxelecs.CutAwaySystem)

    def take_up_height(self) -> None:
        """Start on the caps for the world's height, unless the plane still waits for those of another."""
        height = self.world.cut_away
        if height == self.queue.height or (height is not None and self.presenter.kept is not None):
            return
        self.queue.height, self.has_backlog = height, True
        self.table.column(self._versions)[:] = 0
        if height is None:
            self._plane.move_to(None)
            self.presenter.release()
        else:
            self.presenter.kept, self._waited = [], 0

    def follow_terrain(self) -> None:
        """Add rows for the chunks and far tiles at the cut, mark the outdated ones, and remove the rest."""
        table, height = self.table, self.queue.height
        if height is None:
            self.has_backlog = self._remove(table.select())
            return
        if self.presenter.kept is not None and not self.has_backlog:
            return  # the few ticks that the plane waits are better spent on uploads
        wanted = cut_columns(self.world, height)
        rows = table.find(wanted.keys)
        missing = np.flatnonzero(wanted.ready & (rows < 0))
        if len(new := missing[:_MAX_CHANGED]):
            keys = wanted.keys[new]
            rows[new] = self.add_rows(keys, [CapPlace.of_key(*key) for key in keys.tolist()])
        self._mark(wanted, rows)
        self.has_backlog = self._remove(self._replaced(wanted, rows)) or len(missing) > len(new)

    def move_plane(self) -> None:
        """Once a tick: move the plane if the near caps are in the scene, or it has waited too long."""
        height = self.queue.height
        if height is None or self.presenter.kept is None:
            return
        self._waited += 1
        if self._waited > MAX_WAIT or not (self.has_backlog or self.table.count_flag(ChunkFlag.URGENT)):
            self._plane.move_to(height - PLANE_DEPTH)
            self.presenter.release()

    def light_rooms(self) -> None:
        """Keep the sky's `cave_light` up. Without shaders it is baked in, so meshes are uploaded again."""
        sky, level = self._lighting()
        if self._light.hold(sky, level) and self.world.renderer == "baked":
            for table in self.world.resources(ChunkTable):
                table.request_upload(table.filter(np.flatnonzero(table.meshes), having=ChunkFlag.SHOWN))

    @property
    def is_finished(self) -> bool:
        """Whether the cut is off, and nothing is left of it."""
        return self.queue.height is None and not len(self.table) and not self.presenter.retired

    def close(self) -> None:
        if not self.closed:
            self._plane.close()
            self._light.hold(None, 0)
            self.presenter.close()
        super().close()

    def _lighting(self) -> tuple[voxelecs.Sky | None, float]:
        try:
            return self.world.sky, 0.0 if self.queue.height is None else self.world.cut_away_light
        except UsageError:  # it is not attached
            return None, 0.0

    def _mark(self, wanted: CutColumns, rows: Rows) -> None:
        """Near caps are urgent: their blocks look hollow until they come."""
        table, known = self.table, wanted.ready & (rows >= 0)
        rows, versions = rows[known], wanted.versions[known]
        outdated = rows[table.column(self._versions)[rows] != versions]
        table.column(self._versions)[rows] = versions
        is_near = table.coords[outdated, 2] == 0
        table.mark_dirty(outdated[is_near], urgent=True)
        table.mark_dirty(outdated[~is_near])

    def _replaced(self, wanted: CutColumns, rows: Rows) -> Rows:
        """The rows that are not wanted, apart from those whose square still waits for its new caps."""
        table, is_unwanted = self.table, np.ones(len(self.table), np.bool_)
        is_unwanted[rows[rows >= 0]] = False
        if not len(unwanted := np.flatnonzero(is_unwanted)):
            return NO_ROWS
        table.column(self._versions)[unwanted] = 0
        is_done = (table.flags[rows] & ChunkFlag.SHOWN != 0) | (table.phases[rows] == Phase.FAILED)
        if not len(awaited := wanted.keys[(rows < 0) | ~is_done]):
            return unwanted
        unwanted = unwanted[:_MAX_CHANGED]
        result: Rows = unwanted[[not overlaps(key, awaited) for key in table.coords_of(unwanted)]]
        return result

    def _remove(self, rows: Rows) -> bool:
        """Remove the first of some rows. Returns whether any is left."""
        first = rows[:_MAX_CHANGED]
        self.presenter.leave(self.table, first)
        for node in self.table.columns.next_nodes[first].tolist():
            self.presenter.hide(node)
        self.table.remove(first)
        return len(rows) > len(first)

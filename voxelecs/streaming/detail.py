"""`Detail`: has the chunks that are far from every camera and viewer drawn from simplified meshes.

A chunk's own mesh, versions and signals are not affected. Only its node is.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import voxelecs
from voxelecs.blocks.tables import BlockTables
from voxelecs.checks import Voxel
from voxelecs.meshing import detail
from voxelecs.meshing.detail import DetailedMesh, Simplified
from voxelecs.storage.row_kernels import Rows
from voxelecs.streaming.budget import MAX_STEP_ITEMS
from voxelecs.streaming.changes import ChunkBatch
from voxelecs.streaming.flags import ChunkFlag
from voxelecs.streaming.job_queue import JobQueue, JobResults
from voxelecs.streaming.viewers import Viewers

if TYPE_CHECKING:
    from voxelecs.rendering.eyes import Eye

# Distance is measured to cubes of this side, so that it does not depend on the chunk size, and the chunks of
# one merge group change together.
_CUBE = 64
# How many voxels a camera or a viewer may move before the chunks are looked at again. Full detail reaches as
# much further. Less would change the same chunks back and forth for a player who paces.
SLACK = 16.0
_TURNED = math.cos(0.02)  # an orthographic camera's view then shifts by less than SLACK at 800 voxels
_PAIRS_A_STEP = 2**13  # of a chunk and an eye


class _Change(NamedTuple):
    """A mesh, its corner, the tables to simplify it by or None to restore it, and what came of that."""

    mesh: DetailedMesh
    corner: Voxel
    tables: BlockTables | None
    simplified: Simplified | None = None


class Detail(JobQueue):
    """It exists while the world is attached. Its jobs change the form of the chunks that are already shown.

    Args:
        world: The world.
        cameras: Gives each camera's `Eye`, by any key. With True it looks for new cameras and lenses first.
    """

    def __init__(self, world: voxelecs.VoxelWorld, cameras: Callable[[bool], dict[Any, Eye]]) -> None:
        super().__init__(world)
        self._cameras, self._viewers = cameras, world.resource(Viewers)
        self._is_simplified = self.table.add_column(np.bool_)  # the node that is shown
        self._has_node = self.table.add_column(np.bool_)  # or had, when it was last shown
        self._unreviewed = self.table.add_column(np.bool_)  # it has yet to be compared with the eyes
        self._is_reviewing = False
        self._distance: float | None = None
        # The eyes as they were when they last moved by more than SLACK. Nothing else decides a chunk's form.
        self._camera_eyes: dict[Any, Eye] = {}
        self._viewer_eyes: dict[Any, Eye] = {}
        self._viewer_entries = -1
        self._places = self._axes = np.empty((0, 3))
        self._reaches = np.empty(0)
        self.connect(world.changes.shown, self._on_shown)
        self.require_system(voxelecs.DetailSystem)
        self.follow()

    @property
    def busy(self) -> bool:
        """It takes a step of a review, or a camera that turns in every frame would keep it busy for ever."""
        if not (self.require_system(voxelecs.DetailSystem) and self.follow(look_again=True)):
            return False
        self.review(MAX_STEP_ITEMS)
        return self._is_reviewing or super().busy

    def follow(self, look_again: bool = False) -> bool:
        """Take note of the setting, and of the eyes that have moved. Returns whether there is work."""
        distance = self._context.settings.simplified_beyond
        changed, self._distance = distance != self._distance, distance
        if distance is not None:
            changed |= _update(self._camera_eyes, self._cameras(look_again))
            if self._viewer_entries != self._viewers.entries_written:
                self._viewer_entries = self._viewers.entries_written
                eyes: dict[Any, Any] = {each: (each.lo, 1.0, 0.0, None) for each in self._viewers.with_meshes}
                changed |= _update(self._viewer_eyes, eyes)
        if changed:
            self._list_eyes()
            self.table.column(self._unreviewed)[:] = self.table.column(self._has_node)
            self._is_reviewing = True
        return self._is_reviewing or super().busy

    def is_distant(self, rows: Rows) -> NDArray[np.bool_]:
        """Whether each row should be drawn simplified."""
        if self._distance is None or not self.require_system(voxelecs.DetailSystem):
            return np.zeros(len(rows), np.bool_)
        corners = self.table.coords_of(rows) * self.world.chunk_size // _CUBE * _CUBE
        offsets = corners[:, np.newaxis] + _CUBE / 2 - self._places
        offsets -= (offsets * self._axes).sum(axis=2, keepdims=True) * self._axes
        gaps = np.maximum(np.abs(offsets) - _CUBE / 2, 0)
        distant: NDArray[np.bool_] = ((gaps * gaps).sum(axis=2) > self._reaches**2).all(axis=1)
        return distant

    def review(self, most: int) -> int:
        """A step: compare the nearest rows with the eyes.

        It takes hundreds, whatever `most` is, to get past the near ones before a camera has moved on.
        """
        if not self._is_reviewing:
            return 0
        left = self.table.where(self._unreviewed)
        rows = self.table.pick(left, min(MAX_STEP_ITEMS, _PAIRS_A_STEP // (len(self._reaches) + 1) + 1))
        self.table.column(self._unreviewed)[rows], self._is_reviewing = False, len(rows) < len(left)
        self._review(rows)
        return len(rows)

    def dispatch(self, most: int) -> int:
        """One batch at a time, so that edits and streaming have the pool. `settle` has no need of that."""
        return 0 if self.in_flight and not self._context.budget.blocking else super().dispatch(most)

    def collect(self, most: int) -> int:
        """A step takes one large chunk, or several small ones, so that those keep up in busy ticks too."""
        context, most = self._context, max((_CUBE // self.world.chunk_size) ** 2 // 2, 1)
        if (cap := context.settings.max_uploads_per_tick) is not None and not context.budget.blocking:
            most = min(most, cap - context.stats.meshes_uploaded)
        return super().collect(most) if most > 0 else 0

    def ready(self, rows: Rows) -> Rows:
        self.cancel(rows)
        return self._in_wrong_form(rows)

    def snapshot(self, rows: Rows) -> list[_Change]:
        pairs = zip(self.table.meshes[rows], self.table.column(self._is_simplified)[rows], strict=True)
        corners = (self.table.coords_of(rows) * self.world.chunk_size).tolist()
        return [
            _Change(mesh, corner, None if is_simplified else self.world.blocks.tables)
            for (mesh, is_simplified), corner in zip(pairs, corners, strict=True)
        ]

    def work(self, items: list[_Change]) -> list[_Change]:
        distant = [item for item in items if item.tables is not None]
        tables = distant[0].tables if distant else None
        forms = iter(detail.simplify([item.mesh for item in distant], tables) if tables else ())
        results = [item if item.tables is None else item._replace(simplified=next(forms)) for item in items]
        drawn = [
            each.mesh if each.tables is None else each.simplified and each.simplified.mesh for each in results
        ]
        self.table.presenter.prepare(drawn, [(each.corner, 1) for each in results])
        return results

    def commit(self, results: JobResults) -> None:
        table, columns, old = self.table, self.table.columns, {}
        wanted, is_simplified = (
            set(self._in_wrong_form(results.rows).tolist()),
            table.column(self._is_simplified),
        )
        for row, (mesh, _, tables, simplified) in zip(results.rows.tolist(), results.values, strict=True):
            is_other_form = tables is None if is_simplified[row] else simplified is not None
            if row in wanted and columns.meshes[row] is mesh and is_other_form:
                mesh.use(simplified)
                old[row] = columns.nodes[row]
                columns.nodes[row] = table.presenter.build(table, row, detail.drawn_form(mesh))
                is_simplified[row] = simplified is not None
        table.presenter.enter(table, np.array(list(old), np.int64))
        for node in old.values():
            table.presenter.hide(node)
        table.stats.meshes_uploaded += len(old)

    def failed(self, row: int, cause: BaseException) -> None:
        """The chunk keeps its node."""
        if isinstance(mesh := self.table.columns.meshes[row], DetailedMesh):
            mesh.can_simplify = False
        super().failed(row, cause)

    def close(self) -> None:
        super().close()
        self._cameras = lambda look_again: {}  # or the scene's buffers would wait for a garbage collection

    def _list_eyes(self) -> None:
        """An orthographic camera sees all along its axis alike, so it counts as a line as well as a point."""
        distance, listed = self._distance or 0.0, []
        for position, zoom, film, axis in (*self._camera_eyes.values(), *self._viewer_eyes.values()):
            listed.append((*position, 0.0, 0.0, 0.0, distance * zoom + SLACK))
            if axis is not None:  # a cube that is seen askew is wider than it is along an axis
                listed.append((*position, *axis, film + 2 * SLACK + _CUBE * (math.sqrt(3) - 1) / 2))
        eyes = np.array(listed, np.float64).reshape(-1, 7)
        self._places, self._axes, self._reaches = eyes[:, :3], eyes[:, 3:6], eyes[:, 6]

    def _on_shown(self, batch: ChunkBatch) -> None:
        meshes = self.table.meshes[batch.rows].tolist()
        forms = [isinstance(mesh, DetailedMesh) and mesh.simplified is not None for mesh in meshes]
        self.table.column(self._is_simplified)[batch.rows] = forms
        self.table.column(self._has_node)[batch.rows] = list(map(bool, meshes))
        if any(forms) or (self._distance is not None and any(meshes)):
            self._review(batch.rows)

    def _review(self, rows: Rows) -> None:
        if len(rows := self._in_wrong_form(rows)):
            self.request(rows)

    def _in_wrong_form(self, rows: Rows) -> Rows:
        """A row that waits for an upload is left out. It is reviewed once it is shown."""
        table = self.table
        rows = rows[table.columns.nodes[rows].astype(np.bool_)]
        if not len(rows := table.filter(rows, lacking=ChunkFlag.TO_UPLOAD)):
            return rows
        is_simplified = table.column(self._is_simplified)[rows]
        wrong = self.is_distant(rows) != is_simplified
        pairs = zip(table.columns.meshes[rows[wrong]].tolist(), is_simplified[wrong].tolist(), strict=True)
        wrong[wrong] = [isinstance(mesh, DetailedMesh) and (was or mesh.can_simplify) for mesh, was in pairs]
        return rows[wrong]  # type: ignore[no-any-return]


def _update(known: dict[Any, Eye], eyes: dict[Any, Eye]) -> bool:
    """Replace the known eyes that differ too much from the present ones. Returns whether any did."""
    changed = known.keys() != eyes.keys()
    for key in known.keys() - eyes.keys() if changed else ():
        del known[key]
    for key, eye in eyes.items():
        if key not in known or not _is_close(known[key], eye):
            known[key], changed = eye, True
    return changed


def _is_close(old: Eye, new: Eye) -> bool:
    """A lens may widen by a fifth, but not narrow at all: what it shows must stay in full detail."""
    (place, zoom, film, axis), (new_place, new_zoom, new_film, new_axis) = old, new
    if math.dist(place, new_place) > SLACK or not 0.8 * zoom <= new_zoom <= zoom:
        return False
    if axis is None or new_axis is None:
        return axis is new_axis
    return 0.8 * film <= new_film <= film and sum(map(float.__mul__, axis, new_axis)) >= _TURNED

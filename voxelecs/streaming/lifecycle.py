"""`ChunkLifecycle`: the steps of a chunk's life that more than one system takes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import voxelecs
from voxelecs.checks import Voxel
from voxelecs.components import Phase
from voxelecs.signals import Signal
from voxelecs.storage import chunk_map, neighbours
from voxelecs.storage.chunk_map import Coords
from voxelecs.storage.row_kernels import Rows
from voxelecs.streaming.changes import ChunkBatch, publish
from voxelecs.streaming.events import ChunkEvent
from voxelecs.streaming.flags import ChunkFlag, Interest, WorkFlag
from voxelecs.streaming.interest import kept_levels
from voxelecs.streaming.resource import Resource
from voxelecs.streaming.table import ChunkTable
from voxelecs.streaming.viewers import Viewers
from voxelecs.voxels.voxel_map import VoxelMap

_ACTIVE, _MESHED = int(Interest.ACTIVE), int(Interest.MESHED)
_ENDLESS = 2**40  # chunks
_MESH_FLAGS = (
    ChunkFlag.SHOWN | ChunkFlag.TO_UPLOAD | ChunkFlag.BLOCKED | WorkFlag.LIT | WorkFlag.JUST_EDITED
    | WorkFlag.HAS_FACES | WorkFlag.IN_UPLOAD_GROUP | WorkFlag.NODE_BUILT
)  # fmt: skip


class ChunkLifecycle(Resource):
    """Creates and unloads rows, and keeps the voxel map holding exactly the chunks that have one.

    Attributes:
        chunks: `world.chunks`.
        shadow_casters: The chunks that are loaded only because they may shade a mesh below them. They are not
            entities, and none is also in `chunks`.
        limits: (2, 3): the first chunk within the world's bounds, and the end.
    """

    def __init__(self, world: voxelecs.VoxelWorld) -> None:
        super().__init__(world)
        self.voxels, self._viewers = world.resource(VoxelMap), world.resource(Viewers)
        self.chunks, self.shadow_casters = world.chunks, ChunkTable(world, entities=False)
        self.tables = self.chunks, self.shadow_casters
        self._shaded = self.shadow_casters.add_column((np.int64, 3))  # the chunk for which each was loaded
        self._unload_calls: Iterator[tuple[Callable[[Any], object], object]] = iter(())
        self._none_failed = chunk_map.new_slots(1)
        self.limits = np.array([(-_ENDLESS,) * 3, (_ENDLESS,) * 3], np.int64)
        if self.voxels.bounds is not None:
            lo, hi = np.array(self.voxels.bounds, np.int64)
            self.limits[:] = lo >> self.voxels.shift, ((hi - 1) >> self.voxels.shift) + 1
        self.voxels.holder = self

    # For the voxel map

    def holds(self, coord: Voxel) -> bool:
        return any(chunk_map.find_one(table.slots, *coord) >= 0 for table in self.tables)

    def loaded_early(self, coord: Voxel) -> None:
        for table in self.tables:
            if (row := chunk_map.find_one(table.slots, *coord)) >= 0:
                table.interrupt(np.array([row]))
                table.columns.loads[row] = None
                table.update([row], on=WorkFlag.TO_ANNOUNCE, off=WorkFlag.LOADING)

    # Wanting more and less

    def want(self, coords: Coords, level: Interest) -> None:
        """Create chunks, or raise their level, unless no region keeps them at that level any more."""
        chunks, wanted = self.chunks, int(level)
        kept = kept_levels(self._viewers.regions, coords)[0] >= wanted
        coords = coords if kept.all() else coords[kept]
        rows = chunks.find(coords)
        rows = rows[rows >= 0]
        raised = rows[chunks.columns.levels[rows] < wanted]
        new = chunks.add(coords)
        columns = chunks.columns
        self.voxels.keep(chunks.places(new))
        columns.levels[new] = wanted
        if wanted == _MESHED:
            chunks.presenter.expect(chunks, np.concatenate([new, raised]))
        if len(self.shadow_casters):
            self._take_over_shadow_casters(new)
        if len(raised):
            was_active, columns.levels[raised] = columns.levels[raised] >= _ACTIVE, wanted
            loaded = (columns.flags[raised] & ChunkFlag.LOADED) != 0
            chunks.mark_dirty(raised[loaded])
            if wanted == _MESHED:
                chunks.presenter.enter(chunks, raised[columns.phases[raised] == int(Phase.FAILED)])
            publish(self.world.changes.activated, chunks, raised[loaded & ~was_active])

    def lower(self, rows: Rows, levels: NDArray[np.uint8]) -> None:
        """Take from rows what their new, lower levels do not have. Those with level 0 are removed."""
        chunks, before = self.chunks, self.chunks.columns.levels[rows]
        staying = rows[
            (before >= _ACTIVE) & (levels == int(Interest.SUPPORT))
        ]  # `announce_unloading` has the rest
        inactive = chunks.filter(staying, having=WorkFlag.ANNOUNCED)
        publish(self.world.changes.deactivated, chunks, inactive)
        chunks.update(rows, off=ChunkFlag.LEAVING)  # only now, in case a handler is interrupted
        chunks.columns.levels[rows] = levels
        if len(meshed := rows[before == _MESHED]):
            self._drop_meshes(meshed)
        self._remove(chunks, rows[levels == 0])

    def announce_unloading(self, rows: Rows) -> int:
        """Tell the game that rows will unload. Returns how many it was told of before the budget ran out."""
        chunks, count = self.chunks, 0
        self.finish_announcing()  # those that an interrupt has left
        for part in self.in_parts(rows, self.world.on_unloaded):
            announced = chunks.filter(part, having=WorkFlag.ANNOUNCED)
            chunks.update(announced, off=WorkFlag.ANNOUNCED)  # first, since a handler may close the world
            self._unload_calls, count = self._unloading_calls(announced), count + len(part)
            self.finish_announcing()
        return count

    def finish_announcing(self) -> None:
        """Call the handlers that are still to hear of those rows. A handler may call `close`, which does."""
        for handler, event in self._unload_calls:
            self.call(handler, event)

    def drop_shadow_casters(self, most: int) -> int:
        """Unload those loaded for a chunk that no longer has a mesh. Another may load them again."""
        if not len(self.shadow_casters):
            return 0
        shaded = self.chunks.find(self.shadow_casters.column(self._shaded))
        rows = np.flatnonzero((shaded < 0) | (self.chunks.columns.levels[shaded] != _MESHED))[:most]
        self._remove(self.shadow_casters, rows)
        return len(rows)

    # Waiting for other chunks

    def availability(self) -> neighbours.Availability:
        failed = self._none_failed
        if self.chunks.count_flag(WorkFlag.TAKEN_FOR_AIR) or self.shadow_casters.count_flag(
            WorkFlag.TAKEN_FOR_AIR
        ):
            coords = np.concatenate(
                [
                    table.coords_of(table.select(Phase.FAILED, lacking=ChunkFlag.LOADED))
                    for table in self.tables
                ]
            )
            failed = chunk_map.with_room(failed, len(coords))
            chunk_map.put_many(failed, coords, np.zeros(len(coords), np.int64))
        return self.voxels.resident.slots, failed, self.limits

    def require_neighbours(self, rows: Rows) -> Rows:
        """The rows whose 26 neighbours are there. The others are `BLOCKED`, and have theirs loaded."""
        chunks, columns = self.chunks, self.chunks.columns
        if not len(rows):
            return rows
        blocked, absent = np.empty(len(rows), np.bool_), np.empty((27 * len(rows), 3), np.int64)
        state = chunks.slots, rows, columns.coords, columns.awaited
        if count := neighbours.find_absent(self.availability(), *state, blocked, absent):
            self.want(absent[:count], Interest.SUPPORT)
        chunks.update(rows[blocked], on=ChunkFlag.BLOCKED)
        return rows[~blocked]

    def require_shadow_casters(self, coords: Coords, shaded: Coords) -> None:
        """Have absent chunks loaded ahead of others, because each may shade the chunk in `shaded`."""
        rows = self.chunks.find(coords)
        self.chunks.update(rows[rows >= 0], on=ChunkFlag.URGENT)
        coords, shaded, shadow_casters = coords[rows < 0], shaded[rows < 0], self.shadow_casters
        new = shadow_casters.add(coords)
        self.voxels.keep(shadow_casters.places(new))
        shadow_casters.update(new, on=ChunkFlag.URGENT)
        shadow_casters.column(self._shaded)[shadow_casters.find(coords)] = shaded

    def unblock(self, everyone: bool = False) -> None:
        """Clear `BLOCKED` where the awaited chunk has arrived or failed, or on every row."""
        if len(rows := self.chunks.select(having=ChunkFlag.BLOCKED)):
            if not everyone:
                rows = rows[
                    : neighbours.keep_unblocked(self.availability(), rows, self.chunks.columns.awaited)
                ]
            self.chunks.update(rows, off=ChunkFlag.BLOCKED)

    # Changes

    def touch(self, rows: Rows) -> None:
        """Tell the feed that the blocks in or around some loaded rows have changed."""
        if self.world.changes.touched.handlers:
            publish(
                self.world.changes.touched, self.chunks, rows[self.chunks.columns.levels[rows] >= _ACTIVE]
            )

    def retry(self, coords: Coords, with_meshes: bool = True) -> None:
        """Try again those of some chunks that have failed: to load, or also to be meshed."""
        for table in self.tables:
            if table.count(Phase.FAILED):
                rows = table.find(coords)
                rows = rows[(rows >= 0) & (table.columns.phases[rows] == int(Phase.FAILED))]
                loaded = (table.columns.flags[rows] & ChunkFlag.LOADED) != 0
                table.mark_dirty(rows if with_meshes else rows[~loaded], urgent=True)

    def forget_failures(self, table: ChunkTable, rows: Rows) -> None:
        """Rows have arrived or are going. Meshes that took any of them for air are out of date."""
        if table.count_flag(WorkFlag.TAKEN_FOR_AIR):
            failed = rows[(table.columns.flags[rows] & WorkFlag.TAKEN_FOR_AIR) != 0]
            table.update(failed, off=WorkFlag.TAKEN_FOR_AIR)
            for coord in table.places(failed):
                self.voxels.dirty.note_chunk(coord)

    # The signals: the change feed, one chunk at a time

    def in_parts(self, rows: Rows, signal: Signal[ChunkEvent]) -> Iterator[Rows]:
        """All the rows at once; or, if a signal has handlers, one at a time until the budget is spent."""
        if not signal.handlers and len(rows):
            yield rows
            return
        for index in range(len(rows)):
            yield rows[index : index + 1]
            if self._context.budget.spent:
                return

    def emit(self, signal: Signal[ChunkEvent], rows: Rows) -> None:
        for row in rows.tolist() if signal.handlers else ():
            signal.emit(self._event(row))

    def _event(self, row: int) -> ChunkEvent:
        coord, mesh = self.chunks.columns.refs[row].place, self.chunks.columns.meshes[row]
        return ChunkEvent(coord, self.chunks.entity(row), self.voxels.edit_cache.is_edited(coord), mesh)

    def _unloading_calls(self, rows: Rows) -> Iterator[tuple[Callable[[Any], object], object]]:
        chunks, changes, signal = self.chunks, self.world.changes, self.world.on_unloaded
        active = rows[chunks.columns.levels[rows] >= _ACTIVE]
        for feed, part in ((changes.deactivated, active), (changes.unloading, rows)):
            if feed.handlers and len(part):
                batch = ChunkBatch(part.copy(), chunks.coords_of(part), chunks.columns.entities[part])
                yield from ((handler, batch) for handler in feed.handlers if handler in feed.handlers)
        for event in map(self._event, rows.tolist() if signal.handlers else ()):
            yield from ((handler, event) for handler in signal.handlers if handler in signal.handlers)

    def _take_over_shadow_casters(self, new: Rows) -> None:
        """New chunks that were shadow casters keep their voxels, or their failure."""
        chunks, shadow_casters = self.chunks, self.shadow_casters
        old = shadow_casters.find(chunks.coords_of(new))
        new, old = new[old >= 0], old[old >= 0]
        if len(old):
            flags = shadow_casters.columns.flags[old]
            chunks.update(new[(flags & ChunkFlag.URGENT) != 0], on=ChunkFlag.URGENT)
            chunks.update(new[(flags & WorkFlag.TAKEN_FOR_AIR) != 0], on=WorkFlag.TAKEN_FOR_AIR)
            for row, error in zip(new.tolist(), shadow_casters.columns.errors[old].tolist(), strict=True):
                if error is not None:
                    chunks.fail(row, error)
            shadow_casters.remove(old)

    def _drop_meshes(self, rows: Rows) -> None:
        chunks, columns = self.chunks, self.chunks.columns
        chunks.interrupt(rows[(columns.flags[rows] & ChunkFlag.LOADED) != 0])
        chunks.presenter.leave(chunks, rows)
        for node in filter(None, columns.next_nodes[rows].tolist()):
            chunks.presenter.hide(node)
        self._context.stats.meshes_disposed += int(np.count_nonzero(columns.flags[rows] & WorkFlag.HAS_FACES))
        for column in (columns.meshes, columns.pending_meshes, columns.nodes, columns.next_nodes):
            column[rows] = None
        chunks.update(rows, off=_MESH_FLAGS)
        chunks.requeue(rows[(columns.flags[rows] & ChunkFlag.LOADED) != 0])

    def _remove(self, table: ChunkTable, rows: Rows) -> None:
        if len(rows):
            self.forget_failures(table, rows)
            places, coords = table.places(rows), table.coords_of(rows)
            table.remove(rows)
            self.voxels.evict(places, coords)
            self.unblock(everyone=True)

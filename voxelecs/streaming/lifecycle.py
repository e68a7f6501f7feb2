"""`ChunkLifecycle`: the steps of a chunk's life that more than one system takes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

import voxelecs
from voxelecs.checks import Voxel
from voxelecs.components import Phase
from voxelecs.signals import Signal
from voxelecs.storage import chunk_map, neighbours
from voxelecs.storage.chunk_map import Coords
from voxelecs.storage.row_kernels import Bytes, Rows
from voxelecs.storage.row_table import distinct
from voxelecs.streaming.changes import ChunkBatch
from voxelecs.streaming.events import ChunkEvent
from voxelecs.streaming.flags import UPLOADING, ChunkFlag, Interest, WorkFlag
from voxelecs.streaming.interest import kept_levels
from voxelecs.streaming.resource import Resource
from voxelecs.streaming.table import ChunkTable
from voxelecs.streaming.viewers import Viewers
from voxelecs.voxels.voxel_map import VoxelMap

Calls = Iterator[tuple[Callable[[Any], object], object]]  # each handler, with its event

_ACTIVE, _MESHED = int(Interest.ACTIVE), int(Interest.MESHED)
_ENDLESS = 2**40  # chunks
_MESH_FLAGS = UPLOADING | ChunkFlag.SHOWN | ChunkFlag.BLOCKED | WorkFlag.LIT | WorkFlag.JUST_EDITED


class ChunkLifecycle(Resource):
    """Creates and unloads rows, and keeps the voxel map holding exactly the chunks that have one.

    `shadow_casters` are the chunks that are loaded only because they may shade a mesh below them. They are
    not entities, and none is also in `chunks`.
    """

    def __init__(self, world: voxelecs.VoxelWorld) -> None:
        super().__init__(world)
        self.voxels, self._viewers = world.resource(VoxelMap), world.resource(Viewers)
        self.chunks, self.shadow_casters = world.chunks, ChunkTable(world, entities=False)
        self.tables = self.chunks, self.shadow_casters
        self._shaded = self.shadow_casters.add_column((np.int64, 3))  # the chunk for which each was loaded
        self._unload_calls: Calls = iter(())
        self._none_failed = chunk_map.new_slots(1)
        self.limits = np.array([(-_ENDLESS,) * 3, (_ENDLESS,) * 3], np.int64)  # the first chunk and the end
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
        """Create chunks, or raise their level, unless no region keeps them at that level any more.

        A chunk may be listed several times, as when several viewers want it.
        """
        chunks, wanted = self.chunks, int(level)
        kept = kept_levels(self._viewers.regions, coords)[0] >= wanted
        coords = coords if kept.all() else coords[kept]
        rows = chunks.find(coords)
        rows = rows[rows >= 0]
        raised = distinct(rows[chunks.columns.levels[rows] < wanted])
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
            self.publish(raised[loaded & ~was_active], self.world.changes.activated)

    def lower(self, rows: Rows, levels: Bytes) -> None:
        """Take from rows what their new, lower levels do not have. Those with level 0 are removed."""
        chunks, before = self.chunks, self.chunks.columns.levels[rows]
        staying = rows[levels == int(Interest.SUPPORT)]  # `announce_unloading` deactivates those that go
        staying = self.active(chunks.filter(staying, having=WorkFlag.ANNOUNCED))
        self.publish(staying, self.world.changes.deactivated)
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
            self._unload_calls = itertools.chain(
                self._calls(self.active(announced), self.world.changes.deactivated),
                self._calls(announced, self.world.changes.unloading, self.world.on_unloaded),
            )
            self.finish_announcing()
            count += len(part)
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
        if any(table.count_flag(WorkFlag.TAKEN_FOR_AIR) for table in self.tables):
            parts = [
                table.coords_of(table.select(Phase.FAILED, lacking=ChunkFlag.LOADED)) for table in self.tables
            ]
            coords = np.concatenate(parts)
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
        rows = self.chunks.select(having=ChunkFlag.BLOCKED)
        if len(rows) and not everyone:
            rows = rows[: neighbours.keep_unblocked(self.availability(), rows, self.chunks.columns.awaited)]
        self.chunks.update(rows, off=ChunkFlag.BLOCKED)

    # Failures

    def retry(self, coords: Coords, with_meshes: bool = True) -> None:
        """Try again those of some chunks that have failed: to load, or also to be meshed."""
        for table in self.tables:
            if table.count(Phase.FAILED):
                rows = table.find(coords)
                skipped = 0 if with_meshes else ChunkFlag.LOADED
                table.mark_dirty(table.filter(rows[rows >= 0], Phase.FAILED, lacking=skipped), urgent=True)

    def forget_failures(self, table: ChunkTable, rows: Rows) -> None:
        """Rows have arrived or are going. Meshes that took any of them for air are out of date."""
        if table.count_flag(WorkFlag.TAKEN_FOR_AIR):
            failed = table.filter(rows, having=WorkFlag.TAKEN_FOR_AIR)
            table.update(failed, off=WorkFlag.TAKEN_FOR_AIR)
            for coord in table.places(failed):
                self.voxels.dirty.note_chunk(coord)

    # Telling the game

    def active(self, rows: Rows) -> Rows:
        """Those of some loaded rows that are in a viewer's range."""
        return rows[self.chunks.columns.levels[rows] >= _ACTIVE]

    def publish(self, rows: Rows, *signals: Signal[Any]) -> None:
        """Emit signals for some rows: those of the change feed once, and the world's own for each chunk."""
        for handler, event in self._calls(rows, *signals):
            self.call(handler, event)

    def in_parts(self, rows: Rows, signal: Signal[ChunkEvent]) -> Iterator[Rows]:
        """All the rows at once; or, if a signal has handlers, one at a time until the budget is spent."""
        if not signal.handlers and len(rows):
            yield rows
            return
        for index in range(len(rows)):
            yield rows[index : index + 1]
            if self._context.budget.spent:
                return

    def _calls(self, rows: Rows, *signals: Signal[Any]) -> Calls:
        chunks, world = self.chunks, self.world
        for signal in [signal for signal in signals if signal.handlers and len(rows)]:
            events: Iterable[object] = map(self._event_for, rows.tolist())
            if signal not in (world.on_generated, world.on_shown, world.on_unloaded):
                events = [ChunkBatch(rows.copy(), chunks.coords_of(rows), chunks.entities[rows])]
            for event in events:  # a handler may disconnect a later one
                yield from ((handler, event) for handler in signal.handlers if handler in signal.handlers)

    def _event_for(self, row: int) -> ChunkEvent:
        coord, mesh = self.chunks.columns.refs[row].place, self.chunks.columns.meshes[row]
        return ChunkEvent(coord, self.chunks.entity(row), coord in self.voxels.edit_cache.index, mesh)

    def _take_over_shadow_casters(self, new: Rows) -> None:
        """New chunks that were shadow casters keep their voxels, or their failure."""
        chunks, shadow_casters = self.chunks, self.shadow_casters
        old = shadow_casters.find(chunks.coords_of(new))
        new, old = new[old >= 0], old[old >= 0]
        if not len(old):
            return
        for flag in (ChunkFlag.URGENT, WorkFlag.TAKEN_FOR_AIR):
            chunks.update(new[(shadow_casters.columns.flags[old] & flag) != 0], on=flag)
        for row, error in zip(new.tolist(), shadow_casters.columns.errors[old].tolist(), strict=True):
            if error is not None:
                chunks.fail(row, error)
        shadow_casters.remove(old)

    def _drop_meshes(self, rows: Rows) -> None:
        chunks, columns = self.chunks, self.chunks.columns
        chunks.interrupt(loaded := chunks.filter(rows, having=ChunkFlag.LOADED))
        chunks.presenter.leave(chunks, rows)
        for node in filter(None, columns.next_nodes[rows].tolist()):
            chunks.presenter.hide(node)
        chunks.stats.meshes_disposed += int(np.count_nonzero(columns.meshes[rows]))
        for column in (columns.meshes, columns.pending_meshes, columns.nodes, columns.next_nodes):
            column[rows] = None
        chunks.update(rows, off=_MESH_FLAGS)
        chunks.requeue(loaded)

    def _remove(self, table: ChunkTable, rows: Rows) -> None:
        if len(rows):
            self.forget_failures(table, rows)
            places, coords = table.places(rows), table.coords_of(rows)
            table.remove(rows)
            self.voxels.evict(places, coords)
            self.unblock(everyone=True)

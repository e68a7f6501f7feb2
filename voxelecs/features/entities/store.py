"""`EntityStore`: knows which saved entities are loaded, and writes them to their chunks' blobs."""

from __future__ import annotations

from collections.abc import Collection

import esper
from msgspec import Raw

import voxelecs
from voxelecs import Body, EntityError, Persistent, RawVoxels, Resource, Signal, VoxelWorld
from voxelecs.checks import Point
from voxelecs.features.entities.group import Group, Listed
from voxelecs.features.entities.index import EntityIndex
from voxelecs.features.entities.needed_kernels import NeededKernels
from voxelecs.features.entities.records import DECODE_ERRORS, KEY, Home, decode_record
from voxelecs.features.entities.registry import Registry
from voxelecs.features.entities.riders import Riders
from voxelecs.features.entities.update import Contents, Update

_open: list[EntityStore] = []  # oldest first


class _Sentinel:
    """Marks an entity that no game deletes by itself. If it is gone, esper has been emptied."""


class EntityStore(Resource):
    """Main thread only. Apart from `save`, `placed_in` and `close`, it needs the world's esper context.

    A loaded entity stays in its blob. Every save first writes all the loaded ones, in one update, and takes
    each out of the blob that it has left. So every save has each entity exactly once.

    Attributes:
        loaded_ids: Those of the entities that are in esper and in the save. One that the game has deleted
            stays here until the next save, so that it is not loaded again.
        departures: How many times entities have left that set.
        departed_at: By id, what `departures` became when an entity left. Say that a job reads a pig from a
            blob, and the game deletes that pig and saves before the job's result is used: the pig must not
            be loaded. The loader empties this when it has no read under way.
        is_search_due: Whether to look for entities that stand in unloaded space, as is done after each save.
        to_announce: By entity, those that are owed an `on_loaded`: they have just been loaded, or they have
            had `on_unloading` and may yet stay.
    """

    def __init__(self, world: VoxelWorld) -> None:
        super().__init__(world)
        self._voxels, self.registry = world.resource(RawVoxels), Registry(world)
        self.on_loaded: Signal[int] = Signal(self.call)
        self.on_unloading: Signal[int] = Signal(self.call)
        self.loaded_ids: set[int] = set()
        self._homes: dict[int, Home] = {}  # these two are for `Update`
        self._just_loaded: dict[int, Home] = {}
        self.departures, self.is_search_due = 0, False
        self.departed_at: dict[int, int] = {}
        self.to_announce: dict[int, Persistent] = {}
        self._last_saved: Contents | None = None
        self.index, self.riders = EntityIndex(world), Riders(world)
        self._kernels = NeededKernels(world)
        with self.in_esper_context():
            self._sentinel = esper.create_entity(sentinel := _Sentinel()), sentinel
        self.connect(self._voxels.before_snapshot, lambda _: self.save())
        self.connect(world.changes.closing, lambda _: self.announce_unloading(self.loaded()))
        self.require_system(voxelecs.EntitySystem)
        _open.append(self)

    @property
    def has_blobs(self) -> bool:
        """Whether the save may have any entity."""
        return self._kernels.is_noted

    @property
    def was_cleared(self) -> bool:
        """Whether the game has emptied esper. That ends a level or a test, and must not empty the save."""
        return esper.try_component(self._sentinel[0], _Sentinel) is not self._sentinel[1]

    @property
    def needs_tick(self) -> bool:
        return bool(self.departed_at or self.riders) or self.was_cleared

    def start_again(self) -> None:
        """Once esper has been emptied, count the entities that it had as unloaded."""
        self._sentinel = esper.create_entity(sentinel := _Sentinel()), sentinel
        self._forget(self.loaded_ids.difference(self.loaded().ids))
        self.to_announce.clear()

    def group(self, listed: Listed) -> Group:
        """Those of some entities that are this world's, and that still have that `Persistent`."""
        return self._group([pair for pair in listed if esper.try_component(pair[0], Persistent) is pair[1]])

    def loaded(self) -> Group:
        return self._group(esper.get_component(Persistent))

    def placed_in(self, lo: Point, hi: Point) -> list[int]:
        """The entities with no `Body` whose `Persistent.position` is in a box."""
        (x0, y0, z0), (x1, y1, z1) = lo, hi
        with self.in_esper_context():
            inside = [
                (entity, marker)
                for entity, marker in esper.get_component(Persistent)
                if (at := marker.position) and x0 <= at[0] < x1 and y0 <= at[1] < y1 and z0 <= at[2] < z1
            ]
            group = self._group(inside)
        return list(set(group.entities).difference(group.places.with_body))

    def load(self, id: int, record: Raw, home: Home) -> None:
        """Make an entity that is not loaded. `announce` tells the game."""
        try:
            entity = self.registry.create(id, decode_record(record))
        except DECODE_ERRORS as cause:
            message = f"cannot be loaded, and stays in the save: {cause}"
            self.registry.errors.append(EntityError(None, id, "Body or Persistent", None, message))
            return
        self.loaded_ids.add(id)
        self._just_loaded[id] = home
        self.index.add(id, entity)
        self.riders.add(entity)
        self.to_announce[entity] = esper.component_for_entity(entity, Persistent)

    def announce(self, most: int) -> int:
        """A step: emit `on_loaded`."""
        count = 0
        self.report_errors()
        while self.to_announce and count < most:
            marker = self.to_announce.pop(entity := next(iter(self.to_announce)))
            if esper.entity_exists(entity) and esper.try_component(entity, Persistent) is marker:
                self.on_loaded.emit(entity)
            count += 1
        return count

    def announce_unloading(self, group: Group) -> None:
        """Emit `on_unloading`, for entities that have had `on_loaded` or were made by the game."""
        for entity, marker in zip(group.entities, group.markers, strict=True):
            if self.on_unloading.handlers and entity not in self.to_announce and esper.entity_exists(entity):
                self.to_announce[entity] = marker
                self.on_unloading.emit(entity)

    def unload(self, group: Group) -> None:
        """Write entities to their blobs, and delete them."""
        contents = self.registry.encode(group, is_all=False)
        self._submit(contents, contents.ids)
        self.index.note_unloaded(group.markers)
        self._delete(group)
        self.report_errors()

    def save(self) -> None:
        """Write every loaded entity, and take the deleted ones out, for the snapshot that comes next."""
        with self.in_esper_context():
            self._write_all()
            if self.registry.errors:
                self.report_errors()
                self._write_all()  # a handler of `on_error` may have changed both voxels and entities

    def report_errors(self) -> None:
        while self.registry.errors:
            self.report(self.registry.errors.pop(0))

    def close(self) -> None:
        if not self.closed:
            with self.in_esper_context():
                self._delete(self.loaded())
                if not self.was_cleared:
                    esper.delete_entity(self._sentinel[0], immediate=True)
                esper.get_component(Persistent)  # esper keeps them, and so the world, until its next query
            _open.remove(self)
            super().close()

    def _group(self, listed: Listed, bodies: tuple[list[int], bytes] = ([], b"")) -> Group:
        # A forked child has its parent's stores too, and their worlds count as closed.
        peers = [each.world for each in _open if each.esper_context == self.esper_context]
        default = min(
            peers, key=lambda world: (world.closed and world is not self.world, not world.saves.path)
        )
        return Group(self.world, listed, default is self.world, bodies)

    def _write_all(self) -> None:
        bodies = (
            self.world.bodies.snapshot() if "bodies" in vars(self.world) else ([], b"")
        )  # it may have none
        group, ids = self._group(esper.get_component(Persistent), bodies), set[int]()
        self.index.make_ids_unique(group, ids)
        contents = self.registry.encode(group, is_all=True)
        deleted = set() if self.was_cleared else self.loaded_ids - ids
        if deleted or contents != self._last_saved:
            self._submit(contents, deleted)
            self.loaded_ids |= ids
            self._last_saved = contents
        self.is_search_due = bool(ids)

    def _submit(self, contents: Contents, gone: Collection[int]) -> None:
        if contents.ids or gone:
            self._kernels.add(contents)
            update, self._just_loaded = Update(contents, self._homes, self._just_loaded, gone), {}
            self._voxels.update_blobs(KEY, update, contents.nbytes + 1)
        if gone:
            self._forget(gone)

    def _forget(self, ids: Collection[int]) -> None:
        self.departures, self._last_saved = self.departures + 1, None
        self.departed_at.update(dict.fromkeys(ids, self.departures))
        self.loaded_ids.difference_update(ids)
        for each in ids:
            self.index.remove(each)

    def _delete(self, group: Group) -> None:
        for entity in group.entities:
            body = esper.try_component(entity, Body)
            if body is not None and body.node is not None and not body.node.is_empty():
                body.node.detach_node()
            self.to_announce.pop(entity, None)
            esper.delete_entity(entity, immediate=True)

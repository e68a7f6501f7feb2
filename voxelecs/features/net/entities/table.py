"""`EntityTable`: finds what has happened to a server's replicated entities.

Its long tasks are generators, which yield after some tens of microseconds of work.
"""

from __future__ import annotations

import secrets
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import esper

from voxelecs import Body, Persistent
from voxelecs.component_watch import ComponentWatch
from voxelecs.components.replicated import Replicated
from voxelecs.encoding.values import encode
from voxelecs.features.net.entities.entry import Entry
from voxelecs.features.net.entities.grid import Grid
from voxelecs.features.net.entities.messages import MAX_COMPONENTS, MAX_ENTITY_BYTES
from voxelecs.features.net.payloads import PayloadTypes
from voxelecs.features.net.wire import NetworkError

if TYPE_CHECKING:
    from voxelecs.features.net.player import Player
    from voxelecs.features.net.server_end import ServerEnd

_WORK_A_YIELD = 48  # in looks at an entity that is at rest
_MOVE_WORK, _CHANGE_WORK, _REFRESH_WORK, _BYTES_A_WORK = 4, 12, 24, 64
_AWAKE_SECONDS = 2.0

_tables: list[weakref.ref[EntityTable]] = []  # of the open servers, oldest first


@dataclass
class Changes:
    """What has happened between two rounds of updates.

    Attributes:
        jumped: New entries and those that teleported, whose range must be tested at once.
        components: Those that came or changed, by name, and with None those that went.
    """

    gone: set[Entry] = field(default_factory=set)
    jumped: set[Entry] = field(default_factory=set)
    moved: set[Entry] = field(default_factory=set)
    components: dict[Entry, dict[str, bytes | None]] = field(default_factory=dict)


class EntityTable:
    """Main thread only, in the world's esper context.

    Attributes:
        entries: By esper entity.
        players: By esper entity.
        watched: The entries that some client has in range.
        awake: Those of them that have changed lately, have just come into range, or are players.
        version: Rises whenever an entry comes, goes or moves.
        errors: For the caller to report, once its own state is consistent: a handler may do anything.
    """

    def __init__(self, server: ServerEnd) -> None:
        self._server, self._world = server, server.world
        self.types, self.grid, self.changes = PayloadTypes(), Grid(), Changes()
        self.entries: dict[int, Entry] = {}
        self.by_id: dict[int, Entry] = {}
        self.players: dict[int, Player] = {}
        self.watched: set[Entry] = set()
        self.awake: set[Entry] = set()
        self.version = 0
        self.errors: list[NetworkError] = []
        kinds: tuple[type, ...] = Replicated, Body, Persistent
        self._watches = {kind: ComponentWatch(kind) for kind in kinds}
        self._foreign: set[int] = set()  # marked entities of other worlds
        self._keys: set[int] = set()
        self._last_key = 0
        _tables.append(weakref.ref(self))

    def close(self) -> None:
        _tables[:] = [each for each in _tables if each() not in (None, self)]
        self._watches.clear()  # or they would note every new body for as long as the game keeps the server

    def add_type(self, kind: type, name: str | None) -> str:
        name = self.types.add(kind, name).name
        self._watches.setdefault(kind, ComponentWatch(kind))
        return name

    def follow_esper(self, with_foreign: bool) -> Iterator[None]:
        """Refresh the entities that have gained or lost a component that matters."""
        touched = set(self._foreign) if with_foreign else set()
        for kind, watch in self._watches.items():
            watch.update(self.entries if kind is Replicated else ())  # `refresh` covers the others' holders
            touched |= watch.touched
            watch.touched.clear()
        work = 0
        for entity in touched:
            work += _REFRESH_WORK if self.refresh(entity) else 2
            if work >= _WORK_A_YIELD:
                work = 0
                yield

    def refresh(self, entity: int) -> Entry | None:
        """Make, update or drop an entity's entry."""
        marker = esper.try_component(entity, Replicated) if esper.entity_exists(entity) else None
        entry = self.entries.get(entity)
        self._foreign.discard(entity)
        if marker is None:
            if entry is not None:
                self._drop(entry)
            return None
        body, saved = esper.try_component(entity, Body), esper.try_component(entity, Persistent)
        is_ours = ((body or saved or marker).world or marker.world or self._default_world()) is self._world
        if entry is not None and not (is_ours and entry.marker is marker):
            self._drop(entry)
        if not is_ours:
            self._foreign.add(entity)
            return None
        if body is not None:
            len(self._world.bodies)  # this gives a new body the clock of the others
        is_new = entity not in self.entries
        entry = self._new_entry(entity, marker, saved) if is_new else self.entries[entity]
        entry.anchor, entry.body = body or saved or marker, body
        parts: tuple[object, ...] = esper.components_for_entity(entity)
        entry.parts = [each for each in parts if type(each) in self.types.by_kind]
        for part in parts:  # it may be the first of its class, whose removal nothing would note yet
            if part is not marker and (watch := self._watches.get(type(part))):
                watch.update(())
        self._encode_components(entry)
        if is_new:
            place = marker.position if entry.name is not None else entry.anchor.position or marker.position
            entry.start(self._server.now if body is None else body.storage.shared.time, place, marker.heading)
            self.grid.add(entry)
            entry.moved_in = self.version = self.version + 1
            self.changes.jumped.add(entry)
        return entry

    def look_at(self, entries: list[Entry]) -> Iterator[None]:
        """Find the changes that were made in place, which esper does not see."""
        work, world, default, now = 0, self._world, self._default_world(), self._server.now
        for entry in entries:
            if work >= _WORK_A_YIELD:
                yield
                work, now = 0, self._server.now
            marker, anchor, body = entry.marker, entry.anchor, entry.body
            is_ours = (anchor.world or marker.world or default) is world
            if not entry.is_alive or not (is_ours or self.refresh(entry.entity) is entry):
                continue
            work += 1
            if entry.name is None:
                position, time = anchor.position or marker.position, body.storage.shared.time if body else now
                if position == entry.position and marker.heading == entry.heading:
                    entry.seen_at, entry.snaps = time, marker.snaps
                    if now > entry.changed_at + _AWAKE_SECONDS:
                        self.awake.discard(entry)
                else:
                    work += _MOVE_WORK
                    stamp, moving, jumped = entry.move(time, position, marker.heading, body)
                    self.note_move(entry, stamp, moving, jumped or entry.snaps != marker.snaps)
                    entry.snaps = marker.snaps
                    self._wake(entry)
            if entry.parts:
                seen = _encoded(entry.parts)
                work += len(seen or b"") // _BYTES_A_WORK
                if seen is None or seen != entry.parts_seen:
                    work += _CHANGE_WORK * len(entry.parts)
                    self._encode_components(entry)

    def note_move(self, entry: Entry, stamp: int, moving: int, jumped: bool) -> None:
        """For after an entry's position or heading has been set."""
        entry.pack(stamp, moving, jumped)
        self.grid.move(entry)
        entry.moved_in = self.version = self.version + 1
        self.changes.moved.add(entry)
        if jumped:
            self.changes.jumped.add(entry)

    def _wake(self, entry: Entry) -> None:
        entry.changed_at = self._server.now
        if entry.watchers:
            self.awake.add(entry)

    def _default_world(self) -> Any:
        """That of the oldest open server in the esper context."""
        servers = (table._server for each in _tables if (table := each()))  # noqa: SLF001
        return next((each.world for each in servers if each.esper_context == esper.current_world), None)

    def _new_entry(self, entity: int, marker: Replicated, saved: Persistent | None) -> Entry:
        player = self.players.get(entity)
        if player is not None and esper.try_component(entity, type(player)) is not player:
            player = None  # `esper.clear_database` has given its number to another entity
        id = player.id if player else saved.id if saved else None
        if id is not None and (holder := self.by_id.get(id)) is not None:
            self.refresh(holder.entity)  # it may be this saved entity as it was before it unloaded
        while id is None or id in self.by_id:
            id = secrets.randbits(63)
        while self._last_key in self._keys:
            self._last_key = (self._last_key + 1) % 2**32
        entry = Entry(entity, self._last_key, id, player.name if player else None, marker)
        self.entries[entity] = self.by_id[id] = entry
        self._keys.add(entry.key)
        self._last_key = (self._last_key + 1) % 2**32
        return entry

    def _drop(self, entry: Entry) -> None:
        del self.entries[entry.entity], self.by_id[entry.id]
        self._keys.remove(entry.key)
        self.grid.remove(entry)
        entry.is_alive, entry.parts = False, []
        self.changes.gone.add(entry)
        self.version += 1

    def _encode_components(self, entry: Entry) -> None:
        """A component with a wrong value is reported once while it stays wrong, and keeps its last value."""
        old, wrong, room = entry.components, set(), MAX_ENTITY_BYTES
        new: dict[str, bytes] = {}
        for part in entry.parts:
            kind = self.types.by_kind[type(part)]
            name, room_left = kind.name, room - len(kind.name)
            try:
                if len(new) == MAX_COMPONENTS:
                    raise ValueError(f"an entity may have {MAX_COMPONENTS} replicated components")
                data = old.get(name)
                if data is None or len(data) > room_left or data != _encoded(part):
                    data = kind.encode(part, max(room_left, 0))
            except (TypeError, ValueError) as cause:
                wrong.add(name)
                if name not in entry.reported:
                    self.errors.append(NetworkError(f"entity {entry.entity}: {name} was not sent: {cause}"))
                if (data := old.get(name)) is None or len(data) > room_left or len(new) == MAX_COMPONENTS:
                    continue
            new[name], room = data, room_left - len(data)
        entry.components, entry.reported, entry.parts_seen = new, frozenset(wrong), _encoded(entry.parts)
        if new == old:
            return
        self._wake(entry)
        if entry.watchers or entry in self.changes.components:
            differing = {name: new.get(name) for name in old | new if old.get(name) != new.get(name)}
            self.changes.components.setdefault(entry, {}).update(differing)


def _encoded(value: object) -> bytes | None:
    try:
        return encode(value)
    except Exception:  # checking finds the cause
        return None

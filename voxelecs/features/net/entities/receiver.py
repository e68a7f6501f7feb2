"""`EntityReceiver`: a client's copies of the entities that its server sends."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import esper

from voxelecs import Signal
from voxelecs.components.replicated import Remote
from voxelecs.features.net.entities.copies import Copy, Motion, Nodes, unpack
from voxelecs.features.net.entities.messages import MAX_COMPONENTS, Entities, State
from voxelecs.features.net.payloads import REPORT_AFTER, PayloadType, PayloadTypes
from voxelecs.features.net.wire import NetworkError, ProtocolError

if TYPE_CHECKING:
    from voxelecs.features.net.client_end import ClientEnd

MAX_ENTITIES, MAX_BYTES = 8192, 2**26  # what a server may make a client hold; the bytes are of components
_MAX_UNKNOWN = 1024  # names of components that the game has not registered


class EntityReceiver:
    """Main thread only. `ClientEntities` describes the signals."""

    def __init__(self, client: ClientEnd) -> None:
        self.on_appear: Signal[int] = Signal(client.call)
        self.on_change: Signal[int] = Signal(client.call)
        self.on_disappear: Signal[int] = Signal(client.call)
        self._client, self._types, self._nodes = client, PayloadTypes(), Nodes(client.world)
        self.copies: dict[int, Copy] = {}  # by key
        self.by_id: dict[int, Copy] = {}
        self._own: Copy | None = None
        self._unannounced: dict[Copy, None] = {}
        self._unknown: set[str] = set()
        self._unreported: dict[str, float] = {}  # when each of those first came
        self._bytes = 0

    @property
    def own_entity(self) -> int | None:
        return None if self._own is None else self._own.entity

    def add_type(self, kind: type, name: str | None) -> None:
        """Register a class, and give it to the entities that came with it. Raises `ProtocolError` too."""
        if kind is Remote:
            raise ValueError("Remote cannot be replicated; every copy has one")
        is_new = kind not in self._types.by_kind
        new = self._types.add(kind, name)
        self._unreported.pop(new.name, None)
        self._unknown.discard(new.name)
        for copy in self.copies.values() if is_new else ():
            if new.name in copy.components:
                self._set(copy, new, copy.components[new.name])

    def start(self) -> None:
        """For each join."""
        self._own = self.by_id[self._client.id] = Copy(self._client.id, None)

    def clear(self) -> None:
        """For when the connection has ended."""
        copies, own = list(self.copies.values()), self._own
        self.copies, self.by_id = {}, {}
        try:
            for copy in copies:
                if copy is not own:
                    self._remove(copy)
        finally:  # a handler may close the world
            for copy in copies if own is None else (*copies, own):
                copy.delete()
            self._own, self._bytes, self._unannounced = None, 0, {}

    def receive(self, message: Entities) -> None:
        copies, now = self.copies, self._client.now
        for key in message.gone:
            gone = self._known(key)
            del copies[key]
            self._remove(gone)
            if copies is not self.copies:  # a handler has closed the client
                return
        changed = [self._take_state(state) for state in message.states]
        for change in message.changes:
            changed.append(copy if self._update(copy := self._known(change.key), change.components) else None)
        for key, *update in unpack(message.motions):
            if (motion := self._known(key).motion) is not None:
                motion.track.add(now, *update)
        for each in changed if self.on_change.handlers else ():
            is_news = each not in self._unannounced or not self.on_appear.handlers
            if each is not None and is_news and each.exists:
                self.on_change.emit(each.entity)

    def step(self, most: int) -> int:
        """A step for `Budget.repeat`: announce new entities, and report unregistered components."""
        count = 0
        while self._unannounced and self.on_appear.handlers and count < most:
            del self._unannounced[copy := next(iter(self._unannounced))]
            count += 1
            if copy.exists:
                self.on_appear.emit(copy.entity)
        while self._unreported and count < most:
            name, came = next(iter(self._unreported.items()))
            if self._client.now <= came + REPORT_AFTER:
                break
            del self._unreported[name]
            count += 1
            problem = f"the server has sent the component {name!r}; it is kept until it is registered"
            self._client.report(NetworkError(problem))
        return count

    def place_nodes(self) -> None:
        self._nodes.place()

    def _known(self, key: int) -> Copy:
        if (copy := self.copies.get(key)) is None:
            raise ProtocolError(f"an update for the entity with key {key}, which was never sent")
        return copy

    def _take_state(self, state: State) -> Copy | None:
        """Returns the copy, if the game should hear that it has changed."""
        ((key, stamp, moving, *pose),) = unpack(state.motion)
        copy = self.copies.get(key)
        is_news = copy is not None or state.is_own
        if copy is None:
            if len(self.copies) >= MAX_ENTITIES:
                raise ProtocolError(f"more than {MAX_ENTITIES:,} entities")
            if not state.is_own:
                motion = Motion(self._client, self._nodes, stamp, *pose)
                copy = Copy(state.id, Remote(state.id, self._client.world, state.name, motion), motion)
                self.by_id[state.id], self._unannounced[copy] = copy, None
            elif (copy := self._own) is None or copy.is_sent:
                raise ProtocolError("a second entity for the client's own player")
            self.copies[key], copy.is_sent = copy, True
        elif copy.motion is not None:
            copy.motion.track.add(self._client.now, stamp, moving, *pose)
        has_changed = self._update(copy, {**dict.fromkeys(copy.components), **state.components})
        return copy if has_changed and is_news else None

    def _update(self, copy: Copy, components: Mapping[str, bytes | None]) -> bool:
        """Returns whether a registered component has come, changed or gone."""
        has_changed = False
        for name, data in components.items():
            if data == (old := copy.components.get(name)):
                continue
            self._bytes += _size(name, data) - _size(name, old)
            if data is None:
                del copy.components[name]
            else:
                copy.components[name] = data
            if (kind := self._types.by_name.get(name)) is not None:
                self._set(copy, kind, data)
                has_changed = True
            elif name not in self._unknown:
                self._unknown.add(name)
                self._unreported[name] = self._client.now
        if self._bytes > MAX_BYTES:
            raise ProtocolError(f"more than {MAX_BYTES:,} bytes of components")
        if len(copy.components) > MAX_COMPONENTS or len(self._unknown) > _MAX_UNKNOWN:
            raise ProtocolError("too many kinds of component")
        return has_changed

    def _set(self, copy: Copy, kind: PayloadType, data: bytes | None) -> None:
        try:
            component = None if data is None else kind.decode(data)
        except ValueError as error:
            raise ProtocolError(f"an invalid {kind.name}: {error}") from error
        if copy.exists and data is None:
            esper.try_remove_component(copy.entity, kind.kind)
        elif copy.exists:
            esper.add_component(copy.entity, component)

    def _remove(self, copy: Copy) -> None:
        if copy is self._own:  # the server's game has stopped replicating it
            copy.is_sent = False
            if self._update(copy, dict.fromkeys(copy.components)):
                self.on_change.emit(copy.entity)
            return
        self._bytes -= sum(map(_size, copy.components, copy.components.values()))
        if self.by_id.get(copy.id) is copy:
            del self.by_id[copy.id]
        is_announced = self._unannounced.pop(copy, True) or not self.on_appear.handlers
        try:
            if is_announced and copy.exists:
                self.on_disappear.emit(copy.entity)
        finally:
            copy.delete()


def _size(name: str, data: bytes | None) -> int:
    return 0 if data is None else len(name) + len(data)

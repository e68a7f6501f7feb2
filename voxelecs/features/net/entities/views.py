"""What a game sees of the replicated entities: `server.entities` and `client.entities`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from voxelecs import checks
from voxelecs.components.replicated import Remote

if TYPE_CHECKING:
    from voxelecs.features.net.client_end import ClientEnd
    from voxelecs.features.net.server_end import ServerEnd


class ServerEntities:
    """A server's replicated entities, as `server.entities`. Main thread only."""

    def __init__(self, server: ServerEnd) -> None:
        self._server, self._table = server, server.entities.table

    def get(self, id: int) -> int | None:
        """The esper entity that clients know by this `Remote.id`. None if it is deleted or unloaded."""
        self._server.check()
        id = checks.integer(id, "id")
        with self._server.in_esper_context():
            known = None if self._server.closed else self._table.by_id.get(id)
            return known.entity if known and self._table.refresh(known.entity) is known else None

    def id_of(self, entity: int) -> int | None:
        """An entity's `Remote.id`. None unless this server replicates it."""
        self._server.check()
        entity = checks.integer(entity, "entity")
        with self._server.in_esper_context():
            entry = None if self._server.closed else self._table.refresh(entity)
        return None if entry is None else entry.id


class ClientEntities:
    """The entities in a client's range, as `client.entities`. Main thread only.

    Iterating gives `(entity, Remote)` for each, and `len` counts them. The client's own player is not one.

    Attributes:
        on_appear: The esper entity, in the tick, when it has come into range, with its components. One that
            comes while no handler is connected is announced as soon as one is.
        on_change: The esper entity, in the tick, when components have come, changed or gone. It fires for the
            client's own entity too.
        on_disappear: The esper entity, just before it is deleted: it has left the range or the server, or the
            connection has ended.
    """

    def __init__(self, client: ClientEnd) -> None:
        self._client, self._receiver = client, client.entities
        self.on_appear, self.on_change = self._receiver.on_appear, self._receiver.on_change
        self.on_disappear = self._receiver.on_disappear

    def __iter__(self) -> Iterator[tuple[int, Remote]]:
        with self._client.in_esper_context():
            found = [(c.entity, c.remote) for c in self._receiver.copies.values() if c.remote and c.exists]
        return iter(found)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    @property
    def players(self) -> list[tuple[int, Remote]]:
        """`(entity, Remote)` for each of the other players in range."""
        return [(entity, remote) for entity, remote in self if remote.name is not None]

    def get(self, id: int | None) -> int | None:
        """The esper entity with this `Remote.id`, or the client's own for its id. None if out of range."""
        copy = None if id is None else self._receiver.by_id.get(checks.integer(id, "id"))
        with self._client.in_esper_context():
            found = copy.entity if copy is not None and copy.exists else None
        return found

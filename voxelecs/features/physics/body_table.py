"""`BodyTable`: one world's `Body` components in one array, kept in step with esper."""

from __future__ import annotations

import operator
from itertools import compress, repeat
from typing import Any

import esper
import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs.components.body import Body, SharedStorage
from voxelecs.components.body_state import CARRIER, CARRY, COLUMNS
from voxelecs.interrupts import uninterrupted


class _Unused:
    """No entity has this component. esper gives the same empty list for it until any entity changes."""


def _esper_state() -> tuple[dict[int, dict[type, Any]], set[int], set[int]]:
    """Each entity's components, the entities that have a `Body`, and those that await a deferred delete.

    esper tells nobody of changes, and its public queries take a Python call for each entity.
    """
    return esper._entities, esper._components.get(Body, set()), esper._dead_entities  # noqa: SLF001


class BodyTable:
    """A row for each entity that has a `Body` of one world. Rows move when others leave.

    Attributes:
        rows: (N, `COLUMNS`); see `body_state`. Each body's `storage.row` is a view of it.
        entities: (N,): each row's entity.
        bodies: Each row's component.
        version: Rises when rows come, go or move. Those two arrays are then replaced.
        departed: If it is a list, the entities whose rows go are added to it.
    """

    def __init__(self, world: Any) -> None:
        self._world = world
        self.rows = self._all_rows = np.empty((0, COLUMNS))
        self.entities = self._all_entities = np.empty(0, np.int64)
        self.bodies: list[Body] = []
        self.shared, self.version = SharedStorage(), 0
        self.departed: list[int] | None = None
        self._row_of: dict[int, int] = {}  # by entity
        self._seen: dict[int, Body] = {}  # by entity; also those of other worlds, and those being deleted
        self._token: object = None

    def __len__(self) -> int:
        return len(self.bodies)

    def __contains__(self, body: Body) -> bool:
        return body.storage.shared is self.shared

    def rows_of(self, entities: ArrayLike) -> NDArray[np.int64]:
        """The row of each entity, or -1."""
        listed = np.asarray(entities, np.int64).tolist()
        return np.fromiter(map(self._row_of.get, listed, repeat(-1)), np.int64, len(listed))

    def is_alive(self, entity: int) -> bool:
        """Whether an entity has a row, and would keep it in a `refresh`."""
        has_row = entity in self._row_of and esper.entity_exists(entity)
        return has_row and esper.try_component(entity, Body) is self._seen[entity]

    def refresh(self) -> None:
        """Follow the current esper context. It looks at each body only if some entity has changed."""
        token = esper.get_component(_Unused)
        components, having, dead = _esper_state()
        # A deferred delete stays in esper until the game next calls esper.process(), which may be never.
        doomed = self._row_of.keys() & dead if len(dead) < len(self) else dead.intersection(self._row_of)
        if token is not self._token:
            held = map(dict.get, map(components.get, self._seen, repeat({})), repeat(Body))
            changed = list(compress(self._seen, map(operator.is_not, held, self._seen.values())))
            if changed or doomed or len(having) != len(self._seen):
                self._update(changed, doomed)
            self._token = token
        elif doomed:
            self._update([], doomed)

    @uninterrupted
    def clear(self) -> None:
        for entity in self.entities.tolist()[::-1]:
            self._remove(entity)
        self._seen.clear()
        self._publish()

    @uninterrupted
    def _update(self, changed: list[int], doomed: set[int]) -> None:
        components, having, dead = _esper_state()
        gone = sorted(doomed.union(filter(self._row_of.__contains__, changed)))
        for entity in gone:
            self._remove(entity)
        for entity in changed:
            del self._seen[entity]
        count = len(self)
        for entity in sorted(having.difference(self._seen)) if len(having) != len(self._seen) else ():
            body = components[entity][Body]
            if body not in self:  # of two entities with the same body, the second waits for the first to go
                self._seen[entity] = body
                if body.world is self._world and entity not in dead:
                    self._add(entity, body)
        if gone or len(self) != count:
            self._publish()

    def _add(self, entity: int, body: Body) -> None:
        row = len(self)
        if row == len(self._all_rows):
            self._all_rows = np.concatenate([self._all_rows, np.empty((row + 16, COLUMNS))])
            self._all_entities = np.resize(self._all_entities, len(self._all_rows))
            for other, view in zip(self.bodies, self._all_rows, strict=False):
                other.storage.row = view
        self.bodies.append(body)
        self._move_to_row(entity, body, row)
        self.shared.with_nodes |= body.storage.shared.with_nodes
        body.storage.shared = self.shared

    def _remove(self, entity: int) -> None:
        row = self._row_of.pop(entity)
        leaving, last = self.bodies[row], self.bodies.pop()
        leaving.storage.row, leaving.storage.shared = leaving.storage.row.copy(), SharedStorage()
        leaving.storage.row[CARRIER : CARRY + 3] = 0
        if leaving.node is not None:
            self.shared.with_nodes.discard(leaving)
            leaving.storage.shared.with_nodes.add(leaving)
        if last is not leaving:
            self.bodies[row] = last
            self._move_to_row(self._all_entities.item(len(self)), last, row)
        if self.departed is not None:
            self.departed.append(entity)

    def _move_to_row(self, entity: int, body: Body, row: int) -> None:
        self._all_rows[row], self._all_entities[row], self._row_of[entity] = body.storage.row, entity, row
        body.storage.row = self._all_rows[row]

    def _publish(self) -> None:
        self.rows, self.entities = self._all_rows[: len(self)], self._all_entities[: len(self)]
        self.version += 1
        self.shared.changes += 1

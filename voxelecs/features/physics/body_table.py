"""`BodyTable`: one world's `Body` components in one array, kept in step with esper."""

from __future__ import annotations

from itertools import repeat
from typing import Any

import esper
import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs.component_watch import ComponentWatch
from voxelecs.components.body import Body, SharedStorage
from voxelecs.components.body_state import CARRIER, CARRY, COLUMNS
from voxelecs.interrupts import uninterrupted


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
        self._sharing: set[int] = set()  # entities whose body has a row already, for another entity
        self._watch = ComponentWatch(Body)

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
        row = self._row_of.get(entity)
        return row is not None and _body_of(entity) is self.bodies[row]

    def refresh(self) -> None:
        """Follow the current esper context. The time depends on the changes, not on the number of bodies."""
        self._watch.update(self._row_of)
        if self._watch.touched:
            self._update()

    @uninterrupted
    def clear(self) -> None:
        for entity in self.entities.tolist()[::-1]:
            self._remove(entity)
        self._watch = ComponentWatch(Body)
        self._publish()

    @uninterrupted
    def _update(self) -> None:
        touched, changed = sorted(self._watch.touched | self._sharing), False
        self._watch.touched.clear()
        self._sharing.clear()
        for entity in touched:
            if entity in self._row_of and not self.is_alive(entity):
                self._remove(entity)
                changed = True
        for entity in touched:
            body = None if entity in self._row_of else _body_of(entity)
            if body is not None and body in self:
                self._sharing.add(entity)
            elif body is not None and body.world is self._world:
                self._add(entity, body)
                changed = True
        if changed:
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


def _body_of(entity: int) -> Body | None:
    return esper.try_component(entity, Body) if esper.entity_exists(entity) else None

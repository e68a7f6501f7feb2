"""`Overlaps`: which bodies each sensor overlaps, and the signals that tell a game when that changes."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from voxelecs import Signal
from voxelecs.features.physics.body_search import BodyIndex
from voxelecs.features.physics.body_table import BodyTable
from voxelecs.features.physics.kernels.body_index import SWEPT, Integers
from voxelecs.features.physics.kernels.pairs import LASTS, OTHER, SENSOR, find_overlaps
from voxelecs.features.physics.results import Overlap

_SHIFT = 32  # a pair is kept as one number: the sensor's entity << 32 | the other entity


class Overlaps:
    """`detect` queues events after each step, and `announce` emits them once the bodies have stopped moving.

    Each `on_overlap` is followed by one `on_separate`. An overlap that ends, by a deletion, before it has
    been announced gets neither.
    """

    def __init__(self, table: BodyTable, call: Callable[[Any, Any], None]) -> None:
        self.on_overlap: Signal[Overlap] = Signal(call)
        self.on_separate: Signal[Overlap] = Signal(call)
        self._table, self._index = table, BodyIndex()
        self._found = np.empty((0, 3), np.int64)
        self._pairs = np.empty(0, np.int64)  # sorted; as of the last `detect`
        self._events: deque[tuple[bool, int]] = deque()  # whether it begins, and the pair
        self._announced: dict[int, set[int]] = {}  # by sensor

    def __bool__(self) -> bool:
        """Whether there are overlaps, which must end even if the last sensor has gone."""
        return bool(len(self._pairs))

    def of(self, sensor: int) -> list[int]:
        """The table must be up to date."""
        others = np.array(sorted(self._announced.get(sensor, ())), np.int64)
        still_there: list[int] = others[self._table.rows_of(others) >= 0].tolist()
        return still_there

    def detect(self, *, swept: bool) -> None:
        """With `swept`, an overlap that began and ended within the last step counts too."""
        table, index = self._table, self._index
        self._end_for_departed()
        table.departed = []
        index.build(table.rows, SWEPT)
        while (count := find_overlaps(index.arrays, table.rows, swept, index.found, self._found)) > len(
            self._found
        ):
            self._found = np.empty((2 * count, 3), np.int64)
        found = self._found[:count]
        met = table.entities[found[:, SENSOR]] << _SHIFT | table.entities[found[:, OTHER]]
        lasting = np.sort(met[found[:, LASTS] != 0])
        if count != len(lasting) or not np.array_equal(lasting, self._pairs):
            begun = np.sort(np.setdiff1d(met, self._pairs, assume_unique=True))
            self._queue(False, np.setdiff1d(self._pairs, lasting, assume_unique=True))
            self._queue(True, begun)
            self._queue(False, np.setdiff1d(begun, lasting, assume_unique=True))
            self._pairs = lasting
        if not self:
            table.departed = None

    def announce(self) -> None:
        """Emit the queued events. A handler may delete entities, so each event is checked first."""
        self._end_for_departed()
        while self._events:
            begins, pair = self._events.popleft()
            sensor, other = event = Overlap(*divmod(pair, 1 << _SHIFT))
            if begins and self._table.is_alive(sensor) and self._table.is_alive(other):
                self._announced.setdefault(sensor, set()).add(other)
                self.on_overlap.emit(event)
            elif not begins and other in (others := self._announced.get(sensor, set())):
                others.remove(other)
                if not others:
                    del self._announced[sensor]
                self.on_separate.emit(event)

    def _end_for_departed(self) -> None:
        if departed := self._table.departed:
            sensors, others = np.divmod(self._pairs, 1 << _SHIFT)
            ended = np.isin(sensors, departed) | np.isin(others, departed)
            self._queue(False, self._pairs[ended])
            self._pairs = self._pairs[~ended]
            self._table.departed = [] if self else None

    def _queue(self, begins: bool, pairs: Integers) -> None:
        self._events.extend((begins, pair) for pair in pairs.tolist())

"""`Sweeps`: chooses which replicated entities to look at, so that those at rest cost a bounded time."""

from __future__ import annotations

from collections.abc import Iterator

from voxelecs.features.net.entities.entry import Entry
from voxelecs.features.net.entities.table import EntityTable

# The most in one sweep. With more entities than this, their next change is noticed later.
_MAX_RESTING, _MAX_UNSEEN = 1000, 500
_UNSEEN_EVERY = 5  # sweeps
_SLICE = 256


class Sweeps:
    """One sweep looks at each entity that is awake and in some client's range, and at the others in turn."""

    def __init__(self, table: EntityTable) -> None:
        self._table, self._count = table, 0
        self._resting: list[Entry] = []  # those that have yet to have their turn
        self._unseen: list[Entry] = []

    def run(self) -> Iterator[None]:
        table, is_slow_turn = self._table, self._count % _UNSEEN_EVERY == 0
        self._count += 1
        yield from table.follow_esper(with_foreign=is_slow_turn)
        self._resting = self._resting or list(table.watched)
        if is_slow_turn and not self._unseen:
            self._unseen = list(table.entries.values())
        awake = set(table.awake)
        for some in _slices(list(awake), len(awake)):
            yield from table.look_at(some)
        for some in _slices(self._resting, _MAX_RESTING):
            yield from table.look_at([each for each in some if each not in awake])
        for some in _slices(self._unseen, _MAX_UNSEEN):
            yield from table.look_at([each for each in some if not each.watchers])


def _slices(entries: list[Entry], most: int) -> Iterator[list[Entry]]:
    """Take up to `most` off the end of a list."""
    while entries and most:
        count = min(most, _SLICE)
        some, entries[-count:], most = entries[-count:], (), most - count
        yield some

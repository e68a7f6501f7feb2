"""`Interest`: the entities that one client has, and what it has yet to be told of them."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterable, Iterator
from itertools import chain, islice, repeat
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from msgspec import Raw

from voxelecs.checks import Point
from voxelecs.features.net.entities.entry import Entry
from voxelecs.features.net.entities.messages import MAX_GONE, MAX_MOTIONS, MAX_STATES, Entities
from voxelecs.features.net.entities.table import Changes, EntityTable

if TYPE_CHECKING:
    from voxelecs.features.net.player import Player

MARGIN = 8.0  # voxels between the distance at which an entity comes into range and that at which it leaves
_FEW = 16  # new or teleported entities; testing more one by one would cost more than a search
_DISTANCES_A_YIELD = 256
_MAX_MESSAGES = 16  # to one client in one round; more would hold up the others' updates
_MAX_STATE_BYTES = 2**15  # a message takes no more states or changes once it has this many bytes of them

Sphere = tuple[Point, float]  # a viewer's position, and its range
_position_of, _motion_of = attrgetter("position"), attrgetter("motion")


class Round:
    """One round of updates: what has changed, with each change encoded at most once."""

    def __init__(self, changes: Changes, private: set[str]) -> None:
        self.changes, self.changed = changes, set(changes.components)
        self._private = private
        self._encoded: dict[Entry, Raw | None] = {}

    def state(self, entry: Entry, is_own: bool) -> Raw:
        return entry.state(set() if is_own else self._private, is_own)

    def change(self, entry: Entry, is_own: bool) -> Raw | None:
        if is_own:
            return entry.change(self.changes.components[entry], set())
        if entry not in self._encoded:
            self._encoded[entry] = entry.change(self.changes.components[entry], self._private)
        return self._encoded[entry]


class Interest:
    """Main thread only. A congested link's backlog is sets of entries, so only their latest state goes."""

    def __init__(self, player: Player, table: EntityTable, distance: float, most: int) -> None:
        self._player, self._table, self._distance, self._most = player, table, distance, most
        self._in_range: set[Entry] = set()
        self._held: set[Entry] = set()  # those that the client has
        self._to_remove: set[Entry] = set()
        self._to_state: dict[Entry, None] = {}
        self._to_move: set[Entry] = set()
        self._spheres: list[Sphere] = []  # as of the last search
        self._version = 0  # the table's, then
        self._own: Entry | None = None  # the player's, as of the start of the last `update`
        self._is_new, self._is_full = True, False

    def close(self) -> None:
        self._leave(tuple(self._in_range))

    def update(self, round: Round, may_search: bool) -> Iterator[None]:
        """Send a round's changes. It must be given every round, in order."""
        changes, link = round.changes, self._player.link
        if (own := self._table.entries.get(self._player.entity)) is not self._own:
            self._leave(self._in_range & {self._own})  # the client must never have two
            self._own = own
        if changes.gone:
            self._leave(self._in_range & changes.gone)
        if may_search or self._is_new or changes.jumped:
            spheres = [(each.position, min(each.distance, self._distance)) for each in self._player.viewers]
            is_due = may_search and (self._version != self._table.version or spheres != self._spheres)
            if is_due or self._is_new or len(changes.jumped) > _FEW:
                yield from self._search(spheres)
            else:
                self._test(changes.jumped, spheres)
        self._to_move |= self._in_range & changes.moved
        if own is not None:
            self._to_move.discard(own)
        changed = [each for each in self._in_range & round.changed if each not in self._to_state]
        for _ in range(_MAX_MESSAGES):
            if not (self._to_remove or self._to_state or self._to_move or changed) or link.is_congested:
                break
            self._send(round, changed)
            yield
        self._to_state.update(dict.fromkeys(filter(self._in_range.__contains__, changed)))

    def _search(self, spheres: list[Sphere]) -> Iterator[None]:
        """Find all that is in range. If the viewers have not moved, only what has moved is measured."""
        since = self._version if spheres == self._spheres and not self._is_full else -1
        self._spheres, self._version, self._is_new = (
            spheres,
            self._table.version,
            not spheres and self._is_new,
        )
        distances = {each: 0.0 for each in self._in_range if each.moved_in <= since} if since >= 0 else {}
        for centre, radius in spheres:
            candidates = self._table.grid.around(centre, radius + MARGIN)
            for start in range(0, len(candidates), _DISTANCES_A_YIELD):
                yield
                some = [
                    each
                    for each in candidates[start : start + _DISTANCES_A_YIELD]
                    if each.moved_in > since and each.position
                ]
                found = zip(some, map(math.dist, map(_position_of, some), repeat(centre)), strict=True)
                reach, kept = radius + MARGIN, self._in_range
                near = {e: d for e, d in found if d <= radius or (d <= reach and e in kept)}
                if len(spheres) > 1:
                    near = {each: min(near[each], distances.get(each, math.inf)) for each in near}
                distances.update(near)
        distances.update(dict.fromkeys(self._table.grid.placeless, 0.0))
        if self._own is not None:
            distances[self._own] = -math.inf
        wanted: Iterable[Entry] = distances
        self._is_full = len(distances) > self._most
        if self._is_full:
            wanted = yield from self._nearest(distances)
        wanted = set(wanted)
        self._leave(self._in_range - wanted)
        new = sorted(wanted - self._in_range, key=distances.__getitem__)
        for start in range(0, len(new), _DISTANCES_A_YIELD):
            self._enter(new[start : start + _DISTANCES_A_YIELD])
            yield

    def _nearest(self, distances: dict[Entry, float]) -> Generator[None, None, list[Entry]]:
        """As many as the client may have. Players go first, and those that it has get the margin."""
        rings: dict[float, list[Entry]] = {}
        for count, (entry, distance) in enumerate(distances.items()):
            if count % _DISTANCES_A_YIELD == 0:
                yield
            ring = distance if distance < 0 else distance // 1 - MARGIN * (entry in self._in_range)
            rings.setdefault(ring if entry.name is None else ring - 2 * self._distance, []).append(entry)
        return list(islice(chain.from_iterable(map(rings.__getitem__, sorted(rings))), self._most))

    def _test(self, entries: Iterable[Entry], spheres: list[Sphere]) -> None:
        """Let a few entries come into range or leave it."""
        for entry in entries:
            is_in, place = entry in self._in_range, entry.position
            margin = MARGIN if is_in else 0.0
            is_near = place is None or any(math.dist(place, at) <= far + margin for at, far in spheres)
            if is_near or entry is self._own:
                if not is_in and len(self._in_range) < self._most:
                    self._enter([entry])
            elif is_in:
                self._leave([entry])

    def _enter(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if entry.is_alive and (entry is self._own or entry.entity != self._player.entity):
                entry.watchers += 1
                if entry.watchers == 1:
                    self._table.watched.add(entry)
                    self._table.awake.add(entry)
                self._in_range.add(entry)
                self._to_remove.discard(entry)
                self._to_state[entry] = None

    def _leave(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            entry.watchers -= 1
            if not entry.watchers:
                self._table.watched.remove(entry)
                self._table.awake.discard(entry)
            self._in_range.remove(entry)
            self._to_state.pop(entry, None)
            self._to_move.discard(entry)
            if entry in self._held:
                self._to_remove.add(entry)

    def _send(self, round: Round, changed: list[Entry]) -> None:
        """One message. Removals go before any new entity, so the client never has more than it may."""
        gone = [self._to_remove.pop() for _ in range(min(len(self._to_remove), MAX_GONE))]
        self._held.difference_update(gone)
        states: list[Any] = []
        changes: list[Any] = []
        size = 0
        for entry in [] if self._to_remove else list(islice(self._to_state, MAX_STATES)):
            if size < _MAX_STATE_BYTES:
                states.append(round.state(entry, entry is self._own))
                size += len(states[-1])
                del self._to_state[entry]
                self._held.add(entry)
                self._to_move.discard(entry)
        while changed and len(changes) < MAX_STATES and size < _MAX_STATE_BYTES:
            entry = changed.pop()
            if (change := round.change(entry, entry is self._own)) is not None:
                changes.append(change)
                size += len(change)
        if self._to_state:  # their states will bring their motion
            self._to_move = {each for each in self._to_move if each not in self._to_state}
        moved: Iterable[Entry] = self._to_move
        if len(self._to_move) <= MAX_MOTIONS:
            self._to_move = set()
        else:
            moved = [self._to_move.pop() for _ in range(MAX_MOTIONS)]
        motions = b"".join(map(_motion_of, moved))
        if gone or states or changes or motions:
            self._player.link.send(Entities([each.key for each in gone], states, changes, motions))

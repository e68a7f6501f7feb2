"""`Entry`: what a server last saw of one replicated entity, encoded once for all its clients."""

from __future__ import annotations

from typing import Any

from msgspec import Raw

from voxelecs import Body, Persistent
from voxelecs.checks import Point
from voxelecs.components.replicated import Replicated
from voxelecs.features.net.entities.messages import JUMP_WRAP, MOTION, TIME_WRAP, Change, State, hundredths
from voxelecs.features.net.entities.sampler import ORIGIN, Sampler
from voxelecs.features.net.wire import encode

Cell = tuple[int, int, int] | None


class Entry(Sampler):
    """Main thread only.

    Attributes:
        key: Names it in messages.
        id: Names it to the game.
        name: That of its player, or None. A player's motion comes from its client, and is not looked at.
        anchor: Its `Body`, or else its `Persistent`, or else its `Replicated`.
        parts: Its registered components.
        parts_seen: Those, encoded together at the last look, to tell quickly whether any has changed.
        components: Each of them by name, checked and encoded.
        motion: Its latest `MOTION` record.
        moved_in: The table's `version` after its last move.
        changed_at: The server's time when it last moved or changed.
        watchers: How many clients have it in range.
    """

    __slots__ = (
        *("anchor", "body", "cell", "components", "entity", "id", "is_alive", "jumps", "key", "marker"),
        *("motion", "name", "parts", "parts_seen", "reported", "snaps", "stamp", "watchers"),
        *("changed_at", "moved_in"),
    )

    def __init__(self, entity: int, key: int, id: int, name: str | None, marker: Replicated) -> None:
        self.entity, self.key, self.id, self.name, self.marker = entity, key, id, name, marker
        self.anchor: Body | Persistent | Replicated = marker
        self.body: Body | None = None
        self.parts: list[Any] = []
        self.parts_seen: bytes | None = None
        self.components: dict[str, bytes] = {}
        self.reported: frozenset[str] = frozenset()  # the components whose values are wrong
        self.is_alive, self.watchers, self.jumps, self.snaps, self.stamp = True, 0, 0, marker.snaps, 0
        self.cell: Cell = None
        self.motion, self.moved_in, self.changed_at = b"", 0, 0.0

    def start(self, time: float, position: Point | None, heading: float) -> None:
        super().__init__(time, position, heading)
        self.pack(round(time * 1000) % TIME_WRAP, 0, False)

    def pack(self, stamp: int, moving: int, jumped: bool) -> None:
        """Bring `motion` up to date."""
        self.stamp, self.jumps = stamp, (self.jumps + jumped) % JUMP_WRAP
        heading, position = hundredths(self.heading), self.position or ORIGIN
        self.motion = MOTION.pack(self.key, stamp, moving, heading, self.jumps, *position)

    def state(self, hidden: set[str], is_own: bool) -> Raw:
        return Raw(encode(State(self.id, self.name, is_own, self.motion, _without(self.components, hidden))))

    def change(self, components: dict[str, bytes | None], hidden: set[str]) -> Raw | None:
        shown = _without(components, hidden)
        return Raw(encode(Change(self.key, shown))) if shown else None


def _without(components: dict[str, Any], hidden: set[str]) -> dict[str, Any]:
    return {name: each for name, each in components.items() if name not in hidden} if hidden else components

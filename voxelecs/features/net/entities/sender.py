"""`EntitySender`: sends a server's replicated entities in rounds, and takes its players' moves."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import esper

from voxelecs import Body, Persistent, checks
from voxelecs.checks import Point
from voxelecs.components.replicated import Replicated
from voxelecs.features.net.entities.interest import Interest, Round
from voxelecs.features.net.entities.messages import INTERVAL, Move, Teleport
from voxelecs.features.net.entities.sweeps import Sweeps
from voxelecs.features.net.entities.table import Changes, EntityTable
from voxelecs.features.net.player import Player, refusal_in
from voxelecs.features.net.wire import ProtocolError

if TYPE_CHECKING:
    from voxelecs.features.net.server_end import ServerEnd

_SEARCH_EVERY = 5  # rounds; only a new or teleported entity comes into a client's range sooner
_CLIENTS_A_YIELD = 4  # of those that are sent nothing


@dataclass
class _Member:
    interest: Interest
    teleports: int = 0


class EntitySender:
    """Main thread only."""

    def __init__(self, server: ServerEnd) -> None:
        self._server, self.table = server, EntityTable(server)
        self._members: dict[Player, _Member] = {}
        self._departed: list[Interest] = []  # closed between rounds, since one may be in use
        self._private: set[str] = set()
        self._round: Iterator[None] | None = None
        self._sweep: Iterator[None] | None = None
        self._sweeps, self._rounds, self._due, self._round_waits_until = Sweeps(self.table), 0, 0.0, 0.0

    def add_type(self, kind: type, name: str | None, private: bool) -> None:
        if kind in (Body, Persistent, Replicated):
            raise ValueError(f"{kind.__name__} cannot be replicated; a client gets its place in a Remote")
        private, is_new = checks.flag(private, "private"), kind not in self.table.types.by_kind
        name = self.table.add_type(kind, name)
        if not is_new and private != (name in self._private):
            raise ValueError(f"{kind.__name__} is registered already, with private={not private}")
        if private:
            self._private.add(name)

    def join(self, player: Player) -> None:
        """Give a player its entity."""
        player.entity = esper.create_entity(player, Replicated(player.position, world=self._server.world))
        limits, self.table.players[player.entity] = self._server.limits, player
        interest = Interest(player, self.table, limits.entity_distance, limits.entities_per_client)
        self._members[player] = _Member(interest)
        self.table.refresh(player.entity)

    def leave(self, player: Player) -> None:
        """Delete a player's entity."""
        if (member := self._members.pop(player, None)) is not None:
            self._departed.append(member.interest)
            if self.table.players.get(player.entity) is player:
                del self.table.players[player.entity]
            if _has_entity(player):
                esper.delete_entity(player.entity, immediate=True)

    def receive(self, player: Player, move: Move) -> None:
        if (member := self._members.get(player)) is None or move.teleports < member.teleports:
            return  # it was under way when the player was teleported
        if move.teleports > member.teleports:
            raise ProtocolError("a move that follows a teleport which was never sent")
        hook = None if move.position == player.position else self._server.public.check_move
        is_allowed = hook is None or refusal_in(self._server.ask(hook, player, move.position), "") is None
        if player not in self._members or move.teleports != member.teleports:
            return  # the hook has kicked the player, or teleported it
        if is_allowed:
            self._place(player, move.position, move.heading / 100, move.time, move.moving, move.jumped)
        else:
            member.teleports += 1
            player.link.send(Teleport(member.teleports, player.position, None))

    def teleport(self, player: Player, position: Point, heading: float | None) -> None:
        if (member := self._members.get(player)) is not None:
            member.teleports += 1
            heading = None if heading is None else heading % 360
            player.link.send(Teleport(member.teleports, position, heading))
            self._place(player, position, player.heading if heading is None else heading, None, 0, True)

    def begin_tick(self) -> None:
        """Twenty times a second a sweep finds the changes, and then a round sends them.

        The round does not wait long for a sweep, so that many entities do not slow the players' updates.
        """
        now = self._server.now + 1e-6
        if self._round is None and now >= self._due:
            self._round, self._due = self._run_round(), max(self._due + INTERVAL, now + INTERVAL / 2)
            self._sweep, self._round_waits_until = self._sweep or self._sweeps.run(), now + INTERVAL / 4

    def step(self, most: int) -> int:
        """A step for `Budget.repeat`: go on with the sweep and the round that are under way."""
        count, is_round_late = 0, self._server.now > self._round_waits_until
        budget = self._server.world.chunks.context.budget
        while count < most and not (count and budget.spent):  # the parts differ too much for `most` alone
            if self._round is not None and (self._sweep is None or is_round_late):
                self._round = _advanced(self._round)
            elif self._sweep is not None:
                self._sweep = _advanced(self._sweep)
            else:
                break
            count += 1
        while self.table.errors:
            self._server.report(self.table.errors.pop(0))
        return count

    def close(self) -> None:
        for player in list(self._members):
            self.leave(player)
        self.table.close()
        self._round = self._sweep = None

    def _run_round(self) -> Iterator[None]:
        table, turn = self.table, self._rounds % _SEARCH_EVERY
        self._rounds += 1
        while self._departed:
            self._departed.pop().close()
            yield
        round, table.changes = Round(table.changes, self._private), Changes()
        for index, (player, member) in enumerate(list(self._members.items())):
            if player in self._members:
                yield from member.interest.update(round, may_search=player.id % _SEARCH_EVERY == turn)
            if index % _CLIENTS_A_YIELD == 0:
                yield

    def _place(
        self, player: Player, position: Point, heading: float, stamp: int | None, moving: int, jumped: bool
    ) -> None:
        """With no `stamp`, the move happens at the time of the last one."""
        player.position, player.heading = position, heading
        if not _has_entity(player):
            return
        if (marker := esper.try_component(player.entity, Replicated)) is not None:
            vars(marker).update(position=position, heading=heading)  # they have been checked
        if (body := esper.try_component(player.entity, Body)) is not None:
            body.position, body.velocity = position, (0, 0, 0)
        if (entry := self.table.entries.get(player.entity)) is not None:
            entry.position, entry.heading = position, heading
            self.table.note_move(entry, entry.stamp if stamp is None else stamp, moving, jumped)


def _advanced(task: Iterator[None]) -> Iterator[None] | None:
    """Run a generator to its next yield. Returns None if it has ended."""
    return None if next(task, True) else task


def _has_entity(player: Player) -> bool:
    """False after a deferred delete too: esper would fail to finish that if the entity were deleted now."""
    return esper.entity_exists(player.entity) and esper.try_component(player.entity, type(player)) is player

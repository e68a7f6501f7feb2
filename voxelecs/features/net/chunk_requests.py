"""`ChunkRequests`: tells the server where a client's viewers are, and which chunks it wants and has left."""

from __future__ import annotations

import itertools
import logging
import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from voxelecs import ChunkError, NotArrived, RawVoxels, Viewers
from voxelecs.checks import COORDINATE_LIMIT, Voxel
from voxelecs.features.net import messages as m
from voxelecs.features.net.land import in_range
from voxelecs.features.net.wire import NetworkError

if TYPE_CHECKING:
    from voxelecs.features.net.chunk_receiver import ChunkReceiver
    from voxelecs.features.net.client_end import ClientEnd

log = logging.getLogger("voxelecs.net")

_MAX_UNANSWERED = 512  # more would keep a viewer that has moved waiting behind the chunks that it has left
_MOVED = 1 / 8  # of a chunk; the server hears of a viewer when it has moved so far
_COVERED = 2  # chunks beyond a viewer's distance; the rest of the server's margin is for a box's neighbours


class ChunkRequests:
    """The server drops a client that asks for too much, so this applies the server's own rules first.

    Attributes:
        held: The chunks that the server has been asked for, and not told to release.
        unanswered: Those of them that it has yet to answer.
    """

    def __init__(self, client: ClientEnd, source: ChunkReceiver) -> None:
        self._client, self._source, self._viewers = client, source, client.world.resource(Viewers)
        self._in_memory = client.world.resource(RawVoxels).map.chunks
        self.held: set[Voxel] = set()
        self.unanswered: set[Voxel] = set()
        self._stale: set[Voxel] = set()  # in memory from an earlier connection, and not yet asked for again
        self._failed: set[Voxel] = set()  # wanted, and beyond what could be asked for
        self._to_retry: list[Voxel] = []  # what is left of one pass over those
        self._is_retry_due = False  # whether more may have become allowed since that pass began
        self._told: list[m.Viewpoint] = []
        self._told_for = -1  # `Viewers.entries_written`, when the boxes were last looked at
        self._viewers_told = 0  # how many of `_told` are viewers, and not boxes
        self._to_release: list[Voxel] = []
        self._release_after = 0  # the last edit that may lie in those
        self._warned: set[str] = set()

    @property
    def busy(self) -> bool:
        waiting = self.unanswered or self._stale or self._to_release or self._to_retry or self._is_retry_due
        return self._client.connected and bool(waiting)

    def release(self, coord: Voxel) -> None:
        self._failed.discard(coord)
        self._stale.discard(coord)
        if coord in self.held:
            self.held.remove(coord)
            self.unanswered.discard(coord)
            self._to_release.append(coord)
            self._release_after = self._source.next_edit - 1

    def check_room(self, allowance: m.Allowance) -> None:
        """Raises `NetworkError` unless a new connection can bring every chunk in memory up to date."""
        if len(self._stale) > allowance.held_chunks:
            raise NetworkError(
                f"the server now lets a client hold only {allowance.held_chunks:,} chunks, and this one has "
                f"{len(self._stale):,}; lower the view distance"
            )

    def restart(self) -> None:
        """The connection has ended or begun, so the server knows of no viewer and no chunk."""
        self._stale = set(self._in_memory)
        self._source.retry(list((self.held - self._stale) | self._failed))
        self.held, self.unanswered, self._failed = set(), set(), set()
        self._told, self._told_for, self._to_retry, self._to_release = [], -1, [], []

    def follow_viewers(self) -> None:
        """Tell the server of the viewers and of the boxes of `world.ready`, if they have changed."""
        allowance, written = self._client.allowance, self._viewers.entries_written
        found: list[m.Viewpoint] = [
            (each.position, min(max(each.distance, each.vertical_distance or 0), allowance.view_distance))
            for each in self._viewers
        ]
        if written == self._told_for and not self._differ(
            found[: allowance.viewers], self._told[: self._viewers_told]
        ):
            return  # a game may have thousands of boxes
        self._told_for, self._viewers_told = written, min(len(found), allowance.viewers)
        for first, last in reversed(self._viewers.boxes):  # the newest first
            if len(found) > allowance.viewers:
                break
            if not any(self._covers(viewpoint, first, last) for viewpoint in found):
                found.append(self._viewpoint_for(first, last))
        if len(found) > allowance.viewers:
            self._warn(
                f"the server sends chunks for only {allowance.viewers} viewers and boxes of world.ready"
            )
            del found[allowance.viewers :]
        if self._differ(found, self._told):
            self._told, self._is_retry_due = found, True
            self._client.link.send(m.Viewpoints(found))

    def hold(self, coords: Iterable[Voxel]) -> None:
        """Ask now for those of some chunks in memory that this connection has yet to ask for."""
        if not (stale := list(self._stale.intersection(coords))):
            return
        self._stale.difference_update(stale)
        self.follow_viewers()
        link, told = self._client.link, self._told
        viewers = told
        while stale:
            is_near = in_range(self._client.land, viewers, stale)
            near = list(itertools.compress(stale, is_near))
            stale = list(itertools.compress(stale, ~is_near))
            for is_changed in (False, True):  # the generator cannot put right a chunk that is in memory
                self._want([c for c in near if self._source.has_changed(c) is is_changed], is_changed)
            if stale:  # an earlier box brought them in, so a viewer stands there while they are asked for
                place, _ = self._viewpoint_for(stale[0], stale[0])
                allowance = self._client.allowance
                viewers = [*told[: allowance.viewers - 1], (place, allowance.view_distance)]
                link.send(m.Viewpoints(viewers))
        if viewers is not told:
            link.send(m.Viewpoints(told))

    def send(self, most: int) -> int:
        """A step: release or ask for some chunks. Releases go first, since a chunk may be wanted again."""
        if not self._client.connected:
            self._fail(coords := self._source.wanted(m.MAX_COORDS), "the client is not connected")
            return min(len(coords), 1)
        if self._to_release:
            if self._source.edits.made < self._release_after:  # or the server would refuse those edits
                return 0
            self._client.link.send(m.Release(self._to_release[-m.MAX_COORDS :]))
            del self._to_release[-m.MAX_COORDS :]
            self._is_retry_due = True
            return 1
        count, room = self._retry_some(), min(m.MAX_COORDS, _MAX_UNANSWERED - len(self.unanswered))
        if room <= 0:
            return count
        if self._stale:
            self.hold(list(itertools.islice(self._stale, room)))
            return 1
        wanted = self._source.wanted(room)
        coords = [coord for coord in wanted if coord not in self.unanswered]
        allowed = self._allowed(coords)
        self._failed.difference_update(allowed)
        self._want(allowed, False)
        self._fail(list(set(coords).difference(allowed)), "it is beyond what the server sends to one client")
        return count or min(len(wanted), 1)

    def _retry_some(self) -> int:
        if self._is_retry_due and not self._to_retry:
            self._to_retry, self._is_retry_due = list(self._failed), False
        if not self._to_retry:
            return 0
        coords = self._allowed([coord for coord in self._to_retry[-m.MAX_COORDS :] if coord in self._failed])
        del self._to_retry[-m.MAX_COORDS :]
        self._failed.difference_update(coords)
        self._source.retry(coords)
        return 1

    def _allowed(self, coords: list[Voxel]) -> list[Voxel]:
        if not coords:
            return coords
        limit = self._client.allowance.held_chunks
        near = list(itertools.compress(coords, in_range(self._client.land, self._told, coords)))
        if len(self.held) + len(near) > limit:
            self._warn(f"the server lets a client hold only {limit:,} chunks; lower the view distance")
        return near[: max(limit - len(self.held), 0)]

    def _want(self, coords: list[Voxel], whole: bool) -> None:
        self.held.update(coords)
        self.unanswered.update(coords)
        for start in range(0, len(coords), m.MAX_COORDS):
            self._client.link.send(
                m.Want(coords[start : start + m.MAX_COORDS], whole or not self._source.can_generate)
            )

    def _fail(self, coords: list[Voxel], reason: str) -> None:
        self._failed.update(coords)
        errors: dict[Voxel, ChunkError] = {coord: NotArrived(coord, reason) for coord in coords}
        self._source.fail(errors)

    def _differ(self, found: list[m.Viewpoint], told: list[m.Viewpoint]) -> bool:
        step = _MOVED * self._client.land.chunk_size
        return len(found) != len(told) or any(
            math.dist(now[0], then[0]) > step or now[1] != then[1]
            for now, then in zip(found, told, strict=True)
        )

    def _covers(self, viewpoint: m.Viewpoint, first: Voxel, last: Voxel) -> bool:
        (position, distance), size = viewpoint, self._client.land.chunk_size
        reach = -(-distance // size) + _COVERED
        return all(
            b - reach <= at // size <= a + reach for at, a, b in zip(position, first, last, strict=True)
        )

    def _viewpoint_for(self, first: Voxel, last: Voxel) -> m.Viewpoint:
        sides, size = list(zip(first, last, strict=True)), self._client.land.chunk_size
        x, y, z = (min((a + b + 1) * size / 2, COORDINATE_LIMIT) for a, b in sides)
        return (x, y, z), min(max(b - a for a, b in sides) * size / 2, self._client.allowance.view_distance)

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            log.warning("%s", text)

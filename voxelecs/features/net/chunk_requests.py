"""`ChunkRequests`: tells the server where a client's viewers are, and which chunks it wants and has left."""

from __future__ import annotations

import itertools
import logging
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from voxelecs import ChunkError, NotArrived, Viewers
from voxelecs.checks import COORDINATE_LIMIT, Voxel
from voxelecs.features.net import messages as m
from voxelecs.features.net.land import NoGenerator, in_range

if TYPE_CHECKING:
    from voxelecs.features.net.chunk_receiver import ChunkReceiver
    from voxelecs.features.net.client_end import ClientEnd

log = logging.getLogger("voxelecs.net")

_MAX_UNANSWERED = 512  # more would keep a viewer that has moved waiting behind the chunks that it has left
_MOVED = 1 / 8  # of a chunk; the server hears of a viewer when it has moved so far


class ChunkRequests:
    """The server drops a client that asks for too much, so this applies the server's own rules first.

    Attributes:
        held: The chunks that the server has been asked for, and not told to release.
        unanswered: Those of them that it has yet to answer.
        failed: The wanted chunks that could not be asked for. They are tried again as the viewers move.
    """

    def __init__(self, client: ClientEnd, source: ChunkReceiver) -> None:
        self._client, self._source, self._viewers = client, source, client.world.resource(Viewers)
        self._can_generate = not isinstance(client.world.generator, NoGenerator)
        self.held: set[Voxel] = set()
        self.unanswered: set[Voxel] = set()
        self.failed: set[Voxel] = set()
        self._told: list[m.Viewpoint] = []
        self._to_release: list[Voxel] = []
        self._to_retry: list[Voxel] = []
        self._warned: set[str] = set()

    @property
    def busy(self) -> bool:
        return self._client.connected and bool(self.unanswered or self._to_release or self._to_retry)

    def release(self, coord: Voxel) -> None:
        self.failed.discard(coord)
        if coord in self.held:
            self.held.remove(coord)
            self.unanswered.discard(coord)
            self._to_release.append(coord)

    def restart(self) -> None:
        """The connection has ended or begun, so the server knows of no viewer and no chunk."""
        self.failed |= self.held
        self._to_retry, self._told, self._to_release = list(self.failed), [], []
        self.held, self.unanswered = set(), set()

    def follow_viewers(self) -> None:
        viewers, allowance = list(self._viewpoints()), self._client.allowance
        if len(viewers) > allowance.viewers:
            self._warn(
                f"the server sends chunks for only {allowance.viewers} viewers and boxes of world.ready"
            )
            del viewers[allowance.viewers :]
        step = _MOVED * self._client.land.chunk_size
        if len(viewers) != len(self._told) or any(
            math.dist(now[0], then[0]) > step or now[1] != then[1]
            for now, then in zip(viewers, self._told, strict=True)
        ):
            self._told = viewers
            self._client.link.send(m.Viewpoints(viewers))
            self._to_retry = self._to_retry or list(self.failed)

    def send(self, most: int) -> int:
        """A step: send one message. Releases go first, since a chunk may be wanted again."""
        if self._to_release:
            self._client.link.send(m.Release(self._to_release[-m.MAX_COORDS :]))
            del self._to_release[-m.MAX_COORDS :]
            self._to_retry = self._to_retry or list(self.failed)
            return 1
        room = min(m.MAX_COORDS, _MAX_UNANSWERED - len(self.unanswered))
        if room <= 0 and self._client.connected:
            return 0
        if self._to_retry:
            coords = [coord for coord in self._to_retry[-room:] if coord in self.failed]
            del self._to_retry[-room:]
            self._retry(coords)
            return 1
        coords = self._source.wanted(room)
        self._ask(coords)
        return min(len(coords), 1)

    def _retry(self, coords: list[Voxel]) -> None:
        if not self._client.connected:
            self._fail(coords, "the client is not connected")
            return
        coords = self._allowed(coords)
        self.failed.difference_update(coords)
        loaded = [coord for coord in coords if self._source.contents(coord) is not None]
        self._source.retry(coords)
        for is_changed in (False, True):  # the generator cannot put right a chunk that is in memory
            self._want(
                [coord for coord in loaded if self._source.has_changed(coord) is is_changed], is_changed
            )

    def _ask(self, coords: list[Voxel]) -> None:
        if not self._client.connected:
            self._fail(coords, "the client is not connected")
            return
        coords = [coord for coord in coords if coord not in self.unanswered]
        allowed = self._allowed(coords)
        self.failed.difference_update(allowed)
        self._want(allowed, False)
        self._fail(list(set(coords).difference(allowed)), "it is beyond what the server sends to one client")

    def _allowed(self, coords: list[Voxel]) -> list[Voxel]:
        limit = self._client.allowance.held_chunks
        near = (
            list(itertools.compress(coords, in_range(self._client.land, self._told, coords)))
            if coords
            else []
        )
        if len(self.held) + len(near) > limit:
            self._warn(f"the server lets a client hold only {limit:,} chunks; lower the view distance")
        return near[: max(limit - len(self.held), 0)]

    def _want(self, coords: list[Voxel], whole: bool) -> None:
        if coords:
            self.held.update(coords)
            self.unanswered.update(coords)
            self._client.link.send(m.Want(coords, whole or not self._can_generate))

    def _fail(self, coords: Sequence[Voxel], reason: str) -> None:
        self.failed.update(coords)
        errors: dict[Voxel, ChunkError] = {coord: NotArrived(coord, reason) for coord in coords}
        self._source.fail(errors)

    def _viewpoints(self) -> Iterator[m.Viewpoint]:
        """The viewers, and then the newest boxes that no earlier one covers."""
        land, farthest = self._client.land, self._client.allowance.view_distance
        found: list[m.Viewpoint] = [
            (viewer.position, min(max(viewer.distance, viewer.vertical_distance or 0), farthest))
            for viewer in self._viewers
        ]
        yield from found
        for first, last in reversed(self._viewers.boxes):
            if (
                len(found) <= self._client.allowance.viewers
                and not in_range(land, found, (first, last), 2).all()
            ):
                sides = list(zip(first, last, strict=True))
                x, y, z = (min((a + b + 1) * land.chunk_size / 2, COORDINATE_LIMIT) for a, b in sides)
                found.append(((x, y, z), min(max(b - a for a, b in sides) * land.chunk_size / 2, farthest)))
                yield found[-1]

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            log.warning("%s", text)

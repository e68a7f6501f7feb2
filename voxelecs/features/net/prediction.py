"""`Prediction`: shows a client's own edits until the server has answered them.

For a chunk with such edits it keeps the server's contents, and which voxels each edit has changed. The chunk
shows the client's own value where an unanswered edit has changed a voxel, and the server's everywhere else.
The server's answer comes after the changes that the edit made there, so no voxel goes back to an older value.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from voxelecs import ChunkSource
from voxelecs.checks import Voxel
from voxelecs.storage.palette_chunk import PaletteChunk

Contents = tuple[PaletteChunk, Mapping[Voxel, str]]


@dataclass(eq=False)
class _Predicted:
    """`changes` has an edit's number, and an index and a mask as `ChunkSource.edited` gives them."""

    confirmed: Contents
    changes: list[tuple[int, Any, Any]] = field(default_factory=list)


class Prediction:
    """Edits are numbered from 1, in the order in which the game makes them."""

    def __init__(self, source: ChunkSource) -> None:
        self._source, self._size = source, source.world.chunk_size
        self._chunks: dict[Voxel, _Predicted] = {}
        self._chunks_of: defaultdict[int, set[Voxel]] = defaultdict(set)  # by unanswered edit
        self._outdated: dict[Voxel, None] = {}  # the chunks that must be put together again
        self._answered = 0

    @property
    def busy(self) -> bool:
        return bool(self._chunks)

    def note(self, number: int, coord: Voxel, before: Contents, changed: list[tuple[Any, Any]]) -> None:
        """An edit has changed some voxels of a chunk."""
        chunk = self._chunks.get(coord) or self._chunks.setdefault(coord, _Predicted(before))
        chunk.changes += [(number, index, mask) for index, mask in changed]
        self._chunks_of[number].add(coord)

    def made(self, number: int) -> None:
        """An edit has its record. A batch has one for each source, and shows until all are answered."""
        if number not in self._chunks_of:
            self._chunks_of[number] = self._chunks_of.pop(number - 1, set())
            for chunk in filter(None, map(self._chunks.get, self._chunks_of[number])):
                chunk.changes = [(n + (n == number - 1), index, mask) for n, index, mask in chunk.changes]

    def confirmed(self, coord: Voxel) -> Contents | None:
        """What the server last said that a chunk holds, or None if it is not in memory."""
        chunk = self._chunks.get(coord)
        return self._source.contents(coord) if chunk is None else chunk.confirmed

    def confirm(self, coord: Voxel, contents: Contents, within: Any = None) -> None:
        """The server says that a chunk holds this now. `within` is as for `ChunkSource.supply`."""
        if (chunk := self._chunks.get(coord)) is None:
            self._source.supply(coord, contents, within)
        else:
            chunk.confirmed, self._outdated[coord] = contents, None

    def answer(self, number: int) -> None:
        """The oldest edit has been accepted or refused."""
        self._answered = number
        self._outdated |= dict.fromkeys(self._chunks_of.pop(number, ()))

    def withdraw(self, number: int) -> None:
        """The writes with this number, if there are any, were rolled back and never became an edit."""
        for coord in self._chunks_of.pop(number, ()):
            if (chunk := self._chunks.get(coord)) is not None:
                chunk.changes = [change for change in chunk.changes if change[0] != number]
                self._outdated[coord] = None

    def forget(self, coord: Voxel) -> None:
        """A chunk has left memory."""
        self._chunks.pop(coord, None)

    def show(self, most: int) -> int:
        """A step: bring some chunks up to date."""
        count = min(most, len(self._outdated))
        for _ in range(count):
            coord, _ = self._outdated.popitem()
            if (chunk := self._chunks.get(coord)) is not None:
                chunk.changes = [change for change in chunk.changes if change[0] > self._answered]
                if not chunk.changes:
                    del self._chunks[coord]
                self._source.supply(coord, self._combined(coord, chunk) if chunk.changes else chunk.confirmed)
        return count

    def _combined(self, coord: Voxel, chunk: _Predicted) -> Contents:
        size, shown = self._size, self._source.contents(coord)
        assert shown is not None
        is_own = np.zeros((size,) * 3, np.bool_)
        for _, index, mask in chunk.changes:
            is_own[index] |= mask
        voxels = chunk.confirmed[0].dense(size)
        np.copyto(voxels, shown[0].dense(size), where=is_own)
        magnitudes = None
        if chunk.confirmed[0].has_density or shown[0].has_density:
            magnitudes = np.where(is_own, shown[0].magnitudes(size), chunk.confirmed[0].magnitudes(size))
        data = {
            (x, y, z): text
            for (_, values), own in ((chunk.confirmed, False), (shown, True))
            for (x, y, z), text in values.items()
            if is_own.item(x % size, y % size, z % size) is own
        }
        return PaletteChunk.from_dense(voxels, magnitudes), data

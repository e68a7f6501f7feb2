"""`SwapGroups`: holds back the meshes of an edit until all of them can appear in one frame."""

from __future__ import annotations

from collections import deque

from voxelecs.components import Phase
from voxelecs.streaming.index import Chunk


class _Group:
    __slots__ = ("required", "waiting")

    def __init__(self, chunks: list[Chunk]) -> None:
        self.required = {chunk: chunk.version.data for chunk in chunks}
        self.waiting = chunks

    def is_complete(self) -> bool:
        while self.waiting:
            chunk = self.waiting[-1]
            built = max(chunk.version.mesh, chunk.pending_version) >= self.required[chunk]
            if not built and chunk.shown and chunk.state.phase is not Phase.FAILED:
                return False
            self.waiting.pop()
        return True


class SwapGroups:
    """A group asks only for the versions of its own edit, so later edits never extend its wait."""

    def __init__(self) -> None:
        self._groups: list[_Group] = []
        self._of: dict[Chunk, deque[_Group]] = {}

    def __len__(self) -> int:
        return len(self._groups)

    def add(self, chunks: list[Chunk]) -> None:
        """Group shown chunks whose versions one edit has just raised."""
        group = _Group(chunks)
        self._groups.append(group)
        for chunk in chunks:
            self._of.setdefault(chunk, deque()).append(group)

    def holds(self, chunk: Chunk) -> bool:
        """Whether a chunk's pending mesh shows an edit that other chunks are not ready to show."""
        groups = self._of.get(chunk)
        return groups is not None and groups[0].required[chunk] <= chunk.pending_version

    def release(self) -> list[Chunk]:
        """End the groups that are complete, oldest first for each chunk. Returns the chunks to swap."""
        freed: dict[Chunk, None] = {}
        remaining = []
        for group in self._groups:
            if not (group.is_complete() and all(self._of[chunk][0] is group for chunk in group.required)):
                remaining.append(group)
                continue
            for chunk, version in group.required.items():
                if chunk.state.phase is Phase.READY_TO_SWAP and chunk.pending_version >= version:
                    freed[chunk] = None
                self._of[chunk].popleft()
                if not self._of[chunk]:
                    del self._of[chunk]
        self._groups = remaining
        return list(freed)

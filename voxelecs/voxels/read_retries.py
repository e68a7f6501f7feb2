"""`ReadRetries`: the chunks that the disk has failed to read, and when to try them again."""

from __future__ import annotations

from collections.abc import Callable

from voxelecs.checks import Voxel
from voxelecs.voxels.saver import RETRY_GAP


class ReadRetries:
    """Main thread only. It tries them in rounds, with a pause after each."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._waiting: list[Voxel] = []
        self._due: list[Voxel] = []
        self._reported: set[Voxel] = set()
        self._next_round = 0.0

    def add(self, coord: Voxel) -> bool:
        """Returns whether to report the failure: False if the chunk has been failing round after round."""
        if not self._waiting:
            if self._clock() > self._next_round + 2 * RETRY_GAP:
                self._reported.clear()
            self._next_round = self._clock() + RETRY_GAP
        self._waiting.append(coord)
        is_first_failure = coord not in self._reported
        self._reported.add(coord)
        return is_first_failure

    @property
    def is_due(self) -> bool:
        return bool(self._due) or (bool(self._waiting) and self._clock() >= self._next_round)

    def take(self) -> Voxel:
        """A chunk to try again. Needs `is_due`."""
        if not self._due:
            self._due, self._waiting = self._waiting, []
        return self._due.pop()

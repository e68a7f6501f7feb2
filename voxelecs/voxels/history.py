"""`History`: the steps that can be undone and redone, within a memory limit."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

from voxelecs import checks
from voxelecs.interrupts import atomic
from voxelecs.voxels.edit_cache import EditCache
from voxelecs.voxels.edits.apply import Undo
from voxelecs.voxels.edits.departures import Departure
from voxelecs.voxels.pending import DeferredUndo

Step = list[Undo | DeferredUndo | Departure]  # in the order of the writes; undone from the end

_STEP_BYTES = 150


class Steps:
    """The undo and redo stacks. Methods use the undo stack if `back` is true, and otherwise the redo one."""

    def __init__(self, edit_cache: EditCache) -> None:
        self.limit = 16 * 2**20
        self.nbytes = 0
        self._edit_cache = edit_cache
        self._past: deque[tuple[Step, int]] = deque()
        self._future: deque[tuple[Step, int]] = deque()

    def add(self, step: Step) -> None:
        """A new edit, after which nothing can be redone."""
        while self._future:
            self._drop(self._future.pop())
        self.push(step, True)

    def push(self, step: Step, back: bool) -> None:
        size = _STEP_BYTES
        for part in step:
            size += part.nbytes
        (self._past if back else self._future).append((step, size))
        self.nbytes += size
        if self.nbytes > self.limit:
            self.trim(self.limit)

    def add_departure(self, departure: Departure, back: bool) -> None:
        """Have it apply to the steps that are on a stack now."""
        if departure.types and (stack := self._past if back else self._future):
            step, size = stack[-1]
            step.append(departure)
            stack[-1] = step, size + departure.nbytes
            self.nbytes += departure.nbytes
            self.trim(self.limit)

    def top(self, back: bool) -> Step | None:
        stack = self._past if back else self._future
        return stack[-1][0] if stack else None

    def pop(self, back: bool) -> None:
        self._drop((self._past if back else self._future).pop())

    def trim(self, limit: int) -> None:
        """Drop the steps furthest from the present, until the rest fit."""
        while self.nbytes > limit:
            self._drop((self._past or self._future).popleft())

    def _drop(self, entry: tuple[Step, int]) -> None:
        self.nbytes -= entry[1]
        if self._edit_cache.pending:
            withdraw(self._edit_cache, entry[0])


class History:
    """A world's undo history, as `world.history`. The oldest steps go when it passes `limit`."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps

    @property
    def limit(self) -> int:
        """The memory that it may use, in bytes: 16 MiB at first. With 0, nothing can be undone."""
        return self._steps.limit

    @limit.setter
    @atomic
    def limit(self, value: int) -> None:
        self._steps.limit = checks.integer(value, "limit", 0)
        self._steps.trim(self._steps.limit)

    @property
    def nbytes(self) -> int:
        """An estimate of the memory in use."""
        return self._steps.nbytes

    @property
    def can_undo(self) -> bool:
        """Whether `world.undo()` has a step to take back."""
        return self._steps.top(True) is not None

    @property
    def can_redo(self) -> bool:
        """Whether `world.redo()` has a step to make again."""
        return self._steps.top(False) is not None

    @atomic
    def clear(self) -> None:
        """Forget every step: for example, once a game has built its level."""
        self._steps.trim(0)


def withdraw(edit_cache: EditCache, step: Iterable[Undo | DeferredUndo | Departure]) -> None:
    """Tell the edit cache to drop the deferred undos of a step that will never be undone."""
    for part in step:
        if isinstance(part, DeferredUndo):
            edit_cache.withdraw(part)

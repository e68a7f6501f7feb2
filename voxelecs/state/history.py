"""`History`: the steps that can be undone and redone, within a memory limit."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

from voxelecs import checks
from voxelecs.editing import writes
from voxelecs.editing.apply import Restore, Undo
from voxelecs.state.vault import Promise, Vault

Step = list[Undo | Promise]  # in the order of the writes; undone from the end


class History:
    """A world's undo history, as `world.history`. The oldest steps go when it passes `limit`."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._limit = 16 * 2**20
        self._bytes = 0
        self._past: deque[tuple[Step, int]] = deque()
        self._future: deque[tuple[Step, int]] = deque()

    @property
    def limit(self) -> int:
        """The memory that it may use, in bytes: 16 MiB at first. With 0, nothing can be undone."""
        return self._limit

    @limit.setter
    def limit(self, value: int) -> None:
        self._limit = checks.integer(value, "limit", 0)
        self._trim()

    @property
    def nbytes(self) -> int:
        """An estimate of the memory in use."""
        return self._bytes

    @property
    def can_undo(self) -> bool:
        """Whether `world.undo()` has a step to take back."""
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        """Whether `world.redo()` has a step to make again."""
        return bool(self._future)

    def clear(self) -> None:
        """Forget every step: for example, once a game has built its level."""
        for steps in (self._past, self._future):
            while steps:
                self._drop(steps)

    def _add(self, step: Step) -> None:
        while self._future:
            self._drop(self._future)
        self._push(self._past, step)

    def _push(self, steps: deque[tuple[Step, int]], step: Step) -> None:
        size = 0
        for part in step:
            size += 200 + part.nbytes if isinstance(part, Restore | Promise) else writes.nbytes(part)
        steps.append((step, size))
        self._bytes += size
        self._trim()

    def _pop(self, steps: deque[tuple[Step, int]]) -> None:
        steps.rotate()
        self._drop(steps)

    def _trim(self) -> None:
        while self._bytes > self._limit:
            self._drop(self._past or self._future)

    def _drop(self, steps: deque[tuple[Step, int]]) -> None:
        step, size = steps.popleft()
        self._bytes -= size
        withdraw(self._vault, step)


def withdraw(vault: Vault, step: Iterable[Undo | Promise]) -> None:
    """Let go of a step that will never be undone."""
    for part in step:
        if isinstance(part, Promise):
            vault.withdraw(part)

"""`Batch`: the context manager that `world.batch()` returns."""

from __future__ import annotations

import contextlib

from voxelecs import interrupts
from voxelecs.errors import UsageError
from voxelecs.voxels.editor import Editor


class Batch(contextlib.ContextDecorator):
    """Signals stay diverted through the `with` block, so that Ctrl-C cannot skip `__exit__`.

    In the block itself they are handled at once.
    """

    def __init__(self, editor: Editor, undoable: bool) -> None:
        self._editor, self._undoable = editor, undoable
        self._diverted: interrupts.Diverted = []
        self._mark: tuple[int, int] | None = None
        self._is_open = False

    def __enter__(self) -> None:
        if self._is_open:
            raise UsageError("this batch is open already; call world.batch() again to nest another in it")
        try:
            self._begin()
        except BaseException as error:  # a signal that came meanwhile
            self.__exit__(type(error))
            raise

    @interrupts.atomic
    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        interrupts.hand_back(self._diverted)
        if self._is_open:
            self._is_open = False
            self._editor.end_batch(self._mark, kind is None, self._undoable)

    @interrupts.atomic
    def _begin(self) -> None:
        self._diverted = interrupts.keep_diverted()
        self._mark, self._is_open = self._editor.begin_batch(), True

    def _recreate_cm(self) -> Batch:
        """As a decorator, each call has a batch of its own."""
        return Batch(self._editor, self._undoable)

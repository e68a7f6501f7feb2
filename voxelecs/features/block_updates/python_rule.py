"""`WithoutUndo`: how a rule that is a Python function is called."""

from __future__ import annotations

from collections.abc import Callable

from voxelecs import VoxelWorld


class WithoutUndo:
    """A Python rule whose writes are one edit, which stays out of the undo history."""

    def __init__(
        self,
        world: VoxelWorld,
        function: Callable[..., object],
        name: str,
        returned: Callable[[], None],
    ) -> None:
        self._world, self._function, self.__qualname__, self._returned = world, function, name, returned

    def __call__(self, *arguments: object) -> None:
        with self._world.batch(undoable=False):
            self._function(*arguments)
            self._returned()  # now, since ending the batch may start a save, which must omit this call

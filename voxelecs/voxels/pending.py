"""Writes that wait for their chunk to load, and the undo entries that wait with them."""

from __future__ import annotations

import itertools

from voxelecs.checks import Voxel
from voxelecs.voxels.edits.apply import Undo
from voxelecs.voxels.edits.writes import Write


class DeferredUndo:
    """The undo history's entry for a write to an unloaded chunk. Loading the chunk fills `undo`."""

    __slots__ = ("coord", "index", "nbytes", "undo")

    def __init__(self, coord: Voxel, index: int, nbytes: int) -> None:
        self.coord = coord
        self.index = index
        self.nbytes = nbytes
        self.undo: list[Undo] | None = None


class Pending:
    """The writes to apply to an unloaded chunk when it loads: all those from save number `first` on.

    The writes are in *groups*, each from one or more whole saves. The file merges a group's rows into one, so
    memory must drop a group whole or not at all. A new group begins only once the last has as many writes as
    all earlier ones together, so there are few.

    Attributes:
        undos: The deferred undos that the history still needs, by index into `writes`.
        groups: For each: the number of its first save, and the index of its first write.
        last: The number of the last save that holds some of the writes.
    """

    __slots__ = ("_before_last", "groups", "last", "undos", "writes")

    def __init__(self, first: int) -> None:
        self.writes: list[Write] = []
        self.undos: dict[int, DeferredUndo] = {}
        self.groups = [(first, 0)]
        self.last = self._before_last = first

    @property
    def first(self) -> int:
        return self.groups[0][0]

    def begin_save(self, number: int) -> None:
        """The next writes belong to a later save."""
        self._before_last, self.last = self.last, number
        if len(self.writes) >= 2 * self.groups[-1][1]:
            self.groups.append((number, len(self.writes)))

    def cancel_save(self) -> None:
        """Undo `begin_save`, once all the writes since have been taken back."""
        if self.groups[-1][0] == self.last:
            self.groups.pop()
        self.last = self._before_last

    def drop_saved(self, on_disk: int) -> None:
        """Drop the oldest groups, if they are on disk and no deferred undo needs them."""
        needed = next(iter(self.undos), len(self.writes))  # they are in order
        count = 0
        for _, (following, end) in itertools.pairwise(self.groups):
            if following > on_disk or end > needed:
                break
            count += 1
        gone = self.groups[count][1]
        if 2 * gone >= len(self.writes):  # only if at least half go, to amortise the renumbering
            del self.writes[:gone]
            self.groups = [(number, start - gone) for number, start in self.groups[count:]]
            for deferred in self.undos.values():
                deferred.index -= gone
            self.undos = {deferred.index: deferred for deferred in self.undos.values()}

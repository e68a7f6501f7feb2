"""`Holders`: which clients may hold a chunk, so that an edit costs nothing for those far away."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Generic, TypeVar

from voxelecs.checks import Voxel

_T = TypeVar("_T")
_SHIFT = 3  # columns of 8 x 8 chunks; narrower ones would take more memory, and wider ones list more clients


class Holders(Generic[_T]):
    """Counts each holder's chunks in each column."""

    def __init__(self) -> None:
        self._by_column: dict[tuple[int, int], dict[_T, None]] = {}
        self._counts: dict[_T, Counter[tuple[int, int]]] = {}

    def near(self, coord: Voxel) -> Iterable[_T]:
        """All those that hold a chunk, and perhaps some that hold others near it."""
        return self._by_column.get((coord[0] >> _SHIFT, coord[1] >> _SHIFT), ())

    def count(self, holder: _T, coords: Iterable[Voxel], change: int) -> None:
        """A holder has gained some chunks, with a `change` of 1, or lost them, with -1."""
        counts = self._counts.setdefault(holder, Counter())
        for column, number in Counter([(x >> _SHIFT, y >> _SHIFT) for x, y, _ in coords]).items():
            counts[column] += change * number
            if counts[column]:
                self._by_column.setdefault(column, {})[holder] = None
            else:
                del counts[column]
                self._leave(holder, column)

    def remove(self, holder: _T) -> None:
        for column in self._counts.pop(holder, ()):
            self._leave(holder, column)

    def _leave(self, holder: _T, column: tuple[int, int]) -> None:
        del self._by_column[column][holder]
        if not self._by_column[column]:
            del self._by_column[column]

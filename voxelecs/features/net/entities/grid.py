"""`Grid`: a server's replicated entities by where they are."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from voxelecs.checks import Point
from voxelecs.features.net.entities.entry import Cell, Entry

CELL = 64.0  # voxels; smaller cells would mean more look-ups for a search, and fewer distances to compute


class Grid:
    """Main thread only. The cell None holds the entities that have no place."""

    def __init__(self) -> None:
        self._cells: dict[Cell, set[Entry]] = {}

    @property
    def placeless(self) -> list[Entry]:
        return list(self._cells.get(None, ()))

    def add(self, entry: Entry) -> None:
        entry.cell = _cell_of(entry.position)
        self._cells.setdefault(entry.cell, set()).add(entry)

    def remove(self, entry: Entry) -> None:
        self._cells[entry.cell].remove(entry)
        if not self._cells[entry.cell]:
            del self._cells[entry.cell]

    def move(self, entry: Entry) -> None:
        if _cell_of(entry.position) != entry.cell:
            self.remove(entry)
            self.add(entry)

    def around(self, centre: Point, radius: float) -> list[Entry]:
        """At least those within a radius of a point."""
        spans = [range(int((part - radius) // CELL), int((part + radius) // CELL) + 1) for part in centre]
        cells: Iterator[Cell] = product(*spans)  # type: ignore[assignment]
        if len(self._cells) < len(spans[0]) * len(spans[1]) * len(spans[2]) // 4:
            x, y, z = spans
            cells = (c for c in self._cells if c and c[0] in x and c[1] in y and c[2] in z)
        found: list[Entry] = []
        for entries in filter(None, map(self._cells.get, cells)):
            found += entries
        return found


def _cell_of(position: Point | None) -> Cell:
    if position is None:
        return None
    x, y, z = position
    return int(x // CELL), int(y // CELL), int(z // CELL)

"""The arrays of `BlockTables` that describe shapes. A new shape appends its rows and copies no others."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs.blocks.shapes import Shape, side_masks


class ShapeTable:
    """Main thread only. It starts with the full cube, as shape 0.

    Attributes:
        arrays: The fields of `BlockTables` from ``quad_start`` on. Each is the start of a longer buffer, so
            appending to that changes nothing that a job holds.
    """

    def __init__(self) -> None:
        cube = Shape.cube()
        self._indices = {(cube, False): 0}
        starts = [np.array([0, len(rows)], np.int32) for rows in (cube.quads, cube.boxes)]
        self._buffers = [*starts, *(np.array(rows, order="C") for rows in _rows_of(cube, False))]
        self.arrays: tuple[NDArray[Any], ...] = tuple(self._buffers)

    def copy(self) -> ShapeTable:
        """An independent table. It has no spare rows, so its first new shape moves it to its own buffers."""
        twin: ShapeTable = copy.copy(self)
        twin._indices, twin._buffers = self._indices.copy(), list(self.arrays)
        return twin

    def index_of(self, shape: Shape, cut_out: bool) -> int:
        """The index of a shape, which is added if it is new. One that is cut out covers nothing."""
        index = self._indices.get((shape, cut_out))
        if index is None:
            quad_start, box_start = self.arrays[:2]
            ends = [quad_start[-1] + len(shape.quads)], [box_start[-1] + len(shape.boxes)]
            self.arrays = tuple(map(self._appended, range(len(self.arrays)), ends + _rows_of(shape, cut_out)))
            index = self._indices[shape, cut_out] = len(self.arrays[0]) - 2
        return index

    def _appended(self, field: int, rows: Any) -> NDArray[Any]:
        used, buffer = self.arrays[field], self._buffers[field]
        end = len(used) + len(rows)
        if end > len(buffer):
            buffer = self._buffers[field] = np.empty((2 * end, *used.shape[1:]), used.dtype)
            buffer[: len(used)] = used
        buffer[len(used) : end] = rows
        return buffer[:end]


def _rows_of(shape: Shape, cut_out: bool) -> tuple[ArrayLike, ...]:
    """A shape's rows in the fields from ``cover`` on."""
    sides, spans, cover = side_masks(shape)
    return cover[np.newaxis] * np.uint64(not cut_out), shape.quads, shape.faces, sides, spans, shape.boxes

"""The arrays of `BlockTables` that describe shapes. A new shape appends its rows and copies no others."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs.blocks.definition import Boxes
from voxelecs.blocks.shapes import Shape, side_masks

SHAPE_FIELDS = "quad_start", "box_start", "cover", "quads", "quad_face", "quad_side", "quad_span", "boxes"


class ShapeTable:
    """Main thread only. It starts with the full cube, as shape 0.

    Attributes:
        arrays: The `SHAPE_FIELDS` of `BlockTables`. Each is the start of a longer buffer, so
            appending to that changes nothing that a job holds.
    """

    def __init__(self) -> None:
        cube = Shape.cube()
        self._indices: dict[object, int] = {(cube, False): 0}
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
        key = shape, cut_out
        return self._indices[key] if key in self._indices else self._add(key, _rows_of(shape, cut_out))

    def index_of_boxes(self, boxes: Boxes) -> int:
        """The index of a shape that has these boxes and no quads."""
        if boxes in self._indices:
            return self._indices[boxes]
        no_quads = [array[:0] for array in self.arrays[3:-1]]
        return self._add(boxes, (np.zeros((1, 6, 4), np.uint64), *no_quads, np.reshape(boxes, (-1, 6))))

    def _add(self, key: object, rows: tuple[Any, ...]) -> int:
        quad_start, box_start = self.arrays[:2]
        ends = [quad_start[-1] + len(rows[1])], [box_start[-1] + len(rows[-1])]
        self.arrays = tuple(map(self._appended, range(len(self.arrays)), ends + rows))
        index = self._indices[key] = len(self.arrays[0]) - 2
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

"""Shapes made from other shapes, and the comparison of what two shapes fill."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs.blocks.shapes import Shape, once_per_shape

CORNERS = ("straight", "inner_left", "inner_right", "outer_left", "outer_right")


@lru_cache(maxsize=256)
def joined(*parts: Shape) -> Shape:
    """One shape of several. Parts made of boxes lose the faces that they bury, and are textured anew."""
    boxes = np.concatenate([part.boxes for part in parts])
    if all(part.is_carved for part in parts):
        return Shape.from_boxes(boxes.reshape(-1, 2, 3))
    quads, faces = np.concatenate([p.quads for p in parts]), np.concatenate([p.faces for p in parts])
    return Shape(quads, faces, boxes, parts[0].solid)


@lru_cache(maxsize=256)
def cornered(straight: Shape, corner: str) -> Shape:
    """One of `CORNERS`, for boxes that rise towards +y. It also rises to its left (-x) or its right (+x)."""
    if corner == "straight":
        return straight
    sideways = straight.turned(1 if corner.endswith("left") else 3)
    edges, (first, second) = _cells([straight.boxes, sideways.boxes])
    filled = first | second if corner.startswith("inner") else first & second
    if not filled.any():
        raise ValueError("shape has no outer corner, since it shares nothing with its own quarter turn")
    return Shape.from_boxes(_boxes_of(edges, filled))


@once_per_shape
def geometry(shape: Shape) -> Hashable:
    """Equal for two shapes that look alike without their textures, however they are cut into boxes."""
    if shape.is_carved:
        return volume(shape.boxes)
    return frozenset(frozenset(map(tuple, quad)) for quad in shape.quads[..., :3].tolist())


def volume(boxes: ArrayLike) -> Hashable:
    """Equal for two lists of boxes that fill the same space."""
    edges, (filled,) = _cells([np.reshape(boxes, (-1, 6))])
    for axis in range(3):  # drop the edges at which nothing changes
        layers = np.moveaxis(filled, axis, 0)
        differs = np.append(True, (layers[1:] != layers[:-1]).any(axis=(1, 2)))
        filled, edges[axis] = filled.compress(differs, axis), edges[axis][np.append(differs, True)]
    return filled.tobytes(), *(tuple(along.tolist()) for along in edges)


def _cells(lists: Sequence[NDArray[np.float32]]) -> tuple[list[NDArray[np.float32]], list[NDArray[np.bool_]]]:
    """The grid that all the boxes' sides cut space into, and the cells that each list of boxes fills."""
    every = np.concatenate(lists)
    edges = [np.unique(np.append(every[:, axis::3], (0, 1))) for axis in range(3)]
    grids = [np.zeros([len(along) - 1 for along in edges], np.bool_) for _ in lists]
    for grid, boxes in zip(grids, lists, strict=True):
        for box in boxes:
            grid[tuple(slice(*edges[axis].searchsorted(box[axis::3])) for axis in range(3))] = True
    return edges, grids


def _boxes_of(edges: Sequence[NDArray[np.float32]], filled: NDArray[np.bool_]) -> list[list[list[float]]]:
    """Boxes that fill these cells and do not overlap. Each grows as far as it can along x, y and then z."""
    left, boxes = filled.copy(), []
    for start in itertools.product(*map(range, filled.shape[::-1])):
        lo = start[::-1]
        if left[lo]:
            window = [slice(first, first + 1) for first in lo]
            for axis in range(3):
                while window[axis].stop < left.shape[axis]:
                    wider = [*window[:axis], slice(lo[axis], window[axis].stop + 1), *window[axis + 1 :]]
                    if not left[tuple(wider)].all():
                        break
                    window = wider
            left[tuple(window)] = False
            ends = lo, [span.stop for span in window]
            boxes.append([[float(edges[axis][end[axis]]) for axis in range(3)] for end in ends])
    return boxes

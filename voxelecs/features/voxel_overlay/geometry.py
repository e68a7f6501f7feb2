"""The edges and the pictures of an overlay, as arrays."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.images import Pixels
from voxelecs.blocks.shapes import Shape

_MAX_SIDE = 256  # of a composed picture; a larger one would take too long to compose in a frame


@lru_cache(maxsize=64)
def outline_edges(shape: Shape, margin: float) -> NDArray[np.float32]:
    """(N, 2, 3): the edges of the union of a shape's boxes, each grown by `margin`. Seams are left out."""
    boxes = shape.boxes.reshape(-1, 2, 3) + np.array([[-margin], [margin]], np.float32)
    stops = [np.unique(boxes[..., axis]) for axis in range(3)]
    # The stops divide space into cells that are each full or empty. Cell i lies before stop i.
    full = np.zeros([len(each) + 1 for each in stops], np.bool_)
    for box in boxes:
        full[tuple(slice(*np.searchsorted(stops[axis], box[:, axis]) + 1) for axis in range(3))] = True
    edges = []
    for axis in range(3):
        cells, (u, v) = np.moveaxis(full, axis, 2), (other for other in range(3) if other != axis)
        a, b, c, d = cells[:-1, :-1], cells[1:, :-1], cells[:-1, 1:], cells[1:, 1:]
        is_edge = ~(((a == b) & (c == d)) | ((a == c) & (b == d)))
        i, j, k = (index.reshape(-1, 2) for index in np.nonzero(is_edge[..., 1:] != is_edge[..., :-1]))
        ends = np.empty((len(k), 2, 3), np.float32)
        ends[..., u], ends[..., v], ends[..., axis] = stops[u][i], stops[v][j], stops[axis][k]
        edges.append(ends)
    return np.concatenate(edges)


def composed(layers: Sequence[Pixels], mask: Pixels | None) -> Pixels:
    """Images laid over each other, the last on top. The result is clear wherever `mask` is cut out."""
    images = [*layers] if mask is None else [*layers, mask]
    side = min(1 << (max(max(image.shape[:2]) for image in images) - 1).bit_length(), _MAX_SIDE)
    result = np.zeros((side, side, 4), np.float32)  # with the colours multiplied by alpha
    for layer in layers:
        over = _stretched(layer, side) / np.float32(255)
        over[..., :3] *= over[..., 3:]
        result = over + result * (1 - over[..., 3:])
    result[..., :3] /= np.maximum(result[..., 3:], 1e-6)
    if mask is not None:
        result[..., 3] *= _stretched(mask, side)[..., 3] >= 128
    pixels: Pixels = np.rint(result * 255).astype(np.uint8)
    return pixels


def _stretched(image: Pixels, side: int) -> Pixels:
    rows, columns = ((2 * np.arange(side) + 1) * length // (2 * side) for length in image.shape[:2])
    stretched: Pixels = image.take(rows, axis=0).take(columns, axis=1)
    return stretched

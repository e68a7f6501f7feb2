"""`Contents`: a piece's blocks as ids, and their way into and out of its component."""

from __future__ import annotations

import json
import math
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs import Blocks, Model, Piece, checks
from voxelecs.blocks.definition import checked_name
from voxelecs.checks import Point, Voxel
from voxelecs.formats.materials import color_block, material_of
from voxelecs.formats.model import assemble_model

Ids = NDArray[np.uint16]
Cells = NDArray[np.int64]


class Contents(NamedTuple):
    """Blocks in a box. It never changes.

    Attributes:
        origin: The voxel of the world at the box's lowest corner.
        size: The box's length along each axis.
        cells: (N, 3), distinct, from that corner.
        ids: (N,), none of them air.
        texts: The voxel data as JSON, by cell.
    """

    origin: Voxel
    size: Voxel
    cells: Cells
    ids: Ids
    texts: Mapping[Voxel, str]

    def array(self) -> Ids:
        """The box as a new `[x, y, z]` array."""
        ids = np.zeros(self.size, np.uint16)
        ids[tuple(self.cells.T)] = self.ids
        return ids

    def chunks(self, size: int) -> list[Voxel]:
        """The chunks of the world that hold its cells."""
        first = np.array(self.origin) // size
        coords = (self.cells + self.origin) // size - first
        is_used = np.zeros(coords.max(axis=0) + 1, np.bool_)
        is_used[tuple(coords.T)] = True
        return list(map(tuple, (np.argwhere(is_used) + first).tolist()))

    def model(self, blocks: Blocks) -> Model:
        """A model whose cells are at `origin`."""
        cells, (x, y, z) = (self.cells + self.origin).astype(np.int32), self.origin
        model = assemble_model(cells, self.ids, lambda block: material_of(blocks, block))
        model.texts = {(x + i, y + j, z + k): text for (i, j, k), text in self.texts.items()}
        return model


def contents_at(voxels: NDArray[Any], ids: Ids, texts: Mapping[Voxel, str]) -> Contents:
    """The contents of (N, 3) voxels of the world. Of `texts`, it takes those of these voxels."""
    if not len(voxels):
        return Contents((0, 0, 0), (0, 0, 0), np.empty((0, 3), np.int64), ids, {})
    x, y, z = voxels.min(axis=0).tolist()
    cells = np.subtract(voxels, (x, y, z), dtype=np.int64)
    own = [voxel for voxel in map(tuple, voxels.tolist()) if voxel in texts] if texts else []
    local = {(i - x, j - y, k - z): texts[i, j, k] for i, j, k in own}
    return Contents((x, y, z), tuple((cells.max(axis=0) + 1).tolist()), cells, ids, local)


def new_piece(contents: Contents, blocks: Blocks, position: Point, velocity: Point, spin: Point) -> Piece:
    """A piece that has not turned, and has no mass yet."""
    used, numbers = np.unique(contents.ids, return_inverse=True)
    palette = tuple((blocks.name(id), bool(blocks.catalog.state_type_of(id))) for id in used.tolist())
    box = contents._replace(ids=(numbers + 1).astype(np.uint16)).array()
    voxels, data = zlib.compress(box.astype("<u2").tobytes(), 1), tuple(contents.texts.items())
    return Piece(
        position,
        (1.0, 0.0, 0.0, 0.0),
        velocity,
        spin,
        0.0,
        contents.origin,
        contents.size,
        palette,
        voxels,
        data,
    )


def contents_of(piece: Piece, blocks: Blocks) -> Contents:
    """A block that the registry lacks becomes a placeholder. Raises `ValueError` if the piece is damaged."""
    for name in ("position", "velocity", "spin"):
        checks.point(getattr(piece, name), f"its {name}")
    checks.positive(piece.mass, "its mass")
    checks.number(math.hypot(*piece.rotation), "the length of its rotation", 0.99, 1.01)
    for _, text in piece.data:
        json.loads(text)
    volume = math.prod(checks.box((0, 0, 0), piece.size, "its size")[1])
    try:
        raw = zlib.decompressobj().decompress(piece.voxels, 2 * volume + 1)
    except zlib.error as error:
        raise ValueError(f"its voxels cannot be read: {error}") from error
    box = np.frombuffer(raw, "<u2").reshape(piece.size)
    cells = np.argwhere(box)
    if not len(cells) or box.max() > len(piece.palette):
        raise ValueError("its voxels do not match its palette")
    ids = [
        color_block(blocks, name) or blocks.catalog.saved_id(checked_name(name), is_state)
        for name, is_state in piece.palette
    ]
    table, origin = np.array([0, *ids], np.uint16), checks.voxel(piece.origin, "its origin")
    return Contents(origin, piece.size, cells, table[box[tuple(cells.T)]], dict(piece.data))

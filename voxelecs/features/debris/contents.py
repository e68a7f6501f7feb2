"""`Contents`: a piece's blocks as ids, and their way into and out of its component."""

from __future__ import annotations

import itertools
import math
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs import Blocks, Model, Piece, RawVoxels, checks
from voxelecs.blocks.definition import checked_name
from voxelecs.blocks.structure import MAX_SEARCH_VOLUME
from voxelecs.blocks.tables import SMOOTH
from voxelecs.checks import COORDINATE_LIMIT, Point, Voxel
from voxelecs.formats.materials import color_block, material_of
from voxelecs.formats.model import ModelMagnitudes, assemble_model
from voxelecs.formats.tiles import FULL

Ids = NDArray[np.uint16]
Cells = NDArray[np.int64]

MAX_DIAGONAL = 512  # of a piece's box, in voxels; terrain is built for all the space that it may turn through
AIR = 2  # layers around a piece's box in which it may have density
_MARGIN = 32  # voxels around a piece for which terrain may be built


class Contents(NamedTuple):
    """Blocks in a box. It never changes.

    Attributes:
        origin: The voxel of the world at the box's lowest corner.
        size: The box's length along each axis.
        cells: (N, 3), distinct, from that corner.
        ids: (N,), none of them air.
        texts: The voxel data as JSON, by cell.
        magnitudes: Those of its smooth ground and of the air around that, by cell; or None.
    """

    origin: Voxel
    size: Voxel
    cells: Cells
    ids: Ids
    texts: Mapping[Voxel, str]
    magnitudes: ModelMagnitudes | None = None

    def array(self) -> Ids:
        """The box as a new `[x, y, z]` array."""
        ids = np.zeros(self.size, np.uint16)
        ids[tuple(self.cells.T)] = self.ids
        return ids

    def padded_magnitudes(self) -> NDArray[np.uint8]:
        """The magnitudes of the box and of `AIR` layers around it, as a new array."""
        array = np.full(np.add(self.size, 2 * AIR), FULL, np.uint8)
        if self.magnitudes is not None:
            array[tuple((self.magnitudes.cells + AIR).T)] = self.magnitudes.values
        return array

    def has_ground(self, blocks: Blocks) -> bool:
        """Whether any of its blocks is smooth."""
        return blocks.catalog.builder.has_smooth and bool((blocks.tables.surface[self.ids] == SMOOTH).any())

    def chunks(self, size: int) -> list[Voxel]:
        """The chunks of the world that hold its cells."""
        ends = zip(self.origin, self.size, strict=True)
        xs, ys, zs = (range(at // size, (at + length - 1) // size + 1) for at, length in ends)
        if len(xs) * len(ys) * len(zs) <= 2:  # it has cells at both ends of its box
            return list(itertools.product(xs, ys, zs))
        first = np.array(self.origin) // size
        coords = (self.cells + self.origin) // size - first
        is_used = np.zeros(coords.max(axis=0) + 1, np.bool_)
        is_used[tuple(coords.T)] = True
        return list(map(tuple, (np.argwhere(is_used) + first).tolist()))

    def changeable(self, blocks: Blocks) -> dict[Voxel, int]:
        """By voxel of the world, the id of each block that has states or data."""
        has_states = set(filter(blocks.catalog.state_type_of, set(self.ids.tolist())))
        if not (has_states or self.texts):
            return {}
        x, y, z = self.origin
        return {
            (x + i, y + j, z + k): block
            for (i, j, k), block in zip(self.cells.tolist(), self.ids.tolist(), strict=True)
            if block in has_states or (i, j, k) in self.texts
        }

    def model(self, blocks: Blocks) -> Model:
        """A model whose cells are at `origin`."""
        cells, (x, y, z) = (self.cells + self.origin).astype(np.int32), self.origin
        model = assemble_model(cells, self.ids, lambda block: material_of(blocks, block))
        model.texts = {(x + i, y + j, z + k): text for (i, j, k), text in self.texts.items()}
        if self.magnitudes is not None:
            model.magnitudes = self.magnitudes._replace(
                cells=(self.magnitudes.cells + self.origin).astype(np.int32)
            )
        return model


def contents_at(
    voxels: NDArray[Any], ids: Ids, texts: Mapping[Voxel, str], magnitudes: ModelMagnitudes | None = None
) -> Contents:
    """The contents of (N, 3) voxels of the world. It takes their `texts`, and the `magnitudes` near them."""
    if not len(voxels):
        return Contents((0, 0, 0), (0, 0, 0), np.empty((0, 3), np.int64), ids, {})
    x, y, z = voxels.min(axis=0).tolist()
    cells = np.subtract(voxels, (x, y, z), dtype=np.int64)
    own = [voxel for voxel in map(tuple, voxels.tolist()) if voxel in texts] if texts else []
    local = {(i - x, j - y, k - z): texts[i, j, k] for i, j, k in own}
    size = cells.max(axis=0) + 1
    if magnitudes is not None:
        places = np.subtract(magnitudes.cells, (x, y, z), dtype=np.int64)
        is_near = ((places >= -AIR) & (places < size + AIR)).all(axis=1)
        magnitudes = ModelMagnitudes(places[is_near], magnitudes.values[is_near]) if is_near.any() else None
    return Contents((x, y, z), tuple(size.tolist()), cells, ids, local, magnitudes)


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
        b"" if contents.magnitudes is None else zlib.compress(contents.padded_magnitudes().tobytes(), 1),
    )


def contents_of(piece: Piece, blocks: Blocks) -> Contents:
    """A block that the registry lacks becomes a placeholder.

    Raises `ValueError` or `FormatError` if the piece is damaged.
    """
    box = _checked_box(piece)
    _check_motion(piece)
    _check_data(piece, box)
    cells = np.argwhere(box)
    ids = [
        color_block(blocks, name) or blocks.catalog.saved_id(checked_name(name), is_state)
        for name, is_state in piece.palette
    ]
    table, origin = np.array([0, *ids], np.uint16), checks.voxel(piece.origin, "its origin")
    return Contents(
        origin, piece.size, cells, table[box[tuple(cells.T)]], dict(piece.data), _magnitudes(piece)
    )


def _magnitudes(piece: Piece) -> ModelMagnitudes | None:
    if not piece.density:
        return None
    shape = [length + 2 * AIR for length in piece.size]
    array = np.frombuffer(_inflated(piece.density, math.prod(shape), "its densities"), np.uint8).reshape(
        shape
    )
    if array.max() > FULL:
        raise ValueError("its densities are out of range")
    return ModelMagnitudes.of(array, (-AIR, -AIR, -AIR)) if array.min() < FULL else None


def _inflated(data: bytes, length: int, name: str) -> bytes:
    try:
        raw = zlib.decompressobj().decompress(data, length + 1)
    except zlib.error as error:
        raise ValueError(f"{name} cannot be read: {error}") from error
    if len(raw) != length:
        raise ValueError(f"{name} do not match its size")
    return raw


def _checked_box(piece: Piece) -> Ids:
    volume = math.prod(checks.box((0, 0, 0), piece.size, "its size", MAX_SEARCH_VOLUME)[1])
    checks.number(math.hypot(*piece.size), "the diagonal of its box", 0, MAX_DIAGONAL)
    box = np.frombuffer(_inflated(piece.voxels, 2 * volume, "its voxels"), "<u2").reshape(piece.size)
    if not 0 < box.max(initial=0) <= len(piece.palette) or any(name == "air" for name, _ in piece.palette):
        raise ValueError("its voxels do not match its palette")
    return box


def _check_motion(piece: Piece) -> None:
    end = COORDINATE_LIMIT - math.hypot(*piece.size) - _MARGIN
    for part in piece.position:
        checks.number(part, "its position", -end, end)
    checks.point(piece.velocity, "its velocity")
    checks.point(piece.spin, "its spin")
    checks.positive(piece.mass, "its mass")
    checks.number(math.hypot(*piece.rotation), "the length of its rotation", 0.99, 1.01)


def _check_data(piece: Piece, box: Ids) -> None:
    """All of it must be fit for `world.data`, or the piece could never become voxels again."""
    for cell, text in piece.data:
        if not (all(0 <= at < length for at, length in zip(cell, box.shape, strict=True)) and box[cell]):
            raise ValueError(f"it has data at {cell}, where it has no block")
        RawVoxels.check_data_text(text)

"""`Tools`: brushes, and models in and out."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from voxelecs import checks
from voxelecs.blocks.definition import BlockLike
from voxelecs.checks import Point, PointLike, Voxel, VoxelLike
from voxelecs.storage.boxes import Box, chunk_box, moved, overlap, shape_of
from voxelecs.voxels.editor import Editor
from voxelecs.voxels.edits import brushes
from voxelecs.voxels.edits.record import EditRecord, record_of
from voxelecs.voxels.edits.writes import BoxWrite, DataWrite, PointWrite, clipped, tightened

if TYPE_CHECKING:
    from voxelecs.formats.materials import BlockMapping
    from voxelecs.formats.model import Model

Only = BlockLike | Iterable[BlockLike] | None

_LAST = checks.COORDINATE_LIMIT
_EVERYWHERE: Box = (-_LAST, -_LAST, -_LAST), (_LAST + 1, _LAST + 1, _LAST + 1)
_SPARSE = 16  # a model whose box has more than this many voxels for each cell is pasted as points


class Tools:
    """A world's brushes, as `world.edit`. Each call is one edit, and is cut off at the world's bounds.

    `only` limits a brush to voxels that hold one of these blocks; it has to read them, and so blocks on
    unloaded space. A round brush covers the voxels whose centres lie in it: the centre of voxel
    `(0, 0, 0)` is `(0.5, 0.5, 0.5)`. A brush whose box passes 2²⁸ voxels raises `ValueError`.
    """

    def __init__(self, editor: Editor, check: Callable[[], None]) -> None:
        self._editor, self._voxels, self._blocks = editor, editor.voxels, editor.voxels.blocks
        self._check = check

    def box(self, lo: VoxelLike, hi: VoxelLike, block: BlockLike, *, only: Only = None) -> None:
        """Fill the box from `lo` up to, but not including, `hi`."""
        self._paint(BoxWrite(*checks.box(lo, hi), self._id(block)), only)

    def sphere(self, center: PointLike, radius: float, block: BlockLike, *, only: Only = None) -> None:
        """Fill a ball."""
        middle = checks.point(center, "center")
        self._rod(middle, middle, radius, True, "the sphere of this radius", block, only)

    def cylinder(
        self, start: PointLike, end: PointLike, radius: float, block: BlockLike, *, only: Only = None
    ) -> None:
        """Fill a cylinder with flat ends, whose axis runs from `start` to `end` in any direction."""
        first, last = checks.point(start, "start"), checks.point(end, "end")
        if first == last:
            raise ValueError("end must differ from start, or the cylinder has no axis")
        self._rod(first, last, radius, False, "the cylinder of this length and radius", block, only)

    def line(
        self,
        start: PointLike,
        end: PointLike,
        block: BlockLike,
        *,
        radius: float = 0,
        only: Only = None,
    ) -> None:
        """Draw a line one voxel thin, both ends included; or, with a radius, a rod with round ends."""
        first, last = checks.point(start, "start"), checks.point(end, "end")
        if checks.number(radius, "radius", 0):
            self._rod(first, last, radius, True, "the line of this length and radius", block, only)
            return
        value, allowed, bounds = self._id(block), self._allowed(only), self._voxels.bounds
        cells = brushes.thin_line(first, last)
        if bounds is not None:
            cells = cells[((cells >= bounds[0]) & (cells < bounds[1])).all(1)]
        if allowed is not None:
            held = [
                self._voxels.read(cell, moved(cell, (1, 1, 1))).item() for cell in map(tuple, cells.tolist())
            ]
            cells = cells[np.isin(held, allowed)]
        if len(cells):
            self._editor.write([PointWrite(cells, np.full(len(cells), value, np.uint16))])

    def replace(
        self, lo: VoxelLike, hi: VoxelLike, old: BlockLike | Iterable[BlockLike], new: BlockLike
    ) -> None:
        """In a box, turn each of the blocks `old` into `new`."""
        write = BoxWrite(*checks.box(lo, hi), self._id(new, "new"))
        self._paint(write, self._ids(old, "old"))

    def flood_fill(
        self, start: VoxelLike, block: BlockLike, *, radius: int = 32, limit: int = 1_000_000
    ) -> int:
        """Fill the voxels that are joined to `start`, face to face, by the block that it holds.

        Args:
            start: A voxel.
            block: What to fill them with.
            radius: The fill stops this many voxels from `start` on each axis.
            limit: The most voxels to fill.

        Returns:
            How many voxels changed.

        Raises:
            ValueError: If more than `limit` would. Nothing is filled.
        """
        value, origin = self._id(block), checks.voxel(start, "start")
        reach, limit = checks.integer(radius, "radius", 0), checks.integer(limit, "limit", 1)
        checks.box((0, 0, 0), [min(2 * reach + 1, _LAST)] * 3, "the box of this radius")
        box = moved(origin, (-reach,) * 3), moved(origin, (reach + 1,) * 3)
        inside = overlap(box, self._voxels.bounds or _EVERYWHERE)
        if inside is None or overlap((origin, moved(origin, (1, 1, 1))), inside) is None:
            return 0
        voxels, first = self._voxels.read(*inside), shape_of(inside[0], origin)
        if voxels[first] == value:
            return 0
        mask = brushes.connected(voxels, first, limit)
        if mask is None:
            raise ValueError(f"the fill would pass its limit of {limit:,} voxels")
        self._paint(BoxWrite(*inside, value, mask), None)
        return int(mask.sum())

    def records(self) -> Iterator[EditRecord]:
        """The whole of each edited chunk as a record, with its voxel data: what a late joiner needs.

        Applied to an unedited world with the same generator and seed, they make it equal to this one. Each
        is made when it is asked for, from the chunk as it is then, which is loaded on the spot if need be.
        """
        self._check()
        return filter(None, map(self._chunk_record, self._voxels.edit_cache.all_edited()))

    def _chunk_record(self, coord: Voxel) -> EditRecord | None:
        self._check()
        self._editor.refuse_in_batch("records()")
        box = overlap(chunk_box(coord, self._voxels.shift), self._voxels.bounds or _EVERYWHERE)
        if box is None:
            return None
        packed = self._voxels.fetch(coord)
        voxels = BoxWrite(*box, packed.handle if packed.words is None else self._voxels.read(*box))
        data = [DataWrite(*item) for item in self._voxels.data_in(coord).items()]
        return record_of([voxels, *data], self._blocks, self._editor.source)

    def _id(self, block: BlockLike, name: str = "block") -> int:
        self._check()
        return self._blocks.id_of(block, name)

    def _ids(self, blocks: BlockLike | Iterable[BlockLike], name: str) -> list[int]:
        if isinstance(blocks, Iterable) and not isinstance(blocks, str | bytes):
            return [self._blocks.id_of(block, name) for block in blocks]
        return [self._blocks.id_of(blocks, name)]

    def _allowed(self, only: Only) -> list[int] | None:
        return None if only is None else self._ids(only, "only")

    def _rod(
        self,
        start: Point,
        end: Point,
        radius: float,
        round_ends: bool,
        name: str,
        block: BlockLike,
        only: Only,
    ) -> None:
        value = self._id(block)
        lo, hi, mask = brushes.rod(start, end, checks.number(radius, "radius", 0), round_ends, name)
        self._paint(BoxWrite(lo, hi, value, mask), only)

    def _paint(self, write: BoxWrite, only: Only) -> None:
        allowed = self._allowed(only)
        inside = clipped(write, self._voxels.bounds or (write.lo, write.hi))
        if inside is None:
            return
        if allowed is not None:
            mask = np.isin(self._voxels.read(inside.lo, inside.hi), allowed)
            inside = inside._replace(mask=mask if inside.mask is None else mask & inside.mask)
        if (tight := tightened(inside)) is not None:
            self._editor.write([tight])


def paste(editor: Editor, model: Model, at: VoxelLike, air: bool, mapping: BlockMapping | None) -> None:
    """Place a model, already turned and mirrored, with its box's lowest corner at `at`."""
    corner, blocks = checks.voxel(at, "at"), editor.voxels.blocks
    end, size = moved(corner, model.size), math.prod(model.size)
    # The place is checked first, since looking the model's blocks up may add to the registry.
    if checks.flag(air, "air"):
        editor.check_bounds(BoxWrite(*checks.box(corner, end, "the model"), 0))
        editor.write([BoxWrite(corner, end, model.to_array(blocks, mapping=mapping))])
    elif len(model):
        cells = np.subtract(model.cells, model.lo, dtype=np.int64)
        positions = checks.voxels(cells + corner, "at plus the model's cells")
        editor.check_bounds(PointWrite(positions, np.empty(0, np.uint16)))
        if size > min(_SPARSE * len(model), checks.VOLUME_LIMIT):
            editor.write([PointWrite(positions, model.palette.cell_ids(blocks, mapping))])
            return
        mask = np.zeros(model.size, np.bool_)
        mask[tuple(cells.T)] = True
        if write := tightened(BoxWrite(corner, end, model.to_array(blocks, mapping=mapping), mask)):
            editor.write([write])

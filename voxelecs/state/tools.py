"""`Tools`: brushes, and models in and out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from voxelecs import checks
from voxelecs.checks import Point
from voxelecs.editing import brushes
from voxelecs.editing.writes import BoxWrite, PointWrite, clipped, moved, overlap, shape_of
from voxelecs.state.editor import Editor

if TYPE_CHECKING:
    from voxelecs.formats.model import BlockMapping, Model

Block = int | str
Only = Block | Iterable[Block] | None


class Tools:
    """A world's brushes, as `world.edit`. Each call is one edit, and is cut off at the world's bounds.

    `only` limits a brush to voxels that hold one of these blocks; it has to read them, and so blocks on
    unloaded space. A round brush covers the voxels whose centres lie in it: the centre of voxel
    `(0, 0, 0)` is `(0.5, 0.5, 0.5)`. A brush whose box passes 2²⁸ voxels raises `ValueError`.
    """

    def __init__(self, editor: Editor, check: Callable[[], None]) -> None:
        self._editor, self._voxels, self._blocks = editor, editor.voxels, editor.voxels.blocks
        self._check = check

    def box(self, lo: Sequence[int], hi: Sequence[int], block: Block, *, only: Only = None) -> None:
        """Fill the box from `lo` up to, but not including, `hi`."""
        self._paint(BoxWrite(*checks.box(lo, hi), self._id(block)), only)

    def sphere(self, center: Sequence[float], radius: float, block: Block, *, only: Only = None) -> None:
        """Fill a ball."""
        middle = checks.point(center, "center")
        self._rod(middle, middle, radius, True, "the sphere of this radius", block, only)

    def cylinder(
        self, start: Sequence[float], end: Sequence[float], radius: float, block: Block, *, only: Only = None
    ) -> None:
        """Fill a cylinder with flat ends, whose axis runs from `start` to `end` in any direction."""
        first, last = checks.point(start, "start"), checks.point(end, "end")
        if first == last:
            raise ValueError("end must differ from start, or the cylinder has no axis")
        self._rod(first, last, radius, False, "the cylinder of this length and radius", block, only)

    def line(
        self,
        start: Sequence[float],
        end: Sequence[float],
        block: Block,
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

    def replace(self, lo: Sequence[int], hi: Sequence[int], old: Block | Iterable[Block], new: Block) -> None:
        """In a box, turn each of the blocks `old` into `new`."""
        write = BoxWrite(*checks.box(lo, hi), self._id(new, "new"))
        self._paint(write, self._allowed([old] if old is None else old, "old"))  # type: ignore[list-item, redundant-expr]

    def flood_fill(
        self, start: Sequence[int], block: Block, *, radius: int = 32, limit: int = 1_000_000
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
        box = checks.box(moved(origin, (-reach,) * 3), moved(origin, (reach + 1,) * 3), "the fill's radius")
        inside = box if self._voxels.bounds is None else overlap(box, self._voxels.bounds)
        if inside is None or overlap((origin, moved(origin, (1, 1, 1))), inside) is None:
            return 0
        voxels, first = self._voxels.read(*inside), shape_of(inside[0], origin)
        if voxels[first] == value:
            return 0
        mask = brushes.connected(voxels, first, limit)
        if mask is None:
            raise ValueError(f"the fill would pass its limit of {limit:,} voxels")
        self._editor.write([BoxWrite(*inside, value, mask)])
        return int(mask.sum())

    def _paste(self, model: Model, at: Sequence[int], air: bool, mapping: BlockMapping | None) -> None:
        corner = checks.voxel(at, "at")
        if checks.flag(air, "air"):
            box = checks.box(corner, moved(corner, model.size), "the model")
            self._editor.write([BoxWrite(*box, np.array(model.to_array(self._blocks, mapping=mapping)))])
        elif len(model):
            positions, ids = model.resolve(self._blocks, corner, air=False, mapping=mapping)
            if len(ids):
                self._editor.write(
                    [PointWrite(checks.voxels(positions, "the model"), np.array(ids, np.uint16))]
                )

    def _id(self, block: Block, name: str = "block") -> int:
        self._check()
        return self._blocks.id_of(block, name)

    def _allowed(self, only: Only, name: str = "only") -> list[int] | None:
        if only is None:
            return None
        several = isinstance(only, Iterable) and not isinstance(only, str)
        return [self._blocks.id_of(block, name) for block in (only if several else [only])]  # type: ignore[union-attr]

    def _rod(
        self, start: Point, end: Point, radius: float, round_ends: bool, name: str, block: Block, only: Only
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
        self._editor.write([inside])

"""`Tools`: brushes, and models in and out."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.blocks.definition import BlockLike
from voxelecs.blocks.registry import in_place_of, matching_any
from voxelecs.checks import Point, PointLike, Voxel, VoxelLike
from voxelecs.storage.boxes import EVERYWHERE, Box, chunk_box, chunks_in, moved, overlap, shape_of
from voxelecs.voxels.editor import Editor
from voxelecs.voxels.edits import brushes, pieces
from voxelecs.voxels.edits.apply import voxels_with_data
from voxelecs.voxels.edits.flood import Flood
from voxelecs.voxels.edits.pieces import Mask
from voxelecs.voxels.edits.record import EditRecord, record_of
from voxelecs.voxels.edits.writes import (
    BlockWrite,
    BoxWrite,
    DataWrite,
    DensityWrite,
    Ids,
    PointWrite,
    Write,
    as_points,
    ids_in,
    split,
)
from voxelecs.voxels.voxel_map import VoxelMap

if TYPE_CHECKING:
    from voxelecs.formats.materials import BlockMapping
    from voxelecs.formats.model import Model
    from voxelecs.voxels.explosion import Explosion

Only = BlockLike | Iterable[BlockLike] | None

# A model with more than this many voxels in its box for each cell is pasted from its list of cells.
_SPARSE = 16


class Tools:
    """A world's brushes, as `world.edit`. Each call is one edit, and is cut off at the world's bounds.

    `only` limits a brush to voxels that hold one of these blocks; it has to read them, and so blocks on
    unloaded space. A round brush covers the voxels whose centres lie in it: the centre of voxel
    `(0, 0, 0)` is `(0.5, 0.5, 0.5)`. A brush that covers more than about 2²⁸ voxels raises `ValueError`.
    """

    def __init__(self, editor: Editor, check: Callable[[], None]) -> None:
        self._editor, self._voxels, self._blocks = editor, editor.voxels, editor.voxels.blocks
        self._check = check

    def box(self, lo: VoxelLike, hi: VoxelLike, block: BlockLike, *, only: Only = None) -> None:
        """Fill the box from `lo` up to, but not including, `hi`."""
        self._fill(lo, hi, self._id(block), self._allowed(only))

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
        value, allowed = self._id(block), self._allowed(only)
        cells = brushes.thin_line(first, last, self._voxels.bounds)
        if allowed is not None and len(cells):
            borders = np.flatnonzero(np.diff(cells >> self._voxels.shift, axis=0).any(1)) + 1
            held = np.concatenate([self._blocks_at(run) for run in np.split(cells, borders)])
            cells = cells[np.isin(held, allowed)]
        if len(cells):
            self._editor.write([PointWrite(cells, np.full(len(cells), value, np.uint16))])

    def replace(
        self, lo: VoxelLike, hi: VoxelLike, old: BlockLike | Iterable[BlockLike], new: BlockLike
    ) -> None:
        """In a box, turn each of the blocks `old` into `new`. A type's name keeps shared properties."""
        value, allowed = self._id(new, "new"), matching_any(self._blocks, old, "old")
        values = [
            in_place_of(self._blocks, self._blocks.catalog.marked_name(block), new)
            if self._blocks.properties(block)
            else value
            for block in allowed
        ]
        if set(values) <= {value}:
            self._fill(lo, hi, value, allowed)
        elif (box := self._inside(lo, hi)) is not None:
            table = np.zeros(max(allowed) + 1, np.uint16)
            table[allowed] = values
            parts = ((part[0], self._voxels.read(*part)) for part in pieces.parts_of(box, self._voxels.shift))
            writes = (
                pieces.piece(at, table.take(ids, mode="clip"), np.isin(ids, allowed)) for at, ids in parts
            )
            self._editor.write(list(filter(None, writes)), whole=True)

    def flood_fill(
        self, start: VoxelLike, block: BlockLike, *, radius: int = 32, limit: int = 1_000_000
    ) -> int:
        """Fill the voxels that are joined to `start`, face to face, by the type of block that it holds.

        It reads only where it gets to, so a large `radius` costs nothing.

        Args:
            start: A voxel.
            block: What to fill them with.
            radius: The fill stops this many voxels from `start` on each axis.
            limit: The most voxels to fill. One call never fills more than 2²⁸.

        Returns:
            How many voxels changed.

        Raises:
            ValueError: If more than `limit` would. Nothing is filled.
        """
        value, origin = self._id(block), checks.voxel(start, "start")
        reach, limit = checks.integer(radius, "radius", 0), checks.integer(limit, "limit", 1)
        limit = min(limit, checks.VOLUME_LIMIT)
        box = moved(origin, (-reach,) * 3), moved(origin, (reach + 1,) * 3)
        inside, first = overlap(box, self._voxels.bounds or EVERYWHERE), (origin, moved(origin, (1, 1, 1)))
        if inside is None or overlap(first, inside) is None:
            return 0
        old, types = self._voxels.read(*first).item(), self._blocks.tables.type
        if old == value:
            return 0
        if self._blocks.properties(old):  # a fence's pieces differ in their states
            flood = Flood(lambda lo, hi: types[self._voxels.read(lo, hi)], inside, origin, types.item(old))
        else:
            flood = Flood(self._voxels.read, inside, origin, old)
        if (count := flood.spread(limit)) > limit:
            raise ValueError(f"the fill would pass its limit of {limit:,} voxels")
        self._paint(flood.parts(self._voxels.shift), value)
        return count

    def explode(self, center: PointLike, radius: float, power: float | None = None) -> Explosion:
        """Destroy the blocks around a point that cannot resist the blast, and return them.

        The blast has the strength `power` at the centre, and fades evenly to nothing at `radius`. It reaches
        each voxel along a straight line, and loses the `resistance` of each block that it crosses. A block
        that survives shields all that is behind it. Liquids weaken the blast, and stay.

        It reads the voxels, and so blocks on unloaded space. The first call compiles; to do that before
        play, give a radius of 0, which changes nothing.

        Args:
            center: A point.
            radius: At most 64.
            power: Twice the radius by default.
        """
        from voxelecs.voxels.explosion import MAX_RADIUS, explode

        self._check()
        middle, reach = checks.point(center, "center"), checks.number(radius, "radius", 0, MAX_RADIUS)
        strength = 2 * reach if power is None else checks.number(power, "power", 0)
        return explode(self._editor, middle, reach, strength, self._voxels.bounds or EVERYWHERE)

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
        box = overlap(chunk_box(coord, self._voxels.shift), self._voxels.bounds or EVERYWHERE)
        if box is None:
            return None
        packed = self._voxels.fetch(coord)
        voxels = BoxWrite(*box, packed.handle if packed.words is None else self._voxels.read(*box))
        has_smooth = self._blocks.catalog.builder.has_smooth
        density = [DensityWrite(*box, self._voxels.read_magnitudes(*box))] if has_smooth else []
        data = [DataWrite(*item) for item in self._voxels.data_in(coord).items()]
        return record_of([voxels, *density, *data], self._blocks, self._editor.source)

    def _id(self, block: BlockLike, name: str = "block") -> int:
        self._check()
        return self._blocks.id_of(block, name)

    def _allowed(self, only: Only) -> list[int] | None:
        return None if only is None else matching_any(self._blocks, only, "only")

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
        value, allowed, radius = self._id(block), self._allowed(only), checks.number(radius, "radius", 0)
        parts = brushes.rod(start, end, radius, round_ends, self._voxels.bounds, self._voxels.shift, name)
        if allowed is not None:
            parts = ((lo, mask & self._holding(lo, mask.shape, allowed)) for lo, mask in parts if mask.any())
        self._paint(parts, value)

    def _inside(self, lo: VoxelLike, hi: VoxelLike) -> Box | None:
        """The part of a box that lies within the bounds."""
        whole = checks.box(lo, hi, most=None)
        box = overlap(whole, self._voxels.bounds or whole)
        return box and checks.box(*box)

    def _fill(self, lo: VoxelLike, hi: VoxelLike, value: int, allowed: list[int] | None) -> None:
        if (box := self._inside(lo, hi)) is None:
            return
        if allowed is None:
            self._editor.write([BoxWrite(*box, value)])
            return
        parts = pieces.parts_of(box, self._voxels.shift)
        self._paint(((part[0], self._holding(part[0], shape_of(*part), allowed)) for part in parts), value)

    def _holding(self, corner: Voxel, shape: Voxel, allowed: list[int]) -> Mask:
        """Which voxels of a box hold one of these blocks."""
        return np.isin(self._voxels.read(corner, moved(corner, shape)), allowed)

    def _blocks_at(self, cells: NDArray[np.int64]) -> Ids:
        """The ids of (N, 3) voxels that lie in one chunk."""
        lo, hi = cells.min(0), cells.max(0) + 1
        x, y, z = (cells - lo).T
        ids: Ids = self._voxels.read(tuple(lo.tolist()), tuple(hi.tolist()))[x, y, z]
        return ids

    def _paint(self, parts: Iterable[tuple[Voxel, Mask]], value: int) -> None:
        """Make one edit of a shape, which is given as a corner and a mask for each part."""
        writes = (pieces.piece(corner, value, mask) for corner, mask in parts)
        self._editor.write(list(filter(None, writes)), whole=True)


def copy(voxels: VoxelMap, lo: VoxelLike, hi: VoxelLike, data: bool) -> Model:
    """A box as a model, with its density, and with or without its voxel data."""
    from voxelecs.formats.model import Model, ModelMagnitudes

    box, data = checks.box(lo, hi), checks.flag(data, "data")
    model = Model.from_array(voxels.read(*box), voxels.blocks)
    if voxels.blocks.catalog.builder.has_smooth:
        model.magnitudes = ModelMagnitudes.of(voxels.read_magnitudes(*box))
    if data:
        chunks = map(voxels.data_in, chunks_in(*box, voxels.shift))
        model.texts = {
            shape_of(box[0], at): texts[at] for texts in chunks for at in voxels_with_data(texts, *box)
        }
    return model


def paste(editor: Editor, model: Model, at: VoxelLike, air: bool, mapping: BlockMapping | None) -> None:
    """Place a model, already turned and mirrored, with its box's lowest corner at `at`."""
    corner = checks.voxel(at, "at")
    writes, data = (
        _blocks_of(editor, model, corner, checks.flag(air, "air"), mapping),
        dict[Voxel, str | None](),
    )
    if model.texts is not None:  # a voxel that keeps its type must not keep its own data
        for coord, piece in (each for write in writes for each in split(write, editor.voxels.shift)):
            if (held := editor.voxels.data_in(coord)) and isinstance(piece, BlockWrite):
                data |= dict.fromkeys(
                    sorted(held.keys() & set(map(tuple, as_points(piece).positions.tolist())))
                )
        texts = dict(model.texts.items())
        if texts and mapping is not None:  # a block that is mapped to air takes its data with it
            for cell in model.cells[model.palette.cell_ids(editor.voxels.blocks, mapping) == 0].tolist():
                texts.pop(tuple(cell), None)
        data |= {moved(corner, shape_of(model.lo, cell)): text for cell, text in texts.items()}
    density: list[DensityWrite] = []
    if model.magnitudes is not None and writes and (air or _has_ground(editor, writes)):
        from voxelecs.voxels.density import pasted_density

        cells = np.add(model.magnitudes.cells, shape_of(model.lo, corner), dtype=np.int64)
        density = pasted_density(editor.voxels, writes[0], model.magnitudes._replace(cells=cells), air)
    editor.write([*writes, *density, *itertools.starmap(DataWrite, data.items())])


def _has_ground(editor: Editor, writes: Iterable[Write]) -> bool:
    return any(editor.voxels.blocks.definition(block).smooth for block in ids_in(writes))


def _blocks_of(
    editor: Editor, model: Model, corner: Voxel, air: bool, mapping: BlockMapping | None
) -> list[BlockWrite]:
    end, size, blocks = moved(corner, model.size), math.prod(model.size), editor.voxels.blocks
    # The place is checked first, since looking the model's blocks up may add to the registry.
    if air:
        editor.check_bounds(BoxWrite(*checks.box(corner, end, "the model"), 0))
        return [BoxWrite(corner, end, model.to_array(blocks, mapping=mapping))]
    if not len(model):
        return []
    cells = np.subtract(model.cells, model.lo, dtype=np.int64)
    positions = checks.voxels(cells + corner, "at plus the model's cells")
    editor.check_bounds(PointWrite(positions, np.empty(0, np.uint16)))
    if size > min(_SPARSE * len(model), checks.VOLUME_LIMIT):
        return [PointWrite(positions, model.palette.cell_ids(blocks, mapping))]
    mask = np.zeros(model.size, np.bool_)
    mask[tuple(cells.T)] = True
    return list(filter(None, [pieces.piece(corner, model.to_array(blocks, mapping=mapping), mask)]))

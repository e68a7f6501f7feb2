"""What one write does to one chunk."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.tables import EMITS, FILTERS_LIGHT, IS_OPAQUE
from voxelecs.checks import Voxel
from voxelecs.storage import changes
from voxelecs.storage.boxes import Box, around, moved, shape_of, window
from voxelecs.storage.palette_chunk import PaletteChunk, block_at
from voxelecs.voxels.edits import painting
from voxelecs.voxels.edits.writes import BlockWrite, BoxWrite, DataWrite, DensityWrite, Ids, PointWrite, Write

if TYPE_CHECKING:
    from voxelecs.blocks.links import Links

Data = Mapping[Voxel, str]  # JSON text by voxel; copied before the first change after a save has taken it
NO_DATA: Data = MappingProxyType({})
Flags = NDArray[np.uint8]

_FEW_POINTS = 64  # up to this many are set one by one, which beats unpacking the chunk
# The undo step of a box of up to this many voxels copies them at once, instead of keeping the old chunk.
_SMALL_BOX = 4096
# A full palette of at least this many entries drops its unused ones before it grows by a bit plane.
_TIDY_BEYOND = 16


class Restore(NamedTuple):
    """Undoes a box write, from the chunk as it was. Unpacking waits until someone does undo it."""

    before: PaletteChunk
    size: int
    write: BoxWrite

    @property
    def nbytes(self) -> int:
        return self.before.nbytes + self.write.nbytes

    def inverse(self) -> BoxWrite:
        lo, hi, values, mask = self.write
        old = self.before.dense(self.size, in_chunk(lo, self.size), shape_of(lo, hi))
        return BoxWrite(lo, hi, old, old != values if mask is None else mask & (old != values))


Undo = Write | Restore


class Change(NamedTuple):
    """The outcome of a write that changed a chunk's voxels.

    Attributes:
        packed: The chunk now: the same object if it was changed in place.
        lo, hi: The box around the voxels that differ, in world coordinates.
        light: Whether light may now spread differently.
        undo_density: Puts back the magnitudes that a write of ids has reset, after `undo`.
    """

    packed: PaletteChunk
    lo: Voxel
    hi: Voxel
    light: bool
    undo: Undo
    undo_density: DensityWrite | None = None


class Traits(NamedTuple):
    """What a write needs to know about blocks. Any thread may read it."""

    flags: Flags
    types: Ids
    surface: Flags
    links: Links | None = None

    def removal_by(self, rim: BoxWrite | PointWrite, packed: PaletteChunk, chunk: Box) -> PointWrite | None:
        """See `rims.removal_by`."""
        if self.links is None:
            return None
        from voxelecs.voxels.edits.rims import removal_by

        return removal_by(rim, packed, chunk, self.links, self.types)


class Outcome(NamedTuple):
    """All that a write did to a chunk.

    Attributes:
        change: What it did to the voxels, if anything.
        data_writes: What the caller must do to the data, which a voxel loses when its block's type changes.
        undo: It is empty if the write changed nothing.
        removed: The voxel, the old block and the text of each value that was lost in that way.
    """

    change: Change | None
    data_writes: Sequence[DataWrite]
    undo: Sequence[Undo]
    removed: Sequence[tuple[Voxel, int, str]] = ()


_NOTHING = Outcome(None, (), ())


def apply_voxel(
    packed: PaletteChunk, writable: bool, size: int, write: BoxWrite, flags: Flags
) -> Change | None:
    """Apply a write of one id to one voxel."""
    lo, hi, block, _ = write
    assert isinstance(block, int)
    index = _index(lo, size)
    old = changes.set_voxel(packed.handle, index, block, writable)
    if old == block:
        return None
    if old == changes.NEEDS_COPY:
        packed = _copy_with_room(packed, size, block)
        old = changes.set_voxel(packed.handle, index, block, True)
    return Change(packed, lo, hi, relights(flags.item(old), flags.item(block)), BoxWrite(lo, hi, old))


def relights(was: int, now: int) -> bool:
    """Whether light may spread differently once a voxel's flags have changed like this."""
    return bool((was ^ now) & IS_OPAQUE or (was | now) & (EMITS | FILTERS_LIGHT))


def any_relights(was: Flags, now: Flags) -> bool:
    """`relights` for many voxels."""
    return bool(((was ^ now) & IS_OPAQUE | (was | now) & (EMITS | FILTERS_LIGHT)).any())


def apply_write(
    packed: PaletteChunk, writable: bool, size: int, write: BlockWrite | DensityWrite, traits: Traits
) -> Change | None:
    """Apply a write that lies in one chunk. Returns None if it changes nothing.

    `packed` is changed in place only if `writable`.
    """
    if not (packed.has_density or isinstance(write, DensityWrite)):
        return apply_ids(packed, writable, size, write, traits.flags)
    from voxelecs.voxels.edits.apply_density import apply_with_density

    return apply_with_density(packed, writable, size, write, traits)


def apply_ids(
    packed: PaletteChunk, writable: bool, size: int, write: BoxWrite | PointWrite, flags: Flags
) -> Change | None:
    """`apply_write` for the ids alone. A chunk that it has to copy is left with no density."""
    if isinstance(write, PointWrite):
        if len(write.values) <= _FEW_POINTS:
            return _apply_few_points(packed, writable, size, write, flags)
        return _apply_points(packed, size, write, flags)
    if not isinstance(write.values, int):
        return _apply_array(packed, size, write, write.values)
    if write.mask is None and shape_of(write.lo, write.hi) == (1, 1, 1):
        return apply_voxel(packed, writable, size, write, flags)
    return _apply_fill(packed, size, write, write.values)


def apply_with_data(
    packed: PaletteChunk, data: Data, writable: bool, size: int, write: Write, traits: Traits
) -> Outcome:
    """Apply any write to a chunk's voxels. The other part of a block that it replaces goes too."""
    if isinstance(write, DataWrite):
        old = data.get(write.voxel)
        return _NOTHING if old == write.text else Outcome(None, [write], [DataWrite(write.voxel, old)])
    if isinstance(write, DensityWrite):
        change = apply_write(packed, writable, size, write, traits)
        return _NOTHING if change is None else Outcome(change, (), [change.undo])
    if traits.links is None:
        return _apply_blocks(packed, data, writable, size, write, traits)
    from voxelecs.voxels.edits.pairs import left_alone, partners_of_covered

    partners = partners_of_covered(packed, size, write, traits.links)
    first = _apply_blocks(packed, data, writable, size, write, traits)
    if not partners or (change := first.change) is None:
        return first
    alone = left_alone(partners, change.packed, size, change.lo, traits.links, traits.types)
    if not alone:
        return first
    air = PointWrite(np.array(alone, np.int64), np.zeros(len(alone), np.uint16))
    rest = {voxel: data[voxel] for voxel in alone if voxel in data and (voxel, None) not in first.data_writes}
    second = _apply_blocks(change.packed, rest, writable or change.packed is not packed, size, air, traits)
    assert second.change is not None
    lo, hi = around([(change.lo, change.hi), (second.change.lo, second.change.hi)])
    return Outcome(
        Change(second.change.packed, lo, hi, change.light or second.change.light, change.undo),
        [*first.data_writes, *second.data_writes],
        [*first.undo, *second.undo],
        [*first.removed, *second.removed],
    )


def _apply_blocks(
    packed: PaletteChunk, data: Data, writable: bool, size: int, write: BoxWrite | PointWrite, traits: Traits
) -> Outcome:
    if not data:
        watched = []
    elif isinstance(write, BoxWrite):
        watched = voxels_with_data(data, write.lo, write.hi)
    else:
        watched = [voxel for voxel in dict.fromkeys(map(tuple, write.positions.tolist())) if voxel in data]
    blocks = [block_at(packed, voxel, size) for voxel in watched]
    change = apply_write(packed, writable, size, write, traits)
    if change is None:
        return _NOTHING
    type_of = traits.types.item
    gone = [
        (voxel, old, data[voxel])
        for voxel, old in zip(watched, blocks, strict=True)
        if type_of(block_at(change.packed, voxel, size)) != type_of(old)
    ]
    undo: list[Undo] = [DataWrite(voxel, text) for voxel, _, text in gone]  # undone last, after the block
    if change.undo_density is not None:
        undo.append(change.undo_density)
    return Outcome(change, [DataWrite(voxel, None) for voxel, _, _ in gone], [*undo, change.undo], gone)


def voxels_with_data(data: Data, lo: Voxel, hi: Voxel) -> list[Voxel]:
    """Those in a box. It goes through the box or the data, whichever is smaller."""
    xs, ys, zs = map(range, lo, hi)
    if len(xs) * len(ys) * len(zs) <= len(data):
        return [voxel for voxel in itertools.product(xs, ys, zs) if voxel in data]
    return [(x, y, z) for x, y, z in data if x in xs and y in ys and z in zs]


def updated(data: Data, is_private: bool, writes: Sequence[DataWrite]) -> Data:
    """The data after some writes. It is changed in place only if `is_private`, and the result always is."""
    result = cast("dict[Voxel, str]", data) if is_private else dict(data)
    for voxel, text in writes:
        if text is None:
            del result[voxel]
        else:
            result[voxel] = text
    return result


def in_chunk(voxel: Voxel, size: int) -> Voxel:
    """A voxel's place in its chunk."""
    return voxel[0] % size, voxel[1] % size, voxel[2] % size


def _index(voxel: Voxel, size: int) -> int:
    return (voxel[0] % size * size + voxel[1] % size) * size + voxel[2] % size


def _corner(voxel: Voxel, size: int) -> Voxel:
    return shape_of(in_chunk(voxel, size), voxel)


def _copy_with_room(packed: PaletteChunk, size: int, block: int) -> PaletteChunk:
    if packed.words is not None:
        listed = packed.listed_ids()
        if len(listed) >= _TIDY_BEYOND and len(listed).bit_count() == 1 and block not in listed:
            packed = PaletteChunk.from_dense(packed.dense(size))
    return PaletteChunk.from_words(changes.copy_with_room(packed.handle, size, block))


def _box_change(
    before: PaletteChunk, after: PaletteChunk, size: int, write: BoxWrite, box: painting.Changed
) -> Change:
    corner, restore = _corner(write.lo, size), Restore(before, size, write)
    small = before.words is not None and math.prod(shape_of(write.lo, write.hi)) <= min(
        _SMALL_BOX, before.nbytes // 3
    )
    lo, hi = moved(corner, box[:3]), moved(corner, box[3:])
    return Change(after, lo, hi, True, restore.inverse() if small else restore)


def _apply_fill(packed: PaletteChunk, size: int, write: BoxWrite, block: int) -> Change | None:
    if packed.handle == block:
        return None
    lo, shape = in_chunk(write.lo, size), shape_of(write.lo, write.hi)
    if shape == (size, size, size) and write.mask is None:
        if block in packed.listed_ids() and packed.used_ids().tolist() == [block]:
            return None
        return _box_change(packed, PaletteChunk.uniform(block), size, write, (*lo, *shape))
    copy = _copy_with_room(packed, size, block)
    if write.mask is None:
        box = changes.fill_box(copy.handle, size, lo, moved(lo, shape), block)
    else:
        position = copy.listed_ids().tolist().index(block)
        box = painting.paint_mask(copy.handle, size, lo, np.require(write.mask, None, ("C", "W")), position)
    return _box_change(packed, copy, size, write, box) if box[3] else None


def _apply_array(packed: PaletteChunk, size: int, write: BoxWrite, values: Ids) -> Change | None:
    dense = packed.dense(size)
    if write.mask is not None:
        values = np.where(write.mask, values, dense[window(write.lo, write.hi, _corner(write.lo, size))])
    box = painting.overlay(dense, in_chunk(write.lo, size), np.require(values, np.uint16, ("C", "A", "W")))
    return _box_change(packed, PaletteChunk.from_dense(dense), size, write, box) if box[3] else None


def _apply_few_points(
    packed: PaletteChunk, writable: bool, size: int, write: PointWrite, flags: Flags
) -> Change | None:
    olds: dict[Voxel, int] = {}
    light = False
    for voxel, block in dict(
        zip(map(tuple, write.positions.tolist()), write.values.tolist(), strict=True)
    ).items():
        index = _index(voxel, size)
        old = changes.set_voxel(packed.handle, index, block, writable)
        if old == changes.NEEDS_COPY:
            packed, writable = _copy_with_room(packed, size, block), True
            old = changes.set_voxel(packed.handle, index, block, True)
        if old != block:
            olds[voxel] = old
            light = light or relights(flags.item(old), flags.item(block))
    if not olds:
        return None
    xs, ys, zs = zip(*olds, strict=True)
    undo = PointWrite(np.array(list(olds), np.int64), np.array(list(olds.values()), np.uint16))
    return Change(packed, (min(xs), min(ys), min(zs)), (max(xs) + 1, max(ys) + 1, max(zs) + 1), light, undo)


def _apply_points(packed: PaletteChunk, size: int, write: PointWrite, flags: Flags) -> Change | None:
    positions, values = write.positions[::-1], write.values[::-1]
    indices, last = np.unique((positions & (size - 1)) @ (size * size, size, 1), return_index=True)
    dense = packed.dense(size)
    old, values = dense.reshape(-1)[indices], values[last]
    differs = old != values
    if not differs.any():
        return None
    dense.reshape(-1)[indices] = values
    positions, old = positions[last[differs]], old[differs]
    light = any_relights(flags[old], flags[values[differs]])
    lo, hi = tuple(positions.min(0).tolist()), tuple((positions.max(0) + 1).tolist())
    return Change(PaletteChunk.from_dense(dense), lo, hi, light, PointWrite(positions, old))

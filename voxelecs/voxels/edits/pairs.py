"""What blocks of two voxels add to writes: the other part of each that is placed or replaced."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from voxelecs.blocks.links import HAS_OTHER_PART, Links
from voxelecs.blocks.parts import completed, other_part
from voxelecs.checks import Voxel
from voxelecs.storage.boxes import moved, shape_of
from voxelecs.storage.palette_chunk import PaletteChunk, block_at
from voxelecs.voxels.edits.apply import in_chunk
from voxelecs.voxels.edits.writes import (
    BlockWrite,
    BoxWrite,
    Ids,
    PointWrite,
    Write,
    clipped,
    extent,
    without,
)

MAX_PARTS = 2**20  # in one edit; each takes a few microseconds of Python


def with_whole_pairs(writes: Sequence[Write], links: Links) -> Sequence[Write]:
    """The same edit with both parts of every block in one write, so that neither is ever seen alone.

    Raises:
        ValueError: If there are more than `MAX_PARTS`.
    """
    placed = [write for write in writes if isinstance(write, BlockWrite)]
    parts: dict[Voxel, int] = {}
    for write in placed:
        if (links.flags[write.values] & HAS_OTHER_PART).any():
            parts |= _parts_written(write, links, MAX_PARTS - len(parts))
    if not parts:
        return writes
    pairs = completed(links, parts, _covered_by(placed))
    both = PointWrite(np.array(list(pairs), np.int64), np.array(list(pairs.values()), np.uint16))
    rest = filter(None, (without(write, both.positions) for write in placed))
    return [*rest, both, *(write for write in writes if not isinstance(write, BlockWrite))]


def partners_of_covered(packed: PaletteChunk, size: int, write: BlockWrite, links: Links) -> list[Voxel]:
    """Where the other parts lie of the blocks that a write to one chunk is about to cover."""
    if not has_parts(packed, links):
        return []
    lo, hi = extent(write)
    held = packed.dense(size, in_chunk(lo, size), shape_of(lo, hi))
    if isinstance(write, PointWrite):
        old: BlockWrite = PointWrite(write.positions, held[tuple((write.positions - lo).T)])
    else:
        old = BoxWrite(lo, hi, held, write.mask)
    return [other_part(links, *part)[0] for part in _parts_written(old, links, MAX_PARTS).items()]


def left_alone(
    partners: Sequence[Voxel], packed: PaletteChunk, size: int, inside: Voxel, links: Links, types: Ids
) -> list[Voxel]:
    """After that write: the partners in its chunk that are now alone. `inside` is any voxel of the chunk."""

    def is_here(voxel: Voxel) -> bool:
        return all(one // size == other // size for one, other in zip(voxel, inside, strict=True))

    def read(voxel: Voxel) -> int:
        return block_at(packed, voxel, size)

    def is_alone(voxel: Voxel) -> bool:
        place, wanted = other_part(links, voxel, read(voxel))
        if not wanted or not is_here(place):
            return False
        return (
            types.item(read(place)) != types.item(wanted) or other_part(links, place, read(place))[0] != voxel
        )

    return [voxel for voxel in partners if is_here(voxel) and is_alone(voxel)]


def has_parts(packed: PaletteChunk, links: Links) -> bool:
    """Whether a chunk may hold a block of two voxels."""
    return bool((links.flags[packed.listed_ids()] & HAS_OTHER_PART).any())


def _parts_written(write: BlockWrite, links: Links, most: int) -> dict[Voxel, int]:
    if isinstance(write, PointWrite):  # the last write to a voxel wins
        last = dict(zip(map(tuple, write.positions.tolist()), write.values.tolist(), strict=True))
        return {voxel: block for voxel, block in last.items() if links.flags.item(block) & HAS_OTHER_PART}
    shape = shape_of(write.lo, write.hi)
    chosen = np.broadcast_to(links.flags[write.values] & HAS_OTHER_PART != 0, shape)
    chosen = chosen if write.mask is None else chosen & write.mask
    if np.count_nonzero(chosen) > most:
        raise ValueError(f"one edit can place at most {MAX_PARTS:,} parts of blocks of two voxels")
    voxels = map(tuple, (np.argwhere(chosen) + write.lo).tolist())
    return dict(zip(voxels, np.broadcast_to(write.values, shape)[chosen].tolist(), strict=True))


def _covered_by(writes: Sequence[BlockWrite]) -> Callable[[Voxel], bool]:
    points: set[Voxel] = set()

    def is_covered(voxel: Voxel) -> bool:
        for write in writes:
            if isinstance(write, BoxWrite) and clipped(write, (voxel, moved(voxel, (1, 1, 1)))):
                return True
        if not points:
            points.update(
                tuple(row) for w in writes if isinstance(w, PointWrite) for row in w.positions.tolist()
            )
        return voxel in points

    return is_covered

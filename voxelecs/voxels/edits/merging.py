"""Merges the writes to one chunk into as few as have the same effect on any chunk."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.catalog import Catalog
from voxelecs.checks import Voxel
from voxelecs.storage.boxes import Box, around, outside, overlap, shape_of, window
from voxelecs.voxels.edits.pieces import piece
from voxelecs.voxels.edits.writes import (
    BlockWrite,
    BoxWrite,
    DataWrite,
    DensityWrite,
    Ids,
    PointWrite,
    Write,
    as_points,
    cells_of,
    extent,
    ids_in,
)

if TYPE_CHECKING:
    from voxelecs.blocks.links import Links

_UNWRITTEN = -1


def merged(writes: Sequence[Write], chunk: Box, catalog: Catalog) -> list[Write]:
    """Writes whose number and size depend on the voxels that they cover, and not on how often."""
    others = [write for write in writes if not isinstance(write, DensityWrite)]
    result = _merged_blocks(others, chunk, catalog) if others else []
    if len(others) == len(writes) and not catalog.builder.has_smooth:
        return result
    from voxelecs.voxels.edits.apply_density import merged_density

    before, after = merged_density(writes, chunk, catalog.builder.surface)
    return list(filter(None, (before, *result, after)))


def _merged_blocks(writes: Sequence[BlockWrite | DataWrite], chunk: Box, catalog: Catalog) -> list[Write]:
    """`merged` for blocks and their data.

    A write removes a voxel's data only if it changes the block's type, which depends on what the chunk holds.
    So for each voxel this keeps, in order: the last block before its last data, that data, the last block
    after it whose type differs from the final one's, and the final one.

    With blocks of two voxels, a write can also remove the data beside it. Each value then keeps its place in
    the order, and only the writes between values are merged.
    """
    ids, links = ids_in(writes), catalog.links
    if any(catalog.placeholders.get(catalog.blocks[one].name) for one in ids):
        return list(writes)  # nothing says whether those states have two voxels
    types = np.zeros(max(ids, default=0) + 1, np.uint16)
    types[ids] = [catalog.firsts[one] for one in ids]
    if links is None or not links.axes:
        return _merged_run(writes, chunk, types, None)
    places_pairs = any(catalog.blocks[one].other_part for one in ids)
    last = {write.voxel: index for index, write in enumerate(writes) if isinstance(write, DataWrite)}
    result: list[Write] = []
    start = 0
    for end in (*sorted(last.values()), len(writes)):
        run = [write for write in writes[start:end] if not isinstance(write, DataWrite)]
        result += _merged_run(run, chunk, types, links if places_pairs else None) if len(run) > 1 else run
        result += writes[end : end + 1]
        start = end + 1
    return result


def _merged_run(
    writes: Sequence[BlockWrite | DataWrite], chunk: Box, types: Ids, links: Links | None
) -> list[Write]:
    """With `links`, it also writes air where one part of a block that it placed has lost the other."""
    lo, hi = around(map(extent, writes))
    before_data, differing, final = np.full((3, *shape_of(lo, hi)), _UNWRITTEN, np.int32)
    data: dict[Voxel, DataWrite] = {}
    at: Any

    def note(write: BoxWrite | PointWrite) -> None:
        at, covered = cells_of(write, lo)
        old = final[at]
        changes = covered & (types[old] != types[write.values]) & (old != _UNWRITTEN)
        differing[at] = np.where(changes, old, differing[at])
        final[at] = np.where(covered, write.values, old)

    for write in writes:
        if isinstance(write, DataWrite):
            data[write.voxel], at = write, shape_of(lo, write.voxel)
            if final[at] != _UNWRITTEN:
                before_data[at] = final[at]
            final[at] = differing[at] = _UNWRITTEN
        else:
            note(write)
            for removal in _parts_left_alone(write, final, lo, chunk, links, types) if links else ():
                note(removal)
    layers = [_written(ids, lo, chunk) for ids in (before_data, differing, final)]
    return [*layers[0], *data.values(), *layers[1], *layers[2]]


def _parts_left_alone(
    write: BoxWrite | PointWrite, final: NDArray[np.int32], lo: Voxel, chunk: Box, links: Links, types: Ids
) -> Iterator[PointWrite]:
    """Air for the parts that earlier writes have placed, and whose other part this one has replaced."""
    from voxelecs.voxels.edits.rims import broken_pairs

    positions, written = as_points(write)
    first, end = overlap(chunk, (lo, tuple(np.add(lo, final.shape).tolist()))) or (lo, lo)
    for step in (sign * np.eye(3, dtype=np.int64)[axis] for axis in links.axes for sign in (-1, 1)):
        is_inside = ((positions - step >= first) & (positions - step < end)).all(axis=1)
        places = positions[is_inside] - step
        held = np.maximum(final[tuple((places - lo).T)], 0).astype(np.uint16)
        if len(alone := places[broken_pairs(step[np.newaxis], held, written[is_inside], links, types)]):
            yield PointWrite(alone, np.zeros(len(alone), np.uint16))


def _written(ids: NDArray[np.int32], lo: Voxel, chunk: Box) -> list[Write]:
    """The writes of an array's cells other than the `_UNWRITTEN` ones: any rims, and then the chunk's."""
    whole = lo, (lo[0] + ids.shape[0], lo[1] + ids.shape[1], lo[2] + ids.shape[2])
    writes = []
    for box in filter(None, (*outside(whole, chunk), overlap(whole, chunk))):
        part = ids[window(*box, lo)]
        mask = part != _UNWRITTEN
        if len(values := part[mask]):
            uniform = values.min() == values.max()
            filled = int(values[0]) if uniform else np.where(mask, part, values[0]).astype(np.uint16)
            writes.append(piece(box[0], filled, mask))
    return list(filter(None, writes))

"""The explosion brush, and what it reports."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.structure import ATTACHED, FLUID, STEPS, StructureTables, split_liquids, structure_tables
from voxelecs.blocks.tables import SMOOTH
from voxelecs.checks import Point, Voxel
from voxelecs.jit.decorators import warm_up_all
from voxelecs.storage.boxes import Box, chunks_in, overlap, shape_of, window
from voxelecs.voxels.editor import Editor
from voxelecs.voxels.edits import painting
from voxelecs.voxels.edits.apply import voxels_with_data
from voxelecs.voxels.edits.blast import Ids, Mask, blast
from voxelecs.voxels.edits.pieces import masked_pieces
from voxelecs.voxels.edits.writes import Write

MAX_RADIUS = 64  # the time grows with its fourth power
_RIM = 4  # voxels read beyond the radius, for the plants and the halves of doors that go too


class Explosion(NamedTuple):
    """What `world.edit.explode` destroyed.

    Attributes:
        voxels: (N, 3), sorted by x, then y, then z.
        blocks: (N,): the id that each one held.
        counts: How many blocks of each type, by its name. A block of two voxels counts once.
        data: The voxel data that went with them, by voxel.
    """

    voxels: NDArray[np.int64]
    blocks: NDArray[np.uint16]
    counts: dict[str, int]
    data: dict[Voxel, Any]


def explode(editor: Editor, center: Point, radius: float, power: float, bounds: Box) -> Explosion:
    """`Tools.explode`, with checked arguments."""
    blast.warm_up()
    warm_up_all(painting)
    voxels, blocks = editor.voxels, editor.voxels.blocks
    lo: Any = tuple(math.floor(part) - math.ceil(radius) - _RIM for part in center)
    hi: Any = tuple(math.floor(part) + math.ceil(radius) + _RIM + 1 for part in center)
    inside = overlap((lo, hi), bounds)
    if inside is None or not radius:
        return Explosion(np.empty((0, 3), np.int64), np.empty(0, np.uint16), {}, {})
    ids, passed = np.zeros(shape_of(lo, hi), np.uint16), np.zeros(shape_of(lo, hi), np.bool_)
    ids[window(*inside, lo)] = voxels.read(*inside)
    tables = structure_tables(blocks)  # only now: loading a chunk may add placeholders
    blast(
        ids,
        tables.resistance,
        (center[0] - lo[0], center[1] - lo[1], center[2] - lo[2]),
        radius,
        power,
        passed,
    )
    roles = tables.role.take(ids)
    gone = passed & (roles != FLUID)
    _add_dependents(gone, ids, roles, tables)

    old = ids[gone]
    data = {
        voxel: json.loads(texts[voxel])
        for texts in map(voxels.data_in, chunks_in(*inside, voxels.shift))
        for voxel in voxels_with_data(texts, *inside)
        if gone[shape_of(lo, voxel)]
    }
    before = ids.copy() if (blocks.tables.surface[old] == SMOOTH).any() else None
    ids[gone] = split_liquids(blocks, old)[1]
    writes: Sequence[Write]
    if before is None:
        writes = masked_pieces((lo, hi), ids, gone, voxels.shift)
    else:
        from voxelecs.voxels.density import crater_writes

        writes = crater_writes(voxels, (lo, hi), before, ids, passed)
    editor.write(writes, whole=True)
    return Explosion(_cells_of(gone) + lo, old, _counts(blocks, old[~tables.is_second_part[old]]), data)


def _add_dependents(gone: Mask, ids: Ids, roles: NDArray[np.uint8], tables: StructureTables) -> None:
    """Also mark the other parts of the marked blocks, and the plants and the like that they held."""
    new, last = _cells_of(gone), np.array(ids.shape) - 1
    while len(new := new[((new > 0) & (new < last)).all(axis=1)]):
        found = [new + tables.other_part[ids[tuple(new.T)]]]
        for face, step in enumerate(STEPS):
            beside = new - step
            held = beside[roles[tuple(beside.T)] == ATTACHED + face]
            found.append(held[tables.resistance[ids[tuple(held.T)]] < math.inf])
        new = np.concatenate(found)
        new = new[~gone[tuple(new.T)] & (roles[tuple(new.T)] != FLUID)]
        gone[tuple(new.T)] = True


def _cells_of(mask: Mask) -> NDArray[np.int64]:
    """`np.argwhere`, which is several times slower for three axes."""
    return np.column_stack(np.unravel_index(np.flatnonzero(mask), mask.shape)).astype(np.int64, copy=False)


def _counts(blocks: Blocks, ids: Ids) -> dict[str, int]:
    counts, amounts = Counter[str](), np.bincount(ids)
    for block in np.flatnonzero(amounts).tolist():
        counts[blocks.type_of(blocks.variants(block)[0])] += amounts.item(block)  # "stairs@90" is stairs
    return dict(counts)

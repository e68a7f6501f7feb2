"""`Links`: the tables of the blocks that follow their neighbours, and of those that fill two voxels.

What a block becomes depends only on the properties of its neighbours that do not themselves follow anything.
So one pass gives the result, in any order.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.block_type import CORNER, PART, SIDES, BlockType, State, Values
from voxelecs.blocks.shape_algebra import CORNERS
from voxelecs.blocks.symmetry import DOWN, EAST, NORTH, WEST
from voxelecs.blocks.tables import ID_COUNT, IS_SOLID, OPAQUE, TRANSPARENT
from voxelecs.jit.bits import ALL, ONE, trailing_zeros
from voxelecs.jit.decorators import entry, helper, inline
from voxelecs.storage.chunk_map import COORDS_TYPE, SLOTS_TYPE, Coords, Slots, find_chunk
from voxelecs.storage.planes import MISSING, any_flag, is_packed, row_mask, voxel_at

if TYPE_CHECKING:
    from voxelecs.blocks.catalog import Catalog

# Bits of `Links.flags`.
FOLLOWS, HAS_OTHER_PART, IS_SECOND_PART = 1, 2, 4

# The columns of `Links.rows`:
#   GROUP    the type's index into `Links.joins`
#   OFFERED  a bit for each side at which its groups can join it
#   BACK     for corners, the side towards which it rises, plus 4 if it is upside down; else -1
#   NOW      its present choice: a bit for each joined side, or an index into `CORNERS`
#   OTHER    the id of its other part, and in the next three the step to that
#   CHOICES  its id for each choice, from here on
GROUP, OFFERED, BACK, NOW, OTHER, CHOICES, _WIDTH = 0, 1, 2, 3, 4, 8, 24

_STRAIGHT, _INNER, _OUTER = 0, 1, 3  # in `CORNERS`, where each left one is followed by the right one
_LEFT_OF = np.array([2, 3, 1, 0])  # by side: the one on the left of someone who looks that way

Rows = NDArray[np.int32]
_Tables = tuple[NDArray[np.uint8], ...]  # `kind`, `flags` and `closed` of `BlockTables`


class Links(NamedTuple):
    """Immutable, so registries and jobs can share it.

    Attributes:
        flags: By id.
        row_of: By id, its row; 0 for a block that has none.
        rows: See the columns above.
        joins: ``[group, group]``: whether two types share a group's name.
        groups: The names that each index into `joins` stands for.
        axes: Those along which any block has another part.
    """

    flags: NDArray[np.uint8]
    row_of: NDArray[np.uint16]
    rows: Rows
    joins: NDArray[np.bool_]
    groups: tuple[frozenset[str], ...]
    axes: tuple[int, ...] = ()

    def follows(self, block: int) -> bool:
        return bool(self.flags.item(block) & FOLLOWS)


def with_type(links: Links | None, kind: BlockType, catalog: Catalog) -> Links:
    """The links with rows for those of a type's ids that have none."""
    if links is None:
        find_changes.warm_up()  # now, and not in the first edit
        nothing = np.zeros((1, _WIDTH), np.int32)
        nothing[0, BACK] = -1
        by_id = np.zeros(ID_COUNT, np.uint8), np.zeros(ID_COUNT, np.uint16)
        links = Links(*by_id, nothing, np.zeros((1, 1), np.bool_), (frozenset(),))
    groups = tuple(dict.fromkeys((*links.groups, kind.groups)))
    ids = [block for block in catalog.members[kind.name] if not links.row_of[block]]
    rows = np.zeros((len(ids), _WIDTH), np.int32)
    choices: dict[str, list[int]] = {}  # by the name of the first
    for row, block in zip(rows, ids, strict=True):
        state = catalog.states[block]
        assert state is not None
        _fill_row(row, kind, state, catalog, choices)
        row[OTHER + 1 : CHOICES] = catalog.blocks[block].other_part or 0
    rows[:, GROUP] = groups.index(kind.groups)
    flags, row_of = links.flags.copy(), links.row_of.copy()
    flags[ids] = FOLLOWS * (kind.has_sides or kind.corners) | HAS_OTHER_PART * bool(kind.extends)
    if kind.extends:
        states = (catalog.states[block] for block in ids)
        is_second = [state is not None and state.values[PART] != kind.properties[PART][0] for state in states]
        flags[ids] |= np.array(is_second, np.uint8) * np.uint8(IS_SECOND_PART)
    row_of[ids] = len(links.rows) + np.arange(len(ids))
    joins = np.array([[bool(one & other) for other in groups] for one in groups])
    axes = sorted({*links.axes, *np.flatnonzero(rows[:, OTHER + 1 : CHOICES].any(axis=0)).tolist()})
    return Links(flags, row_of, np.concatenate([links.rows, rows]), joins, groups, tuple(axes))


def _fill_row(
    row: Rows, kind: BlockType, state: State, catalog: Catalog, known: dict[str, list[int]]
) -> None:
    def name_with(changes: Values) -> str:
        return kind.name_of({**state.values, **changes}, state.extra)

    pose, values = kind.pose(state.values, state.extra), state.values
    row[BACK], options = -1, list[Values]([{}])
    if kind.has_sides:
        row[OFFERED], row[NOW] = 15, sum(1 << face for face, side in enumerate(SIDES) if values[side])
        options = [{side: bool(bits >> face & 1) for face, side in enumerate(SIDES)} for bits in range(16)]
    elif kind.corners:
        row[BACK], row[NOW] = pose.face(NORTH) + 4 * (pose.z == DOWN), CORNERS.index(str(values[CORNER]))
        options = [{CORNER: corner} for corner in CORNERS]
    elif kind.groups:
        row[OFFERED] = 1 << pose.face(EAST) | 1 << pose.face(WEST)
    if kind.extends:
        first, second = kind.properties[PART]
        row[OTHER] = catalog.ids[name_with({PART: second if values[PART] == first else first})]
    if (key := name_with(options[0])) not in known:
        known[key] = [catalog.ids[name_with(option)] for option in options]
    row[CHOICES : CHOICES + len(options)] = known[key]


@helper
def _beside(slots: Slots, shift: int, bounds: tuple[int, ...], x: int, y: int, z: int, side: int) -> int:
    """The id next to a voxel on one of the four sides, or -1 if its chunk is not in memory."""
    step, last = 1 - 2 * (side & 1), (1 << shift) - 1
    x, y = x + step * (side < 2), y + step * (side >= 2)
    if not (bounds[0] <= x < bounds[2] and bounds[1] <= y < bounds[3]):
        return 0
    handle = find_chunk(slots, x >> shift, y >> shift, z >> shift)
    if handle == MISSING:
        return -1
    return voxel_at(handle, ((x & last) << shift | y & last) << shift | z & last)


@inline
def _has_full_side(tables: _Tables, block: int, side: int) -> bool:
    kinds, flags, closed = tables
    is_cube = kinds[block] == OPAQUE or kinds[block] == TRANSPARENT
    return bool(flags[block] & IS_SOLID and (is_cube or closed[block] >> side & 1))


@inline
def _corner(back: int, behind: int, before: int, left: int, right: int) -> int:
    """A stair's corner, from `BACK` of it and of its neighbours. Left is -x if it faces -y."""
    leftwards = _LEFT_OF[back & 3] | back & 4
    if behind == leftwards and right != back:
        return _OUTER
    if behind == leftwards ^ 1 and left != back:
        return _OUTER + 1
    if before == leftwards and left != back:
        return _INNER
    if before == leftwards ^ 1 and right != back:
        return _INNER + 1
    return _STRAIGHT


@helper
def _wanted(
    tables: _Tables,
    row_of: NDArray[np.uint16],
    rows: Rows,
    joins: NDArray[np.bool_],
    block: int,
    near: Coords,
) -> int:
    """The state that a block should have, given the ids on its four sides."""
    row = row_of[block]
    back, choice = int(np.int64(rows[row, BACK])), int(np.int64(rows[row, NOW]))
    if back < 0:
        for side in range(4):
            if near[side] >= 0:
                other = row_of[near[side]]
                plain = rows[other, CHOICES] if other else near[side]  # as it is before it follows anything
                shares = (
                    joins[rows[row, GROUP], rows[other, GROUP]] and rows[other, OFFERED] >> (side ^ 1) & 1
                )
                is_joined = bool(shares) or _has_full_side(tables, plain, side ^ 1)
                choice = choice & ~(1 << side) | is_joined << side
    elif min(near[0], near[1], near[2], near[3]) >= 0:
        behind, left = back & 3, _LEFT_OF[back & 3]
        for side in range(4):
            near[side] = rows[row_of[near[side]], BACK]
        choice = _corner(back, near[behind], near[behind ^ 1], near[left], near[left ^ 1])
    return int(np.int64(rows[row, CHOICES + choice]))


@entry(
    SLOTS_TYPE, types.int64, types.UniTuple(types.int64, 6), types.UniTuple(types.int64, 4),
    types.UniTuple(types.uint8[::1], 3), types.uint8[::1], types.uint16[::1], types.int32[:, ::1],
    types.boolean[:, ::1], COORDS_TYPE, nogil=False,
)  # fmt: skip
def find_changes(
    slots: Slots,
    shift: int,
    box: tuple[int, ...],
    bounds: tuple[int, ...],
    tables: _Tables,
    flags: NDArray[np.uint8],
    row_of: NDArray[np.uint16],
    rows: Rows,
    joins: NDArray[np.bool_],
    out: Coords,
) -> int:
    """Lists as `x, y, z, id` the voxels that must change, as far as there is room, and counts them all.

    It looks at the box `lo, hi` and one voxel beyond it in x and y, in the chunks that are in memory. A side
    whose neighbour is not in memory stays as it is. `bounds` is the world's, as `x0, y0, x1, y1`.
    """
    n, count, near = 1 << shift, 0, np.empty(4, np.int64)
    x0, y0, z0, x1, y1, z1 = box[0] - 1, box[1] - 1, box[2], box[3] + 1, box[4] + 1, box[5]
    for i in range(x0 >> shift, ((x1 - 1) >> shift) + 1):
        for j in range(y0 >> shift, ((y1 - 1) >> shift) + 1):
            for k in range(z0 >> shift, ((z1 - 1) >> shift) + 1):
                handle = find_chunk(slots, i, j, k)
                if not any_flag(handle, flags, FOLLOWS):
                    continue
                bottom, top = max(z0 - k * n, 0), min(z1 - k * n, n)
                heights = ALL >> np.uint64(64 - top + bottom) << np.uint64(bottom)
                for x in range(max(x0, i * n), min(x1, i * n + n)):
                    for y in range(max(y0, j * n), min(y1, j * n + n)):
                        start, left = ((x - i * n) * n + y - j * n) * n, heights
                        if is_packed(handle):
                            left &= row_mask(handle, start >> 6, flags, FOLLOWS) >> np.uint64(start & 63)
                        while left:
                            height = trailing_zeros(left)
                            left &= left - ONE
                            z, block = k * n + height, voxel_at(handle, start + height)
                            for side in range(4):
                                near[side] = _beside(slots, shift, bounds, x, y, z, side)
                            wanted = _wanted(tables, row_of, rows, joins, block, near)
                            if wanted != block and count < len(out):
                                out[count, 0], out[count, 1], out[count, 2], out[count, 3] = x, y, z, wanted
                            count += wanted != block
    return count

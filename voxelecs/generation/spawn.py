"""Finding somewhere safe to stand."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from voxelecs import checks
from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.tables import FOLIAGE, IS_LIQUID, IS_SOLID, SMOOTH, WATERLOGGED
from voxelecs.checks import COORDINATE_LIMIT, Point, Voxel
from voxelecs.errors import VoxelError
from voxelecs.generation.bound import BoundGenerator

Read = Callable[[Voxel, Voxel], NDArray[np.uint16]]
ReadMagnitudes = Callable[[Voxel, Voxel], NDArray[np.uint8]]
Box = tuple[Voxel, Voxel]

HEADROOM = 2
_BLOCKING = IS_SOLID | IS_LIQUID | WATERLOGGED
_PATCH = 32  # columns are searched in aligned squares, which touch few chunks
_ABOVE, _BELOW = 320, 256  # voxels searched above and below the estimated ground height
_FARTHEST = 4096
_EVERYWHERE = ((-COORDINATE_LIMIT,) * 3, (COORDINATE_LIMIT,) * 3)

# How good a place is, best first: open sky and level ground; a lone block or a ledge; under a roof; unusable.
_OPEN, _ISOLATED, _COVERED, _UNFIT = range(4)


def find_spawn(
    bound: BoundGenerator,
    blocks: Blocks,
    read: Read,
    x: float,
    y: float,
    bounds: Box | None = None,
    read_magnitudes: ReadMagnitudes | None = None,
) -> Point:
    """Return a position for the feet near (x, y): on dry, solid ground, with headroom, and not on a tree.

    It prefers open sky, and settles for a roofed floor only if it finds none. It reads at most about fifty
    squares of 32 columns, the farthest 4,096 voxels away, on the calling thread.

    Args:
        bound: The world's generator, which may know where to look.
        blocks: The world's registry.
        read: Gives the world's true voxels, edits included, for a box `(lo, hi)` within `bounds`.
        x: Where to start.
        y: Likewise.
        bounds: The world's box, if it has one.
        read_magnitudes: Like `read`, for density. With it, feet on smooth ground are on its surface.

    Raises:
        VoxelError: If there is no such place in the squares searched.
    """
    box = bounds or _EVERYWHERE
    wanted = [
        int(checks.number(v, n, -COORDINATE_LIMIT, COORDINATE_LIMIT) // 1) for v, n in ((x, "x"), (y, "y"))
    ]
    start_x, start_y, _ = _within(box, (wanted[0], wanted[1], 0))
    hint = bound.spawn_hint(start_x, start_y)
    level = hint[2] if hint else _find_level(blocks, read, start_x, start_y, box)
    best: tuple[int, Voxel] | None = None
    seen = set()
    for target in _targets((start_x, start_y, level), hint):
        target = _within(box, target)
        square = target[0] // _PATCH, target[1] // _PATCH
        if square not in seen:
            seen.add(square)
            found = _search_square(blocks, read, target, box)
            best = found if best is None or found[0] < best[0] else best
            # An isolated place, such as a lone block, is accepted once the adjacent squares have been
            # searched.
            if best[0] == _OPEN or (best[0] == _ISOLATED and len(seen) >= 9):
                break
    if best is None or best[0] == _UNFIT:
        raise VoxelError(
            f"no spawn point: found no dry ground with headroom in {len(seen)} squares of {_PATCH} columns "
            f"within {_FARTHEST} voxels of ({wanted[0]}, {wanted[1]}), "
            f"from z = {level - _BELOW} to {level + _ABOVE}"
        )
    feet, rise = best[1], 0.0
    if read_magnitudes is not None and blocks.catalog.builder.has_smooth:
        rise = _rise_of_surface(blocks, read, read_magnitudes, feet, box)
    return feet[0] + 0.5, feet[1] + 0.5, feet[2] + rise


def _rise_of_surface(
    blocks: Blocks, read: Read, read_magnitudes: ReadMagnitudes, feet: Voxel, box: Box
) -> float:
    """How far above the bottom of the voxel `feet` the ground's surface is: 0 unless that is smooth."""
    from voxelecs.generation.smooth_spawn import surface_offset
    from voxelecs.storage.density import FULL

    x, y, z = feet
    lo, last = _within(box, (x - 1, y - 1, z - 1)), _within(box, (x + 1, y + 1, z))
    hi = last[0] + 1, last[1] + 1, last[2] + 1
    outside = (lo[0] - x + 1, x + 1 - last[0]), (lo[1] - y + 1, y + 1 - last[1]), (0, 0)
    surface = blocks.tables.surface[np.pad(read(lo, hi), outside)]
    if not surface[1, 1, 0] & SMOOTH:
        return 0.0
    return surface_offset(surface, np.pad(read_magnitudes(lo, hi), outside, constant_values=FULL))


def _within(box: Box, voxel: Voxel) -> Voxel:
    x, y, z = (min(max(value, low), high - 1) for value, low, high in zip(voxel, *box, strict=True))
    return x, y, z


def _targets(start: Voxel, hint: Voxel | None) -> Iterator[Voxel]:
    """Yield the places to search: the start, the hint, the squares round each, then ever wider rings."""
    centres = [start, hint] if hint else [start]
    yield from centres
    ring = ((-1, 0), (0, -1), (-1, -1), (1, 0), (0, 1), (1, 1), (1, -1), (-1, 1))
    for x, y, z in reversed(centres):
        yield from ((x + dx * _PATCH, y + dy * _PATCH, z) for dx, dy in ring)
    radius = 2 * _PATCH
    while radius <= _FARTHEST:
        diagonal = radius.bit_length() % 2
        yield from (
            (start[0] + dx * radius, start[1] + dy * radius, start[2])
            for dx, dy in ring
            if abs(dx * dy) == diagonal
        )
        radius *= 2


def _find_level(blocks: Blocks, read: Read, x: int, y: int, box: Box) -> int:
    """Guess the height of the ground: about 0, unless the column is filled far above or empty far below."""

    def is_filled(z: int) -> bool:
        return bool(blocks.tables.flags[read((x, y, z), (x + 1, y + 1, z + 1)).item()] & _BLOCKING)

    def limited(z: int) -> int:
        return _within(box, (x, y, z))[2]

    level = limited(0)
    buried = is_filled(limited(level + _ABOVE - HEADROOM - 1))
    if not buried and is_filled(limited(level - _BELOW)):
        return level
    same = level + _ABOVE - HEADROOM - 1 if buried else level - _BELOW
    for power in range(10, 32, 3):
        other = limited(level + (2**power if buried else -(2**power)))
        if is_filled(other) != buried:
            while abs(other - same) > _PATCH:
                middle = limited((same + other) // 2)
                same, other = (middle, other) if is_filled(middle) == buried else (same, middle)
            return other
    return level


def _is_steep(tops: NDArray[np.int64], lo: Voxel, box: Box) -> NDArray[np.bool_]:
    """For each column from `lo`, whether smooth ground may slope by over 45°, as at the world's edge."""
    around = np.pad(tops, 1, mode="reflect", reflect_type="odd")
    tilt = abs(around[2:, 1:-1] - around[:-2, 1:-1]) + abs(around[1:-1, 2:] - around[1:-1, :-2])
    x, y = np.ogrid[lo[0] : lo[0] + tops.shape[0], lo[1] : lo[1] + tops.shape[1]]
    at_edge = np.isin(x, (box[0][0], box[1][0] - 1)) | np.isin(y, (box[0][1], box[1][1] - 1))
    steep: NDArray[np.bool_] = (tilt > 1) | at_edge
    return steep


def _search_square(blocks: Blocks, read: Read, target: Voxel, box: Box) -> tuple[int, Voxel]:
    """Return the best place in the square round `target`, nearest to it, and how good it is."""
    x, y = target[0] // _PATCH * _PATCH, target[1] // _PATCH * _PATCH
    lo = _within(box, (x, y, target[2] - _BELOW))
    last = _within(box, (x + _PATCH - 1, y + _PATCH - 1, target[2] + _ABOVE - 1))
    ids = read(lo, (last[0] + 1, last[1] + 1, last[2] + 1))
    tables, count = blocks.tables, len(blocks)
    blocking = tables.flags[:count] & _BLOCKING != 0
    firm = (tables.flags[:count] & IS_SOLID != 0) & (tables.kind[:count] != FOLIAGE)
    tops = np.maximum.reduceat(tables.boxes[:, 5], tables.box_start[:-1])
    firm &= (tops[tables.collision[:count]] <= 1) & (tables.flags[:count] & WATERLOGGED == 0)
    filled = (blocking | (tables.kind[:count] == FOLIAGE))[ids]
    floors = firm[ids]
    floors[:, :, -HEADROOM:] = False
    for above in range(1, HEADROOM + 1):
        floors[:, :, :-above] &= ~filled[:, :, above:]
    has_smooth = blocks.catalog.builder.has_smooth
    if has_smooth:  # a smooth floor and a smooth roof can each reach half a voxel further
        smooth = (tables.surface[:count] & SMOOTH != 0)[ids]
        floors[:, :, : -HEADROOM - 1] &= ~(smooth[:, :, : -HEADROOM - 1] & filled[:, :, HEADROOM + 1 :])
    # Counted from the top, so that argmax finds the highest.
    floor, cover = floors[:, :, ::-1].argmax(axis=2), filled[:, :, ::-1].argmax(axis=2)
    beside = np.pad(cover, 1, mode="edge")
    level_sides = sum(
        (abs(side - cover) <= 1).astype(int)
        for side in (beside[:-2, 1:-1], beside[2:, 1:-1], beside[1:-1, :-2], beside[1:-1, 2:])
    )
    if has_smooth:  # bodies slide down steep smooth ground
        is_smooth = np.take_along_axis(smooth[:, :, ::-1], floor[:, :, None], 2)[:, :, 0]
        level_sides = np.where(is_smooth & _is_steep(cover, lo, box), 0, level_sides)
    grade = np.select(
        [~floors.any(axis=2), floor != cover, np.less(level_sides, 3)], [_UNFIT, _COVERED, _ISOLATED], _OPEN
    )
    i, j = np.indices(grade.shape)
    score = grade * 2**20 + (lo[0] + i - target[0]) ** 2 + (lo[1] + j - target[1]) ** 2
    a, b = divmod(int(score.argmin()), grade.shape[1])
    return int(grade[a, b]), (lo[0] + a, lo[1] + b, last[2] + 1 - int(floor[a, b]))

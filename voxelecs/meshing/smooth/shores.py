"""Continues liquids into the smooth voxels that they touch, since the ground need not fill those.

A smooth voxel makes these quads, which the ground hides wherever it reaches:

- A *top*, if it lies beside a liquid's surface, or under the air beside a liquid.
  See `shore_shape` for its corners.
- A *skirt* under each edge of its top that begins at one of the liquid's open sides.
- With no top, a *wing* for each open side of a liquid beside it, which carries that side on to its middle.
- An *apron*, which does the same for a liquid above it.

A *point* is x, y and z in 1/256 voxel from the smooth voxel's corner, packed as in a vertex, with `_WAVES`.
"""

from __future__ import annotations

from voxelecs.blocks import tables as t
from voxelecs.blocks.tables import BlockTables
from voxelecs.jit.decorators import inline, stage
from voxelecs.jit.operations import get, lowest_bit, put, without_lowest
from voxelecs.meshing import vertex
from voxelecs.meshing.greedy.cubes import OPEN_TOP
from voxelecs.meshing.greedy.extras import Extras, claim_extra
from voxelecs.meshing.greedy.faces import corner_word
from voxelecs.meshing.greedy.gather import Voxels, block_at
from voxelecs.meshing.greedy.liquids import Four, is_flowing, same_liquid, top_velocity
from voxelecs.meshing.greedy.masks import (
    ROW,
    Cells,
    Masks,
    cell_index,
    cell_step,
)
from voxelecs.meshing.greedy.shading import FLAGS_SHIFT, SHADE_SHIFT, UV_SHIFT
from voxelecs.meshing.smooth.corners import HALF, column_at, surface_at, vertex_offset
from voxelecs.meshing.smooth.junction_light import levels_at, light_bytes
from voxelecs.meshing.smooth.shore_search import (
    FACE_OF,
    NEAR_LIQUID,
    liquid_beside,
    mark_near_liquid,
    step_over,
)
from voxelecs.meshing.smooth.shore_shape import DRY, dry_corner, is_open, stream_velocity, wet_height
from voxelecs.meshing.vertex import OPENNESS_MASK, POSITION_UNIT
from voxelecs.storage.density import Magnitudes

_TOP = 4
_WAVES, _WET = 1 << 48, 1 << 49  # a point lies on the liquid's surface; at a corner that the liquid touches
_XY, _XYZ = (1 << 32) - 1, (1 << 48) - 1
# By corner, numbered as for `FACE_OF`.
_X_OF, _Y_OF = (0, 1, 1, 0), (0, 0, 1, 1)


@inline
def _corner_cell(cell: int, corner: int, n: int) -> int:
    return cell + _X_OF[corner & 3] * cell_step(0, n) + _Y_OF[corner & 3] * cell_step(1, n)


@inline
def _floor_point(corner: int) -> int:
    return (_X_OF[corner & 3] | _Y_OF[corner & 3] << 16) * POSITION_UNIT


@inline
def _raised(point: int, height: int) -> int:
    return point | height << 32 | _WAVES * (0 < height < POSITION_UNIT)


@inline
def _height_of(point: int) -> int:
    return point >> 32 & 0xFFFF


@stage
def _add_quad(extras: Extras, origin: int, face: int, points: Four, attributes: Four, first: int) -> None:
    """Adds a quad whose points run counter-clockwise from its lower left. It starts with point ``first``."""
    at = claim_extra(extras)
    is_mirrored = face in (1, 2)  # seen from outside, u runs leftwards
    for index in range(4 if at else 0):
        corner = (first + index) & 3
        flags = face | vertex.HIGH_U * (_X_OF[corner] ^ is_mirrored) | vertex.HIGH_V * _Y_OF[corner]
        flags |= vertex.WAVE if points[corner] & _WAVES else 0
        put(extras, at + 2 * index, origin + (points[corner] & _XYZ))
        put(extras, at + 2 * index + 1, attributes[corner] | flags << FLAGS_SHIFT)


@stage
def _top_point(
    tables: BlockTables, voxels: Voxels, magnitudes: Magnitudes, n: int, block: int, cell: int, corner: int
) -> int:
    around = _corner_cell(cell, corner, n)
    height = wet_height(tables, voxels, magnitudes, n, block, around)
    if height != DRY:
        return _raised(_floor_point(corner), height) | _WET
    x, y, height = dry_corner(tables, voxels, magnitudes, n, block, around)
    return _raised(_floor_point(corner) + x + (y << 16), height)


@inline
def _is_occluded(tables: BlockTables, voxels: Voxels, occlusion: bool, source: int) -> bool:
    block = get(tables.liquid, block_at(voxels, source))
    return occlusion and not get(tables.flags, block) & t.EMITS and not is_flowing(tables, block)


@stage
def _top_shading(
    tables: BlockTables, voxels: Voxels, n: int, light: Cells, even_light: int, occlusion: bool, source: int,
    corner: int,
) -> int:  # fmt: skip
    """A corner's light and occlusion, as the liquid's own top has them: from the open cells above it."""
    block, total, count = get(tables.liquid, block_at(voxels, source)), 0, 0
    for index in range(4):
        cell = column_at(corner, index, n) + 1
        if get(tables.kind, block_at(voxels, cell)) != t.OPAQUE:
            total, count = total + levels_at(light, even_light, cell), count + 1
    shade = OPEN_TOP
    if _is_occluded(tables, voxels, occlusion, source):
        shade += (count - 1 if count else 1) - OPENNESS_MASK
    if count == 0:
        total, count = levels_at(light, even_light, source), 1
    return light_bytes(tables, block, total, count) | shade << SHADE_SHIFT


@inline
def _fall_along(first: int, second: int) -> int:
    return _height_of(first) - _height_of(second) if first & second & _WET else 0


@inline
def _add_top(extras: Extras, origin: int, points: Four, shadings: Four) -> None:
    """Its texture moves as the liquid falls along the shore. It folds along its more level diagonal."""
    a, b, c, d = points
    along_x, along_y = _fall_along(a, b) + _fall_along(d, c), _fall_along(a, d) + _fall_along(b, c)
    uv = top_velocity((0, -along_x, -along_y, -along_x - along_y)) << UV_SHIFT
    first = abs(_height_of(b) - _height_of(d)) < abs(_height_of(a) - _height_of(c))
    attributes = shadings[0] | uv, shadings[1] | uv, shadings[2] | uv, shadings[3] | uv
    _add_quad(extras, origin, _TOP, points, attributes, int(first))


@stage
def _add_side(
    tables: BlockTables, voxels: Voxels, light: Cells, even_light: int, occlusion: bool, extras: Extras,
    voxel: int, source: int, front: int, edge: int, points: Four, velocity: int,
) -> None:  # fmt: skip
    """Adds a quad that faces the way of an edge, in the light of the cell ``front``.

    That of a flowing liquid is lit as a top, as in `streams`.
    """
    block, face, shade = get(tables.liquid, block_at(voxels, source)), FACE_OF[edge], OPEN_TOP
    if not is_flowing(tables, block):
        normal = 0b01_01_01 + ((1 - 2 * (face & 1)) << 2 * (face >> 1))
        openness = OPENNESS_MASK - _is_occluded(tables, voxels, occlusion, source)
        shade = normal << vertex.NORMAL_SHIFT | openness
    word = light_bytes(tables, block, levels_at(light, even_light, front), 1)
    word |= shade << SHADE_SHIFT | velocity << UV_SHIFT
    _add_quad(extras, voxel | block << 48, face, points, (word, word, word, word), 0)


@inline
def _velocity(tables: BlockTables, voxels: Voxels, cell: int, source: int) -> int:
    """The ``uv`` of a side that continues the liquid beside a smooth cell."""
    return stream_velocity(tables, voxels, source, surface_at(tables, voxels, cell + 1) == t.SMOOTH)


@stage
def _is_hidden(tables: BlockTables, voxels: Voxels, magnitudes: Magnitudes, n: int, cell: int) -> bool:
    """Whether the ground is above a smooth voxel's whole top. Its quads would show in a cut-away cap."""
    for corner in range(4):
        if vertex_offset(tables.surface, voxels, magnitudes, n, _corner_cell(cell, corner, n) + 1)[2] <= 0:
            return False
    return True


@inline
def _open_at(tables: BlockTables, voxels: Voxels, n: int, block: int, corner: int) -> int:
    """A cell around a corner that `is_open`, or -1."""
    for index in range(4):
        if is_open(tables, voxels, block, column_at(corner, index, n)):
            return column_at(corner, index, n)
    return -1


@stage
def _add_top_and_skirts(
    tables: BlockTables, voxels: Voxels, magnitudes: Magnitudes, n: int, light: Cells, even_light: int,
    occlusion: bool, extras: Extras, voxel: int, cell: int, source: int,
) -> None:  # fmt: skip
    block = get(tables.liquid, block_at(voxels, source))
    if (source - cell) % (n + 2) == 1 and _is_hidden(tables, voxels, magnitudes, n, cell):
        return
    points = shadings = 0, 0, 0, 0
    for corner in range(4):
        point = _top_point(tables, voxels, magnitudes, n, block, cell, corner)
        around = _corner_cell(cell, corner, n)
        shading = _top_shading(tables, voxels, n, light, even_light, occlusion, source, around)
        points = points[1], points[2], points[3], point
        shadings = shadings[1], shadings[2], shadings[3], shading
    _add_top(extras, voxel | block << 48, points, shadings)
    for edge in range(4):
        beyond, front = block_at(voxels, cell + step_over(edge, n)), -1
        if same_liquid(tables, block, beyond) or get(tables.surface, beyond) == t.RIGID:
            continue
        for corner in range(edge, edge + 2):
            if points[corner & 3] & _WET and _height_of(points[corner & 3]):
                front = max(front, _open_at(tables, voxels, n, block, _corner_cell(cell, corner, n)))
        if front >= 0:
            start, end = points[edge], points[(edge + 1) & 3]
            skirt, is_above = (start & _XY, end & _XY, end, start), (source - cell) % (n + 2) == 1
            velocity = 0 if is_above else _velocity(tables, voxels, cell, source)
            _add_side(
                tables, voxels, light, even_light, occlusion, extras, voxel, source, front, edge, skirt,
                velocity,
            )  # fmt: skip


@inline
def _inwards(edge: int) -> int:
    """What moves a point from an edge to the voxel's middle line."""
    face = FACE_OF[edge & 3]
    return (HALF if face & 1 else -HALF) << 16 * (face >> 1)


@stage
def _add_wings_and_aprons(
    tables: BlockTables, voxels: Voxels, magnitudes: Magnitudes, n: int, light: Cells, even_light: int,
    occlusion: bool, extras: Extras, voxel: int, cell: int,
) -> None:  # fmt: skip
    for edge in range(4):
        over = step_over(edge, n)
        for part in range(3):  # the liquid at the edge's start, at its end, and above
            source = cell + (1 if part == 2 else step_over(edge + 3 - 2 * part, n))
            block = get(tables.liquid, block_at(voxels, source))
            if not block or not is_open(tables, voxels, block, source + over):
                continue
            # Where the voxel ends at this edge too, the quad slants into it.
            slant = _inwards(edge) if is_open(tables, voxels, block, cell + over) else 0
            start, end, velocity = _floor_point(edge), _floor_point(edge + 1), 0
            if part == 2:
                if surface_at(tables, voxels, cell + over) == t.SMOOTH:
                    continue  # that voxel's top covers the gap
                low, high = slant + (HALF << 32), POSITION_UNIT << 32
                points = start + low, end + low, end + high, start + high
            else:
                height = wet_height(tables, voxels, magnitudes, n, block, _corner_cell(cell, edge + part, n))
                middle, velocity = ((start + end) >> 1) + slant, _velocity(tables, voxels, cell, source)
                start, end = (middle, end) if part else (start, middle)
                points = start, end, _raised(end, height), _raised(start, height)
                if height == 0:
                    continue
            front = source + over
            _add_side(
                tables, voxels, light, even_light, occlusion, extras, voxel, source, front, edge, points,
                velocity,
            )  # fmt: skip


@stage
def list_shores(
    tables: BlockTables, voxels: Voxels, magnitudes: Magnitudes, n: int, traits: int, masks: Masks,
    light: Cells, even_light: int, occlusion: bool, extras: Extras,
) -> None:  # fmt: skip
    """Adds the quads of each of a chunk's smooth voxels that touches a liquid."""
    mark_near_liquid(masks, n, traits)
    for x in range(n):
        for y in range(n):
            left = get(masks, NEAR_LIQUID + (x + 1) * ROW + y + 1)
            while left:
                z = lowest_bit(left)
                left = without_lowest(left)
                cell, voxel = cell_index(x, y, z, n), corner_word(x, y, z, 0)
                if surface_at(tables, voxels, cell) != t.SMOOTH:
                    continue
                source = liquid_beside(tables, voxels, n, cell)
                if source >= 0:
                    _add_top_and_skirts(
                        tables, voxels, magnitudes, n, light, even_light, occlusion, extras, voxel, cell,
                        source,
                    )  # fmt: skip
                else:
                    _add_wings_and_aprons(
                        tables, voxels, magnitudes, n, light, even_light, occlusion, extras, voxel, cell
                    )

"""The batch kernel that calls a game's mesher, and turns its quads into vertices.

The game's function fills an int32 array. Its first row starts with the count; each further row is a block and
four corners in 1/256 voxel. The function could write anything there, so nothing in it is trusted as an index.
"""

from __future__ import annotations

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.blocks.tables import SMOOTH, BlockTables
from voxelecs.jit.decorators import entry, inline, stage
from voxelecs.jit.linking import caller
from voxelecs.jit.mesher_simd import load_levels
from voxelecs.jit.operations import get, put
from voxelecs.jit.scratch import scratch
from voxelecs.jit.simd import lane, max_fields, multiply_fields, splat
from voxelecs.meshing import vertex
from voxelecs.meshing.greedy.cubes import (
    COUNTS,
    GREATEST_ID,
    GROUND_VERTICES,
    Tally,
    Vertices,
    claim_quad,
    place_passes,
    widen_bounds,
)
from voxelecs.meshing.greedy.gather import HIGH, block_at
from voxelecs.meshing.greedy.kernel import BATCH_TYPES, DAYLIGHT, fill_voxels
from voxelecs.meshing.greedy.masks import Cells, cell_index, cell_step
from voxelecs.meshing.greedy.shading import (
    EACH_FIELD,
    FLAGS_SHIFT,
    SHADE_SHIFT,
    ao_of,
    glow_of,
    shading_bits,
)
from voxelecs.meshing.greedy.templates import NORMAL_THRESHOLD
from voxelecs.meshing.greedy.workspace import GIVEN_MAGNITUDES, is_ground_near, tables_at, workspace_at
from voxelecs.meshing.lighting.columns import Range, Triple, Work
from voxelecs.meshing.lighting.filters import is_barrier
from voxelecs.meshing.lighting.flood import DARK, DAYLIT, MIXED, light_box

Listed = NDArray[np.int32]

QUAD_COLUMNS = 13
ARGUMENT_TYPES = (
    types.Array(types.uint16, 3, "C", readonly=True),
    types.Array(types.uint8, 1, "C", readonly=True),
    types.int32[:, ::1],
)
DENSITY_ARGUMENT_TYPES = (
    ARGUMENT_TYPES[0],
    types.Array(types.float32, 3, "C", readonly=True),
    *ARGUMENT_TYPES[1:],
)
_PADDED, _DENSITY, _INT = types.uint16[:, :, ::1], types.float32[:, :, ::1], types.int64
FILL_TYPES = types.int64[:, ::1], GIVEN_MAGNITUDES, _INT, _INT, _PADDED, _DENSITY
_call, _call_with_density = caller(*ARGUMENT_TYPES), caller(*DENSITY_ARGUMENT_TYPES)
_call_fill_density = caller(*FILL_TYPES)
_INITIAL_QUADS = 65536
_MAX_QUADS = 2**24


def scratch_for(n: int) -> tuple[Cells, Listed]:
    """This thread's padded cube and quads. Allocated in the kernel, they would leak on an exception."""
    padded = scratch("own mesher's voxels", (n + 2,) * 3, np.uint16)
    return padded, scratch("own mesher's quads", (1 + _INITIAL_QUADS, QUAD_COLUMNS), np.int32)


@inline
def _block(quads: Listed, quad: int) -> int:
    return get(quads, QUAD_COLUMNS * (quad + 1)) & 0xFFFF


@stage
def _drop_ground(surface: NDArray[np.uint8], quads: Listed, count: int) -> int:
    """Removes the quads of smooth blocks. Returns how many are left."""
    left = 0
    for quad in range(count):
        for column in range(QUAD_COLUMNS):
            put(quads, QUAD_COLUMNS * (left + 1) + column, get(quads, QUAD_COLUMNS * (quad + 1) + column))
        left += get(surface, _block(quads, left)) != SMOOTH
    return left


@inline
def _corner(quads: Listed, quad: int, corner: int) -> Triple:
    at = QUAD_COLUMNS * (quad + 1) + 1 + 3 * corner
    return get(quads, at) & 0xFFFF, get(quads, at + 1) & 0xFFFF, get(quads, at + 2) & 0xFFFF


@inline
def _orientation(a: Triple, b: Triple, c: Triple, d: Triple) -> tuple[int, int]:
    """The face that a quad is nearest to, and the bits of its normal."""
    p, q = (c[0] - a[0], c[1] - a[1], c[2] - a[2]), (d[0] - b[0], d[1] - b[1], d[2] - b[2])
    normal = p[1] * q[2] - p[2] * q[1], p[2] * q[0] - p[0] * q[2], p[0] * q[1] - p[1] * q[0]
    length = (float(normal[0]) ** 2 + float(normal[1]) ** 2 + float(normal[2]) ** 2) ** 0.5
    nearest, bits = 2, 0
    for axis in range(3):
        if abs(normal[axis]) > abs(normal[nearest]):
            nearest = axis
        rough = 1 + (normal[axis] > NORMAL_THRESHOLD * length) - (normal[axis] < -NORMAL_THRESHOLD * length)
        bits |= rough << 2 * axis
    return 2 * nearest + (normal[nearest] < 0), bits if length else 0b10_01_01


@inline
def _cell_in_front(point: Triple, total: Triple, face: int, axis: int, n: int) -> int:
    """Along one axis, the cell in front of a quad at one of its corners. ``total`` is the sum of all four."""
    lower = face & 1 if axis == face >> 1 else int(4 * point[axis] > total[axis])
    return min((point[axis] - lower) >> 8, n)


@inline
def _nearest_cells(
    tables: BlockTables, padded: Cells, n: int, point: Triple, own: Triple, axis: int
) -> Range:
    """Along one axis, the two cells nearest to a point; only ``own`` if a barrier lies between them."""
    first = min((point[axis] - vertex.POSITION_UNIT // 2) >> 8, n - 1)
    cell, side = cell_index(own[0], own[1], own[2], n), 2 * axis + (own[axis] > first)
    other = get(padded, cell + cell_step(axis, n) * (1 - 2 * (side & 1)))
    return (
        (own[axis], own[axis]) if is_barrier(tables, get(padded, cell), other, side) else (first, first + 1)
    )


@inline
def _brightest_around(
    tables: BlockTables, padded: Cells, light: Cells, n: int, point: Triple, total: Triple, face: int
) -> int:
    """The greatest light among the eight cells nearest to a quad's corner, as four fields."""
    own = (
        _cell_in_front(point, total, face, 0, n),
        _cell_in_front(point, total, face, 1, n),
        _cell_in_front(point, total, face, 2, n),
    )
    xs, ys = (
        _nearest_cells(tables, padded, n, point, own, 0),
        _nearest_cells(tables, padded, n, point, own, 1),
    )
    zs, levels = _nearest_cells(tables, padded, n, point, own, 2), splat(0)
    for index in range(8):
        cell = cell_index(xs[index >> 2], ys[index >> 1 & 1], zs[index & 1], n)
        levels = max_fields(levels, load_levels(light, cell, cell, cell, cell))
    return lane(multiply_fields(levels, splat(vertex.LIGHT_UNIT * EACH_FIELD)), 0)


@stage
def _write_quads(
    tables: BlockTables,
    quads: Listed,
    padded: Cells,
    light: Cells,
    n: int,
    found: int,
    vertices: Vertices,
    tally: Tally,
) -> None:
    for quad in range(vertices.size >> 3):
        block = _block(quads, quad)
        a, b, c, d = (
            _corner(quads, quad, 0),
            _corner(quads, quad, 1),
            _corner(quads, quad, 2),
            _corner(quads, quad, 3),
        )
        face, normal = _orientation(a, b, c, d)
        total = a[0] + b[0] + c[0] + d[0], a[1] + b[1] + c[1] + d[1], a[2] + b[2] + c[2] + d[2]
        u, v = 1 if face < 2 else 0, 2 if face < 4 else 1
        at = 8 * claim_quad(tally, get(tables.render_pass, block), vertices)
        for corner in range(4):
            point = _corner(quads, quad, corner)
            levels = 0 if found == DARK else DAYLIGHT
            if found == MIXED:
                levels = _brightest_around(tables, padded, light, n, point, total, face)
            shading = lane(shading_bits(ao_of(0), max_fields(splat(levels), glow_of(tables.light, block))), 0)
            flags = face | vertex.HIGH_U * (4 * point[u] > total[u])
            flags |= vertex.HIGH_V * (4 * point[v] > total[v])
            place = point[0] | point[1] << 16 | point[2] << 32 | block << 48
            put(vertices, at + 2 * corner, place)
            put(
                vertices,
                at + 2 * corner + 1,
                shading | flags << FLAGS_SHIFT | normal << vertex.NORMAL_SHIFT << SHADE_SHIFT,
            )
            widen_bounds(tally, splat(place), splat(~place))


@entry(*BATCH_TYPES, GIVEN_MAGNITUDES, _INT, _INT, _PADDED, _DENSITY, types.int32[:, ::1])
def mesh_with(
    handles: NDArray[np.int64],
    cubes: Cells,
    n: int,
    pinned_tables: int,
    pinned_workspace: int,
    coords: NDArray[np.int64],
    sky_masks: NDArray[np.uint64],
    sky_top: int,
    light: Cells,
    work: Work,
    tallies: Tally,
    magnitudes: NDArray[np.uint8],
    function: int,
    fill_density: int,
    padded: Cells,
    density: NDArray[np.float32],
    quads: Listed,
) -> list[Vertices]:
    """As `mesh_chunks`, with the game's function at an address in place of the greedy mesher.

    ``fill_density`` is the address of that kernel if the function takes the density, and otherwise 0. The
    ground is then left to `mesh_chunks`, and a chunk that may have some gets a GROUND_VERTICES of 1.
    """
    meshes, tables, voxel_scratch = [], tables_at(pinned_tables), workspace_at(pinned_workspace).voxels
    for chunk in range(len(tallies)):
        tally = tallies[chunk]
        greatest = fill_voxels(handles, cubes, chunk, n, voxel_scratch)
        put(tally, GREATEST_ID, greatest)
        if greatest == 0:
            continue
        voxels = voxel_scratch if greatest > 255 else voxel_scratch[:HIGH]
        for cell in range(padded.size):
            put(padded, cell, block_at(voxels, cell))
        if fill_density:
            _call_fill_density(fill_density, (handles, magnitudes, chunk, pinned_tables, padded, density))

        while True:
            put(quads, 0, 0)
            if fill_density:
                _call_with_density(function, (padded, density, tables.kind, quads))
            else:
                _call(function, (padded, tables.kind, quads))
            count = get(quads, 0)
            if count < len(quads):
                break
            if count > _MAX_QUADS or len(quads) > _MAX_QUADS:
                raise ValueError("a mesher may add at most 16,777,216 quads to a chunk")
            quads = np.empty((1 + min(count + count // 2, _MAX_QUADS), QUAD_COLUMNS), np.int32)
        if not fill_density and is_ground_near(handles, chunk, greatest, tables.surface):
            put(tally, GROUND_VERTICES, 1)
            count = _drop_ground(tables.surface, quads, count)
        if count == 0:
            continue

        found = DAYLIT
        if len(coords):
            coord = get(coords, 3 * chunk), get(coords, 3 * chunk + 1), get(coords, 3 * chunk + 2)
            found = light_box(
                handles[chunk], n, tables, coord, sky_masks[chunk], sky_top,
                (-1, -1, -1), (n + 1, n + 1, n + 1), False, work, light,
            )  # fmt: skip
        for quad in range(count):
            counter = COUNTS + get(tables.render_pass, _block(quads, quad))
            put(tally, counter, get(tally, counter) + 1)
        vertices = np.empty(8 * place_passes(tally), np.int64)
        _write_quads(tables, quads, padded, light, n, found, vertices, tally)
        meshes.append(vertices)
    return meshes

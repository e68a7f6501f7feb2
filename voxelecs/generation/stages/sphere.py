"""Turning the landform into voxels on a planet, where it is a function of the direction from the centre.

The landform is computed on a lattice in space and interpolated, so the cube's faces leave no seams.
"""

from typing import Any

import numpy as np

from voxelecs.generation.region import REGION, VOXELS, Region
from voxelecs.generation.stages.columns import cave_roof
from voxelecs.generation.stages.landform import HIGHEST, LOWEST
from voxelecs.generation.stages.lattice import LATTICE_SHIFT, blend
from voxelecs.generation.stages.plan import (
    BIOME,
    CAVE_ROOF,
    CHOOSE_BIOMES,
    DECORATE,
    FILL_ARGUMENTS,
    FLOATS_2,
    GAME_DECORATE,
    GLADE,
    HEIGHT,
    LANDFORM,
    LANDFORM_PLANES,
    PLAN,
    PLANES,
    PLANS,
    POINTS,
    ROOF,
    SLOPE,
    TABLES,
    Floats,
    Ground,
    Tables,
    Voxels,
    call_choose,
    call_game_stage,
    call_landform,
    clamp,
)
from voxelecs.generation.stages.soil import MAX_DEPTH, covered_depth, dig, soil_block
from voxelecs.generation.stages.stamping import CANOPY_STEP, suits
from voxelecs.jit.decorators import entry, inline
from voxelecs.jit.linking import caller, linked
from voxelecs.noise.hashing import as_int, fraction, hash_cell, stir

SPHERE_DECORATE_ARGUMENTS = (PLAN, TABLES, VOXELS, REGION)
_call_decorate = caller(*SPHERE_DECORATE_ARGUMENTS)

CRUST = 5  # cells of soil and strata

# A lattice is (x, y, z of its first node; log2 of its spacing; nodes along y; nodes along z).
Lattice = tuple[int, int, int, int, int, int]
# The four lines of nodes round a row: (the first; lines along y; offsets in x and y; log2 of the spacing).
Square = tuple[int, int, int, int, int]


@inline
def length(x: float, y: float, z: float) -> float:
    return float(np.sqrt(x * x + y * y + z * z))


@inline
def _list_directions(plan: Any, lattice: Lattice, count: int, step: int, points: Any, owners: Any) -> int:
    """Project the nodes near the surface onto the sphere. The others do not need their landform."""
    x, y, z, shift, ny, nz = lattice
    slack = (5 << shift) + CRUST * step
    inner = plan.radius + LOWEST * plan.relief - (plan.depth if step == 1 else 0) - slack
    outer, listed = plan.radius + HIGHEST * plan.relief + slack, 0
    for node in range(count):
        u, v = x + (node // (ny * nz) << shift) + 0.5, y + (node // nz % ny << shift) + 0.5
        w = z + (node % nz << shift) + 0.5
        distance = length(u, v, w)
        if inner <= distance <= outer:
            scale = plan.radius / distance
            points[listed, 0], points[listed, 1], points[listed, 2] = u * scale, v * scale, w * scale
            owners[listed] = node
            listed += 1
    return listed


@inline
def _finish_nodes(plan: Any, nodes: Floats, lattice: Lattice) -> None:
    """Work out slopes and cave roofs. Those of the outermost nodes are wrong, and never used."""
    _, _, _, shift, ny, nz = lattice
    for node in range(ny * nz, nodes.shape[1] - ny * nz):
        across = np.float64(nodes[HEIGHT, node + ny * nz] - nodes[HEIGHT, node - ny * nz])
        along = np.float64(nodes[HEIGHT, node + nz] - nodes[HEIGHT, node - nz])
        slope = length(across, along, np.float64(nodes[HEIGHT, node + 1] - nodes[HEIGHT, node - 1])) / (
            2 << shift
        )
        height = np.float64(nodes[HEIGHT, node])
        shore = height - 7.0 * slope < 2.0  # water may lie within this node's cells
        nodes[SLOPE, node] = slope
        nodes[CAVE_ROOF, node] = (
            ROOF + 2.0 * slope if shore else cave_roof(plan, np.float64(nodes[GLADE, node]), slope, height)
        )


@inline
def _stretch_along_z(nodes: Floats, lattice: Lattice, region: Region, lines: Floats) -> None:
    """Interpolate each line of nodes to the z of every cell, as `lines[plane, line, k]`."""
    shift, nz = lattice[3], lattice[5]
    for k in range(lines.shape[2]):
        z = region.z + k * region.step - lattice[2]
        for plane in range(BIOME):
            for line in range(lines.shape[1]):
                node = np.uint64(line * nz + (z >> shift))
                low, high = nodes[plane, node], nodes[plane, node + np.uint64(1)]
                lines[plane, line, k] = blend(low, high, z & ((1 << shift) - 1), shift)


@inline
def _square(lattice: Lattice, x: int, y: int) -> Square:
    shift, ny = lattice[3], lattice[4]
    x, y, mask = x - lattice[0], y - lattice[1], (1 << shift) - 1
    return (x >> shift) * ny + (y >> shift), ny, x & mask, y & mask, shift


@inline
def _value(lines: Floats, plane: int, square: Square, k: int) -> Any:
    first, ny, u, v, shift = square
    near = blend(lines[plane, np.uint64(first), k], lines[plane, np.uint64(first + 1), k], v, shift)
    far = blend(lines[plane, np.uint64(first + ny), k], lines[plane, np.uint64(first + ny + 1), k], v, shift)
    return blend(near, far, u, shift)


@inline
def _measure_row(
    plan: Any, region: Region, i: int, j: int, lines: Floats, square: Square, row: Floats
) -> None:
    """Fill `row[0]` with the altitudes of a row of cells, and `row[1]` with their depths, rounded down."""
    step, radius = np.float64(region.step), np.float64(plan.radius)
    x, y, z = region.x + (i + 0.5) * step, region.y + (j + 0.5) * step, region.z + 0.5 * step
    for k in range(row.shape[1]):
        row[0, k] = length(x, y, z + np.int32(k) * step) - radius
    shallowest = np.float32(-step if step > 1.0 else 0.0)
    for k in range(row.shape[1]):
        height = _value(lines, HEIGHT, square, k)
        if (height > shallowest) & (
            height < np.float32(-0.5)
        ):  # a sea shallower than one LOD cell still gets a cell of water
            height = shallowest
        row[1, k] = clamp(np.floor(height - row[0, k]), np.float32(-MAX_DEPTH), np.float32(MAX_DEPTH))


@inline
def _fill_row(
    plan: Any, out: Voxels, ground: Ground, i: int, j: int, lines: Floats, square: Square, row: Floats
) -> None:
    rock, water, (depths, roofs, biomes) = np.uint16(plan.rock), np.uint16(plan.water), ground
    for k in range(out.shape[2]):
        above = water if row[0, k] < np.float32(0.0) else np.uint16(0)
        out[i, j, k] = rock if row[1, k] >= np.float32(0.0) else above
    for k in range(out.shape[2]):
        depths[i, j, k] = np.int32(row[1, k])
    for k in range(out.shape[2]):
        roofs[i, j, k] = np.int32(np.floor(_value(lines, CAVE_ROOF, square, k)))
    for k in range(out.shape[2]):
        biomes[i, j, k] = 0


@inline
def _list_crust(step: int, j: int, lines: Floats, square: Square, row: Floats, crust: Any, count: int) -> int:
    """Add the cells of a row that depend on their biome: the soil, the cell above it and the sea's top."""
    planes, cells = crust
    cell, zero = np.float32(step), np.float32(0.0)
    for k in range(row.shape[1]):
        altitude, depth = row[0, k], row[1, k]
        if (depth < np.float32(CRUST) * cell) & (
            (depth >= -cell) | ((altitude >= -cell) & (altitude < zero))
        ):
            for plane in range(BIOME):
                planes[plane, np.uint64(count)] = _value(lines, plane, square, k)
            cells[count, 0], cells[count, 1], cells[count, 2] = j, k, np.floor(altitude)
            count += 1
    return count


@inline
def _canopy(plan: Any, planes: Floats, n: int, bits: int, block: int) -> int:
    """At a coarse LOD step, return leaves in place of `block`, with the probability that a tree covers it."""
    for index in range(plan.structure_count):
        kind = plan.structures[index]
        height, slope = np.floor(planes[HEIGHT, n] + 0.5), np.float64(planes[SLOPE, n])
        glade, roof = np.float64(planes[GLADE, n]), np.float64(planes[CAVE_ROOF, n])
        chance = fraction(stir(bits, index), 0) / kind.cover
        if kind.canopy and suits(kind, chance, as_int(planes[BIOME, n]), height, slope, glade, roof):
            return int(kind.canopy)
    return block


@inline
def _apply_biomes(
    plan: Any, out: Voxels, region: Region, ground: Ground, i: int, planes: Floats, cells: Any
) -> None:
    """Give the listed cells of one layer of x their biome's blocks."""
    step = region.step
    for n in range(planes.shape[1]):
        j, k, altitude = cells[n, 0], cells[n, 1], cells[n, 2]
        ground.biome[i, j, k] = planes[BIOME, n]
        biome, depth = plan.biomes[as_int(planes[BIOME, n])], as_int(ground.depth[i, j, k])
        if depth < 0:
            if biome.lid and -step <= altitude < 0:
                out[i, j, k] = biome.lid
            continue
        depth = depth if step == 1 else depth // step * step
        if depth < covered_depth(plan, biome):
            block = soil_block(biome, depth, altitude, np.float64(planes[SLOPE, n]))
            if depth == 0 and step >= CANOPY_STEP:
                bits = hash_cell(plan.seed, region.x + i * step, region.y + j * step, region.z + k * step)
                block = _canopy(plan, planes, n, bits, block)
            out[i, j, k] = block


@linked(*FILL_ARGUMENTS)
def fill_sphere(plan: Any, tables: Tables, out: Voxels, region: Region, ground: Ground, work: Floats) -> None:
    """Run every stage for a box of at most 64³ cells."""
    step, shift = region.step, LATTICE_SHIFT
    while 1 << shift < 2 * step:
        shift += 1
    x, y, z = (
        ((region.x >> shift) - 1) << shift,
        ((region.y >> shift) - 1) << shift,
        ((region.z >> shift) - 1) << shift,
    )
    across = ((region.x + (out.shape[0] - 1) * step - x) >> shift) + 3
    along = ((region.y + (out.shape[1] - 1) * step - y) >> shift) + 3
    up = ((region.z + (out.shape[2] - 1) * step - z) >> shift) + 3
    lattice, total = (x, y, z, shift, along, up), across * along * up

    listed, owners = np.empty((total, 3), np.float64), np.empty(total, np.int64)
    count = _list_directions(plan, lattice, total, step, listed, owners)
    points, land = np.empty((3, count), np.float64), np.empty((LANDFORM_PLANES, count), np.float32)
    for n in range(count):
        points[0, n], points[1, n], points[2, n] = listed[n, 0], listed[n, 1], listed[n, 2]
    call_landform(plan.links[LANDFORM], (plan, land, points))
    nodes = np.zeros((PLANES, total), np.float32)
    for plane in range(LANDFORM_PLANES):
        for n in range(count):
            nodes[plane, owners[n]] = land[plane, n]
    _finish_nodes(plan, nodes, lattice)

    lines, row = (
        np.empty((BIOME, across * along, out.shape[2]), np.float32),
        np.empty((2, out.shape[2]), np.float32),
    )
    _stretch_along_z(nodes, lattice, region, lines)
    layer = out.shape[1] * out.shape[2]
    crust = np.empty((PLANES, layer), np.float32), np.empty((layer, 3), np.int64)
    for i in range(out.shape[0]):
        count = 0
        for j in range(out.shape[1]):
            square = _square(lattice, region.x + i * step, region.y + j * step)
            _measure_row(plan, region, i, j, lines, square, row)
            _fill_row(plan, out, ground, i, j, lines, square, row)
            count = _list_crust(step, j, lines, square, row, crust, count)
        planes = np.empty((PLANES, count), np.float32)
        for plane in range(BIOME):
            for n in range(count):
                planes[plane, n] = crust[0][plane, n]
        call_choose(plan.links[CHOOSE_BIOMES], (plan, planes))
        _apply_biomes(plan, out, region, ground, i, planes, crust[1])

    dig(plan, out, region, ground, work, (0, out.shape[2]))
    _call_decorate(plan.links[DECORATE], (plan, tables, out, region))
    if plan.links[GAME_DECORATE]:
        call_game_stage(plan.links[GAME_DECORATE], (out, region, ground))


@entry(PLANS, FLOATS_2, POINTS)
def sample_sphere(plans: Any, planes: Floats, points: Any) -> None:
    """Fill the landform planes and the biome for points at sea level."""
    call_landform(plans[0].links[LANDFORM], (plans[0], planes, points))
    call_choose(plans[0].links[CHOOSE_BIOMES], (plans[0], planes))

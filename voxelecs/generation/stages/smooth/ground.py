"""Turning columns into smooth ground: its materials, and each voxel's distance from its surface."""

from typing import Any

import numpy as np

from voxelecs.generation.region import Region
from voxelecs.generation.stages.columns import BORDER, NOTCH_DRIFT, NOTCH_SPACING, notch_size
from voxelecs.generation.stages.decoration import COLUMN_SALT, canopy_kind
from voxelecs.generation.stages.plan import (
    BIOME,
    GLADE,
    HEIGHT,
    SLOPE,
    TOP,
    Floats,
    Voxels,
    cells_below,
    clamp,
)
from voxelecs.generation.stages.smooth.columns import notch_share
from voxelecs.generation.stages.smooth.levels import SHAPE_ARGUMENTS, Levels, rounded_level
from voxelecs.generation.stages.soil import covered_depth, soil_block
from voxelecs.generation.stages.stamping import CANOPY_STEP
from voxelecs.jit.decorators import inline
from voxelecs.jit.linking import linked
from voxelecs.noise.hashing import as_int, stir
from voxelecs.storage.density import FULL, LEVELS_PER_CELL, REACH

NEIGHBOURS = 2  # how many columns away the heights are that a column's levels depend on
_F = np.float32


@inline
def _top_at_step(height: float, step: int) -> int:
    """The `TOP` for which `cells_below` counts the cells whose middles are in the ground."""
    return as_int(np.floor(height + 0.5 * (step & 1)))


@inline
def _fit_to_cells(plan: Any, planes: Floats, region: Region, pad: int, canopies: Voxels) -> None:
    """At a step: keep every sea a cell deep, and raise `HEIGHT` to the trees' tops, but not `TOP`.

    `canopies`, which is like a plane, gets the leaves of each raised column.
    """
    step, seed = region.step, stir(plan.seed, COLUMN_SALT)
    # A quarter of a cell under the middle of the water's top cell.
    bed = region.z + (cells_below(plan.sea, region.z, step) - 0.75) * step
    for i in range(BORDER, planes.shape[1] - BORDER):
        line = stir(seed, region.x + (i - pad) * step)
        for j in range(BORDER, planes.shape[2] - BORDER):
            height, bits = np.float64(planes[HEIGHT, i, j]), stir(line, region.y + (j - pad) * step)
            if height < plan.sea:
                height = np.float64(plan.sea) if height >= plan.sea - 0.5 else _least(height, bed)
            planes[TOP, i, j] = _top_at_step(height, step)
            index = canopy_kind(plan, planes, i, j, bits) if step >= CANOPY_STEP else -1
            if index >= 0:
                canopies[i, j] = plan.structures[index].canopy
                height += 0.75 * plan.structures[index].above
            planes[HEIGHT, i, j] = height


@inline
def _gradient(planes: Floats, plane: int, a: int, b: int) -> tuple[Any, Any]:
    """A plane's rise from one column to the next, along x and y."""
    along_x = planes[plane, a + 1, b] - planes[plane, a - 1, b]
    return _F(0.5) * along_x, _F(0.5) * (planes[plane, a, b + 1] - planes[plane, a, b - 1])


@inline
def _least(a: Any, b: Any) -> Any:
    return a if a < b else b


@inline
def _most(a: Any, b: Any) -> Any:
    return a if a > b else b


@inline
def _measure_line(planes: Floats, a: int, pad: int, step: int, line: Floats) -> None:
    """For each column of one x, fill `line` with four numbers.

    They are the levels to a voxel of height; the least height of it and the eight beside it; and the heights
    between which its levels are not full. Those are within `REACH` of the heights nearby, for surveys.
    """
    h, per_cell = planes[HEIGHT], _F(1.0 / step)
    west, here, east = h[a - 1, pad - 1 :], h[a, pad - 1 :], h[a + 1, pad - 1 :]
    far_west, far_east = h[a - NEIGHBOURS, pad - NEIGHBOURS :], h[a + NEIGHBOURS, pad - NEIGHBOURS :]
    for j in range(line.shape[1]):
        along_x, along_y = (east[j + 1] - west[j + 1]) * per_cell, (here[j + 2] - here[j]) * per_cell
        stretch = np.sqrt(_F(1.0) + _F(0.25) * (along_x * along_x + along_y * along_y))
        low = high = here[j + 1]
        for n in range(3):
            low = _least(_least(low, west[j + n]), _least(here[j + n], east[j + n]))
            high = _most(_most(high, west[j + n]), _most(here[j + n], east[j + n]))
        line[0, j], line[1, j] = _F(LEVELS_PER_CELL) * per_cell / stretch, low
        for n in range(0, 2 * NEIGHBOURS + 1, 2 * NEIGHBOURS):
            low = _least(low, _least(far_west[j + n], far_east[j + n]))
            high = _most(high, _most(far_west[j + n], far_east[j + n]))
        reach = _F(REACH * step)
        line[2, j] = _most(here[j + 1] - reach * stretch, low - reach)
        line[3, j] = _least(here[j + 1] + reach * stretch, high + reach)


@inline
def _lid_nearby(plan: Any, planes: Floats, a: int, b: int) -> int:
    """Biomes follow the blocky shoreline. Water beyond it takes its neighbours' lid, so ice has no holes."""
    lid = 0
    for i in range(a - NEIGHBOURS, a + NEIGHBOURS + 1):
        for j in range(b - NEIGHBOURS, b + NEIGHBOURS + 1):
            lid = _most(lid, plan.biomes[as_int(planes[BIOME, i, j])].lid)
    return lid


@inline
def _lay_blocks(
    plan: Any, out: Voxels, i: int, j: int, z: int, step: int, planes: Floats, pad: int, covered: int
) -> None:
    """Fill a column's ids. Soil is counted from the cell `covered`, under the lowest ground beside it."""
    nz, slope = out.shape[2], np.float64(planes[SLOPE, i + pad, j + pad])
    biome = plan.biomes[as_int(planes[BIOME, i + pad, j + pad])]
    solid, wet = cells_below(as_int(planes[TOP, i + pad, j + pad]), z, step), cells_below(plan.sea, z, step)
    rock, water = np.uint16(plan.rock), np.uint16(plan.water)
    rock_end, water_end = np.int16(clamp(solid, 0, nz)), np.int16(clamp(wet, 0, nz))
    for k in range(nz):
        above = water if np.int16(k) < water_end else np.uint16(0)
        out[i, j, k] = rock if np.int16(k) < rock_end else above
    if solid < wet and 0 < wet <= nz:
        is_shallow = step == 1 and solid == wet - 1
        lid = _lid_nearby(plan, planes, i + pad, j + pad) if is_shallow and not biome.lid else biome.lid
        out[i, j, wet - 1] = lid if lid else plan.water
    layers = covered_depth(plan, biome)
    layers = layers if step == 1 else (layers + step - 1) // step
    for k in range(clamp(covered - layers, 0, nz), clamp(solid, 0, nz)):
        out[i, j, k] = soil_block(biome, _most(covered - 1 - k, 0) * step, z + k * step, slope)


@inline
def _cut_notches(
    plan: Any, out: Voxels, levels: Levels, i: int, j: int, z: int, planes: Floats, pad: int, line: Floats
) -> None:
    """Write the levels of a cliff's column, and clear the voxels under its overhangs."""
    a, b, nz = i + pad, j + pad, out.shape[2]
    height, glade = np.float64(planes[HEIGHT, a, b]), np.float64(planes[GLADE, a, b])
    size, top = notch_size(plan, np.float64(planes[SLOPE, a, b])), as_int(planes[TOP, a, b])
    rise_x, rise_y = _gradient(planes, HEIGHT, a, b)
    drift_x, drift_y = _gradient(planes, GLADE, a, b)
    grow_x = notch_size(plan, np.float64(planes[SLOPE, a + 1, b])) - notch_size(
        plan, np.float64(planes[SLOPE, a - 1, b])
    )
    grow_y = notch_size(plan, np.float64(planes[SLOPE, a, b + 1])) - notch_size(
        plan, np.float64(planes[SLOPE, a, b - 1])
    )
    first, end = as_int(np.floor(line[2, j] - size)) - z, as_int(np.ceil(line[3, j])) - z
    for k in range(clamp(first, 0, nz), clamp(end, 0, nz)):
        share, change = notch_share(glade, z + k)
        depth = height - (z + k + 0.5) - size * share
        tilt = size * change * (NOTCH_DRIFT * NOTCH_SPACING)
        dx, dy = (
            rise_x - 0.5 * grow_x * share - tilt * drift_x,
            rise_y - 0.5 * grow_y * share - tilt * drift_y,
        )
        dz = 1.0 + size * change
        is_ground = depth >= 0.0 and z + k < top
        stretch = np.sqrt(_most(dx * dx + dy * dy + dz * dz, 1.0))
        levels[i, j, k] = rounded_level(_F(depth * LEVELS_PER_CELL / stretch), is_ground)
        if z + k < top and not is_ground:
            out[i, j, k] = 0


@linked(*SHAPE_ARGUMENTS)
def shape_ground(plan: Any, out: Voxels, levels: Levels, region: Region, planes: Floats) -> None:
    """Fill `out` and `levels` with land and water. `planes` covers them and an equal margin on each side."""
    (nx, ny, nz), z, step = out.shape, region.z, region.step
    pad, line = (planes.shape[1] - nx) // 2, np.empty((4, ny), np.float32)
    canopies = np.zeros((nx + 2 * pad, ny + 2 * pad), np.uint16)
    if step > 1:
        _fit_to_cells(plan, planes, region, pad, canopies)
    per_voxel = 1.0 / step
    for i in range(nx):
        _measure_line(planes, i + pad, pad, step, line)
        for j in range(ny):
            height, top = np.float64(planes[HEIGHT, i + pad, j + pad]), as_int(planes[TOP, i + pad, j + pad])
            covered = cells_below(_top_at_step(np.float64(line[1, j]), step), z, step)
            _lay_blocks(plan, out, i, j, z, step, planes, pad, covered)
            leaves = canopies[i + pad, j + pad]
            if leaves:
                first, top = _least(cells_below(top, z, step), covered - 1), _top_at_step(height, step)
                for k in range(clamp(first, 0, nz), clamp(cells_below(top, z, step), 0, nz)):
                    out[i, j, k] = leaves
            solid = np.int8(clamp(cells_below(top, z, step), 0, nz))
            for k in range(nz):
                levels[i, j, k] = np.int8(FULL) if np.int8(k) < solid else np.int8(-FULL)
            if step == 1 and notch_size(plan, np.float64(planes[SLOPE, i + pad, j + pad])) > 0.0:
                _cut_notches(plan, out, levels, i, j, z, planes, pad, line)
                continue
            low, high = line[2, j], line[3, j]
            first, end = as_int(np.floor((low - z) * per_voxel)), as_int(np.ceil((high - z) * per_voxel))
            for k in range(clamp(first, 0, nz), clamp(end, 0, nz)):
                middle = z + (k + 0.5) * step
                if low < middle < high:
                    levels[i, j, k] = rounded_level(_F(height - middle) * line[0, j], k < solid)

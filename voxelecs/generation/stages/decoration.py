"""Plants, trees and structures on worlds in which up is +z."""

from typing import Any

import numpy as np

from voxelecs.generation.region import Region
from voxelecs.generation.stages.columns import BORDER
from voxelecs.generation.stages.plan import (
    BIOME,
    CAVE_ROOF,
    DECORATE_ARGUMENTS,
    GLADE,
    MAX_PLANTS,
    SLOPE,
    SMOOTH_GROUND,
    TOP,
    Floats,
    Tables,
    Voxels,
    cells_below,
    clamp,
)
from voxelecs.generation.stages.stamping import (
    CANOPY_STEP,
    MIN_SUPPORTING_ROOF,
    SITE_FIELDS,
    UP_Z,
    Sites,
    anchor_in_cell,
    is_stamped,
    stamp_sites,
    suits,
)
from voxelecs.jit.decorators import inline
from voxelecs.jit.linking import linked
from voxelecs.noise.hashing import as_int, fraction, stir

COLUMN_SALT = 400  # of the hash that decides a column's plant or canopy


@inline
def _suits_column(kind: Any, chance: float, planes: Floats, i: int, j: int) -> bool:
    height, slope = np.float64(planes[TOP, i, j]), np.float64(planes[SLOPE, i, j])
    glade, roof = np.float64(planes[GLADE, i, j]), np.float64(planes[CAVE_ROOF, i, j])
    return suits(kind, chance, as_int(planes[BIOME, i, j]), height, slope, glade, roof)


@inline
def _place_plant(plan: Any, out: Voxels, i: int, j: int, z: int, planes: Floats, pad: int, bits: int) -> None:
    biome, top = (
        plan.biomes[as_int(planes[BIOME, i + pad, j + pad])],
        as_int(planes[TOP, i + pad, j + pad]),
    )
    chance = fraction(bits, 0)
    if chance < biome.plant_chances[MAX_PLANTS - 1] and 0 <= top - z < out.shape[2] and top >= plan.sea:
        plant = 0
        while chance >= biome.plant_chances[plant]:
            plant += 1
        supported = planes[CAVE_ROOF, i + pad, j + pad] >= MIN_SUPPORTING_ROOF
        if supported and planes[SLOPE, i + pad, j + pad] <= biome.max_slope:
            out[i, j, top - z] = biome.plants[plant]


@inline
def canopy_kind(plan: Any, planes: Floats, i: int, j: int, bits: int) -> int:
    """Choose the kind of tree that covers a column at a coarse step, with the probability that one does.

    Returns its index in `plan.structures`, or -1.
    """
    for index in range(plan.structure_count):
        kind = plan.structures[index]
        if kind.canopy and _suits_column(kind, fraction(stir(bits, index), 0) / kind.cover, planes, i, j):
            return index
    return -1


@inline
def _paint_canopy(
    plan: Any, out: Voxels, i: int, j: int, z: int, step: int, planes: Floats, pad: int, bits: int
) -> None:
    index = canopy_kind(plan, planes, i + pad, j + pad, bits)
    if index >= 0:
        kind, solid = plan.structures[index], cells_below(as_int(planes[TOP, i + pad, j + pad]), z, step)
        cells = (kind.above * 3 // 4 + step // 2) // step
        # A tree much smaller than a cell colours the ground's top cell instead of standing on it.
        for k in range(clamp(solid - (cells == 0), 0, out.shape[2]), clamp(solid + cells, 0, out.shape[2])):
            out[i, j, k] = kind.canopy


@inline
def _list_sites(
    plan: Any, index: int, region: Region, planes: Floats, pad: int, sites: Sites, count: int
) -> int:
    kind, step = plan.structures[index], region.step
    x, y, seed = region.x - pad * step, region.y - pad * step, stir(plan.seed, kind.salt)
    for cell_x in range(x // kind.spacing, (x + planes.shape[1] * step) // kind.spacing + 1):
        for cell_y in range(y // kind.spacing, (y + planes.shape[2] * step) // kind.spacing + 1):
            bits = stir(stir(seed, cell_x), cell_y)
            i = (cell_x * kind.spacing + anchor_in_cell(kind, bits, 0) - x) // step
            j = (cell_y * kind.spacing + anchor_in_cell(kind, bits, 1) - y) // step
            known = (
                (i >= BORDER)
                & (i < planes.shape[1] - BORDER)
                & (j >= BORDER)
                & (j < planes.shape[2] - BORDER)
            )
            if known and _suits_column(kind, fraction(bits, 2) / kind.density, planes, i, j):
                model = kind.first_model + as_int(fraction(bits, 3) * kind.models)
                k = cells_below(as_int(planes[TOP, i, j]), region.z, step)
                site = index, model, i - pad, j - pad, k, UP_Z + 0
                for field in range(SITE_FIELDS):
                    sites[count, field] = site[field]
                count += 1
    return count


@linked(*DECORATE_ARGUMENTS)
def decorate_flatland(plan: Any, tables: Tables, out: Voxels, region: Region, planes: Floats) -> None:
    """Add plants, then structures. `planes` covers `out` and an equal margin on each side."""
    pad, step, seed = (planes.shape[1] - out.shape[0]) // 2, region.step, stir(plan.seed, COLUMN_SALT)
    for i in range(out.shape[0]):
        line = stir(seed, region.x + i * step)
        for j in range(out.shape[1]):
            if step == 1:
                _place_plant(plan, out, i, j, region.z, planes, pad, stir(line, region.y + j))
            elif step >= CANOPY_STEP and not plan.links[SMOOTH_GROUND]:  # which makes its own canopy
                _paint_canopy(plan, out, i, j, region.z, step, planes, pad, stir(line, region.y + j * step))
    room = 0
    for index in range(plan.structure_count):
        kind = plan.structures[index]
        if is_stamped(kind, step):
            room += (planes.shape[1] * step // kind.spacing + 2) * (
                planes.shape[2] * step // kind.spacing + 2
            )
    sites, count = np.empty((room, SITE_FIELDS), np.int64), 0
    for index in range(plan.structure_count):
        if is_stamped(plan.structures[index], step):
            count = _list_sites(plan, index, region, planes, pad, sites, count)
    stamp_sites(plan, tables, out, sites, count, step)

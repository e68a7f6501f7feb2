"""Placing structures, for flat worlds and planets alike.

Each kind has a grid of its own with at most one instance a cell, decided by a hash of the cell and the
ground at its anchor. Any chunk can therefore list the instances that reach it without its neighbours, and
all chunks stamp them in the same order: by kind, then by cell.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxelecs.generation.stages.landform import GLADE_EDGE
from voxelecs.generation.stages.plan import FILLS_AIR_OR_WATER, REPLACES, STATES, Tables, Voxels, smooth
from voxelecs.jit.decorators import inline
from voxelecs.noise.hashing import as_int, fraction

# A site is a row (kind, model, i, j, k, face): the anchor as an index into `out`, and which way is up.
KIND, MODEL, ANCHOR, FACE, SITE_FIELDS = 0, 1, 2, 5, 6
UP_Z = 4
CANOPY_STEP = 4  # from this step on, trees are too small to stamp and become patches of leaves
MIN_SUPPORTING_ROOF = 3  # voxels of rock over a cave that a structure or a plant needs

Sites = NDArray[np.int64]


@inline
def is_stamped(kind: Any, step: int) -> bool:
    """Whether a kind is large enough to be drawn, cell by cell, at this step."""
    if kind.canopy:
        return step < CANOPY_STEP
    return bool(step == 1 or (step <= kind.spacing and 2 * step <= 2 * kind.reach + kind.above))


@inline
def anchor_in_cell(kind: Any, bits: int, field: int) -> int:
    """Return an offset within a cell. A kind with a clearing stays inside, so copies never overlap."""
    inset = kind.reach if kind.clearing else 1
    return int(inset + as_int(fraction(bits, field) * (kind.spacing - 2 * inset)))


@inline
def suits(
    kind: Any, chance: float, biome: int, height: float, slope: float, glade: float, roof: float
) -> bool:
    """Apply a kind's placing rule to one place. `chance` is uniform in [0, 1)."""
    if not (kind.biomes >> biome & 1 and kind.lowest <= height < kind.highest):
        return False
    thinning = 1.0 if kind.clearing else smooth(GLADE_EDGE, -0.04, glade)
    return bool((chance < thinning) & (slope <= kind.max_slope) & (roof >= MIN_SUPPORTING_ROOF))


@inline
def _is_crowded_out(plan: Any, sites: Sites, index: int, step: int) -> bool:
    """Whether a site touches the clearing of an earlier kind. Kinds with clearings come first."""
    reach = plan.structures[sites[index, KIND]].reach
    for other in range(index):
        kind = plan.structures[sites[other, KIND]]
        if not kind.clearing or sites[other, KIND] == sites[index, KIND]:
            break
        near = True
        for axis in range(3):
            limit = reach + kind.reach + (plan.above + plan.below if axis == sites[index, FACE] >> 1 else 0)
            near &= abs(sites[other, ANCHOR + axis] - sites[index, ANCHOR + axis]) * step <= limit
        if near:
            return True
    return False


@inline
def _stamp(plan: Any, tables: Tables, out: Voxels, sites: Sites, index: int, step: int) -> None:
    cells, face = tables.cells, sites[index, FACE]
    for n in range(tables.models[sites[index, MODEL]], tables.models[sites[index, MODEL] + 1]):
        x, y, z = as_int(cells[n, 0]), as_int(cells[n, 1]), as_int(cells[n, 2])
        if step > 1:
            x, y, z = (x + step // 2) // step, (y + step // 2) // step, z // step
        if face & 1:
            y, z = -y, -z
        if face < 2:
            x, y, z = z, x, y
        elif face < 4:
            x, y, z = y, z, x
        i, j, k = sites[index, ANCHOR] + x, sites[index, ANCHOR + 1] + y, sites[index, ANCHOR + 2] + z
        inside = (i >= 0) & (i < out.shape[0]) & (j >= 0) & (j < out.shape[1]) & (k >= 0) & (k < out.shape[2])
        if inside and (cells[n, 3] != 0 or step == 1):
            mode, held = cells[n, 4], out[i, j, k]
            if (mode == REPLACES) | (held == 0) | ((mode == FILLS_AIR_OR_WATER) & (held == plan.water)):
                has_states = cells.shape[1] > STATES
                out[i, j, k] = cells[n, STATES + 2 * face + (held == plan.water) if has_states else 3]


@inline
def stamp_sites(plan: Any, tables: Tables, out: Voxels, sites: Sites, count: int, step: int) -> None:
    """Write the parts of the listed instances that fall in `out`."""
    for index in range(count):
        kind = plan.structures[sites[index, KIND]]
        reach, near = (kind.reach + kind.above + kind.below) // step + 1, True
        for axis in range(3):
            near &= -reach <= sites[index, ANCHOR + axis] < out.shape[axis] + reach
        if near and not _is_crowded_out(plan, sites, index, step):
            _stamp(plan, tables, out, sites, index, step)

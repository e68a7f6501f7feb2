"""The entry points from Python into the stages."""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from voxelecs.generation.region import ORIGINS, VOXELS, Region
from voxelecs.generation.stages.columns import BORDER
from voxelecs.generation.stages.plan import (
    COLUMNS,
    FILL,
    FLOATS_1,
    FLOATS_3,
    GROUND,
    PLANES,
    PLANS,
    TABLES,
    Floats,
    Ground,
    Tables,
    Voxels,
    call_fill,
    call_land,
)
from voxelecs.jit.decorators import entry
from voxelecs.storage.planes import pack_words


@entry(PLANS, TABLES, VOXELS, GROUND, FLOATS_1, ORIGINS, types.int64, types.int32[::1], types.boolean)
def run_batch(
    plans: Any,
    tables: Tables,
    out: Voxels,
    ground: Ground,
    work: Floats,
    origins: NDArray[np.int64],
    step: int,
    known: NDArray[np.int32],
    pack: bool,
) -> list[NDArray[np.uint64]]:
    """Fill `out` for each origin whose `known` id is negative and, if `pack`, return its packed words."""
    plan, results = plans[0], []
    for b in range(len(origins)):
        if known[b] < 0:
            region = Region(origins[b, 0], origins[b, 1], origins[b, 2], step, plan.seed, tables.params)
            call_fill(plan.links[FILL], (plan, tables, out, region, ground, work))
            if pack:
                results.append(pack_words(out))
    return results


@entry(PLANS, TABLES, FLOATS_3, types.int64[:, ::1], types.int64)
def survey_columns(plans: Any, tables: Tables, planes: Floats, corners: NDArray[np.int64], step: int) -> None:
    """Fill `planes[n * PLANES : (n + 1) * PLANES]` for the grid whose first inner column is `corners[n]`."""
    for n in range(len(corners)):
        place = corners[n, 0] - BORDER * step, corners[n, 1] - BORDER * step, step
        call_land(plans[0].links[COLUMNS], (plans[0], tables, planes[n * PLANES : (n + 1) * PLANES], place))

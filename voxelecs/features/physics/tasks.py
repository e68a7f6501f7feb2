"""The longer queries, written to run on any thread and to stop soon when their job is cancelled.

Each takes the `snapshot` that its grid points into, to keep those chunks alive; or None in a blocking call.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.tables import ID_COUNT, BlockTables
from voxelecs.checks import Voxel
from voxelecs.features.physics.filters import Choice, Wanted
from voxelecs.features.physics.kernels import paths, rays, search
from voxelecs.features.physics.kernels.grid import Grid
from voxelecs.features.physics.results import Hits
from voxelecs.jobs import cancel_requested
from voxelecs.storage.chunk_map import MapSnapshot

_T = TypeVar("_T")

# A slice takes about 10 ms. Shorter ones would wait for the GIL too often, and longer ones delay a cancel.
_RAYS_A_SLICE = 16_384
_VOXELS_A_SLICE = 1_000_000
_FIRST_GUESS = 4096  # found voxels; more than this takes a second pass


def cast(
    snapshot: MapSnapshot | None,
    grid: Grid,
    wanted: Wanted,
    points: NDArray[np.float64],
    directions: NDArray[np.float64],
    distances: NDArray[np.float64],
) -> Hits:
    count = len(points)
    voxels, normals = np.empty((count, 3), np.int64), np.empty((count, 3), np.int64)
    blocks = np.empty(count, np.uint16)
    for start in range(0, count, _RAYS_A_SLICE):
        _stop_if_cancelled(snapshot)
        i = slice(start, start + _RAYS_A_SLICE)
        rays.cast_rays(grid, wanted, points[i], directions[i], distances[i], blocks[i], voxels[i], normals[i])
    return Hits(voxels, normals, points, distances, blocks)


def count(snapshot: MapSnapshot | None, grid: Grid, wanted: Wanted, area: search.SearchArea) -> int:
    scan = search.scan if snapshot is None else search.scan_on_worker
    return scan(grid, wanted, area, np.empty((0, 3), np.int64))


def find(
    snapshot: MapSnapshot | None, grid: Grid, wanted: Wanted, area: search.SearchArea
) -> NDArray[np.int64]:
    scan = search.scan if snapshot is None else search.scan_on_worker
    found = np.empty((_FIRST_GUESS, 3), np.int64)
    total = scan(grid, wanted, area, found)
    if total <= _FIRST_GUESS:
        found = found[:total].copy()
    else:
        _stop_if_cancelled(snapshot)
        found = np.empty((total, 3), np.int64)
        scan(grid, wanted, area, found)
    if area.radius == math.inf:
        return found
    squares = np.square(found + 0.5 - area.center).sum(axis=1)
    return found[np.lexsort((found[:, 2], found[:, 1], found[:, 0], squares))]


def with_table(
    snapshot: MapSnapshot,
    grid: Grid,
    task: Callable[..., _T],
    choice: Choice,
    tables: BlockTables,
    *args: Any,
) -> _T:
    """Run `cast`, `count` or `find`, with a table that is made only now."""
    return task(snapshot, grid, choice.table(tables), *args)


def find_path(
    snapshot: MapSnapshot,
    grid: Grid,
    abilities: tuple[int, int, int, int, int, bool, bool],
    costs: dict[int, float],
    start: Voxel,
    goal: Voxel,
    limit: int,
) -> list[Voxel] | None:
    """`abilities` are the fields of `Agent` before its costs."""
    table = np.zeros(ID_COUNT, np.float64) if costs else _no_costs()
    table[list(costs)] = list(costs.values())
    agent = paths.Agent(*abilities, table, min([1.0, *costs.values()]))
    state = paths.new_search(limit)
    voxels_a_place = (
        4 * agent.width**2 * (agent.height + 1) * (agent.step + (agent.jump + 1) * (agent.drop + 1))
    )
    node = paths.SEARCHING
    while node == paths.SEARCHING:
        _stop_if_cancelled(snapshot)
        node = paths.advance(grid, agent, state, start, goal, 4 * _VOXELS_A_SLICE // voxels_a_place + 1)
    return None if node == paths.NO_PATH else paths.path_to(state, node)


@functools.cache
def _no_costs() -> NDArray[np.float64]:
    return np.zeros(ID_COUNT, np.float64)


def _stop_if_cancelled(snapshot: MapSnapshot | None) -> None:
    if snapshot is not None and cancel_requested():
        raise CancelledError

"""The longer queries, written to run on any thread and to stop soon when their job is cancelled.

Each takes the `snapshot` that its grid points into, to keep those chunks alive; or None in a blocking call.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from voxelecs.blocks.tables import ID_COUNT, BlockTables
from voxelecs.checks import Point, Voxel
from voxelecs.features.physics.filters import Choice, Wanted
from voxelecs.features.physics.kernels import paths, rays, search
from voxelecs.features.physics.kernels.agent import EVER_SEEN, UNLOADED, Agent, Limits, middle_of
from voxelecs.features.physics.kernels.frontier import new_search
from voxelecs.features.physics.kernels.grid import Grid
from voxelecs.features.physics.kernels.routes import Route, voxels_of
from voxelecs.features.physics.results import Hits
from voxelecs.jobs import cancel_requested
from voxelecs.storage.chunk_map import MapSnapshot

_T = TypeVar("_T")

# A slice takes about 10 ms. Shorter ones would wait for the GIL too often, and longer ones delay a cancel.
_RAYS_A_SLICE = 16_384
_SMOOTH_RAYS_A_SLICE = 4096
_VOXELS_A_SLICE = 1_000_000
_GROUND_WORK = 40  # how many times as long a place of a path takes on smooth ground
_NO_CACHE = np.empty((0, 0), np.int64), np.empty((0, 0), np.float32), np.empty(0)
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
    if len(wanted) > ID_COUNT:
        from voxelecs.features.physics.smooth_queries import cast_rays

        hits = Hits(voxels, np.empty((count, 3)), points, distances, blocks, steps=normals)
        for start in range(0, count, _SMOOTH_RAYS_A_SLICE):
            _stop_if_cancelled(snapshot)
            cast_rays(grid, wanted, directions, hits, slice(start, start + _SMOOTH_RAYS_A_SLICE))
        return hits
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


class PathRequest(NamedTuple):
    """The arguments of a search. A waiting job holds these, which are far smaller than its tables.

    Attributes:
        costs: By id.
        doors: By the id of a closed door, that of the same door open.
        start: The position of a body, or else a voxel.
        obstacles: Boxes to keep out of where that is possible, each as six numbers.
        has_smooth: Whether any block is smooth.
    """

    limits: Limits
    costs: dict[int, float]
    doors: dict[int, int]
    start: Point
    goal: Voxel
    limit: int
    obstacles: Sequence[Sequence[float]] = ()
    has_smooth: bool = False


class Plan(NamedTuple):
    """What a search found. `route` is empty if there is no path. `ground_checksum` is as in `Agent`."""

    route: Route
    met_unloaded: bool
    ground_checksum: int


def plan(snapshot: MapSnapshot, grid: Grid, climbable: NDArray[np.bool_], request: PathRequest) -> Plan:
    limits, costs, notes = request.limits, request.costs, np.zeros(4, np.int64)
    agent = Agent(
        limits,
        middle_of(limits.width),
        _by_id(costs, np.float64),
        min([1.0, *costs.values()]),
        _by_id(request.doors, np.uint16),
        climbable,
        np.array(request.obstacles, np.float64).reshape(-1, 6),
        notes,
        *_for_ground(request.has_smooth),
    )
    state, outcome = new_search(request.limit), paths.SEARCHING
    columns = 4 * math.ceil(limits.width) ** 2 * (limits.rise + (min(limits.gap, 3) + 1) * (limits.drop + 1))
    columns *= _GROUND_WORK if request.has_smooth else 1
    places = int(4 * _VOXELS_A_SLICE / (columns * (limits.height + 1))) + 1
    while outcome == paths.SEARCHING:
        _stop_if_cancelled(snapshot)
        outcome, route = paths.advance(grid, agent, state, request.start, request.goal, places)
    return Plan(route, bool(notes[EVER_SEEN] & UNLOADED), agent.ground_checksum)


def _for_ground(
    has_smooth: bool,
) -> tuple[int, int, NDArray[np.int64], NDArray[np.float32], NDArray[np.float64]]:
    """The last fields of an `Agent`."""
    if not has_smooth:
        return 0, 0, *_NO_CACHE
    from voxelecs.features.physics.kernels.ground import clearance

    return clearance.probe.address(), clearance.checksum.address(), *clearance.new_cache(), np.zeros(5)


def find_path(
    snapshot: MapSnapshot, grid: Grid, climbable: NDArray[np.bool_], request: PathRequest
) -> list[Voxel] | None:
    return voxels_of(plan(snapshot, grid, climbable, request).route, request.limits.width) or None


def _by_id(values: dict[int, Any], dtype: type[np.generic]) -> NDArray[Any]:
    """A table that ends with the highest id that has a value."""
    table = np.zeros(max(values, default=-1) + 1, dtype)
    if values:
        table[list(values)] = list(values.values())
    return table


def _stop_if_cancelled(snapshot: MapSnapshot | None) -> None:
    if snapshot is not None and cancel_requested():
        raise CancelledError

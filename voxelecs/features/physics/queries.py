"""`Queries`: rays, searches, box moves and paths over the chunks that are in memory."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxelecs import checks
from voxelecs.blocks.tables import ID_COUNT
from voxelecs.checks import Point, PointLike, Voxel, VoxelLike
from voxelecs.features.physics import arguments, tasks
from voxelecs.features.physics.arguments import MAX_DISTANCE, PointsLike, search_box, search_sphere
from voxelecs.features.physics.bodies import Simulation
from voxelecs.features.physics.body_rays import BodyChoice, Skipped, body_choice, cast_many, cast_one
from voxelecs.features.physics.body_search import BodySearch
from voxelecs.features.physics.filters import BlockChoice, Choice, Filters, KindChoice
from voxelecs.features.physics.kernels import bodies, materials, paths, rays, search, sweep
from voxelecs.features.physics.kernels.agent import Limits, slope_of
from voxelecs.features.physics.kernels.body_index import build_index, find_rows
from voxelecs.features.physics.kernels.body_rays import cast_at_bodies
from voxelecs.features.physics.kernels.contacts import separate
from voxelecs.features.physics.kernels.islands import find_islands
from voxelecs.features.physics.kernels.pairs import find_overlaps, find_pairs
from voxelecs.features.physics.results import BLOCKED, BodyHit, Hit, Hits, Move
from voxelecs.features.physics.world_grid import QueryGrid
from voxelecs.jit.ahead import compile_ahead
from voxelecs.jit.decorators import LibraryKernel
from voxelecs.jobs import Job
from voxelecs.jobs.cores import usable_cores

if TYPE_CHECKING:
    from voxelecs.formats.model import Model

_T = TypeVar("_T")

_UP = (0, 0, 1)
_new = tuple.__new__  # makes a named tuple in half the time of its own constructor
_KERNELS: dict[str, tuple[LibraryKernel, ...]] = {
    "raycast": (rays.cast_ray,),
    "raycast_many": (rays.cast_rays,),
    "find": (search.scan,),
    "find_async": (search.scan_on_worker,),
    "move_box": (sweep.move_box,),
    "find_path": (paths.advance,),
    "current_at": (materials.current_at,),
    "islands": (find_islands,),
    "bodies": (bodies.step_bodies,),
    "solid_bodies": (build_index, find_pairs, separate),
    "sensors": (build_index, find_overlaps),
    "many_bodies": (build_index, find_rows),
    "body_rays": (build_index, cast_at_bodies),
}


@functools.cache
def _smooth() -> ModuleType:
    from voxelecs.features.physics import smooth_queries

    return smooth_queries


class Queries:
    """Questions about a world's voxels: `world.query`. Main thread only; voxel units throughout.

    A query never loads a chunk. Rays and searches pass over space that is not in memory; to boxes and
    paths it is solid. Outside the world's bounds all is air.

    A method that returns a future works on the pool, on the world as it was at the call. A task can
    `await` the future, and `cancel()` stops the work even once it has begun. Any number may wait.
    """

    def __init__(
        self, grid: QueryGrid, resource: Callable[[type[Simulation]], Simulation] | None = None
    ) -> None:
        self._resource = resource
        self._query_grid = grid
        self._grid, self._spawn, self._check = grid.current, grid.spawn, grid.check
        self._blocks, self._bounds, self._filters = grid.blocks, grid.bounds, Filters(grid.blocks)
        self._table, self._materials = self._filters.table, grid.materials

    @overload
    def raycast(
        self,
        origin: PointLike,
        direction: PointLike,
        max_distance: float = 256,
        *,
        blocks: BlockChoice | None = None,
        kinds: KindChoice | None = None,
        ignore: BlockChoice | None = None,
        bodies: Literal[False] = False,
    ) -> Hit | None: ...
    @overload
    def raycast(
        self,
        origin: PointLike,
        direction: PointLike,
        max_distance: float = 256,
        *,
        blocks: BlockChoice | None = None,
        kinds: KindChoice | None = None,
        ignore: BlockChoice | None = None,
        bodies: BodyChoice,
        skip: Skipped = None,
    ) -> Hit | BodyHit | None: ...
    def raycast(
        self,
        origin: PointLike,
        direction: PointLike,
        max_distance: float = 256,
        *,
        blocks: BlockChoice | None = None,
        kinds: KindChoice | None = None,
        ignore: BlockChoice | None = None,
        bodies: BodyChoice = False,
        skip: Skipped = None,
    ) -> Hit | BodyHit | None:
        """The first block along a ray, or on request the first body; or None.

        By default it passes through liquids and hits all else, plants too. A model is hit on its own
        boxes, and smooth ground on its surface. A ray that begins inside a block hits it at distance 0
        with a zero normal.

        Args:
            origin: Where it begins.
            direction: Of any length but zero.
            max_distance: At most 2**20. A hit at exactly this distance counts.
            blocks: Hit only this block, or these. A type's name means all its states, and a liquid also
                means the voxels of the models that stand in it.
            kinds: Hit only this kind of block, or these. With `blocks`, either will do.
            ignore: Pass through this block, or these.
            bodies: Whether to hit bodies too, which gives a `BodyHit`. `True` passes through the sensors that
                are not solid, `"all"` hits those as well, and `"solid"` hits only solid bodies.
            skip: Pass through the body of this entity, or of these.
        """
        grid, wanted = self._grid(), self._table(self._filters.for_rays(blocks, kinds, ignore))
        start, way = arguments.point(origin, "origin"), arguments.direction(direction, "direction")
        reach = checks.number(max_distance, "max_distance", 0, MAX_DISTANCE)
        if len(wanted) > ID_COUNT:
            block, distance, voxel, step, point, normal = _smooth().cast_ray(grid, wanted, start, way, reach)
        else:
            block, distance, voxel, normal, point = rays.cast_ray(grid, wanted, start, way, reach)
            step = normal
        if (bodies is not False or skip is not None) and (which := body_choice(bodies, skip)) is not None:
            hit = cast_one(self._body_search(), which, skip, start, way, min(reach, distance))
            if hit is not None:
                return hit
        if block == rays.MISS:
            return None
        adjacent = (voxel[0] + step[0], voxel[1] + step[1], voxel[2] + step[2])
        return _new(Hit, (voxel, normal, adjacent, point, distance, block, self._blocks.name(block)))

    def raycast_many(
        self,
        origins: PointsLike,
        directions: PointsLike,
        max_distance: ArrayLike = 256,
        *,
        blocks: BlockChoice | None = None,
        kinds: KindChoice | None = None,
        ignore: BlockChoice | None = None,
        bodies: BodyChoice = False,
        skip: ArrayLike | None = None,
    ) -> Hits:
        """`raycast` for (N, 3) origins and directions and N distances; any may be given once.

        A ray with anything masked misses. `skip` is one entity for all the rays, or one for each.
        """
        grid, wanted = self._grid(), self._table(self._filters.for_rays(blocks, kinds, ignore))
        points, ways, reach = arguments.rays(origins, directions, max_distance)
        if (which := body_choice(bodies, skip)) is None:
            return tasks.cast(None, grid, wanted, points, ways, reach)
        hits = tasks.cast(None, grid, wanted, points.copy(), ways, reach.copy())
        return cast_many(self._body_search(), which, skip, hits, points, ways, reach)

    def raycast_many_async(
        self,
        origins: PointsLike,
        directions: PointsLike,
        max_distance: ArrayLike = 256,
        *,
        blocks: BlockChoice | None = None,
        kinds: KindChoice | None = None,
        ignore: BlockChoice | None = None,
    ) -> Job[Hits]:
        """A future of `raycast_many`, for blocks alone. The arrays are copied at the call."""
        choice = self._filters.for_rays(blocks, kinds, ignore)
        return self._spawn_filtered(tasks.cast, choice, *arguments.rays(origins, directions, max_distance))

    def line_of_sight(
        self,
        a: PointLike,
        b: PointLike,
        *,
        blocks: BlockChoice | None = None,
        kinds: KindChoice | None = None,
        ignore: BlockChoice | None = None,
        bodies: BodyChoice = False,
        skip: Skipped = None,
    ) -> bool:
        """Whether nothing stands between two points. The answer is the same both ways round.

        Opaque blocks, foliage and solid models stand in the way; glass, liquids and plants do not.
        The filters change that as they do for `raycast`. With `bodies`, `skip` those at the two ends.
        """
        grid, wanted = self._grid(), self._table(self._filters.for_rays(blocks, kinds, ignore, sight=True))
        start, end = sorted((arguments.point(a, "a"), arguments.point(b, "b")))
        length = math.dist(start, end)
        if length > MAX_DISTANCE:
            raise ValueError(f"a and b are {length:,.0f} voxels apart; the limit is {MAX_DISTANCE:,}")
        which = body_choice(bodies, skip)
        if length <= sweep.TOUCH:
            return True
        way = (end[0] - start[0], end[1] - start[1], end[2] - start[2])
        if which is not None and cast_one(self._body_search(), which, skip, start, way, length - sweep.TOUCH):
            return False
        cast = _smooth().cast_ray if len(wanted) > ID_COUNT else rays.cast_ray
        return bool(cast(grid, wanted, start, way, length - sweep.TOUCH)[0] == rays.MISS)

    def count(self, blocks: BlockChoice, lo: VoxelLike, hi: VoxelLike) -> int:
        """How many voxels of a box hold this block, or one of these."""
        grid, wanted = self._grid(), self._table(self._filters.for_search(blocks))
        return tasks.count(None, grid, wanted, search_box(lo, hi, self._bounds))

    def find(self, blocks: BlockChoice, lo: VoxelLike, hi: VoxelLike) -> NDArray[np.int64]:
        """The (N, 3) voxels of a box that hold this block, or one of these, in any order."""
        grid, wanted = self._grid(), self._table(self._filters.for_search(blocks))
        return tasks.find(None, grid, wanted, search_box(lo, hi, self._bounds))

    def count_near(self, blocks: BlockChoice, center: PointLike, radius: float) -> int:
        """`count` for the voxels whose centres are within `radius` (at most 320) of a point."""
        area = search_sphere(center, radius, self._bounds)
        return tasks.count(None, self._grid(), self._table(self._filters.for_search(blocks)), area)

    def find_near(self, blocks: BlockChoice, center: PointLike, radius: float) -> NDArray[np.int64]:
        """`find` for the voxels whose centres are within `radius` (at most 320) of a point, nearest first."""
        area = search_sphere(center, radius, self._bounds)
        return tasks.find(None, self._grid(), self._table(self._filters.for_search(blocks)), area)

    def count_async(self, blocks: BlockChoice, lo: VoxelLike, hi: VoxelLike) -> Job[int]:
        """A future of `count`."""
        choice = self._filters.for_search(blocks)
        return self._spawn_filtered(tasks.count, choice, search_box(lo, hi, self._bounds))

    def find_async(self, blocks: BlockChoice, lo: VoxelLike, hi: VoxelLike) -> Job[NDArray[np.int64]]:
        """A future of `find`."""
        choice = self._filters.for_search(blocks)
        return self._spawn_filtered(tasks.find, choice, search_box(lo, hi, self._bounds))

    def count_near_async(self, blocks: BlockChoice, center: PointLike, radius: float) -> Job[int]:
        """A future of `count_near`."""
        area = search_sphere(center, radius, self._bounds)
        return self._spawn_filtered(tasks.count, self._filters.for_search(blocks), area)

    def find_near_async(
        self, blocks: BlockChoice, center: PointLike, radius: float
    ) -> Job[NDArray[np.int64]]:
        """A future of `find_near`."""
        area = search_sphere(center, radius, self._bounds)
        return self._spawn_filtered(tasks.find, self._filters.for_search(blocks), area)

    def islands(self, lo: VoxelLike, hi: VoxelLike, *, limit: int = 10_000) -> list[Model]:
        """The groups of blocks in a box that have no support, each with its states and voxel data.

        Solid blocks hold together face to face. A group has support if it has a voxel in the outermost layer
        of the box or of the world's bounds, touches unloaded space, has an unbreakable block, or has more
        than `limit` voxels. Liquids neither hold nor fall. Plants and other blocks that are not solid hold
        no solid block, and belong to the group that they stand or are mounted on.

        A model's `cells` and `lo` are its place in the world. The box may have 2**24 voxels.
        """
        from voxelecs.features.physics.islands import island_search, islands

        search = island_search(self._query_grid, lo, hi, limit)
        return islands(None, self._grid(), search)

    def islands_async(self, lo: VoxelLike, hi: VoxelLike, *, limit: int = 10_000) -> Job[list[Model]]:
        """A future of `islands`."""
        from voxelecs.features.physics.islands import island_search, islands

        return self._spawn(islands, island_search(self._query_grid, lo, hi, limit))

    def current_at(self, point: PointLike) -> Point:
        """The way that the liquid at a point flows: a unit vector, or zero if it is still or there is none.

        That is downhill along the liquid's levels, and down in a waterfall.
        """
        return materials.current_at(self._grid(), self._materials(), arguments.point(point, "point"))

    def move_box(
        self, lo: PointLike, hi: PointLike, motion: PointLike, step_height: float = 0, *, up: PointLike = _UP
    ) -> Move:
        """How far a box can move. It is swept, so it never tunnels, and it slides along what it meets.

        A block that the box already overlaps does not hold it. A box that reaches into space that is
        not loaded does not move at all. On smooth ground of up to 50 degrees it keeps the level part of its
        motion, and rises with the slope; with a `step_height`, a falling box follows the slope down too.

        Args:
            lo: The box's low corner.
            hi: Its high corner.
            motion: How far it tries to go.
            step_height: How far it may rise in this call, from the ground, to get onto a ledge.
            up: Which way is up, for stepping and for `on_ground`: a unit vector along an axis.
        """
        grid, step = self._query_grid.for_boxes(), checks.number(step_height, "step_height", 0)
        side = 4 if up is _UP else arguments.side(up, "up")
        offset, blocked, on_ground = sweep.move_box(
            grid, *arguments.swept_box(lo, hi, motion, step), step, side
        )
        return _new(Move, (offset, BLOCKED[blocked], on_ground))

    def find_path(
        self,
        start: VoxelLike,
        goal: VoxelLike,
        width: float = 1,
        height: float = 2,
        *,
        step: float = 1,
        jump: int = 0,
        drop: float = 3,
        costs: Mapping[Any, float] | None = None,
        diagonal: bool = False,
        swim: bool = False,
        climb: bool = True,
        doors: BlockChoice | None = None,
        within: float = 0,
        max_slope: float = 50,
        limit: int = 100_000,
    ) -> Job[list[Voxel] | None]:
        """A future of the cheapest walk, as the voxels of the feet from start to goal, or of None.

        Z is up. The agent is a box that meets the blocks' collision boxes. Feet that rest on a slab or a rug
        count as in the voxel above it. `Navigation.find_path` takes the limits from a `Body`.

        Args:
            start: The voxel of the feet. An agent in the air first falls, by at most `drop`.
            goal: A voxel in which the agent can stand. On smooth ground, the top voxel or the one above it.
            width: At most 64. One that rounds up to an even number has its extra voxel towards +x and +y.
            height: At most 64.
            step: The highest ledge that it climbs.
            jump: The widest gap that it jumps.
            drop: The farthest that it lets itself fall.
            costs: By block: the cost of a voxel's travel on it or in it, in place of 1. `math.inf` bars it.
            diagonal: Whether it may also move diagonally on level or smooth ground.
            swim: Whether it swims, up and down too. Otherwise it wades along the bottom.
            climb: Whether it uses ladders and other climbable blocks.
            doors: The block, or the blocks, that it may open. Their types must have the property `open`.
            within: The path ends in any voxel that is this near to the goal.
            max_slope: The steepest smooth ground that it walks on, in degrees. Steeper ground is a ledge or a
                drop.
            limit: How many places to consider before giving up with None; at most 2**24.
        """
        (x, y, z), end = checks.voxel(start, "start"), checks.voxel(goal, "goal")
        rise = checks.number(step, "step", 0, 64)
        limits = Limits(
            max(checks.positive(width, "width", 64), arguments.THINNEST),
            max(checks.positive(height, "height", 64), arguments.THINNEST),
            rise,
            rise,
            checks.integer(jump, "jump", 0, 16),
            checks.number(drop, "drop", 0, 256),
            checks.flag(diagonal, "diagonal"),
            checks.flag(swim, "swim"),
            checks.flag(climb, "climb"),
            checks.number(within, "within", 0, 1024),
            slope_of(checks.number(max_slope, "max_slope", 0, 90)),
        )
        by_id, opened = self._filters.costs(costs), self._filters.doors(doors)
        limit = checks.integer(limit, "limit", 1, 2**24)
        feet, has_smooth = (float(x), float(y), float(z)), self._blocks.catalog.builder.has_smooth
        request = tasks.PathRequest(limits, by_id, opened, feet, end, limit, (), has_smooth)
        return self._spawn(tasks.find_path, self._materials().climbable, request)

    def warm_up(self, *names: str) -> None:
        """Compile queries now, or load them from the cache, so that no frame stalls on a first use.

        Args:
            names: Which, or none for all: `"raycast"` (also for `line_of_sight`), `"raycast_many"`, `"find"`
                (every `find` and `count`), `"find_async"` (their futures), `"move_box"`, `"find_path"`,
                `"current_at"`, `"islands"`, `"bodies"`, `"solid_bodies"`, `"sensors"`, `"many_bodies"`
                (searches among hundreds) and `"body_rays"`.
        """
        self._check()
        for name in names:
            if not isinstance(name, str) or name not in _KERNELS:
                raise ValueError(f"names must be among {', '.join(_KERNELS)}; not {name!r}")
        wanted = {name: _KERNELS[name] for name in names or _KERNELS}
        if self._blocks.catalog.builder.has_smooth:
            wanted = {name: kernels + _smooth().KERNELS.get(name, ()) for name, kernels in wanted.items()}
        if not all(kernel.is_loaded for kernels in wanted.values() for kernel in kernels):
            compile_ahead(wanted, usable_cores())

    def _body_search(self) -> BodySearch:
        if self._resource is None:
            raise ValueError("bodies can be hit only by the queries of a world: use world.query")
        return self._resource(Simulation).search()

    def _spawn_filtered(self, task: Callable[..., _T], choice: Choice, *args: object) -> Job[_T]:
        return self._spawn(tasks.with_table, task, choice, self._blocks.tables, *args)

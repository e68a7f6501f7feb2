"""Viewers, and the interest regions that they and `world.ready` ask for."""

from __future__ import annotations

import itertools
import math
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from voxelecs import checks
from voxelecs.checks import COORDINATE_LIMIT, Point, PointLike, Voxel
from voxelecs.streaming.context import WorldContext
from voxelecs.streaming.flags import Interest
from voxelecs.streaming.interest import REGION, SLACK, Regions, Rows
from voxelecs.streaming.resource import Resource

if TYPE_CHECKING:
    from voxelecs.world import VoxelWorld

MAX_CHUNKS_AWAY = 32
_TURNED = math.cos(math.radians(25))
_NO_DIRECTION = (0.0, 0.0, 0.0)
_NODES_A_TICK = 32  # a viewer's node takes some microseconds to locate, so more than these take turns


def checked_distance(value: object, name: str, size: int) -> float:
    distance = checks.number(value, name, 0)
    if distance > MAX_CHUNKS_AWAY * size:
        raise ValueError(
            f"{name} must be at most {MAX_CHUNKS_AWAY * size} with chunks of {size}, not {value}; "
            "far_distance shows terrain beyond that"
        )
    return distance


class InterestRegion:
    """What one viewer or one box asks for, in voxels.

    Attributes:
        index: Its entry in `Viewers.regions`, once it has one.
        applied_at: `lo`, when that entry was last written.
        applied_facing: `forward`, likewise.
        in_plan: Whether the table is yet to be compared with that entry, which must not change meanwhile.
        backlog: The (N, 3) chunks that it wants and the table lacks, nearest first.
        shells: Their distances, in half-chunks.
    """

    def __init__(self, lo: Point, hi: Point, level: Interest, is_box: bool = False) -> None:
        self.lo, self.hi, self.level, self.is_box = lo, hi, level, is_box
        self.forward = self.applied_facing = _NO_DIRECTION
        self.distance: float | None = None
        self.vertical: float | None = None
        self.node: Any = None
        self.index: int | None = None
        self.applied_at: Point | None = None
        self.in_plan = False
        self.backlog: Rows = np.empty((0, 3), np.int64)
        self.shells: Rows = np.empty(0, np.int64)


class RegionSet:
    """A world's interest regions, and the changes to them that the chunk table has yet to follow.

    Attributes:
        regions: The array that kernels read. An entry changes only in `apply`, and when its viewer turns.
        viewers: The region of each viewer.
        boxes: Those of `world.ready`.
        outdated: The regions whose entries must be written again, oldest first.
        to_plan: The regions whose entries have been written, each with its old one.
        loading: The regions with a backlog.
    """

    def __init__(self, context: WorldContext, size: int) -> None:
        self.context, self.size = context, size
        self.regions: Regions = np.zeros(1, REGION)
        self.viewers: dict[Viewer, InterestRegion] = {}
        self.boxes: dict[InterestRegion, None] = {}
        self.outdated: dict[InterestRegion, None] = {}
        self.to_plan: deque[tuple[InterestRegion, Regions]] = deque()
        self.loading: dict[InterestRegion, None] = {}
        self.following: deque[InterestRegion] = deque()  # the viewers that have a node
        self.paired = False
        self._free, self._used = list[int](), 0

    @property
    def busy(self) -> bool:
        return bool(self.outdated or self.to_plan or self.loading)

    @property
    def backlog(self) -> int:
        return sum([len(region.backlog) for region in self.loading])

    def outdate(self, region: InterestRegion) -> None:
        self.outdated[region] = None

    def outdate_all(self) -> None:
        self.outdated.update(dict.fromkeys((*self.viewers.values(), *self.boxes)))

    def remove(self, region: InterestRegion) -> None:
        region.level, region.node = Interest.NONE, None
        self.boxes.pop(region, None)
        self.outdate(region)

    def move(self, region: InterestRegion, position: Point, forward: Point) -> None:
        region.lo = region.hi = position
        region.forward = forward
        if region.applied_at is None or region.index is None or not region.level:
            return
        if math.dist(position, region.applied_at) > SLACK * self.size:
            self.outdate(region)
        (a, b, c), (d, e, f) = forward, region.applied_facing
        if forward != region.applied_facing and a * d + b * e + c * f < _TURNED:
            self.regions["forward"][region.index] = region.applied_facing = forward

    def follow(self, region: InterestRegion) -> None:
        if region.node is not None and not region.node.is_empty():  # a removed node stays where it was
            frame = self.context.frame()
            x, y, z = frame.locate(region.node)
            if abs(x) <= COORDINATE_LIMIT and abs(y) <= COORDINATE_LIMIT and abs(z) <= COORDINATE_LIMIT:
                self.move(region, (x, y, z), frame.forward(region.node))

    def follow_nodes(self, everyone: bool = False) -> None:
        following = self.following
        for _ in range(len(following) if everyone else min(len(following), _NODES_A_TICK)):
            region = following.popleft()
            if region.node is not None:
                following.append(region)
                self.follow(region)

    def apply(self, most: int) -> list[InterestRegion]:
        """Write the entries of up to `most` outdated regions, and queue them to be planned.

        Returns the viewers among them that have moved.
        """
        moved = []
        for region in list(itertools.islice((each for each in self.outdated if not each.in_plan), most)):
            del self.outdated[region]
            if region.index is None:
                region.index = self._new_index()
            elif region.level and math.dist(region.lo, region.applied_at or region.lo) > SLACK * self.size:
                moved.append(region)
            self.to_plan.append((region, self.regions[region.index : region.index + 1].copy()))
            self.regions[region.index] = self._entry(region)
            region.applied_at, region.applied_facing, region.in_plan = region.lo, region.forward, True
        return moved

    def planned(self, backlog: Rows, shells: Rows) -> None:
        """The table has been compared with the first region of `to_plan`."""
        region, _ = self.to_plan.popleft()
        region.backlog, region.shells, region.in_plan = backlog, shells, False
        self.loading.pop(region, None)
        if len(backlog):
            self.loading[region] = None
        if not region.level and region not in self.outdated and region.index is not None:
            self._free.append(region.index)

    def take_backlog(self, most: int) -> tuple[Rows, Interest]:
        """The next chunks of the region whose backlog begins nearest, and their level."""
        region = min(self.loading, key=lambda each: each.shells.item(0))
        taken, region.backlog, region.shells = (
            region.backlog[:most],
            region.backlog[most:],
            region.shells[most:],
        )
        if not len(region.backlog):
            del self.loading[region]
        return taken, region.level

    def _entry(self, region: InterestRegion) -> tuple[Any, ...]:
        size, slack = self.size, 0.0 if region.is_box else SLACK
        distance = self.context.settings.view_distance if region.distance is None else region.distance
        return (
            [part / size for part in region.lo],
            [part / size for part in region.hi],
            region.forward,
            distance / size + slack,
            -1.0 if region.vertical is None else region.vertical / size + slack,
            region.level,
            self.paired and region.level is Interest.MESHED,
        )

    def _new_index(self) -> int:
        if self._free:
            return self._free.pop()
        if self._used == len(self.regions):
            self.regions = np.concatenate([self.regions, np.zeros(self._used // 4 + 1, REGION)])
        self._used += 1
        return self._used - 1


class Viewer:
    """A place around which chunks are loaded, made by `world.add_viewer`."""

    def __init__(
        self, regions: RegionSet, target: Any, distance: float | None, vertical: float | None, meshes: bool
    ) -> None:
        self._regions = regions
        region = self._region = InterestRegion((0.0, 0.0, 0.0), (0.0, 0.0, 0.0), Interest.NONE)
        self.meshes = meshes
        self.distance, self.vertical_distance = distance, vertical
        if not hasattr(target, "get_net_transform"):
            region.lo = region.hi = checks.point(target, "target")
        elif target.is_empty():
            raise ValueError("target is an empty NodePath")
        else:
            region.node = target
            regions.follow(region)
            regions.following.append(region)
        regions.viewers[self] = region
        self._changed()

    @property
    def position(self) -> Point:
        """Where it is, in voxels. Setting it makes a viewer that followed a node stay put."""
        self._regions.follow(self._region)
        return self._region.lo

    @position.setter
    def position(self, point: PointLike) -> None:
        self._regions.context.check()
        self._regions.move(self._region, checks.point(point, "position"), _NO_DIRECTION)
        self._region.node = None

    @property
    def distance(self) -> float:
        """How far it sees, in voxels. Set it to None to follow the world's `view_distance`."""
        distance = self._region.distance
        return self._regions.context.settings.view_distance if distance is None else distance

    @distance.setter
    def distance(self, value: float | None) -> None:
        self._region.distance = self._checked_distance(value, "distance")
        self._changed()

    @property
    def vertical_distance(self) -> float | None:
        """If set, it sees a cylinder that reaches this far up and down, in place of a sphere."""
        return self._region.vertical

    @vertical_distance.setter
    def vertical_distance(self, value: float | None) -> None:
        self._region.vertical = self._checked_distance(value, "vertical_distance")
        self._changed()

    @property
    def meshes(self) -> bool:
        """Whether its chunks get meshes."""
        return self._meshes

    @meshes.setter
    def meshes(self, value: bool) -> None:
        self._regions.context.check()
        self._meshes = checks.flag(value, "meshes")
        self._changed()

    def remove(self) -> None:
        """Stop loading chunks for it. Twice is harmless."""
        if self in self._regions.viewers:
            self._regions.context.check()
            self._regions.remove(self._regions.viewers.pop(self))

    def _checked_distance(self, value: float | None, name: str) -> float | None:
        self._regions.context.check()
        return None if value is None else checked_distance(value, name, self._regions.size)

    def _changed(self) -> None:
        if self in self._regions.viewers:
            self._region.level = Interest.MESHED if self._meshes else Interest.ACTIVE
            self._regions.outdate(self._region)


class Viewers(Resource):
    """A world's viewers, as `world.resource(Viewers)`. Iterating gives each `Viewer`; `len` counts them."""

    def __init__(self, world: VoxelWorld) -> None:
        super().__init__(world)
        self._set = world.resource(RegionSet)

    def __iter__(self) -> Iterator[Viewer]:
        return iter(tuple(self._set.viewers))

    def __len__(self) -> int:
        return len(self._set.viewers)

    @property
    def boxes(self) -> list[tuple[Voxel, Voxel]]:
        """The first and last chunk of each box that `world.ready` keeps loaded."""
        size = self._set.size
        return [(_chunk_of(region.lo, size), _chunk_of(region.hi, size)) for region in self._set.boxes]

    @property
    def busy(self) -> bool:
        """Whether the chunk table has yet to follow a change to them, or to create a chunk that they want."""
        return self._set.busy

    @property
    def paired(self) -> bool:
        """Whether chunks with meshes come and go 2 x 2 x 2 at a time, as a far tile divides. Settable."""
        return self._set.paired

    @paired.setter
    def paired(self, value: bool) -> None:
        self._set.paired = checks.flag(value, "paired")
        self._set.outdate_all()

    def close(self) -> None:
        super().close()
        self._set.viewers.clear()
        self._set.following.clear()


def _chunk_of(point: Point, size: int) -> Voxel:
    return int(point[0] // size), int(point[1] // size), int(point[2] // size)

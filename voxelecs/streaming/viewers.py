"""Viewers, and the interest regions that they and `world.ready` ask for."""

from __future__ import annotations

import math
from collections import OrderedDict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import voxelecs
from voxelecs import checks
from voxelecs.checks import COORDINATE_LIMIT, Point, PointLike, Voxel
from voxelecs.interrupts import uninterrupted
from voxelecs.storage.row_kernels import Rows
from voxelecs.streaming.flags import Interest
from voxelecs.streaming.interest import REGION, SLACK, Regions
from voxelecs.streaming.resource import Resource

MAX_CHUNKS_AWAY = 32
_TURNED = math.cos(math.radians(25))
_ZERO = (0.0, 0.0, 0.0)


def checked_distance(value: object, name: str, size: int) -> float:
    distance, most = checks.number(value, name, 0), MAX_CHUNKS_AWAY * size
    if distance > most:
        hint = "far_distance shows terrain beyond that"
        raise ValueError(f"{name} must be at most {most} with chunks of {size}, not {value}; {hint}")
    return distance


class Viewers(Resource):
    """A world's viewers, as `world.resource(Viewers)`. Iterating gives each `Viewer`; `len` counts them."""

    def __init__(self, world: voxelecs.VoxelWorld) -> None:
        super().__init__(world)
        self.regions: Regions = np.zeros(1, REGION)  # what kernels read
        self.members: dict[InterestRegion, Viewer | None] = {}  # None for a box of `world.ready`
        self.with_meshes: dict[InterestRegion, None] = {}  # the viewers among them that want meshes
        self.box_chunks: dict[InterestRegion, tuple[Voxel, Voxel]] = {}  # each box's first and last chunk
        self.following: deque[InterestRegion] = deque()  # those that have a node
        # A region that changes passes through these three, in order.
        self.outdated: dict[InterestRegion, None] = {}  # its entry in `regions` must be written again
        self.to_plan: dict[InterestRegion, Regions] = {}  # it must be compared with its old entry
        self.loading: OrderedDict[InterestRegion, None] = OrderedDict()  # it has a backlog, in turn
        self.backlog = 0  # the chunks in all backlogs
        self.entries_written = 0
        self.free_entries = [0]  # the unused indices of `regions`
        self._paired, self._max_distance = False, math.inf
        self.context, self.slack = self._context, SLACK * world.chunk_size

    def __iter__(self) -> Iterator[Viewer]:
        return iter([viewer for viewer in self.members.values() if viewer is not None])

    def __len__(self) -> int:
        return len(self.members) - len(self.box_chunks)

    @property
    def boxes(self) -> list[tuple[Voxel, Voxel]]:
        """The first and last chunk of each box that `world.ready` keeps loaded."""
        return list(self.box_chunks.values())

    @property
    def eyes(self) -> list[tuple[Point, float]]:
        """For each viewer that wants meshes, where the tick last found it, and the farthest that it sees."""
        usual = self.context.settings.view_distance
        return [
            (region.lo, max(usual if region.distance is None else region.distance, region.vertical or 0))
            for region in self.with_meshes
        ]

    @property
    def busy(self) -> bool:
        """Whether the chunk table has yet to follow a change to them, or to create a chunk that they want."""
        return bool(self.outdated or self.to_plan or self.loading)

    @property
    def paired(self) -> bool:
        """Whether chunks with meshes come and go 2 x 2 x 2 at a time, as a far tile divides. Settable."""
        return self._paired

    @paired.setter
    @uninterrupted
    def paired(self, value: bool) -> None:
        self._paired = checks.flag(value, "paired")
        for region in self.members:
            region.outdate()

    @property
    def max_distance(self) -> float:
        """The farthest that any of them sees, whatever it asks for; infinite at first. Settable."""
        return self._max_distance

    @max_distance.setter
    @uninterrupted
    def max_distance(self, value: float) -> None:
        self._max_distance = value if value == math.inf else checks.number(value, "max_distance", 0)
        for region in self.members:
            region.outdate()

    def close(self) -> None:
        super().close()
        for regions in (self.members, self.with_meshes, self.box_chunks):
            regions.clear()


@dataclass(eq=False)
class InterestRegion:
    """What one viewer or one box asks for, in voxels."""

    viewers: Viewers
    lo: Point = _ZERO
    hi: Point = _ZERO
    distance: float | None = None
    vertical: float | None = None
    level: Interest = Interest.NONE
    node: Any = None
    forward: Point = _ZERO
    index: int = -1  # its entry in `Viewers.regions`, once it has one
    entry_at: Point = _ZERO  # `lo`, when that entry was last written
    entry_facing: Point = _ZERO  # and `forward`
    # Rows of (x, y, z, distance in half-chunks): what it wants and the table lacks, nearest first.
    backlog: Rows = field(default_factory=lambda: np.empty((0, 4), np.int64))

    @property
    def has_moved(self) -> bool:
        return self.index >= 0 and math.dist(self.lo, self.entry_at) > self.viewers.slack

    def outdate(self) -> None:
        self.viewers.outdated[self], self.viewers.context.has_work = None, True

    def write_entry(self) -> None:
        """Write it into `Viewers.regions`, and move it from `outdated` to `to_plan`, with its old entry."""
        viewers = self.viewers
        if self.index < 0:
            if not viewers.free_entries:
                count = len(viewers.regions)
                viewers.regions = np.concatenate([viewers.regions, np.zeros(count // 4 + 1, REGION)])
                viewers.free_entries = list(reversed(range(count, len(viewers.regions))))
            self.index = viewers.free_entries.pop()
        del viewers.outdated[self]
        viewers.to_plan[self] = viewers.regions[self.index : self.index + 1].copy()
        size, slack = viewers.world.chunk_size, 0.0 if viewers.members.get(self) is None else SLACK
        lo, hi = [part / size for part in self.lo], [part / size for part in self.hi]
        distance = viewers.context.settings.view_distance if self.distance is None else self.distance
        radius = min(distance, viewers.max_distance) / size
        vertical = -1.0 if self.vertical is None else min(self.vertical, viewers.max_distance) / size + slack
        paired = viewers.paired and self.level is Interest.MESHED
        viewers.regions[self.index] = lo, hi, self.forward, radius + slack, vertical, self.level, paired
        self.entry_at, self.entry_facing = self.lo, self.forward
        viewers.entries_written += 1

    def remove(self) -> None:
        for regions in (self.viewers.members, self.viewers.with_meshes, self.viewers.box_chunks):
            regions.pop(self, None)
        self.level, self.node = Interest.NONE, None
        self.outdate()

    def move(self, position: Point, forward: Point) -> None:
        self.lo, self.hi, self.forward = position, position, forward
        if self.level and self.has_moved:
            self.outdate()
        (a, b, c), (d, e, f) = forward, self.entry_facing
        if self.level and self.index >= 0 and forward != (d, e, f) and a * d + b * e + c * f < _TURNED:
            self.viewers.regions["forward"][self.index] = self.entry_facing = forward

    def follow(self) -> None:
        if self.node is not None and not self.node.is_empty():  # a removed node stays where it was
            frame = self.viewers.context.frame()
            position = frame.locate(self.node)
            if all(abs(part) <= COORDINATE_LIMIT for part in position):
                self.move(position, frame.forward(self.node))

    def set_backlog(self, backlog: Rows, goes_next: bool) -> None:
        viewers = self.viewers
        viewers.backlog, self.backlog = viewers.backlog + len(backlog) - len(self.backlog), backlog
        viewers.loading[self] = None
        viewers.loading.move_to_end(self, last=not goes_next)
        if not len(backlog):
            del viewers.loading[self]


class Viewer:
    """A place around which chunks are loaded, made by `world.add_viewer`."""

    def __init__(
        self, viewers: Viewers, target: Any, distance: float | None, vertical: float | None, meshes: bool
    ) -> None:
        self._region = region = InterestRegion(viewers)
        self._context = viewers.context
        self.meshes, self.distance, self.vertical_distance = meshes, distance, vertical
        if not hasattr(target, "get_net_transform"):
            region.move(checks.point(target, "target"), _ZERO)
        elif target.is_empty():
            raise ValueError("target is an empty NodePath")
        else:
            region.node = target
            region.follow()
            viewers.following.append(region)
            viewers.context.watched = True
        viewers.members[region] = self
        self._changed()

    @property
    def position(self) -> Point:
        """Where it is, in voxels. Setting it makes a viewer that followed a node stay put."""
        self._region.follow()
        return self._region.lo

    @position.setter
    @uninterrupted
    def position(self, point: PointLike) -> None:
        self._context.check()
        self._region.move(checks.point(point, "position"), _ZERO)
        self._region.node = None

    @property
    def node(self) -> Any:
        """The NodePath that it follows, or None if it stays put. It can be set to another NodePath."""
        return self._region.node

    @node.setter
    @uninterrupted
    def node(self, target: Any) -> None:
        self._context.check()
        if not hasattr(target, "get_net_transform") or target.is_empty():
            raise TypeError(f"node must be a NodePath that is not empty, not {target!r}")
        region = self._region
        if region in region.viewers.members:
            region.node, self._context.watched = target, True
            region.follow()
            if region not in region.viewers.following:
                region.viewers.following.append(region)

    @property
    def distance(self) -> float:
        """How far it sees, in voxels. Set it to None to follow the world's `view_distance`."""
        own = self._region.distance
        return self._context.settings.view_distance if own is None else own

    @distance.setter
    @uninterrupted
    def distance(self, value: float | None) -> None:
        self._region.distance = self._checked_distance(value, "distance")
        self._changed()

    @property
    def vertical_distance(self) -> float | None:
        """If set, it sees a cylinder that reaches this far up and down, in place of a sphere."""
        return self._region.vertical

    @vertical_distance.setter
    @uninterrupted
    def vertical_distance(self, value: float | None) -> None:
        self._region.vertical = self._checked_distance(value, "vertical_distance")
        self._changed()

    @property
    def meshes(self) -> bool:
        """Whether its chunks get meshes."""
        return self._meshes

    @meshes.setter
    @uninterrupted
    def meshes(self, value: bool) -> None:
        self._context.check()
        self._meshes = checks.flag(value, "meshes")
        self._changed()

    @uninterrupted
    def remove(self) -> None:
        """Stop loading chunks for it. Twice is harmless."""
        if self._region in self._region.viewers.members:
            self._context.check()
            self._region.remove()

    def _checked_distance(self, value: float | None, name: str) -> float | None:
        self._context.check()
        return None if value is None else checked_distance(value, name, self._context.world.chunk_size)

    def _changed(self) -> None:
        region, viewers = self._region, self._region.viewers
        if region in viewers.members:
            region.level = Interest.MESHED if self._meshes else Interest.ACTIVE
            if self._meshes:
                viewers.with_meshes[region] = None
            else:
                viewers.with_meshes.pop(region, None)
            region.outdate()

"""`Sorter`: keeps one world's blended faces in order as its cameras move."""

from __future__ import annotations

import math
from collections import Counter
from time import perf_counter
from typing import Any

import numpy as np

from voxelecs.checks import Point, Voxel
from voxelecs.meshing.vertex import POSITION_UNIT
from voxelecs.rendering.blending import bsp
from voxelecs.rendering.blending.draw_order import EYE, PLACE_BITS, ROW, find_stale
from voxelecs.rendering.blending.geoms import BlendedGeoms, Plane

_MAX_LAYER = (1 << 31 - PLACE_BITS) - 1
_EVERYWHERE = ((-np.inf,) * 3, (np.inf,) * 3)


class BlendedNode:
    """A node's blended Geoms, and where they are in the world.

    Attributes:
        row: Its `ROW` while it is not shown.
        index: That of its row in the sorter while it is; else -1.
        plane: The plane that all its quads lie in, in 1/256 voxel of the world, if there is one.
    """

    __slots__ = ("geoms", "index", "plane", "row", "step")

    def __init__(self, geoms: BlendedGeoms, bounds: tuple[Point, Point], corner: Voxel, step: int) -> None:
        self.geoms, self.step, self.index = geoms, step, -1
        x, y, z = corner
        box = [(x + i * step, y + j * step, z + k * step) for i, j, k in bounds]
        self.row: Any = np.array((corner, box, _EVERYWHERE, -1, 0, 0, 0, 0), ROW)[()]
        self.plane: Plane | None = None
        if geoms.plane is not None:
            axis, coordinate = geoms.plane
            self.plane = axis, corner[axis] * POSITION_UNIT + coordinate * step


class Sorter:
    """Main thread only. Each node is ordered for the camera that is nearest to it."""

    def __init__(self) -> None:
        for kernel in (bsp.build_tree, bsp.walk_tree, find_stale):
            kernel.warm_up()  # now, and not in a tick
        self._nodes: list[BlendedNode] = []
        self._rows = np.zeros(16, ROW)
        self._planes: Counter[Plane | None] = Counter()
        self._cameras: list[tuple[Point, Point]] = []
        self._layer = 0
        self._is_behind = False

    @property
    def has_overlaps(self) -> bool:
        """Whether any order matters. It does not while all blended faces lie in one plane, as a sea's do."""
        return len(self._planes) > 1 or None in self._planes

    def new_node(
        self, geoms: BlendedGeoms, bounds: tuple[Point, Point], corner: Voxel, step: int
    ) -> BlendedNode:
        """A node that is not yet shown, with its quads in order for the cameras as they last were."""
        node = BlendedNode(geoms, bounds, corner, step)
        if geoms.quads is not None:
            _, eye = min(self._cameras, key=lambda each: math.dist(each[0], corner), default=(None, corner))
            _sort(node, node.row, eye)
        return node

    def add(self, node: BlendedNode) -> None:
        node.index = len(self._nodes)
        if node.index == len(self._rows):
            self._rows = np.tile(self._rows.view(np.uint8), 2).view(ROW)
        self._rows[node.index] = node.row
        self._nodes.append(node)
        self._planes[node.plane] += 1
        self._is_behind = True

    def remove(self, node: BlendedNode) -> None:
        """A node that is not shown is left as it is."""
        if node.index < 0:
            return
        node.row, last = self._rows[node.index].copy(), self._nodes.pop()
        if last is not node:
            self._rows[node.index], self._nodes[node.index] = self._rows[last.index], last
            last.index = node.index
        node.index = -1
        self._planes[node.plane] -= 1
        if not self._planes[node.plane]:
            del self._planes[node.plane]

    def clear(self) -> None:
        for node in self._nodes:
            node.index = -1
        self._nodes.clear()
        self._planes.clear()

    def update(self, cameras: list[tuple[Point, Point]], layer: int, deadline: float) -> int:
        """Puts nodes in order, nearest first: one, and more until the deadline. Returns how many.

        Args:
            cameras: The position and the eye of each, in voxels.
            layer: A world in a higher layer is drawn later.
            deadline: A time of `time.perf_counter`.
        """
        layer = min(layer, _MAX_LAYER)
        if (cameras, layer) == (self._cameras, self._layer) and not self._is_behind:
            return 0
        rows, stale = self._rows[: len(self._nodes)], np.empty(len(self._nodes), np.int64)
        if layer != self._layer:
            rows["place"] = -1
        self._cameras, self._layer, done = cameras, layer, 0
        stale = stale[: find_stale(rows, np.array(cameras), stale)]
        for index in stale[np.argsort(rows["distance"][stale])].tolist():
            node, row = self._nodes[index], rows[index]
            if (place := int(row["wanted_place"])) != row["place"]:
                row["place"] = place
                node.geoms.set_draw_order((layer << PLACE_BITS) - place)
            if row["is_unsorted"]:
                _sort(node, row, cameras[row["camera"]][EYE])
            done += 1
            if perf_counter() >= deadline:
                break
        self._is_behind = done < len(stale)
        return done


def _sort(node: BlendedNode, row: np.void, eye: Point) -> None:
    corner = row["corner"]
    row["sorted_for"] = node.geoms.sort((eye - corner) / node.step) * node.step + corner

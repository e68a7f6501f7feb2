"""`PassGeom`: the Geom that draws some of the directions of one pass of a node."""

from __future__ import annotations

from typing import Any

from panda3d.core import BoundingBox, GeomNode, NodePath

from voxelecs.meshing.vertex import RenderPass
from voxelecs.rendering.back_faces.grouping import OTHER, group_order
from voxelecs.rendering.geometry import first_quads
from voxelecs.rendering.vertex_buffers import GROUPED, MeshBuffers


class PassGeom:
    """Stands for the Geom that a node was given last, which draws a whole grouped pass. Main thread only.

    Attributes:
        present: The directions that have quads.
        row: Its row in the skipper while it is shown; else -1.
    """

    __slots__ = ("_bounds", "_buffer", "_buffers", "_drawn", "_index", "_node", "_pass", "present", "row")

    def __init__(self, node: GeomNode, bounds: BoundingBox, buffers: MeshBuffers, render_pass: int) -> None:
        self._node, self._index, self._bounds = node, node.get_num_geoms() - 1, bounds
        self._buffers, self._pass, self._buffer = buffers, render_pass, buffers.passes[render_pass]
        self.present = self._drawn = sum([1 << way for way, size in enumerate(self._buffer.sizes) if size])
        self.row = -1

    @property
    def is_foliage(self) -> bool:
        return self._pass == RenderPass.FOLIAGE

    @property
    def quad_count(self) -> int:
        return sum(self._buffer.sizes)

    @property
    def front(self) -> int:
        """The directions that its buffer starts with."""
        return self._buffer.front

    def draw(self, directions: int) -> int:
        """Draws the buffer up to the last of some directions. Returns all those that it draws."""
        drawn, count = self._reach(directions)
        if drawn != self._drawn:
            self._replace(drawn, count)
        return drawn

    def draw_only(self, directions: int) -> int:
        """The same, but rearranges the buffer if other directions lie in the way, which uploads it again."""
        directions = (directions | 1 << OTHER) & self.present
        if self._reach(directions)[0] == directions:
            return self.draw(directions)
        self._buffer = self._buffers.passes[self._pass] = self._buffer.rearranged(directions | 1 << OTHER)
        self._replace(*self._reach(directions))
        return directions

    def _reach(self, directions: int) -> tuple[int, int]:
        """The directions up to the last of these, and their quads."""
        sizes, drawn, count = self._buffer.sizes, 0, 0
        directions &= self.present
        for direction in group_order(self._buffer.front):
            if not directions & ~drawn:
                break
            drawn, count = drawn | 1 << direction, count + sizes[direction]
        return drawn & self.present, count

    def _replace(self, drawn: int, count: int) -> None:
        # A new Geom, since flattening the scene gives the node a copy of the old one, with other vertices.
        geom = first_quads(self._buffer.data, count)
        geom.set_bounds(self._bounds)
        self._node.set_geom(self._index, geom)
        self._drawn = drawn


def draw_all_under(root: NodePath[Any]) -> None:
    """Makes copies of nodes draw every direction."""
    for path in root.find_all_matches("**/+GeomNode"):
        node: Any = path.node()
        for index, old in enumerate(node.get_geoms()):
            if (data := old.get_vertex_data()).get_name() == GROUPED:
                geom = first_quads(data, data.get_num_rows() // 4)
                geom.set_bounds(old.get_bounds())
                node.set_geom(index, geom)

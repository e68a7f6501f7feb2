"""`PassGeom`: the Geom that draws some of the directions of one pass of a node."""

from __future__ import annotations

from typing import Any, Protocol

from panda3d.core import BoundingBox, Geom, GeomNode, NodePath, RenderState

from voxelecs.meshing.vertex import RenderPass
from voxelecs.rendering.back_faces.grouping import EVERY_DIRECTION, OTHER, group_order
from voxelecs.rendering.back_faces.needs import FULL_SHADER
from voxelecs.rendering.geometry import first_quads
from voxelecs.rendering.vertex_buffers import GROUPED, MeshBuffers


class SkippableGeom(Protocol):
    """A Geom that the skipper tells what to draw. `PassGeom` explains the members."""

    present: int
    row: int

    @property
    def is_foliage(self) -> bool: ...

    @property
    def quad_count(self) -> int: ...

    @property
    def front(self) -> int: ...

    def draw(self, needs: int) -> int: ...

    def draw_only(self, needs: int) -> int: ...


class PassGeom:
    """Adds a Geom to a node. At first it draws the directions that its buffer starts with. Main thread only.

    Its `states` have the full shader and the short one, if there is one. A set of *needs* has a bit for each
    direction, and `FULL_SHADER`.

    Attributes:
        present: The needs that make a difference to it.
        row: Its row in the skipper while it is shown; else -1.
    """

    __slots__ = (
        "_bounds", "_buffer", "_buffers", "_drawn", "_index", "_node", "_pass", "_states", "present", "row",
    )  # fmt: skip

    def __init__(
        self,
        node: GeomNode,
        bounds: BoundingBox,
        buffers: MeshBuffers,
        render_pass: int,
        states: tuple[RenderState, RenderState | None],
    ) -> None:
        self._node, self._index, self._bounds, self._states = node, node.get_num_geoms(), bounds, states
        self._buffers, self._pass, self._buffer = buffers, render_pass, buffers.passes[render_pass]
        self.present = self._buffer.present | FULL_SHADER * (states[1] is not None)
        directions, count = self._reach(self._buffer.front)
        self._drawn = directions | self.present & FULL_SHADER
        node.add_geom(self._geom(count), states[0])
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

    def draw(self, needs: int) -> int:
        """Draws the buffer up to the last direction that is needed. Returns all the needs that it meets."""
        if needs & self.present == self._drawn:
            return self._drawn
        directions, count = self._reach(needs)
        if directions != self._drawn & EVERY_DIRECTION:
            self._replace(count)
        return self._finish(directions, needs)

    def draw_only(self, needs: int) -> int:
        """The same, but rearranges the buffer if other directions lie in the way, which uploads it again."""
        directions = (needs | 1 << OTHER) & self._buffer.present
        if self._reach(directions)[0] == directions:
            return self.draw(needs | directions)
        self._buffer = self._buffers.passes[self._pass] = self._buffer.rearranged(directions | 1 << OTHER)
        self._replace(self._reach(directions)[1])
        return self._finish(directions, needs)

    def _finish(self, directions: int, needs: int) -> int:
        """Sets the shader, and notes what is drawn."""
        drawn, (full, short) = directions | needs & self.present & FULL_SHADER, self._states
        if short is not None and (drawn ^ self._drawn) & FULL_SHADER:
            self._node.set_geom_state(self._index, full if drawn & FULL_SHADER else short)
        self._drawn = drawn
        return drawn

    def _reach(self, directions: int) -> tuple[int, int]:
        """The directions up to the last of these, and their quads."""
        sizes, drawn, count = self._buffer.sizes, 0, 0
        directions &= self._buffer.present
        for direction in group_order(self._buffer.front):
            if not directions & ~drawn:
                break
            drawn, count = drawn | 1 << direction, count + sizes[direction]
        return drawn & self._buffer.present, count

    def _replace(self, count: int) -> None:
        # A new Geom, since flattening the scene gives the node a copy of the old one, with other vertices.
        self._node.set_geom(self._index, self._geom(count))

    def _geom(self, count: int) -> Geom:
        geom = first_quads(self._buffer.data, count)
        geom.set_bounds(self._bounds)
        return geom


def draw_all_under(root: NodePath[Any]) -> None:
    """Makes copies of nodes draw every direction."""
    for path in root.find_all_matches("**/+GeomNode"):
        node: Any = path.node()
        for index, old in enumerate(node.get_geoms()):
            if (data := old.get_vertex_data()).get_name() == GROUPED:
                geom = first_quads(data, data.get_num_rows() // 4)
                geom.set_bounds(old.get_bounds())
                node.set_geom(index, geom)

"""The Geoms that draw one node's blended quads."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from panda3d.core import BoundingBox, CullBinAttrib, CullBinManager, GeomNode, GeomVertexData, RenderState

from voxelecs.meshing.mesh import Mesh
from voxelecs.meshing.vertex import RenderPass
from voxelecs.rendering.blending.bsp import Tree
from voxelecs.rendering.geometry import listed_quads

BLENDED_BIN = "voxelecs-liquid"
MAX_SORTED_QUADS = 16384  # in one node; the tree of more would take too long to build in a tick
_MAX_GEOMS = 128  # in one node; more would keep the order exact at the cost of as many draw calls

Plane = tuple[int, int]  # an axis, and a coordinate in the vertex's units
Partition = tuple[Plane | None, Tree | None]


class SortedQuads(NamedTuple):
    """Quads that can overlap one another in a picture, and how to draw them.

    Attributes:
        tree: Their partition.
        data: The vertices. The node's first blended Geom has the current ones.
        first: The first quad in `data` that is theirs.
        keys: For each quad from there on, its key in `states`; ``None`` if there is only one state.
        states: The render states.
        sources: For each of those quads, the tree's quad that it is a part of, if they are not the same.
    """

    tree: Tree
    data: GeomVertexData
    first: int
    keys: NDArray[np.integer] | None
    states: Mapping[int, RenderState]
    sources: NDArray[np.intp] | None = None


class BlendedGeoms:
    """The last Geoms of a node, from the next one that is added. Main thread only.

    Args:
        node: The node. If there are no `quads`, the backend adds the Geoms, and they keep their order.
        bounds: Those of its Geoms.
        plane: The plane that all the quads lie in, if there is one.
        quads: What `sort` makes the Geoms from.
    """

    __slots__ = ("_bounds", "_first_geom", "_node", "_order", "plane", "quads")

    def __init__(
        self, node: GeomNode, bounds: BoundingBox, plane: Plane | None, quads: SortedQuads | None = None
    ) -> None:
        self._node, self._bounds, self.plane, self.quads = node, bounds, plane, quads
        self._first_geom = node.get_num_geoms()
        self._order = blended_bin(0)

    def sort(self, eye: NDArray[np.float64]) -> NDArray[np.float64]:
        """Orders the quads for an eye. Returns the box of the eyes that share the order. Both in cells."""
        node, quads = self._node, self.quads
        assert quads is not None
        order, box = quads.tree.order(eye)
        if quads.sources is not None:
            order = np.argsort(np.argsort(order)[quads.sources], kind="stable").astype(np.int32)
        data = quads.data
        while node.get_num_geoms() > self._first_geom:
            data = node.get_geom(node.get_num_geoms() - 1).get_vertex_data()
            node.remove_geom(node.get_num_geoms() - 1)
        runs = [(next(iter(quads.states)), order)] if quads.keys is None else _runs(order, quads.keys)
        for key, run in runs:
            geom = listed_quads(data, run + quads.first)
            geom.set_bounds(self._bounds)
            node.add_geom(geom, quads.states[key].set_attrib(self._order))
        return box

    def set_draw_order(self, draw_order: int) -> None:
        """Nodes are drawn from the lowest to the highest. Panda3D keeps the order of a node's own Geoms."""
        node, self._order = self._node, blended_bin(draw_order)
        for index in range(self._first_geom, node.get_num_geoms()):
            node.set_geom_state(index, node.get_geom_state(index).set_attrib(self._order))


def blended_bin(draw_order: int) -> CullBinAttrib:
    """Between the opaque bin (20) and the transparent one (30), which has the game's particles."""
    bins = CullBinManager.get_global_ptr()
    if bins.find_bin(BLENDED_BIN) < 0:
        bins.add_bin(BLENDED_BIN, CullBinManager.BT_fixed, 25)
    attrib: CullBinAttrib = CullBinAttrib.make(BLENDED_BIN, draw_order)
    return attrib


def blended_count(mesh: Mesh) -> int:
    return mesh.quad_counts[RenderPass.TRANSPARENT] + mesh.quad_counts[RenderPass.LIQUID]


def plane_or_tree(quads: NDArray[np.void], transparent: int) -> Partition:
    """The common plane of `(Q, 4)` vertices, or else their tree, or neither if they are too many.

    The first `transparent` quads are transparent, and the rest are liquid.
    """
    positions = quads["position"]
    for axis in (2, 1, 0):
        coordinates, first = positions[..., axis], positions.item(0, 0, axis)
        if coordinates.item(0, 2) == first and (coordinates == first).all():
            return (axis, first), None
    return None, Tree(quads, transparent) if len(quads) <= MAX_SORTED_QUADS else None


def _runs(order: NDArray[np.int32], keys: NDArray[np.integer]) -> list[tuple[int, NDArray[np.int32]]]:
    """Divides the order where the state changes. If that is too often, each state is drawn once."""
    keys = keys[order]
    starts = np.flatnonzero(keys[1:] != keys[:-1]) + 1
    if len(starts) < _MAX_GEOMS:
        return list(zip(keys[np.append(0, starts)].tolist(), np.split(order, starts), strict=True))
    places = {key: np.flatnonzero(keys == key) for key in np.unique(keys).tolist()}
    return [(key, order[places[key]]) for key in sorted(places, key=lambda key: places[key].mean())]

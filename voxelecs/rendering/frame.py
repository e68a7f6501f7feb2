"""Where a world's voxels lie in the scene graph."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from panda3d.core import (
    CS_zup_right,
    LMatrix4,
    LMatrix4d,
    LVecBase3d,
    LVector3,
    ModelNode,
    NodePath,
    PandaNode,
    TransformState,
    get_default_coordinate_system,
)

from voxelecs import checks
from voxelecs.checks import Point, Voxel
from voxelecs.signals import Signal


class Frame:
    """Converts between a world's voxel coordinates and the scene's. Main thread only.

    A voxel point is taken relative to `origin`, scaled by `voxel_size`, turned from z-up into the game's
    coordinate system, and then placed by `root`. The scene graph holds single-precision floats, so only
    the small, origin-relative numbers ever enter it.

    Attributes:
        root: The world's node. The game may move, turn and scale it.
        space: The child of `root` whose coordinates are voxels from `origin`, z up.
        origin: The voxel that lies at `root`'s own origin.
        voxel_size: The length of a voxel's edge in `root`'s units.
        rebased: A `Signal` of the scene's shift, after the game has heard that the origin has moved.
    """

    def __init__(self, voxel_size: float = 1.0) -> None:
        self.voxel_size = checks.positive(voxel_size, "voxel_size")
        self.origin: Voxel = (0, 0, 0)
        self.root: NodePath[PandaNode] = NodePath(_unflattenable("voxel-world"))
        self.space: NodePath[PandaNode] = self.root.attach_new_node(_unflattenable("voxels"))
        self.rebased: Signal[LVector3] = Signal()
        self._anchors: dict[NodePath[PandaNode], Voxel] = {}
        self.enter(NodePath(), get_default_coordinate_system())

    def enter(self, render: NodePath[PandaNode], coordinate_system: int) -> None:
        """Names the node that scene coordinates belong to (empty: the top) and its coordinate system."""
        self._render = render
        self._forward = LVector3.forward(coordinate_system)  # type: ignore[arg-type]
        turn = LMatrix4.convert_mat(CS_zup_right, coordinate_system)  # type: ignore[arg-type]
        self.space.set_mat(LMatrix4.scale_mat(self.voxel_size) * turn)
        self._in_root = LMatrix4d.scale_mat(self.voxel_size) * _doubled(turn)
        self._placement: TransformState | None = None
        self._to_scene = self._in_root
        self._to_voxel = LMatrix4d()
        self._to_voxel.invert_from(self._in_root)

    def rebase(self, origin: Iterable[int]) -> None:
        """Puts another voxel at `root`'s origin. The terrain jumps; the game must move its own nodes."""
        self.origin = checks.voxel(origin, "origin")
        for node, corner in self._anchors.items():
            self._place(node, corner)

    def anchor(self, node: NodePath[PandaNode], corner: Voxel, parent: NodePath[Any] | None = None) -> None:
        """Keeps a node at a voxel, whatever the origin, until `release`.

        It is parented to `space`, or to a `parent` that has the same coordinates.
        """
        node.reparent_to(self.space if parent is None else parent)
        self._anchors[node] = corner
        self._place(node, corner)

    def release(self, node: NodePath[PandaNode]) -> None:
        """Detaches an anchored node."""
        del self._anchors[node]
        node.detach_node()

    def to_scene(self, point: Iterable[float]) -> Point:
        """The scene position of a point in voxels, in double precision."""
        x, y, z = checks.point(point, "point")
        ox, oy, oz = self.origin
        result = self.matrix().xform_point(LVecBase3d(x - ox, y - oy, z - oz))
        return result.x, result.y, result.z

    def to_voxel(self, point: Iterable[float]) -> Point:
        """The voxel position of a point in the scene, in double precision."""
        return self._from_scene(*checks.point(point, "point"))

    def locate(self, node: NodePath[PandaNode]) -> Point:
        """The voxel position of a node."""
        position = node.get_pos(self._render)
        return self._from_scene(position.x, position.y, position.z)

    def forward(self, node: NodePath[PandaNode]) -> Point:
        """The way that a node faces, as a unit vector in voxel axes."""
        ahead = node.get_mat(self._render).xform_vec(self._forward)
        result = self.inverse().xform_vec(LVecBase3d(ahead.x, ahead.y, ahead.z)).normalized()
        return result.x, result.y, result.z

    @property
    def unit(self) -> float:
        """The length of a voxel's edge in the scene."""
        return self.matrix().get_row3(0).length()

    def matrix(self) -> LMatrix4d:
        """Takes voxels from `origin` to the scene. It stays the same object until `root` moves."""
        placement = self.root.get_transform(self._render)
        if self._placement is None or placement != self._placement:
            self._placement = placement
            self._to_scene = self._in_root * _doubled(placement.get_mat())
            # A root that is scaled to nothing, as in a spawning animation, keeps its last inverse.
            size = self._to_scene.get_row3(0).length()
            if 0 < size < math.inf and abs(self._to_scene.get_upper_3().determinant()) > 1e-9 * size**3:
                # Panda3D calls a matrix singular by its determinant, which small voxels make tiny.
                shrink = LMatrix4d.scale_mat(1 / size)
                self._to_voxel.invert_from(shrink * self._to_scene)
                self._to_voxel *= shrink
        return self._to_scene

    def inverse(self) -> LMatrix4d:
        """Takes the scene to voxels from `origin`."""
        self.matrix()
        return self._to_voxel

    def _from_scene(self, x: float, y: float, z: float) -> Point:
        result = self.inverse().xform_point(LVecBase3d(x, y, z))
        ox, oy, oz = self.origin
        return result.x + ox, result.y + oy, result.z + oz

    def _place(self, node: NodePath[PandaNode], corner: Voxel) -> None:
        node.set_pos(corner[0] - self.origin[0], corner[1] - self.origin[1], corner[2] - self.origin[2])


def _unflattenable(name: str) -> PandaNode:
    # Chunks have no "vertex" column, so a game's flatten_strong() would lose their positions.
    node = ModelNode(name)
    node.set_preserve_transform(ModelNode.PT_no_touch)
    return node


def _doubled(matrix: LMatrix4) -> LMatrix4d:
    return LMatrix4d(*matrix.get_row(0), *matrix.get_row(1), *matrix.get_row(2), *matrix.get_row(3))

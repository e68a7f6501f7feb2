"""The Bullet side of a world's colliders: its nodes and shapes, and where its moving bodies are."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from panda3d.bullet import (
    BulletBoxShape,
    BulletRigidBodyNode,
    BulletTriangleMesh,
    BulletTriangleMeshShape,
    BulletWorld,
)
from panda3d.core import (
    BitMask32,
    LMatrix4,
    LPoint3,
    LVecBase3d,
    LVector3,
    NodePath,
    PTA_int,
    PTA_LVecBase3f,
    TransformState,
)

from voxelecs.checks import Point, Voxel
from voxelecs.rendering.frame import Frame

NODE_NAME = "voxel-terrain"
_MARGIN = 0.04  # Bullet's own, for a shape one unit across
_BODIES_A_LIST = 128  # looking at so many takes about as long as working out the cells of one mover
_GROUND_MARGIN = 0.01  # voxels. Unlike that of a box it lies outside the shape, so bodies rest on it.
_UNIT_AXES = LVector3.unit_x(), LVector3.unit_y(), LVector3.unit_z()


class Triangles(NamedTuple):
    """Smooth ground: (V, 3) points in voxels from a cell's corner, and (T, 3) indices."""

    points: NDArray[np.float32]
    indices: NDArray[np.int32]


class Mover:
    """One of the game's rigid bodies or characters."""

    def __init__(self, node: Any) -> None:
        self._node = node
        self._path = NodePath.any_path(node)
        self._rigid = isinstance(node, BulletRigidBodyNode)
        self._saved_velocity: tuple[LVector3, LVector3] | None = None
        self._outline: tuple[object, NDArray[np.float64]] | None = None  # with what it was made for

    @property
    def frozen(self) -> bool:
        return self._saved_velocity is not None

    @property
    def saved_velocity(self) -> tuple[LVector3, LVector3] | None:
        """While it is frozen, the linear and angular velocity that it will go on with."""
        return self._saved_velocity

    @property
    def is_asleep(self) -> bool:
        return self._rigid and self._saved_velocity is None and not self._node.is_active()

    def swept_sphere(self, frame: Frame, seconds: float) -> tuple[Point, Point, float] | None:
        """Its bounding sphere in voxels: the centre now, the centre after `seconds`, and the radius.

        None if it has no finite shape, or no valid position in the world.
        """
        node = self._node
        sphere = (node if self._rigid else node.get_shape()).get_shape_bounds()
        if sphere.is_empty() or sphere.is_infinite() or not frame.unit:
            return None
        placed = self._path.get_net_transform()
        now = placed.get_pos() + placed.get_norm_quat().xform(sphere.get_center())
        soon = now + node.get_linear_velocity() * seconds if self._rigid else now
        try:
            return frame.to_voxel(now), frame.to_voxel(soon), sphere.get_radius() / frame.unit
        except ValueError:  # it has been thrown out of the world, or its simulation has blown up
            return None

    def set_frozen(self, frozen: bool) -> None:
        """Deactivate a rigid body, or reactivate it with the velocity that it had."""
        node = self._node
        if not self._rigid or node.is_kinematic():
            return
        if frozen:
            self._saved_velocity = self._saved_velocity or (
                node.get_linear_velocity(),
                node.get_angular_velocity(),
            )
            node.set_active(False)
        elif self._saved_velocity is not None:
            (linear, angular), self._saved_velocity = self._saved_velocity, None
            node.set_active(True)
            node.set_linear_velocity(linear)
            node.set_angular_velocity(angular)

    def outline(self, frame: Frame) -> tuple[NDArray[np.float64], NDArray[np.float64]] | None:
        """In voxels: the points of `outline_of`, and the unit vector against its gravity.

        None if Bullet does not move it, or if it has no `swept_sphere`.
        """
        from voxelecs.features.physics.unburying import outline_of

        node, sphere = self._node, self.swept_sphere(frame, 0.0)
        if sphere is None or (self._rigid and (node.is_kinematic() or node.is_static())):
            return None
        placed, count = self._path.get_net_transform(), node.get_num_shapes() if self._rigid else 0
        made_for = count, round(sphere[2], 3), round(frame.unit, 6)
        if self._outline is None or self._outline[0] != made_for:
            shapes = [(node.get_shape(index), node.get_shape_mat(index)) for index in range(count)]
            shapes = shapes or [(node.get_shape(), LMatrix4.ident_mat())]
            self._outline = made_for, outline_of(shapes, frame.unit)
        turn, to_voxel = placed.get_norm_quat(), np.array(frame.inverse())[:3, :3]
        axes = np.array([turn.xform(axis) for axis in _UNIT_AXES]) @ to_voxel
        up = np.array(-node.get_gravity() if self._rigid else LVector3.up()) @ to_voxel
        up = up / np.linalg.norm(up) if up.any() else np.array((0.0, 0.0, 1.0))
        return self._outline[1] @ axes + frame.to_voxel(placed.get_pos()), up

    def put_back(self, frame: Frame, offset: Point, normal: Point) -> None:
        """Move it, unless it is kinematic, and take away its speed into a surface. Vectors are in voxels."""
        node, matrix = self._node, frame.matrix()
        if self._rigid and node.is_kinematic():
            return
        shift, out = (LVector3(*matrix.xform_vec(LVecBase3d(*each))) for each in (offset, normal))
        top, out = self._path.get_top(), out.normalized()
        velocity = node.get_linear_velocity() if self._rigid else None
        if top == self._path:
            self._path.set_pos(self._path.get_pos() + shift)
        else:
            self._path.set_pos(top, self._path.get_pos(top) + shift)
        if velocity is not None:
            node.set_linear_velocity(velocity - out * min(velocity.dot(out), 0.0))

    def wake(self) -> None:
        if self._rigid and self._saved_velocity is None:
            self._node.set_active(True)


class BulletTerrain:
    """The terrain in a game's `BulletWorld`: one static body for each cell with solid blocks."""

    def __init__(self, physics: Any, frame: Frame, friction: float, mask: Any) -> None:
        if not isinstance(physics, BulletWorld):
            raise TypeError(f"physics must be a panda3d.bullet.BulletWorld, not {physics!r}")
        if mask is not None and not isinstance(mask, BitMask32):
            raise TypeError(f"mask must be a BitMask32, not {mask!r}")
        self._physics, self._frame, self._friction = physics, frame, friction
        self._mask = BitMask32.all_on() if mask is None else mask
        self._bodies: dict[Voxel, tuple[BulletRigidBodyNode, bytes]] = {}
        self._shapes: dict[tuple[float, ...], BulletBoxShape] = {}
        self._placement: tuple[object, ...] = ()
        self._turn = TransformState.make_identity().get_quat()
        self._axes = np.zeros((3, 3), np.float32)  # from voxels to a static body's own coordinates
        self._counted = -1

    def __len__(self) -> int:
        return len(self._bodies)

    @property
    def bodies_changed(self) -> bool:
        """Whether the game has added or removed bodies since `movers` was last asked."""
        return self._counted != self._count()

    def movers(self) -> Iterator[list[tuple[int, Any]]]:
        """Each node that can move, with a key that lasts as long as it does.

        They come in short lists, which may be empty, since passing over the static bodies takes time too.
        """
        self._counted = self._count()
        physics: Any = self._physics  # the stubs lack `this`
        characters, bodies = physics.get_characters(), physics.get_rigid_bodies()
        if characters:
            yield [(node.this, node) for node in characters]
        for start in range(0, len(bodies), _BODIES_A_LIST):
            some = bodies[start : start + _BODIES_A_LIST]
            yield [(body.this, body) for body in some if body.is_kinematic() or not body.is_static()]

    def follow_frame(self) -> tuple[bool, bool]:
        """Move the static bodies if the world's root or floating origin has moved.

        Returns whether it moved, and whether its scale changed too, in which case they are all removed.
        """
        frame = self._frame
        placed = frame.root.get_net_transform()
        placement = (placed, frame.origin, frame.space.get_transform())
        if placement == self._placement:
            return False, False
        self._placement, self._turn = placement, placed.get_norm_quat()
        local = frame.space.get_mat() * LMatrix4.scale_mat(placed.get_scale())
        axes = np.array([list(local.get_row3(row)) for row in range(3)], np.float32)
        resized = not np.allclose(axes, self._axes, rtol=1e-4, atol=0)
        if resized:
            self._axes = axes
            self.clear()
        for corner, (node, _) in self._bodies.items():
            self._place(node, corner)
        return True, resized

    def put(self, corner: Voxel, boxes: NDArray[np.float32], ground: Triangles | None) -> bool:
        """Set the (N, 6) boxes and the ground of the cell at `corner`. Returns whether they changed."""
        old, content = self._bodies.get(corner), b"".join(each.tobytes() for each in (boxes, *(ground or ())))
        if content == (b"" if old is None else old[1]):
            return False
        self.remove(corner)
        if content and self._axes.any(axis=0).all():
            node = BulletRigidBodyNode(NODE_NAME)
            middles = ((boxes[:, :3] + boxes[:, 3:]) / 2 @ self._axes).tolist()
            halves = np.abs((boxes[:, 3:] - boxes[:, :3]) / 2 @ self._axes).tolist()
            for middle, half in zip(middles, halves, strict=True):
                node.add_shape(self._shape(tuple(half)), TransformState.make_pos(LPoint3(*middle)))
            if ground is not None:
                node.add_shape(self._ground_shape(ground))
            node.set_friction(self._friction)
            node.set_into_collide_mask(self._mask)
            self._place(node, corner)
            self._physics.attach(node)
            self._bodies[corner] = node, content
        return True

    def remove(self, corner: Voxel) -> None:
        if corner in self._bodies:
            self._physics.remove(self._bodies.pop(corner)[0])

    def clear(self) -> None:
        for corner in list(self._bodies):
            self.remove(corner)
        self._shapes.clear()

    def _count(self) -> int:
        physics = self._physics
        return physics.get_num_rigid_bodies() + physics.get_num_characters() - len(self._bodies)

    def _shape(self, half: tuple[float, ...]) -> BulletBoxShape:
        shape = self._shapes.get(half)
        if shape is None:
            shape = self._shapes[half] = BulletBoxShape(LVector3(*half))
            shape.set_margin(min(_MARGIN, min(half) / 4))
        return shape

    def _ground_shape(self, ground: Triangles) -> BulletTriangleMeshShape:
        points, indices, mesh = PTA_LVecBase3f(), PTA_int(), BulletTriangleMesh()
        points.set_data((ground.points @ self._axes).tobytes())
        indices.set_data(ground.indices.tobytes())
        mesh.add_array(points, indices)
        shape = BulletTriangleMeshShape(mesh, dynamic=False)
        shape.set_margin(_GROUND_MARGIN * self._frame.unit)
        return shape

    def _place(self, node: BulletRigidBodyNode, corner: Voxel) -> None:
        offset = LVecBase3d(*(a - b for a, b in zip(corner, self._frame.origin, strict=True)))
        position = LPoint3(*self._frame.matrix().xform_point(offset))
        node.set_transform(TransformState.make_pos_quat_scale(position, self._turn, LVector3(1, 1, 1)))

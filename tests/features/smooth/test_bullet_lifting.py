"""Bullet's bodies on smooth ground that rises and sinks."""

import numpy as np
import pytest
from panda3d.bullet import (
    BulletBoxShape,
    BulletCapsuleShape,
    BulletCharacterControllerNode,
    BulletConvexHullShape,
    BulletRigidBodyNode,
    BulletSphereShape,
)
from panda3d.core import NodePath, load_prc_file_data, unload_prc_file

from tests.support.debris import Yard
from tests.support.ground_courses import BOX, ground_world, lay
from tests.support.sculpted import centres


@pytest.fixture
def yard():
    """Without split impulses, how high a body leaps after a fall differs between builds of Bullet."""
    page = load_prc_file_data("", "bullet-split-impulse true")
    with ground_world() as world:
        yard = Yard(lay(world, lambda x, y, z: 0.2 - z))
        unload_prc_file(page)
        yield yard


def reshape(yard, depth):
    """Like `lay`, but with no tick."""
    depths = np.broadcast_to(depth(*centres((-16,) * 3, (16,) * 3)), (32, 32, 32))
    yard.world.density[BOX] = np.clip(depths / 2, -1, 1)


def place(yard, shape, position, scale=1):
    path = NodePath(BulletRigidBodyNode("body"))
    path.node().add_shape(shape)
    path.node().set_mass(1)
    path.set_scale(scale)
    path.set_pos(*position)
    yard.physics.attach(path.node())
    return path


def hull():
    shape = BulletConvexHullShape()
    for corner in np.ndindex(2, 2, 2):
        shape.add_point(tuple(np.subtract(corner, 0.5)))
    return shape


@pytest.mark.parametrize("strokes", [1, 25])
def test_sleeping_bodies_rise_with_the_ground_and_sink_with_it(yard, strokes):
    bodies = [
        place(yard, BulletBoxShape((0.5, 0.5, 0.5)), (0, 0, 0.7)),
        place(yard, BulletBoxShape((1, 1, 0.25)), (-4.3, 4, 0.7), scale=2),
        place(yard, BulletSphereShape(0.5), (4, 0.3, 0.7)),
        place(yard, hull(), (4, 4.4, 0.7)),
    ]
    yard.world[-5:-2, -5:-2, 3] = "brick"
    yard.world.sculpt.add((4, -4, 4), 1.6)
    plate, lump = sorted(
        yard.debris.detach_all(yard.world.query.islands((-9, -9, 1), (9, 9, 9))), key=lambda p: p.position[0]
    )
    yard.until(lambda: not any(body.node().is_active() for body in bodies) and plate.at_rest)
    for stroke in range(1, strokes + 1):
        height = 0.2 + 5 * stroke / strokes
        reshape(yard, lambda x, y, z, height=height: height - z)
        yard.frames(1)
        assert min(body.get_z() for body in bodies) > height + 0.4
        assert lump.velocity[2] < 2
    for height in (5.2, 1.2):
        reshape(yard, lambda x, y, z, height=height: height - z)
        yard.frames(70)
        assert [*(body.get_z() for body in bodies), plate.position[2]] == pytest.approx(
            [height + 0.5] * 5, abs=0.1
        )
        assert lump.position[2] == pytest.approx(height + 1.45, abs=0.25)


def test_a_growing_cliff_pushes_a_body_aside_and_not_to_its_top(yard):
    crate = place(yard, BulletBoxShape((0.5, 0.5, 0.5)), (0, 0, 0.7))
    for face in np.linspace(-1, 2, 16):
        reshape(yard, lambda x, y, z, face=face: np.maximum(0.2 - z, np.minimum(face - x, 12 - z)))
        yard.frames(1)
    yard.frames(20)
    assert crate.get_x() > 2.4
    assert 0.6 < crate.get_z() < 1.2


def test_an_edit_beside_a_body_at_rest_does_not_move_it(yard):
    crate = place(yard, BulletBoxShape((0.5, 0.5, 0.5)), (2, 2, 0.7))
    yard.until(lambda: not crate.node().is_active())
    before = tuple(crate.get_pos())
    for _ in range(5):
        yard.world.sculpt.add((6, 6, 0), 2, strength=0.2)
        yard.frames(1)
        assert tuple(crate.get_pos()) == pytest.approx(before, abs=0.02)


def test_a_character_rises_with_the_ground(yard):
    path = NodePath(BulletCharacterControllerNode(BulletCapsuleShape(0.3, 1.2), 0.4))
    path.set_pos(0.3, 0.3, 1.3)
    yard.physics.attach(path.node())
    yard.frames(10)
    reshape(yard, lambda x, y, z: 3.2 - z)
    yard.frames(40)
    assert path.get_z() == pytest.approx(3.2 + 0.9, abs=0.15)

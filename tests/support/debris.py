"""A world with Bullet and debris, stepped frame by frame."""

import numpy as np
from panda3d.bullet import BulletWorld

from tests.support.graphics import uploaded_vertices
from voxelecs import Debris, tick

DT = 1 / 60
BOX = (-20, -20, -2), (20, 20, 28)


class Yard:
    def __init__(self, world, gravity=(0, 0, -20), **options):
        self.world, self.physics, self.errors = world, BulletWorld(), []
        self.physics.set_gravity(gravity)
        self.colliders = world.attach_bullet(self.physics)
        self.debris = Debris(self.colliders, **options)
        world.on_error.connect(self.errors.append)

    def drop(self, box=BOX, **motion):
        """Detach the one island."""
        (island,) = self.world.query.islands(*box)
        return self.debris.detach(island, **motion)

    def frames(self, count):
        for _ in range(count):
            self.physics.do_physics(DT)
            tick(DT)
        assert not self.errors

    def until(self, condition, most=900):
        for _ in range(most):
            if condition():
                return
            self.frames(1)
        raise AssertionError("it never happened")


def quads_drawn(world, block, under=None):
    """How many quads of a block are in the scene and not hidden. It needs a renderer with shaders."""
    count = 0
    for path in (under or world.root).find_all_matches("**/+GeomNode"):
        if not path.is_hidden() and path.node().get_num_geoms():
            count += np.count_nonzero(uploaded_vertices(path.node())["block"] == world.blocks[block]) // 4
    return count

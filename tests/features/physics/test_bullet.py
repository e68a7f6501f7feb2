import numpy as np
import pytest
from panda3d.bullet import (
    BulletBoxShape,
    BulletCapsuleShape,
    BulletCharacterControllerNode,
    BulletRigidBodyNode,
    BulletWorld,
    ZUp,
)
from panda3d.core import NodePath

from tests.support.terrain_queries import Terrain
from tests.support.world_model import lines_run
from voxelecs import Budget, Flat, tick
from voxelecs.features.physics.kernels.solids import SIDE, solid_boxes
from voxelecs.features.physics.terrain_cells import TerrainCells
from voxelecs.testing import ManualPool


@pytest.fixture
def physics():
    physics = BulletWorld()
    physics.set_gravity((0, 0, -20))
    return physics


def crate(physics, position):
    node = BulletRigidBodyNode("crate")
    node.set_mass(1)
    node.add_shape(BulletBoxShape((0.4, 0.4, 0.4)))
    path = NodePath(node)
    path.set_pos(*position)
    physics.attach(node)
    return path


def simulate(physics, seconds):
    for _ in range(round(seconds * 30)):
        tick(1 / 30)
        physics.do_physics(1 / 30, 2)


def test_merged_boxes_fill_exactly_the_solid_space():
    terrain = Terrain.scattered(np.random.default_rng(0), ["stone", "glass", "stone", "stairs", "water"], 0.9)
    boxes, columns = np.empty((999, 6), np.float32), np.empty((SIDE, SIDE), np.int64)
    count = solid_boxes(terrain.query._grid(), (-8, 0, 0), columns, boxes)
    expected = terrain.solid_boxes((-8, 0, 0), (-1, 7, 7)).reshape(-1, 6) + np.array([8, 0, 0, 8, 0, 0])
    filled = np.zeros((2, 16, 16, 16), int)
    for grid, rows in zip(filled, (boxes[:count], expected), strict=True):
        for x0, y0, z0, x1, y1, z1 in (rows * 2).astype(int):
            grid[x0:x1, y0:y1, z0:z1] += 1
    assert np.array_equal(*filled)
    assert count < 0.8 * len(expected)


def test_a_crate_rests_on_blocks_and_falls_when_they_are_dug_away(make_world, physics):
    world = make_world(budget_ms=None)
    world.attach_bullet(physics)
    world[0, 0, 0:3], world[0, 0, 3] = "stone", "slab"
    box = crate(physics, (0.5, 0.5, 8))
    simulate(physics, 4)
    assert box.get_z() == pytest.approx(3.9, abs=0.05)
    assert not box.node().is_active()
    world[-1:2, -1:2, -4:4] = "air"
    simulate(physics, 2)
    assert box.get_z() == pytest.approx(-3.6, abs=0.05)


def test_shapes_exist_only_near_bodies_and_go_at_the_close(make_world, physics):
    world = make_world(distance=60)
    colliders = world.attach_bullet(physics)
    world.settle()
    assert physics.get_num_rigid_bodies() == 0
    box = crate(physics, (0, 0, 1))
    for x in range(-40, 40, 5):
        box.set_x(x)
        tick(0)
        world.settle()
        assert 0 < colliders.pieces <= 4
        assert physics.ray_test_closest((x + 1, 1, 5), (x + 1, 1, -5)).get_hit_pos().z == pytest.approx(
            0, abs=0.01
        )
    physics.remove(box.node())
    world.settle()
    assert colliders.pieces == 0
    crate(physics, (0, 0, 1))
    world.settle()
    world.close()
    assert physics.get_num_rigid_bodies() == 1


def test_a_crate_waits_for_its_ground_and_then_flies_on(make_world, physics):
    world = make_world(Flat(height=1), at=None, pool=ManualPool(), budget_ms=None)
    world.add_viewer((0, 0, 0), 24, meshes=False)
    world.attach_bullet(physics)
    box = crate(physics, (0, 0, 3))
    box.node().set_linear_velocity((5, 0, 0))
    simulate(physics, 1)
    assert tuple(box.get_pos()) == pytest.approx((0, 0, 3))
    world.settle()
    simulate(physics, 2)
    assert box.get_x() > 2
    assert box.get_z() == pytest.approx(1.4, abs=0.05)


def test_a_spent_budget_builds_one_cell_a_tick(make_world, physics):
    world = make_world()
    colliders = world.attach_bullet(physics, margin=12)
    world.budget_ms, counts = 1e-6, []
    crate(physics, (0, 0, -1))
    for _ in range(70):
        tick(0)
        counts.append(colliders.pieces)
    assert (max(np.diff(counts)), counts[-1], world.settled) == (1, 32, True)


def test_shapes_follow_a_root_that_is_moved_turned_and_scaled(make_world, physics):
    world = make_world(voxel_size=0.5)
    world.attach_bullet(physics, margin=8)
    world[2:4, 0:2, 0:3] = "stone"
    box = crate(physics, (0, 0, 1))
    for place, scale in (((0, 0, 0), 1), ((3, 4, 5), 1), ((3, 4, 5), 4)):
        world.root.set_pos_hpr_scale(place, (place[0] * 10, place[1] * 5, 0), (scale,) * 3)
        box.set_pos(*world.to_scene((-2, 0, 2)))
        tick(0)
        world.settle()
        physics.do_physics(1 / 60)
        hit = physics.ray_test_closest(world.to_scene((3.5, 0.5, 9)), world.to_scene((3.5, 0.5, -1)))
        assert world.to_voxel(hit.get_hit_pos()) == pytest.approx((3.5, 0.5, 3), abs=0.02)


def test_a_character_gets_ground_and_keeps_it_when_the_origin_moves(make_world, physics):
    world = make_world(at=(5_000_000, 0, 0), budget_ms=None)
    world.rebase((5_000_000, 0, 0))
    world.attach_bullet(physics)
    walker = NodePath(BulletCharacterControllerNode(BulletCapsuleShape(0.3, 1.2, ZUp), 0.4, "walker"))
    walker.set_pos(0, 0, 3)
    physics.attach(walker.node())
    world.on_rebase.connect(lambda event: walker.set_pos(walker.get_pos() + event.shift))
    for origin in ((5_000_000, 0, 0), (5_000_100, 0, 30)):
        world.rebase(origin)
        simulate(physics, 1.5)
        assert world.to_voxel(walker.get_pos()) == pytest.approx((5_000_000, 0, 0.9), abs=0.1)


def test_only_a_bullet_world_is_accepted(make_world):
    with pytest.raises(TypeError, match="physics"):
        make_world(at=None).attach_bullet(None)


def test_static_bodies_are_passed_over_in_steps(make_world, physics):
    world, worst = make_world(budget_ms=0), []
    world.attach_bullet(physics)
    for count in (150, 600):
        for _ in range(count):
            physics.attach(BulletRigidBodyNode("wall"))
        worst.append(max(lines_run(lambda: tick(0)) for _ in range(10)))
    assert worst[1] < 1.2 * worst[0]


def test_a_step_builds_as_many_cells_as_it_visits_bodies(make_world, physics):
    world = make_world(budget_ms=None)
    colliders = world.attach_bullet(physics, margin=12)
    for _ in range(20):
        crate(physics, (0, 0, -1))
    (cells,) = world.resources(TerrainCells)
    cells.begin_tick()
    cells.advance(Budget(), 20)
    assert colliders.pieces > 4

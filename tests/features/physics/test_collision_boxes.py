import esper
import numpy as np
import pytest
from panda3d.bullet import BulletBoxShape, BulletRigidBodyNode, BulletWorld
from panda3d.core import NodePath

from tests.support.terrain_queries import Terrain, slow_slide
from voxelecs import Blocks, Body, Empty, FirstPerson, Shape, tick

FLOOR = ((-32, -32, -1), (32, 32, 0), "stone")
RAILS = ((0, -32, 0), (1, 32, 1), "rail")


def with_rails():
    blocks = Blocks.default()
    blocks.add("rail", shape=[((0.375, 0, 0), (0.625, 1, 1))], collision=1.5, turns=False)
    blocks.add("rug", shape=Shape.slab(1 / 16))
    blocks.add("bog", collision=[((0, 0, 0), (1, 1, 0.75))])
    return blocks


def wait(seconds):
    for _ in range(round(seconds * 30)):
        tick(1 / 30)


def test_random_moves_among_tall_and_low_boxes_agree_with_meeting_every_box():
    rng = np.random.default_rng(0)
    terrain = Terrain.scattered(rng, ["rail", "rail", "bog", "stone"], 0.12, blocks=with_rails())
    stopped = 0
    for _ in range(300):
        lo = rng.uniform(-9, 8, 3)
        hi, motion = lo + rng.uniform(0.1, 1.5, 3), rng.uniform(-3, 3, 3) * (rng.random(3) < 0.8)
        if terrain.overlap(lo, hi) == 0:
            offset, blocked = slow_slide(terrain, lo, hi, motion)
            move = terrain.query.move_box(lo, hi, motion)
            assert (move.offset, move.blocked) == (pytest.approx(offset, abs=1e-9), blocked)
            stopped += bool(move.blocked)
    assert stopped > 50


def test_rays_meet_the_shape_and_boxes_the_collision():
    query = Terrain.of(RAILS, ((5, 0, 0), (6, 1, 1), "bog"), blocks=with_rails()).query
    for x, looks, stops in ((0.5, 1, 1.5), (5.5, 1, 0.75)):
        assert query.raycast((x, 0.5, 3), (0, 0, -1)).point[2] == looks
        assert query.move_box((x - 0.1, 0.4, 3), (x + 0.1, 0.6, 4), (0, 0, -3)).offset[2] == stops - 3
    assert query.line_of_sight((-2, 0.5, 1.2), (2, 0.5, 1.2))


def test_a_player_jumps_a_block_but_not_a_fence(make_world, base):
    world = make_world(blocks=with_rails())
    world[3, -9:9, 0], world[-4, -9:9, 0] = "rail", "brick"
    player = FirstPerson(world, base)
    ends = []
    for heading in (-90, 90):
        player.position, player.heading = (0, 0, 0), heading
        for action in ("forward", "jump", "run"):
            player.press(action)
        wait(2)
        ends.append(player.position[0])
    assert ends[0] == pytest.approx(3.375 - 0.3)
    assert ends[1] < -5


def test_a_body_stays_on_a_fence_in_the_chunk_below_while_that_loads(make_world):
    world = make_world(Empty(), at=None, blocks=with_rails(), chunk_size=16)
    world[0, 0, 15] = "rail"
    boxes = [world.ready((0, 0, 16), (16, 16, 32), meshes=False)]
    world.settle()
    world[8, 8, 20] = "stone"
    standing, falling = Body(world, (0.5, 0.5, 16.5)), Body(world, (0.5, 0.5, 19))
    for body in (standing, falling):
        esper.create_entity(body)
    wait(1)
    boxes.append(world.ready((0, 0, 0), (16, 16, 16), meshes=False))
    world.settle()
    wait(1)
    assert [(body.position[2], body.on_ground) for body in (standing, falling)] == [(16.5, True)] * 2


def test_bullet_has_the_top_of_a_fence_in_the_cell_below_and_follows_a_redefinition(make_world):
    world, physics = make_world(blocks=with_rails(), budget_ms=None), BulletWorld()
    physics.set_gravity((0, 0, -10))
    world.attach_bullet(physics, margin=0)
    world[3, 3, 7] = "rail"
    crate = NodePath(BulletRigidBodyNode("crate"))
    crate.node().set_mass(1)
    crate.node().add_shape(BulletBoxShape((0.1, 0.1, 0.1)))
    crate.set_pos(3.5, 3.5, 8.65)
    physics.attach(crate.node())
    for top in (8.5, 8.25):
        for _ in range(40):
            tick(1 / 30)
            physics.do_physics(1 / 30, 2)
        assert crate.get_z() == pytest.approx(top + 0.1, abs=0.03)
        world.blocks.redefine("rail", collision=1.25)


@pytest.mark.parametrize(("width", "jump", "diagonal"), [(1, 0, False), (1, 2, True), (2, 2, True)])
def test_no_path_crosses_a_fence_even_from_a_rug(width, jump, diagonal):
    query = Terrain.of(FLOOR, RAILS, ((-3, -3, 0), (0, 3, 1), "rug"), blocks=with_rails()).query
    assert query.find_path((-6, 0, 0), (5, 0, 0), width, jump=jump, diagonal=diagonal).result() is None


def test_a_path_crosses_a_fence_from_a_slab_or_with_a_step_of_two():
    blocks = with_rails()
    bare = Terrain.of(FLOOR, RAILS, blocks=blocks).query
    assert bare.find_path((-1, 0, 0), (1, 0, 0), step=2).result() == [(-1, 0, 0), (0, 0, 2), (1, 0, 0)]
    stile = Terrain.of(FLOOR, RAILS, ((-1, 0, 0), (0, 1, 1), "slab"), blocks=blocks).query
    assert stile.find_path((-2, 0, 0), (1, 0, 0)).result() == [(-2, 0, 0), (-1, 0, 1), (0, 0, 2), (1, 0, 0)]


def test_a_path_may_begin_on_a_fence_but_not_in_its_voxel_and_climbs_no_more_from_it():
    query = Terrain.of(FLOOR, RAILS, ((1, 5, 0), (2, 6, 3), "stone"), blocks=with_rails()).query
    assert query.find_path((0, 0, 1), (1, 0, 0)).result() == [(0, 0, 2), (1, 0, 0)]
    assert query.find_path((0, 0, 0), (1, 0, 0)).result() is None
    assert query.find_path((0, 5, 1), (1, 5, 3)).result() is None

import itertools
import math
import random
import subprocess
import sys

import esper
import numpy as np
import pytest
from panda3d.core import LPoint2, LPoint3, NodePath

from voxelecs import Body, Empty, FirstPerson, Planet, tick

STRAIGHT = {"third_person": True, "camera_offset": (0, 0)}


@pytest.fixture
def world(make_world, base):
    world = make_world(distance=16)
    world.attach(base)
    return world


def wait(seconds):
    for _ in range(round(seconds * 30)):
        tick(1 / 30)


def near_plane(world, base):
    """In voxels: the camera, and a grid of points on its near plane. Only the scene graph is asked."""
    points, far = [LPoint3()], LPoint3()
    for x, y in itertools.product((-1, 0, 1), repeat=2):
        points.append(LPoint3())
        base.camLens.extrude(LPoint2(x, y), points[-1], far)
    return np.array([world.to_voxel(base.render.get_relative_point(base.cam, point)) for point in points])


def is_in_a_block(world, point):
    voxel = np.floor(point)
    block = world.blocks.definition(world[tuple(map(int, voxel))])
    boxes = np.reshape([0, 0, 0, 1, 1, 1] if block.shape is None else block.shape.boxes, (-1, 2, 3))
    return block.solid and ((boxes[:, 0] < point - voxel) & (point - voxel < boxes[:, 1])).all(axis=1).any()


def wander(world, base, player, random, frames):
    """Plays at random, checks the camera in each frame, and returns its distances from the eye."""
    distances = []
    for frame in range(frames):
        if frame % 6 == 0:
            for action in ("forward", "left", "jump", "crouch", "run"):
                (player.press if random.random() < 0.45 else player.release)(action)
            player.heading, player.pitch = random.uniform(0, 360), random.uniform(-95, 95)
        player.heading += 7
        tick(random.choice((1 / 144, 1 / 60, 1 / 15)))
        points = near_plane(world, base)
        assert points[0] == pytest.approx(player.camera_position, abs=1e-3)
        assert not any(is_in_a_block(world, point) for point in points), frame
        if hit := player.aim(5):
            assert hit.distance == pytest.approx(math.dist(hit.point, player.eye))
            assert hit.distance <= 5
            assert np.subtract(hit.point, player.eye) @ player.direction > -1e-6
            assert np.linalg.norm(np.cross(hit.point - points[0], player.direction)) < 2e-3
        distances.append(math.dist(points[0], player.eye))
    return distances


@pytest.mark.parametrize("seed", range(6))
def test_the_camera_and_its_near_plane_stay_out_of_random_blocks(make_world, base, seed):
    x = (0, 5_000_000)[seed % 2]
    world, numbers = (
        make_world(at=(x, 0, 0), distance=16, voxel_size=(1, 0.25, 3)[seed % 3]),
        random.Random(seed),
    )
    world.attach(base, viewer=False)
    world.rebase((x, 0, 0))
    if seed > 2:
        world.root.set_pos_hpr_scale((5, 6, 7), (30, 20, 10), (2, 2, 2))
    names = ["air"] * 22 + ["stone", "glass", "slab", "stairs@90"]
    world[x - 8 : x + 8, -8:8, 0:7] = "stone"
    world[x - 7 : x + 7, -7:7, 0:6] = np.reshape(numbers.choices(names, k=14 * 14 * 6), (14, 14, 6)).tolist()
    world[x, 0, 0:2] = "air"
    base.task_mgr.step()  # which sets the near plane
    offset = numbers.uniform(-1, 1), numbers.uniform(-0.5, 1)
    options = {"third_person": True, "camera_offset": offset, "fov": (70, 115)[seed // 2 % 2]}
    player = FirstPerson(world, base, position=(x + 0.5, 0.5, 0), **options)
    distances = wander(world, base, player, numbers, 250)
    assert min(distances) < 1 < 2 < max(distances)


@pytest.mark.parametrize("way", [(1, 0.1, 0.2), (0.1, -0.7, -0.7)])
def test_the_camera_stays_out_of_a_planet_and_upright_on_it(make_world, base, way):
    start = np.array(way) * 50
    world = make_world(Planet(40), at=tuple(start * 0.8), distance=32)
    world.attach(base, viewer=False)
    player = FirstPerson(world, base, position=start, third_person=True, avatar=NodePath("avatar"))
    wait(2)
    assert max(wander(world, base, player, random.Random(1), 120)) > 2
    assert player.body.up != (0, 0, 1)
    assert tuple(player.avatar.get_quat().get_up()) == pytest.approx(player.body.up, abs=1e-3)


def test_a_near_plane_wider_than_the_body_is_kept_off_the_ground(make_world, base):
    world = make_world(distance=16)
    world.attach(base, near_plane=None)
    base.camLens.set_near(1.5)
    player = FirstPerson(world, base, position=(0, 0, 0), third_person=True)
    for player.pitch in (-60, 0, 60):
        wait(0.2)
        assert near_plane(world, base)[:, 2].min() > 0


def test_the_camera_pulls_in_at_once_and_eases_out(world, base):
    player = FirstPerson(world, base, position=(0.5, 0.5, 0), **STRAIGHT)
    wait(0.1)
    assert player.camera_position == pytest.approx((0.5, -3.5, 1.62))
    world[0, -2, 1] = "stone"
    tick(1 / 60)
    assert -1 < player.camera_position[1] < -0.7
    world[0, -2, 1] = "air"
    path = [player.camera_position[1]] + [tick(1 / 60) or player.camera_position[1] for _ in range(120)]
    assert -0.2 < min(np.diff(path)) <= max(np.diff(path)) < 0
    assert path[-1] == pytest.approx(-3.5, abs=0.01)


def test_the_camera_stays_back_while_the_player_walks_along_a_wall(world, base):
    world[1, -9:9, 0:4] = "stone"
    player = FirstPerson(world, base, position=(0.3, 0, 0), third_person=True)
    for player.heading in (-3, 0, 3):
        wait(0.1)
        assert math.dist(player.camera_position, player.eye) > 3


def test_a_key_switches_the_view_and_the_avatar_is_seen_only_from_outside(world, base):
    avatar = NodePath("avatar")
    avatar.set_scale(0.5)
    player = FirstPerson(world, base, position=(2, 3, 0), keys={"view": "f5"}, avatar=avatar)
    player.heading, player.pitch = 90, -30
    wait(0.1)
    assert (avatar.is_hidden(), player.camera_position) == (True, player.eye)
    base.messenger.send("f5")
    assert (player.third_person, avatar.is_hidden()) == (True, True)
    wait(1)
    assert (avatar.is_hidden(), avatar.get_parent()) == (False, base.render)
    assert (*avatar.get_pos(), *avatar.get_hpr(), avatar.get_sx()) == pytest.approx(
        (2, 3, 0, 90, 0, 0, 0.5), abs=1e-4
    )
    base.messenger.send("f5")
    assert (avatar.is_hidden(), tuple(base.camera.get_pos())) == (True, pytest.approx(player.eye))
    player.close()
    assert (avatar.is_hidden(), avatar.has_parent()) == (False, False)


def test_the_avatar_moves_with_the_floating_origin_before_the_next_tick(world, base):
    player = FirstPerson(world, base, position=(2, 3, 0), third_person=True, avatar=NodePath("avatar"))
    wait(0.1)
    world.rebase((100, 0, 0))
    assert world.to_voxel(player.avatar.get_pos()) == pytest.approx((2, 3, 0))
    assert world.to_voxel(base.camera.get_pos()) == pytest.approx(player.camera_position, abs=1e-4)


@pytest.mark.parametrize("voxel", [(3, 2, 0), (-2, -1, 3), (0, 0, -1), (0, 0, 4)])
def test_looking_at_a_block_puts_it_under_the_crosshair(world, base, voxel):
    player = FirstPerson(world, base, position=(0.5, 0.5, 0), third_person=True)
    world[voxel] = "brick"
    wait(0.1)
    player.look_at(np.add(voxel, 0.5))
    assert player.aim().voxel == voxel
    wait(0.1)
    assert world.pick((0, 0)).point == pytest.approx(player.aim().point, abs=1e-3)


def test_reach_is_from_the_player_and_what_is_behind_is_not_hit(world, base):
    player = FirstPerson(world, base, position=(0.5, 0.5, 0), third_person=True, camera_offset=(1, 0))
    world[1, -1, 1], world[1, 5, 1] = "tall_grass", "brick"
    wait(0.1)
    assert world.pick((0, 0)).name == "tall_grass"
    assert player.aim(4.7)[::4] == ((1, 5, 1), pytest.approx(math.hypot(1, 4.5)))
    assert player.aim(4.55) is None


@pytest.mark.parametrize(
    ("name", "value"),
    [("third_person", 1), ("camera_distance", -1), ("camera_offset", (1, 2, 3)), ("avatar", NodePath())],
)
def test_a_bad_setting_is_refused_and_changes_nothing(world, base, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        FirstPerson(world, base, **{name: value})
    assert len(world.bodies) == 0
    player = FirstPerson(world, base)
    before = getattr(player, name)
    with pytest.raises((TypeError, ValueError), match=name):
        setattr(player, name, value)
    assert getattr(player, name) == before


Y_UP = """
from tests.support.graphics import open_offscreen
base = open_offscreen("coordinate-system y-up-left")
from panda3d.core import NodePath
from voxelecs import FirstPerson, Flat, VoxelWorld, tick
world = VoxelWorld(Flat(), chunk_size=16, view_distance=16)
world.attach(base)
world[3, -4:4, 0:4] = "stone"
player = FirstPerson(world, base, position=(0, 0, 0), third_person=True, avatar=NodePath("avatar"))
player.heading = 90
world.settle()
tick(0.2)
turn = player.avatar.get_quat()
print(*base.cam.get_pos(base.render), *turn.xform((0, 0, 1)), *turn.xform((0, 1, 0)))
"""


@pytest.mark.slow
def test_the_camera_and_the_avatar_work_with_ursinas_axes(request):
    output = subprocess.check_output([sys.executable, "-c", Y_UP], cwd=request.config.rootpath, text=True)
    camera, forward, up = np.array(output.split()[-9:], float).reshape(3, 3)
    assert 2.7 < camera[0] < 2.9
    assert camera[1:] == pytest.approx((1.92, 0.6), abs=1e-4)
    assert (*forward, *up) == pytest.approx((-1, 0, 0, 0, 1, 0), abs=1e-5)


@pytest.mark.parametrize("third_person", [False, True])
def test_aiming_at_bodies_passes_the_player_and_those_behind(world, base, third_person):
    player = FirstPerson(world, base, position=(0, 0, 0), third_person=third_person, camera_offset=(0, 0))
    _, near, far = (esper.create_entity(Body(world, (0, y, 0))) for y in (-2, 2, 4))
    wait(0.1)
    assert player.aim() is None
    assert player.aim(bodies=True)[::3] == (near, pytest.approx(1.7))
    assert player.aim(bodies=True, skip=near).entity == player.aim(bodies="all", skip=[near]).entity == far


@pytest.mark.slow  # for the kernels of moving worlds
def test_on_a_ship_the_player_turns_with_the_deck_and_the_camera_stays_in_the_cabin(make_world, world, base):
    ship = make_world(Empty(), bounds=((-16, -16, 0), (16, 16, 16)), voxel_size=0.5)
    ship[-6:6, -6:6, 0:8], ship[-5:5, -5:5, 1:7] = "planks", "air"
    ship.attach(base, sky=False, viewer=False)
    ship.root.set_z(2)
    world.bodies.add_moving_world(ship)
    player = FirstPerson(world, base, position=(1, 0, 2.6), third_person=True)
    wait(0.5)
    for degrees in range(1, 41):
        ship.root.set_h(degrees)
        player.pitch = 2 * degrees - 40
        tick(1 / 30)
        assert not any(is_in_a_block(ship, point) for point in near_plane(ship, base))
        assert 1 < math.dist(player.camera_position, player.eye) < 3.5
    assert player.heading == pytest.approx(40, abs=0.01)

import subprocess
import sys

import esper
import numpy as np
import pytest

from voxelecs import FirstPerson, Shape, tick


@pytest.fixture
def world(make_world, base):
    world = make_world(at=(0, 0, 0))
    world.attach(base)
    return world


@pytest.fixture
def player(world, base):
    player = FirstPerson(world, base)
    wait(0.1)
    return player


@pytest.fixture
def hold(base):
    def hold(*keys, seconds):
        for key in keys:
            base.messenger.send(key)
        wait(seconds)
        for key in keys:
            base.messenger.send(key.split("-")[-1] + "-up")

    return hold


def wait(seconds):
    for _ in range(round(seconds * 30)):
        tick(1 / 30)


def test_the_player_starts_on_the_ground_with_the_camera_at_eye_height(world, base, player):
    assert player.position == world.spawn_point()
    assert player.body.on_ground
    assert tuple(base.camera.get_pos()) == pytest.approx(np.add(player.position, (0, 0, 1.62)))


def test_walking_follows_the_heading_whatever_the_pitch_and_modifiers(player, hold):
    player.position, player.heading, player.pitch = (0, 0, 0), 90, -60
    hold("w", seconds=1)
    assert player.body.velocity == pytest.approx((-4.5, 0, 0), abs=0.01)
    hold("control", "control-w", "control-d", seconds=1)
    assert player.body.velocity == pytest.approx(np.array((-1, 1, 0)) * 4.5 * 1.6 / 2**0.5, abs=0.01)
    wait(2)
    assert player.body.velocity == (0, 0, 0)


def test_a_tap_within_one_frame_jumps_once_and_never_in_the_air(player, hold):
    heights = []
    for frame in range(30):
        if frame in (0, 8):
            hold("space", seconds=0)
        wait(1 / 30)
        heights.append(player.position[2])
    assert 1.2 < max(heights) < 1.4
    assert heights[-5:] == [0] * 5


def test_the_player_stays_low_until_there_is_room_to_stand(world, player, hold):
    world.blocks.add("beam", shape=Shape.from_boxes([((0, 0, 0.5), (1, 1, 1))]))
    world[0, 1:3, 1] = "beam"
    player.position = (0.5, 0.5, 0)
    hold("w", seconds=0.5)
    assert player.position[1] == pytest.approx(0.7)
    hold("shift", "shift-w", seconds=0.7)
    wait(0.5)
    assert player.crouching
    hold("w", seconds=1.5)
    assert not player.crouching
    assert player.body.height == 1.8


def test_the_player_floats_dives_and_climbs_out(world, player, hold):
    world[-4:4, -4:4, -8:0] = "water"
    wait(4)
    assert player.position[2] < -1 < -0.125 < player.eye[2]
    hold("shift", seconds=1.5)
    assert player.eye[2] < -2
    hold("space", "w", seconds=3)
    wait(1)
    assert (player.position[2], player.body.on_ground) == (0, True)


def test_flying_is_a_toggle(player, hold):
    hold("f", "space", seconds=0.6)
    wait(2)
    assert player.flying
    assert player.position[2] > 5
    assert player.body.velocity == (0, 0, 0)
    hold("f", seconds=1.5)
    assert player.position[2] == 0


def test_keys_can_be_rebound(world, base, hold):
    player = FirstPerson(world, base, position=(0, 0, 0), keys={"forward": "i", "fly": None})
    hold("w", "f", seconds=0.2)
    assert (player.position, player.flying) == ((0, 0, 0), False)
    player.bind("right", ["l", "mouse3"])
    hold("i", "mouse3", seconds=0.2)
    assert min(player.position[:2]) > 0
    with pytest.raises(ValueError, match="forward"):
        player.bind("forwards", "w")
    with pytest.raises(TypeError, match="keys"):
        FirstPerson(world, base, keys={"jump": 32})
    assert len(world.bodies) == 1


def test_escape_frees_the_mouse_and_the_click_that_takes_it_back_does_nothing_else(player, hold):
    clicks, start = [], player.position
    player.on("mouse1", lambda: clicks.append(1))
    hold("escape", "w", seconds=0.2)
    assert (player.captured, player.position) == (False, start)
    hold("mouse1", seconds=0)
    assert (player.captured, clicks) == (True, [])
    hold("shift-mouse1", seconds=0)
    assert clicks == [1]


def test_the_camera_looks_where_the_player_aims_in_a_moved_and_scaled_world(world, base, player):
    world.root.set_pos_hpr_scale((5, 6, 7), (30, 20, 10), (2, 2, 2))
    world[3, 2, 0] = "brick"
    player.look_at((3.5, 2.5, 0.5))
    wait(0.1)
    assert player.aim().voxel == (3, 2, 0)
    target = base.cam.get_relative_point(base.render, world.to_scene((3.5, 2.5, 0.5)))
    assert tuple(target.normalized()) == pytest.approx((0, 1, 0), abs=1e-4)


def test_the_eye_eases_up_a_step(world, player):
    world[-2:3, 2:20, 0] = "slab"
    player.press("forward")
    eyes = []
    for _ in range(60):
        tick(1 / 60)
        eyes.append(player.eye[2])
    assert eyes[-1] == pytest.approx(2.12, abs=0.01)
    assert 0 <= min(np.diff(eyes)) <= max(np.diff(eyes)) < 0.15


def test_the_horizon_follows_gravity(world, base, player):
    world[3, -9:9, 0:9] = "stone"
    player.body.gravity = (28, 0, 0)
    wait(3)
    assert player.body.on_ground
    assert tuple(base.camera.get_quat().get_up()) == pytest.approx((-1, 0, 0), abs=1e-3)


@pytest.mark.parametrize("closing", ["player", "world"])
def test_closing_restores_what_the_player_took_over(world, base, closing):
    fov, events = base.camLens.get_min_fov(), set(base.messenger.get_events())
    player = FirstPerson(world, base)
    player.on("q", print)
    {"player": player, "world": world}[closing].close()
    player.close()
    assert (player.closed, player.captured, esper.entity_exists(player.entity)) == (True, False, False)
    assert base.camLens.get_min_fov() == pytest.approx(fov)
    assert set(base.messenger.get_events()) <= events


def test_a_player_whose_entity_is_deleted_closes(player):
    esper.delete_entity(player.entity)
    wait(0.1)
    assert player.closed


Y_UP = """
from tests.support.graphics import open_offscreen
base = open_offscreen("coordinate-system y-up-left")
from voxelecs import FirstPerson, Flat, VoxelWorld, tick
world = VoxelWorld(Flat(), chunk_size=16, view_distance=16)
world.attach(base)
player = FirstPerson(world, base, position=(0, 0, 0))
player.heading, player.pitch = 90, 0
world.settle()
player.press("right")
tick(0.2)
turn = base.camera.get_quat()
print(*base.camera.get_pos(), *turn.xform((0, 0, 1)), *turn.xform((1, 0, 0)), *turn.xform((0, 1, 0)))
"""


def test_the_player_works_with_ursinas_axes(request):
    output = subprocess.check_output([sys.executable, "-c", Y_UP], cwd=request.config.rootpath, text=True)
    position, forward, right, up = np.array(output.split()[-12:], float).reshape(4, 3)
    assert position[:2] == pytest.approx((0, 1.62), abs=1e-5)
    assert position[2] > 0.3
    assert np.array([forward, right, up]) == pytest.approx(
        np.array([(-1, 0, 0), (0, 0, 1), (0, 1, 0)]), abs=1e-5
    )


@pytest.mark.parametrize("key", ["Space", "W", "ctrl", "left_click"])
def test_a_button_that_panda3d_never_sends_is_refused(player, key):
    with pytest.raises(ValueError, match=f"no button '{key}'"):
        player.bind("jump", key)
    assert player.keys["jump"] == ("space",)


def test_buttons_of_other_layouts_and_devices_are_taken(player):
    keys = ("é", "raw-w", "gamepad-face_a", "lshift", "f5", "wheel_up")
    player.bind("jump", keys)
    assert player.keys["jump"] == keys

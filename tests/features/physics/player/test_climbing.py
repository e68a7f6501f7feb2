"""A tower six high stands from y = 1 on. Its ladder is three wide, at y = 0, and the player faces +y."""

import numpy as np
import pytest

from voxelecs import FirstPerson, Shape, tick


@pytest.fixture(params=["ladder", "solid"])
def tower(make_world, request):
    world = make_world(distance=16)
    world[-6:7, 1:12, 0:6] = "brick"
    world.blocks.ensure("ladder")
    world.blocks.add("solid", shape=[((0, 0.875, 0), (1, 1, 1))], climbable=True)
    world[-1:2, 0, 0:6] = request.param
    return world


def play(player, *actions, seconds, fps=30):
    """Holds some actions, and returns the position and the velocity in each frame."""
    frames = []
    for action in actions:
        player.press(action)
    for _ in range(round(seconds * fps)):
        tick(1 / fps)
        frames.append((player.position, player.body.velocity))
    for action in actions:
        player.release(action)
    return np.array(frames).transpose(1, 0, 2)


@pytest.mark.parametrize("fps", [15, 60])
@pytest.mark.parametrize("actions", [("back",), ("back", "run"), ("back", "crouch")], ids="+".join)
def test_walking_onto_a_ladder_from_above_climbs_down_it_and_walks_on(tower, base, actions, fps):
    player = FirstPerson(tower, base, position=(0.5, 2, 6))
    _, velocities = play(player, *actions, seconds=4.2, fps=fps)
    assert velocities[:, 2].min() > -3.5
    assert (player.position[1] < -0.5, player.position[2]) == (True, 0)


def test_crouching_still_stops_at_the_ledge_beside_a_ladder(tower, base):
    player = FirstPerson(tower, base, position=(2.5, 2, 6))
    play(player, "back", "crouch", seconds=2)
    assert player.position[1:] == pytest.approx((0.7, 6), abs=0.05)


def test_a_player_lets_go_by_walking_away_and_jumps_over_a_ladder_from_above(tower, base):
    player = FirstPerson(tower, base, position=(0.5, 0.5, 5))
    play(player, seconds=0.3)
    assert play(player, "back", seconds=1.2)[1, :, 2].min() < -10
    player.position = (0.5, 1.5, 6)
    play(player, seconds=0.1)
    assert play(player, "back", "jump", seconds=1.2)[1, :, 2].min() < -10


def test_a_player_moves_sideways_at_one_height_and_falls_off_the_end_unless_crouching(tower, base):
    player = FirstPerson(tower, base, position=(-0.5, 0.5, 5))
    play(player, "right", seconds=0.8)
    assert (player.position[0] > 1, player.position[2], player.body.climbing) == (True, 5, True)
    assert play(player, "right", "crouch", seconds=1.5)[1, :, 2].min() > -3.5
    player.position = (1, 0.5, 5)
    assert play(player, "right", seconds=1.5)[1, :, 2].min() < -10


@pytest.mark.parametrize("lip", [1 / 16, 0.5])
def test_a_carpet_or_a_slab_at_the_top_is_no_obstacle(tower, base, lip):
    tower[-6:7, 1:12, 6] = tower.blocks.add("lip", shape=Shape.slab(lip))
    player = FirstPerson(tower, base, position=(0.5, 0.5, 4))
    play(player, "forward", seconds=2)
    assert (player.position[1] > 2, player.position[2]) == (True, 6 + lip)


def test_a_player_holds_still_where_a_ladder_ends_below_the_top(tower, base):
    tower[-6:7, 1, 6:9] = "brick"
    player = FirstPerson(tower, base, position=(0.5, 0.5, 4))
    positions, _ = play(player, "forward", seconds=2)
    assert np.ptp(positions[30:, 2]) == 0


def test_a_player_walks_over_a_shaft_one_voxel_wide_and_climbs_out_of_it(tower, base):
    tower[-6:7, -9:0, 0:6] = "brick"
    player = FirstPerson(tower, base, position=(0.5, 2, 6))
    play(player, "back", seconds=1.5, fps=60)
    assert (player.position[1] < -1, player.position[2]) == (True, 6)


@pytest.mark.parametrize("third_person", [False, True])
def test_the_camera_glides_as_a_crouching_player_gets_on_and_stands_up(tower, base, third_person):
    base.camLens.set_near(0.1)  # as `attach` would
    player = FirstPerson(tower, base, position=(0.5, 1.2, 6), third_person=third_person)
    heights = []
    for _ in range(90):
        play(player, "back", "crouch", seconds=1 / 60, fps=60)
        heights.append(player.camera_position[2])
    assert (player.body.climbing, player.crouching) == (True, False)
    assert np.abs(np.diff(heights)).max() < 0.1

import pytest

from tests.support.bodies import spawn
from voxelecs import FirstPerson, Shape, tick

RUNGS = [((0, 0.875, 0), (1, 1, 1))]


def wait(seconds, fps=30):
    for _ in range(round(seconds * fps)):
        tick(1 / fps)


@pytest.fixture(params=[True, False], ids=["solid", "open"])
def tower(make_world, request):
    """A tower six high from y = 1 on, with a ladder at x = 0, y = 0."""
    world = make_world()
    world[-3:4, 1:20, 0:6] = "brick"
    world[0, 0, 0:6] = world.blocks.add("rungs", shape=RUNGS, climbable=True, solid=request.param)
    return world


def test_a_body_climbs_holds_and_descends_at_its_climb_speed(tower):
    body = spawn(tower, (0.5, 0.5, 0))
    wait(0.2)
    assert (body.on_ground, body.can_climb, body.climbing) == (True, True, False)
    body.walk = (0, 0, 50)
    wait(1)
    assert body.velocity == (0, 0, 3)
    body.walk = (0, 0, 0)
    wait(0.5)
    held = body.position
    wait(1)
    assert body.climbing
    assert body.position == held == pytest.approx((0.5, 0.5, 3), abs=0.2)
    body.walk = (0, 0, -1)
    wait(1)
    assert body.position[2] == pytest.approx(2, abs=0.2)
    wait(3)
    assert (body.position[2], body.on_ground, body.climbing) == (0, True, False)


@pytest.mark.parametrize("pace", [1, 2, 3])
def test_a_body_with_no_air_control_waits_at_the_top_and_steps_off(tower, pace):
    waiting, leaving = (spawn(tower, (0.5, 0.5, 4), walk=(0, ahead, pace)) for ahead in (0, 1))
    wait(4)
    assert (6 <= waiting.position[2] <= 6.25, waiting.velocity) == (True, (0, 0, 0))
    assert (leaving.position[1] > 2, leaving.position[2], leaving.on_ground) == (True, 6, True)


def test_a_ladder_catches_only_bodies_that_reach_it_and_can_climb(tower):
    caught, ball = spawn(tower, (0.5, 0.5, 12)), spawn(tower, (0.5, 0.5, 12), climb_speed=0)
    beside = spawn(tower, (1.3, 0.5, 12))
    wait(2)
    assert 5 < caught.position[2] < 6
    assert ball.position[2] == beside.position[2] == 0


def test_a_jump_at_the_foot_of_a_ladder_is_as_high_as_any(tower):
    body = spawn(tower, (0.5, 0.5, 0))
    wait(0.2)
    body.jump()
    wait(1)
    assert body.position[2] == pytest.approx(8.5**2 / 56, abs=0.1)


@pytest.mark.parametrize("fps", [10, 144])
def test_a_player_walks_up_a_ladder_and_off_its_top(tower, base, fps):
    player = FirstPerson(tower, base, position=(0.5, -1, 0))
    player.press("forward")
    wait(3.5, fps)
    assert player.position[1] > 2
    assert (player.position[2], player.body.on_ground) == (6, True)


def test_a_player_jumps_to_go_up_and_crouches_to_go_down_and_may_walk_past(tower, base):
    player = FirstPerson(tower, base, position=(0.5, 0.5, 0))
    wait(0.1)
    player.press("jump")
    wait(1)
    player.release("jump")
    wait(1)
    high = player.position[2]
    assert 3 < high < 5
    player.press("crouch")
    wait(0.5)
    assert (player.position[2], player.crouching) == (pytest.approx(high - 1.4, abs=0.2), False)
    wait(2)
    player.release("crouch")
    player.heading = 80
    player.press("forward")
    for _ in range(10):
        wait(0.1)
        assert player.position[2] == 0


def test_ice_lengthens_a_slide_and_mud_slows_a_walk_at_any_frame_rate(make_world):
    world = make_world()
    world[-20:20, 2, -1] = world.blocks.add("glaze", friction=0.1)
    world[-20:20, 4, 0] = world.blocks.add("tar", speed=0.4, shape=Shape.slab(0.25))
    results = []
    for fps in (10, 144):
        sliding = [spawn(world, (0, y, 0)) for y in (0.5, 2.5)]
        walking = [spawn(world, (-15, y, 0.25), walk=(4, 0, 0)) for y in (0.5, 4.5, 5.2)]
        wait(0.5, fps)
        for body in sliding:
            body.velocity = (6, 0, 0)
        wait(5, fps)
        results.append([body.position[0] for body in sliding] + [body.velocity[0] for body in walking])
    assert results[0] == pytest.approx(results[1], abs=1e-3)
    assert results[0] == pytest.approx([6 / 14, 6 / 1.4, 4, 1.6, 1.6], abs=0.06)


def test_the_ground_that_bears_the_most_of_a_body_counts_whichever_way_is_up(make_world):
    world = make_world()
    tar = world.blocks.add("tar", speed=0.5)
    world[-20:20, 0, -1], world[-20:20, 9, 5] = tar, tar
    bodies = [spawn(world, (0, y, 0), walk=(2, 0, 0)) for y in (0.9, 1.1)]
    bodies.append(spawn(world, (0, 8.9, 5.5), walk=(2, 0, 0), gravity=(0, 20, 0)))
    wait(2)
    assert [body.velocity[0] for body in bodies] == [1, 2, 1]

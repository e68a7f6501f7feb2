import math
import random

import pytest

from voxelecs import FirstPerson, tick

ACTIONS = ["forward", "back", "left", "right", "jump", "crouch", "run", "fly", "view"]


@pytest.mark.parametrize("seed", range(3))
def test_any_player_can_be_played_among_ladders_water_and_unknown_blocks(make_world, base, seed):
    rng = random.Random(seed)
    x = rng.choice([0, 2**29])
    world = make_world(at=(x, 0, 0))
    kinds = [world.blocks.ensure("ladder"), world.blocks.placeholder("unknown"), "water", "stone"]
    for _ in range(60):
        world[x + rng.randint(-3, 3), rng.randint(-3, 3), rng.randint(-1, 2)] = rng.choice(kinds)
    player = FirstPerson(
        world,
        base,
        position=(x + 0.5, 0.5, 0),
        speed=rng.choice([1e-9, 4.5, 4.5, 200]),
        jump_speed=rng.choice([0, 8.5, 200]),
        camera_distance=rng.choice([0, 4, 256]),
        camera_offset=rng.choice([(0, 0), (0.6, 0.3), (-64, 64)]),
    )
    body = player.body
    body.width, body.height = rng.choice([1 / 64, 0.6, 0.6, 9]), rng.choice([1 / 64, 1.8, 1.8, 64])
    body.step_height, body.climb_speed = rng.choice([0, 0.6, 64]), rng.choice([0, 3, 1024])
    body.gravity = rng.choice([0, 28, 28, 1e6, (28, 0, 0)])
    for frame in range(60):
        if frame % 30 == 0:
            player.position = (x + 0.5, 0.5, 0)
        rng.choice([player.press, player.release])(rng.choice(ACTIONS))
        player.heading, player.pitch = rng.uniform(0, 360), rng.uniform(-99, 99)
        tick(rng.choice([0, 1 / 60, 1 / 60, 0.25]))
        player.aim()
        assert all(map(math.isfinite, (*player.position, *player.camera_position)))
    player.close()

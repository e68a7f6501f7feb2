"""Faults that voxel engines have shipped, on a real world."""

import esper
import numpy as np
import pytest

from tests.support.graphics import pixels
from voxelecs import Body, Empty, FirstPerson, Flat, tick
from voxelecs.testing import ManualPool


@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_rays_on_the_grid(make_world, zero):
    world = make_world(Empty())
    world[5, 0, 0] = world[-5, 0, 0] = "stone"
    right, left = (world.raycast((0, 0.5, 0.5), (x, zero, zero)) for x in (1, -1))
    assert (right.distance, right.normal, right.voxel, right.adjacent) == (
        5,
        (-1, 0, 0),
        (5, 0, 0),
        (4, 0, 0),
    )
    assert (left.distance, left.normal, left.voxel, left.name) == (4, (1, 0, 0), (-5, 0, 0), "stone")
    with pytest.raises(ValueError, match="direction"):
        world.raycast((0, 0.5, 0.5), (zero, zero, zero))


def test_ground_not_loaded(make_world):
    pool = ManualPool()
    world = make_world(Flat(height=1), at=None, pool=pool)
    world.add_viewer((0, 0, 5), 16, meshes=False)
    body, z = Body(world, (0.5, 0.5, 5)), 5.0
    esper.create_entity(body)
    for step in range(400):
        if step == 300:
            assert body.waiting
            assert (z, body.position[2]) == (5, 5)
            world.settle()
        tick(1 / 60)
        move = world.move_box((0, 0, z), (1, 1, z + 1), (0, 0, -0.3))
        z += move.offset[2]
        assert min(z, body.position[2]) >= 1
    assert (z, move.on_ground) == (1, True)
    assert (body.position[2], body.on_ground, body.waiting) == (1, True, False)


def test_tunnelling(make_world):
    world = make_world(Empty(), at=None)
    world.add_viewer((0, 0, 40), 8, vertical_distance=80, meshes=False)
    world[-2:3, -2:3, 0] = "stone"
    world.settle()
    move = world.move_box((0, 0, 100), (1, 1, 101), (0, 0, -500))
    assert (100 + move.offset[2], move.on_ground) == (1, True)
    body = Body(world, (0.5, 0.5, 100), velocity=(0, 0, -1000))
    esper.create_entity(body)
    tick(0.2)
    assert body.position[2] == 1


def test_far_from_the_origin(make_world):
    def observe(x):
        world = make_world(at=(x, 0, 0))
        world[x + 5, 1, 0:3] = "stone"
        world[x + 2, 0, 0] = "slab"
        hit = world.raycast((x + 0.25, 0.5, 1.5), (1, 0.2, -0.1))
        moves = [world.move_box((x + at, 1, 0), (x + at + 1, 2, 1), (0.01, 0, 0)) for at in (0, 4 - 2**-8)]
        path = np.subtract(world.find_path((x, 1, 0), (x + 8, 1, 0)).result(), (x, 0, 0)).tolist()
        body = Body(world, (x + 0.5, 0.5, 0), walk=(2, 0, 0))
        esper.create_entity(body)
        for _ in range(60):
            tick(1 / 60)
        exact = (hit.voxel[0] - x, hit.normal, hit.distance, hit.point[0] - x, hit.point[1:], moves, path)
        return exact, np.subtract(body.position, (x, 0, 0))

    (near, walked_near), (far, walked_far) = observe(0), observe(5_000_000)
    assert near == far
    assert [move.offset[0] for move in far[5]] == [0.01, 2**-8]
    assert walked_far == pytest.approx(walked_near, abs=1e-6)
    assert walked_far[2] == 0.5


def test_far_from_the_origin_a_player_sees_the_same_picture(make_world, base):
    def pictures(x):
        with make_world(at=None) as world:
            world.attach(base, floating_origin=64, sky=False)
            player = FirstPerson(world, base, position=(x + 0.25, -3, 0))
            plain = world.blocks.add("plain", color=(0.8, 0.2, 0.1))
            world[x - 24 : x + 24, -24:24, -1], world[x + 1, 0, 0:2] = plain, plain
            base.task_mgr.step()
            world.settle()
            for position in ((x + 0.25, -3, 0), (x + 0.26, -3, 0)):
                player.position = position
                base.task_mgr.step()
                yield pixels(base).astype(int), base.camera.get_x() + world.origin[0] - x

    near, far = list(pictures(0)), list(pictures(5_000_000))
    assert [x for _, x in far] == pytest.approx([0.25, 0.26], abs=1e-6)
    assert (near[0][0] != near[1][0]).any()
    for (expected, _), (found, _) in zip(near, far, strict=True):
        assert (abs(expected - found) > 8).mean() < 0.001

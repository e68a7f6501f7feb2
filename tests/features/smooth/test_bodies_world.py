"""Rays, bodies and the player in whole worlds with smooth ground."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from panda3d.core import LPoint2, LPoint3

from tests.support.bodies import spawn, wait
from tests.support.smooth_ground import Ground, lumps, plane, slow_ray
from voxelecs import Body, Empty, FirstPerson, Terrain, ThreadPoolManager, mesh_smooth, tick
from voxelecs.features.entities import saved_bodies

DOWN = (0, 0, -1)


@pytest.fixture
def land(make_world):
    """Makes a world that has ground of some depth from -16 to 16."""

    def make(depth, **options):
        world = make_world(Empty(), pool=ThreadPoolManager(0), view_distance=16, **options)
        world.add_viewer((0, 0, 0), 32, meshes=False)
        world.settle()
        field = depth(*np.meshgrid(*[np.arange(-16, 16) + 0.5] * 3, indexing="ij"))
        world[-16:16, -16:16, -16:16] = np.where(field > 0, world.blocks.ensure("smooth_stone"), 0)
        world.density[-16:16, -16:16, -16:16] = np.clip(field / 2, -1, 1)
        return world

    return make


def is_in_the_ground(world, points):
    return world.query.raycast_many(points, DOWN, 0, kinds="opaque").hit


def test_rays_hit_the_mesher_s_triangles():
    ground, rng = Ground(lumps(3, 1.5)), np.random.default_rng(1)
    levels = np.where(ground.ids, np.maximum(ground.magnitudes, 1), -ground.magnitudes.astype(int))
    arrays = mesh_smooth(levels / 127).arrays()
    triangles = arrays.positions.astype(float)[arrays.indices.reshape(-1, 3)] - 15.5
    triangles = triangles[rng.permutation(len(triangles))]
    inner = triangles[abs(triangles).max(axis=(1, 2)) < 13]
    normals = np.cross(inner[:, 1] - inner[:, 0], inner[:, 2] - inner[:, 0])
    inner, normals = inner[normals.any(axis=1)], normals[normals.any(axis=1)]
    normals /= np.linalg.norm(normals, axis=1)[:, None]
    hits = ground.query.raycast_many(inner.mean(axis=1) + normals * 1e-4, -normals, 1)
    assert len(hits) > 3000
    assert (abs(hits.distances - 1e-4) < 1e-9).mean() > 0.995
    for origin in rng.uniform(-8, 8, (30, 3)) * (1, 1, 0) + (0, 0, 14):
        way = -origin / np.linalg.norm(origin)
        distance = slow_ray(triangles, origin, way)[0]
        assert ground.query.raycast(origin, way).distance == pytest.approx(distance, abs=1e-9)


def test_a_block_is_placed_against_a_slope_as_against_a_face(land):
    world = land(plane(30))
    world.blocks.ensure("trunk")
    hit = world.raycast((0.5, 0.5, 9), DOWN)
    assert world[hit.adjacent] == 0
    assert world.state_for("trunk", hit, DOWN) == world.state_for(
        "trunk", hit._replace(normal=(0, 0, 1)), DOWN
    )


def test_a_body_follows_the_ground_as_it_is_raised_and_dug(land):
    world = land(plane(0))
    body = spawn(world, (0, 0, 1))
    wait(0.5)
    for edit in [lambda: world.sculpt.add((1, 0, body.position[2]), 6, strength=0.2)] * 10 + [
        lambda: world.sculpt.add((0, 0, 3), 5),
        lambda: world.sculpt.dig(body.position, 4),
    ]:
        edit()
        wait(0.7)
        assert body.on_ground
        assert world.raycast((*body.position[:2], 15), DOWN).point == pytest.approx(body.position, abs=1e-5)
    assert body.position[2] > 3


def test_a_wall_that_grows_into_a_body_in_a_cave_pushes_it_aside(land):
    world = land(lambda x, y, z: np.maximum(abs(z - 2) - 2, abs(x) - 4))
    body = spawn(world, (2, 0, 0))
    world.sculpt.add((6, 0, 1), 4.1)
    wait(0.3)
    assert body.on_ground
    assert body.position == pytest.approx((1.55, 0, 0), abs=0.2)


def test_a_pushed_body_goes_up_a_slope_on_its_surface(land):
    world = land(plane(25))
    crate = spawn(world, (0, 0, 1), solid=True)
    pusher = spawn(world, (-2, 0, 0), solid=True)
    wait(0.5)
    for walk, mover in ((3, pusher), (-2, crate)):
        pusher.walk = crate.walk = 0, 0, 0
        mover.walk, mover.mass = (walk, 0, 0), 50 if walk > 0 else 1e4
        for _ in range(100):
            tick(1 / 60)
            for body in (crate, pusher):
                top = world.raycast((*body.position[:2], 15), DOWN).point[2]
                assert body.on_ground
                assert top == pytest.approx(body.position[2], abs=1e-5)
        assert crate.position[0] > 2.5 if walk > 0 else crate.position[0] < 1.5


def test_a_smooth_wall_holds_back_a_queue(land):
    world = land(lambda x, y, z: np.maximum(-z, x - 4))
    queue = [spawn(world, (2 - i, 0, 0), solid=True, walk=(4, 0, 0)) for i in range(8)]
    wait(2)
    places = [body.position[0] for body in queue]
    assert 3 < places[0] < 3.71
    assert np.diff(places) == pytest.approx(-0.6, abs=1e-3)


@pytest.mark.slow
def test_no_crowd_pushes_a_body_into_the_ground(land):
    world, rng = (
        land(lambda x, y, z: np.maximum(lumps(5)(x, y, z), np.hypot(x, y) - 9)),
        np.random.default_rng(0),
    )
    places, contacts = rng.uniform((-3, -3, 9), (3, 3, 15), (40, 3)), 0
    bodies = [spawn(world, at, solid=True, mass=10 ** rng.uniform(-2, 2), air_control=2) for at in places]
    for _ in range(600):
        bodies[rng.integers(40)].velocity = rng.uniform(-1, (1, 1, 0)) * rng.choice([20, 300])
        for body in bodies:
            body.walk = (*np.multiply(body.position[:2], -1), 0)
        tick(1 / 60)
        assert not is_in_the_ground(world, np.add(world.bodies.positions, (0, 0, 0.01))).any()
        contacts += world.bodies.contacts
    assert contacts > 3000


@pytest.mark.slow
def test_walkers_keep_to_the_surface_of_sculpted_terrain(make_world):
    world, rng = make_world(Terrain(smooth=True), seed=3, pool=ThreadPoolManager(0)), np.random.default_rng(0)
    start = world.spawn_point()
    world.add_viewer(start, 48, meshes=False)
    world.settle()
    bodies = [spawn(world, start, walk=(*rng.normal(0, 2, 2), 0)) for _ in range(40)]
    for frame in range(600):
        if frame > 200 and frame % 10 == 0:
            brush = world.sculpt.add if frame % 20 else world.sculpt.dig
            brush(bodies[rng.integers(40)].position + rng.normal(0, 2, 3), rng.uniform(1, 4))
            wait(0.1)
        tick(1 / 60)
        assert frame > 200 or frame < 20 or sum(body.on_ground for body in bodies) >= 38
        assert not is_in_the_ground(world, np.add(world.bodies.positions, (0, 0, 0.9))).any()


@pytest.mark.slow
def test_a_smooth_moving_world_carries_a_walker(land, make_world):
    world = make_world(Empty(), pool=ThreadPoolManager(0))
    world.add_viewer((0, 0, 0), 32, meshes=False)
    world.settle()
    island = land(plane(20), bounds=((-16,) * 3, (16,) * 3))
    world.bodies.add_moving_world(island)
    body = spawn(world, (0, 0, 1))
    wait(0.5)
    for walk in (0, 3, -3):
        body.walk = walk, 0, 0
        for _ in range(60):
            island.root.set_y(island.root.get_y() + 0.05)
            tick(1 / 60)
            x, y, z = island.to_voxel(world.to_scene(body.position))
            assert body.moving_world is island
            assert body.on_ground
            assert island.raycast((x, y, 15), DOWN).point[2] == pytest.approx(z, abs=1e-3)
        assert abs(y) < 0.3
        assert abs(x - 2.8 * (walk > 0)) < 0.5


def test_a_player_s_camera_stays_inside_a_falling_tunnel(land, base):
    world = land(lambda x, y, z: np.hypot(y, (z + x * 0.7) / 1.22) - 1.3)
    world.attach(base)
    player = FirstPerson(world, base, position=(-10, 0, 5.6))
    player.heading = -90
    wait(0.3)
    player.press("forward")
    player.press("run")
    for frame in range(150):
        player.third_person, player.pitch = frame > 75, frame - 90
        tick(1 / 60)
        points = [LPoint3() for _ in range(4)]
        for point, corner in zip(points, itertools.product((-1, 1), repeat=2), strict=True):
            base.camLens.extrude(LPoint2(*corner), point, LPoint3())
        corners = [world.to_voxel(base.render.get_relative_point(base.cam, point)) for point in points]
        assert player.body.on_ground
        assert not is_in_the_ground(world, corners).any()
    assert player.position[0] > 6
    player.release("forward")
    player.press("crouch")
    wait(0.2)
    player.release("crouch")
    wait(0.1)
    assert not player.crouching


def test_a_saved_body_keeps_its_slope_and_an_older_one_gets_the_default(land):
    world = land(plane(0))
    (numbers,) = saved_bodies.as_numbers(Body(world, (0, 0, 1), max_slope=20).storage.row[None])
    assert saved_bodies.restore(world, numbers).max_slope == 20
    assert saved_bodies.restore(world, numbers[:-1]).max_slope == 50


@pytest.mark.slow
def test_a_world_of_blocks_imports_nothing_for_smooth_ground():
    program = """
import sys, esper, voxelecs as v
with v.VoxelWorld(v.Flat(), view_distance=16) as world:
    world.add_viewer((0, 0, 0), meshes=False)
    world.settle()
    for _ in range(2):
        esper.create_entity(v.Body(world, (0, 0, 1), solid=True))
    v.tick(0.1)
    world.raycast((0, 0, 1), (0, 0, -1)), world.move_box((0, 0, 1), (1, 1, 2), (0, 0, -2))
assert not [name for name in sys.modules if "kernels.ground." in name or "smooth_queries" in name]
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=300)

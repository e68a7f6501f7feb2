"""Bodies on ships."""

import math
import subprocess
import sys

import esper
import numpy as np
import pytest

from tests.support.bodies import overlap_depths, spawn, wait
from voxelecs import Body, Empty, Persistent, tick
from voxelecs.features.physics.bodies import Simulation

pytestmark = pytest.mark.slow  # for the compiling


class Voyage:
    """A ship whose deck is 8 by 8 of the land's voxels, 5 above the ground, with a wall along its +x side."""

    def __init__(self, make_world, voxel_size=1.0, at=(0, 0, 0)):
        self.land, self.per_voxel = make_world(at=at, distance=48), round(1 / voxel_size)
        n = self.per_voxel
        bounds = (-4 * n, -4 * n, -n), (4 * n, 4 * n, 4 * n)
        self.ship = make_world(Empty(), at=None, bounds=bounds, voxel_size=voxel_size)
        self.ship[-4 * n : 4 * n, -4 * n : 4 * n, -n:0] = "planks"
        self.ship[3 * n : 4 * n, -4 * n : 4 * n, 0 : 3 * n] = "planks"
        self.viewer = self.ship.add_viewer((0, 0, 0), 32, meshes=False)
        self.ship.settle()
        self.root = self.ship.root
        self.land.rebase(at)
        self.root.set_z(5)
        self.land.bodies.add_moving_world(self.ship)

    def board(self, x=0, y=0, z=0, **options):
        body = spawn(
            self.land,
            self.land.to_voxel(self.ship.to_scene(np.multiply((x, y, z), self.per_voxel))),
            **options,
        )
        tick(1 / 60)
        return body

    def aboard(self, point):
        return tuple(np.divide(self.ship.to_voxel(self.land.to_scene(point)), self.per_voxel))

    def sail(self, seconds, velocity=(0, 0, 0), turn=(0, 0, 0), rate=60):
        for _ in range(round(seconds * rate)):
            self.root.set_pos(*(np.divide(velocity, rate) + self.root.get_pos()))
            self.root.set_hpr(*(np.divide(turn, rate) + self.root.get_hpr()))
            tick(1 / rate)


@pytest.fixture
def voyage(make_world):
    return Voyage(make_world)


@pytest.mark.parametrize(
    ("voxel_size", "at"), [(1, (0, 0, 0)), (0.25, (0, 0, 0)), (1, (5_000_000, -7_000_000, 0))]
)
def test_a_standing_body_keeps_its_place_on_a_deck_that_moves_turns_and_rolls(make_world, voxel_size, at):
    voyage = Voyage(make_world, voxel_size, at)
    body = voyage.board(-3, 2)
    for velocity, turn in [((9, 0, 2), (90, 0, 0)), ((-9, 4, -4), (-200, 0, 0)), ((0, 0, 3), (20, 10, -15))]:
        voyage.sail(1, velocity, turn)
        assert voyage.aboard(body.position) == pytest.approx((-3, 2, 0), abs=1e-4)
        assert (body.on_ground, body.moving_world) == (True, voyage.ship)


def test_a_controller_can_learn_how_far_the_deck_has_turned(voyage):
    rider, ashore = voyage.board(), spawn(voyage.land, (20, 0, 0))
    voyage.sail(0.5, turn=(-90, 0, 0), rate=30)
    turned = voyage.land.resource(Simulation).turned
    assert (turned(rider), turned(ashore)) == (pytest.approx(-3, abs=1e-3), 0)


@pytest.mark.parametrize("rate", [20, 47, 60, 144])
def test_a_riders_node_stays_on_its_spot_at_any_frame_rate(voyage, rate):
    body = voyage.board(-3, 2, node=type(voyage.root)("rider"))
    voyage.sail(0.2, (10, 0, 0), (30, 0, 0), rate)
    for _ in range(20):
        voyage.sail(1 / rate, (10, 0, 0), (30, 0, 0), rate)
        assert voyage.aboard(body.node.get_pos()) == pytest.approx((-3, 2, 0), abs=0.005)


@pytest.mark.parametrize("voxel_size", [1, 0.25])
def test_it_walks_on_deck_up_a_step_and_into_a_wall(make_world, voxel_size):
    voyage = Voyage(make_world, voxel_size)
    n = voyage.per_voxel
    voyage.ship[n : 3 * n, -n:n, 0 : max(n // 2, 1)] = "slab" if n == 1 else "planks"
    voyage.root.set_h(30)
    body = voyage.board(-3, 0, walk=(2 * math.cos(math.pi / 6), 1, 0))
    voyage.sail(1, (0, -6, 0))
    voyage.sail(3, (0, -6, 0))
    x, y, z = voyage.aboard(body.position)
    assert (x, z, abs(y) < 0.5) == (pytest.approx(2.7), pytest.approx(0.5), True)
    assert (body.velocity, body.blocked[0]) == (pytest.approx((0, -6, 0), abs=1e-3), True)


@pytest.mark.parametrize("air_control", [0, 3])
def test_a_jump_keeps_the_ships_momentum(voyage, air_control):
    body = voyage.board(-2, air_control=air_control)
    voyage.sail(0.5, (0, 5, 2))
    body.jump()
    voyage.sail(0.3, (0, 5, 2))
    assert (voyage.aboard(body.position), body.on_ground) == (pytest.approx((-2, 0, 1.29), abs=1e-3), False)
    voyage.sail(0.5, (0, 5, 2))
    assert voyage.aboard(body.position) == pytest.approx((-2, 0, 0), abs=1e-3)
    body.jump()
    voyage.sail(0.1, (0, 5, 2))
    voyage.sail(0.3)  # the ship stops, and the jumper does not
    assert voyage.aboard(body.position)[1] == pytest.approx(1.5, abs=1e-3)


@pytest.mark.parametrize("careful", [False, True])
@pytest.mark.parametrize("deck", [4.6, 5, 5.4])
def test_it_walks_off_onto_a_quay_is_left_behind_and_boards_again(voyage, deck, careful):
    voyage.land[-12:-4, -20:20, 0:5] = "stone"
    voyage.root.set_z(deck)
    body = voyage.board(-2, walk=(-3, 0, 0), careful=careful)
    voyage.sail(1.5, (0, 1, 0))
    body.walk = (0, 0, 0)
    voyage.sail(1, (0, 1, 0))
    assert (body.position[0] < -5, body.position[2]) == (True, pytest.approx(5))
    assert (body.velocity, body.moving_world) == ((0, 0, 0), None)
    body.walk = (3, 0, 0)
    voyage.sail(1.5, (0, 1, 0))
    assert (body.position[2], body.moving_world) == (pytest.approx(deck), voyage.ship)


@pytest.mark.parametrize("speed", [3, 300])
def test_only_a_careless_body_walks_overboard(voyage, speed):
    careful, careless = voyage.board(careful=True), voyage.board()
    careful.walk = careless.walk = (-speed, 0, 0)
    voyage.sail(3, (0, 3, 0), (10, 0, 0))
    assert (careful.position[2], careless.position[2]) == pytest.approx((5, 0))
    assert careless.moving_world is None


def test_a_hull_pushes_a_body_on_land_but_never_into_the_lands_walls(voyage):
    voyage.land[10, -9:9, 0:4] = "stone"
    voyage.root.set_z(1)
    tick(1 / 60)
    body = spawn(voyage.land, (6, 0, 0))
    voyage.sail(1, (4, 0, 0))
    assert body.position == pytest.approx((8.3, 0, 0), abs=1e-4)
    voyage.sail(0.5, (4, 0, 0))
    assert body.position == pytest.approx((9.7, 0, 0))


def test_solid_bodies_stack_and_push_on_deck_without_entering_its_walls(voyage):
    crate, top = (voyage.board(-3, 3, z, solid=True, width=1, height=1) for z in (0, 1))
    queue = [voyage.board(x, solid=True) for x in (0, 1, 2)]
    for body in queue:
        body.walk = (3, 0, 0)
    for _ in range(120):
        voyage.sail(1 / 60, (0, 2, 0.5))
        assert voyage.aboard(queue[-1].position)[0] < 2.7 + 1e-6
    assert (top.position[2] - crate.position[2], top.on_ground) == (pytest.approx(1), True)
    assert overlap_depths(queue).max() < 0.05


def test_riders_go_along_when_the_ship_teleports_or_the_origin_moves(voyage):
    body, ashore = voyage.board(1, 1), spawn(voyage.land, (10, 10, 0))
    voyage.root.set_pos_hpr((20, 20, 3), (180, 0, 0))
    tick(1 / 60)
    assert (body.position, body.velocity) == (pytest.approx((19, 19, 3), abs=1e-5), pytest.approx((0, 0, 0)))
    voyage.land.on_rebase.connect(lambda event: voyage.root.set_pos(voyage.root.get_pos() + event.shift))
    voyage.land.rebase((64, 0, 0))
    wait(0.2)
    assert (body.position, ashore.position) == (pytest.approx((19, 19, 3), abs=1e-5), (10, 10, 0))


def test_a_ship_that_moved_while_bodies_were_paused_takes_its_riders_along(voyage):
    body = voyage.board(1, 1)
    voyage.land.bodies.paused = True
    voyage.sail(1, (3, 0, 0))
    voyage.land.bodies.paused = False
    wait(0.2)
    assert (body.position, body.velocity) == (pytest.approx((4, 1, 5), abs=1e-4), pytest.approx((0, 0, 0)))


def test_a_rider_waits_and_is_carried_while_the_ship_is_not_loaded(voyage):
    body = voyage.board(1, 1)
    voyage.viewer.remove()
    voyage.ship.settle()
    voyage.sail(1, (3, 0, 0))
    assert (body.waiting, body.position) == (True, pytest.approx((4, 1, 5), abs=1e-4))


@pytest.mark.parametrize(
    "end",
    [
        lambda voyage: voyage.ship.close(),
        lambda voyage: voyage.land.bodies.remove_moving_world(voyage.ship),
        lambda voyage: voyage.root.set_scale(1, 2, 1),
        lambda voyage: voyage.root.set_scale(1e-9),
    ],
)
def test_riders_fall_when_the_ship_goes_or_is_distorted(voyage, end):
    body = voyage.board()
    voyage.land.bodies.add_moving_world(voyage.ship)  # again
    end(voyage)
    wait(1)
    assert (body.position, body.moving_world) == (pytest.approx((0, 0, 0)), None)


def test_a_world_that_cannot_carry_bodies_is_refused_with_the_reason(voyage, make_world):
    add = voyage.land.bodies.add_moving_world
    with pytest.raises(TypeError, match="VoxelWorld"):
        add(voyage.root)
    with pytest.raises(ValueError, match="its own"):
        add(voyage.land)
    with pytest.raises(ValueError, match="bounds"):
        add(make_world(at=None))
    with pytest.raises(ValueError, match="16 times"):
        add(make_world(at=None, bounds=((0, 0, 0), (8, 8, 8)), voxel_size=0.01))


def test_a_game_with_plain_bodies_loads_none_of_the_rest():
    code = """
import sys, esper, voxelecs
from voxelecs.features.physics.kernels import body_index
with voxelecs.VoxelWorld(voxelecs.Flat(), chunk_size=16) as world:
    esper.create_entity(voxelecs.Body(world, (0, 0, 0)))
    voxelecs.tick(0.1)
    assert world.entities_near((0, 0, 0), 1)
assert body_index.build_index._compiled is None
assert not [name for name in sys.modules if name.endswith(("panda3d", "decks", "moving_worlds"))]
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_spinning_ship_leaves_a_distant_body_alone(make_world):
    """Seen from the ship, which makes half a turn in each step, the body crosses it."""
    land, ship = make_world(at=(999, 999, 0)), make_world(Empty(), bounds=((-1, -1, 0), (1, 1, 2)))
    ship[-1:1, -1:1, 0:2] = "planks"
    land.bodies.add_moving_world(ship)
    body = spawn(land, (999, 999, 0))
    for frame in range(1, 13):
        ship.root.set_h(45 * frame)
        tick(1 / 240)
    assert body.position == (999, 999, 0)


def test_a_saved_rider_is_on_deck_again_though_the_ship_loads_after_it(make_world, tmp_path):
    def open_worlds():
        land = make_world(at=None, path=tmp_path / "land.db")
        ship = make_world(Empty(), at=None, bounds=((-2, -2, 0), (2, 2, 4)))
        ship[-2:2, -2:2, 0] = "planks"
        ship.root.set_z(5)
        land.bodies.add_moving_world(ship)
        land.add_viewer((0, 0, 0), 16, meshes=False)
        land.settle()
        tick(0.2)
        ship.add_viewer((0, 0, 0), 16, meshes=False)
        ship.settle()
        return land, ship

    land, ship = open_worlds()
    esper.create_entity(Body(land, (0, 0, 6)), Persistent())
    tick(0.2)
    land.close()
    ship.close()
    _, ship = open_worlds()
    tick(0.2)
    ((_, body),) = esper.get_component(Body)
    assert body.moving_world is ship
    assert body.position == pytest.approx((0, 0, 6))


@pytest.mark.parametrize("game_shifts_it", [False, True])
def test_a_ship_keeps_its_place_when_the_origin_moves(voyage, game_shifts_it):
    root = voyage.root
    if game_shifts_it:
        voyage.land.on_rebase.connect(lambda event: root.set_pos(root.get_pos() + event.shift))
    body = voyage.board(1, 1)
    voyage.sail(0.5, (4, 0, 0))
    voyage.sail(0.5)
    before = body.position
    voyage.land.rebase((64, -32, 16))
    voyage.sail(0.5)
    assert body.position == pytest.approx(before, abs=1e-3)
    assert body.moving_world is voyage.ship


def test_putting_a_ship_in_place_before_the_first_tick_throws_nobody(voyage):
    voyage.root.set_x(6)
    body = spawn(voyage.land, (6, 0, 5))
    voyage.sail(1)
    assert body.position == pytest.approx((6, 0, 5), abs=1e-3)

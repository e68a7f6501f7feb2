import itertools
from collections import Counter

import esper
import numpy as np
import pytest
from panda3d.core import LQuaternion, LVector3, TransformState

from tests.support.debris import BOX, Yard
from voxelecs import Body, Piece

ABOVE = np.s_[-20:20, -20:20, 0:28]


def put(piece, position, hpr=(0, 0, 0)):
    piece.body.set_transform(TransformState.make_pos_hpr(position, tuple(hpr)))


def census(world):
    return Counter(world.blocks.type_of(block) for block in world[ABOVE][world[ABOVE] > 0].tolist())


def test_a_piece_that_has_not_moved_goes_back_exactly(yard):
    world, blocks = yard.world, yard.world.blocks
    world[-2:3, -2:3, 15], world[-2:3, 2, 16], world[0, 0, 16] = "planks", blocks.ensure("fence"), "stairs@90"
    world[1, 0, 16], world[-1, 0, 16], world[0, -1, 16] = (
        blocks.ensure("door"),
        blocks.ensure("chest"),
        "fern",
    )
    world.data[-1, 0, 16] = {"gold": 9}
    before, piece = world[ABOVE], yard.drop()
    landing = yard.debris.solidify(piece)
    assert np.array_equal(world[ABOVE], before)
    assert world.data[-1, 0, 16] == {"gold": 9}
    assert (len(landing.placed), len(landing.replaced), len(landing.left_out)) == (35, 0, 0)
    assert (esper.get_component(Piece), yard.physics.get_num_rigid_bodies()) == ([], 0)
    with pytest.raises(ValueError, match="not among the pieces"):
        yard.debris.solidify(piece)


def test_all_24_orientations_turn_cells_states_and_data_and_lose_nothing(yard):
    world, blocks, seen = yard.world, yard.world.blocks, set()
    trunk, torch, chest, door = map(blocks.ensure, ("trunk", "torch", "chest", "door"))
    steps = np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)])
    faces = dict(zip(("east", "west", "north", "south", "up", "down"), map(tuple, steps), strict=True))
    for hpr in itertools.product(range(0, 360, 90), repeat=3):
        turn = LQuaternion()
        turn.set_hpr(hpr)
        matrix = np.round([turn.xform(LVector3(*axis)) for axis in np.eye(3)]).astype(int)
        if matrix.tobytes() in seen:
            continue
        seen.add(matrix.tobytes())
        world[0:4, 0, 10], world[0, 0, 10], world[0, 1, 10], world[3, 0, 11] = "brick", "lamp", trunk, door
        world[2, 1, 10], world[1, -1, 10] = blocks.state(torch, facing="north"), chest
        world.data[1, -1, 10] = "gold"
        before, piece = census(world), yard.drop()
        put(piece, (0.2, 0.4, 14.1), np.add(hpr, (11, -14, 9)).tolist())
        placed = yard.debris.solidify(piece).placed
        assert census(world) == before

        (lamp,) = world.query.find("lamp", *BOX)
        log, light, box = (
            tuple((lamp + step @ matrix).tolist()) for step in ((0, 1, 0), (2, 1, 0), (1, -1, 0))
        )
        assert blocks.properties(world[log])["axis"] == "xyz"[np.abs(matrix[2]).argmax()]
        assert faces[blocks.properties(world[light])["facing"]] == tuple(matrix[1])
        assert (blocks.type_of(world[box]), world.data[box]) == ("chest", "gold")
        if matrix[2, 2]:
            assert faces[blocks.properties(world[box])["facing"]] == tuple(-matrix[1])
        assert np.abs(placed.cells.mean(axis=0) + 0.5 - (0.2, 0.4, 14.1)).max() < 1.2
        world.set_many(placed.cells, "air")
    assert len(seen) == 24


def test_a_piece_is_shifted_to_fit_and_reports_the_plants_and_water_that_it_replaces(yard):
    world = yard.world
    world[0:2, 0:2, 9] = "brick"
    piece = yard.drop()
    world[0, 0, 0], world[1, 0, 0] = "fern", "water"
    put(piece, (1, 1, -0.2))
    landing = yard.debris.solidify(piece)
    assert (landing.placed.lo, landing.replaced.names.tolist()) == ((0, 0, 0), ["fern", "water"])
    assert (world[-4:4, -4:4, -1] == world.blocks["stone"]).all()


def test_with_no_room_nothing_changes_unless_forced_and_then_the_rest_is_reported(yard):
    world, landings = yard.world, []
    yard.debris.on_solidified.connect(landings.append)
    world[0:9, 0, 20] = "brick"
    world.data[4, 0, 20], world.data[0, 0, 20] = "middle", "end"
    piece = yard.drop()
    world[2:7, -6:6, 0:14], world[2:4, 0, 6], world[5:7, 0, 6] = "iron_ore", "air", "air"
    put(piece, (4.5, 0.5, 6.5))
    before = world[ABOVE]
    assert yard.debris.solidify(piece) is None
    assert (np.array_equal(world[ABOVE], before), yard.debris.pieces, landings) == (True, [piece], [])
    landing = yard.debris.solidify(piece, force=True)
    assert (landing.left_out.data, len(landing.placed), landings) == ({(4, 0, 6): "middle"}, 8, [landing])
    assert (world[ABOVE][before > 0] == before[before > 0]).all()
    assert (world.data[0, 0, 6], (4, 0, 6) in world.data) == ("end", False)


@pytest.mark.parametrize("obstacle", ["body", "data", "bounds", "piece"])
def test_a_piece_keeps_clear_of_what_else_is_there(server, obstacle):
    yard = Yard(server(bounds=((-8, -8, -8), (4 if obstacle == "bounds" else 9, 8, 16))))
    yard.world[0, 0, 9] = "brick"
    piece = yard.drop()
    if obstacle == "body":
        esper.create_entity(Body(yard.world, (4.5, 0.5, 0)))
    elif obstacle == "piece":
        yard.world[4, 0, 9] = "planks"
        put(yard.drop(), (4.6, 0.5, 0.5))
        yard.frames(1)
    elif obstacle == "data":
        yard.world[4, 0, 0], yard.world.data[4, 0, 0] = "fern", "rare"
    put(piece, (4.3, 0.5, 0.5))
    assert yard.debris.solidify(piece).placed.lo == (3, 0, 0)


def test_a_heap_becomes_voxels_by_itself_from_the_bottom_up_and_keeps_every_block(server):
    yard, rng = Yard(server(), solidify_after=0.5), np.random.default_rng(4)
    world = yard.world
    for level in range(6):
        x, y = rng.integers(-1, 2, 2).tolist()
        world[x - 2 : x + 2, y - 1 : y + 2, 3 + 3 * level] = ("brick", "planks")[level % 2]
    before = census(world)
    yard.debris.detach_all(world.query.islands(*BOX), spin=(0.3, 0, 0.5))
    yard.until(lambda: not yard.debris.pieces, 1800)
    assert (census(world), world.query.islands(*BOX)) == (before, [])


def test_a_piece_that_lands_on_its_flowers_becomes_voxels_and_keeps_them(server):
    yard = Yard(server(), solidify_after=0)
    world = yard.world
    world[0:3, 0:3, 4], world[1, 1, 5] = "grass", "flower_red"
    put(yard.drop(), (0, 0, 1), (0, 0, 180))
    yard.until(lambda: not yard.debris.pieces)
    assert (sum(census(world).values()), np.count_nonzero(world[-4:4, -4:4, 0])) == (10, 1)


def test_a_piece_in_the_air_never_becomes_voxels_by_itself(server):
    yard = Yard(server(), gravity=(0, 0, 0), solidify_after=0)
    yard.world[0, 0, 9] = "brick"
    piece = yard.drop()
    yard.frames(30)
    assert (yard.debris.pieces, piece.at_rest) == ([piece], True)
    yard.world[0, 0, 0:9] = "log"  # until something comes to hold it
    yard.frames(3)
    assert yard.world.blocks.name(yard.world[0, 0, 9]) == "brick"

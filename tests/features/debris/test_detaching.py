import math

import esper
import numpy as np
import pytest
from panda3d.core import BitMask32, CS_yup_left, NodePath, TransformState

from tests.support.debris import BOX, Yard
from voxelecs import Debris, Empty, Piece, ScenePresenter, UsageError, tick


def test_an_island_falls_on_a_server_and_rests_on_the_ground(yard):
    world = yard.world
    world[-2:2, -1:2, 10:12], world[0, 0, 12] = "brick", "slab"
    piece = yard.drop()
    assert not world[-20:20, -20:20, 0:28].any()
    assert esper.component_for_entity(piece.entity, Piece) is piece
    assert (yard.debris.pieces, piece.mass) == ([piece], 24.5)
    start = piece.position
    assert start == pytest.approx((0.5 / 49, 0.5, 11 + 1.25 / 49))
    yard.until(lambda: piece.at_rest)
    assert piece.position == pytest.approx((start[0], 0.5, start[2] - 10), abs=0.05)
    assert world.to_voxel(piece.node.get_pos(NodePath())) == pytest.approx(piece.position)


@pytest.mark.parametrize("velocity", [(0, 0, 0), (14, 0, 0)])
def test_with_no_budget_at_all_it_falls_freely_from_the_first_frame_and_lands(server, velocity):
    yard = Yard(server(budget_ms=0))
    world = yard.world
    world[-12:-8, 0:3, 20], world[-10, 1, 0:20], world[6, 6, 3] = "brick", "log", "dirt"
    yard.debris.detach(*world.query.islands(*BOX))  # so that the cells of the pillar have been built
    yard.colliders.keep_box(yard.debris.pieces[0].body, *BOX)
    world[-10, 1, 0:20] = "air"
    piece, heights = yard.drop(velocity=velocity), []
    for _ in range(80):
        heights.append(piece.position[2])
        yard.frames(1)
    assert np.diff(heights) == pytest.approx(-20 * np.arange(1, 80) / 3600, abs=1e-4)
    yard.frames(40)
    assert piece.position[2] > 0.4


def test_a_piece_slides_down_a_shaft_of_its_own_width(yard):
    yard.world[-2:3, -2:3, 0:8], yard.world[-1:2, -1:2, 0:8] = "stone", "air"
    yard.world[-1:2, -1:2, 8:10] = "brick"
    piece = yard.drop()
    yard.until(lambda: piece.at_rest)
    assert piece.position[2] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("change", ["detached", "mined", "grown", "propped", "unloaded"])
def test_an_island_that_is_out_of_date_changes_nothing(yard, change):
    world = yard.world
    world[0:3, 0, 5] = "brick"
    (island,) = world.query.islands(*BOX)
    if change == "detached":
        yard.debris.detach(island)
    elif change == "unloaded":
        world.eye.position = (900, 0, 0)
        world.settle()
    else:
        world[{"mined": (0, 0, 5), "grown": (0, 0, 6), "propped": np.s_[0, 0, 0:5]}[change]] = (
            "air" if change == "mined" else "stone"
        )
    assert yard.debris.detach(island) is None
    assert len(yard.debris.pieces) == (change == "detached")
    assert np.count_nonzero(world[0:3, 0, 5]) == {"detached": 0, "mined": 2}.get(change, 3)


def test_a_piece_takes_the_states_and_data_of_now_and_leaves_its_water(yard):
    world, blocks = yard.world, yard.world.blocks
    world[0, 0, 5], world[1, 0, 5] = blocks.ensure("furnace"), blocks.state(blocks.ensure("chest"), water=8)
    world.data[1, 0, 5] = ["coal"]
    (island,) = world.query.islands(*BOX)
    world.set_state((0, 0, 5), lit=True)
    world.data[1, 0, 5] = ["gold"]
    (piece,) = yard.debris.detach_all([island, island])
    model = yard.debris.model_of(piece)
    assert model.names.tolist() == ["furnace[facing=south,lit=true]", "chest[facing=south,water=0]"]
    assert (model.lo, model.data) == ((0, 0, 5), {(1, 0, 5): ["gold"]})
    assert (world[0:2, 0, 5].tolist(), (1, 0, 5) in world.data) == ([0, blocks["water"]], False)


def test_undo_and_redo_never_bring_a_pieces_blocks_back(yard):
    world = yard.world
    with world.batch():
        world[0, 0, 0:6], world[-3:4, -3:4, 6] = "leaves", "iron_ore"
    world.edit.explode((0.5, 0.5, 4), 4, 3)
    yard.drop()
    for step in (world.undo, world.undo, world.redo, world.redo):
        assert step()
        assert world.query.count("iron_ore", *BOX) == 0
    with pytest.raises(UsageError, match="batch"), world.batch():
        yard.debris.detach_all([])


def test_a_failure_half_way_leaves_the_voxels_and_no_piece(yard, monkeypatch):
    yard.world[0, 0, 5] = yard.world[4, 0, 5] = "brick"
    calls, boxes_of = iter([lambda ids: boxes_of(ids), lambda ids: 1 / 0]), yard.colliders.boxes_of
    monkeypatch.setattr(yard.colliders, "boxes_of", lambda ids: next(calls)(ids))
    with pytest.raises(ZeroDivisionError):
        yard.debris.detach_all(yard.world.query.islands(*BOX))
    assert (yard.world.query.count("brick", *BOX), esper.get_component(Piece)) == (2, [])


@pytest.mark.parametrize("case", ["small voxels", "turned root", "mirrored axes", "far away"])
def test_a_piece_moves_alike_however_the_world_lies_in_the_scene(server, case):
    def flight(world, x=0):
        down = np.subtract(world.to_scene((x, 0, -20)), world.to_scene((x, 0, 0)))
        yard = Yard(world, tuple(down))
        world[x : x + 4, 0, 12], world[x, 0:2, 12:14] = "brick", "stone"
        piece = yard.drop(((x - 9, -9, -2), (x + 9, 9, 20)), velocity=(2, 1, 0), spin=(0, 0, 1))
        yard.frames(30)
        state = [*np.subtract(piece.position, (x, 0, 0)), *piece.rotation, *piece.velocity, *piece.spin]
        top = yard.physics.ray_test_closest(
            *(world.to_scene(np.add(piece.position, (-0.7, -0.3, z))) for z in (5, -5))
        )
        assert top.get_node() == piece.body
        state.append(world.to_voxel(top.get_hit_pos())[2])
        yard.until(lambda: piece.at_rest)
        assert 0.4 < piece.position[2] < 1.5
        world.close()
        return state

    expected, x = flight(server()), 5_000_000 * (case == "far away")
    world = server(at=(x, 0, 8), voxel_size=0.25 if case == "small voxels" else 1)
    world.rebase((x, 0, 0))
    if case == "turned root":
        world.root.set_pos_hpr_scale((30, -9, 4), (40, 70, 10), (3, 3, 3))
    elif case == "mirrored axes":
        world.resource(ScenePresenter).frame.enter(NodePath(), CS_yup_left)
    assert flight(world, x) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("move", ["rebase", "jump", "resize"])
def test_pieces_keep_their_places_and_speeds_when_the_world_is_moved(yard, move):
    world, started = yard.world, []
    yard.debris.on_started.connect(started.append)
    world[0:2, 0:2, 2] = "brick"
    lying = yard.drop()
    yard.until(lambda: lying.at_rest)
    world[8:10, 0:2, 12] = "brick"
    falling = yard.drop()
    yard.frames(20)
    before = falling.position, falling.velocity
    if move == "rebase":
        world.rebase((100, -3, 7))
        yard.physics.do_physics(0)
    else:
        world.root.set_pos_hpr_scale((50, 0, 9), (90, 0, 0), (1 + (move == "resize"),) * 3)
        tick(0)
    assert np.allclose((falling.position, falling.velocity), before, atol=1e-3)
    yard.until(lambda: falling.at_rest)
    assert np.allclose((lying.position, falling.position), [(1, 1, 0.5), (9, 1, 0.5)], atol=0.1)
    assert len(started) == (4 if move == "resize" else 2)


def test_a_piece_falls_under_a_root_that_glides(yard):
    yard.world[0, 0, 12] = "brick"
    piece = yard.drop()
    for frame in range(45):
        yard.world.root.set_x(0.01 * frame)
        yard.frames(1)
    assert piece.position[2] == pytest.approx(12.5 - 10 * 0.75**2, abs=0.2)


@pytest.mark.parametrize("how", ["remove", "delete the entity", "dig"])
def test_a_sleeping_piece_falls_when_what_it_lay_on_goes(yard, how):
    yard.world[0:3, 0:3, 1], yard.world[0:3, 0:3, 3] = "brick", "planks"
    lower, upper = yard.debris.detach_all(yard.world.query.islands(*BOX))
    yard.until(lambda: not upper.body.is_active())
    if how == "dig":
        yard.world[-2:5, -2:5, -1] = "air"
    else:
        yard.debris.remove(lower) if how == "remove" else esper.delete_entity(lower.entity)
    yard.frames(60)
    assert upper.position[2] == pytest.approx(0.5, abs=0.06)
    assert (lower.body is None) == (how != "dig")


def test_a_push_throws_near_pieces_away(yard):
    yard.world[2, 0, 9] = yard.world[12, 0, 9] = "brick"
    near, far = yard.debris.detach_all(yard.world.query.islands(*BOX))
    yard.debris.push((0.5, 0.5, 9.5), 8, 12)
    yard.frames(1)
    assert (near.velocity[0], far.velocity[0]) == pytest.approx((9, 0), abs=0.01)


def test_a_piece_that_falls_out_of_the_bounds_is_deleted_and_reported(server):
    yard, lost = Yard(server(Empty(), bounds=((-8, -8, 0), (8, 8, 16)))), []
    yard.debris.on_lost.connect(lost.append)
    yard.world[0, 0, 4] = "brick"
    piece = yard.drop(velocity=(0, 0, -60))
    yard.until(lambda: lost)
    assert (lost, esper.get_component(Piece), piece.position[2] < -128) == ([piece], [], True)
    assert yard.physics.get_num_rigid_bodies() == 0


@pytest.mark.parametrize("what", ["debris", "colliders", "world"])
def test_closing_takes_bodies_and_nodes_away(yard, what):
    yard.world[0, 0, 4] = "brick"
    piece, root = yard.drop(), yard.world.root
    body = piece.body
    for _ in range(2):
        getattr(yard, what).close()
    assert body not in yard.physics.get_rigid_bodies()
    assert (piece.body, root.find("**/piece").is_empty()) == (None, True)
    with pytest.raises(UsageError, match="closed"):
        yard.debris.detach_all([])
    if what != "world":
        again = Yard(yard.world)
        again.until(lambda: piece.at_rest)
        assert piece.position[2] == pytest.approx(0.5, abs=0.05)


def test_a_handler_of_closing_may_close_the_colliders_again(yard):
    calls = []
    yard.colliders.on_closing.connect(lambda _: calls.append(yard.colliders.close()))
    yard.colliders.close()
    assert len(calls) == 1


def test_an_island_that_is_too_long_for_a_piece_stays_in_the_world(server):
    yard = Yard(server())
    yard.world[0:520, 0, 4] = yard.world[0:3, 0, 8] = "brick"
    yard.world[-2:522, -2:3, 0:12]  # loads it
    islands = yard.world.query.islands((-2, -2, 0), (522, 3, 12))
    assert [piece.size for piece in yard.debris.detach_all(islands)] == [(3, 1, 1)]
    assert (len(islands), np.count_nonzero(yard.world[0:520, 0, 4])) == (2, 520)


def test_two_worlds_in_two_esper_contexts_keep_their_own_pieces(server, esper_context):
    first, second = Yard(server()), Yard(server())
    esper.switch_world("other")
    third = Yard(server())
    for yard in (first, second, third):
        yard.world[0, 0, 4] = "brick"
        yard.drop()
    assert len(esper.get_component(Piece)) == 1
    first.debris.close()
    first.debris = Debris(first.colliders)
    first.world.settle()
    assert [len(yard.debris.pieces) for yard in (first, second, third)] == [1, 1, 1]
    with pytest.raises(ValueError, match="not among the pieces"):
        first.debris.solidify(second.debris.pieces[0])


def test_settings_reach_the_body_and_bad_ones_are_refused(server):
    yard = Yard(server(), density=3, friction=0.25, mask=BitMask32.bit(4))
    yard.world[0:2, 0, 4] = "brick"
    body = yard.drop().body
    assert (body.get_mass(), body.get_friction(), body.get_into_collide_mask()) == (6, 0.25, BitMask32.bit(4))
    for name, value in {"density": 0, "friction": -1, "mask": 4, "solidify_after": -1, "force": 1}.items():
        with pytest.raises((TypeError, ValueError), match=name):
            Debris(yard.colliders, **{name: value})
    with pytest.raises(TypeError, match="attach_bullet"):
        Debris(yard.physics)
    with pytest.raises(UsageError, match="already"):
        Debris(yard.colliders)
    with pytest.raises(TypeError, match="island"):
        yard.debris.detach([])
    with pytest.raises(ValueError, match="velocity"):
        yard.debris.detach_all([], (math.nan, 0, 0))
    with pytest.raises(ValueError, match="inverted"):
        yard.colliders.keep_box(body, (1, 1, 1), (0, 0, 0))


def test_falling_with_no_window_does_not_pile_up_transforms(yard):
    yard.world[0:2, 0:2, 28] = "brick"
    (piece,) = yard.debris.detach_all(yard.world.query.islands((-8, -8, 20), (8, 8, 32)))
    TransformState.garbage_collect()
    before = TransformState.get_num_states()
    yard.frames(80)
    assert piece.position[2] < 20
    assert TransformState.get_num_states() < before + 20

import zlib

import esper
import numpy as np
import pytest

from tests.support.debris import BOX, Yard
from voxelecs import EntityError, Persistent, Piece


def state_of(piece):
    return [*piece.position, *piece.rotation, *piece.velocity, *piece.spin, piece.mass]


def throw(yard):
    world = yard.world
    world[0:3, 0, 20], world[0, 0, 21] = world.blocks.add("marble"), world.blocks.ensure("furnace")
    world.set_state((0, 0, 21), facing="east", lit=True)
    world.data[0, 0, 21] = {"fuel": 3}
    piece = yard.drop(velocity=(3, 0, 0), spin=(0, 0, 2))
    yard.frames(20)
    return piece


def test_a_falling_piece_goes_on_after_a_restart_and_after_a_run_with_no_bullet(server, tmp_path):
    path = tmp_path / "world.db"
    yard = Yard(server(path=path))
    piece = throw(yard)
    yard.physics.do_physics(1 / 60)  # with no tick after it
    place, names = tuple(piece.body.get_transform().get_pos()), yard.debris.model_of(piece).names.tolist()
    yard.world.close()
    assert piece.position == pytest.approx(place)

    with server(path=path) as plain:
        assert (len(esper.get_component(Persistent)), esper.get_component(Piece)) == (1, [])
        plain[9, 9, 0] = "glass"
    with server(path=path) as lacking:  # nor does a run that lacks its blocks lose them
        Yard(lacking).world.settle()

    yard = Yard(server(path=path))
    yard.world.blocks.add("marble"), yard.world.blocks.ensure("furnace")
    yard.world.settle()
    (back,) = yard.debris.pieces
    assert state_of(back) == pytest.approx(state_of(piece), abs=1e-4)
    assert back.body.get_linear_velocity().z == pytest.approx(-20 * 22 / 60, abs=0.01)
    assert yard.debris.model_of(back).names.tolist() == names
    yard.until(lambda: back.at_rest)
    assert list(yard.debris.solidify(back).placed.data.values()) == [{"fuel": 3}]


def test_every_save_has_the_voxels_or_the_piece_and_never_both(server, tmp_path, monkeypatch):
    monkeypatch.setattr("voxelecs.voxels.saver._MAX_UNSAVED", 0)  # each edit starts a save
    yard = Yard(server(path=tmp_path / "world.db"))
    world, saved = yard.world, []
    world.changes.saving.connect(
        lambda _: saved.append((world.query.count("brick", *BOX), len(esper.get_component(Piece))))
    )
    world[-2:2, 0, 9] = "brick"
    world.save().result()
    piece = yard.drop()
    world.saves.backup(tmp_path / "falling.db").result()
    yard.debris.solidify(piece)
    world.saves.backup(tmp_path / "landed.db").result()
    world.close()
    assert set(saved) == {(4, 0), (0, 1)}
    for name, expected in (("falling.db", (0, 1)), ("landed.db", (4, 0))):
        with server(path=tmp_path / name) as copy:
            debris = Yard(copy).debris
            copy.settle()
            assert (copy.query.count("brick", *BOX), len(debris.pieces)) == expected


def test_pieces_leave_and_return_with_their_chunk_and_a_stack_stays_one(yard):
    world = yard.world
    world[0:3, 0:3, 1], world[0:3, 0:3, 3] = "brick", "planks"
    old = yard.debris.detach_all(world.query.islands(*BOX))
    yard.until(lambda: old[1].at_rest)
    world.eye.position = (900, 0, 0)
    world.settle()
    assert (yard.debris.pieces, esper.get_component(Piece), yard.physics.get_num_rigid_bodies()) == (
        [],
        [],
        0,
    )
    world.eye.position, world.budget_ms = (0, 0, 0), 0
    yard.until(lambda: len(yard.debris.pieces) == 2 and all(piece.at_rest for piece in yard.debris.pieces))
    assert np.allclose(sorted(piece.position[2] for piece in yard.debris.pieces), (0.5, 1.5), atol=0.06)


def test_a_piece_waits_at_unloaded_space_and_is_saved_with_its_speed(server, tmp_path):
    yard = Yard(server(path=tmp_path / "world.db"), gravity=(0, 0, 0))
    yard.world[0, 0, 9] = "brick"
    piece = yard.drop(velocity=(40, 0, 0))
    yard.frames(120)
    stop = piece.position[0]
    assert (20 < stop < 64, piece.at_rest, piece.velocity) == (True, False, pytest.approx((40, 0, 0)))
    yard.world.close()
    yard = Yard(server(path=tmp_path / "world.db", at=(stop, 0, 8)), gravity=(0, 0, 0))
    yard.frames(20)
    assert yard.debris.pieces[0].position[0] > stop + 8


@pytest.mark.parametrize(
    "damage",
    [
        {"voxels": b"?"},
        {"size": (9, 9, 9)},
        {"size": (1, 1, 3000), "voxels": zlib.compress(b"\1\0" * 3000), "data": ()},
        {"size": (290, 290, 290)},
        {"palette": ()},
        {"palette": (("air", False),) * 2},
        {"mass": -1.0},
        {"rotation": (0.0,) * 4},
        {"position": (2.0**30, 0.0, 0.0)},
        {"data": (((0, 0, 0), "[" * 100_000),)},
        {"data": (((0, 0, 0), "NaN"),)},
        {"data": (((0, 0, 0), f'"{"x" * 2**20}"'),)},
        {"data": (((2, 0, 1), "1"),)},
        {"data": (((-1, 0, 0), "1"),)},
    ],
)
def test_a_damaged_piece_is_reported_and_kept(yard, damage):
    piece = throw(yard)
    yard.debris.close()
    vars(piece).update(damage)
    again = Yard(yard.world)
    yard.world.settle()
    assert [type(event.error) for event in again.errors] == [EntityError]
    assert (again.debris.pieces, len(esper.get_component(Piece))) == ([], 1)

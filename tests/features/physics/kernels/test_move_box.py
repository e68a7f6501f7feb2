import math

import numpy as np
import pytest

from tests.support.terrain_queries import Terrain, slow_slide

FLOOR = ((-32, -32, -1), (32, 32, 0), "stone")
NAMES = ["stone", "slab", "stairs", "stairs@270", "water", "fern"]


def person(x, y, z):
    return (x - 0.3, y - 0.3, z), (x + 0.3, y + 0.3, z + 1.8)


def test_random_moves_agree_with_meeting_every_box():
    rng = np.random.default_rng(0)
    terrain = Terrain.scattered(rng, NAMES, 0.1)
    stopped = 0
    for _ in range(400):
        lo = rng.uniform(-15, 13, 3)
        hi, motion = lo + rng.uniform(0.1, 2, 3), rng.normal(0, 2.5, 3) * (rng.random(3) < 0.85)
        if terrain.overlap(lo, hi) == 0:
            offset, blocked = slow_slide(terrain, lo, hi, motion)
            move = terrain.query.move_box(lo, hi, motion)
            assert move.offset == pytest.approx(offset, abs=1e-9)
            assert move.blocked == blocked
            below = offset - (0, 0, 1e-5)
            assert move.on_ground == (terrain.overlap(lo + below, hi + below) > 1e-6)
            stopped += bool(move.blocked)
    assert stopped > 60


@pytest.mark.parametrize("shift", [0, 2**30 - 64])
@pytest.mark.parametrize("size", [(0.6, 0.6, 1.8), (1, 1, 1)])
def test_a_long_clumsy_walk_never_enters_a_block(size, shift):
    rng = np.random.default_rng(1)
    terrain = Terrain.scattered(rng, NAMES, 0.15, shift=(shift, 0, 0))
    lo = next(
        v
        for v in rng.integers(-9, 9, (99, 3)) + np.array([shift, 0.0, 0])
        if not terrain.overlap(v, v + size)
    )
    climbs = 0
    for turn in range(600):
        motion = rng.integers(-4, 5, 3) / 4 if turn % 2 else rng.normal(0, 0.7, 3)
        move = terrain.query.move_box(lo, lo + size, motion, 0.6)
        lo = lo + move.offset
        assert terrain.overlap(lo, lo + size) < 2e-6
        assert move.offset[2] <= max(motion[2], 0) + 0.6 + 1e-6
        climbs += motion[2] <= 0 < move.offset[2]
    assert climbs


def test_a_box_slides_over_seams_and_along_walls():
    query = Terrain.of(FLOOR, ((-32, 1, 0), (32, 2, 3), "stone")).query
    move = query.move_box((0, 0, 0), (1, 1, 1), (20, 3, -1))
    assert move == ((20, 0, 0), (False, True, True), True)
    assert not query.move_box((0, 0, 0), (1, 1, 1), (-3.3, 0, 0)).blocked


def test_a_diagonal_move_meets_what_lies_on_its_line():
    query = Terrain.of(((5, 5, 0), (6, 6, 1), "stone")).query
    assert query.move_box((0, 0.2, 0), (1, 1.2, 1), (10, 10, 0)).offset == (4, 10, 0)


def test_a_box_steps_onto_slabs_and_stairs_but_not_walls():
    def walk(name, step):
        query = Terrain.of(FLOOR, ((0, 1, 0), (1, 2, 1), name)).query
        position = np.array([0.5, 0.5, 0])
        for _ in range(12):
            position += query.move_box(*person(*position), (0, 0.1, -0.1), step).offset
        return tuple(position[1:].round(9))

    assert walk("slab", 0.5) == (1.7, 0.5)
    assert walk("stairs", 0.6) == (1.7, 1)
    assert walk("stairs@180", 0.6) == walk("stone", 0.6) == walk("slab", 0) == (0.7, 0)
    assert walk("stone", 1) == (1.7, 1)


def test_a_step_needs_ground_and_headroom_and_lifts_no_more_than_it_must():
    slab = ((1, 0, 0), (2, 1, 1), "slab")
    low_roof, lintel = ((0, 0, 2), (1, 1, 3), "stone"), ((1, 0, 3), (2, 1, 4), "stone")
    assert Terrain.of(FLOOR, slab, low_roof).query.move_box(*person(0.5, 0.5, 0), (1, 0, 0), 1).blocked.x
    assert Terrain.of(slab).query.move_box(*person(0.5, 0.5, 0), (1, 0, 0), 1).blocked.x
    assert Terrain.of(FLOOR, slab, lintel).query.move_box(*person(0.5, 0.5, 0), (1, 0, 0), 2).offset == (
        1,
        0,
        0.5,
    )


def test_any_axis_can_be_up():
    query = Terrain.of(((0, -9, -9), (1, 9, 9), "stone"), ((-1, 2, -9), (0, 9, 9), "stone")).query
    move = query.move_box((-2, 0, 0), (0, 1, 1), (0.5, 3, 0), 1, up=(-1, 0, 0))
    assert move == ((-1, 3, 0), (True, False, False), True)


def test_positions_rounded_to_float32_neither_sink_nor_catch():
    query = Terrain.of(FLOOR, ((3, -9, 0), (4, 9, 3), "stone")).query
    move = query.move_box(*person(2.7001, 0, -0.0001), (1, 5, -1))
    assert move == ((0, 5, 0), (True, False, True), True)


def test_a_buried_box_can_walk_out():
    query = Terrain.of(FLOOR, ((0, 0, 0), (1, 1, 2), "sand")).query
    assert query.move_box(*person(0.5, 0.5, 0), (2, 0, -1)).offset == (2, 0, 0)


def test_unloaded_space_is_solid_and_space_beyond_the_bounds_is_air():
    query = Terrain.of().query
    assert query.move_box((0, 0, 0), (1, 1, 1), (99, 0, 0)).offset == (31, 0, 0)
    assert query.move_box(*person(0, 0, 50.5), (0.1, 0, -0.1)) == ((0, 0, 0), (True, False, True), True)
    bounded = Terrain.of(bounds=((-32,) * 3, (32,) * 3)).query
    assert bounded.move_box((0, 0, 0), (1, 1, 1), (99, 0, 0)) == ((99, 0, 0), (False,) * 3, False)


@pytest.mark.parametrize(
    ("arguments", "options", "word"),
    [
        (((0, 0, 0), (1, -1, 1), (0, 0, 0)), {}, "inverted"),
        (((0, 0, 0), (1, 1e-9, 1), (0, 0, 0)), {}, "thick"),
        (((0, 0, 0), (1, 1, 1), (0, math.nan, 0)), {}, "motion"),
        (((0, 0, 0), (1e4, 1e4, 1e4), (0, 0, 0)), {}, "limit"),
        (((0, 0, 0), (1, 1, 1), (1e9, 0, 0)), {}, "limit"),
        (((0, 0, 0), (1, 1, 1), (0, 0, 0), -1), {}, "step_height"),
        (((0, 0, 0), (1, 1, 1), (0, 0, 0)), {"up": (1, 1, 0)}, "up"),
    ],
)
def test_a_bad_move_is_refused_by_name(arguments, options, word):
    with pytest.raises(ValueError, match=word):
        Terrain.of().query.move_box(*arguments, **options)

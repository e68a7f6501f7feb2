"""The sculpting brushes."""

import math

import numpy as np
import pytest

from tests.support.sculpted import BOX, centres, heights, lay_ground, state
from voxelecs import EditRecord, Empty, UsageError

X, Y, Z = centres()
FROM_AXIS = np.hypot(X, Y)[..., 0]


@pytest.fixture
def ground(make_world):
    return lay_ground(make_world(Empty()))


def counts(world):
    ids, numbers = np.unique(world[BOX], return_counts=True)
    return dict(zip(map(world.blocks.name, ids), numbers.tolist(), strict=True))


def test_a_dig_leaves_a_ball_and_reports_each_material(ground):
    ground[-12:12, -12:12, -12:-5] = "smooth_sand"
    before, distance = counts(ground), np.sqrt((X - 0.3) ** 2 + Y**2 + (Z + 6) ** 2)
    removed = ground.sculpt.dig((0.3, 0, -6), 3.5)
    assert removed == {name: before[name] - counts(ground)[name] for name in ("smooth_dirt", "smooth_sand")}
    assert sum(removed.values()) == pytest.approx(4 / 3 * math.pi * 3.5**3, rel=0.1)
    near = distance < 4.5
    assert np.abs(ground.density[BOX] - np.clip((distance - 3.5) / 2, -1, 1))[near].max() < 0.01
    assert ground.sculpt.dig((0.3, 0, -6), 3.5) == {}


def test_adding_takes_the_material_that_is_there_or_the_one_given(ground):
    assert list(ground.sculpt.add((-5, 0, 0), 3)) == ["smooth_dirt"]
    assert ground.sculpt.add((5, 0, 0), 3, "smooth_sand") == {"smooth_sand": counts(ground)["smooth_sand"]}
    assert ground.blocks.name(ground[5, 0, -1]) == "smooth_dirt"


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("strength", "times"), [(0.005, 100), (0.1, 20), (2.0, 1), (5.0, 1)])
def test_strength_is_how_far_the_surface_moves_and_it_fades_to_the_rim(ground, sign, strength, times):
    brush = ground.sculpt.add if sign > 0 else ground.sculpt.dig
    for _ in range(times):
        brush((0.5, 0.5, heights(ground)[12, 12]), 10, strength=strength, falloff=0.5)
    moved = sign * (heights(ground) - 0.2)
    assert moved[12, 12] == pytest.approx(strength * times, rel=0.1)
    assert (np.diff(moved[12:, 12]) < 0.03).all()
    assert np.abs(moved[FROM_AXIS > 11]).max() < 0.01


def test_a_weak_brush_does_nothing_away_from_the_surface(ground):
    before = state(ground)
    ground.sculpt.dig((0, 0, -6), 2.5, strength=0.5)
    ground.sculpt.add((0, 0, 7), 2.5, strength=0.5)
    ground.sculpt.dig((0, 0, 0), 0)
    ground.sculpt.add((0, 0, 0), 5, strength=0)
    assert state(ground) == before
    assert not ground.history.can_undo


def test_smoothing_removes_bumps_and_keeps_a_slope(make_world):
    world = lay_ground(make_world(Empty()), slope=0.4)
    plane = heights(world)
    for _ in range(5):
        world.sculpt.smooth((0, 0, 0), 7)
    assert np.abs(heights(world) - plane).max() < 0.1
    world.sculpt.add((0, 0, 0), 2)
    for _ in range(12):
        world.sculpt.smooth((0, 0, 0), 7)
    assert np.abs(heights(world) - plane).max() < 0.5


def test_smoothing_turns_ground_that_was_written_as_blocks_into_a_slope(make_world):
    world = make_world(Empty())
    world[BOX] = (Z < 0.25 * X + 0 * Y) * world.blocks.ensure("smooth_dirt")
    for _ in range(6):
        world.sculpt.smooth((0, 0, 0), 10, falloff=0.2)
    assert np.abs(np.diff(heights(world)[7:17, 12]) - 0.25).max() < 0.1


@pytest.mark.parametrize("slope", [0.0, -0.3])
def test_flattening_cuts_and_fills_to_the_plane(make_world, slope):
    world = lay_ground(make_world(Empty()), slope=0.6)
    before, voxels = heights(world), counts(world)["smooth_dirt"]
    gained = world.sculpt.flatten((0, 0, 0.7), 9, (-slope, 0, 1), falloff=0.3)
    after = heights(world)
    assert np.abs(after - 0.7 - slope * X[..., 0])[FROM_AXIS < 4].max() < 0.03
    assert np.array_equal(after[FROM_AXIS > 9], before[FROM_AXIS > 9])
    assert gained == {"smooth_dirt": counts(world)["smooth_dirt"] - voxels}


def test_painting_keeps_the_shape_and_thins_out_in_the_falloff(ground):
    shape = ground.density[BOX]
    painted = ground.sculpt.paint((0, 0, 0), 10, "smooth_sand", falloff=0.6)
    sand, distance = ground[BOX] == ground.blocks["smooth_sand"], np.sqrt(X**2 + Y**2 + Z**2)
    assert painted == sand.sum()
    assert np.array_equal(ground.density[BOX], shape)
    shares = [sand[(shape > 0) & (np.abs(distance - at) < 1)].mean() for at in (3, 7, 11)]
    assert shares == [1, pytest.approx(0.5, abs=0.1), 0]
    assert ground.sculpt.paint((0, 0, 0), 3, "smooth_dirt", only="smooth_dirt") == 0


def test_brushes_leave_blocks_and_their_data_and_what_only_excludes(ground):
    ground[0, 0, -1], ground[1, 0, 0], ground[0, 2, -1] = "brick", "door", "smooth_sand"
    ground.data[0, 0, -1] = "kept"
    ground.sculpt.add((0, 0, 0), 4, "smooth_dirt")
    assert list(ground.sculpt.dig((0, 0, 0), 5, only="smooth_dirt")) == ["smooth_dirt"]
    types = [ground.blocks.type_of(ground[at]) for at in ((0, 0, -1), (1, 0, 0), (1, 0, 1), (0, 2, -1))]
    assert types == ["brick", "door", "door", "smooth_sand"]
    assert ground.data[0, 0, -1] == "kept"


def test_plants_go_with_the_ground_under_them(ground):
    ground[0, 0, 0:3] = ground.blocks.ensure("reeds")
    ground[4, 0, 0] = "tall_grass"
    ground.sculpt.dig((0.5, 0.5, -1), 1.2)
    assert not ground[0, 0, -1:3].any()
    assert ground.blocks.name(ground[4, 0, 0]) == "tall_grass"


def test_an_explosion_leaves_a_round_crater(ground):
    blast = ground.edit.explode((0, 0, 0), 7, power=1000)
    assert list(blast.counts) == ["smooth_dirt"]
    radii = np.hypot(FROM_AXIS, heights(ground))[FROM_AXIS < 5]
    assert radii.std() < 0.15


def test_a_brush_works_alike_far_from_the_origin(make_world):
    world, far = make_world(Empty()), 2**29
    assert world.sculpt.add((0.3, 0, 0), 3) == world.sculpt.add((far + 0.3, 0, 0), 3)
    there = world.density[far - 6 : far + 6, -6:6, -6:6]
    assert np.abs(there - world.density[-6:6, -6:6, -6:6]).max() < 0.01


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda s: s.dig((0, math.nan, 0), 2), "center"),
        (lambda s: s.dig((0, 0, 0), math.nan), "radius"),
        (lambda s: s.add((0, 0, 0), 1e9), "radius must be at most 64"),
        (lambda s: s.add((0, 0, 0), -1), "radius"),
        (lambda s: s.add((1e18, 0, 0), 1), "center"),
        (lambda s: s.add((0, 0, 0), 2, strength=math.inf), "strength"),
        (lambda s: s.add((0, 0, 0), 2, "brick"), "must be smooth"),
        (lambda s: s.smooth((0, 0, 0), 2, strength=2), "strength"),
        (lambda s: s.flatten((0, 0, 0), 2, (0, 0, 0)), "normal"),
        (lambda s: s.paint((0, 0, 0), 2, "smooth_sand", falloff=1.5), "falloff"),
        (lambda s: s.dig((0, 0, 0), 2, only="nothing"), "only"),
    ],
)
def test_a_bad_brush_is_refused_and_changes_nothing(ground, call, text):
    before = state(ground)
    with pytest.raises(ValueError, match=text):
        call(ground.sculpt)
    assert state(ground) == before


def test_a_closed_world_cannot_be_sculpted(ground):
    sculpt, density = ground.sculpt, ground.density
    ground.close()
    with pytest.raises(UsageError):
        sculpt.dig((0, 0, 0), 2)
    with pytest.raises(UsageError):
        density[0, 0, 0]


def test_a_stack_of_plants_goes_whole_however_far_it_reaches_above_the_brush(ground):
    ground[0, 0, 0:11] = ground[0, 0, -6] = ground.blocks.ensure("reeds")
    before = state(ground)
    ground.sculpt.dig((0.5, 0.5, -1), 1.2)
    assert not ground[0, 0, -1:12].any()
    assert ground.blocks.type_of(ground[0, 0, -6]) == "reeds"  # at the bottom of the brush's arrays
    ground.undo()
    assert state(ground) == before


@pytest.mark.parametrize("end", [2**30, -(2**30)])
def test_brushes_stop_at_the_last_coordinate_so_that_their_edits_can_be_read_back(make_world, end):
    world, records = make_world(Empty()), []
    world.on_edit.connect(records.append)
    added = world.sculpt.add((end, 0, 0), 4)
    world.edit.explode((end, 0, 0), 2, power=1000)
    world.settle()
    assert len([EditRecord.from_bytes(record.to_bytes()) for record in records]) == 2
    assert added["smooth_stone"] < 0.7 * world.sculpt.add((0, 0, 0), 4)["smooth_stone"]

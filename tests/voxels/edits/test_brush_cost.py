"""Brushes pay for the voxels that they cover, and cover just those of a plain test of the whole box."""

import math
import tracemalloc

import numpy as np
import pytest

from voxelecs import EditRecord, Empty, Model, RawVoxels, tick
from voxelecs.voxels.edits import brushes


def slow_rod(start, end, radius, round_ends, lo, hi):
    """Which voxels of a box a rod covers, rounding as release 1.0 did, so that ties fall the same way."""
    origin = np.floor(np.minimum(start, end) - radius)
    lines = np.ogrid[tuple(map(slice, lo, hi))]
    x, y, z = (
        (line - corner) - (at - corner - 0.5) for line, corner, at in zip(lines, origin, start, strict=True)
    )
    ax, ay, az = np.subtract(end, start)
    squared = ax * ax + ay * ay + az * az
    along = (x * ax + y * ay + z * az) / squared if squared else 0 * (x + y + z)
    t = np.clip(along, 0, 1)
    x, y, z = x - t * ax, y - t * ay, z - t * az
    return (x * x + y * y + z * z <= radius * radius) & (round_ends | (t == along))


def slow_line(start, end):
    steps = max(abs(b - a) for a, b in zip(start, end, strict=True))
    return {
        tuple(a + (2 * n * (b - a) + steps) // max(2 * steps, 1) for a, b in zip(start, end, strict=True))
        for n in range(steps + 1)
    }


def slow_flood(open_cells, start):
    reached = np.zeros_like(open_cells)
    reached[start] = True
    while True:
        padded = np.pad(reached, 1)
        near = sum(np.roll(padded, step, axis) for axis in range(3) for step in (-1, 1))[1:-1, 1:-1, 1:-1]
        if not (new := open_cells & (near > 0) & ~reached).any():
            return reached
        reached |= new


def read(world, lo, hi):
    return world[tuple(map(slice, lo, hi))]


def chunks_read(world):
    return len(world.resource(RawVoxels).map.chunks)


@pytest.mark.parametrize("seed", range(24))
def test_rods_of_any_proportions_match_a_test_of_every_voxel(make_world, seed):
    rng = np.random.default_rng(seed)
    middle = rng.choice([0, -1000, 2**29], 3)
    lo, hi = middle - rng.integers(30, 45, 3), middle + rng.integers(36, 45, 3)
    world = make_world(Empty(), bounds=(lo, hi), chunk_size=(16, 32, 64)[seed % 3])
    start = middle + rng.uniform(-30, 30, 3)
    way = rng.normal(size=3) * (rng.random(3) < 0.7) + (0, 0, 1e-3)
    length, radius = [(1, 300), (150, 1.5), (60, 25), (0, 50), (400, 0.5), (2, 45)][seed % 6]
    end = start + length * way / np.linalg.norm(way)
    if seed >= 12:  # on the half-voxel grid, many centres lie exactly on the surface
        start, end = np.round(2 * start) / 2, np.round(2 * end) / 2
    round_ends = length == 0 or (length > 2 and bool(rng.integers(2)))
    if round_ends:
        world.edit.line(start, end, "stone", radius=radius)
    else:
        world.edit.cylinder(start, end, radius, "stone")
    expected = slow_rod(start, end, radius, round_ends, lo, hi)
    assert expected.any()
    np.testing.assert_array_equal(read(world, lo, hi) != 0, expected)
    assert world.undo()
    assert not read(world, lo, hi).any()


@pytest.mark.parametrize("seed", range(10))
def test_a_thin_line_is_cut_at_the_bounds_without_moving(make_world, seed):
    world, rng = make_world(Empty(), bounds=((-9,) * 3, (9,) * 3)), np.random.default_rng(seed)
    through, way = rng.integers(-8, 8, 3), rng.integers(-500, 500, 3) // rng.choice([1, 1, 200], 3)
    start, end = (through - way).tolist(), (through + way + rng.integers(2, size=3)).tolist()
    world.edit.line(start, end, "stone")
    drawn = {tuple(cell) for cell in (np.argwhere(read(world, (-9,) * 3, (9,) * 3)) - 9).tolist()}
    assert drawn == {cell for cell in slow_line(start, end) if all(-9 <= c < 9 for c in cell)}


FAR = 2**30
HUGE = {
    "sphere": (lambda edit: edit.sphere((0, 0, -1e6), 1e6, "stone"), 80 * 80 * 40),
    "endless sphere": (lambda edit: edit.sphere((0, 0, 0), 1e308, "stone"), 80**3),
    "box": (lambda edit: edit.box((-FAR, -FAR, 0), (FAR, FAR, 2), "stone"), 80 * 80 * 2),
    "replace": (lambda edit: edit.replace((-FAR,) * 3, (FAR,) * 3, "air", "stone"), 80**3),
    "line": (lambda edit: edit.line((-FAR,) * 3, (FAR,) * 3, "stone"), 80),
    "far away": (lambda edit: edit.sphere((FAR, 0, 0), 1e6, "stone"), 0),
}


@pytest.mark.parametrize("name", HUGE)
def test_a_huge_brush_is_cut_by_small_bounds(make_world, name):
    world, (brush, count) = make_world(Empty(), bounds=((-40,) * 3, (40,) * 3)), HUGE[name]
    brush(world.edit)
    assert np.count_nonzero(read(world, (-40,) * 3, (40,) * 3)) == count


DIAGONAL = np.arange(700)[:, None] * (1, 1, 1)
THIN = {
    "disc": (lambda w: w.edit.cylinder((0, 0, 5), (0, 0, 6), 400, "log"), math.pi * 400**2),
    "tilted disc": (lambda w: w.edit.cylinder((0, 0, 0), (0.6, 0.48, 0.64), 120, "log"), math.pi * 120**2),
    "rod": (lambda w: w.edit.line((0, 0, 0), (700, 700, 700), "log", radius=1.5), 8600),
    "rod with only": (lambda w: w.edit.line((0, 0, 0), (700, 700, 700), "log", radius=1.5, only="air"), 8600),
    "line with only": (lambda w: w.edit.line((0, 0, 0), (700, 700, 700), "log", only="air"), 700),
    "sparse paste": (lambda w: w.paste(Model(DIAGONAL, (9, 9, 9)), (0, 0, 0), turns=1), 700),
}


@pytest.mark.parametrize("name", THIN)
def test_a_thin_brush_costs_what_it_covers(make_world, name):
    world, (brush, voxels), records = make_world(Empty(), chunk_size=32), THIN[name], []
    brush(make_world(Empty()))  # compiles
    world.on_edit.connect(records.append)
    tracemalloc.start()
    try:
        brush(world)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    tick(0)
    (record,) = records
    assert peak < 2_000_000 + 60 * voxels
    assert voxels * 0.8 < record.volume < 26 * voxels
    assert chunks_read(world) < 200
    assert world.history.can_undo
    assert world.history.nbytes < 200_000 + 200 * voxels


@pytest.mark.parametrize(
    ("radius", "length", "cause"), [(420, 0, "voxels"), (10_000, 1, "voxels"), (1e5, 1, "chunks")]
)
def test_a_brush_that_covers_too_much_is_refused(make_world, radius, length, cause):
    world = make_world(chunk_size=64)
    with pytest.raises(ValueError, match=f"more than [0-9,]+ {cause}, the limit"):
        world.edit.cylinder((0, 0, 0), (0, 0, length or 2 * radius), radius, "stone")
    assert not world.saves.unsaved


def test_a_tilted_disc_is_judged_without_marking_its_voxels(monkeypatch):
    def disc(radius):
        return brushes.rod((0.0, 0.0, 0.0), (0.6, 0.48, 0.64), radius, False, None, 6, "the disc")

    monkeypatch.delattr(brushes, "_mark")
    at_the_limit = math.sqrt(2**28 / math.pi)
    disc(at_the_limit)
    with pytest.raises(ValueError, match="the disc covers more than"):
        disc(1.03 * at_the_limit)


def test_a_record_keeps_the_part_of_a_brush_that_changed_nothing_here(make_world):
    here, there, records = make_world(), make_world(Empty(), chunk_size=64), []
    lo, hi = (-4, -4, -60), (4, 4, 60)
    read(here, lo, hi)
    there[-4:4, -4:4, -60:60] = "glass"
    here.on_edit.connect(records.append)
    here.edit.cylinder((0, 0, -60), (0, 0, 60), 3, "air")  # above the ground, it is air already
    tick(0)
    there.apply(EditRecord.from_bytes(records[0].to_bytes()))
    np.testing.assert_array_equal(
        read(there, lo, hi) == 0, slow_rod((0, 0, -60), (0, 0, 60), 3, False, lo, hi)
    )


@pytest.mark.parametrize("size", [16, 32, 64])
def test_only_and_replace_match_numpy_over_many_chunks(make_world, size):
    world, rng = make_world(Empty(), chunk_size=size), np.random.default_rng(size)
    lo, hi = (-45, -20, -10), (45, 20, 10)
    world[-45:45, -20:20, -10:10] = plain = rng.choice(4, (90, 40, 20), p=[0.6, 0.3, 0.095, 0.005])
    world.edit.replace(lo, hi, 3, 5)
    plain[plain == 3] = 5
    world.edit.line((-50, -9, 0), (50, 9, 3), 6, radius=6, only=[1, 5])
    plain[slow_rod((-50, -9, 0), (50, 9, 3), 6, True, lo, hi) & np.isin(plain, [1, 5])] = 6
    world.edit.line((44, 19, 9), (-45, -20, -10), 7, only=[0, 2])
    for cell in slow_line((89, 39, 19), (0, 0, 0)):
        plain[cell] = 7 if plain[cell] in (0, 2) else plain[cell]
    np.testing.assert_array_equal(read(world, lo, hi), plain)


@pytest.mark.parametrize("size", [16, 32, 64])
def test_a_flood_through_a_maze_of_many_chunks_matches_a_plain_one(make_world, size):
    lo, hi = (-37, -21, -5), (36, 19, 20)
    world = make_world(Empty(), chunk_size=size, bounds=(lo, hi))
    open_cells = np.random.default_rng(size).random((73, 40, 25)) < 0.4
    open_cells[35:40, 19:24, 3:8] = True
    world[-37:36, -21:19, -5:20] = 1 - open_cells
    expected = slow_flood(open_cells, (37, 21, 5))
    assert expected.sum() > 10_000
    with pytest.raises(ValueError, match="limit"):
        world.edit.flood_fill((0, 0, 0), "water", radius=10**9, limit=expected.sum() - 1)
    assert world.edit.flood_fill((0, 0, 0), "water", radius=10**9, limit=expected.sum()) == expected.sum()
    np.testing.assert_array_equal(read(world, lo, hi) == world.blocks["water"], expected)
    assert world.undo()
    np.testing.assert_array_equal(read(world, lo, hi) == 0, open_cells)


def test_a_flood_reads_only_where_it_gets_to(make_world):
    world = make_world()
    world[0:400, 8, -8] = "air"
    assert world.edit.flood_fill((0, 8, -8), "water", radius=10**6) == 400
    assert chunks_read(world) == 400 // 16 + 2
    world = make_world(Empty())
    with pytest.raises(ValueError, match="limit of 1,000 voxels"):
        world.edit.flood_fill((0, 0, 0), "water", radius=10**6, limit=1000)
    assert chunks_read(world) == 8

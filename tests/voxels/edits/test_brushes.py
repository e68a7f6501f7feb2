import numpy as np
import pytest

from tests.support.editing import NAMES, PlainWorld, names_in
from voxelecs import Empty, Model, OutOfBounds, tick

AROUND = (slice(-20, 20),) * 3
CENTRES = np.moveaxis(np.indices((40, 40, 40)), 0, -1) - 19.5


def filled(world):
    return {tuple(voxel) for voxel in (np.argwhere(world[AROUND]) - 20).tolist()}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("brush", ["sphere", "cylinder", "line"])
def test_round_brushes_cover_the_voxels_whose_centres_are_inside(make_world, brush, seed):
    world, rng = make_world(Empty()), np.random.default_rng(seed)
    (start, end), radius = rng.uniform(-12, 12, (2, 3)), rng.uniform(1, 7)
    length = np.linalg.norm(end - start)
    along = (CENTRES - start) @ (end - start) / length
    tube = np.linalg.norm(np.cross(CENTRES - start, end - start), axis=-1) / length <= radius
    tube &= (along >= 0) & (along <= length)
    first, last = (np.linalg.norm(CENTRES - point, axis=-1) <= radius for point in (start, end))
    if brush == "sphere":
        world.edit.sphere(start, radius, "stone")
    elif brush == "cylinder":
        world.edit.cylinder(start, end, radius, "stone")
    else:
        world.edit.line(start, end, "stone", radius=radius)
    expected = {"sphere": first, "cylinder": tube, "line": tube | first | last}[brush]
    np.testing.assert_array_equal(world[AROUND] != 0, expected)


@pytest.mark.parametrize("seed", range(8))
def test_a_thin_line_takes_one_voxel_a_step_and_stays_near_the_segment(make_world, seed):
    world = make_world(Empty())
    start, end = np.random.default_rng(seed).integers(-19, 19, (2, 3))
    world.edit.line(start + 0.5, end + 0.5, "stone")
    axis = np.abs(end - start).argmax()
    cells = np.array(sorted(filled(world), key=lambda voxel: abs(voxel[axis] - start[axis])))
    assert np.abs(cells - np.linspace(start, end, abs(end - start).max() + 1)).max() <= 0.5 + 1e-9


def test_only_and_replace_leave_other_blocks_alone(layered):
    world, plain = layered(), PlainWorld((-20, -20, -20))
    world.edit.replace((-9, -20, 0), (17, 3, 20), ["stone", "air"], "glass")
    part = plain.voxels[11:37, :23, 20:]
    part[part < 2] = NAMES.index("glass")
    world.edit.sphere((0, 0, 0), 12, "lamp", only="dirt")
    plain.voxels[(np.linalg.norm(CENTRES, axis=-1) <= 12) & (plain.voxels == 2)] = NAMES.index("lamp")
    world.edit.line((-20, -5, -5), (19, -5, -5), "brick", only=world.blocks["sand"])
    row = plain.voxels[:, 15, 15]
    row[row == 3] = NAMES.index("brick")
    plain.check(world)


@pytest.mark.parametrize("seed", range(3))
def test_a_flood_fill_matches_a_plain_search(make_world, seed):
    world = make_world(Empty())
    world[AROUND] = np.random.default_rng(seed).random((40, 40, 40)).__lt__(0.55).astype(int)
    world[0:2, 0:2, 0:2] = 0
    walls, reached, edge = filled(world), {(0, 0, 0)}, [(0, 0, 0)]
    while edge:
        x, y, z = edge.pop()
        for cell in (x + 1, y, z), (x - 1, y, z), (x, y + 1, z), (x, y - 1, z), (x, y, z + 1), (x, y, z - 1):
            if max(map(abs, cell)) <= 9 and cell not in walls and cell not in reached:
                reached.add(cell)
                edge.append(cell)
    with pytest.raises(ValueError, match="limit"):
        world.edit.flood_fill((0, 0, 0), "water", radius=9, limit=len(reached) - 1)
    assert world.edit.flood_fill((0, 0, 0), "water", radius=9, limit=len(reached)) == len(reached)
    assert filled(world) == walls | reached
    assert world.edit.flood_fill((0, 0, 0), "water") == 0


def test_a_small_fill_makes_a_small_record(make_world):
    world, records = make_world(), []
    world[0:3, 0:2, -5] = "air"
    world.on_edit.connect(records.append)
    world.edit.flood_fill((0, 0, -5), "water")
    tick(0)
    assert [(record.box, record.volume) for record in records] == [(((0, 0, -5), (3, 2, -4)), 6)]


@pytest.mark.parametrize("share", [0.02, 0.7])
@pytest.mark.parametrize("air", [False, True])
@pytest.mark.parametrize(("turns", "mirror"), [(0, None), (1, None), (2, "z"), (3, "x"), (-1, "y")])
def test_paste_turns_and_mirrors_as_numpy_does(layered, turns, mirror, air, share):
    world, rng = layered(), np.random.default_rng(1)
    piece = rng.integers(1, len(NAMES), (9, 5, 20)) * (rng.random((9, 5, 20)) < share)
    world[100:109, 0:5, 0:20] = np.array([world.blocks[name] for name in NAMES])[piece]
    plain = PlainWorld((-20, -20, -20))
    world.paste(world.copy((100, 0, 0), (109, 5, 20)), (-3, -2, -7), turns=turns, mirror=mirror, air=air)
    piece = np.rot90(piece if mirror is None else np.flip(piece, "xyz".index(mirror)), turns)
    target = plain.voxels[17 : 17 + piece.shape[0], 18 : 18 + piece.shape[1], 13:33]
    np.copyto(target, piece, where=air or piece != 0)
    plain.check(world)
    world.undo()
    np.testing.assert_array_equal(names_in(world, plain.lo, plain.hi), PlainWorld(plain.lo).voxels)


def test_stairs_turn_with_a_paste_and_a_mapping_can_carve(make_world):
    world = make_world()
    world[0, 0, 0], world[1, 0, 0] = "stairs", "dirt"
    world.paste(world.copy((0, 0, 0), (2, 1, 1)), (5, 5, -1), turns=1, mapping={"dirt": "air"})
    assert [world.blocks.name(block) for block in world[5, 5:8, -1]] == ["stairs@90", "air", "stone"]


@pytest.mark.parametrize("air", [False, True])
def test_a_paste_out_of_bounds_adds_no_blocks(make_world, air):
    world = make_world(bounds=((0, 0, 0), (8, 8, 8)))
    count = len(world.blocks)
    with pytest.raises(OutOfBounds):
        world.paste(Model([(0, 0, 0), (3, 0, 0)], (1, 2, 3)), (6, 0, 0), air=air)
    assert len(world.blocks) == count
    assert not world.saves.unsaved

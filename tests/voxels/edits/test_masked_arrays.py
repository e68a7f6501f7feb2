"""Each entry point honours a numpy mask, or refuses it. What lies under a mask here is invalid on purpose."""

import numpy as np
import pytest

from voxelecs import (
    Blocks,
    Empty,
    Model,
    Planet,
    Shape,
    Structure,
    Terrain,
    export_voxels,
    load_vox,
    mesh_voxels,
    noise,
)

BAD = -7


def hidden(values):
    return np.ma.masked_equal(values, BAD)


@pytest.mark.parametrize("share", [0, 0.002, 0.5, 1])
@pytest.mark.parametrize("shape", [(5, 4, 3), (70, 20, 9), (1, 20, 9)])
def test_a_slice_keeps_the_voxels_under_the_mask(layered, shape, share):
    world, rng = layered(), np.random.default_rng(0)
    box = np.s_[-3:2, 0:4, 0:3] if shape[0] == 5 else np.s_[-30:40, -10:10, 0:9]
    before = world[box]
    values = np.where(rng.random(shape) < share, rng.integers(8, size=shape), BAD)
    world[box] = hidden(values)
    np.testing.assert_array_equal(world[box], np.where(values == BAD, before, values))
    world.undo()
    np.testing.assert_array_equal(world[box], before)


@pytest.mark.parametrize(
    "value",
    [
        hidden([[5, BAD], [BAD, 5]]),
        [hidden([5, BAD]), hidden([BAD, 5])],
        [[5, np.ma.masked], [np.ma.masked, 5]],
        np.ma.masked_equal(np.array([[5, None], [None, 5]], object), None),
    ],
)
def test_masks_are_found_in_lists_too(make_world, value):
    world = make_world(Empty())
    world[0:2, 0:2, 0] = 1
    world[0:2, 0:2, 0] = value
    assert world[0:2, 0:2, 0].tolist() == [[5, 1], [1, 5]]


def test_masked_names_and_masked_single_values_write_nothing(make_world):
    world = make_world(Empty(), bounds=((0, 0, 0), (2, 2, 2)))
    world[0:2, 0, 0] = "sand"
    world[0:3, 0, 0] = np.ma.masked_equal(["log", "?", "?"], "?")  # the last lies outside the bounds
    world[1, 0, 0] = world[0:2, 0, 0] = np.ma.masked
    world[1, 0, 0] = hidden(BAD)
    world.set_many([(1, 0, 0)], np.ma.masked)
    assert [world.blocks.name(block) for block in world[0:2, 0, 0]] == ["log", "sand"]


def test_set_many_skips_masked_positions_and_masked_blocks(make_world):
    world = make_world(Empty())
    world[0:4, 0, 0] = 1
    positions = np.ma.masked_greater([(0, 0, 0), (1, 2**40, 0), (2, 0, 0), (3, 0, 0), (3, 0, 0)], 9)
    world.set_many(positions, hidden([2, 3, BAD, 4, BAD]))
    assert world[0:4, 0, 0].tolist() == [2, 1, 1, 4]


def test_masked_voxels_are_air_in_models_meshes_files_and_structures(tmp_path):
    blocks, values = Blocks.default(), np.full((4, 4, 4), BAD)
    values[1, 1, 1:3] = 1
    assert Model.from_array(hidden(values), blocks).cells.tolist() == [[1, 1, 1], [1, 1, 2]]
    plain = np.maximum(values, 0)
    np.testing.assert_array_equal(
        mesh_voxels(hidden(values), blocks).vertices, mesh_voxels(plain, blocks).vertices
    )
    export_voxels(tmp_path / "post.vox", hidden(values), blocks)
    assert len(load_vox(tmp_path / "post.vox")) == 2
    np.testing.assert_array_equal(Structure(hidden(values)).shapes[0], plain)
    assert Structure(np.ma.masked_equal([[["log", "air"]]], "air")).shapes[0].tolist() == [[["log", ""]]]


def test_a_model_leaves_out_each_cell_with_anything_masked():
    cells = hidden([(0, 0, 0), (1, BAD, 0), (2, 0, 0), (3, 0, 0)])
    model = Model(cells, hidden([(1, 2, 3), (4, 5, 6), (7, BAD, 9), (0, 0, 0)]), glow=hidden([5, 0, 0, BAD]))
    assert (model.cells.tolist(), model.colors.tolist()) == ([[0, 0, 0]], [[1, 2, 3, 255]])


def test_a_masked_ray_misses(make_world):
    world = make_world()
    world[-16:16, -16:16, -16:16]
    origins = np.ma.masked_invalid([(0, 0, 2), (np.nan, 0, -2), (0, 0, -2), (0, 0, -2)])
    arguments = origins, hidden([(0, 0, -1), (0, 0, -1), (BAD, 0, -1), (0, 0, -1)]), hidden([9, 9, 9, BAD])
    for hits in (world.query.raycast_many(*arguments), world.query.raycast_many_async(*arguments).result()):
        assert hits.distances.tolist() == [2, np.inf, np.inf, np.inf]


SAMPLERS = {
    "perlin": lambda x: noise.perlin2_at(x, 0.3, 0.1, 1),
    "spline": lambda x: noise.spline(x, [0, 10], [1, 2]),
    "warp": lambda x: noise.warp2_at(x, 0.3, 0.1, 1, 4)[1],
    "height": lambda x: Terrain().height_at(x, 5),
    "biome": lambda x: Terrain().biome_at(5, x),
    "planet": lambda x: Planet().height_at(np.ma.column_stack([x, [1, 1], [0, 0]])),
}


@pytest.mark.parametrize("name", SAMPLERS)
def test_sampling_at_masked_places_gives_a_masked_array(name):
    sample = SAMPLERS[name]
    assert sample(hidden([3, BAD])).tolist() == [sample(np.array([3, 4]))[0], None]


@pytest.mark.parametrize(
    "call",
    [
        lambda world: world[hidden([0, BAD, 0])],
        lambda world: world.edit.box(hidden([0, BAD, 0]), (2, 2, 2), 1),
        lambda world: world.chunks.find(hidden([(0, BAD, 0)])),
        lambda world: world.chunks.coords_of(hidden([BAD])),
        lambda world: noise.spline(1, hidden([BAD, 1]), [0, 1]),
        lambda world: Shape.from_boxes(hidden([[(0, 0, 0), (1, 1, BAD)]])),
    ],
)
def test_a_mask_that_has_no_meaning_is_refused(make_world, call):
    with pytest.raises(ValueError, match="has masked entries"):
        call(make_world())

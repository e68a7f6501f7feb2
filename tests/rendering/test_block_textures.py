"""Adding a block to a drawn world costs its own layer and rows, and gives the same picture as a new scene."""

import numpy as np
import pytest
from panda3d.core import Texture

from tests.support.graphics import missing
from tests.support.studio import centre, mesh_of
from voxelecs import Blocks, PoolCategory, tick
from voxelecs.rendering.baked.textures import BakedTextures
from voxelecs.rendering.shaded import block_layers
from voxelecs.rendering.shaded.block_textures import BlockTextures
from voxelecs.testing import ManualPool

BUILDS = PoolCategory.COMPUTE


def noise(side, seed):
    return np.random.default_rng(seed).integers(0, 256, (side, side, 3), np.uint8)


@pytest.fixture
def pool():
    with ManualPool() as pool:
        yield pool


@pytest.fixture
def fits(monkeypatch):
    """The side of each layer that is made."""
    sides, fitted = [], block_layers.fitted
    monkeypatch.setattr(block_layers, "fitted", lambda image, side: sides.append(side) or fitted(image, side))
    return sides


def with_a_large_array():
    blocks = Blocks()
    for seed in range(5):
        blocks.add(f"large {seed}", texture=noise(512, seed))
    return blocks


def table_of(textures):
    """`[block, texel]` as RGBA."""
    return np.frombuffer(bytes(textures.table.get_ram_image_as("RGBA")), np.uint8).reshape(-1, 16, 4)


def layer_of(textures, block):
    """What a shader finds for a block's first face, as RGB with the top row first."""
    low, high = table_of(textures)[block, 1, :2].tolist()
    layer, first = low + 256 * high, int(textures.layers.recent_layout[0][0])
    array, layer = (textures.layers.main, layer) if layer < first else (textures.layers.recent, layer - first)
    side = array.get_x_size()
    return np.frombuffer(array.get_ram_image(), np.uint8).reshape(-1, side, side, 4)[layer, ::-1, :, 2::-1]


def shows(textures, block, image):
    layer = layer_of(textures, block)
    step = len(layer) // len(image)
    return step > 0 and np.array_equal(layer[::step, ::step], image)


def test_a_new_image_leaves_a_large_array_alone_and_makes_one_layer_of_its_own_size(pool, fits):
    blocks = with_a_large_array()
    textures = BlockTextures(blocks, 256, 1, pool)
    uploaded = textures.layers.main.get_image_modified()
    fits.clear()
    for seed in range(40):
        block = blocks.add(f"small {seed}", texture=noise(16, seed))
        textures.refresh()
        assert shows(textures, block, noise(16, seed))
    assert (fits, pool.pending()) == ([16] * 40, [])
    assert textures.layers.main.get_image_modified() == uploaded


def test_a_larger_image_is_fitted_on_a_worker_and_stretches_no_other(pool, fits):
    blocks = Blocks.default()
    textures = BlockTextures(blocks, 256, 1, pool)
    fits.clear()
    block = blocks.add("poster", texture=noise(512, 0))
    textures.refresh()
    assert (fits, textures.layers.is_behind) == ([], True)
    assert table_of(textures)[block, :2].tolist() == [blocks.tables.color[block, 0].tolist(), [0, 0, 0, 1]]
    pool.run(BUILDS)
    textures.refresh()
    assert (fits, textures.layers.is_behind) == ([512], False)
    assert shows(textures, block, noise(512, 0))
    assert table_of(textures)[block, 0].tolist() == [255] * 4


@pytest.mark.parametrize("one_array", [False, True])
def test_a_full_array_is_rebuilt_on_a_worker_from_the_layers_that_it_has(pool, fits, one_array):
    blocks = with_a_large_array()
    textures = BlockTextures(blocks, 256, 1, pool, one_array)
    fits.clear()
    for seed in range(5, 17):
        blocks.add(f"large {seed}", texture=noise(512, seed))
        made = len(fits)
        textures.refresh()
        assert len(fits) == made
        if seed % 3:  # so that blocks are also added while a job is in flight
            pool.run_all()
        assert textures.layers.recent.get_ram_image_size() <= block_layers.SMALL_BYTES
    while textures.layers.is_behind:
        pool.run_all()
        textures.refresh()
    assert len(fits) <= (12 if one_array else 24)
    assert textures.layers.main.get_z_size() >= (18 if one_array else 14)
    assert all(shows(textures, blocks[f"large {seed}"], noise(512, seed)) for seed in range(17))


def test_only_the_rows_of_new_and_redefined_blocks_are_written_and_the_table_is_as_if_new(monkeypatch):
    blocks = Blocks()
    saved = blocks.placeholder("saved")
    textures, written, write = BlockTextures(blocks, 256, 1), [], BlockTextures._write
    monkeypatch.setattr(BlockTextures, "_write", lambda self, ids: written.extend(ids) or write(self, ids))
    for index in range(300):  # past two doublings of the table
        blocks.add(f"colour {index}", color=(index / 300, 0.2, 1), light=index % 16, variation=0.5)
        textures.refresh()
    blocks.add("saved", texture=noise(4, 0), kind="foliage")
    blocks.ensure("stairs")
    textures.refresh()
    assert sorted(written) == list(range(saved, len(blocks)))
    assert np.array_equal(table_of(textures), table_of(BlockTextures(blocks, 256, 1)))
    row = table_of(textures)[blocks["colour 150"]].tolist()
    assert (row[0], row[1], row[12]) == ([128, 51, 255, 255], [0, 0, 6 * 17, 1], [128, 51, 255, 128])


def test_images_beyond_the_drivers_limit_or_after_a_failure_keep_their_mean_colour(pool, caplog):
    for limit in (1, 256):
        blocks = Blocks()
        textures = BlockTextures(blocks, limit, 1, pool)
        block = blocks.add("poster", texture=noise(512, 0))
        textures.refresh()
        for job in pool.pending():
            pool.fail(job, MemoryError())
        textures.refresh()
        assert not textures.layers.is_behind
        assert table_of(textures)[block, 0].tolist() == blocks.tables.color[block, 0].tolist()
    assert caplog.text.count("mean colour") == 2


@pytest.mark.parametrize("is_drawn_early", [False, True])
def test_without_shaders_a_large_texture_is_fitted_on_a_worker_too(pool, is_drawn_early):
    def pixels(texture):
        stored = np.frombuffer(texture.get_ram_image(), np.uint8).reshape(texture.get_y_size(), -1, 4)
        return stored[::-1, :, 2::-1]

    blocks = with_a_large_array()
    textures = BakedTextures(blocks.textures, pool, Texture.F_rgba, None)
    assert np.array_equal(pixels(textures.still(1)), noise(512, 0))
    blocks.add("tile", texture=noise(16, 0))
    assert textures.refresh()
    assert np.array_equal(pixels(textures.still(6)), noise(16, 0))
    block = blocks.add("poster", texture=noise(512, 9))
    assert not textures.refresh()
    early = textures.still(7) if is_drawn_early else None
    if is_drawn_early:
        assert pixels(early).tolist() == [[blocks.tables.color[block, 0, :3].tolist()]]
    assert not textures.refresh()
    pool.run(BUILDS)
    assert textures.refresh()
    assert np.array_equal(pixels(early if is_drawn_early else textures.still(7)), noise(512, 9))


def _photograph_new_blocks(stage):
    blocks, pictures = stage.blocks, []
    stripes = np.zeros((64, 64, 3), np.uint8)
    stripes[:, :32, 0] = stripes[:32, :, 1] = 255
    blocks.add("first", texture=stripes)
    blocks.add("second", texture=np.full((2, 2, 3), (0, 0, 255), np.uint8))
    mesh = mesh_of(blocks, ((0, 0, 0), "first"), ((1, 0, 0), "second"), ((2, 0, 0), "brick"))
    for _ in range(2):
        stage.show(mesh)
        pictures.append(stage.look((1.5, -3, 0.5), (1.5, 0, 0.5)))
        stage.restart()
    return pictures


def test_blocks_in_the_second_array_look_as_they_do_in_a_new_scene(shader_studio):
    added, anew = shader_studio.run(_photograph_new_blocks, Blocks.default())
    assert centre(added)[2] > 100 + centre(added)[0]
    assert np.abs(added - anew).mean() < 0.5


def test_a_world_is_not_settled_until_its_new_textures_are_in_place(base, make_world, pool):
    world = make_world(pool=pool, light=False)
    world.attach(base)
    if world.renderer == "baked":
        missing("there is no OpenGL")
    world.settle()
    textures = world._attachment.scene._backend._textures
    block = world.blocks.add("poster", texture=noise(512, 0))
    tick(0.01)
    assert (world.settled, len(pool.pending(BUILDS))) == (False, 1)
    world.settle()
    assert shows(textures, block, noise(512, 0))

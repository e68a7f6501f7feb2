import numpy as np
import pytest

from tests.support.staged_world import FAR, aim, photo, staged_world
from tests.support.studio import centre
from voxelecs import Blocks, block_icon, block_node, icon_texture


def bounds(node):
    return np.array([tuple(corner) for corner in node.get_tight_bounds()])


def solid(icon):
    return icon[..., 3] > 127


def cropped(mask):
    rows, columns = np.nonzero(mask)
    return mask[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def runs(line):
    return int(np.count_nonzero(np.diff(line.astype(int), prepend=0) == 1))


def test_a_node_is_centred_or_stands_on_its_origin():
    assert bounds(block_node("stone")).tolist() == [[-0.5] * 3, [0.5] * 3]
    assert bounds(block_node("slab"))[:, 2].tolist() == [-0.25, 0.25]
    assert bounds(block_node("slab", floor=True)).tolist() == [[-0.5, -0.5, 0], [0.5, 0.5, 0.5]]
    assert not block_node("air").get_num_children()


@pytest.mark.parametrize("extends", ["up", "back", "right"])
def test_either_part_of_a_block_of_two_voxels_gives_both(extends):
    blocks = Blocks()
    colors = iter(["red", "blue"])
    blocks.add("bed", orientation="facing4", extends=extends, variant=lambda part: {"color": next(colors)})
    for state in blocks.variants("bed"):
        size = np.ptp(bounds(block_node(state, blocks)), axis=0)
        assert size.tolist() == (np.abs(blocks.definition(state).other_part) + 1).tolist()
        assert (block_icon(state, blocks, 16)[..., [0, 2]] > 100).any(axis=(0, 1)).all()


def lit_node(stage):
    with staged_world(stage) as world:
        world.blocks.add("tile", texture=np.full((4, 4, 3), (255, 255, 0), np.uint8), color=(0, 1, 1))
        node, colors = block_node("tile", world.blocks), []
        node.reparent_to(stage.base.render)
        node.set_pos(*world.to_scene((FAR, 0, 0)))
        aim(stage.base, world, (0, -3, 3), (0, 0, 0))
        for world.sky.time_of_day in (0.5, 0):
            world.light_model(node)
            colors.append(centre(photo(stage.base, world)))
    return colors


def test_a_node_is_textured_tinted_and_lit(studio):
    day, night = studio.run(lit_node, Blocks())
    assert day[1] > 150
    assert max(day[0], day[2]) < 10
    assert 20 < night[1] < day[1] / 2


def test_a_cubes_icon_shows_its_top_front_and_right_upright():
    blocks, front = Blocks(), np.zeros((2, 2, 3), np.uint8)
    front[0, 0] = 255, 0, 0
    plain = {
        face: np.full((1, 1, 3), color, np.uint8)
        for face, color in (("top", (0, 255, 0)), ("all", (0, 0, 255)))
    }
    blocks.add("die", texture={**plain, "-y": front})
    icon = block_icon("die", blocks, 100)
    assert (icon.shape, icon.dtype) == ((100, 100, 4), np.uint8)
    assert not icon[[0, 0, -1, -1], [0, -1, 0, -1], 3].any()
    samples = [icon[at] for at in ((20, 50), (45, 17), (70, 40), (60, 75))]
    assert [(each[:3] > 100).tolist() for each in samples] == [[0, 1, 0], [1, 0, 0], [0, 0, 0], [0, 0, 1]]
    assert all(each[3] == 255 for each in samples)


def test_a_plants_icon_is_its_picture():
    picture, icon = (
        cropped(solid(each)) for each in (Blocks.default().image("fern", 4), block_icon("fern", size=128))
    )
    rows, columns = (
        ((np.arange(a) + 0.5) * b / a).astype(int) for a, b in zip(picture.shape, icon.shape, strict=True)
    )
    assert (icon[rows][:, columns] == picture).mean() > 0.98


def test_a_fence_has_two_posts_and_rails_and_glass_is_seen_through():
    fence = cropped(solid(block_icon("fence")))
    assert runs(fence[-6]) == runs(fence[:, fence.shape[1] // 2]) == 2
    assert 0 < np.median(block_icon("glass")[20:44, 20:44, 3]) < 200


def test_every_stock_block_has_an_icon_that_fits():
    blocks = Blocks.default()
    for name in ("door", "trapdoor", "gate", "wall", "pane", "ladder", "torch", "chest", "reeds", "lava"):
        icon = block_icon(blocks.ensure(name), blocks, 48)
        assert solid(icon).sum() > 60, name
        assert not solid(icon)[[0, -1]].any(), name
    assert not block_icon("air").any()


def test_a_waterlogged_block_is_shown_dry():
    blocks = Blocks()
    assert np.array_equal(block_icon(blocks.ensure("fence[water=8]"), blocks), block_icon("fence", blocks))


def test_the_texture_holds_the_icon():
    texture, icon = icon_texture("grass", size=30), block_icon("grass", size=32)
    texels = np.frombuffer(bytes(texture.get_ram_image_as("RGBA")), np.uint8).reshape(32, 32, 4)[::-1]
    assert (texels[solid(icon)] == icon[solid(icon)]).all()
    assert (texels[..., 3] == icon[..., 3]).all()


def test_bad_arguments_are_named_and_the_registry_is_left_alone():
    blocks = Blocks.default()
    for call, error, text in (
        (lambda: block_icon("door", blocks), ValueError, "door"),
        (lambda: block_icon("stoen"), ValueError, "stone"),
        (lambda: block_icon("stone", size=0), ValueError, "size"),
        (lambda: icon_texture("stone", size=513), ValueError, "size"),
        (lambda: block_node("stone", 64), TypeError, "blocks"),
        (lambda: block_node("stone", floor=1), TypeError, "floor"),
    ):
        with pytest.raises(error, match=text):
            call()
    assert list(blocks) == list(Blocks.default())


def test_a_nodes_glow_mask_is_added_to_its_lit_colour():
    blocks = Blocks()
    node = block_node(blocks.add("ember", color="red", glow=np.eye(2)), blocks)
    (stage,) = (stage for stage in node.find_all_texture_stages() if stage.mode == stage.M_add)
    glow = np.frombuffer(node.find_texture(stage).get_ram_image_as("RGB"), np.uint8).reshape(-1, 3)
    assert {tuple(pixel) for pixel in glow.tolist()} == {(0, 0, 0), (255, 0, 0)}

import itertools

import numpy as np
import pytest

from tests.support.staged_world import FAR, aim, look_down, patch, photo, staged_world
from voxelecs import Blocks, Shape, UsageError, VoxelOverlay
from voxelecs.features.voxel_overlay.cracks import STAGES, crack_image, stage_of
from voxelecs.features.voxel_overlay.geometry import outline_edges

BLOCKS = Blocks()


def is_red(picture):
    return (picture[..., 0] > 200) & (picture[..., 1] < 60) & (picture[..., 2] < 60)


def is_green(picture):
    return (picture[..., 1] > 2 * picture[..., 0]) & (picture[..., 1] > 2 * picture[..., 2])


def bounds(overlay):
    found = overlay.node.get_tight_bounds(overlay.node)
    return found and np.round([tuple(corner) for corner in found], 1).tolist()


def tinted_from_afar(stage):
    """For each distance, a green face with no overlay, with a red tint, and with a red outline."""
    base, pictures = stage.base, []
    with staged_world(stage, view_distance=16) as world:
        world.blocks.add("lawn", color="lime")
        world[FAR, 0, 0] = "lawn"
        world.add_viewer((FAR, 0, 0))
        overlay = VoxelOverlay(world, (FAR, 0, 0))
        lens = base.camLens.make_copy()
        base.camNode.set_lens(lens)
        for distance in (2, 40, 400):
            lens.set_near_far(0.05, 1000)
            lens.set_fov(120 / distance)
            aim(base, world, np.multiply((0.5, -0.8, 0.25), distance) + 0.5, (0.5, 0.5, 0.5))
            for overlay.outline, overlay.tint in ((None, None), (None, (1, 0, 0, 1)), ("red", None)):
                pictures.append(photo(base, world))
    return pictures


def test_it_covers_the_block_with_no_z_fighting_near_or_far(run):
    pictures = run(tinted_from_afar, BLOCKS)
    for plain, tinted, outlined in zip(pictures[::3], pictures[1::3], pictures[2::3], strict=True):
        face = is_green(plain)
        assert face.sum() > 3000
        assert is_red(tinted)[face].mean() > 0.99
        assert is_red(outlined).sum() > 250
        assert is_green(outlined)[face].mean() > 0.7


def from_above(stage):
    base, pictures = stage.base, {}
    with staged_world(stage) as world:
        world.blocks.add("chalk", color=(0.8, 0.8, 0.8))
        world[FAR - 9 : FAR + 9, -7:7, -3:0] = "chalk"
        world[FAR + 4, 0, 1] = "chalk"
        look_down(base, world)
        half = np.zeros((2, 2, 4), np.uint8)
        half[0] = 255, 0, 0, 255
        VoxelOverlay(world, (FAR - 4, 0, -1), outline=None, texture=half)
        VoxelOverlay(world, (FAR + 4, 0, -1), outline=None, tint=(1, 0, 0, 1))  # under another block
        VoxelOverlay(world, (FAR, 3, -2), outline=None, tint=(1, 0, 0, 1))  # buried
        cracks = VoxelOverlay(world, (FAR, 0, -1), outline=None)
        for cracks.progress in (0, 0.3, 1):
            pictures[cracks.progress] = photo(base, world)
        world.rebase((FAR - 100, 50, 0))
        world.cut_away = -1
        pictures["cut"] = photo(base, world)
    return pictures


def test_textures_cracks_hiding_and_the_cut_away(run):
    pictures = run(from_above, BLOCKS)
    red = is_red(pictures[0])
    assert red[51:54, 41:49].all()
    assert red.sum() < 70
    whole, cracked, broken = (patch(pictures[progress], 0, 0).mean() for progress in (0, 0.3, 1))
    assert whole - 8 > cracked > broken
    assert is_red(patch(pictures["cut"], 0, 3)).all()
    assert is_red(pictures["cut"]).sum() < 130


def test_it_follows_the_block_and_its_chunk(make_world):
    world = make_world()
    overlay = VoxelOverlay(world, (1, 2, 0), tint="red")
    world[1, 2, 0] = "slab"
    viewer = world.add_viewer((0, 0, 0))
    for block, top in (("slab", 0.5), ("stone", 1), ("air", None), ("water", 0.9), ("stone", 1)):
        world[1, 2, 0] = block
        world.settle(60)
        assert bounds(overlay) == (top and [[0, 0, 0], [1, 1, top]])
    world.blocks.redefine("stone", shape=Shape.slab(0.3))
    world.settle(60)
    assert bounds(overlay)[1] == [1, 1, 0.3]
    for position, is_drawn in (((500, 0, 0), False), ((0, 0, 0), True)):
        viewer.position = position
        world.settle(60)
        assert bool(bounds(overlay)) is is_drawn
    overlay.voxel = (1, 2, 5)
    assert not bounds(overlay)
    overlay.shape = Shape.slab()
    assert bounds(overlay)[1] == [1, 1, 0.5]
    assert overlay.node.get_pos(world.root) == (1, 2, 5)


def test_a_plants_tint_has_the_plants_holes(make_world):
    world = make_world()
    world[0, 0, 0] = "fern"
    world.add_viewer((0, 0, 0))
    world.settle(60)
    (texture,) = VoxelOverlay(world, (0, 0, 0), tint="red").node.find_all_textures()
    alpha = np.frombuffer(bytes(texture.get_ram_image_as("A")), np.uint8).reshape(texture.get_y_size(), -1)
    assert ((alpha[::-1] > 0) == (world.blocks.image("fern", 4)[..., 3] > 127)).all()


def test_closing_and_bad_arguments(make_world):
    world = make_world()
    first, second = VoxelOverlay(world), VoxelOverlay(world, (0, 0, 0), tint="#ff000080")
    assert second.tint == pytest.approx((1, 0, 0, 0.5), abs=0.01)
    bad = {
        "voxel": (0.5, 0, 0),
        "outline": "nocolour",
        "tint": (2, 0, 0),
        "texture": 3,
        "progress": 2,
        "shape": 1,
    }
    for name, value in bad.items():
        with pytest.raises((TypeError, ValueError), match=name):
            VoxelOverlay(world, **{name: value})
        with pytest.raises((TypeError, ValueError), match=name):
            setattr(first, name, value)
    root = world.root
    assert len(root.find_all_matches("voxel-overlay")) == 2
    first.close()
    first.close()
    with pytest.raises(UsageError, match="overlay is closed"):
        first.progress = 0.5
    world.close()
    assert second.closed
    assert not root.find_all_matches("voxel-overlay")
    second.close()


def test_cracks_only_grow():
    assert [stage_of(progress) for progress in (0, 1e-12, 0.1, 0.11, 0.3, 1)] == [0, 1, 1, 2, 3, STAGES]
    dark = [crack_image(stage)[..., 3] > 128 for stage in range(STAGES + 1)]
    assert not dark[0].any()
    for before, after in itertools.pairwise(dark):
        assert after[before].all()
        assert after.sum() > before.sum()


@pytest.mark.parametrize("seed", range(20))
def test_the_outline_is_where_the_surface_of_the_boxes_bends(seed):
    random, full = np.random.default_rng(seed), np.zeros((6, 6, 6), bool)
    boxes = [np.sort([random.choice(5, 2, replace=False) for _ in range(3)]).T for _ in range(3)]
    for lo, hi in boxes:
        full[tuple(map(slice, lo + 1, hi + 1))] = True
    expected = set()
    for axis, start in itertools.product(range(3), np.ndindex(5, 5, 5)):
        around = full[tuple(slice(at + (each == axis), at + 2) for each, at in enumerate(start))].ravel()
        if around.sum() % 2 or around[0] == around[3] != around[1] == around[2]:
            expected.add((axis, start))
    found = set()
    for lo, hi in (outline_edges(Shape.from_boxes(np.array(boxes) / 4), 0.0) * 4).astype(int):
        axis = int(np.argmax(hi - lo))
        found |= {(axis, tuple(lo + np.eye(3, dtype=int)[axis] * i)) for i in range(hi[axis] - lo[axis])}
    assert found == expected

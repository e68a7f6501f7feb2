import numpy as np
from panda3d.core import Plane, PlaneNode

from tests.support.graphics import pixels
from tests.support.staged_world import FAR, look_down, patch, photo, staged_world
from tests.support.studio import is_magenta
from voxelecs import Blocks, Empty, VoxelWorld
from voxelecs.testing import ManualPool

BLOCKS = Blocks()
RED, GREEN, BLUE = range(3)


def build_mountain(world):
    """Blue rock with a red vein and a closed room with a green floor, under a white top."""
    for name, color in (("rock", "#2020d0"), ("vein", "#d02020"), ("floor", "#20d020"), ("top", "white")):
        world.blocks.add(name, color=color)
    world[FAR - 10 : FAR + 10, -8:8, 0:8] = "rock"
    world[FAR - 10 : FAR + 10, -8:8, 8] = "top"
    world[FAR + 3, 2, 1:7] = "vein"
    world[FAR - 6 : FAR - 1, -2:3, 1] = "floor"
    world[FAR - 6 : FAR - 1, -2:3, 2:6] = "air"


def hue(picture, x, y):
    """The channel that is bright, and far brighter than the others, on a voxel."""
    color = patch(picture, x, y).mean(axis=(0, 1))
    _, second, first = np.sort(color)
    return int(np.argmax(color)) if first > max(2 * second, 90) else None


def cut_mountain(stage):
    with staged_world(stage) as world:
        base = stage.base
        build_mountain(world)
        look_down(base, world)
        pictures = [photo(base, world)]
        world.cut_away = 4
        pictures.append(photo(base, world))
        world[FAR, -4, 3] = "vein"
        world.rebase((FAR - 40, 9, -30))
        plane = world.root.attach_new_node(PlaneNode("own", Plane((-1, 0, 0), (45 * 0.25, 0, 0))))
        world.root.set_clip_plane(plane)
        pictures.append(photo(base, world))
        world.cut_away = None
        pictures.append(photo(base, world))
        return pictures, world.sky.cave_light


def test_a_cut_shows_caps_and_lit_rooms_and_leaves_the_games_plane(run):
    (whole, cut, changed, restored), cave_light = run(cut_mountain, BLOCKS)
    assert whole.min() > 150
    assert not is_magenta(cut).any()
    assert [hue(cut, *at) for at in ((0, -4), (3, 2), (-4, 0), (6, 0))] == [BLUE, RED, GREEN, BLUE]
    assert [hue(changed, *at) for at in ((0, -4), (3, 2), (-4, 0))] == [RED, RED, GREEN]
    for picture in (changed, restored):
        assert is_magenta(picture[:, 132:]).all()
    assert restored[:, :128].min() > 150
    assert cave_light == 0.06


def shaded_ground(stage):
    with staged_world(stage, attach={"shadows": True}) as world:
        world.blocks.add("chalk", color=(0.8, 0.8, 0.8))
        world[FAR - 30 : FAR + 30, -30:30, 0] = "chalk"
        look_down(stage.base, world, height=6)
        sunny = photo(stage.base, world)
        world[FAR - 30 : FAR + 30, -30:-7, 12] = "chalk"  # its shadow falls towards +y, beyond its shade
        shaded = photo(stage.base, world)
        world.cut_away = 10
        return [patch(picture, 0, -3).mean() for picture in (sunny, shaded, photo(stage.base, world))]


def test_hidden_terrain_casts_no_shadow(shader_studio):
    sunny, shaded, cut = shader_studio.run(shaded_ground, BLOCKS)
    assert shaded < 0.8 * sunny
    assert cut > 0.97 * sunny


def test_no_frame_is_hollow_while_the_height_changes(gl_base):
    base, pool = gl_base, ManualPool()
    base.set_background_color(1, 0, 1)
    with VoxelWorld(
        Empty(), chunk_size=16, view_distance=32, voxel_size=0.5, budget_ms=None, pool=pool
    ) as world:
        world.attach(base, sky=False, fog=False)
        world.rebase((FAR, 0, 0))
        build_mountain(world)
        look_down(base, world)
        photo(base, world)
        for height in (7, 3, 5, 1):
            world.cut_away = height
            for _ in range(3):
                base.task_mgr.step()
                assert not is_magenta(pixels(base)).any()
                pool.run_all()
            assert hue(pixels(base).astype(int), -4, 0) == (GREEN if height in (3, 5) else BLUE)


def test_worlds_share_the_raised_light_and_give_the_games_own_back(base):
    with VoxelWorld(Empty(), view_distance=16) as first, VoxelWorld(Empty(), view_distance=16) as second:
        for world, level in ((first, 0.4), (second, 0.7)):
            world.cut_away, world.cut_away_light = 0, level
            world.attach(base)
        sky = first.sky
        first.settle(60)
        assert sky.cave_light == 0.7
        sky.cave_light = 0.2
        second.close()
        first.settle(60)
        assert sky.cave_light == 0.4
    assert sky.cave_light == 0.2

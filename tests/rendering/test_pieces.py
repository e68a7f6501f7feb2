import esper
import numpy as np
import pytest
from panda3d.core import LPoint3

from tests.support.debris import Yard
from tests.support.graphics import pixels
from tests.support.studio import MAGENTA
from voxelecs import Blocks, Flat, RandomTexture, ThreadPoolManager, VoxelWorld


def break_loose(stage):
    """Pictures of a lamp-lit hut under a roof: as voxels, as a piece, moved with the camera, and gone."""
    base, blocks = stage.base, stage.blocks
    stage.scene.close()
    blocks.add("tiles", texture=RandomTexture([blocks.image(name) for name in ("sand", "brick", "moss")]))
    esper.switch_world("pieces")
    with VoxelWorld(
        Flat(), blocks=blocks, chunk_size=16, view_distance=32, pool=ThreadPoolManager(0)
    ) as world:
        world[-3:3, -2:3, 14], world[-3:3, 2, 15:18], world[-3, -2:2, 15:18] = "planks", "tiles", "glass"
        world[0, 0, 15], world[1, -1, 15], world[-2, 1, 15] = "stairs@90", "dead_bush", "lamp_red"
        world[2, -2:2, 15], world[-1, -2, 15] = blocks.ensure("fence"), blocks.ensure("door")
        world[-40:40, -6:6, 20], world[4, 0, 17:20], world[4, 0, 16] = "stone", "log", "lamp_blue"
        base.camera.set_pos(1, -10, 18)
        base.camera.look_at(LPoint3(0, 0, 15.5))
        world.attach(base, sky=False, fog=False, shaders=stage.scene.options.shaders)
        yard = Yard(world, gravity=(0, 0, 0))

        def picture():
            world.settle()
            base.task_mgr.step()
            return pixels(base).astype(int)

        voxels, piece = picture(), yard.drop()
        loose = picture()
        for region in world.root.find_all_matches("**/region"):
            region.hide()
        alone = pixels(base).astype(int)
        base.set_background_color(0, 1, 0)
        is_opaque = (alone == pixels(base)).all(axis=2)
        base.set_background_color(*MAGENTA)
        piece.node.set_x(piece.node.get_x() + 7)
        base.camera.set_x(base.camera.get_x() + 7)
        moved = pixels(base).astype(int)
        for region in world.root.find_all_matches("**/region"):
            region.show()
        base.camera.set_x(base.camera.get_x() - 7)
        yard.debris.remove(piece)
        return voxels, loose, alone, moved, picture(), is_opaque


def change_the_shaders(stage):
    """Pictures of a piece before and after a new block has made the scene build everything again."""
    base, blocks = stage.base, stage.blocks
    stage.scene.close()
    esper.switch_world("pieces")
    with VoxelWorld(Flat(), blocks=blocks, chunk_size=16, view_distance=32) as world:
        world[0:3, 0:3, 9], world[0:3, 0:3, 10] = "brick", "glass"
        base.camera.set_pos_hpr((1, -6, 10), (0, 0, 0))
        world.attach(base, sky=False, fog=False)
        world.settle()
        piece = Yard(world).drop()
        world.settle()
        before, node = pixels(base).astype(int), piece.node.find("**/+GeomNode")
        blocks.add("tiles", texture=RandomTexture([blocks.image("sand"), blocks.image("moss")]))
        base.task_mgr.step()
        return before, pixels(base).astype(int), node.has_parent()


def differing(first, second):
    return (np.abs(first - second).max(axis=-1) > 6).mean()


@pytest.mark.slow
def test_a_piece_looks_as_its_voxels_did_and_keeps_its_random_textures_as_it_moves(run):
    voxels, loose, alone, moved, gone, own = run(break_loose, Blocks.default())
    assert own.mean() > 0.08
    assert differing(voxels[own], gone[own]) > 0.9
    assert differing(voxels[own], loose[own]) < 0.01  # the terrain has lost the hut's shade and lamp
    assert differing(alone, moved) < 0.003


@pytest.mark.slow
def test_a_piece_is_built_again_with_new_shaders(shader_studio):
    before, after, is_old = shader_studio.run(change_the_shaders, Blocks.default())
    assert (differing(before, after) < 0.003, is_old) == (True, False)

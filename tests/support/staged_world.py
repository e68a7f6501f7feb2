"""A world in a studio's process, placed so that every conversion of coordinates matters."""

from contextlib import contextmanager

from panda3d.core import LPoint3, LVector3, OrthographicLens

from tests.support.graphics import pixels
from voxelecs import Empty, VoxelWorld

FAR = 1_000_000  # the x of the tests' scenes, where single precision is too coarse for voxels


@contextmanager
def staged_world(stage, generator=None, attach=(), **options):
    """It has small voxels, a moved, turned and scaled root, and a floating origin."""
    stage.scene.close()
    options = {"chunk_size": 16, "view_distance": 32, "voxel_size": 0.25, **options}
    with VoxelWorld(generator or Empty(), **options) as world:
        world.attach(stage.base, sky=False, fog=False, shaders=stage.scene.options.shaders, **dict(attach))
        world.sky.time_of_day = 0.5
        world.root.set_pos_hpr_scale((3, -4, 5), (30, 0, 0), (2, 2, 2))
        world.rebase((FAR + 3, -5, 7))
        yield world


def aim(base, world, eye, target, up=(0, 0, 1)):
    """Points the camera. Both places are in voxels from (FAR, 0, 0)."""
    eye, target = (LPoint3(*world.to_scene((FAR + x, y, z))) for x, y, z in (eye, target))
    base.camera.set_pos(eye)
    base.camera.look_at(target, base.render.get_relative_vector(world.root, LVector3(*up)))


def look_down(base, world, height=20, voxels=(16, 12)):
    """An orthographic view of the voxels around (FAR, 0), with +x to the right: ten pixels each."""
    lens = OrthographicLens()
    lens.set_film_size(voxels[0] / 2, voxels[1] / 2)
    lens.set_near_far(0.1, 500)
    base.camNode.set_lens(lens)
    aim(base, world, (0, 0, height), (0, 0, 0), up=(0, 1, 0))


def photo(base, world):
    """The settled picture, as ints. A frame may change the way of drawing, which uploads again."""
    for _ in range(2):
        base.task_mgr.step()
        world.settle(60)
    return pixels(base).astype(int)


def patch(picture, x, y):
    """The inner pixels of a voxel in a picture of `look_down`."""
    return picture[52 - 10 * y : 58 - 10 * y, 82 + 10 * x : 88 + 10 * x]

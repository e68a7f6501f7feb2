"""A closed world leaves nothing behind, in Python or on the graphics card."""

import gc
import weakref

import esper
import pytest
from panda3d.bullet import BulletBoxShape, BulletRigidBodyNode, BulletWorld
from panda3d.core import Camera, CardMaker

import voxelecs
from voxelecs import Body, FirstPerson, Flat, FlyCamera, Overlay, VoxelWorld


def use_everything(world, base, physics):
    """`base` is None for a world with no window. Returns what the game would hold."""
    world.add_viewer((0, 0, 0))
    world.rules.falling("sand")
    world[0, 0, 3:6] = ["sand", "leaves", "lamp"]
    body = Body(world, (2, 2, 1))
    entity = esper.create_entity(body)
    held = [body, world.attach_bullet(physics)]
    if base is not None:
        held += [Overlay(world, base), FirstPerson(world, base, position=(0, -4, 0)), FlyCamera(base)]
        held[2].visible = True
        world.add_viewer(base.render.find("second"))
        world.light_model(base.render.find("model"))
    for _ in range(3):
        world.settle()
        voxelecs.tick(0.1) if base is None else base.task_mgr.step()
    world.find_path((0, 2, 0), (3, 3, 0)).result()
    esper.delete_entity(entity, immediate=True)
    if base is not None:
        held[4].close()
    return held


def on_the_card(base):
    for _ in range(2):
        base.task_mgr.step()
    objects = base.win.get_gsg().get_prepared_objects()
    kinds = ("textures", "shaders", "vertex_buffers", "index_buffers")
    return {kind: getattr(objects, f"get_num_prepared_{kind}")() for kind in kinds}


@pytest.fixture
def physics():
    physics, crate = BulletWorld(), BulletRigidBodyNode("crate")
    crate.set_mass(1)
    crate.add_shape(BulletBoxShape((0.4, 0.4, 0.4)))
    physics.attach(crate)
    return physics


@pytest.fixture
def game(gl_base):
    """A base with a model and a second camera."""
    gl_base.render.attach_new_node(CardMaker("model").generate()).set_y(3)
    region = gl_base.win.make_display_region(0, 0.5, 0, 0.5)
    region.camera = gl_base.render.attach_new_node(Camera("second"))
    yield gl_base
    gl_base.win.remove_display_region(region)


def collect():
    """A job that was running at the close holds its world until it ends."""
    assert voxelecs.ThreadPoolManager.shared().wait_until_idle(60)
    gc.collect()


def new_world():
    return VoxelWorld(Flat(), chunk_size=16, view_distance=16, far_distance=64)


def test_a_world_with_no_window_is_freed(physics):
    with new_world() as world:
        references = list(map(weakref.ref, [world, *use_everything(world, None, physics)[1:]]))
    del world
    collect()
    assert [reference() for reference in references] == [None] * len(references)


@pytest.mark.parametrize("options", [{"shadows": True, "shadow_size": 64}, {"shaders": False}])
def test_an_attached_world_is_freed_and_so_is_what_it_had_on_the_graphics_card(game, physics, options):
    def play():
        with new_world() as world:
            world.attach(game, **options)
            return [world, *use_everything(world, game, physics)[1:]], on_the_card(game)

    play()  # the overlay's font is Panda3D's, and stays
    gc.collect()
    before = on_the_card(game)
    held, during = play()
    assert during["textures"] > before["textures"]
    assert on_the_card(game) == before  # although the game still holds the world
    references = list(map(weakref.ref, held))
    del held
    collect()
    assert [reference() for reference in references] == [None] * len(references)

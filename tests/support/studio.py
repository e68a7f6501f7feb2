"""Photographs small voxel scenes under each kind of driver.

A process has one ShowBase, and Mesa reads its version override once, so each driver gets a process.
"""

import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from panda3d.core import LPoint3, LVector3

from tests.support.graphics import missing, open_offscreen, pixels
from voxelecs.rendering.frame import Frame
from voxelecs.rendering.scene import Scene

# For each driver: its environment, its Panda3D config, and how the scene must then be drawn.
DRIVERS = {
    "core": (
        {"MESA_GL_VERSION_OVERRIDE": "3.2", "MESA_GLSL_VERSION_OVERRIDE": "150"},
        "gl-version 3 2",
        "glsl 150",
    ),
    "gl21": ({"MESA_GL_VERSION_OVERRIDE": "2.1", "MESA_GLSL_VERSION_OVERRIDE": "120"}, "", "glsl 120"),
    "baked": ({}, "voxelecs-shaders false", "baked"),
    "software": ({}, "", "baked"),
}
MAGENTA = (1, 0, 1)

_base = None


class Studio:
    """A process with one driver."""

    def __init__(self, driver, config=""):
        self.driver = driver
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._found = self._process.submit(_start, driver, config).result()

    def require(self):
        interface, renderer = self._found
        if self.driver != "software" and interface != "OpenGL":
            missing("there is no OpenGL")
        if self.driver == "gl21" and renderer == "glsl 150":
            if sys.platform != "linux":
                pytest.skip("only Mesa, on Linux, can be made to offer OpenGL 2.1")
            missing("only Mesa can be made to offer OpenGL 2.1")
        assert renderer == DRIVERS[self.driver][2]
        return self

    def run(self, script, blocks, *args, **options):
        """Calls `script(stage, *args)` in the process, on a new Stage. It must be a module's function."""
        return self._process.submit(_run, script, blocks, args, options).result()

    def shoot(self, blocks, mesh, eye, target, **options):
        """One picture of one mesh."""
        return self.run(_shoot, blocks, mesh, eye, target, **options)

    def close(self):
        self._process.shutdown()


class Stage:
    """A Scene at noon before a magenta background, with no sky or fog unless asked for."""

    def __init__(self, base, blocks, **options):
        self.base = base
        self.blocks = blocks
        base.set_background_color(*MAGENTA)
        base.camLens.set_min_fov(60)
        self.frame = Frame()
        self.scene = None
        self.restart(**options)

    def restart(self, **options):
        """Attaches anew, with options that cannot be sent between processes."""
        if self.scene is not None:
            self.scene.close()
        self.scene = Scene(self.frame, self.blocks, self.base, **{"sky": False, "fog": False, **options})
        self.scene.sky.time_of_day = 0.5

    def show(self, mesh, corner=(0, 0, 0), step=1):
        node = self.scene.build(mesh, corner, step)
        self.scene.show(node)
        return node

    def look(self, eye, target, up=(0, 0, 1), camera_block=0):
        """The picture from a point towards another, both in voxels, as ints."""
        camera = self.base.camera
        camera.set_pos(*self.frame.to_scene(eye))
        up = self.base.render.get_relative_vector(self.frame.space, LVector3(*up))
        camera.look_at(LPoint3(*self.frame.to_scene(target)), up)
        self.scene.update(0.0, camera_block)
        return pixels(self.base).astype(int)


def is_magenta(picture):
    return (picture[..., 0] > 240) & (picture[..., 1] < 15) & (picture[..., 2] > 240)


def centre(picture):
    """The mean colour of the middle four pixels."""
    row, column = picture.shape[0] // 2, picture.shape[1] // 2
    return picture[row - 1 : row + 1, column - 1 : column + 1].mean(axis=(0, 1))


def mesh_of(blocks, *fills):
    """The mesh of a 16-voxel chunk of air, after each (index, block) is written to it."""
    from voxelecs.meshing.voxels import mesh_voxels

    padded = np.zeros((18, 18, 18), np.uint16)
    for index, block in fills:
        padded[1:-1, 1:-1, 1:-1][index] = blocks[block]
    return mesh_voxels(padded, blocks)


def _start(driver, more_config):
    from voxelecs.blocks.registry import Blocks

    global _base
    environment, config, _ = DRIVERS[driver]
    os.environ.update(environment)
    _base = open_offscreen(f"{config}\n{more_config}", opengl=driver != "software")
    return _base.pipe.get_interface_name(), _run(lambda stage: stage.scene.renderer, Blocks(), (), {})


def run_on(base, script, blocks, *args, **options):
    """Calls `script(stage, *args)` in this process, on a new Stage."""
    before, regions = set(base.render.get_children()), set(base.win.get_display_regions())
    lens, state = base.camLens, base.render.get_state()
    stage = Stage(base, blocks, **options)
    try:
        return script(stage, *args)
    finally:
        stage.scene.close()
        for child in set(base.render.get_children()) - before:
            child.remove_node()
        for region in set(base.win.get_display_regions()) - regions:
            base.win.remove_display_region(region)
        base.camNode.set_lens(lens)
        base.render.set_state(state)


def _run(script, blocks, args, options):
    return run_on(_base, script, blocks, *args, **options)


def _shoot(stage, mesh, eye, target):
    stage.show(mesh)
    return stage.look(eye, target)

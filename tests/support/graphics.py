"""Fixtures for tests that draw.

Name this module in `pytest_plugins`, or import the fixtures. A test whose OpenGL or X server is missing
is skipped, or fails when CI=true.
"""

import os
import shutil
import subprocess
import sys
from functools import cache

import numpy as np
import pytest

SIZE = (160, 120)


def missing(reason):
    """Skips the test, or fails it in CI, where nothing may be missing."""
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(f"{reason}, and CI=true")
    pytest.skip(reason)


def open_offscreen(config="", opengl=True, size=SIZE):
    """A new offscreen ShowBase, on OpenGL if there is any and else on the software renderer."""
    from panda3d.core import load_prc_file_data

    from voxelecs.cli.windows import open_base

    load_prc_file_data("tests", f"model-cache-dir\n{config}")
    return open_base(size, onscreen=False, opengl=opengl)


@cache
def shared_base():
    """The process's one ShowBase: Panda3D allows no second."""
    return open_offscreen()


def pixels(base, window=None):
    """Draws a frame, running no task, and returns it as RGB bytes `[row, column]`, top row first."""
    base.graphics_engine.render_frame()
    shot = (window or base.win).get_screenshot()
    data = np.frombuffer(bytes(shot.get_ram_image_as("RGB")), np.uint8)
    return data.reshape(shot.get_y_size(), shot.get_x_size(), 3)[::-1]


def uploaded_vertices(node):
    """The vertices in the buffers of a GeomNode that has shaders, drawn or not, without the spare quads."""
    from voxelecs.meshing.vertex import VERTEX

    arrays = {array.this: array for geom in node.get_geoms() for array in geom.get_vertex_data().arrays}
    data = b"".join(array.get_handle().get_data() for array in arrays.values())
    quads = np.frombuffer(data, VERTEX).reshape(-1, 4)
    return quads[(quads["position"] != quads["position"][:, :1]).any(axis=(1, 2))].ravel()


@pytest.fixture
def base():
    """The shared offscreen ShowBase. Nodes, tasks, camera, lens and background are put back afterwards."""
    shared = shared_base()
    tasks = {task.id for task in shared.task_mgr.getAllTasks()}
    roots = [shared.render, shared.render2d, shared.aspect2d, shared.camera, shared.cam]
    roots += [shared.a2dTopLeft, shared.a2dTopRight, shared.a2dBottomLeft, shared.a2dBottomCenter]
    children = [set(root.get_children()) for root in roots]
    lens, state = shared.camLens.make_copy(), shared.render.get_state()
    background = tuple(shared.get_background_color())
    yield shared
    for task in shared.task_mgr.getAllTasks():
        if task.id not in tasks:
            task.remove()
    shared.camera.reparent_to(shared.render)
    for root, before in zip(roots, children, strict=True):
        for child in set(root.get_children()) - before:
            child.detach_node()
    shared.camera.clear_transform()
    shared.render.set_state(state)
    shared.camLens = lens
    shared.cam.node().set_lens(lens)
    shared.set_background_color(background)


@pytest.fixture
def gl_base(base):
    """`base`, for a test that needs shaders."""
    if not base.win.get_gsg().supports_glsl:
        missing("there is no OpenGL with GLSL")
    return base


@pytest.fixture
def x_display():
    """The value of DISPLAY for a new Xvfb of 640 x 480, with xdotool installed."""
    if sys.platform != "linux":
        pytest.skip("Panda3D opens its windows through an X server only on Linux")
    for program in ("Xvfb", "xdotool"):
        if shutil.which(program) is None:
            missing(f"{program} is not installed")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "640x480x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            number = server.stdout.readline().strip()
            if not number:
                missing("Xvfb did not start")
            yield f":{number}"
        finally:
            server.terminate()

"""A window that orbits a model until it is closed.

It has its own graphics engine and no ShowBase, tasks or events. So it can open any number of times, and
beside a game's window.
"""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Sequence

from panda3d.core import (
    AntialiasAttrib,
    ButtonEvent,
    FrameBufferProperties,
    GraphicsEngine,
    GraphicsPipe,
    GraphicsThreadingModel,
    GraphicsWindow,
    NodePath,
    PerspectiveLens,
    WindowProperties,
)
from panda3d.core import Camera as CameraNode

from voxelecs.errors import UsageError
from voxelecs.formats.picture_camera import Angle, Camera, framing_all_round
from voxelecs.formats.surfaces import Surface
from voxelecs.rendering.model_scene import ModelScene
from voxelecs.rendering.pipes import candidates, has_desktop, is_accelerated, quietly

TITLE = "voxelecs: drag to turn, wheel to zoom, Esc to close"
_FRAME_SECONDS = 1 / 60
_WHEEL = {"wheel_up": 1, "wheel_down": -1}


def show_window(surfaces: Sequence[Surface], size: tuple[int, int], angle: Angle, zoom: float) -> bool:
    """Returns True once the window has been closed, or False at once if none can be opened."""
    if not has_desktop():
        return False
    if threading.current_thread() is not threading.main_thread():
        raise UsageError("only the main thread can open a window; on another, give path= or as_array=True")
    engine = GraphicsEngine()
    engine.set_threading_model(GraphicsThreadingModel(""))
    try:
        with quietly():
            window = _open(engine, size)
        if window is not None:
            _run(engine, window, surfaces, framing_all_round(surfaces, angle, size).zoomed(zoom))
        return window is not None
    finally:
        for output in list(engine.windows):
            engine.remove_window(output)


def _open(engine: GraphicsEngine, size: tuple[int, int]) -> GraphicsWindow | None:
    for _, pipe in itertools.takewhile(lambda each: each[0] == "onscreen", candidates(True, True)):
        if pipe is None or not pipe.is_valid():
            continue
        buffers = FrameBufferProperties()
        buffers.rgb_color, buffers.color_bits, buffers.depth_bits, buffers.back_buffers = True, 24, 24, 1
        buffers.multisamples = 4 if is_accelerated(engine, pipe) else 0
        properties = WindowProperties(size=size, title=TITLE)
        window = engine.make_output(pipe, "voxelecs", 0, buffers, properties, GraphicsPipe.BF_require_window)
        if isinstance(window, GraphicsWindow):
            window.set_window_event("")
            engine.open_windows()
            if window.is_valid():
                return window
            engine.remove_window(window)
    return None


def _run(engine: GraphicsEngine, window: GraphicsWindow, surfaces: Sequence[Surface], start: Camera) -> None:
    root, lens = NodePath("voxelecs"), PerspectiveLens()
    if window.get_fb_properties().multisamples:
        root.set_antialias(AntialiasAttrib.M_multisample)
    camera = root.attach_new_node(CameraNode("camera", lens))
    window.make_display_region().set_camera(camera)
    window.set_clear_depth_active(True)
    scene = ModelScene(surfaces, start, window, root, camera, lens)
    dragging, last = False, time.monotonic()
    while not window.is_closed():
        for event in window.get_input_device(0).get_button_events().events:
            name, is_press = event.button.name, event.type == ButtonEvent.T_down
            if name == "escape" and is_press:
                return
            if name in _WHEEL and is_press:
                scene.orbit.roll_wheel(_WHEEL[name])
            elif name in ("mouse1", "mouse3"):
                dragging = is_press
        width, height, pointer = (
            max(window.get_x_size(), 1),
            max(window.get_y_size(), 1),
            window.get_pointer(0),
        )
        place = 2 * pointer.x / width - 1, 1 - 2 * pointer.y / height
        now = time.monotonic()
        scene.orbit.update(place if dragging and pointer.in_window else None, now - last)
        scene.update()
        lens.set_aspect_ratio(width / height)
        engine.render_frame()
        last = now
        time.sleep(max(now + _FRAME_SECONDS - time.monotonic(), 0))

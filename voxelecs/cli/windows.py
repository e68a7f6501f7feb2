"""Opens the best window or buffer that the machine has. It sets Panda3D's config: it is for programs."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator

from direct.showbase.ShowBase import ShowBase
from panda3d.core import (
    AntialiasAttrib,
    FrameBufferProperties,
    GraphicsPipe,
    GraphicsPipeSelection,
    Notify,
    NSFatal,
    WindowProperties,
    load_prc_file_data,
)

from voxelecs.rendering.driver import is_software

_CONFIG = """
audio-library-name null
depth-bits 24
notify-level-device fatal
"""
_CHATTY = ("", ":x11display", ":egldisplay", ":glxdisplay", ":tinydisplay")


def open_base(
    size: tuple[int, int], onscreen: bool, *, opengl: bool = True, antialias: bool = False
) -> ShowBase:
    """A ShowBase with a window if one is wanted and can be had, or else an offscreen buffer.

    Either is drawn by OpenGL if that is wanted and works, or else by Panda3D's software renderer.
    With `antialias`, a window on a graphics card is multisampled, and a buffer of modest size is made
    twice as large, to be scaled down.

    Raises:
        OSError: Nothing can be opened.
    """
    load_prc_file_data("voxelecs", _CONFIG)
    base = ShowBase(windowType="none")
    with _quietly(base):
        for kind, pipe in _candidates(onscreen, opengl):
            if pipe is not None and pipe.is_valid():
                base.windowType, base.pipe = kind, pipe  # type: ignore[assignment]
                scale = 2 if antialias and kind == "offscreen" and max(size) <= 2048 else 1
                properties = FrameBufferProperties(FrameBufferProperties.get_default())
                if antialias and kind == "onscreen" and _is_accelerated(base, pipe):
                    properties.set_multisamples(4)
                    base.render.set_antialias(AntialiasAttrib.M_multisample)
                base.open_default_window(
                    pipe=pipe,
                    size=(size[0] * scale, size[1] * scale),
                    fbprops=properties,
                    requireWindow=False,
                )
                if base.win is not None:
                    base.adjustWindowAspectRatio(base.get_aspect_ratio())  # a buffer sends no event for it
                    return base
    raise OSError("Panda3D could open neither a window nor an offscreen buffer")


def _candidates(onscreen: bool, opengl: bool) -> Iterator[tuple[str, GraphicsPipe | None]]:
    """In order of preference. Each module is loaded only once those before it have failed."""
    pipes = GraphicsPipeSelection.get_global_ptr()
    desktop = sys.platform in ("win32", "darwin") or bool(os.environ.get("DISPLAY"))
    native = pipes.make_module_pipe("pandagl") if desktop and opengl else None
    if onscreen and desktop:
        yield "onscreen", native
        yield "onscreen", pipes.make_module_pipe("p3tinydisplay")
    yield "offscreen", native
    if opengl:
        yield "offscreen", pipes.make_module_pipe("p3headlessgl")
    yield "offscreen", pipes.make_pipe("TinyOffscreenGraphicsPipe", "p3tinydisplay")


def _is_accelerated(base: ShowBase, pipe: GraphicsPipe) -> bool:
    """Asks a throwaway buffer, since a window's samples cannot be changed once it is open."""
    engine, smallest = base.graphics_engine, WindowProperties(size=(1, 1))
    probe = engine.make_output(
        pipe, "probe", 0, FrameBufferProperties(), smallest, GraphicsPipe.BF_refuse_window
    )
    if probe is None:
        return False
    accelerated = not is_software(probe.get_gsg())
    engine.remove_window(probe)
    return accelerated


@contextlib.contextmanager
def _quietly(base: ShowBase) -> Iterator[None]:
    """A display module that fails while there is another to try is no news to the user."""
    categories = [Notify.ptr().get_category(f":display{name}") for name in _CHATTY]
    severities = [category.get_severity() for category in categories]
    for category in categories:
        category.set_severity(NSFatal)
    base.notify.setWarning(False)
    try:
        yield
    finally:
        base.notify.setWarning(True)
        for category, severity in zip(categories, severities, strict=True):
            category.set_severity(severity)

"""Finds the graphics pipes that a machine has. It leaves Panda3D's config as it was."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator

from panda3d.core import (
    FrameBufferProperties,
    GraphicsEngine,
    GraphicsPipe,
    GraphicsPipeSelection,
    Notify,
    NSFatal,
    WindowProperties,
)

from voxelecs.rendering.driver import is_software

_CHATTY = ("", ":x11display", ":egldisplay", ":glxdisplay", ":tinydisplay")


def candidates(onscreen: bool, opengl: bool) -> Iterator[tuple[str, GraphicsPipe | None]]:
    """Window types and their pipes, best first. A module is loaded only if those before it fail."""
    pipes = GraphicsPipeSelection.get_global_ptr()
    desktop = has_desktop()
    native = pipes.make_module_pipe("pandagl") if desktop and opengl else None
    if onscreen and desktop:
        yield "onscreen", native
        yield "onscreen", pipes.make_module_pipe("p3tinydisplay")
    yield "offscreen", native
    if opengl:
        yield "offscreen", pipes.make_module_pipe("p3headlessgl")
    yield "offscreen", pipes.make_pipe("TinyOffscreenGraphicsPipe", "p3tinydisplay")


def has_desktop() -> bool:
    """Whether a window is worth trying."""
    return sys.platform in ("win32", "darwin") or bool(os.environ.get("DISPLAY"))


def is_accelerated(engine: GraphicsEngine, pipe: GraphicsPipe) -> bool:
    """Asks a throwaway buffer, since a window's samples cannot be changed once it is open."""
    smallest = WindowProperties(size=(1, 1))
    probe = engine.make_output(
        pipe, "probe", 0, FrameBufferProperties(), smallest, GraphicsPipe.BF_refuse_window
    )
    if probe is None:
        return False
    accelerated = not is_software(probe.get_gsg())
    engine.remove_window(probe)
    return accelerated


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """A display module that fails while there is another to try is no news to the user."""
    categories = [Notify.ptr().get_category(f":display{name}") for name in _CHATTY]
    severities = [category.get_severity() for category in categories]
    for category in categories:
        category.set_severity(NSFatal)
    try:
        yield
    finally:
        for category, severity in zip(categories, severities, strict=True):
            category.set_severity(severity)

"""Opens the best window or buffer that the machine has. It sets Panda3D's config: it is for programs."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator

from direct.showbase.ShowBase import ShowBase
from panda3d.core import GraphicsPipe, GraphicsPipeSelection, Notify, NSFatal, load_prc_file_data

_CONFIG = """
audio-library-name null
depth-bits 24
notify-level-device fatal
"""
_CHATTY = ("", ":x11display", ":egldisplay", ":glxdisplay", ":tinydisplay")


def open_base(onscreen: bool, opengl: bool = True) -> ShowBase:
    """A ShowBase with a window if one is wanted and can be had, or else an offscreen buffer.

    Either is drawn by OpenGL if that is wanted and works, or else by Panda3D's software renderer.

    Raises:
        OSError: Nothing can be opened.
    """
    load_prc_file_data("voxelecs", _CONFIG)
    base = ShowBase(windowType="none")
    with _quietly(base):
        for kind, pipe in _candidates(onscreen, opengl):
            if pipe is not None and pipe.is_valid():
                base.windowType, base.pipe = kind, pipe  # type: ignore[assignment]
                base.open_default_window(pipe=pipe, requireWindow=False)
                if base.win is not None:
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

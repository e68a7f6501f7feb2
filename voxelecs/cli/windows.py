"""Opens the best window or buffer that the machine has. It sets Panda3D's config: it is for programs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from direct.showbase.ShowBase import ShowBase
from panda3d.core import AntialiasAttrib, FrameBufferProperties, load_prc_file_data

from voxelecs.rendering.pipes import candidates, is_accelerated, quietly

_CONFIG = """
audio-library-name null
depth-bits 24
notify-level-device fatal
"""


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
    with quietly(), _without_warnings(base):
        for kind, pipe in candidates(onscreen, opengl):
            if pipe is not None and pipe.is_valid():
                base.windowType, base.pipe = kind, pipe  # type: ignore[assignment]
                scale = 2 if antialias and kind == "offscreen" and max(size) <= 2048 else 1
                properties = FrameBufferProperties(FrameBufferProperties.get_default())
                if antialias and kind == "onscreen" and is_accelerated(base.graphics_engine, pipe):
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


@contextlib.contextmanager
def _without_warnings(base: ShowBase) -> Iterator[None]:
    """ShowBase warns of each window that fails to open, though there is another to try."""
    base.notify.setWarning(False)
    try:
        yield
    finally:
        base.notify.setWarning(True)

"""Shows a world in the best way that the machine allows: a window, or else a picture."""

from __future__ import annotations

import argparse
import contextlib
import gc
import logging
import os
import re
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from direct.showbase.ShowBase import ShowBase

    from voxelecs.formats.picture_camera import Angle

_SETTLE_ROUNDS = 8  # a sample that keeps editing or moving is never settled for long
_FRAME_SECONDS = 1 / 60

_log = logging.getLogger("voxelecs")


def count(text: str) -> int:
    """An argparse type: a whole number above zero."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)


def add_display_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the flags that `present` reads."""
    parser.add_argument("--screenshot", metavar="FILE.png", help="load the view, write a picture and exit")
    parser.add_argument("--frames", type=count, metavar="N", help="exit after this many frames")
    parser.add_argument(
        "--size", type=picture_size, default=(1280, 720), metavar="WxH", help="default: 1280x720"
    )
    parser.add_argument("--no-antialias", action="store_true", help="leave edges jagged, which is faster")
    parser.add_argument(
        "--renderer",
        choices=("auto", "core", "baked", "software"),
        default="auto",
        help="core: OpenGL 3.2 core profile; baked: no shaders; software: no OpenGL",
    )


def add_camera_arguments(parser: argparse._ActionsContainer) -> None:
    """Adds the flags that `camera_of` reads."""
    parser.add_argument(
        "--angle",
        type=float,
        nargs=2,
        metavar=("AZIMUTH", "ELEVATION"),
        help="degrees: 0 0 looks north, 90 0 west and 0 90 down; default: 35 28",
    )
    parser.add_argument("--zoom", type=float, metavar="X", help="from 0.25 to 100; default: 1")


def camera_of(args: argparse.Namespace) -> tuple[Angle, float]:
    """The checked angle and zoom."""
    from voxelecs.formats.picture_camera import DEFAULT_ANGLE, checked_angle, checked_zoom

    return checked_angle(args.angle or DEFAULT_ANGLE), checked_zoom(1 if args.zoom is None else args.zoom)


def present(name: str, args: argparse.Namespace, build: Callable[[ShowBase], Any]) -> None:
    """Opens a window, calls ``build(base)`` for the world, and plays it or takes its picture.

    Raises:
        ValueError: The picture cannot be written where it was asked for.
        OSError: Panda3D cannot draw at all.
    """
    picture = check_screenshot(args)
    with _collecting_rarely():
        base = _open(name, args, onscreen=picture is None)
    onscreen = hasattr(base.win, "request_properties")
    if picture is None and not onscreen:
        picture = _checked_picture(f"voxelecs-{name}.png")
        _log.info("there is no display, so a picture will be written instead")
    if base.pipe.get_interface_name() != "OpenGL" and args.renderer != "software":
        _log.info("there is no OpenGL, so Panda3D's software renderer draws")

    with _collecting_rarely(), _messages_on_screen(base) if onscreen else contextlib.nullcontext():
        world = build(base)
    try:
        if picture is not None:
            _take_screenshot(base, world, args.frames or 0, picture, args.size)
        elif args.frames:
            for _ in range(args.frames):
                base.task_mgr.step()
        else:
            base.run()
    finally:
        world.close()


def picture_size(text: str) -> tuple[int, int]:
    """An argparse type: a width and a height."""
    match = re.fullmatch(r"(\d{2,4})x(\d{2,4})", text)
    if match is None or not all(16 <= int(side) <= 8192 for side in match.groups()):
        raise argparse.ArgumentTypeError(f"must be like 1280x720, each from 16 to 8192, not {text!r}")
    return int(match[1]), int(match[2])


def check_screenshot(args: argparse.Namespace) -> Path | None:
    """Where `--screenshot` will be written, if it was given. Raises ValueError if it cannot be."""
    return None if args.screenshot is None else _checked_picture(args.screenshot)


def _checked_picture(name: str) -> Path:
    path = Path(name).resolve()
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise ValueError(f"--screenshot must end in .png or .jpg, not {name!r}")
    check_writable(path)
    return path


def check_writable(path: Path) -> None:
    """Raises ValueError if a new file cannot be put there, so that no long work is done for nothing."""
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: {'it is a folder' if path.is_dir() else 'no such folder'}")
    if not os.access(path.parent, os.W_OK):
        raise ValueError(f"cannot write {path}: its folder is read-only")


def _open(name: str, args: argparse.Namespace, onscreen: bool) -> ShowBase:
    from panda3d.core import load_prc_file_data

    from voxelecs.cli.windows import open_base

    settings = [
        f"window-title voxelecs: {name}",
        {"core": "gl-version 3 2", "baked": "voxelecs-shaders false"}.get(args.renderer, ""),
    ]
    load_prc_file_data("voxelecs", "\n".join(settings))
    return open_base(args.size, onscreen, opengl=args.renderer != "software", antialias=not args.no_antialias)


@contextlib.contextmanager
def _collecting_rarely() -> Iterator[None]:
    """Suspends most garbage collection during start-up, which makes many objects and little garbage.

    The objects are then frozen, so that later collections skip them.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(500_000)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*thresholds)


@contextlib.contextmanager
def _messages_on_screen(base: ShowBase) -> Iterator[None]:
    """Shows the log in the window, which would stay blank for as long as a first start compiles."""
    from panda3d.core import TextNode

    text = TextNode("loading")
    text.set_align(TextNode.A_center)
    label = base.aspect2d.attach_new_node(text)
    label.set_scale(0.06)

    def show(message: str) -> None:
        text.set_text(message.encode(errors="backslashreplace").decode())  # a path may hold lone surrogates
        base.graphics_engine.render_frame()
        base.graphics_engine.flip_frame()

    class OnScreenHandler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if threading.current_thread() is threading.main_thread():
                show(f"Starting\n\n{record.getMessage()}")

    show("Starting")
    handler = OnScreenHandler()
    _log.addHandler(handler)
    try:
        yield
    finally:
        _log.removeHandler(handler)
        label.remove_node()


def _take_screenshot(base: ShowBase, world: Any, frames: int, path: Path, size: tuple[int, int]) -> None:
    from panda3d.core import ClockObject
    from PIL import Image

    # The game's time follows frames and not the wall clock, so the picture is the same on any machine.
    clock = ClockObject.get_global_clock()
    clock.set_mode(ClockObject.M_non_real_time)
    clock.set_dt(_FRAME_SECONDS)
    base.win.set_active(False)  # only the last frame needs drawing
    _settle(base, world)
    if frames:
        for _ in range(frames):
            base.task_mgr.step()
        _settle(base, world)
    base.win.set_active(True)
    # A shadow map is made during a first frame, which is kept small because nobody sees it.
    region = base.camNode.get_display_region(0)
    for share in (0.05, 1.0):
        region.set_dimensions(0, share, 0, share)
        base.task_mgr.step()

    shot = base.win.get_screenshot()
    if shot is None:
        raise OSError("Panda3D could not read the picture back")
    drawn = shot.get_x_size(), shot.get_y_size()
    picture = Image.frombytes("RGB", drawn, bytes(shot.get_ram_image_as("RGB")), "raw", "RGB", 0, -1)
    picture.resize(size, Image.Resampling.BOX).save(path, compress_level=3, quality=92)
    print(f"Wrote {path}")


def _settle(base: ShowBase, world: Any) -> None:
    """Lets the game act on what has loaded (a player lands, say), and loads what that uncovers."""
    base.task_mgr.step()
    for _ in range(_SETTLE_ROUNDS):
        world.settle()
        for _ in range(3):
            base.task_mgr.step()
        if world.settled:
            return
    world.settle()

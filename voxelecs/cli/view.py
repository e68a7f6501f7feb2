"""Orbit a model, a mesh, an array or a save: drag to turn, and use the wheel to zoom."""

from __future__ import annotations

import argparse
import contextlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from voxelecs.cli import sources
from voxelecs.cli.display import (
    add_camera_arguments,
    add_display_arguments,
    camera_of,
    check_screenshot,
    count,
    present,
)

if TYPE_CHECKING:
    from direct.showbase.ShowBase import ShowBase

    from voxelecs.blocks.registry import Blocks
    from voxelecs.checks import Point, Voxel
    from voxelecs.formats.picture_camera import Angle
    from voxelecs.formats.surfaces import Surface
    from voxelecs.rendering.orbit import Orbit
    from voxelecs.world.voxel_world import VoxelWorld

_SAVE_SPREAD = math.tan(math.radians(45 / 2))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help=sources.FILE_HELP)
    parser.add_argument(
        "--at",
        type=int,
        nargs=3,
        metavar=("X", "Y", "Z"),
        help="the place to orbit; default: the middle of a model, or of a save's edits",
    )
    parser.add_argument("--view-distance", type=count, default=256, metavar="N", help="in a save, in voxels")
    add_camera_arguments(parser)
    add_display_arguments(parser)
    sources.add_source_arguments(parser)


def run(args: argparse.Namespace) -> None:
    kind, (angle, zoom) = sources.checked_kind(args), camera_of(args)
    check_screenshot(args)
    if kind == "save":
        blocks = sources.textured_blocks(args)
        with sources.copy_of_save(args.file) as (copy, edited), contextlib.ExitStack() as stack:
            present("view", args, lambda base: _show_save(base, copy, blocks, edited, args, stack))
        return
    surfaces, lo = sources.read_surfaces(kind, args)
    if not surfaces:
        raise ValueError(f"{args.file} shows no voxels")
    at = None if args.at is None else (args.at[0] - lo[0], args.at[1] - lo[1], args.at[2] - lo[2])
    present("view", args, lambda base: _ModelView(base, surfaces, at, angle, zoom))


def _has_window(base: ShowBase) -> bool:
    return hasattr(base.win, "request_properties")


def _follow_mouse(base: Any, orbit: Orbit, moved: Callable[[], None] = lambda: None) -> None:
    """Has ShowBase's tasks and events drive an orbit. For a picture the camera stays where it is."""

    def turn(task: Any) -> Any:
        watcher = base.mouseWatcherNode
        dragging = watcher.has_mouse() and any(map(watcher.is_button_down, ("mouse1", "mouse3")))
        orbit.update((watcher.get_mouse_x(), watcher.get_mouse_y()) if dragging else None, base.clock.dt)
        moved()
        return task.cont

    base.disable_mouse()
    if _has_window(base):
        base.accept("wheel_up", orbit.roll_wheel, [1])
        base.accept("wheel_down", orbit.roll_wheel, [-1])
        base.accept("escape", base.userExit)
        base.task_mgr.add(turn, "voxelecs-orbit")


class _ModelView:
    """A model as a plain node, which needs no world. It has the members that `present` uses."""

    settled = True

    def __init__(
        self, base: Any, surfaces: list[Surface], at: Point | None, angle: Angle, zoom: float
    ) -> None:
        from voxelecs.formats.picture_camera import framing, framing_all_round
        from voxelecs.rendering.model_scene import ModelScene

        frame = framing_all_round if _has_window(base) else framing
        start = frame(surfaces, angle, (base.win.get_x_size(), base.win.get_y_size())).zoomed(zoom)
        start = start._replace(target=at or start.target)
        self._scene = ModelScene(surfaces, start, base.win, base.render, base.camera, base.camLens)
        _follow_mouse(base, self._scene.orbit, self._scene.update)

    def settle(self) -> None:
        """There is nothing to load."""

    def close(self) -> None:
        self._scene.close()


def _show_save(
    base: Any,
    copy: Path,
    blocks: Blocks | None,
    edited: list[Voxel],
    args: argparse.Namespace,
    stack: contextlib.ExitStack,
) -> VoxelWorld:
    from voxelecs.formats.picture_camera import Camera
    from voxelecs.rendering.orbit import Orbit
    from voxelecs.world.voxel_world import VoxelWorld

    world = VoxelWorld(path=copy, blocks=blocks, view_distance=args.view_distance)
    stack.callback(world.close, save=False)
    world.saves.interval = None
    target = args.at or _focus(world, edited)
    world.attach(base)
    world.rebase([math.floor(part) for part in target])
    angle, zoom = camera_of(args)
    start = Camera((0, 0, 0), min(64, args.view_distance / 3), angle, _SAVE_SPREAD).zoomed(zoom)
    _follow_mouse(base, Orbit(base.camera, base.camLens, start, 0.8 * args.view_distance))
    return world


def _focus(world: VoxelWorld, edited: list[Voxel]) -> Point:
    """The top of what stands in the edited chunk nearest the middle of them all."""
    import numpy as np

    if not edited:
        from voxelecs.errors import VoxelError

        with contextlib.suppress(VoxelError):
            return world.spawn_point()
        return 0.0, 0.0, 0.0
    coords, size = np.array(edited), world.chunk_size
    x, y, z = (coords[np.abs(coords - np.median(coords, 0)).sum(1).argmin()] * size).tolist()
    x, y, z = (min(part, 2**30 - size) for part in (x, y, z))
    cells = np.argwhere(world[x : x + size, y : y + size, z : z + size])
    i, j, k = cells[cells[:, 2] >= cells[:, 2].max() - 4].mean(0) if len(cells) else (size / 2,) * 3
    return x + i, y + j, z + k

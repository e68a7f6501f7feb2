"""Orbit a .vox file or a save: drag to turn, and use the wheel to zoom."""

from __future__ import annotations

import argparse
import contextlib
import logging
import math
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from voxelecs.cli.display import add_display_arguments, count, present
from voxelecs.cli.info import is_vox

if TYPE_CHECKING:
    from direct.showbase.ShowBase import ShowBase

    from voxelecs.checks import Point, Voxel
    from voxelecs.formats.model import Model
    from voxelecs.world.voxel_world import VoxelWorld

_FOV = 45.0
_DEGREES_ACROSS = 180.0  # for a drag from the window's middle to its edge
_IDLE_TURN = 8.0  # degrees a second, until the first drag
_log = logging.getLogger("voxelecs")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="a MagicaVoxel file or a save")
    parser.add_argument("--frame", type=int, default=0, metavar="N", help="which frame of a .vox animation")
    parser.add_argument(
        "--at", type=int, nargs=3, metavar=("X", "Y", "Z"), help="in a save; default: amid its edits"
    )
    parser.add_argument("--view-distance", type=count, default=256, metavar="N", help="in a save, in voxels")
    add_display_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if is_vox(args.file):
        from voxelecs.formats.vox import load_vox

        model = load_vox(args.file, args.frame)
        if not len(model):
            raise ValueError(f"{args.file} shows no voxels")
        present("view", args, lambda base: _ModelView(base, model))
        return
    from voxelecs.voxels.saving.report import copy_to_view

    # A world writes to its save even when nobody edits it, so it is given a copy.
    with tempfile.TemporaryDirectory(prefix="voxelecs-") as folder, contextlib.ExitStack() as stack:
        copy = Path(folder, "view.db")
        edited, has_ground = copy_to_view(args.file, copy)
        if not has_ground:
            _log.info("the ground needs the game's own generator, so only the edits are shown")
        present("view", args, lambda base: _show_save(base, copy, edited, args, stack))


class Orbit:
    """Keeps the camera on a sphere around the origin of `render`."""

    def __init__(self, base: ShowBase, distance: float, furthest: float) -> None:
        self._base: Any = base
        self._distance, self._furthest = distance, furthest
        self._heading, self._pitch = 35.0, -28.0
        self._pointer: tuple[float, float] | None = None
        self._idle = True
        base.disable_mouse()
        base.camLens.set_min_fov(_FOV)
        base.accept("wheel_up", self._zoom, [0.85])
        base.accept("wheel_down", self._zoom, [1 / 0.85])
        base.accept("escape", base.userExit)
        base.task_mgr.add(self._turn, "voxelecs-orbit")
        self._place()

    def _zoom(self, factor: float) -> None:
        self._distance = min(max(self._distance * factor, 1.0), self._furthest)

    def _turn(self, task: Any) -> Any:
        watcher = getattr(self._base, "mouseWatcherNode", None)
        if watcher is None or not hasattr(self._base.win, "request_properties"):
            return task.cont  # a window may yet be opened
        dragging = watcher.has_mouse() and (
            watcher.is_button_down("mouse1") or watcher.is_button_down("mouse3")
        )
        pointer = (watcher.get_mouse_x(), watcher.get_mouse_y()) if dragging else None
        if pointer is not None and self._pointer is not None:
            self._idle = False
            self._heading -= (pointer[0] - self._pointer[0]) * _DEGREES_ACROSS
            self._pitch = min(
                max(self._pitch + (pointer[1] - self._pointer[1]) * _DEGREES_ACROSS / 2, -89), 89
            )
        elif self._idle:
            self._heading += _IDLE_TURN * min(self._base.clock.dt, 0.1)
        self._pointer = pointer
        self._place()
        return task.cont

    def _place(self) -> None:
        camera = self._base.camera
        camera.set_hpr(self._heading, self._pitch, 0)
        camera.set_pos(camera.get_quat().get_forward() * -self._distance)


class _ModelView:
    """A model as a plain node, which needs no world. It has the members that `present` uses."""

    settled = True

    def __init__(self, base: ShowBase, model: Model) -> None:
        from panda3d.core import AmbientLight, DirectionalLight

        from voxelecs.rendering.models import model_node

        self._node = model_node(model, center=True)
        self._node.reparent_to(base.render)
        self._node.set_z(self._node.get_z() - model.size[2] / 2)
        for light, level in ((AmbientLight("fill"), 0.55), (DirectionalLight("key"), 0.65)):
            light.set_color((level, level, level, 1))
            lamp = base.camera.attach_new_node(light)
            lamp.set_hpr(-40, -35, 0)
            self._node.set_light(lamp)
        distance = math.hypot(*model.size) / 2 / math.sin(math.radians(_FOV / 2))
        base.set_background_color(0.2, 0.22, 0.26)
        base.camLens.set_near_far(distance / 200, 6 * distance)
        Orbit(base, distance, 4 * distance)

    def settle(self) -> None:
        """There is nothing to load."""

    def close(self) -> None:
        self._node.remove_node()


def _show_save(
    base: ShowBase, copy: Path, edited: list[Voxel], args: argparse.Namespace, stack: contextlib.ExitStack
) -> VoxelWorld:
    from voxelecs.world.voxel_world import VoxelWorld

    world = VoxelWorld(path=copy, view_distance=args.view_distance)
    stack.callback(world.close, save=False)
    world.saves.interval = None
    target = args.at or _focus(world, edited)
    world.attach(base)
    world.rebase([math.floor(part) for part in target])
    Orbit(base, min(64, args.view_distance / 3), 0.8 * args.view_distance)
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

"""Whole frames, drawn offscreen. Each row names its renderer, and says if that is a software one."""

from __future__ import annotations

import time
from collections.abc import Iterator

from benchmarks.harness import Row, apart
from voxelecs import VoxelWorld

VIEWS = {"distance 512": (512, 0), "distance 256 with far 4096": (256, 4096)}


def rows(quick: bool) -> Iterator[Row]:
    for name, distances in VIEWS.items():
        renderer, seconds = apart(_fly, *distances, 2 if quick else 8)
        yield Row(f"flying at {name}, 1280x720, {renderer}", [1 / part for part in seconds], "frames/s")


def _fly(view_distance: int, far_distance: int, duration: float) -> tuple[str, list[float]]:
    """The renderer, and the mean time of a frame in each quarter of a flight at 50 voxels a second."""
    from voxelecs.cli.windows import open_base
    from voxelecs.rendering.driver import is_software

    base = open_base((1280, 720), onscreen=False)
    base.camLens.set_fov(75)
    base.camera.set_pos_hpr((0, -200, 110), (0, -12, 0))
    with VoxelWorld(seed=7, view_distance=view_distance, far_distance=far_distance) as world:
        world.attach(base)
        world.settle()
        base.task_mgr.step()
        base.win.get_screenshot()
        quarters, start = [], time.perf_counter()
        for quarter in range(1, 5):
            began, count = time.perf_counter(), 0
            while count == 0 or time.perf_counter() < start + duration * quarter / 4:
                base.camera.set_y(-200 + 50 * (time.perf_counter() - start))
                base.task_mgr.step()
                count += 1
            base.win.get_screenshot()  # waits for the driver to finish what it has been given
            quarters.append((time.perf_counter() - began) / count)
    gsg = base.win.get_gsg()
    return gsg.get_driver_renderer().split(" (")[0] + " (software)" * is_software(gsg), quarters

"""What a view of 512 voxels costs to draw. It also runs on release 1.0, with ``--against``.

A sample is one seed: the mean of four level views, north, west, south and east, from above the spawn point.
OpenGL itself counts the triangles and the driver's bytes, so it needs Mesa's EGL, as on Linux.

llvmpipe runs vertex shaders on the calling thread. So the main thread is timed under Mesa's no-op driver,
which takes every OpenGL call and draws nothing, as the driver of a graphics card does on that thread.
"""

from __future__ import annotations

import ctypes
import multiprocessing
import os
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.harness import Row

SEEDS = (99, 7, 1)
DISTANCE = 512
HEADINGS = (0, 90, 180, 270)
HEIGHT = 30  # of the camera above the spawn point
_PRIMITIVES_GENERATED, _QUERY_RESULT, _BUFFER_SIZE = 0x8C87, 0x8866, 0x8764

Figures = dict[tuple[str, str], float]  # by name and unit


def rows(quick: bool) -> Iterator[Row]:
    import voxelecs

    library = str(Path(voxelecs.__file__).parents[1])
    for measure in (_on_llvmpipe, _on_no_op_driver):
        # The new process must find this checkout's benchmarks first, and only then the library's folder.
        sys.path.insert(0, str(Path(__file__).parents[1]))
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
            samples = executor.submit(_each_seed, library, measure, SEEDS[:1] if quick else SEEDS).result()
        del sys.path[0]
        for (name, unit), values in samples.items():
            yield Row(name, values, unit)


def _each_seed(
    library: str, measure: Callable[[Any, Any], Figures], seeds: tuple[int, ...]
) -> dict[tuple[str, str], list[float]]:
    sys.path.insert(0, library)
    os.environ.pop("DISPLAY", None)
    if measure is _on_no_op_driver:
        os.environ["GALLIUM_NOOP"] = "1"
    from voxelecs import Terrain, VoxelWorld
    from voxelecs.cli.windows import open_base

    base, samples = open_base((1280, 720), False), defaultdict(list)
    base.camLens.set_fov(75)
    for seed in seeds:
        with VoxelWorld(Terrain(), seed=seed, view_distance=DISTANCE) as world:
            x, y, z = world.to_scene(world.spawn_point())
            base.camera.set_pos_hpr((x, y, z + HEIGHT), (0, -12, 0))
            world.attach(base)
            if not world.renderer.startswith("glsl"):
                raise RuntimeError("this benchmark needs OpenGL with shaders")
            world.settle()
            for key, value in measure(base, world).items():
                samples[key].append(value)
        base.graphics_engine.render_frame()  # frees the buffers
    return dict(samples)


def _on_llvmpipe(base: Any, world: Any) -> Figures:
    triangles, wall, processor = [], [], []
    for heading in HEADINGS:
        base.camera.set_h(heading)
        _come_to_rest(base)
        triangles.append(triangles_in_a_frame(base))
        frames = [_time_a_frame(base) for _ in range(3)]
        wall.append(min(seconds for seconds, _ in frames))
        processor.append(min(seconds for _, seconds in frames))
    return {
        ("Triangles sent to the driver in a frame", "thousand"): statistics.mean(triangles) / 1e3,
        ("Vertex and index bytes in Panda3D", "MB"): _bytes_in_panda3d() / 1e6,
        ("Vertex and index bytes in the driver, after the four views", "MB"): _bytes_in_the_driver() / 1e6,
        ("Frame on llvmpipe at 1280x720", "ms"): 1e3 * statistics.mean(wall),
        ("Frame on llvmpipe, processor time of all threads", "ms"): 1e3 * statistics.mean(processor),
    }


def _on_no_op_driver(base: Any, world: Any) -> Figures:
    def milliseconds(work: Callable[[], object]) -> float:
        start = time.thread_time()
        work()
        return 1e3 * (time.thread_time() - start)

    draw, resting, turning, flying = base.graphics_engine.render_frame, [], [], []
    for heading in HEADINGS:
        base.camera.set_h(heading)
        _come_to_rest(base)
        resting.append(statistics.median(milliseconds(draw) for _ in range(60)))
    for heading in range(360):
        base.camera.set_h(heading)
        turning.append(milliseconds(base.task_mgr.step))
    base.camera.set_hpr(-30, 0, 0)
    base.task_mgr.remove("igLoop")
    for _ in range(360):
        base.camera.set_y(base.camera, 0.5)  # 30 voxels a second at 60 frames
        base.task_mgr.step()
        flying.append(milliseconds(draw))
    base.restart()
    return {
        ("Main thread, to cull and draw, at rest", "ms"): statistics.mean(resting),
        ("Main thread, to cull and draw, flying", "ms"): statistics.mean(flying),
        ("Main thread, whole frame with its tick, turning", "ms"): statistics.mean(turning),
    }


def _come_to_rest(base: Any) -> None:
    """A second of ticks, with a frame drawn before and after it."""
    base.task_mgr.step()
    base.task_mgr.remove("igLoop")
    for _ in range(60):
        base.task_mgr.step()
    base.restart()
    base.task_mgr.step()


def _time_a_frame(base: Any) -> tuple[float, float]:
    _gl("glFinish")()
    wall, processor = time.perf_counter(), time.process_time()
    base.task_mgr.step()
    _gl("glFinish")()
    return time.perf_counter() - wall, time.process_time() - processor


def triangles_in_a_frame(base: Any) -> int:
    """Draws a frame, and gives the number of triangles in its draw calls, before any is clipped or culled."""
    query, count = ctypes.c_uint(), ctypes.c_uint()
    _gl("glGenQueries")(1, ctypes.byref(query))
    _gl("glBeginQuery")(_PRIMITIVES_GENERATED, query)
    base.graphics_engine.render_frame()
    _gl("glEndQuery")(_PRIMITIVES_GENERATED)
    _gl("glGetQueryObjectuiv")(query, _QUERY_RESULT, ctypes.byref(count))
    _gl("glDeleteQueries")(1, ctypes.byref(query))
    return count.value


def _bytes_in_panda3d() -> int:
    """Of every vertex and index array in the process, drawn or not."""
    from panda3d.core import GeomVertexArrayData

    lists = GeomVertexArrayData.get_independent_lru(), GeomVertexArrayData.get_small_lru()
    return sum(each.get_total_size() for each in lists)


def _bytes_in_the_driver() -> int:
    """Of every buffer object."""
    is_buffer, get = _gl("glIsBuffer", ctypes.c_bool), _gl("glGetNamedBufferParameteriv")
    size, total = ctypes.c_int(), 0
    for name in filter(is_buffer, range(1, 100_000)):
        get(name, _BUFFER_SIZE, ctypes.byref(size))
        total += size.value
    return total


def _gl(name: str, result: Any = None) -> Any:
    """An OpenGL function. It acts on the context that drew last."""
    find = ctypes.CDLL("libEGL.so.1").eglGetProcAddress
    find.restype = ctypes.c_void_p
    return ctypes.CFUNCTYPE(result)(find(name.encode()))

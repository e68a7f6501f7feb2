"""Viewers, streaming, far tiles, chunk jobs, generators, the pool and many worlds."""

from __future__ import annotations

import contextlib

import numpy as np
from panda3d.core import NodePath

import voxelecs
from benchmarks.games import offscreen_base
from benchmarks.growth.measuring import CHUNK, Game, Operations, Work, distance_for, side_of
from voxelecs import ChunkJobs, Empty, Overlay, PoolCategory, Terrain

OPERATIONS = Operations()
operation = OPERATIONS.add
_AWAY = 1_000_000  # a y at which the game's own viewer sees nothing


@operation("{} idle ticks, with progress and debug_info(quick=True)", 20)
def _(game: Game, size: int) -> Work:
    world = game.world
    yield lambda: [(game.tick(), world.progress, world.debug_info(quick=True)) for _ in range(size)]


@operation("debug_info", covers_world=True)
def _(game: Game, size: int) -> Work:
    yield game.world.debug_info


@operation("show the overlay for {} frames", 10)
def _(game: Game, size: int) -> Work:
    def show() -> None:
        overlay.visible = True
        (task,) = offscreen_base().task_mgr.getTasksNamed("voxelecs-overlay")
        for _ in range(size):
            task.get_function()(task)  # stepping the task manager would draw every world too

    overlay = Overlay(game.world, offscreen_base(), key=None)
    yield show
    overlay.close()


@operation("call_soon of {} functions", 1000)
def _(game: Game, size: int) -> Work:
    yield lambda: [game.world.call_soon(int) for _ in range(size)]


@operation("chunk_at and mark_dirty of {} chunks", 10)
def _(game: Game, size: int) -> Work:
    world, coords = game.world, [(i % 10 - 5, i // 10 - 5, -1) for i in range(size)]
    yield lambda: [(world.chunk_at(coord), world.mark_dirty(coord)) for coord in coords]


@operation("a new viewer loads {} chunks, and is removed", 300)
def _(game: Game, size: int) -> Work:
    def visit() -> None:
        viewer = game.world.add_viewer((0, _AWAY, 10), distance_for(size))
        game.finish()
        viewer.remove()

    yield visit


@operation("teleport a viewer of {} chunks", 300)
def _(game: Game, size: int) -> Work:
    viewer = game.world.add_viewer((0, _AWAY, 10), distance_for(size))
    yield lambda: setattr(viewer, "position", (0, 2 * _AWAY, 10))
    viewer.remove()


@operation("walk two chunks", covers_world=True)
def _(game: Game, size: int) -> Work:
    def walk() -> None:
        for x in range(0, 2 * CHUNK, 2):
            game.viewer.position = (x, 0, 10)
            game.tick()

    yield walk
    game.viewer.position = (0, 0, 10)


@operation("shorten view_distance by a fifth, and restore it", covers_world=True)
def _(game: Game, size: int) -> Work:
    def change() -> None:
        game.world.view_distance = 0.8 * distance - CHUNK
        game.finish()
        game.world.view_distance = distance

    distance = game.world.view_distance
    yield change


@operation("{} viewers without meshes walk a chunk", 30)
def _(game: Game, size: int) -> Work:
    def walk() -> None:
        for x in range(0, CHUNK, 4):
            for number, viewer in enumerate(viewers):
                viewer.position = (1000 * number + x, _AWAY, 0)
            game.tick()

    viewers = [
        game.world.add_viewer((1000 * number, _AWAY, 0), CHUNK, meshes=False) for number in range(size)
    ]
    yield walk
    for viewer in viewers:
        viewer.remove()


@operation("{} viewers follow nodes over culled rock for 20 ticks", 30)
def _(game: Game, size: int) -> Work:
    def walk() -> None:
        for x in range(20):
            group.set_x(x)
            game.tick(1, world)
        game.finish(world)

    group = NodePath("players")
    with game.other_world(view_distance=CHUNK) as world:
        world.add_viewer((0, 0, 10), 8 * CHUNK)
        for place in game.places(size):
            node = group.attach_new_node("player")
            node.set_pos(*place)
            world.add_viewer(node)
        world.settle()
        yield walk


@operation("an edit, and culling's sweep of the view", covers_world=True)
def _(game: Game, size: int) -> Work:
    def dig() -> None:
        world[0, 0, -1] = "air"
        game.finish(world)

    with game.other_world(view_distance=game.world.view_distance) as world:
        world.add_viewer((0, 0, 10))
        world.settle()
        yield dig


@operation("define a placeholder, which remeshes every chunk", covers_world=True)
def _(game: Game, size: int) -> Work:
    blocks = game.world.blocks
    blocks.placeholder(name := f"block_{len(blocks)}")
    yield lambda: blocks.add(name, color="red")


@operation("ready for a box of {} chunks", 300)
def _(game: Game, size: int) -> Work:
    side, futures = CHUNK * side_of(size), []
    yield lambda: futures.append(
        game.world.ready((0, 0, -10 * _AWAY), (side, side, side - 10 * _AWAY), meshes=False)
    )
    futures.clear()
    _drop_ready_boxes(game)


@operation("ready for {} boxes of one chunk", 50)
def _(game: Game, size: int) -> Work:
    boxes, futures = [((100 * i, _AWAY, 0), (100 * i + 1, _AWAY + 1, 1)) for i in range(size)], []
    yield lambda: futures.extend(game.world.ready(*box, meshes=False) for box in boxes)
    futures.clear()
    _drop_ready_boxes(game)


def _drop_ready_boxes(game: Game) -> None:
    """They stay until a viewer moves."""
    for x in (CHUNK / 2, 0):
        game.viewer.position = (x, 0, 10)
        game.finish()


@operation("far tiles: switch on and off", covers_world=True)
def _(game: Game, size: int) -> Work:
    def switch() -> None:
        game.world.far_distance = game.world.view_distance + CHUNK
        game.finish()
        game.world.far_distance = 0

    yield switch


@operation("far tiles: teleport a viewer of {} chunks", 100)
def _(game: Game, size: int) -> Work:
    def teleport() -> None:
        for x in (0, CHUNK):  # the second move drops the tiles that the unloaded chunks have left
            viewer.position = (x, _AWAY, 10)
            game.finish(world)

    distance = distance_for(size)
    with game.other_world(Empty(), view_distance=distance, far_distance=2 * distance) as world:
        viewer = world.add_viewer((0, 0, 10))
        world.settle()
        yield teleport


@operation("far tiles for {} viewers, of whom one walks", 3)
def _(game: Game, size: int) -> Work:
    def walk() -> None:
        for x in range(0, 2 * CHUNK, 8):
            viewers[0].position = (x, 0, 10)
            game.tick(1, world)
        game.finish(world)

    with game.other_world(Empty(), view_distance=CHUNK, far_distance=4 * CHUNK) as world:
        viewers = [world.add_viewer((0, 1000 * number, 10)) for number in range(size)]
        world.settle()
        yield walk


@operation("ChunkJobs for {} chunks", 20)
def _(game: Game, size: int) -> Work:
    jobs = ChunkJobs(game.world, np.count_nonzero, lambda result: None, automatic=False)
    yield lambda: [jobs.request((i % 6, i // 6 % 6 - 3, i // 36 - 3)) for i in range(size)]
    jobs.close()


@operation("load {} chunks of terrain in a new world, and close it", 200)
def _(game: Game, size: int) -> Work:
    def load() -> None:
        with game.other_world(Terrain(), view_distance=distance_for(size)) as world:
            world.add_viewer(world.spawn_point())
            game.finish(world)

    yield load


@operation("open {} small worlds, tick 10 times and close them", 10)
def _(game: Game, size: int) -> Work:
    def sail() -> None:
        with contextlib.ExitStack() as stack:
            for _ in range(size):
                ship = stack.enter_context(game.other_world(Empty(), bounds=((0, 0, 0), (16, 16, 16))))
                ship[2:14, 0:16, 0:2] = "planks"
                ship.add_viewer((0, 0, 0))
            game.tick(10, ship)

    yield sail


@operation("generate {} voxels of terrain", 250_000)
def _(game: Game, size: int) -> Work:
    side, terrain = side_of(size // 64, 2), Terrain()
    yield lambda: terrain.generate((0, 0, -32), (side, side, 32))


@operation("heights and noise for {} columns", 10_000)
def _(game: Game, size: int) -> Work:
    terrain, out = Terrain(), np.empty((side_of(size, 2),) * 2, np.float32)
    yield lambda: (terrain.chart(0, 0, out.shape), voxelecs.noise.fractal2(out, 0, 0, 0.01, 7))


@operation("mesh_voxels of {} chunks", 3)
def _(game: Game, size: int) -> Work:
    padded = game.rng.integers(0, 2, (18, 18, 18), np.uint16)
    yield lambda: [voxelecs.mesh_voxels(padded, game.world.blocks).arrays() for _ in range(size)]


@operation("spawn {} jobs on the pool", 50)
def _(game: Game, size: int) -> Work:
    pool = game.world.pool
    yield lambda: [job.result() for job in [pool.spawn(PoolCategory.COMPUTE, int) for _ in range(size)]]

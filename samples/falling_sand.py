"""Coloured sand pours through a sieve while a spring runs down terraces: blocks that live by rules.

1 stops and starts the spring, 2 opens and shuts the drain under the heap, and 3 drops a ball of sand.
Fly with W, A, S and D, and drag to look.
"""

import colorsys
import math

import numpy as np
from direct.showbase.ShowBase import ShowBase

from voxelecs import Flat, FlyCamera, Overlay, VoxelWorld

SPRING, SPOUT = (22, 6, 15), (-12, 0, 44)
DRAIN = (slice(-20, -4), slice(-8, 8), -1)


def build_scenery(world: VoxelWorld) -> None:
    world[-34:40, -22:26, -1] = "cobblestone"
    world[-33:39, -21:25, -1] = "stone"
    x, y = np.indices((16, 16))
    world[-20:-4, -8:8, 19] = np.where((x % 4 > 1) & (y % 4 > 1), 0, world.blocks["planks"])
    for left, front in ((-20, -8), (-20, 7), (-5, -8), (-5, 7)):
        world[left, front, 0:19] = "log"
    for tier in range(5):
        world.edit.cylinder((22.5, 6.5, 3 * tier), (22.5, 6.5, 3 * tier + 3), 13.5 - 3 * tier, "sandstone")


def build(
    base: ShowBase, seed: int | None = 0, view_distance: int = 160, path: str | None = None
) -> VoxelWorld:
    world = VoxelWorld(Flat(block="grass"), seed=seed, chunk_size=32, view_distance=view_distance, path=path)
    blocks, rules = world.blocks, world.rules
    grain = 0.25 + blocks.image("sand")[..., 0] / 340
    sands = [
        blocks.add(f"sand {hue}", color=colorsys.hsv_to_rgb(hue / 12, 0.62, 1), texture=grain)
        for hue in range(12)
    ]
    spout, drain = blocks.add("spout", color=(0.9, 0.7, 0.2)), blocks.add("drain", color=(0.1, 0.1, 0.1))
    wet = {blocks[name] for name in blocks if name.startswith("water")}

    def pour(x: int, y: int, z: int) -> None:
        turn = rules.steps / 9
        a, b = x + round(3 * math.cos(turn)), y + round(3 * math.sin(turn))
        if world[x, y, z - 12] not in sands:  # or the heap would grow for ever
            world[a - 1 : a + 1, b - 1 : b + 1, z - 1] = sands[rules.steps // 30 % 12]
        rules.schedule((x, y, z))

    def swallow(x: int, y: int, z: int) -> None:
        if world[x, y, z + 1] in sands:
            world[x, y, z + 1] = "air"

    def grow_moss(x: int, y: int, z: int) -> None:
        if world[x, y, z + 1] in wet:
            world[x, y, z] = "moss"

    rules.falling(sands, slide=True)
    rules.spreading("water", period=2)
    rules.on_placed(spout, pour)
    rules.on_tick(spout, pour)
    rules.on_placed(drain, swallow)
    rules.on_neighbor_changed(drain, swallow)
    rules.on_random_tick(["sandstone", "stone"], grow_moss, every=40)

    def drop_ball() -> None:
        x, y, z = np.indices((19, 19, 19)) - 9
        inside = x * x + y * y + z * z < 85
        world.set_many(
            np.add(np.argwhere(inside), (-21, -9, 23)), np.array(sands)[(z[inside] + 9) * 12 // 19]
        )

    def switch(place: tuple[int | slice, int | slice, int], on: str, off: str) -> None:
        world[place] = off if np.all(world[place] == blocks[on]) else on

    if world[SPOUT] != spout:  # a loaded save already has the scenery and its pending ticks
        build_scenery(world)
        world[SPRING], world[SPOUT] = "water", spout
        drop_ball()
    base.accept("3", drop_ball)
    base.accept("1", switch, [SPRING, "water", "air"])
    base.accept("2", switch, [DRAIN, "drain", "stone"])

    world.attach(base, shadows=True)
    Overlay(world, base)
    FlyCamera(base, speed=25)
    base.camera.set_pos(13, -60, 27)
    base.camera.look_at(5, 0, 18)
    return world


if __name__ == "__main__":
    base = ShowBase()
    build(base)
    base.run()

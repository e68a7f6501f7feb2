"""Where a new game starts: a cabin with a furnace, a field of wheat and a pen of sheep."""

from __future__ import annotations

import itertools
import math
import random

from voxelecs import VoxelWorld
from voxelecs.samples.survival import animals


def build(world: VoxelWorld) -> tuple[float, float, float]:
    """Returns the player's place, from which all is seen along +y."""
    x, y, z = map(math.floor, world.spawn_point())
    with world.batch():
        world[x - 12 : x + 13, y - 6 : y + 20, z : z + 20] = "air"
        world[x - 12 : x + 13, y - 6 : y + 20, z - 4 : z - 1] = "dirt"
        world[x - 12 : x + 13, y - 6 : y + 20, z - 1] = "grass"
        world[x, y - 1 : y + 11, z - 1] = "gravel"
        _cabin(world, x, y + 11, z)
        _field(world, x - 8, y + 2, z)
        _pen(world, x + 5, y + 5, z)
        chance = random.Random(world.seed)
        for _ in range(90):
            i, j = x + chance.randrange(-12, 13), y + chance.randrange(20)
            if world[i, j, z - 1] == world.blocks["grass"] and not world[i, j, z]:
                world[i, j, z] = chance.choice(("flower_red", "flower_yellow", *["tall_grass"] * 4))
    for kind, i, j in (("sheep", 7, 7), ("sheep", 9, 9), ("pig", 3, 3), ("pig", 2, 7)):
        animals.spawn(world, kind, (x + i + 0.5, y + j + 0.5, z))
    return x + 0.5, y + 0.5, z


def _cabin(world: VoxelWorld, x: int, y: int, z: int) -> None:
    """Its door is at `x, y, z`."""
    world[x - 3 : x + 4, y : y + 7, z - 1 : z + 1] = "cobblestone"
    for rise in range(4):  # the roof, and the gables under it
        world[x - 3 + rise : x + 4 - rise, y : y + 7, z + 1 : z + 4 + rise] = "planks"
        world[x - 4 + rise, y - 1 : y + 8, z + 3 + rise] = "plank_stairs[facing=west]"
        world[x + 4 - rise, y - 1 : y + 8, z + 3 + rise] = "plank_stairs[facing=east]"
    world[x, y - 1 : y + 8, z + 6 : z + 8] = ["log", "plank_slab"]
    world[x - 2 : x + 3, y + 1 : y + 6, z : z + 4] = "air"
    for i, j in itertools.product((x - 3, x + 3), (y, y + 6)):
        world[i, j, z : z + 4] = "log"
    for i in (x - 2, x + 2):
        world[i, y, z + 1 : z + 3] = "pane"
        world[(x + i) // 2, y - 1, z + 2] = "torch[facing=south]"
    for i in (x - 3, x + 3):
        world[i, y + 2 : y + 5, z + 1 : z + 3] = "pane"
    world[x, y, z + 4] = "pane"
    world[x, y, z] = "door"
    world[x + 2, y + 5, z + 1 : z + 9] = "brick"
    world[x + 2, y + 5, z] = "furnace"
    world[x, y + 5, z + 2] = "torch[facing=south]"


def _field(world: VoxelWorld, x: int, y: int, z: int) -> None:
    world[x - 1 : x + 6, y - 1 : y + 7, z - 1] = "log"
    world[x : x + 5, y : y + 6, z - 1] = "farmland"
    world[x + 2, y : y + 6, z - 1] = "water"
    for i, age in ((0, 7), (1, 7), (3, 6), (4, 3)):
        world[x + i, y : y + 6, z] = world.blocks.state("wheat", age=age)


def _pen(world: VoxelWorld, x: int, y: int, z: int) -> None:
    world[x : x + 7, y : y + 7, z] = "fence"
    world[x + 1 : x + 6, y + 1 : y + 6, z] = "air"
    world[x + 3, y, z] = "gate"
    world[x, y, z + 1] = "torch"

"""The sandbox's blocks and its starting place. `voxelecs serve` shares them, so this imports no Panda3D."""

from __future__ import annotations

import itertools

import numpy as np

from voxelecs import Blocks, Shape, Terrain, VoxelWorld

HOTBAR = ("planks", "brick", "glass", "plank_stairs", "fence", "door", "ladder", "torch", "lantern")
SEED = 6
DECK = 9  # how high above the ground a new game starts


def add_blocks(blocks: Blocks) -> None:
    lantern = Shape.from_boxes(
        [((0.31, 0.31, 0), (0.69, 0.69, 0.44)), ((0.44, 0.44, 0.44), (0.56, 0.56, 0.56))]
    )
    blocks.add("lantern", texture=blocks.image("lamp"), shape=lantern, light=(15, 11, 6), turns=False)
    for name in HOTBAR:
        blocks.ensure(name)


def build_start(world: VoxelWorld) -> None:
    """In a new game, build a deck with a view, and note that the player stands on it."""
    if "player" not in world.notes and isinstance(world.generator, Terrain):
        x, y = find_lookout(world.generator, world.seed)
        z = world.generator.height_at(x, y, world.seed) + DECK
        build_deck(world, x, y, z)
        world.notes["player"] = [x + 0.5, y + 0.7, z, 0, -2]


def find_lookout(terrain: Terrain, seed: int) -> tuple[int, int]:
    """A column on dry land from which, looking along +y, water lies below and high ground beyond."""
    step, half = 8, 64
    heights = terrain.chart(-half * step, -half * step, (2 * half, 2 * half), seed, step)[0]
    views = np.lib.stride_tricks.sliding_window_view(heights, (17, 28))  # each is seen from [8, 0]
    own, near, middle, far = views[..., 8, 0], views[..., 5:12, 1:4], views[..., 3:14, 4:14], views[..., 16:]
    water, peaks = (middle < 0).mean((2, 3)), np.clip(far, 0, 110).mean((2, 3))
    open_ahead = near.max((2, 3)) <= own + 1
    score = (np.minimum(water, 0.6) + 0.01) * (peaks + 1) * (own > 2) * (open_ahead + 0.01)
    i, j = np.unravel_index(np.argmax(score), score.shape)
    return (int(i) + 8 - half) * step, (int(j) - half) * step


def build_deck(world: VoxelWorld, x: int, y: int, z: int) -> None:
    """A wooden deck whose top is at `z`, with lanterns on its posts and stairs down the back."""
    with world.batch(undoable=False):
        world[x - 4 : x + 5, y - 4 : y + 5, z : z + 8] = "air"
        world[x - 3 : x + 4, y - 3 : y + 4, z - 1] = "planks"
        for i, j in itertools.product((x - 3, x + 3), (y - 3, y + 3)):
            world[i, j, z - DECK - 8 : z] = "log"
            world[i, j, z] = "lantern"
        for down in range(DECK + 1):
            world[x - 1 : x + 2, y - 4 - down, z - down : z - down + 3] = "air"
            world[x - 1 : x + 2, y - 4 - down, z - down - 1] = "stairs"

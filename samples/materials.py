"""Every kind of block, by day and by night: opaque, foliage, transparent, liquid and model.

Fly with W, A, S and D, and drag to look. A day takes a minute; N skips half of one.
"""

import numpy as np
from direct.showbase.ShowBase import ShowBase

from voxelecs import Blocks, Flat, FlyCamera, Shape, VoxelWorld


def own_blocks() -> Blocks:
    """The stock blocks, and a few of the game's own."""
    blocks = Blocks.default()
    grout = np.indices((16, 16)).min(axis=0) == 0
    blocks.add("tiles", texture=1 - 0.15 * grout, color=(0.8, 0.77, 0.7))
    blocks.add("amber_glass", kind="transparent", color=(1.0, 0.6, 0.1, 0.55))
    blocks.add(
        "lava",
        kind="liquid",
        texture=blocks.image("gravel")[..., 0] / 175,
        color=(1.0, 0.45, 0.08),
        light=(14, 7, 1),
    )
    blocks.add("roof", shape="stairs", texture=blocks.image("brick"))
    post = ((0.375, 0.375, 0), (0.625, 0.625, 1))
    rails = [((0, 0.4375, z), (1, 0.5625, z + 0.1875)) for z in (0.3125, 0.6875)]
    blocks.add("fence", shape=Shape.from_boxes([post, *rails]), texture=blocks.image("planks"))
    lantern = Shape.from_boxes([((0.25, 0.25, 0), (0.75, 0.75, 0.5625))])
    blocks.add("lantern", shape=lantern, texture=blocks.image("lamp"), light=(15, 12, 7))
    return blocks


def lay_out_shelves(world: VoxelWorld) -> None:
    """One of each solid block, on steps."""
    blocks = world.blocks
    names = [
        name for name in blocks if blocks.definition(name).kind not in ("air", "liquid") and "@" not in name
    ]
    for index, name in enumerate(names):
        row, column = divmod(index, 9)
        y = 2 + 2 * row
        world[-19:0, y : y + 2, -1:row] = "tiles"
        world[-18 + 2 * column, y + 1, row] = name


def raise_cottage(world: VoxelWorld) -> None:
    world[4:13, 6:13, 0] = "cobblestone"
    world[4:13, 6:13, 1:4] = "planks"
    world[5:12, 7:12, 0:4] = "air"
    for x in (4, 12):
        for y in (6, 12):
            world[x, y, 0:4] = "log"
    world[6, 6, 0:2] = "air"
    world[8:11, 6, 1:3] = "glass"
    world[4, 8:11, 1:3] = "amber_glass"
    world[8, 9, 3] = "lamp"
    for level in range(4):
        world[4:13, 6 + level : 13 - level, 4 + level] = "planks"
        world[3:14, 5 + level, 4 + level] = "roof"
        world[3:14, 13 - level, 4 + level] = world.blocks.turned("roof", 2)
    world[3:14, 9, 8] = "slab"
    world[8:14, 3, 0] = "fence"
    world[8, 3, 1] = "lantern"


def plant_garden(world: VoxelWorld, rng: np.random.Generator) -> None:
    for x, y in rng.integers(-40, 40, (900, 2)):
        world[x, y, 0] = rng.choice(["tall_grass"] * 6 + ["fern", "flower_red", "flower_yellow"])
    crown = np.linalg.norm(np.indices((7, 7, 5)).T - (3, 3, 1.7), axis=-1).T < 3.2
    trees = [(1, 17, ""), (17, 9, "birch_"), (-10, 21, "birch_"), (12, 21, ""), (-24, 15, "")]
    for x, y, species in trees:
        world[x - 3 : x + 4, y - 3 : y + 4, 5:10] = crown * world.blocks[f"{species}leaves"]
        world[x, y, 0:7] = f"{species}log"


def dig_pools(world: VoxelWorld) -> None:
    world[-8:5, -7:1, 0] = "air"
    world[-8:5, -7:1, -3:0] = "sand"
    world[-7:4, -6:0, -1] = "water"
    world[-5:2, -5:-1, -2] = "water"
    world[-2, -3, -3] = "lamp_blue"
    world[7:12, -4:0, 0] = "air"
    world[7:12, -4:0, -1] = "cobblestone"
    world[8:11, -3:-1, -1] = "lava"


def build(
    base: ShowBase, seed: int | None = 1, view_distance: int = 128, path: str | None = None
) -> VoxelWorld:
    world = VoxelWorld(
        Flat(block="grass"), seed=seed, blocks=own_blocks(), view_distance=view_distance, path=path
    )
    plant_garden(world, np.random.default_rng(abs(seed or 0)))
    dig_pools(world)
    lay_out_shelves(world)
    raise_cottage(world)

    world.attach(base, shadows=True, shadow_distance=48)
    world.sky.time_of_day, world.sky.day_length = 0.35, 60

    def skip_half_a_day() -> None:
        world.sky.time_of_day += 0.5

    base.accept("n", skip_half_a_day)
    FlyCamera(base, speed=10)
    base.camera.set_pos(-7, -11.5, 5.5)
    base.camera.look_at(-3, 6, 2.5)
    return world


if __name__ == "__main__":
    base = ShowBase()
    build(base)
    base.run()

"""Every kind of block, by day and by night: cubes, glass, plants, doors, fences, water and lava.

Fly with W, A, S and D, and drag to look. A day takes a minute; N skips half of one.
"""

import numpy as np
from direct.showbase.ShowBase import ShowBase

from voxelecs import Blocks, Flat, FlyCamera, VoxelWorld

WITH_STATES = "door trapdoor gate fence wall pane ladder torch chest furnace wheat reeds"
WITH_STATES += " plank_stairs plank_slab trunk birch_trunk pine_trunk"


def own_blocks() -> Blocks:
    """The stock blocks, and a few of the game's own."""
    blocks = Blocks.default()
    for name in (*WITH_STATES.split(), "lava"):
        blocks.ensure(name)
    grout = np.indices((16, 16)).min(axis=0) == 0
    blocks.add("tiles", texture=1 - 0.15 * grout, color=(0.8, 0.77, 0.7))
    blocks.add("amber_glass", kind="transparent", color=(1.0, 0.6, 0.1, 0.55), absorb=(0, 3, 9))
    blocks.add("roof", shape="stairs", texture=blocks.image("brick"), orientation="facing4", corners=True)
    lantern = [((0.25, 0.25, 0), (0.75, 0.75, 0.5625))]
    blocks.add("lantern", shape=lantern, texture=blocks.image("lamp"), light=(15, 12, 7))
    return blocks


def lay_out_shelves(world: VoxelWorld) -> None:
    """One of each type of block that is not a liquid, on steps."""
    blocks = world.blocks
    shown = (name for name in blocks if blocks.definition(name).kind not in ("air", "liquid"))
    for index, name in enumerate(dict.fromkeys(blocks.type_of(name) for name in shown if "@" not in name)):
        row, column = divmod(index, 10)
        y = 2 + 2 * row
        world[-22:-1, y : y + 2, -1:row] = "tiles"
        world[-21 + 2 * column, y, row] = name


def raise_cottage(world: VoxelWorld) -> None:
    world[4:13, 6:13, 0] = "cobblestone"
    world[4:13, 6:13, 1:3] = "planks"
    world[4:13, 6:13, 3] = "trunk[axis=x]"
    world[4:13, 7:12, 3] = "trunk[axis=y]"
    world[5:12, 7:12, 0:4] = "air"
    for x in (4, 12):
        for y in (6, 12):
            world[x, y, 0:4] = "trunk"
    world[6, 6, 0] = "door"
    world[8:11, 6, 1:3] = "pane"
    world[4, 8:11, 1:3] = "amber_glass"
    world[8, 9, 3] = "lamp"
    world[7, 5, 2] = world[5, 5, 2] = "torch[facing=south]"
    world[11, 5, 0:3] = "ladder"
    world[8:11, 5, 0] = ["chest", "furnace[lit=true]", "plank_stairs[half=top]"]
    for level in range(4):  # the stairs find their corners by themselves
        x0, y0, x1, y1, z = 3 + level, 5 + level, 13 - level, 13 - level, 4 + level
        world[x0 : x1 + 1, y0 : y1 + 1, z] = "planks"
        world[x0, y0:y1, z], world[x1, y0:y1, z] = "roof[facing=west]", "roof[facing=east]"
        world[x0 : x1 + 1, y0, z], world[x0 : x1 + 1, y1, z] = "roof", "roof[facing=north]"
    world[7:10, 9, 8] = "plank_slab"


def fence_a_field(world: VoxelWorld) -> None:
    world[4:14, -2:3, 0] = "fence"
    world[13, -2:3, 0] = world[10:14, -2, 0] = "wall"
    world[5:13, -1:2, -1] = "mud"
    world[5:13, -1:2, 0] = [[world.blocks.state("wheat", age=age)] for age in range(8)]
    world[6, -2, 0], world[6, 2, 0] = "gate", "gate[open=true]"
    world[4, -2, 1], world[13, -2, 1] = "lantern", "torch"


def plant_garden(world: VoxelWorld, rng: np.random.Generator) -> None:
    for x, y in rng.integers(-40, 40, (900, 2)):
        world[x, y, 0] = rng.choice(["tall_grass"] * 6 + ["fern", "flower_red", "flower_yellow"])
    crown = np.linalg.norm(np.indices((7, 7, 5)).T - (3, 3, 1.7), axis=-1).T < 3.2
    trees = [(1, 17, ""), (17, 9, "birch_"), (-10, 21, "birch_"), (12, 21, ""), (-24, 15, "")]
    for x, y, species in trees:
        world[x - 3 : x + 4, y - 3 : y + 4, 5:10] = crown * world.blocks[f"{species}leaves"]
        world[x, y, 0:7] = f"{species}log"


def dig_pools(world: VoxelWorld) -> None:
    world[-8:3, -7:1, 0] = "air"
    world[-8:3, -7:1, -3:0] = "sand"
    world[-7:2, -6:0, -1] = "water"
    world[-5:1, -5:-1, -2] = "water"
    world[-2, -3, -3] = "lamp_blue"
    world[-7:-5, -1, -1] = "reeds[water=8]"
    world[1, -6:-3, -1] = ["plank_slab[water=8]", "plank_stairs[facing=west,water=8]", "chest[water=8]"]
    world[-2:0, -1, -1] = "fence[water=8]"
    world[-2:0, -1, 0] = "trapdoor"
    world[6:11, -8:-4, 0] = "air"
    world[6:11, -8:-4, -1] = "cobblestone"
    world[7:10, -7:-5, -1] = "lava"


def start_waterfall(world: VoxelWorld) -> None:
    """A spring on a rock runs down a channel, falls, and flows on round a fence post to the pool."""
    world[-18:-7, -6:-1, -2:0] = "stone"
    world[-18:-13, -6:-1, 0:4] = "stone"
    world[-13:-7, -5:-2, -1:1] = world[-17:-13, -5:-2, 3] = "air"
    world[-10, -4, -1] = "fence"
    world.rules.spreading("water")
    world[-17, -5:-2, 3] = "water"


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
    fence_a_field(world)
    start_waterfall(world)

    world.attach(base, shadows=True, shadow_distance=48)
    world.sky.time_of_day, world.sky.day_length = 0.35, 60

    def skip_half_a_day() -> None:
        world.sky.time_of_day += 0.5

    base.accept("n", skip_half_a_day)
    FlyCamera(base, speed=10)
    base.camera.set_pos(-4, -17, 7)
    base.camera.look_at(-3, 4, 2)
    return world


if __name__ == "__main__":
    base = ShowBase()
    build(base)
    base.run()

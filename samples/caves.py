"""Red, green and blue lamps mix their light in a cavern.

Fly with W, A, S and D, and drag to look. 1, 2 and 3 switch the three lamps.
"""

import numpy as np
from direct.showbase.ShowBase import ShowBase
from numpy.typing import NDArray

from voxelecs import Blocks, FlyCamera, Generator, Region, VoxelWorld, noise

BLOCKS = Blocks.default()
CHALK = BLOCKS.add("chalk", texture=0.5 + BLOCKS.image("stone")[..., 0] / 340, variation=0.2)
CRYSTAL, WATER = BLOCKS["crystal"], BLOCKS["water"]
LAMPS = {"1": ("lamp_red", (-4, 0, 0)), "2": ("lamp_green", (0, 5, 0)), "3": ("lamp_blue", (4, 0, 0))}


def cavern(out: NDArray[np.uint16], region: Region) -> None:
    """Endless low halls between pillars, under solid rock, with a level clearing at the origin."""
    i, j, k = np.ix_(*map(np.arange, out.shape))
    x, y, z = region.x + i * region.step, region.y + j * region.step, region.z + k * region.step
    if z.min() > 20 or z.max() < -12:
        out[:] = CHALK
        return
    broad, fine = np.empty((2, *out.shape), np.float32)
    noise.perlin3(broad, region.x, region.y, region.z, 1 / 13, region.seed, region.step)
    noise.perlin3(fine, region.x, region.y, region.z, 1 / 3.3, region.seed + 1, region.step)
    wild = np.clip((np.hypot(x, y + 3) - 9) / 6, 0, 1)
    rock = abs(z - 3.5) - 4.1 + wild * (1.2 + 9 * broad) + (z > 4) * 2.5 * fine
    out[:] = np.where(rock > 0, CHALK, np.where(z < 0, WATER, 0))
    out[(rock > 0) & (rock < 1.5) & (fine * wild > 0.5)] = CRYSTAL


def build(
    base: ShowBase, seed: int | None = 3, view_distance: int = 96, path: str | None = None
) -> VoxelWorld:
    generator = Generator(cavern, name="cavern", version=1, sky_top=64)
    world = VoxelWorld(generator, seed=seed, blocks=BLOCKS.copy(), view_distance=view_distance, path=path)

    def switch(lamp: str, place: tuple[int, int, int]) -> None:
        world[place] = "glass" if world[place] == world.blocks[lamp] else lamp

    for key, (lamp, place) in LAMPS.items():
        world[place] = lamp
        base.accept(key, switch, [lamp, place])

    base.set_background_color(0, 0, 0)
    world.attach(base, sky=False)  # the fog then fades to the background
    world.sky.cave_light = 0.11
    FlyCamera(base, speed=8)
    base.camera.set_pos(0.5, -8, 4.5)
    base.camera.look_at(0.5, 3, 1.8)
    return world


if __name__ == "__main__":
    base = ShowBase()
    build(base)
    base.run()

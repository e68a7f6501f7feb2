"""Floating islands from a generator of your own, compiled to native code."""

import numpy as np
from direct.showbase.ShowBase import ShowBase

from voxelecs import Blocks, FlyCamera, Generator, Region, VoxelWorld, kernel, noise

STONE, GRASS = Blocks.default()["stone"], Blocks.default()["grass"]


@kernel
def islands(out: "np.typing.NDArray[np.uint16]", at: Region) -> None:
    for i, j in np.ndindex(out.shape[:2]):
        top = 16 * noise.fractal2_at(at.x + i * at.step, at.y + j * at.step, 1 / 70, at.seed) - 1.3
        for k, z in enumerate(range(at.z, at.z + out.shape[2] * at.step, at.step)):
            out[i, j, k] = (GRASS if z + at.step >= top else STONE) if -7 * top < z < top else 0


def build(base: ShowBase, seed: int = 4, view_distance: int = 320, path: str | None = None) -> VoxelWorld:
    world = VoxelWorld(Generator(islands, sky_top=-128), seed=seed, view_distance=view_distance, path=path)
    world.attach(base)
    base.camera.set_pos_hpr((0, 0, 24), (0, -14, 0))
    FlyCamera(base)
    return world


if __name__ == "__main__":
    build(base := ShowBase())
    base.run()

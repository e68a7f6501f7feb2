"""Sample worlds and slow, obvious checks for the generators."""

import hashlib

import numpy as np

from voxelecs.blocks.registry import Blocks
from voxelecs.generation.heightmap import Heightmap
from voxelecs.generation.planet import Planet
from voxelecs.generation.recipes.settings import Caves
from voxelecs.generation.recipes.structure import Structure
from voxelecs.generation.simple import Empty, Flat
from voxelecs.generation.terrain import Terrain

FAR = 2**30 - 128


def hut(width=5):
    shape = np.full((width, width, 5), "brick", "U16")
    shape[1:-1, 1:-1, 1:-1] = "air"
    shape[width // 2, width // 2, 1] = "lamp"
    shape[0, 1, 1:3] = "glass"
    return shape


def _bumps():
    x, y = np.ogrid[:23, :17]
    return (x * x * 7 + y * 13 + x * y * 3) % 31 - 9


_FLAT_PLACES = [(-64, -64, -64), (64, 256, 0), (FAR, -(2**30), -64)]
_HUTS = [Structure(hut(), 0.8, spacing=20)]

# For each name: the generator, and corners of 128³ boxes in which it has ground.
SAMPLES = {
    "empty": (Empty(), _FLAT_PLACES[:1]),
    "flat": (Flat(-3, "sand"), _FLAT_PLACES[:1]),
    "terrain": (Terrain(), [*_FLAT_PLACES, (-256, 0, -192)]),
    "village": (Terrain(structures=_HUTS), _FLAT_PLACES[:1]),
    "planet": (Planet(100, structures=_HUTS), [(-128, -128, -128), (0, -64, 0)]),
    "large planet": (Planet(2**20), [(-64, -64, 2**20 - 64), (-605440, 605312, -605440)]),
    "heightmap": (
        Heightmap(
            _bumps(), scale=9.5, sea_level=0, repeat=True, caves=Caves(), ores=Terrain.ORES, structures=_HUTS
        ),
        _FLAT_PLACES[::2],
    ),
}


def cube(generator, corner, size, seed, blocks=None, step=1):
    return generator.generate(corner, np.add(corner, size * step), seed, blocks, step)


def fingerprint(name):
    """A digest of a sample's voxels that does not depend on the blocks' ids."""
    generator, corners = SAMPLES[name]
    blocks, digest = Blocks.default(), hashlib.sha256()
    boxes = [
        cube(generator, corner, 128, seed, blocks)
        for corner, seed in zip(corners, (7, -1, 3**50, 0), strict=False)
    ]
    boxes += [cube(generator, (-32 * step,) * 3, 64, 7, blocks, step) for step in (2, 8, 64)]
    if name == "terrain":  # thin walls through every biome
        boxes += [
            generator.generate((-6000, y, -40), (6000, y + 1, 216), 7, blocks) for y in (-3000, 0, 2500)
        ]
    codes = np.array(
        [
            int.from_bytes(hashlib.sha256(blocks.name(n).encode()).digest()[:2], "big")
            for n in range(len(blocks))
        ]
    )
    for voxels in boxes:
        digest.update(codes.astype("<u2")[voxels].tobytes())
    return digest.hexdigest()[:16]


def beside(mask, axes=None):
    """The cells that share a face with one of the mask's."""
    result = np.zeros_like(mask)
    for axis in axes or range(mask.ndim):
        target, source = np.moveaxis(result, axis, 0), np.moveaxis(mask, axis, 0)
        target[1:] |= source[:-1]
        target[:-1] |= source[1:]
    return result


def unsupported(filled, support, rounds=40):
    """The filled cells that no short path of filled cells joins to `support` or to the sides of the box."""
    reached = np.ones_like(filled)
    reached[1:-1, 1:-1, 1:-1] = support[1:-1, 1:-1, 1:-1]
    reached &= filled
    for _ in range(rounds):
        reached |= beside(reached) & filled
    return filled & ~reached


def among(voxels, blocks, *parts):
    """The cells whose block's name contains one of `parts`."""
    return np.array([any(part in blocks.name(n) for part in parts) for n in range(len(blocks))])[voxels]

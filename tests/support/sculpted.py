"""Worlds with smooth ground, and random edits of it."""

import zlib

import numpy as np

LO, HI = (-12, -12, -12), (12, 12, 12)
BOX = tuple(map(slice, LO, HI))
NAMES = ("air", "air", "smooth_dirt", "smooth_sand", "brick", "water", "tall_grass", "slab", "door")


def centres(lo=LO, hi=HI):
    return np.ix_(*(np.arange(a, b) + 0.5 for a, b in zip(lo, hi, strict=True)))


def lay_ground(world, height=0.2, slope=0.0, block="smooth_dirt"):
    """Fill `BOX` with a plane of ground that rises along x."""
    for name in NAMES:
        world.blocks.ensure(name)
    x, y, z = centres()
    depth = (height + slope * x - z) / np.hypot(1, slope) + 0 * y
    world[BOX] = np.where(depth > 0, world.blocks.ensure(block), 0)
    world.density[BOX] = np.clip(depth / 2, -1, 1)
    world.history.clear()
    return world


def heights(world):
    """Where the density of each column of `BOX` last crosses zero."""
    density = world.density[BOX]
    top = density.shape[2] - 1 - (density[..., ::-1] > 0).argmax(2)
    below, above = (np.take_along_axis(density, top[..., None] + step, 2)[..., 0] for step in (0, 1))
    return LO[2] + top + 0.5 + below / (below - above)


def state(world, box=BOX):
    """Checksums of the blocks, by name, and of the density."""
    ids = world[box]
    names = np.array([zlib.crc32(name.encode()) for name in world.blocks], np.uint32)
    return zlib.crc32(names[ids]), zlib.crc32(world.density[box])


def edit_at_random(world, rng):
    centre, radius = rng.uniform(-5, 5, 3), rng.uniform(0.5, 3.5)
    lo = rng.integers(-6, 4, 3)
    box = tuple(map(slice, lo, lo + (shape := rng.integers(1, 5, 3))))
    name, strength = str(rng.choice(NAMES)), [None, 0.7][rng.integers(2)]
    match rng.integers(12):
        case 0:
            world.sculpt.add(centre, radius, [None, "smooth_sand"][rng.integers(2)], strength=strength)
        case 1:
            world.sculpt.dig(centre, radius, strength=strength)
        case 2:
            world.sculpt.smooth(centre, radius)
        case 3:
            world.sculpt.flatten(centre, radius, rng.normal(size=3))
        case 4:
            world.sculpt.paint(centre, radius, "smooth_sand", falloff=0.5)
        case 5:
            world.density[box] = rng.uniform(-1, 1, shape)
        case 6:
            world[box] = "air" if name == "door" else name
        case 7:
            world[tuple(lo)] = name
        case 8:
            world.set_many(rng.integers(-3, 3, (rng.choice([5, 90]), 3)), "air" if name == "door" else name)
        case 9:
            world.edit.explode(centre, radius)
        case _:
            model = world.copy(lo, lo + shape)
            world.paste(model, rng.integers(-6, 4, 3), turns=rng.integers(4), air=bool(rng.integers(2)))

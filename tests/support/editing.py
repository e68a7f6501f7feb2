"""A plain model of a world's voxels and data, and random edits that are made to both."""

import numpy as np

from voxelecs import Blocks, Generator, tick

NAMES = ["air", "stone", "dirt", "sand", "glass", "lamp", "brick", "water"]


def reordered_blocks():
    """The same names as the default registry's, under other ids."""
    blocks = Blocks()
    blocks.add("spacer", color=(1, 0, 0))
    for name in reversed(NAMES[1:]):
        blocks.ensure(name)
    return blocks


def layers(blocks):
    """Ground that differs along every axis, and means the same whatever the ids."""
    ids = np.array([blocks[name] for name in NAMES[:4]], np.uint16)

    def fill(out, region):
        x, y, z = np.indices(out.shape, sparse=True)
        out[:] = ids[((x + region.x) // 5 + (y + region.y) // 3 + (z + region.z) // 7) % 4]

    return Generator(fill, name="layers", sky_top=0)


def names_in(world, lo, hi):
    """A box of the world as indices into `NAMES`."""
    table = np.full(len(world.blocks), -1)
    table[[world.blocks[name] for name in NAMES]] = range(len(NAMES))
    return table[world[lo[0] : hi[0], lo[1] : hi[1], lo[2] : hi[2]]]


def unload(world, lo, hi):
    """Have a box leave memory, by visiting it and going away."""
    viewer = world.add_viewer(np.add(lo, hi) / 2, int(np.subtract(hi, lo).max()), meshes=False)
    world.settle()
    viewer.remove()
    world.settle()
    tick(0)
    assert world.peek(*lo) is None


class PlainWorld:
    """A cube of voxels, as indices into `NAMES`, with data by voxel."""

    def __init__(self, lo, side=40):
        self.lo, self.hi, self.side = tuple(lo), tuple(c + side for c in lo), side
        x, y, z = (line + c for line, c in zip(np.indices((side,) * 3, sparse=True), lo, strict=True))
        self.voxels = (x // 5 + y // 3 + z // 7) % 4
        self.data = {}

    def state(self):
        return self.voxels.copy(), dict(self.data)

    def restore(self, state):
        self.voxels, self.data = state[0].copy(), dict(state[1])

    def check(self, world):
        np.testing.assert_array_equal(names_in(world, self.lo, self.hi), self.voxels)
        assert world.data.within(self.lo, self.hi) == self.data

    def edit(self, world, rng):
        """Make one random edit here and in the world."""
        before = self.voxels.copy()
        kinds = (self._voxel, self._voxel, self._fill, self._array, self._points, self._sphere, self._data)
        kinds[rng.integers(len(kinds))](world, rng, int(rng.integers(len(NAMES))))
        changed = before != self.voxels
        self.data = {v: value for v, value in self.data.items() if not changed[self._local(v)]}

    def _local(self, voxel):
        return tuple(np.subtract(voxel, self.lo).tolist())

    def _place(self, rng):
        if self.data and rng.random() < 0.4:
            return list(self.data)[rng.integers(len(self.data))]
        return tuple((rng.integers(self.side, size=3) + self.lo).tolist())

    def _slices(self, rng):
        ends = np.sort(rng.integers(self.side + 1, size=(3, 2))).tolist()
        inside = tuple(slice(a, b) for a, b in ends)
        return inside, tuple(slice(a + c, b + c) for (a, b), c in zip(ends, self.lo, strict=True))

    def _voxel(self, world, rng, block):
        voxel = self._place(rng)
        world[voxel], self.voxels[self._local(voxel)] = NAMES[block], block

    def _fill(self, world, rng, block):
        inside, box = self._slices(rng)
        world[box], self.voxels[inside] = NAMES[block], block

    def _array(self, world, rng, block):
        inside, box = self._slices(rng)
        self.voxels[inside] = values = rng.integers(block + 1, size=self.voxels[inside].shape)
        world[box] = np.array([world.blocks[name] for name in NAMES])[values]

    def _points(self, world, rng, block):
        places = [self._place(rng) for _ in range(rng.choice((1, 9, 300)))] * 2
        values = rng.integers(len(NAMES), size=len(places))
        world.set_many(places, [NAMES[value] for value in values])
        for voxel, value in zip(places, values, strict=True):
            self.voxels[self._local(voxel)] = value

    def _sphere(self, world, rng, block):
        middle = rng.integers(9, self.side - 9, size=3)
        world.edit.sphere((middle + self.lo).tolist(), 8, NAMES[block])
        lines = np.indices(self.voxels.shape, sparse=True)
        self.voxels[sum((line + 0.5 - c) ** 2 for line, c in zip(lines, middle, strict=True)) <= 64] = block

    def _data(self, world, rng, block):
        voxel = self._place(rng)
        if voxel in self.data and block % 2:
            del world.data[voxel], self.data[voxel]
        else:
            world.data[voxel] = self.data[voxel] = {"n": int(rng.integers(10**6)), "text": "é\0"}

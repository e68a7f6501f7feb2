"""A dense box of voxels cut into packed chunks, to feed the light and meshing kernels with no world."""

import itertools

import numpy as np

from tests.support import oracle
from voxelecs.meshing.batch import mesh_batch
from voxelecs.meshing.lighting.flood import light_chunk
from voxelecs.meshing.lighting.sky import SkyBatch, clear_masks
from voxelecs.storage.density import FULL
from voxelecs.storage.palette_chunk import PaletteChunk

AROUND = list(itertools.product((-1, 0, 1), repeat=3))


class ChunkBox:
    """`voxels` has its first voxel at `corner`; every chunk that it does not touch is missing."""

    def __init__(self, voxels, corner, size, blocks, sky_top=256, radial=False, magnitudes=None):
        self.voxels, self.corner, self.size = np.asarray(voxels, np.uint16), np.array(corner), size
        self.tables, self.sky_top, self.radial = blocks.tables, sky_top, radial
        first, last = self.corner // size, (self.corner + self.voxels.shape - 1) // size
        self.chunks = {}
        for coord in itertools.product(*map(range, first, last + 1)):
            box = np.multiply(coord, size), np.add(coord, 1) * size
            sizes = None if magnitudes is None else self.dense(*box, magnitudes, FULL)
            self.chunks[coord] = PaletteChunk.from_dense(self.dense(*box), sizes)

    def dense(self, lo, hi, values=None, outside=0):
        """Any box of the voxels, with air outside them; or of other `values` of the same shape."""
        values = self.voxels if values is None else values
        out = np.full(np.subtract(hi, lo), outside, values.dtype)
        start = np.maximum(lo, self.corner)
        stop = np.maximum(np.minimum(hi, self.corner + self.voxels.shape), start)
        out[tuple(map(slice, start - lo, stop - lo))] = values[
            tuple(map(slice, start - self.corner, stop - self.corner))
        ]
        return out

    def handles(self, coords):
        around = [
            [self.chunks.get(tuple(np.add(coord, step).tolist())) for step in AROUND] for coord in coords
        ]
        return np.array([[chunk.handle if chunk else -1 for chunk in row] for row in around], np.int64)

    def sky(self, coords):
        directions = range(6) if self.radial else [4]
        sky_masks = np.full((len(coords), len(directions), 3, 3, 64), 2**self.size - 1, np.uint64)
        handles, places = [chunk.handle for chunk in self.chunks.values()], list(self.chunks)
        for slot, direction in enumerate(directions):
            axis, back = divmod(direction, 2)
            masks = clear_masks(
                handles, places, [direction] * len(places), self.size, self.tables, self.sky_top
            )
            for (index, coord), (place, mask) in itertools.product(
                enumerate(coords), zip(places, masks, strict=True)
            ):
                step = [a - b for a, b in zip(place, coord, strict=True)]
                if step.pop(axis) * (1 - 2 * back) > 1 and max(map(abs, step)) <= 1:
                    sky_masks[index, slot, step[0] + 1, step[1] + 1] &= mask
        return SkyBatch(np.array(coords), sky_masks, self.sky_top, self.radial)

    def meshes(self, coords, lit=True, **options):
        sky = self.sky(coords) if lit else None
        return mesh_batch(self.handles(coords), self.size, self.tables, sky=sky, **options)

    def faces(self, lit=True, **options):
        """The faces of all the chunks."""
        coords = list(self.chunks)
        pairs = zip(self.meshes(coords, lit, **options), np.multiply(coords, self.size), strict=True)
        return set().union(*itertools.starmap(oracle.mesh_faces, pairs))

    def light(self, coord):
        return light_chunk(self.handles([coord])[0], self.size, self.tables, self.sky([coord]))

    def light_at(self, *voxel):
        coord, place = np.divmod(voxel, self.size)
        return tuple(self.light(tuple(coord.tolist()))[tuple(place)].tolist())

    def all_light(self):
        """The light of `voxels`, chunk by chunk."""
        first = np.min(list(self.chunks), axis=0)
        light = np.zeros((*(np.ptp(list(self.chunks), axis=0) + 1) * self.size, 4), np.uint8)
        for coord in self.chunks:
            lo = (coord - first) * self.size
            light[tuple(map(slice, lo, lo + self.size))] = self.light(coord)
        lo = self.corner - first * self.size
        return light[tuple(map(slice, lo, lo + self.voxels.shape))]

    def expected_light(self, pad=0):
        """The oracle's light for `voxels` and `pad` more on each side."""
        lo, hi = self.corner - pad - 14, self.corner + self.voxels.shape + pad + 14
        light = oracle.flood_light(self.dense(lo, hi), lo, self.tables, self.sky_top, self.radial)
        return light[14:-14, 14:-14, 14:-14]

    def expected_faces(self, lit=True, **options):
        light = self.expected_light(pad=1) if lit else None
        return oracle.expected_faces(
            np.pad(self.voxels, 1), self.tables, light, offset=self.corner, **options
        )


def patches(rng, shape, ids, count=40, largest=12):
    """Overlapping boxes of random ids in air, so that there are both flat stretches and odd corners."""
    voxels = np.zeros(shape, np.uint16)
    for _ in range(count):
        lo = rng.integers(-2, shape)
        hi = lo + rng.integers(1, rng.choice([3, largest]) + 1, 3)
        voxels[tuple(map(slice, np.maximum(lo, 0), np.maximum(hi, 0)))] = rng.choice(ids)
    return voxels

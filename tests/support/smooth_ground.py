"""Smooth ground from a function, and a slow, obvious twin of its surface for the tests of rays and bodies."""

import functools
import itertools
from types import SimpleNamespace

import numpy as np

from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.tables import RIGID, SMOOTH
from voxelecs.components.body_state import ON_GROUND
from voxelecs.features.physics.kernels.bodies import step_bodies
from voxelecs.features.physics.queries import Queries
from voxelecs.features.physics.world_grid import QueryGrid
from voxelecs.jobs import ThreadPoolManager
from voxelecs.storage.chunk_map import ChunkMap
from voxelecs.storage.palette_chunk import PaletteChunk


@functools.cache
def smooth_blocks():
    blocks = Blocks.default()
    blocks.add("soil", color=(0.4, 0.3, 0.2), smooth=True)
    blocks.add("ore", color=(0.8, 0.7, 0.2), smooth=True)
    blocks.add("bog", color=(0.3, 0.2, 0.1), smooth=True, speed=0.5)
    blocks.ensure("torch")
    return blocks


def plane(degrees, heading=0.0, height=0.2):
    """A slope through `height` over the origin, which rises towards a heading from +x."""
    tilt, turn = np.radians([degrees, heading])
    return lambda x, y, z: (x * np.cos(turn) + y * np.sin(turn)) * np.sin(tilt) + (height - z) * np.cos(tilt)


def ball(radius):
    return lambda x, y, z: radius - np.sqrt(x * x + y * y + z * z)


def lumps(seed, scale=3.0):
    """Rough ground with overhangs and caves, about z = 0, as a depth in voxels."""
    rng = np.random.default_rng(seed)
    waves, phases = rng.normal(size=(8, 3)) / scale, rng.random(8) * 7
    return lambda x, y, z: (
        sum(np.sin(a * x + b * y + c * z + p) for (a, b, c), p in zip(waves, phases, strict=True)) - z / 2
    )


class Ground:
    """The cube from -16 to 16 about `shift`, with soil where `depth(x, y, z)` is positive."""

    def __init__(self, depth, *boxes, shift=(0, 0, 0), size=16, block="soil"):
        self.blocks, self.shift = smooth_blocks(), np.array(shift)
        field = depth(*np.meshgrid(*[np.arange(-16, 16) + 0.5] * 3, indexing="ij"))
        self.ids = np.where(field > 0, self.blocks[block], 0).astype(np.uint16)
        self.magnitudes = np.rint(np.minimum(abs(field) / 2, 1) * 127).astype(np.uint8)
        for lo, hi, name in boxes:
            box = tuple(slice(a + 16, b + 16) for a, b in zip(lo, hi, strict=True))
            self.ids[box] = np.where(self.ids[box] * (name == "water"), self.ids[box], self.blocks[name])
        table = ChunkMap(size)
        for index in np.ndindex(*[32 // size] * 3):
            part = tuple(slice(i * size, (i + 1) * size) for i in index)
            coord = tuple((s - 16) // size + i for s, i in zip(shift, index, strict=True))
            table.put(coord, PaletteChunk.from_dense(self.ids[part], self.magnitudes[part]))
        self.grid = QueryGrid(table, self.blocks, ThreadPoolManager(0), None, lambda: None)
        self.query = Queries(self.grid)

    bodies = SimpleNamespace(_expect=lambda: None)  # enough of a world to make a `Body` in

    def run(self, body, steps, radial=False):
        """Step a body. Returns its position, from `shift`, and `on_ground` after each step."""
        grid, materials, rows = self.grid.for_boxes(), self.grid.materials(), body.storage.row[None]
        track = np.empty((steps, rows.size))
        for row in track:
            step_bodies(grid, materials, rows, radial, 0.0, 1 / 60, 1)
            row[:] = rows
        return track[:, :3] - self.shift, track[:, ON_GROUND] != 0

    def heights(self, points):
        """Of the first surface below 3 voxels over each point."""
        return (
            self.query.raycast_many(points + self.shift + (0, 0, 3), (0, 0, -1)).points[:, 2] - self.shift[2]
        )

    def triangles(self):
        """(N, 3, 3), from `shift`, leaving out the outermost voxels; and (N, 3), the voxel of each."""
        surface = self.blocks.tables.surface[self.ids]
        smooth = surface & SMOOTH != 0
        levels = np.where(smooth, np.maximum(self.magnitudes, 1), -self.magnitudes.astype(int))
        corners = list(itertools.product((0, 1), repeat=3))
        part = {c: tuple(slice(i, i + 31) for i in c) for c in corners}
        total, count = np.zeros((31, 31, 31, 3)), np.zeros((31, 31, 31, 1))
        for a, b in itertools.combinations(corners, 2):
            if abs(np.subtract(a, b)).sum() == 1:
                first, second = levels[part[a]][..., None], levels[part[b]][..., None]
                crosses = (first > 0) != (second > 0)
                share = first / np.where(crosses, first - second, 1)
                total += crosses * (np.subtract(a, 0.5) + share * np.subtract(b, a))
                count += crosses
        pinned = np.any([surface[part[c]] & RIGID for c in corners], axis=0)[..., None]
        rounded = np.floor(total / np.maximum(count, 1) * 256 + 0.5 + 1e-9) / 256
        vertices = np.moveaxis(np.indices((31, 31, 31)), 0, -1) - 15 + ~pinned * rounded
        triangles, voxels = [], []
        for axis, sign in itertools.product(range(3), (1, -1)):
            way, u, v = np.roll(np.eye(3, dtype=int), -axis, 0)
            u, v = (u, v)[::sign]
            found = np.argwhere((smooth & ~np.roll(smooth, -sign, axis))[1:-1, 1:-1, 1:-1])
            a, b, c, d = (vertices[tuple((found + way * (sign > 0) + at).T)] for at in (0, u, u + v, v))
            turn = (np.square(b - d).sum(1) < np.square(a - c).sum(1) - 1e-6)[:, None, None]
            for plain, turned in (((a, b, c), (b, c, d)), ((a, c, d), (b, d, a))):
                triangles.append(np.where(turn, np.stack(turned, 1), np.stack(plain, 1)))
                voxels.append(found - 15)
        return np.concatenate(triangles), np.concatenate(voxels)


def slow_ray(triangles, origin, way):
    """The distance along a unit vector to the nearest triangle, its unit normal and its index."""
    a, first, second = triangles[:, 0], triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]
    normals, moment = np.cross(first, second), np.cross(origin - a, way)
    with np.errstate(all="ignore"):
        scale = -1 / (normals @ way)
        u, v = (second * moment).sum(1) * scale, -(first * moment).sum(1) * scale
        distances = ((origin - a) * normals).sum(1) * scale
        distances[~((u >= -1e-9) & (v >= -1e-9) & (u + v <= 1 + 1e-9) & (distances >= 0))] = np.inf
    i = distances.argmin()
    return distances[i], normals[i] / np.linalg.norm(normals[i]), i

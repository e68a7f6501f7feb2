"""Queries over a dense array with no world, and slow, obvious twins of the query kernels."""

import functools
import heapq
import itertools
import math
from fractions import Fraction

import numpy as np

from voxelecs.blocks.registry import Blocks
from voxelecs.blocks.tables import IS_LIQUID, IS_SOLID
from voxelecs.features.physics.queries import Queries
from voxelecs.features.physics.world_grid import QueryGrid
from voxelecs.jobs import ThreadPoolManager
from voxelecs.storage.chunk_map import ChunkMap
from voxelecs.storage.palette_chunk import PaletteChunk


class Terrain:
    """A cube of voxels whose low corner is `corner`; all around it nothing is loaded."""

    def __init__(self, voxels, corner, size=16, pool=None, bounds=None, blocks=None):
        self.voxels, self.corner = voxels, tuple(corner)
        self.blocks = blocks or Blocks.default()
        self.at, self.has = functools.cache(self.at), functools.cache(self.has)
        self.table = ChunkMap(size)
        for index in np.ndindex(*(n // size for n in voxels.shape)):
            part = voxels[tuple(slice(i * size, (i + 1) * size) for i in index)]
            coord = tuple(c // size + i for c, i in zip(corner, index, strict=True))
            self.table.put(coord, PaletteChunk.from_dense(part))
        self.query = Queries(
            QueryGrid(self.table, self.blocks, pool or ThreadPoolManager(0), bounds, lambda: None)
        )

    @classmethod
    def of(cls, *boxes, blocks=None, **options):
        """Air from -32 to 32 but for some (lo, hi, block) boxes."""
        blocks, voxels = blocks or Blocks.default(), np.zeros((64, 64, 64), np.uint16)
        for lo, hi, block in boxes:
            voxels[tuple(slice(a + 32, b + 32) for a, b in zip(lo, hi, strict=True))] = blocks[block]
        return cls(voxels, (-32, -32, -32), blocks=blocks, **options)

    @classmethod
    def scattered(cls, rng, names, share, size=16, shift=(0, 0, 0), blocks=None):
        """Eight chunks about `shift`, with random blocks in a share of the voxels."""
        blocks = blocks or Blocks.default()
        shape = (2 * size,) * 3
        voxels = np.where(rng.random(shape) < share, rng.choice([blocks[name] for name in names], shape), 0)
        return cls(voxels.astype(np.uint16), [s - size for s in shift], size, blocks=blocks)

    def at(self, voxel):
        index = tuple(v - c for v, c in zip(voxel, self.corner, strict=True))
        inside = all(0 <= i < n for i, n in zip(index, self.voxels.shape, strict=True))
        return int(self.voxels[index]) if inside else None

    def boxes(self, voxel):
        shape = self.blocks.definition(self.at(voxel) or 0).shape
        rows = [[0, 0, 0, 1, 1, 1]] if shape is None else shape.boxes.tolist()
        return [np.add(row, [*voxel, *voxel]).reshape(2, 3).tolist() for row in rows]

    def has(self, voxel, flag):
        block = self.at(voxel)
        return flag == IS_SOLID if block is None else bool(self.blocks.tables.flags[block] & flag)

    def collision_boxes(self, voxel):
        own = self.blocks.definition(self.at(voxel) or 0).collision
        return self.boxes(voxel) if own is None else np.add(own, voxel).tolist()

    def solid_boxes(self, lo, hi):
        """Those of the voxels that a box touches, and of the tall blocks just below them."""
        spans = [range(math.floor(a), math.floor(b) + 1) for a, b in zip(lo, hi, strict=True)]
        voxels = itertools.product(*spans[:2], range(spans[2].start - 1, spans[2].stop))
        found = [box for v in voxels if self.has(v, IS_SOLID) for box in self.collision_boxes(v)]
        found = [box for box in found if box[1][2] > spans[2].start]
        return np.array(found, float).reshape(-1, 2, 3)

    def overlap(self, lo, hi):
        """How deep a box is in anything solid."""
        boxes = self.solid_boxes(lo, hi)
        return np.minimum(hi - boxes[:, 0], boxes[:, 1] - lo).min(axis=1).max(initial=0)


def slow_ray(terrain, origin, direction, reach, wanted):
    """Step from voxel to voxel in exact arithmetic: (voxel, normal, distance), or None."""
    o, d = [Fraction(v) for v in origin], [Fraction(v) for v in direction]
    length = math.hypot(*direction)
    voxel = [math.ceil(o[a]) - 1 if d[a] < 0 else math.floor(o[a]) for a in range(3)]
    time = 0
    while time * length <= reach:
        if terrain.at(tuple(voxel)) in wanted:
            entries = [entry for box in terrain.boxes(tuple(voxel)) if (entry := _entry(o, d, box))]
            if entries:
                time, axis = min(entries, key=lambda entry: entry[0])
                normal = tuple(-int(np.sign(d[a])) if a == axis and time >= 0 else 0 for a in range(3))
                distance = max(time, 0) * length
                return (tuple(voxel), normal, distance) if distance <= reach else None
        time, axis = min(((voxel[a] + (d[a] > 0) - o[a]) / d[a], a) for a in range(3) if d[a])
        voxel[axis] += 1 if d[axis] > 0 else -1
    return None


def _entry(o, d, box):
    lo, hi = ([Fraction(v) for v in corner] for corner in box)
    if any(d[a] == 0 and not lo[a] <= o[a] < hi[a] for a in range(3)):
        return None
    spans = {a: sorted(((lo[a] - o[a]) / d[a], (hi[a] - o[a]) / d[a])) for a in range(3) if d[a]}
    near, far = max((span[0], a) for a, span in spans.items()), min(span[1] for span in spans.values())
    return near if near[0] <= far and far > 0 else None


def slow_slide(terrain, lo, hi, motion):
    """Meet every solid box in reach, again and again: (offset, blocked)."""
    boxes = terrain.solid_boxes(np.minimum(lo, lo + motion), np.maximum(hi, hi + motion))
    offset, left, blocked = np.zeros(3), np.array(motion), [False] * 3
    while left.any():
        first, first_axis = 1.0, None
        for low, high in boxes:
            gaps, throughs = low - (hi + offset), high - (lo + offset)
            if any(left[a] == 0 and (gaps[a] > -1e-9 or throughs[a] < 1e-9) for a in range(3)):
                continue
            spans = {a: sorted((gaps[a] / left[a], throughs[a] / left[a])) for a in range(3) if left[a]}
            time, axis = max((span[0], a) for a, span in spans.items())
            if -1e-9 <= time < min(first, *(span[1] for span in spans.values())):
                first, first_axis = time, axis
        offset, left = offset + left * first, left * (1 - first)
        if first_axis is not None:
            left[first_axis], blocked[first_axis] = 0, True
    return offset, tuple(blocked)


class SlowWalker:
    """The rules of `find_path` among whole cubes, and Dijkstra's search by them."""

    def __init__(self, terrain, width, height, step, jump, drop, costs, diagonal, swim):
        self.__dict__.update(locals())
        self.prices = {terrain.blocks[name]: cost for name, cost in costs.items()}
        self.known, self.moves = {}, functools.cache(self.moves)

    def cells(self, x, y, bottom, top):
        span = range(-((self.width - 1) // 2), self.width // 2 + 1)
        return [(x + i, y + j, z) for i in span for j in span for z in range(bottom, top)]

    def clear(self, x, y, bottom, top):
        return not any(
            self.terrain.has(v, IS_SOLID) or self.prices.get(self.terrain.at(v)) == math.inf
            for v in self.cells(x, y, bottom, top)
        )

    def footing(self, *place):
        """The cost of a place; None if the agent would fall; infinite if it cannot be there."""
        if place not in self.known:
            x, y, z = place
            body, terrain = self.cells(x, y, z, z + self.height), self.terrain
            ground = [v for v in self.cells(x, y, z - 1, z) if terrain.has(v, IS_SOLID)]
            prices = [self.prices[terrain.at(v)] for v in body if terrain.at(v) in self.prices]
            prices += [self.prices.get(terrain.at(v), 1) for v in ground]
            held = ground or (self.swim and any(terrain.has(v, IS_LIQUID) for v in body))
            cost = max(prices, default=1) if held else None
            self.known[place] = cost if self.clear(x, y, z, z + self.height) else math.inf
        return self.known[place]

    def moves(self, x, y, z):
        found, head = [], z + self.height
        for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            for rise in range(1, self.step + 1):
                if self.clear(x, y, head, head + rise):
                    found.append(((x + dx, y + dy, z + rise), 1))
            for length in range(1, self.jump + 2):
                run = [(x + dx * n, y + dy * n) for n in range(length)]
                in_the_air = all(self.footing(i, j, z) is None for i, j in run[1:])
                if length == 1 or (in_the_air and all(self.clear(i, j, head, head + 1) for i, j in run)):
                    fall = [(x + dx * length, y + dy * length, z - n) for n in range(self.drop + 1)]
                    rests = [place for place in fall if self.footing(*place) is not None]
                    found += [(place, 1 if length == 1 else length + 1) for place in rests[:1]]
        if self.swim and any(self.terrain.has(v, IS_LIQUID) for v in self.cells(x, y, z, head)):
            sinking = [(x, y, z - n) for n in range(1, self.drop + 2)]
            rests = [place for place in sinking if self.footing(*place) is not None]
            found += [(place, 1) for place in [(x, y, z + 1), *rests[:1]]]
        for dx, dy in itertools.product((1, -1), repeat=2) if self.diagonal else ():
            if self.clear(x + dx, y, z, head) and self.clear(x, y + dy, z, head):
                found.append(((x + dx, y + dy, z), math.sqrt(2)))
        return {
            place: self.footing(*place) * effort + 0.5 * abs(place[2] - z)
            for place, effort in found
            if self.footing(*place) not in (None, math.inf)
        }

    def cheapest_from(self, start):
        best, waiting = {}, [(0.0, start)]
        while waiting:
            spent, place = heapq.heappop(waiting)
            if place not in best:
                best[place] = spent
                for there, cost in self.moves(*place).items():
                    heapq.heappush(waiting, (spent + cost, there))
        return best

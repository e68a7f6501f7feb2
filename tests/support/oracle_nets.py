"""A slow, obvious mesher of smooth ground, and a form of a mesh's triangles to compare it with.

A triangle is three corners, turned so that the least comes first. A corner is (position in 1/256 voxel,
material, light, AO, normal's bytes).
"""

import functools
import itertools
import math
from collections import Counter
from fractions import Fraction

import numpy as np

from tests.support import oracle
from voxelecs.blocks import tables as t
from voxelecs.meshing.smooth.mesh import AO_MASK, POSITION_BIAS, own_blocks

CORNERS = list(itertools.product((0, 1), repeat=3))


def _moved(point, axis, step):
    return (*point[:axis], point[axis] + step, *point[axis + 1 :])


EDGES = [(low, _moved(low, axis, 1), axis) for low in CORNERS for axis in range(3) if low[axis] == 0]


def _turned(triangle):
    return min(triangle[first:] + triangle[:first] for first in range(3))


def mesh_triangles(mesh, offset=(0, 0, 0)):
    """The smooth triangles of a mesh (or None) whose corner is at `offset`."""
    if mesh is None or mesh.smooth is None:
        return []
    vertices, indices = mesh.smooth.vertices, mesh.smooth.indices
    assert len(np.unique(indices)) == len(vertices)
    palettes = np.column_stack([vertices["block"], vertices["others"]])[indices]
    assert (palettes == palettes[:, :1]).all()
    positions = vertices["position"] + 256 * np.subtract(offset, POSITION_BIAS)
    corners = list(
        zip(
            map(tuple, positions.tolist()),
            own_blocks(vertices).tolist(),
            map(tuple, vertices["light"].tolist()),
            (vertices["shade"] & AO_MASK).tolist(),
            map(tuple, vertices["normal"].tolist()),
            strict=True,
        )
    )
    return [_turned((corners[a], corners[b], corners[c])) for a, b, c in indices.tolist()]


def assert_alike(triangles, expected):
    """Normals may differ by one step, since the kernel works in float32."""
    found, wanted = sorted(triangles), sorted(expected)
    assert [[corner[:4] for corner in each] for each in found] == [[c[:4] for c in each] for each in wanted]
    normals = [[[corner[4] for corner in each] for each in side] for side in (found, wanted)]
    assert np.abs(np.subtract(*normals)).max(initial=0) <= 1


class SlowNets:
    """Meshes a box whose outer layer is only neighbours, and whose first inner voxel is at `offset`.

    `levels` are above 0 in smooth voxels. Without `light`, of the same shape and four channels, it is day.
    """

    def __init__(self, padded, levels, tables, light=None, offset=(0, 0, 0), occlusion=True):
        self.ids, self.levels, self.tables, self.light = padded, levels, tables, light
        self.offset, self.occlusion = offset, occlusion
        self.smooth, self.rigid = tables.surface[padded] == t.SMOOTH, tables.surface[padded] == t.RIGID
        self.clear = tables.flags[padded] & t.IS_OPAQUE == 0
        self.barred = [
            oracle.barred(tables, padded, np.roll(padded, 2 * (side & 1) - 1, side >> 1), side)
            for side in range(6)
        ]
        self.vertex = functools.cache(self._vertex)

    def triangles(self, found):
        """A vertex half way between two positions takes the one that it has among the triangles `found`."""
        self.known, result = {corner[0] for triangle in found for corner in triangle}, []
        for voxel in (np.argwhere(self.smooth[1:-1, 1:-1, 1:-1]) + 1).tolist():
            for axis, sign in itertools.product(range(3), (1, -1)):
                if self.clear[front := _moved(voxel, axis, sign)]:
                    result += self._face(voxel, axis, sign, front)
        return result

    def _face(self, voxel, axis, sign, front):
        u, v = ((axis + 1) % 3, (axis + 2) % 3)[::sign]
        lowest = _moved([at - 1 for at in voxel], axis, sign > 0)
        cells = [_moved(_moved(lowest, u, i), v, j) for i, j in ((0, 0), (1, 0), (1, 1), (0, 1))]
        a, b, c, d = corners = [self._corner(cell, front) for cell in cells]
        lengths = [
            sum((p - q) ** 2 for p, q in zip(corners[k][0], corners[k + 2][0], strict=True)) for k in (0, 1)
        ]
        return map(_turned, [(a, b, c), (a, c, d)] if lengths[0] <= lengths[1] else [(a, b, d), (b, c, d)])

    def _corner(self, cell, front):
        position, block, ao, normal = self.vertex(cell)
        light = [255, 0, 0, 0]
        if self.light is not None:
            seen = [front]
            for voxel in seen:
                for axis in range(3):
                    step = 1 if voxel[axis] == cell[axis] else -1
                    other = _moved(voxel, axis, step)
                    if (
                        self.clear[other]
                        and other not in seen
                        and not self.barred[2 * axis + (step < 0)][voxel]
                    ):
                        seen.append(other)
            light = [
                17 * sum(at) // len(seen) for at in zip(*(self.light[v].tolist() for v in seen), strict=True)
            ]
            if 0 < light[0] < 255:
                light[0] = min(max(light[0] + self._absorbed(cell, seen, position), 0), 255)
        glow = [0, *(17 * level for level in self.tables.light[block].tolist())]
        return position, block, tuple(map(max, light, glow)), ao, normal

    def _absorbed(self, cell, seen, position):
        absorbs = [int(self.tables.absorb[self.ids[voxel]].min()) for voxel in seen]
        loss = Fraction(sum(absorb + 1 for absorb in absorbs if absorb), len(seen))
        middle = Fraction(sum(voxel[2] - cell[2] for voxel in seen), len(seen))
        rise = Fraction(position[2] + 128, 256) - cell[2] - self.offset[2] - middle
        return math.floor(17 * loss * (rise if middle >= 0.5 else -rise))

    def _vertex(self, cell):
        box = tuple(slice(at, at + 2) for at in cell)
        ids, level, smooth, rigid, clear = (
            dict(zip(CORNERS, array[box].ravel().tolist(), strict=True))
            for array in (self.ids, self.levels, self.smooth, self.rigid, self.clear)
        )
        crossings = [
            _moved(a, axis, level[a] / (level[a] - level[b]))
            for a, b, axis in EDGES
            if smooth[a] != smooth[b]
        ]
        point = (
            [0.5] * 3 if any(rigid.values()) else [sum(at) / len(at) for at in zip(*crossings, strict=True)]
        )

        exposed, facing, falls, weights = set(), [0, 0, 0], [0, 0, 0], [0, 0, 0]
        for a, b, axis in EDGES:
            for inside, outside, sign in ((a, b, 1), (b, a, -1)):
                if smooth[inside] and clear[outside]:
                    exposed.add(inside)
                    facing[axis] += sign
            if not rigid[a] and not rigid[b]:
                weight = math.prod(point[k] if a[k] else 1 - point[k] for k in range(3) if k != axis)
                falls[axis] += weight * (level[a] - level[b])
                weights[axis] += weight
        normal = [fall / weight if weight else 0 for fall, weight in zip(falls, weights, strict=True)]
        if any(facing) and not _dot(normal, facing) > 0.25 * math.hypot(*normal) * math.hypot(*facing):
            normal = facing
        if math.hypot(*normal) < _LEAST_SLOPE * max(map(abs, level.values())) and normal is not facing:
            normal = facing if any(facing) else [0, 0, 1]

        from_top = sorted(exposed, key=lambda corner: (corner[2], *corner), reverse=True)
        block = Counter(ids[corner] for corner in from_top).most_common(1)[0][0]
        cubes = [corner for corner in CORNERS if not smooth[corner] and not clear[corner]]
        ahead = sum(_dot([at - 0.5 for at in corner], facing) > 0 for corner in cubes) * self.occlusion
        exact = [
            256 * (at + start - 0.5 + part) for at, start, part in zip(cell, self.offset, point, strict=True)
        ]
        choices = list(itertools.product(*({math.floor(at + 0.499), math.floor(at + 0.501)} for at in exact)))
        position = next((choice for choice in choices if choice in self.known), choices[0])
        normal = tuple(int(at / math.hypot(*normal) * 127 + 128.5) for at in normal)
        return position, block, AO_MASK - 21 * min(ahead, 3), normal


_LEAST_SLOPE = 1e-4


def _dot(first, second):
    return sum(a * b for a, b in zip(first, second, strict=True))


def open_edges(polygons):
    """The edges of some polygons of positions that no other edge runs back along."""
    edges = Counter((polygon[k - 1], polygon[k]) for polygon in polygons for k in range(len(polygon)))
    return edges - Counter({(b, a): count for (a, b), count in edges.items()})

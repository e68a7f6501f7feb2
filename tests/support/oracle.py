"""The slow, obvious twins of the light and meshing kernels: dense arrays, no bits and no merging.

`expected_faces` and `mesh_faces` give sets of `Face` that are equal when a mesh is right.
"""

import itertools
from typing import NamedTuple

import numpy as np

from voxelecs.blocks import tables as t
from voxelecs.meshing import vertex

NORMALS = np.array(vertex.FACE_NORMALS)
UNIT = vertex.POSITION_UNIT


class Face(NamedTuple):
    """A unit face of a cube, or one quad of a model.

    Each of the four `corners`, counter-clockwise from the least, is (x, y, z in 1/256 from the voxel,
    AO, sky, red, green, blue, the SWAY, WAVE and MODEL bits, the normal's bits, u, v).
    """

    voxel: tuple
    face: int
    block: int
    render_pass: int
    corners: tuple


X, Y, Z, AO, SKY, RED, GREEN, BLUE, FLAGS, NORMAL, U, V = range(12)


def sunlit(opaque, corner, sky_top, radial=False):
    """The voxels of a box that see the sky, if nothing outside the box is opaque."""
    coords = np.meshgrid(
        *(np.arange(size) + at for size, at in zip(opaque.shape, corner, strict=True)), indexing="ij"
    )
    if radial:
        x, y, z = (np.abs(coord + 0.5) for coord in coords)
        axes = np.where((z >= x) & (z >= y), 2, np.where(x >= y, 0, 1))
        up = 2 * axes + (np.choose(axes, coords) < 0)
    else:
        up = np.full(opaque.shape, 4)
    lit = np.zeros(opaque.shape, bool)
    for direction in np.unique(up):
        axis, back = divmod(direction, 2)
        shade = opaque & ((-1 - coords[axis] if back else coords[axis]) < sky_top)
        if back:
            shade = np.logical_or.accumulate(shade, axis)
        else:
            shade = np.flip(np.logical_or.accumulate(np.flip(shade, axis), axis), axis)
        lit |= (up == direction) & ~shade
    return lit


def flood_light(voxels, corner, tables, sky_top, radial=False):
    """uint8 [x, y, z, channel] for a box whose first voxel is at `corner`.

    Nothing outside the box casts shade or gives light, so the answer holds from 14 voxels in, provided
    that the box reaches up to the last opaque voxel below the sky.
    """
    opaque = tables.kind[voxels] == t.OPAQUE
    sources = [15 * sunlit(opaque, corner, sky_top, radial), *np.moveaxis(tables.light[voxels], -1, 0)]
    return np.stack([_flood(source.astype(np.int8), opaque) for source in sources], axis=-1).astype(np.uint8)


def _flood(levels, opaque):
    while levels.any():
        around = np.pad(levels, 1)
        brightest = np.max([_beside(around, normal) for normal in NORMALS], axis=0)
        flooded = np.maximum(levels, (brightest - 1) * ~opaque)
        if np.array_equal(flooded, levels):
            break
        levels = flooded
    return levels


def _beside(padded, step):
    """For each inner cell, the cell one step away."""
    return padded[tuple(slice(1 + d, size - 1 + d) for d, size in zip(step, padded.shape, strict=True))]


def _at(array, cells):
    return array[tuple(cells.T)]


def expected_faces(padded, tables, light=None, *, offset=(0, 0, 0), ambient_occlusion=True):
    """The faces of a box whose outer layer is only neighbours, and whose first inner voxel is at `offset`.

    `light` has the same shape and four channels; without it all is in daylight.
    """
    scene = _Scene(np.asarray(padded), tables, light, ambient_occlusion)
    parts = [scene.cube_faces(face) for face in range(6)] + list(scene.model_quads())
    corners, faces, blocks = (np.concatenate(part) for part in zip(*parts, strict=True))
    return _as_set(corners, faces, blocks, tables.kind[blocks] - 1, np.subtract(offset, 1))


class _Scene:
    def __init__(self, padded, tables, light, occlusion):
        self.voxels, self.tables, self.occlusion = padded, tables, occlusion
        self.kind = tables.kind[padded]
        self.opaque = self.kind == t.OPAQUE
        self.light = np.broadcast_to([15, 0, 0, 0], (*padded.shape, 4)) if light is None else light

    def kin(self, cells, others):
        family = self.tables.family
        same_family = family[_at(self.voxels, cells)] == family[_at(self.voxels, others)]
        return same_family & (_at(self.kind, cells) == _at(self.kind, others))

    def surface(self, cells):
        own = self.tables.height[_at(self.voxels, cells)].astype(int)
        return np.where(self.kin(cells, cells + NORMALS[4]), UNIT, own)

    def hidden(self, others, side, span):
        """Whether the neighbours across a side hide the cells `span` of it."""
        cover = self.tables.cover[self.tables.shape[_at(self.voxels, others)], side ^ 1]
        covered = (_at(self.kind, others) == t.MODEL) & ~(span & ~cover).any(axis=1)
        return _at(self.opaque, others) | covered

    def cube_faces(self, face):
        normal, kinds = NORMALS[face], _beside(self.kind, (0, 0, 0))
        buried = (kinds == t.OPAQUE) & _beside(self.opaque, normal)
        cells = np.argwhere((kinds != t.AIR) & (kinds != t.MODEL) & ~buried) + 1
        others, kind = cells + normal, _at(self.kind, cells)
        liquid, kin = kind == t.LIQUID, self.kin(cells, others)
        hidden = self.hidden(others, face, np.full(4, 2**64 - 1, np.uint64))
        top, bottom = np.where(liquid, self.surface(cells), UNIT), np.zeros(len(cells), int)
        if face < 4:
            bottom = np.where(liquid & kin, self.surface(others), 0)
            hidden |= np.where(liquid, top <= bottom, kin)
        else:
            hidden = kin | hidden & ~(liquid & (face == 4))
        if face % 2:
            hidden |= (kind == t.FOLIAGE) & (_at(self.kind, others) == t.FOLIAGE)
        cells, others, top, bottom = (values[~hidden] for values in (cells, others, top, bottom))

        blocks, square = _at(self.voxels, cells), _square(face)
        corners = np.zeros((len(cells), 4, 12), int)
        corners[..., :2] = square[:, :2] * UNIT
        corners[..., Z] = np.where(square[:, 2], top[:, None], bottom[:, None])
        fronts = np.where(_at(self.opaque, others)[:, None], cells, others)
        corners[..., AO:FLAGS] = self.shading(fronts, face)
        corners[..., FLAGS] = vertex.WAVE * (corners[..., Z] != square[:, 2] * UNIT)
        corners[..., FLAGS] |= vertex.SWAY * (self.tables.flags[blocks, None] & t.SWAYS != 0)
        corners[..., NORMAL] = (normal + 1) @ [1, 4, 16]
        return self.placed(corners, cells, face)

    def shading(self, fronts, face):
        """(N, 4, 5): AO and the four channels at each corner of `_square(face)`."""
        shading = np.zeros((len(fronts), 4, 5), int)
        for index, corner in enumerate(_square(face)):
            u, v = (np.diag(2 * corner - 1)[axis] for axis in vertex.FACE_AXES[face])
            cells = [fronts, fronts + u, fronts + v, fronts + u + v]
            seen = [~_at(self.opaque, cell) for cell in cells]
            seen[3] &= seen[1] | seen[2]
            total = sum(
                _at(self.light, cell).astype(int) * sees[:, None]
                for cell, sees in zip(cells, seen, strict=True)
            )
            count = np.sum(seen, axis=0)
            shading[:, index, 0] = count - 1 if self.occlusion else 3
            shading[:, index, 1:] = total * vertex.LIGHT_UNIT // count[:, None]
        return shading

    def model_quads(self):
        tables, inner = self.tables, _beside(self.voxels, (0, 0, 0))
        for block in np.unique(inner[tables.kind[inner] == t.MODEL]):
            cells, shape = np.argwhere(inner == block) + 1, int(tables.shape[block])
            for quad in range(*tables.quad_start[shape : shape + 2]):
                side = tables.quad_side[quad]
                shown = (
                    cells
                    if side < 0
                    else cells[~self.hidden(cells + NORMALS[side], side, tables.quad_span[quad])]
                )
                yield self.model_quad(shown, block, quad)

    def model_quad(self, cells, block, quad):
        tables, points = self.tables, self.tables.quads[quad, :, :3].astype(float)
        normal = np.cross(points[2] - points[0], points[3] - points[1])
        normal /= np.linalg.norm(normal)
        corners = np.zeros((len(cells), 4, 12), int)
        corners[..., :3] = points * UNIT
        face = int(np.argmax(NORMALS @ normal))
        if np.ptp(points[:, face // 2]) == 0:
            fronts = cells + NORMALS[face] * (tables.quad_side[quad] >= 0)
            nearness = 1 - np.abs(points[:, None] - _square(face))
            weights = nearness[..., vertex.FACE_AXES[face]].prod(axis=-1)
            corners[..., AO:FLAGS] = np.floor(weights @ self.shading(fronts, face) + 0.5)
        else:
            corners[..., AO] = 3
            corners[..., SKY:FLAGS] = _at(self.light, cells).astype(int)[:, None] * vertex.LIGHT_UNIT
        corners[..., FLAGS] = vertex.MODEL | vertex.SWAY * (points[:, 2] > 0) * bool(
            tables.flags[block] & t.SWAYS
        )
        corners[..., NORMAL] = (np.sign(normal) * (np.abs(normal) > 0.38) + 1) @ [1, 4, 16]
        corners[..., U:] = np.rint(tables.quads[quad, :, 3:] * vertex.UV_UNIT)
        return self.placed(corners, cells, tables.quad_face[quad])

    def placed(self, corners, cells, face):
        """Moves corners to their cells, and makes lamps glow."""
        blocks = _at(self.voxels, cells)
        glow = self.tables.light[blocks].astype(int) * vertex.LIGHT_UNIT
        corners[..., :3] += cells[:, None] * UNIT
        corners[..., RED:FLAGS] = np.maximum(corners[..., RED:FLAGS], glow[:, None])
        corners[glow.any(axis=1), :, AO] = 3
        return corners, np.full(len(cells), face), blocks


def _square(face):
    """The corners of a face of the unit cube, counter-clockwise from outside."""
    corners = np.full((4, 3), 1 - face % 2)
    corners[:, vertex.FACE_AXES[face]] = (0, 0), (1, 0), (1, 1), (0, 1)
    turn = np.cross(corners[1] - corners[0], corners[2] - corners[1])
    return corners if turn @ NORMALS[face] > 0 else corners[::-1]


def mesh_faces(mesh, offset=(0, 0, 0)):
    """The faces that a mesh (or None) draws with its corner at `offset`, merged quads cut up again.

    It fails on what a set cannot show: a face drawn twice, the wrong diagonal, or wrong corner bits.
    """
    if mesh is None:
        return set()
    quads = mesh.vertices.reshape(-1, 4)
    columns = [
        quads["position"],
        quads["shade"] & 3,
        quads["light"],
        quads["flags"] & 0xE0,
        quads["shade"] >> 2,
        quads["uv"],
    ]
    corners = np.dstack(columns).astype(int)
    faces, blocks = quads["flags"][:, 0] & vertex.FACE_MASK, quads["block"][:, 0]
    passes = np.repeat(np.arange(vertex.PASS_COUNT), mesh.quad_counts)
    assert (quads["block"] == blocks[:, None]).all()
    assert (quads["flags"] & vertex.FACE_MASK == faces[:, None]).all()

    cubes = passes != vertex.RenderPass.MODEL
    high = corners[..., :3] > corners[..., :3].min(axis=1, keepdims=True)
    high = np.take_along_axis(high, np.array(vertex.FACE_AXES)[faces, None], axis=2)
    assert (quads["flags"] & 0x18 == high @ [vertex.HIGH_U, vertex.HIGH_V] * cubes[:, None]).all(), (
        "corner bits"
    )
    twist = corners[:, 0] - corners[:, 1] + corners[:, 2] - corners[:, 3]
    brighter = np.where(twist[:, AO], twist[:, AO], twist[:, SKY:FLAGS].sum(axis=1))
    assert (brighter >= 0).all(), "a diagonal joins the darker corners"

    sizes = np.abs(corners[:, [1, 3], :3] - corners[:, :1, :3]).max(axis=2) // UNIT
    sizes = np.where(cubes[:, None], np.maximum(sizes, 1), 1)
    assert not twist[sizes.max(axis=1) > 1].any(), "a merged quad's shading depends on its diagonal"
    units, owners = _cut_up(corners, sizes)
    found = _as_set(units, faces[owners], blocks[owners], passes[owners], offset)
    assert len(found) == len(units), "a face is drawn twice"
    return found


def _cut_up(corners, sizes):
    """Cuts each quad into sizes[0] by sizes[1] pieces, interpolating. Returns them and each one's quad."""
    areas = sizes.prod(axis=1)
    owners = np.repeat(np.arange(len(corners)), areas)
    number = np.arange(len(owners)) - np.repeat(areas.cumsum() - areas, areas)
    width, height = sizes[owners].T
    s = ((number % width)[:, None] + [0, 1, 1, 0]) / width[:, None]
    r = ((number // width)[:, None] + [0, 0, 1, 1]) / height[:, None]
    units = np.stack([(1 - s) * (1 - r), s * (1 - r), s * r, (1 - s) * r], axis=-1) @ corners[owners]
    assert np.allclose(units, np.rint(units), rtol=0, atol=1e-6), "a merged quad has shading that no face has"
    return np.rint(units).astype(int), owners


def _as_set(corners, faces, blocks, passes, offset):
    points = corners[..., :3]
    normals = np.sign(np.cross(points[:, 2] - points[:, 0], points[:, 3] - points[:, 1]))
    voxels = (2 * points.sum(axis=1) - normals) // (8 * UNIT)  # just behind the face's centre
    points -= voxels[:, None] * UNIT
    keys = (points + UNIT) @ [1 << 20, 1 << 10, 1]
    first = np.argmin(keys + (keys == np.roll(keys, 1, axis=1)) * (1 << 40), axis=1)  # a triangle repeats one
    corners = np.take_along_axis(corners, ((first[:, None] + np.arange(4)) % 4)[..., None], axis=1)
    rows = map(tuple, corners.reshape(-1, 12).tolist())
    columns = map(tuple, (voxels + offset).tolist()), faces.tolist(), blocks.tolist(), passes.tolist()
    return set(itertools.starmap(Face, zip(*columns, zip(rows, rows, rows, rows, strict=True), strict=True)))


def difference(found, expected, most=3):
    """An empty string if two sets of faces are equal, or else a few lines on how they differ."""
    if found == expected:
        return ""
    extra, missing = sorted(found - expected), sorted(expected - found)
    lines = [f"{len(extra)} faces too many and {len(missing)} missing, of {len(expected)}"]
    return "\n".join(lines + [f"extra {f}" for f in extra[:most]] + [f"missing {f}" for f in missing[:most]])

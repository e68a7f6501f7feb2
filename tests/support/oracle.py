"""The slow, obvious twins of the light and meshing kernels: dense arrays, no bits and no merging.

`expected_faces` and `mesh_faces` give sets of `Face` that are equal when a mesh is right.
"""

import itertools
from typing import NamedTuple

import numpy as np

from tests.support.oracle_cuts import cells_of, quad_cells, touched, uncut_parts
from voxelecs.blocks import tables as t
from voxelecs.meshing import vertex

NORMALS = np.array(vertex.FACE_NORMALS)
UP = NORMALS[4]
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


def sunlit(opaque, closed, corner, sky_top, radial=False):
    """The voxels of a box that see the sky, if nothing outside the box stops it. `opaque` is to the sun."""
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
        below_sky = (-1 - coords[axis] if back else coords[axis]) < sky_top
        floors = below_sky & (closed >> (direction ^ 1) & 1 != 0)
        shade = below_sky & (opaque | (closed >> direction & 1 != 0)) | _beside(
            np.pad(floors, 1), NORMALS[direction]
        )
        if back:
            shade = np.logical_or.accumulate(shade, axis)
        else:
            shade = np.flip(np.logical_or.accumulate(np.flip(shade, axis), axis), axis)
        lit |= (up == direction) & ~shade
    return lit


def flood_light(voxels, corner, tables, sky_top, radial=False):
    """uint8 [x, y, z, channel] for a box whose first voxel is at `corner`.

    Nothing outside the box casts shade or gives light, so the answer holds from 14 voxels in, provided
    that the box reaches up to the last voxel below the sky that stops the sun.
    """
    opaque, closed, absorb = tables.kind[voxels] == t.OPAQUE, tables.closed[voxels], tables.absorb[voxels]
    losses = [absorb.min(axis=-1), *np.moveaxis(absorb, -1, 0)]
    sun = sunlit(opaque | (losses[0] > 0), closed, corner, sky_top, radial)
    around = np.pad(voxels, 1)
    passable = [~barred(tables, voxels, _beside(around, NORMALS[side]), side) for side in range(6)]
    unclosed = [closed >> side & 1 == 0 for side in range(6)]
    channels = []
    for channel, source in enumerate([15 * sun, *np.moveaxis(tables.light[voxels], -1, 0)]):
        levels, loss = source.astype(np.int8), np.where(opaque, 15, 1 + losses[channel]).astype(np.int8)
        if channel:  # a lamp shines through the sides that it closes itself
            levels = _step(levels, unclosed, loss)
        while not np.array_equal(flooded := _step(levels, passable, loss), levels):
            levels = flooded
        channels.append(levels)
    return np.stack(channels, axis=-1).astype(np.uint8)


def _step(levels, passable, loss):
    around = np.pad(levels, 1)
    entering = [_beside(around, normal) * way for normal, way in zip(NORMALS, passable, strict=True)]
    return np.maximum(levels, np.max(entering, axis=0) - loss)


def barred(tables, blocks, others, side):
    """Whether models keep light from crossing between blocks and the others at their side."""
    own, theirs = tables.closed[blocks], tables.closed[others]
    found, both = (own >> side | theirs >> (side ^ 1)) & 1 != 0, (own != 0) & (theirs != 0)
    cover = (
        tables.cover[tables.shape[blocks[both]], side] | tables.cover[tables.shape[others[both]], side ^ 1]
    )
    found[both] |= ~(~cover).any(axis=-1)
    return found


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
    parts = [*map(scene.cube_faces, range(6)), *map(scene.liquid_faces, range(6)), *scene.model_quads()]
    corners, faces, blocks = (np.concatenate(part) for part in zip(*parts, strict=True))
    return _as_set(corners, faces, blocks, tables.render_pass[blocks], np.subtract(offset, 1))


class _Scene:
    def __init__(self, padded, tables, light, occlusion):
        self.voxels, self.tables, self.occlusion = padded, tables, occlusion
        self.kind = tables.kind[padded]
        self.opaque = self.kind == t.OPAQUE
        self.fluid = tables.family[tables.liquid[padded]]
        self.flowing = (self.fluid != 0) & (tables.height[padded] < tables.height[self.fluid])
        self.light = np.broadcast_to([15, 0, 0, 0], (*padded.shape, 4)) if light is None else light

    def kin(self, cells, others):
        family = self.tables.family
        same_family = family[_at(self.voxels, cells)] == family[_at(self.voxels, others)]
        return same_family & (_at(self.kind, cells) == _at(self.kind, others))

    def joined(self, cells, others):
        """Whether the others hold the liquid that the cells hold."""
        return (_at(self.fluid, others) != 0) & (_at(self.fluid, cells) == _at(self.fluid, others))

    def surface(self, cells):
        own = self.tables.height[_at(self.voxels, cells)].astype(int)
        return np.where(self.joined(cells, cells + UP), UNIT, own)

    def flows(self, cells, others):
        return self.joined(cells, others) & _at(self.flowing, others)

    def corner_heights(self, cells, points):
        """How high the liquid in some cells stands at one of their corners (x, y, 0) each."""
        columns = [points - (x, y, 0) for x in (0, 1) for y in (0, 1)]
        wet = np.array([self.joined(cells, column) for column in columns])
        heights = np.array([self.surface(column) for column in columns]) * wet
        here, above, below = (np.array([self.flows(cells, c + z * UP) for c in columns]) for z in (0, 1, -1))
        pouring = here & below & (heights < UNIT)
        gap = ~wet & (self.tables.flags[[_at(self.voxels, column) for column in columns]] & t.IS_SOLID == 0)
        shared = np.where((pouring == wet).all(axis=0) & gap.any(axis=0), 0, heights.max(axis=0))
        return np.where((wet & (here | above)).any(axis=0), shared, self.surface(cells))

    def barred(self, cells, step):
        side = int(np.argmax(NORMALS @ step))
        return barred(self.tables, _at(self.voxels, cells), _at(self.voxels, cells + step), side)

    def hidden(self, others, side, span):
        """Whether the neighbours across a side hide the cells `span` of it."""
        cover = self.tables.cover[self.tables.shape[_at(self.voxels, others)], side ^ 1]
        covered = (_at(self.kind, others) == t.MODEL) & ~(span & ~cover).any(axis=1)
        return _at(self.opaque, others) | covered

    def cube_faces(self, face):
        normal, kinds = NORMALS[face], _beside(self.kind, (0, 0, 0))
        cubes = np.isin(kinds, (t.OPAQUE, t.FOLIAGE, t.TRANSPARENT))
        cells = np.argwhere(cubes & ~_beside(self.opaque, normal)) + 1
        others = cells + normal
        hidden = self.kin(cells, others) | self.hidden(others, face, np.full(4, 2**64 - 1, np.uint64))
        if face % 2:
            hidden |= (_at(self.kind, cells) == t.FOLIAGE) & (_at(self.kind, others) == t.FOLIAGE)
        cells, others = cells[~hidden], others[~hidden]
        corners, blocks = self.whole_faces(others, face), _at(self.voxels, cells)
        corners[..., FLAGS] = vertex.SWAY * (self.tables.flags[blocks, None] & t.SWAYS != 0)
        cuts = {
            index: cells_of(self.tables.cover[self.tables.shape[self.voxels[tuple(others[index])]], face ^ 1])
            for index in np.flatnonzero(
                (_at(self.kind, cells) == t.TRANSPARENT) & (_at(self.kind, others) == t.MODEL)
            )
        }
        corners, owners = _cut(corners, cuts, face)
        return self.placed(corners, cells[owners], face, blocks[owners])

    def liquid_faces(self, face):
        normal, square = NORMALS[face], _square(face)
        cells = np.argwhere(_beside(self.fluid, (0, 0, 0))) + 1
        hidden = _at(self.opaque, cells + normal) & (face != 4) | self.joined(cells, cells + normal) & (
            face >= 4
        )
        cells = cells[~hidden]
        others, joined = cells + normal, self.joined(cells, cells + normal)
        heights = np.zeros((len(cells), 4), int)
        for index, (x, y, z) in enumerate(square):
            some = joined | bool(z)
            heights[some, index] = self.corner_heights(
                (cells if z else others)[some], cells[some] + (x, y, 0)
            )
        upper = square[:, 2] == 1
        if face < 4:
            shown = heights[:, upper].sum(axis=1) > heights[:, ~upper].sum(axis=1)
        else:
            shown = ~(_at(self.opaque, others) & (heights == UNIT).all(axis=1))
        cells, others, heights = cells[shown], others[shown], heights[shown]

        roofed = (_at(self.opaque, others) | self.barred(cells, normal)) & (face == 4)
        corners = self.whole_faces(np.where(roofed[:, None], cells, others), face)
        corners[..., Z] = heights
        corners[..., FLAGS] = vertex.WAVE * (heights % UNIT != 0)
        corners[..., U:] = self.velocities(cells, heights, face)[:, None] % 256
        cuts, axis = {}, face // 2
        for step in (-1, 0, 1):
            models = cells + step * NORMALS[2 * axis]
            level = np.ptp(corners[..., axis], axis=1) == 0
            for index in np.flatnonzero(level & (_at(self.kind, models) == t.MODEL)):
                model, depth = self.voxels[tuple(models[index])], corners[index, 0, axis] - step * UNIT
                cuts[index] = cuts.get(index, False) | touched(self.tables, model, axis, depth)
        corners, owners = _cut(corners, cuts, face)
        return self.placed(corners, cells[owners], face, self.tables.liquid[_at(self.voxels, cells[owners])])

    def velocities(self, cells, heights, face):
        if face >= 4:
            downhill = heights @ (1 - 2 * _square(face)[:, :2])
            length = np.maximum(np.linalg.norm(downhill, axis=1, keepdims=True), 1)
            return np.floor(downhill / length * vertex.FLOW_SPEED + 0.5).astype(int)
        stacked = self.joined(cells, cells + UP) | self.joined(cells, cells - UP)
        falls = _at(self.flowing, cells) & stacked | self.flows(cells, cells - UP)
        return falls[:, None] * (0, -vertex.FALL_SPEED)

    def whole_faces(self, fronts, face):
        corners = np.zeros((len(fronts), 4, 12), int)
        corners[..., :3] = _square(face) * UNIT
        corners[..., AO:FLAGS] = self.shading(fronts, face)
        corners[..., NORMAL] = (NORMALS[face] + 1) @ [1, 4, 16]
        return corners

    def shading(self, fronts, face):
        """(N, 4, 5): AO and the four channels at each corner of `_square(face)`."""
        shading = np.zeros((len(fronts), 4, 5), int)
        for index, corner in enumerate(_square(face)):
            u, v = (np.diag(2 * corner - 1)[axis] for axis in vertex.FACE_AXES[face])
            cells = [fronts, fronts + u, fronts + v, fronts + u + v]
            seen = [~_at(self.opaque, cell) for cell in cells]
            seen[3] &= seen[1] | seen[2]
            shading[:, index, 0] = np.sum(seen, axis=0) - 1 if self.occlusion else 3
            ways = [
                (a, b, ~self.barred(cells[a], step))
                for a, b, step in ((0, 1, u), (0, 2, v), (1, 3, v), (2, 3, u))
            ]
            lit = [np.full(len(fronts), cell == 0) for cell in range(4)]
            for a, b, is_open in ways * 3:
                lit[a], lit[b] = lit[a] | lit[b] & is_open & seen[a], lit[b] | lit[a] & is_open & seen[b]
            total = sum(
                _at(self.light, cell).astype(int) * sees[:, None]
                for cell, sees in zip(cells, lit, strict=True)
            )
            shading[:, index, 1:] = total * vertex.LIGHT_UNIT // np.sum(lit, axis=0)[:, None]
        return shading

    def model_quads(self):
        tables, inner = self.tables, _beside(self.voxels, (0, 0, 0))
        for block in np.unique(inner[tables.kind[inner] == t.MODEL]):
            cells, shape = np.argwhere(inner == block) + 1, int(tables.shape[block])
            for quad in range(*tables.quad_start[shape : shape + 2]):
                side = int(tables.quad_side[quad])
                shown = cells
                if side >= 0:
                    others = cells + NORMALS[side]
                    hidden = self.hidden(others, side, tables.quad_span[quad])
                    if tables.render_pass[block] == vertex.RenderPass.TRANSPARENT:
                        hidden |= np.array(
                            [self.meets(block, quad, side, id_) for id_ in _at(self.voxels, others)]
                        )
                    shown = cells[~hidden]
                yield self.model_quad(shown, block, quad)

    def meets(self, block, quad, side, other):
        """Whether a blended model's quad lies wholly against a block of its family."""
        tables, axis = self.tables, side // 2
        if tables.family[block] != tables.family[other]:
            return False
        theirs = touched(tables, other, axis, side % 2 * UNIT)  # a cube has the cube's shape
        return not (quad_cells(tables, quad, axis) & ~theirs).any()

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
        return self.placed(corners, cells, tables.quad_face[quad], _at(self.voxels, cells))

    def placed(self, corners, cells, face, blocks):
        """Moves corners to their cells, and makes lamps glow."""
        glow = self.tables.light[blocks].astype(int) * vertex.LIGHT_UNIT
        corners[..., :3] += cells[:, None] * UNIT
        corners[..., RED:FLAGS] = np.maximum(corners[..., RED:FLAGS], glow[:, None])
        corners[glow.any(axis=1), :, AO] = 3
        return corners, np.full(len(cells), face), blocks


def _cut(corners, cuts, face):
    """Replaces the faces that `cuts` has cells for by what is left of them. Also returns each one's face."""
    cuts = {index: cells for index, cells in cuts.items() if cells.any()}
    whole = [index for index in range(len(corners)) if index not in cuts]
    parts, owners, (u, v), square = [corners[whole]], whole, vertex.FACE_AXES[face], _square(face)
    ends = square[:, [u, v]].tolist()
    for index, cells in cuts.items():
        low, high = ([corners[index, ends.index([a, b]), v].item() for a in (0, 1)] for b in (0, 1))
        for found in uncut_parts(cells, low, high):
            part = corners[index].copy()
            for corner, (a, b) in zip(part, ends, strict=True):
                corner[u], corner[v], on_line = found[a][b]
                if face < 4:
                    corner[FLAGS] = corner[FLAGS] & ~vertex.WAVE | vertex.WAVE * (
                        on_line and corner[Z] % UNIT > 0
                    )
                corner[AO:FLAGS] = _within(corners[index, :, AO:FLAGS], corner[:3], face)
            parts.append(part[None])
            owners.append(index)
    return np.concatenate(parts), np.array(owners, int)


def _within(values, point, face):
    """Interpolates the values at the corners of `_square(face)`, rounding after each axis."""
    first, second = (face // 2 + 1 + face % 2) % 3, (face // 2 + 2 - face % 2) % 3
    at = dict(zip(map(tuple, _square(face)[:, [first, second]].tolist()), values, strict=True))

    def blend(start, end, share):
        return (start * (UNIT - share) + end * share + UNIT // 2) // UNIT

    return blend(*(blend(at[0, b], at[1, b], point[first]) for b in (0, 1)), point[second])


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

    cubes = quads["flags"][:, 0] & vertex.MODEL == 0
    high = corners[..., :3] > corners[..., :3].min(axis=1, keepdims=True)
    high = np.take_along_axis(high, np.array(vertex.FACE_AXES)[faces, None], axis=2)
    # A liquid's side may slope or end in a point. Its upper corners are the two that follow its lower ones.
    sides = (passes == vertex.RenderPass.LIQUID) & (faces < 4)
    before, after = (np.roll(high[sides, :, 0], shift, axis=1) for shift in (1, -1))
    rising = np.isin(faces[sides], (0, 3))[:, None]
    high[sides, :, 1] = np.where(rising, before, after)
    assert (quads["flags"] & 0x18 == high @ [vertex.HIGH_U, vertex.HIGH_V] * cubes[:, None]).all(), (
        "corner bits"
    )
    twist = corners[:, 0] - corners[:, 1] + corners[:, 2] - corners[:, 3]
    brighter = np.where(twist[:, AO], twist[:, AO], twist[:, SKY:FLAGS].sum(axis=1))
    rises = np.abs(corners[:, :2, Z] - corners[:, 2:, Z])
    folded = cubes & (faces == 4) & (twist[:, Z] != 0) & (rises[:, 0] != rises[:, 1])
    assert (brighter[~folded] >= 0).all(), "a diagonal joins the darker corners"
    assert (rises[folded, 0] < rises[folded, 1]).all(), "a surface folds along its steeper diagonal"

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

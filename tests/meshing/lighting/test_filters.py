"""Light at models that close sides, and at blocks that absorb it."""

import numpy as np
import pytest

from tests.support import oracle
from tests.support import world_model as m
from tests.support.chunk_box import ChunkBox, patches
from tests.support.oracle import RED, SKY
from voxelecs import Empty, Generator, Mesher, add_face

CLOSING = [
    "slab", "top_slab", "west_half", "east_half", "south_half", "north_half", "stairs", "stairs@90", "crate",
    "plank_stairs[half=top]", "plank_slab[water=8]",
]  # fmt: skip
ABSORBING = ["red_glass", "amber", "thicket", "ink", "glass_slab"]


def ids(kit, names):
    return [kit.matching(name)[0] for name in names]


def scene(rng, shape, kit, names):
    """Patches of these blocks, rock and air; then single ones, and lamps."""
    chosen = ids(kit, names)
    voxels = patches(rng, shape, chosen + [0, kit["stone"]] * 2, count=int(np.prod(shape)) // 300, largest=10)
    for block in chosen * 20 + ids(kit, ["lamp", "lantern", "glowing_slab", "crystal"]) * 3:
        voxels[tuple(rng.integers(0, shape))] = block
    return voxels


@pytest.mark.parametrize(
    ("names", "shape", "corner", "sky_top", "radial"),
    [
        (CLOSING, (20, 20, 150), (-11, -9, -10), 131, False),
        (ABSORBING, (20, 20, 150), (-11, -9, -10), 131, False),
        (["thicket", "ink", "slab"], (70, 24, 24), (-3, -12, -12), 256, False),
        (CLOSING + ABSORBING, (44, 44, 44), (-22, -22, -22), 20, True),
        (CLOSING, (90, 16, 16), (-120, -8, -8), 115, True),
        (CLOSING + ABSORBING, (16, 90, 16), (20, 15, -34), 200, True),
    ],
)
def test_light_equals_a_plain_flood_fill_at_every_chunk_size(kit, names, shape, corner, sky_top, radial):
    voxels = scene(np.random.default_rng(sum(shape)), shape, kit, names)
    boxes = [ChunkBox(voxels, corner, size, kit, sky_top, radial) for size in (16, 32, 64)]
    expected = boxes[0].expected_light()
    assert len(np.unique(expected[..., 0])) >= 8
    for box in boxes:
        np.testing.assert_array_equal(box.all_light(), expected)


@pytest.mark.parametrize(("seed", "radial"), [(1, False), (2, True)])
def test_smooth_light_stops_at_barriers_at_every_chunk_size(kit, seed, radial):
    voxels = scene(np.random.default_rng(seed), (16, 14, 72), kit, [*CLOSING, "water", "amber"])
    boxes = [ChunkBox(voxels, (-9, -7, -4), size, kit, 66, radial) for size in (16, 32, 64)]
    expected = boxes[0].expected_faces()
    for box in boxes:
        assert not oracle.difference(box.faces(), expected), box.size


def hut(kit, roof, lamp=False):
    """Brick walls around the room [1:7, 1:7, 1:4]. `roof` has a block and its rise above 4 for each y."""
    voxels = np.zeros((8, 8, 10), np.uint16)
    for y, (name, rise) in enumerate(roof):
        voxels[:, y, : 5 + rise] = kit["brick"]
        if 0 < y < 7:
            voxels[1:7, y, 1 : 4 + rise] = 0
            voxels[1:7, y, 4 + rise] = kit.matching(name)[0]
    voxels[3, 3, 1] = kit["lamp"] * lamp
    return ChunkBox(voxels, (12, -4, 11), 16, kit)


ROOFS = {
    "slabs": [("slab", 0)] * 8,
    "top slabs": [("top_slab", 0)] * 8,
    "stairs": [("stairs", 0)] * 8,
    "upturned stairs": [("plank_stairs[half=top]", 0)] * 8,
    "gable": [("stairs", max(y - 1, 0)) for y in range(4)]
    + [("stairs@180", max(2 - y, 0)) for y in range(4)],
    "half steps": [("top_slab" if y % 2 else "slab", y // 2) for y in range(8)],
}


def brightest(faces, channel):
    return max(corner[channel] for face in faces for corner in face.corners)


@pytest.mark.parametrize("roof", ROOFS)
def test_a_closed_roof_keeps_the_sun_out_and_lamp_light_in(kit, roof):
    box = hut(kit, ROOFS[roof], lamp=True)
    assert box.light_at(15, 0, 14)[:2] == (0, 12)
    assert {box.light_at(15, y, 20) for y in range(-4, 4)} == {(15, 0, 0, 0)}
    faces = box.faces()
    corners = [corner for face in faces for corner in face.corners]
    assert not any(corner[SKY] and corner[RED] for corner in corners)
    models = [face for face in faces if face.render_pass == 4]
    assert min(corner[SKY] for face in models if face.face == 4 for corner in face.corners) >= 14 * 17
    assert brightest([face for face in models if face.face == 5], SKY) == 0
    assert all(corner[SKY] or corner[RED] for face in models for corner in face.corners)


def every_underside(voxels, kinds, quads):
    n = len(voxels) - 2
    for x, y, z in np.ndindex(n, n, n):
        if kinds[voxels[x + 1, y + 1, z + 1]] == 5:
            add_face(quads, voxels[x + 1, y + 1, z + 1], x, y, z, 5)


def test_a_games_own_mesher_gets_no_light_through_a_slab_and_blends_blended_models(kit):
    mesher = Mesher(every_underside)
    (mesh,) = hut(kit, ROOFS["slabs"], lamp=True).meshes([(0, 0, 0)], mesher=mesher)
    assert not mesh.vertices["light"][:, 0].any()
    assert mesh.vertices["light"][:, 1].all()
    (mesh,) = ChunkBox([[[kit["glass_slab"], kit["slab"]]]], (0, 0, 0), 16, kit).meshes(
        [(0, 0, 0)], mesher=mesher
    )
    assert mesh.quad_counts == (0, 0, 1, 0, 1)


def tunnel(kit, *names):
    """The light along a row of blocks in rock."""
    voxels = np.full((len(names) + 2, 3, 3), kit["stone"])
    voxels[1:-1, 1, 1] = ids(kit, names)
    return ChunkBox(voxels, (13, 0, 0), 16, kit).all_light()[1:-1, 1, 1].tolist()


def test_glass_tints_and_leaves_dim_only_if_they_are_asked_to(kit):
    assert tunnel(kit, "lamp", "glass", "water", "leaves")[-1] == [0, 12, 12, 12]
    assert tunnel(kit, "lamp", "air", "red_glass", "air")[-1] == [0, 12, 0, 0]
    assert tunnel(kit, "lamp", "amber", "thicket", "air")[1:] == [[0, 13, 11, 6], [0, 10, 8, 3], [0, 9, 7, 2]]


def test_a_lamp_shines_through_its_own_closed_side_and_no_other(kit):
    assert [light[1] for light in tunnel(kit, "air", "lantern", "west_half", "air")] == [12, 13, 0, 0]
    assert [light[1] for light in tunnel(kit, "lamp", "lantern", "air")] == [15, 13, 12]


def test_the_sun_ends_at_the_first_voxel_that_absorbs_it(kit):
    voxels = np.full((3, 3, 6), kit["stone"])
    voxels[1, 1, 1:] = ids(kit, ["air", "ink", "air", "ink", "red_glass"])
    assert ChunkBox(voxels, (0, 0, 13), 16, kit).all_light()[1, 1, 1:, 0].tolist() == [9, 10, 12, 13, 15]


@pytest.mark.parametrize("radial", [False, True])
def test_a_world_relights_below_and_around_every_filter_that_is_edited(make_world, kit, radial):
    rng, kind = np.random.default_rng(radial), m.Radial if radial else Generator
    generator = kind(lambda out, region: out.fill(0), sky_top=64) if radial else Empty()
    world = make_world(generator, blocks=kit, chunk_size=16, view_distance=1)
    scene, voxels = m.ListScene(world), np.zeros((32, 32, 70), np.uint16)
    corner = np.array((-16, -16, 0))
    world.add_viewer((0, 0, 24), 1)
    chunks = m.chunks_of((-16, -16, 16), (16, 16, 32), 16)

    def fill(lo, hi, block):
        world[tuple(map(slice, lo, hi))] = voxels[tuple(map(slice, lo - corner, hi - corner))] = block

    fill((-6, -6, 18), (6, 6, 19), kit["stone"])
    roofs = [(60, "slab"), (48, "ink"), (60, "air"), (48, "top_slab"), (32, "slab"), (48, "air"), (32, "air")]
    for z, name in roofs:
        fill((-12, -12, z), (12, 12, z + 1), kit[name])
        fill((0, 0, 19), (1, 1, 20), kit["lamp"])
        for block in rng.choice(ids(kit, CLOSING + ABSORBING), 6).tolist():
            lo = rng.integers((-3, -3, 19), (3, 3, 22))
            fill(lo, lo + rng.integers(1, 3, 3), block)
            world.settle()
        box = ChunkBox(voxels, corner, 16, kit, world.generator.sky_top, radial)
        pairs = zip(box.meshes(chunks), np.multiply(chunks, 16), strict=True)
        assert not oracle.difference(
            scene.faces(chunks), set().union(*(oracle.mesh_faces(*pair) for pair in pairs))
        )
        for voxel in rng.integers((-4, -4, 19), (0, 0, 24), (2, 3)).tolist():
            assert world.light_at(*voxel) == box.light_at(*voxel)

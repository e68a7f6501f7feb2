"""The mesher of a world's smooth ground, against a slow one."""

import itertools
import pickle

import numpy as np
import pytest

from tests.support.chunk_box import ChunkBox, patches
from tests.support.oracle_nets import SlowNets, assert_alike, mesh_triangles, open_edges
from voxelecs import Blocks, RenderPass, mesh_voxels
from voxelecs.blocks.tables import SMOOTH
from voxelecs.meshing import detail
from voxelecs.meshing.batch import mesh_lit_tile, mesh_tiles
from voxelecs.meshing.joining import join_meshes
from voxelecs.meshing.smooth.mesh import AO_MASK, own_blocks
from voxelecs.storage.density import FULL

GROUNDS = ("turf", "loam", "rock", "ember")
CUBES = ("stone", "glass", "water", "murk", "lamp", "air")


def registry(grounds=GROUNDS, spacing=0):
    blocks = Blocks.default()
    blocks.add("murk", kind="liquid", absorb=(2, 1, 1))
    for name in grounds:
        for filler in range(spacing):
            blocks.add(f"{name}_filler_{filler}")
        blocks.add(name, smooth=True, light=(9, 4, 0) if name == "ember" else 0)
    return blocks


@pytest.fixture(scope="module")
def blocks():
    return registry()


@pytest.fixture(scope="module")
def many_blocks():
    """Its smooth ids have low bytes, and low seven bits, that cubes and each other have too."""
    return registry(spacing=127)


def sculpted(seed, shape, blocks, others=CUBES):
    """The ids and magnitudes of balls that were added and dug, with other blocks among them."""
    rng, grid = np.random.default_rng(seed), np.moveaxis(np.indices(shape), 0, -1)
    density, ids = np.full(shape, -1.0), np.zeros(shape, np.uint16)
    for stroke in range(16):
        ball = (rng.uniform(1, 6) - np.linalg.norm(grid - rng.uniform(0, shape), axis=-1)) / 2
        if stroke % 3 == 2:
            density = np.minimum(density, -ball)
        else:
            density, ids[ball > 0] = np.maximum(density, ball), blocks[rng.choice(GROUNDS)]
    ids[density <= 0] = 0
    magnitudes = np.rint(np.abs(density.clip(-1, 1)) * FULL).astype(np.uint8)
    built = patches(rng, shape, [blocks[name] for name in (*others, "rock")], count=30, largest=5)
    specks = rng.random(shape) < 0.01
    magnitudes[specks] = rng.choice([0, 1, 60, FULL], specks.sum())
    ids[specks] = rng.choice([0, 0, blocks["loam"], *(blocks[name] for name in others)], specks.sum())
    return np.where(built > 0, built, ids), magnitudes


def slow_nets(padded, magnitudes, blocks, **options):
    sizes = magnitudes.astype(int)
    levels = np.where(blocks.tables.surface[padded] == SMOOTH, np.maximum(sizes, 1), -sizes)
    return SlowNets(padded, levels, blocks.tables, **options)


def placed_meshes(box, **options):
    coords = list(box.chunks)
    return list(zip(box.meshes(coords, **options), np.multiply(coords, box.size), strict=True))


def triangles_of(box, **options):
    return sorted(itertools.chain(*itertools.starmap(mesh_triangles, placed_meshes(box, **options))))


def unit_faces(mesh, offset):
    """The opaque cubes' faces, with merged quads cut up again."""
    quads = mesh.pass_vertices(RenderPass.OPAQUE)["position"].reshape(-1, 4, 3) + 256 * offset
    for first, second, _, fourth in quads:
        width, height = (np.abs(end - first).max() // 256 for end in (second, fourth))
        u, v = (second - first) // width, (fourth - first) // height
        for i, j in np.ndindex(width, height):
            yield [
                tuple((first + (i + a) * u + (j + b) * v).tolist())
                for a, b in ((0, 0), (1, 0), (1, 1), (0, 1))
            ]


def check_against_slow_mesher(seed, blocks):
    ids, magnitudes = sculpted(seed, (17, 14, 18), blocks, (*CUBES, "slab", "stairs", "tall_grass", "leaves"))
    corner = np.random.default_rng(seed).integers(-12, -2, 3)  # across the borders of every chunk size
    box = ChunkBox(ids, corner, 16, blocks, magnitudes=magnitudes)
    found = triangles_of(box)
    padded = np.pad(ids, 1), np.pad(magnitudes, 1, constant_values=FULL)
    slow = slow_nets(*padded, blocks, light=box.expected_light(pad=1), offset=corner.tolist())
    assert len(found) > 1000
    assert_alike(found, slow.triangles(found))
    for size in (32, 64):
        assert triangles_of(ChunkBox(ids, corner, size, blocks, magnitudes=magnitudes)) == found


def test_sculpted_ground_equals_the_slow_meshers_at_every_chunk_size(blocks):
    check_against_slow_mesher(0, blocks)


def test_ids_above_255(many_blocks):
    padded, magnitudes = sculpted(1, (12, 12, 12), many_blocks, (*CUBES, "turf_filler_0", "loam_filler_1"))
    found = mesh_triangles(mesh_tiles(padded[None], many_blocks.tables, magnitudes=magnitudes[None])[0])
    assert_alike(found, slow_nets(padded, magnitudes, many_blocks).triangles(found))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2, 10))
def test_more_sculpted_ground(seed, blocks, many_blocks):
    check_against_slow_mesher(seed, many_blocks if seed % 3 == 0 else blocks)


@pytest.mark.parametrize(("seed", "size"), [(20, 16), (22, 64)])
def test_ground_and_cubes_form_one_closed_surface(seed, size, blocks):
    ids, magnitudes = sculpted(seed, (22, 22, 22), blocks)
    box = ChunkBox(ids, (-11, -9, -12), size, blocks, magnitudes=magnitudes)
    ground = [[corner[0] for corner in triangle] for triangle in triangles_of(box)]
    cubes = [face for mesh, at in placed_meshes(box) if mesh for face in unit_faces(mesh, at)]
    assert open_edges(ground)
    assert not open_edges(ground + cubes)


def test_materials_do_not_depend_on_the_order_of_ids(blocks):
    def named(kit):
        ids, magnitudes = sculpted(5, (18, 18, 18), kit)
        names = {kit[name]: name for name in GROUNDS}
        mesh = mesh_tiles(ids[np.newaxis], kit.tables, magnitudes=magnitudes[np.newaxis])[0]
        return {frozenset((at, names[block]) for at, block, *_ in each) for each in mesh_triangles(mesh)}

    assert named(blocks) == named(registry(GROUNDS[::-1]))


@pytest.mark.parametrize("n", [1, 2, 7, 63, 64])
def test_tiles_of_any_size_keep_their_ends(n, blocks):
    rng = np.random.default_rng(n)
    padded, magnitudes = (
        np.zeros((2, n + 2, n + 2, n + 2), np.uint16),
        rng.integers(0, 128, (2, *[n + 2] * 3)),
    )
    for corner in itertools.product((slice(3), slice(-3, None)), repeat=3):
        padded[1][corner] = rng.choice([0, 0, 0, blocks["rock"], blocks["turf"], blocks["stone"]], (3, 3, 3))
    padded[1, n, n, n : n + 2] = blocks["rock"], 0
    nothing, mesh = mesh_tiles(padded, blocks.tables, magnitudes=magnitudes, ambient_occlusion=n != 7)
    found = mesh_triangles(mesh)
    assert nothing is None
    assert_alike(found, slow_nets(padded[1], magnitudes[1], blocks, occlusion=n != 7).triangles(found))
    positions = mesh.arrays().positions
    assert mesh.bounds == (tuple(positions.min(axis=0)), tuple(positions.max(axis=0)))


def test_whole_rows_of_stored_magnitudes(blocks):
    rng = np.random.default_rng(3)
    ids, magnitudes = np.zeros((2, 3, 70), np.uint16), rng.integers(0, FULL, (2, 3, 70), np.uint8)
    ids[0, 1], magnitudes[1, 1, ::2] = blocks["rock"], FULL
    found = triangles_of(ChunkBox(ids, (-1, -1, -3), 64, blocks, magnitudes=magnitudes), lit=False)
    padded = np.pad(ids, 1), np.pad(magnitudes, 1, constant_values=FULL)
    assert_alike(found, slow_nets(*padded, blocks, offset=(-1, -1, -3)).triangles(found))


def test_a_checkerboard_has_wide_indices(blocks):
    solid = np.indices((44, 44, 44)).sum(axis=0) % 2 == 0
    materials = np.random.default_rng(0).choice([blocks[name] for name in GROUNDS], solid.shape)
    mesh = mesh_voxels(solid * materials, blocks)
    assert mesh.triangle_count == 12 * solid[1:-1, 1:-1, 1:-1].sum()
    assert mesh.smooth.indices.dtype == np.uint32
    assert mesh.smooth.indices.max() == mesh.vertex_count - 1
    positions, normals, _, indices = mesh.arrays()
    assert np.ptp(positions[indices], axis=1).max() == 1
    assert np.allclose(np.linalg.norm(normals, axis=1), 1)


def slope(blocks, rise, n=16):
    """One voxel of turf on loam."""
    x, _, z = np.indices((n + 2,) * 3)
    depth = 3.3 + rise * x - z
    padded = np.select([depth > 1, depth > 0], [blocks["loam"], blocks["turf"]])
    return padded, np.clip(depth / np.hypot(1, rise) / 2, -1, 1)


@pytest.mark.parametrize("rise", [0, 0.15, 0.7, 1])
def test_a_slope_shows_no_trace_of_the_grid(rise, blocks):
    padded, density = slope(blocks, rise)
    mesh = mesh_voxels(padded, blocks, density=density)
    positions, normals, colors, _ = mesh.arrays()
    assert mesh.quad_count == 0
    assert np.abs(positions[:, 2] + 0.5 - 3.3 - rise * (positions[:, 0] + 0.5)).max() < 0.02
    assert (normals @ [-rise, 0, 1] / np.hypot(1, rise)).min() > 0.999
    assert (own_blocks(mesh.smooth.vertices) == blocks["turf"]).all()
    assert (colors == colors[0]).all()


def test_light_falls_evenly_down_a_slope_in_a_liquid_that_absorbs(blocks):
    ids, density = slope(blocks, 0.1, n=46)
    magnitudes = np.rint(np.abs(density) * FULL).astype(np.uint8)
    ids[..., :9][ids[..., :9] == 0] = blocks["murk"]
    box = ChunkBox(
        ids,
        (-16, -16, 0),
        16,
        blocks,
        magnitudes=magnitudes,
    )
    vertices = box.meshes([(0, 0, 0)])[0].smooth.vertices
    vertices = vertices[vertices["normal"][:, 2] > 128]
    assert np.ptp(vertices["light"][:, 0] - 2 * 17 * (vertices["position"][:, 2] / 256)) < 2


def test_only_the_foot_of_a_wall_is_darkened(blocks):
    padded, density = slope(blocks, 0)
    padded[5, :, 4:7] = padded[10:12, :, 3] = blocks[
        "stone"
    ]  # a wall, and paving that is level with the ground
    vertices = mesh_voxels(padded, blocks, density=density).smooth.vertices
    darkened = vertices["shade"] & AO_MASK < AO_MASK
    assert (darkened == np.isin(vertices["position"][:, 0], [5 * 256, 6 * 256])).all()
    assert (vertices["normal"] == (128, 128, 255)).all()


def test_light_does_not_pass_between_voxels_that_touch_at_an_edge(blocks):
    padded, light = np.full((5, 5, 5), blocks["rock"], np.uint16), np.zeros((5, 5, 5), np.uint16)
    padded[2, 2, 2] = padded[3, 2, 3] = 0
    light[3, 2, 3] = 15
    triangles = mesh_triangles(mesh_lit_tile(padded, light, blocks.tables, ambient_occlusion=True))
    skies = [{corner[2][0] for corner in triangle} for triangle in triangles]
    assert skies.count({0}) == 12
    assert skies.count({255}) == len(skies) - 12 > 0


def test_every_form_of_a_mesh_keeps_its_ground(blocks):
    ids = np.zeros((16, 16, 16), np.uint16)
    ids[:, :8, :3], ids[:, 8:, :3], ids[::3, :8, 3] = blocks["stone"], blocks["turf"], blocks["tall_grass"]
    (mesh,) = ChunkBox(ids, (0, 0, 0), 16, blocks).meshes([(0, 0, 0)])
    triangles, arrays = mesh_triangles(mesh), mesh.arrays()
    assert len(arrays.indices) == mesh.triangle_count
    assert arrays.indices.max() == mesh.vertex_count - 1
    assert detail.held_bytes(mesh) == mesh.nbytes

    copy = pickle.loads(pickle.dumps(mesh))
    assert mesh_triangles(copy) == triangles
    assert not copy.smooth.vertices.flags.writeable

    joined = join_meshes([(mesh, (0, 0, 0)), (copy, (16, 32, 48))], blocks.tables.color)
    assert mesh_triangles(joined) == triangles + mesh_triangles(mesh, (16, 32, 48))

    (form,) = detail.simplify([mesh], blocks.tables)
    mesh.use(form)
    assert detail.drawn_form(mesh).smooth is mesh.smooth
    assert detail.held_bytes(mesh) == form.original.nbytes + form.mesh.nbytes


@pytest.mark.parametrize(
    ("density", "message"),
    [
        (np.zeros((4, 4, 5)), "shape of padded"),
        (np.full((4, 4, 4), np.nan), "NaN"),
        (np.full((4, 4, 4), 2.0), "must be from -1"),
    ],
)
def test_a_bad_density_is_refused(density, message, blocks):
    with pytest.raises(ValueError, match=message):
        mesh_voxels(np.zeros((4, 4, 4), int), blocks, density=density)

"""A game's own mesher, the cut-away view, culling and block updates, in a world with smooth ground."""

import esper
import numpy as np
import pytest

from tests.support import junctions as j
from tests.support.block_updates import places, rules_world, run, run_until_asleep
from tests.support.sculpted import BOX, lay_ground
from voxelecs import (
    ChunkCoord,
    ChunkMesh,
    Empty,
    Mesher,
    RenderPass,
    Terrain,
    add_face,
    add_quad,
    mesh_voxels,
)
from voxelecs.features.culling.buried import read_buried
from voxelecs.features.culling.sweep import sweep
from voxelecs.features.cut_away.caps import CAP_DEPTH
from voxelecs.features.cut_away.columns import CapPlace
from voxelecs.features.cut_away.ground import OUTLINE_UNITS
from voxelecs.storage.chunk_map import ChunkMap
from voxelecs.storage.palette_chunk import PaletteChunk

BLOCKS = j.junction_blocks()


def tops(voxels, kinds, quads):
    n = len(voxels) - 2
    for x in range(n):
        for y in range(n):
            for z in range(n):
                if voxels[x + 1, y + 1, z + 1] and not voxels[x + 1, y + 1, z + 2]:
                    add_face(quads, voxels[x + 1, y + 1, z + 1], x, y, z, 4)


def ceilings(voxels, density, kinds, quads):
    """A triangle where the density rises through zero above a voxel, which may be air."""
    n = len(voxels) - 2
    for x in range(n):
        for y in range(n):
            for z in range(n):
                low, high = density[x + 1, y + 1, z + 1], density[x + 1, y + 1, z + 2]
                if low <= 0 < high:
                    h = z + 0.5 + low / (low - high)
                    block = voxels[x + 1, y + 1, z + 2]
                    add_quad(quads, block, (x, y, h), (x, y + 1, h), (x + 1, y, h), (x + 1, y, h))


def chunk_meshes(world):
    found = esper.get_components(ChunkCoord, ChunkMesh)
    return [
        (mesh.current, np.multiply(tuple(at), world.chunk_size)) for _, (at, mesh) in found if mesh.current
    ]


def test_the_built_in_mesher_draws_the_ground_for_a_mesher_without_density():
    ids, magnitudes = j.hills(BLOCKS, 1)
    ids[20, 20, 24] = BLOCKS["brick"]
    own, built_in = (j.meshed(BLOCKS, ids, magnitudes, mesher=mesher) for mesher in (Mesher(tops), None))
    assert j.quads_of(own, RenderPass.OPAQUE)[0]["block"].tolist() == [[BLOCKS["brick"]] * 4]
    assert np.array_equal(j.ground_triangles(own), j.ground_triangles(built_in))


def test_a_mesher_with_density_draws_the_ground_even_in_a_chunk_of_air(make_world):
    world = make_world(Empty(), mesher=Mesher(ceilings, density=True))
    world[2, 2, 16], world[4, 4, 5] = world.blocks.ensure("smooth_dirt"), "brick"
    world[-5, -5, 0] = "smooth_dirt"
    world.density[2, 2, 15:17] = np.array([-0.2, 0.6])
    world.add_viewer((0, 0, 0), 24)
    world.settle()
    meshes = chunk_meshes(world)
    assert not any(mesh.smooth for mesh, _ in meshes)
    heights = sorted(j.quads_of(meshes, RenderPass.OPAQUE)[1][:, 0, 2])
    assert heights == pytest.approx([0, 5, 15.75], abs=0.01)


def test_a_mesher_with_density_gets_that_of_an_array():
    padded, density = np.zeros((3, 3, 3), np.uint16), np.full((3, 3, 3), -0.6)
    padded[..., 2], density[..., 2] = BLOCKS["soil"], 0.2
    mesh = mesh_voxels(padded, BLOCKS, mesher=Mesher(ceilings, density=True), density=density)
    assert mesh.smooth is None
    assert mesh.bounds[1][2] == pytest.approx(1.25, abs=0.01)


def test_a_mesher_must_take_what_it_declares():
    with pytest.raises(TypeError, match="voxels, density, kinds, quads"):
        Mesher(tops, density=True)
    with pytest.raises(TypeError, match="voxels, kinds, quads"):
        Mesher(ceilings)
    with pytest.raises(TypeError, match="density"):
        Mesher(ceilings, density="yes")


def cap_triangles(render_pass=RenderPass.OPAQUE):
    caps = [(place.step, mesh.current) for _, (place, mesh) in esper.get_components(CapPlace, ChunkMesh)]
    quads = [j.quads_of([(cap, 0)], render_pass)[1] * step + cap.corner for step, cap in caps if cap]
    return j.triangles_of(np.concatenate(quads))


def test_caps_cover_exactly_where_the_cut_runs_through_the_ground(make_world):
    world, rng = lay_ground(make_world(Empty(), light=False), slope=0.3), np.random.default_rng(1)
    world.add_viewer((0, 0, 0), 24)
    for height in (0, -1):
        world.cut_away = height
        world.settle()
        world.sculpt.dig(rng.uniform(-2, 2, 3), 2.5)
        world.sculpt.add(rng.uniform(-2, 2, 3) - (5, 0, 0), 3)
        world.settle()
        ground, caps, wrong = j.ground_triangles(chunk_meshes(world)), cap_triangles(), 0
        ground = ground[ground[..., 2].max(axis=1) > height - 1]
        plane = height - CAP_DEPTH - OUTLINE_UNITS / 256
        for x, y in rng.uniform(-8, 8, (120, 2)):
            ups, downs = ((j.heights_over(each, x, y) > plane).sum() for each in (ground, ground[:, ::-1]))
            is_capped = len(j.heights_over(caps, x, y)) > 0
            assert is_capped or ups == downs
            wrong += is_capped and ups == downs
        assert wrong <= 1


def test_the_cap_of_a_lake_reaches_that_of_its_bank(make_world):
    world = lay_ground(make_world(Empty(), light=False), height=-1, slope=2.5)
    world[BOX] = np.where(world[BOX] == 0, world.blocks["water"], world[BOX])
    world.add_viewer((0, 0, 0), 24)
    world.cut_away = 0
    world.settle()
    caps = np.concatenate([cap_triangles(), cap_triangles(RenderPass.LIQUID)])
    assert all(len(j.heights_over(caps, x, 0.3)) for x in np.arange(-2.01, 2, 0.05))


def test_a_liquid_just_above_the_cut_is_capped_where_the_ground_is_below_it(make_world):
    world = lay_ground(make_world(Empty(), light=False), height=-0.3)
    world[-3:3, -3:3, 0] = "water"
    world.add_viewer((0, 0, 0), 24)
    world.cut_away = 0
    world.settle()
    caps = cap_triangles(RenderPass.LIQUID)
    assert [len(j.heights_over(caps, x, 0.3)) for x in (-2.9, 0.1, 2.9, 5.1)] == [1, 1, 1, 0]


@pytest.mark.slow
def test_far_tiles_of_smooth_terrain_are_capped(make_world):
    world = make_world(Terrain(smooth=True, caves=None), chunk_size=32, view_distance=32, far_distance=200)
    world.add_viewer((0, 0, 0))
    world.cut_away = -70
    world.settle()
    caps = cap_triangles()
    assert all(len(j.heights_over(caps, *at)) for at in np.random.default_rng(0).uniform(-120, 120, (100, 2)))


def swept(voxels, address):
    """Which of the 5 x 5 x 5 chunks of 16 an eye at voxel (40, 40, 40) may see."""
    table, seen = ChunkMap(16), np.zeros((5, 5, 5), bool)
    for coord in np.ndindex(5, 5, 5):
        table.put(coord, PaletteChunk.from_dense(voxels[tuple(slice(16 * c, 16 * c + 16) for c in coord)]))
    sweep(table.slots, 16, BLOCKS.tables.flags, (40,) * 3, (41,) * 3, (0, 0, 0), seen, address)
    return seen


def test_culling_sees_past_a_voxel_that_the_ground_need_not_fill_but_not_through_rock():
    voxels = np.full((80, 80, 80), BLOCKS["soil"], np.uint16)
    voxels[38:70, 40, 40] = 0
    voxels[50, 40, 40], voxels[49:52, 40, 41] = BLOCKS["soil"], 0
    assert not swept(voxels, 0)[4, 2, 2]
    assert np.argwhere(swept(voxels, read_buried.address())).tolist() == [[2, 2, 2], [3, 2, 2], [4, 2, 2]]
    voxels[56:60] = BLOCKS["soil"]
    assert not swept(voxels, read_buried.address())[4, 2, 2]


def test_culling_sees_a_chunk_whose_ground_reaches_into_a_tunnel_along_its_side():
    voxels = np.full((80, 80, 80), BLOCKS["soil"], np.uint16)
    voxels[38:43, 40:48, 40] = voxels[38:70, 47, 40] = 0
    assert swept(voxels, read_buried.address())[4, 3, 2]


def test_water_that_comes_and_goes_leaves_the_ground_as_it_was():
    world = lay_ground(rules_world(Empty()), slope=0.2)
    world.sculpt.dig((0, 0, -1), 2.5)
    world.rules.spreading("water", period=1)
    before = world.density[BOX]
    for block in ("water", "air"):
        world[2, 0, 1] = block
        run(world, 12 if block == "water" else 40)
        assert np.array_equal(world.density[BOX], before)
        assert bool(places(world, "water_7", 8)) == (block == "water")


def test_smooth_sand_falls_into_a_hole_and_none_is_lost():
    world = lay_ground(rules_world(Empty()))
    world.sculpt.add((0, 0, 2), 2, "smooth_sand")
    world.rules.falling("smooth_sand")
    world.sculpt.dig((0, 0, -3), 3.2)
    count, highest = len(sand := places(world, "smooth_sand")), max(z for *_, z in sand)
    run_until_asleep(world)
    sand = places(world, "smooth_sand")
    assert len(sand) == count
    assert max(z for *_, z in sand) < highest - 2
    assert np.array_equal(world.density[BOX] > 0, world[BOX] != 0)


def test_rules_hear_of_ground_that_is_dug_away_but_not_of_ground_that_only_moves():
    world, calls = lay_ground(rules_world(Empty())), []
    world[0, 0, 0] = "slab"
    run(world)
    world.rules.on_neighbor_changed("slab", lambda *voxel: calls.append(voxel))
    world.rules.on_placed("smooth_dirt", lambda *voxel: calls.append(voxel))
    world.density[0, 0, -1] = 0.1
    world.density[-2:2, -2:2, -2] = 0.5
    run(world, 2)
    assert not calls
    world.sculpt.dig((0.5, 0.5, -1.5), 1.3)
    run(world, 2)
    assert calls == [(0, 0, 0)]
